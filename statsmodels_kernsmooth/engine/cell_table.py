"""Moments in cells along the whole line, which add up across parts of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Indices
from . import native
from .axis import Axis, with_totals
from .columns import Column, factors_of
from .points import NODES

CROWD = 2 * NODES  # a cell with no more rows keeps them, as its moments would save too little
_SURE_CROWD = 4 * CROWD  # a cell that expects this many rows all but never falls short of a crowd
_MOST_DENSE_CELLS = 2**17  # keeps one column's moments to 8 MB
_LAST_OFFSET = 1 - 2.0**-28  # short of one by enough to stay in its cell when the cells are packed


@dataclass(frozen=True, eq=False)
class CellTable:
    """The crowded cells of a grid.

    Attributes
    ----------
    width : float
        A power of two, so that every part of the rows finds the same cells.
    cells : ndarray
        The sorted values of ``floor(x / width)``.
    moments : ndarray
        By column and cell, the sums of the column times powers of the offset, from -1 to 1.
    """

    width: float
    cells: Floats
    moments: Floats


def crowded_edges(sample: Axis, n_rows: int, width: float) -> Floats | None:
    """Return cells that `n_rows` rows are all but sure to crowd, judging by a sample of them."""
    return sample.dense_edges(width, _SURE_CROWD * sample.size / n_rows, _MOST_DENSE_CELLS)


class RunningTable:
    """All rows in the cells between some edges of a grid, added up in place as they come."""

    def __init__(self, edges: Floats) -> None:
        self._edges, self._cells = edges, native.loops.Cells(edges, True)
        self.size = edges.size - 1
        self._sums: tuple[Floats, Floats] | None = None

    def add(self, x: Floats, columns: Sequence[Column], n_full: int) -> Indices:
        """Add rows, and return those that lie outside; see `Axis.moments`."""
        factors = [list(factors_of(column)) for column in columns]
        moments, totals, outside = self._cells.moments(x, factors, n_full, self._sums)
        self._sums = moments, totals
        return outside

    def tables(self) -> list[CellTable]:
        """Return the table of the cells that hold rows, if any were added."""
        if self._sums is None:
            return []
        edges, moments = self._edges, with_totals(*self._sums)[:, 1:-1]
        filled, width = np.flatnonzero(moments[0, :, 0]), edges[1] - edges[0]
        moments = moments if filled.size == self.size else moments.take(filled, axis=1)
        return [CellTable(width, edges[filled] / width, moments)]


def tabulate(
    axis: Axis, columns: Sequence[Column], width: float, earlier: Sequence[CellTable] = ()
) -> tuple[CellTable, Indices]:
    """Add rows to the tables of earlier rows; also return the rows that lie in no crowded cell."""
    parts = [(table.cells, table.moments) for table in earlier]
    edges = None if axis.is_small else axis.dense_edges(width, CROWD, _MOST_DENSE_CELLS)
    if edges is None:
        loose = np.arange(axis.size)
    else:
        _, moments, crowded, loose = axis.crowded(edges, columns, CROWD, uniform=True)
        parts.append((edges[crowded - 1] / width, moments[:, crowded]))
    positions = axis.x[loose] / width
    homes, which, counts = np.unique(np.floor(positions), return_inverse=True, return_counts=True)
    cells = np.unique(np.concatenate([homes[counts > CROWD], *(part[0] for part in parts)]))
    is_crowded = np.isin(homes, cells, assume_unique=True)
    joins = is_crowded[which]
    if joins.any():
        # Put these cells side by side, so that one even grid covers them.
        places = (np.cumsum(is_crowded) - 1)[which[joins]]
        packed = Axis(places + np.minimum(positions[joins] % 1, _LAST_OFFSET))
        taken = [None if column is None else column[loose[joins]] for column in columns]
        moments = packed.moments(np.arange(is_crowded.sum() + 1.0), taken, uniform=True)[1]
        parts.append((homes[is_crowded], moments[:, 1:-1]))
    if len(parts) == 1:
        return CellTable(width, *parts[0]), loose[~joins]
    total = np.zeros((len(columns), cells.size, NODES))
    for part_cells, moments in parts:
        places = np.searchsorted(cells, part_cells)
        is_run = places.size and places[-1] - places[0] == places.size - 1
        total[:, slice(places[0], places[-1] + 1) if is_run else places] += moments
    return CellTable(width, cells, total), loose[~joins]
