"""Robust passes, against lowess, loess and brute force."""

import json
import pickle
import warnings

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import DATA, frame, load
from statsmodels.nonparametric.smoothers_lowess import lowess

import statsmodels_kernsmooth as smk

CASES = json.loads((DATA / "lowess.json").read_text())
AT = np.array([0.1, 1.7, 3.0, 5.9])
LOWESS = {"span": 0.4, "robust": True}


def spoilt(n=150, seed=0):
    """The usual frame, with an outlier in every fifteenth row."""
    data = frame(n, seed)
    return data.assign(y=data.y + 6 * (data.index % 15 == 0))


def bisquare(residuals):
    return (1 - (residuals / (6 * np.median(np.abs(residuals)))).clip(-1, 1) ** 2) ** 2


def passes(fit, y, count=3):
    """Return the last weights, given a function from weights to fitted values."""
    weights = np.ones(len(y))
    for _ in range(count):
        weights = bisquare(y - fit(weights))
    return weights


def tricube(y, x, **options):
    return smk.LocalLinear(y, x, kernel="tricube", **options)


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_reference_values(case):
    data = load(case["data"])
    x, y = data[case["x"]], data[case["y"]]
    weights = 1 + np.arange(1, len(x) + 1) % 3 if case["weighted"] else None
    model = smk.LocalPolynomial(y, x, case["degree"], kernel="tricube", weights=weights)
    res = model.fit(span=case["span"], robust=case["robust"])
    with warnings.catch_warnings():  # Engel's richest household is rejected, and lies far out
        warnings.simplefilter("ignore", smk.EmptyWindowWarning)
        assert_allclose(res.predict(case["at"]), case["expected"], rtol=0, atol=1e-7 * y.std())


@pytest.mark.filterwarnings("ignore::statsmodels_kernsmooth.KernSmoothWarning")
@given(st.integers(0, 10**6), st.floats(0.2, 1), st.integers(0, 3), st.sampled_from([1, 12]))
def test_equals_statsmodels_lowess(seed, span, count, decimals):
    rng = np.random.default_rng(seed)
    x, at = np.round(rng.uniform(0, 5, 120), decimals), rng.uniform(-0.2, 5.2, 20)
    y = np.sin(x) + 0.3 * rng.standard_t(2, x.size)
    res = tricube(y, x).fit(span=span, robust=count)
    expected = lowess(y, x, span, count, return_sorted=False)
    assert_allclose(res.fittedvalues, expected, rtol=0, atol=1e-7)
    assert_allclose(res.resid, y - expected, rtol=0, atol=1e-7)
    assert_allclose(res.predict(at), lowess(y, x, span, count, xvals=at), rtol=0, atol=1e-7)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_lowess_is_followed_where_it_breaks_down(count, rng):
    x = np.linspace(0, 5, 200)
    y = np.sin(x) + 0.1 * rng.normal(size=x.size) + 500 * (np.arange(x.size) == 80)
    with pytest.warns(smk.KernSmoothWarning, match="emptied the windows"):
        res = tricube(y, x).fit(span=0.1, robust=count)
    assert_allclose(res.fittedvalues, lowess(y, x, 0.1, count)[:, 1], rtol=0, atol=1e-7)
    assert "emptied the windows" in " ".join(str(res.summary()).split())


