"""Data, curves and bands on given axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._typing import Floats
from ...engine import thinned
from ...inputs.variable import Variable
from .canvas import CURVE, DATA, place

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


# More dots than this merge into a blot, so they are counted in so many pixels instead.
_MOST_DOTS = 5000
_PIXELS = (160, 110)
_LABEL_HEIGHT = 0.035  # of the axes, for small text


def _pixel(values: Floats, low: float, high: float, count: int) -> np.ndarray:
    """Return each value's pixel, counted from one; 0 and count + 1 lie outside."""
    positions = (values - low) * (count * (1 - 1e-12) / (high - low)) + 1
    return np.clip(positions, 0, count + 1, out=positions).astype(np.intp)


def _typical_range(y: Floats) -> tuple[float, float]:
    """Return the range of y, less what lies so far out that it would flatten the rest."""
    low, lower, upper, high = np.nanquantile(thinned(y, 20000), [0, 0.01, 0.99, 1])
    span = (upper - lower) or (high - low) or abs(high) or 1.0
    low, high = max(np.nanmin(y), lower - 2 * span), min(np.nanmax(y), upper + 2 * span)
    return (low, high) if low < high else (low - span / 2, high + span / 2)


def data(
    ax: Axes,
    variable: Variable,
    x: Floats,
    y: Floats,
    limits: tuple[float, float],
    out_of: int | None = None,
) -> tuple[float, float]:
    """Draw rows as dots or, if there are many, as shaded counts; return the range of y shown.

    If the rows are only a sample, `out_of` says of how many.
    """
    is_shown = (x >= limits[0]) & (x <= limits[1])
    if not is_shown.all():
        x, y = x[is_shown], y[is_shown]
    if y.size == 0:
        return np.nan, np.nan
    low, high = _typical_range(y)
    if x.size <= _MOST_DOTS:
        is_inside = (y >= low) & (y <= high)
        size = np.interp(np.log10(x.size), [2, 3.7], [14, 3])
        alpha = np.interp(x.size, [200, 3000], [0.6, 0.3])
        ax.scatter(
            place(variable, x[is_inside]), y[is_inside], s=size, c=DATA, alpha=alpha, linewidths=0
        )
        hidden = is_shown.size - is_inside.sum()
    else:
        from matplotlib.colors import LinearSegmentedColormap, LogNorm

        columns, rows = _PIXELS
        left, right = limits if limits[0] < limits[1] else (limits[0] - 0.5, limits[1] + 0.5)
        cells = _pixel(y, low, high, rows) * (columns + 2) + _pixel(x, left, right, columns)
        counts = np.bincount(cells, minlength=(rows + 2) * (columns + 2)).reshape(rows + 2, -1)[
            1:-1, 1:-1
        ]
        shades = LinearSegmentedColormap.from_list("counts", ["#e4e4e4", "#8a8a8a"])
        edges = (
            place(variable, np.linspace(left, right, columns + 1)),
            np.linspace(low, high, rows + 1),
        )
        ax.pcolormesh(
            *edges, np.ma.masked_equal(counts, 0), cmap=shades, norm=LogNorm(), rasterized=True
        )
        hidden = is_shown.size - counts.sum()
    if out_of:
        _note(ax, f"a sample of {is_shown.size - hidden:,} of {out_of:,} rows is shown")
    else:
        note_hidden(ax, hidden)
    return low, high


def means(ax: Axes, variable: Variable, x: Floats, y: Floats, mass: Floats) -> Artist:
    """Draw the means of bins, each with an area that follows its mass."""
    areas = (22 * mass / np.median(mass)).clip(4, 130)
    return ax.scatter(place(variable, x), y, s=areas, c=DATA, alpha=0.7, linewidths=0, zorder=1.5)


def note_hidden(ax: Axes, count: int) -> None:
    """Say how many rows lie outside the view."""
    if count:
        _note(ax, f"{count:,} {'row lies' if count == 1 else 'rows lie'} outside the view")


def _note(ax: Axes, text: str) -> None:
    ax.annotate(
        text, (0.99, 0.01), xycoords=ax.transAxes, ha="right", va="bottom", size="x-small", c=DATA
    )


def _cut_at_jumps(x: Floats, *columns: Floats) -> list[Floats]:
    """Leave a gap at each break, and across each wide stretch that has no points."""
    steps = np.diff(x)
    is_wide = steps > max(20 * np.median(steps), np.ptp(x) / 20) if x.size > 50 else False
    jumps = np.flatnonzero((np.nextafter(x[:-1], np.inf) == x[1:]) | is_wide) + 1
    return [
        np.insert(x, jumps, x[jumps]),
        *(np.insert(column, jumps, np.nan) for column in columns),
    ]


def line(ax: Axes, variable: Variable, x: Floats, y: Floats, **style: object) -> Artist:
    """Draw a curve, or a point for each level of a factor."""
    x, y = _cut_at_jumps(x, y)
    shape = {"marker": "o", "linestyle": ""} if variable.is_factor else {}
    (drawn,) = ax.plot(place(variable, x), y, color=CURVE, linewidth=1.6)
    drawn.set(**style | shape)
    return drawn


def ribbon(
    ax: Axes, variable: Variable, x: Floats, lower: Floats, upper: Floats, color: str = CURVE
) -> Artist:
    """Shade between two curves, or draw a bar for each level of a factor."""
    if variable.is_factor:
        return ax.vlines(x, lower, upper, color=color, alpha=0.5, linewidth=4)
    x, lower, upper = _cut_at_jumps(x, lower, upper)
    return ax.fill_between(place(variable, x), lower, upper, color=color, alpha=0.22, linewidth=0)


def end_labels(ax: Axes, variable: Variable, x: Floats, curves: Mapping[str, Floats]) -> None:
    """Name curves, lowest first, at their right ends; a name that has no room is left out."""
    room, last = _LABEL_HEIGHT * np.ptp(ax.get_ylim()), -np.inf
    for text, y in curves.items():
        known = np.flatnonzero(np.isfinite(y))
        if known.size and y[known[-1]] >= last + room:
            end, last = place(variable, x[known[-1:]])[0], y[known[-1]]
            style = {"textcoords": "offset points", "va": "center", "size": "small", "c": CURVE}
            ax.annotate(text, (end, last), (4, 0), **style)  # type: ignore[arg-type]


def breaks(ax: Axes, variable: Variable, points: tuple[float, ...]) -> None:
    """Mark known jump points."""
    for point in place(variable, np.array(points)):
        ax.axvline(point, color=DATA, linewidth=0.8, linestyle=":")


def keep_in_view(ax: Axes, *values: ArrayLike, slack: float = 0.3) -> None:
    """Stop a band that flares in a sparse tail from flattening these values."""
    finite = np.concatenate([np.ravel(part) for part in values])
    finite = finite[np.isfinite(finite)]
    if finite.size and np.ptp(finite) > 1e-12 * np.abs(finite).max():
        pad, (low, high) = slack * np.ptp(finite), ax.get_ylim()
        ax.set_ylim(max(low, finite.min() - pad), min(high, finite.max() + pad))
