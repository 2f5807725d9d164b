"""Curves in one continuous variable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from .._typing import Floats, Indices
from ..engine import (
    CROWD,
    MASS,
    VALUES,
    Axis,
    Column,
    Points,
    Rows,
    Smoother,
    StandIns,
    Sums,
    Terms,
    approximate,
    by_chunks,
    interpolate,
    knot_positions,
    spread_over,
    wrapped,
)
from ..kernels import GaussianProfile, Kernel, PiecewiseProfile
from .curve import Curve, Stencil, Targets, sums_from_weights, unmoved
from .row_functions import RowFunctions
from .windows import LocalWindows

# Targets whose weights are held together, few enough that their windows overlap.
_BLOCK = 64
# Up to this many rows, compressing them costs more than it saves.
EXACT_ROWS = 1000
# Cells for sums of explicit weights, in bandwidths. Nodes do not see a compact kernel's knots, nor
# the joins between the parts of a combined curve, so those need narrower ones.
_SMOOTH_CELL, _COMPACT_CELL, _COMBINED_CELL = 1 / 2, 1 / 8, 1 / 16
_LEAST_JUMP = 1e-6  # of a kernel at its edge, above which a few points cannot pass for many rows
# From this many rows, each one's kink in a compact kernel's curve is far below the standard error.
_MANY_ROWS = 50_000
# In cells this share of `rough_cell`, cubics follow the weights well enough for seven digits of a
# variance. Targets go in runs whose weights at the cells' points take 16 MB.
_WEIGHTS_CELL, _MOST_WEIGHTS = 0.25, 2**21


@dataclass(frozen=True, eq=False)
class AxisCurve(Curve[Rows]):
    """A curve whose `windows` may change its bandwidth at each target; see `LocalWindows`."""

    rows: Rows
    smoother: Smoother
    bandwidth: float
    windows: LocalWindows | None = None
    corrected: bool = False

    @property
    def shortest_bandwidth(self) -> float:
        """A length over which the curve changes little."""
        if self.windows:
            return self.bandwidth * self.windows.least(corrected=self.corrected)
        return self.bandwidth * (self.rows.stretch.least if self.rows.stretch else 1.0)

    @property
    def has_kinks(self) -> bool:
        """Whether the kernel or the windows give the curve a kink for each row."""
        is_gaussian = isinstance(self.smoother.profile, GaussianProfile)
        return not is_gaussian or bool(self.windows and self.windows.has_kinks)

    @property
    def rough_cell(self) -> float:
        """The width, in bandwidths, of cells whose nodes serve for sums of explicit weights."""
        return _SMOOTH_CELL if self.smoother.profile.radius == np.inf else _COMPACT_CELL

    @property
    def cell_for_means(self) -> float | None:
        """The width of any cells whose Gauss points serve for the curve's mean over the rows."""
        if not self.has_kinks:
            return _SMOOTH_CELL
        profile = self.smoother.profile
        jumps = profile.radius < np.inf and profile(np.array([profile.radius]))[0] > _LEAST_JUMP
        return _COMPACT_CELL / 2 if self.approximates_rows and not jumps else None

    def bandwidth_at(self, at: Floats) -> float | Floats:
        """Return the bandwidth of each target's window."""
        if self.windows is None:
            return self.bandwidth
        return self.windows.bandwidths(self.bandwidth, at, corrected=self.corrected)

    def reach(self, at: Floats) -> Floats:
        """Return the length over which the curve changes at each target, but for its kinks."""
        bandwidth = self.bandwidth_at(at) if self.windows else self.shortest_bandwidth
        radius = min(self.smoother.profile.radius, 1)
        return np.full(at.size, np.minimum(bandwidth * radius, self.rows.unit))

    def _relative_lengths(self, at: Floats) -> Floats:
        """Return how many times longer than at its shortest the curve takes to change."""
        lengths = np.minimum(self.bandwidth_at(at), self.rows.unit)
        return np.maximum(lengths / min(self.shortest_bandwidth, self.rows.unit), 1)

    def raw_sums(self, rows: Rows, at: Floats, terms: Terms) -> Sums:
        """Return the engine's sums, before `factor`."""
        return rows.sums(self.smoother, at, self.bandwidth_at(at), terms, self.shortest_bandwidth)

    def point_weights(
        self,
        points: Points,
        at: Floats,
        *,
        groups: Indices | None = None,
        loads: Floats | None = None,
    ) -> Floats:
        """Return ``l`` times the points' last column; see `spread_over`."""
        points, bandwidth = self.rows.with_stretch(points), self.bandwidth_at(at)
        matrix = spread_over(
            points, self.smoother, at, bandwidth, groups=groups, loads=loads, unit=self.rows.unit
        )
        matrix *= self.factor
        return matrix

    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        """Return a function that sums ``l * column`` by group, in a row for each target."""
        axis = self.rows.axis
        points = Points.from_rows(axis, [self.rows.columns[0], column], axis.order)
        labels = groups[axis.order]
        return lambda at: self.point_weights(points, at, groups=labels)

    def stand_ins(
        self,
        columns: Sequence[Column],
        width: float,
        cuts: Sequence[float] | Floats = (),
        crowd: float = CROWD,
    ) -> StandIns | None:
        """Return points in cells about so many bandwidths wide, if those save many rows."""
        rows, narrowest = self.rows, replace(self, corrected=True)
        if rows.axis.is_small or rows.algorithm == "direct" or rows.stretch:
            return None
        return StandIns.within(
            rows.axis, lambda x: width * narrowest.reach(x), columns, cuts, crowd
        )

    def weight_functions(self, at: Floats) -> Iterator[RowFunctions] | None:
        """Yield ``l`` for runs of targets, if the rows are many and it is smooth between them."""
        rows, profile, mass = self.rows, self.smoother.profile, self.rows.columns[:VALUES]
        width = _WEIGHTS_CELL * self.rough_cell
        if type(self) is not AxisCurve or at.size == 0:
            return None
        if not isinstance(profile, PiecewiseProfile):
            if (key := (self.bandwidth, id(self.windows))) not in rows.stand_ins:
                rows.stand_ins[key] = self.stand_ins(mass, width)
            found = rows.stand_ins[key]
        elif rows.axis.period:
            return None
        else:
            knots = knot_positions(profile, at, np.full(at.size, self.bandwidth_at(at)))
            found = self.stand_ins(mass, width, knots.ravel())
        if found is None:
            return None
        return self.weights_at(found, at)

    def weights_on(self, found: StandIns) -> Callable[[Floats], Floats]:
        """Return what gives a row of ``l`` for each target, at points that stand in for rows."""
        axis = Axis(found.x, self.rows.axis.breaks, self.rows.axis.period)
        points = Points.from_rows(axis, [found.weights[MASS], None], axis.order)
        return partial(self.point_weights, points, groups=axis.order)

    def weights_at(self, found: StandIns, at: Floats) -> Iterator[RowFunctions]:
        """Yield ``l`` for runs of targets, from its values at such points."""
        weights = self.weights_on(found)
        count = min(at.size * found.x.size // _MOST_WEIGHTS + 1, max(at.size, 1))
        return (RowFunctions(found, weights(run)) for run in np.array_split(at, count))

    def _condensed(self, column: Floats | None) -> tuple[Points, Floats]:
        """Return points whose last column is one, and the sums of `column` at them.

        For a compact kernel on many rows, sums over these points are approximate.
        """
        rows = (
            self.rows.with_columns([column])
            if column is self.rows.columns[0]
            else self.with_columns(column)
        )
        width = self.rough_cell * min(self.shortest_bandwidth, rows.unit)
        points = rows.distinct if rows.axis.size <= EXACT_ROWS else rows.condense(width)
        if self.windows and rows.axis.size > EXACT_ROWS:
            points = points.compress(width, self._relative_lengths(points.x))
        return points.bare(), points.columns[-1]

    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        """Return each row's ``l`` in a stencil, summed with loads over the rows as targets."""
        points, totals = self._condensed(loads)
        values = np.sum(
            [self.point_weights(points, x, loads=c * totals)[0] for c, x in stencil(points.x)],
            axis=0,
        )
        return self.between(points, values, at)

    def between(self, points: Points, values: Floats, at: Floats) -> Floats:
        """Join values at sorted points by lines, and return those at the rows, which lie `at`."""
        if points.size == 1:
            return np.full(at.size, values[0])
        slopes = np.append(np.diff(values) / np.diff(points.x).clip(1e-300), 0)
        cells = self.rows.axis.index(points.x)

        def between_points(rows: slice) -> Floats:
            below = np.maximum(cells[rows] - 1, 0)
            steps = at[rows] - points.x[below]
            if period := points.period:
                steps = wrapped(steps, period, -period / 2)
            return values[below] + slopes[below] * steps

        return by_chunks(between_points, at.size)

    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        """Return the sums of ``column * l(x) * l(x')`` over pairs of sorted targets."""
        points, variances = self._condensed(column)
        # Blocks of targets keep only the columns of the points near them.
        blocks = []
        for start in range(0, at.size, _BLOCK):
            matrix = self.point_weights(points, at[start : start + _BLOCK])
            first, last = np.flatnonzero(np.append(matrix.any(axis=0), not matrix.any()))[[0, -1]]
            blocks.append((slice(start, start + _BLOCK), first, matrix[:, first : last + 1].copy()))
        result = np.zeros((at.size, at.size))
        for (part, first, left), (other, second, right) in combinations_with_replacement(blocks, 2):
            low, high = max(first, second), min(first + left.shape[1], second + right.shape[1])
            if low < high:
                shared = left[:, low - first : high - first] * variances[low:high]
                result[part, other] = shared @ right[:, low - second : high - second].T
                result[other, part] = result[part, other].T
        return result

    def interpolated(
        self, function: Callable[[Floats], Floats], at: Targets, floors: Sequence[float]
    ) -> Floats:
        """Evaluate functions that are as smooth as this curve; see `interpolate`."""
        axis = at if isinstance(at, Axis) else Axis(np.asarray(at), self.rows.axis.breaks)
        is_quick = not self.has_kinks and self.rows.algorithm != "direct"
        scale = min(self.shortest_bandwidth, self.rows.unit) if is_quick and axis.size > 1 else None
        lengths = self._relative_lengths if self.windows else None
        return interpolate(function, axis, scale, floors, lengths)

    @property
    def approximates_rows(self) -> bool:
        """Whether the curve has a kink for each of many rows, and so slight ones."""
        axis = self.rows.axis
        is_slow = self.has_kinks and self.rows.algorithm != "direct" and axis.size >= _MANY_ROWS
        return is_slow and not axis.is_tied  # at tied values the kinks are not slight

    def at_rows(self, function: Callable[[Floats], Floats], floors: Sequence[float]) -> Floats:
        """Do as `interpolated` does at the rows, for values that will only be added up."""
        if not self.approximates_rows:
            return super().at_rows(function, floors)
        return approximate(function, self.rows.axis, self.reach, len(floors))


@dataclass(frozen=True, eq=False)
class CombinedCurve(AxisCurve):
    """A sum of several curves, whose `point_weights` a subclass adds up."""

    def sums(self, rows: Rows, at: Floats, terms: Terms) -> Floats:
        """Sum ``column * l**power``; powers mix the parts, so they need the weights themselves."""
        width = _COMBINED_CELL * self.shortest_bandwidth
        points = rows.distinct if rows.axis.is_small else rows.condense(width)
        weights = partial(self.point_weights, points.bare())
        return sums_from_weights(weights, points.columns, at, terms)


@dataclass(frozen=True, eq=False)
class AxisWindow:
    """The kernel and bandwidth of a local fit in one continuous variable."""

    kernel: Kernel
    bandwidth: float
    windows: LocalWindows | None = None

    def length(self, along: int) -> float:
        """Return the standard deviation of the kernel, where it is narrowest."""
        least = self.windows.least() if self.windows and self.windows.vary else 1.0
        return self.bandwidth * least * self.kernel.moment(2) ** 0.5

    def bandwidths_at(self, at: Floats) -> Floats:
        """Return a column with the bandwidth at each target."""
        if self.windows is None:
            return np.full((at.size, 1), self.bandwidth)
        return self.windows.bandwidths(self.bandwidth, at)[:, None]

    def curve(
        self,
        rows: Rows,
        degree: int,
        deriv: int = 0,
        along: int = 0,
        *,
        corrected: bool = False,
        leave_out: bool = False,
        offset: float = 0.0,
        size: float = 0.0,
    ) -> AxisCurve:
        """Return the local polynomial of the rows' last column."""
        smoother = Smoother(self.kernel.profile, degree, deriv, leave_out)
        local = self.windows if self.windows and (corrected or self.windows.vary) else None
        return AxisCurve(rows, smoother, self.bandwidth, local, corrected, offset=offset, size=size)
