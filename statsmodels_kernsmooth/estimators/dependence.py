"""Which rows may have correlated errors: those of one cluster, or those close in time."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._caching import cached_property
from .._typing import Floats, Indices, Mask

_MOST_FOLDS = 6


@dataclass(frozen=True, eq=False)
class Dependence:
    """Groups of rows, numbered from zero.

    With `lags` of None the groups are independent clusters. Otherwise they are periods in order,
    correlated up to that lag.
    """

    groups: Indices
    lags: int | None = None

    @cached_property
    def n_groups(self) -> int:
        """The number of clusters or periods."""
        return int(self.groups.max()) + 1

    @property
    def block_length(self) -> int:
        """How many consecutive groups move together."""
        return 1 if self.lags is None else self.lags + 1

    @cached_property
    def folds(self) -> Indices:
        """A fold for each row, such that different folds are close to independent."""
        length = 1 if self.lags is None else min(2 * self.block_length, self.n_groups // 4 + 1)
        return self.groups // length % _MOST_FOLDS

    def in_blocks(self, count: int) -> "Dependence":
        """Return a long series as `count` clusters of periods, if each outlasts the lags."""
        length = self.n_groups // count
        if self.lags is None or length < self.block_length:
            return self
        return Dependence(self.groups // length)

    def take(self, rows: Mask | Indices) -> "Dependence":
        """Return the dependence among some of the rows."""
        return Dependence(self.groups[rows], self.lags)

    def decorrelate(self, scores: Floats) -> Floats:
        """Turn scores by group (last axis) into terms whose sum of squares is the variance."""
        if self.lags is None:
            return scores * math.sqrt(self.n_groups / (self.n_groups - 1))
        # Squared moving sums give each lag its Bartlett weight.
        length = self.block_length
        padded = np.pad(scores, [(0, 0)] * (scores.ndim - 1) + [(self.lags, self.lags)])
        padded *= math.sqrt(length)
        return ndimage.uniform_filter1d(padded, length, output=padded, mode="constant")
