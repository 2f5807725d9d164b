"""Plots of several curves together, and of calibration."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..curve_estimation import CurveEstimation, Direction
from . import canvas, curves, marks
from .canvas import ACCENT, CURVE

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# More bands than this hide each other.
_MOST_BANDS = 5


def overlay(
    ax: Axes,
    parts: Mapping[str, tuple[CurveEstimation, Direction]],
    name: str,
    title: str,
    alpha: float | None,
) -> Figure:
    """Draw one curve for each label, each in its band unless they are many or `alpha` is None."""
    entries: dict[str, Artist | tuple[Artist, ...]] = {}
    visible = []
    for number, (text, (part, direction)) in enumerate(parts.items()):
        variable, color = part.variable(direction), f"C{number}"
        if alpha is None or len(parts) > _MOST_BANDS:
            values = part.slice_along(direction, whole=True)
            shown = curves.supported_curve(part, values, direction)
            entries[text] = marks.line(
                ax, variable, values[part.key(direction)], shown, color=color
            )
        else:
            entries[text], shown = curves.curve_with_band(ax, part, direction, alpha, color=color)
        visible.append(shown)
    marks.keep_in_view(ax, *visible, slack=0.15)
    canvas.label(ax, variable, name)
    canvas.legend(ax, entries, title)
    return canvas.figure_of(ax)


def calibration(
    ax: Axes, predicted: np.ndarray, observed: np.ndarray, names: tuple[str, str]
) -> None:
    """Draw observed against predicted values, which agree on the diagonal."""
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    ax.plot(ends, ends, color=ACCENT, linewidth=0.9)
    ax.plot(predicted, observed, color=CURVE, marker="o", markersize=3)
    canvas.label(ax, *names, "Calibration")


def against_normal(ax: Axes, values: np.ndarray, name: str) -> None:
    """Draw the quantiles of some values against those of a standard normal."""
    ordered = np.sort(values[np.isfinite(values)])
    scores = special.ndtri((np.arange(ordered.size) + 0.5) / ordered.size)
    # Points closer than this would hide each other.
    shown = np.unique(np.round(scores * 50), return_index=True)[1]
    ax.plot(scores[shown], scores[shown], color=ACCENT, linewidth=0.9)
    ax.plot(scores[shown], ordered[shown], ".", color=CURVE, markersize=3)
    canvas.label(ax, "normal quantile", name, "Normal Q-Q")
