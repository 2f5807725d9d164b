"""The kernel density estimate on the whole line."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats, Indices, Mask
from ..engine import MASS, VALUES, Axis, Points, Rows, Smoother, Stretch
from ..inputs.edges import UNBOUNDED, Bounds
from ..kernels import GAUSSIAN, Kernel, PiecewiseProfile, Profile
from ..smoothing.axis_curve import AxisCurve, CombinedCurve
from ..smoothing.leave_out import remainders
from ..smoothing.sample import Sample
from .mixture import Density

CDF = -1  # the distribution function, as a derivative of the density
# The highest derivative on offer, however smooth the kernel is.
MAX_DERIVATIVE = 4
# Infinite targets arrive as this number, whose square is still finite.
INFINITE = 1e150
# This many bandwidths from its row, a Gaussian bump is below 1e-17 of its peak.
BUMP_REACH = 9.0
_STEP = PiecewiseProfile(np.array([-1.0, 1.0]), np.zeros(1), np.ones(1), np.ones((1, 1)), tail=1)


class EmpiricalCdf(AxisCurve):
    """The share of the mass at or below each target."""

    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        """Return the sums of ``column * l(x) * l(x')``: those of the lesser target."""
        below = self.sums(self.with_columns(column), at, [(VALUES, 2)])[0]
        return np.minimum.outer(below, below)


# Some of the targets, where to evaluate for them, a curve, and what multiplies it.
Piece = tuple[Indices | slice, Floats, AxisCurve, Floats | float]


@dataclass(frozen=True, eq=False)
class SummedCurve(CombinedCurve):
    """The sum of the `pieces` for some targets. The first piece covers them all."""

    pieces: Callable[[Floats], Iterator[Piece]] = field(kw_only=True)

    @override
    def point_weights(
        self,
        points: Points,
        at: Floats,
        *,
        groups: Indices | None = None,
        loads: Floats | None = None,
    ) -> Floats:
        parts = (
            (targets, factor * curve.point_weights(points, moved, groups=groups))
            for targets, moved, curve, factor in self.pieces(at)
        )
        _, matrix = next(parts)
        for targets, weights in parts:
            matrix[targets] += weights
        return matrix if loads is None else (loads @ matrix)[None]


class DensityFit(Density):
    """``sum(w * K((x - X) / h) / h) / sum(w)``, where `stretch` may give each row its own h."""

    def __init__(
        self,
        sample: Sample,
        kernel: Kernel,
        bandwidth: float,
        bounds: Bounds = UNBOUNDED,
        stretch: Stretch | None = None,
        algorithm: str = "auto",
    ) -> None:
        self.sample, self.kernel, self.bandwidth = sample, kernel, bandwidth
        self.rows = Rows(sample.axis, [sample.mass], algorithm, stretch)
        self.bounds, self.edges = bounds, np.array([bounds[0], *sample.axis.breaks, bounds[1]])
        self.highest_derivative = int(min(kernel.profile.smoothness, MAX_DERIVATIVE))

    @property
    def reach(self) -> float:
        """How far from a row its bump is more than rounding error."""
        longest = self.rows.stretch.most if self.rows.stretch else 1.0
        radius = self.kernel.profile.radius
        return self.bandwidth * longest * (radius if radius < math.inf else BUMP_REACH)

    @cached_property
    def fixed_rows(self) -> Rows:
        """The rows at one bandwidth, for bias correction: unequal ones add their own bias."""
        rows = self.rows
        return Rows(rows.axis, rows.columns, rows.algorithm) if rows.stretch else rows

    @cached_property
    def _unbroken_rows(self) -> Rows:
        rows = self.rows
        if not rows.axis.breaks:
            return rows
        return Rows(Axis(rows.axis.x), rows.columns, rows.algorithm, rows.stretch)

    @property
    def _cdf_rows(self) -> Rows:
        """The rows on a plain line, along which their mass adds up."""
        return self._unbroken_rows

    def _kernel_sum(self, rows: Rows, profile: Profile, deriv: int) -> AxisCurve:
        for _ in range(deriv):
            profile = profile.derivative
        factor = (-1) ** deriv / (self.sample.nobs * self.bandwidth ** (1 + deriv))
        # A derivative crosses zero, so it is judged against the size of one row's bump.
        size = abs(factor) if deriv or self.kernel.signed else 0.0
        smoother = Smoother(profile, deriv=deriv)
        return AxisCurve(rows, smoother, self.bandwidth, factor=factor, size=size)

    @cached_property
    def _plain(self) -> AxisCurve:
        return self._kernel_sum(self.rows, self.kernel.profile, 0)

    def _mass_beyond(self, side: int) -> AxisCurve:
        smoother = Smoother(self.kernel.profile.mass_beyond(side))
        return AxisCurve(self._cdf_rows, smoother, self.bandwidth, factor=1 / self.sample.nobs)

    def curve(self, deriv: int = 0, along: int = 0, *, corrected: bool = False) -> AxisCurve:
        """Return the estimate as a linear curve; if `corrected`, with its leading bias removed."""
        if deriv != CDF:
            if corrected:
                return self._kernel_sum(self.fixed_rows, self.kernel.corrected_profile, deriv)
            return self._kernel_sum(self.rows, self.kernel.profile, deriv)
        if not corrected:
            return self._mass_beyond(1)
        rows, width = Rows(self._cdf_rows.axis, self.rows.columns), self.bandwidth * 1e-30
        return EmpiricalCdf(rows, Smoother(_STEP), width, factor=1 / self.sample.nobs)

    @property
    def neighbourhood(self) -> AxisCurve:
        """Weights that fall from one at each target, for local averages."""
        bump = GAUSSIAN.profile
        return AxisCurve(self.fixed_rows, Smoother(bump), self.bandwidth, factor=1 / bump.peak)

    def is_outside(self, at: Floats) -> Mask:
        """Return whether each target lies outside the bounds."""
        return (at < self.bounds[0]) | (at > self.bounds[1])

    def bump_height(self, at: Floats) -> Floats:
        """Return the typical height of the bump of a row at each position."""
        return np.full(at.size, self.kernel.roughness / self.bandwidth)

    def local_bandwidth(self, at: Floats) -> Floats:
        """Return the bandwidth of a row at each position."""
        stretch = self.rows.stretch
        return self.bandwidth * (stretch.at(at) if stretch else np.ones(at.size))

    def roughness(self, at: Floats, deriv: int, along: int = 0) -> Floats:
        """Return the integral of the squared bias-corrected kernel of each target."""
        profile = self.curve(deriv, corrected=True).smoother.profile
        return profile.moment(0, power=2) * np.full(at.size, self.bandwidth ** -(1 + 2 * deriv))

    def pdf(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        """Return the density or a derivative."""
        values = self._kernel_sum(self._unbroken_rows, self.kernel.profile, deriv)(at)
        return values if deriv or self.kernel.signed else np.maximum(values, 0, out=values)

    def cdf(self, at: Floats, side: int = 1) -> Floats:
        """Return the mass below each target, or above it if `side` is -1."""
        values = self._mass_beyond(side)(at)
        # Rounding must not leave the total short of one.
        low, high = self.sample.axis.limits
        values[(at - high if side > 0 else low - at) > self.reach] = 1
        return values if self.kernel.signed else np.clip(values, 0, 1, out=values)

    def logpdf(self, at: Floats) -> Floats:
        """Return the log density, which stays finite where the density underflows."""
        return self.curve().interpolated(lambda x: self._logs(x)[None], at, [1.0])[0]

    def _logs(self, at: Floats) -> Floats:
        return self._log_sum(self._plain, at)

    def _log_sum(self, curve: AxisCurve, at: Floats) -> Floats:
        return curve.raw_sums(self.rows, at, [(MASS, 1)]).logs[0] + math.log(curve.factor)

    def _own_share(self, at: Floats) -> Floats:
        """Return the share of the estimate that a unit weight at each target would supply."""
        own = self.kernel.profile.peak / (self.sample.nobs * self.local_bandwidth(at))
        return own / self._plain.sums(self.rows, at, [(MASS, 1)])[0].clip(1e-300)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw a row, and add the kernel's noise to it."""
        centres = self.sample.draw(size, rng)
        return centres + self.local_bandwidth(centres) * self.kernel.draw(size, 1, rng)[:, 0]

    def leave_one_out_logpdf(self) -> Floats:
        """Return the log density at each row, estimated from the other observations."""
        logs, share = self.curve().interpolated(
            lambda x: np.stack([self._logs(x), self._own_share(x)]), self.sample.axis, [1.0, 0.0]
        )
        others = replace(self._plain, smoother=replace(self._plain.smoother, leave_out=True))
        return without_own_row(self.sample, logs, share, lambda at: self._log_sum(others, at))


def with_exact_ends(cdf: Floats, at: Floats, bounds: Floats, side: int) -> Floats:
    """Set a cdf to zero or one on and beyond the bounds, which are a row for each variable.

    With a `side` of -1 it is the mass above each target.
    """
    at, (low, high) = at.reshape(len(at), len(bounds)), bounds.clip(-INFINITE, INFINITE).T
    has_none, has_all = (at <= low, at >= high)[::side]
    cdf[has_none.any(axis=1)], cdf[has_all.all(axis=1)] = 0, 1
    return cdf


def observation_weights(sample: Sample) -> Floats | float:
    """Return the mass that goes when one observation of each row is left out."""
    return np.float64(1) if sample.weights is None else sample.weights


def without_own_row(
    sample: Sample, logs: Floats, share: Floats, from_others: Callable[[Floats], Floats]
) -> Floats:
    """Take each row's own bump out of the log density at it, of which a unit weight has `share`.

    Where that leaves almost nothing, `from_others` sums the other rows afresh.
    """
    weights = observation_weights(sample)
    remainder, lone = remainders(weights * share)
    logs = logs + np.log(remainder)
    if lone.size:
        logs[lone] = from_others(sample.x[lone])
    with np.errstate(divide="ignore", invalid="ignore"):
        return logs - np.log1p(-weights / sample.nobs)
