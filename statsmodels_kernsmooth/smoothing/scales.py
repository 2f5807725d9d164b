"""Lengths that the data sets for any selector, and the cost of dependent rows."""

import math

import numpy as np

from ..engine import VALUES, Points, Rows, Smoother, spread_over
from ..kernels import GAUSSIAN, Kernel
from .sample import Sample

# The ratio between bandwidths of a scan, up to each number of rows. Small samples have criteria
# with narrow dips, and are cheap.
_SCAN_RATIOS = {100: 1.08, 500: 1.15, math.inf: 1.4}
# A design effect is one number, so a dozen points inside the rows measure it.
_PROBED_QUANTILES = np.linspace(0.04, 0.96, 12)


def from_gaussian(kernel: Kernel, size: float) -> float:
    """Return the ratio of the kernel's best bandwidth for normal data to the Gaussian kernel's."""

    def best(k: Kernel) -> float:
        q = k.order
        roughness = math.factorial(2 * q) / (2 ** (2 * q + 1) * math.factorial(q) * math.pi**0.5)
        ratio = math.factorial(q) ** 2 / (2 * q * roughness * size)
        return k.canonical_bandwidth * ratio ** (1 / (2 * q + 1))

    return best(kernel) / best(GAUSSIAN)


def scan_ratio(sample: Sample) -> float:
    """Return the step of a scan."""
    return next(ratio for rows, ratio in _SCAN_RATIOS.items() if sample.nobs <= rows)


def independent_size(sample: Sample) -> float:
    """Return the number of independent, equally weighted rows that would be as informative."""
    size = sample.effective_size
    if sample.dependence is not None:
        size /= _design_effect(sample.centred(), sample.scale * size**-0.2)
    return max(size, 1 + 1e-9)


def _design_effect(sample: Sample, bandwidth: float) -> float:
    """Return how many times dependence inflates the variance that smoothing can remove.

    It compares sums under a kernel with those under one twice as wide, so a shock that is shared
    along the whole axis, which no bandwidth changes, does not count.
    """
    dependence = sample.dependence
    assert dependence is not None
    scores, squares = sample.mass, sample.weight_power(2)
    at, order = sample.quantile(_PROBED_QUANTILES), sample.axis.order
    points = Points.from_rows(sample.axis, [sample.mass, scores], order)
    # The difference of two Gaussians, in the limit.
    contrast = Smoother(GAUSSIAN.profile.derivative.derivative)
    by_group = spread_over(points, contrast, at, bandwidth, groups=dependence.groups[order])
    by_group -= by_group.mean(axis=1, keepdims=True)
    alone = Rows(sample.axis, [sample.mass, squares]).sums(contrast, at, bandwidth, [(VALUES, 2)])
    together = float(np.sum(dependence.decorrelate(by_group) ** 2))
    return max(together / max(alone.values.sum(), 1e-300), 1.0)
