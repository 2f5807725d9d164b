"""Cross-validation and AICc for a local polynomial in one variable, from sums over points."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._caching import cached_property
from ..._typing import Floats
from ...engine import MASS, VALUES, Points, Smoother, sum_over, thinned
from ...kernels import Kernel
from ...smoothing.leave_out import remainders
from ...smoothing.sample import Sample
from ...smoothing.scales import from_gaussian, scan_ratio
from ...smoothing.search import Limits, Score, Selection, minimise
from ...smoothing.search_rows import SearchRows, own_weights

_FIT = [(VALUES, 1)]
# Columns hold the mass times 1, y and y squared; from here on, the same times any sampling weights.
_SQUARED_MASS = 3
# A node stands for several rows, so leaving one out cannot take all of its estimate.
_LEAST_NODE_REMAINDER = 0.05
# Every search scans down to the spread of x over this number. While scores fall it goes on, to this
# share of a step between values, at which a Gaussian fit interpolates.
_USUAL_WINDOWS, _LEAST_STEPS = 150, 0.2


def cv_ls(
    sample: Sample, kernel: Kernel, degree: int, kind: type[Scores] | None = None
) -> Selection:
    """Minimise the mean squared leave-one-out error."""
    scores = (kind or Scores)(sample, kernel, degree)
    return scores.minimise(scores.cross_validation, "cross-validated mean squared error")


def aic(sample: Sample, kernel: Kernel, degree: int, kind: type[Scores] | None = None) -> Selection:
    """Minimise the corrected AIC of Hurvich, Simonoff and Tsai (1998)."""
    scores = (kind or Scores)(sample, kernel, degree)
    found = scores.minimise(scores.aicc, "AICc")
    bandwidths, values = found.scores
    return replace(found, scores=np.array([bandwidths, np.log(values.clip(1e-300))]))


def _squared_errors(points: Points, fit: Floats, first: int = MASS) -> Floats:
    """Return each point's sum of squared errors, from its columns of mass, y and y squared."""
    mass, total, squares = points.columns[first : first + 3]
    errors = squares - fit * (2 * total - fit * mass)
    # For real rows, avoid the cancellation.
    is_row = points.is_row & (mass > 0)
    mean = np.divide(total, mass, out=np.zeros(mass.size), where=is_row)
    within = squares - mean * total
    return np.where(is_row, within * (within > 1e-14 * squares) + mass * (mean - fit) ** 2, errors)


