"""Bandwidth selectors for a density in one variable.

Plug-in rules work in units of the sample's scale and for the Gaussian kernel, and then convert.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from ..._caching import cached_property
from ..._typing import Floats
from ...inputs.edges import Bounds
from ...kernels import GAUSSIAN, Kernel
from ...smoothing.piles import ROUNDING_STEPS, rounding_step
from ...smoothing.sample import Sample
from ...smoothing.scales import from_gaussian, scan_ratio
from ...smoothing.search import Limits, Score, Selection, fixed_point, minimise
from .pairs import Pairs

Number = TypeVar("Number", float, Floats)
# On many rows the default sums over cells this much wider, which still give it five digits.
_MANY_ROWS, _ROUGH_CELLS = 10**4, 4.0
# A search's limits, in units of n**-0.2, which is about the normal rule.
_SEARCH = Limits(lower=1 / 1000, usual=1 / 20, upper=4)
# At this share of the gap between neighbouring values, their bumps hardly overlap.
_LEAST_GAP_SHARE = 0.25
# The normal-scale pilots of Sheather and Jones (1991), with the constants of R's bw.SJ.
_SJ_SECOND, _SJ_THIRD, _SJ_RATIO = 1.24, 1.23, 1.357
# The number of stages that Botev, Grotowski and Kroese's own program takes.
_ISJ_STAGES = 7


class Problem(Pairs):
    """What a selector is given: the rows on the fitted scale, their bounds, and the kernel.

    `least` is the least Gaussian bandwidth that the rounding supports, if the rows do not show it.
    """

    default = "sj"

    def __init__(
        self, sample: Sample, kernel: Kernel, bounds: Bounds, least: float | None = None
    ) -> None:
        is_rough = least is not None and sample.nobs > _MANY_ROWS
        super().__init__(sample, bounds, _ROUGH_CELLS if is_rough else 1.0)
        self.kernel, self.bounds, self.least = kernel, bounds, least

    @cached_property
    def conversion(self) -> float:
        """What turns a Gaussian bandwidth into the kernel's."""
        return from_gaussian(self.kernel, self.size)

    @cached_property
    def limits(self) -> Limits:
        """Where to search for a Gaussian bandwidth, in units of the scale."""
        sample, plain = self.sample, _SEARCH.scaled(self.size**-0.2)
        least = ROUNDING_STEPS * rounding_step(sample) if self.least is None else self.least
        lower = max(plain.lower, max(least, _LEAST_GAP_SHARE * sample.ties.spacing) / sample.scale)
        upper = max(plain.upper, 2 * lower)
        if math.isfinite(span := self.bounds[1] - self.bounds[0]):
            upper = max(upper, span / sample.scale / 2)
        if sample.axis.period:
            upper = max(sample.widest_window / sample.scale, 2 * lower)
        return Limits(lower, max(lower, plain.usual), upper)

    def squared_error(self, bandwidth: float, precise: bool = False) -> float:
        """Return the least-squares cross-validation score of one bandwidth."""
        convolved, scale = self.kernel.convolution
        square = self.mean(convolved, scale * bandwidth, precise, distinct=False) / scale
        left_out = self.mean(self.kernel.profile, bandwidth, precise, distinct=True)
        return (square - 2 * left_out) / bandwidth


def silverman(problem: Problem) -> Selection:
    """Silverman's (1986) rule of thumb."""
    return Selection(0.9 * problem.sample.scale * problem.size**-0.2 * problem.conversion)


def scott(problem: Problem) -> Selection:
    """Scott's rule of thumb."""
    return Selection(1.059 * problem.sample.scale * problem.size**-0.2 * problem.conversion)


def normal_reference(problem: Problem) -> Selection:
    """The best bandwidth for a normal density with the sample's standard deviation."""
    return Selection(1.06 * problem.sample.std * problem.size**-0.2 * problem.conversion)


def _odd_product(deriv: int) -> int:
    return math.prod(range(1, 2 * deriv, 2))


def _best_for(roughness: float, size: float) -> float:
    return (GAUSSIAN.roughness / (size * roughness)) ** 0.2


def direct_plug_in(roughness_of: Callable[..., Number], order: int, size: float) -> Number:
    """Return the two-stage plug-in of Wand and Jones (1995), but for the kernel's own factor.

    `roughness_of` estimates the integral of a squared derivative at a pilot bandwidth.
    """
    roughness = _odd_product(order + 2) / (2 ** (order + 3) * math.sqrt(math.pi))
    for deriv in (order + 1, order):
        peak = _odd_product(deriv) / math.sqrt(2 * math.pi)
        roughness = roughness_of(deriv, (2 * peak / (roughness * size)) ** (1 / (2 * deriv + 3)))
    return (math.factorial(order) ** 2 / (2 * order * roughness * size)) ** (1 / (2 * order + 1))


