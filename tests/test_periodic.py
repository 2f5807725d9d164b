"""Periodic variables, against brute force on the repeated rows."""

import numpy as np
import pandas as pd
import periodic_oracle as slow
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from statsmodels.iolib.summary2 import summary_col

import statsmodels_kernsmooth as smk

SMOOTH = "y ~ s(x, period=24)"
AT = np.array([0, 0.01, 5, 13.3, 23.99, 24, -3, 50])
DAY = pd.Timedelta(days=1)


def daily(x):
    return np.sin(x * np.pi / 12 + 1)


def hours(n=200, concentration=0.7):
    """Rows that crowd around midnight, recorded over three days."""
    rng = np.random.default_rng(n)
    x = rng.vonmises(0, concentration, n) * 12 / np.pi + 24 * rng.integers(-1, 2, n)
    columns = {"x": x, "y": daily(x) + 0.3 * rng.normal(size=n), "z": rng.normal(size=n)}
    columns |= {"w": rng.uniform(0.5, 2, n), "id": rng.integers(20, size=n)}
    return pd.DataFrame(columns | {"count": rng.poisson(np.exp(daily(x)))})


def close(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("kernel", slow.KERNELS)
@pytest.mark.parametrize(("h", "degree"), [(2, 1), (6, 0), (15, 2), (40, 3)])
def test_fit_errors_and_leverage_count_each_row_once(kernel, h, degree):
    d = hours()
    res = smk.LocalPolynomial(d.y, d.x, degree, kernel=kernel, period=24).fit(h, cov_type="HC0")
    at_points, at_rows = (
        slow.weights(d.x.values, at, h, 24, degree, 0, kernel) for at in (AT, d.x)
    )
    close(res.predict(AT), at_points @ d.y)
    close(res.df_model, np.trace(at_rows))
    close(res.get_prediction(AT).se_mean, np.sqrt(at_points**2 @ (d.y - at_rows @ d.y) ** 2))


@pytest.mark.parametrize("kernel", slow.KERNELS)
@pytest.mark.parametrize("algorithm", ["auto", "direct", "cells", "tree", "fft"])
def test_many_weighted_rows(kernel, algorithm):
    d = hours(9000)
    x, options = d.x.values, {"kernel": kernel, "weights": d.w, "period": 24}
    res = smk.LocalLinear(d.y, x, **options).fit(0.8, algorithm=algorithm)
    for deriv in (0, 1):
        weights = slow.weights(x, AT[:4], 0.8, 24, 1, deriv, kernel, d.w.values)
        close(res.predict(AT[:4], deriv=deriv), weights @ d.y)
    density = smk.KernelDensity(x, **options).fit(0.8, algorithm=algorithm)
    close(density.pdf(AT), slow.bumps(x, AT, 0.8, 24, kernel) @ d.w / d.w.sum())
    if algorithm == "auto":
        weights = slow.weights(x, x[:4], 0.8, 24, 1, 0, kernel, d.w.values)
        close(res.fittedvalues[:4], weights @ d.y)


def test_default_windows_give_the_local_polynomial_and_join_up():
    d = hours(60, concentration=3)
    res = smk.local_linear(SMOOTH, d).fit()
    close(res.predict(AT), slow.weights(d.x.values, AT, res.local_bw(AT), 24) @ d.y)
    close(res.local_bw(np.median(d.x % 24)), res.bw)
    assert np.abs(np.diff(np.log(res.local_bw(np.linspace(-24, 48, 20000))))).max() < 0.02
    for deriv in (0, 1):
        band = res.conf_band([-1e-9, 1e-9, 24], deriv=deriv).summary_frame(pointwise=True)
        close(band.iloc[:, 1:].values, band.iloc[[0, 0, 0], 1:].values, 1e-7)


def test_controls_are_robinsons_and_clusters_add_up_rows():
    d, options = hours(), {"groups": "id", "use_correction": False}
    matrix = slow.weights(d.x.values, d.x, 3, 24)
    y, z = d.y - matrix @ d.y, d.z - matrix @ d.z
    close(smk.local_linear(f"{SMOOTH} + z", d).fit(3).params["z"], z @ y / (z @ z))
    res = smk.local_linear(SMOOTH, d).fit(3, cov_type="cluster", cov_kwds=options)
    scores = slow.weights(d.x.values, AT, 3, 24) * y.values @ pd.get_dummies(d.id).values
    close(res.get_prediction(AT).se_mean, np.linalg.norm(scores, axis=1))


def test_average_slope_of_a_sine_wave():
    d = hours(2000, concentration=1).assign(y=lambda d: daily(d.x))
    slope = np.mean(np.cos(d.x * np.pi / 12 + 1)) * np.pi / 12
    res = smk.local_linear(SMOOTH, d).fit(0.3)
    wrapped = smk.local_linear(SMOOTH, d.assign(x=d.x % 24)).fit(0.3)
    assert res.params.iloc[0] == pytest.approx(slope, rel=1e-3)  # what is left of the bias
    close(res.get_margeff().margeff_se, wrapped.bse)


def test_additive_terms_and_fixed_effects_recover_the_cycle():
    d = hours(400).assign(y=lambda d: daily(d.x) + d.z + d.id % 3)
    for formula in (f"{SMOOTH} + s(z) + C(id)", f"{SMOOTH} + z | id"):
        curve = smk.local_linear(formula, d).fit(0.4).get_prediction({"x": AT}, term="x")
        assert np.ptp(curve.predicted_mean - daily(AT)) < 0.03  # the bias is about 0.005


def test_beside_a_varying_coefficient():
    d = hours(400).assign(y=lambda d: daily(d.x) + d.z * d.w)
    res = smk.local_linear(f"{SMOOTH} + s(z) + s(z, by=w)", d).fit([0.4, 1])
    assert np.ptp(res.get_prediction({"x": AT}, term="x").predicted_mean - daily(AT)) < 0.03
    assert "Period of x" in str(res.summary())


def test_local_likelihood_is_a_weighted_glm_on_the_copies():
    d, family = hours(), sm.families.Poisson()
    res = smk.LocalLinear(d["count"], d.x, family=family, period=24).fit(5)
    for at in AT[[0, 3, 4, 6]]:
        u = slow.distances(d.x.values, at, 5, 24)
        y, weights = np.tile(d["count"], len(u)), stats.norm.pdf(u.ravel() / 5)
        glm = sm.GLM(y, sm.add_constant(u.ravel()), family, var_weights=weights).fit(tol=1e-13)
        close(res.predict(at), np.exp(glm.params[0]), 1e-8)


def test_local_quantile_is_near_that_of_the_copies():
    d = hours(1000)
    res = smk.LocalQuantile(d.y, d.x, period=24).fit(0.75, bw=1.5)
    for at in (0.0, 23.5, -20.0):
        u = (d.x - at + 12) % 24 - 12
        weights = stats.norm.pdf(u / 1.5)
        exact = sm.QuantReg(d.y * weights, np.c_[weights, u * weights]).fit(0.75).params.iloc[0]
        assert res.predict(at) == pytest.approx(exact, abs=0.03)  # the loss is smoothed


@pytest.mark.parametrize("kernel", slow.KERNELS)
@pytest.mark.parametrize("h", [1.5, 14])
def test_density_and_its_distribution(kernel, h):
    x = hours(40).x.values
    res = smk.KernelDensity(x, kernel=kernel, period=24).fit(h)
    bumps = slow.bumps(x, AT, h, 24, kernel)
    close(res.pdf(AT), bumps.mean(axis=1))
    close(res.get_prediction(AT).se_mean, bumps.std(axis=1) / np.sqrt(x.size), 1e-8)
    others = slow.bumps(x, x, h, 24, kernel) * (1 - np.eye(x.size))
    close(np.exp(res.loo_logpdf), others.sum(axis=1) / (x.size - 1))
    grid = np.linspace(0, 24, 4801)
    mass = integrate.cumulative_simpson(res.pdf(grid), x=grid, initial=0)
    close(res.cdf(grid), mass, 1e-9 if kernel == "gaussian" else 1e-6)  # kinks limit Simpson's rule
    close(res.sf(AT), 1 - res.cdf(AT))
    close(res.cdf(res.ppf([0, 1e-4, 0.3, 0.9999, 1])), [0, 1e-4, 0.3, 0.9999, 1])
    close(res.probability([22, -2, -12], [2, 2, 12]), [*[res.sf(22) + res.cdf(2)] * 2, 1])
    draws = res.rvs(1000, rng=0)
    assert draws.min() >= 0 and draws.max() < 24 and stats.kstest(draws, res.cdf).pvalue > 0.01


def test_a_peak_on_the_seam_is_one_von_mises_peak():
    truth = stats.vonmises(4, scale=180 / np.pi)
    angles = truth.ppf((np.arange(400) + 0.5) / 400)
    res = smk.KernelDensity(angles % 360, period=360).fit()
    (mode,), ((low, high),) = res.modes(), res.hdr(0.5)
    assert min(mode, 360 - mode) < 0.01
    close([low - 360, high], truth.interval(0.5), 0.08)  # smoothing widens it by 5%
    close(res.bw, smk.KernelDensity(angles).fit("sj").bw, 1e-3)
    assert res.test_distribution(truth).pvalue > 0.9
    assert res.test_distribution(stats.uniform(0, 360)).pvalue < 0.01


def test_adaptive_density_integrates_to_one():
    res = smk.kde("~ x", hours(40, 3), period=24).fit(adaptive=True)
    close(res.pdf(np.arange(480) / 20).mean() * 24, 1)
    close(res.probability(1, 3), integrate.fixed_quad(res.pdf, 1, 3, n=30)[0])


def test_cross_validation_minimises_the_brute_force_score():
    d = hours(50)

    def regression(h):
        matrix = slow.weights(d.x.values, d.x, h, 24)
        return np.mean(((d.y - matrix @ d.y) / (1 - np.diag(matrix))) ** 2)

    def density(h):
        return -np.log((slow.bumps(d.x.values, d.x, h, 24) * (1 - np.eye(50))).sum(axis=1)).sum()

    fits = smk.local_linear(SMOOTH, d).fit("cv_ls"), smk.kde("~ x", d, period=24).fit("cv_ml")
    for score, res in zip((regression, density), fits, strict=True):
        best = optimize.minimize_scalar(score, bounds=(res.bw / 1.5, res.bw * 1.5)).x
        assert res.bw == pytest.approx(best, rel=1e-3)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(shift=st.floats(-100, 100), unit=st.sampled_from([1e-9, 15.0, 1e8]))
def test_rotating_and_scaling_the_rows_does_so_to_the_fit(shift, unit):
    d = hours()
    x, at = (d.x + shift) * unit, (AT + shift) * unit
    for bw in (None, "aic"):
        moved = smk.LocalLinear(d.y, x, period=24 * unit).fit(bw).predict(at)
        close(moved, smk.LocalLinear(d.y, d.x, period=24).fit(bw).predict(AT), 1e-5)
    for bw in (None, "silverman", "cv_ls"):
        moved = smk.KernelDensity(x, period=24 * unit).fit(bw).pdf(at) * unit
        close(moved, smk.KernelDensity(d.x, period=24).fit(bw).pdf(AT), 1e-5)


@pytest.mark.parametrize("start", [pd.Timestamp("2020-03-01"), pd.Timedelta(0)])
def test_dates_and_durations(start):
    d = hours(240).assign(x=np.arange(240.0), y=lambda d: daily(d.x) + d.z)
    times = d.assign(x=start + pd.to_timedelta(d.x, "h"))
    res = smk.local_linear("y ~ s(x, period=DAY)", times).fit(DAY / 12, cov_type="HAC")
    numbers = smk.local_linear(SMOOTH, d).fit(2, cov_type="HAC")
    close(res.get_prediction().se_mean, numbers.get_prediction().se_mean)
    close(res.fittedvalues, slow.weights(d.x.values, d.x, 2, 24) @ d.y)
    assert np.unique(res._estimation.samples[0].x).size == 24


@pytest.mark.parametrize("count", [2, 4, 7])
def test_a_few_seasons_keep_their_means(count):
    d = hours(2800).assign(x=np.arange(2800) * 24 / count, y=lambda d: daily(d.x) + 0.3 * d.z)
    means = d.y.groupby(d.index % count).mean()
    fit = smk.local_linear(SMOOTH, d).fit().predict(d.x[:count])
    assert_allclose(fit, means, atol=0.015)  # a mean's standard error, at most


def test_a_ramp_that_resets_is_not_taken_for_a_line():
    d = hours(2400).assign(x=np.arange(2400) % 24, y=lambda d: d.x + d.z)
    assert_allclose(smk.local_linear(SMOOTH, d).fit().predict([3, 20]), [3, 20], atol=0.3)


def test_hard_inputs():
    d = hours()
    plain = smk.local_linear(SMOOTH, d).fit()
    close(
        smk.local_linear(SMOOTH, d.assign(x=d.x + 24e8)).fit().predict(AT), plain.predict(AT), 1e-5
    )
    extra = pd.concat([d.assign(w=1e307), d.assign(w=0.0, x=3.0), d.assign(x=np.nan)])
    close(smk.local_linear(SMOOTH, extra, weights="w").fit().predict(AT), plain.predict(AT))
    twice = smk.kde("~ x", d.assign(f=2), freq_weights="f", period=24).fit()
    close(twice.pdf(AT), smk.kde("~ x", pd.concat([d, d]), period=24).fit().pdf(AT))
    close(smk.local_linear(SMOOTH, d.assign(y=3.0)).fit().predict(AT), np.full(AT.size, 3.0))
    assert np.isnan(plain.predict([1, np.nan, 3])).tolist() == [False, True, False]
    for few in (d[:2], d[:3]):
        expected = slow.weights(few.x.values, few.x, 8, 24) @ few.y
        close(smk.local_linear(SMOOTH, few).fit(8).fittedvalues, expected)
    close(smk.KernelDensity([1.0], period=24).fit(0.1).logpdf(20), stats.norm.logpdf(5, 0, 0.1))
    gap = smk.KernelDensity([23.5], kernel="epanechnikov", period=24).fit(1)
    close(gap.pdf([0, 0.6, 12]), [0.5625, 0, 0])
    assert smk.KernelDensity(np.append(np.zeros(170), d.x[:30]), period=24).fit().bw > 0.01


def test_plots_span_one_period_and_leave_out_an_empty_arc():
    d = hours()
    d = d[(d.x % 24 < 6) | (d.x % 24 > 16)]
    res = smk.local_linear(SMOOTH, d).fit()
    grid, ax = res.conf_band().grid, res.plot().axes[0]
    assert ax.get_xlim() == (0, 24) == (grid[0], grid[-1])
    assert not np.any((grid > 6) & (grid < 16))
    for x, y in (line.get_data() for line in ax.lines):
        assert np.isnan(y[(x > 6) & (x < 16)]).all() and np.isfinite(y[[0, -1]]).all()


def test_groups_tables_and_saving(tmp_path):
    d = hours().assign(g=lambda d: d.id % 2)
    groups = smk.local_linear(f"{SMOOTH} + z", d, by="g").fit()
    groups.save(tmp_path / "fit")
    loaded = smk.load(tmp_path / "fit")
    alone = smk.local_linear(f"{SMOOTH} + z", d[d.g == 1]).fit()
    close(loaded[1].predict(d), alone.predict(d))
    band = loaded.difference(0, 1)
    close(band.upper[0], band.upper[-1])
    assert all("Period:" in str(res.summary()) for res in (loaded, alone))
    assert "s(x)" in str(summary_col([alone]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: smk.kde("~ x", d, period=0), "period of x must be positive"),
        (lambda d: smk.kde("~ x", d, period=DAY), "period of x must be a number"),
        (lambda d: smk.kde("~ x + z", d, period=24), "one continuous variable"),
        (lambda d: smk.kde("~ s(x, period=24)", d, period=24), "one place"),
        (lambda d: smk.kde("~ x", d, period=24, bounds=(-99, 99)), "no bounds"),
        (lambda d: smk.kde("~ x", d, period=24, boundary="reflect"), "no boundary"),
        (lambda d: smk.kde("~ x", d, period=24).fit(100), "4 times its period"),
        (lambda d: smk.kde("~ x", d, period=24).fit(1).pdf(np.inf), "inf"),
        (lambda d: smk.kde("~ x", d, period=24, kernel="uniform").fit(adaptive=True), "Gaussian"),
        (lambda d: smk.kde("~ x", d, period=24).fit(smk.kde("~ x", d).fit(1)), "same periods"),
        (lambda d: smk.kde("~ x", d, period=1).fit(1).test_distribution(stats.norm()), "within"),
        (lambda d: smk.KernelDensity([1, 25, 49], period=24).fit(), "same value"),
        (lambda d: smk.local_linear(SMOOTH, d, breaks=[3]), "no breaks"),
        (lambda d: smk.local_linear(SMOOTH, d).fit(span=0.3), "no span"),
        (lambda d: smk.local_linear(SMOOTH, d).fit(2).test_linear(), "cannot be a line"),
        (lambda d: smk.local_linear(SMOOTH, d).fit(2).get_margeff(method="dyex"), "relative"),
        (lambda d: smk.local_linear(f"{SMOOTH} + x", d), "no other term"),
        (lambda d: smk.local_linear("y ~ s(x) + s(z)", d, period=24), r"set period in s\(\)"),
        (lambda d: smk.local_linear(f"{SMOOTH} + s(x, by=z)", d), "cannot vary along"),
        (lambda d: smk.rd(SMOOTH, d), "takes no period"),
        (lambda d: smk.conditional_kde(SMOOTH, d), "takes no period"),
        (lambda d: smk.naive_bayes("id ~ s(x, period=24)", d), "takes no period"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(hours(40))


def test_dask_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(hours(40), npartitions=2)
    with pytest.raises(ValueError, match="period needs all rows"):
        smk.local_linear(SMOOTH, frame)
