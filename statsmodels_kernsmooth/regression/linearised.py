"""Fits that are not linear in y.

Near its solution, such a fit moves as weighted least squares on a working response does. That
linear fit gives its windows, limits, effects and tests.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats, Mask
from ..base.curve_estimation import Direction, Values
from ..inference.intervals import Pointwise
from ..smoothing.choice import Choice
from ..smoothing.condensed_sample import CondensedSample
from ..smoothing.leave_out import remainders
from ..smoothing.local_optimum import LocalOptimum
from ..smoothing.local_polynomial import LocalFit
from ..smoothing.regressors import Regressors
from ..smoothing.sample import Sample
from .additive import AdditiveFit
from .estimation import RegressionEstimation
from .specification import SmoothTests
from .terms import Positions
from .terms.linear import column_means
from .varying.specification import tests_of


@dataclass(frozen=True, eq=False)
class Working:
    """A working response, factors on the rows' weights, and any known precisions of it.

    `gain` is its derivative in y, if it is linear in y.
    """

    y: Floats
    factors: Floats | None
    precisions: Floats | None = None
    gain: Floats | None = None

    def on(self, sample: Sample) -> Sample:
        """Return a smooth's rows with this response."""
        return sample.reweighted(self.y, self.factors, self.precisions, self.gain)


class LinearisedEstimation(RegressionEstimation):
    """`samples` hold the real rows, and `fit` is least squares on the `working` response."""

    is_least_squares = False

    @cached_property
    def working(self) -> Working:
        """The working response at the solution."""
        raise NotImplementedError

    def linearise(self, predictor: Floats) -> Working:
        """Return the working response at some other values of the terms' sum."""
        raise NotImplementedError

    @cached_property
    def optimum(self) -> LocalOptimum | None:
        """The estimator of a lone smooth, if that is not `fit`."""
        return None

    @cached_property
    @override
    def fitted_samples(self) -> list[Sample]:
        return [self.working.on(sample) for sample in self.samples]

    def least_squares(self, working: Working) -> AdditiveFit:
        """Return the terms' fit to a working response."""
        return AdditiveFit(self.terms([working.on(s) for s in self.samples], exact=True))

    @cached_property
    def predictor(self) -> Floats:
        """The sum of the terms at each row."""
        return self.optimum(self.samples[0].axis) if self.optimum else self.exact_fit.fitted

    def response_of(self, predictor: Floats) -> Floats:
        """Return the fit at each row, given the sum of the terms there."""
        return predictor

    @cached_property
    @override
    def fitted(self) -> Floats:
        return self.response_of(self.predictor)

    @property
    @override
    def residuals(self) -> Floats:
        return self.samples[0].y - self.fitted

    @cached_property
    @override
    def leave_one_out_squares(self) -> Floats:
        remainder, lone = remainders(self.fit.leverage)
        pull = self.fit.residuals * (1 / remainder - 1)
        pull[lone] = np.nan
        sample = self.samples[0]
        squares = sample.mean_squares(sample.y - self.response_of(self.predictor - pull))
        if isinstance(sample, CondensedSample):  # the rows that a node hides pull too
            squares += sample.mean_squares(0 * pull) * (remainder**-2 - 1)
        return squares

    @cached_property
    @override
    def tests(self) -> list[SmoothTests]:
        if self.reduced is not self:
            return self.reduced.tests

        def relinearise(number: int, predictor: Floats) -> Sample:
            working, own = self.linearise(predictor), self.working.precisions
            if working.precisions is not None and own is not None:
                dispersions = own * self.inference.terms[number].residuals.variances("pooled")
                working = replace(working, precisions=working.precisions / dispersions.clip(1e-200))
            return working.on(self.samples[number])

        return [tests_of(self.fit, j, partial(relinearise, j)) for j in range(len(self.keys))]

    @override
    def pooled_residuals(self, choices: Sequence[Sequence[Choice]]) -> Floats:
        pooled = self.narrowest(choices)
        factors = pooled.working.factors
        return pooled.fit.residuals * (1 if factors is None else factors / factors.mean())

    @override
    def positions(self, values: Values, only: int | None = None) -> Positions:
        at = super().positions(values, only)
        if not len(self.linear):
            return at
        # The fit centres its columns under the working weights, and they are held under the real.
        gaps = column_means(self.samples[0], self.linear) - self.fit.linear.means
        held = Regressors(np.ones((1, at.size)), (gaps * ~self.given_columns(values))[:, None])
        return replace(at, linear=held if at.linear is None else at.linear.plus(held))

    def held_smooths(self, fit: AdditiveFit, at: Positions) -> float:
        """Return what smooths that are held at their means gain from the real weights."""
        pairs = zip(fit.smooths, at.smooths, strict=True)
        return sum(self.samples[0].mean(term.fitted) - term.mean for term, x in pairs if x is None)

    def terms_at(self, values: Values, deriv: int, direction: Direction) -> Floats:
        """Return the sum of the terms, or a derivative of it."""
        if self.optimum:
            return self.optimum(self.targets(values), deriv)
        if deriv or self.is_coefficient(direction):
            return super().evaluate(values, deriv, direction)
        at = self.positions(values)
        return self.fit.predict(at)[0] + self.held_smooths(self.fit, at)

    @override
    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        return self.terms_at(values, deriv, direction)

    @override
    def predict(self, values: Values, deriv: int, direction: Direction) -> tuple[Floats, Mask]:
        return self.evaluate(values, deriv, direction), self.is_wild(values, direction)

    @override
    def linear_pointwise(self, at: Positions, deriv: int, direction: Direction) -> Pointwise:
        linear = super().linear_pointwise(at, deriv, direction)
        if self.optimum:
            return replace(linear, estimate=self.terms_at(dict(at.values), deriv, direction))
        return linear if deriv else linear.shifted(self.held_smooths(self.fit, at))

    @cached_property
    @override
    def supports(self) -> list[LocalFit]:
        # Under working weights, a stretch without events would pass for one without rows.
        parts = zip(self.samples, self.windows, self.choices, strict=True)
        return [LocalFit(s, window, c.degree, self.options.algorithm) for s, window, c in parts]

    @override
    def extrapolates(self, values: Values) -> Mask:
        is_wild = super(RegressionEstimation, self).extrapolates(values)
        for number, fit in enumerate(self.supports):
            if set(self.keys[number]) <= set(values):
                at = self.targets(values, number)
                is_wild |= fit.extrapolates(at, fit.fit_and_leverage(at)[1])
        return is_wild
