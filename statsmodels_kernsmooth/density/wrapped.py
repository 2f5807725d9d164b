"""The density of a periodic variable: each row's bump is wrapped round the circle."""

from collections.abc import Iterator

import numpy as np
from typing_extensions import override

from .._typing import Floats, Mask
from ..engine import MASS, Axis, Rows, Stretch, copy_offsets, wrapped, wrapped_kernel
from ..kernels import Kernel
from ..smoothing.axis_curve import AxisCurve
from ..smoothing.periodic_sample import PeriodicSample
from .estimator import CDF, DensityFit, Piece, SummedCurve, with_exact_ends

# A bump that laps the circle spans half of these even steps, enough to integrate its square.
_STEPS = 1024


class WrappedFit(DensityFit):
    """The kernel sum over all copies of the rows. Its cdf runs over the period from zero."""

    def __init__(
        self,
        sample: PeriodicSample,
        kernel: Kernel,
        bandwidth: float,
        stretch: Stretch | None,
        algorithm: str,
    ) -> None:
        super().__init__(sample, kernel, bandwidth, (0.0, sample.period), stretch, algorithm)
        self.period = sample.period
        self._line = Rows(Axis(sample.x), self.rows.columns, algorithm, stretch)

    @property
    @override
    def _cdf_rows(self) -> Rows:
        return self._line

    @override
    def is_outside(self, at: Floats) -> Mask:
        return np.zeros(at.size, dtype=bool)

    def phase(self, at: Floats) -> Floats:
        """Return where the cdf is taken: within the period, whose end is not its start."""
        return np.where(at == self.period, at, wrapped(at, self.period))

    @override
    def curve(self, deriv: int = 0, along: int = 0, *, corrected: bool = False) -> AxisCurve:
        plain = super().curve(deriv, corrected=corrected)
        if deriv != CDF or corrected:
            return plain

        def pieces(at: Floats) -> Iterator[Piece]:
            for offset in copy_offsets(self.reach, self.period):
                yield slice(None), at + offset, plain, 1
                yield slice(None), np.full(at.size, offset), plain, -1

        return SummedCurve(**vars(plain), pieces=pieces)

    @override
    def cdf(self, at: Floats, side: int = 1) -> Floats:
        plain, offsets = self._mass_beyond(side), copy_offsets(self.reach, self.period)
        start, at = self.bounds[::side][0], self.phase(at)

        def mass(x: Floats) -> Floats:
            ends = np.add.outer(offsets, np.append(x, start))
            totals = plain.sums(plain.rows, ends.ravel(), [(MASS, 1)]).reshape(ends.shape)
            return (totals[:, :-1] - totals[:, -1:]).sum(axis=0)[None]

        values = with_exact_ends(
            plain.interpolated(mass, at, [1.0])[0], at, np.array([self.bounds]), side
        )
        return values if self.kernel.signed else values.clip(0, 1)

    @override
    def roughness(self, at: Floats, deriv: int, along: int = 0) -> Floats:
        if 2 * self.reach < self.period:
            return super().roughness(at, deriv)
        profile = self.curve(deriv, corrected=True).smoother.profile
        x = self.period * ((np.arange(_STEPS) + 0.5) / _STEPS - 0.5)
        bump = wrapped_kernel(profile, x, self.bandwidth, self.period) / self.bandwidth ** (
            1 + deriv
        )
        return np.full(at.size, self.period * np.mean(bump**2))

    @override
    def _own_share(self, at: Floats) -> Floats:
        profile = self.kernel.profile
        copies = wrapped_kernel(profile, 0.0, self.local_bandwidth(at), self.period)
        return super()._own_share(at) * copies / profile.peak

    @override
    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        return wrapped(super().draw(size, rng), self.period)
