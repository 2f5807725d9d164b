"""Plots of several curves together: groups, conditional quantiles and classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..fitting.classifier import ClassifierEstimation
from ..fitting.conditional import ConditionalEstimation
from ..fitting.curves import CurveEstimation, Direction
from . import canvas, curves, marks
from .canvas import ACCENT, CURVE


def overlay(
    ax: Any,
    parts: Mapping[str, CurveEstimation],
    direction: Direction,
    name: str,
    title: str,
    alpha: float | None,
) -> Any:
    """Draw one curve for each label, each in its own band unless `alpha` is None."""
    entries, visible = {}, []
    for number, (text, part) in enumerate(parts.items()):
        variable, color = part.variable(direction), f"C{number}"
        if alpha is None:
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
    return ax.figure


def quantile_curves(
    ax: Any, estimation: ConditionalEstimation, direction: Direction, quantiles: Sequence[float]
) -> Any:
    """Draw conditional quantiles, or each level's probability, along one condition."""
    response, variable = estimation.variables()[0], estimation.variable(direction)
    values = estimation.slice_along(direction)
    step = 1 if variable.is_factor else len(values[estimation.key(direction)]) // 60 + 1
    x, conditions = (
        values[estimation.key(direction)][::step],
        estimation.targets(values)[::step, 1:],
    )
    entries = {}
    if response.levels is not None and response.positions is not None:
        for number, (level, position) in enumerate(
            zip(response.levels, response.positions, strict=True)
        ):
            shares = estimation.fit.pdf(np.full(x.size, position), conditions)
            entries[str(level)] = marks.line(ax, variable, x, shares, color=f"C{number}")
    else:
        rows = estimation.marginal(direction).x, estimation.marginal(Direction()).x
        marks.data(ax, variable, *rows, estimation.limits(direction, whole=True))
        for q in sorted(quantiles, reverse=True):
            heights = estimation.fit.ppf(np.full(x.size, q), conditions)
            style = {
                "linewidth": 1.9 - 2.6 * abs(q - 0.5),
                "linestyle": "-" if abs(q - 0.5) < 0.3 else "--",
            }
            entries[f"{100 * q:g}%"] = marks.line(ax, variable, x, heights, **style)
    canvas.label(ax, variable, "probability" if response.is_factor else canvas.axis_name(response))
    canvas.legend(ax, entries, response.name if response.is_factor else "quantile")
    return ax.figure


def calibration(
    ax: Any, predicted: np.ndarray, observed: np.ndarray, names: tuple[str, str]
) -> None:
    """Draw observed against predicted probabilities, which agree on the diagonal."""
    ax.plot([0, 1], [0, 1], color=ACCENT, linewidth=0.9)
    ax.plot(predicted, observed, color=CURVE, marker="o", markersize=3)
    canvas.label(ax, *names, "Calibration")


def conditional_diagnostics(fig: Any, estimation: ConditionalEstimation) -> Any:
    """Draw quantile curves along each condition, and how often rows fall below each quantile."""
    conditions, has_quantiles = estimation.directions[1:], estimation.is_continuous(Direction())
    axes = canvas.grid(fig, len(conditions) + has_quantiles, 3)
    for ax, direction in zip(axes, conditions, strict=False):
        quantile_curves(ax, estimation, direction, (0.1, 0.5, 0.9))
    if has_quantiles:
        rows = slice(None, None, estimation.dataset.size // 2000 + 1)
        x, mass = estimation.sample.x[rows], estimation.sample.mass
        ranks, levels = estimation.fit.cdf(x[:, 0], x[:, 1:]), np.linspace(0.05, 0.95, 19)
        below = np.average(
            ranks <= levels[:, None], axis=1, weights=None if mass is None else mass[rows]
        )
        calibration(axes[-1], levels, below, ("quantile", "share of rows below it"))
    return axes[0].figure


def class_densities(axes: Sequence[Any], estimation: ClassifierEstimation) -> Any:
    """Draw each feature's density in each class."""
    label = estimation.label
    assert label.levels is not None
    for ax, densities in zip(axes, estimation.densities, strict=False):
        parts = dict(zip(map(str, label.levels), densities, strict=True))
        name = "density" if densities[0].is_line() else "probability"
        overlay(ax, parts, Direction(), name, label.name, None)
    return axes[0].figure


def classifier_diagnostics(fig: Any, estimation: ClassifierEstimation) -> Any:
    """Draw the class densities, and leave-one-out probabilities against what happened."""
    axes = canvas.grid(fig, len(estimation.keys) + 1, 3)
    class_densities(axes, estimation)
    probabilities = np.nan_to_num(estimation.left_out_probabilities)
    happened = estimation.classes[:, None] == np.arange(probabilities.shape[1])
    mass = estimation.samples[0].weighted(np.ones(len(happened)))[:, None]
    bins = np.minimum(10 * probabilities, 9).astype(np.intp).ravel()
    total, predicted, observed = (
        np.bincount(bins, (mass * c).ravel()) for c in (happened | True, probabilities, happened)
    )
    used = total > 0
    calibration(
        axes[-1],
        predicted[used] / total[used],
        observed[used] / total[used],
        ("left-out probability", "share in the class"),
    )
    return axes[0].figure
