"""The average effect of a multiplier."""

import numpy as np

from ..._typing import Floats, Mask
from ...base.curve_estimation import Direction
from ...smoothing.curve import Stencil
from ...smoothing.varying.sample import targets_at
from ..effects import Effect, average_effect, point_effect
from ..estimation import RegressionEstimation
from .coding import Coding


def _change(coding: Coding, place: int) -> Stencil:
    """Return the stencil of one more unit of a number, or of a level against the first."""
    units = np.eye(1 + len(coding.columns))
    ends = [(1.0, units[0] + units[1 + place]), (-1.0, units[0])]
    if not coding.is_split:
        ends = [(1.0, coding.contrast(coding.names[place]))]
    return lambda at: [(sign, targets_at(at[:, 0], contrast)) for sign, contrast in ends]


def _lacks_comparison(estimation: RegressionEstimation, number: int, place: int, x: Floats) -> Mask:
    """Return where an effect would only extrapolate, from rows that lie outside the window."""
    key, parts = estimation.keys[number][0], estimation.parts(number)
    ends = np.clip(estimation.overlap(number, place), *estimation.samples[number].axis.limits)
    margins = estimation.local_bandwidths({key: ends}, number)[:, 0]
    is_lacking = (x < ends[0] - margins[0]) | (x > ends[1] + margins[1])
    compared = (
        [parts[0], parts[place + 1]] if estimation.codings[number].is_split else [parts[place]]
    )
    is_tamed = estimation.varies(number) and estimation.choices[number].method == "plugin"
    for part in () if is_tamed else compared:
        is_lacking |= estimation.is_wild({key: x}, part)
    return is_lacking


def multiplier_effect(
    estimation: RegressionEstimation,
    number: int,
    place: int,
    x: Floats,
    factors: Floats | None = None,
) -> Effect:
    """Return the mean of a multiplier's effect, at a value of x for each row."""
    coding, direction = estimation.codings[number], Direction(number)
    at, change = targets_at(x, np.append(1, coding.held)), _change(coding, place)
    fit, rows = estimation.fit, estimation.samples[number]
    if np.all(x == x[0]):
        return point_effect(fit, rows, direction, at[:1].copy(), change, factors)
    left_out = _lacks_comparison(estimation, number, place, x)
    return average_effect(fit, rows, direction, at, change, factors, left_out)
