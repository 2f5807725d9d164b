"""A local polynomial for each level of a factor, in windows of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from typing_extensions import override

from ..._typing import Floats, Indices
from ...engine import MASS, Rows, Sums, Terms
from ..axis_curve import AxisCurve, AxisWindow
from ..curve import Curve, Stencil, Targets, unmoved
from .joint import by_stratum
from .nodes import loaded_targets, rough_nodes
from .sample import Multipliers


@dataclass(frozen=True, eq=False)
class LevelCurves(Curve[Rows]):
    """The fit at each target's level, which only that level's rows have weight in."""

    _: KW_ONLY
    lines: list[AxisCurve]
    window: LevelWindows

    @property
    def _strata(self) -> list[Indices]:
        return self.window.multipliers.strata or []

    @staticmethod
    def _by_level(at: Floats) -> Iterator[tuple[int, Indices]]:
        """Yield each level that has targets, and those targets."""
        return ((k, some) for k, some in enumerate(Multipliers.by_level(at)) if some.size)

    def _of_level(self, column: Floats | None, level: int) -> Floats | None:
        return None if column is None else column[self._strata[level]]

    @override
    def raw_sums(self, rows: Rows, at: Floats, terms: Terms) -> Sums:
        sums = Sums.empty(terms, len(at))
        for k, some in self._by_level(at):
            sums.put(some, self.lines[k].raw_sums(self.window.rows_of(rows, k), at[some, 0], terms))
        return sums

    @override
    def interpolated(
        self, function: Callable[[Floats], Floats], at: Targets, floors: Sequence[float]
    ) -> Floats:
        if not isinstance(at, np.ndarray):
            at = self.window.multipliers.targets
        return by_stratum(self.lines, Multipliers.by_level(at), function, at, floors)

    @override
    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        def weights(at: Floats) -> Floats:
            matrix = np.zeros((len(at), groups.max() + 1))
            for k, some in self._by_level(at):
                of_level = self.lines[k].row_weights(
                    self._of_level(column, k), groups[self._strata[k]]
                )
                part = of_level(at[some, 0])
                matrix[some, : part.shape[1]] = part
            return matrix

        return weights

    @override
    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        totals = np.zeros(self.rows.axis.size)
        for sign, moved in stencil(at):
            signed = sign * (np.ones(len(at)) if loads is None else loads)
            for k, some in self._by_level(moved):
                line, rows = self.lines[k], self.lines[k].rows
                x, (summed,) = loaded_targets(line, moved[some, 0], signed[None, some])
                points = rough_nodes(line, rows.axis, [rows.columns[MASS]]).bare(1)
                values = line.point_weights(points, x, loads=summed.copy())[0]
                totals[self._strata[k]] += np.interp(rows.axis.x, points.x, values)
        return totals

    @override
    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        matrix = np.zeros((len(at), len(at)))
        for k, some in self._by_level(at):
            block = self.lines[k].covariance(self._of_level(column, k), at[some, 0])
            matrix[np.ix_(some, some)] = block
        return matrix


@dataclass(frozen=True, eq=False)
class LevelWindows:
    """The windows of each level."""

    lines: list[AxisWindow]
    multipliers: Multipliers
    _rows: WeakKeyDictionary[Rows, dict[int, Rows]] = field(default_factory=WeakKeyDictionary)

    def rows_of(self, rows: Rows, level: int) -> Rows:
        """Return one level's part of all rows, which keeps its nodes as long as those live."""
        known, strata = self._rows.setdefault(rows, {}), self.multipliers.strata or []
        if level not in known:
            columns = [None if c is None else c[strata[level]] for c in rows.columns]
            known[level] = Rows(self.multipliers.axes[level], columns, rows.algorithm)
        return known[level]

    @property
    def windows(self) -> bool:
        """Whether a selector has shaped the windows."""
        return any(line.windows for line in self.lines)

    def length(self, along: int) -> float:
        """Return the standard deviation of the kernel, where it is narrowest."""
        return min(line.length(along) for line in self.lines)

    def bandwidths_at(self, at: Floats) -> Floats:
        """Return a column with the bandwidth at each target."""
        bandwidths = np.empty((len(at), 1))
        for line, some in zip(self.lines, Multipliers.by_level(at), strict=True):
            bandwidths[some] = line.bandwidths_at(at[some, 0])
        return bandwidths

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
    ) -> LevelCurves:
        """Return each level's local polynomial of the rows' last column."""
        lines = [
            line.curve(
                self.rows_of(rows, k), degree, deriv, corrected=corrected, leave_out=leave_out
            )
            for k, line in enumerate(self.lines)
        ]
        smoother, bandwidth = lines[0].smoother, lines[0].bandwidth
        return LevelCurves(
            rows, smoother, bandwidth, offset=offset, size=size, lines=lines, window=self
        )
