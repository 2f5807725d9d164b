"""Read ``cov_type`` and ``cov_kwds``."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.dependence import Dependence
from .columns import as_column
from .dataset import Dataset
from .options import check_count, check_keywords
from .reading import MISSING, row_option

_KEYWORDS = {"cluster": ("groups",), "HAC": ("maxlags", "time")}


def serial_dependence(dataset: Dataset, periods: np.ndarray | None, maxlags: Any) -> Dependence:
    """Return dependence over periods, which are the rows in order unless given."""
    if dataset.counts is not None:
        raise ValueError("Repeated rows have no order in time, so HAC cannot use freq_weights.")
    periods = np.arange(dataset.size) if periods is None else periods
    count = int(periods.max()) + 1
    if count < 8:
        raise ValueError(f"HAC needs at least 8 periods, but there are {count}.")
    if maxlags is None:
        return Dependence(periods, math.ceil(1.5 * count ** (1 / 3)))
    return Dependence(periods, check_count(maxlags, "maxlags", 0, count - 1))


def read_dependence(
    dataset: Dataset, cov_type: str, cov_kwds: Mapping[str, Any] | None, data: Any, missing: str
) -> tuple[Dataset, Dependence | None]:
    """Return the rows that have a cluster or period, and how they depend on each other."""
    keywords = dict(cov_kwds or {})
    check_keywords(keywords, _KEYWORDS.get(cov_type, ()), f"cov_kwds for cov_type={cov_type!r}")
    if cov_type not in _KEYWORDS:
        return dataset, None
    name = "groups" if cov_type == "cluster" else "time"
    if cov_type == "cluster" and keywords.get(name) is None:
        raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}.")
    codes = None
    if keywords.get(name) is not None:
        column = dataset.align(as_column(row_option(keywords[name], name, data), name), name)
        is_missing = np.asarray(pd.isna(column))
        if is_missing.any():
            if missing == "raise":
                raise ValueError(
                    f"{name} is missing in {is_missing.sum()} rows. Pass missing='drop'."
                )
            dataset, column = dataset.take(~is_missing, MISSING), column[~is_missing]
        codes = pd.factorize(column, sort=True)[0]
    if cov_type == "HAC":
        return dataset, serial_dependence(dataset, codes, keywords.get("maxlags"))
    assert codes is not None
    return dataset, clustered(codes)


def clustered(labels: np.ndarray) -> Dependence:
    """Return dependence within clusters that are numbered from zero."""
    if labels.max() < 1:
        raise ValueError("groups has one cluster; clustered errors need at least two.")
    return Dependence(labels)
