"""Sorted weighted points, each a row, a group of tied rows, or a node that stands in for rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._caching import cached_property
from .._typing import Floats, Indices, Mask
from . import native
from .axis import Axis
from .circle import copy_offsets
from .columns import Column

NODES = 8  # for each cell, as in the compiled loops; `resolution` gives their error
FANOUT = 32  # as in the compiled loops; each level of a tree is then about a quarter of the last
_SHORTEST_LEVEL = 4 * FANOUT  # fewer points are quick to sum as they are
_MOST_KEPT = 0.7  # a level that keeps a greater share of the points saves too little
_NO_PARENTS = np.empty((0, 2), dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Points:
    """A table of points, with the tree that a piecewise kernel sums over.

    Attributes
    ----------
    table : ndarray
        Rows of positions, of slack (a node's share of its cell's mass; zero for real rows), and
        of each column, mass first. A tree's upper levels follow the points themselves.
    keys : ndarray
        For each point, the position that decides on which side of a kernel's knot it lies.
    breaks : tuple of float
        Positions that no sum, and no node, reaches across.
    parents : ndarray
        For each run of `FANOUT` points, the range that stands in for it one level up.
    longest_stretch : float
        If positive, the table's last row multiplies the bandwidth, by at most this.
    period : float, optional
        Each point also stands at every multiple of this from its position; see `repeated`.
    tree_width : float
        With a period, the width for the tree that the repeated points get; zero for none.
    """

    table: Floats
    keys: Floats
    breaks: tuple[float, ...]
    parents: Indices = field(default_factory=lambda: _NO_PARENTS)
    longest_stretch: float = 0.0
    period: float | None = None
    tree_width: float = 0.0

    @classmethod
    def from_table(
        cls, table: Floats, breaks: tuple[float, ...], period: float | None = None
    ) -> Points:
        """Wrap a table whose positions are its keys."""
        return cls(table, table[0], breaks, period=period)

    @classmethod
    def from_rows(cls, axis: Axis, columns: Sequence[Column], order: Indices | slice) -> Points:
        """Take rows in an order that sorts them; a column of None is all ones."""
        positions = axis.x[order]
        table = np.empty((2 + len(columns), positions.size))
        table[0], table[1] = positions, 0
        for row, column in zip(table[2:], columns, strict=True):
            row[:] = 1 if column is None else column[order]
        return cls.from_table(table, axis.breaks, axis.period)

    @classmethod
    def join(cls, *parts: Points) -> Points:
        """Put sets of points in one order."""
        table = np.concatenate([part.table for part in parts], axis=1)
        keys = np.concatenate([part.keys for part in parts])
        if np.any(keys[1:] < keys[:-1]):
            order = np.argsort(keys, kind="stable")
            table, keys = table.take(order, axis=1), keys[order]
        return cls(table, keys, parts[0].breaks, period=parts[0].period)

    @property
    def size(self) -> int:
        """The number of points, without the tree."""
        return self.keys.size

    @property
    def x(self) -> Floats:
        """The positions."""
        return self.table[0, : self.size]

    @property
    def is_row(self) -> Mask:
        """Whether each point is a real position rather than a node."""
        return self.table[1, : self.size] == 0

    @property
    def columns(self) -> Floats:
        """The columns, mass first."""
        return self.table[2 : -1 if self.longest_stretch else None, : self.size]

    @cached_property
    def mass_range(self) -> float:
        """The total mass over the least, which bounds how far a Gaussian tail can matter."""
        mass = self.columns[0]
        least = mass.min(where=self.is_row, initial=1.0)
        return float(mass.sum() / max(least, 1e-200))

    def bare(self, mass: int = 0) -> Points:
        """Return the points with one of their columns as the mass, and a column of ones."""
        table = np.vstack([self.table[:2], self.columns[mass], np.ones(self.size)])
        return replace(self, table=table)

    def merge_ties(self) -> Points:
        """Add up the rows at each position."""
        is_new = self.x[1:] != self.x[:-1]
        if is_new.all():
            return self
        starts = np.flatnonzero(np.append(True, is_new))
        table = np.empty((len(self.table), starts.size))
        table[0] = self.x[starts]
        np.add.reduceat(self.table[1:], starts, axis=1, out=table[1:])
        return Points.from_table(table, self.breaks, self.period)

    def compress(self, width: float, multiples: Floats | None = None) -> Points:
        """Replace the points of each crowded cell by nodes, exact for any smooth kernel.

        With `multiples`, the cells around each point are that many times as wide.
        """
        if self.size <= NODES:
            return self
        if multiples is None:
            cells = np.floor(self.x / width)
        else:
            steps = np.diff(self.x) / (width * np.minimum(multiples[1:], multiples[:-1]))
            cells, width = np.floor(np.append(0, np.cumsum(steps.clip(max=1)))), np.inf
        is_bound = np.concatenate([[True], cells[1:] != cells[:-1], [True]])
        is_bound[np.searchsorted(self.keys, self.breaks)] = True
        table, _ = native.loops.compress(self.table, np.flatnonzero(is_bound), width)
        return Points.from_table(table, self.breaks, self.period)

    def with_tree(self, width: float) -> Points:
        """Add levels of nodes for ever longer runs of points, each run at most `width` wide."""
        if self.period:
            return replace(self, tree_width=width)
        levels, parents, offset = [self.table], [], 0
        while levels[-1].shape[1] >= _SHORTEST_LEVEL:
            size = levels[-1].shape[1]
            bounds = np.append(np.arange(0, size, FANOUT), size)
            coarser, starts = native.loops.compress(levels[-1], bounds, width)
            if coarser.shape[1] > _MOST_KEPT * size:
                break
            # Each level starts on a run boundary; no span reaches into the padding.
            levels.append(np.zeros((len(self.table), -size % FANOUT)))
            offset += size + -size % FANOUT
            parents.append(np.column_stack([starts[:-1], starts[1:]]) + offset)
            levels.append(coarser)
        if not parents:
            return self
        return replace(self, table=np.concatenate(levels, axis=1), parents=np.concatenate(parents))

    @cached_property
    def _repeats(self) -> dict[float, tuple[Points, Indices]]:
        return {}

    def repeated(self, reach: float) -> tuple[Points, Indices]:
        """Return points on a line, and the number of the point that each is a copy of.

        They serve targets in the period that begins at the first point, as far as `reach`.
        """
        period, start = self.period, self.x[0]
        assert period is not None
        # Rounding up lets calls share their copies, and keeps those on the edge of a window.
        turns = reach / period
        reach = period * (math.floor(turns) + 1 if turns > 1 else 2.0 ** math.frexp(turns)[1])
        if (found := self._repeats.get(reach)) is None:
            x = np.add.outer(copy_offsets(reach + period, period), self.x).ravel()
            kept = np.flatnonzero((x >= start - reach) & (x <= start + period + reach))
            kept = kept[np.argsort(x[kept], kind="stable")]  # nodes can overlap at the seam
            table = self.table.take(sources := kept % self.size, axis=1)
            table[0] = x[kept]
            line = Points(table, table[0], (), longest_stretch=self.longest_stretch)
            found = line.with_tree(self.tree_width) if self.tree_width else line, sources
            self._repeats[reach] = found
        return found

    def stretched(self, factors: Floats) -> Points:
        """Give each point of the table its own multiple of the bandwidth."""
        table = np.vstack([self.table, factors])
        return replace(self, table=table, longest_stretch=float(factors.max(initial=1e-3)))
