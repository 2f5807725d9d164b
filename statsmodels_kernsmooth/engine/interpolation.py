"""Evaluate smooth curves at many targets through a few."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev

from .._typing import Floats, Indices, Mask
from . import native
from .axis import Axis, round_width
from .threads import run_chunks

_FEWEST_TARGETS = 1500  # fewer would leave too few in each cell to repay its nodes
_TOLERANCE = 2e-11  # for the next two coefficients; well inside the 1e-9 that sums promise
_MOST_DECAY = 16  # that is trusted to go on, from the last two coefficients to the next two
COEFFICIENTS = 12  # as the compiled loop expects
_DEGREE = COEFFICIENTS - 1
_CROWD = 1.5 * (_DEGREE + 1)  # a cell pays if it has clearly more targets than nodes
_REUSED_CROWD = 48  # an interpolant's targets are only like the rows, so it asks for more
_KINKED_CROWD, _KINKED_CELLS = 256, 6  # rows a cell, and cells a window, that make kinks slight
# Cell widths to try in turn, in scales, with the targets that a cell must have. Many rows make a
# curve smoother than its kernel, so only then do wide ones pass.
_TRIES_FOR_FEW = (1, _CROWD), (1 / 2, _CROWD)
_TRIES_FOR_MANY: tuple[tuple[float, float], ...]
_TRIES_FOR_MANY = (3 / 2, 300), (1, _CROWD), (3 / 8, _CROWD)
# A very wide window can change its own width within far less than that.
_TRIES_FOR_MANY += (1 / 8, 100), (1 / 32, 100), (1 / 128, 100)
_OUTER_ROWS = [8, -9]  # of the sketch: near its ends, but inside any lone outliers
Multiples = Callable[[Floats], Floats] | None
# Chebyshev points, rounded so that they stay exact when shifted into a cell.
_NODES = np.round(chebyshev.chebpts1(_DEGREE + 1) * 256) / 256
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE)).T
_TO_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly(np.eye(k + 1)[k]), (0, _DEGREE - k)) for k in range(_DEGREE + 1)]
)


def interpolate(
    curves: Callable[[Floats], Floats],
    at: Axis,
    scale: float | None,
    floors: Sequence[float],
    multiples: Multiples = None,
) -> Floats:
    """Return ``curves(at.x)``, a row for each curve, without evaluating every target.

    The curves are smooth over a length `scale`, times any local `multiples`, or not smooth if it
    is None. A polynomial serves a cell's targets if the coefficients that it lacks are negligible
    beside each curve's size there plus its entry in `floors`. Others are evaluated directly.
    """
    if at.size < _FEWEST_TARGETS:
        return curves(at.x)
    if scale is None:
        return _at_distinct(curves, at)
    tries = _TRIES_FOR_FEW if at.is_small else _TRIES_FOR_MANY
    widths = [(round_width(scale * share), crowd) for share, crowd in tries]
    return _through_cells(curves, at, widths, floors, multiples)


def _cells(like: Axis, width: float, crowd: float, multiples: Multiples) -> Floats | None:
    """Return cells where they hold a crowd, each `width` times its `multiples` wide."""
    if multiples is None:
        return like.dense_edges(width, crowd)
    # Rows thin out where windows widen, so the widest cells decide how far it pays to go.
    edges = like.dense_edges(width, crowd / float(np.mean(multiples(like.sketch[_OUTER_ROWS]))))
    if edges is None:
        return None
    places = np.floor(np.cumsum(1 / np.floor(multiples(edges))))
    return edges[np.concatenate([[True], np.diff(places)[:-1] > 0, [True]])]


def _polynomials(
    curves: Callable[[Floats], Floats],
    like: Axis,
    edges: Floats,
    floors: Sequence[float],
    is_fine: Callable[[Floats], Mask] | None = None,
) -> Callable[[Floats], tuple[Floats, Indices]]:
    """Fit the cells between edges, or those of them that `is_fine` accepts.

    The function that is returned gives the curves at targets, and the targets that it cannot serve.
    """
    is_even = np.ptp(np.diff(edges)) == 0 and not like.breaks
    edges = np.union1d(edges, [cut for cut in like.breaks if edges[0] < cut < edges[-1]])
    nodes = edges[:-1, None] + np.diff(edges)[:, None] / 2 * (1 + _NODES)
    used = np.flatnonzero(is_fine(edges)) if is_fine else np.arange(len(nodes))
    values = curves(nodes[used].ravel()).reshape(len(floors), used.size, _NODES.size)
    with np.errstate(invalid="ignore", over="ignore"):
        series = np.einsum("cin,nk->ick", values, _TO_SERIES)
        allowed = _TOLERANCE * (np.abs(values).min(axis=2).T + np.asarray(floors))
        before, last = (np.abs(series[:, :, part]).sum(axis=2) for part in np.s_[-4:-2, -2:])
        following = last / (before / last.clip(1e-300)).clip(1, _MOST_DECAY)
        is_resolved = (following <= allowed).all(axis=1)
    coefs = np.full((edges.size + 1, len(floors), _NODES.size), np.nan)
    coefs[1 + used[is_resolved]] = np.einsum("ick,kp->icp", series[is_resolved], _TO_POWERS)
    # An even grid may round a target across an edge, which must not happen at a break.
    cells = native.loops.Cells(edges, is_even)

    def evaluate(at: Floats) -> tuple[Floats, Indices]:
        out = np.empty((len(floors), at.size))

        def fill(part: slice) -> Indices:
            cells.interpolate(at[part], coefs, out[:, part])
            return np.flatnonzero(np.isnan(out[0, part])) + part.start

        return out, np.concatenate(run_chunks(fill, at.size))

    return evaluate


def _through_cells(
    curves: Callable[[Floats], Floats],
    at: Axis,
    widths: Sequence[tuple[float, float]],
    floors: Sequence[float],
    multiples: Multiples = None,
) -> Floats:
    """Interpolate in cells of the first width, and pass the targets that are left to the next."""
    if not widths or at.size < _FEWEST_TARGETS:
        return _at_distinct(curves, at)
    if (edges := _cells(at, *widths[0], multiples)) is None:
        return _through_cells(curves, at, widths[1:], floors, multiples)
    out, rest = _polynomials(curves, at, edges, floors)(at.x)
    if rest.size:
        others = Axis(at.x[rest], at.breaks)
        out[:, rest] = _through_cells(curves, others, widths[1:], floors, multiples)
    return out


def approximate(
    curves: Callable[[Floats], Floats], rows: Axis, scales: Callable[[Floats], Floats], count: int
) -> Floats:
    """Return `count` curves that have a kink for each row, at those rows, without the kinks.

    `scales` gives the reach of the windows at positions. Where a cell holds a crowd of rows each
    kink is slight, and a polynomial leaves an error of a small part of the curve's standard error.
    Elsewhere the curves are exact.
    """
    if rows.size < _FEWEST_TARGETS:
        return _at_distinct(curves, rows)
    sketch = rows.sketch
    steps = np.diff(sketch) / scales(sketch[:-1] + np.diff(sketch) / 2) * _KINKED_CELLS
    cells = np.floor(np.cumsum(steps.clip(max=1)))
    edges = np.unique(sketch[np.concatenate([[True], np.diff(cells) > 0, [True]])])

    def is_fine(edges: Floats) -> Mask:
        sizes = np.diff(np.searchsorted(sketch, edges)) * (rows.size / sketch.size)
        reach = scales(edges[:-1] + np.diff(edges) / 2)
        # A cell ends at a sketched row, so it can be a step too wide, but must not span a gap.
        return (sizes >= _KINKED_CROWD) & (np.diff(edges) * _KINKED_CELLS <= 2 * reach)

    if not is_fine(edges).any():
        return _at_distinct(curves, rows)
    out, rest = _polynomials(curves, rows, edges, [np.inf] * count, is_fine)(rows.x)
    if rest.size:
        out[:, rest] = _at_distinct(curves, Axis(rows.x[rest]))
    return out


def interpolant(
    curve: Callable[[Floats], Floats], like: Axis, scale: float
) -> Callable[[Floats], Floats]:
    """Return the same smooth curve, made quick where the positions are dense."""
    edges = like.dense_edges(round_width(scale), _REUSED_CROWD)
    if edges is None:
        return curve
    polynomials = _polynomials(lambda x: curve(x)[None], like, edges, [0.0])

    def quick(at: Floats) -> Floats:
        (values,), rest = polynomials(np.ascontiguousarray(at))
        if rest.size:
            values[rest] = curve(at[rest])
        return values

    return quick


def _at_distinct(curves: Callable[[Floats], Floats], at: Axis) -> Floats:
    distinct, places = at.distinct
    values = curves(distinct)
    out = np.empty((len(values), at.size))

    def fill(part: slice) -> None:
        for row, curve in zip(out, values, strict=True):
            curve.take(places[part], out=row[part], mode="clip")  # "raise" would copy

    run_chunks(fill, at.size)
    return out
