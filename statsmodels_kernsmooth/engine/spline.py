"""Cubic smoothing splines and their marginal likelihood, in time linear in the points.

The spline is the posterior mean of a curve whose slope is a random walk (Wahba, 1978), so a Kalman
filter gives its likelihood (Wecker and Ansley, 1983), and one run each way gives its values.
"""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from .._typing import Floats
from . import native


@dataclass(frozen=True, eq=False)
class Spline:
    """Noisy values in order, and how freely the curve bends between them.

    Attributes
    ----------
    gaps : ndarray
        The distance from each point's predecessor; infinite at the first, and after a break.
    y, precisions : ndarray
        The values, and one over their variances.
    rates : ndarray
        How fast the slope's variance grows over each gap, before a scale multiplies it.
    """

    gaps: Floats
    y: Floats
    precisions: Floats
    rates: Floats

    def likelihood(self, scales: Floats) -> Floats:
        """Return, by scale, the two terms of the restricted deviance: squares and log variances."""
        return native.loops.filter_spline(
            self.gaps, self.y, self.precisions, self.rates, scales, None
        )

    def _predictions(self, scales: Floats) -> Floats:
        out = np.empty((self.y.size, 6, scales.size))
        native.loops.filter_spline(self.gaps, self.y, self.precisions, self.rates, scales, out)
        return out.transpose(1, 2, 0)

    def smooth(self, scales: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the curve, its slope and the points' leverages, with a row for each scale."""
        gaps, rates = (np.append(c[0], c[:0:-1]) for c in (self.gaps, self.rates))
        backward = Spline(gaps, self.y[::-1].copy(), self.precisions[::-1].copy(), rates)
        level, slope, a, b, c, det = self._predictions(scales)
        from_right = backward._predictions(scales)[:, :, ::-1]
        other_level, other_slope, other_a, other_b, other_c, other_det = from_right
        # Pool the two sides and the point itself; the backward slope has the opposite sign.
        level, other_level = level - self.y, other_level - self.y
        on_level = a * level + b * slope + other_a * other_level + other_b * other_slope
        on_slope = b * level + c * slope - other_b * other_level - other_c * other_slope
        det = det + other_det + a * other_c + other_a * c + 2 * b * other_b
        a, b, c = a + other_a + self.precisions, b - other_b, c + other_c
        det += self.precisions * c
        is_lone = det == 0
        det[is_lone] = 1
        return (
            self.y + (c * on_level - b * on_slope) / det,
            (a * on_slope - b * on_level) / det,
            self.precisions * c / det + is_lone,
        )


class PeriodicSpline(Spline):
    """A spline whose first gap leads round from the last point, found by repeating the points."""

    def _repeated(self, turns: int) -> Spline:
        gaps, *columns = (
            np.tile(c, turns) for c in (self.gaps, self.y, self.precisions, self.rates)
        )
        gaps[0] = np.inf
        return Spline(gaps, *columns)

    @override
    def likelihood(self, scales: Floats) -> Floats:
        # That of a second turn, given the first: each point counts once, and the seam too.
        return np.subtract(*(self._repeated(turns).likelihood(scales) for turns in (2, 1)))

    @override
    def smooth(self, scales: Floats) -> tuple[Floats, Floats, Floats]:
        middle = slice(self.y.size, 2 * self.y.size)
        values, slopes, leverages = (c[:, middle] for c in self._repeated(3).smooth(scales))
        return values, slopes, leverages
