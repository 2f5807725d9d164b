"""The variance of y given x."""

import math
from collections.abc import Callable

import numpy as np

from .._typing import Floats
from ..engine import Smoother
from ..kernels import GAUSSIAN
from ..smoothing.axis_curve import AxisCurve
from ..smoothing.joint_curve import JointWindow
from ..smoothing.search import Limits, minimise
from ..smoothing.search_rows import SearchRows
from ..smoothing.varying.sample import VaryingSample
from .residuals import UNBIASED_POWER, Residuals

_POOLED = 2  # the column after the mass and the squared residuals
_SCAN_RATIO = 1.5  # between bandwidths tried: a variance needs no precise one


def variance_curve(residuals: Residuals, known: Floats | float) -> Callable[[Floats], Floats]:
    """Return a Gaussian local mean of the pooled squared residuals, divided by `known`.

    Its bandwidth minimises a penalised normal deviance, which weighs quiet and noisy stretches
    alike. It is not the fit's own: a straight mean can have a variance that bends.
    """
    sample = residuals.sample
    if isinstance(residuals.term.window, JointWindow):
        return residuals.local_variance(residuals.term.window, UNBIASED_POWER, known)
    squares = residuals.own_variances(1, 1) / known
    pooled = sample.weighted(np.nan_to_num(residuals.pooled(UNBIASED_POWER, 1)[0]) / known)
    data = SearchRows(sample, [sample.mass, sample.weighted(squares), pooled])
    smoother, cost = Smoother(GAUSSIAN.profile, 0), max(residuals.shape.kurtosis - 1, 2)
    floor = 1e-12 * float(pooled.sum()) / sample.nobs + 1e-300

    def deviance(bandwidth: float, _: bool) -> float:
        targets = data.targets(smoother.profile, bandwidth, False)
        sums = data.sums(smoother, targets.x, bandwidth, [(_POOLED, 1)], False)
        variances, (mass, errors, _pooled) = sums.values[0].clip(floor), targets.columns
        penalty = cost * sample.nobs / sample.effective_size * sums.own
        return float(np.sum(mass * (np.log(variances) + penalty) + errors / variances))

    low, high = sample.bulk
    span = high - low or 1.0
    lowest = max(min(sample.spread or span, span) / math.sqrt(sample.effective_size), span * 1e-6)
    limits = Limits(min(lowest, span / 10), min(4 * lowest, span / 10), span)
    bandwidth = minimise(deviance, limits, "", ratio=_SCAN_RATIO, refine=False).bandwidth
    curve = AxisCurve(residuals.term.curve().with_columns(pooled), smoother, bandwidth)
    if isinstance(sample, VaryingSample):
        return lambda at: curve(at[:, 0].copy())
    return curve
