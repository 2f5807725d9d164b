"""Residuals from each row's nearest neighbours in x (Abadie and Imbens, 2006)."""

from functools import reduce

import numpy as np

from .._typing import Floats
from ..engine import Axis, Points, by_chunks

# Each y is compared with this many neighbours: few, so that the curve is nearly flat among them.
MATCHES = 3
# Distances within this factor are equal but for rounding, as they are on a grid of decimals.
_EQUALLY_NEAR = 1 + 1e-9


def _radii(x: Floats) -> Floats:
    """Return how far the last of the matches lies from each sorted row, ties included."""
    padded, size = np.pad(x, MATCHES, constant_values=(-np.inf, np.inf)), x.size
    # The row and its matches form a run, which starts at one of these offsets.
    runs = (
        np.maximum(x - padded[start : start + size], padded[start + MATCHES :][:size] - x)
        for start in range(MATCHES + 1)
    )
    return reduce(np.minimum, runs) * _EQUALLY_NEAR


def _within(x: Floats, radii: Floats, columns: Floats) -> Floats:
    """Add up the columns over the distinct values within each one's radius."""
    totals = columns.copy()
    for step in range(1, MATCHES + 1):
        gaps = x[step:] - x[:-step]
        totals[:, step:] += columns[:, :-step] * (gaps <= radii[step:])
        totals[:, :-step] += columns[:, step:] * (gaps <= radii[:-step])
    return totals


def _residuals(y: Floats, count: Floats, total: Floats) -> Floats:
    """Compare y with the others of `count` rows that sum to `total`, at the scale of one error."""
    with np.errstate(invalid="ignore"):
        return (count * y - total) / np.sqrt(count * (count - 1))


def neighbour_residuals(x: Floats, y: Floats, counts: Floats | None = None) -> Floats:
    """Return residuals whose squares estimate the error variances of rows that are sorted by x.

    Every row as near as the last match is a match too. A row that is alone gets NaN.
    """
    if counts is None and np.all(x[1:] > x[:-1]):

        def untied(part: slice) -> Floats:
            start, stop, _ = part.indices(x.size)
            near = slice(max(start - MATCHES, 0), stop + MATCHES)
            columns = np.array([np.ones_like(y[near]), y[near]])
            found = _residuals(y[near], *_within(x[near], _radii(x[near]), columns))
            return found[start - near.start : stop - near.start]

        return by_chunks(untied, x.size)
    columns = [None, counts, y if counts is None else y * counts]
    values = Points.from_rows(Axis(x), columns, slice(None)).merge_ties()
    copies = np.minimum(values.columns[1], MATCHES + 1).astype(np.intp)
    radii = _radii(np.repeat(values.x, copies))[np.cumsum(copies) - 1]
    totals = _within(values.x, radii, values.columns[1:])
    return _residuals(y, *np.repeat(totals, values.columns[0].astype(np.intp), axis=1))
