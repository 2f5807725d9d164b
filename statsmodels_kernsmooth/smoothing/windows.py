"""Bandwidths that vary with x: wider where rows thin out, so that no fit is wild."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import interpolate

from .._caching import cached_property
from .._typing import Floats, Indices
from ..engine import Sums, wrapped
from .sample import Sample

# The most weight that a row at the target may have in the fit there. The squared smoother weights
# sum to no more than this, so the fit is less noisy than one row, with room for interpolation.
MOST_LEVERAGE = 0.8
# Two rounds on this grid find a multiple to a 64th of its range, in logs.
_STEPS = np.linspace(0, 1, 9)[:, None]


class LocalWindows(Protocol):
    """A rule for the bandwidth at each position along one variable."""

    # Whether the bandwidth turns at each row, so that no curve on it can be interpolated.
    has_kinks: ClassVar[bool]

    @property
    def vary(self) -> bool:
        """Whether the fit's bandwidth differs from place to place."""

    def bandwidths(self, bandwidth: float, at: Floats, *, corrected: bool = False) -> Floats:
        """Return the bandwidths of the fit, or of its bias correction, given that at the median."""

    def least(self, *, corrected: bool = False) -> float:
        """Return about the least of those, as a multiple of that at the median."""

    def shifted(self, offset: float) -> Self:
        """Return the same windows along an axis whose positions are `offset` greater."""


@dataclass(frozen=True, eq=False)
class Sparsity:
    """A smooth length over which a good share of the rows lies: long in tails and gaps.

    It is the harmonic mean of the distances to some quantiles, each softened by a radius. With a
    `period`, the distances are chords of the circle.
    """

    centres: Floats
    radii: Floats
    period: float | None = None

    @classmethod
    def of(cls, sample: Sample) -> Sparsity:
        """Give each sixteenth of the rows the radius that holds a quarter of them."""
        quantiles, inner = sample.landmarks, np.arange(1, sample.landmarks.size - 1)
        if period := sample.axis.period:  # a circle has no ends, so every sixteenth is inner
            count = quantiles.size - 1
            middles = sample.quantile((np.arange(count) + 0.5) / count)
            quantiles = np.concatenate([middles[-2:] - period, middles, middles[:2] + period])
            inner = 2 + np.arange(count)
        below, above = np.clip([inner - 2, inner + 2], 0, quantiles.size - 1)
        radii = 2 * (quantiles[above] - quantiles[below]) / (above - below)
        # A value that holds many rows has no radius of its own. The step off it can be a sliver, so
        # a radius counts only if it also spans the next.
        has_own = quantiles[inner + 1] - quantiles[inner - 1] > 1e-9 * radii.max()
        least = radii[has_own].min(initial=np.inf)
        radii = np.maximum(radii, least if least < np.inf else sample.std)
        return cls(quantiles[inner], radii, period)

    def __call__(self, at: Floats) -> Floats:
        """Return the length at each position."""
        unit = self.radii[0]  # squares of the raw distances could overflow
        distances = at - self.centres[:, None]
        if self.period:
            distances = self.period / math.pi * np.sin(distances * (math.pi / self.period))
        squares = (distances / unit) ** 2 + (self.radii[:, None] / unit) ** 2
        return unit * self.centres.size / (1 / np.sqrt(squares)).sum(axis=0).clip(1e-150)

    def coordinate(self, at: Floats) -> Floats:
        """Return the integral of one over the length."""
        return np.arcsinh((at - self.centres[:, None]) / self.radii[:, None]).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Windows:
    """The multiple of a bandwidth at each position: ``(sparsity / unit)**power``, then widened.

    Attributes
    ----------
    widening : ndarray
        Rows of positions, of the log of a further multiple there, and of that log's slope.
    correction_cap : float
        The fit that corrects the bias has a multiple of at most this times ``sparsity / unit``.
    """

    sparsity: Sparsity
    unit: float
    power: float
    widening: Floats = field(default_factory=lambda: np.empty((3, 0)))
    correction_cap: float = np.inf
    has_kinks: ClassVar[bool] = False

    @property
    def vary(self) -> bool:
        """Whether the multiple is other than one anywhere."""
        return bool(self.power or self.widening.size)

    @cached_property
    def _least(self) -> tuple[float, ...]:
        return tuple(float(self(self.sparsity.centres, corrected=c).min()) for c in (False, True))

    def least(self, *, corrected: bool = False) -> float:
        """Return a little under the multiple where rows are densest."""
        plain, capped = self._least
        return 0.9 * (capped if corrected else plain)

    def shifted(self, offset: float) -> Windows:
        """Return the same windows along an axis whose positions are `offset` greater."""
        sparsity = replace(self.sparsity, centres=self.sparsity.centres + offset)
        return replace(self, sparsity=sparsity, widening=self.widening + np.c_[[offset, 0, 0]])

    @cached_property
    def _log_widening(self) -> Callable[[Floats], Floats]:
        x, logs, slopes = self.widening
        scale = _scale_of(x)
        spline = interpolate.CubicHermiteSpline(x / scale, logs, slopes * scale)
        return lambda at: spline(at.clip(x[0], x[-1]) / scale)

    def __call__(self, at: Floats, *, corrected: bool = False) -> Floats:
        """Return the multiples of the fit or, if `corrected`, of the fit that corrects its bias."""
        if period := self.sparsity.period:  # the widening's table runs well past this stretch
            at = wrapped(at, period, float(np.median(self.sparsity.centres)) - period / 2)
        is_capped = corrected and self.correction_cap < np.inf
        lengths = self.sparsity(at) / self.unit if self.power or is_capped else np.ones(at.size)
        multiples = lengths**self.power
        if is_capped:
            # A minimum without a kink, so that the curve can be interpolated.
            multiples /= np.sqrt(np.hypot(1, (multiples / (self.correction_cap * lengths)) ** 2))
        if self.widening.size:
            multiples *= np.exp(self._log_widening(at))
        return multiples

    def bandwidths(self, bandwidth: float, at: Floats, *, corrected: bool = False) -> Floats:
        """Return the multiples times a bandwidth."""
        return bandwidth * self(at, corrected=corrected)


