"""Assemble a regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Self

import numpy as np
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from .._caching import cached_property
from .._typing import Floats, Mask
from ..bandwidth.adaptive import local_factor
from ..bandwidth.joint_regression import JOINT_REGRESSION_SELECTORS, JointRegressionSelector
from ..bandwidth.regression import REGRESSION_SELECTORS, RegressionSelector
from ..engine import serial_blas
from ..estimators.additive import AdditiveFit, CollinearColumnError, Positions, least_squares
from ..estimators.axis_curve import AxisWindow, LocalFactor
from ..estimators.joint_curve import JointWindow
from ..estimators.joint_sample import JointSample
from ..estimators.local_polynomial import LocalFit, Window
from ..estimators.polynomials import Polynomials
from ..estimators.sample import Sample
from ..exceptions import warn
from ..inference.intervals import Pointwise
from ..inference.regression import RegressionInference
from ..inference.specification import SmoothTests
from ..inputs.bandwidths import Request, selector_name
from .curves import CurveEstimation, Direction, Values
from .estimation import Choice


class RegressionEstimation(CurveEstimation):
    """Smooths and linear terms for one response."""

    selectors = REGRESSION_SELECTORS

    @cached_property
    def samples(self) -> list[Sample]:
        """The rows of each smooth, with the response."""
        y = self.dataset.values[str(self.dataset.design.response)]
        return [self.make_sample(keys, y) for keys in self.keys]

    @cached_property
    def linear(self) -> tuple[Floats, list[str]]:
        """The linear columns, a row each, and their names."""
        return self.dataset.design.linear_matrix(self.dataset.values)

    def with_choices(self, choices: Sequence[Choice]) -> Self:
        """Return the estimation at other bandwidths, keeping what is known about the rows."""
        other = super().with_choices(choices)
        vars(other)["linear"] = self.linear
        return other

    def select(self, requests: Sequence[Request]) -> Self:
        """Select each smooth's bandwidth on what the other terms leave of y."""
        is_open = self.options.adaptive or not all(isinstance(r, np.ndarray) for r in requests)
        if is_open and (len(requests) > 1 or len(self.linear[0])):
            choices = self._choose_in_turn(requests)
        else:
            choices = [
                self._choice(j, request, self.samples[j]) for j, request in enumerate(requests)
            ]
        chosen = self.with_choices(choices)
        if not chosen.fit.converged:
            warn(
                "Backfitting failed to converge. The smooths' variables may nearly determine each "
                "other: drop one, or widen the bandwidths. Check mle_retvals.",
                ConvergenceWarning,
            )
        return chosen

    @serial_blas
    def _polynomial_start(self) -> tuple[list[Floats], Floats]:
        """Return each smooth's part of a flexible least-squares fit, and the residuals."""
        bases = [Polynomials(sample, 4, bounded=True).at_rows for sample in self.samples]
        first, linear = self.samples[0], self.linear[0]
        rows = np.vstack([*bases, linear - linear[:, :1], np.ones(len(first.x))])
        coefs = least_squares(first, rows, first.centred_y)
        parts = np.split(coefs, np.cumsum([len(basis) for basis in bases]))
        return [
            c @ basis for c, basis in zip(parts, bases, strict=False)
        ], first.centred_y - coefs @ rows

    def _choose_in_turn(self, requests: Sequence[Request]) -> list[Choice]:
        """Select and fit the smooths in turn, until each was selected with all others fitted."""
        (parts, residuals), choices = self._polynomial_start(), {}
        numbers = list(range(len(requests)))
        for number in numbers + numbers[:-1]:
            sample = self.samples[number].with_y(residuals + parts[number])
            choices[number] = self._choice(number, requests[number], sample)
            if len(requests) > 1:
                fit = LocalFit(
                    sample, self.window(number, choices[number]), self.settings.degrees[number]
                )
                parts[number], residuals = fit.fitted, fit.residuals
        return list(choices.values())

    def _choice(self, number: int, request: Request, sample: Sample) -> Choice:
        if isinstance(request, np.ndarray) and not self.options.adaptive:
            return Choice(request)
        self.check_selectable(number, sample)
        kernel, degree = self.settings.kernels[number], self.settings.degrees[number]
        if isinstance(sample, JointSample):
            assert not isinstance(request, np.ndarray)
            method = selector_name(request, JOINT_REGRESSION_SELECTORS, "aic")
            method = "cv_ls" if self.dependence else method
            return Choice.selected(
                getattr(JointRegressionSelector(sample, kernel, degree), method)(), method
            )
        selector = RegressionSelector(sample, kernel, degree, self.options.deriv)
        if isinstance(request, np.ndarray):
            choice = Choice(request)
        else:
            method = selector_name(request, REGRESSION_SELECTORS, "plugin")
            # AICc takes the rows to be independent.
            method = "cv_ls" if method == "aic" and self.dependence else method
            choice = Choice.selected(getattr(selector, method)(), method)
        if not self.options.adaptive:
            return choice
        local = local_factor(selector.risk, choice.bandwidths[0] / selector.conversion)
        return replace(choice, local=asdict(local))

    def window(self, number: int, choice: Choice) -> Window:
        """Return one smooth's kernel and bandwidths."""
        kernel = self.settings.kernels[number]
        if self.is_line(number):
            local = LocalFactor(**choice.local) if choice.local else None
            return AxisWindow(kernel, float(choice.bandwidths[0]), local)
        return JointWindow(kernel, choice.bandwidths, self.samples[number].factors)

    @cached_property
    def fit(self) -> AdditiveFit:
        """The estimator."""
        # Several terms are solved from each other's values at the rows.
        return self._assemble(exact=len(self.keys) > 1 or bool(self.dataset.design.linear))

    @cached_property
    def exact_fit(self) -> AdditiveFit:
        """The estimator whose values at the rows users see."""
        term = self.fit.terms[0]
        is_exact = term.is_exact or not term.curve().approximates_rows
        return self.fit if is_exact else self._assemble(exact=True)

    def _assemble(self, *, exact: bool) -> AdditiveFit:
        algorithm, smoothers = self.options.algorithm, []
        for number, (sample, choice) in enumerate(zip(self.samples, self.choices, strict=True)):
            window, degree = self.window(number, choice), self.settings.degrees[number]
            smoothers.append(LocalFit(sample, window, degree, algorithm, exact=exact))
        columns, names = self.linear
        try:
            return AdditiveFit(smoothers, columns)
        except CollinearColumnError as error:
            raise ValueError(
                f"The linear term {names[error.args[0]]} adds nothing: it is "
                "constant, collinear with "
                "earlier terms, or absorbed by a smooth of the same variable. Remove it."
            ) from None

    @cached_property
    def inference(self) -> RegressionInference:
        """Variances and limits."""
        return RegressionInference(self.fit, self.options.cov_type)

    @cached_property
    def tests(self) -> list[SmoothTests]:
        """Tests of each smooth's form."""
        return [SmoothTests(self.fit, number) for number in range(len(self.keys))]

    @cached_property
    def example_errors(self) -> tuple[Floats, Floats]:
        """The residuals and leverages of the real rows that are at hand."""
        sample = self.samples[0]
        examples = sample.examples
        if examples is sample:
            return self.fit.errors_and_leverage(slice(None))
        assert examples.y is not None
        fitted, leverage = self.fit.terms[0].fit_and_leverage(examples.axis)
        weights = 1.0 if examples.weights is None else examples.weights
        return examples.y - sample.y_centre - fitted, leverage * weights

    def positions(self, values: Values, only: int | None = None) -> Positions:
        """Return targets for the terms whose inputs are given; the others stay at their means."""
        design = self.dataset.design
        smooths = [
            self.targets(values, number)
            if set(keys) <= set(values) and only in (None, number)
            else None
            for number, keys in enumerate(self.keys)
        ]
        has_linear = design.linear and set(design.linear_keys) <= set(values)
        return Positions(smooths, design.linear_matrix(values)[0] if has_linear else None)

    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        """Return the fit, or a derivative of one smooth."""
        if deriv == 0:
            return self.fit.predict(self.positions(values))
        curve = self.fit.terms[direction.number].curve(deriv, direction.along)
        return curve(self.targets(values, direction.number))

    def pointwise(self, values: Values, deriv: int, direction: Direction) -> Pointwise:
        """Return the fit, or a derivative of one smooth, with its limits."""
        positions = self.positions(values, direction.number if deriv else None)
        return self.inference.pointwise(positions, deriv, direction.along)

    def is_supported(self, values: Values, direction: Direction) -> Mask:
        """Return where the fit is no noisier than one observation, as it is in a wide gap."""
        curve, at = self.fit.terms[direction.number].curve(), self.targets(values, direction.number)
        return curve.sums(curve.rows, at, [(0, 2)])[0] < 0.7

    def highest_derivative(self, number: int) -> int:
        """Return the highest derivative of a smooth that can be estimated."""
        return self.fit.terms[number].highest_derivative

    def cross_validation(self, number: int, bandwidths: Floats) -> Floats:
        """Return the cross-validation scores of a smooth in one variable."""
        term = self.fit.terms[number]
        selector = RegressionSelector(term.sample, self.settings.kernels[number], term.degree)
        return np.array([selector.cross_validation(bandwidth) for bandwidth in bandwidths])
