"""Polynomials in cells, against their definition."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from statsmodels_kernsmooth.engine import Basis

STEP = 2.0**-6


def covering(x):
    starts = np.unique(np.floor(x / STEP)) * STEP
    return Basis.covering(starts, STEP, np.full(starts.size, 0.4), np.zeros(starts.size, int))


@given(st.integers(1, 600), st.integers(0, 2**32 - 1))
def test_values_and_totals_are_those_of_the_matrix(n, seed):
    rng = np.random.default_rng(seed)
    x, groups, columns = rng.standard_t(1, n), rng.integers(0, 4, n), rng.normal(size=(2, n))
    basis = covering(x)
    coefs, matrix = rng.normal(size=(2, len(basis))), basis(x).toarray()
    assert_allclose(basis.evaluate(coefs, x), coefs @ matrix.T, atol=1e-8)
    basis.add_by_group(x, groups, *columns, out := np.zeros((4, 2 * len(basis))))
    members = groups == np.arange(4)[:, None]
    assert_allclose(out, np.hstack([members * column @ matrix for column in columns]), atol=1e-8)


def test_a_cell_with_few_points_takes_the_lowest_degree():
    x = 5 + STEP * np.array([0.1, 0.4, 0.6, 0.9])
    basis, between = covering(x), np.linspace(x[0], x[-1], 9)
    coefs = np.sin(x)[None] @ basis.fitting(x, np.ones(4))
    assert_allclose(basis.evaluate(coefs, between)[0], np.sin(between), rtol=0, atol=1e-10)
