"""A new selector and a new term, as the architecture page adds them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import frame

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.regression.estimation import RegressionEstimation
from statsmodels_kernsmooth.regression.selectors import SELECTORS
from statsmodels_kernsmooth.regression.selectors.task import best_degree
from statsmodels_kernsmooth.smoothing.sample import Sample
from statsmodels_kernsmooth.smoothing.search import Selection


def rule_of_thumb(sample, kernel, degree):
    return Selection(sample.scale * sample.effective_size ** (-1 / 5))


@dataclass(frozen=True)
class Step:
    """A shift in the level of y where x passes a known point."""

    key: str
    cut: float
    sample: Sample
    height: float = 0.0
    trace = 1.0

    def column(self, x):
        return (x > self.cut) - self.sample.mean(self.sample.x > self.cut)

    def smooth(self, partial, part):
        return self.refit(partial, part).fitted

    def refit(self, partial, part):
        z = self.column(self.sample.x)
        return replace(self, height=self.sample.mean(z * partial) / self.sample.mean(z * z))

    def predict(self, at):
        x = at.values.get(self.key)
        return (0.0 if x is None else self.height * self.column(x)), False

    @property
    def fitted(self):
        return self.height * self.column(self.sample.x)

    @property
    def unit_leverage(self):
        squares = self.column(self.sample.x) ** 2
        return squares / self.sample.weighted(squares).sum()


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_new_selector(monkeypatch, adaptive):
    monkeypatch.setitem(SELECTORS, "thumb", best_degree(rule_of_thumb))
    data = frame()
    model, sample = smk.local_linear("y ~ s(x)", data), Sample(data.x.to_numpy())
    res = model.fit("thumb", adaptive=adaptive)
    given = model.fit(sample.scale * len(data) ** -0.2, adaptive=adaptive)
    assert res.bw_method == "thumb" and "thumb" in RegressionEstimation.selectors
    assert_allclose(res.fittedvalues, given.fittedvalues)
    assert "thumb" in str(res.summary())


@pytest.mark.parametrize("formula", ["y ~ s(x)", "y ~ s(x) + z", "y ~ s(x) + s(z)"])
def test_a_new_term(monkeypatch, formula):
    data, terms = frame(), RegressionEstimation.terms
    cut = data.x.median()
    data = data.assign(y=data.y + 5 * (data.x > cut), step=1.0 * (data.x > cut))
    expected = smk.local_linear(formula + " + step", data, weights="w").fit(1e4)

    def with_step(self, samples, *, exact):
        return [*terms(self, samples, exact=exact), Step("x", cut, samples[0])]

    monkeypatch.setattr(RegressionEstimation, "terms", with_step)
    res = smk.local_linear(formula, data, weights="w").fit(1e4)
    # At this bandwidth both are least squares.
    assert_allclose(res.df_model, expected.df_model)
    assert_allclose(res.predict(data), res.fittedvalues, atol=1e-7)
    assert_allclose(res.get_prediction(data).predicted_mean, res.fittedvalues, atol=1e-7)
    assert_allclose(res.fittedvalues, expected.fittedvalues, atol=1e-5)
    assert np.isfinite(res.conf_band().upper).all() and res.summary()
