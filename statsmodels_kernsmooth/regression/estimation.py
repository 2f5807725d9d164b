"""Assemble a regression from its terms, and evaluate it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Protocol, Self

import numpy as np
from statsmodels.tools.sm_exceptions import ConvergenceWarning
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats, Indices, Mask
from ..base.curve_estimation import Direction, Limits, Values
from ..engine import MASS
from ..exceptions import BandwidthWarning, warn
from ..inference.hypotheses import Outcome
from ..inference.intervals import Pointwise
from ..smoothing.axis_curve import AxisCurve, AxisWindow
from ..smoothing.binned_sample import BinnedSample
from ..smoothing.choice import SPAN, Choice, Request
from ..smoothing.joint_curve import JointWindow
from ..smoothing.local_polynomial import LocalFit, Window
from ..smoothing.regressors import Regressors
from ..smoothing.sample import Sample
from ..smoothing.summed_clusters import SummedClusters
from ..smoothing.varying.joint import SharedWindow
from .additive import AdditiveFit
from .inference import RegressionInference
from .selection import AUTO as AUTO
from .selection import choose, interpolates
from .selectors import SELECTORS
from .selectors.scores import Scores
from .selectors.task import Task
from .specification import SmoothTests
from .terms import Positions, Term
from .terms.absorbed import Absorbed, Within
from .terms.linear import Linear
from .terms.smooth import Concurvity, Smooth
from .varying.estimation import VaryingEstimation
from .varying.specification import ZERO, VaryingTests, tests_of

# Default smooths that cannot be told apart widen by this factor, at most until they are straight.
_WIDENING, _MOST_WIDENINGS = 1.5, 12
# Plots leave out where the fit's variance nears that of one row, as it does in a wide gap.
_MOST_DRAWN_VARIANCE = 0.7
# A kernel this many times as wide as the rows varies by half a percent over them.
_FLAT_RANGES = 10


class Link(Protocol):
    """The mean as a function of the sum of the terms, and its first two derivatives."""

    def inverse(self, predictor: Floats) -> Floats:
        """Return the mean."""

    def slope(self, predictor: Floats) -> Floats:
        """Return its derivative."""

    def curvature(self, predictor: Floats) -> Floats:
        """Return its second derivative."""


def _global_degree(fit: LocalFit) -> int | None:
    """Return a smooth's degree, if it was given so wide a bandwidth that it is one polynomial."""
    parts = [(k, part) for k, part in enumerate(fit.sample.marginals) if not fit.sample.factors[k]]
    is_flat = all(fit.window.length(k) > _FLAT_RANGES * np.ptp(p.axis.limits) for k, p in parts)
    return fit.degree if is_flat else None


def _score_in(term: LocalFit, window: Window) -> float:
    """Return a smooth's leave-one-out score in other windows."""
    sample = term.sample
    errors = LocalFit(sample, window, term.degree, exact=False).leave_one_out_errors
    from_mean = sample.centred_y - sample.mean(sample.centred_y)
    return sample.mean(np.where(np.isnan(errors), from_mean, errors) ** 2)


