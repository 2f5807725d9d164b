"""Levels for families and quantiles: `python benchmarks/responses.py --help`.

Each row gives how often 95% limits hold the truth, and how often a 5% test rejects a true null.
"""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from simulation import percent, run

import statsmodels_kernsmooth as smk

N, F = 600, sm.families
GRID = np.linspace(0.1, 2.6, 26)


def bend(x):
    return np.sin(2 * x) / (1 + x / 2)


def rows(rng, shape):
    x = rng.gamma(3, 1 / 3, N)
    frame = pd.DataFrame({"x": x, "z": (x - 1) / 2 + rng.normal(size=N), "g": np.arange(N) // 6})
    frame["w"], frame["e"] = rng.lognormal(0, 0.6, N), rng.lognormal(0, 0.7, N)
    # Errors are uniform, and shared in part within a cluster.
    alone, shared = rng.normal(size=N), rng.normal(size=N // 6)[frame.g]
    frame["u"], frame["v"] = special.ndtr(alone), special.ndtr((alone + shared) / 2**0.5)
    return frame.assign(m=shape(x))


def skewed(x, q):
    """A distribution that is skewed to the left at small x, and to the right at large."""
    return stats.skewnorm.ppf(q, 4 * (x - 1)) * (0.5 + x / 4)


binomial = partial(smk.local_linear, family=F.Binomial())
poisson = partial(smk.local_linear, family=F.Poisson())
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "g"}}
# Name: the response given the rows, the model, the options of fit(), and what the curve adds to the
# bend on the scale of the link. A control has a coefficient of one half.
DESIGNS = {
    "0/1": (lambda d: d.u < special.expit(d.m), binomial, "", {}, lambda x: 0),
    "0/1, 4% ones": (lambda d: d.u < special.expit(d.m - 3.6), binomial, "", {}, lambda x: -3.6),
    "0/1, a control": (
        lambda d: d.u < special.expit(d.m + d.z / 2),
        binomial,
        "+ z",
        {},
        lambda x: 0,
    ),
    "0/1, weights": (
        lambda d: d.u < special.expit(d.m),
        partial(binomial, weights="w"),
        "",
        {},
        lambda x: 0,
    ),
    "0/1, clusters": (lambda d: d.v < special.expit(d.m), binomial, "", CLUSTERED, lambda x: 0),
    "overdispersed counts, exposure": (
        lambda d: stats.nbinom.ppf(d.u, 1, 1 / (1 + d.e * np.exp(d.m))),
        partial(poisson, exposure="e"),
        "",
        {},
        lambda x: 0,
    ),
    "counts, a control": (
        lambda d: stats.poisson.ppf(d.u, np.exp(d.m + d.z / 2)),
        poisson,
        "+ z",
        {},
        lambda x: 0,
    ),
    "gamma": (
        lambda d: stats.gamma.ppf(d.u, 2) / 2 * np.exp(d.m),
        partial(smk.local_linear, family=F.Gamma(F.links.Log())),
        "",
        {},
        lambda x: 0,
    ),
    "median": (lambda d: d.m + stats.t.ppf(d.u, 2), smk.local_quantile, "", {}, lambda x: 0),
    "median, clusters": (
        lambda d: d.m + special.ndtri(d.v),
        smk.local_quantile,
        "",
        CLUSTERED,
        lambda x: 0,
    ),
    "90%, growing spread": (
        lambda d: d.m + (0.3 + d.x / 2) * stats.expon.ppf(d.u),
        smk.local_quantile,
        "",
        {"q": 0.9},
        lambda x: (0.3 + x / 2) * np.log(10),
    ),
    "90%, changing skew": (
        lambda d: d.m + skewed(d.x, d.u) - skewed(d.x, 0.9),
        smk.local_quantile,
        "",
        {"q": 0.9},
        lambda x: 0,
    ),
    "25%, a control that spreads y": (
        lambda d: d.m + d.z / 2 + np.exp(d.z / 2) * (special.ndtri(d.u) - special.ndtri(0.25)),
        smk.local_quantile,
        "+ z",
        {"q": 0.25},
        lambda x: 0,
    ),
}


def trial(name, rng):
    response, model, control, options, added = DESIGNS[name]

    def fit(shape):
        data = rows(rng, shape)
        return model(f"y ~ s(x) {control}", data.assign(y=response(data) * 1.0)).fit(**options)

    def curve(x):
        return bend(x) + added(x)

    res, at = fit(bend), {"x": GRID, "z": 0.0}
    scale = {"which": "linear"} if hasattr(res, "deviance") else {}
    lower, upper = res.get_prediction(at, **scale).conf_int().T
    band, x = res.conf_band(at, **scale), np.random.default_rng(0).gamma(3, 1 / 3, 10**5)
    truths = {"s(x)": np.mean(curve(x + 1e-5) - curve(x - 1e-5)) / 2e-5, "z": 0.5}
    holds = {key: low <= truths[key] <= high for key, (low, high) in res.conf_int().iterrows()}
    return (
        np.mean((lower <= curve(GRID)) & (curve(GRID) <= upper)),
        np.all((band.lower <= curve(GRID)) & (curve(GRID) <= band.upper)),
        holds["s(x)"],
        holds.get("z", np.nan),
        fit(lambda x: (1 - x) / 3).test_linear().pvalue <= 0.05,
    )


def show(shares):
    return ["" if np.isnan(share) else percent(share) for share in shares]


if __name__ == "__main__":
    headers = "Response", "pointwise", "band", "average slope", "control", "`test_linear`"
    run(__doc__, {"levels": (headers, [([name], partial(trial, name)) for name in DESIGNS], show)})
