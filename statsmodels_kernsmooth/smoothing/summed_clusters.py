"""Clusters whose rows are gone: each one's totals under a basis of polynomials in cells of x."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats
from ..engine import TERMS, Basis
from .dependence import Clusters


@dataclass(frozen=True, eq=False)
class SummedClusters(Clusters):
    """The clusters of a `CondensedSample`, whose `groups` are only its points' folds.

    Many clusters are folded, with random signs, into fewer rows of `terms`.

    Attributes
    ----------
    count : int
        The number of real clusters.
    x, mass, sizes, errors : ndarray
        The points and their mass; their trials or exposures, or else ones; and their residuals for
        each of those. A row's score is the product of these three.
    terms : ndarray
        A row for each cluster. Its blocks of columns are the totals of the scores under each
        function of the basis; those of the mass; the cluster's share of each coefficient's error;
        and its totals of the mass times each centred linear column.
    correction : ndarray or None
        For folded clusters, what the products of the first block lack, as rows of positions and
        values. It holds those between near cells, which make up a curve's variance.
    concentration : ndarray or None
        For folded clusters, the sum of their squared shares in the variance of the bias-corrected
        curve, at the basis's `probes`.
    """

    count: int
    basis: Basis
    x: Floats
    mass: Floats
    sizes: Floats
    errors: Floats
    terms: Floats
    correction: Floats | None = None
    concentration: Floats | None = None

    @cached_property
    @override
    def n_groups(self) -> int:
        return self.count

    @cached_property
    def _fitting(self) -> sparse.csr_array:
        return self.basis.fitting(self.x, self.mass * self.sizes)

    def projected(self, values: Floats) -> Floats:
        """Return the part of values at the points that the basis can tell."""
        return self.basis(self.x) @ (values @ self._fitting)

    def to_terms(self, scores: Floats, gain: Floats | None) -> sparse.csr_array:
        """Return the matrix from a function at the points to the `terms` that total it with scores.

        The scores are `gain` times the residuals, plus the mass times a smooth function.
        """
        gain = np.zeros(self.x.size) if gain is None else gain
        factors = gain / (self.mass * self.sizes), (scores - gain * self.errors) / self.mass
        parts = [self._fitting.copy() for _ in factors]
        for part, factor in zip(parts, factors, strict=True):
            part.data *= factor.repeat(TERMS)
        return sparse.hstack([*parts, sparse.csr_array((self.x.size, 2 * self.n_columns))], "csr")

    def lacking(self, coordinates: Floats) -> Floats:
        """Return what the sum of squares of each combination of folded `terms` lacks."""
        if self.correction is None:
            return np.zeros(len(coordinates))
        *places, values = self.correction
        size, coefs = len(self.basis), coordinates[:, : len(self.basis)]
        matrix = sparse.csr_array((values, np.array(places, dtype=np.intp)), (size, size))
        return np.einsum("ij,ij->i", coefs @ matrix, coefs)

    @property
    def n_columns(self) -> int:
        """The number of linear columns."""
        return self.terms.shape[1] // 2 - len(self.basis)
