"""Assemble a conditional density."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._caching import cached_property
from ..bandwidth.joint_density import CONDITIONAL_SELECTORS, JointDensitySelector
from ..estimators.conditional import ConditionalFit
from ..estimators.joint_sample import JointSample
from ..inputs.bandwidths import Request, selector_name
from .curves import CurveEstimation
from .estimation import Choice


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
        if isinstance(requests[0], np.ndarray):
            return self.with_choices([Choice(requests[0])])
        self.check_selectable(0, self.sample)
        selector = JointDensitySelector(
            self.sample, self.settings.kernels[0], len(self.keys[0]) - 1
        )
        method = selector_name(requests[0], CONDITIONAL_SELECTORS, selector.default)
        return self.with_choices([Choice.selected(getattr(selector, method)(), method)])

    @cached_property
    def fit(self) -> ConditionalFit:
        """The estimator."""
        bandwidths = self.choices[0].bandwidths
        return ConditionalFit(
            self.sample, self.settings.kernels[0], bandwidths, self.options.algorithm
        )
