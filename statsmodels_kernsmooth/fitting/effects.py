"""Name a regression's coefficients and marginal effects."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..engine import serial_blas
from ..inference.effects import Effect, average_effect, level_change, linear_effect, point_effect
from .curves import Direction, Values
from .regression import RegressionEstimation


def _at_level(values: Values, key: str, position: float) -> Values:
    return values | {key: np.full(len(values[key]), position)}


def _smooth_effects(
    estimation: RegressionEstimation, direction: Direction, values: Values, *, averaged: bool
) -> Iterator[tuple[str, Effect]]:
    """Yield a variable's derivative, or its contrasts, each with the suffix of its name."""
    number, variable = direction.number, estimation.variable(direction)
    is_sample = all(
        values[key] is estimation.dataset.values[key] for key in estimation.keys[number]
    )
    at = estimation.samples[number].x if is_sample else estimation.targets(values, number)
    effect = partial(
        average_effect if averaged else point_effect,
        estimation.inference,
        number,
        direction.along,
        at,
    )
    if variable.levels is None or variable.positions is None:
        yield "", effect(None)
        return
    for level, position in zip(variable.levels[1:], variable.positions[1:], strict=True):
        yield f"[T.{level}]", effect(level_change(direction.along, position, variable.positions[0]))


@serial_blas
def parameters(estimation: RegressionEstimation) -> dict[str, Effect]:
    """Return the linear coefficients, then each smooth variable's average effect."""
    names, design = estimation.linear[1], estimation.dataset.design
    changes = zip(names, np.eye(len(names)), strict=True)
    effects = {name: linear_effect(estimation.inference, change) for name, change in changes}
    for direction in estimation.directions:
        smooth = design.smooths[direction.number]
        name = design.label(smooth) + (
            f"[{estimation.key(direction)}]" if len(smooth.keys) > 1 else ""
        )
        for suffix, effect in _smooth_effects(
            estimation, direction, estimation.dataset.values, averaged=True
        ):
            effects[name + suffix] = effect
    return effects


def _linear_effects(
    estimation: RegressionEstimation, key: str, values: Values
) -> Iterator[tuple[str, Effect]]:
    """Yield the effect of one more unit of a linear input, or of each of its levels."""
    design = estimation.dataset.design
    variable = design.inputs[key].variable
    if all(len(term) == 1 for term in design.linear if key in term):
        values = {name: column[:1] for name, column in values.items()}  # the same in every row
    if variable.levels is None or variable.positions is None:
        suffixes, positions = [""], np.array([0.0, 1.0])
    else:
        suffixes, positions = [f"[T.{level}]" for level in variable.levels[1:]], variable.positions
    base = design.linear_matrix(_at_level(values, key, positions[0]))[0]
    for suffix, position in zip(suffixes, positions[1:], strict=True):
        change = design.linear_matrix(_at_level(values, key, position))[0] - base
        yield (
            suffix,
            linear_effect(estimation.inference, change[:, 0] if change.shape[1] == 1 else change),
        )


@serial_blas
def marginal_effects(estimation: RegressionEstimation, fixed: Values) -> dict[str, Effect]:
    """Return each variable's effect, averaged over the rows with some inputs set to `fixed`."""
    data = estimation.dataset
    effects: dict[str, Effect] = {}
    everywhere = data.values | {
        key: np.repeat(value, data.size, axis=0) for key, value in fixed.items()
    }
    for direction in estimation.directions:
        is_point = set(estimation.keys[direction.number]) <= set(fixed)
        found = _smooth_effects(
            estimation, direction, fixed if is_point else everywhere, averaged=not is_point
        )
        effects |= {estimation.key(direction) + suffix: effect for suffix, effect in found}
    for key in data.design.linear_keys:
        if data.values[key].ndim > 1:
            continue  # a basis such as bs(z) has no one unit
        for suffix, effect in _linear_effects(estimation, key, everywhere):
            name = key + suffix
            effects[name] = effects[name] + effect if name in effects else effect
    return effects


def central_values(estimation: RegressionEstimation, centre: str) -> Values:
    """Return the mean or median of each continuous input; factors keep their rows."""
    data, values = estimation.dataset, {}
    for key in data.design.predictors:
        if not data.design.inputs[key].variable.is_factor and data.values[key].ndim == 1:
            sample = estimation.make_sample([key])
            values[key] = (
                np.array([sample.mean(sample.x)]) if centre == "mean" else sample.quantile([0.5])
            )
    return values
