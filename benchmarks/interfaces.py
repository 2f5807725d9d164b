"""Time each model through each call: `python benchmarks/interfaces.py [word ...]`.

Every time is in milliseconds. It starts from the data, so it holds the default fit too. A blank
means that the model has no such call.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import best_time, print_header, print_row
from scipy import special, stats

import statsmodels_kernsmooth as smk

SIZES = (200, 10**4, 10**6)
F, LAW = sm.families, stats.gamma(3, scale=0.4)
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}


def regression(formula, fit=None, **options):
    return lambda d: smk.local_linear(formula, d, **options).fit(**fit or {})


MODELS = {
    "density": lambda d: smk.kde("~ x", d).fit(),
    "density, by arrays": lambda d: smk.KernelDensity(d.x.to_numpy()).fit(),
    "density in two variables": lambda d: smk.kde("~ x + z", d).fit(),
    "mean": regression("y ~ s(x)"),
    "mean, by arrays": lambda d: smk.LocalLinear(d.y.to_numpy(), d.x.to_numpy()).fit(),
    "mean, weights": regression("y ~ s(x)", weights="e"),
    "mean, clusters of eight": regression("y ~ s(x)", CLUSTERED),
    "mean, HAC": regression("y ~ s(x)", {"cov_type": "HAC"}),
    "mean, Epanechnikov": regression("y ~ s(x)", kernel="epanechnikov"),
    "a control": regression("y ~ s(x) + z"),
    "a factor of 50 levels": regression("y ~ s(x) + C(id % 50)"),
    "two smooths": regression("y ~ s(x) + s(z)"),
    "a surface": regression("y ~ s(x, z)"),
    "0/1": regression("one ~ s(x)", family=F.Binomial()),
    "counts": regression("count ~ s(x)", family=F.Poisson()),
    "counts, exposure, a control": regression("count ~ s(x) + z", family=F.Poisson(), exposure="e"),
    "quantile": lambda d: smk.local_quantile("y ~ s(x)", d).fit(0.9),
    "lowess": regression("y ~ s(x)", {"span": 0.3, "robust": True}, kernel="tricube"),
    "fixed effects": regression("y ~ s(x) + z | id"),
    "varying coefficient": regression("y ~ s(x) + s(x, by=z)"),
    "periodic": regression("y ~ s(x, period=np.pi)"),
    "discontinuity": lambda d: smk.rd("y ~ s(x)", d, cutoff=1).fit(),
    "conditional density": lambda d: smk.conditional_kde("y ~ s(x)", d).fit(),
    "naive Bayes": lambda d: smk.naive_bayes("one ~ s(x) + s(z)", d).fit(),
}


def save(res, _):
    with tempfile.TemporaryDirectory() as folder:
        res.save(Path(folder, "fit"))


def test(res, _):
    if hasattr(res, "test_density"):
        return res.test_density()
    return res.test_constant() if hasattr(res, "test_constant") else res.test_distribution(LAW)


def drawn(figure):
    figure.canvas.draw()
    plt.close(figure)


# Each takes results, and 100 rows in the form that the model was given.
CALLS = {
    "fit": lambda res, _: res,
    "predict": lambda res, at: res.predict(at),
    "intervals": lambda res, at: res.get_prediction(at).summary_frame(),
    "band": lambda res, _: res.conf_band(),
    "effects": lambda res, _: res.get_margeff(),
    "test": test,
    "summary": lambda res, _: str(res.summary()),
    "plot": lambda res, _: drawn(res.plot()),
    "save": save,
}


def rows(n):
    rng = np.random.default_rng(0)
    x, z, e = rng.gamma(3, 0.4, n), rng.normal(size=n), rng.lognormal(0, 0.5, n)
    mean = np.sin(2 * x) + z / 3
    return pd.DataFrame({"x": x, "z": z, "e": e, "id": np.arange(n) // 8}).assign(
        y=mean + rng.standard_t(4, n) / 2,
        one=rng.random(n) < special.expit(mean),
        count=rng.poisson(e * np.exp(mean)),
    )


def has_call(name, call):
    try:
        call(MODELS[name](rows(200)), points(name, rows(200)))
    except (AttributeError, NotImplementedError, ValueError):
        return False
    return True


def points(name, data):
    return data.x[:100].to_numpy() if "arrays" in name else data[:100]


def milliseconds(name, call, data):
    fit, at = MODELS[name], points(name, data)
    return f"{1e3 * best_time(lambda: call(fit(data), at), 0.15, least=1)[0]:,.0f}"


if __name__ == "__main__":
    plt.switch_backend("agg")
    smk.config(progress=False)
    warnings.simplefilter("ignore", smk.KernSmoothWarning)
    names = [name for name in MODELS if any(word in name for word in sys.argv[1:] or [""])]
    calls = {name: [c if has_call(name, c) else None for c in CALLS.values()] for name in names}
    for data in map(rows, SIZES):
        print_header(f"{len(data):,} rows", *CALLS)
        for name in names:
            print_row(name, *(milliseconds(name, c, data) if c else "" for c in calls[name]))
