"""Sparse regressors against the dense matrix that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from statsmodels_kernsmooth.smoothing import regressors
from statsmodels_kernsmooth.smoothing.regressors import Regressors


def check(size, n, seed):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(size, n)) * (rng.random((size, n)) < 0.3)
    mixing, w, levels = rng.normal(size=(3, size)), rng.random(n), rng.normal(size=3)
    plain = Regressors(sparse.csr_array(basis))
    found, exact = plain.mixed(mixing).shifted(levels), mixing @ basis - levels[:, None]
    matrix = np.cov(rng.normal(size=(3, 9)))
    assert_allclose(found.scaled(w).dense(), exact * w, atol=1e-12)
    assert_allclose(found.gram(w), exact * w @ exact.T, atol=1e-12 * n)
    assert_allclose(found.gram(None, plain), exact @ basis.T, atol=1e-12 * n)
    assert_allclose(found.quadratic_forms(matrix), (matrix @ exact * exact).sum(axis=0), atol=1e-10)


@given(st.integers(1, 9), st.integers(1, 60), st.integers(0, 2**32 - 1))
def test_products(size, n, seed):
    check(size, n, seed)


@pytest.mark.parametrize("most", [0, regressors._MOST_PRODUCTS])
def test_products_of_many_observations(most, monkeypatch):
    monkeypatch.setattr(regressors, "_MOST_PRODUCTS", most)
    check(6, 70_000, 0)
