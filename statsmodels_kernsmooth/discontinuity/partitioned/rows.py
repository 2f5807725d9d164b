"""How a worker turns its rows into sides, in the units that all partitions share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...inputs.dataset import Dataset
from ...inputs.linear_terms import LinearTerms
from ...smoothing.regressors import Regressors
from ..reading import running_key
from ..sides import Side

SIGNS = (-1, 1)


@dataclass(frozen=True, eq=False)
class Layout:
    """The cutoff, the outcomes, what is subtracted from each column, and the unit of weight."""

    cutoff: float
    outcomes: Sequence[str]
    levels: Floats
    weight: float


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The rows that one task holds."""

    layout: Layout
    rows: Dataset

    @cached_property
    def offsets(self) -> Floats:
        """X less the cutoff."""
        return self.rows.values[running_key(self.rows.design)] - self.layout.cutoff

    @cached_property
    def _linear_terms(self) -> LinearTerms:
        return self.rows.design.linear_terms(self.rows.values)

    def side(self, some: Indices) -> Side:
        """Return some rows of one side, in the given order."""
        layout, piece, offsets = self.layout, self.rows.piece(some), self.offsets.take(some)
        columns, count = np.empty((layout.levels.size, some.size)), len(layout.outcomes)
        for column, key in zip(columns[:count], layout.outcomes, strict=True):
            column[:] = piece.values[key]
        if len(columns) > count:
            columns[count:] = self._linear_terms(piece.values).dense()
        columns -= layout.levels[:, None]
        weights = None if piece.weights is None else piece.weights / layout.weight
        sign = SIGNS[int(offsets[0] >= 0)]
        return Side(sign, np.abs(offsets), Regressors(columns), weights, piece.counts)

    def pieces(
        self, size: int, ends: Sequence[float] = (np.inf, np.inf)
    ) -> Iterator[tuple[Indices, Side]]:
        """Yield each side's rows that are nearer than its end, unsorted and so many at a time."""
        offsets, is_left = self.offsets, self.offsets < 0
        for is_own in (is_left & (offsets > -ends[0]), ~is_left & (offsets < ends[1])):
            own = np.flatnonzero(is_own)
            for start in range(0, own.size, size):
                yield own[start : start + size], self.side(own[start : start + size])
