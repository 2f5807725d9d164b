"""Least squares on the dummies of some factors, which are never formed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from .._caching import cached_property
from .._typing import Floats, Indices
from ..engine import Levels

# Up to this many levels beside the largest factor's, their equations are solved as a matrix.
_DENSE_LEVELS = 500
# Conjugate gradients stop at this share of the size of the column's sums, well below a fit's 1e-9.
# A smaller eigenvalue of the scaled matrix is rounding error.
_TOLERANCE = 1e-11


class Absorber:
    """The effects of the levels that `codes` number, of which some may have no rows.

    The factor with the most levels is swept out by its means. That leaves a far smaller system, its
    Schur complement, for the others.
    """

    def __init__(self, codes: Sequence[Indices], sizes: Sequence[int], mass: Floats | None) -> None:
        self.codes, self.sizes, self.mass = codes, sizes, mass
        self._levels = Levels(codes, sizes)
        self.totals = [np.bincount(c, mass, size) for c, size in zip(codes, sizes, strict=True)]
        self.inverses = [np.divide(1, t, out=np.zeros(t.size), where=t > 0) for t in self.totals]
        self.first, *self.rest = np.argsort([-size for size in sizes], kind="stable").tolist()

    def with_mass(self, mass: Floats | None) -> Absorber:
        """Return the same factors under other weights."""
        return self if mass is self.mass else Absorber(self.codes, self.sizes, mass)

    def _crossed(self, one: int, other: int) -> sparse.csr_array:
        """Return the mass in each pair of two factors' levels."""
        mass = np.ones(self.codes[one].size) if self.mass is None else self.mass
        places, shape = (self.codes[one], self.codes[other]), (self.sizes[one], self.sizes[other])
        return sparse.csr_array((mass, places), shape)

    @cached_property
    def _links(self) -> sparse.csr_array:
        return sparse.hstack([self._crossed(self.first, k) for k in self.rest], "csr")

    @cached_property
    def _own(self) -> sparse.csr_array:
        """The normal equations of the other factors."""

        def block(j: int, k: int) -> sparse.sparray:
            return sparse.diags_array(1.0 * self.totals[j]) if j == k else self._crossed(j, k)

        return sparse.block_array(
            [[block(j, k) for k in self.rest] for j in self.rest], format="csr"
        )

    @cached_property
    def _inverse(self) -> Floats:
        swept = self._links.T @ sparse.diags_array(self.inverses[self.first]) @ self._links
        own = self._own.toarray()
        scales = np.outer(*[np.sqrt(np.concatenate([self.inverses[k] for k in self.rest]))] * 2)
        # Some sums of levels are not identified, and are left at zero.
        return scales * linalg.pinvh(scales * (own - swept.toarray()), atol=_TOLERANCE, rtol=0)

    def _solve(self, sums: Floats, size: float) -> Floats:
        if sums.size <= _DENSE_LEVELS:
            return self._inverse @ sums
        links, own, inverse = self._links, self._own, self.inverses[self.first]
        system = LinearOperator(
            own.shape, lambda v: own @ v - links.T @ (inverse * (links @ v)), dtype=float
        )
        scaling = sparse.diags_array(np.concatenate([self.inverses[k] for k in self.rest]))
        return cg(system, sums, rtol=0, atol=_TOLERANCE * size + 1e-300, M=scaling)[0]

    def effects(self, column: Floats) -> list[Floats]:
        """Return each factor's effects, whose sum is the fit to a column."""
        sums = self._levels.sums(column if self.mass is None else column * self.mass)
        means = sums[self.first] * self.inverses[self.first]
        if self.rest:
            others = np.concatenate([sums[k] for k in self.rest])
            size = float(np.linalg.norm(others) + np.linalg.norm(sums[self.first]))
            solved = self._solve(others - self._links.T @ means, size)
            means -= (self._links @ solved) * self.inverses[self.first]
            parts = np.split(solved, np.cumsum([self.sizes[k] for k in self.rest])[:-1])
            for k, part in zip(self.rest, parts, strict=True):
                sums[k] = part
        sums[self.first] = means
        return sums

    def within(self, column: Floats) -> Floats:
        """Return a column less its fit."""
        return self._levels.less(column, self.effects(column))

    @cached_property
    def counts(self) -> list[int]:
        """How many levels of each factor have rows."""
        return [int(np.count_nonzero(totals)) for totals in self.totals]
