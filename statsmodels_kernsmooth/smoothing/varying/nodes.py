"""Nodes that stand in for rows under a curve's windows, for any columns."""

from collections.abc import Sequence

import numpy as np

from ..._typing import Floats
from ...engine import Axis, Column, Points, Rows, cell_width
from ..axis_curve import EXACT_ROWS, AxisCurve

# Cells widen by this share of what the windows do, as narrower windows may reach into them.
_WIDENING_SHARE = 0.5


def _condensed(line: AxisCurve, rows: Rows, share: float) -> Points:
    shortest = min(line.shortest_bandwidth, line.rows.unit)
    points = rows.condense(share * shortest)
    if np.ndim(bandwidths := line.bandwidth_at(points.x)) == 0:
        return points
    multiples = _WIDENING_SHARE * np.minimum(bandwidths, line.rows.unit) / shortest
    return points.compress(share * shortest, multiples.clip(1))


def exact_nodes(line: AxisCurve, columns: Sequence[Column]) -> Points:
    """Return points whose sums equal the rows'. Their positions do not depend on the columns."""
    rows, is_compact = line.rows.with_columns(columns), line.smoother.profile.radius < np.inf
    if rows.algorithm == "direct":
        return rows.distinct
    share = cell_width(line.smoother, squared=is_compact)
    if is_compact:
        return rows.distinct.with_tree(share * min(line.shortest_bandwidth, rows.unit))
    return _condensed(line, rows, share)


def rough_nodes(line: AxisCurve, axis: Axis, columns: Sequence[Column]) -> Points:
    """Return points that serve for a variance, with a column of ones before these."""
    rows = Rows(axis, [None, *columns])
    return rows.distinct if axis.size <= EXACT_ROWS else _condensed(line, rows, line.rough_cell)


def loaded_targets(line: AxisCurve, x: Floats, loads: Floats) -> tuple[Floats, Floats]:
    """Return a few targets, with rows of loads, that stand in for many."""
    used = np.flatnonzero(loads.any(axis=0))
    if used.size == 0:
        return x[:0], loads[:, :0]
    points = rough_nodes(line, Axis(x[used]), list(loads.take(used, axis=1)))
    return points.x, points.columns[1:]
