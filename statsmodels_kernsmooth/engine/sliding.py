"""Fit a local polynomial under a compact kernel at many targets, in constant time for each."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from .._typing import Floats
from ..kernels import PiecewiseProfile
from . import native
from .points import Points
from .summation import MASS, Smoother, Sums, Terms
from .threads import run_chunks

# Built-in kernels have up to three pieces. The many short ones of a user's function cancel badly
# in powers of u.
_MOST_PIECES = 3
# Each chunk sums its first window afresh, so there are few; the shortest still repays a thread.
_MOST_CHUNKS, _SHORTEST_CHUNK = 8, 2**13
_FIRST_COLUMN = 2  # in a table of points, after the positions and the slack


def can_slide(smoother: Smoother, terms: Terms) -> bool:
    """Return whether these sums follow from running moments of the rows."""
    profile = smoother.profile
    return (
        isinstance(profile, PiecewiseProfile)
        and len(profile.coefs) <= _MOST_PIECES
        and smoother.deriv <= smoother.degree
        and not (smoother.leave_out or smoother.factors or smoother.side is not None)
        and all(power == 1 for _, power in terms)
    )


@lru_cache(maxsize=32)
def _powers_of_u(profile: PiecewiseProfile) -> Floats:
    """Expand each piece about zero; in fractions, because the terms cancel."""
    out = np.empty_like(profile.coefs)
    for piece, coefs in enumerate(profile.coefs):
        origin, scale = Fraction(profile.origins[piece]), Fraction(profile.scales[piece])
        scaled = [Fraction(coef) * scale**k for k, coef in enumerate(coefs)]
        out[piece] = [
            sum(scaled[k] * math.comb(k, j) * (-origin) ** (k - j) for k in range(j, coefs.size))
            for j in range(coefs.size)
        ]
    return out


def slide_over(
    points: Points, smoother: Smoother, at: Floats, bandwidths: Floats, terms: Terms, unit: float
) -> Sums:
    """Do as `sum_over` does for distinct rows, where `can_slide` allows it.

    `Sums.error` bounds the effect of rounding, as a share of each column's typical size. Where it
    is large or NaN the window is ill-conditioned, and the other numbers mean nothing.
    """
    if np.any(at[1:] < at[:-1]):
        order = np.argsort(at)
        sums = Sums.empty(terms, at.size)
        sums.put(order, slide_over(points, smoother, at[order], bandwidths[order], terms, unit))
        return sums
    profile, columns = smoother.profile, [MASS, *(column for column, _ in terms)]
    assert isinstance(profile, PiecewiseProfile)
    totals = np.array([np.abs(points.columns[column]).sum() for column in columns])
    sliding = native.loops.Sliding(
        table=points.table,
        columns=np.array(columns, dtype=np.intp) + _FIRST_COLUMN,
        sizes=(totals / totals[0]).clip(1e-300),
        coefs=_powers_of_u(profile),
        knots=profile.knots,
        peak=profile.peak,
        degree=smoother.degree,
        deriv=smoother.deriv,
        unit=unit,
        breaks=np.array(points.breaks, dtype=float),
        break_points=np.array([0, *np.searchsorted(points.keys, points.breaks), points.size]),
    )
    sums, at = Sums.empty(terms, at.size), np.ascontiguousarray(at)

    def fill(part: slice) -> None:
        sliding.run(at[part], bandwidths[part], sums.scaled[:, part], sums.info[:, part])

    run_chunks(fill, at.size, max(_SHORTEST_CHUNK, -(-at.size // _MOST_CHUNKS)))
    return sums
