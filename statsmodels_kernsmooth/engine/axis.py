"""What can be learnt about one column of positions without sorting all of it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._caching import cached_property
from .._typing import Floats, Indices, Mask
from . import native
from .columns import Column, by_chunks, factors_of, gathered
from .threads import ROWS_PER_CHUNK, run_chunks

SKETCH_SIZE = 4096  # enough rows to show where the others lie, and few enough to sort at once
MAX_CELLS = 2**15  # keeps one column's moments to 2 MB
_TIED_SHARE = 0.01  # continuous values never repeat, so any small share tells ties from none
_FEW_VALUES = SKETCH_SIZE // 4  # with fewer, the values that the sketch misses are rare
_DENSE_PART, _DENSE_ROWS = 64, 8  # a stretch with a smaller part of the sketch is not worth a pass
_OUTER_ROWS = 8  # of the sketch at each end: outliers there must not coarsen the keys of a sort
_KEY_REACH = 2  # keys cover this many times the range of those rows beyond them
_FARTHEST_CELL = 2**38  # leaves 15 of a float's 53 bits for the places within a cell
_ROWS_PER_EDGE, _MOST_CHUNKS = 256, 32  # each chunk fills a table of its own, so chunks are long
# Multiples of the golden ratio spread evenly and never fall in step with periodic data.
_SKETCH_POSITIONS = np.sort(np.arange(SKETCH_SIZE) * (math.sqrt(5) - 1) / 2 % 1)


def round_width(width: float) -> float:
    """Round down to three binary digits, so that multiples of the width are exact."""
    mantissa, exponent = math.frexp(width)
    return math.ldexp(math.floor(mantissa * 8), exponent - 3)


def with_totals(moments: Floats, totals: Floats) -> Floats:
    """Append columns that have only their totals, and zeros for the higher moments."""
    if len(totals):
        moments = np.pad(moments, [(0, len(totals)), (0, 0), (0, 0)])
        moments[-len(totals) :, :, 0] = totals
    return moments


class Axis:
    """Finite positions, in any order.

    No sum reaches across one of the `breaks`; a position on a break lies to its right. With a
    `period` the positions lie within one, and sums reach round to their copies in the others.
    """

    def __init__(
        self, x: Floats, breaks: tuple[float, ...] = (), period: float | None = None
    ) -> None:
        self.x, self.breaks, self.period = x, breaks, period
        self.size = x.size
        self.is_small = x.size <= 2 * SKETCH_SIZE

    @cached_property
    def sketch(self) -> Floats:
        """Some of the rows, sorted; all of them if there are few."""
        if self.is_small:
            return np.sort(self.x)
        return np.sort(self.x[(_SKETCH_POSITIONS * self.size).astype(np.intp)])

    @cached_property
    def is_tied(self) -> bool:
        """Whether repeated values are common."""
        return self.size > 1 and bool(np.mean(self.sketch[1:] == self.sketch[:-1]) > _TIED_SHARE)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and greatest position."""
        return float(self.x.min()), float(self.x.max())

    @cached_property
    def order(self) -> Indices:
        """The rows from least to greatest."""
        low, high = self.sketch[[_OUTER_ROWS, -1 - _OUTER_ROWS]] if not self.is_small else (0, 0)
        if low == high:
            return np.argsort(self.x)
        # Sorting whole numbers, each a rounded position and then its row, is far quicker than
        # argsort. It leaves a merge sort little to do, and often nothing.
        bits, reach = self.size.bit_length(), _KEY_REACH * (high - low)
        low, high = low - reach, high + reach

        def keys(part: slice) -> Floats:
            places = (self.x[part].clip(low, high) - low) * (2.0 ** (62 - bits) / (high - low))
            rows = np.arange(part.start or 0, part.stop)
            return ((places.astype(np.int64) << bits) | rows).view(float)

        order = by_chunks(keys, self.size).view(np.int64)
        order.sort()
        order &= 2**bits - 1
        x = gathered(self.x, order)
        return order if np.all(x[1:] >= x[:-1]) else order.take(np.argsort(x, kind="stable"))

    @cached_property
    def distinct(self) -> tuple[Floats, Indices]:
        """The different positions in order, and each row's place among them."""
        if self.has_few_values:
            return self._among(np.unique(self.sketch))
        x, places = gathered(self.x, self.order), np.empty(self.size, dtype=np.intp)
        is_new = np.append(True, x[1:] != x[:-1])
        if is_new.all():
            places[self.order] = np.arange(self.size)
            return x, places
        places[self.order] = np.cumsum(is_new) - 1
        return x[is_new], places

    @cached_property
    def has_few_values(self) -> bool:
        """Whether the sketch shows nearly all values of many rows, which then need no sort."""
        return not self.is_small and np.unique(self.sketch).size < _FEW_VALUES

    def _among(self, values: Floats) -> tuple[Floats, Indices]:
        """Do as `distinct` does, given most of the values."""
        places = self.index(np.append(values, np.nextafter(values[-1], np.inf)))
        places = np.clip(places, 1, values.size, out=places)
        places -= 1
        missed = self.x[gathered(values, places) != self.x]
        return self._among(np.union1d(values, missed)) if missed.size else (values, places)

    def dense_edges(
        self, width: float, rows_per_cell: float, most: int = MAX_CELLS
    ) -> Floats | None:
        """Return cells over the stretch where they average `rows_per_cell` rows or more."""
        sketch = self.sketch
        rows = np.arange(sketch.size) * (self.size / sketch.size)
        while True:
            # Clipping the gaps keeps a far outlier from swamping the sum.
            costs = np.minimum(np.diff(sketch, prepend=sketch[0]) / width, self.size)
            gain = rows - np.cumsum(costs) * rows_per_cell
            last = int(np.argmax(gain - np.minimum.accumulate(gain)))
            first = int(np.argmin(gain[: last + 1]))
            is_short = last - first < max(sketch.size // _DENSE_PART, _DENSE_ROWS)
            if is_short or max(-sketch[first], sketch[last]) > width * _FARTHEST_CELL:
                return None
            low, high = math.floor(sketch[first] / width), math.floor(sketch[last] / width) + 1
            if high - low <= most:
                return np.arange(low, high + 1) * width
            rows_per_cell *= 2

    def moments(
        self, edges: Floats, columns: Sequence[Column], *, uniform: bool, n_full: int | None = None
    ) -> tuple["native.loops.Cells", Floats, Indices]:
        """Return the cells, each column's moments in them, and the rows that lie outside.

        Columns after the first `n_full` get their totals, and zeros for the higher moments.
        """
        cells, n_full = native.loops.Cells(edges, uniform), n_full or len(columns)

        def add_up(part: slice) -> tuple[Floats, Floats, Indices]:
            sliced = [[factor[part] for factor in factors_of(column)] for column in columns]
            moments, totals, outside = cells.moments(self.x[part], sliced, n_full)
            return moments, totals, outside + part.start

        chunk = max(ROWS_PER_CHUNK, _ROWS_PER_EDGE * edges.size, self.size // _MOST_CHUNKS)
        parts = run_chunks(add_up, self.size, chunk)
        (moments, *others), totals, outside = zip(*parts, strict=True)
        for table in others:
            moments += table
        return cells, with_totals(moments, sum(totals[1:], totals[0])), np.concatenate(outside)

    def crowded(
        self,
        edges: Floats,
        columns: Sequence[Column],
        crowd: float | Floats,
        *,
        uniform: bool,
        by_mass: bool = False,
    ) -> tuple["native.loops.Cells", Floats, Indices, Indices]:
        """Return the cells, their moments, those with over `crowd` rows, and all other rows.

        With `by_mass` the first column, which is positive, counts in place of the rows.
        """
        is_counted = by_mass or columns[0] is None
        counted = columns if is_counted else [*columns, None]
        cells, moments, others = self.moments(edges, counted, uniform=uniform, n_full=len(columns))
        counts = moments[0 if is_counted else -1, :, 0]
        is_sparse = counts <= crowd
        is_sparse[[0, -1]] = True
        if counts[1:-1][is_sparse[1:-1]].any():
            others = self.select(edges, is_sparse, uniform=uniform)
        return cells, moments[: len(columns)], np.flatnonzero(~is_sparse), others

    def totals(
        self,
        edges: Floats,
        mass: Column,
        *,
        uniform: bool = False,
        folds: NDArray[np.int8] | None = None,
    ) -> Floats:
        """Return the mass in the cells that `index` numbers, in a row for each fold."""
        cells, count = native.loops.Cells(edges, uniform), 1 if folds is None else folds.max() + 1

        def add_up(part: slice) -> Floats:
            own = None if folds is None else folds[part]
            return cells.totals(self.x[part], None if mass is None else mass[part], own, count)

        return np.sum(run_chunks(add_up, self.size), axis=0)

    def index(self, edges: Floats, *, uniform: bool = False) -> Indices:
        """Return, for each row, how many of two or more sorted edges lie at or below it.

        With `uniform` edges this is quicker, but rounding decides for a row on an edge.
        """
        cells, out = native.loops.Cells(edges, uniform), np.empty(self.size, dtype=np.intp)
        run_chunks(lambda part: cells.index(self.x[part], out[part]), self.size)
        return out

    def select(self, edges: Floats, wanted: Mask, *, uniform: bool = False) -> Indices:
        """Return the rows in the wanted cells, as `index` numbers them."""
        cells, flags = native.loops.Cells(edges, uniform), wanted.view(np.uint8)
        parts = run_chunks(lambda part: cells.select(self.x[part], flags) + part.start, self.size)
        return np.concatenate(parts)

    def between(self, lows: Floats, highs: Floats) -> Indices:
        """Return the rows in any of the closed intervals."""
        lows, highs = np.sort(lows), np.nextafter(np.sort(highs), np.inf)
        apart = lows[1:] > highs[:-1]
        edges = np.column_stack([lows[np.append(True, apart)], highs[np.append(apart, True)]])
        return self.select(edges.ravel(), np.arange(edges.size + 1) % 2 == 1)
