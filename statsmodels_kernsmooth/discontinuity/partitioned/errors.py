"""The read that adds up scores, once the fits are known and with them each row's residual."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd
from scipy import linalg
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...engine import Axis
from ...inputs.partitions import Partitions
from ...inputs.recipe import CLUSTER, Part
from ...smoothing.regressors import Regressors
from ...smoothing.sample import product
from ..sides import Side, SideFit, window_end
from .drawing import FoldedRows
from .rows import SIGNS, HeldRows, Layout

# A piece of a partition has so many rows, whose temporaries stay in the cache.
_PIECE = 2**15
# Up to this many clusters keep a total each. More are shuffled, and squared on the spot.
_MOST_KEPT = 2**17


@dataclass(frozen=True, eq=False)
class SolvedFit(SideFit):
    """The fit to all of a side's rows, applied to some of them, in any order.

    Attributes
    ----------
    root : ndarray
        Times its transpose, the inverse of the weighted products of the powers of u.
    polynomials, biases : ndarray
        The whole fit's `coefs`, and each `leading_bias`.
    sizes : pair of float
        Its `nobs` and `spare_rows`.
    """

    root: Floats
    polynomials: Floats
    biases: Floats
    sizes: tuple[float, float]

    @classmethod
    def of(cls, fit: SideFit) -> SolvedFit:
        """Return the solution of a fit, without any rows."""
        size, side = fit.degree + 1, fit.side
        root = np.full((size, size), np.nan)
        if not np.isnan(fit.spare_rows):
            mass = (fit.kernel(fit.u()) * side.mass).clip(0)
            triangle = np.linalg.qr((fit.powers() * np.sqrt(mass)).T, mode="r")
            root = linalg.solve_triangular(triangle, np.eye(size))
        empty = Side(side.sign, np.empty(0), Regressors(np.empty((0, 0))))
        biases = np.array([fit.leading_bias(power) for power in range(size)])
        known = root, fit.coefs, biases, (fit.nobs, fit.spare_rows)
        return cls(empty, fit.kernel, fit.bandwidth, fit.degree, *known)

    @property
    @override
    def nobs(self) -> float:
        return self.sizes[0]

    @cached_property
    @override
    def spare_rows(self) -> float:
        return self.sizes[1]

    @cached_property
    @override
    def coefs(self) -> Floats:
        return self.polynomials

    @override
    def leading_bias(self, power: int) -> float:
        return float(self.biases[power])

    @cached_property
    @override
    def all_weights(self) -> Floats:
        mass = product(self.kernel(self.u()), self.side.weights)
        return self.root @ (self.root.T @ self.powers()) * mass

    @override
    def weights(self, power: int, at: float = 0.0) -> Floats:
        return self.all_weights[power]


@dataclass(frozen=True, eq=False)
class Scoring:
    """Some fits on one side, and the function of them that gives each row's scores, of a shape."""

    fits: Sequence[SolvedFit]
    scores: Callable[..., Floats]
    shape: tuple[int, ...]

    @property
    def sign(self) -> int:
        """The sign of the side."""
        return self.fits[0].side.sign

    @property
    def size(self) -> int:
        """The number of scores of a row."""
        return math.prod(self.shape)

    @property
    def end(self) -> float:
        """The distance at which the widest window ends."""
        return max(window_end(fit.kernel, fit.bandwidth) for fit in self.fits)

    def __call__(self, side: Side) -> Floats:
        """Return the scores of some rows, a row of them for each entry of the shape."""
        found = self.scores(*(replace(fit, side=side) for fit in self.fits))
        return found.reshape(self.size, side.distance.size)


@dataclass(frozen=True, eq=False)
class Scored:
    """What the read has found.

    Attributes
    ----------
    squares : list of ndarray
        For each scoring, the sums of the squared scores of rows, or of clusters.
    arrivals : list of ndarray
        For each side and cell, the number of clusters that have no row in a nearer one.
    folded : list of ndarray
        For each side, the sums of any `FoldedRows`.
    """

    squares: list[Floats]
    arrivals: list[Floats]
    folded: list[Floats]


