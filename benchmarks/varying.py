"""Coverage of a varying coefficient's limits, and the size and power of its tests."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special
from simulation import percent, run

import statsmodels_kernsmooth as smk

FORMULA = "y ~ s(x) + s(x, by=d) + z"
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
ROWS_PER_CLUSTER = 10
IN_CLUSTERS = ("clusters", "fixed effects")
COEFFICIENTS = {
    "zero": lambda x: 0 * x,
    "constant": lambda x: 1 + 0 * x,
    "linear": lambda x: 1 + x / 2,
    "hump": lambda x: 1.5 * np.exp(-(x**2)),
}
# Each is the number of rows, the kind of x and of d, and what else is special.
DESIGNS = [
    (500, "uniform", "randomised", ""),
    (500, "skewed", "confounded", "heteroskedastic"),
    (2000, "skewed", "confounded", "heteroskedastic"),
    (1000, "normal", "rare", "heteroskedastic"),
    (500, "skewed", "continuous", "heteroskedastic"),
    (1000, "normal", "confounded", "clusters"),
    (1000, "skewed", "by cluster", "clusters"),
    (1000, "normal", "continuous", "weights"),
    (2000, "uniform", "confounded", "logit"),
    (1000, "normal", "confounded", "fixed effects"),
]


def moderator(kind, normal):
    """Values with a median of zero and a spread of about one."""
    if kind == "uniform":
        return 4 * special.ndtr(normal) - 2
    return 1.5 * np.expm1(0.6 * normal) if kind == "skewed" else normal


def sample(design, coefficient, rng):
    n, x_kind, d_kind, special_case = design
    cluster = np.arange(n) // ROWS_PER_CLUSTER

    def noise():
        if special_case not in IN_CLUSTERS:
            return rng.normal(size=n)
        return (rng.normal(size=n) + rng.normal(size=n)[cluster]) / np.sqrt(2)

    x = moderator(x_kind, noise())
    chance = {"confounded": special.expit(x), "rare": special.expit(x / 2 - 2.2)}.get(d_kind, 0.5)
    draws = rng.random(n)[cluster] if d_kind == "by cluster" else rng.random(n)
    d = x / 2 + rng.normal(size=n) if d_kind == "continuous" else 1.0 * (draws < chance)
    z = (d + x) / 2 + rng.normal(size=n)
    mean = np.sin(1.5 * x) + COEFFICIENTS[coefficient](x) * d + z / 2
    spread = 1.0
    if special_case == "heteroskedastic":
        spread = (0.5 + special.expit(2 * x)) * np.sqrt(0.5 + d**2)
    y = mean + spread * noise()
    if special_case == "fixed effects":
        y += np.bincount(cluster, x + 4 * d)[cluster] / ROWS_PER_CLUSTER
    if special_case == "logit":
        y = 1.0 * (rng.random(n) < special.expit(mean - 0.5))
    return pd.DataFrame(
        {"y": y, "x": x, "d": d, "z": z, "id": cluster, "w": rng.lognormal(0, 0.5, n)}
    )


def fit(design, data, formula=FORMULA, bw=None):
    options = {"weights": {"weights": "w"}, "logit": {"family": sm.families.Binomial()}}
    errors = (
        {"cov_type": "cluster", "cov_kwds": {"groups": "id"}} if design[3] in IN_CLUSTERS else {}
    )
    formula += " | id" * (design[3] == "fixed effects")
    return smk.local_linear(formula, data, **options.get(design[3], {})).fit(bw, **errors)


def coverage(design, rng):
    truth = COEFFICIENTS["hump"]
    res = fit(design, sample(design, "hump", rng))
    at = moderator(design[1], special.ndtri(QUANTILES))
    lower, upper = res.get_prediction({"x": at}, term="x:d").conf_int().T
    band = res.conf_band(term="x:d")
    average = truth(moderator(design[1], special.ndtri(np.arange(0.5, 4000) / 4000))).mean()
    limits = res.conf_int()
    return [
        *((lower <= truth(at)) & (truth(at) <= upper)),
        np.all((band.lower <= truth(band.grid)) & (truth(band.grid) <= band.upper)),
        limits.loc["d", 0] <= average <= limits.loc["d", 1],
        limits.loc["z", 0] <= 0.5 <= limits.loc["z", 1],
    ]


def rejections(design, rng):
    def rejects(coefficient, test):
        res = fit(design, sample(design, coefficient, rng), bw=1.0)  # tests ignore the windows
        return getattr(res, test)("x:d", rng=rng).pvalue <= 0.05

    return [
        rejects("zero", "test_significance"),
        rejects("constant", "test_constant"),
        rejects("linear", "test_linear"),
        rejects("hump", "test_constant"),
    ]


def levels(design, rng):
    """Bands and tests for the curves of d as a factor, which are the same but for their level."""
    res = fit(design, sample(design, "zero", rng), "y ~ s(x, by=C(d)) + z")
    band = res.conf_band(term="x:C(d)[1.0]")
    truth = np.sin(1.5 * band.grid) + res._estimation.fit.linear.means[0] / 2
    return [
        np.all((band.lower <= truth) & (truth <= band.upper)),
        np.abs(res.tvalues["C(d)[T.1.0]"]) <= special.ndtri(0.975),
        res.test_significance("C(d)", rng=rng).pvalue <= 0.05,
    ]


def part(headers, measure, designs):
    cells = [(design, partial(measure, design)) for design in designs]
    return ["rows", "x", "d", "", *headers], cells, lambda shares: map(percent, shares)


FACTORS = [
    design
    for design in DESIGNS
    if design[2] != "continuous" and design[3] not in ("logit", "fixed effects")
]
PARTS = {
    "coverage": part([*(f"{q:.0%}" for q in QUANTILES), "band", "d", "z"], coverage, DESIGNS),
    "tests": part(["zero", "constant", "linear", "power"], rejections, DESIGNS),
    "levels": part(["band", "difference", "equal curves"], levels, FACTORS),
}

if __name__ == "__main__":
    run(__doc__, PARTS, default_samples=300)
