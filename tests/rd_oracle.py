"""A discontinuity by brute force, and data to try it on."""

import math

import numpy as np
import pandas as pd

import statsmodels_kernsmooth as smk


def neighbour_residuals(x, columns):
    """Compare each row with the three nearest, and with any that are as near as the third."""
    out = np.empty_like(columns)
    for i in range(x.size):
        gaps = np.abs(x - x[i])
        gaps[i] = np.inf
        near = gaps <= np.partition(gaps, min(2, x.size - 2))[min(2, x.size - 2)] * (1 + 1e-9)
        out[i] = (columns[i] - columns[near].mean(axis=0)) * np.sqrt(near.sum() / (near.sum() + 1))
    return out


def least_squares(x, weights, degree):
    """Return the regressors, and the matrix that maps y to their coefficients."""
    powers, roots = np.vander(x, degree + 1, increasing=True), np.sqrt(weights)
    return powers, np.linalg.pinv(powers * roots[:, None]) * roots


def variance(weights, x, y, fit, cov_type, groups):
    (powers, solver), (n, k) = fit, fit[0].shape
    errors, leverage = y - powers @ (solver @ y), np.sum(powers * solver.T, axis=1)
    if cov_type == "cluster":
        totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights * errors)
        return totals @ totals * (n - 1) / (n - k) * totals.size / (totals.size - 1)
    if cov_type == "nn":
        return np.sum((weights * neighbour_residuals(x, y)) ** 2)
    factors = {"HC0": 1, "HC1": n / (n - k), "HC2": 1 / (1 - leverage), "HC3": (1 - leverage) ** -2}
    return np.sum((weights * errors) ** 2 * factors[cov_type])


def estimate(
    x, y, h, b, *, treated=None, covariates=(), weights=None, groups=None, degree=1, deriv=0,
    kernel="triangular", cov_type="nn",
):  # fmt: skip
    """Return the conventional and corrected jumps at zero, and conventional and robust errors."""
    kernel, outcomes = smk.Kernel(kernel), [y] if treated is None else [y, treated]
    columns, count = np.column_stack([*outcomes, *covariates]), len(outcomes)
    weights, groups = (np.ones(x.size) if c is None else np.asarray(c) for c in (weights, groups))
    sides, gram, jumps = [], 0, 0
    for sign, is_side in ((-1, x < 0), (1, x >= 0)):
        rows = is_side & (kernel(x / max(h, b)) > 0)
        mass = weights[rows] * kernel(x[rows] / h)
        fit = least_squares(x[rows], mass, degree)
        pilot = least_squares(x[rows], weights[rows] * kernel(x[rows] / b), degree + 1)
        plain = sign * fit[1][deriv] * math.factorial(deriv)
        corrected = plain - plain @ x[rows] ** (degree + 1) * pilot[1][-1]
        errors = columns[rows] - fit[0] @ (fit[1] @ columns[rows])
        gram, jumps = gram + errors.T * mass @ errors, jumps + [plain, corrected] @ columns[rows]
        sides.append((rows, [(plain, fit), (corrected, pilot)]))
    coefs = np.linalg.solve(gram[count:, count:], gram[count:, :count])
    mixing = np.vstack([np.eye(count), -coefs])
    plain, corrected = jumps @ mixing
    effect = plain[0] if treated is None else plain[0] / plain[1]
    gradient = np.ones(1) if treated is None else np.array([1, -effect]) / plain[1]
    combined = columns @ mixing @ gradient
    variances = [
        [variance(w, x[rows], combined[rows], fit, cov_type, groups[rows]) for w, fit in pairs]
        for rows, pairs in sides
    ]
    return [effect, effect + gradient @ (corrected - plain), *np.sqrt(np.sum(variances, axis=0))]


def density(x, weights, h, degree):
    """Return the density to the left and right of zero, and the errors, for untied rows."""
    above = x[:, None] > x
    cdf, found = above @ weights / (weights.sum() - weights.mean()), []
    cdf += weights / (weights.sum() - weights.mean())
    for rows in (x < 0, x >= 0):
        slope = np.zeros(x.size)
        mass = weights[rows] * np.maximum(1 - np.abs(x[rows]) / h, 0)
        slope[rows] = least_squares(x[rows], mass, degree)[1][1]
        influence = slope @ above * weights / (weights.sum() - weights.mean())
        found.append([slope @ cdf, np.linalg.norm(influence)])
    return np.array(found)


def design(n=400, seed=0):
    """A fuzzy design with a covariate, a factor, clusters and both kinds of weights."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-1, 1, n), rng.normal(size=n)
    treated = 1.0 * (rng.random(n) < 0.15 + 0.7 * (x >= 0))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "t": treated,
            "y": np.sin(3 * x) + treated + 0.4 * z + 0.3 * rng.normal(size=n),
            "g": rng.choice(["a", "b", "c"], n),
            "w": rng.lognormal(0, 0.5, n),
            "f": rng.integers(1, 4, n),
            "firm": rng.integers(0, 30, n),
        }
    )


def found(res):
    """Return what `estimate` does, from results."""
    table = res.summary_frame()
    return [*table.coef.iloc[:2], *table.se.iloc[1:]]


def errors(cov_type, groups="firm"):
    """Return the options of ``fit()`` for a covariance type."""
    return {"cov_type": cov_type, "cov_kwds": {"groups": groups} if cov_type == "cluster" else None}
