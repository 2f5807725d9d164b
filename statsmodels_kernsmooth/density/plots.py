"""Plots of a density."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..base.curve_estimation import Direction
from ..base.plots import canvas, curves, marks
from ..base.plots.canvas import ACCENT, CURVE, DATA
from .estimation import DensityEstimation

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ENCLOSED = np.array([0.95, 0.75, 0.5, 0.25])
# This many draws give each contour's probability with a standard error below 0.004.
_CONTOUR_DRAWS = 20000
# More ticks than this merge into a bar.
_MOST_TICKS = 1000


def density_name(estimation: DensityEstimation) -> str:
    """Return the label of the vertical axis."""
    if estimation.settings.kernels[0].signed:
        return "estimate (signed, not a density)"
    variables = estimation.variables()
    if all(variable.is_factor for variable in variables):
        return "probability"
    return "density per day" if variables[0].is_time else "density"


def _floor_at_zero(ax: Axes, estimation: DensityEstimation) -> None:
    if not estimation.settings.kernels[0].signed:
        ax.set_ylim(bottom=0)


def _point_masses(ax: Axes, estimation: DensityEstimation) -> dict[str, Artist]:
    """Draw an arrow at each point mass, with its probability; return the legend's entry."""
    mixture, variable = estimation.mixture, estimation.variable(Direction())
    if not mixture.values.size:
        return {}
    # A probability has no height on a density's axis, so the arrows only compare with each other.
    x = canvas.place(variable, mixture.values)
    heights = 0.3 + 0.6 * mixture.probabilities / mixture.probabilities.max()
    transform = ax.get_xaxis_transform()
    ax.vlines(x, 0, heights, linewidth=1.2, color=ACCENT, transform=transform)
    for place, height, p in zip(x, heights, mixture.probabilities, strict=True):
        ax.text(
            place, height, f"  {p:.1%}", size="small", va="center", c=ACCENT, transform=transform
        )
    (tips,) = ax.plot(
        x, heights, "^", markersize=5, scaley=False, color=ACCENT, transform=transform
    )
    return {"point mass": tips}


def curve(ax: Axes, estimation: DensityEstimation, alpha: float) -> None:
    """Draw a density in one variable, with its band and a tick for each row."""
    direction = Direction()
    variable, sample = estimation.variable(direction), estimation.marginal(direction)
    (shade, line), _ = curves.curve_with_band(ax, estimation, direction, alpha)
    (low, high), x = estimation.limits(direction, whole=True), sample.examples.x
    if x.size <= _MOST_TICKS and not variable.is_factor:
        ticks = canvas.place(variable, x[(x >= low) & (x <= high)])
        ax.vlines(
            ticks, 0, 0.025, transform=ax.get_xaxis_transform(), color=DATA, lw=0.5, alpha=0.7
        )
    is_hidden = (sample.x < low) | (sample.x > high)
    hidden = is_hidden if sample.counts is None else sample.counts[is_hidden]
    marks.note_hidden(ax, round(hidden.sum()))
    _floor_at_zero(ax, estimation)
    canvas.label(ax, variable, density_name(estimation))
    entries = {"estimate": line, curves.band_label(alpha): shade}
    canvas.legend(ax, entries | _point_masses(ax, estimation))


def contours(ax: Axes, estimation: DensityEstimation) -> None:
    """Draw contours of a joint density, labelled by the probability that they enclose."""
    pair = estimation.directions
    *grid, heights = curves.surface_grid(
        estimation, pair, lambda v: estimation.evaluate(v, 0, pair[0]), whole=True
    )
    draws = estimation.density.draw(_CONTOUR_DRAWS, np.random.default_rng(0))
    levels = np.quantile(estimation.density.pdf(draws), 1 - _ENCLOSED)
    labels = {level: f"{share:.0%}" for level, share in zip(levels, _ENCLOSED, strict=True)}
    lines = ax.contour(*grid, heights, levels=sorted(labels), colors=CURVE, linewidths=1.2)
    ax.clabel(lines, fmt=labels, fontsize="small")
    curves.dots(ax, estimation, pair)
    canvas.label(ax, estimation.variable(pair[0]), canvas.axis_name(estimation.variable(pair[1])))


