"""Bootstrap tests that a curve has a given form.

Each test adds up scores, whose mean is zero under the null, in bins of equal mass along x. Its
statistic is the largest standardised sum of squares of those totals after smoothing them over
several widths (after Horowitz and Spokoiny, 2001). The widths do not depend on y, so selecting a
bandwidth cannot distort the size.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import sparse, special

from .._typing import Floats, Indices
from ..engine import serial_blas
from ..smoothing.binned_sample import BinnedSample
from ..smoothing.condensed_sample import CondensedSample
from ..smoothing.regressors import Regressors, inverse_gram, least_squares
from ..smoothing.row_functions import GroupSums
from ..smoothing.sample import Sample, product
from ..smoothing.summed_clusters import SummedClusters
from .bins import Bins
from .bootstrap import gaussian_statistics, wild_multipliers

# With more clusters their sum is as good as normal, and normal draws cost less.
_MOST_WILD_CLUSTERS = 2000
# No bin counts as quieter than this share of the average spread.
_LEAST_SPREAD = 0.02
# As in HC3, a residual is scaled up by its leverage, but at most tenfold.
_MOST_LEVERAGE = 0.9
# A standardised sum of squares passes this with a chance under exp(-36), or 2e-16 (Laurent and
# Massart, 2000, Lemma 1), so no draw need be made to see that none does.
_BEYOND_DRAWS = 60.0
# Runs of periods that are enough for the covariance of some 200 totals.
_RUNS = 4096
NO_DRAWS = partial(np.empty, 0)


@dataclass(frozen=True)
class Outcome:
    """A statistic, its p-value ``(1 + count) / (draws + 1)``, and what gives its null draws."""

    statistic: float
    pvalue: float
    draw: Callable[[], Floats] = field(default=NO_DRAWS, compare=False, repr=False)


def any_of(outcomes: Sequence[Outcome]) -> Outcome:
    """Combine one test for each smooth by Bonferroni's rule."""
    best = min(outcomes, key=lambda outcome: outcome.pvalue)
    return replace(best, pvalue=min(best.pvalue * len(outcomes), 1.0))


