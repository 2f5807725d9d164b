"""Dense results from sparse matrices with a short column for each of many observations.

SciPy has no product that is dense, and none that gives only a diagonal.
"""

from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._typing import Floats, Indices
from . import native
from .threads import run_chunks

# Two halves of the observations each fill a matrix of their own, if it has at most so many entries.
_MOST_DOUBLED = 2**22
_FEWEST = 2**14  # observations that repay a thread


def _columns(matrix: sparse.csc_array, part: slice) -> tuple[Indices, NDArray[np.intc], Floats]:
    starts = matrix.indptr[part.start : part.stop + 1].astype(np.intp)
    entries = slice(starts[0], starts[-1])
    return starts - starts[0], matrix.indices[entries].astype(np.intc), matrix.data[entries]


def outer_products(first: sparse.csc_array, second: sparse.csc_array) -> Floats:
    """Return ``first @ second.T``."""

    def add_up(part: slice) -> Floats:
        out = np.zeros((first.shape[0], second.shape[0]))
        native.loops.add_outer_products(*_columns(first, part), *_columns(second, part), out)
        return out

    size, n_parts = first.shape[1], 1 + (first.shape[0] * second.shape[0] <= _MOST_DOUBLED)
    return reduce(iadd, run_chunks(add_up, size, max(-(-size // n_parts), _FEWEST)))


def quadratic_forms(columns: sparse.csc_array, matrix: Floats) -> Floats:
    """Return the diagonal of ``columns.T @ matrix @ columns``, for a symmetric matrix."""
    out, matrix = np.empty(columns.shape[1]), np.ascontiguousarray(matrix)
    run_chunks(
        lambda part: native.loops.quadratic_forms(*_columns(columns, part), matrix, out[part]),
        out.size,
        4 * _FEWEST,
    )
    return out
