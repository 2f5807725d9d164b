"""Limits on the link's scale that stay informative where events are few."""

from dataclasses import replace

import numpy as np

from ..._typing import Floats
from ...inference.intervals import Pointwise

# A window without events counts as holding this share of those expected, which keeps logs finite.
_LEAST_RATIO = 1e-3


def score_limits(linear: Pointwise, base: Floats, rates: Floats) -> Pointwise:
    """Return Wilson's limits in place of Wald's.

    Each limit is judged by the variance that would hold there. With many events the two agree.
    Without any, Wald's limits span everything, and these follow the rule of three.

    Parameters
    ----------
    base, rates : ndarray
        The curve at which the fit was linearised, and the derivative of the log information there.
    """
    rates = np.copysign(np.abs(rates).clip(1e-6), rates)
    # On the scale of the information, the correction is a ratio of observed to expected events.
    observed = 1 + rates * (linear.corrected - base)

    def moved(margin: Floats | float) -> Floats:
        # Towards no events, half of one is taken off, or a lone event would rule out rare ones.
        half = (margin * rates < 0) * (rates * linear.corrected_se) ** 2 / 2
        ratios = (observed - half).clip(_LEAST_RATIO)
        return base + (np.log(ratios) + 2 * np.arcsinh(rates * margin / (2 * ratios**0.5))) / rates

    def limits(tail: float) -> tuple[Floats, Floats]:
        lower, upper = linear.corrected_limits(tail)
        return moved(lower - linear.corrected), moved(upper - linear.corrected)

    return replace(linear, corrected=moved(0.0), corrected_limits=limits)
