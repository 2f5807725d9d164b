"""Panels that densities and regressions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._typing import Floats
from ...inputs.variable import Variable
from ...smoothing.choice import SPAN
from ..bands import CurveBand, default_band
from ..curve_estimation import CurveEstimation, Direction, Values
from . import canvas, marks
from .canvas import ACCENT, CURVE, DATA

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# SiZer's rows: half octaves around the bandwidth. A slope counts beyond three standard errors,
# which is about the critical value of a band.
_MULTIPLES, _SIGNIFICANT = 2.0 ** np.linspace(-1.5, 1.5, 7), 3.0
# Points along each side of a surface; contours look smooth from here on.
_SURFACE_POINTS = 48


def band(
    ax: Axes, variable: Variable, found: CurveBand, x: Floats, color: str = CURVE
) -> tuple[Artist, Artist]:
    """Draw a curve in its band; return both marks."""
    order = np.argsort(x, kind="stable")
    shade = marks.ribbon(ax, variable, x[order], found.lower[order], found.upper[order], color)
    return shade, marks.line(ax, variable, x[order], found.estimate[order], color=color)


def band_label(alpha: float) -> str:
    """Name a band in a legend."""
    return f"{100 * (1 - alpha):g}% simultaneous band"


def supported_curve(
    estimation: CurveEstimation, values: Values, direction: Direction, deriv: int = 0
) -> Floats:
    """Return the curve, with NaN where it only extrapolates from a row or two."""
    curve = estimation.evaluate(values, deriv, direction)
    is_shown = estimation.is_supported(values, direction) & estimation.is_observed(
        values, direction
    )
    return np.where(is_shown, curve, np.nan)


def curve_with_band(
    ax: Axes,
    estimation: CurveEstimation,
    direction: Direction,
    alpha: float,
    deriv: int = 0,
    color: str = CURVE,
) -> tuple[tuple[Artist, Artist], Floats]:
    """Draw the curve over the whole view, and its band over the central 98% of the rows.

    Returns the marks, and the values that should stay in view.
    """
    variable, key = estimation.variable(direction), estimation.key(direction)
    inner, found = default_band(estimation, direction, alpha, deriv)
    outer = estimation.slice_along(direction, whole=True)
    if not variable.is_factor:
        curve = supported_curve(estimation, outer, direction, deriv)
        # Past the first gap in a tail, what is left only joins stray rows.
        gaps = np.cumsum(np.isnan(curve))
        first, last = np.interp([inner[key].min(), inner[key].max()], outer[key], gaps)
        curve[(gaps < np.floor(first)) | (gaps > last)] = np.nan
        marks.line(ax, variable, outer[key], curve, color=color, linewidth=0.9, alpha=0.7)
    canvas.show_period(ax, variable)
    marks.breaks(ax, variable, estimation.settings.breaks)
    return band(ax, variable, found, inner[key], color), tame_values(found)


def tame_values(found: CurveBand) -> Floats:
    """Return the curve, and its limits except where they flare."""
    widths = found.upper - found.lower
    is_tame = widths <= 3 * np.nanmedian(widths) if np.isfinite(widths).any() else widths > 0
    return np.concatenate([found.estimate, found.lower[is_tame], found.upper[is_tame]])


def criterion(ax: Axes, estimation: CurveEstimation, number: int = 0) -> None:
    """Draw the score of each bandwidth, and mark the one in use."""
    name, (bandwidths, scores) = estimation.criterion(number)
    choice, variable = estimation.choices[number], estimation.variables(number)[0]
    ax.semilogx(bandwidths, scores, color=CURVE, linewidth=1.4)
    mark = ax.axvline(choice.bandwidths[0], color=ACCENT, linewidth=1, linestyle="--")
    near = np.abs(np.log(bandwidths / choice.bandwidths[0])) < np.log(3.5)
    marks.keep_in_view(ax, scores[near], scores.min(initial=np.inf), slack=0.1)
    ax.xaxis.set_minor_formatter("")
    ax.set_xticks(ticks := _round_numbers(bandwidths), [f"{tick:g}" for tick in ticks])
    unit = " (days)" if variable.is_time else ""
    canvas.label(ax, f"bandwidth{unit}", name, "Bandwidth choice")
    source = "at the median" if choice.method == SPAN else choice.method
    canvas.legend(ax, {f"{source}: {choice.bandwidths[0]:.4g}": mark})


def windows(ax: Axes, estimation: CurveEstimation, number: int = 0) -> None:
    """Draw the bandwidth along a smooth's one variable."""
    from matplotlib.ticker import NullFormatter

    direction = Direction(number)
    variable, values = estimation.variable(direction), estimation.slice_along(direction, whole=True)
    widths = estimation.local_bandwidths(values, number)[:, 0]
    marks.line(ax, variable, values[estimation.key(direction)], widths)
    limits = np.array([widths.min() / 1.6, widths[np.isfinite(widths)].max() * 1.6])
    ax.set(yscale="log", ylim=limits)
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(ticks := _round_numbers(limits), [f"{tick:g}" for tick in ticks])
    canvas.label(ax, variable, "bandwidth (days)" if variable.is_time else "bandwidth", "Windows")


