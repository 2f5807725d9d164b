"""The local likelihood of one smooth, maximised over compressed rows."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...engine import Members, Points, Rows, lazy_product, run_chunks
from ...smoothing.axis_curve import AxisWindow
from ...smoothing.local_optimum import LocalOptimum, Targets
from ...smoothing.newton import maximise
from ...smoothing.sample import Sample
from .scores import Likelihood

# Nodes give sums to 1e-9 in cells of at most this many of the kernel's standard deviations, over
# which the fit moves by at most one typical step. Steeper fits get up to so many halvings more.
_WIDEST_CELL, _MOST_HALVINGS = 0.45, 4
# The first step of Newton's method, in typical steps.
_RADIUS = 2.0
# From so many targets, one in so many is solved first, which halves the steps of the others.
_MANY_TARGETS, _LED = 400, 8
# Points in the windows that are solved together, so that their columns stay in the cache.
_BATCH = 2**15
# Up to so many rows keep their own offsets. Those of more are interpolated between levels: the
# logistic's poles, pi away, call for three levels a unit of the range, and a few more, for 1e-9.
_FEW_ROWS, _LEVELS_PER_UNIT, _FEWEST_LEVELS = 3000, 3, 10


class LocalLikelihood(LocalOptimum):
    """The polynomial in the predictor that maximises the kernel-weighted log likelihood."""

    def __init__(
        self,
        sample: Sample,
        window: AxisWindow,
        degree: int,
        algorithm: str,
        likelihood: Likelihood,
        offset: Floats | None,
    ) -> None:
        super().__init__(sample, window, degree, algorithm)
        self.likelihood, self.offset = likelihood, offset
        self.is_smooth = window.kernel.profile.radius == np.inf
        is_many = sample.axis.size > _FEW_ROWS and self.is_smooth
        self.is_compressed = algorithm != "direct" and (offset is None or is_many)
        self.start = likelihood.centre - (0.0 if offset is None else sample.mean(offset))
        self._tables: dict[float, Points] = {}

    @property
    @override
    def unit(self) -> float:
        return self.likelihood.unit

    @cached_property
    def _levels(self) -> Floats:
        """Offsets such that a score at any other is a polynomial through the scores at these."""
        if self.offset is None or not self.is_compressed:
            return np.zeros(1)
        low, high = self.offset.min(), self.offset.max()
        count = _FEWEST_LEVELS + int(_LEVELS_PER_UNIT * (high - low) / self.likelihood.unit)
        return (low + high) / 2 + (high - low) / 2 * chebyshev.chebpts1(count if low < high else 1)

    def _condensed(self, width: float) -> Points:
        """Return nodes with each level's share of the mass, and of mass times y."""
        mass, y, offset, tables = self.sample.mass, self.sample.y, self.offset, []
        if offset is None:
            rows = Rows(self.sample.axis, [mass, lazy_product(mass, y)])
            return rows.condense(width) if self.is_smooth else rows.distinct.with_tree(width)
        levels, span = self._levels, np.ptp(self._levels) or 1.0
        weights = 1 / ((levels[:, None] - levels) / span + np.eye(levels.size)).prod(axis=1)

        def barycentric(level: int) -> Floats:
            return weights[level] / ((offset - levels[level]) / span + 1e-100)

        total = sum(map(barycentric, range(levels.size)))
        for level in range(levels.size):
            share = barycentric(level) / total
            columns = [mass, lazy_product(mass, share), lazy_product(mass, share, y)]
            points = Rows(self.sample.axis, columns).condense(width)
            tables.append(points.columns[1:])
        return replace(points, table=np.vstack([points.table[:3], *tables]))

    @cached_property
    def _each_row(self) -> Points:
        sample = self.sample
        columns = [sample.mass, lazy_product(sample.mass, sample.y), self.offset]
        return Points.from_rows(sample.axis, columns, sample.axis.order)

    def _points(self, width: float) -> Points:
        if not self.is_compressed:
            return self._each_row
        if width not in self._tables:
            finer = [known for known in self._tables if known < width and self.is_smooth]
            self._tables[width] = (
                self._tables[max(finer)].compress(width) if finer else self._condensed(width)
            )
        return self._tables[width]

    def _columns(self, points: Points, members: Members) -> list[Floats]:
        """Return the windows' mass and mass times y, in a row for each level, and any offsets."""
        columns = points.table[2:].take(members.points, axis=1)
        if self.offset is not None and self.is_compressed:
            return [columns[1::2] * members.weights, columns[2::2] * members.weights]
        return [*columns[:2, None] * members.weights, *columns[2 : 2 + (self.offset is not None)]]

    def _maximise(self, points: Points, targets: Targets, start: Floats) -> Floats:
        windows = self.neighbourhoods(points, targets)
        points, members = windows.points, windows.members()
        sizes, n_powers = members.sizes, 2 * self.degree + 1
        u = points.table[0].take(members.points) - np.repeat(targets.centres, sizes)
        columns = [u / np.repeat(targets.lengths, sizes), *self._columns(points, members)]

        def derivatives(some: Indices, coefs: Floats) -> Floats:
            parts, counts = columns, sizes[some]
            if some.size < sizes.size:
                is_used = np.repeat(np.bincount(some, minlength=sizes.size) > 0, sizes)
                parts = [column.compress(is_used, axis=-1) for column in columns]
            x, mass, totals, *offsets = parts
            predictor = np.repeat(coefs[:, -1], counts)
            for coef in coefs.T[-2::-1]:
                predictor = predictor * x + np.repeat(coef, counts)
            at = self.likelihood.moments(sum(offsets, predictor) + self._levels[:, None])
            terms = np.array([(totals - mass * at.mean) * at.ratio, mass * at.weight]).sum(axis=1)
            sums, starts = np.empty((some.size, 2, n_powers)), np.cumsum(counts) - counts
            for power in range(n_powers):
                terms = terms * x if power else terms
                sums[:, :, power] = np.add.reduceat(terms, starts, axis=1).T
            return sums

        radii = np.full(sizes.size, _RADIUS * self.likelihood.unit)
        return maximise(derivatives, start, targets.degrees, radii)

    def _in_batches(self, points: Points, targets: Targets, start: Floats) -> Floats:
        probes = targets.take(np.arange(0, targets.at.size, targets.at.size // 8 + 1))
        each = self.neighbourhoods(points, probes).members().sizes.mean() * self._levels.size
        parts = run_chunks(
            lambda part: self._maximise(points, targets.take(part), start[part]),
            targets.at.size,
            int(_BATCH / each) + 1,
        )
        return np.vstack(parts)

    def _starts(self, targets: Targets) -> Floats:
        """Return polynomials to start from: among many targets, those of a few that are near."""
        coefs = np.zeros((targets.at.size, self.degree + 1))
        coefs[:, 0] = self.start
        if targets.at.size < _MANY_TARGETS:
            return coefs
        order = np.argsort(targets.at)
        leaders, places = targets.take(order[_LED // 2 :: _LED]), np.argsort(order) // _LED
        places = places.clip(max=leaders.at.size - 1)
        known, leaders = self.solve(leaders)[places].T, leaders.take(places)
        u = (targets.centres - leaders.centres) / leaders.lengths
        is_near = (np.abs(u) < 2) & (leaders.degrees == targets.degrees)
        for k in range(self.degree + 1):
            slope = polynomial.polyval(u * is_near, polynomial.polyder(known, k), tensor=False)
            scale = (targets.lengths / leaders.lengths) ** k / math.factorial(k)
            coefs[is_near, k] = (slope * scale)[is_near]
        return coefs

    @override
    def solve(self, targets: Targets) -> Floats:
        coefs = self._starts(targets)
        widest = np.floor(np.log2(targets.lengths * _WIDEST_CELL))
        if not (self.is_smooth and self.is_compressed):  # one table serves all windows
            widest[:] = widest.min() - 1
        octaves, todo = widest, np.arange(widest.size)
        while todo.size:
            for octave in np.unique(octaves[todo]):
                some = todo[octaves[todo] == octave]
                points = self._points(2.0**octave)
                coefs[some] = self._in_batches(points, targets.take(some), coefs[some])
            steepness = np.abs(coefs[:, 1:]).sum(axis=1) / self.likelihood.unit
            needed = np.floor(np.log2(targets.lengths / steepness.clip(1e-9)))
            needed = np.maximum(needed, widest - _MOST_HALVINGS)
            todo = np.flatnonzero((needed < octaves) & self.is_compressed)
            octaves = np.fmin(octaves, needed)
        return coefs
