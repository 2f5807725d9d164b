"""Curves at the rows of a Dask frame, as lazy series."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from .._typing import Floats
from ..estimators.digest import Block
from .curves import CurveEstimation, Direction


def _for_workers(estimation: CurveEstimation) -> CurveEstimation:
    """Return the estimation without its frame and its caches."""
    data, condensed = estimation.dataset, estimation.dataset.condensed
    if condensed:
        condensed = replace(condensed, examples=replace(condensed.examples, partitions=None))
    return replace(estimation, dataset=replace(data, partitions=None, condensed=condensed))


def _at_fitted(estimation: CurveEstimation, deriv: int, residuals: bool, block: Block) -> Floats:
    curve = estimation.evaluate({estimation.key(Direction()): block["x"]}, deriv, Direction())
    return block["y"] - curve if residuals else curve


def at_fitted_rows(estimation: CurveEstimation, deriv: int = 0, *, residuals: bool = False) -> Any:
    """Return the curve, or y less it, at each row that was fitted."""
    data = estimation.dataset
    if data.partitions is None or data.condensed is None:
        raise ValueError("Saved results do not hold their Dask frame. Pass it to predict().")
    task = partial(_at_fitted, _for_workers(estimation), deriv, residuals)
    return data.partitions.by_row(task, data.condensed.examples.labels[0])


def _at_new(estimation: CurveEstimation, deriv: int, partition: Any) -> pd.Series:
    design = estimation.dataset.design
    rows = design.read(partition, design.predictors, computed=design.response is None)
    return rows.wrap(estimation.evaluate(rows.values, deriv, Direction()))


def at_new_rows(estimation: CurveEstimation, deriv: int, data: Any) -> Any:
    """Return the curve at each row of a frame or series."""
    return data.map_partitions(
        partial(_at_new, _for_workers(estimation), deriv), meta=(None, float)
    )
