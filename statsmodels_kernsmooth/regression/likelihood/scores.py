"""A family's scores, which stay finite however far a local polynomial strays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from statsmodels.genmod import families

from ..._typing import Floats
from ...inputs.families import Family

# Means come this near to the ends of their range, as a share of a typical y. It is below what moves
# a fit by 1e-7. A link that reaches an end in a finite step stops sooner, or else a row of next to
# no weight there would pin the whole polynomial.
_MARGIN, _FINITE_MARGIN = 1e-10, 1e-3
# The links that reach no end, and how far they go before their slopes overflow.
_UNBOUNDED_LINKS, _FARTHEST = ("Logit", "Probit", "Cauchy", "CLogLog", "LogLog"), 300.0
# The step, in typical steps, of the difference quotient for a link's curvature.
_STEP = 1e-4
# The name, among a condensed sample's extras, of the part of the deviance that depends on y alone.
SATURATED = "saturated"
# The families whose deviance the two functions below split.
LINEAR_FAMILIES = ("Binomial", "Poisson")


def linear_deviances(family: families.Family, y: Floats, mean: Floats) -> Floats:
    """Return the part of a binomial or Poisson deviance that is linear in y."""
    at_zero, at_one = (family.resid_dev(np.full(1, end), mean) ** 2 for end in (0.0, 1.0))
    return at_zero + y * (at_one - at_zero)


def saturated_deviances(family: Family, y: Floats) -> Floats:
    """Return the rest of that deviance, which does not depend on the mean."""
    rest = np.zeros(y.size)
    for share in (y, 1 - y) if family.name == "Binomial" else (y,):
        some = np.flatnonzero((share != 0) & (share != 1))
        rest[some] += 2 * share[some] * np.log(share[some])
    return rest


class Moments(NamedTuple):
    """The mean at some values of the predictor, its slope there, and that over the variance."""

    mean: Floats
    slope: Floats
    ratio: Floats

    @property
    def weight(self) -> Floats:
        """The information on the predictor."""
        return self.slope * self.ratio


class Likelihood:
    """A family and link for one response.

    Beyond the `limits` of the predictor the mean continues as a line, so that the log likelihood is
    a parabola there and has a maximum even where the classes are separated.
    """

    def __init__(self, family: Family, y: Floats, mean: float) -> None:
        self.family, self.link = family.built, family.built.link
        self.is_binomial = family.name == "Binomial"
        self.is_unbounded = family.link in _UNBOUNDED_LINKS or (
            family.link == "Log" and not self.is_binomial
        )
        margin = _MARGIN if self.is_unbounded else _FINITE_MARGIN
        if self.is_binomial:
            ends = np.array([margin, 1 - margin])
        else:
            least, most = min(y.min(where=y > 0, initial=np.inf), abs(mean)), y.max()
            ends = np.array([least * margin, most / margin] if most > 0 else [margin, 1])
        if (family.name, family.link) == ("Gaussian", "Identity"):
            ends = np.array([-np.inf, np.inf])
        self.limits = np.sort(self.link(ends))
        self._means = (1e-100, ends[1]) if family.link == "Log" else tuple(ends)
        self.mean = float(np.clip(mean, *ends))
        self.centre = float(self.link(np.array(self.mean)))
        # A typical step changes the mean by about its own size.
        self.unit = 1.0 if self.is_unbounded else abs(self.centre) or 1.0
        self._domain = (-_FARTHEST, _FARTHEST) if self.is_unbounded else self.limits

    def moments(self, predictor: Floats) -> Moments:
        """Return what the scores need."""
        inside = predictor.clip(*self.limits)
        mean, slope = self.link.inverse(inside), self.link.inverse_deriv(inside)
        ratio = slope / self.family.variance(mean)
        beyond = predictor - inside
        if self.is_binomial and self.is_unbounded and (is_far := beyond != 0).any():
            # A row that is fitted wrongly there pulls as hard as in statsmodels' GLM.
            far = self.inverse(predictor[is_far])
            ratio[is_far] = 1 / (self.link.deriv(far) * self.family.variance(far))
        return Moments(mean + slope * beyond, slope, ratio)

    def link_of(self, mean: Floats) -> Floats:
        """Return the predictor."""
        return np.asarray(self.link(mean.clip(*self._means)))

    def inverse(self, predictor: Floats) -> Floats:
        """Return the mean."""
        return np.asarray(self.link.inverse(predictor.clip(*self._domain)))

    def slope(self, predictor: Floats) -> Floats:
        """Return the derivative of the mean."""
        return np.asarray(self.link.inverse_deriv(predictor.clip(*self._domain)))

    def information_rate(self, predictor: Floats) -> Floats:
        """Return the derivative of the log of the information."""
        step = 1e3 * _STEP * self.unit  # near a probability of one, the weights have few digits
        inside = predictor.clip(self.limits[0] + step, self.limits[1] - step)
        low, high = (self.moments(inside + sign * step).weight for sign in (-1, 1))
        return np.log(high / low) / (2 * step)

    def curvature(self, predictor: Floats) -> Floats:
        """Return the second derivative of the mean."""
        step = _STEP * self.unit
        return (self.slope(predictor + step) - self.slope(predictor - step)) / (2 * step)
