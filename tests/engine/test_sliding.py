"""Running sums against brute force, and the sort that they rest on."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import awkward

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.engine import VALUES, Axis, Rows, Smoother
from statsmodels_kernsmooth.engine.sliding import slide_over

FIT = [(VALUES, 1)]


def smoother(kernel, degree, deriv=0):
    return Smoother(smk.Kernel(kernel).profile, degree, deriv)


@pytest.mark.parametrize("kernel", oracle.SHAPES)
@pytest.mark.parametrize("kind", ["normal", "heavy", "tied", "weighted", "gap"])
def test_fit_and_leverage_are_exact(kind, kernel, build, rng):
    x, w = awkward(kind, 600, rng)
    y, mass = np.sin(x) + rng.normal(size=x.size), np.ones(x.size) if w is None else w / w.mean()
    h, some = 0.5 + 0.2 * np.abs(x), np.append(np.arange(4), [x.argmin(), x.argmax()])
    for degree in (0, 1, 3):
        sums = Rows(Axis(x), [mass, mass * y]).sums(smoother(kernel, degree), x, h, FIT)
        matrix = oracle.smoother(x, x[some], h[some], degree, kernel, w)
        assert_allclose(sums.values[0, some], matrix @ y, rtol=0, atol=1e-9 * y.std())
        assert_allclose((sums.own * mass)[some], matrix[np.arange(some.size), some], rtol=1e-9)


@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(list(oracle.SHAPES)),
    degree=st.integers(0, 5),
    deriv=st.integers(0, 2),
    step=st.sampled_from([2.0**-30, 0.125]),
    offset=st.sampled_from([0.0, 1e6]),
    breaks=st.sampled_from([(), (0.0,), (-0.5, 1.0)]),
)
def test_sliding_is_direct_summation(seed, kernel, degree, deriv, step, offset, breaks):
    """Targets in any order, erratic bandwidths, rows on the knots, and empty windows."""
    rng, deriv = np.random.default_rng(seed), min(deriv, degree)
    x, at = (offset + step * np.round(rng.standard_t(3, n) / step) for n in (500, 300))
    h, mass = rng.choice([0.5, 0.625, 1.0], at.size), rng.lognormal(size=x.size)
    axis = Axis(x, tuple(offset + cut for cut in breaks))
    columns, terms = [mass, *mass * rng.normal(size=(2, x.size))], [(2, 1), (1, 1)]
    found, expected = (
        Rows(axis, columns, algorithm).sums(smoother(kernel, degree, deriv), at, h, terms)
        for algorithm in ("auto", "direct")
    )
    assert_array_equal(found.degree, expected.degree)
    assert_allclose(found.values, expected.values, rtol=1e-9, atol=1e-9)
    assert_allclose(found.own, expected.own, rtol=1e-9, atol=1e-9)


def test_only_ill_conditioned_targets_are_handed_back(rng):
    x = np.append(rng.random(50_000), [5.0, 5.0, 9.0])
    rows, line = Rows(Axis(x), [None, rng.normal(size=x.size)]), smoother("tricube", 1)
    sums = slide_over(rows.distinct, line, x, np.full(x.size, 0.2), FIT, rows.unit)
    assert_array_equal(sums.error < 1e-10, x < 1)


def test_rows_that_have_left_a_window_leave_no_trace(rng):
    x, y = np.arange(3000.0), rng.normal(size=3000)
    mass = np.where(x < 1000, 1.0, 1e-14)
    found = Rows(Axis(x), [mass, mass * y]).sums(smoother("tricube", 1), x, 300.0, FIT)
    at = np.arange(1290, 1400, 10)
    expected = oracle.smoother(x, x[at], 300.0, 1, "tricube", mass) @ y
    assert_allclose(found.values[0, at], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "change",
    [np.positive, np.round, np.zeros_like, lambda x: x + 1e9, lambda x: np.exp(20 * x), np.sort],
)
def test_many_rows_are_put_in_order(change, rng):
    x = change(rng.normal(size=40_000))
    axis = Axis(x)
    assert_array_equal(np.sort(axis.order), np.arange(x.size))
    assert_array_equal(x[axis.order], np.sort(x))
    for found, expected in zip(axis.distinct, np.unique(x, return_inverse=True), strict=True):
        assert_array_equal(found, expected)
