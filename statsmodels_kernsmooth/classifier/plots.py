"""Plots of a classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..base.curve_estimation import Direction
from ..base.plots import canvas
from ..base.plots.comparisons import calibration, overlay
from .estimation import ClassifierEstimation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def class_densities(axes: Sequence[Axes], estimation: ClassifierEstimation) -> Figure:
    """Draw each feature's density in each class."""
    for ax, densities in zip(axes, estimation.densities, strict=False):
        parts = dict(zip(map(str, estimation.levels), densities, strict=True))
        name = "density" if densities[0].is_univariate() else "probability"
        overlay(
            ax,
            {k: (part, Direction()) for k, part in parts.items()},
            name,
            estimation.label.name,
            None,
        )
    return canvas.figure_of(axes[0])


def diagnostics(fig: Figure | None, estimation: ClassifierEstimation) -> Figure:
    """Draw the class densities, and leave-one-out probabilities against what happened."""
    axes = canvas.grid(fig, len(estimation.keys) + 1, 3)
    class_densities(axes, estimation)
    probabilities = np.nan_to_num(estimation.left_out_probabilities)
    happened = estimation.classes[:, None] == np.arange(probabilities.shape[1])
    mass = estimation.samples[0].weighted(np.ones(len(happened)))[:, None]
    bins = np.minimum(10 * probabilities, 9).astype(np.intp).ravel()
    columns = np.ones(happened.shape), probabilities, happened
    total, *sums = (np.bincount(bins, (mass * column).ravel()) for column in columns)
    predicted, observed = (part[total > 0] / total[total > 0] for part in sums)
    calibration(axes[-1], predicted, observed, ("left-out probability", "share in the class"))
    return canvas.figure_of(axes[0])
