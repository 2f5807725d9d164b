"""An estimate that is linear in the rows. Inference needs to know nothing more about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Generic, Self, TypeAlias, TypeVar

import numpy as np

from .._typing import Floats, Indices
from ..engine import (
    MASS,
    VALUES,
    Axis,
    Cloud,
    JointSmoother,
    Rows,
    Smoother,
    Space,
    Sums,
    Terms,
    thinned,
)
from .row_functions import RowFunctions

RowsT = TypeVar("RowsT", Rows, Cloud)
# Positions, or the rows' own axis, which may know them already.
Targets: TypeAlias = Floats | Axis | Space
# Maps targets to pairs of coefficients and moved targets, as in a difference quotient.
Stencil = Callable[[Floats], list[tuple[Floats | float, Floats]]]


def unmoved(at: Floats) -> list[tuple[Floats | float, Floats]]:
    """Return the stencil of the curve itself."""
    return [(1.0, at)]


def typical_size(column: Floats) -> float:
    """Return a rough mean absolute value, against which a curve's error is judged."""
    return float(np.mean(np.abs(thinned(column))))


@dataclass(frozen=True, eq=False)
class Curve(ABC, Generic[RowsT]):
    """`offset` plus the sum over rows of ``l(x, X) * column``, for weights ``l``.

    Attributes
    ----------
    rows
        The engine's rows: the mass first, and last the column that is summed.
    smoother, bandwidth
        The engine's weights, which `factor` multiplies to give ``l``.
    size : float
        An error of 1e-10 of this is negligible. Zero asks for relative accuracy.
    """

    rows: RowsT
    smoother: Smoother | JointSmoother
    bandwidth: float | Floats
    _: KW_ONLY
    factor: float = 1.0
    offset: float = 0.0
    size: float = 0.0

    @abstractmethod
    def raw_sums(self, rows: RowsT, at: Floats, terms: Terms) -> Sums:
        """Return the engine's sums, before `factor`."""

    @abstractmethod
    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        """Return a function that sums ``l * column`` by group, in a row for each target."""

    @abstractmethod
    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        """Return each row's ``l`` in a stencil, summed with loads over one target a row."""

    @abstractmethod
    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        """Return the sums of ``column * l(x) * l(x')`` over pairs of sorted targets."""

    @abstractmethod
    def interpolated(
        self, function: Callable[[Floats], Floats], at: Targets, floors: Sequence[float]
    ) -> Floats:
        """Evaluate functions that are as smooth as this curve at targets, or at the rows' axis."""

    def weight_functions(self, at: Floats) -> Iterator[RowFunctions] | None:
        """Yield ``l`` for runs of targets, if the rows are many and it is smooth between them."""
        return None

    @property
    def approximates_rows(self) -> bool:
        """Whether `at_rows` gives other values than `interpolated` does."""
        return False

    def at_rows(self, function: Callable[[Floats], Floats], floors: Sequence[float]) -> Floats:
        """Do as `interpolated` does at the rows, for values that will only be added up."""
        return self.interpolated(function, self.rows.axis, floors)

    def in_windows_of(self, at: Floats, some: Indices | slice = slice(None)) -> Self:
        """Return the curve for as many targets as some of `at`, near those and in their windows.

        That spares a search for windows, if the curve needs one.
        """
        return self

    def with_columns(self, *columns: Floats | None) -> RowsT:
        """Return the same rows and mass with other columns, numbered from one."""
        return self.rows.with_columns([self.rows.columns[MASS], *columns])

    def sums(self, rows: RowsT, at: Floats, terms: Terms) -> Floats:
        """Sum ``column * l**power`` for each term; NaN where the rows identify no estimate."""
        sums = self.raw_sums(rows, at, terms)
        values = sums.values * self.factor ** sums.powers[:, None]
        if self.smoother.degree >= 0:
            values[:, sums.degree < self.smoother.deriv] = np.nan
        return values

    def smooth(self, columns: Sequence[Floats], at: Targets) -> Floats:
        """Apply the weights to other columns, which already hold the mass."""
        rows, terms = self.with_columns(*columns), [(VALUES + i, 1) for i in range(len(columns))]
        sizes = [typical_size(column) for column in columns]
        return self.interpolated(lambda x: self.sums(rows, x, terms), at, sizes)

    def __call__(self, at: Targets) -> Floats:
        """Return the estimate."""
        terms = [(len(self.rows.columns) - 1, 1)]
        values = self.interpolated(lambda x: self.sums(self.rows, x, terms), at, [self.size])[0]
        if self.offset:
            values += self.offset
        return values


def sums_from_weights(
    weights: Callable[[Floats], Floats],
    columns: Sequence[Floats] | Floats,
    at: Floats,
    terms: Terms,
) -> Floats:
    """Sum ``column * l**power`` from explicit weights, a few targets at a time."""
    result, step = np.empty((len(terms), len(at))), 2**22 // len(columns[0]) + 1
    for start in range(0, len(at), step):
        matrix = weights(at[start : start + step])
        for row, (column, power) in zip(result, terms, strict=True):
            row[start : start + step] = matrix**power @ columns[column]
    return result
