"""Bootstrap tests that a curve has a given form.

Each test adds up scores, whose mean is zero under the null, in bins of equal mass along x. Its
statistic is the largest standardised sum of squares of those totals after smoothing them over
several widths (after Horowitz and Spokoiny, 2001). The widths do not depend on y, so selecting a
bandwidth cannot distort the size.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._caching import cached_property
from .._typing import Floats, Indices
from ..engine import serial_blas
from ..estimators.additive import solve_normal_equations
from ..estimators.sample import Sample
from .bins import Bins
from .bootstrap import gaussian_statistics, wild_multipliers

_MOST_WILD_CLUSTERS = 2000


@dataclass(frozen=True)
class Outcome:
    """A statistic and its p-value, ``(1 + count) / (draws + 1)``."""

    statistic: float
    pvalue: float


def _cluster_labels(sample: Sample) -> Indices | None:
    """Return independent groups of rows; for a time series, long blocks of periods."""
    dependence = sample.dependence
    if dependence is None:
        return None
    return dependence.groups // (1 if dependence.lags is None else 2 * dependence.block_length)


@dataclass(frozen=True)
class _Scores:
    """Each row's cell, and its residual (None for ones), which times the mass is its score.

    Each row of `loadings` gives one more total: that of the scores times it.
    """

    sample: Sample
    cells: Indices
    residuals: Floats | None = None
    loadings: Floats | None = None

    @cached_property
    def values(self) -> Floats:
        return self.sample.weighted(
            np.ones(self.cells.size) if self.residuals is None else self.residuals
        )

    @cached_property
    def variances(self) -> Floats:
        sample, residuals = self.sample, self.residuals
        squares = (
            np.ones(self.cells.size) if residuals is None else sample.mean_squares(residuals, 2)
        )
        return sample.weighted(squares, 2)

    @property
    def extra(self) -> Floats:
        return np.empty((0, self.cells.size)) if self.loadings is None else self.loadings


def _null_draws(
    scores: _Scores, contrast: Floats, reps: int, rng: np.random.Generator
) -> tuple[Floats, Callable[[Callable[[Floats], Floats]], Floats]]:
    """Return the covariance of the contrast of cell totals and extra totals.

    With it comes a function that gives a statistic of each draw of that contrast.
    """
    cells, extra = scores.cells, scores.extra
    n_cells, clusters = contrast.shape[1] - len(extra), _cluster_labels(scores.sample)
    if clusters is None:
        diagonal, loaded = (
            np.diag(np.bincount(cells, scores.variances, n_cells)),
            extra * scores.variances,
        )
        cross = np.reshape([np.bincount(cells, row, n_cells) for row in loaded], (-1, n_cells))
        moments = np.block([[diagonal, cross.T], [cross, extra @ loaded.T]])
    else:
        count = int(clusters.max()) + 1
        totals = sparse.csr_array((scores.values, (clusters, cells)), shape=(count, n_cells))
        extras = np.reshape(
            [np.bincount(clusters, row * scores.values) for row in extra], (-1, count)
        )
        totals = sparse.hstack([totals, sparse.csr_array(extras.T)], format="csr")
        if count <= _MOST_WILD_CLUSTERS:
            terms = totals @ contrast.T
            sizes = np.diff(np.append(np.arange(0, reps, 1000), reps))
            return terms.T @ terms, lambda statistic: np.concatenate(
                [statistic(wild_multipliers(None, count, n, rng) @ terms) for n in sizes]
            )
        moments = (totals.T @ totals).toarray()
    covariance = contrast @ moments @ contrast.T
    return covariance, partial(gaussian_statistics, covariance, reps=reps, rng=rng)


@serial_blas
def _score_test(
    scores: _Scores, bins: Bins, contrast: Floats, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that `contrast` times the totals by cell, and the extra totals, has mean zero."""
    by_cell = np.bincount(scores.cells, scores.values, contrast.shape[1] - len(scores.extra))
    totals = np.append(by_cell, scores.extra @ scores.values)
    covariance, draws = _null_draws(scores, contrast, reps, rng)
    kernels, n_bins = bins.kernels, bins.shares.size
    products = (covariance.reshape(-1, n_bins) @ kernels).reshape(-1, *covariance.shape)
    means = np.trace(products, axis1=1, axis2=2)
    spreads = np.sqrt(2 * np.einsum("sij,sji->s", products, products).clip(0))
    if not spreads.min() > 1e-12 * scores.variances.sum() / scores.sample.nobs:
        return Outcome(0.0, 1.0)  # nothing is left that could depart from the null

    def largest(values: Floats) -> Floats:
        by_bin = values.reshape(-1, n_bins)
        squares = np.einsum("sib,ib->si", by_bin @ kernels, by_bin)
        squares = squares.reshape(len(kernels), len(values), -1).sum(axis=2)
        return ((squares.T - means) / spreads).max(axis=1)

    statistic = float(largest((contrast @ totals)[None])[0])
    count = np.count_nonzero(draws(largest) >= statistic - 1e-9)
    return Outcome(statistic, float((1 + count) / (reps + 1)))


def parametric_form(
    sample: Sample,
    bins: Bins,
    regressors: Floats,
    residuals: Floats,
    fit_weights: Floats | None,
    reps: int,
    rng: np.random.Generator,
) -> Outcome:
    """Test a least-squares fit on rows of regressors, allowing for its estimated coefficients."""
    n_bins = bins.shares.size
    weighted = regressors if fit_weights is None else regressors * fit_weights
    by_bin = np.array([np.bincount(bins.index, sample.weighted(row), n_bins) for row in regressors])
    gram = weighted @ regressors.T
    sizes = np.sqrt(np.diag(gram)).clip(1e-150)[:, None]
    projection = (solve_normal_equations(gram, by_bin) * sizes).T
    loadings = weighted / sizes if sample.mass is None else weighted / sizes / sample.mass
    scores = _Scores(sample, bins.index, residuals, loadings)
    return _score_test(scores, bins, np.hstack([np.eye(n_bins), -projection]), reps, rng)


def known_distribution(
    sample: Sample, edges: Floats, shares: Floats, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that the bins between the edges hold these shares."""
    bins = Bins.from_edges(sample, edges, shares)
    contrast = np.eye(shares.size) - shares[:, None]
    return _score_test(_Scores(sample, bins.index), bins, contrast, reps, rng)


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
        return _score_test(_Scores(sample, cells, residuals), bins, contrast, reps, rng)
    shares = np.repeat(mass.sum(axis=1) / sample.nobs, n_bins)[:, None]
    within = np.kron(np.eye(n_groups), np.eye(n_bins) - bins.shares[:, None])
    contrast = (np.eye(mass.size) - shares * same_bin) @ within / np.sqrt(shares)
    return _score_test(_Scores(sample, cells), bins, contrast, reps, rng)
