"""Time the package against itself: `python benchmarks/scaling.py [part ...]`."""

import itertools
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import best_time, duration, print_header, print_row
from statsmodels.genmod.families import Poisson

import statsmodels_kernsmooth as smk

RNG = np.random.default_rng(0)
timed = partial(best_time, budget=0.3)


def inputs(n=10**6):
    """Data that nothing was tuned to, at a given bandwidth, against normal rows."""
    normal = RNG.normal(size=n)
    kinds = {
        "normal": (normal, {}),
        "uniform": (RNG.uniform(-2, 2, n), {}),
        "lognormal": (np.exp(normal), {}),
        "tied": (np.round(normal, 1), {}),
        "sorted": (np.sort(normal), {}),
        "weighted": (normal, {"weights": RNG.lognormal(size=n)}),
        "Epanechnikov": (normal, {"kernel": "epanechnikov"}),
        "tricube": (normal, {"kernel": "tricube"}),
    }
    print_header(
        "Rows", "Density", "Local linear", "Default fit and band", "Summary", "Fitted values"
    )
    for name, (x, options) in kinds.items():
        y, h = np.sin(x) + RNG.normal(size=n), 0.15 if "kernel" in options else 0.07
        grid = np.linspace(*np.quantile(x, [1e-4, 1 - 1e-4]), 401)
        density, fit = (
            partial(smk.KernelDensity, x, **options),
            partial(smk.LocalLinear, y, x, **options),
        )
        calls = [
            lambda m=density, h=h, g=grid: m().fit(h).pdf(g),
            lambda m=fit, h=h, g=grid: m().fit(h).predict(g),
            lambda m=fit: m().fit().conf_band(),
            lambda m=fit, h=h: m().fit(h).summary(),
            lambda m=fit, h=h: m().fit(h).fittedvalues,
        ]
        print_row(name, *(duration(timed(call)[0]) for call in calls))


def features(n=10**6):
    """Each option against the plain call with the same outputs."""
    x, by, grid = RNG.exponential(size=n), RNG.integers(0, 2, n), np.linspace(0, 6, 401)
    y, p = np.sin(x) + RNG.normal(size=n), RNG.random(n)

    def density(output=lambda res: res.pdf(grid), fit=(), **options):
        res = smk.KernelDensity(x, **options).fit(**dict(fit))
        return [output(part) for part in (res.values() if "by" in options else [res])]

    def regression(fit=(), **options):
        res = smk.LocalLinear(y, x, **options).fit(**dict(fit))
        return [part.predict(grid) for part in (res.values() if "by" in options else [res])]

    at_rows = partial(density, lambda res: res.pdf(x))
    rows = [
        (f"bounds, {b}", density, partial(density, bounds=(0, None), boundary=b))
        for b in ("linear", "reflect", "transform")
    ]
    for name, plain in (("density", density), ("regression", regression)):
        rows += [
            (f"{name}, {key}", plain, partial(plain, **{key: v}))
            for key, v in (("breaks", [1.0]), ("by", by))
        ]
        rows.append((f"{name}, one bandwidth", plain, partial(plain, fit={"adaptive": False})))
    rows.append(("density, Abramson's rule", density, partial(density, fit={"adaptive": True})))
    rows += [
        (
            f"{name} at 1e6 points",
            at_rows,
            partial(density, lambda res, n=name, v=v: getattr(res, n)(v)),
        )
        for name, v in (("logpdf", x), ("cdf", x), ("sf", x), ("ppf", p), ("rvs", n))
    ]
    rows += [
        ("loo_logpdf", at_rows, partial(density, lambda res: res.loo_logpdf)),
        ("modes", density, partial(density, lambda res: res.modes())),
        ("hdr", density, partial(density, lambda res: res.hdr())),
        (
            "cv_ls, against a given h",
            partial(regression, {"bw": 0.07}),
            partial(regression, {"bw": "cv_ls"}),
        ),
    ]
    print_header("Feature", "Plain", "With it", "Ratio")
    for name, plain, featured in rows:
        before, after = timed(plain)[0], timed(featured)[0]
        print_row(name, duration(before), duration(after), f"{after / before:.1f}")


