"""The plug-in for a regression: the windows whose fit lies nearest to the pilot."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..._caching import cached_property
from ..._typing import Floats, Indices
from ...engine import VALUES, Points, Smoother, copy_offsets, sum_over
from ...kernels import GAUSSIAN
from ...smoothing.choice import Choice
from ...smoothing.scales import from_gaussian
from ...smoothing.search import Selection, vertex
from ...smoothing.windows import MOST_LEVERAGE, Windows, noise_of, tabulated, widen
from .pilot import fit_pilot
from .task import Task

# Windows are proportional to one of these powers of the sparsity.
_POWERS = (0.0, 0.5, 1.0)
# A Gaussian window is at least this many steps between values of x, below which the fit shows
# each step, and at most this many times the bulk, where the fit is all but global.
_LEAST_STEPS, _MOST_BULKS = 0.51, 2.0
# A period counts as at least this many steps, or that floor would flatten a quarterly cycle.
_FEWEST_STEPS = 12
# A window is at least this many standard deviations of x within a cell: the pilot sees no finer.
_CELL_SPREADS = 2.0
# Fits are compared on runs of cells: this many for each parameter of the pilot, and at least 64.
_RUNS_PER_DF, _FEWEST_RUNS = 6, 64
# A Gaussian local line spends about this many parameters on each bandwidth of the axis, and a
# quadratic half as many again. A step of over this many usual ones is a gap, and spends no more.
_DF_PER_BANDWIDTH, _GAP_STEPS = 0.4, 8
# If this share of the rows are ties, the steps between values are what stops a search.
_MANY_TIES = 0.25
# Log bandwidths that are tried at once: near enough for a parabola to find the least between them.
_SCAN = np.log(1.3) * np.arange(-4, 6)
# A nearly straight fit hides its bias from a quadratic in the same window, so the correcting fit's
# Gaussian window is at most this many times the sparsity.
_CORRECTION_CAP = 0.8
# Beyond the rows, windows are tabulated out to 4^8 times their range.
_OUTSIDE = 4.0 ** np.arange(1, 9)


@dataclass(frozen=True)
class Candidate:
    """A degree and a power of the sparsity, with the best bandwidth at the median of x."""

    degree: int
    power: float
    selection: Selection
    distance: float


def nearest(task: Task, given: Choice | None = None, kind: type[PlugIn] | None = None) -> Choice:
    """Return the degree and windows nearest to the pilot; of equal ones, the first.

    A `given` bandwidth stays, and then only its degree and how it varies are chosen.
    """
    plugin = (kind or PlugIn)(task)
    degrees = task.degrees[:1] + tuple(filter(plugin.can_be_tamed, task.degrees[1:]))
    # Where the bandwidth is set and is asked to vary, it does.
    powers = _POWERS[:1] if not task.varies else _POWERS[1:] if given else _POWERS
    candidates = [plugin.candidate(degree, power, given) for degree in degrees for power in powers]
    least = min(candidate.distance for candidate in candidates) + plugin.rounding
    found = next(candidate for candidate in candidates if candidate.distance <= least)
    choice = replace(given or Choice.selected(found.selection, ""), degree=found.degree)
    if given and not task.varies:
        return choice
    bandwidth, windows = plugin.windows(found, widened=task.varies)
    return replace(choice, bandwidths=np.array([bandwidth]), windows=windows)


class PlugIn:
    """Compares local polynomials with one sample's pilot."""

    def __init__(self, task: Task) -> None:
        sample, kernel, deriv = task.sample.centred(), task.kernel, task.deriv
        self.sample, self.kernel, self.pilot = sample, kernel, fit_pilot(sample, task.pilot)
        self.period, self.median = sample.axis.period, task.sample.median
        self.information = task.information
        self.conversion = from_gaussian(kernel, sample.effective_size)
        # A cubic spline has no higher derivative worth matching; theirs need similar windows.
        self.deriv, cells = min(deriv, 1), self.pilot.cells
        self.unit = float(cells.sparsity(np.array([self.median]))[0])
        runs = cells.merged(max(round(_RUNS_PER_DF * self.pilot.df), _FEWEST_RUNS))
        truth = self.pilot.slopes if deriv else self.pilot.values
        low, high = sample.bulk
        is_inner = (cells.edges[cells.filled] >= low) & (cells.edges[cells.filled - 1] <= high)
        is_inner |= not is_inner.any()
        self.points = cells.points(
            runs, cells.mass * cells.y, cells.mass * truth, cells.mass * is_inner
        )
        mass, _, totals, inner_mass = self.points.columns
        is_used = inner_mass > 0
        self.runs, self.is_used = runs, is_used
        self.at, self.truth = self.points.x[is_used], (totals / mass)[is_used]
        self.shares = inner_mass[is_used] / inner_mass.sum()
        self.lengths = cells.sparsity(self.at) / self.unit
        within = cells.x_spread**2 + (cells.x - self.points.x[runs]) ** 2
        self.least = _CELL_SPREADS * np.sqrt(np.bincount(runs, cells.mass * within) / mass)[is_used]
        self.span = float(cells.x[-1] - cells.x[0]) or high - low
        # Distances that differ by less than this are equal.
        self.rounding = 1e-18 * np.median(cells.y**2) / self.unit ** (2 * self.deriv) + 1e-300

    def _distances(self, degree: int, power: float, bandwidths: Floats) -> Floats:
        """Return the mean squared distance from the pilot of the fit at each Gaussian bandwidth."""
        windows = np.maximum(np.outer(bandwidths, self.lengths**power), self.least)
        smoother = Smoother(GAUSSIAN.profile, degree, self.deriv)
        at = np.tile(self.at, bandwidths.size)
        sums = sum_over(self.points, smoother, at, windows.ravel(), [(VALUES, 1)], unit=self.unit)
        return (sums.values[0].reshape(windows.shape) - self.truth) ** 2 @ self.shares

    def candidate(self, degree: int, power: float, given: Choice | None) -> Candidate:
        """Scan around the bandwidth that has the pilot's trace, and on while distances fall."""
        if given:
            distance = self._distances(degree, power, given.bandwidths / self.conversion)[0]
            return Candidate(degree, power, Selection(float(given.bandwidths[0])), distance)
        (low, high), shape = self.sample.bulk, self.lengths**power
        steps = np.diff(self.at) if self.at.size > 1 else np.array([high - low])
        widest = self.sample.widest_window if self.period else _MOST_BULKS * (high - low)
        upper = math.log(widest / shape.max())
        step = min(np.sort(steps)[len(steps) // 10], (self.period or math.inf) / _FEWEST_STEPS)
        lower = min(math.log(_LEAST_STEPS * step), upper)
        steps = steps / shape[: steps.size]
        length = np.minimum(steps, _GAP_STEPS * np.median(steps)).sum()
        centre = math.log(_DF_PER_BANDWIDTH * (1 + degree // 2 / 2) * length / self.pilot.df)
        logs, distances = np.empty(0), np.empty(0)
        while True:
            added = np.setdiff1d(np.clip(centre + _SCAN, lower, upper), logs)
            logs, order = np.unique(np.append(logs, added), return_index=True)
            distances = np.append(distances, self._distances(degree, power, np.exp(added)))[order]
            best = np.flatnonzero(distances <= distances.min() + self.rounding)[-1]
            is_inside = 0 < best < logs.size - 1
            if is_inside or logs[best] in (lower, upper):
                break
            centre = logs[best] + (_SCAN[1] - 2 * _SCAN[0] if best else _SCAN[-2] - 2 * _SCAN[-1])
        log, distance = logs[best], distances[best]
        if is_inside and distances[best - 1] > distance:
            log, distance = vertex(logs[best - 1 : best + 2], distances[best - 1 : best + 2])
        limit = "upper" if log >= upper else "lower" if log <= lower else ""
        if limit == "lower" and self.sample.ties.share > _MANY_TIES:
            limit = "ties"
        if self.pilot.has_shocks and limit != "lower":
            limit = "shocks"
        scores = np.array([np.exp(logs), distances])
        found = Selection(math.exp(log), "mean squared distance from the pilot", scores, limit)
        distance = max(distance, distances[best] / 2)  # a parabola can undershoot a sharp dip
        return Candidate(degree, power, found.scaled(self.conversion), distance)

    def windows(self, found: Candidate, *, widened: bool) -> tuple[float, Windows]:
        """Return the bandwidth at the median of x, and its multiples elsewhere."""
        cells, bandwidth = self.pilot.cells, found.selection.bandwidth
        cap = _CORRECTION_CAP * self.conversion * self.unit / bandwidth
        windows = Windows(cells.sparsity, self.unit, found.power, correction_cap=cap)
        if widened:
            windows = replace(windows, widening=self._widening(found, windows))
        # The median itself may lie in a gap.
        excess = float(windows(np.array([self.median]))[0])
        if excess != 1:
            windows = replace(windows, widening=windows.widening - [[0], [math.log(excess)], [0]])
        return bandwidth * excess, windows

    def can_be_tamed(self, degree: int) -> bool:
        """Return whether even a global fit is less noisy than one row, all along the axis."""
        low, high = self.sample.axis.limits
        smoother, at = Smoother(GAUSSIAN.profile, degree), np.linspace(low, high, 33)[1:-1]
        sums = sum_over(self._each_cell, smoother, at, high - low, [(VALUES, 2)], unit=self.unit)
        return bool(sums.values.max() <= 1)

    def _probes(self, bandwidths: Floats) -> Floats:
        """Return the cells, and points at doubling distances from them into gaps and beyond."""
        x, (low, high) = self.pilot.cells.x, self.sample.axis.limits
        breaks, outside = np.array(self.sample.axis.breaks), self.span * _OUTSIDE
        probes = [x] if self.period else [x, breaks, low - outside, high + outside]
        gaps, beyond = np.diff(x) / 2, (self.period - np.ptp(x)) / 2 if self.period else outside[0]
        for sign, rooms in ((-1, np.append(beyond, gaps)), (1, np.append(gaps, beyond))):
            steps = rooms * 4 * self.conversion / bandwidths  # in quarters of a Gaussian window
            starts = np.flatnonzero(steps > 1)
            doublings = np.ceil(np.log2(steps[starts])).astype(np.intp) + 1
            cells = np.repeat(starts, doublings)
            halvings = np.arange(cells.size) - np.searchsorted(cells, cells)
            probes.append(x[cells] + sign * rooms[cells] * 0.5**halvings)
        at = np.unique(np.concatenate(probes))
        if self.period:  # with a period on each side, the table joins up at the seam
            at = np.unique(np.add.outer(copy_offsets(self.period, self.period), at))
        return at[np.append(True, np.diff(at) > 1e-6 * bandwidths.min())]

    @cached_property
    def _each_cell(self) -> Points:
        """A point for each cell, with its sum of squared weights."""
        cells = replace(self.pilot.cells, mass=self.pilot.cells.mass * self.information)
        return cells.points(np.arange(cells.x.size), cells.mass**2 / cells.size)

    def _noise(self, degree: int, at: Floats, bandwidths: Floats) -> Floats:
        """Return the greater of each target's leverage and its variance, in that of one row."""
        sides = np.searchsorted(self.sample.axis.breaks, at, side="right")
        smoother = Smoother(self.kernel.profile, degree)
        sums = sum_over(self._each_cell, smoother, at, bandwidths, [(VALUES, 2)], unit=self.unit)
        return noise_of(sums, np.minimum(degree, np.bincount(self.pilot.cells.sides)[sides] - 1))

    def _widening(self, found: Candidate, windows: Windows) -> Floats:
        """Tabulate how much wider windows must be for the fit to be less noisy than one row."""
        cells, sample, bandwidth = self.pilot.cells, self.sample, found.selection.bandwidth
        at = self._probes(bandwidth * windows(cells.x))
        base = bandwidth * windows(at)
        # A compact window drops rows abruptly, so it must keep enough as far as the next probe.
        gaps = np.pad(np.diff(at if self.period else at.clip(*sample.axis.limits)), 1)
        margins = np.maximum(gaps[:-1], gaps[1:]) / self.kernel.profile.radius

        def leverages(targets: Indices, multiples: Floats | float) -> Floats:
            widths = np.maximum(base[targets] * multiples - margins[targets], 1e-3 * base[targets])
            return self._noise(found.degree, at[targets], widths)

        least = np.interp(at, cells.x, cells.x_spread, period=self.period)
        least = least * _CELL_SPREADS * self.conversion
        logs = np.log(np.maximum(least / base, 1))
        wild = np.flatnonzero(leverages(np.arange(at.size), 1.0) > MOST_LEVERAGE)
        farthest = np.maximum(at[wild] - cells.x[0], cells.x[-1] - at[wild])
        farthest = np.minimum(np.maximum(farthest, self.span), sample.widest_window)
        widest = (self.conversion * farthest + margins[wild]) / base[wild]
        is_abrupt = self.kernel.profile.radius < np.inf
        needed = widen(lambda some, by: leverages(wild[some], by), widest, is_abrupt=is_abrupt)
        logs[wild] = np.maximum(logs[wild], np.log(needed))
        # Each probe also meets its neighbours' needs, so that the stretches between them are safe.
        needs = ndimage.maximum_filter1d(np.where(logs > 0, logs + np.log(base), -np.inf), 3)
        logs = np.maximum(needs - np.log(ndimage.minimum_filter1d(base, 3)), 0)
        is_kept = np.convolve(logs > 0, np.ones(3), "same") > 0
        if not is_kept.any():
            return np.empty((3, 0))
        return tabulated(at[is_kept], logs[is_kept])
