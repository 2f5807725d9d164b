"""Agreement with rdrobust and rddensity; `tests/data/make_discontinuity.py` gave the values."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import DATA, load

import statsmodels_kernsmooth as smk

CASES = json.loads((DATA / "discontinuity.json").read_text())
load = cache(load)


def cases(package, given=None):
    found = [case for case in CASES if case["source"].startswith(package)]
    found = [case for case in found if given in (None, "h" in case["options"])]
    return pytest.mark.parametrize("case", found, ids=[case["source"] for case in found])


def fit(case, bw, bw_bias=None):
    options, data = case["options"], load(case["data"])
    covs = options.get("covs", [])
    terms = [covs.removeprefix("~")] if isinstance(covs, str) else [f"Q({c!r})" for c in covs]
    model = smk.rd(
        " + ".join([f"{case['y']} ~ s({case['x']})", *terms]),
        data,
        cutoff=case["cutoff"],
        degree=options.get("p"),
        freq_weights="men" if "men" in data else None,
        **{name: options.get(name) for name in ("fuzzy", "kernel", "weights")},
    )
    errors = {"cov_type": options.get("vce")}
    if "cluster" in options:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": options["cluster"]}}
    return model.fit(bw, bw_bias=bw_bias, deriv=options.get("deriv", 0), **errors)


def both_sides(bw):
    return np.broadcast_to(bw, 2)


@cases("rdrobust")
def test_estimates_at_the_same_bandwidths(case):
    given = case["options"] if "h" in case["options"] else case
    res = fit(case, given["h"], given.get("b"))
    found = res.summary_frame()
    assert_allclose(found.coef, case["coef"], rtol=1e-6)
    assert_allclose(found.se, case["se"], rtol=1e-6)
    assert_allclose(found[["ci_lower", "ci_upper"]].to_numpy().ravel(), case["ci"], rtol=1e-6)
    assert_allclose(found.pvalue, case["pv"], rtol=1e-6)
    assert_array_equal(res.sides.nobs_used, case["N_h"])
    assert_array_equal(res.sides.nobs_bias, case["N_b"])
    if "fuzzy" in case["options"]:
        first = res.summary_frame(which="first_stage")
        # A treatment that the cutoff determines has errors of zero, or of rounding.
        assert_allclose([first.coef, first.se], [case["tau_T"], case["se_T"]], 1e-6, 1e-12)


@cases("rdrobust", given=False)
def test_selected_bandwidths(case):
    res = fit(case, case["options"].get("bwselect"))
    assert_allclose([both_sides(res.bw), both_sides(res.bw_bias)], [case["h"], case["b"]], 1e-5)


@cases("rddensity")
def test_density(case):
    options = case["options"]
    test = fit(case | {"options": {}}, None).test_density(
        options.get("h"), degree=options.get("p", 2)
    )
    assert_allclose(both_sides(test.bw), case["h"], rtol=1e-6)
    assert_allclose([test.sides.density, test.sides.se], [case["density"], case["se"]], rtol=1e-6)
    assert_allclose([test.statistic, test.pvalue], [case["t"], case["p"]], rtol=1e-6)
    assert_array_equal(test.sides.nobs_used, case["used"])


def test_the_published_senate_figures():
    res = smk.rd("vote ~ s(margin)", load("senate")).fit()
    found = [res.bw, res.bw_bias, res.params["jump"], res.bse["jump"], *res.conf_int().loc["jump"]]
    assert np.round(found, 3).tolist() == [17.754, 28.028, 7.414, 1.459, 4.094, 10.919]
    assert round(res.test_density().statistic, 3) == -0.875
