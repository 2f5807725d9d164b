"""Plots of quantile curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..base.curve_estimation import Direction
from ..base.plots import canvas, marks
from ..regression.plots import around_zero, binned, partial_residuals, rows
from .estimation import QuantileEstimation, all_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fan(
    ax: Axes, fits: Sequence[QuantileEstimation], direction: Direction, title: str = ""
) -> None:
    """Draw the rows and the curves, shading between levels that lie equally far from the ends."""
    if direction.by:
        raise ValueError("A fan shows whole fits. For this curve, use results[q].plot_partial().")
    middle = min(fits, key=lambda fit: abs(fit.q - 0.5))
    variable, values = middle.variable(direction), middle.slice_along(direction, whole=True)
    x, shown = (
        values[middle.key(direction)],
        rows(ax, middle, direction, partial_residuals(middle, direction)[0]),
    )
    # Quantiles need more rows than a mean does, so the sparsest tails are left out.
    low, high = middle.limits(direction, whole=False)
    is_drawn = variable.is_factor | ((x >= low) & (x <= high))
    values, x = {key: column[is_drawn] for key, column in values.items()}, x[is_drawn]
    lines = all_levels(fits, values)
    lines[:, ~middle.is_supported(values, direction)] = np.nan
    lines[:, ~middle.is_observed(values, direction)] = np.nan
    canvas.show_period(ax, variable)
    for lower, upper in zip(lines[: len(fits) // 2], lines[::-1], strict=False):
        marks.ribbon(ax, variable, x, lower, upper).set_alpha(min(0.22, 1 / len(fits)))
    for fit, line in zip(fits, lines, strict=True):
        marks.line(ax, variable, x, line, linewidth=1.8 if fit is middle else 1.0)
    marks.keep_in_view(ax, shown, lines, slack=0.08)
    marks.end_labels(
        ax, variable, x, {f"{100 * f.q:g}%": c for f, c in zip(fits, lines, strict=True)}
    )
    design, is_whole = middle.dataset.design, middle.is_lone and middle.is_univariate()
    name = design.inputs[str(design.response)].variable.name + (
        "" if is_whole else ", all else fixed"
    )
    canvas.label(ax, variable, name, title)


def residuals(ax: Axes, estimation: QuantileEstimation, direction: Direction) -> None:
    """Draw y less the curve."""
    around_zero(ax, estimation, direction, estimation.residuals, "residual")


def calibration(ax: Axes, estimation: QuantileEstimation, direction: Direction) -> None:
    """Draw the share of rows below the curve, in tenths of a variable, with what chance allows."""
    along, variable, q = (
        estimation.marginal(direction),
        estimation.variable(direction),
        estimation.q,
    )
    mass, x, shares = binned(along, along.mass, 1.0 * (estimation.residuals < 0), most=10)
    margins = 2 * np.sqrt(q * (1 - q) * along.nobs / along.effective_size / mass)
    shade = marks.ribbon(ax, variable, x, (q - margins).clip(0), (q + margins).clip(max=1))
    ax.axhline(q, color=canvas.ACCENT, linewidth=0.9)
    marks.means(ax, variable, x, shares, mass)
    canvas.label(ax, variable, "share below the curve", "Calibration")
    canvas.legend(ax, {"two standard errors": shade})
