"""Awkward data gives the right answer, and bad input an error that names its cause."""

import numpy as np
import pandas as pd
import pytest
import rd_oracle
from numpy.testing import assert_allclose, assert_array_equal
from rd_oracle import design, errors, found

import statsmodels_kernsmooth as smk

DATA = design()


def everything(res, unit=1.0):
    test = res.test_density()
    return [res.bw / unit, res.bw_bias / unit, *found(res), test.statistic]


def fit(data=DATA, formula="y ~ s(x) + z", **options):
    return smk.rd(formula, data, **options).fit()


PLAIN = everything(fit())


@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e-9), (0, 1e8), (1.7e18, 1e17)])
def test_the_units_of_x(shift, unit):
    data = DATA.assign(x=DATA.x * unit + shift)
    held = fit(DATA.assign(x=(data.x - shift) / unit))  # what float64 kept of x
    assert_allclose(everything(fit(data, cutoff=shift), unit), everything(held), rtol=1e-7)


@pytest.mark.parametrize("column", ["y", "z"])
def test_a_large_level(column):
    data = DATA.assign(**{column: DATA[column] + 1e9})
    held = fit(DATA.assign(**{column: data[column] - 1e9}))
    assert_allclose(everything(fit(data)), everything(held), rtol=1e-9)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_and_durations(zone):
    data = DATA.assign(x=(DATA.x * 300).round())
    plain, spans = fit(data), pd.to_timedelta(data.x, "D")
    start, day = pd.Timestamp("2020-03-01", tz=zone), pd.Timedelta(days=1)
    for x, cutoff in [(start + spans, start), (spans + day, day)]:
        model = smk.rd("y ~ s(x) + z", data.assign(x=x), cutoff=cutoff)
        assert_allclose(everything(model.fit(), day), everything(plain), rtol=1e-9)
        assert_allclose(found(model.fit(90 * day)), found(plain.model.fit(90)), rtol=1e-9)
        with pytest.raises(TypeError, match="Timedelta"):
            model.fit(90)
    text = str(
        smk.rd("y ~ s(x)", data.assign(x=start + spans), cutoff=start).fit(deriv=1).summary()
    )
    assert "2020-03-01 " in text and " days" in text and "per day" in text


@pytest.mark.parametrize("kind", ["outlier", "cauchy", "lognormal"])
def test_long_tails(kind, rng):
    x = {
        "outlier": np.append(rng.normal(size=999), 1e12),
        "cauchy": rng.standard_cauchy(1000),
        "lognormal": np.exp(2.5 * rng.normal(size=1000)) - 1,
    }[kind]
    y = np.tanh(2 * x + 0.5) + (x >= 0) + 0.3 * rng.normal(size=1000)
    res = smk.RegressionDiscontinuity(y, x).fit()
    assert_allclose(found(res), rd_oracle.estimate(x, y, res.bw, res.bw_bias), rtol=1e-9)
    assert res.bw < 1 and res.conf_int()[0, 0] < 1 < res.conf_int()[0, 1]
    assert "long tail" in str(res.summary())
    assert np.ptp(res.plot().axes[0].get_xlim()) < 100
    assert np.ptp(res.test_density().plot().axes[0].get_xlim()) < 20


@pytest.mark.filterwarnings("ignore:So few rows lie near the cutoff")
def test_most_rows_on_one_value(rng):
    x = np.append(np.zeros(170), rng.uniform(-1, 1, 30))
    y = x + (x >= 0) + 0.1 * rng.normal(size=200)
    res = smk.RegressionDiscontinuity(y, x).fit()
    assert_allclose(found(res), rd_oracle.estimate(x, y, res.bw, res.bw_bias), rtol=1e-9)
    assert "tied on 31 distinct values" in str(res.summary())


