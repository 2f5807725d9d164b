"""Marginal effects: how the fit moves with each source variable, averaged over the rows."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np
from pandas.api.types import is_list_like

from .._caching import cached_property
from .._typing import Floats
from ..base.curve_estimation import Direction, Values
from ..engine import serial_blas
from ..inputs.columns import refusal
from ..inputs.families import offset_of
from ..inputs.sources import Sources
from ..smoothing.curve import unmoved
from ..smoothing.regressors import Regressors
from ..smoothing.sample import Sample, product
from .effects import Effect, level_change, linear_effect
from .estimation import RegressionEstimation
from .parameters import contrasts, is_designed, smooth_effect
from .terms.absorbed import Absorbed
from .varying.effects import multiplier_effect

METHODS = ("dydx", "eyex", "dyex", "eydx")
# Each point costs a pass over the rows for each variable.
MOST_POINTS = 200


def _total(effects: list[Effect]) -> Effect:
    return reduce(operator.add, effects)


@dataclass(frozen=True, eq=False)
class _Outcome:
    """The fit, or its log, at one position for each row, as a function of the sum of the terms."""

    estimation: RegressionEstimation
    values: Values
    is_log: bool

    @property
    def is_linear(self) -> bool:
        return self.estimation.link is None and not self.is_log

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The outcome, and its first and second derivatives."""
        estimation, link = self.estimation, self.estimation.link
        fit, own, design = estimation.fit, estimation.dataset.values, estimation.dataset.design
        moved = {key for key in own if self.values.get(key) is not own[key]}
        if not moved:
            total = fit.fitted
        elif moved <= set(design.linear_keys) - {k for s in design.smooths for k in s.keys + s.by}:
            change = estimation.linear_terms(self.values).plus(estimation.linear, -1)
            total = fit.fitted + change.combined(fit.linear.coefs)
        else:
            total = fit.predict(estimation.positions(self.values))[0]
        total = total if (offset := offset_of(self.values)) is None else total + offset
        mean, slope, bend = total, np.ones(total.size), np.zeros(total.size)
        if link is not None:
            mean, slope, bend = link.inverse(total), link.slope(total), link.curvature(total)
        if not self.is_log:
            return mean, slope, bend
        if np.nanmin(mean) <= 0 <= np.nanmax(mean):
            raise ValueError(
                "The fit reaches zero, so it has no relative changes. Use method='dydx' or 'dyex', "
                "or a family with the Log link."
            )
        return np.log(np.abs(mean)), slope / mean, bend / mean - (slope / mean) ** 2

    def error(self, factors: Floats, direction: Direction | None = None) -> Effect:
        """Return what the error in the sum of the terms adds to its mean times these factors."""
        estimation, fit, rows = self.estimation, self.estimation.fit, self.estimation.samples[0]
        factors, numbers = np.nan_to_num(factors), range(len(estimation.keys))
        directions = [
            direction if direction and direction.number == j else Direction(j) for j in numbers
        ]
        parts = [smooth_effect(estimation, d, self.values, unmoved, factors) for d in directions]
        if len(estimation.linear):
            columns = estimation.linear_terms(self.values).shifted(fit.linear.means)
            parts.append(linear_effect(fit, rows, columns, factors))
        if isinstance(fit.linear, Absorbed):
            loads = rows.weighted(factors) / fit.sample.weighted(np.full(factors.size, rows.nobs))
            parts.append(Effect(0.0, 0 * fit.linear.coefs, fit.linear.influence_on_effects(loads)))
        # Each smooth carries the error of the mean, which belongs in the sum only once.
        repeated = np.full(factors.size, (1 - len(directions)) * rows.mean(factors) / rows.nobs)
        return _total(parts).error + Effect(0.0, 0 * fit.linear.coefs, repeated)


def _column_change(
    estimation: RegressionEstimation, values: Values, key: str, ends: tuple[Floats, Floats]
) -> Regressors:
    """Return how the linear columns differ between two values of an input."""
    is_same = all(len(term) == 1 for term in estimation.dataset.design.linear if key in term)
    if is_same and len(ends[0]) == 1:
        values = {name: column[:1] for name, column in values.items()}
    shape = values[key].shape
    high, low = (estimation.linear_terms(values | {key: np.broadcast_to(e, shape)}) for e in ends)
    return high.plus(low, -1)


def _slope(outcome: _Outcome, sources: Sources, name: str, per: Floats | None) -> Effect:
    """Return the mean derivative in a source variable, each row's times `per`."""
    estimation, values = outcome.estimation, outcome.values
    design, rows = estimation.dataset.design, estimation.samples[0]
    factors = per if outcome.is_linear else product(per, outcome.derivatives[1])
    parts, designed = [], []
    for direction in estimation.directions:
        key = estimation.key(direction)
        if estimation.is_continuous(direction) and name in sources.names(key):
            loads = product(factors, sources.slopes(key, name))
            parts.append(smooth_effect(estimation, direction, values, None, loads))
            designed.append(
                is_designed(estimation, direction) and values[key] is estimation.dataset.values[key]
            )
    for number, coding in estimation.codings.items():
        for place, column in enumerate(coding.columns):
            if column.position is None and name in sources.names(column.key):
                x, loads = (
                    values[coding.smooth.keys[0]],
                    product(factors, sources.slopes(column.key, name)),
                )
                parts.append(multiplier_effect(estimation, number, place, x, loads))
    for key in design.linear_keys:
        if not design.inputs[key].variable.is_factor and name in sources.names(key):
            step = np.ones(1) if (slopes := sources.slopes(key, name)) is None else slopes
            change = _column_change(estimation, values, key, (step, 0 * step))
            parts.append(linear_effect(estimation.fit, rows, change, factors))
    effect = _total(parts)
    if not outcome.is_linear:
        _, slope, bend = outcome.derivatives
        effect += outcome.error(
            effect.by_row * np.divide(bend, slope, out=0 * bend, where=slope != 0)
        )
    return replace(effect, variation=None) if any(designed) else effect