@dataclass(frozen=True, eq=False)
class _Totals:
    """The clusters' totals of each scoring, and their nearest cell on each side."""

    totals: list[Floats]
    nearest: Indices
    folded: list[Floats]


def _repeated(scores: Floats, side: Side) -> Floats:
    return scores if side.counts is None else scores * side.counts


def _added(lists: Sequence[list[Floats]]) -> list[Floats]:
    return [reduce(add, arrays) for arrays in zip(*lists, strict=True)]


def _merge_scored(parts: Sequence[Scored]) -> Scored:
    return Scored(
        *map(_added, zip(*((p.squares, p.arrivals, p.folded) for p in parts), strict=True))
    )


def _merge_totals(parts: Sequence[_Totals]) -> _Totals:
    totals, folded = _added([p.totals for p in parts]), _added([p.folded for p in parts])
    return _Totals(totals, reduce(np.minimum, (part.nearest for part in parts)), folded)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Adds up scorings. With clusters, it also needs the `edges` of each side's cells."""

    layout: Layout
    scorings: Sequence[Scoring]
    edges: Sequence[Floats] = ()
    folding: Sequence[FoldedRows] = ()

    @property
    def _ends(self) -> list[float]:
        return [max((s.end for s in self.scorings if s.sign == sign), default=0) for sign in SIGNS]

    def _by_row(self, part: Part) -> Scored:
        squares = [np.zeros(scoring.size) for scoring in self.scorings]
        for _, side in HeldRows(self.layout, part.rows).pieces(_PIECE, self._ends):
            for scoring, total in zip(self.scorings, squares, strict=True):
                if scoring.sign == side.sign:
                    found = scoring(side)
                    total += np.einsum("ij,ij->i", found, _repeated(found, side))
        return Scored(squares, [], [])

    def _by_cluster(self, count: int | None, part: Part) -> _Totals:
        """Add up all `count` clusters or, without that, those that are present."""
        clusters = codes = part.rows.values[CLUSTER].astype(np.intp)
        if count is None:
            codes, present = pd.factorize(clusters)
            count = present.size
        totals = [np.zeros((s.size, count)) for s in self.scorings]
        nearest = np.array([np.full(count, edges.size) for edges in self.edges])
        folded = [folding.zeros() for folding in self.folding]
        for rows, side in HeldRows(self.layout, part.rows).pieces(_PIECE):
            number, own = SIGNS.index(side.sign), codes.take(rows)
            np.minimum.at(nearest[number], own, Axis(side.distance).index(self.edges[number]))
            if folded:
                self.folding[number].add(folded[number], side, clusters.take(rows))
            for scoring, total in zip(self.scorings, totals, strict=True):
                if scoring.sign == side.sign:
                    near = np.flatnonzero(side.distance < scoring.end)
                    window, places = side.take(near), own.take(near)
                    for sums, scores in zip(total, _repeated(scoring(window), window), strict=True):
                        np.add.at(sums, places, scores)
        return _Totals(totals, nearest, folded)

    def _squared(self, sums: _Totals) -> Scored:
        pairs = zip(sums.nearest, self.edges, strict=True)
        arrivals = [
            np.bincount(cells, minlength=edges.size + 1)[1:-1] * 1.0 for cells, edges in pairs
        ]
        return Scored([np.einsum("ij,ij->i", t, t) for t in sums.totals], arrivals, sums.folded)

    def _by_whole_cluster(self, part: Part) -> Scored:
        return self._squared(self._by_cluster(None, part))

    def read(self, partitions: Partitions) -> Scored:
        """Read the frame."""
        labels = partitions.recipe.cluster_labels
        if labels is None:
            found = partitions.reduce(self._by_row, _merge_scored).groups[None]
        elif len(labels) > _MOST_KEPT:
            whole = partitions.reduce(self._by_whole_cluster, _merge_scored, by_cluster=True)
            found = whole.groups[None]
        else:
            tally = partitions.reduce(partial(self._by_cluster, len(labels)), _merge_totals)
            found = self._squared(tally.groups[None])
        pairs = zip(found.squares, self.scorings, strict=True)
        return replace(found, squares=[squares.reshape(s.shape) for squares, s in pairs])
