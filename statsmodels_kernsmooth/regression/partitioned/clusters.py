"""Add up each cluster's scores, a piece of the frame at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._typing import Floats, Indices
from ...engine import TERMS, Basis
from ...inputs.columns import refusal
from ...smoothing.regressors import Regressors, inverse_gram

# The clusters' totals take about this many numbers (32 MB), and never over the second.
_USUAL_SIZE, _MOST_SIZE = 2**22, 2**25
# Fewer folds would leave a band's critical value noisy, and more would only cost time.
_FEWEST_FOLDS, _MOST_FOLDS = 512, 4096
# The cells of one run span nine bandwidths, beyond which two rows share no window.
_RUN = 12 * TERMS
# Rows whose clusters are squared together; each gets a value for each term of a cell.
_FOLDED_PIECE = 2**17
# Knuth's multiplicative hash, whose top bit gives a cluster its sign.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _near_products(totals: sparse.csc_array | Floats) -> Floats:
    """Return, for each run of columns, their inner products with those of it and the next."""
    size = totals.shape[1]
    products = np.zeros((-(-size // _RUN), _RUN, 2 * _RUN))
    for block, start in zip(products, range(0, size, _RUN), strict=True):
        found = totals[:, start : start + _RUN].T @ totals[:, start : start + 2 * _RUN]
        block[: found.shape[0], : found.shape[1]] += found
    return products


@dataclass(frozen=True, eq=False)
class ClusterPlan:
    """How `count` clusters become the terms of `SummedClusters`.

    Attributes
    ----------
    exact : ndarray
        Rows of combinations of the terms whose covariance folding must not change.
    probes : sparse array or None
        For folded clusters, a column for each of the basis's `probes`, with the combinations that
        give the curve's error.
    """

    count: int
    basis: Basis
    exact: Floats
    probes: sparse.csr_array | None = None

    def __post_init__(self) -> None:
        if min(self.count, self._folds) * self.exact.shape[1] > _MOST_SIZE:
            what = "Clustering rows that spread over so many bandwidths"
            raise refusal(what, "Give a wider bw, or smooth the log of a long-tailed variable.")

    @property
    def _folds(self) -> int:
        return int(np.clip(_USUAL_SIZE // self.exact.shape[1], _FEWEST_FOLDS, _MOST_FOLDS))

    @property
    def is_folded(self) -> bool:
        """Whether the clusters are too many for each to keep its own totals."""
        return self.count > self._folds + len(self.exact)

    @staticmethod
    def runs(codes: Floats) -> list[Indices]:
        """Split rows into runs of whole clusters, whose totals can be squared."""
        order = np.argsort(codes, kind="stable")
        cuts = np.searchsorted(codes[order], codes[order[_FOLDED_PIECE::_FOLDED_PIECE]])
        return [run for run in np.split(order, np.unique(cuts)) if run.size]

    def zeros(self) -> dict[str, Floats]:
        """Return the sums over no rows."""
        n_rows, size = self._folds if self.is_folded else self.count, 2 * len(self.basis)
        shapes = {"curves": (n_rows, size), "linear": (n_rows, self.exact.shape[1] - size)}
        return {name: np.zeros(shape) for name, shape in shapes.items()}

    def add(
        self,
        sums: dict[str, Floats],
        x: Floats,
        codes: Indices,
        scores: Floats,
        mass: Floats,
        influence: Floats,
        columns: Floats,
    ) -> None:
        """Add some rows to the sums. If clusters are folded, the rows must be one of `runs`."""
        linear, signs = np.vstack([influence * scores, columns * mass]), None
        if self.is_folded:
            for name, found in self._squares(x, codes, scores, mass, linear).items():
                sums[name] = sums.get(name, 0) + found
            signs = 1.0 - 2 * (codes.astype(np.uint64) ** np.uint64(2) * _GOLDEN >> np.uint64(63))
            codes, scores, mass = codes % self._folds, scores * signs, mass * signs
        self.basis.add_by_group(x, codes, scores, mass, sums["curves"])
        sums["linear"] += Regressors(linear).totals(codes, signs, len(sums["linear"])).dense().T

    def _squares(
        self, x: Floats, codes: Indices, scores: Floats, mass: Floats, linear: Floats
    ) -> dict[str, Floats]:
        """Return the products of whole clusters' totals that folding would blur."""
        places = np.unique(codes, return_inverse=True)[1], np.arange(x.size)
        scored, weighed, members = (
            sparse.csr_array((values, places)) for values in (scores, mass, np.ones(x.size))
        )
        functions = self.basis(x)
        by_function = scored @ functions
        parts = by_function, weighed @ functions, sparse.csr_array(members @ linear.T)
        totals, squares = sparse.hstack(parts, "csr"), (by_function @ self.probes).power(2)
        return {
            "exact": (totals @ self.exact.T).T @ totals,
            "powers": np.array([squares.sum(axis=0), squares.power(2).sum(axis=0)]),
            "near": _near_products(by_function.tocsc()),
        }

    def terms(self, sums: Mapping[str, Floats]) -> tuple[Floats, ...]:
        """Return the `terms` of `SummedClusters`, and any `correction` and `concentration`."""
        terms = np.hstack([sums["curves"], sums["linear"]])
        if not self.is_folded:
            return (terms,)
        # Split each total into its regression on the exact ones, and a rest that stays folded.
        gram = sums["exact"] @ self.exact.T
        slopes, sizes = inverse_gram(gram) @ sums["exact"], np.sqrt(np.diag(gram)).clip(1e-150)
        values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
        root = (vectors * np.sqrt(values.clip(0))).T * sizes
        terms = np.vstack([root @ slopes, terms - terms @ self.exact.T @ slopes])
        lacking = sums["near"] - _near_products(terms[:, : len(self.basis)])
        lacking[:, :, _RUN:] *= 2  # these stand for their transposes too
        runs, rows, columns = places = np.nonzero(lacking)
        correction = np.array([runs * _RUN + rows, runs * _RUN + columns, lacking[places]])
        return terms, correction, sums["powers"][1] / (sums["powers"][0] ** 2).clip(1e-300)
