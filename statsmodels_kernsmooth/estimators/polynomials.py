"""Global polynomials in a smooth's variables: the parametric shadow of a local fit."""

import numpy as np

from .._typing import Floats
from .sample import Sample


class Polynomials:
    """Centred powers of each continuous variable, and an indicator for each factor level.

    With `bounded`, powers above one are of a squashed x, so that far rows cannot dominate.
    """

    def __init__(self, sample: Sample, degree: int, *, bounded: bool = False) -> None:
        self.sample, self.degree, self.bounded = sample, degree, bounded
        self._scales = [
            (part.mean(part.x), part.std or 1.0) if factor is None else None
            for part, factor in zip(sample.marginals, sample.factors, strict=True)
        ]
        raw = self._raw(sample.x)
        self._means = np.array([sample.mean(row) for row in raw]).reshape(-1, 1)
        self.at_rows = raw - self._means

    def _raw(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        rows, columns = [], at.reshape(len(at), -1).T
        for number, (x, scale, factor) in enumerate(
            zip(columns, self._scales, self.sample.factors, strict=True)
        ):
            is_flat = deriv > 0 and number != along
            if factor is not None:
                rows += [(x == level) * float(deriv == 0) for level in factor.positions[1:]]
                continue
            assert scale is not None
            z = (x - scale[0]) / scale[1]
            for power in range(1, self.degree + 1):
                base = 3 * np.tanh(z / 3) if self.bounded and power > 1 else z
                coefs = np.polynomial.polynomial.polyder(
                    np.eye(power + 1)[power], deriv, 1 / scale[1]
                )
                rows.append(z * 0 if is_flat else np.polyval(coefs[::-1], base))
        return np.reshape(rows, (-1, len(at)))

    def __call__(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        """Return a row for each function, or for its derivative if they are not `bounded`."""
        return self._raw(at, deriv, along) - (0 if deriv else self._means)
