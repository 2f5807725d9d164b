"""Curves at the rows of a Dask frame, as lazy series or arrays."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._typing import Floats
from ...inputs.dataset import Dataset
from ...inputs.row_wise import try_code
from ..curve_estimation import CurveEstimation, CurveEstimationT, Direction


def _for_workers(estimation: CurveEstimationT) -> CurveEstimationT:
    """Return the estimation without its frame and its caches."""
    data, condensed = estimation.dataset, estimation.dataset.condensed
    if condensed:
        condensed = replace(condensed, examples=replace(condensed.examples, partitions=None))
        # No curve depends on the clusters, whose totals are large.
        estimation = replace(estimation, dependence=None)
    return replace(estimation, dataset=replace(data, partitions=None, condensed=condensed))


def _at_fitted(estimation: CurveEstimation, deriv: int, residuals: bool, rows: Dataset) -> Floats:
    curve = estimation.evaluate(rows.values, deriv, Direction())
    return replace(estimation, dataset=rows).samples[0].y - curve if residuals else curve


def at_fitted_rows(estimation: CurveEstimation, deriv: int = 0, *, residuals: bool = False) -> Any:
    """Return the curve, or y less it, at each row that was fitted."""
    data = estimation.dataset
    if data.partitions is None or data.condensed is None:
        raise ValueError("Saved results do not hold their Dask frame. Pass it to predict().")
    task = partial(_at_fitted, _for_workers(estimation), deriv, residuals)
    return data.partitions.by_row(task, data.condensed.examples.labels[0])


def _at_new(estimation: CurveEstimation, deriv: int, partition: Any) -> Any:
    design = estimation.dataset.design
    rows = design.read(partition, design.predictors, computed=design.response is None, is_part=True)
    return rows.wrap(estimation.evaluate(rows.values, deriv, Direction()))


def at_new_rows(estimation: CurveEstimation, deriv: int, data: Any) -> Any:
    """Return the curve at each row of a Dask frame, series or array."""
    task, design = partial(_at_new, _for_workers(estimation), deriv), estimation.dataset.design
    ndim = data.ndim if hasattr(type(data), "ndim") else 0
    if ndim not in (1, 2):
        raise TypeError(
            "New data on Dask must be a frame, a series, or an array with a row for each point. "
            f"Call compute() on this {type(data).__name__} first."
        )
    if hasattr(data, "map_blocks"):
        if ndim == 1 and len(design.predictors) > 1:  # one point, which chunks would cut apart
            raise ValueError(f"Pass an array with one column for each of {design.predictors}.")
        return data.map_blocks(task, drop_axis=range(1, ndim), meta=np.empty(0))
    names = set(data.columns) if ndim == 2 else set()
    for expression in (design.inputs[key].expression for key in design.predictors):
        if not expression.is_column and set(expression.columns) <= names:
            try_code(expression, data)
    return data.map_partitions(task, meta=(None, float))