@dataclass(frozen=True)
class _Scores:
    """Each row's cell, and its residual (None for ones), which times the mass is its score.

    `variances` are those of the residuals, which are otherwise their squares.

    Scores are added up by cell, times any `loadings`, and once more times each row of `influence`.
    """

    sample: Sample
    cells: Indices
    n_cells: int
    residuals: Floats | None = None
    influence: Regressors | None = None
    variances: Floats | None = None
    loadings: Floats | None = None
    # A row for each further independent error in the totals.
    further: Floats | None = None

    def _scores(self) -> Floats | None:
        return product(self.residuals, self.sample.mass)

    def totals_and_moments(self) -> tuple[Floats, Floats]:
        """Return the totals, and their covariance if rows are independent."""
        sample, scores, variances = self.sample, self._scores(), self.variances
        if isinstance(sample.dependence, SummedClusters) and self.residuals is not None:
            scores = sample.weighted(sample.dependence.projected(self.residuals))
        if variances is None and self.residuals is not None:
            variances = sample.mean_squares(self.residuals, 2)
        variances = product(variances, sample.weight_power(2))
        loaded = product(variances, self.loadings)
        columns = product(scores, self.loadings), product(loaded, self.loadings)
        totals, squares = (np.bincount(self.cells, c, self.n_cells) * 1.0 for c in columns)
        if self.influence is None or scores is None:
            return totals, np.diag(squares)
        cross = self.influence.totals(self.cells, loaded, self.n_cells).dense()
        moments = np.block([[np.diag(squares), cross.T], [cross, self.influence.gram(variances)]])
        return np.append(totals, self.influence @ scores), moments

    def independent_totals(self) -> Regressors | None:
        """Return the totals of each cluster, or of each row if the scores are far from normal.

        Loadings give them heavy tails, under which normal draws would reject too seldom.
        """
        sample = self.sample
        if isinstance(sample, BinnedSample) and sample.dependence:
            return Regressors(self.of_rows(sample).totals())
        if isinstance(sample, CondensedSample) and isinstance(sample.dependence, SummedClusters):
            points = np.arange(len(sample.x))
            functions = replace(self, residuals=None, sample=Sample(sample.x)).by_cluster(points)
            assert self.residuals is not None
            scores = sample.weighted(self.residuals)
            found = functions @ sample.dependence.to_terms(scores, sample.score_gain)
            return Regressors(found @ sample.dependence.terms.T)
        if sample.dependence is not None:
            return self.by_cluster(sample.dependence.groups // sample.dependence.run_length(_RUNS))
        is_plain = sample.counts is None and sample.precisions is None
        if (
            self.loadings is None
            or self.variances is None
            or not is_plain
            or sample.nobs > _MOST_WILD_CLUSTERS
        ):
            return None
        return replace(self, residuals=np.sqrt(self.variances)).by_cluster(np.arange(len(sample.x)))

    def of_rows(self, sample: BinnedSample) -> GroupSums:
        """Return what gives `independent_totals` from the rows that the points stand for."""
        dependence, bins = sample.dependence, np.eye(self.n_cells)
        assert dependence and self.influence and self.residuals is not None
        scores = sample.scores_of(self.residuals)
        summed = [sample.functions(*f) for f in (bins[:, self.cells], self.influence.dense())]
        return GroupSums(summed, scores, dependence, dependence.run_length(_RUNS))

    def by_cluster(self, clusters: Indices) -> Regressors:
        """Return the totals of each cluster."""
        scores, count = self._scores(), int(clusters.max()) + 1
        values = product(np.ones(clusters.size) if scores is None else scores, self.loadings)
        totals = Regressors(
            sparse.csr_array((values, (self.cells, clusters)), (self.n_cells, count))
        )
        if self.influence is None:
            return totals
        return Regressors.stack(totals, self.influence.totals(clusters, scores, count))


@dataclass(frozen=True, eq=False)
class _Largest:
    """The largest standardised sum of squares of each row of totals, once they are smoothed."""

    kernels: Floats
    means: Floats
    spreads: Floats

    def __call__(self, values: Floats) -> Floats:
        by_bin = values.reshape(-1, self.kernels.shape[1])
        squares = np.einsum("sib,ib->si", by_bin @ self.kernels, by_bin)
        squares = squares.reshape(len(self.kernels), len(values), -1).sum(axis=2)
        return ((squares.T - self.means) / self.spreads).max(axis=1)


def _wild_statistics(
    terms: Floats, statistic: _Largest, reps: int, rng: np.random.Generator
) -> Floats:
    sizes = np.diff(np.append(np.arange(0, reps, 1000), reps))
    return np.concatenate(
        [statistic(wild_multipliers(None, len(terms), n, rng) @ terms) for n in sizes]
    )


def _null_draws(
    scores: _Scores, moments: Floats, contrast: Floats
) -> tuple[Floats, Callable[[_Largest, int, np.random.Generator], Floats]]:
    """Return the covariance of the contrast of the totals.

    With it comes a function that gives a statistic of each draw of that contrast.
    """
    sample, dependence = scores.sample, scores.sample.dependence
    further = (
        np.empty((0, len(contrast))) if scores.further is None else scores.further @ contrast.T
    )
    is_many = dependence and dependence.n_groups > _MOST_WILD_CLUSTERS * dependence.run_length(
        _RUNS
    )
    if dependence is not None and dependence.signs is not None:
        values, vectors = np.linalg.eigh(
            dependence.covariance(scores.by_cluster(dependence.groups))
        )
        moments = (vectors * values.clip(0)) @ vectors.T  # two ways can give negative variances
    elif isinstance(sample, BinnedSample) and is_many:
        moments = scores.of_rows(sample).gram()
    elif (totals := scores.independent_totals()) is not None:
        is_folded = isinstance(dependence, SummedClusters) and dependence.correction is not None
        if totals.n_observations <= _MOST_WILD_CLUSTERS and not is_folded:
            terms = np.vstack([totals.combined(contrast).T, further])
            return terms.T @ terms, partial(_wild_statistics, terms)
        moments = totals.gram(None)
    covariance = contrast @ moments @ contrast.T + further.T @ further
    return covariance, partial(gaussian_statistics, covariance)


@serial_blas
def _score_test(
    scores: _Scores, bins: Bins, contrast: Floats, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that `contrast` times the totals by cell, and the extra totals, has mean zero."""
    totals, moments = scores.totals_and_moments()
    covariance, draw = _null_draws(scores, moments, contrast)
    kernels, n_bins = bins.kernels, bins.shares.size
    products = (covariance.reshape(-1, n_bins) @ kernels).reshape(-1, *covariance.shape)
    means = np.trace(products, axis1=1, axis2=2)
    spreads = np.sqrt(2 * np.einsum("sij,sji->s", products, products).clip(0))
    if not spreads.min() > 1e-12 * np.diag(moments)[: scores.n_cells].sum() / scores.sample.nobs:
        return Outcome(0.0, 1.0)  # nothing is left that could depart from the null
    largest = _Largest(kernels, means, spreads)
    statistic = float(largest((contrast @ totals)[None])[0])
    if statistic > _BEYOND_DRAWS:
        return Outcome(statistic, 1 / (reps + 1), partial(draw, largest, reps, copy.deepcopy(rng)))
    under_null = draw(largest, reps, rng)
    count = np.count_nonzero(under_null >= statistic - 1e-9)
    return Outcome(statistic, float((1 + count) / (reps + 1)), under_null.copy)


def _spreads(sample: Sample, bins: Bins, residuals: Floats) -> Floats:
    """Return the spread of the errors in each bin, over its average, whatever their means.

    Its log is a quadratic in the normal scores of x. So few parameters reach into the tails, yet
    leave no row much say in its own weight, which would bias the test if errors are skewed.
    """
    if sample.precisions is not None:  # the weights have allowed for it
        return np.ones(bins.shares.size)
    totals, squares = (
        np.bincount(bins.index, sample.weighted(column)) / (bins.shares * sample.nobs)
        for column in (residuals, sample.mean_squares(residuals))
    )
    within = np.sqrt((squares - totals**2).clip(0))
    if not within.max() > 1e-6 * np.sqrt(squares.max()):
        return np.ones(within.size)
    logs = np.log(within / (bins.shares @ within) + _LEAST_SPREAD)
    scores = special.ndtri(bins.ranks)
    rows = Regressors(np.vstack([np.ones(logs.size), scores, scores**2]))
    return np.exp(rows.combined(least_squares(rows, logs, bins.shares)))


def parametric_form(
    sample: Sample,
    bins: Bins,
    regressors: Regressors,
    residuals: Floats,
    reps: int,
    rng: np.random.Generator,
    variances: Floats | None = None,
    loadings: Floats | None = None,
    shifts: Regressors | None = None,
) -> Outcome:
    """Test that y is linear in rows of regressors, given the residuals of some fit on them.

    The alternative adds a curve, times any `loadings`.

    The null is fitted again with each bin weighted by its precision. Otherwise a few noisy rows
    would tilt the fit, by more than their own residuals show, and the quiet rows would reject it.
    Unless a model gives the residuals' `variances`, their squares stand in.
    Each row of `shifts` is a further independent error, which all residuals share.
    """
    n_bins, spreads = bins.shares.size, _spreads(sample, bins, residuals)
    precisions = (spreads**-2)[bins.index]
    influence = regressors.scaled(precisions)
    inverse = inverse_gram(influence.gram(sample.mass, regressors))
    residuals = residuals - regressors.combined(inverse @ (influence @ sample.weighted(residuals)))
    by_bin = regressors.totals(bins.index, product(sample.mass, loadings), n_bins).dense()
    if variances is None:
        leverage = regressors.quadratic_forms(inverse) * precisions
        leverage *= 1 if sample.weights is None else sample.weights
        variances = sample.mean_squares(residuals, 2) / (1 - leverage.clip(0, _MOST_LEVERAGE)) ** 2
    scores = _Scores(sample, bins.index, n_bins, residuals, influence, variances, loadings)
    if shifts is not None:
        in_bins = shifts.totals(bins.index, sample.mass, n_bins).dense()
        scores = replace(scores, further=np.hstack([in_bins, shifts.gram(sample.mass, influence)]))
    contrast = np.hstack([np.eye(n_bins), -(inverse @ by_bin).T])
    return _score_test(scores, bins, contrast / spreads[:, None], reps, rng)


def known_distribution(
    sample: Sample, edges: Floats, shares: Floats, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that the bins between the edges hold these shares."""
    bins = Bins.from_edges(sample, edges, shares)
    contrast = np.eye(shares.size) - shares[:, None]
    return _score_test(_Scores(sample, bins.index, shares.size), bins, contrast, reps, rng)


def equal_groups(
    sample: Sample, groups: Indices, residuals: Floats | None, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that groups share one curve, given residuals from it, or else one density."""
    n_groups = int(groups.max()) + 1
    bins = Bins.of_equal_mass(sample, n_groups)
    n_bins = bins.shares.size
    cells = groups * n_bins + bins.index
    mass = np.bincount(cells, sample.mass, n_groups * n_bins).reshape(n_groups, n_bins)
    same_bin = np.tile(np.eye(n_bins), (n_groups, n_groups))
    if residuals is not None:
        # Within a bin, an error in the common curve is shared by the groups and cancels.
        shares = mass / mass.sum(axis=0).clip(1e-300)
        contrast = np.eye(mass.size) - shares.reshape(-1, 1) * same_bin
        return _score_test(_Scores(sample, cells, mass.size, residuals), bins, contrast, reps, rng)
    shares = np.repeat(mass.sum(axis=1) / sample.nobs, n_bins)[:, None]
    within = np.kron(np.eye(n_groups), np.eye(n_bins) - bins.shares[:, None])
    contrast = (np.eye(mass.size) - shares * same_bin) @ within / np.sqrt(shares)
    return _score_test(_Scores(sample, cells, mass.size), bins, contrast, reps, rng)
