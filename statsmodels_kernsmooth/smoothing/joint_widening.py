"""Wider windows in several variables, wherever a fit would be wild."""

import numpy as np

from .._caching import cached_property
from .._typing import Floats, Indices
from ..engine import MASS, VALUES, Cloud, JointSmoother, Space, without_gaps
from ..engine.recent import Recent
from ..engine.space import distinct_rows
from .joint_sample import JointSample
from .windows import MOST_LEVERAGE, noise_of, widen

# An average contrast needs the rows, and the rows at each of two levels.
_KEPT_TARGET_SETS = 3
# From this many rows, a search sees cells of this many bandwidths with this many rows as one point.
# Wild targets lie far from those, so their multiples change by well under 1%.
_MANY_ROWS, _CELL, _CROWD = 100_000, 0.5, 4


class Widening:
    """The multiple of a fit's bandwidths at which it is less noisy than one row.

    The `rows` hold the mass, and the mass times the weight.
    """

    def __init__(
        self, sample: JointSample, rows: Cloud, smoother: JointSmoother, bandwidths: Floats
    ) -> None:
        self.rows, self.smoother, self.bandwidths = rows, smoother, bandwidths
        self.heaviest = 1.0 if sample.weights is None else float(sample.weights.max())
        self.is_continuous, self._recent = sample.is_continuous, Recent[Floats](_KEPT_TARGET_SETS)

    @cached_property
    def _searched(self) -> Cloud:
        """The rows; if they are many, with those of each crowded cell merged at their mean."""
        space = self.rows.axis
        if space.size < _MANY_ROWS or not self.smoother.is_gaussian or space.merged:
            return self.rows
        cells = space.x.copy()
        offsets = cells[:, self.is_continuous] - space.limits[0]
        cells[:, self.is_continuous] = offsets // (_CELL * self.bandwidths)
        codes = distinct_rows(cells)[1]
        is_alone = np.bincount(codes)[codes] < _CROWD
        codes[is_alone] = codes.max() + 1 + np.arange(np.count_nonzero(is_alone))
        codes, mass = without_gaps(codes), self.rows.columns[MASS]
        columns = [np.bincount(codes, column) * 1.0 for column in self.rows.columns]
        x = np.empty((columns[MASS].size, cells.shape[1]))
        x[codes] = space.x
        gaps = (space.x - x[codes]).T * (1 if mass is None else mass)
        x += np.transpose([np.bincount(codes, row) / columns[MASS] for row in gaps])
        return Cloud(Space(x, list(~self.is_continuous)), columns)

    def _noise(self, at: Floats, multiples: Floats) -> Floats:
        terms = [(VALUES, 2)]
        sums = self._searched.sums(self.smoother, at, self.bandwidths, terms, stretches=multiples)
        return noise_of(sums, 0)

    def _around_crossing(self, at: Floats, ladders: Floats) -> Floats:
        """Return the noise on each target's ladder of multiples, next to where it becomes tame.

        Noise falls as a window widens, so the other rungs count as wild below and as silent above.
        The rungs tried lie low, because a wide window holds many rows.
        """
        rungs = np.arange(len(ladders))[:, None]
        noise = np.full(ladders.shape, np.nan)
        wild, tame = np.full(len(at), -1), np.full(len(at), len(ladders))
        is_narrow = ladders[-1] < 2 * ladders[0]
        while (left := np.flatnonzero(tame - wild > 1)).size:
            middle, above = (wild + tame) // 2, np.minimum(np.maximum(wild + 1, 1), tame - 1)
            tried = np.where(is_narrow, middle, above)[left]
            noise[tried, left] = found = self._noise(at[left], ladders[tried, left])
            is_tame = found <= MOST_LEVERAGE
            tame[left[is_tame]], wild[left[~is_tame]] = tried[is_tame], tried[~is_tame]
        return np.where(np.isnan(noise), np.where(rungs < tame, np.inf, 0.0), noise)

    def _find(self, at: Floats) -> Floats:
        multiples = np.ones(len(at))
        # Leverage bounds the sum of squared weights, and comes with the fit's own moments.
        bounds = noise_of(self.rows.sums(self.smoother, at, self.bandwidths, []), 0)
        wild = np.flatnonzero(bounds * self.heaviest > MOST_LEVERAGE)
        if wild.size == 0:
            return multiples
        x, codes = distinct_rows(at[wild])

        def leverages(_: Indices, trials: Floats) -> Floats:
            return self._around_crossing(x, trials.reshape(-1, len(x))).ravel()

        limits = self.rows.axis.limits
        reach = np.abs(x[:, None, self.is_continuous] - limits).max(axis=1)
        widest = (np.maximum(reach, limits[1] - limits[0]) / self.bandwidths).max(axis=1)
        found = widen(leverages, 2 * widest, is_abrupt=not self.smoother.is_gaussian)
        multiples[wild] = found[codes]
        return multiples

    def __call__(self, at: Floats) -> Floats:
        """Return the multiple at each target."""
        return self._recent.get(None, at, lambda: self._find(at))
