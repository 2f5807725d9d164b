"""Dask frames give what pandas gives, on a local cluster, in at most three reads."""

import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from drawing import render
from fits import DATA
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.genmod import families

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.smoothing import digest

N = 60_000
MODELS = {"regression": (smk.local_linear, "y ~ s(x)"), "density": (smk.kde, "~ x")}
SHAPES = {
    "normal": lambda z: z,
    "sorted": np.sort,
    "heavy-tailed": lambda z: np.exp(2 * z),
    "tied": lambda z: np.round(z, 2),
    "censored": lambda z: np.maximum(z, 0),
    "offset": lambda z: 1e9 + z,
    "far apart": lambda z: z + 1e4 * (np.arange(z.size) % 2),
}


def make(shape="normal", n=N):
    rng = np.random.default_rng(1)
    x = SHAPES[shape](rng.normal(size=n))
    mean = np.log(x) if shape == "heavy-tailed" else np.sin(2 * (x - np.round(x.min())))
    return pd.DataFrame(
        {
            "x": x,
            "y": 100 + mean + rng.normal(size=n) * (0.5 + 0.2 * np.sin(x)),
            "w": rng.lognormal(size=n),
            "f": rng.integers(0, 4, n),
            "g": rng.choice(["b", "a"], n, p=[0.7, 0.3]),
        }
    )


def split(frame, read=lambda part: part):
    """Return uneven partitions, some of them empty."""
    cuts = (len(frame) * np.array([0, 0, 0.001, 0.3, 0.3, 0.35, 0.5, 0.6, 0.7, 0.9, 1])).astype(int)
    parts = [frame.iloc[rows] for rows in map(slice, cuts[:-1], cuts[1:])]
    return dd.from_map(read, parts, meta=frame.iloc[:0], enforce_metadata=False)


def grid(frame):
    return frame.x.quantile(np.linspace(0, 1, 101), "nearest").to_numpy()


def assert_same_curve(lazy, eager, at, spread=None):
    tolerance = {"rtol": 1e-9} if spread is None else {"rtol": 0, "atol": 1e-9 * spread}
    assert_allclose(lazy.predict(at), eager.predict(at), **tolerance)


def assert_same_band(lazy, eager):
    expected = eager.conf_band()
    found, width = lazy.conf_band(expected.grid), expected.upper - expected.lower
    assert np.max(np.abs(found.lower - expected.lower) / width) < 0.01
    assert np.max(np.abs(found.upper - expected.upper) / width) < 0.01


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    # Even with no dashboard, the scheduler would open a fixed port for its health checks.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(
        scheduler=client, **{"distributed.admin.large-graph-warning-threshold": "1GB"}
    ):
        yield client


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.slow(sample=3)
def test_same_as_pandas(on_cluster, kind, shape):
    (model, formula), frame = MODELS[kind], make(shape)
    eager, lazy = model(formula, frame).fit(), model(formula, split(frame))
    spread = frame.y.std() if kind == "regression" else None
    assert_same_curve(lazy.fit(bw=eager), eager, grid(frame), spread)
    default = lazy.fit()
    assert default.bw == pytest.approx(eager.bw, rel=0.01)
    if shape != "far apart":  # whose default grid lies in the gap
        assert_same_band(default, eager)


