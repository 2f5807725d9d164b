"""Polynomials in cells that cover all rows, for smooth functions at rows that are not at hand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial
from scipy import linalg, sparse

from .._typing import Floats, Indices
from . import native
from .interpolation import COEFFICIENTS
from .points import NODES

# Polynomials of this many terms, in cells of this many bandwidths, give a variance to 1e-8.
TERMS, _WIDTH = NODES, 0.75
# A cell's points do not tell a power of which the lower ones leave less than this share.
_LEAST_SHARE = 1e-7


@dataclass(frozen=True, eq=False)
class Basis:
    """Powers of an offset, which runs from -1 at each of the sorted `lows` to 1 at its `highs`."""

    lows: Floats
    highs: Floats

    @classmethod
    def covering(cls, starts: Floats, step: float, bandwidths: Floats, sides: Indices) -> Basis:
        """Cover stretches of length `step` from sorted `starts`, none across a change of side."""
        gaps = np.diff(starts) / (_WIDTH * np.minimum(bandwidths[1:], bandwidths[:-1]))
        cells = np.floor(np.cumsum(np.where(np.diff(sides), 1, gaps.clip(max=1))))
        is_new = np.diff(cells, prepend=0) > 0
        lasts = starts[np.append(is_new, True)]
        highs = np.maximum(lasts + step, np.nextafter(lasts, np.inf))
        return cls(starts[np.append(True, is_new)], highs)

    def __len__(self) -> int:
        return self.lows.size * TERMS

    @property
    def probes(self) -> Floats:
        """Sorted positions, two in each cell."""
        return (self.lows[:, None] + np.outer(self.highs - self.lows, [0.25, 0.75])).ravel()

    @property
    def _cells(self) -> native.loops.Cells:
        return native.loops.Cells(np.append(self.lows, self.highs[-1]), False, self.highs)

    def _locate(self, x: Floats) -> tuple[Indices, Floats]:
        cells = (np.searchsorted(self.lows, x, side="right") - 1).clip(0)
        offsets = 2 * (x - self.lows[cells]) / (self.highs - self.lows)[cells] - 1
        return cells, polynomial.polyvander(offsets, TERMS - 1)

    def _matrix(self, cells: Indices, values: Floats) -> sparse.csr_array:
        columns = cells[:, None] * TERMS + np.arange(TERMS)
        parts = values.ravel(), columns.ravel(), np.arange(cells.size + 1) * TERMS
        return sparse.csr_array(parts, (cells.size, len(self)))

    def __call__(self, x: Floats) -> sparse.csr_array:
        """Return a row with the functions' values at each position."""
        return self._matrix(*self._locate(x))

    def fitting(self, x: Floats, mass: Floats) -> sparse.csr_array:
        """Return the matrix that turns a row of values at the positions into coefficients."""
        cells, values = self._locate(x)
        order, roots = np.argsort(cells, kind="stable"), np.sqrt(mass)
        for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
            scaled = roots[rows, None]
            q, r = np.linalg.qr(values[rows] * scaled)
            sizes = np.abs(np.diag(r))
            rank = np.logical_and.accumulate(sizes > _LEAST_SHARE * sizes[0]).sum()
            solved = linalg.solve_triangular(r[:rank, :rank], q.T[:rank], check_finite=False)
            values[rows] = 0
            values[rows, :rank] = solved.T * scaled
        return self._matrix(cells, values)

    def evaluate(self, coefs: Floats, x: Floats) -> Floats:
        """Return a row for each row of coefficients, with that function at the positions."""
        by_cell = coefs.reshape(len(coefs), -1, TERMS).swapaxes(0, 1)
        padded = np.pad(by_cell, [(1, 1), (0, 0), (0, COEFFICIENTS - TERMS)])
        out = np.empty((len(coefs), x.size))
        self._cells.interpolate(x, np.ascontiguousarray(padded), out)
        return out

    def add_by_group(
        self, x: Floats, groups: Indices, first: Floats, second: Floats, out: Floats
    ) -> None:
        """Add each function times one column, and then times another, to the groups' rows."""
        self._cells.add_by_group(x, groups, first, second, out.reshape(len(out), 2, -1, TERMS))
