"""Coefficients and average effects, each with the weight of every row in its error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._typing import Floats
from ..engine import serial_blas
from ..estimators.additive import solve_normal_equations, weighted_gram
from ..estimators.curve import Curve
from ..estimators.joint_curve import JointWindow
from ..estimators.local_polynomial import LocalFit
from .regression import RegressionInference


@dataclass(frozen=True)
class Effect:
    """An estimate whose error is the sum of ``loadings * score + variation * mass`` over rows.

    `variation` is the part that comes from sampling the regressors. `share` is the share of the
    sample at which the effect is identified.
    """

    value: float
    loadings: Floats
    variation: Floats | None = None
    share: float = 1.0

    def __add__(self, other: Effect) -> Effect:
        parts = [part for part in (self.variation, other.variation) if part is not None]
        variation = np.sum(parts, axis=0) if parts else None
        return Effect(
            self.value + other.value, self.loadings + other.loadings, variation, self.share
        )


def linear_effect(inference: RegressionInference, change: Floats) -> Effect:
    """Return the effect of a change in the linear columns: one change, or one for each row."""
    sample, coefs = inference.sample, inference.fit.coefs
    if change.ndim == 1:
        return Effect(float(change @ coefs), change @ inference.coef_loadings)
    mean = linear_effect(inference, np.array([sample.mean(row) for row in change]))
    return replace(mean, variation=(coefs @ change - mean.value) / sample.nobs)


def _with_other_terms(inference: RegressionInference, number: int, loadings: Floats) -> Floats:
    """Adjust one smooth's loadings so that they give no weight to the other terms."""
    sample, fit = inference.sample, inference.fit
    if len(fit.terms) > 1:
        bases = [basis.at_rows for basis in inference.polynomials]
        leaks = [rows @ sample.weighted(loadings) * (j != number) for j, rows in enumerate(bases)]
        rows = np.vstack(bases)
        loadings = (
            loadings
            - solve_normal_equations(weighted_gram(sample, rows), np.concatenate(leaks)) @ rows
        )
    if len(fit.linear):
        loadings = loadings - (fit.linear @ sample.weighted(loadings)) @ inference.coef_loadings
    return loadings


def _unshrunk(term: LocalFit, along: int) -> LocalFit:
    """Return the fit that borrows nothing between the levels of one factor."""
    assert isinstance(term.window, JointWindow)
    bandwidths = np.where(
        np.arange(term.window.bandwidths.size) == along, 0, term.window.bandwidths
    )
    return LocalFit(term.sample, replace(term.window, bandwidths=bandwidths), term.degree)


def average_effect(
    inference: RegressionInference,
    number: int,
    targets: Sequence[tuple[float, Floats]],
    deriv: int = 0,
    along: int = 0,
) -> Effect:
    """Return the sample mean of a signed sum of one smooth, or its derivative, at `targets`.

    A mean's standard error is far smaller than a curve's, so the curve's bias would swamp it.
    Adding the same mean for a fit to the residuals (Tukey's twicing) removes that bias. It adds
    nothing when the fit is a global polynomial. For a factor, the second fit keeps the levels
    apart, which also undoes their shrinkage towards each other.
    """
    term = inference.fit.terms[number]
    sample, curve = term.sample, term.curve(deriv, along)
    corrector = curve if deriv else _unshrunk(term, along).curve()

    def at_targets(smoother: Curve, *columns: Floats) -> Floats:
        return np.sum(
            [
                sign * smoother.smooth(columns, sample.axis if at is sample.x else at)
                for sign, at in targets
            ],
            axis=0,
        )

    def transposed(smoother: Curve, loads: Floats | None) -> Floats:
        return (
            np.sum([sign * smoother.transposed(at, loads) for sign, at in targets], axis=0)
            / sample.nobs
        )

    columns = term.rows.columns[1], sample.weighted(term.residuals)
    first, second = (
        at_targets(curve, *columns)
        if deriv
        else (at_targets(curve, columns[0])[0], at_targets(corrector, columns[1])[0])
    )
    is_known = np.isfinite(first + second)
    share = sample.mean(is_known.astype(float))
    if share == 0:
        return Effect(np.nan, np.full(first.size, np.nan), share=0.0)
    loads = sample.mass if share == 1 else sample.weighted(is_known / share)
    first, second = np.where(is_known, first, 0), np.where(is_known, second, 0)
    mean = sample.mean(first) / share
    direct = transposed(curve, loads)
    added = direct if deriv else transposed(corrector, loads)
    loadings = direct + added - term.curve().transposed(sample.x, sample.weighted(added))
    return Effect(
        mean + sample.mean(second) / share,
        _with_other_terms(inference, number, loadings),
        (first - mean) * is_known / (share * sample.nobs),
        share,
    )


def point_effect(
    inference: RegressionInference,
    number: int,
    targets: Sequence[tuple[float, Floats]],
    deriv: int = 0,
    along: int = 0,
) -> Effect:
    """Return a signed sum of one bias-corrected smooth, or its derivative, at single targets."""
    term = inference.fit.terms[number]
    curve = (term if deriv else _unshrunk(term, along)).curve(deriv, along, corrected=True)
    weights = curve.row_weights(None, np.arange(len(inference.sample.x)))
    value = sum(sign * float(curve(at)[0]) for sign, at in targets)
    loadings = sum(sign * weights(at)[0] for sign, at in targets) + 0 * value
    return Effect(value, _with_other_terms(inference, number, loadings))


@serial_blas
def covariance_of(inference: RegressionInference, effects: Sequence[Effect]) -> Floats:
    """Return the covariance matrix of effects."""
    fit, sample = inference.fit, inference.sample
    loadings = np.array([effect.loadings for effect in effects])
    variation = np.zeros_like(loadings)
    for row, effect in zip(variation, effects, strict=True):
        if effect.variation is not None:
            row[:] = effect.variation
    room = max(sample.nobs - fit.trace, 1e-8)
    if inference.cov_type == "nonrobust":
        # Coefficients follow Robinson's estimator in R's np: a smooth variable costs one df.
        n_variables = sum(len(term.sample.factors) for term in fit.terms)
        is_coef = np.array([len(fit.linear) > 0 and effect.variation is None for effect in effects])
        loadings[is_coef] *= np.sqrt(room / max(sample.nobs - len(fit.linear) - n_variables, 1))
    covariance = inference.row_errors.of_totals(loadings, variation)
    return covariance * ((sample.nobs - 1) / room if inference.cov_type == "cluster" else 1)
