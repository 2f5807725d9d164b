"""How often the default 95% bands and intervals of periodic fits hold the true curve.

Run it as ``python benchmarks/periodic.py [reps] [design ...]``.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import signal, stats

import statsmodels_kernsmooth as smk

SIZE, CLUSTERS, GRID = 500, 50, np.linspace(0, 24, 97)
SMOOTH = "y ~ s(hour, period=24)"


def daily(hour):
    """Return a curve with two unequal peaks, and a slope at midnight."""
    return np.sin(hour * np.pi / 12 + 1) + 0.5 * np.cos(hour * np.pi / 6)


def rows(rng, concentration=0.0):
    """Return hours that crowd around midnight, with the curve and noise."""
    hour = rng.vonmises(0, concentration, SIZE) * 12 / np.pi
    return pd.DataFrame({"hour": hour, "y": daily(hour) + 0.5 * rng.normal(size=SIZE)})


def regression(rng, concentration=0.0):
    """Fit the curve alone."""
    return smk.local_linear(SMOOTH, rows(rng, concentration)).fit(), daily(GRID)


def flat(rng):
    """Fit noise, so that the windows are wide enough to hold several copies of a row."""
    return smk.local_linear(SMOOTH, rows(rng).assign(y=rng.normal(size=SIZE))).fit(), 0 * GRID


def additive(rng):
    """Fit the curve beside a smooth of a variable that follows the hour."""
    data = rows(rng)
    data["temp"] = np.cos(data.hour * np.pi / 12) + rng.normal(size=SIZE)
    data["y"] += np.sin(data.temp)
    res = smk.local_linear(f"{SMOOTH} + s(temp)", data).fit()
    return res, daily(GRID) + np.sin(data.temp).mean()


def clusters(rng):
    """Fit rows that share a shock within each cluster."""
    data = rows(rng).assign(id=np.arange(SIZE) % CLUSTERS)
    data["y"] += 0.5 * rng.normal(size=CLUSTERS)[data.id]
    res = smk.local_linear(SMOOTH, data).fit(cov_type="cluster", cov_kwds={"groups": "id"})
    return res, daily(GRID)


def serial(rng, size=SIZE):
    """Fit an hourly series with autoregressive errors."""
    hour, noise = np.arange(size), signal.lfilter([0.5], [1, -0.5], rng.normal(size=size))
    data = {"hour": hour, "y": daily(hour) + noise}
    return smk.local_linear(SMOOTH, data).fit(cov_type="HAC"), daily(GRID)


def poisson(rng):
    """Fit counts."""
    data = rows(rng)
    data["y"] = rng.poisson(np.exp(daily(data.hour)))
    return smk.local_linear(SMOOTH, data, family=sm.families.Poisson()).fit(), np.exp(daily(GRID))


def quantile(rng):
    """Fit the upper quartile."""
    return smk.local_quantile(SMOOTH, rows(rng)).fit(0.75), daily(GRID) + stats.norm.ppf(0.75) / 2


def density(rng, concentration):
    """Fit a von Mises density that peaks at midnight."""
    truth = stats.vonmises.pdf(GRID * np.pi / 12, concentration) * np.pi / 12
    return smk.kde("~ hour", rows(rng, concentration), period=24).fit(), truth


DESIGNS = {
    "even": regression,
    "crowded": partial(regression, concentration=1.5),
    "flat": flat,
    "additive": additive,
    "clusters": clusters,
    "serial": serial,
    "long": partial(serial, size=2000),
    "poisson": poisson,
    "quantile": quantile,
    "density": partial(density, concentration=2.0),
    "uniform": partial(density, concentration=0.0),
}


def coverage(design, reps):
    """Return the share of bands that hold the whole curve, and of intervals that hold a point."""
    held = []
    for seed in range(reps):
        res, truth = design(np.random.default_rng(seed))
        band = res.conf_band({"hour": GRID}, term="hour")
        is_inside = (band.pointwise_lower <= truth) & (truth <= band.pointwise_upper)
        held.append([np.all((band.lower <= truth) & (truth <= band.upper)), is_inside.mean()])
    return np.mean(held, axis=0)


if __name__ == "__main__":
    for name in sys.argv[2:] or DESIGNS:
        band, pointwise = coverage(DESIGNS[name], int(sys.argv[1]) if sys.argv[1:] else 500)
        print(f"{name:10} band {band:.1%}  pointwise {pointwise:.1%}", flush=True)
