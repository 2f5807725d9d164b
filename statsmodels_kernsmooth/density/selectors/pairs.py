"""Sums over pairs of rows, from which every density selector is built."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from ..._caching import cached_property
from ..._typing import Floats
from ...engine import MASS, VALUES, Points, Smoother, sum_over, wrapped_kernel
from ...kernels import GAUSSIAN, Profile
from ...smoothing.leave_out import remainders
from ...smoothing.sample import Sample
from ...smoothing.scales import independent_size
from ...smoothing.search_rows import SearchRows, own_weights
from ..mirror import images, own_heights

_MASS = [(MASS, 1)]
# The image of a target this many bandwidths from an edge is beyond even a Gaussian's derivatives.
_IMAGE_REACH = 12
# A roughness that noise has made negative is raised to this share of the rows' own terms.
LEAST_ROUGHNESS = 0.01


@cache
def gaussian_derivative(order: int) -> Profile:
    """Return a derivative of the standard normal density."""
    return GAUSSIAN.profile if order == 0 else gaussian_derivative(order - 1).derivative


class Pairs:
    """Kernel sums over pairs of observations, mirrored at edges or wrapped round a period."""

    def __init__(self, sample: Sample, bounds: tuple[float, float], coarseness: float) -> None:
        self.sample = sample
        self.edges = [bounds[0], *sample.axis.breaks, bounds[1]]
        # The column of the squared weights, if there are weights.
        self.squared = None if sample.weights is None else VALUES
        columns = [sample.mass, sample.weight_power(2)] if self.squared else [sample.mass]
        self.data = SearchRows(sample, columns, coarseness)

    @cached_property
    def size(self) -> float:
        """The number of independent, equally weighted rows that would be as informative."""
        return independent_size(self.sample)

    def _sums(
        self, profile: Profile, at: Floats, bandwidth: float, precise: bool, over: Points | None
    ) -> Floats:
        """Return the kernel sum at each target, over all rows or over some points."""

        def add_up(smoother: Smoother, x: Floats) -> Floats:
            if over is None:
                return self.data.sums(smoother, x, bandwidth, _MASS, precise).values[0]
            return sum_over(over, smoother, x, bandwidth, _MASS).values[0]

        sums = add_up(Smoother(profile), at)
        reach = bandwidth * min(profile.radius, _IMAGE_REACH)
        for near, image, side in images(at, self.edges, reach):
            sums[near] += add_up(Smoother(profile, side=side), image)
        return sums

    def _own_heights(self, profile: Profile, at: Floats, bandwidth: float) -> Floats:
        """Return what a row at each target adds to the sum there, with its images or copies."""
        if period := self.sample.axis.period:
            return np.full(at.size, wrapped_kernel(profile, 0.0, bandwidth, period))
        return own_heights(profile, at, self.edges, bandwidth)

    def _held_out(
        self, profile: Profile, bandwidth: float, precise: bool
    ) -> Iterator[tuple[Floats, Floats, float]]:
        """Yield each fold's mass, the other folds' sums at it, and their total mass."""
        for fold, others in self.data.held_out(profile, bandwidth, precise):
            mass, sums = fold.columns[MASS], self._sums(profile, fold.x, bandwidth, precise, others)
            yield mass, sums, self.sample.nobs - mass.sum()

    def mean(self, profile: Profile, bandwidth: float, precise: bool, *, distinct: bool) -> float:
        """Return the weighted mean of ``profile((X - X') / bandwidth)`` over pairs.

        With `distinct`, only pairs of independent observations count.
        """
        sample = self.sample
        if distinct and sample.dependence is not None:
            folds = list(self._held_out(profile, bandwidth, precise))
            count = sum(mass.sum() * others for mass, _, others in folds)
            return sum(np.sum(mass * sums) for mass, sums, _ in folds) / count
        targets = self.data.targets(profile, bandwidth, precise)
        sums = self._sums(profile, targets.x, bandwidth, precise, None)
        total = np.sum(targets.columns[MASS] * sums)
        if not distinct:
            return total / sample.nobs**2
        squares = targets.columns[self.squared or MASS]
        total -= np.sum(squares * self._own_heights(profile, targets.x, bandwidth))
        return total / max(sample.nobs**2 - squares.sum(), 1e-300)

    def roughness(self, deriv: int, bandwidth: float, *, divisor_less_one: bool = False) -> float:
        """Estimate the integral of a squared derivative of the density, in units of its scale.

        The sum over all pairs is divided by ``n**2``, or by ``n * (n - 1)``.
        """
        profile, size = gaussian_derivative(2 * deriv), self.size
        # Many untied rows fill each cell so evenly that wider cells are as accurate.
        precise = self.sample.axis.is_small or self.sample.axis.is_tied or deriv > 3
        others = self.mean(profile, bandwidth * self.sample.scale, precise, distinct=True)
        own = abs(profile.peak) / size
        mean = max((-1) ** deriv * others * (1 - 1 / size) + own, LEAST_ROUGHNESS * own)
        return mean / (1 - 1 / size if divisor_less_one else 1) / bandwidth ** (2 * deriv + 1)

    def log_likelihood(self, profile: Profile, bandwidth: float, precise: bool) -> float:
        """Return the sum of the log densities that the other observations give each row."""
        sample, total = self.sample, 0.0
        if sample.dependence is not None:
            folds = self._held_out(profile, bandwidth, precise)
            return sum(_log_sum(mass, sums / (others * bandwidth)) for mass, sums, others in folds)
        targets = self.data.targets(profile, bandwidth, precise)
        weights = own_weights(targets, self.squared, sample.nobs / sample.effective_size)
        mass, own = targets.columns[MASS], self._own_heights(profile, targets.x, bandwidth)
        sums = self._sums(profile, targets.x, bandwidth, precise, None).clip(1e-300)
        remainder, lone = remainders(weights * own / sums, targets.is_row)
        sums *= remainder
        if lone.size:
            alone = Smoother(profile, leave_out=True)
            logs = self.data.sums(alone, targets.x[lone], bandwidth, _MASS, precise=True).logs[0]
            total = float(np.sum(mass[lone] * np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)))
            sums[lone] = 1
        if self.squared:
            # Nodes used the typical weight; correct to first order for the actual ones.
            excess = (targets.columns[self.squared] - weights * mass) * own
            total -= np.sum((excess / sums.clip(1e-300))[~targets.is_row])
        return total + _log_sum(mass, sums / ((sample.nobs - weights) * bandwidth))


def _log_sum(mass: Floats, values: Floats) -> float:
    return float(np.sum(mass * np.log(values))) if values.min() > 0 else -math.inf
