"""Windows for a joint fit, and for the curves of a factor's levels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...base.estimation import NoVariationError
from ...engine import Points, Smoother
from ...kernels import GAUSSIAN
from ...smoothing.axis_curve import AxisWindow
from ...smoothing.choice import Choice
from ...smoothing.local_polynomial import LocalFit
from ...smoothing.sample import Sample
from ...smoothing.varying.joint import SharedWindow
from ...smoothing.varying.local_design import LocalDesign, Wanted, identifies, power_sums
from ...smoothing.varying.sample import VaryingSample
from ..selectors import plugin, scores
from ..selectors.task import Selector, Task, best_degree
from .pilots import CellProducts, coefficient_pilots

# An error in the curve at the multipliers' means counts for this share of one in their effects,
# which are what the model is for. Over 24 designs, that took 5% off the coefficient's squared error
# and added 2% to the fit's; with none, the fit's rose by a fifth.
_BASELINE_SHARE = 0.25
# A row whose multiplier lies beyond this many typical deviations has only as much say in the
# windows as one that lies there. A lognormal's 99.9th percentile is about that far out.
_FARTHEST = 35.0


class JointPlugIn(plugin.PlugIn):
    """Compares joint fits with a pilot for each coefficient."""

    def __init__(self, task: Task) -> None:
        sample = task.sample
        assert isinstance(sample, VaryingSample) and sample.y is not None
        if (sizes := np.abs(sample.multipliers.columns).max(axis=0) / _FARTHEST).max() > 1:
            sample = sample.reweighted(sample.y, sizes.clip(1) ** -2, sample.precisions)
        super().__init__(replace(task, sample=sample.plain(sample.y)))
        self.table = CellProducts(sample, cells := self.pilot.cells)
        self.probes = sample.probes.reshape(-1, sample.mean_contrast.size)
        truths = coefficient_pilots(self.table, self.pilot, task.pilot)[self.deriv]
        by_run = cells.points(self.runs, *truths * cells.mass).columns[:, self.is_used]
        self.truth = by_run[1:] / by_run[0]
        self.gram = self._gram(self.runs, self.table.sums)
        self.totals = cells.points(self.runs, *self.table.sums[-1, :-1]).columns[1:]
        moments = self.table.sums[:-1, :-1].sum(axis=-1) / sample.nobs
        self.metric = moments - (1 - _BASELINE_SHARE) * np.outer(moments[0], moments[0])

    def _gram(self, runs: Indices, sums: Floats) -> Points:
        """Return a point for each run of cells, with the products of two multipliers."""
        points = self.pilot.cells.points(runs, *sums[np.triu_indices(len(sums) - 1)])
        return replace(points, table=np.delete(points.table, 2, axis=0))

    @override
    def _distances(self, degree: int, power: float, bandwidths: Floats) -> Floats:
        windows = np.maximum(np.outer(bandwidths, self.lengths**power), self.least)
        smoother = Smoother(GAUSSIAN.profile, max(degree, self.deriv), self.deriv)
        at, size = np.tile(self.at, bandwidths.size), len(self.truth)
        design = LocalDesign(
            self.gram, size, smoother, at, windows.ravel(), self.unit, [Wanted(self.totals, 1)]
        )
        errors = design.coefficients(design.moments[0]).reshape(size, *windows.shape)
        errors -= self.truth[:, None]
        return np.einsum("kht,kl,lht->ht", errors, self.metric, errors) @ self.shares

    @cached_property
    def _by_cell(self) -> tuple[Points, Floats]:
        """The products in each cell, and those under the squared weights."""
        each = np.arange(self.pilot.cells.x.size)
        return self._gram(each, self.table.sums), self._gram(each, self.table.squares).columns

    @override
    def _noise(self, degree: int, at: Floats, bandwidths: Floats) -> Floats:
        (points, squares), smoother = self._by_cell, Smoother(self.kernel.profile, degree)
        # Without weights a variance is no greater than the leverage.
        wanted = (
            [] if self.sample.weights is None and self.information <= 1 else [Wanted(squares, 2)]
        )
        design = LocalDesign(points, len(self.truth), smoother, at, bandwidths, self.unit, wanted)
        leverages = np.einsum("pk,klt,pl->pt", self.probes, design.leverages, self.probes)
        noise = leverages.max(axis=0) / self.information
        for probe in self.probes:
            contrasts = np.broadcast_to(probe[:, None], (probe.size, at.size))
            noise[~identifies(design.aliases, contrasts)] = np.inf
            for moments in design.moments:
                weights = np.tensordot(probe, design.polynomials, 1)
                noise = np.maximum(noise, power_sums(weights, moments, 2)[0])
        return noise

    @override
    def can_be_tamed(self, degree: int) -> bool:
        low, high = self.sample.axis.limits
        at = np.linspace(low, high, 33)[1:-1]
        return bool(
            self._noise(degree, at, np.full(at.size, self.conversion * (high - low))).max() <= 1
        )


class JointScores(scores.Scores):
    """Scores of a joint fit's bandwidths, from its values at the rows."""

    sample: VaryingSample

    def _joint(self, sample: VaryingSample, bandwidth: float) -> LocalFit:
        window = SharedWindow(AxisWindow(self.kernel, bandwidth), sample.multipliers)
        return LocalFit(sample, window, self.smoother.degree)

    @override
    def cross_validation(self, bandwidth: float, precise: bool) -> float:
        sample, dependence = self.sample, self.sample.dependence
        assert sample.y is not None
        if dependence is None:
            fit = self._joint(sample, bandwidth)
            errors = fit.leave_one_out_errors
        else:
            errors = sample.y.copy()
            for fold in np.unique(dependence.folds):
                is_out = dependence.folds == fold
                errors[is_out] -= self._joint(sample.subset(~is_out), bandwidth).curve()(
                    sample.targets[is_out]
                )
        return sample.mean(np.where(np.isnan(errors), sample.centred_y - self.mean_y, errors) ** 2)

    @override
    def aicc(self, bandwidth: float, precise: bool) -> float:
        sample, fit = self.sample, self._joint(self.sample, bandwidth)
        penalty = scores.aicc_penalty(sample.mean(fit.leverage), sample.effective_size)
        return scores.penalised(sample.mean(fit.residuals**2), penalty)


nearest = partial(plugin.nearest, kind=JointPlugIn)
SELECTORS: dict[str, Selector] = {
    "plugin": nearest,
    "cv_ls": best_degree(partial(scores.cv_ls, kind=JointScores)),
    "aic": best_degree(partial(scores.aic, kind=JointScores)),
}


def for_each_level(
    sample: VaryingSample, names: Sequence[str], choose: Callable[[Sample, int | None], Choice]
) -> Choice:
    """Return windows for each level of a factor. The largest level settles the degree."""
    levels, found, degree = dict(zip(names, sample.levels(), strict=True)), {}, None
    for name in sorted(levels, key=lambda name: -levels[name].nobs):
        try:
            found[name] = choose(levels[name], degree)
        except NoVariationError as error:
            raise NoVariationError(
                f"In {name}: {error} Or merge that level with another."
            ) from None
        degree = found[name].degree
    typical = math.exp(np.mean([np.log(choice.bandwidths[0]) for choice in found.values()]))
    parts = {
        name: replace(found[name], bandwidths=found[name].bandwidths / typical) for name in names
    }
    first = next(iter(found.values()))
    limit = "lower" if any(part.limit == "lower" for part in parts.values()) else ""
    return Choice(np.array([typical]), first.method, limit=limit, degree=first.degree, parts=parts)
