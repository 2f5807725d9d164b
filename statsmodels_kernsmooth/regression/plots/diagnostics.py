"""Panels that check a regression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._typing import Floats
from ...base.curve_estimation import Direction
from ...base.groups import Groups
from ...base.plots import bandwidths, canvas, comparisons, curves, legends, marks, scatter, view
from ...base.plots.legends import Entries
from ...base.plots.scatter import Rows
from ...base.plots.style import SIMULTANEOUS, Style
from ...base.rates import Rate
from ...smoothing.sample import Sample
from ..estimation import RegressionEstimation
from ..linearised import LinearisedEstimation
from . import fits, rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Panel = Callable[["Axes", Any, Direction], None]


def _fit(ax: Axes, estimation: RegressionEstimation, direction: Direction, style: Style) -> None:
    canvas.title(ax, "Fit")
    fits.draw([ax], Groups.of_one(estimation), [direction], style)


def _derivative(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, style: Style
) -> None:
    style, variable = style.with_band(SIMULTANEOUS), estimation.variable(direction)
    rate = Rate.along(estimation.dataset, estimation.key(direction))
    slope = curves.trace(estimation, direction, style, deriv=1).times(rate.factor)
    curves.draw(ax, variable, {"": slope}, style.pens(ax), style)
    marks.breaks(ax, variable, estimation.settings.breaks)
    marks.reference(ax)
    view.include(ax, 0)
    canvas.label(ax, variable, f"slope{rate.suffix}", "Derivative")


def around_zero(
    ax: Axes,
    estimation: RegressionEstimation,
    direction: Direction,
    errors: Callable[[Rows], Floats],
    name: str,
) -> None:
    """Draw residuals of some kind along a variable."""
    rows.values(ax, estimation, direction, errors, cross=True)
    marks.reference(ax)
    canvas.label(ax, estimation.variable(direction), name, "Residuals")


def residuals(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw y less the fit."""
    around_zero(ax, estimation, direction, rows.real_errors(estimation).__getitem__, "residual")


def normality(ax: Axes, estimation: RegressionEstimation, _: Direction) -> None:
    """Draw the residuals' quantiles, in units of a scale that outliers do not inflate."""
    errors = rows.real_errors(estimation)
    errors = errors[scatter.some_rows(errors.size, scatter.ENOUGH_ROWS)]
    errors = errors[np.isfinite(errors)]
    scale = Sample(errors).scale if errors.size else 0.0
    comparisons.against_normal(ax, errors / (scale or 1), "residual / robust scale")


def robustness(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw the weight that robust passes gave each row."""
    weights = estimation.robust_weights
    assert weights is not None
    rows.values(ax, estimation, direction, weights.__getitem__, cross=True)
    view.include(ax, [0, 1])
    canvas.label(ax, estimation.variable(direction), "weight", "Robustness weights")


def spread(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw the size of the residuals, and their standard deviation."""
    variable, values = estimation.variable(direction), estimation.slice_along(direction, whole=True)
    x = values[estimation.key(direction)]
    for number in range(len(estimation.keys)):
        typical = estimation.typical_values(number)
        values = {key: np.repeat(value, x.size) for key, value in typical.items()} | values
    rows.values(ax, estimation, direction, lambda some: np.abs(rows.real_errors(estimation)[some]))
    variance = estimation.error_variance(estimation.positions(values))
    line = marks.line(ax, variable, x, np.sqrt(variance))
    canvas.label(ax, variable, "absolute residual", "Conditional spread")
    legends.draw(ax, Entries([("standard deviation", line)]))


def _leverage(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    leverage, real = estimation.example_errors[1], estimation.on_examples
    if estimation.dataset.condensed and isinstance(real, LinearisedEstimation):
        # A row pulls on a likelihood in proportion to its working weight.
        fitted = real.y - rows.real_errors(estimation)
        own = real.linearise(real.predictor_of(fitted)).factors
        leverage = leverage if own is None else leverage * own / real.samples[0].mean(own)
    rows.values(ax, estimation, direction, lambda some: np.log10(leverage[some].clip(1e-12)))
    canvas.label(ax, estimation.variable(direction), "log10 leverage", "Leverage")


def _check(panel: Panel, estimation: RegressionEstimation, direction: Direction, ax: Axes) -> None:
    panel(ax, estimation, direction)


def panels(
    estimation: RegressionEstimation,
    direction: Direction,
    style: Style,
    checks: Sequence[Panel],
    *,
    brief: bool,
) -> list[canvas.Panel]:
    """Return the fit and its residuals' checks; unless `brief`, slope, windows and leverage."""
    whole = replace(direction, by=None)  # residuals and windows are those of all rows
    fit = partial(_fit, estimation=estimation, direction=direction, style=style)
    found: list[canvas.Panel] = [fit]
    found += [partial(_check, check, estimation, whole) for check in checks]
    if brief:
        return found
    if estimation.is_continuous(direction):
        found.insert(1, partial(_derivative, **fit.keywords))
    if estimation.is_univariate(whole.number):
        found.append(lambda ax: bandwidths.criterion(ax, estimation, whole.number))
        if estimation.varies(whole.number):
            found.append(lambda ax: bandwidths.windows(ax, estimation, whole.number))
    return [*found, lambda ax: _leverage(ax, estimation, whole)]