def _at_level(outcome: _Outcome, key: str, level: float) -> Effect:
    """Return the mean outcome if all rows had one level of a factor."""
    estimation, rows = outcome.estimation, outcome.estimation.samples[0]
    moved = replace(outcome, values=outcome.values | {key: np.full(len(rows.x), level)})
    direction = next((d for d in estimation.directions if estimation.key(d) == key), None)
    heights, slopes, _ = moved.derivatives
    mean = rows.mean(heights)
    plain = Effect(mean, 0 * estimation.fit.linear.coefs, variation=heights - mean)
    return plain + moved.error(slopes, direction)


def _contrasts(outcome: _Outcome, key: str) -> Iterator[tuple[str, Effect]]:
    """Yield the mean change from a factor's first level to each other."""
    pairs = contrasts(outcome.estimation.dataset.design.inputs[key].variable)
    at_first = cache(partial(_at_level, outcome, key))
    for suffix, (level, first) in pairs.items():
        if outcome.is_linear:
            yield key + suffix, _linear_contrast(outcome, key, (level, first))
        else:
            yield key + suffix, _at_level(outcome, key, level) + -at_first(first)


def _linear_contrast(outcome: _Outcome, key: str, levels: tuple[float, float]) -> Effect:
    estimation, values, rows = outcome.estimation, outcome.values, outcome.estimation.samples[0]
    directions = [d for d in estimation.directions if estimation.key(d) == key]
    parts = [
        smooth_effect(estimation, d, values, level_change(d.along, *levels)) for d in directions
    ]
    parts += [
        multiplier_effect(estimation, number, place, values[coding.smooth.keys[0]])
        for number, coding in estimation.codings.items()
        for place, column in enumerate(coding.columns)
        if (column.key, column.position) == (key, levels[0])
    ]
    if key in estimation.dataset.design.linear_keys:
        ends = np.array(levels[:1]), np.array(levels[1:])
        parts.append(
            linear_effect(estimation.fit, rows, _column_change(estimation, values, key, ends))
        )
    return _total(parts)


def _effects(
    estimation: RegressionEstimation, sources: Sources, method: str
) -> Iterator[tuple[str, Effect]]:
    design, outcome = (
        estimation.dataset.design,
        _Outcome(estimation, sources.values, "ey" in method),
    )
    seen = set()
    for key in design.predictors:
        variable = design.inputs[key].variable
        if variable.is_factor:
            yield from _contrasts(outcome, key)
        elif key in sources.chained or sources.values[key].ndim == 1:
            if "ex" in method and variable.kind == "date":
                raise ValueError(f"{variable.name} holds dates, which have no relative changes.")
            if "ex" in method and variable.period:
                raise ValueError(f"{variable.name} is periodic, so it has no relative changes.")
            for name in (name for name in sources.names(key) if name not in seen):
                seen.add(name)
                own = sources.columns[name] if key in sources.chained else sources.values[key]
                yield name, _slope(outcome, sources, name, own if "ex" in method else None)


def _centred(estimation: RegressionEstimation, sources: Sources, at: str) -> Sources:
    """Set each continuous variable to its mean or median; factors keep their rows."""
    design, rows = estimation.dataset.design, estimation.samples[0]

    def centre(column: Floats) -> float:
        return rows.mean(column) if at == "mean" else Sample(column, **rows.row_options).median

    others = {
        key: np.array([centre(sources.values[key])])
        for key in design.predictors
        if not (design.inputs[key].variable.is_factor or key in sources.chained)
        and sources.values[key].ndim == 1
    }
    return sources.holding({name: centre(c) for name, c in sources.columns.items()}, others)


def _points(atexog: Mapping[str, object]) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield each combination of the values, with the suffix that tells it from the others."""
    lists = {name: list(value) for name, value in atexog.items() if is_list_like(value)}  # type: ignore[call-overload]
    if not 0 < math.prod(map(len, lists.values())) <= MOST_POINTS:
        raise ValueError(f"atexog must give from 1 to {MOST_POINTS} combinations of values.")
    for values in itertools.product(*lists.values()):
        point = dict(zip(lists, values, strict=True))
        shown = [f"{n}={v:g}" if isinstance(v, float) else f"{n}={v}" for n, v in point.items()]
        yield " at " * bool(shown) + ", ".join(shown), dict(atexog) | point


@serial_blas
def marginal_effects(
    estimation: RegressionEstimation, at: str, method: str, atexog: Mapping[str, object]
) -> dict[str, Effect]:
    """Return each variable's effect at each point that `atexog` lists."""
    design = estimation.dataset.design
    if estimation.dataset.condensed and design.linear:
        linear = [design.inputs[key] for key in design.linear_keys]
        is_plain = all(s.expression.is_column or s.variable.is_factor for s in linear)
        if method != "dydx" or not is_plain or max(map(len, design.linear)) > 1:
            raise refusal("An effect that differs between the rows of the linear terms")
    base, by_variable = Sources.of(estimation.dataset), dict[str, dict[str, Effect]]()
    base = base if at == "overall" else _centred(estimation, base, at)
    for suffix, point in _points(atexog):
        inputs, sources = estimation.dataset.design.read_some(point), base
        if point:
            columns = {n: float(v) for n, v in point.items() if n in base.columns}  # type: ignore[arg-type]
            sources = base.holding(columns, inputs)
        for name, effect in _effects(estimation, sources, method):
            by_variable.setdefault(name, {})[name + suffix] = effect
    return {name: effect for found in by_variable.values() for name, effect in found.items()}
