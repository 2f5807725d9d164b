"""Search over several bandwidths at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import optimize

from .._progress import progress_bar
from .._typing import Floats
from ..engine import serial_blas
from ..kernels import GAUSSIAN, Kernel
from .joint_sample import JointSample
from .piles import ROUNDING_STEPS, rounding_step
from .search import Selection

# At a quarter of the step between values a neighbour has 0.03% of the weight: less changes nothing.
_FEWEST_STEPS = 0.25

# A score costs the square of the rows, and a search takes a few hundred scores.
SEARCH_ROWS = 3000
# A bandwidth of this many standard deviations smooths a variable out.
WIDEST = 50.0
# At zero, a level with one row could not be left out.
_LEAST_SMOOTHING = 1e-4
# The rule of thumb errs this much on the wide side, and gives other levels a weight of 0.2 squared.
_THUMB_FACTOR, _THUMB_ROOT = 1.5, 0.2
# A search starts with other levels at a fifth of the weight, where it can move either way.
_START_ROOT = 0.45
# A second start changes one bandwidth by these logs: a quarter, a half, double, or smoothed out.
_TRIAL_STEPS = (-1.4, -0.7, 0.7, 2.5)
# Above this many rows a score is dear and has few dips, so one start is enough.
_TWO_STARTS_ROWS = 1000
# Rows that show a bandwidth to a few percent, from which the asymptotic rate leads to any more.
_REFINING_ROWS = 2**18
# The step in log bandwidth on those rows: a score is still close to a parabola over two of them.
_REFINING_STEP = 0.3
# From this many standard deviations on, a score hardly changes with a bandwidth.
_FLAT = 2.0


class Criterion(Protocol):
    """Makes the score of a sample's bandwidths."""

    def __call__(self, sample: JointSample, /) -> Callable[[Floats], float]:
        """Return the function to minimise."""


def joint_conversion(kernel: Kernel, dimensions: int) -> float:
    """Return the ratio of the kernel's best bandwidth to the Gaussian kernel's."""
    if kernel.signed:
        raise ValueError("In several variables, no selector takes a signed kernel. Give bw.")
    own, gaussian = (k.in_dimensions(dimensions).canonical_bandwidth for k in (kernel, GAUSSIAN))
    return own / gaussian


def _evenly(sample: JointSample, count: int) -> JointSample:
    """Return real rows, evenly spaced in order of value, so that row order changes nothing."""
    real = sample.examples
    assert isinstance(real, JointSample)
    last = real.axis.axes[-1]
    is_decided = last.distinct[0].size == last.size
    keys = [*real.x.T] if real.y is None else [real.y, *real.x.T]
    order = last.order if is_decided else np.lexsort(keys)
    return real.subset(order[np.linspace(0, order.size - 1, count).astype(np.intp)])


