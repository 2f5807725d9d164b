"""The mean squared error that each bandwidth would give if a pilot fit were the truth.

Bias and variance come from the smoother's own weights rather than from asymptotic formulas, so
edges, gaps and skew in x need no special handling.
"""

from dataclasses import replace

import numpy as np

from .._caching import cached_property
from .._typing import Floats
from ..engine import Axis, Points, Smoother, interpolate, sum_over
from ..kernels import GAUSSIAN
from .ladder import Ladder
from .regression_scores import RegressionScores, squared_errors
from .scales import design_effect

_PRIOR_ROWS = 5.0
MANY_VALUES = 20


class PilotRisk:
    """Estimated errors of Gaussian local fits, over the central 98% of x."""

    def __init__(
        self, scores: RegressionScores, pilot: Smoother, bandwidth: float, degree: int, deriv: int
    ) -> None:
        self.scores, self.sample, self.unit = scores, scores.sample, scores.data.rows.unit
        self.pilot, self.pilot_bandwidth = pilot, bandwidth
        self.smoother = Smoother(GAUSSIAN.profile, degree, deriv)
        low, high = self.sample.bulk
        self.length = min(bandwidth, (high - low) / 4)
        self._data = scores.data.ladder(self.length)
        inside = (self._data.x >= low) & (self._data.x <= high)
        if not inside.any():
            inside[:] = True
        self.at, self.mass = self._data.x[inside], self._data.columns[0, inside]
        self.truth = self._pilot_at(self.at, deriv)
        self._sources = Ladder(self._with_truth, ahead=2)
        self._sources.prepare(self.length / 3)

    def _pilot_at(self, at: Floats, deriv: int = 0) -> Floats:
        smoother = replace(self.pilot, deriv=deriv)
        return self.scores.data.sums(smoother, at, self.pilot_bandwidth, [(1, 1)], False).values[0]

    @cached_property
    def _noise(self) -> Points:
        """Squared residuals of the pilot and the degrees of freedom that they hold."""
        data, first = self._data, self.scores.squared or 0
        sums = self.scores.data.sums(self.pilot, data.x, self.pilot_bandwidth, [(1, 1)], False)
        freedom = data.columns[first] * np.clip(1 - sums.own, 0, 1) ** 1.25
        errors = squared_errors(data, sums.values[0], first)
        return replace(data, table=np.vstack([data.table[:3], errors, freedom]))

    @cached_property
    def _inflation(self) -> float:
        if self.sample.dependence is None:
            return 1.0
        fit = np.interp(self.sample.x, self._sources_x, self._pilot_at(self._sources_x))
        return design_effect(self.sample, self.sample.centred_y - fit, self.length)

    def typical_misfit(self) -> float:
        """Return the median squared z-score of the mean residual at each value of x."""
        values, first = self.scores.data.rows.distinct, self.scores.squared or 0
        mass, means = values.columns[0], values.columns[1] / values.columns[0]
        squared = values.columns[first]
        within, freedom = squared_errors(values, means, first), 1 - squared / mass**2
        is_repeated = (freedom > 0.5) & (within > 0)
        if is_repeated.sum() < MANY_VALUES:
            return 0.0
        misfit = (mass * (means - self._pilot_at(values.x))) ** 2 * freedom
        return float(np.median(misfit[is_repeated] / within[is_repeated]))

    @property
    def _sources_x(self) -> Floats:
        return self.scores.data.ladder(self.length / 4).x

    def error_variance(self, at: Floats) -> Floats:
        """Return a smooth variance of the errors, which tends to their mean where rows are few."""
        noise = self._noise
        errors, freedom = noise.columns[1:].sum(axis=1)
        overall = max(errors, 0.0) / max(freedom, 1e-12)
        kernel = Smoother(GAUSSIAN.profile)
        errors, freedom = sum_over(noise, kernel, at, 2 * self.length, [(1, 1), (2, 1)]).values
        prior = _PRIOR_ROWS * GAUSSIAN.profile.peak
        return (errors.clip(0) + prior * overall) / (freedom.clip(0) + prior) * self._inflation

    def _with_truth(self, width: float) -> Points:
        """Return points with the columns mass, mass times the pilot, and error variance."""
        points = self.scores.data.ladder(width)
        mass, squared = points.columns[[0, self.scores.squared or 0]]
        truth, variance = interpolate(
            lambda at: np.stack([self._pilot_at(at), self.error_variance(at)]),
            Axis(points.x, points.walls),
            self.length,
            [1e10 * self.scores.noise**0.5, 1e20 * self.scores.noise],
        )
        columns = [mass * truth, squared * variance]
        return replace(points, table=np.vstack([points.table[:3], *columns]))

    def errors(self, bandwidth: float | Floats) -> tuple[Floats, Floats]:
        """Return the squared bias and the variance at each of `at`."""
        sources = self._sources(min(1.5 * float(np.min(bandwidth)), self.unit))
        sums = sum_over(
            sources, self.smoother, self.at, bandwidth, [(1, 1), (2, 2)], unit=self.unit
        )
        return (sums.values[0] - self.truth) ** 2, sums.values[1]

    def __call__(self, bandwidth: float | Floats) -> float:
        """Return the mean squared error."""
        bias, variance = self.errors(bandwidth)
        return float(np.sum(self.mass * (bias + variance)) / self.mass.sum())
