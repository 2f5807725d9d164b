"""Large fits take their sums from points that stand in for the rows. The rows are the judge."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.inference import hypotheses
from statsmodels_kernsmooth.smoothing import binned_sample
from statsmodels_kernsmooth.smoothing.axis_curve import AxisCurve

N, AT = 160_000, np.array([-1.5, 0.3, 0.97, 4.0, 9.0])
ERRORS = {
    "HC3": {"cov_type": "HC3"},
    "clusters": {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
    "pairs of rows": {"cov_type": "cluster", "cov_kwds": {"groups": "pair"}},
    "two ways": {"cov_type": "cluster", "cov_kwds": {"groups": ["firm", "year"]}},
    "HAC": {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}},
    "HAC by period": {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "time": "firm"}},
}


@cache
def rows(n=N):
    rng = np.random.default_rng(5)
    x = np.where(rng.random(n) < 0.7, rng.normal(size=n), 2 + rng.gamma(2, 1.2, n))
    firm, noise = rng.integers(0, 300, n), rng.standard_t(6, n)
    data = {"x": x, "y": 40 + np.sin(x) + rng.normal(0, 0.05, 300)[firm] + noise / 2}
    data |= {"line": x + noise, "w": rng.lognormal(0, 0.5, n), "times": rng.integers(1, 4, n)}
    return pd.DataFrame(data).assign(
        firm=firm, pair=rng.permutation(n) // 2, year=firm % 7 + (x > 0)
    )


@pytest.fixture
def on_the_rows(monkeypatch):
    """Return a function that calls another with no points in place of the rows."""

    def call(function):
        with monkeypatch.context() as patch:
            patch.setattr(AxisCurve, "stand_ins", lambda *_, **__: None)
            patch.setattr(binned_sample, "_ROWS_FOR_BINS", np.inf)
            return function()

    return call


def variance(scores, data, name):
    """The variance of the sum of each row of scores, from the definitions."""

    def totals(*keys):
        return pd.DataFrame(scores.T).groupby([data[key] for key in keys]).sum().to_numpy()

    if name.startswith("HAC"):
        series = totals("firm") if "period" in name else scores.T
        lags = ERRORS[name]["cov_kwds"]["maxlags"]
        products = [(series[k:] * series[: len(series) - k]).sum(axis=0) for k in range(lags + 1)]
        return sum((1 - k / (lags + 1)) * (2 if k else 1) * p for k, p in enumerate(products))
    ways = np.atleast_1d(ERRORS[name]["cov_kwds"]["groups"])
    count = data[ways].nunique().min()
    total = sum((totals(way) ** 2).sum(axis=0) for way in ways)
    return count / (count - 1) * (total - (ways.size - 1) * (totals(*ways) ** 2).sum(axis=0))


@pytest.mark.parametrize(
    ("name", "weights"), [*((name, None) for name in ERRORS), ("HC3", "w"), ("clusters", "w")]
)
def test_errors_of_the_curve_against_brute_force(name, weights):
    data = rows()
    res = smk.local_linear("y ~ s(x)", data, weights=weights).fit(bw=0.2, **ERRORS[name])
    found = res.get_prediction({"x": AT})
    assert res._estimation.reduced.samples[0].x.size < N / 10
    w = None if weights is None else data.w.to_numpy()
    smoother = oracle.smoother(data.x.to_numpy(), AT, 0.2, w=w)
    scores = smoother * res.resid.to_numpy()
    if name == "HC3":
        exact = ((scores / (1 - res.leverage.to_numpy())) ** 2).sum(axis=1)
    else:
        exact = variance(scores, data, name)
    assert_allclose(found.predicted_mean, smoother @ data.y, rtol=0, atol=2e-9)
    assert_allclose(found.se_mean, np.sqrt(exact), rtol=0, atol=1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "uniform"])
def test_clustered_errors_beside_a_break_in_fewer_rows(kernel):
    data = rows(60_000)
    model = smk.local_linear("y ~ s(x)", data, kernel=kernel, breaks=[1.0])
    res = model.fit(bw=0.8, **ERRORS["clusters"])
    smoother = np.zeros((AT.size, len(data)))
    for side in (False, True):
        x, own, targets = data.x.to_numpy(), (data.x >= 1).to_numpy() == side, (side == (AT >= 1))
        smoother[np.ix_(targets, own)] = oracle.smoother(x[own], AT[targets], 0.8, name=kernel)
    exact = variance(smoother * res.resid.to_numpy(), data, "clusters")
    # Under a compact kernel, sums take residuals whose slight kinks are smoothed over.
    tolerance = 1e-7 if kernel == "gaussian" else 2e-3
    assert_allclose(res.get_prediction({"x": AT}).se_mean, np.sqrt(exact), rtol=tolerance)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"freq_weights": "times"}])
def test_the_header_is_that_of_the_rows(options):
    data = rows()
    res = smk.local_linear("y ~ s(x)", data, **options).fit()
    w = data[next(iter(options.values()))] if options else None
    total = np.average((data.y - np.average(data.y, weights=w)) ** 2, weights=w)
    left_out = np.average((res.resid / (1 - res.leverage)) ** 2, weights=w)
    # Cubics through the fit miss it by 1e-4 of its standard error, which leaves eight digits here.
    counts = w if "freq_weights" in options else 1
    assert_allclose(res.rsquared, 1 - np.average(res.resid**2, weights=w) / total, rtol=1e-8)
    assert_allclose(res.loo_rmse, np.sqrt(left_out), rtol=1e-8)
    assert_allclose(res.df_model, (res.leverage * counts).sum(), rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "weights"), [("HC3", None), ("clusters", "w"), ("pairs of rows", None), ("HAC", None)]
)
def test_effects_tests_and_bands_are_those_of_the_rows(name, weights, on_the_rows):
    def analysis():
        res = smk.local_linear("line ~ s(x)", rows(), weights=weights).fit(bw=0.3, **ERRORS[name])
        band, test = res.conf_band({"x": AT}), res.test_linear()
        return res.params, res.bse, band.upper - band.lower, test.statistic, test.pvalue

    # On the rows, weights in the average slope are joined by lines, which leaves three digits.
    tolerances = 1e-6, 1e-3, 1e-4, 1e-4, 1e-9
    for found, exact, tolerance in zip(analysis(), on_the_rows(analysis), tolerances, strict=True):
        assert_allclose(found, exact, rtol=tolerance)


def test_a_line_with_hardly_any_noise_is_not_rejected():
    data = rows().assign(y=lambda d: 3 * d.x + 1e-8 * (d.line - d.x))
    found, exact = (smk.local_linear(f"{y} ~ s(x)", data).fit(bw=0.5) for y in ("y", "line"))
    assert_allclose(found.test_linear().statistic, exact.test_linear().statistic, rtol=1e-4)
    assert_allclose(found.scale, 1e-16 * exact.scale, rtol=1e-4)


def test_a_decisive_test_draws_only_when_asked(monkeypatch):
    res = smk.local_linear("y ~ s(x)", rows(2000)).fit(bw=0.3)
    quick = pickle.loads(pickle.dumps(res.test_constant(rng=1)))
    monkeypatch.setattr(hypotheses, "_BEYOND_DRAWS", np.inf)
    full = res.test_constant(rng=1)
    assert quick == full and quick.statistic > 60 > full._null().max()
    assert_allclose(quick._null(), full._null())


@pytest.mark.parametrize("name", ["HC3", "clusters", "HAC"])
def test_a_summary_holds_three_times_the_input(name):
    data = rows.__wrapped__(3_000_000)[["x", "y", "firm"]].copy()
    tracemalloc.start()
    smk.local_linear("y ~ s(x)", data).fit(**ERRORS[name]).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * data.x.nbytes * (3 if name == "clusters" else 2)


def with_events(data, family):
    if family == "Poisson":
        return data.assign(y=np.random.default_rng(1).poisson(data.w * np.exp(np.sin(data.x))))
    return data.assign(y=1.0 * (data.line - data.x < np.sin(data.x)))


@pytest.mark.parametrize("kind", ["Binomial", "Poisson", "epanechnikov"])
def test_other_summaries_hold_three_times_the_input(kind):
    data, options = rows.__wrapped__(3_000_000), {"kernel": kind}
    if kind != "epanechnikov":
        data, options = with_events(data, kind), {"family": getattr(sm.families, kind)()}
    data = data[["x", "y"]].astype(float).copy()
    tracemalloc.start()
    smk.local_linear("y ~ s(x)", data, **options).fit().summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    copies = 0 if int(pd.__version__.partition(".")[0]) >= 3 else 1
    assert peak < (3 + copies) * 2 * data.x.nbytes


def test_a_compact_kernel_has_the_header_of_the_rows():
    data = rows()
    res = smk.local_linear("y ~ s(x)", data, kernel="epanechnikov").fit()
    assert res._estimation.reduced.samples[0].x.size < N / 4
    assert_allclose(res.rsquared, 1 - np.mean(res.resid**2) / data.y.var(ddof=0), rtol=1e-6)
    assert_allclose(res.loo_rmse**2, np.mean((res.resid / (1 - res.leverage)) ** 2), rtol=1e-6)


@pytest.mark.parametrize("family", ["Binomial", "Poisson"])
def test_a_family_is_that_of_the_rows(family, on_the_rows):
    data = with_events(rows(), family)

    def analysis():
        res = smk.local_linear("y ~ s(x)", data, family=getattr(sm.families, family)()).fit(bw=0.3)
        found = res.get_prediction({"x": AT}).summary_frame()
        header = (res.deviance, res.rsquared), (res.scale, res.loo_rmse)
        return *header, res.test_linear().statistic, res.df_model, res.params, res.bse, found

    # Errors are linearised about a rough curve, whose knots depend on the points.
    tolerances = 1e-8, 1e-6, 1e-4, 1e-4, 1e-4, 1e-3, 1e-4
    for found, exact, tolerance in zip(analysis(), on_the_rows(analysis), tolerances, strict=True):
        assert_allclose(found, exact, rtol=tolerance)


@pytest.mark.parametrize("name", ["clusters", "HAC"])
@pytest.mark.parametrize("at", [[], [np.nan]])
def test_points_without_any_value(name, at):
    res, points = (
        smk.local_linear("y ~ s(x)", rows()).fit(bw=0.3, **ERRORS[name]),
        {"x": np.array(at)},
    )
    for found in (res.get_prediction(points).se_mean, res.conf_band(points).upper):
        assert len(found) == len(at) and np.isnan(found).all()
