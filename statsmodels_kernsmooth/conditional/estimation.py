"""Assemble a conditional density."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from .._caching import cached_property
from ..base.curve_estimation import CurveEstimation
from ..density.selectors import run_selector
from ..density.selectors.default import plan_density
from ..density.selectors.joint import JointProblem
from ..inputs.edges import UNBOUNDED
from ..smoothing.choice import Choice, Request
from ..smoothing.joint_sample import JointSample
from ..smoothing.piles import Piles
from .estimator import ConditionalFit
from .selectors import CONDITIONAL_SELECTORS


class ConditionalEstimation(CurveEstimation):
    """The density of a response given other variables. Its bandwidths start with the response's."""

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """The response and then the conditions, which share one choice."""
        design = self.dataset.design
        return [(str(design.response), *design.smooths[0].keys)]

    @property
    def sample(self) -> JointSample:
        """The rows of all variables."""
        assert isinstance(self.samples[0], JointSample)
        return self.samples[0]

    def select(self, requests: Sequence[Request]) -> Self:
        """Return the estimation with the bandwidths that are asked for."""
        request, sample = requests[0], self.sample
        if isinstance(request, np.ndarray):
            return self.with_choices([Choice(request)])
        if isinstance(request, Choice):
            piles = self._shape().piles if request.piles else request.piles
            return self.with_choices([replace(request, piles=piles)])
        assert request is None or isinstance(request, str)
        self.check_selectable(0, sample)
        shape = self._shape() if request is None else Choice(np.empty(0))
        if request is None:
            smoothed = sample.subset(~shape.piles.is_point_mass(sample.x[:, 0]))
            sample = shape.piles.spread_first(smoothed).mapped(shape.scales)
        kernel, count = self.settings.kernels[0], len(self.keys[0])
        problem = JointProblem(
            sample, kernel, [UNBOUNDED] * count, count - 1, is_default=not request
        )
        choice = run_selector(CONDITIONAL_SELECTORS, problem, request)
        return self.with_choices([replace(choice, scales=shape.scales, piles=shape.piles)])

    def _shape(self) -> Choice:
        """Give each continuous variable its own density's scale, and find the response's piles."""
        plans = [
            None if factor else plan_density(part, UNBOUNDED, np.empty(0), rescales=True)
            for part, factor in zip(self.sample.marginals, self.sample.factors, strict=True)
        ]
        piles = plans[0].piles if plans[0] else Piles()
        return Choice(np.empty(0), scales=[p.scale if p else None for p in plans], piles=piles)

    @cached_property
    def fit(self) -> ConditionalFit:
        """The estimator."""
        kernel = self.settings.kernels[0]
        return ConditionalFit(self.sample, kernel, self.choices[0], self.options.algorithm)