def _round_numbers(values: Floats) -> Floats:
    from matplotlib.ticker import LogLocator

    low, high = (values.min(), values.max()) if values.size else (1.0, 1.0)
    ticks = np.array(
        LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)).tick_values(low, high)
    )
    return ticks[(ticks >= low) & (ticks <= high)]


def family(
    ax: Axes, estimation: CurveEstimation, direction: Direction, multiples: Floats, name: str
) -> None:
    """Draw the curve at several multiples of its bandwidth."""
    from matplotlib import colormaps

    number, entries = direction.number, {}
    variable, key = estimation.variables(number)[0], estimation.key(direction)
    values = estimation.scaled(number, multiples.min()).slice_along(direction, whole=True)
    curves = [
        supported_curve(estimation.scaled(number, multiple), values, direction)
        for multiple in multiples
    ]
    for multiple, curve in zip(multiples, curves, strict=True):
        shade = colormaps["RdBu"](
            0.5 + np.sign(np.log(multiple)) * (0.2 + 0.25 * abs(np.log2(multiple)))
        )
        style = (
            {"color": "black", "zorder": 3} if multiple == 1 else {"color": shade, "linewidth": 1.1}
        )
        entries[f"{multiple:.2g} h" if multiple != 1 else "h"] = marks.line(
            ax, variable, values[key], curve, **style
        )
    canvas.label(ax, variable, name, "Other bandwidths")
    canvas.legend(ax, entries)


def sizer_map(ax: Axes, estimation: CurveEstimation, direction: Direction) -> None:
    """Shade where, and at which bandwidths, the curve clearly rises or falls, as SiZer does."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    number, variable = direction.number, estimation.variable(direction)
    edges = np.linspace(*estimation.limits(direction, whole=False), 121)
    values, signs = {estimation.key(direction): (edges[1:] + edges[:-1]) / 2}, []
    for multiple in _MULTIPLES:
        slope = estimation.scaled(number, multiple).pointwise(values, 1, direction)
        signs.append(np.sign(slope.estimate) * (np.abs(slope.estimate) > _SIGNIFICANT * slope.se()))
    colors = {"falls": "#d6604d", "unclear": "#eeeeee", "rises": "#4393c3"}
    heights = np.linspace(-1.75, 1.75, _MULTIPLES.size + 1)
    ax.pcolormesh(
        canvas.place(variable, edges),
        heights,
        signs,
        cmap=ListedColormap(list(colors.values())),
        vmin=-1,
        vmax=1,
    )
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_yticks([-1, 0, 1], ["h/2", "h", "2 h"])
    canvas.label(ax, variable, "bandwidth", "Slopes beyond three standard errors")
    handles = [Patch(color=color, label=text) for text, color in colors.items()]
    ax.legend(
        handles=handles, frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5)
    )


def sensitivity(
    fig: Figure | None,
    estimation: CurveEstimation,
    direction: Direction,
    name: str,
    *,
    slopes: bool,
) -> Figure:
    """Draw the family of curves and, if the curve has a slope, the map of its significance."""
    axes = canvas.grid(fig, 2 if slopes else 1, 2)
    family(axes[0], estimation, direction, _MULTIPLES[1:-1], name)
    if slopes:
        sizer_map(axes[1], estimation, direction)
    return canvas.figure_of(axes[0])


def surface_grid(
    estimation: CurveEstimation,
    pair: list[Direction],
    function: Callable[[Values], Floats],
    *,
    whole: bool,
) -> tuple[ArrayLike, ArrayLike, Floats]:
    """Evaluate a function over two variables, with the smooth's others at typical values."""
    points = _SURFACE_POINTS * (2 if whole else 1)
    first, second = (
        np.linspace(*estimation.limits(direction, whole=whole), points) for direction in pair
    )
    values = {
        key: np.repeat(value, points**2)
        for key, value in estimation.typical_values(pair[0].number).items()
    }
    values |= dict(
        zip(map(estimation.key, pair), (m.ravel() for m in np.meshgrid(first, second)), strict=True)
    )
    variables = [estimation.variable(direction) for direction in pair]
    return (
        canvas.place(variables[0], first),
        canvas.place(variables[1], second),
        function(values).reshape(points, points),
    )


def dots(ax: Axes, estimation: CurveEstimation, pair: list[Direction]) -> None:
    """Draw where some of the rows lie, without changing the view."""
    view = ax.get_xlim(), ax.get_ylim()
    step = estimation.dataset.size // 2000 + 1
    x, y = (canvas.place(estimation.variable(d), estimation.marginal(d).x[::step]) for d in pair)
    ax.scatter(x, y, s=4, c=DATA, alpha=0.5, linewidths=0)
    ax.set(xlim=view[0], ylim=view[1])
