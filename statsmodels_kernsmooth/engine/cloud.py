"""Exact kernel sums over rows in several variables, by whichever route is quickest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .._caching import cached_property
from .._typing import Floats, Indices, Mask
from .columns import lazy_product, thinned
from .joint_summation import JointSmoother, compile_summation, gaussian_margin
from .moments import Design, Route, moment_order, polynomial_degree, sized_moments, squared
from .monomials import exponents, monomials
from .routes import Request
from .space import TILE, Space, distinct_rows
from .summation import MASS, Sums, Terms, chunk_size, spread_part, sum_part
from .threads import run_chunks

# Rough costs in nanoseconds, which decide between algorithms and nothing else.
_PAIR, _PAIR_PER_TERM, _PAIR_PER_COPY, _TERMS_PER_PIECEWISE, _TERMS_PER_FIT = 1.2, 0.12, 0.2, 8, 7
_TREE_ROW, _FACTOR_ROW = 100.0, 20.0
_FEW_TILES, _FEW_PAIRS, _QUICK_SUM = 4, 5e5, 1e7  # too little work to repay a tree, or a route
_PAIRED_SHARE = 0.6  # of the time for all rows at each, if each pair's weight is found once
_INSISTING = 1e3  # an algorithm that is asked for by name takes the others to cost this much more
_PROBED_ROWS, _PROBED_TARGETS = 128, 24  # enough to guess the share of rows that a tree would keep
_HALF_SIDE = 2.5  # of the box around all rows, in spreads; a tile reaches out by its share of this
_MOST_CHUNKS = 64  # where each fills an array as long as the rows
_MOST_DEGREE = 2  # higher moments have too few digits
# A route's error for each row, as a share of the kernel's peak: in a plain sum, in one that must
# hold where rows are sparse, and in a rough one. Then the bounds that a target's error must meet.
_OF_PEAK, _FINE, _ROUGH = 3e-10, 2e-12, 5e-6
_ACCURATE, _ROUGHLY_ACCURATE = 1e-9, 1e-2


@dataclass(eq=False)
class Cloud:
    """Positions in a `Space`, with columns to be summed under a kernel; see `Rows`.

    With `rough`, sums trade accuracy (about 1e-5) for speed, as a bandwidth search can.
    """

    axis: Space
    columns: Sequence[Floats | None]
    algorithm: str = "auto"
    rough: bool = False
    _fields: dict[int, tuple[Route, Floats]] = field(default_factory=dict, init=False, repr=False)
    unit = 1.0

    def with_columns(self, columns: Sequence[Floats | None]) -> Cloud:
        """Return the same positions with other columns."""
        return replace(self, columns=columns)

    @cached_property
    def _total_mass(self) -> float:
        return self.axis.size if self.columns[0] is None else float(self.columns[0].sum())

    @cached_property
    def _merged(self) -> Cloud | None:
        """The same sums over fewer rows, if most rows repeat another's position."""
        if self.axis.merged is None or self.algorithm == "direct":
            return None
        space, codes = self.axis.merged
        columns = [np.bincount(codes, column).astype(float) for column in self.columns]
        return Cloud(space, columns, self.algorithm, self.rough)

    def _stacked(self) -> Floats:
        columns = [np.ones(self.axis.size) if c is None else c for c in self.columns]
        return np.vstack([self.axis.coordinates, *columns])

    @cached_property
    def _table(self) -> Floats:
        return self._stacked()

    @cached_property
    def _tiled_table(self) -> Floats:
        return self._stacked().take(self.axis.tiles[0], axis=1)

    def _window_plan(
        self, smoother: JointSmoother, at: Floats, bandwidths: Floats
    ) -> tuple[bool, float]:
        """Return whether to use the tree, and the cost of summing one target."""
        n, count = self.axis.size, self.axis.n_continuous
        size = len(monomials(count, smoother.degree)) if smoother.degree >= 0 else 0
        kernel_terms = len(at) * (1 if smoother.is_gaussian else _TERMS_PER_PIECEWISE)
        pair = _PAIR + _PAIR_PER_TERM * (kernel_terms + size * (size + _TERMS_PER_FIT))
        is_large = n > _FEW_TILES * TILE * count and n * at.shape[1] > _FEW_PAIRS
        is_worth_trying = self.algorithm == "tree" or (self.algorithm != "direct" and is_large)
        if count == 0 or not is_worth_trying:
            return False, n * pair
        margin = gaussian_margin(smoother, self._total_mass) ** 0.5
        radius = margin if smoother.is_gaussian else smoother.profiles[0].radius
        rows = self.axis.coordinates[:count, :: n // _PROBED_ROWS + 1]
        targets = at[:count, :: at.shape[1] // _PROBED_TARGETS + 1]
        slack = _HALF_SIDE * np.minimum(self.axis.spreads, 1e300) * (TILE / n) ** (1 / count)
        gaps = (np.abs(rows.T - targets.T[:, None]) - slack).clip(0) / bandwidths
        gaps *= [not profile.tail for profile in smoother.profiles]
        distances = np.linalg.norm(gaps.clip(max=1e9), 2 if smoother.is_gaussian else np.inf, 2)
        kept = np.mean(distances < radius) * (pair + _PAIR_PER_COPY * len(at))
        tree = n * (kept + count / TILE) + n * _TREE_ROW * (1 + count) / at.shape[1]
        return (True, tree) if self.algorithm == "tree" or tree < n * pair else (False, n * pair)

    def _request(self, smoother: JointSmoother, bandwidths: Floats, relative: bool) -> Request:
        tolerance = _FINE if relative or smoother.degree >= 0 else _OF_PEAK
        order = moment_order(smoother)
        return Request(smoother.profiles, bandwidths, order, _ROUGH if self.rough else tolerance)

    def _design(
        self, smoother: JointSmoother, request: Request, at: Floats, n_columns: int
    ) -> Design | None:
        """Return the mass on a route to these sums, if there is one and it beats the windows."""
        count, m, profiles = self.axis.n_continuous, at.shape[1], smoother.profiles
        if self.algorithm in ("direct", "tree") or not (count and m):
            return None
        if smoother.leave_out or smoother.radial_constant or any(p.tail for p in profiles):
            return None
        is_normal = smoother.is_gaussian and all(p.coefs.size == 1 for p in profiles)
        if smoother.degree > _MOST_DEGREE or 0 <= smoother.degree < smoother.deriv - (
            is_normal and smoother.degree == 0
        ):
            return None
        is_named = self.algorithm == ("fft" if smoother.is_gaussian else "cells")
        window = self._window_plan(smoother, at, request.bandwidths)[1]
        if not is_named and window * m < _QUICK_SUM:
            return None
        window *= _INSISTING if is_named else 1
        passes, extra = n_columns + (smoother.degree >= 0), 0.0
        if smoother.factors:
            levels = len(distinct_rows(at[count:].T)[0])
            passes, m, extra = passes * levels, m // levels, _FACTOR_ROW * self.axis.size

        def design(targets: Floats | None) -> Design | None:
            route = request.route(self.axis, targets, window / max(n_columns, 1))
            return None if route is None else Design(route, self.columns[MASS])

        def candidates() -> Iterator[Design | None]:
            if at.shape[1] == self.axis.size:  # the rows, or the rows moved a little
                key = id(self.columns[MASS]), request.key, max(round(np.log2(window)), 0)
                yield (
                    design(None)
                    if self.rough
                    else self.axis.designs.get(key, None, partial(design, None))
                )
            yield design(at[:count])

        for found in filter(None, candidates()):
            served = found.route.covers(thinned(at[:count].T).T).mean()
            saved = window * at.shape[1] * served
            if served and (
                is_named or passes * (found.route.cost(m, request.order) + extra) < saved
            ):
                return found
        return None

    def _by_level(
        self, smoother: JointSmoother, design: Design, at: Floats
    ) -> Iterator[tuple[Indices | slice, Floats, Design, Floats | None]]:
        """Yield the targets at each set of levels, their positions, and the rows' mass and weights.

        Given the factors' weights for the rows, what is left is a sum in the other variables.
        """
        count = self.axis.n_continuous
        if not smoother.factors:
            yield slice(None), at, design, None
            return
        combinations, codes = distinct_rows(at[count:].T)
        for code, levels in enumerate(combinations):
            targets, gaps = np.flatnonzero(codes == code), self.axis.coordinates[count:].T - levels
            pairs = zip(smoother.factors, gaps.T, strict=True)
            weights = np.prod([kernel(gap) for kernel, gap in pairs], axis=0)
            weighted = Design(design.route, self._weighted(MASS, weights))
            yield targets, at[:count].take(targets, axis=1), weighted, weights

    def _weighted(self, column: int, *weights: Floats | None) -> Floats | None:
        product = lazy_product(self.columns[column], *weights)
        return product if product is None else product[:]

    def _field(self, design: Design, column: int, weights: Floats | None) -> Floats:
        if column == MASS:
            return design.field
        if weights is not None:
            return design.route.field(self._weighted(column, weights))
        last = self._fields.get(column)
        if last is None or last[0] is not design.route:
            last = design.route, design.route.field(self.columns[column])
            self._fields = {column: last}
        return last[1]

    @property
    def _tolerance(self) -> float:
        return _ROUGHLY_ACCURATE if self.rough else _ACCURATE

    def _polynomials(
        self, smoother: JointSmoother, design: Design, at: Floats, bandwidths: Floats
    ) -> tuple[Floats, Mask]:
        return design.polynomials(smoother, at, bandwidths, self.axis.spreads, self._tolerance)

    def _routed_sums(
        self, smoother: JointSmoother, at: Floats, request: Request, terms: Terms, relative: bool
    ) -> tuple[Sums, Mask, Mask] | None:
        """Return sums by a quick route, where they are accurate, and which targets it covers."""
        powers, degree = {power for _, power in terms}, polynomial_degree(smoother)
        design = None if powers - {1, 2} else self._design(smoother, request, at, len(terms))
        if design is None:
            return None
        count, route = self.axis.n_continuous, design.route
        if 2 in powers:
            of_squares, ratio = request.squared(2 * degree)
            second = self._design(smoother, of_squares, at, len(terms))
            if second is None:
                return None
            scales = ratio ** -exponents(count, 2 * degree).sum(axis=1, keepdims=True)
        sums, is_covered = Sums.empty(terms, at.shape[1]), route.covers(at[:count])
        is_accurate = is_covered.copy()
        for targets, x, level, weights in self._by_level(smoother, design, at):
            coefs, is_good = np.ones((1, 1)), np.ones(x.shape[1], dtype=bool)
            if smoother.degree >= 0:
                coefs, is_good = self._polynomials(smoother, level, x, request.bandwidths)
            for row, (column, power) in zip(sums.scaled, terms, strict=True):
                if power == 2:
                    assert second is not None
                    way, order = second.route, 2 * degree
                    found = way.field(self._weighted(column, weights, weights))
                    factors = squared(coefs, count, degree) * scales
                else:
                    way, order, factors = route, degree, coefs
                    found = self._field(level, column, weights)
                if power == 1 and (smoother.degree >= 0 or not relative):
                    row[targets] = _dots(factors, way.moments(found, x, order))
                    continue
                moments, sizes = sized_moments(way, found, x, order)
                row[targets] = values = _dots(factors, moments)
                errors = sizes * (way.errors(order) @ np.abs(factors))
                is_good &= errors <= self._tolerance * np.abs(values)
            sums.own[targets] = smoother.peak * coefs[0]
            is_accurate[targets] &= is_good
        sums.degree[:] = smoother.deriv
        if self.rough and relative and smoother.is_gaussian:  # a row's own part may be taken out
            is_accurate &= sums.scaled[0] >= 2 * smoother.peak
        return sums, is_accurate, is_covered

    def _bind(
        self, smoother: JointSmoother, at: Floats, bandwidths: Floats, stretches: Floats | None
    ) -> tuple[Callable[[slice], Callable[..., None]], Indices | slice, int]:
        """Return the compiled routine for any run of targets, its order of rows, and a chunk."""
        by_tree, cost = self._window_plan(smoother, at, bandwidths)
        table, boxes = (self._tiled_table, self.axis.tiles[1:]) if by_tree else (self._table, None)
        spreads, mass = self.axis.spreads, self._total_mass
        run = compile_summation(smoother, table, boxes, bandwidths, spreads, mass).run
        x, size = np.ascontiguousarray(at.T), at.shape[1]
        multiples = np.ones(size) if stretches is None else stretches
        order = self.axis.tiles[0] if by_tree else slice(None)
        return lambda part: partial(run, x[part], multiples[part]), order, chunk_size(size, cost)

    def _takes_pairs(
        self, smoother: JointSmoother, at: Floats, bandwidths: Floats, terms: Terms
    ) -> bool:
        """Return whether the targets are the rows, whose pairs can share a weight to some gain."""
        is_plain = [power for _, power in terms] == [1] and self.algorithm == "auto"
        if not (is_plain and smoother.is_symmetric and np.array_equal(at, self.axis.coordinates)):
            return False
        every_row = replace(self, algorithm="direct")._window_plan(smoother, at, bandwidths)[1]
        return _PAIRED_SHARE * every_row < self._window_plan(smoother, at, bandwidths)[1]

    def _by_pairs(self, smoother: JointSmoother, bandwidths: Floats, terms: Terms) -> Floats:
        n, x = self.axis.size, np.ascontiguousarray(self.axis.coordinates.T)
        settings = bandwidths, self.axis.spreads, self._total_mass
        summation = compile_summation(smoother, self._table, None, *settings)
        count = min(-(-n // chunk_size(n, _PAIR * n)), _MOST_CHUNKS)

        def add_up(part: slice) -> Floats:
            summation.add_pairs(x, part.start, count, terms[0][0], out := np.zeros(n))
            return out

        return np.sum(run_chunks(add_up, count, 1), axis=0)

    def _window_sums(
        self,
        smoother: JointSmoother,
        at: Floats,
        bandwidths: Floats,
        terms: Terms,
        stretches: Floats | None = None,
    ) -> Sums:
        sums = Sums.empty(terms, at.shape[1])
        if stretches is None and self._takes_pairs(smoother, at, bandwidths, terms):
            sums.scaled[0], sums.own[:] = self._by_pairs(smoother, bandwidths, terms), smoother.peak
        elif at.size:
            bound, _, chunk = self._bind(smoother, at, bandwidths, stretches)
            run_chunks(lambda part: sum_part(bound(part), part, sums, terms), at.shape[1], chunk)
        return sums

    def sums(
        self,
        smoother: JointSmoother,
        at: Floats,
        bandwidths: Floats,
        terms: Terms,
        *,
        relative: bool = False,
        stretches: Floats | None = None,
    ) -> Sums:
        """Sum ``column * weight**power`` at each target, a row of `at`; see `Rows.sums`.

        With `relative`, small Gaussian sums are accurate too, not only to 1e-9 of the largest.
        Any `stretches` multiply each target's bandwidths.
        """
        if self._merged and len(at):
            distinct, multiples, codes = _distinct_targets(at, stretches)
            return self._merged.sums(
                smoother, distinct, bandwidths, terms, relative=relative, stretches=multiples
            ).take(codes)
        arranged, found = self.axis.arrange(at), None
        relative |= not smoother.is_gaussian
        if stretches is None or (stretches == 1).any():
            is_fine = relative or any(power > 1 for _, power in terms)
            request = self._request(smoother, bandwidths, is_fine)
            found = self._routed_sums(smoother, arranged, request, terms, relative)
        if found is None:
            return self._window_sums(smoother, arranged, bandwidths, terms, stretches)
        sums = found[0]
        outside, doubtful, multiples = _left_over(*found[1:], stretches)
        sums.put(outside, self.sums(smoother, at[outside], bandwidths, terms, relative=relative))
        exact = self._window_sums(smoother, arranged[:, doubtful], bandwidths, terms, multiples)
        sums.put(doubtful, exact)
        return sums

    def spread(
        self,
        smoother: JointSmoother,
        at: Floats,
        bandwidths: Floats,
        groups: Indices,
        loads: Floats | None = None,
        stretches: Floats | None = None,
    ) -> Floats:
        """Return the weights times the last column, summed by group; see `spread_over`."""
        n_groups = int(groups.max()) + 1
        if len(at) == 0:
            return np.zeros((0 if loads is None else 1, n_groups))
        bound, order, chunk = self._bind(smoother, self.axis.arrange(at), bandwidths, stretches)
        labels = groups[order]
        chunk = chunk if loads is None else max(chunk, len(at) // _MOST_CHUNKS)
        parts = run_chunks(
            lambda part: spread_part(bound(part), part, labels, n_groups, loads)[0], len(at), chunk
        )
        return np.concatenate(parts) if loads is None else np.sum(parts, axis=0)

    def transposed(
        self,
        smoother: JointSmoother,
        at: Floats,
        bandwidths: Floats,
        loads: Floats,
        stretches: Floats | None = None,
    ) -> Floats:
        """Return, at each row, the sum over targets of a local fit's weights times their loads."""
        if self._merged and self.axis.merged and len(at):
            distinct, multiples, codes = _distinct_targets(at, stretches)
            loads = np.bincount(codes, loads)
            total = self._merged.transposed(smoother, distinct, bandwidths, loads, multiples)
            return total[self.axis.merged[1]]
        arranged, rows = self.axis.arrange(at), np.arange(self.axis.size)
        design = self._design(smoother, self._request(smoother, bandwidths, True), arranged, 1)
        if design is None:
            return self._bare.spread(smoother, at, bandwidths, rows, loads, stretches)[0]
        is_covered = design.route.covers(arranged[: self.axis.n_continuous])
        total = np.zeros(rows.size)
        is_accurate = is_covered & (True if stretches is None else stretches == 1)
        for targets, x, level, weights in self._by_level(smoother, design, arranged):
            coefs, is_good = self._polynomials(smoother, level, x, bandwidths)
            coefs *= loads[targets] * is_accurate[targets]
            part = design.route.transposed(x, coefs, polynomial_degree(smoother))
            total += part if weights is None else part * weights
            is_accurate[targets] &= is_good
        outside, doubtful, multiples = _left_over(is_accurate, is_covered, stretches)
        if outside.size:
            total += self.transposed(smoother, at[outside], bandwidths, loads[outside])
        rest = self._bare.spread(
            smoother, at[doubtful], bandwidths, rows, loads[doubtful], multiples
        )
        return total + rest[0]

    @cached_property
    def _bare(self) -> Cloud:
        return self.with_columns([self.columns[MASS], None])


def _dots(coefs: Floats, moments: Floats) -> Floats:
    return moments[0] * coefs[0] if len(coefs) == 1 else np.einsum("ij,ij->j", coefs, moments)


def _distinct_targets(
    at: Floats, stretches: Floats | None
) -> tuple[Floats, Floats | None, Indices]:
    """Return the distinct targets with their stretches, and which of them each target is."""
    if stretches is None:
        distinct, codes = distinct_rows(at)
        return distinct, None, codes
    distinct, codes = distinct_rows(np.column_stack([at, stretches]))
    return distinct[:, :-1], distinct[:, -1].copy(), codes


def _left_over(
    is_accurate: Mask, is_covered: Mask, stretches: Floats | None
) -> tuple[Indices, Indices, Floats | None]:
    """Return the targets that another route may serve, and the rest with their stretches."""
    is_plain = True if stretches is None else stretches == 1
    is_outside = ~is_covered & is_plain
    doubtful = np.flatnonzero(~(is_outside | (is_accurate & is_plain)))
    return np.flatnonzero(is_outside), doubtful, None if stretches is None else stretches[doubtful]
