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


def _null_draws(
    sample: Sample,
    cells: Indices,
    scores: Floats,
    extra: Floats,
    contrast: Floats,
    reps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Callable[[Callable[[Floats], Floats]], Floats]]:
    """Return the covariance of the contrast of cell totals and extra totals.

    With it comes a function that gives a statistic of each draw of that contrast.
    """
    n_cells, clusters = contrast.shape[1] - len(extra), _cluster_labels(sample)
    if clusters is None:
        once = scores if sample.counts is None else scores / sample.counts
        repeated = extra if sample.counts is None else extra / sample.counts
        diagonal = np.diag(np.bincount(cells, scores * once, n_cells))
        cross = np.reshape(
            [np.bincount(cells, row * once, n_cells) for row in extra], (-1, n_cells)
        )
        moments = np.block([[diagonal, cross.T], [cross, extra @ repeated.T]])
    else:
        count = int(clusters.max()) + 1
        totals = sparse.csr_array((scores, (clusters, cells)), shape=(count, n_cells))
        extras = np.reshape([np.bincount(clusters, row) for row in extra], (-1, count))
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
    sample: Sample,
    bins: Bins,
    cells: Indices,
    scores: Floats,
    contrast: Floats,
    reps: int,
    rng: np.random.Generator,
    extra: Floats | None = None,
) -> Outcome:
    """Test that `contrast` times the totals of scores by cell, and of `extra`, has mean zero."""
    extra = np.empty((0, scores.size)) if extra is None else extra
    totals = np.append(
        np.bincount(cells, scores, contrast.shape[1] - len(extra)), extra.sum(axis=1)
    )
    covariance, draws = _null_draws(sample, cells, scores, extra, contrast, reps, rng)
    kernels, n_bins = bins.kernels, bins.shares.size
    products = (covariance.reshape(-1, n_bins) @ kernels).reshape(-1, *covariance.shape)
    means = np.trace(products, axis1=1, axis2=2)
    spreads = np.sqrt(2 * np.einsum("sij,sji->s", products, products).clip(0))
    if not spreads.min() > 1e-12 * np.einsum("i,i", scores, scores) / sample.nobs:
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
    contrast, extra = np.hstack([np.eye(n_bins), -projection]), weighted * residuals / sizes
    return _score_test(
        sample, bins, bins.index, sample.weighted(residuals), contrast, reps, rng, extra
    )


def _mass(sample: Sample) -> Floats:

    return np.ones(len(sample.x)) if sample.mass is None else sample.mass


def known_distribution(
    sample: Sample, edges: Floats, shares: Floats, reps: int, rng: np.random.Generator
) -> Outcome:
    """Test that the bins between the edges hold these shares."""
    bins = Bins.from_edges(sample, edges, shares)
    contrast = np.eye(shares.size) - shares[:, None]
    return _score_test(sample, bins, bins.index, _mass(sample), contrast, reps, rng)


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
        return _score_test(sample, bins, cells, sample.weighted(residuals), contrast, reps, rng)
    shares = np.repeat(mass.sum(axis=1) / sample.nobs, n_bins)[:, None]
    within = np.kron(np.eye(n_groups), np.eye(n_bins) - bins.shares[:, None])
    contrast = (np.eye(mass.size) - shares * same_bin) @ within / np.sqrt(shares)
    return _score_test(sample, bins, cells, _mass(sample), contrast, reps, rng)
