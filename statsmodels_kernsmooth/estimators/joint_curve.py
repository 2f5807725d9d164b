"""Curves in several variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Floats, Indices
from ..engine import Cloud, JointSmoother, Space, Sums, Terms
from ..kernels import GAUSSIAN, FactorKernel, Kernel
from .curve import Curve, Stencil, unmoved
from .sample import Factor

_LARGEST_MATRIX = 2**24


@dataclass(frozen=True, eq=False)
class JointCurve(Curve):
    """A curve with a bandwidth for each continuous variable; targets are the rows of a matrix."""

    rows: Cloud
    smoother: JointSmoother
    bandwidth: Floats

    def raw_sums(self, rows: Cloud, at: Floats, terms: Terms) -> Sums:
        """Return the engine's sums, before `factor`."""
        return rows.sums(self.smoother, at, self.bandwidth, terms)

    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        """Return a function that sums ``l * column`` by group, in a row for each target."""
        rows = self.with_columns(column)
        return lambda at: rows.spread(self.smoother, at, self.bandwidth, groups) * self.factor

    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        """Return each row's ``l`` in a stencil, summed with loads over one target a row."""
        loads = np.ones(len(at)) if loads is None else loads
        parts = [
            self.rows.transposed(self.smoother, x, self.bandwidth, c * loads)
            for c, x in stencil(at)
        ]
        return np.sum(parts, axis=0) * self.factor

    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        """Return the sums of ``column * l(x) * l(x')`` over pairs of targets.

        If their weights would not fit in a matrix, rows are folded together with random signs.
        """
        n, most = self.rows.axis.size, max(_LARGEST_MATRIX // len(at), 4096)
        roots = np.ones(n) if column is None else np.sqrt(column)
        if n > most:
            roots = roots * np.random.default_rng(0).choice([-1.0, 1.0], n)
        terms = self.row_weights(roots, np.arange(n) % most)(at)
        return terms @ terms.T

    def interpolated(
        self, function: Callable[[Floats], Floats], at: Floats | Space, floors: Sequence[float]
    ) -> Floats:
        """Evaluate functions at the targets; the engine's FFT path does the interpolating."""
        return function(at.x if isinstance(at, Space) else at)


def split_variables(
    bandwidths: Floats, factors: Sequence[Factor | None]
) -> tuple[Floats, list[tuple[float, Factor]]]:
    """Return the continuous variables' bandwidths, and each factor with its smoothing."""
    pairs = list(zip(bandwidths, factors, strict=True))
    return np.array([h for h, f in pairs if f is None]), [
        (float(h), f) for h, f in pairs if f is not None
    ]


@dataclass(frozen=True, eq=False)
class JointWindow:
    """The kernel and bandwidths of a local fit in several variables."""

    kernel: Kernel
    bandwidths: Floats
    factors: Sequence[Factor | None]

    def curve(
        self,
        rows: Cloud,
        degree: int,
        deriv: int = 0,
        along: int = 0,
        *,
        corrected: bool = False,
        leave_out: bool = False,
        **scaling: Any,
    ) -> JointCurve:
        """Return the local polynomial of the rows' last column, or a derivative of it."""
        widths, factors = split_variables(self.bandwidths, self.factors)
        joint = self.kernel.in_dimensions(widths.size)
        # Borrowing from other levels biases a fit by about the smoothing, so square that.
        smoother = JointSmoother(
            (self.kernel.profile,) * widths.size,
            tuple(FactorKernel.li_racine(s ** (1 + corrected), f.ordered) for s, f in factors),
            joint.constant * joint.radial,
            degree if widths.size else 0,
            deriv,
            list(self.factors[:along]).count(None),
            leave_out,
        )
        return JointCurve(rows, smoother, widths, **scaling)

    def length(self, along: int) -> float:
        """Return the standard deviation of the kernel along a variable."""
        return float(self.bandwidths[along]) * self.kernel.moment(2) ** 0.5

    def neighbourhood(self, rows: Cloud, reach: float) -> JointCurve:
        """Return Gaussian weights, `reach` times as wide, that fall from one at each target."""
        widths, factors = split_variables(self.bandwidths, self.factors)
        kernels = tuple(FactorKernel.li_racine(s, f.ordered) for s, f in factors)
        smoother = JointSmoother((GAUSSIAN.profile,) * widths.size, kernels)
        curve = JointCurve(rows, smoother, widths * reach * self.kernel.moment(2) ** 0.5)
        return replace(curve, factor=1 / smoother.peak)
