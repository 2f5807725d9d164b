"""Plots of a regression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Floats
from ..base.curve_estimation import Direction, Limits
from ..base.plots import canvas, curves, marks
from ..base.plots.canvas import ACCENT, DATA
from ..inference.bins import quantile_bins
from ..smoothing.sample import Sample, product
from .estimation import RegressionEstimation
from .varying import plots as varying

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Panel = Callable[["Axes", Any, Direction], None]
# The fewest and the most bins of means; between them, bins and their rows grow alike.
_FEWEST_BINS, _MOST_BINS = 5, 40
_MOST_CROSSES = 1000  # more would hide the rows that count


def rows(ax: Axes, estimation: RegressionEstimation, direction: Direction, y: Floats) -> Limits:
    """Draw a value for each real row that is at hand."""
    part, limits = estimation.marginal(direction), estimation.limits(direction, whole=True)
    of = round(part.nobs) if part.resolution and part.examples.nobs < part.nobs else None
    return marks.data(ax, estimation.variable(direction), part.examples.x, y, limits, of)


def _rejected(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, y: Floats, shown: Limits
) -> dict[str, Artist]:
    """Cross out the rows in view that robust passes gave no weight; return the legend's entry."""
    if (weights := estimation.robust_weights) is None:
        return {}
    x, (low, high) = estimation.marginal(direction).x, estimation.limits(direction, whole=True)
    is_crossed = (weights == 0) & (x >= low) & (x <= high) & (y >= shown[0]) & (y <= shown[1])
    if not 0 < is_crossed.sum() <= _MOST_CROSSES:
        return {}
    x, y = canvas.place(estimation.variable(direction), x[is_crossed]), y[is_crossed]
    return {"rejected": ax.scatter(x, y, s=18, c=ACCENT, marker="x", linewidths=0.8)}


def binned(
    along: Sample, mass: Floats | None, *columns: Floats, most: int = _MOST_BINS
) -> list[Floats]:
    """Return the mass, and the means of x and of some columns, in bins at the quantiles of x."""
    bins = quantile_bins(along, int(np.clip(np.sqrt(along.nobs) * 2 / 3, _FEWEST_BINS, most)))
    totals = np.bincount(bins, mass)
    return [totals, *(np.bincount(bins, product(mass, c)) / totals for c in (along.x, *columns))]


def partial_residuals(
    estimation: RegressionEstimation, direction: Direction
) -> tuple[Floats, Floats | None]:
    """Return the rows about the curve along one variable, and any factors on their weights."""
    key, data = estimation.key(direction), estimation.dataset
    if estimation.is_lone and estimation.is_univariate() and len(data.values) == 2:
        return np.asarray(estimation.samples[0].examples.y), None
    x = data.values[key]
    if estimation.is_univariate(direction.number):
        return estimation.rows_around(estimation.evaluate({key: x}, 0, direction))
    values = estimation.slice_along(direction, whole=True)
    curve = estimation.evaluate(values, 0, direction)
    return estimation.rows_around(np.interp(x, values[key], curve))


def partial(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, alpha: float
) -> Figure:
    """Draw the data, or partial residuals, with the curve along one variable and its band."""
    if estimation.is_coefficient(direction):
        return varying.coefficient(ax, estimation, direction, alpha)
    if direction.number in estimation.codings and estimation.codings[direction.number].is_split:
        return varying.levels(ax, estimation, direction, alpha)
    (y, factors), entries = partial_residuals(estimation, direction), {}
    shown: ArrayLike
    if estimation.is_discrete:
        along = estimation.marginal(direction).examples
        mass, x, shown = binned(along, product(along.mass, factors), y)
        entries["binned means"] = marks.means(ax, estimation.variable(direction), x, shown, mass)
    else:
        shown = rows(ax, estimation, direction, y)
        entries = _rejected(ax, estimation, direction, y, shown)
    (shade, line), visible = curves.curve_with_band(ax, estimation, direction, alpha)
    marks.keep_in_view(ax, shown, visible, slack=0.08)
    name = estimation.response_name + ("" if estimation.is_one_curve else ", all else fixed")
    canvas.label(ax, estimation.variable(direction), name)
    canvas.legend(ax, {"fit": line, curves.band_label(alpha): shade} | entries)
    return canvas.figure_of(ax)


def surface(ax: Axes, estimation: RegressionEstimation, pair: list[Direction]) -> Figure:
    """Draw contours of the fit over two variables."""
    from matplotlib.ticker import MaxNLocator

    x, y, z = curves.surface_grid(
        estimation, pair, lambda at: estimation.evaluate(at, 0, pair[0]), whole=False
    )
    # Corners far from any row extrapolate, and must not set the scale.
    is_plain = estimation.is_lone and estimation.link is None
    shown, tail = (estimation.fit.fitted, 0.005) if is_plain else (z, 0.02)
    levels = MaxNLocator(12).tick_values(*np.nanquantile(shown, [tail, 1 - tail]))
    image = ax.contourf(x, y, z, levels=levels, cmap="YlGnBu", extend="both")
    canvas.colorbar(ax, image, estimation.response_name)
    curves.dots(ax, estimation, pair)
    canvas.label(ax, estimation.variable(pair[0]), canvas.axis_name(estimation.variable(pair[1])))
    return canvas.figure_of(ax)


