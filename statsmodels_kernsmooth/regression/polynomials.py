"""Global polynomials in a smooth's variables: the parametric shadow of a local fit."""

import math

import numpy as np

from .._typing import Floats
from ..engine import run_chunks
from ..smoothing.regressors import Regressors, inverse_gram
from ..smoothing.sample import Sample
from ..smoothing.varying.sample import VaryingSample

# A squashed x is nearly x over the bulk, and levels off at this many standard deviations.
_BOUND = 3
_CACHED_ROWS = 2**15  # whose temporaries stay in a core's cache


class Polynomials:
    """Centred powers of each continuous variable, and an indicator for each factor level.

    With `bounded`, powers above one are of a squashed x, so that far rows cannot dominate.
    If the rows have multipliers, those follow, alone and times each power.
    A periodic variable has a cosine and a sine wave for each degree.
    """

    def __init__(self, sample: Sample, degree: int, *, bounded: bool = False) -> None:
        self.sample, self.degree, self.bounded = sample, degree, bounded
        self._scales = [
            (part.mean(part.x), part.std or 1.0) if factor is None else None
            for part, factor in zip(sample.marginals, sample.factors, strict=True)
        ]
        # How many functions each variable has.
        self.sizes = [degree if f is None else f.positions.size - 1 for f in sample.factors]
        self.at_rows = self._raw(sample.targets)
        self._means = np.array([sample.mean(row) for row in self.at_rows]).reshape(-1, 1)
        self.at_rows -= self._means

    def _raw(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        if period := self.sample.marginals[0].axis.period:
            rates = 2 * math.pi / period * np.arange(1, self.degree + 1)[:, None]
            angles = rates * at + deriv * math.pi / 2
            return np.vstack([np.cos(angles) * rates**deriv, np.sin(angles) * rates**deriv])
        if not isinstance(self.sample, VaryingSample):
            return self._powers(at, deriv, along)
        powers, contrasts = self._powers(at[:, 0], deriv, along), at.T[1:]
        return np.vstack([*(c * powers for c in contrasts), contrasts[1:] * (deriv == 0)])

    def _powers(self, at: Floats, deriv: int, along: int) -> Floats:
        out = np.zeros((sum(self.sizes), len(at)))
        run_chunks(lambda p: self._fill(out[:, p], at[p], deriv, along), len(at), _CACHED_ROWS)
        return out

    def _fill(self, out: Floats, at: Floats, deriv: int, along: int) -> None:
        factors, columns = self.sample.factors, at.reshape(len(at), len(self._scales)).T
        for number, rows in enumerate(np.split(out, np.cumsum(self.sizes)[:-1])):
            x, scale, factor = columns[number], self._scales[number], factors[number]
            if deriv and number != along:
                continue
            if factor is not None:
                rows[:] = x == factor.positions[1:, None]
                continue
            assert scale is not None
            mean, std = scale
            z = (x - mean) / std
            if deriv:
                for power in range(deriv, self.degree + 1):
                    rows[power - 1] = math.perm(power, deriv) * z ** (power - deriv) / std**deriv
                continue
            rows[0] = z
            if self.bounded:
                z = _BOUND * np.tanh(z / _BOUND)
            for power in range(1, self.degree):
                np.multiply(rows[power - 1] if power > 1 else z, z, out=rows[power])

    def __call__(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        """Return a row for each function, or for its derivative if they are not `bounded`."""
        constants = at[:, 1] if isinstance(self.sample, VaryingSample) else 1
        return self._raw(at, deriv, along) - (0 if deriv else self._means * constants)


class Projection:
    """Weighted least squares on some blocks of regressors."""

    def __init__(self, sample: Sample, *blocks: Regressors | Floats) -> None:
        self.sample, self.rows = sample, Regressors.stack(*blocks)
        self.gram = self.rows.gram(sample.mass)
        self.inverse_gram = inverse_gram(self.gram)
        # The weight of each row's score in each coefficient.
        self.influence = self.rows.mixed(self.inverse_gram)

    def coefs(self, y: Floats) -> Floats:
        """Return the coefficients of y."""
        return self.inverse_gram @ (self.rows @ self.sample.weighted(y))

    def residuals(self, y: Floats) -> Floats:
        """Return y less its fit."""
        fitted = self.rows.combined(self.coefs(y))
        return np.subtract(y, fitted, out=fitted)

    def unit_leverage(self) -> Floats:
        """Return the leverage that a row of average weight would have at each row."""
        return self.rows.quadratic_forms(self.inverse_gram)
