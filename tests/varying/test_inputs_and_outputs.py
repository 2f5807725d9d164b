"""Hard inputs, errors, tables, plots and files of models with ``s(x, by=)``."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.iolib.summary2 import summary_col
from varying_oracle import treated, weights

import statsmodels_kernsmooth as smk

FORMULA = "y ~ s(x) + s(x, by=d) + z"
AT = np.linspace(0.5, 5.5, 6)
DATA = treated(200)


def effect(res, at=AT, term="x:d"):
    frame = res.get_prediction({"x": at}, term=term).summary_frame()
    return frame[["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]].to_numpy()


@pytest.fixture(scope="module")
def res():
    return smk.local_linear(FORMULA, DATA).fit()


@pytest.mark.parametrize(
    "change",
    [
        {"d": DATA.d + 1e9},
        {"y": DATA.y + 1e9},
        {"x": DATA.x + 1e9},
        {"d": DATA.d == 1},
        {"d": (DATA.d == 1).astype("boolean")},
        {"d": DATA.d.astype("uint8")},
        {"d": DATA.d.astype(object)},
    ],
    ids=["d+1e9", "y+1e9", "x+1e9", "bool", "nullable", "uint8", "object"],
)
def test_offsets_and_types_change_nothing(res, change):
    other = smk.local_linear(FORMULA, DATA.assign(**change)).fit()
    # Values near 1e9 keep seven decimals.
    assert_allclose(effect(other, AT + 1e9 * ("x" in change)), effect(res), atol=1e-5)
    assert_allclose(other.params, res.params, atol=1e-5)
    assert_allclose(other.bse, res.bse, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e8])
def test_units_only_rescale(res, scale):
    other = smk.local_linear(FORMULA, DATA.assign(x=DATA.x * scale, d=DATA.d / scale)).fit()
    assert_allclose(other.bw, res.bw * scale, rtol=1e-6)
    assert_allclose(effect(other, AT * scale), effect(res) * scale, rtol=1e-6)


def test_dates_moderate(res):
    start = pd.Timestamp("2020-01-01", tz="Europe/Paris")
    data = DATA.assign(x=start + pd.to_timedelta(DATA.x, "D"))
    other = smk.local_linear(FORMULA, data).fit()
    assert_allclose(effect(other, start + pd.to_timedelta(AT, "D")), effect(res), atol=1e-6)
    assert isinstance(other.bw, pd.Timedelta) and len(other.plot().axes) == 2


@pytest.mark.parametrize("outlier", [[1e12, 0], [40, 1e12]], ids=["x", "multiplier"])
def test_a_far_outlier_leaves_the_bulk_alone(outlier):
    data = DATA.copy()
    data.loc[0, ["x", "e"]] = outlier
    model, rest = smk.local_linear("y ~ s(x, by=e)", data), DATA.iloc[1:]
    expected = weights(rest.x, rest.e, AT, 0.6)[:, 1] @ rest.y
    assert_allclose(effect(model.fit(0.6), term="x:e")[:, 0], expected, rtol=0, atol=1e-9)
    default = model.fit()
    assert default.bw < 1.5 and np.isfinite(default.fittedvalues).all()


def test_missing_and_weightless_rows_are_dropped(res):
    extra = DATA.head(3).assign(d=[np.nan, 1, 1], x=[1, np.nan, 1e9], w=[1, 1, 0])
    data = pd.concat([extra, DATA.assign(w=1)]).assign(w=lambda rows: rows.w * 1e307)
    other = smk.local_linear(FORMULA, data, weights="w").fit()
    assert_allclose(effect(other), effect(res), atol=1e-8)
    assert "2 with missing values" in str(other.summary())
    new = pd.DataFrame({"z": 0, "d": [1, np.nan, 0], "x": [1, 2, 3]}, index=[0, 0, 1])
    assert res.predict(new).isna().tolist() == [False, True, False]
    assert np.isnan(effect(res, [1, np.nan, 3])[:, 0]).tolist() == [False, True, False]


@pytest.mark.parametrize("terms", ["s(x, by=e) + z", "s(x, by=g) + z"])
def test_frequency_weights_repeat_rows(terms):
    counted = smk.local_linear(f"y ~ {terms}", DATA, freq_weights="f").fit(0.8)
    repeated = smk.local_linear(f"y ~ {terms}", DATA.loc[DATA.index.repeat(DATA.f)]).fit(0.8)
    frames = [fit.get_prediction(DATA.head()).summary_frame() for fit in (counted, repeated)]
    assert_allclose(frames[0].iloc[:, :6], frames[1].iloc[:, :6], rtol=1e-7)
    assert_allclose(counted.bse, repeated.bse, rtol=1e-7)


@pytest.mark.parametrize("y", [3 + 0 * DATA.x, DATA.x + DATA.d * (2 - DATA.x)])
def test_a_response_without_noise_is_reproduced(y):
    res = smk.local_linear("y ~ s(x, by=d)", DATA.assign(y=y)).fit()
    assert_allclose(res.fittedvalues, y, atol=1e-9)
    assert res.test_linear("x:d").pvalue == 1


def test_a_window_without_one_group_has_no_coefficient():
    data = DATA.assign(d=DATA.d * (DATA.x > 3))
    res = smk.local_linear("y ~ s(x, by=d)", data, kernel="epanechnikov").fit(0.8)
    with pytest.warns(smk.EmptyWindowWarning):
        assert np.isnan(effect(res, [1.0, 5.0])[:, 0]).tolist() == [True, False]
    alone = smk.local_linear("y ~ s(x)", data[data.d == 0], kernel="epanechnikov").fit(0.8)
    assert_allclose(res.predict({"x": AT, "d": 0}), alone.predict({"x": AT}), atol=1e-9)
    assert np.isfinite(res.resid).all() and "d leaves out" in str(res.summary())
    assert abs(res.params["d"] - data.y.sub(np.sin(data.x))[data.d == 1].mean()) < 1


def test_the_baseline_is_implied_and_other_inputs_stay_at_their_means(res):
    alone = smk.local_linear("y ~ s(x, by=d) + z", DATA).fit()
    assert_array_equal(alone.fittedvalues, res.fittedvalues)
    for given in ({}, {"d": 1}):
        expected = res.predict({"x": AT, "z": DATA.z.mean(), "d": DATA.d.mean()} | given)
        assert_allclose(res.get_prediction({"x": AT} | given, term="x").predicted_mean, expected)


def test_groups_compare_their_coefficients():
    groups = smk.local_linear(FORMULA, DATA, by="g").fit(1.5)
    band = groups.difference("a", "b", {"x": AT}, term="x:d")
    assert_allclose(band.estimate, effect(groups["a"])[:, 0] - effect(groups["b"])[:, 0])
    assert groups.plot(term="x:d").axes[0].get_ylabel() == "effect of d on y"
    assert "P(equal curves)" in str(groups.summary())


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(x, by=one)", "one has the same value in all 200 rows"),
        ("s(x, by=d) + d", "already holds the effect of d"),
        ("s(x, by=g) + g", "already holds the effect of g"),
        ("s(x, by=d) + I(2 * d)", r"I\(2 \* d\) adds nothing"),
        ("s(x, by=d) + x:d", "x:d adds nothing"),
        ("s(x, by=d) + s(x, by=I(1 - d))", "function of x, d, so"),
        ("s(x, by=I(x > 3))", "function of x, so"),
        ("s(x, by=I((x - 3) ** 2))", "function of x, so"),
        ("s(x, by=d) + s(v, by=d)", "by=d is in two smooths"),
        ("s(x, v, by=d)", "along one variable"),
        ("s(g, by=d)", "g is a factor"),
        ("s(x, by='d')", "without quotes"),
        ("s(x, by=text)", "text"),
        ("s(x, by=day)", "holds times"),
        ("s(x, by=bs(z, 4))", "several columns"),
        ("s(x, bw=1) + s(x, by=d, bw=2)", "take one bw"),
        ("s(x) + s(x, by=C(firm))", "the limit is 8"),
        ("s(x, by=C(unit))", "at most 50"),
        ("s(x, by=I(firm > 9)) | firm", "fixed effects of firm absorb I"),
        ("s(x, by=lone)", r"In lone\[b\]"),
    ],
)
def test_what_cannot_be_estimated_is_refused(terms, message):
    data = DATA.assign(one=0.1, text=DATA.e.astype(str), day=pd.date_range("2020", periods=200))
    data = data.assign(unit=np.arange(200) // 2, lone=["b"] + ["a"] * 199)
    with pytest.raises((ValueError, TypeError), match=message):
        smk.local_linear(f"y ~ {terms}", data).fit()


def test_other_refusals_name_their_cause(res):
    calls = {
        "breaks need": lambda: smk.local_linear(FORMULA, DATA, breaks=[3]).fit(),
        "cov_type=nn": lambda: smk.local_linear("y ~ s(x, by=e)", DATA).fit(cov_type="nn"),
        "one cutoff": lambda: smk.local_linear(FORMULA, DATA).fit(robust=True),
        "Only a regression": lambda: smk.kde("~ s(x, by=g)", DATA),
        "running variable alone": lambda: smk.rd("y ~ s(x, by=d)", DATA, cutoff=3),
        "varying coefficient": lambda: smk.local_linear("y ~ s(x, by=d)", dd.from_pandas(DATA, 2)),
        "'x:d'": lambda: res.conf_band(term="x:e"),
        "'d'": lambda: res.predict({"x": [1], "z": [0]}),
        "higher degree": lambda: smk.nadaraya_watson(FORMULA, DATA).fit(1).predict(deriv=1),
        "new observation": lambda: res.get_prediction(term="x:d").conf_int(obs=True),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            call()


def test_the_average_effect_lines_up_with_least_squares(res):
    table = summary_col([smf.ols("y ~ x + d + z", DATA).fit(), res]).tables[0]
    assert [float(cell) for cell in table.loc["d"]][1] == round(res.params["d"], 4)
    assert list(res.wald_test_terms().table.index) == ["z", "s(x)", "d"]
    levels = smk.local_linear("y ~ s(x, by=g)", DATA).fit(1.0)
    pairs = levels.t_test_pairwise("g").result_frame.coef
    assert_allclose(pairs["c-b"], levels.params["g[T.c]"] - levels.params["g[T.b]"])


def test_the_plot_shows_the_coefficient_over_each_groups_distribution(res):
    ax = res.plot().axes[1]
    band, legend = res.conf_band(term="x:d"), [t.get_text() for t in ax.get_legend().get_texts()]
    assert any(np.array_equal(line.get_ydata(), band.estimate) for line in ax.lines)
    assert any(list(line.get_ydata()) == [0, 0] for line in ax.lines)
    assert legend[2:] == ["d = 0", "d = 1"]
    areas = []
    for bars in ax.collections[-2:]:
        x, y = bars.get_paths()[0].vertices.T
        areas.append(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)))
    assert_allclose(areas[1] / sum(areas), DATA.d.mean())
    assert len(res.plot_diagnostics(term="x:d").axes) >= 6
    assert res.plot_sensitivity(term="x:d").axes[0].get_ylabel() == "effect of d on y"


def test_each_level_is_drawn_over_its_own_range():
    data = DATA.assign(x=DATA.x + 4 * (DATA.g == "c"))
    ax = smk.local_linear("y ~ s(x, by=g) + z", data).fit().plot().axes[0]
    for line, (_, rows) in zip(ax.lines[::2], data.groupby("g"), strict=True):
        assert_allclose(line.get_xdata()[[0, -1]], [rows.x.min(), rows.x.max()])


def test_names_stay_text():
    name, level = "<b>a_b&%", "$=1+1_"
    data = DATA.assign(g=DATA.g.replace("b", level)).rename(columns={"d": name})
    for by, term in ((f"Q({name!r})", f"x:{name}"), ("g", f"x:g[{level}]")):
        res = smk.local_linear(f"y ~ s(x, by={by})", data).fit(1.0)
        summary = res.summary()
        assert "<b>" not in summary.as_html() and "a_b&%" not in summary.as_latex()
        res.plot_partial(term).savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize("terms", ["s(x) + s(x, by=center(e)) + z", "s(x, by=g) + z"])
def test_results_are_saved_and_lend_their_windows(terms):
    model, file = smk.local_linear(f"y ~ {terms}", DATA), io.BytesIO()
    res = model.fit()
    res.save(file)
    file.seek(0)
    loaded = smk.load(file)
    assert_array_equal(loaded.predict(DATA), res.predict(DATA))
    assert_allclose(model.fit(res).fittedvalues, res.fittedvalues, rtol=0, atol=1e-12)
    text = str(loaded.summary())
    loaded.remove_data()
    assert str(loaded.summary()) == text