class Scores:
    """Scores of one local polynomial's bandwidths."""

    def __init__(self, sample: Sample, kernel: Kernel, degree: int) -> None:
        self.kernel, self.smoother = kernel, Smoother(kernel.profile, degree)
        y = sample.centred_y
        columns = sample.y_columns(1) + ([] if sample.weights is None else sample.y_columns(2))
        self.sample, self.data = sample, SearchRows(sample, columns)
        self.squared = None if sample.weights is None else _SQUARED_MASS
        # Scores that differ by less than this are equal but for rounding. The median keeps one
        # wild y from setting it.
        self.noise = 1e-12 * float(np.median(thinned(y, 512) ** 2)) + 1e-300

    def minimise(self, score: Score, name: str) -> Selection:
        """Return the bandwidth with the least score."""
        sample, (low, high) = self.sample, self.sample.bulk
        lower = min(_LEAST_STEPS * sample.ties.spacing, (high - low) / 2)
        usual = max(lower, min(sample.scale, high - low, sample.occupied) / _USUAL_WINDOWS)
        self.data.pyramid.prepare(usual / 3.5)  # finer than the usual scan needs, to save a pass
        conversion = from_gaussian(self.kernel, sample.effective_size)
        upper = sample.widest_window if sample.axis.period else 2 * (high - low)
        limits = Limits(lower, usual, upper).scaled(conversion)
        return minimise(score, limits, name, ratio=scan_ratio(sample), noise=self.noise)

    @cached_property
    def mean_y(self) -> float:
        """The prediction for a row that has no neighbour."""
        return self.sample.mean(self.sample.centred_y)

    @cached_property
    def _range_of_y(self) -> float:
        return float(np.ptp(self.sample.centred_y))

    def _fit(
        self, bandwidth: float, precise: bool, detail: float = math.inf
    ) -> tuple[Points, Floats, Floats]:
        """Return targets, the fit at them, and the leverage there of a unit weight.

        The targets resolve the bandwidth, and the length `detail` if that is shorter.
        """
        targets = self.data.targets(self.kernel.profile, min(bandwidth, detail), precise)
        sums = self.data.sums(self.smoother, targets.x, bandwidth, _FIT, precise)
        return targets, sums.values[0], sums.own

    def _is_lost(self, mean_square: float, precise: bool) -> bool:
        """Whether errors are so small beside y that rough sums cannot measure them."""
        return not precise and mean_square < 1e8 * self.noise

    def cross_validation(self, bandwidth: float, precise: bool) -> float:
        """Return the mean squared error of predicting each row from the others.

        Dependent rows are left out together. The mean of y predicts a row with no neighbours.
        """
        if self.sample.dependence is not None:
            return self._held_out(bandwidth, precise)
        targets, fit, leverage = self._fit(bandwidth, precise)
        own = own_weights(targets, self.squared, self.sample.nobs / self.sample.effective_size)
        remainder, lone = remainders(own * leverage, targets.is_row)
        remainder = np.where(targets.is_row, remainder, remainder.clip(_LEAST_NODE_REMAINDER))
        if lone.size:
            alone = replace(self.smoother, leave_out=True)
            sums = self.data.sums(alone, targets.x[lone], bandwidth, _FIT, True)
            fit[lone] = np.where(sums.degree < 0, self.mean_y, sums.values[0])
        errors = _squared_errors(targets, fit)
        if self.squared:
            # Nodes used the typical weight; correct to first order for the actual ones.
            excess = _squared_errors(targets, fit, self.squared) - own * errors
            errors += np.where(targets.is_row, 0, 2 * leverage * excess / remainder)
        score = float(np.sum(errors / remainder**2)) / self.sample.nobs
        if self._is_lost(score, precise):
            return self.cross_validation(bandwidth, True)
        return max(score, 0.0)

    def _held_out(self, bandwidth: float, precise: bool) -> float:
        total, unit = 0.0, self.data.rows.unit
        for fold, others in self.data.held_out(self.kernel.profile, bandwidth, precise):
            sums = sum_over(others, self.smoother, fold.x, bandwidth, _FIT, unit=unit)
            fit = np.where(sums.degree < 0, self.mean_y, sums.values[0])
            errors = _squared_errors(fold, fit)
            # Nodes cannot follow a fit that swings across a gap, and must not cancel its errors.
            total += float((np.abs(errors) if np.ptp(fit) > self._range_of_y else errors).sum())
        return max(total, 0.0) / self.sample.nobs

    def aicc(self, bandwidth: float, precise: bool) -> float:
        """Return the exponential of AICc."""
        sample = self.sample
        targets, fit, leverage = self._fit(bandwidth, precise, sample.scale)
        mean_square = max(float(_squared_errors(targets, fit).sum()) / sample.nobs, 0.0)
        if self._is_lost(mean_square, precise):
            return self.aicc(bandwidth, True)
        # Heavy weights raise the optimism of a weighted fit, as fewer observations would.
        share = float(leverage @ targets.columns[self.squared or MASS]) / sample.nobs
        return penalised(mean_square, aicc_penalty(share, sample.effective_size))


def penalised(mean_square: float, penalty: float) -> float:
    """Return the exponential of AICc, without overflow."""
    return mean_square * math.exp(penalty) if penalty < 200 else math.inf


def aicc_penalty(share: float, size: float) -> float:
    """Return the penalty of Hurvich, Simonoff and Tsai for a trace of `share` times `size`."""
    room = 1 - share - 2 / size
    return (1 + share) / room if room > 0 else math.inf
