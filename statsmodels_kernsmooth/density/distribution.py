"""Quantiles, modes and highest-density regions of a density in one variable."""

import math

import numpy as np
from scipy import optimize

from .._caching import cached_property
from .._typing import Floats, Indices
from ..engine import wrapped
from ..inputs.edges import UNBOUNDED
from ..smoothing.transform import Asinh, Transforms
from .estimator import BUMP_REACH, DensityFit
from .mixture import Mixture
from .quantiles import Quantiles

# The lattice resolves each bump, the range between two bounds, and a change of scale, whose slope
# moves by a tenth over a tenth of its gain.
_STEPS_PER_BANDWIDTH, _STEPS_PER_RANGE, _STEPS_PER_GAIN = 4, 64, 10
# Each round splits two or three cells in 16, which finds a position to about 1e-3 steps or better.
_ZOOM, _PEAK_ROUNDS, _REGION_ROUNDS = np.linspace(0, 1, 17), 7, 5
# A larger lattice can have so many peaks that finding each would be slow.
_MOST_SEARCHED = 10**4


class Distribution:
    """Where the mass of a `mixture` lies. Its continuous part is `fit`, after the `transforms`."""

    def __init__(self, fit: DensityFit, mixture: Mixture, transforms: Transforms) -> None:
        self.fit, self.mixture, self.transforms = fit, mixture, transforms
        self.pdf, self.cdf = mixture.continuous.pdf, mixture.continuous.cdf

    def _smooth_ppf(self, q: Floats) -> Floats:
        return self.transforms.inverse(Quantiles(self.fit)(q))

    def ppf(self, q: Floats) -> Floats:
        """Return quantiles."""
        mixture = self.mixture
        if not mixture.values.size:
            return self._smooth_ppf(q)
        tops = mixture.cdf(mixture.values)[:, None]
        return mixture.points.ppf(q, tops, lambda mass: self._smooth_ppf(mass / mixture.share))

    @cached_property
    def lattice(self) -> Floats:
        """Positions that resolve the estimate wherever it has mass, on the scale of x."""
        fit, (transform,), breaks = self.fit, self.transforms.each, self.transforms.breaks
        shortest = fit.curve().shortest_bandwidth * min(fit.kernel.profile.radius, 1)
        step = min(shortest / _STEPS_PER_BANDWIDTH, np.ptp(fit.bounds) / _STEPS_PER_RANGE)
        if isinstance(transform, Asinh):
            step = min(step, transform.gain / _STEPS_PER_GAIN)
        x, period = fit.rows.condense(4 * step).x, fit.sample.axis.period
        reach = fit.local_bandwidth(x) * min(fit.kernel.profile.radius, BUMP_REACH) + 2 * step
        origin, (low, high) = float(np.median(x)), fit.bounds
        if period:  # whole steps go round the circle, and bumps run on past its ends
            count = math.ceil(period / step)
            origin, step, (low, high) = 0.0, period / count, UNBOUNDED
        firsts = np.floor((np.maximum(x - reach, low) - origin) / step)
        stops = np.ceil((np.minimum(x + reach, high) - origin) / step) + 1
        order = np.argsort(firsts)
        stops = np.maximum.accumulate(stops[order])
        firsts = np.maximum(firsts[order], np.append(-np.inf, stops[:-1]))
        lengths = (stops - firsts).clip(0).astype(np.intp)
        starts = np.cumsum(lengths) - lengths
        steps = np.repeat(firsts - starts, lengths) + np.arange(lengths.sum())
        if period:
            return np.union1d(step * (steps % count), fit.bounds)
        x = self.transforms.inverse(np.clip(origin + step * steps, *fit.bounds))
        return np.unique(np.concatenate([x, breaks, np.nextafter(breaks, -np.inf)]))

    @cached_property
    def heights(self) -> Floats:
        """The density on the lattice."""
        return self.pdf(self.lattice)

    def modes(self, prominence: float) -> Floats:
        """Return the peaks, and the point masses with a probability of `prominence` or more."""
        points = self.mixture.values[self.mixture.probabilities >= prominence]
        return np.union1d(self.peaks(prominence), points)

    def peaks(self, prominence: float) -> Floats:
        """Return the peaks that stand this share of the highest above the dip beside them."""
        from scipy.signal import find_peaks  # slow to import, and seldom needed

        lattice, heights, period = self.lattice, self.heights, self.fit.sample.axis.period
        floor = 0.0
        if period:  # go round from the lowest point, which lies within no peak
            cut, floor = int(heights[:-1].argmin()), heights[:-1].min() / heights.max()
            lattice = np.append(lattice[cut:-1], lattice[: cut + 1] + period)
            heights = np.append(heights[cut:-1], heights[: cut + 1])
        heights = np.round(np.pad(heights / heights.max(), 1, constant_values=floor), 12)
        peaks = find_peaks(heights, prominence=max(prominence, 1e-10))[0] - 1
        lows, highs = lattice[np.clip([peaks - 1, peaks + 1], 0, lattice.size - 1)]
        rows = np.arange(peaks.size)
        for _ in range(_PEAK_ROUNDS):
            grid = lows[:, None] + (highs - lows)[:, None] * _ZOOM
            best = self.pdf(grid.ravel()).reshape(grid.shape).argmax(axis=1)
            lows, highs = grid[rows, np.clip([best - 1, best + 1], 0, _ZOOM.size - 1)]
        return np.sort(wrapped(grid[rows, best], period)) if period else grid[rows, best]

    def highest_density_region(self, level: float) -> Floats:
        """Return the intervals, a row each, of the shortest set with this probability."""
        values, probabilities = self.mixture.values, self.mixture.probabilities
        if level <= probabilities.sum():
            order = np.argsort(-probabilities)
            needed = order[: np.searchsorted(np.cumsum(probabilities[order]), level) + 1]
            return np.outer(np.sort(values[needed]), [1, 1])
        region = self._densest((level - probabilities.sum()) / self.mixture.share)
        if len(region) > 1 and region[-1, 1] - region[0, 0] == self.fit.sample.axis.period:
            region = np.vstack([region[1:-1], [region[-1, 0], region[0, 1]]])  # one arc
        is_inside = ((region[:, :1] <= values) & (values <= region[:, 1:])).any(axis=0)
        region = np.vstack([region, np.outer(values[~is_inside], [1, 1])])
        return region[np.argsort(region[:, 0])]

    def _densest(self, level: float) -> Floats:
        x = np.union1d(self.lattice, self.peaks(0.0) if self.lattice.size < _MOST_SEARCHED else [])
        heights, masses = self.pdf(x), self.cdf(x)

        def excess(height: float) -> float:
            held = np.diff(_crossings(height, heights, masses)[1]).sum()
            return held - level if height > 0 else held + 1

        for _ in range(_REGION_ROUNDS):
            top = heights.max()
            threshold = optimize.brentq(excess, 0.0, top * (1 + 1e-9), xtol=1e-14 * top)
            cells, _ = _crossings(threshold, heights, masses)
            region = _crossings(threshold, heights, x)[1]
            lows, highs = x[np.clip([cells - 2, cells + 1], 0, x.size - 1)]
            added = np.setdiff1d(lows[:, None] + (highs - lows)[:, None] * _ZOOM, x)
            order = np.argsort(x := np.append(x, added))
            x, heights = x[order], np.append(heights, self.pdf(added))[order]
            masses = np.append(masses, self.cdf(added))[order]
        return region


def _crossings(threshold: float, heights: Floats, values: Floats) -> tuple[Indices, Floats]:
    """Return where heights cross a threshold, and `values` there, a row for each stretch above."""
    cells = np.flatnonzero(np.diff(heights >= threshold, prepend=False, append=False))
    before, after = np.clip([cells - 1, cells], 0, heights.size - 1)
    rises = heights[after] - heights[before]
    shares = (threshold - heights[before]) / np.where(rises == 0, np.inf, rises)
    return cells, (values[before] + shares * (values[after] - values[before])).reshape(-1, 2)
