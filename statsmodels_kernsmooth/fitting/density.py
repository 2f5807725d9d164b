"""Assemble a density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._caching import cached_property
from .._typing import Floats
from ..bandwidth.adaptive import abramson_stretch
from ..bandwidth.density import DENSITY_SELECTORS, DensitySelector
from ..bandwidth.joint_density import JOINT_DENSITY_SELECTORS, JointDensitySelector
from ..bandwidth.scales import from_gaussian
from ..estimators.boundary import LinearBoundaryFit, ReflectedFit
from ..estimators.density import CDF, DensityFit
from ..estimators.distribution import Distribution
from ..estimators.joint_density import JointDensityFit
from ..estimators.joint_sample import JointSample
from ..estimators.sample import Sample
from ..estimators.transform import Transform
from ..estimators.transformed import TransformedDensity
from ..inference.density import DensityInference
from ..inference.intervals import Pointwise
from ..inputs.bandwidths import Request, selector_name
from ..inputs.design import Smooth
from ..inputs.edges import UNBOUNDED, Bounds
from .curves import CurveEstimation, Direction, Values
from .estimation import Choice

BOUNDARIES = ("linear", "reflect", "transform")
_CONTOUR_DRAWS = 20000


class DensityEstimation(CurveEstimation):
    """The density of one variable, or the joint density of several."""

    selectors = DENSITY_SELECTORS

    @cached_property
    def transforms(self) -> list[Transform | None]:
        """For each variable, the map to the scale on which it is smoothed."""
        is_mapped = self.settings.boundary == "transform"
        return [
            Transform(*b) if is_mapped and b != UNBOUNDED else None for b in self.settings.bounds
        ]

    @cached_property
    def fitted_sample(self) -> Sample:
        """The rows on the scale on which they are smoothed."""
        return self.samples[0].mapped(self.transforms) if any(self.transforms) else self.samples[0]

    @property
    def fitted_bounds(self) -> list[Bounds]:
        """The bounds on that scale."""
        return [
            UNBOUNDED if t else b
            for t, b in zip(self.transforms, self.settings.bounds, strict=True)
        ]

    def _line_selector(self) -> DensitySelector:
        return DensitySelector(self.fitted_sample, self.settings.kernels[0], self.fitted_bounds[0])

    def select(self, requests: Sequence[Request]) -> Self:
        """Return the estimation with the bandwidth that is asked for."""
        request, sample = requests[0], self.fitted_sample
        if isinstance(request, np.ndarray):
            return self.with_choices([Choice(request)])
        self.check_selectable(0, sample)
        selector: Any
        if isinstance(sample, JointSample):
            selector = JointDensitySelector(sample, self.settings.kernels[0])
            method = selector_name(request, JOINT_DENSITY_SELECTORS, selector.default)
        else:
            selector, method = (
                self._line_selector(),
                selector_name(request, DENSITY_SELECTORS, "sj"),
            )
        return self.with_choices([Choice.selected(getattr(selector, method)(), method)])

    @cached_property
    def fit(self) -> Any:
        """The estimator, on the scale on which the rows are smoothed."""
        sample, kernel, bandwidths = (
            self.fitted_sample,
            self.settings.kernels[0],
            self.choices[0].bandwidths,
        )
        algorithm, bounds = self.options.algorithm, self.fitted_bounds
        if isinstance(sample, JointSample):
            return JointDensityFit(sample, kernel, bandwidths, bounds, algorithm)
        bandwidth = float(bandwidths[0])
        stretch = None
        if self.options.adaptive:
            pilot = bandwidth / from_gaussian(kernel, sample.effective_size)
            stretch = abramson_stretch(sample, pilot, bounds[0])
        if bounds[0] == UNBOUNDED and not sample.axis.walls:
            return DensityFit(sample, kernel, bandwidth, stretch=stretch, algorithm=algorithm)
        corrected = ReflectedFit if self.settings.boundary == "reflect" else LinearBoundaryFit
        return corrected(sample, kernel, bandwidth, bounds[0], stretch=stretch, algorithm=algorithm)

    @cached_property
    def density(self) -> Any:
        """The estimator, on the scale of the data."""
        return TransformedDensity(self.fit, self.transforms) if any(self.transforms) else self.fit

    @cached_property
    def distribution(self) -> Distribution:
        """Quantiles, modes and regions of a density in one variable."""
        return Distribution(self.fit, self.density, self.transforms[0])

    @cached_property
    def inference(self) -> DensityInference:
        """Variances and limits."""
        return DensityInference(self.fit)

    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        """Return the density, a derivative, or the distribution function."""
        at = self.targets(values)
        return (
            self.density.cdf(at) if deriv == CDF else self.density.pdf(at, deriv, direction.along)
        )

    def pointwise(self, values: Values, deriv: int, direction: Direction) -> Pointwise:
        """Return the density, a derivative, or the distribution function, with its limits."""
        if deriv == CDF:
            self.dataset.require_rows("An interval for the cdf")
        if self.density is self.fit:
            return self.inference.pointwise(self.targets(values), deriv, direction.along)
        if deriv > 0:
            raise ValueError("Intervals for a derivative need boundary='linear' or 'reflect'.")
        at, slopes = self.density.to_fitted_scale(self.targets(values))
        pointwise = self.inference.pointwise(at, deriv)
        return pointwise if deriv == CDF else pointwise.times(slopes)

    def margin(self, numbers: Sequence[int]) -> DensityEstimation:
        """Return the estimation of some of the variables, with the same bandwidths."""
        choice, numbers = self.choices[0], list(numbers)
        widths = choice.bandwidths[numbers]
        if widths.ndim == 2:
            widths = np.sqrt(widths[:, numbers[0]]) if len(numbers) == 1 else widths[:, numbers]
        design = replace(
            self.dataset.design, smooths=[Smooth(tuple(self.keys[0][k] for k in numbers))]
        )
        return replace(
            self,
            dataset=replace(self.dataset, design=design),
            settings=replace(self.settings, bounds=[self.settings.bounds[k] for k in numbers]),
            choices=[Choice(widths, choice.method)],
        )

    def just_below(self, points: Floats) -> Floats:
        """Return positions that lie to the left of walls at these points, even once transformed."""
        return np.nextafter(
            points - 1e-9 * self.length(Direction()) * any(self.transforms), -np.inf
        )

    def support(self) -> Floats:
        """Return an even grid if one can resolve the estimate, and otherwise its lattice."""
        direction, (low, high) = Direction(), self.samples[0].axis.limits
        length = self.length(direction)
        low, high = np.clip([low - 4 * length, high + 4 * length], *self.settings.bounds[0])
        if (
            (high - low) / length > 1000
            or self.transforms[0]
            or self.settings.breaks
            or self.options.adaptive
        ):
            return self.distribution.lattice
        return np.linspace(low, high, max(512, round(4 * (high - low) / length)))

    def enclosing_heights(self, levels: Floats) -> Floats:
        """Return the heights above which the density holds these probabilities, by simulation."""
        draws = self.density.draw(_CONTOUR_DRAWS, np.random.default_rng(0))
        return np.quantile(self.density.pdf(draws), 1 - levels)

    def highest_derivative(self, number: int) -> int:
        """Return the highest derivative that the estimate has."""
        return int(self.density.highest_derivative)

    def cross_validation(self, number: int, bandwidths: Floats) -> Floats:
        """Return the cross-validation scores of a density in one variable."""
        selector = self._line_selector()
        return np.array([selector.cross_validation(bandwidth) for bandwidth in bandwidths])

    def length(self, direction: Direction) -> float:
        """Return a distance along a variable over which the curve changes little."""
        length, transform = super().length(direction), self.transforms[direction.along]
        if transform:
            length /= float(transform.derivative(self.marginal(direction).quartiles).max())
        return length

    def limits(self, direction: Direction, *, whole: bool) -> tuple[float, float]:
        """Return the 1st and 99th percentiles of a variable or, if `whole`, what a plot shows."""
        low, high = super().limits(direction, whole=whole)
        pad, bounds = 3 * self.length(direction) * whole, self.settings.bounds[direction.along]
        return max(low - pad, bounds[0]), min(high + pad, bounds[1])