class RegressionEstimation(VaryingEstimation):
    """Smooths and linear terms for one response."""

    selectors = SELECTORS
    # Whether the fit is linear in y.
    is_least_squares: ClassVar[bool] = True
    _of_rows: ClassVar[tuple[str, ...]] = (*VaryingEstimation._of_rows, "_within", "codings")

    @cached_property
    def y(self) -> Floats:
        """The response."""
        return self.dataset.response

    @cached_property
    def samples(self) -> list[Sample]:
        """The rows of each smooth, with the response."""
        return [self.make_sample(keys, self.y) for keys in self.keys]

    @property
    def is_lone(self) -> bool:
        """Whether the model has one smooth and no other term."""
        return len(self.keys) == 1 and not len(self.linear) and not self.dataset.design.absorbed

    @property
    def is_one_curve(self) -> bool:
        """Whether the model is one curve in one continuous variable."""
        return self.is_lone and self.is_univariate() and not self.codings

    @property
    def link(self) -> Link | None:
        """What leads from the sum of the terms to the fit, if they differ."""
        return None

    @property
    def fitted_samples(self) -> list[Sample]:
        """The rows of each smooth, with the response and the weights that least squares fits."""
        return self.samples

    def adjusted(self, task: Task) -> Task:
        """Return a selector's task, with what the kind of response adds to it."""
        return task

    def choices_for(self, requests: Sequence[Request]) -> list[Choice]:
        """Return the windows that are asked for."""
        return choose(self, requests, self.samples)

    @override
    def select(self, requests: Sequence[Request]) -> Self:
        self.check_multipliers()
        chosen = self.with_choices(self.choices_for(requests))
        if self.is_lone:
            return chosen
        defaults = [j for j, r in enumerate(requests) if r is None]
        for _ in range(_MOST_WIDENINGS if defaults else 0):
            if chosen.fit.is_stable:
                break
            for number in defaults:
                chosen = chosen.scaled(number, _WIDENING)
        if not chosen.fit.is_stable:
            design = self.dataset.design
            names = [
                *map(design.label, design.smooths),
                *["the fixed effects"] * bool(design.absorbed),
            ]
            warn(
                f"Backfitting cannot tell {' from '.join(names)}: "
                "their variables nearly determine each other. Drop one, or widen the bandwidths.",
                ConvergenceWarning,
            )
        return chosen

    @override
    def warn_of_limits(self) -> None:
        super().warn_of_limits()
        for number, choice in enumerate(self.choices):
            is_named = choice.method in ("cv_ls", "aic") and choice.limit != "lower"
            if is_named and interpolates(self.fit.smooths[number]):
                warn(
                    f"The {choice.method} bandwidth of {', '.join(self.keys[number])} nearly "
                    "interpolates the rows, as it does when they repeat or y has outliers. Use the "
                    "default selector, or give bw.",
                    BandwidthWarning,
                )

    def window(self, number: int, choice: Choice) -> Window:
        """Return one smooth's kernel and bandwidths."""
        kernel, sample = self.settings.kernels[number], self.samples[number]
        if number in self.codings:
            return self.varying_window(number, choice)
        if self.is_univariate(number):
            return AxisWindow(kernel, float(choice.bandwidths[0]), choice.windows)
        window = JointWindow(kernel, choice.bandwidths, sample.factors)
        return window.widened(sample, choice.degree) if choice.widens else window

    @override
    def local_bandwidths(self, values: Values, number: int) -> Floats:
        return self.windows[number].bandwidths_at(self.targets(values, number))

    @cached_property
    def windows(self) -> list[Window]:
        """Each smooth's kernel and bandwidths."""
        return [self.window(number, choice) for number, choice in enumerate(self.choices)]

    def terms(self, samples: Sequence[Sample], *, exact: bool) -> list[Term]:
        """Return the model's terms, not yet fitted together; `exact` is that of `LocalFit`."""
        fits = [
            LocalFit(sample, window, choice.degree, self.options.algorithm, exact=exact)
            for sample, window, choice in zip(samples, self.windows, self.choices, strict=True)
        ]
        concurvity = Concurvity(fits)
        smooths = [Smooth(fit, j, concurvity) for j, fit in enumerate(fits)]
        if self.dataset.design.absorbed:
            within = self.within(samples, tuple(map(_global_degree, fits)))
            assert within is not None
            return [*smooths, Absorbed(within, concurvity, self.average_effect)]
        return [*smooths, Linear(self.linear, self.linear_names, concurvity)]

    def within(
        self, samples: Sequence[Sample], degrees: Sequence[int | None] = ()
    ) -> Within | None:
        """Return least squares within any fixed effects; see `Within`."""
        design, values = self.dataset.design, self.dataset.values
        if not design.absorbed:
            return None
        degrees = degrees or [None] * len(samples)
        key = samples[0].weights, *degrees  # selection and the fit mostly ask for the same
        last = vars(self).get("_within")
        if last is None or any(a is not b for a, b in zip(key, last[0], strict=True)):
            pairs = zip(design.absorbed, design.variables(design.absorbed), strict=True)
            factors = {k: (values[k].astype(np.intp), np.size(v.positions)) for k, v in pairs}  # type: ignore[arg-type]
            names = [*map(design.label, design.smooths), *self.linear_names]
            last = vars(self)["_within"] = (
                key,
                Within(samples, degrees, self.linear, factors, names),
            )
        return last[1]

    def average_effect(self, effects: Floats) -> float:
        """Return the fixed effect under which the fit is its mean over the rows' effects."""
        return self.samples[0].mean(effects)

    @cached_property
    def fit(self) -> AdditiveFit:
        """The estimator."""
        # Several terms are solved from each other's values at the rows.
        return AdditiveFit(self.terms(self.fitted_samples, exact=not self.is_lone))

    @property
    def reduced(self) -> Self:
        """The same fit on points that stand in for many rows, for sums over them; or this one."""
        return self._on_points or self

    @property
    def reduced_exactly(self) -> Self:
        """The same, where the points also give the curve's errors at each target."""
        return self.reduced if self._plain_curve and not self._plain_curve.has_kinks else self

    @cached_property
    def _plain_curve(self) -> AxisCurve | None:
        """The weights of a lone smooth, if points could stand in for its rows."""
        if not (self.is_one_curve and self._may_reduce):
            return None
        sample, degree, algorithm = self.samples[0], self.choices[0].degree, self.options.algorithm
        curve = self.windows[0].curve(sample.engine_rows([sample.mass], algorithm), degree)
        assert isinstance(curve, AxisCurve)
        return curve

    @cached_property
    def _on_points(self) -> Self | None:
        curve = self._plain_curve
        points = BinnedSample.for_curve(self.samples[0], curve, self._exact_bins) if curve else None
        if points is None:
            return None
        other, no_columns = replace(self), Regressors(np.empty((0, points.x.size)))
        vars(other).update(samples=[points], y=points.y, linear=no_columns)
        return other

    @property
    def _exact_bins(self) -> int:
        """The number of bins of equal mass whose edges `reduced` must respect."""
        return 1

    @property
    def _may_reduce(self) -> bool:
        """Whether the errors follow from sums of y and of its square."""
        return self.is_least_squares and self.options.cov_type != "nn"

    @override
    def for_method(self, method: str) -> Self:
        other = super().for_method(method)
        if method != "multiplier":  # the others draw for each row
            other = copy.copy(other)
            vars(other)["_on_points"] = None
        return other

    @cached_property
    def exact_fit(self) -> AdditiveFit:
        """The estimator whose values at the rows users see."""
        if not self.fit.smooths[0].is_approximate:
            return self.fit
        return AdditiveFit(self.terms(self.fitted_samples, exact=True))

    @property
    def fitted(self) -> Floats:
        """The fit at each row."""
        return self.exact_fit.fitted

    @property
    def residuals(self) -> Floats:
        """Y less the fit."""
        return self.exact_fit.residuals

    @property
    def robust_weights(self) -> Floats | None:
        """What robust passes, if any, multiply each row's weight by."""
        return None

    @property
    def mean_loss(self) -> float:
        """The mean over the rows of what the fit minimises locally."""
        return self.fit.mean_square

    @property
    def share_explained(self) -> float:
        """One less the loss over that of a constant; NaN if y is constant."""
        return self.fit.r_squared

    @property
    def leave_one_out_squares(self) -> Floats:
        """The squared error of predicting y from the other observations; NaN if they cannot."""
        return self.fit.leave_one_out_squares

    @property
    def convergence(self) -> tuple[bool, int]:
        """Whether the fit has settled, and the number of sweeps or steps that it took."""
        return self.fit.is_stable, self.fit.iterations

    @cached_property
    def inference(self) -> RegressionInference:
        """Variances and limits."""
        return RegressionInference(self.fit, self.options.cov_type)

    def error_variance(self, at: Positions) -> Floats:
        """Return the variance of y given the smooths' variables."""
        return self.reduced_exactly.inference.error_variance(at)

    @cached_property
    def tests(self) -> list[SmoothTests]:
        """Tests of each smooth's form."""
        tests, linear = [tests_of(self.fit, j) for j in range(len(self.keys))], self.fit.linear
        if self.fit.sample.hidden is not None:
            values, vectors = np.linalg.eigh(self.inference.row_errors.of_totals(linear.influence))
            tests[0].shifts = linear.columns.mixed((vectors * np.sqrt(values.clip(0))).T)
        return tests

    def polynomial_test(self, direction: Direction) -> Callable[..., Outcome]:
        """Return the test that a smooth, or its part, has a degree, given that and the draws."""
        tests = self.tests[direction.number]
        if direction.by is None:
            return tests.polynomial
        assert isinstance(tests, VaryingTests)
        return partial(tests.curve, self.codings[direction.number].place(direction.by))

    def significance_test(self, name: str) -> tuple[str, Callable[..., Outcome]]:
        """Return the null that a variable or a coefficient adds nothing, and its test."""
        for number, coding in self.codings.items():
            if (places := coding.places_of(name)) is not None:
                tests = self.tests[number]
                assert isinstance(tests, VaryingTests)
                return f"{name} has no effect", partial(tests.no_effect, places)
        direction = self.find(name)
        if self.is_coefficient(direction):
            return f"{self.label(direction)} is zero", partial(
                self.polynomial_test(direction), ZERO
            )
        if direction.by:
            raise ValueError(f"{name} is one level's curve. Name the factor, or use test_constant.")
        test = partial(self.tests[direction.number].significance, direction.along)
        return f"{name} has no effect", test

    @cached_property
    def example_errors(self) -> tuple[Floats, Floats]:
        """The residuals and leverages of the real rows that are at hand."""
        real = self.on_examples
        if real is self:
            return self.fit.errors_and_leverage(slice(None))
        sample, term = real.samples[0], self.fit.smooths[0]
        at = self.positions(real.dataset.values)
        leverage = term.fit_and_leverage(sample.axis)[1] + self.fit.linear.leverage_at(at)
        errors = sample.y - self.evaluate(real.dataset.values, 0, Direction())
        return errors, leverage if sample.weights is None else leverage * sample.weights

    def positions(self, values: Values, only: int | None = None) -> Positions:
        """Return targets for the terms whose inputs are given; the others stay at their means."""
        smooths = [
            self.targets(values, number)
            if set(keys) <= set(values) and only in (None, number)
            else None
            for number, keys in enumerate(self.keys)
        ]
        if not len(self.linear):
            return Positions(values, smooths, None, self._unit_variance(values))
        is_given, linear = self.given_columns(values), None
        if is_given.any():
            linear = self.linear_terms(values).shifted(self.fit.linear.means)
            linear = linear if is_given.all() else linear.mixed(np.diag(1.0 * is_given))
        unit_variance = self._unit_variance(values)
        return Positions(values, smooths, linear, unit_variance)

    def given_columns(self, values: Values) -> Mask:
        """Return whether each linear column has all its inputs."""
        is_given = np.zeros(len(self.linear), dtype=bool)
        for keys, columns in self.linear_terms.columns_of.items():
            is_given[columns] = set(keys) <= set(values)
        return is_given

    @cached_property
    def _is_unit_effect(self) -> Mask:
        """Whether each linear column belongs to a factor whose every level lies in one cluster."""
        is_effect, real = np.zeros(len(self.linear), dtype=bool), self.on_examples
        for key in self.dataset.design.linear_keys if real.dependence else ():
            variable = self.dataset.design.inputs[key].variable
            if real.dependence and variable.positions is not None:
                is_nested = real.dependence.nests(variable.codes(real.dataset.values[key]))
                for keys, columns in self.linear_terms.columns_of.items():
                    is_effect[columns] |= is_nested and key in keys
        return is_effect

    def _unit_variance(self, values: Values) -> tuple[float, float] | None:
        """Return the variance of the mean of sampled units' effects, and the number of clusters.

        Residuals sum to zero within each unit, so clustered scores hold none of this.
        """
        dependence = self.dependence
        if dependence is None or self.is_lone:
            return None
        linear, effects = self.fit.linear, []
        coefs = np.zeros(len(self.linear))
        if coefs.size and (is_averaged := self._is_unit_effect & ~self.given_columns(values)).any():
            effects.append(linear.columns.combined(coefs := linear.coefs * is_averaged))
        if isinstance(linear, Absorbed):
            effects += [linear.at_rows[key] for key in self._nested_effects if key not in values]
        if not effects:
            return None
        if isinstance(dependence, SummedClusters):
            totals = dependence.terms[:, -coefs.size :] @ coefs
        else:
            scores = self.sampling_scores(np.sum(effects, axis=0))
            totals = dependence.totals(scores)
        variance = dependence.covariance(Regressors(totals[None] / self.fit.sample.nobs))
        return max(float(variance[0, 0]), 0.0), dependence.n_independent

    def sampling_scores(self, effects: Floats) -> Floats:
        """Return how much each row's effect, if its unit is sampled, moves `average_effect`."""
        return self.samples[0].weighted(effects - self.average_effect(effects))

    @cached_property
    def _nested_effects(self) -> list[str]:
        dependence, data = self.dependence, self.dataset
        return [
            k
            for k in data.design.absorbed
            if dependence and dependence.nests(data.values[k].astype(np.intp))
        ]

    def shared_limits(self, first: Limits, second: Limits) -> Limits:
        """Return the stretch over which to compare two groups, given that of each: both's."""
        return max(first[0], second[0]), min(first[1], second[1])

    def narrowest(self, choices: Sequence[Sequence[Choice]]) -> Self:
        """Return one curve for all groups, at their narrowest bandwidths."""
        by_smooth = zip(*choices, strict=True)
        return self.with_choices([min(c, key=lambda c: c.bandwidths.prod()) for c in by_smooth])

    @override
    def pooled_residuals(self, choices: Sequence[Sequence[Choice]]) -> Floats:
        return self.narrowest(choices).fit.residuals

    def at_break(self, x: Floats) -> Pointwise:
        """Return one side of the jumps, without the level that both sides share."""
        positions = self.positions({self.key(Direction()): x})
        return self.pointwise_at(replace(positions, unit_variance=None), 0, Direction())

    @override
    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        if self.is_coefficient(direction):
            curve = self.fit.smooths[direction.number].curve(deriv)
            return curve(self.coefficient_targets(values, direction))
        if deriv == 0:
            return self.predict(values, 0, direction)[0]
        curve = self.fit.smooths[direction.number].curve(deriv, direction.along)
        return curve(self.targets(values, direction.number))

    @override
    def predict(self, values: Values, deriv: int, direction: Direction) -> tuple[Floats, Mask]:
        if deriv or self.is_coefficient(direction):
            return super().predict(values, deriv, direction)
        return self.fit.predict(self.positions(values))

    @override
    def extrapolates(self, values: Values) -> Mask:
        return self.fit.predict(self.positions(values))[1]

    @override
    def is_wild(self, values: Values, direction: Direction) -> Mask:
        if direction.by is None:
            return super().is_wild(values, direction)
        fit, probes = self.supports[direction.number], self.probes(values, direction)
        leverages = [fit.fit_and_leverage(at)[1] for at in probes]
        return np.any([*map(fit.extrapolates, probes, leverages), *np.isnan(leverages)], axis=0)

    @override
    def pointwise(self, values: Values, deriv: int, direction: Direction) -> Pointwise:
        if self.is_coefficient(direction):
            smooths: list[Floats | None] = [None] * len(self.keys)
            smooths[direction.number] = self.coefficient_targets(values, direction)
            return self.inference.pointwise(Positions({}, smooths, is_contrast=True), deriv)
        values = self.at_part(values, direction)
        positions = self.positions(values, direction.number if deriv else None)
        return self.pointwise_at(positions, deriv, direction)

    def linear_pointwise(self, at: Positions, deriv: int, direction: Direction) -> Pointwise:
        """Return the sum of the terms, with the limits of least squares."""
        found = self.reduced_exactly.inference.pointwise(at, deriv, direction.along)
        if self.reduced_exactly is self or not self.is_least_squares:
            return found
        (term,), (x,) = self.fit.smooths, at.smooths
        assert x is not None
        return replace(found, estimate=term.curve(deriv)(x))  # to the last digit that of `predict`

    def pointwise_at(self, at: Positions, deriv: int, direction: Direction) -> Pointwise:
        """Do as `pointwise` does, given the terms' targets."""
        found = self.linear_pointwise(at, deriv, direction)
        return replace(found, support=(0.0, 1.0)) if deriv == 0 and self.is_binary else found

    @property
    def response_name(self) -> str:
        """What an axis calls the fit."""
        design = self.dataset.design
        return design.inputs[str(design.response)].variable.name

    def curve_name(self, direction: Direction) -> str:
        """Return what an axis calls the curve that a direction names."""
        if not self.is_coefficient(direction):
            return self.response_name
        return f"effect of {direction.by} on {self.linear_name}"

    @property
    def linear_name(self) -> str:
        """What an axis calls the sum of the terms."""
        return self.response_name

    @property
    def is_binary(self) -> bool:
        """Whether the response holds zeros and ones."""
        return self.samples[0].two_values == (0, 1)

    @property
    def is_discrete(self) -> bool:
        """Whether plots show means of the rows, because the rows would only form lines."""
        return self.is_binary

    def rows_around(
        self, curve: Floats, errors: Floats, rows: Indices | slice
    ) -> tuple[Floats, Floats | None]:
        """Return some rows as if their fit were this curve, and any factors on their weights."""
        return curve + errors, None

    def predictor_of(self, fitted: Floats) -> Floats:
        """Return the sum of the terms at each row, given the fit there."""
        return fitted

    @property
    def supports(self) -> list[LocalFit]:
        """Fits whose weights show where each smooth has rows to rest on."""
        return self.fit.smooths

    @override
    def is_supported(self, values: Values, direction: Direction) -> Mask:
        curve = self.supports[direction.number].curve()
        variances = [
            curve.sums(curve.rows, at, [(MASS, 2)]) for at in self.probes(values, direction)
        ]
        return np.max(variances, axis=0)[0] < _MOST_DRAWN_VARIANCE

    @override
    def highest_derivative(self, number: int) -> int:
        fit = self.supports[number]
        return fit.degree if isinstance(fit.window, SharedWindow) else fit.highest_derivative

    @override
    def cross_validation(self, number: int, bandwidths: Floats) -> Floats:
        term = self.fit.smooths[number]
        if (choice := self.choices[number]).method == SPAN or number in self.codings:
            scaled = [replace(choice, bandwidths=np.array([h])) for h in bandwidths]
            return np.array([_score_in(term, self.window(number, other)) for other in scaled])
        scores = Scores(term.sample, self.settings.kernels[number], term.degree)
        return np.array([scores.cross_validation(h, precise=False) for h in bandwidths])
