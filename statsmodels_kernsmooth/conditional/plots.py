"""Plots of a conditional density."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._typing import Floats
from ..base.curve_estimation import Direction
from ..base.plots import canvas, curves, legends, marks, scatter
from ..base.plots.comparisons import calibration
from ..base.plots.curves import Trace
from ..base.plots.legends import Entries
from ..base.plots.style import Style
from ..tables import label_text
from .estimation import ConditionalEstimation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each point of a curve takes a root search, and each row of the calibration a sum over all rows.
_CURVE_POINTS, _CALIBRATION_ROWS = 60, 2000


def _rows(
    ax: Axes, estimation: ConditionalEstimation, direction: Direction, y: Floats, style: Style
) -> Entries:
    """Draw the rows, or their bins, along one condition."""
    along, variable = estimation.marginal(direction), estimation.variable(direction)
    if style.shows_rows:
        most = scatter.most_rows(variable)
        rows, limits = scatter.some_rows(y.size, most), estimation.limits(direction, whole=True)
        _, shown = scatter.rows(ax, variable, along.x[rows], y[rows], limits)
        scatter.note_shown(ax, shown, y.size, is_sample=y.size > most)
    if not style.bins:
        return Entries()
    found = scatter.binned(along, y, style.bins, quantiles=style.quantiles)
    scatter.bins(ax, variable, *found)
    return Entries(others={"binned quantiles": scatter.bin_key()})


def quantile_curves(
    ax: Axes, estimation: ConditionalEstimation, direction: Direction, style: Style
) -> Figure:
    """Draw the style's quantiles, or each level's probability, along one condition."""
    response, variable = estimation.variables()[0], estimation.variable(direction)
    values, style = estimation.slice_along(direction), style.without_band("A conditional density")
    x, y = values[estimation.key(direction)], estimation.marginal(Direction()).x
    step = 1 if variable.is_factor else x.size // _CURVE_POINTS + 1
    x, conditions = x[::step], estimation.targets(values)[::step, 1:]
    suffix = ", all else fixed" if len(estimation.directions) > 2 else ""
    if response.levels is not None and response.positions is not None:
        names = list(map(label_text, response.levels))
        pens, shares = style.pens(ax, names), estimation.fit.probabilities(conditions)
        traces = {name: Trace(x, p) for name, p in zip(names, shares, strict=True)}
        entries = curves.draw(ax, variable, traces, pens, style)
        if style.bins:
            along = estimation.marginal(direction)
            for position, pen in zip(response.positions, pens, strict=True):
                found = scatter.binned(along, 1.0 * (y == position), style.bins)
                scatter.bins(ax, variable, *found, pen["color"])
            entries.others["binned shares"] = scatter.bin_key()
        entries.title = response.name
        canvas.label(ax, variable, f"probability{suffix}")
        legends.draw(ax, entries)
        return canvas.figure_of(ax)
    entries, (pen,) = _rows(ax, estimation, direction, y, style), style.pens(ax)
    levels, count = style.quantiles, len(style.quantiles)
    heights = estimation.fit.ppf(np.repeat(levels, x.size), np.tile(conditions, (count, 1)))
    lines = dict(zip(levels, heights.reshape(count, x.size), strict=True))
    line = marks.fan(ax, variable, x, lines, pen, shade=True)
    entries.curves += [(style.label, line)] if style.label else []
    # A date is drawn in the days that encode it.
    unit = " (days)" if response.is_time else ""
    canvas.label(ax, variable, f"{response.name}{unit}{suffix}")
    legends.draw(ax, entries)
    marks.Ends(variable, x, lines, pen["color"]).name(ax)
    return canvas.figure_of(ax)


def diagnostics(fig: Figure | None, estimation: ConditionalEstimation) -> Figure:
    """Draw quantile curves along each condition, and how often rows fall below each quantile."""
    conditions, has_quantiles = estimation.directions[1:], estimation.is_continuous(Direction())
    axes = canvas.grid(fig, len(conditions) + int(has_quantiles))
    for ax, direction in zip(axes, conditions, strict=False):
        quantile_curves(ax, estimation, direction, Style(quantiles=(0.1, 0.5, 0.9)))
    if has_quantiles:
        rows = slice(None, None, estimation.dataset.size // _CALIBRATION_ROWS + 1)
        x, mass = estimation.sample.x[rows], estimation.sample.mass
        ranks, levels = estimation.fit.cdf(x[:, 0], x[:, 1:]), np.linspace(0.05, 0.95, 19)
        weights = None if mass is None else mass[rows]
        below = np.average(ranks <= levels[:, None], axis=1, weights=weights)
        calibration(axes[-1], levels, below, ("quantile", "share of rows below it"))
    return canvas.figure_of(axes[0])
