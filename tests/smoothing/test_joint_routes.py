"""The lattice and the sweep, which sum several variables from moments, against brute force."""

import itertools

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth import _settings
from statsmodels_kernsmooth.engine import Cloud
from statsmodels_kernsmooth.engine.lattice import Lattice
from statsmodels_kernsmooth.engine.sweep import Sweep
from statsmodels_kernsmooth.smoothing import joint_search, joint_widening

N, CHECKED = 3000, 20
SHAPES = ["skewed", "correlated", "tied"]
# A kernel, a number of variables, the route that serves them and the algorithm that asks for it.
ROUTES = [
    ("gaussian", 2, Lattice, "fft"),
    ("gaussian", 3, Lattice, "fft"),
    ("epanechnikov", 2, Sweep, "cells"),
    ("triangular", 2, Sweep, "cells"),
]


def make(shape, dimensions, n=N):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, dimensions))
    if shape == "skewed":
        x = np.exp(0.7 * x)
    elif shape == "correlated":
        x[:, 1] = 0.9 * x[:, 0] + 0.44 * x[:, 1]
    elif shape == "tied":
        x[:, 0] = np.round(4 * x[:, 0]) / 4
    y = np.sin(2 * x[:, 0]) * x[:, 1] + rng.normal(size=n)
    return x, y, None if shape == "correlated" else rng.lognormal(size=n)


def bandwidths(kernel, dimensions):
    return np.linspace(0.4, 0.5, dimensions) * (1 if kernel == "gaussian" else 2.2)


def weights(x, w, point, h, kernel):
    return oracle.kernel(kernel, (x - point) / h).prod(axis=1) * (1 if w is None else w)


def local_fit(x, y, w, point, h, kernel, degree):
    powers = [p for p in itertools.product(range(3), repeat=x.shape[1]) if sum(p) <= degree]
    root, u = np.sqrt(weights(x, w, point, h, kernel)), (x - point) / np.minimum(h, 1)
    design = np.column_stack([(u**p).prod(axis=1) for p in np.array(powers)])
    return np.linalg.lstsq(design * root[:, None], y * root, rcond=None)[0][0]


class Served:
    """The routes that gave moments, and the targets that were left to plain windows."""

    def __init__(self, monkeypatch):
        self.routes, self.left = set(), set()
        for owner, name, note in [
            (Lattice, "moments", lambda *_: self.routes.add(Lattice)),
            (Sweep, "moments", lambda *_: self.routes.add(Sweep)),
            (Cloud, "_window_sums", lambda _, __, at, *rest: self.left.update(map(tuple, at.T))),
        ]:
            monkeypatch.setattr(owner, name, self._noting(getattr(owner, name), note))

    @staticmethod
    def _noting(method, note):
        return lambda *arguments: note(*arguments) or method(*arguments)

    def rows(self, route, x, share=0.8):
        """Check that the route served most rows. Return some of those, the outermost included."""
        rows = np.flatnonzero([tuple(point) not in self.left for point in x])
        assert self.routes == {route}
        assert rows.size > share * len(x)
        return np.r_[rows[:CHECKED], rows[x[rows].argmin(axis=0)], rows[x[rows].argmax(axis=0)]]


@pytest.fixture
def served(monkeypatch):
    return Served(monkeypatch)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kernel", "dimensions", "route", "algorithm"), ROUTES)
