"""Positions that come round again after a period, as hours and angles do."""

import math

import numpy as np

from .._typing import Floats
from ..kernels import Profile

# A row's copy this many Gaussian bandwidths beyond its nearest has 2e-22 of that one's weight.
_COPY_REACH = 10.0


def wrapped(x: Floats, period: float, start: float = 0.0) -> Floats:
    """Move positions by whole periods into the one that begins at `start`."""
    is_outside = (x < start) | (x >= start + period)
    if not is_outside.any():
        return x
    rest = np.mod(x, period)  # exact, however large x is
    rest += np.ceil((start - rest) / period) * period
    return np.where(is_outside, np.where(rest < start + period, rest.clip(start), start), x)


def copy_reach(profile: Profile, bandwidth: float, period: float) -> float:
    """Return how far from a target the copies of a row can count."""
    if profile.radius < math.inf:
        return profile.radius * bandwidth
    return math.hypot(period / 2, _COPY_REACH * bandwidth)


def copy_offsets(reach: float, period: float) -> Floats:
    """Return the multiples of the period that cover `reach` on each side, in order."""
    turns = math.ceil(reach / period)
    return period * np.arange(-turns, turns + 1.0)


def wrapped_kernel(
    profile: Profile, x: Floats | float, bandwidths: Floats | float, period: float, power: int = 0
) -> Floats:
    """Sum ``d**power * profile(d / bandwidth)`` over the distances d to all copies of x."""
    reach = copy_reach(profile, float(np.max(bandwidths)), period)
    distances = (np.atleast_1d(x + offset) for offset in copy_offsets(reach, period))
    return np.sum([d**power * profile(d / bandwidths) for d in distances], axis=0)
