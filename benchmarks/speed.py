"""Time the package beside its peers: `python benchmarks/speed.py [word ...]`.

Each time runs from the user's call to the answer, and is the least of several runs. Each case runs
on three shapes of x, and its row shows the one with the middle ratio. Errors are the largest
against brute force: of the peak for a density, and of sd(y) for a fit.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from brute_force import factor_error, jump_error, likelihood_error, mean_error, quantile_error
from discontinuity import peer as rdrobust
from harness import TESTS, MissingPeerError, best_time, duration, print_header, print_row, time_in_r
from scipy import special, stats

import statsmodels_kernsmooth as smk

import oracle  # isort: skip

# Each has most of its rows between zero and one.
SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "normal": lambda rng, size: rng.normal(0.5, 0.2, size),
    "skewed mixture": lambda rng, size: np.where(
        rng.random(size) < 0.7, rng.normal(0.3, 0.12, size), 0.5 + rng.gamma(2, 0.15, size)
    ),
}
FASTLOWESS = """
import timeit, numpy, fastlowess
x, y = numpy.load("rows.npy")
model = fastlowess.Lowess(
    0.3, iterations=3, delta=0.0, scaling_method="mar", boundary_policy="noboundary"
)
print(min(timeit.repeat(lambda: model.fit(x, y), number=1, repeat=3)))
"""


def positions(shape, *size):
    return SHAPES[shape](np.random.default_rng(0), size)


def curve(shape, n):
    x = positions(shape, n)
    return x, np.sin(2 * np.pi * x) + 0.4 * np.random.default_rng(1).normal(size=n)


def table(x, y):
    return pd.DataFrame({"x": x, "y": y})


def errors(exact, scale, *estimates):
    return [np.max(np.abs(estimate - exact)) / scale for estimate in estimates]


def density(n, shape, default=False):
    from KDEpy import FFTKDE

    x = positions(shape, n)
    h = None if default else 1.06 * x.std() * n**-0.2
    peer, (grid, theirs) = best_time(lambda: FFTKDE(bw=h or "ISJ").fit(x).evaluate(1024))
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=h).pdf(grid))
    if default:  # it may change the scale, so the package's own sum over the rows must serve
        exact = smk.KernelDensity(x).fit(algorithm="direct").pdf(grid[::64])
        return peer, ours, *errors(exact, exact.max(), values[::64])
    exact = oracle.pdf(x, grid[::64], h)
    return peer, ours, *errors(exact, exact.max(), values[::64], theirs[::64])


def density_at_rows(n, dimensions, shape):
    x = positions(shape, n, dimensions)
    peer, theirs = best_time(lambda: stats.gaussian_kde(x.T)(x.T))
    matrix = stats.gaussian_kde(x.T).covariance
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=matrix).predict())
    return peer, ours, *errors(theirs, theirs.max(), values)


def local_linear(shape, formula):
    x, y = curve(shape, 10**6)
    frame, grid, h = table(x, y), np.linspace(x.min(), x.max(), 401), 0.02
    peer, theirs = time_in_r("KernSmooth", f"locpoly(x, y, bandwidth = {h})$y", x=x, y=y)
    model = (
        partial(smk.local_linear, "y ~ s(x)", frame) if formula else partial(smk.LocalLinear, y, x)
    )
    ours, values = best_time(lambda: model().fit(bw=h).predict(grid))
    some = slice(60, 300, 60)
    exact = oracle.smoother(x, grid[some], h) @ y
    return peer, ours, *errors(exact, y.std(), values[some], theirs[some])


def default_error(frame, **options):
    return mean_error(smk.local_linear("y ~ s(x)", frame).fit(**options), frame)


def fit_and_band(shape):
    x, y = curve(shape, 10**6)
    peer, _ = time_in_r("KernSmooth", "locpoly(x, y, bandwidth = dpill(x, y))$y", x=x, y=y)
    ours, _ = best_time(lambda: smk.LocalLinear(y, x).fit().conf_band())
    return peer, ours, default_error(table(x, y))


def fit_and_intervals(shape):
    from nprobust import lprobust

    (x, y), at = curve(shape, 20000), np.linspace(0.02, 0.98, 30)
    ours, _ = best_time(lambda: smk.LocalLinear(y, x).fit().get_prediction(at).summary_frame())
    return best_time(lambda: lprobust(y, x, eval=at))[0], ours, default_error(table(x, y))


def cross_validation(shape):
    x, y = curve(shape, 2000)
    peer, _ = time_in_r("np", "npregbw(y ~ x, regtype = 'll', bwmethod = 'cv.ls')$bw", x=x, y=y)
    ours, _ = best_time(lambda: smk.LocalLinear(y, x).fit(bw="cv_ls"))
    return peer, ours, default_error(table(x, y), bw="cv_ls")


def joint_density(shape):
    x, h, axis = stats.zscore(positions(shape, 10**6, 2)), 0.1, np.linspace(-5, 5, 128)
    code = f"bkde2D(m, c({h}, {h}), c(128, 128), list(c(-5, 5), c(-5, 5)))$fhat"
    peer, theirs = time_in_r(
        "KernSmooth", f"if (!exists('m')) m <<- cbind(a, b); {code}", a=x[:, 0], b=x[:, 1]
    )
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=[h, h]).pdf(grid))
    some = slice(128 * 64 + 30, 128 * 64 + 100, 7)
    exact = np.array([oracle.kernel("gaussian", (x - p) / h).prod(1).mean() for p in grid[some]])
    return peer, ours, *errors(exact / h**2, values.max(), values[some], theirs[some])


def mixed_regression(_):
    wage = pd.read_csv(TESTS / "data" / "wage1.csv")
    wage["female"], wage["parent"] = wage.female == "Female", wage.numdep > 0
    terms = "educ + exper + tenure + factor(female) + factor(parent)"
    peer, _ = time_in_r(
        "np",
        f"npregbw(lwage ~ {terms}, regtype = 'll', bwmethod = 'cv.aic')$bw",
        **{name: wage[name] for name in wage.columns.drop("region")},
    )
    formula = "lwage ~ s(educ, exper, tenure, female, parent)"
    ours, res = best_time(lambda: smk.local_linear(formula, wage).fit(bw="aic"))
    names = ["educ", "exper", "tenure"], ["female", "parent"]
    return peer, ours, factor_error(res, wage, *names, "lwage")


def summary(n, cov_type, shape):
    frame = table(*curve(shape, n)).assign(firm=np.random.default_rng(2).integers(0, 1000, n))
    keywords = {"cluster": {"groups": frame.firm}, "HAC": {"maxlags": 10}}.get(cov_type)
    options = {"cov_type": cov_type, "cov_kwds": keywords} if keywords else {}
    peer, _ = best_time(lambda: str(smf.ols("y ~ x", frame).fit(**options).summary()))
    ours, _ = best_time(lambda: str(smk.local_linear("y ~ s(x)", frame).fit(**options).summary()))
    return peer, ours, default_error(frame, **options)


def compact_at_rows(kernel, shape):
    frame = table(*curve(shape, 10**6))

    def fit(name):
        bw = smk.Kernel("gaussian").convert_bandwidth(0.02, name)
        return smk.local_linear("y ~ s(x)", frame, kernel=name).fit(bw=bw)

    times = (best_time(lambda k=name: fit(k).fittedvalues)[0] for name in ("gaussian", kernel))
    return *times, mean_error(fit(kernel), frame, kernel=kernel)


def against_mgcv(n, formula, call, output, shape):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(positions(shape, n, 3), columns=list("xzv"))
    frame["y"] = np.sin(2 * np.pi * frame.x) + 0.4 * rng.normal(size=n)
    if "c0" in formula:
        for k in range(10):
            frame[f"c{k}"] = rng.normal(size=n) + frame.x
            frame["y"] += 0.1 * frame[f"c{k}"]
    else:
        frame["y"] += np.cos(4 * frame.z) + ("v" in formula) * frame.v**2
    peer, _ = time_in_r("mgcv", f"fitted({call.format(formula)})[1]", **frame)
    ours, _ = best_time(lambda: output(smk.local_linear(formula, frame).fit()))
    names = formula.partition("s(")[2].partition(")")[0].split(", ")
    return peer, ours, mean_error(smk.local_linear(formula, frame).fit(), frame, names)


def binary_band(shape):
    x, family = positions(shape, 10**6), sm.families.Binomial()
    y = 1.0 * (np.random.default_rng(1).random(x.size) < special.expit(2 * np.sin(2 * np.pi * x)))
    call = "fitted(bam(y ~ s(x), family = binomial, discrete = TRUE, nthreads = 2))[1]"
    ours, _ = best_time(lambda: smk.LocalLinear(y, x, family=family).fit().conf_band())
    res = smk.local_linear("y ~ s(x)", table(x, y), family=family).fit()
    return time_in_r("mgcv", call, x=x, y=y)[0], ours, likelihood_error(res, table(x, y), family)


def quantile_band(shape):
    x, y = curve(shape, 10**5)
    call = "fitted(rq(y ~ splines::bs(x, df = 10), tau = 0.9, method = 'fn'))[1]"
    peer, _ = time_in_r("quantreg", call, x=x, y=y)
    ours, _ = best_time(lambda: smk.LocalQuantile(y, x).fit(q=0.9).conf_band())
    frame = table(x, y)
    return peer, ours, quantile_error(smk.local_quantile("y ~ s(x)", frame).fit(0.9), frame)


def lowess_at_rows(shape):
    x, y = curve(shape, 20_000)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), [x, y])
        command = [os.environ.get("PEER_PYTHON", sys.executable), "-c", FASTLOWESS]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise MissingPeerError(done.stderr.strip().splitlines()[-1])
    ours, fitted = best_time(
        lambda: smk.LocalLinear(y, x, kernel="tricube").fit(span=0.3, robust=True).fittedvalues
    )
    exact = sm.nonparametric.lowess(y, x, frac=0.3, it=3, delta=0, return_sorted=False)
    return float(done.stdout), ours, *errors(exact, y.std(), fitted)


def fixed_effects(shape):
    rng, (x, y) = np.random.default_rng(2), curve(shape, 10**6)
    frame = pd.DataFrame(
        {"id": rng.integers(0, 10**5, x.size), "year": rng.integers(0, 20, x.size)}
    )
    level, z = rng.normal(size=10**5)[frame.id], rng.normal(size=x.size)
    frame = frame.assign(x=x, z=z + level, y=y + z + 2 * level)
    call = "se(feols(y ~ splines::bs(x, df = 10) + z | id + year, d, cluster = ~id, nthreads = 2))"
    peer, _ = time_in_r("fixest", f"d <- data.frame(x, y, z, id, year); {call}", **frame)
    model = partial(smk.local_linear, "y ~ s(x) + z | id + year", frame)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}
    ours, _ = best_time(lambda: model().fit(**options).bse)
    return peer, ours, mean_error(model().fit(**options), frame)


def discontinuity(shape):
    x, y = curve(shape, 10**6)
    frame = table(x - 0.4, y + 0.3 * (x >= 0.4))
    peer, _ = best_time(lambda: rdrobust(frame.y.to_numpy(), frame.x.to_numpy()))
    ours, _ = best_time(lambda: smk.rd("y ~ s(x)", frame).fit().summary_frame())
    return peer, ours, jump_error(smk.rd("y ~ s(x)", frame).fit(), frame)


def fitted_and_errors(res):
    return res.fittedvalues, res.bse


BAM = "bam({}, discrete = TRUE, nthreads = 2)"
TENSOR = BAM.format("y ~ te(x, z, v)")
CONTROLS = " + ".join(f"c{k}" for k in range(10))
# Work, peer, and the function that measures it.
CASES = [
    ("density, given h, 1,024 points, n = 1e3", "KDEpy", partial(density, 10**3)),
    ("density, given h, 1,024 points, n = 1e6", "KDEpy", partial(density, 10**6)),
    ("density, given h, 1,024 points, n = 1e7", "KDEpy", partial(density, 10**7)),
    ("density, default h, n = 1e6", "KDEpy, ISJ", partial(density, 10**6, default=True)),
    ("density at its rows, n = 2e4", "scipy", partial(density_at_rows, 20000, 1)),
    ("local linear, given h, n = 1e6", "R locpoly", partial(local_linear, formula=False)),
    ("the same local linear by formula", "R locpoly", partial(local_linear, formula=True)),
    ("default fit and band, n = 1e6", "R dpill + locpoly, no band", fit_and_band),
    ("default fit and 30 intervals, n = 2e4", "nprobust", fit_and_intervals),
    ("local linear by cv_ls, n = 2,000", "R npregbw", cross_validation),
    ("formula, fit and summary, n = 200", "statsmodels OLS", partial(summary, 200, None)),
    ("formula, fit and summary, n = 1e6", "statsmodels OLS", partial(summary, 10**6, None)),
    ("that summary with 1,000 clusters", "statsmodels OLS", partial(summary, 10**6, "cluster")),
    ("that summary with HAC errors, 10 lags", "statsmodels OLS", partial(summary, 10**6, "HAC")),
    *(
        (f"fitted values, {name} kernel, n = 1e6", "ours, Gaussian", partial(compact_at_rows, name))
        for name in ("epanechnikov", "tricube")
    ),
    ("2-D density, 128 x 128 points, n = 1e6", "R bkde2D", joint_density),
    ("5-D density at its rows, n = 1e4", "scipy", partial(density_at_rows, 10**4, 5)),
    ("wages on 5 mixed regressors by aic", "R npregbw", mixed_regression),
    (
        "default 2-D fit, n = 1e5",
        "R gam",
        partial(against_mgcv, 10**5, "y ~ s(x, z)", "gam({})", lambda res: res.fittedvalues),
    ),
    (
        "default 3-D fit and summary, n = 5e4",
        "R bam with te",
        partial(
            against_mgcv,
            50_000,
            "y ~ s(x, z, v)",
            BAM.format("y ~ te(x, z, v)"),
            lambda res: str(res.summary()),
        ),
    ),
    (
        "smooth and 10 controls, n = 1e6",
        "R bam",
        partial(against_mgcv, 10**6, f"y ~ s(x) + {CONTROLS}", BAM, fitted_and_errors),
    ),
    (
        "three smooths, n = 1e6",
        "R bam",
        partial(against_mgcv, 10**6, "y ~ s(x) + s(z) + s(v)", BAM, fitted_and_errors),
    ),
    ("0/1 response, default fit and band, n = 1e6", "R bam, no band", binary_band),
    (
        "90% quantile, default fit and band, n = 1e5",
        "R rq on ten B-splines, no band",
        quantile_band,
    ),
    ("smooth, control, 1e5 + 20 fixed effects, n = 1e6", "R feols on ten B-splines", fixed_effects),
    ("lowess at every row, span 0.3, 3 passes, n = 2e4", "fastlowess, `delta=0`", lowess_at_rows),
    ("default discontinuity, n = 1e6", "rdrobust (PyPI)", discontinuity),
]


def shown(ratio):
    return f"{ratio:.0f}" if ratio > 100 else f"{ratio:#.3g}".rstrip(".")


if __name__ == "__main__":
    smk.config(progress=False)
    print(f"Engine build: {smk.engine_build}")
    print_header("Work", "Peer", "Peer time", "Ours", "Ratio", "Range", "Our error", "Peer error")
    for work, peer, measure in CASES:
        if sys.argv[1:] and not any(word in work for word in sys.argv[1:]):
            continue
        try:
            runs = [measure(shape) for shape in ([None] if measure is mixed_regression else SHAPES)]
        except (ImportError, MissingPeerError) as error:
            print_row(work, peer, f"skipped: {error}", *[""] * 5)
            continue
        runs.sort(key=lambda run: run[0] / run[1])
        ratios, middle = [shown(run[0] / run[1]) for run in runs], len(runs) // 2
        worst = [f"{error:.0e}" for error in np.max(runs, axis=0)[2:]]
        spread = f"{ratios[0]} to {ratios[-1]}" * (len(runs) > 1)
        cells = *map(duration, runs[middle][:2]), ratios[middle], spread, *[*worst, "", ""][:2]
        print_row(work, peer, *cells)
