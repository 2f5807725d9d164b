"""Bandwidth selectors for a local polynomial."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._caching import cached_property
from ..engine import Smoother
from ..estimators.sample import Sample
from ..kernels import GAUSSIAN, Kernel
from .regression_risk import MANY_VALUES, PilotRisk
from .regression_scores import RegressionScores
from .scales import from_gaussian, scan_ratio
from .search import Limits, Score, Selection, minimise

REGRESSION_SELECTORS = ("plugin", "cv_ls", "aic")
# Over twice the median of a squared normal score.
_STRAYING = 1.0
# With this many rows at a typical value, its mean is a feature of the curve and not a shock.
_WELL_MEASURED = 500


class RegressionSelector:
    """The selectors for one sample, kernel and degree; `deriv` is what `plugin` aims at."""

    def __init__(self, sample: Sample, kernel: Kernel, degree: int, deriv: int = 0) -> None:
        self.sample, self.kernel, self.degree, self.deriv = sample, kernel, degree, deriv
        self.scores = RegressionScores(sample)
        self.smoother = Smoother(kernel.profile, degree)
        self.conversion = from_gaussian(kernel, sample.effective_size)

    def _limits(self, spacings: float, parts: float) -> Limits:
        """Return Gaussian limits: from some `spacings` of x, usually from a `parts`-th of it."""
        low, high = self.sample.bulk
        lower = min(spacings * self.sample.ties.spacing, (high - low) / 2)
        usual = max(lower, 4 * min(self.sample.scale, high - low, self.sample.occupied) / parts)
        return Limits(lower, usual, 2 * (high - low))

    def _search(self, score: Score, name: str) -> Selection:
        limits = self._limits(0.2, 600)
        self.scores.data.ladder.prepare(limits.usual / 3.5)
        limits = limits.scaled(self.conversion)
        return minimise(score, limits, name, ratio=scan_ratio(self.sample), noise=self.scores.noise)

    def cross_validation(self, bandwidth: float) -> float:
        """Return the cross-validation score of one bandwidth."""
        return self.scores.cross_validation(self.smoother, bandwidth, False)

    def cv_ls(self) -> Selection:
        """Minimise the mean squared leave-one-out error."""
        score = partial(self.scores.cross_validation, self.smoother)
        return self._search(score, "cross-validated mean squared error")

    def aic(self) -> Selection:
        """Minimise the corrected AIC of Hurvich, Simonoff and Tsai (1998)."""
        found = self._search(partial(self.scores.aicc, self.smoother), "AICc")
        bandwidths, scores = found.scores
        return replace(found, scores=np.array([bandwidths, np.log(scores.clip(1e-300))]))

    @cached_property
    def _copies(self) -> float:
        """How many times each observation appears, if tied rows are all copies of each other."""
        sample = self.sample
        if sample.ties.share < 0.01:
            return 1.0
        if sample.examples.axis.is_tied or (sample.axis.is_small and not sample.resolution):
            mass, total, squares = self.scores.data.rows.distinct.columns[:3]
            if np.sum(squares - total**2 / mass) > 1e-12 * squares.sum():
                return 1.0
        counts = sample.examples.counts
        uneven = 1.0 if counts is None else float(np.mean(counts**2) / np.mean(counts) ** 2)
        return uneven / (1 - sample.ties.share)

    @cached_property
    def risk(self) -> PilotRisk:
        """The estimated errors of fits, from a pilot fit two degrees higher."""
        pilot = Smoother(GAUSSIAN.profile, min(self.degree // 2 * 2 + 3, 7))
        score: Score = partial(self.scores.local_aicc, pilot, self._copies)
        if self.sample.dependence is not None:
            score = partial(self.scores.held_out_pilot, pilot)
        limits = self._limits(0.5, 200)
        self.scores.data.ladder.prepare(limits.usual / 2)
        limits = replace(limits, upper=limits.upper / 2)
        found = minimise(score, limits, "", ratio=1.5, refine=False, noise=self.scores.noise)
        return PilotRisk(self.scores, pilot, found.bandwidth, self.degree, self.deriv)

    def _may_have_shocks(self) -> bool:
        sample = self.sample
        if sample.dependence is not None or sample.ties.share <= 0.25:
            return False
        if self.risk.pilot_bandwidth > 2 * sample.ties.spacing:
            return False
        mass = sample.rows.distinct.columns[0]
        return mass.size >= MANY_VALUES and bool(np.median(mass) < _WELL_MEASURED)

    def plugin(self) -> Selection:
        """Minimise the mean squared error that a pilot fit implies.

        If the pilot chases the mean at each tied value, and most of those means stray from any
        smooth curve, tied rows share a shock, as one person's rows do. They then count as clusters.
        """
        if self._may_have_shocks():
            clustered = self.sample.clustered_by_x()
            by_value = RegressionSelector(clustered, self.kernel, self.degree, self.deriv)
            if by_value.risk.typical_misfit() > _STRAYING:
                self.risk = by_value.risk
                return replace(by_value.plugin(), limit="shocks")
        limits = self._limits(0.5, 200)
        limits = replace(limits, usual=max(limits.lower, self.risk.length / 2))
        found = minimise(
            lambda bandwidth, _: self.risk(bandwidth),
            limits,
            "estimated mean squared error",
            ratio=math.sqrt(2),
            refine=False,
            noise=self.scores.noise / self.risk.length ** (2 * self.deriv),
        )
        if found.limit == "lower" and self.sample.ties.share > 0.25:
            found = replace(found, limit="ties")
        return found.scaled(self.conversion)
