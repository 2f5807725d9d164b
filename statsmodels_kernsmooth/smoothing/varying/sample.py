"""Rows that carry multipliers of the local polynomial."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from typing_extensions import Unpack, override

from ..._caching import cached_property
from ..._typing import Floats, Indices, Mask
from ...engine import Axis, thinned
from ..sample import RowWeights, Sample

# Multipliers with more combinations of values than this count as continuous.
MOST_STRATA = 50


def strata_of(targets: Floats) -> list[Indices] | None:
    """Return the targets that share each contrast, unless the contrasts are many."""
    # Different contrasts have the same sum under random weights with probability zero.
    labels = targets[:, 1:] @ np.random.default_rng(0).random(targets.shape[1] - 1)
    for some in (thinned(labels), labels):
        if (values := np.unique(some)).size > MOST_STRATA:
            return None
    return [np.flatnonzero(labels == value) for value in values]


def targets_at(x: Floats, contrast: Floats) -> Floats:
    """Return targets that have one contrast."""
    targets = np.empty((x.size, 1 + contrast.size), order="F")
    targets[:, 0], targets[:, 1:] = x, contrast
    return targets


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Each row as a target. If `is_split`, z indicates each level of a factor but the first."""

    targets: Floats
    is_split: bool

    @property
    def columns(self) -> Floats:
        """A row of ones, and a row for each multiplier."""
        return self.targets.T[1:]

    @property
    def variables(self) -> list[Floats]:
        """Each multiplier or, if `is_split`, the number of each row's level."""
        z = self.columns
        return [np.arange(len(z)) @ z] if self.is_split else list(z[1:])

    @cached_property
    def strata(self) -> list[Indices] | None:
        """The rows that share each combination of values, if few; if `is_split`, by level."""
        return self.by_level(self.targets) if self.is_split else strata_of(self.targets)

    @cached_property
    def axes(self) -> list[Axis]:
        """The positions of each stratum's rows."""
        return [Axis(self.targets[rows, 0]) for rows in self.strata or ()]

    @staticmethod
    def by_level(targets: Floats) -> list[Indices]:
        """Return the targets at each level of a factor."""
        count = targets.shape[1] - 1
        levels = targets[:, 1:] @ np.arange(count)
        return [np.flatnonzero(levels == level) for level in range(count)]

    @cached_property
    def two_values(self) -> list[tuple[float, float] | None]:
        """The values of each multiplier that has only two."""
        ends = [(z.min(), z.max()) for z in self.columns[1:]]
        pairs = zip(self.columns[1:], ends, strict=True)
        return [(a, b) if np.all((z == a) | (z == b)) else None for z, (a, b) in pairs]


class VaryingSample(Sample):
    """Rows of x and y, with multipliers."""

    def __init__(
        self, x: Floats, y: Floats | None, multipliers: Multipliers, **rows: Unpack[RowWeights]
    ) -> None:
        super().__init__(x, y, **rows)
        self.multipliers = multipliers

    @property
    @override
    def targets(self) -> Floats:
        return self.multipliers.targets

    @override
    def subset(self, rows: Mask | Indices) -> VaryingSample:
        part = super().subset(rows)
        multipliers = Multipliers(np.asfortranarray(self.targets[rows]), self.multipliers.is_split)
        return VaryingSample(part.x, part.y, multipliers, **part.row_options)

    def plain(self, y: Floats | None, rows: Indices | slice = slice(None)) -> Sample:
        """Return some rows without their multipliers, with these values of y."""
        weights, counts, precisions = (
            c if c is None else c[rows] for c in (self.weights, self.counts, self.precisions)
        )
        part = Sample(self.x[rows], y, weights=weights, counts=counts)
        part.precisions, dependence = precisions, self.dependence
        if dependence and np.ptp(dependence.folds[rows]):  # or nothing could be held out
            part.dependence = dependence.take(np.arange(self.x.size)[rows])
        if isinstance(rows, slice):
            part.axis = self.axis
            vars(part).update(_quantiles=self._quantiles, landmarks=self.landmarks)
        return part

    def levels(self) -> list[Sample]:
        """Return the rows of each stratum."""
        strata = self.multipliers.strata or ()
        return [self.plain(None if self.y is None else self.y[rows], rows) for rows in strata]

    @cached_property
    def mean_contrast(self) -> Floats:
        """One, and the mean of each multiplier."""
        return np.array([self.mean(column) for column in self.multipliers.columns])

    @cached_property
    def probes(self) -> Floats:
        """For each multiplier, the contrasts at a low and a high value, with the others at means.

        Those are its two values, or else a typical deviation on either side of its median.
        """
        contrasts = np.tile(self.mean_contrast, (self.mean_contrast.size - 1, 2, 1))
        for k, two in enumerate(self.multipliers.two_values):
            contrasts[k, :, k + 1] = two or (-1.0, 1.0)
        return contrasts
