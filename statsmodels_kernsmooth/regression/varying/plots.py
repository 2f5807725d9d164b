"""Plots of a varying coefficient, and of the curves of a factor's levels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._typing import Floats, Mask
from ...base.curve_estimation import Direction, Limits
from ...base.plots import canvas, comparisons, curves, marks
from ...base.plots.canvas import ACCENT, DATA
from ...base.reporting import positions
from ..estimation import RegressionEstimation

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The histogram takes this share of the panel's height, and the legend this much at the top.
_HISTOGRAM_SHARE, _LEGEND_SHARE = 0.16, 0.14
# The fewest and the most bars; between them, bars and their rows grow alike.
_BARS = (10, 60)


def _edges(x: Floats, limits: Limits) -> Floats:
    """Return even bins, each around a whole number of values if those lie on a grid."""
    (low, high), count = limits, int(np.clip(np.sqrt(x.size), *_BARS))
    values = np.unique(x[(x >= low) & (x <= high)])
    steps = np.diff(values)
    if not 0 < steps.size < x.size / 2 or steps.min() < (high - low) / (4 * _BARS[1]):
        return np.linspace(low, high, count + 1)
    width = steps.min() * np.ceil((high - low) / steps.min() / _BARS[1])
    return np.arange(values[0] - steps.min() / 2, high + width, width)


def _groups(estimation: RegressionEstimation, direction: Direction) -> dict[str, Mask]:
    """Return the two groups that a coefficient compares, by name, if it has them."""
    coding = estimation.codings[direction.number]
    place = coding.place(str(direction.by))
    key, groups = coding.columns[place].key, estimation.groups(direction.number, place)
    variable, values = (
        estimation.dataset.design.inputs[key].variable,
        estimation.dataset.values[key],
    )
    shown = variable.decode(np.array([values[rows.argmax()] for rows in groups]))
    labels = [str(v) if variable.is_factor else f"{v:.12g}" for v in shown]
    return {f"{variable.name} = {text}": rows for text, rows in zip(labels, groups, strict=True)}


def _histogram(
    ax: Axes, estimation: RegressionEstimation, direction: Direction
) -> dict[str, Artist]:
    """Draw the distribution of x along the foot of the axes, with the treated rows lowest."""
    sample, variable = estimation.samples[direction.number], estimation.variable(direction)
    edges = _edges(sample.x, estimation.limits(Direction(direction.number), whole=True))
    mass = sample.weighted(np.ones(sample.x.size))
    groups = _groups(estimation, direction) or {f"distribution of {variable.name}": mass > 0}
    counts = [np.histogram(sample.x, edges, weights=mass * rows)[0] for rows in groups.values()]
    tops = np.cumsum(counts[::-1], axis=0)[::-1]
    tops *= _HISTOGRAM_SHARE / tops.max()
    tops = np.pad(tops, [(0, 0), (0, 1)], "edge")  # a step needs a height at its last edge too
    x, entries = canvas.place(variable, edges), dict[str, "Artist"]()
    bottoms, frame = [*tops[1:], 0 * tops[0]], ax.get_xaxis_transform()
    for name, top, bottom, color in zip(groups, tops, bottoms, (DATA, ACCENT), strict=False):
        entries[name] = ax.fill_between(
            x, bottom, top, step="post", color=color, alpha=0.4, linewidth=0, transform=frame
        )
    return entries


def _make_room(ax: Axes, low: float, high: float) -> None:
    """Keep the view between these values clear of the histogram and the legend."""
    span = (high - low) / (1 - _HISTOGRAM_SHARE - _LEGEND_SHARE)
    ax.set_ylim(low - _HISTOGRAM_SHARE * span, high + _LEGEND_SHARE * span)


def coefficient(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, alpha: float
) -> Figure:
    """Draw a coefficient in its band, over a zero line and the distribution of x."""
    (shade, line), visible = curves.curve_with_band(ax, estimation, direction, alpha)
    ax.axhline(0, color="black", linewidth=0.7)
    marks.keep_in_view(ax, visible, 0.0, slack=0.08)
    view = ax.get_ylim()
    entries = {"estimate": line, curves.band_label(alpha): shade}
    entries |= _histogram(ax, estimation, direction)
    _make_room(ax, *view)
    canvas.label(ax, estimation.variable(direction), estimation.curve_name(direction))
    canvas.legend(ax, entries, loc="upper center", ncols=2)
    legend = ax.get_legend()
    assert legend is not None
    legend.set_frame_on(True)  # a band may flare behind it
    legend.get_frame().set_linewidth(0)
    return canvas.figure_of(ax)


def levels(
    ax: Axes, estimation: RegressionEstimation, direction: Direction, alpha: float
) -> Figure:
    """Draw each level's curve over its own range, or only the one that is named."""
    parts, coding = estimation.parts(direction.number), estimation.codings[direction.number]
    factor = estimation.dataset.design.inputs[coding.smooth.by[0]].variable
    labels = positions(factor, np.array(list(coding.levels.values())))
    pairs = zip(labels, parts, strict=True)
    drawn = {label: (estimation, part) for label, part in pairs if direction.by in (None, part.by)}
    name = estimation.response_name + ("" if estimation.is_lone else ", all else fixed")
    return comparisons.overlay(ax, drawn, name, factor.name, alpha)