def test_density(kernel, dimensions, route, algorithm, shape, served):
    (x, _, w), h = make(shape, dimensions), bandwidths(kernel, dimensions)
    found = smk.KernelDensity(x, kernel=kernel, weights=w).fit(h, algorithm=algorithm).pdf(x)
    rows, total = served.rows(route, x), h.prod() * (N if w is None else w.sum())
    expected = [weights(x, w, point, h, kernel).sum() / total for point in x[rows]]
    assert_allclose(found[rows], expected, rtol=0, atol=1e-9 * found.max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(("kernel", "dimensions", "route", "algorithm"), ROUTES)
def test_fit(kernel, dimensions, route, algorithm, degree, shape, served):
    (x, y, w), h = make(shape, dimensions), bandwidths(kernel, dimensions)
    model = smk.LocalPolynomial(y, x, degree, kernel=kernel, weights=w)
    found = model.fit(h, algorithm=algorithm).fittedvalues
    rows = served.rows(route, x, 0.8 if degree < 2 else 0.5)  # higher moments have fewer digits
    expected = [local_fit(x, y, w, point, h, kernel, degree) for point in x[rows]]
    assert_allclose(found[rows], expected, rtol=0, atol=1e-9 * y.std())


@pytest.mark.parametrize(
    ("shape", "kernel", "route"),
    [*((shape, "gaussian", Lattice) for shape in SHAPES), ("skewed", "epanechnikov", Sweep)],
)
@pytest.mark.slow(sample=1)
def test_quadratic_fit_under_default_settings(shape, kernel, route, monkeypatch):
    x, y, w = make(shape, 2, 4000)
    monkeypatch.setattr("statsmodels_kernsmooth.smoothing.joint_search.SEARCH_ROWS", 300)
    res = smk.LocalPolynomial(y, x, 2, kernel=kernel, weights=w).fit()
    served, found = Served(monkeypatch), res.fittedvalues
    # Plain windows take the widened rows, and those where ties all but hide the curvature.
    rows = np.r_[served.rows(route, x, 0.05), :CHECKED, x.argmin(axis=0), x.argmax(axis=0)]
    pairs = zip(x[rows], np.asarray(res.local_bw(x[rows])), strict=True)
    expected = [local_fit(x, y, w, point, h, kernel, 2) for point, h in pairs]
    assert_allclose(found[rows], expected, rtol=0, atol=1e-9 * y.std())


@pytest.mark.parametrize("wide", [10.0, 25.0, 500.0])
def test_lattice_serves_a_variable_that_is_smoothed_out(wide, served):
    (x, y, _), h = make("normal", 3, 10_000), np.array([0.4, wide, 0.45])
    found = smk.LocalLinear(y, x).fit(h).fittedvalues
    rows = served.rows(Lattice, x, 0.995)
    expected = [local_fit(x, y, None, point, h, "gaussian", 1) for point in x[rows]]
    assert_allclose(found[rows], expected, rtol=0, atol=1e-9 * y.std())


@pytest.mark.parametrize(("kernel", "dimensions", "route", "algorithm"), ROUTES[:3])
def test_average_slopes_are_those_of_direct_sums(kernel, dimensions, route, algorithm, served):
    (x, y, w), h = make("skewed", dimensions, 700), bandwidths(kernel, dimensions)
    model = smk.LocalLinear(y, x, kernel=kernel, weights=w)
    found = model.fit(h, algorithm=algorithm)
    found = [found.params, found.bse]
    assert served.routes == {route}
    direct = model.fit(h, algorithm="direct")
    assert_allclose(found, [direct.params, direct.bse], rtol=1e-7)


@pytest.mark.parametrize(("kernel", "dimensions", "route", "algorithm"), ROUTES[:3])
def test_thread_count_changes_no_digit(kernel, dimensions, route, algorithm, served):
    (x, y, w), h = make("correlated", dimensions, 12_000), bandwidths(kernel, dimensions)
    found = []
    for count in (1, 3):
        with smk.config(threads=count):
            model = smk.LocalLinear(y, x, kernel=kernel, weights=w)
            found.append(model.fit(h, algorithm=algorithm).fittedvalues)
    served.rows(route, x)
    assert_array_equal(*found)


def test_all_rows_find_a_curve_that_the_searched_rows_miss(monkeypatch):
    monkeypatch.setattr("statsmodels_kernsmooth.smoothing.joint_search.SEARCH_ROWS", 200)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, (20_000, 2))
    y = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + 4 * rng.normal(size=len(x))
    assert np.max(smk.LocalLinear(y, x).fit().bw) < 0.5


@pytest.mark.parametrize("threads", [1, 2])
def test_a_density_at_its_rows_takes_each_pair_once(threads, monkeypatch):
    x, _, w = make("skewed", 5, 900)
    x[0] += 100
    h, calls, by_pairs = bandwidths("gaussian", 5), [], Cloud._by_pairs
    monkeypatch.setattr(Cloud, "_by_pairs", lambda *given: calls.append(1) or by_pairs(*given))
    monkeypatch.setattr(_settings.settings, "threads", threads)
    found = smk.KernelDensity(x, weights=w).fit(bw=h).predict()
    exact = [weights(x, w, point, h, "gaussian").sum() / w.sum() / h.prod() for point in x]
    assert calls
    assert_allclose(found, exact, rtol=1e-11)


def test_merging_crowded_cells_hardly_changes_the_widening(monkeypatch):
    x, y, w = make("skewed", 2, 30_000)

    def widths():
        res = smk.LocalLinear(y, x, weights=w).fit(bw=[0.1, 0.1], adaptive=True)
        return res.local_bw(x[np.argsort(-x.sum(axis=1))[:500]])

    exact = widths()
    monkeypatch.setattr(joint_widening, "_MANY_ROWS", 0)
    assert exact.max() > 0.5 and not np.array_equal(widths(), exact)
    assert_allclose(widths(), exact, rtol=0.01)


def test_a_search_that_is_refined_on_a_part_lands_near_that_on_all(monkeypatch):
    x, y, _ = make("correlated", 2, 60_000)
    y = y + np.cos(3 * x[:, 1])  # or that bandwidth would hardly matter
    whole = smk.LocalLinear(y, x).fit().bw
    monkeypatch.setattr(joint_search, "_REFINING_ROWS", 20_000)
    assert_allclose(smk.LocalLinear(y, x).fit().bw, whole, rtol=0.25)
