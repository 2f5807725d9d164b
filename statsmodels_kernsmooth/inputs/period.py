"""Read ``period``, and bring a periodic variable's rows into one period."""

from dataclasses import replace
from datetime import timedelta
from typing import TypeAlias

import numpy as np

from .._typing import Floats
from ..engine import wrapped
from .columns import refusal
from .dataset import Dataset
from .design import Design, Smooth
from .ties import restore_ties
from .variable import Variable

Period: TypeAlias = float | timedelta | np.timedelta64 | None
# A multiple of the period can miss it by this many units in its last place.
_ROUNDING = 4


def _periodic(design: Design, smooth: Smooth, period: object) -> Variable:
    """Return a smooth's variable with its checked period."""
    (key, *others), label = smooth.keys, design.label(smooth)
    variable = design.inputs[key].variable
    if others or variable.is_factor:
        raise ValueError(
            f"period needs a smooth or density in one continuous variable, which {label} is not. "
            "A regression can add smooths, as in 'y ~ s(hour, period=24) + s(z)'."
        )
    if smooth.by:
        raise ValueError(
            f"A coefficient cannot vary along the periodic {key}. For a curve in each group, pass "
            "by= to the model."
        )
    if (
        key in design.linear_keys
        or sum(key in other.keys + other.by for other in design.smooths) > 1
    ):
        raise ValueError(
            f"{key} is periodic in {label}, so no other term can use it. For a trend beside the "
            "cycle, copy the column under another name."
        )
    return replace(variable, period=variable.encode_width(period, "period"))


def with_periods(dataset: Dataset, period: object) -> Dataset:
    """Return the dataset with the periods of its smooths: each one's own, or else the model's."""
    design = dataset.design
    inputs = dict(design.inputs)
    for smooth in design.smooths:
        own, key = smooth.options.get("period"), smooth.keys[0]
        if own is None and period is None:
            continue
        if own is not None and period is not None:
            raise ValueError("period is set both in s() and for the model; set it in one place.")
        if own is None and len(design.smooths) > 1:
            raise ValueError("With several smooths, set period in s(), as in s(hour, period=24).")
        if dataset.partitions:
            raise refusal("period", "Compute the columns that the model uses first.")
        variable = _periodic(design, smooth, period if own is None else own)
        inputs[key] = replace(inputs[key], variable=variable)
    return (
        dataset
        if inputs == design.inputs
        else replace(dataset, design=replace(design, inputs=inputs))
    )


def phases(x: Floats, period: float) -> Floats:
    """Return each row's place in the period from zero. Rows a whole number of periods apart tie."""
    rest = wrapped(x, period)
    if rest is x:
        return x
    rest[np.minimum(rest, period - rest) <= _ROUNDING * np.spacing(np.abs(x))] = 0
    return restore_ties(rest)
