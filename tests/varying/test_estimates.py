"""Varying coefficients against np, brute force and least squares."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import DATA, load
from scipy import stats
from varying_oracle import hat, treated, weights

import statsmodels_kernsmooth as smk

REFERENCE = json.loads((DATA / "varying.json").read_text())
FORMULA = "y ~ s(x) + s(x, by=d)"
AT = np.linspace(0.5, 5.5, 6)
WIDE = 1e7


def coefficient(res, term="x:d", at=AT, **options):
    return res.get_prediction({term.split(":")[0]: at}, term=term, **options)


def wages():
    return load("wage1").assign(woman=lambda data: 1.0 * (data.female == "Female"))


@pytest.mark.parametrize("case", REFERENCE["fits"], ids=lambda case: "+".join(case["by"]))
def test_degree_zero_is_npscoef(case):
    formula = "lwage ~ s(exper)" + "".join(f" + s(exper, by={name})" for name in case["by"])
    # np scales Epanechnikov's kernel to a variance of one.
    bw = case["bw"] * (5**0.5 if case["kernel"] == "epanechnikov" else 1)
    res = smk.nadaraya_watson(formula, wages(), kernel=case["kernel"]).fit(bw)
    found = [res.predict({"exper": case["at"]} | dict.fromkeys(case["by"], 0))]
    found += [coefficient(res, f"exper:{name}", case["at"]).predicted_mean for name in case["by"]]
    assert_allclose(found, case["betas"], rtol=0, atol=1e-9)


def test_cross_validation_is_npscoefbw():
    res = smk.nadaraya_watson("lwage ~ s(exper) + s(exper, by=woman)", wages()).fit("cv_ls")
    assert_allclose(res.bw, REFERENCE["cv"]["bw"], rtol=1e-4)  # both searches stop about here


@pytest.mark.parametrize(
    ("n", "kernel", "h", "degree", "algorithm"),
    [
        (300, "gaussian", 0.4, 1, "auto"),
        (300, "gaussian", 0.6, 2, "direct"),
        (300, "uniform", 1.0, 1, "auto"),
        (300, "triangular", 2.0, 3, "auto"),
        (20_000, "gaussian", 0.2, 1, "auto"),
        (20_000, "tricube", 0.5, 2, "auto"),
    ],
)
def test_the_fit_is_kernel_weighted_least_squares(n, kernel, h, degree, algorithm):
    data = treated(n)
    model = smk.local_polynomial(
        FORMULA + " + s(x, by=e)", data, degree=degree, kernel=kernel, weights="w"
    )
    res, columns = model.fit(h, algorithm=algorithm), data[["d", "e"]]
    for deriv in (0, 1):
        betas = weights(data.x, columns, AT, h, degree, kernel, data.w, deriv) @ data.y.to_numpy()
        found = res.predict({"x": AT, "d": 1, "e": 2}, deriv=deriv)
        assert_allclose(found, betas @ [1, 1, 2], rtol=0, atol=1e-9)
        if n < 1000:
            found = coefficient(res, "x:e", deriv=deriv).predicted_mean
            assert_allclose(found, betas[:, 2], rtol=0, atol=1e-9)


def test_many_targets_are_as_exact_as_few():
    data = treated(12_000)
    res = smk.local_linear("y ~ s(x, by=e)", data).fit(0.3, cov_type="HC0")
    some = data.iloc[::1000]
    rows = np.einsum("ik,ikj->ij", np.c_[np.ones(12), some.e], weights(data.x, data.e, some.x, 0.3))
    assert_allclose(res.fittedvalues[some.index], rows @ data.y, rtol=0, atol=1e-9)
    errors = res.get_prediction(data).se_mean[some.index]
    assert_allclose(errors, np.sqrt(rows**2 @ res.resid**2), rtol=1e-8)


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0.5, 3), st.floats(-50, 50), st.floats(0.01, 100))
def test_units_of_the_multiplier_only_rescale_its_coefficient(seed, h, shift, scale):
    data = treated(120, seed)
    res = smk.local_linear("y ~ s(x, by=e)", data.assign(e=data.e * scale + shift)).fit(h)
    assert_allclose(res.fittedvalues, hat(data.x, data.e, h) @ data.y, rtol=0, atol=1e-9)
    expected = weights(data.x, data.e, AT, h)[:, 1] @ data.y
    assert_allclose(coefficient(res, "x:e").predicted_mean * scale, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"])
def test_errors_are_the_sandwich(cov_type):
    data, h = treated(), 0.7
    options = {"cluster": {"groups": "firm"}, "HAC": {"maxlags": 3, "time": np.arange(300)}}
    res = smk.local_linear("y ~ s(x, by=e)", data).fit(
        h, cov_type=cov_type, cov_kwds=options.get(cov_type)
    )
    smoother, y, lags = hat(data.x, data.e, h), data.y.to_numpy(), np.arange(300)
    errors, leverage = y - smoother @ y, np.diag(smoother)
    room, products = 300 - leverage.sum(), np.outer(errors, errors)
    meat = {
        "nonrobust": np.eye(300) * (errors @ errors) / room,
        "HC0": np.diag(errors**2),
        "HC1": np.diag(errors**2) * 300 / room,
        "HC2": np.diag(errors**2 / (1 - leverage)),
        "HC3": np.diag(errors**2 / (1 - leverage) ** 2),
        "cluster": products * np.equal.outer(*[data.firm.to_numpy()] * 2) * 25 / 24,
        "HAC": products * (1 - np.abs(lags - lags[:, None]) / 4).clip(0),
    }[cov_type]
    frame = coefficient(res, "x:e").summary_frame()
    assert_allclose(res.leverage, leverage, rtol=1e-9)
    for degree, name in ((1, "mean"), (2, "mean_bc")):
        rows = weights(data.x, data.e, AT, h, degree)[:, 1]
        assert_allclose(frame[name], rows @ y, rtol=0, atol=1e-9)
        assert_allclose(frame[f"{name}_se"] ** 2, np.diag(rows @ meat @ rows.T), rtol=1e-8)


def test_a_band_has_the_critical_value_of_the_exact_covariance(rng):
    data, at = treated(1500), np.linspace(0.3, 5.7, 40)
    res = smk.local_linear(FORMULA, data).fit(0.5, cov_type="nonrobust")
    rows = weights(data.x, data.d, at, 0.5, 2)[:, 1]
    rows /= np.linalg.norm(rows, axis=1)[:, None]
    draws = rng.multivariate_normal(np.zeros(40), rows @ rows.T, 20_000, method="eigh")
    band = res.conf_band({"x": at}, term="x:d", reps=19_999)
    # Each quantile has a standard error of 0.012.
    assert_allclose(band.critical_value, np.quantile(np.abs(draws).max(axis=1), 0.95), atol=0.05)


@pytest.mark.parametrize("cov_type", ["pooled", "nn"])
def test_a_noisy_group_does_not_borrow_a_quiet_ones_variance(cov_type):
    data = treated()
    data["y"] += 3 * data.d * np.random.default_rng(1).normal(size=300)
    res = smk.local_linear(FORMULA, data).fit(0.8, cov_type=cov_type)
    apart = smk.local_linear("y ~ s(x)", data, by="d").fit(0.8, cov_type=cov_type)
    errors = [apart[d].get_prediction({"x": AT}).se_mean for d in (0, 1)]
    assert_allclose(coefficient(res).se_mean, np.hypot(*errors), rtol=1e-8)


def test_a_familys_dispersion_differs_by_group():
    data = treated(1000)
    data["y"] += 3 * data.d * np.random.default_rng(1).normal(size=1000)
    res = smk.local_linear(FORMULA, data, family=sm.families.Gaussian()).fit(0.8)
    expected = smk.local_linear(FORMULA, data).fit(0.8)
    errors = [fit.get_prediction({"x": AT, "d": 0}).se_mean for fit in (res, expected)]
    # The two pool other neighbours; one dispersion for both groups would be five times too large.
    assert_allclose(*errors, rtol=0.5)


def test_controls_are_profile_least_squares():
    data = treated()
    res = smk.local_linear(FORMULA + " + z + v", data).fit(0.6)
    left, controls = np.eye(300) - hat(data.x, data.d, 0.6), data[["z", "v"]].to_numpy()
    coefs = np.linalg.lstsq(left @ controls, left @ data.y, rcond=None)[0]
    assert_allclose(res.params[["z", "v"]], coefs, rtol=0, atol=1e-9)
    expected = weights(data.x, data.d, AT, 0.6)[:, 1] @ (data.y - controls @ coefs)
    assert_allclose(coefficient(res).predicted_mean, expected, rtol=0, atol=1e-9)


def test_other_smooths_are_backfitted():
    data = treated(150)
    res = smk.local_linear(FORMULA + " + s(v)", data).fit([0.7, 1.0])
    centre, y = np.eye(150) - 1 / 150, data.y - data.y.mean()
    first, second = centre @ hat(data.x, data.d, 0.7), centre @ hat(data.v, np.empty((150, 0)), 1.0)
    other = np.linalg.solve(np.eye(150) - second @ first, second @ (y - first @ y))
    expected = weights(data.x, data.d, AT, 0.7)[:, 1] @ (y - other)
    assert_allclose(coefficient(res).predicted_mean, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("terms", "linear"),
    [("s(x, by=e) + z", "x * e + z"), ("s(x, by=e) + s(v, by=d)", "x * e + v * d")],
)
def test_wide_windows_give_the_linear_interaction(terms, linear):
    data = treated()
    res = smk.local_linear(f"y ~ {terms}", data).fit(WIDE, cov_type="HC0")
    ols = smf.ols(f"y ~ {linear}", data).fit(cov_type="HC0")
    assert_allclose(res.fittedvalues, ols.fittedvalues, atol=1e-7)
    assert_allclose(res.df_model, ols.df_model + 1)
    expected = ols.t_test([f"e + {x} * x:e" for x in AT])
    assert_allclose(coefficient(res, "x:e").predicted_mean, expected.effect, atol=1e-7)
    average = ols.t_test(f"e + {data.x.mean():.15f} * x:e")
    sampling = ols.params["x:e"] ** 2 * data.x.var(ddof=0) / 300
    assert_allclose(res.params["e"], average.effect[0], atol=1e-7)
    assert_allclose(res.bse["e"] ** 2, average.sd[0, 0] ** 2 + sampling, rtol=1e-6)
    assert_allclose(res.params["s(x)"], ols.params["x"] + ols.params["x:e"] * data.e.mean())


def test_fixed_effects_are_absorbed():
    data = treated()
    data["y"] += data.groupby("firm").d.transform("mean") * 5
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data.firm}}
    res = smk.local_linear(FORMULA + " + z | firm", data).fit(WIDE, **errors)
    expected = smf.ols("y ~ x * d + z + C(firm)", data).fit().t_test([f"d + {x} * x:d" for x in AT])
    assert_allclose(coefficient(res).predicted_mean, expected.effect, atol=1e-7)
    res = smk.local_linear(FORMULA + " + z | firm", data).fit(**errors)
    found = coefficient(res)
    assert np.all(np.abs(found.predicted_mean - AT / 3) < 3 * found.se_mean)
    assert "x:d" in str(res.summary())


@pytest.mark.parametrize("terms", ["s(x) + s(x, by=g)", "s(x, by=g)"])
def test_average_effects_have_the_errors_of_their_weights(terms):
    data, h = treated(200), 0.8
    res = smk.local_linear(f"y ~ {terms}", data).fit(h, cov_type="HC0")
    columns = pd.get_dummies(data.g, drop_first=True, dtype=float)
    effects, left = weights(data.x, columns, data.x, h)[:, 1], np.eye(200) - hat(data.x, columns, h)
    rows = effects.mean(axis=0) @ (np.eye(200) + left)
    variance = rows**2 @ res.resid**2 + np.var(effects @ data.y) / 200
    assert_allclose(res.params["g[T.b]"], rows @ data.y, rtol=0, atol=1e-9)
    assert_allclose(res.bse["g[T.b]"] ** 2, variance, rtol=1e-8)


@pytest.mark.parametrize("name", ["Binomial", "Poisson"])
def test_wide_windows_give_the_glm(name, rng):
    data, family = treated(400), getattr(sm.families, name)()
    mean = family.link.inverse((data.y - 1) / 2)
    data["y"] = rng.binomial(1, mean) if name == "Binomial" else rng.poisson(mean)
    data["d"] = data.d == 1
    res = smk.local_linear(FORMULA + " + z", data, family=family).fit(WIDE)
    glm = smf.glm("y ~ x * d + z", data, family=family).fit(tol=1e-12)
    assert_allclose(res.fittedvalues, glm.fittedvalues, atol=1e-6)
    expected = glm.params["d[T.True]"] + glm.params["x:d[T.True]"] * AT
    assert_allclose(coefficient(res).predicted_mean, expected, atol=1e-6)
    change = glm.predict(data.assign(d=True)) - glm.predict(data.assign(d=False))
    assert_allclose(res.get_margeff().params["d[T.True]"], change.mean(), atol=1e-6)


def test_quantiles_have_varying_coefficients():
    data = treated(600)
    data["y"] += 2 * data.d * np.random.default_rng(1).normal(size=600) - np.sin(data.x)
    data["y"] -= 0.3 * data.z
    gap = stats.norm.ppf(0.75) * (np.hypot(2, 0.3) - 0.3)
    fan = smk.local_quantile(FORMULA, data).fit(q=[0.25, 0.75], bw=2.0)
    for q, sign in ((0.25, -1), (0.75, 1)):
        found = coefficient(fan[q])
        assert np.all(np.abs(found.predicted_mean - AT / 3 - sign * gap) < 3 * found.se_mean)
        change = np.diff([fan[q].predict({"x": AT, "d": d}) for d in (0, 1)], axis=0)[0]
        assert_allclose(found.predicted_mean, change, atol=1e-9)


def test_marginal_effects_follow_the_chain_rule():
    data = treated().assign(e=lambda rows: np.exp(rows.e / 2))
    res = smk.local_linear("y ~ s(x, by=np.log(e))", data).fit(WIDE)
    coefs = smf.ols("y ~ x * np.log(e)", data).fit().params
    effects = coefs["np.log(e)"] + coefs["x:np.log(e)"] * data.x
    assert_allclose(res.get_margeff().params["e"], (effects / data.e).mean(), rtol=1e-6)
    res = smk.local_linear(FORMULA, data).fit(0.7)
    listed = res.get_margeff(atexog={"x": [2.0, 4.0]}).params[["d at x=2", "d at x=4"]]
    assert_allclose(listed, coefficient(res, at=[2.0, 4.0]).summary_frame().mean_bc)


def test_a_factor_gives_each_level_its_own_curve_and_windows():
    data = treated(600)
    data["x"] += 2 * (data.g == "c")
    res = smk.local_linear("y ~ s(x, by=g)", data, weights="w").fit()
    apart = smk.local_linear("y ~ s(x)", data, weights="w", by="g").fit()
    for level, alone in apart.items():
        at, term = {"x": AT + 2 * (level == "c")}, f"x:g[{level}]"
        assert_allclose(res.local_bw(at | {"g": level}), alone.local_bw(at))
        assert_allclose(res.predict(at | {"g": level}), alone.predict(at), rtol=0, atol=1e-9)
        found, expected = res.get_prediction(at, term=term), alone.get_prediction(at)
        assert_allclose(found.se_mean, expected.se_mean, rtol=1e-8)
        assert_allclose(res.conf_band(term=term).grid[[0, -1]], alone.conf_band().grid[[0, -1]])


def test_levels_share_their_controls():
    data = treated()
    res = smk.local_linear("y ~ s(x, by=g) + z", data).fit(0.8)
    left = np.eye(300) - hat(data.x, pd.get_dummies(data.g, drop_first=True, dtype=float), 0.8)
    z = left @ data.z
    assert_allclose(res.params["z"], z @ left @ data.y / (z @ z), rtol=0, atol=1e-9)
    joint = smk.local_linear("y ~ s(x) + s(x, by=g) + z", data).fit(0.8)
    assert_allclose(res.fittedvalues, joint.fittedvalues, rtol=0, atol=1e-9)
    for method in ("multiplier", "wild"):
        bands = [fit.conf_band(data.head(9), method=method, reps=99) for fit in (res, joint)]
        assert_allclose(bands[0].summary_frame().upper, bands[1].summary_frame().upper, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"bw": "cv_ls"}, {"bw": "aic"}, {"span": 0.4}], ids=str)
def test_selected_windows_are_those_of_the_fit(options):
    data = treated(150)
    res = smk.local_linear(FORMULA, data).fit(**options)
    expected = weights(data.x, data.d, AT, res.local_bw({"x": AT}))[:, 1] @ data.y
    assert_allclose(coefficient(res).predicted_mean, expected, rtol=0, atol=1e-9)
    assert np.abs(expected - AT / 3).max() < 0.7


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_default_windows_are_tame_where_one_group_is_sparse(kernel, rng):
    x = rng.normal(size=800)
    d = 1.0 * (rng.random(800) < 1 / (1 + np.exp(2.5 - 2 * x)))
    data = pd.DataFrame({"x": x, "d": d, "y": np.sin(3 * x) + d + 0.3 * rng.normal(size=800)})
    res, at = smk.local_linear(FORMULA, data, kernel=kernel).fit(), np.linspace(-2.5, 2.5, 30)
    rows = weights(x, d, at, res.local_bw({"x": at}), name=kernel)
    assert np.all(np.sum((rows[:, 0] + rows[:, 1]) ** 2, axis=1) < 1)
    assert res.conf_band(term="x:d").grid.min() >= x[d == 1].min()
    assert "overlap only" in str(res.summary())


def test_tests_tell_zero_constant_and_linear_apart():
    data = treated(800, seed=1)
    data["y"] += np.sin(4 * data.x) - data.d * data.x / 3  # a baseline that no quintic follows
    for degree, effect in enumerate([0, 1, data.x / 2, np.sin(data.x)]):
        res = smk.local_linear(FORMULA + " + z", data.assign(y=data.y + effect * data.d)).fit(0.4)
        tests = (res.test_significance, res.test_constant, res.test_linear)
        assert [test("x:d").pvalue < 0.01 for test in tests] == [k < degree for k in range(3)]


def test_a_linear_interaction_is_tested_against_varying_coefficients():
    data = treated(600)
    line = data.y - np.sin(data.x)
    for y, is_wrong in (
        (line, False),
        (line + (data.d - 0.25 - data.x / 12) * np.sin(2 * data.x), True),
    ):
        rows = data.assign(y=y)
        res = smk.local_linear(FORMULA + " + z", rows).fit(0.5)
        assert (res.test_parametric(smf.ols("y ~ x * d + z", rows).fit()).pvalue < 0.01) == is_wrong
        assert (res.test_linear().pvalue < 0.01) == is_wrong


def test_levels_are_tested_one_by_one_and_against_each_other():
    data = treated(600)
    flat = data.assign(y=data.y - np.sin(data.x) * (data.g == "a") - data.d * data.x / 3)
    res = smk.local_linear("y ~ s(x, by=g) + z", flat).fit(0.5)
    assert res.test_constant("x:g[a]").pvalue > 0.05 > res.test_linear("x:g[b]").pvalue
    assert res.test_significance("g").pvalue < 0.01
    assert (
        smk.local_linear("y ~ s(x, by=g) + z", data).fit(0.5).test_significance("g").pvalue > 0.05
    )