def test_a_killed_worker_changes_nothing(on_cluster, tmp_path):
    frame, marker = make(), tmp_path / "killed"
    expected = smk.local_linear("y ~ s(x)", split(frame)).fit()

    def read_or_die(part):
        import os

        if part.index[:1].tolist() == [N // 2]:
            visits = len(list(tmp_path.iterdir()))
            (tmp_path / f"visit{visits}").touch()
            if visits == 1:  # in the second read, when some tables are already made
                marker.touch()
                os._exit(1)
        return part

    found = smk.local_linear("y ~ s(x)", split(frame, read_or_die)).fit()
    assert marker.exists()
    assert found.bw == expected.bw
    assert np.array_equal(found.conf_band().upper, expected.conf_band().upper)


@pytest.mark.slow
def test_lazy_series_on_a_cluster(on_cluster):
    frame = make(n=20_000).set_index(np.arange(20_000) * 3)
    frame.loc[::7, "y"] = np.nan

    def squash(x):  # not importable, as a function in a notebook is not
        return np.tanh(x)

    eager = smk.local_linear("y ~ s(squash(x))", frame, by="g").fit(bw=0.1)["b"]
    lazy = smk.local_linear("y ~ s(squash(x))", split(frame), by="g").fit(bw=0.1)["b"]
    for name in ("fittedvalues", "resid"):
        assert isinstance(getattr(lazy, name), dd.Series)
        pd.testing.assert_series_equal(
            getattr(lazy, name).compute(), getattr(eager, name), atol=1e-9, rtol=0
        )
    slopes = lazy.predict(split(frame), deriv=1).compute()
    pd.testing.assert_series_equal(slopes, eager.predict(frame, deriv=1), atol=1e-7, rtol=0)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": "w", "freq_weights": "f"}])
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.slow(sample=1)
def test_summary_and_intervals(kind, options):
    (model, formula), frame = MODELS[kind], make()
    frame.loc[frame.index % 11 == 0, "x"] = np.nan
    frame.loc[0.3 * N : 0.35 * N, "x"] = np.nan  # a whole partition
    eager, lazy = (model(formula, data, **options).fit() for data in (frame, split(frame)))
    assert lazy.nobs == eager.nobs
    assert_same_band(lazy, eager)
    at = np.linspace(-2, 2, 9)
    found, expected = (res.get_prediction(at).summary_frame() for res in (lazy, eager))
    assert_allclose(found, expected, rtol=0.01)
    dropped = [res.summary().tables[0].source.rows[1] for res in (lazy, eager)]
    assert dropped[0] == dropped[1]
    if kind == "regression":
        lazy = model(formula, split(frame), **options).fit(eager)
        for name in ("rsquared", "aicc", "loo_rmse", "df_model", "scale", "params", "bse"):
            assert_allclose(getattr(lazy, name), getattr(eager, name), rtol=2e-3, err_msg=name)


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_against_brute_force(degree):
    frame = make(n=60_000)
    res = smk.local_polynomial("y ~ s(x)", split(frame), degree=degree, weights="w").fit(bw=0.3)
    at = np.linspace(-3.5, 3.5, 15)
    expected = oracle.smoother(frame.x.values, at, 0.3, degree, w=frame.w.values) @ frame.y.values
    assert_allclose(res.predict(at), expected, rtol=0, atol=1e-9 * frame.y.std())


@given(st.integers(1, 12), st.integers(1, 400), st.integers(0, 2**32 - 1))
def test_nodes_keep_the_moments(distinct, n, seed):
    rng = np.random.default_rng(seed)
    block = {"x": rng.choice(rng.uniform(4, 6, distinct), n), "y": rng.normal(size=n)}
    units, halves = digest.Units(1.0), np.array_split(np.arange(n), min(n, 2))
    parts = [digest.Digest.of(digest.take(block, rows), units, []) for rows in halves]
    points = digest.Digest.merge(parts).points()
    powers, own = (np.vander(rows["x"] - 5, 8, increasing=True) for rows in (block, points))
    counts, y = points["counts"], points["y"]
    assert counts.min() > 0
    assert_allclose(counts @ own, powers.sum(axis=0), atol=1e-8 * n)
    assert_allclose((counts * y) @ own[:, :4], block["y"] @ powers[:, :4], atol=1e-5 * n**0.5)
    assert counts @ (y**2 + points["scatter"]) == pytest.approx(np.sum(block["y"] ** 2))


@pytest.mark.slow
def test_form_tests_and_groups():
    frame = make()
    frame["line"] = 2 * frame.x + np.random.default_rng(2).normal(size=N)
    lazy = split(frame)
    for model, formula in [*MODELS.values(), (smk.local_linear, "line ~ s(x)")]:
        found, expected = (model(formula, data, by="g").fit() for data in (lazy, frame))
        assert list(found) == ["a", "b"]
        assert found["a"].nobs == expected["a"].nobs
        assert found["a"].bw == pytest.approx(expected["a"].bw, rel=0.01)
        # The bins differ a little, and so do the draws.
        assert found.test_equal().pvalue == pytest.approx(expected.test_equal().pvalue, abs=0.06)
        assert_allclose(
            *(r.difference("a", "b", [-1, 0, 1]).upper for r in (found, expected)), rtol=0.02
        )
        assert "P(equal curves)" in str(found.summary())
    assert found["b"].test_linear().pvalue == pytest.approx(
        expected["b"].test_linear().pvalue, abs=0.06
    )
    assert found["b"].test_constant().pvalue == 0.001


@pytest.mark.parametrize(
    ("kind", "bw"),
    [("regression", "cv_ls"), ("regression", "aic"), ("density", "cv_ls"), ("density", "isj")],
)
@pytest.mark.slow(sample=1)
def test_other_selectors(kind, bw):
    (model, formula), frame = MODELS[kind], make()
    assert model(formula, split(frame)).fit(bw).bw == pytest.approx(
        model(formula, frame).fit(bw).bw, rel=0.01
    )


def test_groups_keep_the_order_of_their_categories():
    frame = make(n=500).astype({"g": pd.CategoricalDtype(["unused", "b", "a"])})
    res = smk.kde("~ x", dd.from_pandas(frame, npartitions=3), by="g").fit()
    assert {label: part.nobs for label, part in res.items()} == frame.g.value_counts()[:2].to_dict()
    assert list(res) == ["b", "a"]


def test_dates_and_bounds():
    frame = make("heavy-tailed", 40_000)
    frame["day"] = pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.to_timedelta(
        np.sort(np.log(frame.x)), unit="D"
    )
    eager, lazy = (
        smk.local_linear("y ~ s(day)", d).fit(pd.Timedelta(hours=6)) for d in (frame, split(frame))
    )
    assert_same_curve(lazy, eager, frame.day[1000:-1000:500], frame.y.std())
    eager, lazy = (smk.kde("~ w", d, bounds=(0, None)).fit(0.1) for d in (frame, split(frame)))
    assert_same_curve(lazy, eager, np.linspace(0, 5, 21))
    with pytest.raises(ValueError, match="w runs from"):
        smk.kde("~ w", split(frame), bounds=(0.5, None)).fit()


def test_binary_response_and_few_rows():
    frame = make().assign(y=lambda d: d.y > 100.5)
    for rows in (frame, frame[:300]):
        eager, lazy = (smk.local_linear("y ~ s(x)", d).fit() for d in (rows, split(rows)))
        assert_same_band(lazy, eager)


class Reads:
    def __init__(self):
        self.rows = []

    def __call__(self, part):
        self.rows.append(len(part))
        return part


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.slow(sample=1)
def test_two_reads_serve_everything(kind, tmp_path):
    (model, formula), reads = MODELS[kind], Reads()
    built = model(formula, split(make(), reads))
    assert reads.rows == []
    res = built.fit()
    for draw in (res.plot, res.plot_diagnostics, res.plot_sensitivity, res.conf_band().plot):
        render(draw())
    res.save(tmp_path / "saved")
    loaded = smk.load(tmp_path / "saved")
    assert str(loaded.summary()) == str(res.summary())
    assert np.array_equal(loaded.conf_band().lower, res.conf_band().lower)
    assert isinstance(res.predict(), dd.Series)
    assert sum(reads.rows) == 2 * N
    assert res.model.endog.size == 0
    with pytest.raises(ValueError, match="do not hold their Dask frame"):
        loaded.predict()
    loaded.remove_data()
    assert len(pickle.dumps(loaded)) < 10_000


def test_a_file_in_format_1_opens():
    folder = Path(__file__).parents[1] / "data" / "format1"
    found = smk.load(folder / "dask.pickle")["a"].get_prediction(DATA[:4]).summary_frame()
    saved = pd.DataFrame(np.loadtxt(folder / "dask.txt"), found.index, found.columns)
    limits = found.filter(like="_ci_").columns
    assert_allclose(found.drop(columns=limits), saved.drop(columns=limits), rtol=1e-6)
    # Under sampling weights, limits now have more degrees of freedom than that format's had.
    assert_allclose(found[limits], saved[limits], atol=0.02 * saved.mean_se.min())


def test_a_bend_that_the_sample_misses_takes_a_third_read():
    rng, reads = np.random.default_rng(3), Reads()
    x = rng.random(10**6)
    frame = pd.DataFrame({"x": x, "y": 0.06 * np.sin(400 * x) + rng.normal(size=x.size)})
    res = smk.local_linear("y ~ s(x)", split(frame, reads)).fit("cv_ls")
    assert sum(reads.rows) == 3 * x.size
    eager = smk.local_linear("y ~ s(x)", frame)
    assert res.bw == pytest.approx(eager.fit("cv_ls").bw, rel=0.01)
    assert_same_curve(res, eager.fit(res.bw), grid(frame), 1)


REFUSED_AT_ONCE = {
    "by= beside linear": lambda d: smk.local_linear("y ~ s(x) + w", d, by="g"),
    "family with linear": lambda d: smk.local_linear("f ~ s(x) + w", d, family=families.Poisson()),
    "Gamma": lambda d: smk.local_linear("w ~ s(x)", d, family=families.Gamma()),
    "two ways": lambda d: smk.local_linear("y ~ s(x)", d).fit(
        cov_type="cluster", cov_kwds={"groups": ["g", "f"]}
    ),
    "no column 'firm'": lambda d: smk.local_linear("y ~ s(x)", d).fit(
        cov_type="cluster", cov_kwds={"groups": "firm"}
    ),
    "HAC": lambda d: smk.local_linear("y ~ s(x)", d).fit(cov_type="HAC"),
    "more than two smooth variables": lambda d: smk.kde("~ x + y + w", d),
    "center": lambda d: smk.kde("~ center(x)", d),
    r"x - x.mean": lambda d: smk.kde("~ I(x - x.mean())", d),
    r"x.shift": lambda d: smk.kde("~ x.shift()", d),
    "text or labels": lambda d: smk.kde("~ g", d),
    "no column 'z'": lambda d: smk.kde("~ z", d),
    "subset": lambda d: smk.kde("~ x", d, subset=d.x > 0),
    "array of weights": lambda d: smk.kde("~ x", d, weights=d.w),
    "epanechnikov": lambda d: smk.kde("~ x", d, kernel="epanechnikov"),
    "transform": lambda d: smk.kde("~ w", d, bounds=(0, None), boundary="transform"),
    "adaptive": lambda d: smk.kde("~ x", d).fit(adaptive=True),
    "cluster": lambda d: smk.kde("~ x", d).fit(cov_type="cluster", cov_kwds={"groups": "g"}),
    "selector": lambda d: smk.kde("~ x", d).fit("best"),
    "arrays": lambda d: smk.LocalLinear(d.y, d.x),
    "This model": lambda d: smk.naive_bayes("g ~ s(x)", d),
}
REFUSED_LATER = {
    "leverage": lambda r, d: r.leverage,
    "smoother_weights": lambda r, d: r.smoother_weights([0]),
    "test_parametric": lambda r, d: r.test_parametric(None),
    "wild": lambda r, d: r.conf_band(method="wild"),
    "every fitted row": lambda r, d: r.get_prediction(),
    "loo_logpdf": lambda r, d: d.loo_logpdf,
    "cdf": lambda r, d: d.conf_band(which="cdf"),
    "test_distribution": lambda r, d: d.test_distribution(stats.norm()),
}


@pytest.mark.parametrize("name", REFUSED_AT_ONCE)
def test_refused_before_any_read(name):
    reads = Reads()
    with pytest.raises(ValueError, match=name):
        REFUSED_AT_ONCE[name](split(make(n=100), reads))
    assert reads.rows == []


def test_results_refuse_what_needs_the_rows():
    reads = Reads()
    frame = split(make(n=2000), reads)
    fits = [model(formula, frame).fit() for model, formula in MODELS.values()]
    reads.rows.clear()
    for name, call in (REFUSED_LATER | {"This call": lambda r, d: r.conf_band(frame)}).items():
        with pytest.raises(ValueError, match=f"{name}.* all rows in one place"):
            call(*fits)
    assert reads.rows == []


def test_bad_rows(monkeypatch):
    frame = make(n=2000)
    with pytest.raises(ValueError, match="2000 with missing values"):
        smk.kde("~ x", split(frame.assign(x=np.nan))).fit()
    with pytest.raises(ValueError, match="x is infinite"):
        smk.kde("~ x", split(frame.assign(x=frame.x.mask(frame.index == 900, np.inf)))).fit()
    with pytest.raises(ValueError, match="same value"):
        smk.kde("~ x", split(frame.assign(x=1.0))).fit()
    monkeypatch.setattr(digest, "MOST_POINTS", 1000)
    with pytest.raises(ValueError, match="1,000 points"):
        smk.kde("~ x", split(frame)).fit(1e-6)