@pytest.mark.parametrize(
    ("kernel", "degree", "options"),
    [
        ("gaussian", 1, {"bw": 0.4}),
        ("gaussian", 1, {}),
        ("gaussian", 2, {"span": 0.5}),
        ("epanechnikov", 0, {"bw": 0.8}),
        ("biweight", 1, {"bw": "cv_ls"}),
    ],
)
def test_passes_in_any_windows(kernel, degree, options):
    x, y = spoilt()[["x", "y"]].to_numpy().T
    res = smk.LocalPolynomial(y, x, degree, kernel=kernel).fit(robust=True, **options)
    weights = passes(lambda w: oracle.smoother(x, x, res.local_bw(), degree, kernel, w) @ y, y)
    assert_allclose(res.robust_weights, weights, atol=1e-7)
    assert_array_equal(res.robust_weights[::15], 0)
    for deriv in range(min(degree, 1) + 1):
        expected = oracle.smoother(x, AT, res.local_bw(AT), degree, kernel, weights, deriv) @ y
        assert_allclose(res.predict(AT, deriv=deriv), expected, rtol=0, atol=1e-7)
        assert_allclose(res.get_prediction(AT, deriv=deriv).predicted_mean, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "bw"),
    [("y ~ s(x) + z + g", 0.4), ("y ~ s(x) + s(z) + g", [0.4, 1]), ("y ~ s(x, z)", [0.5, 1.5])],
)
def test_each_pass_is_a_weighted_fit(formula, bw):
    data = spoilt()

    def weighted(w):
        return smk.local_linear(formula, data, weights=w).fit(bw=bw)

    weights = passes(lambda w: weighted(w).predict(data).to_numpy(), data.y.to_numpy())
    res, last = smk.local_linear(formula, data).fit(bw=bw, robust=True), weighted(weights)
    assert_allclose(res.robust_weights, weights, atol=1e-7)
    for found in (res.fittedvalues, res.predict(data), res.get_prediction(data).predicted_mean):
        assert_allclose(found, last.predict(data), rtol=0, atol=1e-7)
    linear = [name for name in res.params.index if not name.startswith("s(")]
    assert_allclose(res.params[linear], last.params[linear], rtol=0, atol=1e-7)
    assert_allclose(res.rsquared, last.rsquared, rtol=1e-6)
    if linear:  # terms that are not given stay at their means over all rows, rejected or not
        held = res.get_prediction({"x": [3.0]}, term="x").predicted_mean
        assert_allclose(held, res.predict(data.assign(x=3.0)).mean(), atol=1e-7)


def test_a_straight_fit_has_the_errors_of_rlm(rng):
    x = rng.uniform(0, 1, 4000)
    y = 1 + 2 * x + rng.standard_t(2, x.size)
    res = smk.LocalLinear(y, x).fit(bw=1e4, robust=30)
    norm = sm.robust.norms.TukeyBiweight(c=6 * 0.6744897501960817)
    rlm = sm.RLM(y, sm.add_constant(x), norm).fit(cov="H1", tol=1e-12, conv="coefs")
    assert_allclose(res.predict([0.0, 1.0]), np.cumsum(rlm.params), rtol=1e-6)
    # RLM's errors assume an even spread, and ours do not, so they differ by sampling error.
    assert_allclose(res.get_prediction([0.0]).se_mean, rlm.bse[0], rtol=0.05)


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("formula", ["y ~ s(x)", "y ~ s(x) + z"])
@pytest.mark.parametrize("wild", [1e4, -1e12])
def test_a_gross_outlier_is_as_good_as_dropped(wild, formula, kernel):
    data = frame()
    clean = smk.local_linear(formula, data[1:], kernel=kernel).fit(robust=True)
    data.loc[0, "y"] = wild
    res = smk.local_linear(formula, data, kernel=kernel).fit(robust=True)
    expected, found = (r.get_prediction({"x": AT, "z": 0}) for r in (clean, res))
    assert res.robust_weights[0] == 0
    assert np.all(np.abs(found.predicted_mean - expected.predicted_mean) < 0.5 * expected.se_mean)
    assert_allclose(found.se_mean, expected.se_mean, rtol=0.2)


def test_a_level_may_lose_all_its_rows():
    data = frame()
    data.loc[:1, ["g", "y"]] = [["A", 50.0], ["A", -50.0]]
    res = smk.local_linear("y ~ s(x) + g", data).fit(bw=0.4, robust=True)
    rest = smk.local_linear("y ~ s(x) + g", data[2:]).fit(bw=0.4, robust=True)
    assert_array_equal(res.robust_weights[:2], 0)
    # The two rows still move the median residual by one rank.
    assert_allclose(res.fittedvalues[2:], rest.fittedvalues, atol=0.005)


