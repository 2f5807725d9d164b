"""Fit a regression to a Dask frame. Errors that nodes cannot give take one more read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from typing_extensions import override

from ..._typing import Floats
from ...base.curve_estimation import CurveEstimation
from ...base.grouping import Grouping
from ...base.partitioned.fit import Condenser, Digester
from ...engine import Basis, serial_blas
from ...inference.condensed import CondensedErrors
from ...inputs.columns import refusal
from ...inputs.dataset import Dataset
from ...inputs.design import EXPOSURE, FAILURES, OFFSET
from ...inputs.families import Family, read_family
from ...inputs.partitions import Partitions
from ...inputs.settings import FitOptions, Settings
from ...smoothing.axis_curve import AxisCurve
from ...smoothing.choice import Request
from ...smoothing.condensed_sample import CondensedSample
from ...smoothing.summed_clusters import SummedClusters
from ..effects import error_terms
from ..estimation import RegressionEstimation
from ..likelihood.scores import LINEAR_FAMILIES
from ..parameters import coefficients
from ..selection import polynomial_fit
from .clusters import ClusterPlan
from .digesters import RegressionDigester
from .residuals import ResidualDigester, RowFit, kept_leverage

# Each linear column costs two columns of moments.
MOST_COLUMNS = 200
# Under this family and link, an offset only weighs the rates.
_RATES = ("Poisson", "Log")


def _checked(family: Family, rows: Dataset, partition: pd.DataFrame) -> Dataset:
    read_family(rows, family.built)
    return rows


def _basis(estimation: RegressionEstimation) -> Basis:
    """Return polynomials that follow the weights of the fit, and of its bias correction."""
    term, breaks = estimation.fit.smooths[0], estimation.settings.breaks
    starts = np.union1d(term.sample.snapped(term.sample.x), breaks)
    curves = [term.curve(corrected=is_corrected) for is_corrected in (False, True)]
    lengths = np.min([curve.reach(starts) for curve in curves if isinstance(curve, AxisCurve)], 0)
    sides = np.searchsorted(breaks, starts, side="right")
    return Basis.covering(starts, term.sample.resolution, lengths, sides)


def _pruned(rows: Floats) -> sparse.csr_array:
    """Drop the entries that are too small to matter for degrees of freedom."""
    sizes = np.abs(rows)
    return sparse.csr_array(np.where(sizes > 1e-4 * sizes.max(axis=1, keepdims=True), rows, 0))


def _rates(estimation: RegressionEstimation) -> tuple[Floats, Floats, Floats]:
    """Return the points' mass, their trials or exposures, and the residuals for each of those."""
    sample, data = estimation.samples[0], estimation.dataset
    assert isinstance(sample, CondensedSample) and sample.mass is not None
    gain = np.ones(len(sample.x)) if sample.gain is None else sample.gain
    trials = data.response + data.values[FAILURES] if FAILURES in data.values else 1.0
    return sample.mass, gain * trials, estimation.residuals / gain


def _lacks_variances(part: RegressionEstimation) -> bool:
    """Return whether the rows' variances depend on more than nodes hold."""
    if not part.is_least_squares:
        return False
    sample = part.samples[0]
    if len(part.linear) or sample.weights is not None:
        return True
    is_sparse = part.fit.smooths[0].unit_leverage > kept_leverage(part)
    return not sample.are_real(np.flatnonzero(is_sparse)).all()