def _plugged(problem: Problem, gaussian: float) -> Selection:
    """Convert a Gaussian bandwidth, unless rounding or a point mass has made it collapse."""
    sample, least, order = problem.sample, problem.limits.lower, problem.kernel.order
    if problem.least is None and sample.ties.atom is not None:
        others = sample.subset(np.abs(sample.x - sample.ties.atom) > sample.resolution / 16)
        least = max(least, sj(Problem(others, GAUSSIAN, problem.bounds)).bandwidth / sample.scale)
    best = max(gaussian, least) * sample.scale * problem.conversion
    ratios = np.geomspace(1 / 4, 4, 33)
    variance = problem.kernel.roughness / (problem.size * best)
    risks = variance * (1 / ratios + ratios ** (2 * order) / (2 * order))
    limit = "upper" if gaussian == problem.limits.upper else ""
    if gaussian <= least:
        limit = (
            "ties" if (sample.ties.share if problem.least is None else problem.least) else "lower"
        )
    return Selection(best, "estimated AMISE", np.array([best * ratios, risks]), limit)


def sj(problem: Problem) -> Selection:
    """The solve-the-equation rule of Sheather and Jones (1991)."""
    size, roughness = problem.size, partial(problem.roughness, divisor_less_one=True)
    second = roughness(2, _SJ_SECOND * size ** (-1 / 7))
    pilot = _SJ_RATIO * (second / roughness(3, _SJ_THIRD * size ** (-1 / 9))) ** (1 / 7)

    def update(bandwidth: float) -> float:
        return _best_for(roughness(2, pilot * bandwidth ** (5 / 7)), size)

    return _plugged(problem, fixed_point(update, _best_for(second, size), problem.limits))


def plugin(problem: Problem) -> Selection:
    """The two-stage direct plug-in of Wand and Jones (1995)."""
    found = direct_plug_in(problem.roughness, problem.kernel.order, problem.size)
    return _plugged(problem, problem.kernel.canonical_bandwidth * found / problem.conversion)


def isj(problem: Problem) -> Selection:
    """The improved Sheather-Jones rule of Botev, Grotowski and Kroese (2010)."""

    def update(bandwidth: float) -> float:
        roughness = problem.roughness(_ISJ_STAGES, math.sqrt(2) * bandwidth)
        for deriv in range(_ISJ_STAGES - 1, 1, -1):
            constant = (1 + 2 ** -(deriv + 0.5)) / 3 * _odd_product(deriv) * (2 / math.pi) ** 0.5
            pilot = (constant / (problem.size * roughness)) ** (1 / (2 * deriv + 3))
            roughness = problem.roughness(deriv, math.sqrt(2) * pilot)
        return _best_for(roughness, problem.size)

    found = fixed_point(update, problem.size**-0.2 / 3, problem.limits)
    if found == problem.limits.upper:  # with few rows the equation often has no solution
        return replace(sj(problem), fallback="sj")
    return _plugged(problem, found)


def _search(problem: Problem, score: Score, name: str, limits: Limits) -> Selection:
    limits, data = limits.scaled(problem.sample.scale * problem.conversion), problem.data
    data.pyramid.prepare(data.width(problem.kernel.profile, limits.usual, precise=True))
    return minimise(score, limits, name, ratio=scan_ratio(problem.sample))


def cv_ls(problem: Problem) -> Selection:
    """Minimise the cross-validated integrated squared error."""
    return _search(problem, problem.squared_error, "least-squares cross-validation", problem.limits)


def cv_ml(problem: Problem) -> Selection:
    """Maximise the leave-one-out likelihood."""
    if problem.kernel.signed:
        raise ValueError("bw='cv_ml' needs a likelihood, which a signed kernel does not give.")

    def score(bandwidth: float, precise: bool) -> float:
        return -problem.log_likelihood(problem.kernel.profile, bandwidth, precise)

    # Every row needs a neighbour, so an outlier can ask for a very wide kernel.
    span = min(np.ptp(problem.sample.axis.limits), problem.sample.widest_window)
    upper = max(problem.limits.upper, span / problem.sample.scale)
    return _search(problem, score, "negative log-likelihood", replace(problem.limits, upper=upper))
