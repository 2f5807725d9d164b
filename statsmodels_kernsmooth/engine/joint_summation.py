"""Sum a kernel in several variables over all rows, or over the tiles of a tree that matter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Floats
from ..kernels import FactorKernel, GaussianProfile, PiecewiseProfile, Profile
from . import native
from .monomials import monomials
from .summation import GAUSSIAN_REACH

_NEVER = 1e250  # a squared distance that gives no weight; infinity times zero would be NaN
_ACCURACY = 1e10  # skipped tiles may hold one part in this of the smallest sum that a fit needs
_FAR = 8.0  # about where tiles are cut off, in bandwidths, so each power of u can add this factor
_FIRST_ACCURACY, _PER_POWER = 1e11, 4.2  # tenfold, and over 2 log 8, so that a first try passes


@dataclass(frozen=True)
class JointSmoother:
    """A rule that gives each row a weight for a target, in several variables.

    Attributes
    ----------
    profiles, factors
        One for each continuous variable, all of one kernel, and one for each factor.
    radial_constant : float
        If not zero, the kernel is this times profile number `along`, applied to the distance.
    degree, deriv, leave_out
        As in `Smoother`. Terms that the rows cannot identify are dropped from the polynomial.
    along : int
        The continuous variable that `deriv` refers to.
    """

    profiles: tuple[Profile, ...]
    factors: tuple[FactorKernel, ...] = ()
    radial_constant: float = 0.0
    degree: int = -1
    deriv: int = 0
    along: int = 0
    leave_out: bool = False

    @property
    def is_gaussian(self) -> bool:
        """Whether the profiles are Gaussian."""
        return all(isinstance(profile, GaussianProfile) for profile in self.profiles)

    @property
    def is_symmetric(self) -> bool:
        """Whether two rows give each other the same weight: that of a plain Gaussian kernel."""
        is_plain = self.degree < 0 and self.is_gaussian and not self.leave_out
        return is_plain and all(p.coefs.size == 1 and not p.tail for p in self.profiles)

    @property
    def peak(self) -> float:
        """The kernel's value at the target."""
        peaks = [profile.peak for profile in self.profiles]
        radial = self.radial_constant
        peak = radial * peaks[self.along] if radial else math.prod(peaks)
        return peak * math.prod(factor.peak for factor in self.factors)

    @property
    def wanted(self) -> int:
        """Which term of the local polynomial is estimated."""
        term = (self.along,) * min(self.deriv, max(self.degree, 0))
        return monomials(len(self.profiles), self.degree).index(term)


def _penalty(ratio: float) -> float:
    return -2 * math.log(ratio) if ratio > 0 else _NEVER


def _padded(profiles: Sequence[Profile], length: int) -> Floats:
    coefs = [np.atleast_2d(profile.coefs) for profile in profiles]
    padded = np.zeros((len(coefs), len(coefs[0]) if coefs else 1, length))
    for rows, values in zip(padded, coefs, strict=True):
        rows[:, : values.shape[1]] = values
    return padded


def compile_summation(
    smoother: JointSmoother,
    table: Floats,
    boxes: tuple[Floats, Floats] | None,
    bandwidths: Floats,
    spreads: Floats,
    mass_range: float,
) -> native.loops.JointSummation:
    """Bind a smoother to a table of rows, whose tiles have these `boxes` if there is a tree."""
    profiles, slopes = smoother.profiles, list(smoother.profiles)
    if (smoother.degree, smoother.deriv) == (0, 1) and profiles:
        slopes[smoother.along] = profiles[smoother.along].derivative
    sizes = [[profile.coefs.shape[-1] for profile in each] for each in (profiles, slopes)]
    n_coefs = np.array(sizes, dtype=np.intp).max(axis=0)
    length, constant = n_coefs.max(initial=1), smoother.radial_constant or 1.0
    for k, profile in enumerate(profiles):
        if smoother.is_gaussian and n_coefs[k] == 1 and not profile.tail:
            n_coefs[k], constant = 0, constant * profile.peak
    pieces = profiles[0] if profiles and isinstance(profiles[0], PiecewiseProfile) else None
    terms, units = monomials(len(profiles), smoother.degree), np.minimum(bandwidths, spreads)
    order = len(terms[smoother.wanted])
    lows, highs = boxes or np.empty((2, 0, 0))
    penalties = [[_penalty(f.other / f.peak), _penalty(f.decay)] for f in smoother.factors]
    recipes = [(terms.index(term[:-1]), term[-1] if term else 0) for term in terms]
    powers_of_u = 2 * max(smoother.degree, 0) + length - 1
    return native.loops.JointSummation(
        table=table,
        lows=lows,
        highs=highs,
        bandwidths=bandwidths,
        units=units,
        penalties=np.reshape(penalties, (-1, 2)),
        gaussian=pieces is None,
        radial=bool(smoother.radial_constant),
        coefs=_padded(profiles, length),
        slope_coefs=_padded(slopes, length),
        n_coefs=n_coefs,
        tails=np.array([profile.tail for profile in profiles], dtype=float),
        knots=pieces.knots if pieces else None,
        origins=pieces.origins if pieces else None,
        scales=pieces.scales if pieces else None,
        constant=constant * math.prod(factor.peak for factor in smoother.factors),
        peak=smoother.peak,
        monomials=np.array(recipes, dtype=np.intp),
        wanted=smoother.wanted,
        wanted_factor=math.factorial(order) / units[smoother.along] ** order if order else 1.0,
        degree=smoother.degree,
        deriv=smoother.deriv,
        along=smoother.along,
        margin=gaussian_margin(smoother, mass_range),
        reach=pieces.radius if pieces else GAUSSIAN_REACH,
        skipped_share=abs(constant) * mass_range * _ACCURACY * _FAR**powers_of_u,
        leave_out=smoother.leave_out,
    )


def gaussian_margin(smoother: JointSmoother, mass_range: float) -> float:
    """Return the squared distance, past the nearest tile, beyond which tiles are first skipped."""
    length = max((profile.coefs.shape[-1] for profile in smoother.profiles), default=1)
    powers_of_u = 2 * max(smoother.degree, 0) + length - 1
    return 2 * math.log(mass_range * _FIRST_ACCURACY) + _PER_POWER * powers_of_u
