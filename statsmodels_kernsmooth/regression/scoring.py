"""Local scoring: least squares on a working response, repeated until it settles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from .._caching import cached_property
from .._typing import Floats
from ..smoothing.choice import Choice, Request
from ..smoothing.sample import product
from .linearised import LinearisedEstimation, Working
from .selection import are_settled, choose, polynomial_start

# Shares of a typical step, in root mean square: for a fit, and for a start or a choice of windows.
PRECISE, ROUGH = 1e-8, 1e-2
# A coefficient that separates the classes gains one unit of the link a step, out of some twenty.
_MOST_STEPS = 60
# No row moves further than this many typical steps at once, as a start far from it would overshoot.
_LONGEST_STEP = 3.0
# Steps are halved from when one takes back this share of the last.
_SWING = 0.5
# They double again, up to whole ones, while each repeats this share of the last.
_CREEP = 0.75


@dataclass(frozen=True, eq=False)
class Scored:
    """Where scoring ended: the sum of the terms, and the working response that it fits."""

    predictor: Floats
    working: Working
    converged: bool
    steps: int


class ScoredEstimation(LinearisedEstimation):
    """A fit whose terms come from local scoring (Hastie and Tibshirani, 1990)."""

    tolerance: ClassVar[float] = PRECISE

    @property
    def start(self) -> Floats:
        """A first guess at the sum of the terms."""
        raise NotImplementedError

    @property
    def unit(self) -> float:
        """A typical step of that sum."""
        raise NotImplementedError

    def resolution(self, working: Working) -> float:
        """Return the size against which a step counts as small."""
        return self.unit

    def lineariser(self) -> Callable[[Floats], Working]:
        """Return what does `linearise` for one run of steps, which it may learn from."""
        return self.linearise

    def score(self, fit: Callable[[Working], Floats], start: Floats, tolerance: float) -> Scored:
        """Repeat a least-squares fit."""
        linearise, predictor = self.lineariser(), start
        size, steps, share, change = np.inf, 0, 1.0, np.zeros(start.size)
        last_square = 0.0
        while size > tolerance and steps < _MOST_STEPS:
            working, last = linearise(predictor), change
            change = np.nan_to_num(fit(working) - predictor) / self.unit
            weights = product(self.samples[0].mass, working.factors)
            square, turn = (np.average(change * c, weights=weights) for c in (change, last))
            # A step that undoes most of the last one swings about the solution.
            share /= 2 if turn < -_SWING * last_square else 1
            # One that repeats most of it creeps, so that longer steps are safe again.
            share = min(2 * share, 1) if turn > _CREEP * last_square else share
            size, last_square = np.sqrt(square) * self.unit / self.resolution(working), square
            predictor = predictor + share * self.unit * change.clip(-_LONGEST_STEP, _LONGEST_STEP)
            steps += 1
        return Scored(predictor, working, bool(size <= ROUGH), steps)

    def _smoothed(self, working: Working) -> Floats:
        return self.least_squares(working).fitted

    def _flexible(self, working: Working) -> Floats:
        return working.y - polynomial_start(self, [working.on(s) for s in self.samples])[1]

    @cached_property
    def scored(self) -> Scored:
        """The solution."""
        return self.score(self._smoothed, self.start, self.tolerance)

    @property
    @override
    def convergence(self) -> tuple[bool, int]:
        if self.optimum:
            return True, 0
        return self.scored.converged and self.fit.is_stable, self.scored.steps

    @override
    def choices_for(self, requests: Sequence[Request]) -> list[Choice]:
        """Choose windows at a parametric start, and once more at the fit in those windows."""
        if are_settled(self, requests):
            return choose(self, requests, self.samples)

        def at(scored: Scored) -> list[Choice]:
            return choose(self, requests, [scored.working.on(s) for s in self.samples])

        parametric = self.score(self._flexible, self.start, ROUGH)
        first = self.with_choices(at(parametric))
        return at(first.score(first._smoothed, parametric.predictor, ROUGH))
