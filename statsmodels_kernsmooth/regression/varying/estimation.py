"""Points, names and ranges for the curves of smooths with ``by``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats, Mask
from ...base.curve_estimation import CurveEstimation, Direction, Limits, Values
from ...smoothing.axis_curve import AxisWindow
from ...smoothing.choice import Choice
from ...smoothing.local_polynomial import Window
from ...smoothing.sample import Sample
from ...smoothing.varying.joint import SharedWindow
from ...smoothing.varying.levels import LevelWindows
from ...smoothing.varying.sample import VaryingSample, targets_at
from .checks import check_inputs, check_variation
from .coding import Coding, Multiplier


class VaryingEstimation(CurveEstimation):
    """An estimation whose smooths may have multipliers."""

    @cached_property
    def codings(self) -> dict[int, Coding]:
        """The multipliers of each smooth that has some, by its number."""
        smooths = enumerate(self.dataset.design.smooths)
        return {number: Coding(self.dataset, smooth) for number, smooth in smooths if smooth.by}

    def multipliers(self, number: int) -> list[Multiplier]:
        """Return a smooth's multipliers, if it has any."""
        return self.codings[number].columns if number in self.codings else []

    def check_multipliers(self) -> None:
        """Refuse multipliers whose curves cannot be estimated."""
        for coding in self.codings.values():
            check_inputs(self.dataset, coding.smooth, has_breaks=bool(self.settings.breaks))
            check_variation(coding)
            if self.options.robust:
                raise ValueError(
                    "Robust passes reject rows by one cutoff, which the groups of s(x, by=) need "
                    "not share. For a fit that resists outliers, use local_quantile."
                )
            if self.options.cov_type == "nn" and coding.multipliers.strata is None:
                raise ValueError(
                    f"cov_type=nn matches rows with the same {', '.join(coding.smooth.by)}, which "
                    "has too many values. Use the default, or HC3."
                )

    @override
    def make_sample(self, keys: Sequence[str], y: Floats | None = None) -> Sample:
        rows = super().make_sample(keys, y)
        for coding in self.codings.values() if y is not None else ():
            if coding.smooth.keys == tuple(keys):
                return VaryingSample(rows.x, y, coding.multipliers, **rows.row_options)
        return rows

    def varying_sample(self, number: int) -> VaryingSample:
        """Return the rows of a smooth that has multipliers."""
        sample = self.samples[number]
        assert isinstance(sample, VaryingSample)
        return sample

    def varying_window(self, number: int, choice: Choice) -> Window:
        """Return the kernel and bandwidths of a smooth that has multipliers."""
        kernel, multipliers = self.settings.kernels[number], self.varying_sample(number).multipliers
        bandwidth, names = float(choice.bandwidths[0]), self.codings[number].names
        shared = AxisWindow(kernel, bandwidth, choice.windows)
        if not multipliers.is_split:
            return SharedWindow(shared, multipliers)
        own = {
            name: AxisWindow(kernel, bandwidth * float(part.bandwidths[0]), part.windows)
            for name, part in choice.parts.items()
        }
        return LevelWindows([own.get(name, shared) for name in names], multipliers)

    @override
    def targets(self, values: Values, number: int = 0) -> Floats:
        coding = self.codings.get(number)
        return coding.targets(values) if coding else super().targets(values, number)

    @override
    def parts(self, number: int) -> list[Direction]:
        names = self.codings[number].names if number in self.codings else []
        return [Direction(number, by=name) for name in names]

    def curves_in(self, direction: Direction) -> list[Direction]:
        """Return the curves that a test of a smooth, or of its part, is about."""
        parts = [] if direction.by else self.parts(direction.number)
        return [direction, *filter(self.is_coefficient, parts)]

    @override
    def is_coefficient(self, direction: Direction) -> bool:
        return direction.by is not None and not self.codings[direction.number].is_split

    @override
    def at_part(self, values: Values, direction: Direction) -> Values:
        if direction.by is None or self.is_coefficient(direction):
            return values
        coding, size = self.codings[direction.number], len(values[self.key(direction)])
        position = list(coding.levels.values())[coding.place(direction.by)]
        return values | {coding.smooth.by[0]: np.full(size, position)}

    def coefficient_targets(self, values: Values, direction: Direction) -> Floats:
        """Return the targets of a coefficient's curve."""
        contrast = self.codings[direction.number].contrast(str(direction.by))
        return targets_at(values[self.key(direction)], contrast)

    def probes(self, values: Values, direction: Direction) -> list[Floats]:
        """Return targets of fits that must all have rows to rest on, for a curve to have them."""
        if not self.is_coefficient(direction):
            return [self.targets(self.at_part(values, direction), direction.number)]
        place = self.codings[direction.number].place(str(direction.by))
        contrasts = self.varying_sample(direction.number).probes[place]
        return [targets_at(values[self.key(direction)], contrast) for contrast in contrasts]

    @cached_property
    def _levels(self) -> dict[int, list[Sample]]:
        return {j: self.varying_sample(j).levels() for j, c in self.codings.items() if c.is_split}

    @override
    def marginal(self, direction: Direction) -> Sample:
        if direction.by is None or self.is_coefficient(direction):
            return super().marginal(direction)
        return self._levels[direction.number][self.codings[direction.number].place(direction.by)]

    def groups(self, number: int, place: int) -> list[Mask]:
        """Return the rows that a multiplier compares, the lower first; none if it is continuous."""
        coding, multipliers = self.codings[number], self.varying_sample(number).multipliers
        column, two = coding.columns[place], multipliers.two_values[place]
        if column.position is None:
            return [multipliers.columns[1 + place] == value for value in two or ()]
        values = self.dataset.values[column.key]
        return [values == values.min(), values == column.position]

    def overlap(self, number: int, place: int) -> Limits:
        """Return the stretch of x in which both of a multiplier's `groups` have rows."""
        parts = [self.samples[number].x[rows] for rows in self.groups(number, place)]
        low, high = [float(x.min()) for x in parts], [float(x.max()) for x in parts]
        return max(low, default=-np.inf), min(high, default=np.inf)

    @override
    def limits(self, direction: Direction, *, whole: bool) -> Limits:
        if direction.by is None and direction.number in self._levels:
            coding = self.codings[direction.number]
            direction = replace(direction, by=coding.names[np.append(0.5, coding.held).argmax()])
        low, high = super().limits(direction, whole=whole)
        if not self.is_coefficient(direction):
            return low, high
        place = self.codings[direction.number].place(str(direction.by))
        first, last = self.overlap(direction.number, place)
        first, last = max(low, first), min(high, last)
        return (first, last) if first < last else (low, high)
