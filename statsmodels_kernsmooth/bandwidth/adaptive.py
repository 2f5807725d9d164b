"""Bandwidths that vary with x."""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from .._typing import Floats
from ..engine import Axis, Points, Rows, Smoother, Stretch, sum_over
from ..estimators.axis_curve import AxisCurve, LocalFactor
from ..estimators.sample import Sample
from ..kernels import GAUSSIAN
from .regression_risk import PilotRisk

_LIMITS = (1 / 4, 8.0)
_DEGREE = 10
_LONGEST_STRETCH = 10.0


def abramson_stretch(sample: Sample, bandwidth: float, bounds: tuple[float, float]) -> Stretch:
    """Return Abramson's rule: a row's bandwidth falls as the root of a Gaussian pilot density.

    The multiples have geometric mean one, and level off smoothly at ten.
    """
    rows = Rows(Axis(sample.x), [sample.mass])
    plain = AxisCurve(rows, Smoother(GAUSSIAN.profile), bandwidth)

    def pilot(at: Floats) -> Floats:
        # Without this correction the pilot would halve at a bound, and widen the bumps there.
        inside = special.ndtr((bounds[1] - at) / bandwidth) - special.ndtr(
            (bounds[0] - at) / bandwidth
        )
        return plain(at) / inside.clip(1e-300)

    points = rows.condense(bandwidth / 4)
    heights = pilot(points.x).clip(1e-300)
    typical = math.exp(points.columns[0] @ np.log(heights) / sample.nobs)

    def multiple(relative_height: Floats) -> Floats:
        return (relative_height**4 + _LONGEST_STRETCH**-8) ** -0.125

    least = 0.95 * float(multiple(heights.max() / typical))
    return Stretch(lambda at: multiple(pilot(at) / typical), least, _LONGEST_STRETCH)


def local_factor(risk: PilotRisk, bandwidth: float) -> LocalFactor:
    """Return a multiple of a Gaussian bandwidth that balances bias and variance at each x.

    It is ``(variance / density)**0.3 / (bias**2)**0.2``, scaled to geometric mean one. Bias is
    the hardest of these to estimate, so it is averaged locally and pulled towards its mean.
    """
    sample, kernel = risk.sample, Smoother(GAUSSIAN.profile)
    data = risk.scores.data.ladder(risk.length)
    at, mass = data.x, data.columns[0]
    length = min(bandwidth, risk.length)
    density = sum_over(data, kernel, at, 2 * length, [(0, 1)]).values[0].clip(1e-3)

    bias, _ = risk.errors(bandwidth)
    table = np.array([risk.at, np.zeros(bias.size), risk.mass, risk.mass * bias])
    nearby = sum_over(Points.from_table(table, ()), kernel, at, 2 * length, [(0, 1), (1, 1)]).values
    overall = float(risk.mass @ bias / risk.mass.sum()) + 1e-300
    local_bias = (nearby[1].clip(0) / overall + 1) / (nearby[0].clip(0) + 1)
    variance = risk.error_variance(at) + 1e-300

    logs = 0.3 * np.log(variance / density) - 0.2 * np.log(local_bias + 0.3)
    logs -= mass @ logs / mass.sum()
    low, high = np.log(_LIMITS)
    squashed = np.clip((2 * logs - low - high) / (high - low), -0.95, 0.95)
    shape = LocalFactor(sample.median, 2 * sample.scale, _LIMITS, np.zeros(1))
    design = chebyshev.chebvander(shape.coordinate(at), _DEGREE)
    weighted = design.T * (mass / np.sqrt(density))
    # A light penalty on wiggles settles the series where there are no rows.
    gram = weighted @ design
    gram += 1e-6 * gram[0, 0] * np.diag(np.arange(_DEGREE + 1.0) ** 4)
    return replace(shape, coefs=np.linalg.solve(gram, weighted @ np.arctanh(squashed)))
