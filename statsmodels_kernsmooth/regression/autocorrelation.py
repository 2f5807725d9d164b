"""Whether a time series has correlated errors that its fit ignores."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

from .._typing import Floats, Indices
from ..base.curve_estimation import Direction, Values
from ..smoothing.choice import GIVEN, SPAN
from .estimation import RegressionEstimation

# So many consecutive rows give a correlation to within 0.05, at a cost that no size of data raises.
_STRETCH = 2000
# A correlation counts if it lies this many standard errors above zero, and is this large. From
# there on, errors that ignore it are a tenth too small.
_SIGNIFICANT, _NOTABLE = 2.5, 0.1
# Steps that differ by less than this share are even, as those of months or quarters are.
_UNEVEN = 0.12
# A selector mistakes strongly correlated errors for signal, which leaves none in the residuals. It
# then spends at least this many degrees of freedom, and one for every eight rows or fewer.
_MANY_DF, _CHASING_SHARE = 12, 1 / 8


def _is_time(kind: str, x: Floats) -> bool:
    """Return whether values are dates, or numbers that rise from row to row in even steps."""
    steps = np.diff(x)
    is_even = steps.min() > 0 and np.quantile(steps, 0.9) < (1 + _UNEVEN) * steps.min()
    return kind == "date" or (kind in ("number", "duration") and bool(is_even))


def _is_calendar(index: pd.Index) -> bool:
    is_timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    return is_timed and index.is_monotonic_increasing and index.is_unique


def _correlation(estimation: RegressionEstimation, values: Values, order: Indices) -> float:
    """Return the first autocorrelation of the residuals' ranks if it is notable, and else zero."""
    y = values[str(estimation.dataset.design.response)]
    errors = (y - estimation.evaluate(values, 0, Direction()))[order]
    errors = errors[np.isfinite(errors)]
    if errors.size < 3 or np.ptp(errors) <= 1e-9 * np.abs(y).max():
        return 0.0
    ranks = stats.rankdata(errors) - (errors.size + 1) / 2
    found = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))
    return found if found > max(_SIGNIFICANT / np.sqrt(errors.size), _NOTABLE) else 0.0


def _is_chasing(estimation: RegressionEstimation, number: int) -> bool:
    """Return whether a smooth's selected windows hold only a few periods each."""
    df = estimation.reduced.fit.smooths[number].trace
    is_selected = estimation.choices[number].method not in (GIVEN, SPAN)
    return is_selected and df > max(_MANY_DF, _CHASING_SHARE * estimation.dataset.size)


def notes(estimation: RegressionEstimation) -> list[str]:
    """Point a time series to HAC errors, if it needs them."""
    data = estimation.dataset
    # The real rows of a Dask frame are no stretch, and repeated rows have no order.
    if estimation.dependence or data.condensed or data.counts is not None or data.size < 3:
        return []
    rows = slice(start := max(data.size - _STRETCH, 0) // 2, start + _STRETCH)
    values = {key: column[rows] for key, column in data.values.items()}
    for direction in estimation.directions:
        variable, x = estimation.variable(direction), values[estimation.key(direction)]
        if _is_time(variable.kind, x):
            name, order = variable.name, np.argsort(x, kind="stable")
            is_chasing = _is_chasing(estimation, direction.number)
            break
    else:
        if data.index is None or not _is_calendar(data.index[rows]):
            return []
        name, order, is_chasing = "time", np.arange(x.size), False
    if found := _correlation(estimation, values, order):
        return [
            f"The residuals are correlated along {name} (first autocorrelation {found:.2f}), so "
            "these errors are too small. Use cov_type='HAC'."
        ]
    chasing = (
        f"The fit follows every short swing along {name}, as it does when the errors are "
        "correlated in time. Unless those swings are the signal, use cov_type='HAC'."
    )
    return [chasing] if is_chasing else []
