"""Brute force, written from the definitions and sharing no code with the package."""

import math
from fractions import Fraction

import numpy as np
from scipy import integrate, stats

SHAPES = {
    "epanechnikov": lambda a: 3 / 4 * (1 - a**2),
    "uniform": lambda a: np.full_like(a, 1 / 2),
    "triangular": lambda a: 1 - a,
    "biweight": lambda a: 15 / 16 * (1 - a**2) ** 2,
    "triweight": lambda a: 35 / 32 * (1 - a**2) ** 3,
    "tricube": lambda a: 70 / 81 * (1 - a**3) ** 3,
    "cosine": lambda a: np.pi / 4 * np.sin(np.pi / 2 * (1 - a)),
}
KERNELS = ["gaussian", *SHAPES]


def kernel(name, u):
    u = np.asarray(u, dtype=float)
    if callable(name):
        return name(u)
    if name == "gaussian":
        return np.exp(-0.5 * u**2) / math.sqrt(2 * math.pi)
    return np.where(np.abs(u) <= 1, SHAPES[name](np.minimum(np.abs(u), 1)), 0.0)


def pdf(x, at, h, name="gaussian", w=None):
    """The density; h may have one entry for each row."""
    return np.array([np.average(kernel(name, (a - x) / h) / h, weights=w) for a in at])


def cdf(x, at, h, name="gaussian", w=None):
    if name == "gaussian":
        return np.array([np.average(stats.norm.cdf((a - x) / h), weights=w) for a in at])

    def area(u):
        part, _ = integrate.fixed_quad(lambda t: kernel(name, np.outer(u, t)), 0, 1, n=12)
        return 0.5 + u * part

    return np.array([np.average(area(np.clip((a - x) / h, -1, 1)), weights=w) for a in at])


def _exact_row(u, k, degree, deriv):
    """Solve the normal equations in rational arithmetic, where floats would fail."""
    u, k = [Fraction(v) for v in u], [Fraction(v) for v in k]
    sums = [sum(ki * ui**p for ki, ui in zip(k, u, strict=True)) for p in range(2 * degree + 1)]
    size = degree + 1
    rows = [[*sums[i : i + size], Fraction(i == deriv)] for i in range(size)]
    for i in range(size):
        rows[i] = [v / rows[i][i] for v in rows[i]]
        for j in set(range(size)) - {i}:
            rows[j] = [a - rows[j][i] * b for a, b in zip(rows[j], rows[i], strict=True)]
    return [
        float(ki * sum(rows[p][-1] * ui**p for p in range(size)))
        for ki, ui in zip(k, u, strict=True)
    ]


def smoother(x, at, h, degree=1, name="gaussian", w=None, deriv=0):
    """The matrix that maps y to the fit; h may have one entry for each target."""
    out = np.zeros((len(at), len(x)))
    for row, a, width in zip(out, at, np.broadcast_to(h, len(at)), strict=True):
        u = (x - a) / width
        k = kernel(name, u) * (1 if w is None else w) * (np.abs(u) <= 36)
        used = np.flatnonzero(k > 0)
        values, inverse = np.unique(u[used], return_inverse=True)
        mass = np.bincount(inverse, k[used])
        p = min(degree, values.size - 1)
        if p < deriv:
            row[:] = np.nan
            continue
        root = np.sqrt(mass / mass.max())
        design = root[:, None] * np.vander(values, p + 1, increasing=True)
        if np.linalg.cond(design) < 1e4:
            weights = np.linalg.pinv(design)[deriv] * root
        else:
            heavy = np.sort(mass)[-p - 1] * 1e-30 < mass
            weights = np.zeros(values.size)
            weights[heavy] = _exact_row(values[heavy], mass[heavy], p, deriv)
        row[used] = (weights / mass)[inverse] * k[used] * math.factorial(deriv) / width**deriv
    return out


def leave_one_out(x, y, h, degree=1, name="gaussian", w=None):
    """The mean squared error of predicting each row from the others."""
    w = np.ones(len(x)) if w is None else w
    errors = []
    for i in range(len(x)):
        keep = np.arange(len(x)) != i
        errors.append(y[i] - smoother(x[keep], x[[i]], h, degree, name, w[keep])[0] @ y[keep])
    return np.average(np.square(errors), weights=w)
