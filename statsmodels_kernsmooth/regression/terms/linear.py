"""The linear columns as one term.

Its instruments are what the smooths leave of the columns. For one smooth, that is Robinson's (1988)
estimator.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import reduce

import numpy as np
from typing_extensions import override

from ..._typing import Floats
from ...engine import serial_blas
from ...smoothing.regressors import Regressors, first_dependent, inverse_gram
from ...smoothing.sample import Sample
from ..polynomials import Projection
from . import Positions, Term
from .smooth import Concurvity
from .smoothed_regressors import smoothed

# A column adds nothing if the others leave less than this share of its variance: that is about the
# accuracy of the smooths.
_LEAST_SHARE = 1e-10


def column_means(sample: Sample, columns: Regressors) -> Floats:
    """Return the weighted mean of each regressor."""
    return columns @ sample.weighted(np.ones(len(sample.x))) / sample.nobs


class Linear(Term):
    """``columns' coefs``, for centred columns, of which there may be none."""

    def __init__(self, columns: Regressors, names: Sequence[str], smooths: Concurvity) -> None:
        self.smooths, self.sample = smooths, smooths.fits[0].sample
        self.columns = self.influence = columns
        self.coefs = np.zeros(len(columns))
        if len(columns):
            self.means = column_means(self.sample, columns)
            self.columns = columns.shifted(self.means)
            self._instrument(names)

    @serial_blas
    def _instrument(self, names: Sequence[str]) -> None:
        """Take from the columns what the smooths explain, and check that some is left."""
        sample, fits, left = self.sample, self.smooths.fits, self.columns
        if len(fits) > 1:
            # One sweep would leave some of what correlated smooths explain together.
            trends = self.smooths.together
            self._trends = left.gram(sample.mass, trends.rows) @ trends.inverse_gram
            left = left.plus(trends.rows.mixed(self._trends), -1)
        self._smoothed = []
        for fit in fits:
            self._smoothed.append(left)
            fitted = smoothed(fit.curve(), left, fit.sample.axis)
            if len(fits) > 1:
                fitted = fitted.shifted(column_means(sample, fitted))
            left = left.plus(fitted, -1)
        self._gram, gram = self.columns.gram(sample.mass), left.gram(sample.mass)
        if sample.hidden is not None:
            self._gram, gram = (
                g + sample.nobs * sample.hidden[:-1, :-1] for g in (self._gram, gram)
            )
        norms = np.diag(self._gram) + 1e-14 * sample.nobs * self.means**2
        if (column := first_dependent(gram, _LEAST_SHARE * norms)) is not None:
            raise ValueError(
                f"The linear term {names[column]} adds nothing: it is constant, collinear with "
                "earlier terms, or absorbed by a smooth of the same variable. Remove it."
            )
        self.instruments, self.inverse_gram = left, inverse_gram(gram)
        # The weight of each row's score in each coefficient.
        self.influence = left.mixed(self.inverse_gram)
        if sample.hidden is not None:  # each coefficient is a score of its own, after the nodes'
            self.influence = Regressors(np.eye(len(left), len(sample.x) + len(left), len(sample.x)))

    @property
    def is_empty(self) -> bool:
        """Whether the term adds nothing to the model."""
        return not len(self.columns)

    @property
    def trends(self) -> list[Projection]:
        """For each smooth, the polynomials whose errors are those of a joint least-squares fit."""
        return self.smooths.apart

    def coefs_of(self, residuals: Floats) -> Floats:
        """Return the coefficients of residuals on the instruments; on nodes, those of y."""
        sample, moments = self.sample, self.instruments @ self.sample.weighted(residuals)
        if sample.hidden is not None:
            moments += sample.nobs * sample.hidden[:-1, -1]
        return self.inverse_gram @ moments

    def with_coefs(self, coefs: Floats) -> Linear:
        """Return the term as fitted."""
        term = copy.copy(self)
        term.coefs = coefs
        return term

    @override
    def smooth(self, partial: Floats, part: Floats) -> Floats:
        # This settles where the residuals are orthogonal to the instruments.
        return part + self.columns.combined(self.coefs_of(partial - part))

    @override
    def refit(self, partial: Floats, part: Floats) -> Linear:
        moments = self.columns @ self.sample.weighted(part)
        return self.with_coefs(inverse_gram(self._gram) @ moments)

    @override
    def predict(self, at: Positions) -> tuple[Floats | float, bool]:
        return 0.0 if at.linear is None else at.linear.combined(self.coefs), False

    @property
    @override
    def fitted(self) -> Floats:
        return self.columns.combined(self.coefs)

    @property
    @override
    def unit_leverage(self) -> Floats:
        leverage, sample = self.instruments.quadratic_forms(self.inverse_gram), self.sample
        if sample.hidden is None:
            return leverage
        is_node = ~sample.are_real(np.arange(leverage.size))
        lacking = np.sum(self.inverse_gram * sample.hidden[:-1, :-1])
        return leverage + is_node * (lacking / (sample.mean(is_node * 1.0) or 1.0))

    def leverage_at(self, at: Positions) -> Floats:
        """Return the `unit_leverage` of rows that nodes stand for."""
        if self.is_empty:
            return np.zeros(at.size)
        return self.unexplained(at, 0, 0).quadratic_forms(self.inverse_gram)

    @property
    @override
    def trace(self) -> float:
        return len(self.columns)

    def unexplained(self, at: Positions, deriv: int, along: int) -> Regressors:
        """Return how the model's fit at new positions moves with each coefficient."""
        parts = [
            smoothed(fit.curve(deriv, along), columns, x)
            for fit, columns, x in zip(self.smooths.fits, self._smoothed, at.smooths, strict=True)
            if x is not None
        ]
        if len(self.smooths.fits) > 1:
            polynomials = np.vstack(self.smooths.polynomials_at(at, deriv, along))
            parts.append(Regressors(polynomials, self._trends))
        explained = reduce(Regressors.plus, parts)
        if at.linear is None or deriv:
            return explained.mixed(-np.eye(len(self.columns)))
        return at.linear.plus(explained, -1)