def sizes():
    """Time, and peak memory over the size of the input columns."""
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}

    def fit(data, formula="y ~ s(x)", model=None, **options):
        return smk.local_linear(formula, data, **model or {}).fit(**options)

    # The number of columns that each reads, and the call.
    calls = {
        "density and band": (1, lambda d: smk.kde("~ x", d).fit().conf_band()),
        "fit and band": (2, lambda d: fit(d).conf_band()),
        "fit and summary": (2, lambda d: fit(d).summary()),
        "the same by arrays": (
            2,
            lambda d: smk.LocalLinear(d.y.values, d.x.values).fit().summary(),
        ),
        "with weights": (3, lambda d: fit(d, model={"weights": "w"}).summary()),
        "with clusters": (3, lambda d: fit(d, **clustered).summary()),
        "with HAC errors": (2, lambda d: fit(d, cov_type="HAC").summary()),
        "under Epanechnikov's kernel": (
            2,
            lambda d: fit(d, model={"kernel": "epanechnikov"}).summary(),
        ),
        "with counts": (2, lambda d: fit(d, "firm ~ s(x)", {"family": Poisson()}).summary()),
        "with a control": (3, lambda d: fit(d, "y ~ s(x) + w").summary()),
    }
    frames = [skewed_rows(n) for n in (10**6, 10**7)]
    print_header("Default", "n = 1e6", "1e7", "Memory at 1e7")
    for name, (n_columns, call) in calls.items():
        times = [duration(best_time(partial(call, frame), 0.3, 1)[0]) for frame in frames]
        tracemalloc.start()
        call(frames[-1])
        peak = tracemalloc.get_traced_memory()[1] / (n_columns * frames[-1].x.nbytes)
        tracemalloc.stop()
        print_row(name, *times, f"{peak:.1f}")


def skewed_rows(n):
    x, columns = (
        RNG.gamma(3, size=n),
        {"w": RNG.lognormal(0, 0.5, n), "firm": RNG.integers(0, 50, n)},
    )
    return pd.DataFrame({"x": x, "y": np.sin(x) + RNG.normal(size=n)} | columns)


def calls():
    """Calls that `interfaces.py` leaves out, with their fits, on skewed and weighted rows."""

    def fit(data, **options):
        return smk.local_linear("y ~ s(x)", data, weights="w").fit(**options)

    def kde(data, **options):
        return smk.kde("~ x", data, weights="w").fit(**options)

    work = {
        "density: diagnostics": lambda d: kde(d).plot_diagnostics().clear(),
        "density: at the rows, h = 1e-4": lambda d: kde(d, bw=1e-4).predict(),
        "density: at the rows, h = 1e3": lambda d: kde(d, bw=1e3).predict(),
        "fit: at the rows, h = 1e-4": lambda d: fit(d, bw=1e-4).fittedvalues,
        "fit: at the rows, h = 1e3": lambda d: fit(d, bw=1e3).fittedvalues,
        "fit: intervals at the rows": lambda d: fit(d).get_prediction().summary_frame(),
        "fit: diagnostics": lambda d: fit(d).plot_diagnostics().clear(),
        "fit: sensitivity": lambda d: fit(d).plot_sensitivity().clear(),
        "fit: wild band, 99 draws": lambda d: fit(d).conf_band(method="wild", reps=99),
    }
    frames = [skewed_rows(n) for n in (200, 10**4, 10**5, 10**6)]
    print_header("Call", "n = 200", "1e4", "1e5", "1e6")
    for name, call in work.items():
        print_row(name, *(duration(timed(partial(call, frame))[0]) for frame in frames))
    start = [sys.executable, "-c"]
    ours, theirs = (
        best_time(partial(subprocess.run, [*start, f"import {module}"], check=True))[0]
        for module in ("statsmodels_kernsmooth", "statsmodels.api")
    )
    print(f"\nImporting takes {duration(ours)}; statsmodels.api takes {duration(theirs)}.")


def algorithms():
    """The automatic choice against the best algorithm, for a density in several variables."""
    ratios = {}
    for n, m, d, h in itertools.product(
        [10**3, 3 * 10**4, 3 * 10**5], [100, 5000], [2, 3, 5], [0.05, 0.3]
    ):
        model, at = smk.KernelDensity(RNG.normal(size=(n, d))), RNG.normal(size=(m, d))
        names = ["auto", "tree", *["direct"] * (n * m < 10**9), *["fft"] * (d <= 3)]
        times = [
            best_time(lambda a=a, m=model, h=h, x=at: m.fit(h, algorithm=a).pdf(x), 0.05)[0]
            for a in names
        ]
        ratios[n, m, d, h] = times[0] / min(times[1:]), names[1 + np.argmin(times[1:])]
    print_header("n", "Points", "d", "h", "Auto over best", "Best")
    for case in sorted(ratios, key=ratios.get)[:-6:-1]:
        print_row(*case, f"{ratios[case][0]:.2f}", ratios[case][1])
    median = np.median([ratio for ratio, _ in ratios.values()])
    print(f"\nThe worst five of {len(ratios)}; the median is {median:.2f}.")


if __name__ == "__main__":
    smk.config(progress=False)
    warnings.filterwarnings("ignore", "More than 20 figures")
    parts = {part.__name__: part for part in (inputs, features, sizes, calls, algorithms)}
    for name in sys.argv[1:] or parts:
        parts[name]()
