"""The check loss, smoothed to suit the residuals of a fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from .._typing import Floats
from ..regression.linearised import Working
from ..smoothing.sample import Sample, product

Smoothing = tuple[float, float]
# The loss is smoothed over the first number times q (1 - q) / density / n^(1/3), and at most the
# second. The light pair keeps a fit within about a fifth of a standard error of the unsmoothed one.
# The heavy pair, for default windows, lowers the error on real designs by 15%; more adds little.
LIGHT, HEAVY = (0.8, 0.1), (4.0, 0.6)
# On a tied y the density is infinite. In least squares, no row's counts as more than this many
# times the usual one, or a stretch of zeros would hold the curve beside it at zero too.
_DENSEST = 10.0
# There the scale is at least this share of the sparsity, which keeps the curvature near the weight.
_TIED_SHARE = 1 / 16
# The level is set by the mean of the residuals' quantiles within this many standard errors of q,
# which a gap between two rows cannot throw off.
_REACH = 3.0


def check_loss(residuals: Floats, q: float) -> Floats:
    """Return the loss of Koenker and Bassett (1978)."""
    return residuals * (q - (residuals < 0))


@dataclass(frozen=True, eq=False)
class SmoothedLoss:
    """The check loss at some `level`, convolved with a logistic of each row's own scale.

    Heavy smoothing would push a curve outwards, most where y is skewed. Its level is therefore the
    one at which a share q of the rows lies below.

    Attributes
    ----------
    sparsities, floor
        One over the density at the quantile, and the least that least squares takes that to be.
    share : float
        A row's scale over its sparsity.
    """

    q: float
    level: float
    share: float
    sparsities: Floats
    floor: float

    @classmethod
    def suiting(
        cls,
        q: float,
        smoothing: Smoothing,
        rows: Sample,
        residuals: Floats,
        sparsities: Floats,
    ) -> SmoothedLoss:
        """Return the loss for residuals that have these sparsities."""
        share = min(smoothing[0] * rows.effective_size ** (-1 / 3), smoothing[1]) * q * (1 - q)
        floor = rows.mean(np.sqrt(sparsities)) ** 2 / _DENSEST
        if smoothing == LIGHT:
            return cls(q, q, share, sparsities, floor)
        # Where the curve rests on a tied value, any level near q would hold it there.
        is_spread = sparsities >= floor
        weights = rows.weights if is_spread.all() else product(rows.weights, is_spread + 1e-12)
        scaled = Sample(residuals / (share * sparsities), weights=weights, counts=rows.counts)
        reach = min(_REACH * np.sqrt(q * (1 - q) / rows.effective_size), 0.7 * min(q, 1 - q))
        below = special.expit(scaled.quantile(q + reach * np.linspace(-1, 1, 7)).mean() - scaled.x)
        level = float(np.clip(scaled.mean(below), q / 2, (1 + q) / 2))
        return cls(q, level, share, sparsities, floor)

    @property
    def meets_ties(self) -> bool:
        """Whether the curve rests on a tied value somewhere."""
        return bool(self.sparsities.min() < self.floor)

    def working(self, y: Floats, predictor: Floats) -> Working:
        """Return the working response at a fit."""
        sparsities = self.sparsities.clip(self.floor)
        # On a tied value, a sharper loss than this would make each step overshoot.
        scales = np.where(self.sparsities < self.floor, max(self.share, _TIED_SHARE), self.share)
        scores = self.level - special.expit((predictor - y) / (scales * sparsities))
        density = 1 / sparsities
        return Working(predictor + scores * sparsities, density, density**2 / (self.q - self.q**2))
