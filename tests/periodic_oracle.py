"""Brute force on a circle: every row is repeated at each multiple of the period."""

import math

import numpy as np

KERNELS = {
    "gaussian": lambda u: np.exp(-u * u / 2) / math.sqrt(2 * math.pi),
    "epanechnikov": lambda u: 0.75 * np.maximum(1 - u * u, 0),
}


def distances(x, at, h, period):
    """Return the distance from one target to each copy of each row, a row for each turn."""
    turns = math.ceil(12 * h / period) + 2
    return np.mod(x, period) - np.mod(at, period) + period * np.arange(-turns, turns + 1)[:, None]


def bumps(x, at, h, period, kernel="gaussian"):
    """Return each row's wrapped kernel, a row for each target."""
    return np.array([KERNELS[kernel](distances(x, t, h, period) / h).sum(axis=0) / h for t in at])


def weights(x, at, h, period, degree=1, deriv=0, kernel="gaussian", w=1.0):
    """Return the matrix that maps y to the local polynomial; a row's copies share its column."""
    rows = []
    for target, width in zip(at, np.broadcast_to(h, len(at)), strict=True):
        u = distances(x, target, width, period) / width
        root = np.sqrt(KERNELS[kernel](u) * w).ravel()
        inverse = np.linalg.pinv(np.vander(u.ravel(), degree + 1, True) * root[:, None])
        row = (inverse[deriv] * root).reshape(u.shape).sum(axis=0)
        rows.append(row * math.factorial(deriv) / width**deriv)
    return np.array(rows)
