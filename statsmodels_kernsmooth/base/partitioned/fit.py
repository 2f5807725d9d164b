"""Fit a Dask frame: condense it into nodes, on which the usual estimation runs.

The first read samples the rows, for a guess at the bandwidth. The second adds up cells much
narrower than that, and is repeated only if the selected bandwidth is far below the guess.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._typing import Floats
from ...engine import serial_blas
from ...inputs.bandwidths import selector_name
from ...inputs.columns import refusal
from ...inputs.dataset import Dataset
from ...inputs.edges import check_rows_between
from ...inputs.options import check_flag, check_keywords
from ...inputs.partitions import Partitions, column_name
from ...inputs.preview import Preview
from ...inputs.recipe import Part
from ...inputs.settings import FitOptions, Settings
from ...kernels import GaussianProfile
from ...smoothing.choice import Choice, Request
from ...smoothing.dependence import Clusters
from ...smoothing.digest import Block, Units, join
from ..curve_estimation import CurveEstimation, Direction
from ..grouping import SMALL_GROUP, check_group_count, each_group
from .joint import check_joint_model, fit_jointly
from .sums import FOLD, Blocks, Sums, plain_block

# Quantiles and the bins of tests need this many cells between the quartiles, whatever h is.
_CELLS_BETWEEN_QUARTILES = 256
# A guess at the bandwidth errs this much on the narrow side, since a third read is dear.
_GUESS_MARGIN = 0.75
# A piece of a partition has so many numbers, each with several temporaries, or else so many rows.
_PIECE, _FEWEST_ROWS = 2**19, 2**14
# Each fold of clusters has cells of its own. Wider ones halve their memory, at an error of 1e-8.
_FOLDED_WIDENING = 2


def with_clusters(
    partitions: Partitions, cov_type: str, cov_kwds: Mapping[str, object] | None
) -> tuple[Partitions, Clusters | None]:
    """Return the frame with any column of clusters, and their dependence without any rows."""
    keywords, is_clustered = dict(cov_kwds or {}), cov_type == "cluster"
    valid = ("groups", "use_correction") if is_clustered else ()
    check_keywords(keywords, valid, f"cov_kwds for cov_type={cov_type!r}")
    if not is_clustered:
        return partitions, None
    if (groups := keywords.get("groups")) is None:
        raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}.")
    if isinstance(groups, list | tuple) and all(isinstance(way, str) for way in groups):
        if len(groups) != 1:
            raise refusal("Clustering in two ways", "Give one column.")
        groups = groups[0]
    is_corrected = check_flag(keywords.get("use_correction"), "use_correction") is not False
    clustered = partitions.reading(clusters=column_name(groups, "groups"))
    return clustered, Clusters(np.empty(0, dtype=np.intp), is_corrected)


@dataclass(frozen=True, eq=False)
class Digester:
    """What a worker does with a group's rows, and how their nodes become a dataset's columns."""

    breaks: tuple[float, ...]
    units: Units | None = None

    def block(self, rows: Dataset) -> Block:
        """Return the columns to digest."""
        return plain_block(rows)

    def pieces(self, rows: Dataset) -> Iterable[Dataset]:
        """Split a partition's rows."""
        return rows.pieces(max(_PIECE // len(self.block(rows.piece(slice(1)))), _FEWEST_ROWS))

    def blocks(self, rows: Dataset, totals: dict[str, Floats]) -> Blocks:
        """Yield blocks to digest, and add to any other totals."""
        return ((self.block(piece), None) for piece in self.pieces(rows))

    @serial_blas
    def __call__(self, rows: Dataset) -> Sums:
        """Add up a partition's rows."""
        assert self.units is not None
        totals: dict[str, Floats] = {}
        return replace(Sums.of(self.blocks(rows, totals), self.units, self.breaks), totals=totals)

    def values(self, examples: Dataset, points: Block) -> dict[str, np.ndarray]:
        """Take the values of the design's inputs out of the points."""
        design = examples.design
        values = {design.smooths[0].keys[0]: points.pop("x")}
        return values | ({design.response: points.pop("y")} if design.response else {})

    def totals(self, sums: Sums, points: Block) -> dict[str, np.ndarray]:
        """Return what `CondensedSample` must know beyond the points."""
        return {}


def _by_label(digesters: Mapping[Hashable, Digester], part: Part) -> Sums | None:
    return digesters[part.label](part.rows) if part.label in digesters else None


def _widest_cell(part: CurveEstimation) -> float:
    """Return the widest cells from which a fit has an error below 1e-9."""
    partitions = part.dataset.partitions
    widening = _FOLDED_WIDENING if partitions and partitions.recipe.clusters else 1
    choice = part.choices[0]
    # Nodes hold eight moments of the mass, but only four of y.
    count = 14 + 10 * choice.degree if choice.degree >= 0 else 4 + part.settings.kernels[0].order
    return widening * choice.shortest / count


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


def _is_joint(dataset: Dataset) -> bool:
    return len(dataset.design.smooths[0].keys) > 1


def _check_range(previewed: CurveEstimation) -> None:
    """Refuse bounds and breaks that do not suit the rows."""
    sample, variable = previewed.samples[0], previewed.variable(Direction())
    check_rows_between(previewed.settings.breaks, variable, sample.x)
    for along, (lower, upper) in enumerate(previewed.settings.bounds):
        variable, (low, high) = previewed.variables()[along], sample.marginals[along].axis.limits
        if low < lower or high > upper:
            ends = " to ".join(map(str, variable.decode(np.array([low, high]))))
            raise ValueError(
                f"{variable.name} runs from {ends}, so rows lie outside the bounds. Widen the "
                "bounds, or drop those rows."
            )


def _resolved(part: CurveEstimation) -> CurveEstimation:
    """Return the estimation at a bandwidth that its nodes resolve."""
    choice, shortfall = part.choices[0], part.samples[0].resolution / _widest_cell(part)
    if shortfall <= 1:
        return part
    return part.with_choices(
        [replace(choice, bandwidths=choice.bandwidths * shortfall, limit="lower")]
    )


class Condenser:
    """Reads a frame for one fit. A subject whose models need more than x and y extends it."""

    def __init__(self, unfitted: CurveEstimation) -> None:
        partitions = unfitted.dataset.partitions
        assert partitions is not None
        self.preview = Preview.of(self.prepared(partitions, unfitted), unfitted.settings.breaks)
        self.clusters = unfitted.dependence
        self.previewed = replace(unfitted, dataset=self.preview.examples, dependence=None)
        check_group_count(self.preview.examples.by)
        _check_range(self.previewed)

    @classmethod
    def check_model(cls, dataset: Dataset, settings: Settings) -> None:
        """Refuse a model whose sums nodes cannot give."""
        if not isinstance(settings.kernels[0].profile, GaussianProfile):
            raise refusal(f"The {settings.kernels[0]} kernel", "Use the Gaussian kernel.")
        if settings.boundary == "transform":
            raise refusal("boundary='transform'", "Write the transform in the formula.")
        if _is_joint(dataset):
            check_joint_model(dataset, settings)

    @classmethod
    def check_fit(cls, dataset: Dataset, options: FitOptions) -> None:
        """Refuse a fit whose sums nodes cannot give."""
        if options.adaptive:
            advice = "Use the default, whose windows vary too."
            raise refusal("A density with adaptive=True", advice)
        if options.cov_type in ("cluster", "HAC"):
            raise refusal(f"A density with cov_type={options.cov_type!r}")

    def prepared(self, partitions: Partitions, unfitted: CurveEstimation) -> Partitions:
        """Return the frame with any checks of its rows."""
        return partitions

    def pilot(self, examples: CurveEstimation, requests: Sequence[Request]) -> CurveEstimation:
        """Return a fit to one group's examples, from which the cells are guessed."""
        return examples.select(requests)

    def digester(self, pilot: CurveEstimation) -> Digester:
        """Return what digests one group's rows, still without its units."""
        return Digester(pilot.settings.breaks)

    def finished(
        self, whole: CurveEstimation, parts: list[CurveEstimation]
    ) -> tuple[CurveEstimation, list[CurveEstimation]]:
        """Return the fits with whatever only a read at their bandwidths can give."""
        return whole, parts

    def add_up(
        self, digesters: Mapping[Hashable, Digester], *, by_cluster: bool = False
    ) -> dict[Hashable, Sums]:
        """Read the frame, and return each group's sums."""
        partitions = self.previewed.dataset.partitions
        assert partitions is not None
        tally = partitions.reduce(partial(_by_label, digesters), Sums.merge, by_cluster=by_cluster)
        return {label: found for label in digesters if (found := tally.groups[label])}

    def on_nodes(
        self, digesters: Mapping[Hashable, Digester], sums: Mapping[Hashable, Sums]
    ) -> CurveEstimation:
        """Return the estimation on the nodes that those sums make."""
        examples = self.previewed.dataset
        blocks = [found.points(self.previewed.settings.breaks) for found in sums.values()]
        points, digester = join(blocks), next(iter(digesters.values()))
        sizes = {label: block["x"].size for label, block in zip(sums, blocks, strict=True)}
        folds = points.pop(FOLD).astype(np.intp)
        assert digester.units is not None
        totals = digester.totals(next(iter(sums.values())), points)
        values = digester.values(examples, points)
        preview = replace(self.preview, examples=examples)  # without any group that is too small
        dataset = preview.condensed(values, points, sizes, digester.units.width, totals)
        left_out = sum(n for label, n in self.preview.n_rows.items() if label not in sums)
        dropped = self.preview.dropped + Counter({SMALL_GROUP: left_out})
        dataset = replace(dataset, dropped=dict(dropped))
        # Until the clusters have been summed, a node's fold stands in for them.
        dependence = self.clusters and replace(self.clusters, groups=folds)
        return replace(self.previewed, dataset=dataset, dependence=dependence)

    def _digesters(
        self, pilots: Sequence[CurveEstimation], width: float
    ) -> dict[Hashable, Digester]:
        digesters = {}
        for label, pilot in zip(self.previewed.dataset.labels, pilots, strict=True):
            digester, piles = self.digester(pilot), pilot.choices[0].piles.values
            rows = digester.block(pilot.dataset if label is not None else self.previewed.dataset)
            units = Units.judged_by(rows, self.preview.n_rows[label], width, piles)
            digesters[label] = replace(digester, units=units)
        return digesters

    def fit(self, requests: Sequence[Request]) -> tuple[CurveEstimation, list[CurveEstimation]]:
        """Return the estimation on all rows, and that of each group with its bandwidth."""
        request = requests[0]
        # A selector other than the default can be erratic on a sample.
        first = [None if isinstance(request, str) else request]
        self.previewed, pilots = each_group(self.previewed, lambda part: self.pilot(part, first))
        guesses = [
            _guess(part, request, self.preview.n_rows[label])
            for part, label in zip(pilots, self.previewed.dataset.labels, strict=True)
        ]
        width = _width(pilots, min(guesses))
        for _ in range(2):
            self.digesters = self._digesters(pilots, width)
            nodes = self.on_nodes(self.digesters, self.add_up(self.digesters))
            whole, parts = each_group(nodes, lambda part: part.select(requests))
            if (widest := min(map(_widest_cell, parts))) >= width:
                break
            width = _width(pilots, widest / 2)
        whole, parts = self.finished(whole, [_resolved(part) for part in parts])
        for part in parts:
            part.warn_of_limits()
        return whole, parts


def fit_partitions(
    condenser: type[Condenser], unfitted: CurveEstimation, requests: Sequence[Request]
) -> tuple[CurveEstimation, list[CurveEstimation]]:
    """Fit; in one variable, check the name of any selector before a row is read."""
    if _is_joint(unfitted.dataset):
        if unfitted.dependence:
            raise refusal("A smooth of two variables with clusters")
        reader = condenser(unfitted)
        fitted = fit_jointly(reader.preview, reader.previewed, requests)
        return fitted, [fitted]
    if isinstance(requests[0], str):
        selector_name(requests[0], unfitted.selectors, requests[0])
    return condenser(unfitted).fit(requests)
