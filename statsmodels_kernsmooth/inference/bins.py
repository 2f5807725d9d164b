"""Bins of about equal mass, and matrices that smooth between them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .._typing import Floats, Indices
from ..engine import without_gaps
from ..smoothing.sample import Sample

# A test factorises a matrix over all cells.
_MOST_CELLS = 1024
# Bins for each root of the number of rows, and their limit. Both bins and their rows then grow with
# n, so that totals become normal. Several variables share theirs out, and need more.
MOST_BINS_ON_A_LINE = 192
_BINS_ON_A_LINE, _BINS_IN_SPACE = (2.5, MOST_BINS_ON_A_LINE), (6, 400)
# The widest smoothing spans this share of the mass, and the narrowest this many rows.
_WIDEST_SHARE, _FEWEST_ROWS = 0.25, 4
# Unordered levels lie this much mass apart: the widest smoothing pools them, and the next hardly.
_LEVEL_GAP = 0.4
# With fewer bins than this, and more than ten times as many rows, every bin can also stand alone.
_FEW_BINS = 16


def bin_count(sample: Sample, n_groups: int = 1) -> int:
    """Return how many bins to use: more for more rows, and fewer for more groups."""
    per_root, most = _BINS_ON_A_LINE if len(sample.factors) == 1 else _BINS_IN_SPACE
    most = min(most, max(_MOST_CELLS // n_groups, 4))
    return int(np.clip(per_root * sample.effective_size**0.5, 4, most))


def quantile_edges(sample: Sample, count: int) -> Floats:
    """Return the edges between about `count` bins of equal mass along one variable."""
    if sample.axis.is_tied and sample.rows.distinct.size <= count:
        edges = sample.rows.distinct.x
    else:
        edges = sample.quantile(np.arange(1, count) / count)
    return np.unique(sample.snapped(edges))


def quantile_bins(sample: Sample, count: int) -> Indices:
    """Return each row's bin along one variable, numbered without gaps."""
    return _numbered(sample, quantile_edges(sample, count))


def _numbered(sample: Sample, edges: Floats) -> Indices:
    index = sample.axis.index(
        np.append(edges, [edges[-1] + max(abs(edges[-1]), 1e300)] * (edges.size < 2))
    )
    return without_gaps(index)


def _middles(shares: Floats) -> Floats:
    return np.cumsum(shares) - shares / 2


def _between(shares: Floats, widths: Floats, *, ordered: bool = True) -> Floats:
    """Return, for each width, Gaussian weights between bins by the mass that separates them."""
    positions = _middles(shares)
    gaps = positions[:, None] - positions if ordered else _LEVEL_GAP * (1 - np.eye(shares.size))
    return np.exp(-0.5 * (gaps / widths[:, None, None]) ** 2)


def _widths(n_bins: int, size: float, dimensions: int = 1) -> Floats:
    """Return shares of the mass, from a quarter down to one bin or a few rows."""
    narrowest = max(1 / n_bins, _FEWEST_ROWS / size) ** (1 / dimensions)
    halvings = max(math.floor(math.log2(_WIDEST_SHARE / narrowest)), 0)
    widths = _WIDEST_SHARE / 2.0 ** np.arange(halvings + 1)
    return np.append(widths, 1e-9) if n_bins < _FEW_BINS < size / 10 else widths


@dataclass(frozen=True)
class Bins:
    """Each row's bin, each bin's share of the mass, and a smoothing matrix for each width.

    `ranks` holds, for each variable, the share of the mass below the middle of each bin.
    """

    index: Indices
    shares: Floats
    kernels: Floats
    ranks: Floats

    @classmethod
    def from_edges(cls, sample: Sample, edges: Floats, shares: Floats | None = None) -> Bins:
        """Bin the rows at edges between which these shares are expected, or those that occur."""
        index = _numbered(sample, edges) if shares is None else sample.axis.index(edges)
        shares = np.bincount(index, sample.mass) / sample.nobs if shares is None else shares
        widths = _widths(shares.size, sample.effective_size)
        return cls(index, shares, _between(shares, widths), _middles(shares)[None])

    @classmethod
    def of_equal_mass(cls, sample: Sample, n_groups: int = 1) -> Bins:
        """Bin the rows at the quantiles of each variable, and at each factor's levels."""
        total, factors = bin_count(sample, n_groups), sample.factors
        room = total / math.prod(factor.positions.size for factor in factors if factor)
        count = max(int(room ** (1 / max(factors.count(None), 1)) + 1e-9), 2)
        indices = [
            quantile_bins(part, count if factor is None else min(factor.positions.size, total))
            for part, factor in zip(sample.marginals, factors, strict=True)
        ]
        index, places = indices[0], [np.arange(indices[0].max() + 1)]
        for other in indices[1:]:
            cells, index = np.unique(index * (other.max() + 1) + other, return_inverse=True)
            earlier, place = np.divmod(cells, other.max() + 1)
            places = [*(previous[earlier] for previous in places), place]
        if places[0].size > 2 * _MOST_CELLS:
            raise ValueError(
                f"The test needs {places[0].size} bins; the limit is {2 * _MOST_CELLS}. "
                "Use fewer variables."
            )
        widths = _widths(places[0].size, sample.effective_size, len(factors))
        margins = [np.bincount(i, sample.mass) / sample.nobs for i in indices]
        kernels = [
            _between(shares, widths, ordered=not f or f.ordered)[:, p][:, :, p]
            for shares, p, f in zip(margins, places, factors, strict=True)
        ]
        ranks = np.array([_middles(shares)[p] for shares, p in zip(margins, places, strict=True)])
        shares = margins[0] if len(margins) == 1 else np.bincount(index, sample.mass) / sample.nobs
        return cls(index, shares, reduce(np.multiply, kernels), ranks)