def _scale_of(x: Floats) -> float:
    """Return a power of two near the steps of x: it rounds nothing, and keeps cubes finite."""
    return 2.0 ** math.frexp(np.median(np.diff(x)))[1]


def tabulated(x: Floats, logs: Floats) -> Floats:
    """Return the `widening` that passes through these logs without overshooting them."""
    scale = _scale_of(x)
    return np.array([x, logs, interpolate.PchipInterpolator(x / scale, logs)(x / scale, 1) / scale])


def noise_of(sums: Sums, degree: Indices | int) -> Floats:
    """Return the greater of each target's leverage and its sums; infinite if short of `degree`."""
    noise = np.vstack([sums.own, sums.values]).max(axis=0)
    return np.where((sums.degree < degree) | np.isnan(noise), np.inf, noise)


def widen(
    leverages: Callable[[Indices, Floats], Floats], widest: Floats, *, is_abrupt: bool
) -> Floats:
    """Return the least multiple of each target's window, up to `widest`, that tames its leverage.

    `leverages` takes the numbers of targets and a multiple for each. Leverage falls as a window
    widens, so the answer is unique, and changes continuously from target to target. If it
    falls abruptly, as under a compact kernel, the answer errs on the wide side.
    """
    targets = np.arange(widest.size)
    low, high = np.zeros(widest.size), np.log(np.maximum(widest, 1))
    for _ in range(2):
        logs = low + (high - low) * _STEPS
        found = leverages(np.tile(targets, len(_STEPS)), np.exp(logs).ravel()).reshape(logs.shape)
        # Information, unlike leverage, is finite in an empty window.
        excess = 1 / found.clip(1e-300) - 1 / MOST_LEVERAGE
        above = np.count_nonzero(~np.logical_and.accumulate(excess[::-1] >= 0), axis=0)
        ends = np.clip([above - 1, above], 0, len(_STEPS) - 1)
        (low, high), (lacking, spare) = logs[ends, targets], excess[ends, targets]
    if is_abrupt:
        return np.exp(high)
    return np.exp(low + (high - low) * lacking / np.minimum(lacking - spare, -1e-300))
