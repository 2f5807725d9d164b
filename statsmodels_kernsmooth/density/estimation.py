"""Evaluate a density: `selection` makes its choice, and `assembly` builds its estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats
from ..base.curve_estimation import CurveEstimation, Direction, Values
from ..inference.intervals import Pointwise
from ..inputs.design import Smooth
from ..smoothing.choice import Choice, Request
from ..smoothing.joint_sample import JointSample
from ..smoothing.piles import Piles
from .assembly import SmoothedRows
from .distribution import Distribution
from .estimator import CDF, DensityFit, observation_weights
from .inference import DensityInference
from .joint import JointDensityFit
from .mixture import Density, Mixture
from .selection import select_joint, select_univariate
from .selectors import SELECTORS
from .selectors.univariate import Problem
from .transformed import TransformedDensity
from .wrapped import WrappedFit

BOUNDARIES = ("linear", "reflect", "transform")
# An even support has this many points a bandwidth, and a plain grid's size at least.
_POINTS_PER_LENGTH, _FEWEST_POINTS = 4, 512
# Over more bandwidths than this, most of an even grid would lie where there is no mass.
_LONGEST_GRID = 1000
# A Gaussian bump falls to 0.03% of its peak at the first of these, and to 1% at the second.
_SUPPORT_MARGIN, _PLOT_MARGIN = 4, 3


class DensityEstimation(CurveEstimation):
    """The density of one variable, or the joint density of several."""

    selectors = SELECTORS

    @override
    def select(self, requests: Sequence[Request], point_masses: Floats | None = None) -> Self:
        request, sample = requests[0], self.samples[0]
        if request is None or isinstance(request, str):
            self.check_selectable(0, sample)
        if isinstance(sample, JointSample):
            return self.with_choices([select_joint(sample, self.settings, request)])
        known = np.empty(0) if point_masses is None else point_masses
        rescales = self.options.adaptive is None
        choice = select_univariate(sample, self.settings, request, known, rescales=rescales)
        return self.with_choices([choice])

    @cached_property
    def rows(self) -> SmoothedRows:
        """The rows that are smoothed, with their piles and transforms."""
        choice = self.choices[0]
        return SmoothedRows(self.samples[0], self.settings, choice.piles, choice.scales)

    @cached_property
    def fit(self) -> DensityFit | JointDensityFit:
        """The estimator, on the scale on which the rows are smoothed."""
        return self.rows.fit(self.choices[0].bandwidths, self.options)

    @cached_property
    def mixture(self) -> Mixture:
        """That estimate on the scale of the data, with the point masses, if any."""
        piles, transforms = self.rows.piles, self.rows.transforms
        continuous = TransformedDensity(self.fit, transforms) if transforms else self.fit
        return Mixture(continuous, piles.point_masses, piles.probabilities(self.samples[0]))

    @property
    def density(self) -> Density:
        """The whole estimate."""
        return self.mixture if self.mixture.values.size else self.mixture.continuous

    @cached_property
    def distribution(self) -> Distribution:
        """Quantiles, modes and regions of a density in one variable."""
        assert isinstance(self.fit, DensityFit)
        return Distribution(self.fit, self.mixture, self.rows.transforms)

    @cached_property
    def inference(self) -> DensityInference:
        """Variances and limits."""
        share = self.mixture.share
        return DensityInference(self.fit, self.samples[0] if share < 1 else None, share)

    def leave_one_out_logpdf(self) -> Floats:
        """Return the log density, or a point mass's log probability, from the other rows."""
        piles, transforms, sample = self.rows.piles, self.rows.transforms, self.samples[0]
        if not piles:
            logs = self.fit.leave_one_out_logpdf()
            return logs + np.log(transforms.jacobian(sample.x)) if transforms else logs
        # One row among a heap's many hardly moves the estimate, so heaps need not be spread here.
        fit = self.with_choices([replace(self.choices[0], piles=Piles(piles.point_masses))]).fit
        is_point, logs = piles.is_point_mass(sample.x), self.density.logpdf(sample.x)
        logs[~is_point] += fit.leave_one_out_logpdf() - fit.logpdf(fit.sample.x)
        shares, own = self.mixture.probabilities, observation_weights(sample)
        return np.where(is_point, piles.log_probabilities(sample.x, shares, sample.nobs, own), logs)

    @override
    def local_bandwidths(self, values: Values, number: int) -> Floats:
        x, transforms, widths = self.targets(values), self.rows.transforms, self.choices[0].widths
        if self.options.adaptive and isinstance(self.fit, DensityFit):
            widths = self.fit.local_bandwidth(transforms(x))
        with np.errstate(divide="ignore"):
            return (widths / transforms.slopes(x)).reshape(len(x), len(self.keys[0]))

    @override
    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        at, density = self.targets(values), self.density
        return density.cdf(at) if deriv == CDF else density.pdf(at, deriv, direction.along)

    @override
    def pointwise(self, values: Values, deriv: int, direction: Direction) -> Pointwise:
        x, transforms = self.targets(values), self.rows.transforms
        if deriv == CDF:
            return self._cdf_pointwise(x)
        if deriv and transforms and not self.is_univariate():
            raise ValueError("Intervals for a derivative need boundary='reflect'.")
        transform = transforms.each[direction.along] if deriv else None
        found = self.inference.pointwise(transforms(x), deriv, direction.along, transform)
        jacobian = transforms.jacobian(x)  # a derivative's chain rule holds it already
        return found.times(self.mixture.share * (np.sign(jacobian) if deriv else jacobian))

    def _cdf_pointwise(self, x: Floats) -> Pointwise:
        self.dataset.require_rows("An interval for the cdf")
        rows, at = self.rows, self.rows.transforms(x)
        if isinstance(self.fit, WrappedFit):
            at = self.fit.phase(at)
        if self.mixture.share == 1:
            return self.inference.pointwise(at, CDF)
        # Limits rest on the empirical cdf, in which point masses are rows like any other.
        sample, bandwidth = rows.mapped(rows.piles.spread(rows.data)), self.choices[0].bandwidths[0]
        found = DensityInference(DensityFit(sample, self.fit.kernel, bandwidth)).pointwise(at, CDF)
        return replace(found, estimate=self.density.cdf(x), se=lambda: found.corrected_se)

    def margin(self, numbers: list[int]) -> Self:
        """Return the estimation of some of the variables, with the same bandwidths."""
        choice, keys = self.choices[0], tuple(self.keys[0][k] for k in numbers)
        widths = choice.widths[numbers]
        if choice.bandwidths.ndim == 2 and len(numbers) > 1:
            widths = choice.bandwidths[np.ix_(numbers, numbers)]
        design = replace(self.dataset.design, smooths=[Smooth(keys)])
        return replace(
            self,
            dataset=replace(self.dataset, design=design),
            settings=replace(self.settings, bounds=[self.settings.bounds[k] for k in numbers]),
            choices=[Choice(widths, choice.method)],
        )

    def support(self) -> Floats:
        """Return an even grid if one can resolve the estimate, and otherwise its lattice."""
        length = self.length(Direction())
        ends = self.samples[0].axis.limits + _SUPPORT_MARGIN * np.array([-length, length])
        low, high = ends.clip(*self.settings.bounds[0])
        if period := self.variable(Direction()).period:
            low, high = 0.0, period
        span = (high - low) / length
        if span > _LONGEST_GRID or self.rows.transforms or self.settings.breaks or self.varies():
            return self.distribution.lattice
        return np.linspace(low, high, max(_FEWEST_POINTS, round(_POINTS_PER_LENGTH * span)))

    @override
    def highest_derivative(self, number: int) -> int:
        return self.fit.highest_derivative

    @override
    def cross_validation(self, number: int, bandwidths: Floats) -> Floats:
        problem = Problem(self.rows.sample, self.settings.kernels[0], self.rows.bounds[0])
        return np.array([problem.squared_error(bandwidth) for bandwidth in bandwidths])

    @override
    def length(self, direction: Direction) -> float:
        length, transform = super().length(direction), self.rows.transforms.each[direction.along]
        if transform:
            length /= float(transform.derivative(self.marginal(direction).quartiles).max())
        return length

    @override
    def limits(self, direction: Direction, *, whole: bool) -> tuple[float, float]:
        low, high = super().limits(direction, whole=whole)
        least, most = self.settings.bounds[direction.along]
        pad = (
            _PLOT_MARGIN * self.length(direction)
            if whole and not self.variable(direction).period
            else 0.0
        )
        return max(low - pad, least), min(high + pad, most)
