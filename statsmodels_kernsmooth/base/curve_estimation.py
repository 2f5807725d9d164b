"""What estimations of a curve share: default points, and slices through several variables."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np

from .._typing import Floats, Mask
from ..engine import VALUES, thinned
from ..inference.contrasts import difference
from ..inference.intervals import Pointwise
from ..inputs.covariance import serial_dependence
from ..inputs.variable import Variable
from ..smoothing.choice import Choice
from ..smoothing.dependence import TwoWayClusters
from ..smoothing.grid import resolving_grid, view_limits
from ..smoothing.joint_curve import JointWindow
from ..smoothing.joint_sample import JointSample
from ..smoothing.sample import Sample
from .estimation import Estimation

Values = dict[str, Floats]
Limits = tuple[float, float]
# A compact kernel's bandwidth is about this many times that of a Gaussian one with its variance.
_COMPACT_RATIO = 2.5
# A kernel is nearly flat if it is this many standard deviations wide, or a factor's smoothing has
# this share of its maximum.
_FLAT_WIDTH, _FLAT_SHARE = 5.0, 0.9


@dataclass(frozen=True)
class Direction:
    """A variable, by the number of its smooth and its place in that smooth.

    `by` names one of that smooth's varying coefficients, or one level's curve.
    """

    number: int = 0
    along: int = 0
    by: str | None = None


class CurveEstimation(Estimation):
    """An estimation that gives intervals for a curve."""

    # The bandwidth selectors for one continuous variable.
    selectors: ClassVar[Collection[str]]

    def pointwise(self, values: Values, deriv: int, direction: Direction) -> Pointwise:
        """Return the curve, or a derivative in some direction, with its limits."""
        raise NotImplementedError

    def evaluate(self, values: Values, deriv: int, direction: Direction) -> Floats:
        """Return the curve, or a derivative in some direction."""
        raise NotImplementedError

    def predict(self, values: Values, deriv: int, direction: Direction) -> tuple[Floats, Mask]:
        """Return what `evaluate` does, and where it only extrapolates."""
        return self.evaluate(values, deriv, direction), self.is_wild(values, direction)

    def is_wild(self, values: Values, direction: Direction) -> Mask:
        """Do as `extrapolates` does, for the curve that a direction names."""
        return self.extrapolates(values)

    def extrapolates(self, values: Values) -> Mask:
        """Return where the curve is noisier than one row, or has no row within its window."""
        return np.zeros(len(next(iter(values.values()))), dtype=bool)

    def local_bandwidths(self, values: Values, number: int) -> Floats:
        """Return one smooth's bandwidths at each point, a column for each variable."""
        raise NotImplementedError

    def is_supported(self, values: Values, direction: Direction) -> Mask:
        """Return where the curve rests on enough rows to be worth drawing."""
        return np.ones(len(values[self.key(direction)]), dtype=bool)

    def is_observed(self, values: Values, direction: Direction) -> Mask:
        """Return which default points to keep: a regression says nothing of an empty arc."""
        x = values[self.key(direction)]
        if not (self.settings.degrees and self.variable(direction).period):
            return np.ones(len(x), dtype=bool)
        return self.marginal(direction).surrounds(x)

    def highest_derivative(self, number: int) -> int:
        """Return the highest derivative of a smooth that can be estimated."""
        raise NotImplementedError

    def cross_validation(self, number: int, bandwidths: Floats) -> Floats:
        """Return the cross-validation scores of a smooth in one variable."""
        raise NotImplementedError

    def criterion(self, number: int) -> tuple[str, Floats]:
        """Return the name of a smooth's criterion, and rows of bandwidths and of scores.

        If no search gave the bandwidth, these are cross-validation scores around it.
        """
        choice = self.choices[number]
        if choice.criterion or not self.is_univariate(number):
            return choice.criterion, choice.scores
        bandwidths = choice.bandwidths[0] * np.geomspace(1 / 4, 4, 17)
        return "cross-validation score", np.array(
            [bandwidths, self.cross_validation(number, bandwidths)]
        )

    def variable(self, direction: Direction) -> Variable:
        """Return the variable that a direction stands for."""
        return self.variables(direction.number)[direction.along]

    def find(self, name: str) -> Direction:
        """Return the variable, the first of the smooth, or the smooth's part with this name."""
        design = self.dataset.design
        for direction in self.directions:
            key = self.key(direction)
            names = [
                key,
                self.variable(direction).name,
                design.label(design.smooths[direction.number]),
            ]
            if name in names or design.inputs[key].expression.columns == [name]:
                return direction
        parts = [part for number in range(len(self.keys)) for part in self.parts(number)]
        for part in parts:
            if name in self._part_names(part):
                return part
        known = [self.variable(direction).name for direction in self.directions]
        known += map(self.label, parts)
        raise ValueError(f"No smooth has the variable {name!r}. Use one of {known}.")

    def _part_names(self, part: Direction) -> list[str]:
        """Return a part's names: as it is written, and with the columns' own names."""
        inputs, smooth = self.dataset.design.inputs, self.dataset.design.smooths[part.number]
        x, by = self.key(part), str(part.by)
        plain = [inputs[k].variable.name + by[len(k) :] for k in smooth.by if by.startswith(k)]
        pairs = itertools.product((x, self.variable(part).name), (by, *plain))
        return [text for a, b in pairs for text in (f"{a}:{b}", f"s({a}, by={b})", b)]

    def label(self, direction: Direction) -> str:
        """Return the name of a direction's smooth, or of its part."""
        design = self.dataset.design
        if direction.by is None:
            return design.label(design.smooths[direction.number])
        return f"{self.key(direction)}:{direction.by}"

    def parts(self, number: int) -> list[Direction]:
        """Return a smooth's varying coefficients, or its curves for the levels of a factor."""
        return []

    def is_coefficient(self, direction: Direction) -> bool:
        """Return whether a direction names a varying coefficient, which has no level of y."""
        return False

    def at_part(self, values: Values, direction: Direction) -> Values:
        """Return the values, at the level whose curve a direction names, if any."""
        return values

    def key(self, direction: Direction) -> str:
        """Return the input that a direction stands for."""
        return self.keys[direction.number][direction.along]

    @property
    def directions(self) -> list[Direction]:
        """Every variable of every smooth."""
        return [Direction(j, k) for j, keys in enumerate(self.keys) for k in range(len(keys))]

    def is_continuous(self, direction: Direction) -> bool:
        """Return whether a variable has derivatives."""
        return not self.variable(direction).is_factor

    def marginal(self, direction: Direction) -> Sample:
        """Return the rows of one variable."""
        return self.samples[direction.number].marginals[direction.along]

    def length(self, direction: Direction) -> float:
        """Return a distance along a variable over which the curve changes little."""
        choice, kernel = self.choices[direction.number], self.settings.kernels[direction.number]
        return float(choice.widths[direction.along]) / (
            1 if kernel.profile.radius > 1 else _COMPACT_RATIO
        )

    @staticmethod
    def typical_value(sample: Sample, along: int = 0) -> Floats:
        """Return a continuous variable's median, or a factor's commonest level."""
        part = sample.marginals[along]
        if sample.factors[along] is None:
            return np.array([part.median])
        return part.rows.distinct.x[[part.rows.distinct.columns[0].argmax()]]

    def typical_values(self, number: int) -> Values:
        """Return the typical value of each variable in a smooth."""
        return {
            key: self.typical_value(self.samples[number], k)
            for k, key in enumerate(self.keys[number])
        }

    def limits(self, direction: Direction, *, whole: bool) -> tuple[float, float]:
        """Return the 1st and 99th percentiles of a variable or, if `whole`, what a plot shows."""
        if period := self.variable(direction).period:
            return 0.0, period
        part = self.marginal(direction)
        low, high = view_limits(part) if whole else part.bulk
        pad = self.length(direction) if low == high else 0.0
        return low - pad, high + pad

    def slice_along(self, direction: Direction, *, whole: bool = False) -> Values:
        """Return points along one variable, with the others of its smooth at typical values."""
        grid = self.variable(direction).positions
        if grid is None:
            limits = self.limits(direction, whole=whole)
            grid = resolving_grid(self.marginal(direction), *limits, self.length(direction))
        return self.points_along(direction, grid)

    def points_along(self, direction: Direction, grid: Floats) -> Values:
        """Return these values of one variable, with the others of its smooth at typical values."""
        held = {} if self.is_univariate(direction.number) else self.typical_values(direction.number)
        held |= self.held
        values = {key: np.repeat(value, grid.size, axis=0) for key, value in held.items()}
        return self.at_part(values | {self.key(direction): grid}, direction)

    def shared_limits(self, first: Limits, second: Limits) -> Limits:
        """Return the stretch over which to compare two groups, given that of each: either's."""
        return min(first[0], second[0]), max(first[1], second[1])

    def pooled_residuals(self, choices: Sequence[Sequence[Choice]]) -> Floats | None:
        """Return residuals from one curve for all groups, given each group's choices, if any."""
        return None

    def holding(self, held: Values) -> Self:
        """Return the same fit, with default points that hold other inputs at these values."""
        other = copy.copy(self)
        vars(other)["held"] = held
        return other

    def at_break(self, x: Floats) -> Pointwise:
        """Return one side of the jumps."""
        return self.pointwise({self.key(Direction()): x}, 0, Direction())

    def jumps(self) -> Pointwise:
        """Return, for each break, the limit from the right less the limit from the left."""
        right = np.array(self.settings.breaks)
        return difference(self.at_break(right), self.at_break(np.nextafter(right, -np.inf)))

    def is_smoothed_out(self, direction: Direction) -> bool:
        """Return whether a variable's kernel is nearly flat over its rows."""
        bandwidth = self.choices[direction.number].bandwidths[direction.along]
        variable = self.variable(direction)
        if variable.positions is None:
            return self.length(direction) > _FLAT_WIDTH * self.marginal(direction).std
        is_probability = not self.settings.degrees and variable.kind == "unordered"
        return bandwidth > _FLAT_SHARE * (1 - 1 / variable.positions.size if is_probability else 1)

    def local_size(self, number: int) -> float:
        """Return the median effective number of rows in a joint smooth's windows."""
        sample, widths = self.samples[number], self.choices[number].widths
        assert isinstance(sample, JointSample)
        window = JointWindow(self.settings.kernels[number], widths, sample.factors)
        mean = window.curve(sample.engine_rows([sample.mass, sample.weight_power(2)], "auto"), 0)
        return float(np.nanmedian(1 / mean.sums(mean.rows, thinned(sample.x, 200), [(VALUES, 2)])))

    def for_method(self, method: str) -> Self:
        """Return the fit that a bootstrap method uses: blocks of rows imply HAC errors."""
        cov_type = self.options.cov_type
        if method != "multiplier":
            self.dataset.require_rows(f"method={method!r}")
        if method != "multiplier" and isinstance(self.dependence, TwoWayClusters):
            raise ValueError("Clusters in two ways cannot be resampled. Use method='multiplier'.")
        if (method, cov_type) in (("pairs", "HAC"), ("block", "cluster")):
            better = "block" if method == "pairs" else "pairs"
            raise ValueError(
                f"With cov_type={cov_type!r}, use method={better!r} in place of {method!r}."
            )
        if method != "block" or cov_type == "HAC":
            return self
        dependence = serial_dependence(self.dataset, None, None)
        return replace(self, dependence=dependence, options=replace(self.options, cov_type="HAC"))


CurveEstimationT = TypeVar("CurveEstimationT", bound=CurveEstimation)
