"""Fit terms to each other's partial residuals. GMRES finds the fixed point."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse import linalg

from .._typing import Floats
from .terms import Term

# Shares of the norm of y. The first is about the accuracy of a smooth. A row that is isolated in
# two variables at once can stall the last digits harmlessly, so the second counts as converged too.
_TOLERANCE, _STALLED_TOLERANCE = 1e-9, 1e-5
# GMRES holds a copy of all parts for each sweep between restarts.
_RESTART, _MOST_RESTARTS = 15, 10


def _sweep(terms: Sequence[Term], y: Floats | float, later: Floats) -> Floats:
    """Refit each term in turn, and return the parts after the first, as `later` has them."""
    later, rest = later.copy(), y - later.sum(axis=0)
    rest -= terms[0].smooth(rest, rest)
    for term, part in zip(terms[1:], later, strict=True):
        rest += part
        part[:] = term.smooth(rest, part)
        rest -= part
    return later


def backfit(terms: Sequence[Term], y: Floats) -> tuple[Floats, bool, int]:
    """Return each term's part of a centred y, whether they converged, and the sweeps taken.

    The first term is a smooth. It does not depend on its last part, so GMRES need not hold that.
    """
    shape, sweeps = (len(terms) - 1, y.size), itertools.count()

    def apply(flat: Floats) -> Floats:
        next(sweeps)
        swept = _sweep(terms, 0.0, flat.reshape(shape)).ravel()
        return np.subtract(flat, swept, out=swept)

    start, norm = _sweep(terms, y, np.zeros(shape)).ravel(), float(np.linalg.norm(y))
    operator = linalg.LinearOperator((start.size, start.size), apply, dtype=float)
    caps = {"restart": _RESTART, "maxiter": _MOST_RESTARTS}
    later, failure = linalg.gmres(operator, start, rtol=0, atol=_TOLERANCE * norm + 1e-300, **caps)
    converged = not failure or np.linalg.norm(apply(later) - start) < _STALLED_TOLERANCE * norm
    rest = y - later.reshape(shape).sum(axis=0)
    return (
        np.vstack([terms[0].smooth(rest, rest), later.reshape(shape)]),
        bool(converged),
        next(sweeps),
    )
