"""The formula language."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import frame

import statsmodels_kernsmooth as smk

DATA = frame(150)


def fitted(formula, data=DATA, **options):
    return smk.local_linear(formula, data, **options).fit(0.5)


@pytest.mark.parametrize("formula", ["x", "~ x", "~ s(x)"])
def test_density_spellings(formula):
    assert smk.kde(formula, DATA).fit().bw == smk.KernelDensity(DATA.x).fit().bw


@pytest.mark.parametrize(
    ("name", "code"), [("s", "s"), ("dose mg", "Q('dose mg')"), ("größe", "größe"), ("C", "C")]
)
def test_awkward_column_names(name, code):
    data = DATA.rename(columns={"x": name})
    res = fitted(f"y ~ s({code})", data)
    assert_allclose(res.predict(data), fitted("y ~ s(x)").fittedvalues)
    assert res.plot().axes[0].get_xlabel() == name


def test_transforms_replay_on_new_data():
    logged = fitted("y ~ s(np.log(x))")
    expected = smk.LocalLinear(DATA.y, np.log(DATA.x)).fit(0.5).predict(np.log([1.0, 2.0]))
    assert_allclose([logged.predict({"x": [1.0, 2.0]}), logged.predict([1.0, 2.0])], [expected] * 2)
    band = logged.conf_band()
    assert_allclose(logged.predict(band.grid), band.estimate)
    assert_allclose(
        fitted("y ~ s(center(x))").predict({"x": [1.0, np.nan]}),
        fitted("y ~ s(x)").predict([1.0, np.nan]),
    )


def test_transforms_learn_from_the_kept_rows():
    data = DATA.assign(x=DATA.x.mask(DATA.index == 0), y=DATA.y.mask(DATA.x > 5))
    assert_allclose(
        fitted("y ~ s(standardize(x))", data).fittedvalues,
        fitted("y ~ s(standardize(x))", data.dropna()).fittedvalues,
    )


def test_lags_are_taken_before_rows_drop():
    data = DATA.assign(y=DATA.y.mask(DATA.f == 3))
    assert_allclose(
        fitted("y ~ s(x.shift())", data).fittedvalues,
        fitted("y ~ s(lag)", data.assign(lag=data.x.shift())).fittedvalues,
    )


def test_code_that_summarises_its_column_is_refused_on_new_data():
    with pytest.raises(ValueError, match="center"):
        fitted("y ~ s(x - x.mean())").predict({"x": [1.0, 2.0]})


@pytest.mark.parametrize("gaps", [[], [70]])
def test_code_that_fills_gaps_from_its_column_is_refused_on_new_data(gaps):
    data = DATA.assign(x=DATA.x.mask(DATA.index.isin(gaps)))
    with pytest.raises(ValueError, match="depends on the whole column"):
        fitted("y ~ s(x.fillna(x.mean()))", data).predict({"x": [1.0, np.nan, 5.0]})


def test_code_within_rows_takes_new_data_with_gaps():
    data = DATA.assign(g=DATA.g.astype(object).mask(DATA.index == 0))
    res = fitted("y ~ s(x * g.str.len().fillna(1))", data)
    new = {"x": [2.0, np.nan, 3.0], "g": [None, "a", "b"]}
    assert_allclose(res.predict(new), fitted("y ~ s(x)").predict(new))


def test_names_come_from_the_caller():
    h, power, other = 0.3, 2, DATA.z.to_numpy()  # noqa: F841
    res = smk.local_polynomial(
        "y ~ s(x ** power, bw=h, kernel='biweight', degree=0) + other", DATA
    ).fit()
    assert (res.bw, res.model.kernel.name, res.model.degree) == (0.3, "biweight", 0)
    assert list(res.params.index) == ["other", "s(x ** power)"]


def test_subset():
    expected = fitted("y ~ s(x)", DATA[DATA.g == "a"], weights="w").fittedvalues
    for subset in (DATA.g == "a", DATA.index[DATA.g == "a"]):
        found = fitted("y ~ s(x)", subset=subset, weights=DATA.w.to_numpy()).fittedvalues
        assert_allclose(found, expected)
        assert found.index.equals(expected.index)


def test_bandwidth_forms():
    model = smk.local_linear("y ~ s(x, z, C(g))", DATA)
    expected = model.fit([0.5, 0.7, 0.2])
    assert expected.bw.to_dict() == {"x": 0.5, "z": 0.7, "g": 0.2}
    for bw in ({"g": 0.2, "z": 0.7, "x": 0.5}, expected.bw):
        assert_allclose(model.fit(bw).fittedvalues, expected.fittedvalues)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + z", {}, r"Did you mean 'y ~ s\(x\) \+ z'"),
        ("y ~ s(x):z", {}, "nested or interacted"),
        ("y ~ np.log(s(x))", {}, "nested or interacted"),
        ("~ s(x)", {}, "no response"),
        ("y ~ s(x, 0.5)", {}, "uses no column"),
        ("y ~ s(x, h=1)", {}, "Unknown option 'h'.*bw, kernel, degree"),
        ("y ~ s(x, bw=1)", {}, "bw is given both"),
        ("y ~ s(x, kernel='uniform')", {"kernel": "gaussian"}, "kernel is set both"),
        ("y ~ s(x, degree=2)", {}, "degree is set both"),
        ("y ~ s(log(x))", {}, r"np\.log"),
        ("y ~ s(xx)", {}, "no column 'xx'.*Did you mean 'x'"),
        ("g ~ s(x)", {}, "g must hold numbers"),
        ("y ~ s(x)", {"weights": "ww"}, "no column 'ww'"),
        ("y ~ s(x)", {"breaks": [9]}, "No row of x lies above the break"),
    ],
)
def test_mistakes_are_explained(formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(formula, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x) + (f | firm)", "Fixed effects follow"),
        ("y ~ s(x) + (1 | firm)", "Fixed effects"),
        ("y ~ s(f | firm)", "Fixed effects"),
        ("f | firm ~ s(x)", "before its fixed effects"),
        ("y ~ s(x) + f & firm", "interaction write a:b"),
        ("y ~ s(x) + f^2", r"I\(x \*\* 2\)"),
        ("y ~ s(x) + I(f^2)", r"I\(x \*\* 2\)"),
        ("y ~ s(x) + z - 1", "a smooth holds the constant"),
        ("y ~ s(x) + z + 0", "a smooth holds the constant"),
        ("y ~ 0 + s(x) + g", "a smooth holds the constant"),
        ("y ~ -1 + s(x)", "a smooth holds the constant"),
        ("y ~ s(x) + z + z**2", r"\*\* .*has no effect"),
        ("y ~ s(x) + z - w", "- .*has no effect"),
        ("y - z ~ s(x)", r"one response.*I\(y - z\)"),
        ("y + z ~ s(x)", "one response"),
        ("y**2 ~ s(x)", "one response"),
        ("y ~ s(`dose mg`)", r"Q\('dose mg'\)"),
        ("y ~ s(x) + `a-b`", r"Q\('a-b'\)"),
    ],
)
def test_no_sign_is_misread_or_ignored(formula, message):
    with pytest.raises(ValueError, match=message):
        fitted(formula)


@pytest.mark.parametrize(
    ("build", "formula", "message"),
    [
        (smk.kde, "~ f | firm", "no fixed effects"),
        (smk.kde, "~ x - z", "no effect"),
        (smk.kde, "~ x - 1", "removes the constant"),
        (smk.conditional_kde, "f | firm ~ s(x)", "before its fixed effects"),
        (smk.naive_bayes, "g ~ x + f | firm", "no fixed effects"),
    ],
)
def test_every_model_checks_its_signs(build, formula, message):
    with pytest.raises(ValueError, match=message):
        build(formula, DATA)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("I(f | firm)", {"a": DATA.f | DATA.firm}),
        ("I(f ^ firm)", {"a": DATA.f ^ DATA.firm}),
        ("np.where((z > 0) & (f > 1), 1, 0)", {"a": 1 * ((DATA.z > 0) & (DATA.f > 1))}),
        ("Q('a|b`c`')", {"a": DATA.z}),
        ("1 + z * w - w", {"a": DATA.z, "b": DATA.z * DATA.w}),
        ("(z + w)**2", {"a": DATA.z, "b": DATA.w, "c": DATA.z * DATA.w}),
    ],
)
def test_signs_that_mean_something_still_work(terms, columns):
    found = fitted(f"(y) ~ s(x) + {terms}", DATA.assign(**{"a|b`c`": DATA.z}))
    expected = fitted(f"y ~ s(x) + {' + '.join(columns)}", DATA.assign(**columns))
    assert_allclose(found.params, expected.params)


def test_a_number_named_like_a_formula_function_does_not_hide_it():
    C = 2.0
    assert "C(g)[T.b]" in smk.local_linear("y ~ s(I(C * x)) + C(g)", frame()).fit(C).params


@pytest.mark.parametrize("name", ["inf", "NaN", "Infinity"])
@pytest.mark.parametrize("column", ["x", "y", "z"])
def test_a_column_named_like_a_number(name, column):
    formula, renamed = "y ~ s(x) + z", DATA.rename(columns={column: name})
    found = fitted(formula.replace(column, name), renamed)
    assert_allclose(found.params, fitted(formula, DATA).params)
    assert_allclose(found.predict(renamed), found.fittedvalues, atol=1e-7)
    assert smk.kde(f"~ {name}", renamed).fit(1).nobs == len(DATA)


@pytest.mark.parametrize("formula", ["return ~ s(x)", "y ~ s(return)"])
def test_a_column_that_python_reserves(formula):
    with pytest.raises(ValueError, match=r"write Q\('return'\)"):
        fitted(formula, DATA.assign(**{"return": DATA.z}))
