"""Levels with fixed effects: `python benchmarks/panels.py --help`.

In every design the effects follow x. Limits are judged for the curve under the average effect.
"""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from simulation import percent, run

import statsmodels_kernsmooth as smk

GRID = np.linspace(-2, 2, 25)
BY_ID = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}
TWO_WAYS = {"cov_type": "cluster", "cov_kwds": {"groups": ["id", "year"]}}
# Name: units, periods, the share of x's variance that is within units, errors, options of fit().
DESIGNS = {
    "200 units, 5 periods": (200, 5, 0.4, "independent", {}),
    "500 units, 2 periods": (500, 2, 0.4, "independent", {}),
    "x varies 5% within units": (200, 5, 0.05, "independent", {}),
    "serial errors, clustered": (200, 5, 0.4, "serial", BY_ID),
    "serial errors, 2 periods, clustered": (500, 2, 0.4, "serial", BY_ID),
    "serial errors and yearly slopes, two ways": (60, 30, 0.4, "both", TWO_WAYS),
    "counts": (200, 5, 0.4, "counts", {}),
    "counts, clustered": (200, 5, 0.4, "counts", BY_ID),
}


def bend(x):
    return np.sin(1.5 * x) / 2


def rows(rng, curve, units, periods, within, errors):
    unit, year = np.divmod(np.arange(units * periods), periods)
    level, shocks = rng.normal(size=units)[unit], rng.normal(size=(units, periods))
    x = np.sqrt(1 - within) * level + np.sqrt(within) * rng.normal(size=unit.size)
    z, trend = level + rng.normal(size=unit.size), np.cos(np.arange(periods))
    effects = np.tanh(level) + (trend - trend.mean())[year] / 4
    if errors != "independent":
        shocks = shocks.cumsum(axis=1) / np.sqrt(periods)
    mean = curve(x) + z / 2 + effects
    y = mean + shocks.ravel() * (0.5 + 0.2 * np.abs(x))
    y += (errors == "both") * rng.normal(0, 0.2, periods)[year] * x
    if errors == "counts":
        y = rng.poisson(3 * np.exp(mean) * rng.gamma(4, 1 / 4, y.size))
    return pd.DataFrame({"id": unit, "year": year, "x": x, "z": z, "y": y}), effects


def trial(name, rng):
    *design, options = DESIGNS[name]
    family = sm.families.Poisson() if "counts" in design else None

    def fit(curve):
        data, effects = rows(rng, curve, *design)
        model = smk.local_linear("y ~ s(x) + z | id + year", data, family=family)
        # Clustered limits take the units as sampled, and others as fixed.
        return model.fit(**options), rows(rng, curve, 20_000, *design[1:])[
            1
        ] if options else effects

    (res, effects), at = fit(bend), {"x": GRID, "z": 0.0}
    truth = (
        3 * np.exp(bend(GRID)) * np.exp(effects).mean() if family else bend(GRID) + effects.mean()
    )
    (lower, upper), band = res.get_prediction(at).conf_int().T, res.conf_band(at)
    slope, limits = 0.75 * np.exp(-(1.5**2) / 2), res.conf_int()
    return (
        np.mean((lower <= truth) & (truth <= upper)),
        np.all((band.lower <= truth) & (truth <= band.upper)),
        limits[0]["s(x)"] <= slope <= limits[1]["s(x)"],
        limits[0]["z"] <= 0.5 <= limits[1]["z"],
        fit(lambda x: x / 3)[0].test_linear().pvalue <= 0.05,
    )


if __name__ == "__main__":
    headers = "Panel", "pointwise", "band", "average slope", "control", "`test_linear`"
    cells = [([name], partial(trial, name)) for name in DESIGNS]
    run(__doc__, {"levels": (headers, cells, partial(map, percent))})
