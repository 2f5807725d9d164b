"""Conditional densities: their selectors and quantiles."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from density.least_squares import (
    assert_minimum,
    mixed,
    rows_and_options,
    squared_error,
)
from numpy.testing import assert_allclose
from samples import load

import statsmodels_kernsmooth as smk


@pytest.mark.filterwarnings("ignore:.*clusters")
@pytest.mark.parametrize("kind", ["plain", "weights", "counts", "clusters", "epanechnikov"])
@pytest.mark.parametrize("names", ["yx", "yxgo", "gy", "oxg"])
def test_conditional_cv_ls(names, kind, rng):
    data, kernel = mixed(rng)[list(names)], kind if kind == "epanechnikov" else "gaussian"
    w, others, model, fit = rows_and_options(kind, rng, len(data))
    res = smk.ConditionalDensity(data[names[0]], data[list(names[1:])], kernel=kernel, **model)
    res = res.fit("cv_ls", **fit)
    assert res.bw_method == "cv_ls"
    score = partial(squared_error, data, w=w, others=others, kernel=kernel, conditional=True)
    assert_minimum(score, data, res.bw)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ s(x)", [0.3188652, 0.2518592]),
        ("y ~ s(x, g)", [0.3745100, 0.2485353, 0.0565084]),
        ("g ~ s(y)", [0.2491257, 0.5430230]),
    ],
)
def test_conditional_cv_ls_matches_np(formula, expected):
    """The values are those of npcdensbw(bwmethod="cv.ls") in np 0.60-20."""
    data = mixed(np.random.default_rng(1), 100)
    assert_allclose(smk.conditional_kde(formula, data).fit("cv_ls").bw, expected, rtol=2e-3)


@pytest.mark.parametrize("q", [0.1, 0.25, 0.5])
def test_lower_conditional_quantiles_of_the_engel_data(q):
    engel = load("engel")
    curve = smk.conditional_kde("foodexp ~ s(income)", engel).fit().ppf(q, engel)
    assert np.mean(engel.foodexp < curve) == pytest.approx(q, abs=0.05)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("bw", [None, [0.2, 0.3, 0.1]])
def test_quantiles_of_many_rows_invert_the_direct_cdf(kernel, bw, rng):
    n = 21_000
    x, g, w = rng.normal(size=n), rng.choice(list("abc"), n), rng.lognormal(size=n)
    data = pd.DataFrame({"x": x, "g": g, "w": w, "y": np.maximum(x + rng.gumbel(size=n), 0)})
    model = smk.conditional_kde("y ~ s(x, g)", data, weights="w", kernel=kernel)
    res, at = model.fit(bw), data[:3].loc[[0, 0, 1, 2]].reset_index().assign(x=[0.5, 0.5, 2, 3.5])
    q = np.array([0.6, 0.9, 0.5, 0.999])
    direct = model.fit(res, algorithm="direct")
    assert_allclose(direct.cdf(res.ppf(q, at), at), q, rtol=0, atol=2e-9)
