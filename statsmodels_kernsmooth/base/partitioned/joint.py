"""Fit a Dask frame in two smooth variables.

After the preview, one read adds up weights at the nodes of crowded cells. Only their totals show
which cells can be used, so a last read fetches the rows of the others. If many rows crowd those,
finer cells are tried first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..._typing import Floats
from ...engine import PlaneCells, Ruler
from ...inputs.columns import refusal
from ...inputs.dataset import RESOLUTION, Dataset
from ...inputs.preview import Preview
from ...inputs.recipe import Part
from ...inputs.settings import Settings
from ...smoothing.choice import Choice, Request
from ...smoothing.digest import Block, Units, check_point_count, join
from ...smoothing.joint_digest import JointDigest, rows_outside
from ..curve_estimation import CurveEstimation
from .sums import plain_block

# Cells of this many bandwidths keep errors below 1e-7. The weights of a kernel of a higher order,
# or of a polynomial, vary faster, which costs this factor for each further power.
_WIDEST_CELL, _PER_POWER = 1.4, 0.85
# Quantiles and the bins of tests need this many cells between the quartiles, whatever h is.
_CELLS_BETWEEN_QUARTILES = 3
# A guess at the bandwidths errs this much on the narrow side, since two more reads are dear.
_GUESS_MARGIN = 0.75
# Where the rows end or thin out within a cell, finer cells take another read. That is worth it for
# this many rows, on up to this many grids in all.
_WORTH_A_READ, _MOST_GRIDS = 2**18, 3
_PIECE = 2**18  # rows that are located at a time, which takes some 100 bytes each


def check_joint_model(dataset: Dataset, settings: Settings) -> None:
    """Refuse what only a model in one variable can have."""
    assert dataset.partitions is not None
    if dataset.design.linear:
        raise refusal("A smooth of two variables beside linear terms")
    if settings.family is not None:
        raise refusal("A family with a smooth of two variables")
    if dataset.partitions.recipe.options.by is not None:
        raise refusal("by= beside two smooth variables", "Fit each group's rows of the frame.")


def _widest_cells(part: CurveEstimation) -> Floats:
    """Return the widest cells that resolve a fit's bandwidths."""
    choice = part.choices[0]
    lengths, powers = choice.bandwidths, max(choice.degree, 0) + part.settings.kernels[0].order - 2
    if lengths.ndim == 2:  # a tilted kernel is narrower along each axis than its shadow
        lengths = np.diag(np.linalg.inv(lengths)) ** -0.5
    return lengths * _WIDEST_CELL * _PER_POWER**powers


def _guess(pilot: CurveEstimation, request: Request, n_rows: int) -> Floats:
    """Return widths of cells that are likely to resolve the bandwidths for all rows."""
    widths = _widest_cells(pilot)
    if not isinstance(request, np.ndarray | Choice):
        widths *= _GUESS_MARGIN * (pilot.dataset.size / n_rows) ** (1 / 6)
    spreads = [np.ptp(p.quartiles) or np.ptp(p.bulk) or np.inf for p in pilot.samples[0].marginals]
    return np.minimum(widths, np.divide(spreads, _CELLS_BETWEEN_QUARTILES))


def _pieces(grids: Sequence[PlaneCells], part: Part) -> Iterator[Block]:
    """Yield the rows that lie in none of the grids' cells, a few at a time."""
    return (rows_outside(plain_block(piece), grids) for piece in part.rows.pieces(_PIECE))


def _loose(grids: Sequence[PlaneCells], part: Part) -> Block:
    return join(list(_pieces(grids, part)))


def _digest(
    units: Units, earlier: Sequence[PlaneCells], cells: PlaneCells, part: Part
) -> JointDigest:
    digests = (JointDigest.of(block, units, cells) for block in _pieces(earlier, part))
    return reduce(lambda *pair: JointDigest.merge(pair), digests)


def _points(preview: Preview, rulers: Sequence[Ruler]) -> Block:
    """Return the nodes of usable cells, and the rows that those leave."""
    partitions, sample = preview.examples.partitions, plain_block(preview.examples)
    assert partitions is not None
    units, n_left = Units.of_values(sample), preview.n_rows[None]
    grids: list[PlaneCells] = []
    digests: list[JointDigest] = []
    while len(grids) < _MOST_GRIDS and len(sample["x"]):
        cells = PlaneCells.crowded(rulers, sample["x"].T, n_left)
        task = partial(_digest, units, tuple(grids), cells)
        digest = partitions.reduce(task, JointDigest.merge).groups[None]
        is_usable = digest.is_usable
        grids.append(cells.only(is_usable))
        digests.append(digest.only(is_usable))
        n_left -= int(digest.sizes[is_usable].sum())
        sample = rows_outside(sample, grids[-1:])
        rulers, n_crowded = cells.finer_rulers(digest.sizes[~is_usable])
        if n_crowded < _WORTH_A_READ:
            break
    check_point_count(n_left + sum(digest.n_nodes for digest in digests))
    loose = partitions.reduce(partial(_loose, grids), join).groups[None]
    nodes = np.concatenate([cells.nodes() for cells in grids], axis=1)
    return JointDigest.joined(digests).points(units, nodes, loose)


def _read(preview: Preview, widest: Floats) -> Dataset:
    """Return the frame as points, from cells that are at most this wide."""
    design, sample = preview.examples.design, plain_block(preview.examples)["x"]
    rulers = list(map(Ruler.of, sample.T, widest))
    points = _points(preview, rulers)
    keys, size = design.smooths[0].keys, len(points["x"])
    values = dict(zip(keys, np.ascontiguousarray(points.pop("x").T), strict=True))
    values |= {design.response: points.pop("y")} if design.response else {}
    # Nodes lie up to a fifth of a cell apart, which is well within half of it.
    steps = {RESOLUTION + k: np.array(r.width / 2) for k, r in zip(keys, rulers, strict=True)}
    return preview.condensed(values, points, {None: size}, float(min(steps.values())), steps)


def _resolved(part: CurveEstimation, widths: Floats) -> CurveEstimation:
    """Return the estimation at bandwidths that cells of these widths resolve."""
    choice, factors = part.choices[0], (widths / _widest_cells(part)).clip(1)
    factors = factors if choice.bandwidths.ndim == 1 else np.outer(factors, factors)
    return part.with_choices(
        [replace(choice, bandwidths=choice.bandwidths * factors, limit="lower")]
    )


def fit_jointly(
    preview: Preview, previewed: CurveEstimation, requests: Sequence[Request]
) -> CurveEstimation:
    """Return the estimation on all rows, given that on the preview's examples."""
    widths = _guess(previewed.select(requests), requests[0], preview.n_rows[None])
    for is_last in (False, True):
        fitted = replace(previewed, dataset=_read(preview, widths)).select(requests)
        if (widths <= (widest := _widest_cells(fitted))).all():
            break
        if is_last:
            fitted = _resolved(fitted, widths)
        widths = np.minimum(widths, _GUESS_MARGIN * widest)
    fitted.warn_of_limits()
    return fitted