def by_level(ax: Axes, estimation: DensityEstimation, along: Direction, factor: Direction) -> None:
    """Draw a joint density along one variable, for each level of a factor."""
    values, variable = estimation.slice_along(along, whole=True), estimation.variable(factor)
    x, entries = values[estimation.key(along)], {}
    assert variable.levels is not None and variable.positions is not None
    for k, level in enumerate(variable.levels):
        values[estimation.key(factor)] = np.full(x.size, variable.positions[k])
        heights = estimation.evaluate(values, 0, along)
        entries[str(level)] = marks.line(ax, estimation.variable(along), x, heights, color=f"C{k}")
    canvas.label(ax, estimation.variable(along), f"joint {density_name(estimation)}")
    canvas.legend(ax, entries, variable.name)


def overview(ax: Axes, estimation: DensityEstimation, alpha: float) -> Figure:
    """Draw a density in one or two variables; in more, the margin of the first two."""
    directions = sorted(estimation.directions, key=lambda d: not estimation.is_continuous(d))
    if len(directions) > 2:
        return overview(ax, estimation.margin([d.along for d in directions[:2]]), alpha)
    if len(directions) == 1:
        curve(ax, estimation, alpha)
    elif estimation.is_continuous(directions[1]):
        contours(ax, estimation)
    else:
        by_level(ax, estimation, *directions)
    return canvas.figure_of(ax)


def _histogram(ax: Axes, estimation: DensityEstimation) -> None:
    direction = Direction()
    variable, sample = estimation.variable(direction), estimation.marginal(direction)
    low, high = estimation.limits(direction, whole=True)
    count = int(np.clip((high - low) / estimation.length(direction), 10, 100))
    piles = estimation.rows.piles
    smoothed = sample.weighted(1.0 - piles.is_point_mass(sample.x))
    mass, edges = np.histogram(sample.x, count, (low, high), weights=smoothed)
    heights = np.append(mass / (sample.nobs * np.diff(edges)), 0)
    places = canvas.place(variable, edges)
    bars = ax.fill_between(places, heights, step="post", color="#d4d4d4", linewidth=0)
    x = estimation.slice_along(direction, whole=True)[estimation.key(direction)]
    line = marks.line(ax, variable, x, estimation.density.pdf(x))
    _floor_at_zero(ax, estimation)
    canvas.label(ax, variable, density_name(estimation), "Estimate and histogram")
    entries = {"estimate": line, "histogram": bars} | _point_masses(ax, estimation)
    if piles.heaps.size:
        figures = np.unique(piles.heaps[(piles.heaps >= low) & (piles.heaps <= high)])
        x, y = canvas.place(variable, figures), np.zeros(figures.size)
        (entries["heaps, spread out"],) = ax.plot(x, y, "o", color=ACCENT, ms=3, clip_on=False)
    canvas.legend(ax, entries)


def _distribution_function(ax: Axes, estimation: DensityEstimation) -> None:
    direction = Direction()
    variable, sample = estimation.variable(direction), estimation.marginal(direction)
    x = np.linspace(*estimation.limits(direction, whole=True), 600)
    below = np.cumsum(sample.axis.totals(np.nextafter(x, np.inf), sample.mass))[:-1] / sample.nobs
    steps = marks.line(ax, variable, x, below, color=ACCENT, linewidth=0.9, drawstyle="steps-post")
    line = marks.line(ax, variable, x, estimation.density.cdf(x))
    canvas.label(ax, variable, "probability", "Distribution function")
    canvas.legend(ax, {"estimate": line, "empirical": steps})


def diagnostics(fig: Figure | None, estimation: DensityEstimation) -> Figure:
    """Draw checks of a density in one variable, or of each margin of a joint one."""
    if not estimation.is_univariate():
        margins = [estimation.margin([direction.along]) for direction in estimation.directions]
        axes = canvas.grid(fig, len(margins), 3)
        for ax, margin in zip(axes, margins, strict=True):
            _histogram(ax, margin) if margin.is_univariate() else curve(ax, margin, 0.05)
        return canvas.figure_of(axes[0])
    axes = canvas.grid(fig, 5, 3) if estimation.varies() else canvas.grid(fig, 4, 2)
    _histogram(axes[0], estimation)
    _distribution_function(axes[1], estimation)
    curves.family(axes[2], estimation, Direction(), np.array([0.5, 1, 2]), density_name(estimation))
    curves.criterion(axes[3], estimation)
    if estimation.varies():
        curves.windows(axes[4], estimation)
    return canvas.figure_of(axes[0])
