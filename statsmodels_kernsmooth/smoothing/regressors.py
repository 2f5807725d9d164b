"""Regressors, a row each, that stay sparse however they are centred, smoothed or combined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from .._typing import Floats, Indices
from ..engine import outer_products, quadratic_forms

# Dense temporaries hold about this many numbers.
_BLOCK = 2**20
# The products of sparse bases' rows are held as a dense matrix up to this many (128 MB).
_MOST_PRODUCTS = 2**24


@dataclass(frozen=True, eq=False)
class Regressors:
    """The matrix ``mixing @ basis``, with a column for each observation.

    A `mixing` of None is the identity. With a sparse basis, the product is never formed whole.
    """

    basis: Floats | sparse.csc_array
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        if self.is_sparse:  # by observation, whatever a product has left
            vars(self)["basis"] = sparse.csc_array(self.basis, dtype=float)

    @classmethod
    def stack(cls, *parts: Regressors | Floats) -> Regressors:
        """Return the rows of all parts."""
        blocks = [part if isinstance(part, Regressors) else cls(part) for part in parts]
        blocks = [block for block in blocks if len(block)] or blocks[:1]
        if len(blocks) == 1:
            return blocks[0]
        bases = [block.basis for block in blocks]
        is_sparse = any(block.is_sparse for block in blocks)
        basis = _stacked(bases) if is_sparse else np.vstack(bases)
        if all(block.mixing is None for block in blocks):
            return cls(basis)
        return cls(basis, linalg.block_diag(*(block._explicit_mixing for block in blocks)))

    def __len__(self) -> int:
        return int((self.basis if self.mixing is None else self.mixing).shape[0])

    @property
    def n_observations(self) -> int:
        """The number of columns."""
        return int(self.basis.shape[1])

    @property
    def is_sparse(self) -> bool:
        """Whether the basis is."""
        return bool(sparse.issparse(self.basis))

    @property
    def _explicit_mixing(self) -> Floats:
        return np.eye(len(self)) if self.mixing is None else self.mixing

    def _mix(self, rows: Floats | sparse.csc_array) -> Floats:
        if self.mixing is not None:
            return np.ascontiguousarray(self.mixing @ rows)
        return rows if isinstance(rows, np.ndarray) else rows.toarray("C")

    def dense(self, observations: slice = slice(None)) -> Floats:
        """Return some columns of the matrix."""
        return self._mix(self.basis[:, observations])

    def blocks(self) -> list[slice]:
        """Split the observations into runs whose columns are small enough to hold."""
        step = _BLOCK // max(len(self), 1) + 1
        return [slice(start, start + step) for start in range(0, max(self.n_observations, 1), step)]

    def take(self, observations: np.ndarray) -> Regressors:
        """Return the regressors of some observations."""
        return Regressors(self.basis[:, observations], self.mixing)

    def __matmul__(self, columns: Floats) -> Floats:
        return self._mix(self.basis @ columns)

    def combined(self, coefs: Floats) -> Floats:
        """Return ``coefs @ self``, for one vector of coefficients or a few."""
        mixed = coefs if self.mixing is None else coefs @ self.mixing
        return np.ascontiguousarray(mixed @ self.basis)

    def mixed(self, matrix: Floats) -> Regressors:
        """Return ``matrix @ self``."""
        return Regressors(self.basis, matrix if self.mixing is None else matrix @ self.mixing)

    def scaled(self, factors: Floats | None) -> Regressors:
        """Multiply each observation by its factor; None stands for ones."""
        if factors is None:
            return self
        if isinstance(basis := self.basis, np.ndarray):
            return Regressors(basis * factors, self.mixing)
        values = basis.data * np.repeat(factors, np.diff(basis.indptr))
        scaled = sparse.csc_array((values, basis.indices, basis.indptr), basis.shape)
        return Regressors(scaled, self.mixing)

    def plus(self, other: Regressors, sign: float = 1.0) -> Regressors:
        """Return ``self + sign * other``."""
        if self.is_sparse and (other.is_sparse or other.mixing is not None):
            mixing = np.hstack([self._explicit_mixing, sign * other._explicit_mixing])
            return Regressors(_stacked([self.basis, other.basis]), mixing)
        total = np.empty((len(self), self.n_observations))
        for part in self.blocks():
            (np.add if sign > 0 else np.subtract)(
                self.dense(part), other.dense(part), out=total[:, part]
            )
        return Regressors(total)

    def shifted(self, levels: Floats) -> Regressors:
        """Subtract a level from each regressor."""
        if not self.is_sparse:
            return Regressors(self.dense() - levels[:, None])
        # A regressor without zeros is shifted in place, so that a large offset costs no digits.
        basis = sparse.csc_array(self.basis, copy=True)
        counts = np.bincount(basis.indices, minlength=basis.shape[0])
        in_place = levels * (counts == self.n_observations) if self.mixing is None else 0 * counts
        basis.data -= in_place.take(basis.indices)
        rest = levels - in_place if self.mixing is None else levels
        constant = Regressors(np.ones((1, self.n_observations)), rest[:, None])
        return Regressors(basis, self.mixing).plus(constant, -1)

    def gram(self, weights: Floats | None, other: Regressors | None = None) -> Floats:
        """Return the weighted inner products with the rows of `other`, or with its own."""
        other = self if other is None else other
        size = self.basis.shape[0] * other.basis.shape[0]
        if self.is_sparse and other.is_sparse and size <= _MOST_PRODUCTS:
            inner = outer_products(self.scaled(weights).basis, other.basis)
        elif self.is_sparse or other.is_sparse:
            inner = self.scaled(weights).basis @ other.basis.T
        else:
            inner = sum(  # type: ignore[assignment]
                (self.basis[:, part] if weights is None else self.basis[:, part] * weights[part])
                @ other.basis[:, part].T
                for part in Regressors(self.basis).blocks()
            )
        return other._mix(self._mix(inner).T).T

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """Return ``x' matrix x`` for each observation's column x; the matrix is symmetric."""
        if self.is_sparse and self.basis.shape[0] ** 2 <= _MOST_PRODUCTS:
            mixing = self.mixing
            inner = matrix if mixing is None else mixing.T @ matrix @ mixing
            return quadratic_forms(self.basis, inner)
        blocks = map(self.dense, self.blocks())
        return np.concatenate([np.einsum("ij,ij->j", matrix @ x, x) for x in blocks])

    def totals(self, groups: Indices, factors: Floats | None, count: int) -> Regressors:
        """Add up each group's observations, times their factors."""
        if self.is_sparse:
            values = np.ones(groups.size) if factors is None else factors
            members = sparse.csr_array(
                (values, (np.arange(groups.size), groups)), (groups.size, count)
            )
            return Regressors(self.basis @ members, self.mixing)
        rows = [
            np.bincount(groups, r if factors is None else r * factors, count) for r in self.basis
        ]
        return Regressors(np.reshape(rows, (-1, count)), self.mixing)


def _stacked(bases: Sequence[Floats | sparse.csc_array]) -> sparse.csc_array:
    return sparse.vstack([*map(sparse.csc_array, bases)], "csc")


def inverse_gram(gram: Floats) -> Floats:
    """Invert whatever the regressors' units, giving no weight to a redundant one."""
    sizes = np.sqrt(np.diag(gram)).clip(1e-150)
    inverse = np.linalg.pinv(gram / sizes / sizes[:, None], rcond=1e-13, hermitian=True)
    return inverse / sizes / sizes[:, None]


def least_squares(rows: Regressors, y: Floats, mass: Floats | None) -> Floats:
    """Return the weighted least-squares coefficients of y."""
    return inverse_gram(rows.gram(mass)) @ (rows @ (y if mass is None else y * mass))


def first_dependent(gram: Floats, floors: Floats) -> int | None:
    """Return the first regressor of which earlier ones leave no more than its entry in `floors`."""
    root, failure = linalg.lapack.dpotrf(gram, lower=True)
    left = np.where(
        np.arange(len(gram)) < (failure - 1 if failure else len(gram)), np.diag(root) ** 2, 0
    )
    return next(iter(np.flatnonzero(~(left > floors)).tolist()), None)
