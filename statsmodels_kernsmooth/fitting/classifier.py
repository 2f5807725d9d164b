"""Assemble a naive Bayes classifier from one density for each class and feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from .._caching import cached_property
from .._typing import Floats, Indices
from ..inputs.bandwidths import Request
from ..inputs.design import Smooth
from ..inputs.edges import UNBOUNDED
from ..inputs.variable import Variable
from .curves import Values
from .density import DensityEstimation
from .estimation import Choice, Estimation, Settings


class ClassifierEstimation(Estimation):
    """Class priors and class densities. Choice ``j`` holds feature j's bandwidth in each class."""

    @property
    def label(self) -> Variable:
        """The response, whose levels are the classes."""
        return self.dataset.design.inputs[str(self.dataset.design.response)].variable

    @cached_property
    def classes(self) -> Indices:
        """Each row's class."""
        return self.label.codes(self.dataset.values[str(self.dataset.design.response)])

    @cached_property
    def class_mass(self) -> Floats:
        """The mass in each class."""
        return np.bincount(self.classes, self.samples[0].mass)

    def _density(self, feature: int, rows: np.ndarray | None) -> DensityEstimation:
        """Return one feature's estimation, on one class's rows or on all."""
        data, design = self.dataset, self.dataset.design
        design = replace(design, response=None, smooths=[Smooth(self.keys[feature])])
        # The design keeps every level, so that a level that one class lacks still has a chance.
        data = replace(data if rows is None else data.take(rows), design=design)
        settings = Settings([self.settings.kernels[feature]], bounds=[UNBOUNDED])
        return DensityEstimation(data, settings, self.options, None)

    def _choose_one(self, feature: int, number: int, request: Request) -> Choice:
        density, variable = (
            self._density(feature, self.classes == number),
            self.variables(feature)[0],
        )
        if variable.positions is not None and not isinstance(request, np.ndarray):
            # Laplace's rule: one more observation of each level.
            count = variable.positions.size
            return Choice(
                np.array([(count - 1) / (density.samples[0].effective_size + count)]), "laplace"
            )
        if not isinstance(request, np.ndarray) and np.ptp(density.samples[0].x) == 0:
            density = self._density(feature, None)  # a class with one value borrows from the rest
        return density.choose([request]).choices[0]

    def choose(self, requests: Sequence[Request]) -> Self:
        """Return the estimation with each feature's bandwidth in each class."""
        choices = []
        for feature, request in enumerate(requests):
            found = [
                self._choose_one(feature, number, request) for number in range(self.class_mass.size)
            ]
            choices.append(Choice(np.concatenate([c.bandwidths for c in found]), found[0].method))
        return self.with_choices(choices)

    @cached_property
    def densities(self) -> list[list[DensityEstimation]]:
        """For each feature, its density in each class."""
        return [
            [
                self._density(feature, self.classes == number).with_choices(
                    [Choice(np.array([width]))]
                )
                for number, width in enumerate(choice.bandwidths)
            ]
            for feature, choice in enumerate(self.choices)
        ]

    @cached_property
    def left_out_probabilities(self) -> Floats:
        """The probabilities that the other rows give each row's classes."""
        return self.probabilities(self.dataset.values, leave_out=True)

    def probabilities(self, values: Values, *, leave_out: bool = False) -> Floats:
        """Return a column of posterior probabilities for each class; NaN if none has density.

        With `leave_out` the values are the rows' own, and each row is left out of its class.
        """
        size = len(values[self.keys[0][0]])
        logs = np.tile(np.log(self.class_mass), (size, 1))
        for densities in self.densities:
            for number, density in enumerate(densities):
                column = density.fit.logpdf(density.targets(values))
                if leave_out:
                    column[self.classes == number] = density.fit.leave_one_out_logpdf()
                logs[:, number] += np.nan_to_num(column, nan=-np.inf, neginf=-np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            if leave_out:
                weights = 1 if self.samples[0].weights is None else self.samples[0].weights
                logs[np.arange(size), self.classes] += np.log1p(
                    -np.minimum(weights / self.class_mass[self.classes], 1)
                )
            return special.softmax(logs, axis=1)
