"""Time the package beside its peers: `python benchmarks/speed.py [word ...]`.

Each time runs from the user's call to the answer, and is the least of several runs. Errors are the
largest against brute force: of the peak for a density, and of sd(y) for a fit.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import TESTS, MissingPeerError, best_time, duration, print_header, print_row, time_in_r
from scipy import special, stats

import statsmodels_kernsmooth as smk

import oracle  # isort: skip


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def curve(n):
    rng = np.random.default_rng(0)
    x = rng.random(n)
    return x, np.sin(2 * np.pi * x) + 0.4 * rng.normal(size=n)


def errors(exact, scale, *estimates):
    return [np.max(np.abs(estimate - exact)) / scale for estimate in estimates]


def density(n, default=False):
    from KDEpy import FFTKDE

    x = normal(n)
    h = None if default else 1.06 * n**-0.2
    peer, (grid, theirs) = best_time(lambda: FFTKDE(bw=h or "ISJ").fit(x).evaluate(1024))
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=h).pdf(grid))
    exact = oracle.pdf(x, grid[::64], h or smk.KernelDensity(x).fit().bw)
    return peer, ours, *errors(exact, exact.max(), values[::64], theirs[::64])[: 2 - default]


def density_at_rows(n, dimensions):
    x = normal(n, dimensions)
    peer, theirs = best_time(lambda: stats.gaussian_kde(x.T)(x.T))
    matrix = stats.gaussian_kde(x.T).covariance
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=matrix).predict())
    return peer, ours, *errors(theirs, theirs.max(), values)


def local_linear(formula):
    x, y = curve(10**6)
    frame, grid, h = pd.DataFrame({"x": x, "y": y}), np.linspace(x.min(), x.max(), 401), 0.02
    peer, theirs = time_in_r("KernSmooth", f"locpoly(x, y, bandwidth = {h})$y", x=x, y=y)
    model = (
        partial(smk.local_linear, "y ~ s(x)", frame) if formula else partial(smk.LocalLinear, y, x)
    )
    ours, values = best_time(lambda: model().fit(bw=h).predict(grid))
    exact = oracle.smoother(x, grid[::100], h) @ y
    return peer, ours, *errors(exact, y.std(), values[::100], theirs[::100])


def fit_and_band():
    x, y = curve(10**6)
    peer, _ = time_in_r("KernSmooth", "locpoly(x, y, bandwidth = dpill(x, y))$y", x=x, y=y)
    return peer, best_time(lambda: smk.LocalLinear(y, x).fit().conf_band())[0]


def fit_and_intervals():
    from nprobust import lprobust

    (x, y), at = curve(20000), np.linspace(0.02, 0.98, 30)
    ours, _ = best_time(lambda: smk.LocalLinear(y, x).fit().get_prediction(at).summary_frame())
    return best_time(lambda: lprobust(y, x, eval=at))[0], ours


def cross_validation():
    x, y = curve(2000)
    peer, _ = time_in_r("np", "npregbw(y ~ x, regtype = 'll', bwmethod = 'cv.ls')$bw", x=x, y=y)
    return peer, best_time(lambda: smk.LocalLinear(y, x).fit(bw="cv_ls"))[0]


def joint_density():
    x, h, axis = normal(10**6, 2), 0.1, np.linspace(-5, 5, 128)
    code = f"bkde2D(m, c({h}, {h}), c(128, 128), list(c(-5, 5), c(-5, 5)))$fhat"
    peer, theirs = time_in_r(
        "KernSmooth", f"if (!exists('m')) m <<- cbind(a, b); {code}", a=x[:, 0], b=x[:, 1]
    )
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    ours, values = best_time(lambda: smk.KernelDensity(x).fit(bw=[h, h]).pdf(grid))
    some = slice(128 * 64 + 30, 128 * 64 + 100, 7)
    exact = np.array([oracle.kernel("gaussian", (x - p) / h).prod(1).mean() for p in grid[some]])
    return peer, ours, *errors(exact / h**2, 1 / (2 * np.pi), values[some], theirs[some])


def mixed_regression():
    wage = pd.read_csv(TESTS / "data" / "wage1.csv")
    wage["female"], wage["parent"] = wage.female == "Female", wage.numdep > 0
    terms = "educ + exper + tenure + factor(female) + factor(parent)"
    peer, _ = time_in_r(
        "np",
        f"npregbw(lwage ~ {terms}, regtype = 'll', bwmethod = 'cv.aic')$bw",
        **{name: wage[name] for name in wage.columns.drop("region")},
    )
    formula = "lwage ~ s(educ, exper, tenure, female, parent)"
    return peer, best_time(lambda: smk.local_linear(formula, wage).fit(bw="aic"))[0]


def small_summary():
    frame = pd.DataFrame(dict(zip("xy", curve(200), strict=True)))
    peer, _ = best_time(lambda: str(smf.ols("y ~ x", frame).fit().summary()))
    return peer, best_time(lambda: str(smk.local_linear("y ~ s(x)", frame).fit().summary()))[0]


def against_mgcv(n, formula, call):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((n, 3)), columns=list("xzv"))
    frame["y"] = np.sin(2 * np.pi * frame.x) + 0.4 * rng.normal(size=n)
    if "c0" in formula:
        for k in range(10):
            frame[f"c{k}"] = rng.normal(size=n) + frame.x
            frame["y"] += 0.1 * frame[f"c{k}"]
    else:
        frame["y"] += np.cos(4 * frame.z) + ("v" in formula) * frame.v**2
    peer, _ = time_in_r("mgcv", f"fitted({call.format(formula)})[1]", **frame)

    def ours():
        res = smk.local_linear(formula, frame).fit()
        return (res.fittedvalues, res.bse) if "bam" in call else res.fittedvalues

    return peer, best_time(ours)[0]


def binary_band():
    x, _ = curve(10**6)
    y = 1.0 * (np.random.default_rng(1).random(x.size) < special.expit(2 * np.sin(2 * np.pi * x)))
    call = "fitted(bam(y ~ s(x), family = binomial, discrete = TRUE, nthreads = 2))[1]"
    model = partial(smk.LocalLinear, y, x, family=sm.families.Binomial())
    return time_in_r("mgcv", call, x=x, y=y)[0], best_time(lambda: model().fit().conf_band())[0]


def quantile_band():
    x, y = curve(10**5)
    call = "fitted(rq(y ~ splines::bs(x, df = 10), tau = 0.9, method = 'fn'))[1]"
    peer, _ = time_in_r("quantreg", call, x=x, y=y)
    return peer, best_time(lambda: smk.LocalQuantile(y, x).fit(q=0.9).conf_band())[0]


def fixed_effects():
    rng, (x, y) = np.random.default_rng(1), curve(10**6)
    frame = pd.DataFrame(
        {"id": rng.integers(0, 10**5, x.size), "year": rng.integers(0, 20, x.size)}
    )
    level, z = rng.normal(size=10**5)[frame.id], rng.normal(size=x.size)
    frame = frame.assign(x=x, z=z + level, y=y + z + 2 * level)
    call = "se(feols(y ~ splines::bs(x, df = 10) + z | id + year, d, cluster = ~id, nthreads = 2))"
    peer, _ = time_in_r("fixest", f"d <- data.frame(x, y, z, id, year); {call}", **frame)
    model, errors = partial(smk.local_linear, "y ~ s(x) + z | id + year", frame), {"groups": "id"}
    return peer, best_time(lambda: model().fit(cov_type="cluster", cov_kwds=errors).bse)[0]


BAM = "bam({}, discrete = TRUE, nthreads = 2)"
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
    ("formula, fit and summary, n = 200", "statsmodels OLS", small_summary),
    ("2-D density, 128 x 128 points, n = 1e6", "R bkde2D", joint_density),
    ("5-D density at its rows, n = 1e4", "scipy", partial(density_at_rows, 10**4, 5)),
    ("wages on 5 mixed regressors by aic", "R npregbw", mixed_regression),
    (
        "default 2-D fit, n = 1e5",
        "R gam",
        partial(against_mgcv, 10**5, "y ~ s(x, z)", "gam({})"),
    ),
    (
        "smooth and 10 controls, n = 1e6",
        "R bam",
        partial(against_mgcv, 10**6, f"y ~ s(x) + {CONTROLS}", BAM),
    ),
    (
        "three smooths, n = 1e6",
        "R bam",
        partial(against_mgcv, 10**6, "y ~ s(x) + s(z) + s(v)", BAM),
    ),
    ("0/1 response, default fit and band, n = 1e6", "R bam, no band", binary_band),
    (
        "90% quantile, default fit and band, n = 1e5",
        "R rq on ten B-splines, no band",
        quantile_band,
    ),
    ("smooth, control, 1e5 + 20 fixed effects, n = 1e6", "R feols on ten B-splines", fixed_effects),
]

if __name__ == "__main__":
    smk.config(progress=False)
    print(f"Engine build: {smk.engine_build}")
    print_header("Work", "Peer", "Peer time", "Ours", "Ratio", "Our error", "Peer error")
    for work, peer, measure in CASES:
        if sys.argv[1:] and not any(word in work for word in sys.argv[1:]):
            continue
        try:
            theirs, ours, *found = measure()
        except (ImportError, MissingPeerError) as error:
            print_row(work, peer, f"skipped: {error}", *[""] * 4)
            continue
        ratio = f"{theirs / ours:.{0 if theirs > 100 * ours else 2}f}"
        shown = [f"{error:.0e}" for error in found] + [""] * (2 - len(found))
        print_row(work, peer, duration(theirs), duration(ours), ratio, *shown)
