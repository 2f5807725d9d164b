"""Apply a curve's weights to regressors, without making sparse ones dense."""

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from ..._typing import Floats
from ...engine import Axis, Space
from ...smoothing.axis_curve import AxisCurve
from ...smoothing.curve import Curve
from ...smoothing.regressors import Regressors

# A polynomial through this many points, over half a bandwidth, gives a Gaussian fit to 1e-10.
_NODES = chebyshev.chebpts1(10)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODES.size - 1))
# A gigabyte of smoothed columns, made 64 megabytes at a time.
_MOST_ENTRIES, _BLOCK = 2**27, 2**23


def _interpolation(curve: AxisCurve, at: Floats) -> tuple[Floats, sparse.csc_array]:
    """Return nodes, and the matrix that maps a curve's values there to those at the targets."""
    x, places = np.unique(at, return_inverse=True)
    lengths = np.broadcast_to(np.minimum(curve.bandwidth_at(x), curve.rows.unit), x.size)
    lengths = np.minimum(lengths[1:], lengths[:-1]) * min(curve.smoother.profile.radius, 1)
    steps = 2 * np.diff(x) / lengths
    steps += np.diff(np.searchsorted(curve.rows.axis.breaks, x, side="right"))
    cells = np.floor(np.append(0, np.cumsum(steps.clip(max=1))))
    nodes, blocks = [], []
    for part in np.split(x, np.flatnonzero(np.diff(cells)) + 1):
        centre, radius = (part[0] + part[-1]) / 2, (part[-1] - part[0]) / 2
        if part.size <= _NODES.size:
            nodes.append(part)
            blocks.append(sparse.eye_array(part.size))
        else:
            nodes.append(centre + radius * _NODES)
            series = chebyshev.chebvander((part - centre) / radius, _NODES.size - 1)
            blocks.append(series @ _TO_SERIES)
    matrix = sparse.csr_array(sparse.block_diag(blocks))[places]
    return np.concatenate(nodes), matrix.T


def smoothed(curve: Curve, columns: Regressors, at: Floats | Axis | Space) -> Regressors:
    """Return the curve's fit to each regressor, at the targets."""
    mass, size = curve.rows.columns[0], columns.n_observations
    x = at if isinstance(at, np.ndarray) else at.x
    if not columns.is_sparse:
        return Regressors(curve.smooth(list(columns.scaled(mass).dense()), at))
    if len(x) == 0:
        return Regressors(np.empty((len(columns), 0)))
    basis = None
    if isinstance(curve, AxisCurve):
        at, basis = _interpolation(curve, x)
    elif len(columns) * len(x) > _MOST_ENTRIES:
        raise ValueError(
            f"Beside a smooth in several variables, {len(columns)} linear columns times {len(x)} "
            f"rows pass the limit of {_MOST_ENTRIES:,}. Use fewer levels, or additive smooths."
        )
    weighted, step = columns.scaled(mass), _BLOCK // size + 1
    picks = np.split(np.eye(len(columns)), np.arange(step, len(columns), step))
    values = np.vstack([curve.smooth(list(weighted.combined(some)), at) for some in picks])
    return Regressors(values) if basis is None else Regressors(basis, values)