def test_a_selected_window_holds_enough_of_a_coarse_grid(rng):
    x = np.repeat(np.arange(-8, 8) / 2 + 0.25, 200)
    y = np.where(x < 0, x**2, 1 - x**2) + 0.01 * rng.normal(size=x.size)
    with pytest.warns(smk.BandwidthWarning, match="too few distinct values of x"):
        res = smk.RegressionDiscontinuity(y, x).fit()
    assert res.sides.distinct_used.min() >= 3 and "widened" in str(res.summary())
    assert res.summary_frame().coef["robust"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("cov_type", ["nn", "HC3"])
def test_exact_responses(cov_type):
    constant = smk.rd("y ~ s(x) + z", DATA.assign(y=0.1)).fit(cov_type=cov_type)
    assert found(constant) == [0, 0, 0, 0] and "upper limit" in str(constant.summary())
    assert np.isnan(constant.pvalues["jump"])
    line = smk.rd("y ~ s(x)", DATA.assign(y=2 * DATA.x + 3 * (DATA.x >= 0))).fit(cov_type=cov_type)
    assert_allclose(found(line)[:2], 3, rtol=1e-12)


def test_two_and_four_rows():
    with pytest.warns(smk.EmptyWindowWarning):
        res = smk.RegressionDiscontinuity([1, 4], [-1, 1], degree=0).fit(2)
    assert res.params == pytest.approx(3) and np.isnan(res.bse)
    with pytest.warns(smk.EmptyWindowWarning, match="bw_bias"):
        res = smk.RegressionDiscontinuity([0, 1, 7, 9], [-2, -1, 1, 2]).fit(3, cov_type="HC1")
    assert res.params == pytest.approx(3) and np.isnan([res.bse, res.pvalues]).all()


def test_weights_of_zero_and_of_any_size():
    extra = pd.concat([DATA.assign(w=1.0), DATA.head(9).assign(x=1e6, w=0.0)])
    assert_allclose(everything(fit(extra, weights="w")), PLAIN, rtol=1e-9)
    for size in (1e307, 1e-307):
        assert_allclose(everything(fit(DATA.assign(w=size), weights="w")), PLAIN, rtol=1e-9)


@pytest.mark.parametrize("column", ["x", "y", "z", "t", "w", "firm"])
@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_missing_values(column, gap):
    data = DATA.astype({column: object})
    data.loc[:9, column] = gap
    res, kept = (
        smk.rd("y ~ s(x) + z", rows, fuzzy="t", weights="w").fit(0.5, **errors("cluster"))
        for rows in (data, DATA[10:])
    )
    assert_allclose(found(res), found(kept), rtol=1e-12)
    assert res.nobs == 390 and "10 with missing values" in str(res.summary())
    # A row that lacks something else still shows on which side it fell.
    assert res.test_density().sides.nobs.sum() == (390 if column in "xw" else 400)
    with pytest.raises(ValueError, match="missing"):
        smk.rd("y ~ s(x) + z", data, fuzzy="t", weights="w", missing="raise").fit(
            **errors("cluster")
        )


def test_other_containers():
    data = DATA[["x", "y", "z"]].astype("float32").assign(t=DATA.t > 0)
    expected, index = everything(fit(data.astype(float), fuzzy="t")), [DATA.g, DATA.f]
    frames = [
        data,
        data.convert_dtypes(),
        data.convert_dtypes(dtype_backend="pyarrow"),
        data.astype({"t": "uint8"}).set_index(index),
        data.astype(float).to_dict("list"),
        pytest.importorskip("polars").from_pandas(data),
    ]
    for frame in frames:
        assert_array_equal(everything(fit(frame, fuzzy="t")), expected)
    table = data.to_numpy(float)
    table.flags.writeable = False
    for exog in (table[:, [0, 2]], data[["x", "z"]], table[:, [0, 2]].tolist()):
        res = smk.RegressionDiscontinuity(table[:, 1], exog, fuzzy=table[:, 3]).fit()
        assert_array_equal(everything(res), expected)


def test_arrays_with_missing_values_and_a_subset():
    data = DATA.assign(z=DATA.z.where(DATA.firm > 2))
    for exog in (data[["x", "z"]], data[["x", "z"]].to_numpy()):
        res = smk.RegressionDiscontinuity(data.y, exog, fuzzy=data.t).fit()
        assert_array_equal(everything(res), everything(fit(data, fuzzy="t")))
    part = fit(data, subset=data.g != "a", fuzzy=data.t)
    assert_array_equal(everything(part), everything(fit(data[data.g != "a"], fuzzy="t")))


def test_odd_names_and_the_callers_variables():
    data, centre = DATA.rename(columns={"x": "dose mg", "y": "größe", "z": "s"}), 0.0  # noqa: F841
    formula = 'größe ~ s(I(Q("dose mg") - centre)) + s'
    for build in (smk.rd, smk.RegressionDiscontinuity.from_formula):
        assert_array_equal(everything(build(formula, data).fit()), PLAIN)


def test_later_edits_change_nothing():
    data = DATA.assign(y=DATA.y.where(DATA.firm > 2))
    expected, res = everything(fit(data, fuzzy="t")), fit(data, fuzzy="t")
    data.loc[:, ["x", "y", "z", "t"]] = 0.0
    assert_array_equal(everything(res), expected)


def test_redundant_covariates_are_noted():
    data = DATA.assign(far=DATA.x > 0.9, twice=2 * DATA.z)
    res = smk.rd("y ~ s(x) + z + far + twice + x", data).fit(0.5)
    assert_allclose(found(res), found(smk.rd("y ~ s(x) + z", data).fit(0.5)), rtol=1e-9)
    assert res.covariate_params.isna().all() and "collinear" in str(res.summary())


@pytest.mark.parametrize(
    ("rows", "options", "message", "is_nan"),
    [
        ("abs(x) > 0.3", {"bw": 0.2}, "within bw on", [1, 1, 1, 1]),
        ("x == x", {"bw": 0.5, "bw_bias": 1e-4}, "within bw_bias", [0, 1, 0, 1]),
        ("abs(x) > 0.9", {"bw": 2}, "only extrapolates", [0, 0, 0, 0]),
        ("x == x", {"bw": 0.5} | errors("cluster", "side"), "rows or clusters", [0, 0, 1, 1]),
    ],
)
def test_thin_windows_warn_once(rows, options, message, is_nan):
    model = smk.rd("y ~ s(x) + z", DATA.assign(side=DATA.x > 0).query(rows))
    with pytest.warns(smk.EmptyWindowWarning, match=message) as caught:
        res = model.fit(**options)
    assert len(caught) == 1 and np.isnan(found(res)).tolist() == is_nan
    assert "Widen" in str(res.summary())
    assert res.plot().axes[0].lines


def test_first_stages_that_are_weak_or_absent():
    assert "first stage is weak" in str(fit(fuzzy=DATA.firm % 2).summary())
    with pytest.warns(smk.KernSmoothWarning, match="does not change"):
        res = smk.rd("y ~ s(x)", DATA, fuzzy=DATA.x > 0.9).fit(0.5)
    assert np.isnan(found(res)).all()


def test_a_density_window_without_rows():
    with pytest.warns(smk.EmptyWindowWarning, match="distinct values of x"):
        assert np.isnan(fit().test_density(1e-4).pvalue)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(cutoff=2), "No row lies at or above the cutoff 2.0: x runs from -0.9"),
        (lambda: fit(DATA.assign(x=0.1)), "No row lies below"),
        (lambda: fit(cutoff=np.nan), "cutoff cannot be nan"),
        (lambda: fit(cutoff="high"), "cutoff cannot be 'high'"),
        (lambda: fit(cutoff=[0, 1]), "cutoff cannot be"),
        (lambda: fit(DATA.assign(x=pd.date_range("2020", periods=400))), "cutoff cannot be 0"),
        (lambda: fit(DATA.assign(x=DATA.x.astype(str))), "x .*text"),
        (lambda: fit(DATA.assign(y=np.inf)), "y .*400"),
        (lambda: fit(DATA.assign(y=np.nan)), "No rows are left"),
        (lambda: fit(DATA.assign(x=(2 * DATA.x).round())), "2 distinct values to the left"),
        (lambda: fit(formula="y ~ x"), r"Did you mean 'y ~ s\(x\)'"),
        (lambda: fit(formula="y ~ s(x) + s(z)"), "one s"),
        (lambda: fit(formula="y ~ s(x, z)"), "running variable alone"),
        (lambda: fit(formula="y ~ s(g)"), "g must hold numbers"),
        (lambda: fit(formula="y ~ s(x) + z + I(x >= 0)"), r"cutoff, I\(x >= 0\).* can tell"),
        (lambda: fit(formula="y ~ s(x) + C(np.floor(x * 9))"), "can tell on which side"),
        (lambda: fit(fuzzy="treated"), "treated"),
        (lambda: fit(fuzzy="g"), "g .*number"),
        (lambda: fit(fuzzy=[0, 1]), "fuzzy has 2 rows"),
        (lambda: fit(fuzzy=np.ones(400)), "same value in all 400"),
        (lambda: fit(fuzzy=np.full(400, np.inf)), "treatment .*400"),
        (lambda: fit(weights=-DATA.w), "negative"),
        (lambda: fit(weights=0 * DATA.w), "zero weight"),
        (lambda: fit(degree=5), "from 0 to 4"),
        (lambda: fit(kernel="tri"), "triangular"),
        (lambda: fit(kernel=smk.Kernel("biweight", order=4)), "signed"),
        (lambda: fit(c=0), "cutoff"),
        (lambda: fit().model.fit(0), "bw is not valid.*positive"),
        (lambda: fit().model.fit(np.nan), "positive"),
        (lambda: fit().model.fit(bw_bias=-1), "bw_bias is not valid"),
        (lambda: fit().model.fit([1, 2, 3]), "pair"),
        (lambda: fit().model.fit({"left": 1}), "pair"),
        (lambda: fit().model.fit("cv_ls"), "mserd, msetwo"),
        (lambda: fit().model.fit(h=1), "bw_bias"),
        (lambda: fit().model.fit(cov_type="HAC"), "nn, HC0"),
        (lambda: fit().model.fit(**errors("cluster", DATA.x > 0)), "clusters lie near"),
        (lambda: fit(degree=1).model.fit(deriv=2), "higher degree"),
        (lambda: fit(formula="y ~ s(x, bw=1)").model.fit(2), "both"),
        (lambda: fit().summary_frame(which="first_stage"), "fuzzy"),
        (lambda: fit().summary_frame(alpha=5), "alpha"),
        (lambda: fit().test_density(degree=0), "from 1 to 5"),
        (lambda: fit().plot(limits=(0.2, 1)), "cutoff between"),
        (lambda: fit().plot(band="both"), "simultaneous"),
        (lambda: fit().plot(bins=0), "bins"),
        (lambda: smk.RegressionDiscontinuity(DATA.y, DATA.x[1:]), "differ in length"),
        (lambda: smk.RegressionDiscontinuity(DATA.y, DATA.x, fuzzy="t"), "needs a formula"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
