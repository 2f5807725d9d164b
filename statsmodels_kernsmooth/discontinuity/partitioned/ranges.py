"""Sort the rows of a Dask frame: a shuffle gathers ranges of x, and a worker orders each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from ..._typing import Floats, Indices, Mask
from ...engine import Axis
from ...inputs.dataset import Dataset
from ...inputs.recipe import Part
from ..sides import Side
from .rows import HeldRows, Layout

T = TypeVar("T")
# A shuffled partition holds about this many numbers (32 MB), of which each row needs a few extra.
_PARTITION, _EXTRA = 2**22, 3
# A shuffle deals ranges out by their hash, so partitions are about even only if each gets several.
_RANGES = 8
# A small frame still keeps so many workers busy, if it has that many partitions.
_BUSY = 4


def _as_offsets(left: Floats, right: Floats) -> Floats:
    """Return where x less the cutoff splits as each side does at its sorted distances."""
    return np.append(np.nextafter(-left[::-1], 0), right)


def _between(edges: Floats, offsets: Floats) -> Indices:
    """Return the rows from each even edge up to the next."""
    return Axis(offsets).select(edges, np.arange(edges.size + 1) % 2 == 1)


def _columns(rows: Dataset, keys: Sequence[str]) -> list[Floats]:
    """Return some inputs, then any weights and counts, as plain columns."""
    columns = [column for key in keys for column in np.atleast_2d(rows.values[key].T)]
    return columns + [column for column in (rows.weights, rows.counts) if column is not None]


@dataclass(frozen=True, eq=False)
class Ranges:
    """Ranges of x less the cutoff.

    Attributes
    ----------
    empty : Dataset
        The design, and the shapes of its inputs.
    cuts, are_piles : ndarray
        Where the ranges meet, and whether each holds only a value that very many rows have.
    stretches : ndarray or None
        Starts and ends in turn, outside which no rows are wanted.
    """

    layout: Layout
    empty: Dataset
    cuts: Floats
    are_piles: Mask
    stretches: Floats | None

    def _frame(self, keys: Indices, rows: Dataset) -> pd.DataFrame:
        columns = [keys.astype(np.int32), *_columns(rows, [*self.empty.values])]
        return pd.DataFrame({f"c{k}": column for k, column in enumerate(columns)}, copy=False)

    def pack(self, part: Part | None) -> pd.DataFrame:
        """Return the wanted rows with their ranges; a pile has a range for each partition."""
        if part is None:
            return self._frame(np.empty(0, dtype=np.intp), self.empty)
        rows, offsets = part.rows, HeldRows(self.layout, part.rows).offsets
        if self.stretches is not None:
            wanted = _between(self.stretches, offsets)
            rows, offsets = rows.piece(wanted), offsets[wanted]
        keys = np.arange(self.are_piles.size) + self.are_piles * (part.number * self.are_piles.size)
        return self._frame(keys.take(Axis(offsets).index(self.cuts)), rows)

    def _unpack(self, frame: pd.DataFrame) -> Dataset:
        # The formula must not read these again: between far ranges, small gaps pass for ties.
        columns, empty = (frame[name].to_numpy() for name in frame.columns[1:]), self.empty
        values = {
            key: next(columns) if v.ndim == 1 else np.transpose([next(columns) for _ in v.T])
            for key, v in empty.values.items()
        }
        weights, counts = (c if c is None else next(columns) for c in (empty.weights, empty.counts))
        return replace(empty, values=values, weights=weights, counts=counts)

    def sides(self, frame: pd.DataFrame) -> Iterator[Side]:
        """Yield the rows of each range that a shuffled partition holds, from the nearest on."""
        held = HeldRows(self.layout, self._unpack(frame))
        order = np.argsort(held.offsets)
        bounds = np.unique([0, *np.searchsorted(held.offsets, self.cuts, sorter=order), order.size])
        for rows in np.split(order, bounds[1:])[:-1]:
            yield held.side(rows if held.offsets[rows[0]] >= 0 else rows[::-1])


def _summarise(ranges: Ranges, summarise: Callable[[Iterator[Side]], T], frame: pd.DataFrame) -> T:
    return summarise(ranges.sides(frame))


def reduce_sorted(
    examples: HeldRows,
    n_rows: float,
    walls: Sequence[float],
    stretches: Sequence[Floats] | None,
    summarise: Callable[[Iterator[Side]], T],
    merge: Callable[[Sequence[T]], T],
) -> T:
    """Read the frame once: summarise its sorted ranges, some at a time, and merge.

    No range crosses the cutoff or the distance of a side's wall. With `stretches`, which are each
    side's starts and ends in turn, only the `n_rows` rows in those are read.
    """
    data, layout, offsets = examples.rows, examples.layout, examples.offsets
    assert data.partitions is not None
    count = math.ceil(n_rows * (layout.levels.size + _EXTRA) / _PARTITION)
    wanted = None if stretches is None else _as_offsets(*stretches)
    if wanted is None:
        count = max(count, min(data.partitions.frame.npartitions, _BUSY))
    else:
        offsets = np.append(offsets[_between(wanted, offsets)], 0)
    ranks = np.unique(np.linspace(0, offsets.size - 1, _RANGES * count + 1).astype(np.intp))
    values, repeats = np.unique(np.sort(offsets)[ranks], return_counts=True)
    piles, ends = values[repeats > 1], _as_offsets(*(np.array([w])[[w < np.inf]] for w in walls))
    cuts = np.unique(np.concatenate([values, np.nextafter(piles, np.inf), ends, [0]]))
    empty = data.piece(np.empty(0, dtype=np.intp))
    empty = replace(empty, values={key: empty.values[key] for key in data.design.inputs})
    ranges = Ranges(layout, empty, cuts, np.append(False, np.isin(cuts, piles)), wanted)
    # Rows without a cluster are still dropped, but no row needs to know its own.
    return data.partitions.reading(cluster_labels=None).reduce_shuffled(
        ranges.pack, ranges.pack(None), count, partial(_summarise, ranges, summarise), merge
    )
