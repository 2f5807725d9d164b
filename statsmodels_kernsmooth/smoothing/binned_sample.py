"""Many rows in memory, condensed into cells. What the cells cannot give comes from the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from typing_extensions import override

from .._typing import Floats, Indices
from ..engine import Column, StandIns, by_chunks
from .axis_curve import AxisCurve
from .condensed_sample import CondensedSample
from .digest import Block, Units, take
from .local_polynomial import MANY_ROWS
from .row_functions import RowFunctions, Scores
from .sample import RowWeights, Sample, Ties

# From this many rows, one pass to condense them into bins costs less than the passes that it saves.
_ROWS_FOR_BINS = 30_000
# In cells this many bandwidths wide, points give a variance to 1e-8, and a fit to 1e-7 of its
# standard error.
_CURVE_CELL = 1 / 12
# A cell keeps so many rows as they are, so that variances are pooled over real rows: those of a
# window with under 400. If x is tied, one cell can hold all of them.
_KEPT_ROWS, _KEPT_TIES = 32, 400
# The scatter is a difference of sums of squares, and keeps nine digits down to this share of them.
_LEAST_SCATTER = 1e-6


def _rows_of(sample: Sample) -> Block:
    given = {
        "x": sample.x,
        "y": sample.centred_y,
        "weights": sample.weights,
        "counts": sample.counts,
    }
    return {name: column for name, column in given.items() if column is not None}


class BinnedSample(CondensedSample):
    """Points that give the sums of `source`, its y and their squares, times smooth functions of x.

    `dependence` is that of the source's rows, to which `stand_ins` leads back.
    """

    def __init__(self, source: Sample, stand_ins: StandIns) -> None:
        count = stand_ins.cells.size
        nodes = stand_ins.x[:count], stand_ins.cells, stand_ins.weights[:, :count]
        loose = take(_rows_of(source), stand_ins.loose)
        points = Units(0.0).points(*nodes, stand_ins.moments, loose)
        x, y, weights = points.pop("x"), points.pop("y"), points.pop("weights", None)
        options: RowWeights = {"weights": weights, "counts": points.pop("counts")}
        options["dependence"] = source.dependence
        super().__init__(x, y + source.y_centre, points, {}, 0.0, source, source.x.size, **options)
        self.source, self.stand_ins = source, stand_ins
        self.y_centre, self.centred_y = source.y_centre, y
        # The points serve one fit, for which each of these takes a pass over the rows.
        self._scores: Floats | None = None
        self._measured: dict[tuple[float, int], Floats] = {}

    @classmethod
    def _of(
        cls, sample: Sample, condense: Callable[[list[Column]], StandIns | None]
    ) -> BinnedSample | None:
        if type(sample) is not Sample or sample.precisions is not None:
            return None
        if (found := condense([*Units(0.0).columns(_rows_of(sample))[0].values()])) is None:
            return None
        points = cls(sample, found)
        return (
            points if points.scatter > _LEAST_SCATTER * points.mean(points.centred_y**2) else None
        )

    @classmethod
    def in_bins(cls, sample: Sample, edges: Callable[[], Floats]) -> BinnedSample | None:
        """Condense many plain rows, for work that is polynomial in x between some edges."""

        def condense(columns: list[Column]) -> StandIns:
            # The outermost rows stay as they are, so that none stretches a bin out of proportion.
            cuts = [sample.axis.sketch[[1, -2]], edges(), np.array(sample.axis.breaks)]
            return StandIns(sample.axis, np.unique(np.concatenate(cuts)), columns)

        return cls._of(sample, condense) if len(sample.x) >= _ROWS_FOR_BINS else None

    @classmethod
    def for_curve(cls, sample: Sample, curve: AxisCurve, n_bins: int = 1) -> BinnedSample | None:
        """Condense many plain rows, for all that follows from a curve through them.

        No cell crosses the edge between `n_bins` bins of equal mass. If the curve has kinks, the
        points serve only for its means over the rows.
        """
        widest = curve.cell_for_means if len(sample.x) >= MANY_ROWS else None
        if widest is None or curve.rows.algorithm != "auto":
            return None
        kept = _KEPT_TIES if sample.axis.is_tied else _KEPT_ROWS
        width, crowd = min(_CURVE_CELL, widest), kept * sample.nobs / sample.effective_size
        cuts = sample.quantile(np.arange(1, n_bins) / n_bins) if n_bins > 1 else ()
        return cls._of(sample, lambda columns: curve.stand_ins(columns, width, cuts, crowd))

    @property
    @override
    def in_full(self) -> Sample:
        return self.source

    def functions(self, *values: Floats) -> RowFunctions:
        """Return the smooth functions of x that have these values at the points."""
        return RowFunctions(self.stand_ins, np.array(values))

    def scores_of(self, residuals: Floats) -> Scores:
        """Return what gives the scores of the source's rows, given the points' residuals."""
        y, mass = self.source.centred_y, self.source.mass
        fitted = self.functions(self.centred_y - residuals)

        def scores(rows: slice | Indices) -> Floats:
            errors = y[rows] - fitted.at(rows)[0]
            return errors if mass is None else errors * mass[rows]

        return scores

    def row_scores(self, scores: Floats) -> Floats:
        """Return mass times residual for all the source's rows, given that for the points."""
        if self._scores is None:
            self._scores = by_chunks(self.scores_of(scores / self.mass), self.source.x.size)
        return self._scores

    @override
    def measured(
        self, variances: Floats, power: float, weighting: int, fit: Callable[[], Sequence[Floats]]
    ) -> Floats:
        source, weights = self.source, self.source.weights
        if weights is None or power == 0:  # or else each row has a leverage of its own
            return variances

        def of_rows(rows: slice, at_rows: Floats) -> Floats:
            assert source.mass is not None
            errors, leverage = source.centred_y[rows] - at_rows[0], at_rows[1] * weights[rows]
            squares = errors * errors / np.maximum(1 - leverage, 1e-8) ** power * source.mass[rows]
            return squares * weights[rows] if weighting == 2 else squares

        if (totals := self._measured.get((power, weighting))) is None:
            residuals, unit_leverage = fit()
            functions = self.functions(self.centred_y - residuals, unit_leverage)
            totals = self._measured[power, weighting] = functions.at_points(of_rows)
        return np.where(self.are_real(), variances, totals / self.weight_power(weighting))

    @property
    @override
    def ties(self) -> Ties:
        return self.source.ties

    @override
    def snapped(self, positions: Floats) -> Floats:
        return positions

    @override
    def quantile(self, probabilities: Sequence[float] | Floats) -> Floats:
        return self.source.quantile(probabilities)

    @property
    @override
    def landmarks(self) -> Floats:
        return self.source.landmarks
