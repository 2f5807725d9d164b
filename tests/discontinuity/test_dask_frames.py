"""A discontinuity on a Dask frame gives what it gives on pandas."""

import pickle
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rd_oracle import design, errors, found

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.discontinuity.partitioned import errors as scoring
from statsmodels_kernsmooth.discontinuity.partitioned import ranges, tables
from statsmodels_kernsmooth.inputs import partitions

# More rows than the preview keeps.
N = 20_000
DATA = design(N).assign(
    tied=lambda d: d.x.round(2),
    some=lambda d: d.x.round(4),
    pile=lambda d: d.x.mask(d.index % 2 == 0, 0.125),
    person=lambda d: d.index // 3,
)
SMALL = design(300)
BOTH_WEIGHTS = {"weights": "w", "freq_weights": "f"}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(autouse=True)
def crowded_cells(monkeypatch):
    """Take the widest cells, so that these few rows crowd them as a large frame would."""
    monkeypatch.setattr(tables, "_MOST_STEPS", tables._FEWEST_STEPS)


def lazy(data, reads=None, cuts=None):
    def read(part):
        (reads if reads is not None else []).append(len(part))
        return part

    bounds = [0, *(cuts or [len(data) // 3, len(data) // 2]), len(data)]
    parts = [data.iloc[rows] for rows in map(slice, bounds, bounds[1:])]
    return dd.from_map(read, parts, meta=data.iloc[:0], enforce_metadata=False)


def assert_same(res, expected):
    assert_allclose(res._values, expected._values, rtol=1e-7)
    assert_allclose(res._errors, expected._errors, rtol=1e-7)
    assert_allclose(res.covariate_params, expected.covariate_params, rtol=1e-7)
    pd.testing.assert_frame_equal(res.sides, expected.sides, rtol=1e-7)
    assert res.nobs == expected.nobs


def compare(formula, model=None, fit=None, data=DATA, cuts=None, widths=(0.3, 0.5)):
    res, expected = (
        smk.rd(formula, rows, **model or {}).fit(widths[0], bw_bias=widths[1], **fit or {})
        for rows in (lazy(data, cuts=cuts), data)
    )
    assert_same(res, expected)
    assert str(res.summary()) == str(expected.summary())
    return res, expected


CASES = {
    "plain": ("y ~ s(x)", {}, {}),
    "ties": ("y ~ s(tied)", {"weights": "w"}, {}),
    "some ties": ("y ~ s(some) + z", BOTH_WEIGHTS, {}),
    "a point mass": ("y ~ s(pile) + z", {"weights": "w"}, {}),
    "fuzzy": ("y ~ s(x) + z * g", {"fuzzy": "t", "cutoff": 0.001}, {}),
    "kink": ("y ~ s(x)", {"kernel": "epanechnikov"}, {"deriv": 1}),
    "gaussian": ("y ~ s(x)", {"kernel": "gaussian", "degree": 0}, errors("HC0")),
    "cosine": ("y ~ s(x) + z", {"kernel": "cosine", "degree": 3}, errors("HC1")),
    "a matrix": ("y ~ s(x) + np.column_stack([z, z**2])", {}, errors("HC2")),
    "leverage": ("y ~ s(x) + z", {"fuzzy": "t"} | BOTH_WEIGHTS, errors("HC3")),
    "clusters": ("y ~ s(x) + z", {"fuzzy": "t"} | BOTH_WEIGHTS, errors("cluster")),
    "few clusters": ("y ~ s(x) + z", {"weights": "w"}, errors("cluster")),
    "small clusters": ("y ~ s(tied)", {}, errors("cluster", "person")),
}


@cache
def compared(case):
    return compare(*CASES[case])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow(sample=3)
def test_a_given_bandwidth(case):
    compared(case)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow(sample=3)
def test_the_default_bandwidth(case):
    formula, model, fit = CASES[case]
    res, eager = (smk.rd(formula, rows, **model).fit(**fit) for rows in (lazy(DATA), DATA))
    # The selector's windows end within cells, and see neighbours beyond their ends.
    assert_allclose([res.bw, res.bw_bias], [eager.bw, eager.bw_bias], rtol=2e-3)
    assert_same(res, eager.model.fit(res, **fit))


@pytest.mark.parametrize("selector", ["msetwo", "cercomb2"])
def test_other_selectors(selector):
    fit = errors("cluster", "person")
    res, eager = (smk.rd("y ~ s(x)", rows).fit(selector, **fit) for rows in (lazy(DATA), DATA))
    assert_allclose(res.bw, eager.bw, rtol=2e-3)
    assert_same(res, eager.model.fit(res, **fit))


@pytest.mark.parametrize("x", ["x", "tied", "some"])
def test_rows_on_the_end_of_a_uniform_window(x):
    compare(f"y ~ s({x})", {"kernel": "uniform"}, widths=((0.25, 0.5), (0.5, 0.03125)))
    res = smk.rd(f"y ~ s({x})", lazy(DATA), kernel="uniform").fit()
    assert_same(res, smk.rd(f"y ~ s({x})", DATA, kernel="uniform").fit(res))


def test_a_window_within_the_finest_cells():
    compare("y ~ s(x)", widths=(0.002, 0.004))


@pytest.mark.parametrize("cov_type", ["nn", "HC3", "cluster"])
def test_sorted_and_empty_partitions(cov_type):
    data, cuts = DATA.sort_values("tied"), [0, 1, 9000, 9000, N // 2, N - 2]
    compare("y ~ s(tied) + g", {"fuzzy": "t"}, errors(cov_type), data, cuts)


@pytest.mark.parametrize("x", ["x", "some", "pile"])
def test_no_task_holds_the_window(x, monkeypatch):
    sizes, unpacked = [], partitions._unpacked

    def counting(summarise, parcels):
        sizes.append(sum(map(len, parcels.contents)) / 16)  # two float64 columns
        return unpacked(summarise, parcels)

    monkeypatch.setattr(ranges, "_PARTITION", 6000)
    monkeypatch.setattr(partitions, "_unpacked", counting)
    compare(f"y ~ s({x})", cuts=[*range(1500, N, 1500)], widths=(0.9, 1.1))
    assert sum(sizes) == N and max(sizes) < N / 5


def test_clusters_that_are_too_many_to_keep(monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_KEPT", 100)
    fit = {"cov_type": "cluster", "cov_kwds": {"groups": "person", "use_correction": False}}
    compare("y ~ s(x) + z", {"fuzzy": "t"}, fit, DATA.sample(frac=1, random_state=0))


def test_dates():
    start, hour = pd.Timestamp("2011-03-01 06:00", tz="Asia/Tokyo"), pd.Timedelta(hours=1)
    data = DATA.assign(x=start + (DATA.x * 9000).round().astype(int) * hour).sort_values("y")
    res, _ = compare("y ~ s(x)", {"cutoff": start}, data=data, widths=(3000 * hour, 5000 * hour))
    assert res.model.fit().bw / smk.rd("y ~ s(x)", data, cutoff=start).fit().bw == pytest.approx(
        1, rel=2e-3
    )


def test_a_far_outlier():
    data = DATA.assign(x=DATA.x.mask(DATA.index == 7, 1e12))
    res, eager = (smk.rd("y ~ s(x)", rows).fit() for rows in (lazy(data), data))
    assert res.bw == pytest.approx(eager.bw, rel=2e-3) and "long tail" in str(res.summary())


@pytest.mark.parametrize("column", ["x", "y", "z", "t", "w", "firm"])
@pytest.mark.slow(sample=1)
def test_missing_values(column):
    data = DATA.assign(**{column: DATA[column].mask((DATA.index < 50) | (DATA.x < -0.7))})
    model = {"fuzzy": "t", "weights": "w"}
    both = compare("y ~ s(x) + z", model, errors("cluster"), data, [50, 9000])
    test, expected = (res.test_density(0.9) for res in both)
    assert test.sides.nobs.tolist() == expected.sides.nobs.tolist()
    assert test.statistic == pytest.approx(expected.statistic, abs=0.01)
    with pytest.raises(ValueError, match=rf"\b{data[column].isna().sum()}\b"):
        smk.rd("y ~ s(x) + z", lazy(data), missing="raise", **model).fit(**errors("cluster"))


@pytest.mark.parametrize("is_complete", [True, False])
@pytest.mark.parametrize("x", ["x", "tied", "some"])
def test_the_density_test(x, is_complete):
    data = DATA.assign(y=DATA.y.where(is_complete | (DATA.z < 1)))
    test, expected = (
        smk.rd(f"y ~ s({x})", rows, weights="w").fit(0.5).test_density()
        for rows in (lazy(data), data)
    )
    # Nodes give the cdf within a cell only roughly.
    assert_allclose(test.bw, expected.bw, rtol=0.01)
    assert test.statistic == pytest.approx(expected.statistic, abs=0.02)
    assert_allclose(test.sides, expected.sides, rtol=0.01)
    assert test.plot().axes[0].lines


def curves(figure):
    """Return the heights of both curves and the widths of their bands, at the same few points."""
    from matplotlib.collections import PolyCollection

    ax, found = figure.axes[0], []
    lines = [line for line in ax.lines if len(line.get_xdata()) > 2]
    bands = [band for band in ax.collections if isinstance(band, PolyCollection)]
    for line, band, sign in zip(lines, bands, (-1, 1), strict=True):
        at, edge = sign * np.linspace(0, 0.9, 10), pd.DataFrame(band.get_paths()[0].vertices)
        widths = edge.groupby(0)[1].agg(np.ptp)
        found.append([np.interp(at, *line.get_data()), np.interp(at, widths.index, widths)])
    return np.hstack(found)


@pytest.mark.parametrize(
    "case", ["plain", "ties", "fuzzy", "leverage", "few clusters", "small clusters"]
)
def test_plots_draw_all_rows(case):
    both = compared(case)
    which = "first_stage" if case == "fuzzy" else "effect"
    (curve, width), (expected, widths) = (
        curves(res.plot(which=which, band="pointwise")) for res in both
    )
    assert np.max(np.abs(curve - expected) / widths) < 0.02
    assert_allclose(width, widths, rtol=0.1)
    ax = both[0].plot(points=True, limits=(-0.5, 0.5)).axes[0]
    assert ax.collections and ax.texts[0].get_text().endswith(f"of {N:,} rows are shown")


@pytest.mark.parametrize(
    ("fit", "count"),
    [
        ({"bw": 0.5}, 2),
        ({}, 3),
        ({"bw": 0.5} | errors("HC1"), 3),
        (errors("HC1"), 4),
        ({"bw": 0.5} | errors("cluster"), 3),
        (errors("cluster"), 6),
    ],
)
@pytest.mark.slow(sample=1)
def test_the_number_of_reads(fit, count):
    for data, extra in [(SMALL, 0), (SMALL.assign(y=SMALL.y.shift()), 1)]:
        model = smk.rd("y ~ s(x) + z", lazy(data, reads := []), fuzzy="t")
        assert not reads
        res = model.fit(**fit)
        res.summary(), res.plot(), res.test_density(), pickle.dumps(res)
        assert sum(reads) == (count + extra) * len(data)


def test_threads():
    expected = smk.rd("y ~ s(x) + z", lazy(DATA)).fit(**errors("HC3"))
    with dask.config.set(scheduler="threads"):
        assert_allclose(found(expected.model.fit(**errors("HC3"))), found(expected), rtol=1e-12)


@pytest.mark.parametrize("cov_type", ["nn", "cluster"])
def test_saving(cov_type, tmp_path):
    data = DATA.assign(y=DATA.y.shift())
    res = smk.rd("y ~ s(x) + z + g", lazy(data), fuzzy="t", weights="w").fit(**errors(cov_type))
    res.save(tmp_path / "whole")
    res.save(tmp_path / "bare", remove_data=True)
    whole, bare = smk.load(tmp_path / "whole"), smk.load(tmp_path / "bare")
    assert str(whole.summary(0.1)) == str(res.summary(0.1))
    assert str(bare.summary()) == str(res.summary())
    assert whole.test_density().statistic == res.test_density().statistic
    assert_allclose(*(curves(fit.plot(band="pointwise")) for fit in (whole, res)))


@pytest.mark.parametrize("cov_type", ["nn", "HC3", "cluster"])
@pytest.mark.slow(sample=1)
def test_awkward_fits(cov_type):
    fit = errors(cov_type)
    with pytest.warns(smk.EmptyWindowWarning):
        res, _ = compare("y ~ s(x) + z", fit=fit, data=SMALL[SMALL.x.abs() > 0.31])
    assert np.isnan(found(res)).all() and res.plot().axes[0].lines
    compare("y ~ s(x) + z + I(2 * z) + x + I(x > 0.9)", fit=fit)
    assert found(smk.rd("y ~ s(x) + z", lazy(SMALL.assign(y=0.1))).fit(**fit)) == [0, 0, 0, 0]
    line = DATA.assign(y=2 * DATA.x + 3 * (DATA.x >= 0))
    assert_allclose(found(smk.rd("y ~ s(x)", lazy(line)).fit(**fit))[:2], 3, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "model", "fit", "message", "count"),
    [
        ("y ~ s(x)", {"by": "g"}, {}, "by=.*Fit each group's rows", 0),
        ("y ~ s(x)", {"subset": SMALL.z > 0}, {}, "Filter the frame", 0),
        ("y ~ s(x)", {"fuzzy": SMALL.t}, {}, "An array of fuzzy.*give its name", 0),
        ("y ~ s(x)", {"fuzzy": "treated"}, {}, "treated", 0),
        ("y ~ s(x) + center(z)", {}, {}, "depends on other rows", 0),
        ("y ~ s(x)", {}, errors("cluster", ["firm", "g"]), "two ways", 0),
        ("y ~ s(x)", {}, {"bw": "cv_ls"}, "mserd", 0),
        ("y ~ s(x)", {"cutoff": 2}, {}, "No row lies at or above", 1),
        ("y ~ s(x) + C(firm) * g", {}, {}, "over 60 columns of covariates", 1),
        ("y ~ s(x)", {"fuzzy": "one"}, {}, "same value in all 300 rows", 2),
        ("y ~ s(x) + I(x >= 0)", {}, {"bw": 0.5}, "can tell on which side", 2),
    ],
)
def test_refusals(formula, model, fit, message, count):
    frame = lazy(SMALL.assign(one=1), reads := [])
    with pytest.raises(ValueError, match=message):
        smk.rd(formula, frame, **model).fit(**fit)
    assert sum(reads) == count * len(SMALL)
