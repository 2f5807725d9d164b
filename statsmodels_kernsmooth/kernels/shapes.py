"""The built-in kernels, and higher orders of any kernel."""

import math
from functools import cache

import numpy as np
from numpy.polynomial import Polynomial

from .._typing import Floats
from .profiles import GaussianProfile, PiecewiseProfile, Profile

# Name: (a, b) for a kernel proportional to (1 - |u|^a)^b.
_POWERS = {
    "epanechnikov": (2, 1),
    "uniform": (1, 0),
    "triangular": (1, 1),
    "biweight": (2, 2),
    "triweight": (2, 3),
    "tricube": (3, 3),
}
NAMES = ("gaussian", *_POWERS, "cosine")


def _edge_polynomial(name: str) -> Floats:
    """Expand in the distance from the edge, which keeps small values there accurate."""
    if name == "cosine":
        # The series of sin(pi s / 2), to rounding error.
        series = [(k % 2) * (-1) ** (k // 2) / math.factorial(k) for k in range(20)]
        return np.array(series) * (math.pi / 2) ** np.arange(20)
    inner, outer = _POWERS[name]
    return ((1 - Polynomial([1, -1]) ** inner) ** outer).coef


@cache
def builtin_profile(name: str, order: int) -> Profile:
    """Return a built-in kernel of the given order."""
    if order > 2:
        return raise_order(builtin_profile(name, 2), order)
    if name == "gaussian":
        return GaussianProfile(np.array([1 / math.sqrt(2 * math.pi)]))
    edge = _edge_polynomial(name)
    edge = edge / (2 * np.sum(edge / np.arange(1, edge.size + 1)))
    if name == "triangular":
        # The apex is a piece of its own, so that the slope there is zero and not one-sided.
        ends = np.array([-1.0, 0.0, 1.0])
        coefs = np.array([edge, [1.0, 0.0], edge])
        return PiecewiseProfile(np.array([-1, 0, 1e-150, 1]), ends, np.array([1.0, 1, -1]), coefs)
    ends = np.array([-1.0, 1.0])
    return PiecewiseProfile(np.array([-1.0, 0.0, 1.0]), ends, -ends, np.array([edge, edge]))


def raise_order(profile: Profile, order: int) -> Profile:
    """Multiply by the even polynomial that makes the moments below `order` vanish."""
    size = order // 2
    moments = [[profile.moment(2 * (i + j)) for j in range(size)] for i in range(size)]
    factor = np.zeros(order - 1)
    factor[::2] = np.linalg.solve(moments, np.eye(size)[0])
    return profile.times(factor)
