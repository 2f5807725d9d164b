"""The summands of a regression. `RegressionEstimation.terms` lists those of a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from ..._typing import Floats, Mask
from ...smoothing.regressors import Regressors


@dataclass(frozen=True)
class Positions:
    """Where to evaluate a model. A term whose inputs are not given is held at its mean."""

    values: Mapping[str, Floats]  # the inputs that are given
    smooths: Sequence[Floats | None]  # each smooth's targets
    linear: Regressors | None = None  # departures of the linear columns from their means
    # The variance that the level takes from averaging over sampled units, and how many those are.
    unit_variance: tuple[float, float] | None = None
    # Whether the targets ask for a difference between fits, in which the level of y cancels.
    is_contrast: bool = False

    @property
    def size(self) -> int:
        """The number of positions."""
        return next(len(at) for at in self.smooths if at is not None)

    def take(self, rows: Mask) -> Positions:
        """Return some of the positions."""
        values = {key: column[rows] for key, column in self.values.items()}
        smooths = [None if at is None else at[rows] for at in self.smooths]
        linear = None if self.linear is None else self.linear.take(rows)
        return replace(self, values=values, smooths=smooths, linear=linear)


class Term(Protocol):
    """A summand that is linear in y. The model's constant is no part of it."""

    def smooth(self, partial: Floats, part: Floats) -> Floats:
        """Return the weighted, centred fit to partial residuals; `part` was the last one."""

    def refit(self, partial: Floats, part: Floats) -> Term:
        """Return the term as fitted, given the arguments at which `smooth` has settled."""

    def predict(self, at: Positions) -> tuple[Floats | float, Mask | bool]:
        """Return the fitted term at new positions, and where it only extrapolates."""

    @property
    def fitted(self) -> Floats:
        """The fitted term at each row."""

    @property
    def unit_leverage(self) -> Floats:
        """What the term adds to the leverage of a row of average weight, at each row."""

    @property
    def trace(self) -> float:
        """The effective number of parameters that the term adds."""
