"""The map from a bounded variable to the whole line."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._typing import Floats


@dataclass(frozen=True)
class Transform:
    """The log of the distance to one bound, or the logit between two."""

    low: float
    high: float

    def __call__(self, x: Floats) -> Floats:
        """Map x; what lies on or beyond a bound goes to infinity."""
        with np.errstate(divide="ignore"):
            lower = np.log(np.maximum(x - self.low, 0)) if self.low > -math.inf else 0.0
            upper = np.log(np.maximum(self.high - x, 0)) if self.high < math.inf else 0.0
        return np.subtract(lower, upper)

    def inverse(self, t: Floats) -> Floats:
        """Map back to x."""
        with np.errstate(over="ignore"):
            if self.high == math.inf:
                return self.low + np.exp(t)
            if self.low == -math.inf:
                return self.high - np.exp(-t)
        return self.low + (self.high - self.low) * special.expit(t)

    def derivative(self, x: Floats, order: int = 1) -> Floats:
        """Return a derivative of the map; zero on and beyond the bounds."""
        is_inside = (x > self.low) & (x < self.high)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            lower, upper = 1 / (x - self.low) ** order, 1 / (self.high - x) ** order
            values = math.factorial(order - 1) * (upper - (-1) ** order * lower)
        return np.where(is_inside, np.minimum(values, 1e300), 0)