def overview(
    ax: Axes | Sequence[Axes] | None, estimation: RegressionEstimation, alpha: float
) -> Figure:
    """Draw one curve, a surface for a smooth in two variables, or a panel for each variable."""
    is_pair = len(estimation.keys) == 1 and len(estimation.directions) == 2
    parts = [part for number in estimation.codings for part in estimation.parts(number)]
    directions = estimation.directions + list(filter(estimation.is_coefficient, parts))
    is_surface = is_pair and all(map(estimation.is_continuous, directions))
    count = 1 if is_surface else len(directions)
    axes = canvas.panels(ax, count)
    if is_surface:
        return surface(axes[0], estimation, directions)
    for panel, direction in zip(axes, directions, strict=True):
        partial(panel, estimation, direction, alpha)
    return canvas.figure_of(axes[0])


def _derivative(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, alpha: float
) -> None:
    _, visible = curves.curve_with_band(ax, estimation, direction, alpha, deriv=1)
    ax.axhline(0, color=DATA, linewidth=0.7)
    marks.keep_in_view(ax, visible, 0.0, slack=0.1)
    variable = estimation.variable(direction)
    canvas.label(ax, variable, "slope per day" if variable.is_time else "slope", "Derivative")


def around_zero(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, errors: Floats, name: str
) -> None:
    """Draw residuals of some kind along a variable."""
    _rejected(ax, estimation, direction, errors, rows(ax, estimation, direction, errors))
    ax.axhline(0, color=ACCENT, linewidth=0.9)
    canvas.label(ax, estimation.variable(direction), name, "Residuals")


def residuals(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw y less the fit."""
    around_zero(ax, estimation, direction, estimation.example_errors[0], "residual")


def robustness(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw the weight that robust passes gave each row."""
    weights = estimation.robust_weights
    assert weights is not None
    rows(ax, estimation, direction, weights)
    _rejected(ax, estimation, direction, weights, (0, 1))
    ax.set_ylim(-0.1, 1.05)
    canvas.label(ax, estimation.variable(direction), "weight", "Robustness weights")


def spread(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    """Draw the size of the residuals, and their standard deviation."""
    variable, values = estimation.variable(direction), estimation.slice_along(direction, whole=True)
    x = values[estimation.key(direction)]
    for number in range(len(estimation.keys)):
        typical = estimation.typical_values(number)
        values = {key: np.repeat(value, x.size) for key, value in typical.items()} | values
    rows(ax, estimation, direction, np.abs(estimation.example_errors[0]))
    variance = estimation.inference.error_variance(estimation.positions(values))
    line = marks.line(ax, variable, x, np.sqrt(variance))
    canvas.label(ax, variable, "absolute residual", "Conditional spread")
    canvas.legend(ax, {"standard deviation": line})


def _leverage(ax: Axes, estimation: RegressionEstimation, direction: Direction) -> None:
    rows(ax, estimation, direction, np.log10(estimation.example_errors[1].clip(1e-12)))
    canvas.label(ax, estimation.variable(direction), "log10 leverage", "Leverage")


def diagnostics(
    fig: Figure | None,
    estimation: RegressionEstimation,
    direction: Direction,
    alpha: float,
    panels: Sequence[Panel],
) -> Figure:
    """Draw the fit, slope, some panels of residuals, the bandwidth choice, windows and leverage."""
    has_slope = estimation.is_continuous(direction)
    has_criterion = estimation.is_univariate(direction.number)
    has_windows = has_criterion and estimation.varies(direction.number)
    count = 2 + len(panels) + sum([has_slope, has_criterion, has_windows])
    axes = iter(canvas.grid(fig, count, 4 if count > 6 else 3))
    partial(first := next(axes), estimation, direction, alpha)
    first.set_title("Fit", fontsize="medium")
    if has_slope:
        _derivative(next(axes), estimation, direction, alpha)
    direction = replace(direction, by=None)  # the other panels are of all rows
    for panel in panels:
        panel(next(axes), estimation, direction)
    if has_criterion:
        curves.criterion(next(axes), estimation, direction.number)
    if has_windows:
        curves.windows(next(axes), estimation, direction.number)
    _leverage(next(axes), estimation, direction)
    return canvas.figure_of(first)


def against_parametric(
    estimation: RegressionEstimation, fitted: Floats, ax: Axes, alpha: float
) -> Figure:
    """Draw a parametric fit, given at the rows, and mark where it leaves the band."""
    direction = Direction()
    variable, term = estimation.variable(direction), estimation.fit.smooths[0]
    values, found = curves.default_band(estimation, direction, alpha, 0)
    x = values[estimation.key(direction)]
    # The same smoother, applied to the parametric fit, gives it the same bias as the band's centre.
    errors = estimation.fit.sample.y - estimation.predictor_of(fitted)
    gaps = term.curve(corrected=True).smooth(
        [term.sample.weighted(errors)], estimation.targets(values)
    )
    parametric = (
        estimation.linear_pointwise(estimation.positions(values), 0, direction).corrected - gaps[0]
    )
    parametric = estimation.link.inverse(parametric) if estimation.link else parametric
    shade, line = curves.band(ax, variable, found, x)
    entries = {"fit": line, curves.band_label(alpha): shade}
    entries["parametric fit"] = marks.line(
        ax, variable, x, parametric, color="black", linestyle="--", linewidth=1.1
    )
    is_outside = (parametric < found.lower) | (parametric > found.upper)
    if is_outside.any():
        outside = np.where(is_outside, parametric, np.nan)
        entries["outside the band"] = marks.line(
            ax, variable, x, outside, color=ACCENT, linewidth=2.6, marker=".", markersize=2
        )
    marks.keep_in_view(ax, curves.tame_values(found), parametric, slack=0.05)
    canvas.label(ax, variable, estimation.response_name)
    canvas.legend(ax, entries)
    return canvas.figure_of(ax)
