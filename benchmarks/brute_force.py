"""Errors of fitted models against brute force, at a few of their rows, in units of sd(y)."""

import harness  # noqa: F401
import numpy as np
import statsmodels.api as sm
from scipy import optimize, special

import oracle  # isort: skip

POINTS = 5


def _windows(res, frame, names, kernel="gaussian"):
    """Yield the regressors and the weights of a local line at each of the first rows."""
    x = frame[names].to_numpy()
    widths = np.asarray(res.local_bw(frame[:POINTS])).reshape(POINTS, -1)
    for point, h in zip(x[:POINTS], widths, strict=True):
        u = (x - point) / h[: len(names)]
        yield np.column_stack([np.ones(len(u)), u]), oracle.kernel(kernel, u).prod(axis=1)


def _intercept(design, weights, y):
    root = np.sqrt(weights)
    return np.linalg.lstsq(design * root[:, None], y * root)[0][0]


def mean_error(res, frame, names=("x",), kernel="gaussian"):
    """The first smooth must be the local line through y less the other terms, but for a level."""
    names, frame = list(names), frame.loc[res.resid.index]  # singletons may have been dropped
    held = {name: frame[name].iloc[0] for name in frame.columns.drop(names)}
    curve = np.asarray(res.predict(frame.assign(**held)))
    partial = curve + np.asarray(res.resid)
    exact = [_intercept(*window, partial) for window in _windows(res, frame, names, kernel)]
    gaps = np.array(exact) - curve[:POINTS]
    is_alone = np.allclose(partial, frame.y, rtol=0, atol=1e-6)
    return (np.abs(gaps).max() if is_alone else np.ptp(gaps)) / frame.y.std()


def likelihood_error(res, frame, family):
    exact = []
    for design, weights in _windows(res, frame, ["x"]):
        near = weights > 1e-16
        model = sm.GLM(frame.y[near], design[near], family=family, var_weights=weights[near])
        exact.append(family.link.inverse(model.fit(tol=1e-13).params.iloc[0]))
    return np.abs(exact - res.predict(frame[:POINTS])).max() / frame.y.std()


def factor_error(res, frame, names, factors, response):
    """A local line in which the other levels of each factor count with its bandwidth."""
    smoothing, levels = res.bw[factors].to_numpy(float), frame[factors].to_numpy()
    exact = [
        _intercept(design, weights * (smoothing ** (levels != own)).prod(axis=1), frame[response])
        for (design, weights), own in zip(_windows(res, frame, names), levels, strict=False)
    ]
    return np.abs(exact - res.fittedvalues[:POINTS]).max() / frame[response].std()


def quantile_error(res, frame):
    """The line at which the fit's own smoothed check loss has no slope."""
    loss, y, exact = res._estimation.optimum.loss, frame.y.to_numpy(), []
    for design, weights in _windows(res, frame, ["x"]):

        def slope(coefs, design=design, weights=weights):
            below = special.expit((design @ coefs - y) / (loss.share * loss.sparsities))
            return (weights * (loss.level - below)) @ design

        start = [_intercept(design, weights, y), 0]
        exact.append(optimize.root(slope, start, method="lm", tol=1e-14).x[0])
    return np.abs(exact - res.predict(frame[:POINTS])).max() / y.std()


def jump_error(res, frame):
    """Least squares on each side of zero, under the triangular kernel."""
    sides = []
    for rows, h in zip((frame.x < 0, frame.x >= 0), np.broadcast_to(res.bw, 2), strict=True):
        x, y = frame.x[rows].to_numpy(), frame.y[rows].to_numpy()
        sides.append(_intercept(np.vander(x, 2, True), (1 - np.abs(x) / h).clip(0), y))
    return abs(sides[1] - sides[0] - res.params.iloc[0]) / frame.y.std()
