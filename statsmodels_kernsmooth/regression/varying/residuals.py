"""Row variances for a smooth with ``by``, whose groups may be unequally noisy."""

import copy

import numpy as np
from typing_extensions import override

from ..._typing import Floats, Indices
from ...smoothing.local_polynomial import LocalFit
from ...smoothing.varying.sample import VaryingSample
from ..additive import ISOLATED_LEVERAGE, AdditiveFit
from ..residuals import Residuals

# A row of more leverage than this says next to nothing of its own variance.
_ALONE = 0.9


def residuals_of(fit: AdditiveFit, term: LocalFit) -> Residuals:
    """Return the kind of residuals that suits a smooth."""
    if not isinstance(term.sample, VaryingSample):
        return Residuals(fit, term)
    return (Unpooled if term.sample.multipliers.strata is None else WithinStrata)(fit, term)


class WithinStrata(Residuals):
    """Residuals whose only neighbours are rows with the same multipliers."""

    sample: VaryingSample

    @override
    def _around(self, rows: Indices) -> Indices:
        return np.arange(self.sample.x.size)

    @override
    def _pool(self, rows: Indices, power: float) -> list[Floats]:
        pooled = np.empty((2, rows.size))
        for stratum in self.sample.multipliers.strata or ():
            pooled[:, stratum] = super()._pool(stratum, power)
        if (is_lone := self.fit.leverage > _ALONE).any():  # a tiny stratum can fit itself
            pooled[:, is_lone] = np.maximum(pooled, super()._pool(rows, power))[:, is_lone]
        return list(pooled)

    @override
    def _from_neighbours(self) -> Floats:
        variances, part = np.empty(self.sample.x.size), copy.copy(self)
        for stratum, rows in zip(
            self.sample.multipliers.strata or (), self.sample.levels(), strict=True
        ):
            vars(part)["sample"] = rows
            variances[stratum] = Residuals._from_neighbours(part)
        return np.where(np.isnan(variances), self.scale, variances)


class Unpooled(Residuals):
    """Residuals that stand alone, as a continuous multiplier may scale their variance."""

    neighbours = 1

    @override
    def _pool(self, rows: Indices, power: float) -> list[Floats]:
        near, wide = super()._pool(rows, power)
        own = np.divide(*self.squares_and_df(rows, power))
        return [
            np.where(self.fit.leverage[rows] > ISOLATED_LEVERAGE, np.maximum(near, own), own),
            wide,
        ]
