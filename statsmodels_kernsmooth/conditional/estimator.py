"""The density of one variable given others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._typing import Floats, Indices
from ..density.joint import JointDensityFit
from ..density.mixture import PointMasses
from ..density.quantiles import solve_monotone
from ..engine import MASS, VALUES, Axis, JointSmoother, Rows, Smoother
from ..engine.space import distinct_rows
from ..engine.summation import GAUSSIAN_REACH
from ..inputs.edges import UNBOUNDED
from ..kernels import Kernel
from ..smoothing.choice import Choice
from ..smoothing.joint_sample import JointSample
from ..smoothing.transform import Transforms

# Beyond this many bandwidths the tail of a Gaussian bump underflows to zero.
_UNDERFLOW = 40
# From this many rows, a search for quantiles compresses the rows near each set of conditions once.
_MANY_ROWS = 20_000
_NEGLIGIBLE = 1e-30  # of the greatest weight; a floor there keeps the windows along y short

# Takes values of y, and which of some cdfs each is for.
Share = Callable[[Floats, Indices], Floats]


class ConditionalFit:
    """The joint estimate of y and x over the estimate of x; y is the sample's first variable.

    Each variable is smoothed on the scale of its transform, if it has one. The point masses of y
    get their local frequencies, and its heaps are spread out.
    """

    def __init__(self, sample: JointSample, kernel: Kernel, choice: Choice, algorithm: str) -> None:
        bandwidths, piles, count = choice.bandwidths, choice.piles, choice.bandwidths.size
        scales, free = choice.scales or [None] * count, [UNBOUNDED] * count
        self._y_map, self._x_map = Transforms(scales[:1]), Transforms(scales[1:])
        sample = piles.spread_first(sample)
        self.y, self.point_masses = sample.x[:, 0], piles.point_masses
        self.sample = sample = sample.mapped(scales)
        self.joint = JointDensityFit(sample, kernel, bandwidths, free, algorithm)
        given = sample.only(range(1, count))
        self.conditions = JointDensityFit(given, kernel, bandwidths[1:], free[1:], algorithm)
        self.bandwidth = float(bandwidths[0])
        self.reach = self.bandwidth * min(kernel.profile.radius, _UNDERFLOW)
        smoothed = sample.weighted(1.0 - piles.is_point_mass(self.y))
        self._smoothed_rows = self.joint.rows.with_columns([sample.mass, smoothed])

    def _log_total(self, x: Floats) -> Floats:
        """Return the log of the conditions' kernel sum; NaN where no row has weight."""
        fit = self.conditions
        sums = fit.rows.sums(fit.smoother(), x, fit.widths, [(MASS, 1)], relative=True)
        has_rows = (sums.scaled[0] > 0) & (sums.log_scale > -(GAUSSIAN_REACH**2) / 2)
        return np.where(has_rows, sums.logs[0], np.nan)

    def _share(self, smoother: JointSmoother, y: Floats, x: Floats, log_total: Floats) -> Floats:
        at, widths = np.column_stack([y, x]), self.joint.widths
        logs = self._smoothed_rows.sums(smoother, at, widths, [(VALUES, 1)], relative=True).logs[0]
        return np.exp(np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf) - log_total)

    def _means(self, columns: Sequence[Floats], x: Floats) -> Floats:
        """Return the Nadaraya-Watson fit of each column, at conditions on the fitted scale."""
        fit, terms = self.conditions, [(VALUES + k, 1) for k in range(len(columns))]
        if not terms:
            return np.empty((0, len(x)))
        rows = fit.rows.with_columns([self.sample.mass, *map(self.sample.weighted, columns)])
        sums = rows.sums(replace(fit.smoother(), degree=0), x, fit.widths, terms)
        return np.where(sums.degree < 0, np.nan, sums.values)

    def _points(self, x: Floats) -> PointMasses:
        indicators = [(self.y == value).astype(float) for value in self.point_masses]
        return PointMasses(self.point_masses, self._means(indicators, x).clip(0, 1))

    def pdf(self, y: Floats, x: Floats) -> Floats:
        """Return the density of y given x, or its probability if y is a factor."""
        x = self._x_map(x)
        share = self._share(self.joint.smoother(), self._y_map(y), x, self._log_total(x))
        if not self.sample.is_continuous[0]:
            return share
        return share / self.bandwidth * self._y_map.jacobian(y)

    def probabilities(self, x: Floats, most: int | None = None) -> list[Floats]:
        """Return the probability given x of each level of a factor, or of the first few."""
        factor = self.sample.factors[0]
        assert factor is not None
        return [self.pdf(np.full(len(x), level), x) for level in factor.positions[:most]]

    def _below(self) -> JointSmoother:
        if not self.sample.is_continuous[0]:
            raise ValueError("A factor has probabilities, from pdf(), but no cdf or quantiles.")
        return self.joint.integrated(1)

    def cdf(self, y: Floats, x: Floats) -> Floats:
        """Return the probability that the response is at most y, given x."""
        at, x = self._y_map(y), self._x_map(x)
        smooth = self._share(self._below(), at, x, self._log_total(x))
        total = np.minimum(self._points(x).cdf(y, smooth), 1)
        # Rounding must not leave the total short of one.
        is_past = at > max(self.sample.marginals[0].axis.limits) + self.reach
        return np.where(is_past & ~np.isnan(total), 1, total)

    def ppf(self, q: Floats, x: Floats) -> Floats:
        """Return quantiles of the response given x."""
        cdfs = [self.cdf(np.full(q.size, value), x) for value in self.point_masses]
        tops, x = np.reshape(cdfs, (len(cdfs), q.size)), self._x_map(x)
        return self._points(x).ppf(q, tops, lambda mass: self._y_map.inverse(self._solve(mass, x)))

    def _roots(self, share: Share, q: Floats) -> Floats:
        """Return where each of some cdfs reaches its q."""
        response = self.sample.marginals[0]
        # A rough table narrows each bracket before the search.
        inner, (low, high) = response.landmarks[::4], response.axis.limits
        knots = np.sort([low - self.reach, low, *inner, high, high + self.reach])
        table = [share(np.full(q.size, knot), np.arange(q.size)) for knot in knots[1:-1]]
        above = 1 + np.sum(np.array(table) < q, axis=0)
        return solve_monotone(share, q, (knots[above - 1], knots[above]), self.bandwidth)

    def _share_given(self, x: Floats, log_total: float) -> Share:
        """Return the cdf at one set of conditions, as a sum over weighted rows of y alone."""
        fit, below = self.conditions, Smoother(self._below().profiles[0])
        rows = fit.rows.with_columns(self._smoothed_rows.columns)
        weights = rows.spread(fit.smoother(), x[None], fit.widths, np.arange(self.y.size))[0]
        near = np.flatnonzero(weights)
        if near.size == 0:  # only point masses lie here
            return lambda y, _: np.zeros(y.size)
        largest = weights.max()
        line = Rows(Axis(self.sample.x[near, 0]), [(weights[near] / largest).clip(_NEGLIGIBLE)])
        factor = np.exp(np.log(largest) - log_total)
        return lambda y, _: factor * line.sums(below, y, self.bandwidth, [(MASS, 1)]).values[0]

    def _solve(self, q: Floats, x: Floats) -> Floats:
        """Return where the smoothed rows' mass reaches q, on the fitted scale."""
        below, log_total = self._below(), self._log_total(x)
        result = np.where(q <= 0, -np.inf, np.inf) + 0 * log_total
        solved = np.flatnonzero((q > 0) & (q < 1) & np.isfinite(log_total))
        if solved.size == 0:
            return result
        q, x, log_total = q[solved], x[solved], log_total[solved]
        if self.y.size < _MANY_ROWS or self.joint.rows.algorithm == "direct":
            result[solved] = self._roots(lambda y, k: self._share(below, y, x[k], log_total[k]), q)
            return result
        distinct, codes = distinct_rows(x)
        for code, conditions in enumerate(distinct):
            some = np.flatnonzero(codes == code)
            share = self._share_given(conditions, log_total[some[0]])
            result[solved[some]] = self._roots(share, q[some])
        return result

    def mean(self, x: Floats) -> Floats:
        """Return the mean of the response given x: the Nadaraya-Watson fit."""
        return self._means([self.y - self.y[0]], self._x_map(x))[0] + self.y[0]
