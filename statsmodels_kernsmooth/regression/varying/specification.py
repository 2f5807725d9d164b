"""Tests of the form of varying coefficients, and of the curves of a factor's levels.

The scores are the null's residuals times a multiplier. Regression splines, whose knots do not
depend on y, stand in for the curves that the null leaves free.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import interpolate
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats
from ...inference.hypotheses import Outcome, any_of
from ...smoothing.regressors import Regressors
from ...smoothing.sample import Sample
from ...smoothing.varying.sample import VaryingSample
from ..additive import AdditiveFit
from ..polynomials import Polynomials, Projection
from ..specification import SmoothTests

# The degree of a curve that is zero.
ZERO = -1
# A free curve has about the cube root of the rows as pieces, within these limits.
_PIECES = (2, 20)


class VaryingTests(SmoothTests):
    """Tests of a smooth that has multipliers, as a whole or of one of its curves."""

    sample: VaryingSample

    @cached_property
    def _spline(self) -> Regressors:
        """Cubic B-splines with knots at quantiles of x."""
        sample, (low, high) = self.sample, self.sample.axis.limits
        count = int(np.clip(np.cbrt(sample.effective_size), *_PIECES))
        knots = np.unique(sample.quantile(np.linspace(0, 1, count + 1)[1:-1]))
        knots = np.pad(np.r_[low, knots[(knots > low) & (knots < high)], high], 3, "edge")
        if low == high:
            return Regressors(np.ones((1, sample.x.size)))
        return Regressors(interpolate.BSpline.design_matrix(sample.x, knots, 3).T)

    @cached_property
    def _line(self) -> Floats:
        """One, and x standardised."""
        return np.vstack(
            [np.ones(self.sample.x.size), Polynomials(self.sample.plain(None), 1).at_rows]
        )

    def _free(self, but: int | None = None) -> list[Regressors]:
        """Return regressors for the baseline, and for all coefficients but one, if any."""
        z = self.sample.multipliers.columns[1:]
        others = z[:0] if but is None else np.delete(z, but, axis=0)
        return [self._spline, *map(self._spline.scaled, others)]

    @cached_property
    def _loadings(self) -> list[Floats]:
        """What the baseline and the other coefficients cannot explain of each multiplier."""
        z, is_split = self.sample.multipliers.columns[1:], self.sample.multipliers.is_split
        return [
            Projection(self.sample, *self._free(None if is_split else k)).residuals(column)
            for k, column in enumerate(z)
        ]

    def _indicator(self, level: int) -> Floats:
        columns = self.sample.multipliers.columns
        return columns[level] if level else 1 - columns[1:].sum(axis=0)

    @property
    @override
    def loadings(self) -> list[Floats | None]:
        if self.sample.multipliers.is_split:
            return [self._indicator(k) for k in range(len(self.sample.multipliers.columns))]
        return [None, *self._loadings]

    def curve(self, place: int, degree: int, reps: int, rng: np.random.Generator) -> Outcome:
        """Test that one coefficient, or one level's curve, is a polynomial or `ZERO`."""
        powers, multipliers = self._line[: degree + 1], self.sample.multipliers
        if not multipliers.is_split:
            own = powers * multipliers.columns[1 + place]
            return self.null(
                [self._line[:1], own, *self._free(place)], [self._loadings[place]], reps, rng
            )
        # The other levels only inform the linear terms, so their fitted curves can serve.
        inside, term = self._indicator(place), self.fit.smooths[self.number]
        others = np.vstack([self._line[1:], term.fitted - term.mean]) * (1 - inside)
        return self.null([self._line[:1], powers * inside, others], [inside], reps, rng)

    def no_effect(self, places: list[int], reps: int, rng: np.random.Generator) -> Outcome:
        """Test that some multipliers change nothing."""
        if self.sample.multipliers.is_split and places:
            loadings = [self._loadings[k] for k in places]
            return self.null([self._line[:1], *self._free()], loadings, reps, rng)
        outcomes = [self.curve(place, ZERO, reps, rng) for place in places]
        return any_of(outcomes or [Outcome(0.0, 1.0)])

    @override
    def polynomial(
        self, degree: int, reps: int, rng: np.random.Generator, *, may_jump: bool = True
    ) -> Outcome:
        columns = self.sample.multipliers.columns
        if self.sample.multipliers.is_split:
            return any_of([self.curve(k, degree, reps, rng) for k in range(len(columns))])
        return self.null([self._line[: degree + 1] * z for z in columns], self.loadings, reps, rng)


def tests_of(
    fit: AdditiveFit, number: int, relinearise: Callable[[Floats], Sample] | None = None
) -> SmoothTests:
    """Return the kind of tests that suits a smooth."""
    is_varying = isinstance(fit.smooths[number].sample, VaryingSample)
    return (VaryingTests if is_varying else SmoothTests)(fit, number, relinearise)
