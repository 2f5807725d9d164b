"""One local fit at each x, on the multipliers times the local polynomial."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...engine import MASS, VALUES, Axis, Column, Points, Rows, Smoother, Sums, Terms, lazy_product
from ..axis_curve import AxisCurve, AxisWindow
from ..curve import Curve, Stencil, Targets, typical_size, unmoved
from .local_design import LocalDesign, Wanted, identifies, power_sums, products
from .nodes import exact_nodes, loaded_targets, rough_nodes
from .sample import Multipliers, strata_of, targets_at

# Sums are held for about this many numbers at a time (64 MB).
_BLOCK = 2**23
# Fewer targets than this are not worth grouping, as they are too few to interpolate.
_MANY_TARGETS = 1500

Tables = WeakKeyDictionary[Rows, dict[tuple[object, ...], Points]]


@dataclass(frozen=True, eq=False)
class VaryingCurve(Curve[Rows]):
    """Contrasts of the coefficients. `line` is the fit without multipliers in the same windows."""

    smoother: Smoother
    _: KW_ONLY
    line: AxisCurve
    multipliers: Multipliers
    tables: Tables

    @property
    def _size(self) -> int:
        return len(self.multipliers.columns)

    def _times_products(self, column: Column, power: int) -> list[Column]:
        z, factors = self.multipliers.columns, () if column is None else (column[:],)
        terms = products(len(z), power)
        return [lazy_product(*factors, *(z[k] for k in term if k)) for term in terms]

    def _nodes(self, rows: Rows, columns: tuple[int, ...], power: int) -> Points:
        """Return nodes for the mass, then for some columns times the products of z."""
        known = self.tables.setdefault(rows, {})
        key = columns, power, self.smoother.degree, self.line.corrected
        if key not in known:
            found = [c for k in columns for c in self._times_products(rows.columns[k], power)]
            known[key] = exact_nodes(self.line, [self.rows.columns[MASS], *found])
        return known[key]

    @cached_property
    def _gram_points(self) -> Points:
        points = self._nodes(self.rows, (MASS,), 2)
        return replace(points, table=np.delete(points.table, 2, axis=0))

    def _design(self, x: Floats, wanted: Sequence[Wanted] = ()) -> LocalDesign:
        x, unit = np.ascontiguousarray(x), self.rows.unit
        bandwidths = np.full(x.size, self.line.bandwidth_at(x))
        return LocalDesign(
            self._gram_points, self._size, self.smoother, x, bandwidths, unit, wanted
        )

    def _parts(self, wanted: Sequence[Wanted], x: Floats) -> list[Floats]:
        """Return all that sums need at each x, whatever the contrast.

        Those are the leverages, the aliases, the polynomials if a higher power needs them, and for
        each table its coefficients or, under a higher power, its moments.
        """
        design = self._design(x, wanted)
        pairs = zip(wanted, design.moments, strict=True)
        parts = [design.coefficients(sums) if w.power == 1 else sums for w, sums in pairs]
        needs_weights = any(w.power > 1 for w in wanted)
        return [
            design.leverages,
            design.aliases,
            design.polynomials[: self._size * needs_weights],
            *parts,
        ]

    @override
    def raw_sums(self, rows: Rows, at: Floats, terms: Terms) -> Sums:
        runs = [(p, tuple(c for c, _ in run)) for p, run in groupby(terms, lambda term: term[1])]
        wanted = [Wanted(self._nodes(rows, columns, p).table[3:], p) for p, columns in runs]
        # Leverages bend wherever anything else does, so they judge the interpolation of the rest.
        floors = [np.full(p.shape[:-1], np.inf) for p in self._parts(wanted, at[:0, 0])]
        np.fill_diagonal(floors[0], 0)
        for (power, columns), floor in zip(runs, floors[3:], strict=True):
            if power == 1:
                floor.T[:] = [self._typical(rows.columns[column]) for column in columns]
        flat, sums = np.concatenate(floors, axis=None), Sums.empty(terms, len(at))
        cuts, step = np.cumsum([floor.size for floor in floors])[:-1], _BLOCK // flat.size + 1

        def stacked(x: Floats) -> Floats:
            return np.vstack([part.reshape(-1, x.size) for part in self._parts(wanted, x)])

        # In order, each block interpolates a stretch of its own.
        order = Axis(at[:, 0].copy()).order if len(at) > step else np.arange(len(at))
        for some in np.split(order, np.arange(step, len(at), step)) if len(at) else ():
            x, *contrasts = at.take(some, axis=0).T
            found = np.split(self.line.interpolated(stacked, x.copy(), flat.tolist()), cuts)
            parts = [p.reshape(*f.shape, some.size) for p, f in zip(found, floors, strict=True)]
            self._combine(parts, wanted, np.array(contrasts), sums, some)
        if at is self.multipliers.targets and not (self.smoother.deriv or self.smoother.leave_out):
            sums.degree[:] = self.smoother.degree  # a row identifies its own fit, however light
        return sums

    @override
    def __call__(self, at: Targets) -> Floats:
        at = at if isinstance(at, np.ndarray) else self.multipliers.targets
        # The level of y counts as often as the baseline does, so not in a coefficient.
        return self.sums(self.rows, at, [(VALUES, 1)])[0] + self.offset * at[:, 1]

    def _typical(self, column: Column) -> float:
        size = 1.0 if column is None else typical_size(column[:])
        return size / self.rows.unit**self.smoother.deriv

    def _combine(
        self, parts: list[Floats], wanted: Sequence[Wanted], c: Floats, sums: Sums, some: Indices
    ) -> None:
        """Fill in some targets' sums, given their `_parts` and their contrasts."""
        leverages, aliases, polynomials, *moments = parts
        sums.own[some] = np.einsum("kt,klt,lt->t", c, leverages, c)
        sums.degree[some] = np.where(identifies(aliases, c), self.smoother.degree, -1)
        weights = np.einsum("kjlt,kt->jlt", polynomials, c[: len(polynomials)])
        found = [
            np.einsum("ckt,kt->ct", part, c) if w.power == 1 else power_sums(weights, part, w.power)
            for w, part in zip(wanted, moments, strict=True)
        ]
        if found:
            sums.scaled[:, some] = np.vstack(found)

    @override
    def interpolated(
        self, function: Callable[[Floats], Floats], at: Targets, floors: Sequence[float]
    ) -> Floats:
        if not isinstance(at, np.ndarray):
            return function(self.multipliers.targets)
        # Sums interpolate by themselves, but the weights of clusters do not.
        strata = strata_of(at) if len(at) >= _MANY_TARGETS else None
        if strata is None:
            return function(at)
        return by_stratum([self.line] * len(strata), strata, function, at, floors)

    def _spread(
        self,
        power: int,
        points: Points,
        x: Floats,
        groups: Indices | None = None,
        loads: Floats | None = None,
    ) -> Floats:
        """Return ``K(u) * u**power`` times the points' last column; see `spread_over`."""
        coefs = np.eye(power + 1)[power]
        kernel = Smoother(self.smoother.profile, factors=lambda at: np.tile(coefs, (at.size, 1)))
        line, loads = replace(self.line, smoother=kernel), None if loads is None else loads.copy()
        return line.point_weights(points, np.ascontiguousarray(x), groups=groups, loads=loads)

    def _factors(self, at: Floats) -> Floats:
        return self._design(at[:, 0]).kernel_factors(at.T[1:])

    @override
    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        axis = self.rows.axis
        columns, labels = self._times_products(column, 1), groups[axis.order]
        points = [Points.from_rows(axis, [self.rows.columns[MASS], c], axis.order) for c in columns]

        def weights(at: Floats) -> Floats:
            total = np.zeros((len(at), labels.max() + 1))
            for power, factors in enumerate(self._factors(at)):
                for some, factor in zip(points, factors, strict=True):
                    total += factor[:, None] * self._spread(power, some, at[:, 0], labels)
            return total

        return weights

    @override
    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        points = rough_nodes(self.line, self.rows.axis, []).bare()
        totals = np.zeros((self._size, points.size))
        for sign, moved in stencil(at):
            contrasts = moved.T[1:] * (sign if loads is None else sign * loads)
            x, contrasts = loaded_targets(self.line, moved[:, 0], contrasts)
            for power, factors in enumerate(self._design(x).kernel_factors(contrasts)):
                totals += [self._spread(power, points, x, loads=factor)[0] for factor in factors]
        at_rows = [self.line.between(points, total, self.rows.axis.x) for total in totals]
        return np.einsum("ki,ki->i", at_rows, self.multipliers.columns)

    @override
    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        points = rough_nodes(self.line, self.rows.axis, self._times_products(column, 2))
        weights = np.zeros((self._size, len(at), points.size))
        for power, factors in enumerate(self._factors(at)):
            weights += factors[:, :, None] * self._spread(power, points.bare(), at[:, 0])
        total = np.zeros((len(at), len(at)))
        for (k, j), variances in zip(products(self._size, 2), points.columns[1:], strict=True):
            block = weights[k] * variances @ weights[j].T
            total += block if k == j else block + block.T
        return total