def test_both_kinds_of_weights():
    data = spoilt()
    x, y, f, w = (data[name].to_numpy() for name in ("x", "y", "f", "w"))
    counted = tricube(y, x, freq_weights=f).fit(**LOWESS)
    assert_allclose(counted.predict(AT), lowess(y.repeat(f), x.repeat(f), 0.4, xvals=AT), atol=1e-7)
    repeated = tricube(y.repeat(f), x.repeat(f)).fit(**LOWESS)
    assert_allclose(counted.get_prediction(AT).conf_int(), repeated.get_prediction(AT).conf_int())
    res = tricube(y, x, weights=w).fit(**LOWESS)
    matrix = oracle.smoother(x, AT, res.local_bw(AT), 1, "tricube", w * res.robust_weights)
    assert_allclose(res.predict(AT), matrix @ y, atol=1e-9)
    padded = tricube([*y, 1e9], [*x, 1e9], weights=[*w * 1e300, 0]).fit(**LOWESS)
    assert_allclose(padded.predict(AT), res.predict(AT), atol=1e-9)
    tiny = tricube(y, x, weights=np.full(x.size, 1e-307)).fit(**LOWESS)
    assert_allclose(tiny.predict(AT), lowess(y, x, 0.4, xvals=AT), atol=1e-7)


@pytest.mark.parametrize(
    ("shift", "scale", "level", "unit"),
    [(2.0**30, 1, 0, 1), (0, 1e-9, 0, 1e8), (0, 1e8, 0, 1e-9), (0, 1, 2.0**30, 1)],
)
def test_units_change_nothing(shift, scale, level, unit):
    x, y = np.round(spoilt()[["x", "y"]].to_numpy().T * 2**16) / 2**16  # so that shifts are exact
    plain, moved = (
        tricube(y, x).fit(**LOWESS),
        tricube(level + unit * y, shift + scale * x).fit(**LOWESS),
    )
    rounding = 1e-7 + 4 * np.spacing(level)
    assert_allclose((moved.fittedvalues - level) / unit, plain.fittedvalues, rtol=0, atol=rounding)
    errors = [res.get_prediction().se_mean for res in (moved, plain)]
    assert_allclose(errors[0] / unit, errors[1], rtol=1e-5)


def test_a_far_row_leaves_the_bulk_as_lowess_has_it():
    x, y = spoilt()[["x", "y"]].to_numpy().T
    x, y = np.append(x, 1e12), np.append(y, 0.0)
    res = tricube(y, x).fit(**LOWESS)
    assert_allclose(res.predict(AT), lowess(y, x, 0.4, xvals=AT), atol=1e-7)
    assert np.isfinite(res.fittedvalues).all() and "Results" in str(res.summary())


@pytest.mark.parametrize("slope", [0, 2])
@pytest.mark.parametrize("n", [2, 3, 50])
def test_an_exact_fit_rejects_nothing(n, slope):
    x = np.linspace(0, 1, n)
    res = tricube(0.1 + slope * x, x).fit(**LOWESS)
    assert_allclose(res.fittedvalues, 0.1 + slope * x, atol=1e-12)
    assert_allclose(res.robust_weights, 1)


def test_mostly_zeros_warn(rng):
    x = np.linspace(0, 1, 200)
    with pytest.warns(smk.KernSmoothWarning, match="fitted exactly"):
        smk.LocalLinear(1.0 * (rng.random(x.size) < 0.05), x).fit(span=0.7, robust=True)


