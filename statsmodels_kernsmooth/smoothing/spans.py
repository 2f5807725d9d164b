"""Windows that each hold the same share of the rows, as in lowess and loess."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np

from .._caching import cached_property
from .._typing import Floats
from ..engine import Points, Rows
from ..kernels import Kernel
from .sample import Sample

# The farthest value in a window has no weight, so a line needs this many. Where lowess has fewer,
# it returns the mean of a row's ties, as a line through two values does.
_FEWEST_VALUES = 3
_ROUNDING = 1e-10  # lowess's allowance, so that 0.29 of 100 rows is 29


@dataclass(frozen=True)
class Span:
    """A request for windows that hold this share of the rows."""

    share: float


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of neighbouring rows, from `lows` to `highs`; `edges` say which is nearest where."""

    lows: Floats
    highs: Floats
    edges: Floats

    @classmethod
    def of(cls, points: Points, share: float, fewest_rows: int, fewest_values: int) -> Runs:
        """Return the shortest runs with enough of the rows, and values, between their breaks.

        The points' first column counts their rows.
        """
        bounds = [-np.inf, *points.breaks, np.inf]
        lows, highs, edges = [], [], []
        for floor, ceiling in pairwise(bounds):
            side = slice(*np.searchsorted(points.x, [floor, ceiling]))
            x, counts = points.x[side], points.columns[0, side]
            totals = np.cumsum(counts)
            wanted = max(math.floor(share * counts.sum() + _ROUNDING), fewest_rows)
            lasts = np.searchsorted(totals, totals - counts + wanted)
            lasts = np.maximum(lasts, np.arange(x.size) + fewest_values - 1)
            high = x[lasts[lasts < x.size]]
            low = x[: high.size]
            if high.size == 0:
                low, high = np.array([-np.inf]), np.array([np.inf])
            lows.append(low)
            highs.append(high)
            edges += [[floor], (low[:-1] + (high[1:] - low[:-1]) / 2).clip(floor, ceiling)]
        return cls(np.concatenate(lows), np.concatenate(highs), np.concatenate(edges)[1:])

    def radii(self, at: Floats) -> Floats:
        """Return how far from each position a window must reach to hold a run."""
        runs = np.searchsorted(self.edges, at, side="right")
        return np.maximum(at - self.lows[runs], self.highs[runs] - at)


@dataclass(frozen=True, eq=False)
class Spans:
    """The multiple of a bandwidth at each position: the radius that holds a run, over `unit`."""

    share: float
    runs: Runs
    unit: float
    vary = True
    has_kinks: ClassVar[bool] = True

    @classmethod
    def of(cls, sample: Sample, share: float) -> Spans:
        """Count rows and their repeats, whatever their sampling weights, as loess does."""
        points = Rows(sample.axis, [sample.counts]).distinct
        runs = Runs.of(points, min(share, 1), 0, _FEWEST_VALUES)
        # Between breaks that leave too few values, a window holds them all with room to spare.
        low, high = sample.axis.limits
        limits = low - (high - low), high + (high - low)
        runs = replace(runs, lows=runs.lows.clip(*limits), highs=runs.highs.clip(*limits))
        return cls(share, runs, float(runs.radii(np.array([sample.median]))[0]))

    def bandwidth(self, kernel: Kernel) -> float:
        """Return the bandwidth at the median of x.

        Past a share of one it grows by the square root, as in R's loess. A kernel that does not
        end at one smooths as much as the tricube would.
        """
        radius = self.unit * math.sqrt(max(self.share, 1))
        is_bounded = kernel.profile.radius == 1
        return radius if is_bounded else Kernel.coerce("tricube").convert_bandwidth(radius, kernel)

    def bandwidths(self, bandwidth: float, at: Floats, *, corrected: bool = False) -> Floats:
        """Return the bandwidth at each position, given that at the median."""
        # In this order nothing rounds, so the farthest row lies exactly on the window's edge.
        return bandwidth / self.unit * self.runs.radii(at)

    @cached_property
    def _least(self) -> float:
        return float(np.min(self.runs.highs - self.runs.lows)) / 2 / self.unit

    def least(self, *, corrected: bool = False) -> float:
        """Return the multiple where rows are densest."""
        return self._least

    def shifted(self, offset: float) -> Spans:
        """Return the same windows along an axis whose positions are `offset` greater."""
        runs = self.runs
        return replace(
            self, runs=Runs(runs.lows + offset, runs.highs + offset, runs.edges + offset)
        )
