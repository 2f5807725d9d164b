"""Properties that hold for any data."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import KERNELS
from samples import awkward

import statsmodels_kernsmooth as smk

AT = np.array([-0.95, -0.55, 1.05])


@st.composite
def problems(draw):
    """Data, and a function that fits some model to data and returns its estimates and errors."""
    rng, n = (
        np.random.default_rng(draw(st.integers(0, 2**32))),
        draw(st.sampled_from([150, 900, 9000])),
    )
    x, _ = awkward(draw(st.sampled_from(["normal", "heavy", "tied", "gap"])), n, rng)
    data = pd.DataFrame(
        {"x": x, "z": rng.normal(size=n), "w": rng.lognormal(size=n), "f": rng.integers(1, 4, n)}
    )
    data["y"] = np.sin(x) + data.z + rng.normal(size=n)
    formula = draw(st.sampled_from(["~ x", "y ~ s(x)", "y ~ s(x) + z", "y ~ s(x) + s(z, bw=1.0)"]))
    kernel, h = draw(st.sampled_from(KERNELS)), draw(st.floats(1.13, 1.37))

    def analyse(data, scale=1.0, shift=0.0, algorithm="auto", **options):
        build = smk.kde if formula == "~ x" else smk.local_linear
        model = build(
            formula, data.assign(x=data.x * scale + shift), kernel=kernel, weights="w", **options
        )
        res = model.fit({"x": h * scale}, algorithm=algorithm)
        found = res.get_prediction({"x": AT * scale + shift, "z": 0.2}).summary_frame()
        return found.iloc[:, :6].to_numpy() * (scale if formula == "~ x" else 1)

    return data, analyse


def check(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@given(problems())
def test_row_order(problem):
    data, analyse = problem
    check(analyse(data.sample(frac=1, random_state=0)), analyse(data))


@given(problems(), st.floats(1e-6, 1e6), st.floats(-1e4, 1e4))
def test_units_and_offset(problem, scale, shift):
    data, analyse = problem
    check(analyse(data, scale, shift * scale), analyse(data))


@given(problems())
def test_frequency_weights_are_repeated_rows(problem):
    data, analyse = problem
    check(analyse(data, freq_weights="f"), analyse(data.loc[data.index.repeat(data.f)]))


@given(problems(), st.sampled_from(["direct", "cells", "tree", "fft"]))
def test_algorithm(problem, algorithm):
    data, analyse = problem
    check(analyse(data[:3000], algorithm=algorithm), analyse(data[:3000]))


@given(problems(), st.integers(2, 6))
def test_thread_count(problem, threads):
    data, analyse = problem
    with smk.config(threads=1):
        expected = analyse(data)
    with smk.config(threads=threads):
        assert np.array_equal(analyse(data), expected)


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30),
    st.floats(1e-2, 1e4),
    st.sampled_from(KERNELS),
)
def test_any_rows_give_a_distribution(rows, h, kernel):
    res = smk.KernelDensity(rows, kernel=kernel).fit(h)
    p = np.array([0.01, 0.37, 0.99])
    assert_allclose(res.cdf(res.ppf(p)), p, atol=1e-6)
    assert np.all(np.diff(res.cdf(res.support)) > -1e-12)
    assert res.density.min() >= 0
