"""The multipliers that a smooth's ``by`` stands for, and the curves that users can name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..._caching import cached_property
from ..._typing import Floats
from ...engine import thinned
from ...inputs.dataset import Dataset
from ...inputs.design import Design, Input, Smooth
from ...smoothing.sample import product
from ...smoothing.varying.sample import MOST_STRATA, Multipliers

# The degrees of freedom of an interval need every product of four multipliers: 495 for eight.
MOST_COEFFICIENTS = 8


def _is_boolean(source: Input) -> bool:
    levels = source.variable.levels
    return levels is not None and levels.inferred_type == "boolean" and not source.coding


def is_split(design: Design, smooth: Smooth) -> bool:
    """Return whether a smooth has a curve for each level of a factor, in windows of its own."""
    if smooth.has_baseline or len(smooth.by) != 1:
        return False
    source = design.inputs[smooth.by[0]]
    return source.variable.is_factor and not _is_boolean(source)


@dataclass(frozen=True)
class Multiplier:
    """The indicator of a factor's `position`, or else an input in units of `scale` from `centre`.

    Attributes
    ----------
    name : str
        What its curve is called, after the name of x and a colon.
    label : str
        What patsy calls its column.
    """

    key: str
    name: str
    label: str
    position: float | None = None
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of_numbers(cls, key: str, values: Floats) -> Multiplier:
        """Measure from the median by a typical deviation, which no outlier can swamp."""
        centre = float(np.quantile(thinned(values, 4096), 0.5, method="lower"))
        deviations = np.abs(thinned(values[values != centre], 4096) - centre)
        return cls(
            key, key, key, None, centre, float(np.median(deviations)) if deviations.size else 1
        )

    def __call__(self, values: Floats) -> Floats:
        """Return the multiplier at some values of its input."""
        if self.position is None:
            return (values - self.centre) / self.scale
        return 1.0 * (values == self.position)


@dataclass(frozen=True, eq=False)
class Coding:
    """Turns values of a smooth's inputs into targets of its curve."""

    dataset: Dataset
    smooth: Smooth

    @cached_property
    def is_split(self) -> bool:
        """Whether each level of a factor has its own curve."""
        return is_split(self.dataset.design, self.smooth)

    @cached_property
    def columns(self) -> list[Multiplier]:
        """One multiplier for a number, and one for each level of a factor but the first."""
        columns = []
        for key in self.smooth.by:
            source = self.dataset.design.inputs[key]
            levels, positions = source.variable.levels, source.variable.positions
            if levels is None or positions is None:
                columns.append(Multiplier.of_numbers(key, self.dataset.values[key]))
                continue
            for level, position in zip(levels[1:], positions[1:], strict=True):
                label = f"{key}[T.{level}]"
                columns.append(
                    Multiplier(key, key if _is_boolean(source) else label, label, position)
                )
        return columns

    @cached_property
    def levels(self) -> dict[str, float]:
        """The position of each level that has a curve of its own, by that curve's name."""
        if not self.is_split:
            return {}
        (key,) = self.smooth.by
        variable = self.dataset.design.inputs[key].variable
        assert variable.levels is not None and variable.positions is not None
        pairs = zip(variable.levels, variable.positions, strict=True)
        return {f"{key}[{level}]": position for level, position in pairs}

    @property
    def names(self) -> list[str]:
        """The name of each level's curve, or else of each coefficient."""
        return list(self.levels) or [column.name for column in self.columns]

    def place(self, name: str) -> int:
        """Return the number of a curve among `names`."""
        if name not in self.names:
            raise ValueError(f"These rows have no curve for {name}. They have {self.names}.")
        return self.names.index(name)

    def places_of(self, name: str) -> list[int] | None:
        """Return the multipliers that an input gives, or None if no input has this name."""
        x, inputs = self.smooth.keys[0], self.dataset.design.inputs
        for key in self.smooth.by:
            if name in (key, inputs[key].variable.name, f"{x}:{key}"):
                return [k for k, column in enumerate(self.columns) if column.key == key]
        return None

    @cached_property
    def held(self) -> Floats:
        """The multipliers where their inputs are not given: means, or the commonest level."""
        mass = product(self.dataset.weights, self.dataset.counts)
        mass = None if mass is None else mass / mass.max()
        means = np.average(self.multipliers.columns[1:], axis=1, weights=mass)
        if not self.is_split:
            return means
        return np.eye(means.size + 1)[np.append(1 - means.sum(), means).argmax(), 1:]

    def targets(self, values: Mapping[str, Floats]) -> Floats:
        """Return the targets of the fit at some values."""
        x = values[self.smooth.keys[0]]
        targets = np.ones((x.size, 2 + len(self.columns)), order="F")
        targets[:, 0] = x
        for k, column in enumerate(self.columns):
            targets[:, 2 + k] = column(values[column.key]) if column.key in values else self.held[k]
        return targets

    def contrast(self, name: str) -> Floats:
        """Return the contrast that gives a coefficient, per unit of its input."""
        k = self.place(name)
        return np.eye(1 + len(self.columns))[1 + k] / self.columns[k].scale

    @cached_property
    def multipliers(self) -> Multipliers:
        """The rows as targets."""
        count, names = len(self.columns), ", ".join(self.smooth.by)
        if self.is_split and count >= MOST_STRATA:
            raise ValueError(
                f"{names} has {count + 1} levels, and by= inside s() takes at most {MOST_STRATA}. "
                "Merge some, or pass by= to the model for a separate fit to each."
            )
        if not self.is_split and count > MOST_COEFFICIENTS:
            raise ValueError(
                f"{count} coefficients of {names} would vary; the limit is {MOST_COEFFICIENTS}. "
                f"For a curve for each level of one factor, leave out s({self.smooth.keys[0]})."
            )
        return Multipliers(self.targets(self.dataset.values), self.is_split)
