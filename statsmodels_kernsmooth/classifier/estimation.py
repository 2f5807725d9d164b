"""Assemble a naive Bayes classifier from one density for each class and feature."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from .._caching import cached_property
from .._typing import Floats, Indices
from ..base.curve_estimation import Values
from ..base.estimation import Estimation
from ..density.estimation import DensityEstimation
from ..density.estimator import observation_weights
from ..density.selectors.heaps import find_piles
from ..inputs.design import Smooth
from ..inputs.edges import UNBOUNDED
from ..inputs.settings import Settings
from ..inputs.variable import Variable
from ..smoothing.choice import Choice, Request
from ..smoothing.piles import Piles


class ClassifierEstimation(Estimation):
    """Class priors and class densities. The choices run through the classes of each feature."""

    @property
    def label(self) -> Variable:
        """The response, whose levels are the classes."""
        return self.dataset.design.inputs[str(self.dataset.design.response)].variable

    @property
    def levels(self) -> pd.Index:
        """The names of the classes."""
        return self.label.levels

    @cached_property
    def classes(self) -> Indices:
        """Each row's class."""
        return self.label.codes(self.dataset.response)

    @cached_property
    def class_mass(self) -> Floats:
        """The mass in each class."""
        return np.bincount(self.classes, self.samples[0].mass)

    def _density(self, feature: int, number: int | None) -> DensityEstimation:
        """Return one feature's estimation, on one class's rows or on all."""
        data, design = self.dataset, self.dataset.design
        design = replace(design, response=None, smooths=[Smooth(self.keys[feature])])
        # The design keeps every level, so that a level that one class lacks still has a chance.
        data = replace(data if number is None else data.take(self.classes == number), design=design)
        settings = Settings([self.settings.kernels[feature]], bounds=[UNBOUNDED])
        return DensityEstimation(data, settings, self.options, None)

    def _choose_one(self, feature: int, number: int, request: Request, points: Floats) -> Choice:
        density = self._density(feature, number)
        variable = self.variables(feature)[0]
        if isinstance(request, np.ndarray):
            return Choice(request)
        if variable.positions is not None:
            # Laplace's rule: one more observation of each level.
            count = variable.positions.size
            smoothing = (count - 1) / (density.samples[0].effective_size + count)
            return Choice(np.array([smoothing]), "laplace")
        x = density.samples[0].x
        if (x := x[~np.isin(x, points)]).size == 0 or np.ptp(x) == 0:
            # A class with one value borrows from the rest.
            choice = self._density(feature, None).select([request], points).choices[0]
            return replace(choice, piles=Piles(points))
        chosen = density.select([request], points)
        chosen.warn_of_limits()
        return chosen.choices[0]

    def _point_masses(self, feature: int) -> Floats:
        """Return the values that are a point mass in any class, and so must be one in all."""
        if not self.is_univariate(feature):
            return np.empty(0)
        samples = [self._density(feature, k).samples[0] for k in range(len(self.levels))]
        found = [find_piles(sample)[0] for sample in [self.samples[feature], *samples]]
        return np.unique(np.concatenate(found))

    def choose(self, requests: Sequence[Request]) -> Self:
        """Return the estimation with each feature's bandwidth in each class."""
        choices = []
        for feature, request in enumerate(requests):
            points = self._point_masses(feature) if request is None else np.empty(0)
            for number in range(len(self.levels)):
                choices.append(self._choose_one(feature, number, request, points))
        return self.with_choices(choices)

    def choices_of(self, feature: int) -> list[Choice]:
        """Return one feature's choice in each class."""
        return self.choices[feature * len(self.levels) :][: len(self.levels)]

    @cached_property
    def densities(self) -> list[list[DensityEstimation]]:
        """For each feature, its density in each class."""
        classes = range(len(self.levels))
        return [[self._class_density(j, k) for k in classes] for j in range(len(self.keys))]

    def _class_density(self, feature: int, number: int) -> DensityEstimation:
        density, choice = self._density(feature, number), self.choices_of(feature)[number]
        if choice.piles.is_point_mass(density.samples[0].x).all():
            choice = replace(choice, piles=Piles())  # a density needs rows; see `_log_likelihoods`
        return density.with_choices([choice])

    def _log_likelihoods(
        self, feature: int, number: int, values: Values, leave_out: bool
    ) -> Floats:
        """Return one class's log density of a feature or, at a point mass, its log probability."""
        density, piles = self.densities[feature][number], self.choices_of(feature)[number].piles
        x, sample = density.targets(values), density.samples[0]
        is_own = self.classes == number
        logs = density.density.logpdf(x)
        if leave_out:
            logs[is_own] = density.leave_one_out_logpdf()
        if not piles.point_masses.size:
            return logs
        # Laplace's rule again, so that a class without a row at a point mass keeps a chance.
        own = np.zeros(x.size)
        if leave_out:
            own[is_own] = observation_weights(sample)
        shares, nobs = piles.probabilities(sample), sample.nobs
        smooth_share = (nobs * (1 - shares.sum()) + 1) / (nobs + shares.size + 1)
        logs += np.log(smooth_share / density.mixture.share)
        points = piles.log_probabilities(x, shares, nobs, own, prior=1)
        return np.where(piles.is_point_mass(x), points, logs)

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
        for feature, number in np.ndindex(len(self.keys), len(self.levels)):
            column = self._log_likelihoods(feature, number, values, leave_out)
            logs[:, number] += np.nan_to_num(column, nan=-np.inf, neginf=-np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            if leave_out:
                own = observation_weights(self.samples[0]) / self.class_mass[self.classes]
                logs[np.arange(size), self.classes] += np.log1p(-np.minimum(own, 1))
            return special.softmax(logs, axis=1)
