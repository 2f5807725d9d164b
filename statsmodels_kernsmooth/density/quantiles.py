"""Invert a distribution function."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from .._typing import Floats
from ..engine import Axis, by_chunks, interpolant, interpolate, thinned
from .estimator import DensityFit

# This many times the reach of a Gaussian bump, every probability underflows.
_UNDERFLOW_REACHES = 4.5
# Above this normal score, the mass above a quantile keeps more digits than the mass below it.
_UPPER_TAIL = 3


def solve_monotone(
    function: Callable[[Floats, Floats], Floats],
    values: Floats,
    brackets: tuple[Floats, Floats],
    length: float,
) -> Floats:
    """Return where ``function(x, rows)``, for the numbered rows, equals their positive values."""
    found = elementwise.find_root(
        lambda x, rows, wanted: function(x, rows.astype(np.intp)) / wanted - 1,
        brackets,
        args=(np.arange(values.size), values),
        tolerances={"xatol": 1e-14 * length, "fatol": 1e-13},
    )
    # Rounding can leave a root just outside its bracket.
    nearer = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
    return np.where(np.isnan(found.x), nearer, found.x)


class Quantiles:
    """The quantile function of a density in one variable."""

    def __init__(self, fit: DensityFit) -> None:
        self.fit, (low, high) = fit, fit.sample.axis.limits
        is_compact = fit.kernel.profile.radius < math.inf
        reach = fit.reach * (1 if is_compact else _UNDERFLOW_REACHES)
        extent = np.clip([low - reach, high + reach], *fit.bounds)
        if fit.sample.axis.period:  # bumps that pass one end come in at the other
            extent = np.array(fit.bounds)
        self.support = extent if is_compact else np.array(fit.bounds)
        sketch = fit.sample.axis.sketch
        near = np.add.outer([low, high], fit.bandwidth * np.arange(-6, 7))
        knots = np.concatenate([thinned(sketch, 32), near.ravel(), extent])
        self._knots = np.unique(knots.clip(*extent))

    def _solve(self, tails: Floats, side: int, cdf: Callable[[Floats], Floats]) -> Floats:
        """Return where the mass on one side, which `cdf` gives, equals `tails`."""
        if tails.size == 0:
            return tails
        knots = self._knots[::side].copy()
        above = np.searchsorted(np.maximum.accumulate(cdf(knots)), tails)
        low, high = knots[np.clip([above - 1, above], 0, knots.size - 1)][::side]
        return solve_monotone(lambda x, _: cdf(x), tails, (low, high), self.fit.bandwidth)

    def _at_scores(self, cdf: Callable[[Floats], Floats], z: Floats) -> Floats:
        result, is_low = np.empty((1, z.size)), z < _UPPER_TAIL
        result[0, is_low] = self._solve(special.ndtr(z[is_low]), 1, cdf)
        above = partial(self.fit.cdf, side=-1)
        result[0, ~is_low] = self._solve(special.ndtr(-z[~is_low]), -1, above)
        return result

    def __call__(self, q: Floats, tolerance: float = 2e-10) -> Floats:
        """Return quantiles; among many, each to about `tolerance` of the rows' spread."""
        fit, sample, cdf = self.fit, self.fit.sample, self.fit.cdf
        result, is_inner = np.where(q <= 0, *self.support), (q > 0) & (q < 1)
        inner = q[is_inner]
        scores = Axis(by_chunks(lambda part: special.ndtri(inner[part]), inner.size))
        is_gaussian, length = fit.kernel.profile.radius == math.inf, fit.bandwidth
        if not scores.is_small:
            length = max(length, min(sample.scale, sample.occupied) / 4)
        if is_gaussian and not (scores.is_small or sample.axis.period):
            like = Axis(sample.x, tuple(fit.edges[np.isfinite(fit.edges)]))
            cdf = interpolant(cdf, like, fit.curve().shortest_bandwidth)  # type: ignore[assignment]
        scale = min(1 / 32, fit.bandwidth / length / 8) if is_gaussian or tolerance > 1e-8 else None
        floors = [5e10 * tolerance * length]
        result[is_inner] = interpolate(partial(self._at_scores, cdf), scores, scale, floors)[0]
        return result.clip(*self.support)
