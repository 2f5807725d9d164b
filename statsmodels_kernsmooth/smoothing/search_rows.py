"""The rows at the resolution that each bandwidth of a search needs, from one pass over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._caching import cached_property
from .._typing import Floats
from ..engine import Axis, Column, Points, Rows, Smoother, Sums, Terms, sum_over
from ..kernels import GaussianProfile, Profile
from .sample import Sample

# So few points cost less to sum over than to compress.
_FEW_POINTS = 256
# Up to this many rows, a criterion is summed over the rows themselves wherever nodes would differ.
_EXACT_ROWS = 2000


class Pyramid:
    """Points of any coarseness, made from the finest that `condense` has had to supply."""

    def __init__(self, condense: Callable[[float], Points], ahead: float = 6.0) -> None:
        """Cells get `ahead` times finer than is asked for, as a search may go on down."""
        self._condense, self._ahead = condense, ahead
        self._width = math.inf
        self._levels: list[Points] = []
        self._last: tuple[float, Points] | None = None

    def prepare(self, width: float) -> None:
        """Make sure that cells this narrow need no further pass."""
        if width < self._width:
            self._width, self._levels = width, [self._condense(width)]

    def __call__(self, width: float) -> Points:
        """Return points in cells of at most about this width."""
        if width < self._width:
            self.prepare(width / self._ahead)
        if self._levels[0].size <= _FEW_POINTS or width < 1.2 * self._width:
            return self._levels[0]
        if self._last is None or self._last[0] != width:
            # Each level is four times coarser than the last, and so that much quicker to compress.
            level = max(math.floor(math.log(width / self._width, 4)) - 1, 0)
            while len(self._levels) <= level:
                self._levels.append(self._levels[-1].compress(self._width * 4 ** len(self._levels)))
            self._last = width, self._levels[level].compress(width)
        return self._last[1]


class SearchRows:
    """A sample's columns, as the targets and the sources of a criterion's double sum."""

    def __init__(self, sample: Sample, columns: Sequence[Column], coarseness: float = 1.0) -> None:
        self.sample, self.rows, self.coarseness = sample, Rows(sample.axis, columns), coarseness
        self.pyramid = self._pyramid(self.rows)

    @staticmethod
    def _pyramid(rows: Rows) -> Pyramid:
        return Pyramid((lambda _: rows.distinct) if rows.axis.is_small else rows.condense)

    def width(self, profile: Profile, bandwidth: float, precise: bool) -> float:
        """Return a cell width that is fine enough for a criterion."""
        bandwidth *= self.coarseness
        if isinstance(profile, GaussianProfile):
            return bandwidth * (0.5 if precise else 1.0) / (1 + profile.coefs.size / 8)
        return bandwidth * min(profile.radius, 1.0) / 8

    @cached_property
    def _each_row(self) -> Points:
        return Points.from_rows(self.rows.axis, self.rows.columns, self.rows.axis.order)

    def targets(self, profile: Profile, bandwidth: float, precise: bool) -> Points:
        """Return points over which a sum stands for the sum over rows."""
        is_smooth = isinstance(profile, GaussianProfile)
        if self.sample.x.size <= _EXACT_ROWS:
            if self.sample.weights is not None and precise:
                return self._each_row  # leaving a row out depends on its own weight
            if not is_smooth:
                return self.rows.distinct
        return self.pyramid(self.width(profile, min(bandwidth, self.rows.unit), precise))

    def sums(
        self, smoother: Smoother, at: Floats, bandwidth: float, terms: Terms, precise: bool
    ) -> Sums:
        """Sum over all rows at the targets."""
        if not isinstance(smoother.profile, GaussianProfile):
            return self.rows.sums(smoother, at, bandwidth, terms)
        points = self.pyramid(self.width(smoother.profile, min(bandwidth, self.rows.unit), precise))
        return sum_over(points, smoother, at, bandwidth, terms, unit=self.rows.unit)

    @cached_property
    def _folds(self) -> list[Pyramid]:
        assert self.sample.dependence is not None
        folds, pyramids = self.sample.dependence.folds, []
        for fold in np.flatnonzero(np.bincount(folds)):
            rows = np.flatnonzero(folds == fold)
            columns = [None if column is None else column[rows] for column in self.rows.columns]
            axis = Axis(self.sample.x[rows], self.sample.axis.breaks, self.sample.axis.period)
            pyramids.append(self._pyramid(Rows(axis, columns)))
        return pyramids

    def held_out(
        self, profile: Profile, bandwidth: float, precise: bool
    ) -> Iterator[tuple[Points, Points]]:
        """Yield each fold of dependent rows, with all the other rows."""
        width = self.width(profile, min(bandwidth, self.rows.unit), precise)
        folds = [pyramid(width) for pyramid in self._folds]
        for fold in folds:
            others = Points.join(*(other for other in folds if other is not fold))
            yield fold, others.compress(width) if others.size > _FEW_POINTS else others


def own_weights(targets: Points, squared: int | None, typical: float) -> Floats | float:
    """Return the weight of one observation at each target, or `typical` at a node.

    `squared` is the column that holds the squared weights, or None if there are no weights.
    """
    if squared is None:
        return 1.0
    mass, squares = targets.columns[[0, squared]]
    return np.divide(squares, mass, out=np.full(mass.size, typical), where=targets.is_row)
