"""Assemble a local likelihood, and evaluate it on the scale of the response or of the link."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...base.curve_estimation import Direction, Values
from ...engine import by_chunks
from ...inference.bins import MOST_BINS_ON_A_LINE
from ...inference.intervals import Pointwise
from ...inputs.design import EXPOSURE, FAILURES
from ...inputs.families import Family, offset_of
from ...kernels import GaussianProfile
from ...smoothing.axis_curve import AxisWindow
from ...smoothing.choice import Choice, Request
from ...smoothing.condensed_sample import CondensedSample
from ...smoothing.curve import Targets
from ...smoothing.sample import Sample, product
from ..inference import RegressionInference
from ..linearised import Working
from ..model_variances import DISPERSION_BINS, ModelVariances
from ..residuals import Shape
from ..scoring import ScoredEstimation
from ..selection import choose
from ..selectors.pilot import fit_spline
from ..selectors.task import Task
from ..terms import Positions
from .events import Events, Shortage
from .limits import score_limits
from .local import LocalLikelihood
from .pilot import scored_spline
from .scores import LINEAR_FAMILIES, SATURATED, Likelihood, linear_deviances, saturated_deviances

_COUNTED = ("Binomial", "Poisson", "NegativeBinomial")
# Where any row informs, only the rule that no fit be noisier than one row widens the windows.
_AMPLE = 1e3
# Newton's steps to the constant beside an offset: a few long ones, and then digits double.
_NULL_STEPS = 12


@dataclass(frozen=True, eq=False)
class LikelihoodEstimation(ScoredEstimation):
    """Smooths and linear terms whose sum, with any offset, is the link of the mean."""

    on_link_scale: bool = False

    @cached_property
    def trials(self) -> Floats | None:
        """The successes plus the failures, if the response counts them."""
        failures = self.dataset.values.get(FAILURES)
        return None if failures is None else self.dataset.response + failures

    @cached_property
    @override
    def y(self) -> Floats:
        """The response, or the share of successes."""
        y = self.dataset.response
        return y if self.trials is None else y / self.trials

    @cached_property
    def offset(self) -> Floats | None:
        """What each row adds to the sum of the terms."""
        return offset_of(self.dataset.values)

    @property
    def family(self) -> Family:
        """The family and its link."""
        assert self.settings.family is not None
        return self.settings.family

    def _likelihood(self, sample: Sample) -> Likelihood:
        real = sample.in_full
        assert real.y is not None
        return Likelihood(self.family, real.y, real.mean(real.y))

    @cached_property
    def likelihood(self) -> Likelihood:
        """The family's scores."""
        return self._likelihood(self.samples[0])

    @property
    @override
    def link(self) -> Likelihood:
        return self.likelihood

    @property
    def is_counted(self) -> bool:
        """Whether the response counts events, so that its family fixes a dispersion of one."""
        return self.family.name in _COUNTED

    @cached_property
    def events(self) -> Events:
        """What a counted response counts."""
        real = self.on_examples
        y = real.samples[0].in_full.y
        assert y is not None
        return Events(self.samples[0], self.trials, self.likelihood, y, real.trials)

    @property
    @override
    def _may_reduce(self) -> bool:
        # Other responses, weights and errors need each row's own residual.
        is_plain = self.trials is None and self.offset is None and self.samples[0].weights is None
        is_modelled = self.options.cov_type in ("pooled", "nonrobust")
        is_smooth = isinstance(self.settings.kernels[0].profile, GaussianProfile)
        return is_plain and is_modelled and is_smooth and self.family.name in LINEAR_FAMILIES

    @property
    @override
    def _exact_bins(self) -> int:
        return math.lcm(MOST_BINS_ON_A_LINE, 1 if self.events.are_binary else DISPERSION_BINS)

    @property
    def _is_on_nodes(self) -> bool:
        return isinstance(self.samples[0], CondensedSample)

    def _with_offset(self, predictor: Floats) -> Floats:
        return predictor if self.offset is None else predictor + self.offset

    @override
    def response_of(self, predictor: Floats) -> Floats:
        return self.likelihood.inverse(self._with_offset(predictor))

    @override
    def predictor_of(self, fitted: Floats) -> Floats:
        linked = self.likelihood.link_of(fitted)
        return linked if self.offset is None else linked - self.offset

    @property
    @override
    def response_name(self) -> str:
        name, inputs = super().response_name, self.dataset.design.inputs
        if self.likelihood.is_binomial:
            name = (
                f"share of {name}"
                if self.trials is not None or not self.is_binary
                else f"P({name})"
            )
        if EXPOSURE in inputs:
            name += f" per unit of {inputs[EXPOSURE].variable.name}"
        return f"{self.family.link.lower()} of {name}" if self.on_link_scale else name

    @property
    @override
    def linear_name(self) -> str:
        return replace(self, on_link_scale=True).response_name

    @property
    @override
    def is_discrete(self) -> bool:
        return self.is_counted

    @override
    def rows_around(
        self, curve: Floats, errors: Floats, rows: Indices | slice
    ) -> tuple[Floats, Floats | None]:
        link, trials = self.likelihood, None if self.trials is None else self.trials[rows]
        own, shown = (link.slope(link.link_of(mean)) for mean in (self.y[rows] - errors, curve))
        return curve + errors * shown / own, product(own / shown, trials)

    @override
    def average_effect(self, effects: Floats) -> float:
        if self.family.link != "Log":
            return super().average_effect(effects)
        return float(np.log(self.samples[0].mean(np.exp(effects))))

    @override
    def sampling_scores(self, effects: Floats) -> Floats:
        if self.family.link != "Log" or not self.dataset.design.absorbed:
            return super().sampling_scores(effects)
        return self.samples[0].weighted(np.expm1(effects - self.average_effect(effects)))

    @cached_property
    def _mean_offset(self) -> float:
        return 0.0 if self.offset is None else self.samples[0].mean(self.offset)

    @property
    @override
    def start(self) -> Floats:
        return np.full(self.y.size, self.likelihood.centre - self._mean_offset)

    @property
    @override
    def unit(self) -> float:
        return self.likelihood.unit

    def _working(self, predictor: Floats, y: Floats) -> Working:
        at = self.likelihood.moments(self._with_offset(predictor))
        weights = product(at.weight, self.trials)
        gain = 1 / at.slope if self._is_on_nodes else None
        return Working(predictor + (y - at.mean) / at.slope, weights, weights, gain)

    @override
    def linearise(self, predictor: Floats) -> Working:
        return self._working(predictor, self.y)

    @override
    def lineariser(self) -> Callable[[Floats], Working]:
        """Make up events where windows lack them, so that separated classes have a solution."""
        if not self.is_counted:
            return self.linearise
        half_an_event = 0.5 / (self.events.typical * self.samples[0].nobs + 1)
        shares = np.full(self.y.size, 0.0 if self.choices else half_an_event)

        def linearise(predictor: Floats) -> Working:
            for fit in self.supports if self.choices else ():
                needed = Shortage(self.events, fit, self.response_of(predictor))(fit.sample.axis)
                np.maximum(shares, needed, out=shares)  # shares that could fall would swing
            return self._working(predictor, self.y + shares * (self.likelihood.mean - self.y))

        return linearise

    @cached_property
    def _folded(self) -> tuple[Sample, Floats | None]:
        """The rows weighted by their trials, and the offset unless rates can take its place."""
        sample, y, factors, offset = self.samples[0], self.y, self.trials, self.offset
        power, gain = getattr(self.family.built.variance, "power", None), None
        if offset is not None and self.family.link == "Log" and power is not None:
            y, factors, offset = y * (gain := np.exp(-offset)), np.exp((2 - power) * offset), None
        return sample if factors is None else sample.reweighted(y, factors, factors, gain), offset

    @cached_property
    @override
    def optimum(self) -> LocalLikelihood | None:
        if not (self.is_lone and isinstance(window := self.windows[0], AxisWindow)):
            return None
        (sample, offset), degree = self._folded, self.choices[0].degree
        likelihood = self.likelihood if sample is self.samples[0] else self._likelihood(sample)
        return LocalLikelihood(sample, window, degree, self.options.algorithm, likelihood, offset)

    @cached_property
    def _rough(self) -> Floats:
        assert self.optimum is not None
        return self.optimum.rough()

    @cached_property
    def _shortage(self) -> Shortage:
        return Shortage(self.events, self.supports[0], self.response_of(self._rough))

    def _base(self, predictor: Floats, at: Targets) -> Floats:
        """Return where to linearise a lone smooth: at its fit, unless that expects no events."""
        if not (self.optimum and self.is_counted and (shares := self._shortage(at)).any()):
            return predictor
        likelihood, mean = self.likelihood, self.likelihood.inverse(predictor + self._mean_offset)
        moved = likelihood.link_of(mean + shares * (likelihood.mean - mean)) - self._mean_offset
        return np.where(shares > 0, moved, predictor)

    @cached_property
    @override
    def working(self) -> Working:
        if self.optimum is None:
            return self.scored.working
        return self.linearise(self._base(self._rough, self.samples[0].axis))

    @override
    def choices_for(self, requests: Sequence[Request]) -> list[Choice]:
        is_plugin = not isinstance(requests[0], str) or requests[0].lower() == "plugin"
        if self.is_one_curve and is_plugin and self._folded[1] is None:
            return choose(self, requests, [self._folded[0]])
        return super().choices_for(requests)

    @override
    def adjusted(self, task: Task) -> Task:
        information = self.events.typical if self.is_counted else _AMPLE
        # Separated classes leave no scatter to see, but trials have the family's at least.
        is_trials = self.trials is not None or self.events.are_binary
        pilot = partial(fit_spline, least_dispersion=1.0 * is_trials)
        if task.sample is self._folded[0]:
            likelihood, total = self._likelihood(task.sample), information * task.sample.nobs
            pilot = partial(scored_spline, pilot, likelihood, total)
        return replace(task, pilot=pilot, information=information)

    @cached_property
    def _mean_saturated(self) -> float:
        rows, y = self.samples[0].in_full, self.events.real_y
        if self.events.are_binary:
            return 0.0
        return rows.mean(by_chunks(lambda some: saturated_deviances(self.family, y[some]), y.size))

    def _deviances(self, mean: Floats) -> Floats:
        family, mean = self.likelihood.family, np.where(mean == 0, 1e-300, mean)
        if nodes := self.dataset.condensed:
            gain = nodes.extras.get("gain", 1.0)
            rates = linear_deviances(family, self.y / gain, mean / gain)
            squares = (rates + nodes.extras[SATURATED]) * gain
        elif self._is_on_nodes:
            squares = linear_deviances(family, self.y, mean) + self._mean_saturated
        else:
            squares = family.resid_dev(self.y, mean) ** 2
        return squares if self.trials is None else squares * self.trials

    @cached_property
    def deviances(self) -> Floats:
        """Each row's deviance."""
        return self._deviances(self.fitted)

    @property
    def deviance_residuals(self) -> Floats:
        """The root of each row's deviance, with the sign of its residual."""
        return np.sign(self.residuals) * np.sqrt(self.deviances)

    @property
    @override
    def mean_loss(self) -> float:
        return self.samples[0].mean(self.deviances)

    @cached_property
    def null_loss(self) -> float:
        """The mean deviance of a constant, with the offset."""
        sample, predictor = self.samples[0], self.start
        is_plain = self.offset is None and self.trials is None
        for _ in range(0 if is_plain else _NULL_STEPS):
            working = self.linearise(predictor)
            level = np.average(working.y, weights=product(sample.mass, working.factors))
            predictor = predictor + (level - predictor).clip(-self.unit, self.unit)
        return sample.mean(self._deviances(self.response_of(predictor)))

    @property
    @override
    def share_explained(self) -> float:
        return 1 - self.mean_loss / self.null_loss if np.ptp(self.y) else np.nan

    @cached_property
    @override
    def leave_one_out_squares(self) -> Floats:
        squares = super().leave_one_out_squares
        has_sizes = self.trials is not None or self.offset is not None
        # Nodes weigh their rows' squares by the trials or exposures.
        return squares * np.nan if has_sizes and self.dataset.condensed else squares

    def variances(self, mean: Floats) -> Floats:
        """Return the variance of each row's y, but for the dispersion."""
        variances = self.likelihood.family.variance(mean).clip(1e-300)
        return variances if self.trials is None else variances / self.trials

    @cached_property
    def dispersion(self) -> float:
        """Pearson's statistic over the residual degrees of freedom; one for a 0/1 response."""
        if self.events.are_binary:
            return 1.0
        sample, room = self.samples[0], self.fit.df_resid
        squares = sample.mean_squares(self.residuals)
        total = sample.mean(squares / self.variances(self.fitted)) * sample.nobs
        return total / room if room > 1e-6 else np.nan

    @cached_property
    @override
    def inference(self) -> RegressionInference:
        cov_type, events = self.options.cov_type, np.ones(self.y.size)
        nominal = self.dispersion if cov_type == "nonrobust" and not self.is_counted else 1.0
        if self.is_counted and not self.events.are_binary:
            events = self.events.expected(self.response_of(self.fit.fitted)).clip(max=1)
        variances = partial(
            ModelVariances, nominal, None if self.events.are_binary else events, Shape()
        )
        return RegressionInference(self.fit, cov_type, variances)

    @cached_property
    def linked(self) -> Self:
        """The same fit, evaluated on the link's scale."""
        other = copy.copy(self)
        shared = {} if self._on_points else {"inference": self.inference, "fit": self.fit}
        vars(other).update(shared, on_link_scale=True, _on_points=self._on_points)
        return other

    def _linked_at(self, values: Values, direction: Direction) -> Floats:
        predictor, offset = self.terms_at(values, 0, direction), offset_of(values)
        return predictor if offset is None else predictor + offset

    @override
    def highest_derivative(self, number: int) -> int:
        return super().highest_derivative(number) if self.on_link_scale else 1

    @override
    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        if self.is_coefficient(direction):
            return self.terms_at(values, deriv, direction)
        if deriv == 0:
            predictor = self._linked_at(values, direction)
            return predictor if self.on_link_scale else self.likelihood.inverse(predictor)
        slopes = self.terms_at(values, deriv, direction)
        if self.on_link_scale:
            return slopes
        return slopes * self.likelihood.slope(self._linked_at(values, direction))

    @override
    def pointwise_at(self, at: Positions, deriv: int, direction: Direction) -> Pointwise:
        found, likelihood = self.linear_pointwise(at, deriv, direction), self.likelihood
        if deriv and self.on_link_scale:
            return found
        values, level = dict(at.values), found
        if deriv:
            level = self.linear_pointwise(self.positions(values), 0, direction)
        if self.is_counted and deriv == 0:
            base = level.estimate
            if self.optimum:
                base = self.reduced._base(base, self.targets(values))
            level = score_limits(level, base, likelihood.information_rate(base + self._mean_offset))
        if (offset := offset_of(values)) is not None:
            level = level.shifted(offset)
        if self.on_link_scale:
            return level
        if deriv == 0:
            return level.mapped(likelihood.inverse, likelihood.slope)
        slopes = likelihood.slope(level.estimate)
        # The level's error moves the slope too, through the link's curvature.
        rate = likelihood.curvature(level.estimate) * found.estimate
        error = level.mapped(lambda curve: (level.corrected - curve) * rate, lambda _: rate)
        both = found.mapped(lambda curve: curve * slopes, lambda _: slopes).minus(error)
        return replace(both, estimate=found.estimate * slopes, processes=found.processes)