class JointSearch:
    """Minimise over log bandwidths and the roots of the factors' smoothing, from several starts.

    Beyond `SEARCH_ROWS` rows the search runs on that many, and its result shrinks at the
    asymptotic rate. If the FFT path applies, it is then refined on up to `_REFINING_ROWS`.
    """

    def __init__(self, sample: JointSample, kernel: Kernel, *, is_density: bool) -> None:
        self.sample, self.is_continuous = sample, sample.is_continuous
        self.count = int(self.is_continuous.sum())
        self.conversion = joint_conversion(kernel, self.count)
        self.is_rough = len(sample.examples.x) > SEARCH_ROWS
        self.can_convolve = (
            kernel.profile.radius == math.inf and self.is_continuous.all() and self.count <= 3
        )
        self.scales, bounds = np.ones(self.is_continuous.size), []
        for k, (part, factor) in enumerate(zip(sample.marginals, sample.factors, strict=True)):
            if factor is None:
                self.scales[k] = part.spread * self.conversion
                steps = ROUNDING_STEPS if is_density and rounding_step(part) else _FEWEST_STEPS
                widest = max(WIDEST * part.std / part.spread, 1)
                bounds.append(
                    np.log([min(max(steps * part.ties.spacing / part.spread, 1e-3), 1), widest])
                )
            else:
                most = 0.999 if factor.ordered else 1 - 1 / max(factor.positions.size, 2)
                bounds.append(np.sqrt([_LEAST_SMOOTHING, most if is_density else 1.0]))
        self.lows, self.highs = np.transpose(bounds)

    def bandwidths(self, position: Floats) -> Floats:
        """Return the bandwidths that a position of the search stands for."""
        return np.where(self.is_continuous, self.scales * np.exp(position), position**2)

    def _rate(self, sample: JointSample) -> float:
        return -math.log(sample.effective_size) / (4 + self.count)

    def rule_of_thumb(self, sample: JointSample) -> Floats:
        """Return bandwidths that err on the wide side, and keep levels nearly apart."""
        level = self._rate(sample) + math.log(_THUMB_FACTOR)
        position = np.where(self.is_continuous, level, _THUMB_ROOT)
        return self.bandwidths(position.clip(self.lows, self.highs))

    def _descend(
        self, score: Callable[[Floats], float], start: Floats, *, rough: bool
    ) -> tuple[float, Floats]:
        options = (
            {"ftol": 1e-6, "gtol": 2e-4, "eps": 1e-3, "maxfun": 40}
            if rough
            else {"ftol": 1e-11, "gtol": 1e-6, "eps": 1e-7}
        )
        found = optimize.minimize(
            score,
            start,
            method="L-BFGS-B",
            bounds=optimize.Bounds(self.lows, self.highs),
            options=options,
        )
        return found.fun, found.x

    def _starts(self, score: Callable[[Floats], float], sample: JointSample) -> list[Floats]:
        """Return the best of a scan of all bandwidths together, and the same with one changed."""
        levels = self._rate(sample) + np.log(2.0) * np.arange(-3, 4)
        scan = [
            np.where(self.is_continuous, level, _START_ROOT).clip(self.lows, self.highs)
            for level in levels
        ]
        first = best = min(scan[: 1 if self.count == 0 else None], key=score)
        lowest = score(best)
        for k in np.flatnonzero(self.is_continuous) if self.count > 1 else ():
            for step in _TRIAL_STEPS:
                trial = (best + step * np.eye(best.size)[k]).clip(self.lows, self.highs)
                if (value := score(trial)) < lowest:
                    lowest, best = value, trial
        is_enough = np.array_equal(first, best) or len(sample.x) > _TWO_STARTS_ROWS
        return [best] if is_enough else [best, first]

    @serial_blas
    def minimise(self, criterion: Criterion, name: str) -> Selection:
        """Return the bandwidths that minimise a criterion, whose scale must be about one."""
        sample = self.sample
        searched = _evenly(sample, SEARCH_ROWS) if self.is_rough else sample
        seen: list[Floats] = []
        with progress_bar("Bandwidth search", None) as bar:

            def scorer(rows: JointSample) -> Callable[[Floats], float]:
                function = criterion(rows)

                def score(position: Floats) -> float:
                    bar.update()
                    value = float(
                        np.nan_to_num(function(self.bandwidths(position)), nan=1e3, posinf=1e3)
                    )
                    seen.append(np.append(self.bandwidths(position), value))
                    return value

                return score

            score, is_rough = scorer(searched), searched is not sample
            found = [
                self._descend(score, start, rough=is_rough)
                for start in self._starts(score, searched)
            ]
            position = min(found, key=lambda pair: pair[0])[1]
            if is_rough and self.can_convolve:
                # Dependence and repeats change with the share of the rows that is taken.
                is_plain = not (sample.dependence or sample.resolution or sample.axis.merged)
                is_thinned = is_plain and len(sample.x) > _REFINING_ROWS
                refined = _evenly(sample, _REFINING_ROWS) if is_thinned else sample
                position, searched = self._shrunk(position, searched, refined), refined
                seen.clear()
                score = scorer(refined)
                position = self._refine(score, *self._off_plateau(score, position, refined))
        if searched is not sample:
            position = self._shrunk(position, searched, sample)
        limit = "lower" if np.any(self.is_continuous & (position <= self.lows)) else ""
        return Selection(self.bandwidths(position), name, np.transpose(seen), limit)

    def _shrunk(self, position: Floats, few: JointSample, many: JointSample) -> Floats:
        """Move a position that suits some rows to one that suits more, at the asymptotic rate."""
        shift = self._rate(many) - self._rate(few)
        moved = np.where(self.is_continuous, position + shift, position * math.exp(shift))
        return np.where(position < self.highs - 0.05, moved, position).clip(self.lows, self.highs)

    def _off_plateau(
        self, score: Callable[[Floats], float], position: Floats, sample: JointSample
    ) -> tuple[Floats, float]:
        """Return the best start, and its score, of this and some that narrow its flat variables.

        All rows may show a curve that a few could not, and no slope leads there from a flat kernel.
        """
        is_flat, starts = position > math.log(_FLAT), [position]
        choices = [is_flat] * bool(is_flat.sum() > 1) + list(np.diag(is_flat)[is_flat])
        level = self._rate(sample) + math.log(_THUMB_FACTOR)
        starts += [np.where(c, level, position).clip(self.lows, self.highs) for c in choices]
        return min(((start, score(start)) for start in starts), key=lambda pair: pair[1])

    def _refine(self, score: Callable[[Floats], float], position: Floats, middle: float) -> Floats:
        """Walk each log bandwidth downhill from a score, and finish at the vertex of a parabola."""
        position, step = position.copy(), _REFINING_STEP
        for k, unit in enumerate(np.eye(position.size) * step):
            below, above = score(position - unit), score(position + unit)
            while min(below, above) < middle - 1e-7:
                sign = -1 if below < above else 1
                if not self.lows[k] + step < position[k] + sign * step < self.highs[k] - step:
                    break
                position += sign * unit
                further = score(position + sign * unit)
                below, middle, above = (
                    (further, below, middle) if sign < 0 else (middle, above, further)
                )
            curvature = below - 2 * middle + above
            if curvature > 0 and middle <= min(below, above):
                position += unit * (below - above) / (2 * curvature)
                middle = score(position) if k + 1 < position.size else middle
        return position.clip(self.lows, self.highs)
