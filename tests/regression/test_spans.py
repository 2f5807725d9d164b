"""Windows that hold a share of the rows."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import frame

import statsmodels_kernsmooth as smk

AT = np.array([0.1, 1.7, 3.0, 5.9])


def radii(x, at, span):
    """The distance to the k-th nearest row, and at least to the third nearest value."""
    k = max(int(span * len(x) + 1e-10), 1)
    return np.array(
        [max(np.sort(np.abs(x - a))[k - 1], np.sort(np.abs(np.unique(x) - a))[2]) for a in at]
    )


def tricube(formula, data, **options):
    return smk.local_linear(formula, data, kernel="tricube", **options)


@given(st.integers(0, 10**6), st.floats(0.01, 1), st.sampled_from([0, 1, 8]), st.booleans())
def test_windows_reach_the_kth_nearest_row(seed, span, decimals, is_counted):
    rng = np.random.default_rng(seed)
    x, at = np.round(3 * rng.standard_t(2, 60), decimals), 5 * rng.normal(size=30)
    counts = rng.integers(1, 9, x.size) if is_counted else None
    options = {"kernel": "tricube", "freq_weights": counts, "weights": rng.lognormal(size=x.size)}
    res, rows = (
        smk.LocalLinear(x**2, x, **options).fit(span=span),
        np.repeat(x, counts if is_counted else 1),
    )
    assert_allclose(res.local_bw(at), radii(rows, at, span), rtol=1e-12)
    assert_allclose(res.local_bw(), radii(rows, x, span), rtol=1e-12)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("kernel", ["tricube", "uniform", "gaussian"])
def test_fit_is_the_local_polynomial_in_those_windows(kernel, degree, rng):
    x, w = rng.lognormal(size=2000), rng.lognormal(size=2000)
    y, rows = np.sin(x) + rng.normal(size=x.size), np.append(np.arange(20), x.argmax())
    res = smk.LocalPolynomial(y, x, degree, kernel=kernel, weights=w).fit(span=0.2)
    ratio = smk.Kernel("tricube").convert_bandwidth(1, kernel) if kernel == "gaussian" else 1
    h = ratio * radii(x, x[rows], 0.2)
    matrix = oracle.smoother(x, x[rows], h, degree, kernel, w)
    assert_allclose(res.fittedvalues[rows], matrix @ y, rtol=0, atol=1e-9 * y.std())
    assert_allclose(res.leverage[rows], matrix[np.arange(rows.size), rows], rtol=1e-8)
    assert_allclose(res.smoother_weights(x[rows]), matrix, atol=1e-9)
    if degree:
        slopes = oracle.smoother(x, x[rows], h, degree, kernel, w, deriv=1) @ y
        assert_allclose(res.predict(x[rows], deriv=1), slopes, rtol=0, atol=1e-8)


@pytest.mark.parametrize("kernel", ["tricube", "gaussian"])
def test_many_skewed_rows(kernel, rng):
    x = np.exp(2.5 * rng.normal(size=50_000))
    y, rows = np.arcsinh(x) + rng.normal(size=x.size), np.argsort(x)[[0, 9000, 30_000, 49_000, -1]]
    res = smk.LocalLinear(y, x, kernel=kernel).fit(span=0.1)
    matrix = oracle.smoother(x, x[rows], res.local_bw(x[rows]), 1, kernel)
    assert_allclose(res.fittedvalues[rows], matrix @ y, rtol=0, atol=1e-9 * y.std())
    # Statistics that add up over the rows come from an approximation of them.
    assert_allclose(res.df_model, res.leverage.sum(), rtol=1e-3)
    assert_allclose(res.rsquared, 1 - np.mean(res.resid**2) / y.var(), rtol=1e-4)


def test_no_points():
    assert tricube("y ~ s(x)", frame()).fit(span=0.3).predict(np.empty(0)).size == 0


def test_errors_are_those_at_each_points_bandwidth():
    model = tricube("y ~ s(x)", data := frame())
    res = model.fit(span=0.3, cov_type="HC0")
    matrix = oracle.smoother(data.x.to_numpy(), AT, radii(data.x, AT, 0.3), 1, "tricube")
    expected = np.sqrt(matrix**2 @ res.resid.to_numpy() ** 2)
    assert_allclose(res.get_prediction(AT).se_mean, expected, rtol=1e-8)
    assert res.bw == res.local_bw(data.x.median())


def test_each_side_of_a_break_is_fitted_alone():
    data = frame()
    res = tricube("y ~ s(x)", data, breaks=[2]).fit(span=0.4)
    for side in (data[data.x < 2], data[data.x >= 2]):
        alone = tricube("y ~ s(x)", side).fit(span=0.4)
        assert_allclose(res.fittedvalues[side.index], alone.fittedvalues, atol=1e-10)
    assert "40% of the rows between the breaks" in " ".join(str(res.summary()).split())


def test_each_group_has_its_own_rows():
    data = frame()
    groups = tricube("y ~ s(x)", data, by="g").fit(span=0.5)
    assert_allclose(groups["b"].local_bw(AT), radii(data.x[data.g == "b"], AT, 0.5))
    assert np.isfinite(groups.difference("a", "b").lower).all()


def test_additive_terms_take_spans_of_their_own():
    data = frame()
    res = tricube("y ~ s(x, span=0.3) + s(z) + g", data).fit(span=0.8)
    widths = res.local_bw(data)
    assert_allclose(widths.x, radii(data.x, data.x, 0.3))
    assert_allclose(widths.z, radii(data.z, data.z, 0.8))
    # At the solution no smooth finds anything more in the residuals, but for a constant.
    for name in ("x", "z"):
        column = data[name].to_numpy()
        left = oracle.smoother(column, column[:9], widths[name][:9], 1, "tricube")
        part = res.get_prediction({name: column}, term=name).predicted_mean
        assert np.ptp(left @ (res.resid + np.asarray(part)) - part[:9]) < 1e-7
    model = tricube("y ~ s(x) + s(z) + g", data)
    for span in ([0.3, 0.8], {"z": 0.8, "x": 0.3}):
        assert_allclose(model.fit(span=span).params, res.params)
    mixed = model.fit(bw={"z": 2.0}, span={"x": 0.3})
    assert mixed.bw_method == "span, given" and mixed.bw["z"] == 2


def test_other_fits_borrow_the_windows_and_files_keep_them():
    data = frame()
    res = tricube("y ~ s(x)", data).fit(span=0.3)
    other = tricube("z ~ s(x)", data[:100]).fit(bw=res)
    assert_array_equal(other.local_bw(AT), res.local_bw(AT))
    assert "Span" in str(res.summary()) and "Span" not in str(other.summary())
    loaded = pickle.loads(pickle.dumps(res))
    assert_array_equal(loaded.predict(AT), res.predict(AT))
    loaded.remove_data()
    assert str(pickle.loads(pickle.dumps(loaded)).summary()) == str(res.summary())


def test_dates():
    data = frame().assign(day=lambda d: pd.Timestamp("2020-01-01") + pd.to_timedelta(d.x, "D"))
    dated, plain = (tricube(f"y ~ s({x})", data).fit(span=0.3) for x in ("day", "x"))
    assert_allclose(dated.fittedvalues, plain.fittedvalues, atol=1e-9)
    assert_allclose(dated.bw / pd.Timedelta(days=1), plain.bw)
    later = tricube("y ~ s(day)", data[data.x > 2]).fit(bw=dated)
    assert_allclose(later.local_bw(data) / pd.Timedelta(days=1), plain.local_bw(), rtol=1e-9)


def test_a_pile_that_fills_a_window_gets_its_mean(rng):
    x = np.append(np.zeros(170), rng.uniform(1, 5, 30))
    y = x + rng.normal(size=x.size)
    res = smk.LocalLinear(y, x, kernel="tricube").fit(span=0.3)
    assert_allclose(res.predict(0.0), y[:170].mean())
    assert np.isfinite(res.predict([0.1, *x])).all()
    assert res.bw > 0 and "ties" in str(res.summary())


@pytest.mark.parametrize("x", [[0.0, 1.0], [0.0, 1.0, 3.0], [0.0, 0.0, 2.0]])
def test_a_line_through_a_few_rows(x):
    res = smk.LocalLinear(1 + 2 * np.array(x), x, kernel="tricube").fit(span=0.5)
    assert_allclose(res.fittedvalues, 1 + 2 * np.array(x))
    assert_allclose(res.predict(0.4), 1.8)


def test_the_criterion_scales_the_windows():
    res = tricube("y ~ s(x)", frame()).fit(span=0.3)
    assert_allclose(res.bw_criterion.iloc[8], res.loo_rmse**2)
    assert_allclose(res.bw_criterion.index[8], res.bw)


def test_a_family_takes_a_span(rng):
    x = rng.uniform(0, 6, 300)
    y = rng.poisson(np.exp(1 + np.sin(x)))
    res = smk.LocalLinear(y, x, kernel="tricube", family=sm.families.Poisson()).fit(span=0.4)
    for a, h in zip(AT, radii(x, AT, 0.4), strict=True):
        weights = oracle.kernel("tricube", (x - a) / h)
        local = sm.GLM(y, sm.add_constant(x - a), sm.families.Poisson(), var_weights=weights)
        assert_allclose(res.predict(a), np.exp(local.fit(tol=1e-12).params[0]), rtol=1e-7)


def test_plots():
    res = tricube("y ~ s(x)", frame()).fit(span=0.3)
    assert "Windows" in [ax.get_title() for ax in res.plot_diagnostics().axes]
    assert res.plot_sensitivity().axes


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(x)", {"span": 0}, "positive share"),
        ("y ~ s(x)", {"span": np.nan}, "positive share"),
        ("y ~ s(x)", {"span": np.inf}, "positive share"),
        ("y ~ s(x)", {"span": "0.3"}, "share of the rows"),
        ("y ~ s(x)", {"span": True}, "share of the rows"),
        ("y ~ s(x)", {"span": [0.3, 0.4]}, "share of the rows"),
        ("y ~ s(x)", {"span": 0.3, "bw": 1}, r"bw and span both .* s\(x\)"),
        ("y ~ s(x, bw=1)", {"span": 0.3}, "bw and span both"),
        ("y ~ s(x, span=0.3)", {"span": 0.3}, "span is given both"),
        ("y ~ s(x)", {"span": {"z": 0.3}}, r"span names \['z'\]"),
        ("y ~ s(x)", {"span": 0.3, "adaptive": False}, "adaptive must not"),
        ("y ~ s(x, degree='auto')", {"span": 0.3}, "Give the degree"),
        ("y ~ s(x, z)", {"span": 0.3}, r"one continuous variable, which s\(x, z\)"),
        ("y ~ s(C(g))", {"span": 0.3}, "one continuous variable"),
        ("y ~ s(I(0 * x + 0.1))", {"span": 0.3}, "same value"),
    ],
)
def test_errors_name_the_cause(formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smk.local_polynomial(formula, frame()).fit(**options)


def test_what_takes_no_span():
    data = frame()
    with pytest.raises(ValueError, match="Only a regression"):
        smk.kde("~ s(x, span=0.3)", data).fit()
    with pytest.raises(ValueError, match="takes no span"):
        smk.rd("y ~ s(x, span=0.3)", data, cutoff=3).fit()
    model = smk.local_linear("y ~ s(x)", data)
    with pytest.raises(ValueError, match="bw=results sets the windows"):
        model.fit(bw=model.fit(bw=1), span=0.3)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=2)
    with pytest.raises(ValueError, match="span needs all rows"):
        smk.local_linear("y ~ s(x)", lazy).fit(span=0.3)