def test_missing_rows_labels_and_dates():
    data = spoilt().set_index(np.arange(150) // 2)
    data["day"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(data.x, "D")
    data.iloc[3, data.columns.get_loc("y")] = np.nan
    res = smk.local_linear("y ~ s(day)", data, kernel="tricube").fit(**LOWESS)
    kept = data.dropna()
    assert_allclose(res.fittedvalues, lowess(kept.y, kept.x, 0.4, return_sorted=False), atol=1e-7)
    assert res.robust_weights.index.equals(kept.index)
    new = pd.DataFrame({"day": [kept.day.iloc[0], pd.NaT, kept.day.iloc[1]]}, index=[0, 0, 1])
    assert_array_equal(res.predict(new).isna(), [False, True, False])
    assert_array_equal(res.get_prediction(new).summary_frame()["mean"].isna(), [False, True, False])


def test_groups_breaks_and_clusters():
    data = spoilt(300)
    groups = smk.local_linear("y ~ s(x)", data, kernel="tricube", by="g").fit(**LOWESS)
    part = data[data.g == "b"]
    assert_allclose(groups["b"].predict(AT), lowess(part.y, part.x, 0.4, xvals=AT), atol=1e-7)
    assert groups.test_equal().pvalue < 0.01 and "Robust passes" in str(groups.summary())
    data["y"] += 2 * (data.x >= 3)
    model = smk.local_linear("y ~ s(x)", data, breaks=[3])
    res = model.fit(robust=True, cov_type="cluster", cov_kwds={"groups": "firm"})
    assert abs(res.jumps().iloc[0, 0] - 2) < 0.5


def test_tests_see_through_outliers(rng):
    data = pd.DataFrame({"x": rng.uniform(-1, 1, 300)})
    data["y"] = 0.6 * data.x**2 + 0.2 * rng.standard_cauchy(300)
    res = smk.local_linear("y ~ s(x)", data).fit(robust=True)
    assert res.test_linear().pvalue < 0.01
    assert res.test_parametric(smf.ols("y ~ x", data).fit()).pvalue < 0.01
    assert res.test_parametric(smf.ols("y ~ x + I(x**2)", data).fit()).pvalue > 0.05


def test_saving_and_borrowing():
    model = smk.local_linear("y ~ s(x) + z", spoilt())
    res = model.fit(robust=2)
    loaded = pickle.loads(pickle.dumps(res))
    for other in (loaded, model.fit(bw=res, robust=2)):
        assert_array_equal(other.robust_weights, res.robust_weights)
    assert_array_equal(model.fit(bw=res).local_bw(), res.local_bw())
    loaded.remove_data()
    assert str(pickle.loads(pickle.dumps(loaded)).summary()) == str(res.summary())


def test_summary_and_plots_show_the_rejected_rows():
    data = spoilt()
    res = smk.local_linear("y ~ s(x)", data).fit(robust=True)
    text = " ".join(str(res.summary()).split())
    assert "Robust passes: 3" in text and "Rows rejected: 10" in text
    panels = {ax.get_title(): ax for ax in res.plot_diagnostics().axes}
    dots, crosses = panels["Fit"].collections[:2]
    assert_allclose(dots.get_offsets(), data[["x", "y"]])
    assert_allclose(crosses.get_offsets(), data[["x", "y"]][::15])
    assert_allclose(
        panels["Robustness weights"].collections[0].get_offsets()[:, 1], res.robust_weights
    )
    assert_allclose(panels["Residuals"].collections[0].get_offsets()[:, 1], res.resid)


@pytest.mark.parametrize("robust", [-1, 2.5, "yes", None, 1000])
def test_passes_must_be_counted(robust):
    with pytest.raises(ValueError, match="robust must be a whole number"):
        smk.local_linear("y ~ s(x)", frame()).fit(robust=robust)


def test_what_passes_do_not_go_with():
    data = frame()
    with pytest.raises(ValueError, match="take no family"):
        smk.local_linear("f ~ s(x)", data, family=sm.families.Poisson()).fit(robust=True)
    with pytest.raises(ValueError, match="needs least squares"):
        smk.local_linear("y ~ s(x)", data).fit(bw=1, robust=True).smoother_weights()
    lazy = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=2)
    with pytest.raises(ValueError, match="robust needs all rows"):
        smk.local_linear("y ~ s(x)", lazy).fit(robust=True)
