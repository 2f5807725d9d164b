"""Curves in several variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Floats, Indices
from ..engine import Cloud, JointSmoother, Sums, Terms
from ..kernels import GAUSSIAN, FactorKernel, Kernel
from .curve import Curve, Stencil, Targets, unmoved
from .joint_sample import JointSample
from .joint_widening import Widening
from .sample import Factor, Sample

# 128 MB of weights.
_LARGEST_MATRIX = 2**24


@dataclass(frozen=True, eq=False)
class JointCurve(Curve[Cloud]):
    """A curve with a bandwidth for each continuous variable; targets are the rows of a matrix.

    `multiples` may widen the bandwidths at some targets.
    """

    rows: Cloud
    smoother: JointSmoother
    bandwidth: Floats
    multiples: Callable[[Floats], Floats] | None = None

    def _multiples(self, at: Floats) -> Floats | None:
        return self.multiples(at) if self.multiples else None

    def in_windows_of(self, at: Floats, some: Indices | slice = slice(None)) -> Self:
        """Return the curve for as many targets as some of `at`, near those and in their windows."""
        multiples = self._multiples(at)
        return self if multiples is None else replace(self, multiples=lambda _: multiples[some])

    def raw_sums(self, rows: Cloud, at: Floats, terms: Terms) -> Sums:
        """Return the engine's sums, before `factor`."""
        return rows.sums(self.smoother, at, self.bandwidth, terms, stretches=self._multiples(at))

    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        """Return a function that sums ``l * column`` by group, in a row for each target."""
        rows = self.with_columns(column)
        return lambda at: (
            self.factor
            * rows.spread(self.smoother, at, self.bandwidth, groups, stretches=self._multiples(at))
        )

    def transposed(self, at: Floats, loads: Floats | None, stencil: Stencil = unmoved) -> Floats:
        """Return each row's ``l`` in a stencil, summed with loads over one target a row."""
        loads = np.ones(len(at)) if loads is None else loads
        total = np.zeros(self.rows.axis.size)
        for coefs, x in stencil(at):
            stretches = self._multiples(x)
            total += self.rows.transposed(
                self.smoother, x, self.bandwidth, coefs * loads, stretches
            )
        return total * self.factor

    def covariance(self, column: Floats | None, at: Floats) -> Floats:
        """Return the sums of ``column * l(x) * l(x')`` over pairs of targets.

        If their weights would not fit in a matrix, rows are folded together with random signs.
        """
        n, most = self.rows.axis.size, max(_LARGEST_MATRIX // len(at), 4096)
        roots = np.ones(n) if column is None else np.sqrt(column.clip(0))  # a node's may dip
        if n > most:
            roots = roots * np.random.default_rng(0).choice([-1.0, 1.0], n)
        terms = self.row_weights(roots, np.arange(n) % most)(at)
        return terms @ terms.T

    def interpolated(
        self, function: Callable[[Floats], Floats], at: Targets, floors: Sequence[float]
    ) -> Floats:
        """Evaluate functions at the targets; the engine does the interpolating."""
        return function(at if isinstance(at, np.ndarray) else at.x)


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
    multiples: Callable[[Floats], Floats] | None = None

    def widened(self, sample: Sample, degree: int) -> JointWindow:
        """Return the window, made wider wherever a fit to these rows would be wild."""
        assert isinstance(sample, JointSample)
        if None not in self.factors:
            return self
        curve = self.curve(
            sample.engine_rows([sample.mass, sample.weight_power(2)], "auto"), degree
        )
        return replace(
            self, multiples=Widening(sample, curve.rows, curve.smoother, curve.bandwidth)
        )

    def bandwidths_at(self, at: Floats) -> Floats:
        """Return the bandwidths at each target, a column for each variable."""
        multiples = self.multiples(at) if self.multiples else np.ones(len(at))
        is_continuous = [factor is None for factor in self.factors]
        return self.bandwidths * np.where(is_continuous, multiples[:, None], 1)

    def curve(
        self,
        rows: Cloud,
        degree: int,
        deriv: int = 0,
        along: int = 0,
        *,
        corrected: bool = False,
        leave_out: bool = False,
        offset: float = 0.0,
        size: float = 0.0,
    ) -> JointCurve:
        """Return the local polynomial of the rows' last column, or a derivative of it."""
        widths, factors = split_variables(self.bandwidths, self.factors)
        joint = self.kernel.in_dimensions(widths.size)
        # Borrowing from other levels biases a fit by about the smoothing, so square that.
        smoother = JointSmoother(
            (self.kernel.profile,) * widths.size,
            tuple(FactorKernel.li_racine(s * s if corrected else s, f.ordered) for s, f in factors),
            joint.constant if joint.radial else 0.0,
            degree if widths.size else 0,
            deriv,
            list(self.factors[:along]).count(None),
            leave_out,
        )
        return JointCurve(rows, smoother, widths, self.multiples, offset=offset, size=size)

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
