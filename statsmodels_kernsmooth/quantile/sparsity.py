"""How thinly y is spread about a quantile curve: one over its density there (Tukey's sparsity)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from statsmodels.regression.quantile_regression import hall_sheather

from .._caching import cached_property
from .._typing import Floats, Indices
from ..inference.bins import quantile_bins
from ..smoothing.sample import Sample

# Rows are counted in this many bins along a variable, and in steps of a tenth in the log of their
# residual's size, from this share of the typical size.
_BINS, _STEP, _FINEST = 96, 0.1, 1e-5
# The spread between the outer deciles pools n to this power of the rows, and at least this many.
_SPREAD_POWER, _FEWEST_ROWS = 0.6, 40
# The shape is harder to see. It pools n to this power, and at least this many beyond the quantile.
_SHAPE_POWER, _FEWEST_BEYOND = 0.9, 60
# Hall and Sheather's (1988) step, so much narrower, overstates a tail's sparsity less.
_NARROWER = 0.7
# Where y has ties, the shape stays within this factor of that of the near rows, which is noisy.
_MOST_CHANGE = 4.0


@dataclass(frozen=True, eq=False)
class Coordinate:
    """A variable along which the distribution of y may change, in bins at its quantiles."""

    sample: Sample

    @cached_property
    def bins(self) -> Indices:
        """Each row's bin."""
        return quantile_bins(self.sample, _BINS)

    def pooling(self, rows: float) -> Floats:
        """Return weights between bins, under which each pools about so many rows."""
        sample = self.sample
        counts = np.bincount(self.bins, sample.mass) * (sample.effective_size / sample.nobs)
        # A bin's rows reach as far as its edges, so that heavy ties need not stand alone.
        ends = np.cumsum(counts)
        gaps = np.maximum(ends - counts - ends[:, None], (ends - counts)[:, None] - ends).clip(0)
        steps = np.abs(np.arange(ends.size) - np.arange(ends.size)[:, None]) > 0
        gaps += steps * np.minimum(counts[:, None], rows) / 2
        return np.exp(-math.pi * (gaps / rows) ** 2) * np.where(
            steps, np.minimum(rows / counts, 1), 1
        )


def _spacing(residuals: Floats, along: Coordinate, rows: float, levels: Sequence[float]) -> Floats:
    """Return each row's local slope of the residuals' quantile function between two levels.

    The stretch always takes in zero, so far from the solution this is the slope that leads there.
    """
    logs = np.log(np.abs(residuals), out=np.zeros(residuals.size), where=residuals != 0)
    finest = _FINEST * math.exp(along.sample.mean(logs) / (along.sample.mean(logs != 0) or 1.0))
    places = np.arcsinh(residuals / finest) / _STEP
    first = math.floor(min(places.min(), 0)) - 1
    cells, count = (places - first).astype(np.intp), math.ceil(max(places.max(), 0)) - first + 2
    table = np.bincount(
        along.bins * count + cells, along.sample.mass, (along.bins.max() + 1) * count
    )
    totals = np.cumsum(along.pooling(rows) @ table.reshape(-1, count), axis=1)
    below = totals / totals[:, -1:]
    ends, bins = [], np.arange(len(below))
    for level in levels:
        cell = np.count_nonzero(below < level, axis=1)
        inside = (level - below[bins, cell - 1]) / (below[bins, cell] - below[bins, cell - 1])
        ends.append(finest * np.sinh((cell + inside + first) * _STEP))
    at_zero = below[:, -first - 1]
    width = np.maximum(ends[1], 0) - np.minimum(ends[0], 0)
    return (width / (np.maximum(levels[1], at_zero) - np.minimum(levels[0], at_zero)))[along.bins]


def sparsity(
    residuals: Floats, q: float, coordinates: Sequence[Coordinate], *, is_tied: bool
) -> Floats:
    """Return one over the density at the quantile, for each row.

    It is the spread, which each coordinate refines in turn, times a shape along the first one.
    """
    size, spread = coordinates[0].sample.effective_size, np.ones(residuals.size)
    nearby = max(size**_SPREAD_POWER, _FEWEST_ROWS)
    for along in coordinates:
        spread *= _spacing(residuals / spread, along, nearby * len(coordinates), (0.1, 0.9))
        spread = spread.clip(_FINEST * spread.max() + 1e-300)
    rarer = min(q, 1 - q)
    rows = min(max(size**_SHAPE_POWER, _FEWEST_BEYOND / rarer), 4 * size)
    reach = min(hall_sheather(min(rows, size), q) * _NARROWER, 0.9 * rarer)
    levels, scaled = (q - reach, q + reach), residuals / spread
    shape = _spacing(scaled, coordinates[0], rows, levels)
    if is_tied:  # a value that holds the quantile in one stretch must not hold it in all
        near = np.max([_spacing(scaled, along, nearby, levels) for along in coordinates], axis=0)
        shape = shape.clip(near / _MOST_CHANGE, near * _MOST_CHANGE)
    return spread * shape
