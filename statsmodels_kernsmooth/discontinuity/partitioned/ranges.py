"""Sort the rows of a Dask frame: a shuffle gathers ranges of x, and a worker orders each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ..._typing import Floats, Indices, Mask
from ...engine import Axis, rows_by_level
from ...inputs.dataset import Dataset
from ...inputs.recipe import Part
from ..sides import Side
from .rows import HeldRows, Layout

T = TypeVar("T")
# A shuffled partition holds about this many numbers (32 MB), of which each row needs a few extra.
_PARTITION, _EXTRA = 2**22, 3
# A shuffle deals ranges out by their hash, so partitions are about even only if each gets several.
_RANGES = 8
_PACKED_ROWS = 2**19  # at a time, so that temporaries stay small beside a partition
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

    def pack(self, part: Part) -> Iterator[tuple[int, Floats]]:
        """Yield the wanted rows of each range; a pile has a range for each partition."""
        count = self.are_piles.size
        keys = np.arange(count) + self.are_piles * (part.number * count)
        for piece in part.rows.pieces(_PACKED_ROWS):
            rows, offsets = piece, HeldRows(self.layout, piece).offsets
            if self.stretches is not None:
                wanted = _between(self.stretches, offsets)
                rows, offsets = rows.piece(wanted), offsets[wanted]
            order, starts = rows_by_level(Axis(offsets).index(self.cuts), count)
            table = np.transpose([c.take(order) for c in _columns(rows, [*self.empty.values])])
            for k in np.flatnonzero(np.diff(starts)):
                yield int(keys[k]), table[starts[k] : starts[k + 1]]

    def side(self, packed: Floats) -> Side:
        """Return the rows of one range, from the nearest on."""
        # The formula must not read these again: between far ranges, small gaps pass for ties.
        empty = self.empty
        columns = iter(packed.reshape(-1, len(_columns(empty, [*empty.values]))).T.copy())
        values = {
            key: next(columns) if v.ndim == 1 else np.transpose([next(columns) for _ in v.T])
            for key, v in empty.values.items()
        }
        weights, counts = (c if c is None else next(columns) for c in (empty.weights, empty.counts))
        held = HeldRows(self.layout, replace(empty, values=values, weights=weights, counts=counts))
        order = Axis(held.offsets).order
        return held.side(order if held.offsets[0] >= 0 else order[::-1])


def _summarise(
    ranges: Ranges, summarise: Callable[[Iterator[Side]], T], packed: Iterator[Floats]
) -> T:
    return summarise(map(ranges.side, packed))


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
        ranges.pack, count, partial(_summarise, ranges, summarise), merge
    )
