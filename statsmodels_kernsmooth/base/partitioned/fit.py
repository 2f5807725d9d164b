"""Fit a Dask frame: condense it into nodes, on which the usual estimation runs.

The first read samples the rows, for a guess at the bandwidth. The second adds up cells much
narrower than that. A third is needed only if the selected bandwidth is far below the guess.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...inputs.bandwidths import selector_name
from ...inputs.columns import refusal
from ...inputs.dataset import Condensed, Dataset
from ...inputs.digest import Block, Digest, Preview, Units, join
from ...inputs.partitions import Partitions
from ...inputs.settings import FitOptions, Settings
from ...inputs.variable import Variable
from ...kernels import GaussianProfile
from ...smoothing.choice import Choice, Request
from ..curve_estimation import CurveEstimation, Direction
from ..grouping import SMALL_GROUP, check_group_count, each_group

# Enough rows to guess a bandwidth and to draw, and few enough to send from every partition.
_PREVIEW_ROWS, _PREVIEW_ROWS_BY_GROUP = 2**14, 2**12
# Quantiles and the bins of tests need this many cells between the quartiles, whatever h is.
_CELLS_BETWEEN_QUARTILES = 256
# A guess at the bandwidth errs this much on the narrow side, since a third read is dear.
_GUESS_MARGIN = 0.75


def check_settings(settings: Settings) -> None:
    """Refuse a model whose sums nodes cannot give."""
    if not isinstance(settings.kernels[0].profile, GaussianProfile):
        raise refusal(f"The {settings.kernels[0]} kernel", "Use the Gaussian kernel.")
    if settings.family:
        raise refusal("A family")
    if settings.boundary == "transform":
        raise refusal("boundary='transform'", "Write the transform in the formula.")


def check_options(options: FitOptions, settings: Settings) -> None:
    """Refuse a fit whose sums nodes cannot give."""
    if options.adaptive and not settings.degrees:
        raise refusal("A density with adaptive=True", "Use the default, whose windows vary too.")
    if options.robust:
        raise refusal("robust")
    if options.cov_type in ("nn", "cluster", "HAC"):
        raise refusal(f"cov_type={options.cov_type!r}")


def _preview(size: int, block: Block, label: Hashable, number: int) -> Preview:
    return Preview.of(block, size, number)


def _digest(
    units: dict[Hashable, Units], block: Block, label: Hashable, number: int
) -> Digest | None:
    return Digest.of(block, units[label]) if label in units else None


def _merge(parts: Sequence[Digest | None]) -> Digest | None:
    digests = [part for part in parts if part]
    return Digest.merge(digests) if digests else None


def _dataset(
    partitions: Partitions, template: Dataset, blocks: dict[Hashable, Block]
) -> tuple[Dataset, Block]:
    """Return the dataset of all groups' blocks, and the columns that it has no place for."""
    design, block = template.design, join(list(blocks.values()))
    values = {design.smooths[0].keys[0]: block.pop("x")}
    if design.response:
        values[design.response] = block.pop("y")
    dataset = replace(
        template,
        values=values,
        weights=block.pop("weights", None),
        counts=block.pop("counts", None),
        source_size=len(next(iter(values.values()))),
        source_rows=None,
    )
    if name := partitions.recipe.options.by:
        by, positions = Variable.learn(partitions.as_labels(blocks), str(name), as_factor=True)
        by = by.observed_in(positions)
        check_group_count(by)
        groups = np.repeat(positions, [part["x"].size for part in blocks.values()])
        dataset = replace(dataset, by=by, groups=groups)
    return dataset, block


def _select(
    whole: CurveEstimation, requests: Sequence[Request]
) -> tuple[CurveEstimation, list[CurveEstimation]]:
    return each_group(whole, lambda part: part.select(requests))


def _widest_cell(part: CurveEstimation) -> float:
    """Return the widest cells from which a fit has an error below 1e-9."""
    choice = part.choices[0]
    # Nodes hold eight moments of the mass, but only four of y.
    count = 14 + 10 * choice.degree if choice.degree >= 0 else 4 + part.settings.kernels[0].order
    return choice.shortest / count


