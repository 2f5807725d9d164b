"""The errors of rows that nodes have replaced, from what was added up over those rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats
from ..engine import MASS, VALUES
from ..smoothing.axis_curve import AxisCurve
from ..smoothing.binned_sample import BinnedSample
from ..smoothing.condensed_sample import CondensedSample
from ..smoothing.curve import Curve
from ..smoothing.dependence import Dependence
from ..smoothing.regressors import Regressors
from ..smoothing.row_functions import RowFunctions
from ..smoothing.sample import Sample
from ..smoothing.summed_clusters import SummedClusters
from .covariance import LARGEST_MATRIX, Errors

# In cells of this many bandwidths, Gauss points are several times the terms of a basis.
_WEIGHTS_CELL = 1 / 8


@dataclass(frozen=True, eq=False)
class CondensedErrors(Errors):
    """A coefficient's error is no sum over nodes, so each one follows them as a further score.

    `factor` multiplies the variances that were added up for the coefficients.
    """

    sample: CondensedSample
    factor: float = 1.0

    @override
    def lifted(self, influence: Regressors) -> Regressors:
        count = 0 if self.sample.hidden is None else len(self.sample.hidden) - 1
        return Regressors(np.pad(influence.dense(), [(0, 0), (0, count)]))

    @property
    def _clusters(self) -> SummedClusters:
        assert isinstance(self.sample.dependence, SummedClusters)
        return self.sample.dependence

    @cached_property
    def _to_terms(self) -> sparse.csr_array:
        assert self.scores is not None
        return self._clusters.to_terms(self.scores, self.sample.score_gain)

    def coordinates(self, influence: Regressors, extra: Regressors | None) -> Floats:
        """Return the combinations of the clusters' terms that `of_totals` is the covariance of."""
        clusters, (own, change) = self._clusters, np.hsplit(influence.dense(), [len(self.sample.x)])
        found, start = own @ self._to_terms, 2 * len(clusters.basis)
        found[:, start : start + clusters.n_columns] = change
        assert self.sample.mass is not None
        return found if extra is None else found + extra @ clusters.to_terms(self.sample.mass, None)

    @override
    def of_totals(self, influence: Regressors, extra: Regressors | None = None) -> Floats:
        sample = self.sample
        if sample.dependence is not None:
            totals = self.coordinates(influence, extra) @ self._clusters.terms.T
            return self._clusters.covariance(Regressors(totals))
        own, change = np.hsplit(influence.dense(), [len(sample.x)])
        covariance = super().of_totals(Regressors(own), extra)
        if not change.size:
            return covariance
        cross = own @ sample.weighted(sample.crosses, 2).T @ change.T
        among = change @ sample.totals["coefficients"] @ change.T
        return covariance + self.factor * (cross + cross.T + among)

    def _from_points(self, curve: Curve) -> tuple[Callable[[Floats], Floats], sparse.csr_array]:
        """Return what gives the curve's weights at some points, and the matrix from those on."""
        assert isinstance(curve, AxisCurve)
        basis, mass = self._clusters.basis, curve.rows.columns[:VALUES]
        found = curve.stand_ins(mass, _WEIGHTS_CELL, basis.lows)
        if found is None:
            return curve.row_weights(None, np.arange(len(self.sample.x))), self._to_terms
        by_function = basis(self.sample.x).T @ self._to_terms
        return curve.weights_on(found), basis.fitting(found.x, found.weights[MASS]) @ by_function

    def by_run(self, curve: Curve, at: Floats) -> Iterator[Floats]:
        """Yield, for runs of targets, the combinations of the terms that are the curve's error."""
        weights, matrix = self._from_points(curve)
        step = LARGEST_MATRIX // max(matrix.shape) + 1
        for start in range(0, max(len(at), 1), step):
            yield weights(at[start : start + step]) @ matrix

    @override
    def group_scores(
        self, curve: Curve, at: Floats, dependence: Dependence | None = None
    ) -> Iterator[Floats]:
        return (run @ self._clusters.terms.T for run in self.by_run(curve, at))

    @override
    def power_sums(self, curve: Curve, at: Floats) -> Floats:
        clusters, parts = self._clusters, []
        for run in self.by_run(curve, at):
            squares = (run @ clusters.terms.T) ** 2
            total = squares.sum(axis=1).clip(1e-300)
            concentration = np.sum((squares / total[:, None]) ** 2, axis=1)
            parts.append([(total + clusters.lacking(run)) * clusters.factor, concentration])
        sums = np.concatenate(parts, axis=1)
        if clusters.concentration is not None:  # folds do not show which clusters dominate
            sums[1] = np.interp(at, clusters.basis.probes, clusters.concentration)
        return sums


@dataclass(frozen=True, eq=False)
class BinnedErrors(Errors):
    """The variances belong to the points, and the scores to the rows that those stand for."""

    sample: BinnedSample

    @override
    def weight_functions(self, curve: Curve, at: Floats) -> Iterator[RowFunctions]:
        assert isinstance(curve, AxisCurve)
        return curve.weights_at(self.sample.stand_ins, at)

    @override
    def of_totals(self, influence: Regressors, extra: Regressors | None = None) -> Floats:
        sample, dependence = self.sample, self.sample.dependence
        if dependence is None:
            return super().of_totals(influence, extra)
        scores, mass, own = self.scores, sample.source.mass, influence.dense()
        assert scores is not None

        def of_rows(rows: slice, values: Floats) -> Floats:
            return values[0] * scores[rows] + (
                values[1] if mass is None else values[1] * mass[rows]
            )

        pairs = zip(own, 0 * own if extra is None else extra.dense(), strict=True)
        terms = (sample.functions(*pair).column(of_rows) for pair in pairs)
        totals = [Regressors(dependence.totals(column)[None]) for column in terms]
        return dependence.covariance(Regressors.stack(*totals))


def errors_of(
    sample: Sample, get_scores: Callable[[], Floats], variances: Floats, factor: float = 1.0
) -> Errors:
    """Return a regression's errors."""
    if isinstance(sample, BinnedSample):
        return BinnedErrors(sample, lambda: sample.row_scores(get_scores()), variances)
    if isinstance(sample, CondensedSample):
        return CondensedErrors(sample, get_scores, variances, factor=factor)
    return Errors(sample, get_scores, variances)