class RegressionCondenser(Condenser):
    """Adds controls, families and clusters."""

    @classmethod
    @override
    def check_model(cls, dataset: Dataset, settings: Settings) -> None:
        super().check_model(dataset, settings)
        assert dataset.partitions is not None
        design, family, options = dataset.design, settings.family, dataset.partitions.recipe.options
        if design.linear and options.by is not None:
            raise refusal("by= beside linear terms", "Fit each group's rows of the frame.")
        if family is None:
            return
        if family.name not in LINEAR_FAMILIES:
            raise refusal(f"The {family.name} family")
        if design.linear:
            raise refusal("A family with linear terms")
        if design.inputs.keys() & {OFFSET, EXPOSURE} and (family.name, family.link) != _RATES:
            raise refusal(f"An offset under the {family.link} link of the {family.name} family")
        if design.inputs.keys() & {OFFSET, EXPOSURE, FAILURES} and options.weights is not None:
            raise refusal("weights beside trials, an offset or an exposure")

    @classmethod
    @override
    def check_fit(cls, dataset: Dataset, options: FitOptions) -> None:
        assert dataset.partitions is not None
        if options.robust:
            raise refusal("robust")
        if options.cov_type in ("nn", "HAC"):
            raise refusal(f"cov_type={options.cov_type!r}")
        if options.cov_type == "cluster" and dataset.partitions.recipe.options.by is not None:
            raise refusal("by= beside clusters", "Fit each group's rows of the frame.")

    @override
    def prepared(self, partitions: Partitions, unfitted: CurveEstimation) -> Partitions:
        family = unfitted.settings.family
        return partitions.reading(complete=partial(_checked, family)) if family else partitions

    @serial_blas
    def _controls(self) -> tuple[Floats, Floats]:
        """Return the means of the linear columns among the examples, and rough coefficients."""
        examples = self.previewed
        assert isinstance(examples, RegressionEstimation)
        if len(examples.linear) > MOST_COLUMNS:
            raise refusal(f"A model with over {MOST_COLUMNS} linear columns")
        coefs = polynomial_fit(examples, examples.samples)[2]
        return examples.linear.dense().mean(axis=1), coefs

    @override
    def pilot(self, examples: CurveEstimation, requests: Sequence[Request]) -> CurveEstimation:
        data = examples.dataset
        if data.design.linear:
            # Columns that all rows tell apart may be collinear among so few.
            y = data.response - examples.linear.combined(self._controls()[1])
            values, design = data.values | {str(data.design.response): y}, data.design
            data = replace(data, design=replace(design, linear=[]), values=values)
        return replace(examples, dataset=data).select(requests)

    @override
    def digester(self, pilot: CurveEstimation) -> Digester:
        centres, coefs = self._controls() if self.previewed.dataset.design.linear else (None, None)
        return RegressionDigester(
            pilot.settings.breaks, None, centres, coefs, pilot.settings.family
        )

    def _summed(self, part: RegressionEstimation, basis: Basis, *sums: Floats) -> SummedClusters:
        """Return a fit's clusters, given their terms and any correction."""
        partitions, folds = part.dataset.partitions, part.dependence
        assert partitions and partitions.recipe.cluster_labels is not None and folds
        count, x = len(partitions.recipe.cluster_labels), part.samples[0].x
        alone = replace(part, dependence=None)
        return SummedClusters(
            folds.groups, folds.is_corrected, count, basis, x, *_rates(alone), *sums
        )

    @serial_blas
    def _plan(self, part: RegressionEstimation, basis: Basis) -> ClusterPlan:
        """Plan the clusters' totals, such that those of `params` stay exact."""
        empty = self._summed(part, basis, np.empty((0, 2 * (len(basis) + len(part.linear)))))
        planned = replace(part, dependence=empty)
        errors, effects = planned.inference.row_errors, list(coefficients(planned).values())
        assert isinstance(errors, CondensedErrors)
        terms = error_terms(planned.inference, planned.samples[0], effects)
        plan = ClusterPlan(empty.count, basis, np.nan_to_num(errors.coordinates(*terms)))
        if not plan.is_folded:
            return plan
        runs = errors.by_run(planned.fit.smooths[0].curve(corrected=True), basis.probes)
        probes = sparse.vstack([_pruned(run[:, : len(basis)]) for run in runs], "csc").T
        return replace(plan, probes=probes)

    def _residual_digester(
        self, part: RegressionEstimation, first: Digester, digests: bool
    ) -> ResidualDigester:
        known, basis = dict(vars(first)), _basis(part)
        if len(part.linear):
            known |= {"centres": part.fit.linear.means, "coefs": part.fit.linear.coefs}
        plan = self._plan(part, basis) if self.clusters else None
        return ResidualDigester(**known, fit=RowFit.of(part, basis), digests=digests, plan=plan)

    @override
    def finished(
        self, whole: CurveEstimation, parts: list[CurveEstimation]
    ) -> tuple[CurveEstimation, list[CurveEstimation]]:
        fits = [part for part in parts if isinstance(part, RegressionEstimation)]
        if not ((digests := any(map(_lacks_variances, fits))) or self.clusters):
            return whole, parts
        digesters = {
            label: self._residual_digester(part, first, digests)
            for (label, first), part in zip(self.digesters.items(), fits, strict=True)
        }
        plan = next(iter(digesters.values())).plan
        sums = self.add_up(digesters, by_cluster=bool(plan and plan.is_folded))
        nodes = self.on_nodes(digesters, sums) if digests else whole
        if whole.dataset.by is not None:
            return nodes, Grouping(nodes).fitted_as(parts)
        fitted = replace(nodes, choices=parts[0].choices)
        if plan:
            assert isinstance(fitted, RegressionEstimation)
            summed = self._summed(fitted, plan.basis, *plan.terms(sums[None].totals))
            fitted = replace(fitted, dependence=summed)
        return fitted, [fitted]
