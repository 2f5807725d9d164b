"""A density that is estimated on a transformed scale and mapped back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._typing import Floats
from .transform import Transform

# No float has a log or logit beyond this.
_FARTHEST = 1500.0


class TransformedDensity:
    """The density of x, given the fit of its transforms; None leaves a variable as it is."""

    def __init__(self, fit: Any, transforms: Sequence[Transform | None]) -> None:
        self.fit, self.transforms = fit, transforms
        self.highest_derivative = min(fit.highest_derivative, 1)

    def _each(
        self, x: Floats, function: Callable[[Transform, Floats], Floats], plain: Floats
    ) -> Floats:
        columns, result = x.reshape(len(x), -1), plain.reshape(len(x), -1).copy(order="F")
        for number, transform in enumerate(self.transforms):
            if transform:
                result[:, number] = function(transform, columns[:, number])
        return result.reshape(x.shape)

    def to_fitted_scale(self, x: Floats) -> tuple[Floats, Floats]:
        """Return finite positions on the fitted scale, and the map's Jacobian; 0 out of bounds."""
        at = self._each(
            x, lambda transform, column: transform(column).clip(-_FARTHEST, _FARTHEST), x
        )
        slopes = self._each(x, Transform.derivative, np.ones(x.shape))
        return at, slopes.reshape(len(x), -1).prod(axis=1)

    def pdf(self, x: Floats, deriv: int = 0, along: int = 0) -> Floats:
        """Return the density or its first derivative."""
        at, jacobian = self.to_fitted_scale(x)
        transform = self.transforms[along]
        if deriv == 0 or transform is None:
            return self.fit.pdf(at, deriv, along) * jacobian
        column = x.reshape(len(x), -1)[:, along]
        slope, bend = transform.derivative(column), transform.derivative(column, 2)
        return (
            self.fit.pdf(at, 1, along) * slope + self.fit.pdf(at) * bend / slope.clip(1e-300)
        ) * jacobian

    def logpdf(self, x: Floats) -> Floats:
        """Return the log density."""
        at, jacobian = self.to_fitted_scale(x)
        with np.errstate(divide="ignore"):
            return self.fit.logpdf(at) + np.log(jacobian)

    def cdf(self, x: Floats, side: int = 1) -> Floats:
        """Return the mass below each position, or above it if `side` is -1."""
        return self.fit.cdf(self.to_fitted_scale(x)[0], side)

    def from_fitted_scale(self, at: Floats) -> Floats:
        """Map positions back to x."""
        return self._each(at, Transform.inverse, at)

    def leave_one_out_logpdf(self) -> Floats:
        """Return the log density at each row, estimated from the other observations."""
        _, jacobian = self.to_fitted_scale(self.from_fitted_scale(self.fit.sample.x))
        return self.fit.leave_one_out_logpdf() + np.log(jacobian)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw from the distribution."""
        return self.from_fitted_scale(self.fit.draw(size, rng))