def _width(parts: Sequence[CurveEstimation], widest: float) -> float:
    """Return a power of two, at most `widest`, that resolves each part's quartiles."""
    spreads = [np.ptp(part.samples[0].quartiles) or np.ptp(part.samples[0].bulk) for part in parts]
    widths = [spread / _CELLS_BETWEEN_QUARTILES for spread in spreads if spread > 0]
    return 2.0 ** math.floor(math.log2(min([*widths, widest])))


def _guess(part: CurveEstimation, request: Request, n_rows: int) -> float:
    """Return a width of cells that is likely to resolve the bandwidth for all rows."""
    is_given = isinstance(request, np.ndarray | Choice)
    return _widest_cell(part) * (
        1 if is_given else _GUESS_MARGIN * (part.dataset.size / n_rows) ** 0.2
    )


def _check_bounds(previewed: CurveEstimation) -> None:
    low, high = previewed.samples[0].axis.limits
    for lower, upper in previewed.settings.bounds:
        if low < lower or high > upper:
            variable = previewed.variable(Direction())
            ends = " to ".join(map(str, variable.decode(np.array([low, high]))))
            raise ValueError(
                f"{variable.name} runs from {ends}, so rows lie outside the bounds. Widen the "
                "bounds, or drop those rows."
            )


def _condense(
    partitions: Partitions,
    previewed: CurveEstimation,
    previews: dict[Hashable, Preview],
    pilots: Sequence[CurveEstimation],
    width: float,
) -> CurveEstimation:
    """Read the frame into nodes at a resolution of `width`."""
    examples = previewed.dataset
    units = {
        label: Units.judged_by(previews[label], width, pilot.choices[0].piles.values)
        for label, pilot in zip(examples.labels, pilots, strict=True)
    }
    tally = partitions.reduce(partial(_digest, units), _merge)
    blocks = {label: digest.points() for label in units if (digest := tally.groups[label])}
    dataset, extras = _dataset(partitions, examples, blocks)
    n_rows = [previews[label].n_rows for label in examples.labels]
    condensed = Condensed(extras, width, examples, n_rows)
    left_out = sum(preview.n_rows for preview in previews.values()) - sum(n_rows)
    dropped = dict(tally.dropped + Counter({SMALL_GROUP: left_out}))
    dataset = replace(dataset, dropped=dropped, condensed=condensed)
    return replace(previewed, dataset=dataset)


def fit_partitions(
    partitions: Partitions, estimation: CurveEstimation, requests: Sequence[Request]
) -> tuple[CurveEstimation, list[CurveEstimation]]:
    """Return the estimation on all rows, and that of each group with its bandwidth."""
    request = requests[0]
    if isinstance(request, str):
        selector_name(request, estimation.selectors, request)
    size = _PREVIEW_ROWS_BY_GROUP if partitions.recipe.options.by else _PREVIEW_ROWS
    previews = partitions.reduce(partial(_preview, size), Preview.merge).groups
    blocks = {label: preview.rows for label, preview in previews.items()}
    examples = _dataset(partitions, estimation.dataset, blocks)[0]
    previewed = replace(estimation, dataset=examples)
    _check_bounds(previewed)
    # A selector other than the default can be erratic on a sample.
    previewed, pilots = _select(previewed, [None if isinstance(request, str) else request])
    guesses = [
        _guess(part, request, previews[label].n_rows)
        for part, label in zip(pilots, previewed.dataset.labels, strict=True)
    ]
    width = _width(pilots, min(guesses))
    for _ in range(2):
        whole, parts = _select(_condense(partitions, previewed, previews, pilots, width), requests)
        if (widest := min(map(_widest_cell, parts))) >= width:
            break
        width = _width(pilots, widest / 2)
    parts = [_resolved(part) for part in parts]
    for part in parts:
        part.warn_of_limits()
    return whole, parts


def _resolved(part: CurveEstimation) -> CurveEstimation:
    """Return the estimation at a bandwidth that its nodes resolve."""
    choice, shortfall = part.choices[0], part.samples[0].resolution / _widest_cell(part)
    if shortfall <= 1:
        return part
    return part.with_choices(
        [replace(choice, bandwidths=choice.bandwidths * shortfall, limit="lower")]
    )
