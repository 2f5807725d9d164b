"""Varying coefficients by brute force, and data that have them."""

import math

import numpy as np
import pandas as pd
from oracle import kernel


def treated(n=300, seed=0):
    """A treatment d and a dose e that both rise with x, with controls, clusters and weights."""
    rng = np.random.default_rng(seed)
    x, v = rng.uniform(0, 6, (2, n))
    d, e = 1.0 * (rng.random(n) < 0.25 + x / 12), x / 3 + rng.normal(size=n)
    z, g = d + rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    y = np.sin(x) + d * x / 3 + 0.3 * z + 0.3 * rng.normal(size=n)
    rows = {
        "w": rng.lognormal(0, 0.5, n),
        "f": rng.integers(1, 4, n),
        "firm": rng.integers(0, 25, n),
    }
    return pd.DataFrame({"y": y, "x": x, "d": d, "e": e, "z": z, "v": v, "g": g} | rows)


def weights(x, columns, at, h, degree=1, name="gaussian", w=1.0, deriv=0):
    """The weight of each row's y in each coefficient, by target; the baseline comes first."""
    z, out = np.column_stack([np.ones(len(x)), columns]), []
    for a, width in zip(at, np.broadcast_to(h, len(at)), strict=True):
        gaps = np.asarray(x) - a
        root = np.sqrt(kernel(name, gaps / width) * np.asarray(w))
        design = np.hstack([z * gaps[:, None] ** j for j in range(degree + 1)])
        solution = np.linalg.pinv(design * root[:, None]) * root
        out.append(math.factorial(deriv) * solution.reshape(degree + 1, z.shape[1], -1)[deriv])
    return np.array(out)


def hat(x, columns, h, **options):
    """The matrix that maps y to the fit at the rows."""
    z = np.column_stack([np.ones(len(x)), columns])
    return np.einsum("ik,ikj->ij", z, weights(x, columns, x, h, **options))
