"""Abramson's rule, which gives each row of a density its own bandwidth."""

import math

import numpy as np
from scipy import special

from .._typing import Floats
from ..engine import MASS, Axis, Rows, Smoother, Stretch
from ..kernels import GAUSSIAN
from ..smoothing.axis_curve import AxisCurve
from ..smoothing.sample import Sample

# Unclipped, the bump of a far row would widen without limit.
_LONGEST_STRETCH = 10.0
# The pilot's peak is found among nodes, and may be a little higher between them.
_PEAK_ALLOWANCE = 0.95


def abramson_stretch(sample: Sample, bandwidth: float, bounds: tuple[float, float]) -> Stretch:
    """Return Abramson's rule: a row's bandwidth falls as the root of a Gaussian pilot density.

    The multiples have geometric mean one, and level off smoothly at ten.
    """
    rows = Rows(Axis(sample.x, period=sample.axis.period), [sample.mass])
    plain = AxisCurve(rows, Smoother(GAUSSIAN.profile), bandwidth)

    def pilot(at: Floats) -> Floats:
        # Without this correction the pilot would halve at a bound, and widen the bumps there.
        below, within = (special.ndtr((bound - at) / bandwidth) for bound in bounds)
        return plain(at) / (within - below).clip(1e-300)

    points = rows.condense(bandwidth / 4)
    heights = pilot(points.x).clip(1e-300)
    typical = math.exp(points.columns[MASS] @ np.log(heights) / sample.nobs)

    def multiple(relative_height: Floats) -> Floats:
        return (relative_height**4 + _LONGEST_STRETCH**-8) ** -0.125

    least = _PEAK_ALLOWANCE * float(multiple(heights.max() / typical))
    return Stretch(lambda at: multiple(pilot(at) / typical), least, _LONGEST_STRETCH)
