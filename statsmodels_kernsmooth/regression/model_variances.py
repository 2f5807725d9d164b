"""Row variances from a model, times a dispersion that may change along the smooth."""

from __future__ import annotations

import numpy as np
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats
from ..inference.bins import quantile_bins
from ..smoothing.local_polynomial import LocalFit
from ..smoothing.sample import Sample, product
from ..smoothing.varying.sample import VaryingSample
from .additive import AdditiveFit
from .local_variance import GRID_STEPS, by_grid
from .residuals import Residuals, Shape

# The dispersion pools about this many events, in no more than so many bins.
_POOLED_EVENTS, DISPERSION_BINS = 40, 128


class ModelVariances(Residuals):
    """The errors of a working response whose precisions are known but for a dispersion.

    Neighbours' residuals alone would not do: they all vanish in a stretch without events.

    Parameters
    ----------
    nominal : float
        The dispersion that the model itself implies.
    events : ndarray or None
        How much each row tells of the dispersion, up to one; None if it must be `nominal`.
    shape : Shape
        What the limits are to allow for.
    """

    def __init__(
        self, nominal: float, events: Floats | None, shape: Shape, fit: AdditiveFit, term: LocalFit
    ) -> None:
        super().__init__(fit, term)
        assert self.sample.precisions is not None
        self._shape = shape
        self.nominal, self.events, self.precisions = nominal, events, self.sample.precisions

    @override
    def variances(self, cov_type: str) -> Floats:
        if cov_type == "nonrobust":
            return self.nominal / self.precisions
        return super().variances(cov_type)

    @override
    def unpooled(self) -> Floats:
        # Where the model's variance must hold, the squares of a few events would only add noise.
        return self.variances("nonrobust" if self.events is None else "HC3")

    @cached_property
    @override
    def _pooled(self) -> tuple[Floats, Shape]:
        if self.events is None:
            return self.variances("nonrobust"), self._shape
        sample = self.sample
        bins = quantile_bins(
            sample if sample.x.ndim == 1 else Sample(self.term.fitted), DISPERSION_BINS
        )
        squares, df = self.squares_and_df(slice(None), 2)
        columns = [
            np.bincount(bins, sample.weighted(c, 2)) for c in (squares, df / self.precisions)
        ]
        events = np.bincount(bins, product(self.events, sample.counts))
        steps = np.minimum(events * np.sqrt(2 * np.pi) / _POOLED_EVENTS, 3) * GRID_STEPS
        places = np.cumsum(steps) - steps / 2
        observed, expected = by_grid(places)(columns)
        dispersion = (observed / expected.clip(1e-300))[places.round().astype(np.intp)]
        variances = dispersion[bins] / self.precisions
        strata = sample.multipliers.strata if isinstance(sample, VaryingSample) else None
        for rows in strata or ():  # groups that a coefficient compares may differ in dispersion
            seen, due = (sample.weighted(c, 2)[rows].sum() for c in (squares, df * variances))
            count = np.sum(
                self.events[rows] * (1 if sample.counts is None else sample.counts[rows])
            )
            variances[rows] *= 1 + (seen / max(due, 1e-300) - 1) * min(count / _POOLED_EVENTS, 1)
        return variances, self._shape
