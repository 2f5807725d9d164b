"""Estimates against brute force, and what must not change them."""

import numpy as np
import pandas as pd
import pytest
import rd_oracle
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rd_oracle import design, errors, found
from scipy import stats

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.inputs import linear_terms
from statsmodels_kernsmooth.smoothing.neighbours import neighbour_residuals

COV_TYPES = ["nn", "HC0", "HC1", "HC2", "HC3", "cluster"]
SEEDS = st.integers(0, 10**6)
# A high degree on few rows may only extrapolate, and must still be right.
ANY_WINDOW = pytest.mark.filterwarnings("ignore:So few rows lie near the cutoff")


@ANY_WINDOW
@given(
    SEEDS,
    st.sampled_from(COV_TYPES),
    st.sampled_from(["triangular", "uniform", "biweight", "gaussian"]),
    st.sampled_from([(0, 0), (1, 0), (1, 1), (2, 1), (3, 2)]),
    st.sampled_from([(0.5, 0.8), (0.8, 0.6)]),
    st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_any_combination_of_options(seed, cov_type, kernel, orders, widths, flags):
    data, (degree, deriv), (is_fuzzy, is_adjusted, is_weighted, is_tied) = (
        design(200, seed),
        orders,
        flags,
    )
    data["x"] = data.x.round(2 if is_tied else 15)
    options = {"degree": degree, "kernel": kernel, "weights": data.w if is_weighted else None}
    treated = data.t if is_fuzzy else None
    model = smk.rd("y ~ s(x)" + " + z" * is_adjusted, data, fuzzy=treated, **options)
    res = model.fit(widths[0], bw_bias=widths[1], deriv=deriv, **errors(cov_type))
    options |= {"covariates": [data.z] * is_adjusted, "groups": data.firm, "cov_type": cov_type}
    expected = rd_oracle.estimate(
        data.x.to_numpy(), data.y, *widths, treated=treated, deriv=deriv, **options
    )
    assert_allclose(found(res), expected, rtol=1e-8)


@pytest.mark.parametrize("cov_type", ["HC3", "cluster"])
def test_many_rows(cov_type):
    data = design(40_000)
    res = smk.rd("y ~ s(x) + z", data, fuzzy="t", weights="w").fit(**errors(cov_type))
    options = {"treated": data.t, "covariates": [data.z], "weights": data.w, "groups": data.firm}
    expected = rd_oracle.estimate(
        data.x.to_numpy(), data.y, res.bw, res.bw_bias, cov_type=cov_type, **options
    )
    assert_allclose(found(res), expected, rtol=1e-8)


@given(SEEDS, st.integers(2, 40), st.sampled_from([0, 1, 15]))
def test_neighbours(seed, n, digits):
    rng = np.random.default_rng(seed)
    x, y, counts = (
        np.sort(rng.normal(size=n).round(digits)),
        rng.normal(size=n),
        rng.integers(1, 4, n),
    )
    assert_allclose(neighbour_residuals(x, y), rd_oracle.neighbour_residuals(x, y), atol=1e-12)
    repeated = rd_oracle.neighbour_residuals(x.repeat(counts), y.repeat(counts))
    assert_allclose(neighbour_residuals(x, y, 1.0 * counts).repeat(counts), repeated, atol=1e-12)


def test_neighbours_across_chunks(rng):
    x, y = np.sort(rng.random(70_000)), rng.normal(size=70_000)
    assert_allclose(
        neighbour_residuals(x, y), neighbour_residuals(x, y, np.ones(x.size)), atol=1e-12
    )


def test_a_uniform_kernel_gives_least_squares_within_the_window():
    data = design().assign(d=lambda rows: 1.0 * (rows.x >= 0))
    res = smk.rd("y ~ s(x) + z + C(g)", data, kernel="uniform").fit(0.6)
    ols = smf.ols("y ~ d * x + z + C(g)", data[data.x.abs() <= 0.6]).fit()
    assert res.params["jump"] == pytest.approx(ols.params["d"], rel=1e-10)
    assert_allclose(res.covariate_params, ols.params[res.covariate_params.index], rtol=1e-10)


def test_it_shares_its_fits_with_breaks():
    res = smk.rd("y ~ s(x)", design(), cutoff=0.1).fit(0.5)
    curve = smk.local_linear("y ~ s(x)", design(), kernel="triangular", breaks=[0.1]).fit(0.5)
    assert_allclose(found(res)[:2], curve.jumps().iloc[0][["jump", "jump_bc"]], rtol=1e-9)
    assert_allclose(res.sides.limit, curve.predict(np.array([0.1 - 1e-12, 0.1])), rtol=1e-9)


def test_a_fuzzy_effect_is_the_ratio_of_two_sharp_ones():
    res = smk.rd("y ~ s(x) + z", design(), fuzzy="t").fit()
    response, treatment = (smk.rd(f"{y} ~ s(x) + z", design()).fit(bw=res) for y in "yt")
    assert_allclose(res.summary_frame(which="reduced_form"), response.summary_frame(), rtol=1e-9)
    assert_allclose(res.summary_frame(which="first_stage"), treatment.summary_frame(), rtol=1e-9)
    assert res.params["t"] == pytest.approx(response.params["jump"] / treatment.params["jump"])


def test_a_treatment_that_follows_a_rule_scales_the_sharp_kink():
    data = design().assign(t=lambda rows: 1 + rows.x + 4 * rows.x.clip(0))
    fuzzy, sharp = (smk.rd("y ~ s(x)", data, fuzzy=t).fit(deriv=1) for t in ("t", None))
    assert fuzzy.bw == sharp.bw
    assert_allclose(found(fuzzy)[:2], np.divide(found(sharp)[:2], 4), rtol=1e-9)


@pytest.mark.parametrize("cov_type", COV_TYPES)
def test_frequency_weights_repeat_rows(cov_type):
    data, options = design(), {"fuzzy": "t", "weights": "w"}
    counted = smk.rd("y ~ s(x) + z", data, freq_weights="f", **options).fit(**errors(cov_type))
    repeated = smk.rd("y ~ s(x) + z", data.loc[data.index.repeat(data.f)], **options)
    repeated = repeated.fit(**errors(cov_type))
    assert_allclose([counted.bw, *found(counted)], [repeated.bw, *found(repeated)], rtol=1e-8)
    assert_allclose(counted.sides, repeated.sides, rtol=1e-8)
    assert counted.test_density().statistic == pytest.approx(repeated.test_density().statistic)


@ANY_WINDOW
@given(SEEDS, st.sampled_from(["mserd", "msetwo", "cercomb2"]), st.integers(0, 1))
def test_mirroring_and_shuffling_the_rows(seed, selector, deriv):
    data = design(300, seed)
    mirrored = data.assign(x=-data.x).sample(frac=1, random_state=0)
    res, other = (smk.rd("y ~ s(x)", rows) for rows in (data, mirrored))
    res, other = res.fit(selector, deriv=deriv), other.fit(selector, deriv=deriv)
    assert_allclose(np.broadcast_to(other.bw, 2), np.broadcast_to(res.bw, 2)[::-1], rtol=1e-8)
    sign = 1 if deriv else -1
    assert_allclose(found(other), np.multiply(found(res), [sign, sign, 1, 1]), rtol=1e-7)


def test_threads_change_no_digit():
    data, results = design(80_000), []
    for threads in (1, 2):
        with smk.config(threads=threads):
            res = smk.rd("y ~ s(x)", data).fit()
            results.append([*found(res), res.test_density().statistic])
    assert_array_equal(*results)
    assert abs(results[0][-1]) < 3


def test_sparse_dummies_give_the_same(monkeypatch):
    dense = smk.rd("y ~ s(x) + z + C(firm)", design(), fuzzy="t").fit(cov_type="HC1")
    monkeypatch.setattr(linear_terms, "_DENSE_ENTRIES", 0)
    sparse = smk.rd("y ~ s(x) + z + C(firm)", design(), fuzzy="t").fit(cov_type="HC1")
    assert sparse._estimation.linear.is_sparse
    assert_allclose([sparse.bw, *found(sparse)], [dense.bw, *found(dense)], rtol=1e-7)


def test_clusters_of_one_row_without_correction_are_hc0():
    model = smk.rd("y ~ s(x)", design())
    res = model.fit(cov_type="cluster", cov_kwds={"groups": range(400), "use_correction": False})
    assert_allclose(found(res), found(model.fit(cov_type="HC0")), rtol=1e-9)


def test_a_weighted_density_test():
    data = design()
    test = smk.rd("y ~ s(x)", data, weights="w").fit().test_density(0.6)
    expected = rd_oracle.density(data.x.to_numpy(), data.w.to_numpy(), 0.6, 3)
    assert_allclose(test.sides[["density", "se"]], expected, rtol=1e-9)


def test_sorting_across_the_cutoff_is_detected(rng):
    x = rng.normal(size=4000)
    x = np.where(rng.random(x.size) < 0.5, np.abs(x), x)
    test = smk.RegressionDiscontinuity(x, x).fit(1).test_density()
    truth = np.array([0.5, 1.5]) * stats.norm.pdf(0)
    assert test.pvalue < 0.01 and np.all(np.abs(test.sides.density - truth) < 3 * test.sides.se)


class TestGroups:
    def test_each_is_the_fit_on_its_rows(self):
        data = design(900)
        data.loc[::7, "y"] = np.nan
        groups = smk.rd("y ~ s(x) + z", data, fuzzy="t", by="g").fit(**errors("cluster"))
        for label, res in groups.items():
            alone = smk.rd("y ~ s(x) + z", data[data.g == label], fuzzy="t").fit(
                **errors("cluster")
            )
            assert_allclose(groups.summary_frame().loc[label], alone.summary_frame(), rtol=1e-9)
            pd.testing.assert_frame_equal(res.test_density().sides, alone.test_density().sides)

    def test_independent_groups_add_their_variances(self):
        groups = smk.rd("y ~ s(x)", design(900), by="g").fit()
        (a, b, c), gap = (
            (res.summary_frame() for res in groups.values()),
            groups.difference("a", "b"),
        )
        assert_allclose([gap.coef, gap.se], [a.coef - b.coef, np.hypot(a.se, b.se)])
        values, errors_ = np.transpose([rows.loc["robust", ["coef", "se"]] for rows in (a, b, c)])
        spread = np.sum(((values - np.average(values, weights=errors_**-2)) / errors_) ** 2)
        test = groups.test_equal()
        assert_allclose([test.statistic, test.pvalue], [spread, stats.chi2.sf(spread, 2)])

    def test_shared_clusters_cancel(self):
        data, options = design(), errors("cluster") | {"bw": 0.5, "bw_bias": 0.7}
        both = pd.concat([data.assign(g="a"), data.assign(g="b", y=data.y - data.z)])
        gap = smk.rd("y ~ s(x)", both, by="g").fit(**options).difference("a", "b")
        assert_allclose(gap, smk.rd("z ~ s(x)", data).fit(**options).summary_frame(), rtol=1e-8)

    def test_a_group_on_one_side_is_left_out(self):
        data = design().query("g != 'b' or x > 0")
        with pytest.warns(smk.KernSmoothWarning, match=r"left out: \['b'\]"):
            groups = smk.rd("y ~ s(x)", data, by="g").fit(0.8, **errors("cluster"))
        assert list(groups) == ["a", "c"] and np.isfinite(groups.test_equal().pvalue)
