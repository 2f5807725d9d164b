"""Curves in their bands: one, or one for each group or level."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..._typing import Floats
from ...inputs.variable import Variable
from ...smoothing.grid import resolving_grid, view_limits
from ...smoothing.sample import Sample
from ..bands import band_limits
from ..curve_estimation import CurveEstimation, Direction, Limits, Values
from . import canvas, marks, view
from .legends import Entries
from .scatter import JITTER
from .style import SIMULTANEOUS, Pen, Style

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# A band flares where it is this many times as wide as usual, and then does not set the view.
_FLARE = 3
# Tails widen the view by at most this share, so that a wild one does not flatten the rest.
_TAIL_SLACK = 0.4


@dataclass(frozen=True)
class Trace:
    """What is drawn of a curve: its points, any limits, and any tails beyond those points.

    With `opacities`, the band fades out at its ends, where those are below one.
    """

    x: Floats
    y: Floats
    limits: tuple[Floats, Floats] | None = None
    tails: tuple[Floats, Floats] | None = None
    opacities: Floats | None = None

    @property
    def tame_values(self) -> Floats:
        """The curve, and its limits except where they flare."""
        if self.limits is None:
            return self.y
        lower, upper = self.limits
        widths = upper - lower
        is_tame = widths <= _FLARE * np.nanmedian(widths) if np.isfinite(widths).any() else []
        return np.concatenate([self.y, lower[is_tame], upper[is_tame]])

    def at(self, x: Floats) -> Floats:
        """Return the curve between its points."""
        return np.interp(x, self.x, self.y)

    def times(self, factor: float) -> Trace:
        """Return the curve in another unit."""
        limits = self.limits and (factor * self.limits[0], factor * self.limits[1])
        tails = self.tails and (self.tails[0], factor * self.tails[1])
        return replace(self, y=factor * self.y, limits=limits, tails=tails)


def supported_curve(
    estimation: CurveEstimation, values: Values, direction: Direction, deriv: int = 0
) -> Floats:
    """Return the curve, with NaN where it only extrapolates from a row or two."""
    curve = estimation.evaluate(values, deriv, direction)
    is_shown = estimation.is_supported(values, direction) & estimation.is_observed(
        values, direction
    )
    return np.where(is_shown, curve, np.nan)


def trace_at(
    estimation: CurveEstimation,
    direction: Direction,
    values: Values,
    style: Style,
    deriv: int = 0,
) -> Trace:
    """Return the curve at some points, with the band that the style asks for."""
    x = values[estimation.key(direction)]
    blank = np.where(estimation.is_observed(values, direction), 0, np.nan)
    if style.band is None:
        return Trace(x, estimation.evaluate(values, deriv, direction) + blank)
    curve, lower, upper = band_limits(
        estimation, values, deriv, direction, style.alpha, simultaneous=style.band == SIMULTANEOUS
    )
    return Trace(x, curve + blank, (lower + blank, upper + blank))


def _slices(estimation: CurveEstimation, direction: Direction, rows: Sample | None) -> list[Values]:
    """Return points over the central 98% of the rows, and over the whole view."""
    if rows is None:
        return [estimation.slice_along(direction, whole=whole) for whole in (False, True)]
    spans: list[Limits] = [rows.bulk, view_limits(rows)]
    grids = (resolving_grid(rows, *span, estimation.length(direction)) for span in spans)
    return [estimation.points_along(direction, grid) for grid in grids]


def trace(
    estimation: CurveEstimation,
    direction: Direction,
    style: Style,
    deriv: int = 0,
    rows: Sample | None = None,
) -> Trace:
    """Return the curve and its band over the central 98% of the rows, and the curve's tails.

    These are the fit's rows, unless the curve is that of only some `rows`.
    """
    variable, key = estimation.variable(direction), estimation.key(direction)
    inner, outer = _slices(estimation, direction, rows)
    if variable.is_factor or variable.period:
        return trace_at(estimation, direction, outer, style, deriv)
    is_in_view = (inner[key] >= outer[key][0]) & (inner[key] <= outer[key][-1])
    inner = {name: column[is_in_view] for name, column in inner.items()}
    found = trace_at(estimation, direction, inner, style, deriv)
    x, curve = outer[key], np.zeros(outer[key].size)
    is_tail = (x <= found.x[0]) | (x >= found.x[-1])
    in_tails = {name: column[is_tail] for name, column in outer.items()}
    curve[is_tail] = supported_curve(estimation, in_tails, direction, deriv)
    # Past the first gap in a tail, what is left only joins stray rows.
    gaps = np.cumsum(np.isnan(curve))
    first, last = np.interp(found.x[[0, -1]], x, gaps)
    curve[(gaps < np.floor(first)) | (gaps > last)] = np.nan
    curve[~is_tail] = np.nan
    places = np.searchsorted(x, found.x[[0, -1]])
    tails = np.insert(x, places, found.x[[0, -1]]), np.insert(curve, places, found.y[[0, -1]])
    return replace(found, tails=tails)


def shifts(variable: Variable, count: int) -> Floats:
    """Return how far to move each of several curves, so that they part at a factor's levels."""
    return (np.arange(count) - (count - 1) / 2) / count * 1.3 * JITTER * canvas.level_step(variable)


def _shade(
    ax: Axes, variable: Variable, band: Floats, opacities: Floats | None, pen: Pen
) -> Artist:
    """Draw a band, given as rows of points, lower limits and upper limits."""
    is_full = np.ones(band.shape[1], bool) if opacities is None else opacities >= 1
    first, last = is_full.argmax(), is_full.size - is_full[::-1].argmax()
    x, lower, upper = band[:, first:last]
    shade = marks.ribbon(ax, variable, x, lower, upper, pen["color"])
    for end in (slice(first, None, -1), slice(last - 1, None)):
        if opacities is not None and opacities[end].size > 1:
            marks.fading(ax, variable, band[:, end], opacities[end], pen["color"])
    return shade


def draw(
    ax: Axes,
    variable: Variable,
    traces: Mapping[str, Trace],
    pens: Sequence[Pen],
    style: Style,
    usual_name: str = "estimate",
) -> Entries:
    """Draw curves, by their groups' labels, each in its band."""
    entries, moves = Entries(), shifts(variable, len(traces))
    for (group, found), pen, move in zip(traces.items(), pens, moves, strict=True):
        x = found.x + move if move else found.x
        if found.tails:
            (at, heights), thin = found.tails, marks.thinner(pen) | {"marker": ""}
            with view.near(ax, found.tame_values, slack=_TAIL_SLACK):
                marks.line(ax, variable, at, heights, **thin)
        with view.near(ax, found.tame_values):
            if found.limits:
                band = np.array([x, *found.limits])
                entries.bands[style.band_label] = _shade(ax, variable, band, found.opacities, pen)
            line = marks.line(ax, variable, x, found.y, **pen)
        entries.curves.append((style.name(group, usual_name), line))
    canvas.show_period(ax, variable)
    return entries


def fullest(variables: Sequence[Variable]) -> Variable:
    """Return the groups' variable, with every level that any of them has."""
    first = variables[0]
    if first.levels is None:
        return first
    positions = np.concatenate([variable.positions for variable in variables])
    positions, places = np.unique(positions, return_index=True)
    levels = first.levels.append([variable.levels for variable in variables[1:]])
    return replace(first, levels=levels[places], positions=positions)


def joined(*names: str) -> str:
    """Return one name for a group and a level, either of which may be empty."""
    return ", ".join(filter(None, names))
