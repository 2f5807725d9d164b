"""Row labels and factor levels as plain data that no version of pandas owns."""

from typing import Any

import numpy as np
import pandas as pd

_PLAIN = (str, bytes, bool, int, float, tuple, type(None))


def labels_to_state(labels: pd.Index) -> dict[str, Any]:
    """Describe an index by arrays, numbers and strings."""
    state: dict[str, Any] = {"name": labels.name if isinstance(labels.name, _PLAIN) else None}
    if isinstance(labels, pd.RangeIndex):
        return {**state, "range": (labels.start, labels.stop, labels.step)}
    if isinstance(labels, pd.MultiIndex):
        parts = [labels.get_level_values(level) for level in range(labels.nlevels)]
        return {**state, "levels": [labels_to_state(part) for part in parts]}
    if isinstance(labels, pd.CategoricalIndex):
        categories = labels_to_state(labels.categories)
        return {**state, "codes": labels.codes, "categories": categories, "ordered": labels.ordered}
    if isinstance(labels, pd.IntervalIndex):
        ends = [labels_to_state(end) for end in (labels.left, labels.right)]
        return {**state, "ends": ends, "closed": labels.closed}
    if isinstance(labels, pd.PeriodIndex):
        return {**state, "ordinals": labels.asi8, "freq": labels.freqstr}
    if isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        return {**state, "values": labels.tz_convert(None).to_numpy(), "zone": str(labels.tz)}
    return {**state, "values": labels.to_numpy(**{"na_value": None} if labels.hasnans else {})}


def labels_from_state(state: dict[str, Any]) -> pd.Index:
    """Rebuild an index from `labels_to_state`."""
    if "levels" in state:
        return pd.MultiIndex.from_arrays([labels_from_state(part) for part in state["levels"]])
    if "range" in state:
        labels = pd.RangeIndex(*state["range"])
    elif "codes" in state:
        categories = labels_from_state(state["categories"])
        labels = pd.Index(pd.Categorical.from_codes(state["codes"], categories, state["ordered"]))
    elif "ends" in state:
        labels = pd.IntervalIndex.from_arrays(
            *map(labels_from_state, state["ends"]), state["closed"]
        )
    elif "ordinals" in state:
        labels = pd.Index(pd.arrays.PeriodArray(state["ordinals"], pd.PeriodDtype(state["freq"])))
    else:
        labels = pd.Index(np.asarray(state["values"]))
    if "zone" in state:
        labels = labels.tz_localize("UTC").tz_convert(state["zone"])
    return labels.rename(state["name"])