def by_stratum(
    lines: Sequence[AxisCurve],
    strata: Sequence[Indices],
    function: Callable[[Floats], Floats],
    at: Floats,
    floors: Sequence[float],
) -> Floats:
    """Evaluate functions at targets, by interpolation among those that share a contrast."""

    def along(contrast: Floats, x: Floats) -> Floats:
        return function(targets_at(x, contrast))

    values = np.empty((len(floors), len(at)))
    for line, some in zip(lines, strata, strict=True):
        if some.size:
            values[:, some] = line.interpolated(
                partial(along, at[some[0], 1:]), at[some, 0], floors
            )
    return values


@dataclass(frozen=True, eq=False)
class SharedWindow:
    """The windows of a joint fit, which all its coefficients share."""

    line: AxisWindow
    multipliers: Multipliers
    tables: Tables = field(default_factory=WeakKeyDictionary)

    @property
    def windows(self) -> bool:
        """Whether a selector has shaped the windows."""
        return bool(self.line.windows)

    def length(self, along: int) -> float:
        """Return the standard deviation of the kernel, where it is narrowest."""
        return self.line.length(along)

    def bandwidths_at(self, at: Floats) -> Floats:
        """Return a column with the bandwidth at each target."""
        return self.line.bandwidths_at(at[:, 0])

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
    ) -> VaryingCurve:
        """Return the joint fit to the rows' last column; a slope is that of a line at least."""
        degree = max(degree, deriv)
        line = self.line.curve(rows, degree, deriv, corrected=corrected, leave_out=leave_out)
        return VaryingCurve(
            rows,
            line.smoother,
            line.bandwidth,
            offset=offset,
            size=size,
            line=line,
            multipliers=self.multipliers,
            tables=self.tables,
        )
