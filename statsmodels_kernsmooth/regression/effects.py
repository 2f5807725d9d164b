"""Coefficients and average effects, each with the weight of every row in its error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from .._typing import Floats, Indices, Mask
from ..base.curve_estimation import Direction
from ..engine import MASS, VALUES, lazy_product, serial_blas
from ..smoothing.axis_curve import AxisWindow
from ..smoothing.curve import Curve, Stencil, unmoved
from ..smoothing.joint_curve import JointWindow
from ..smoothing.local_polynomial import LocalFit
from ..smoothing.regressors import Regressors
from ..smoothing.row_functions import RowFunctions
from ..smoothing.sample import Sample
from ..smoothing.varying.joint import SharedWindow
from ..smoothing.varying.levels import LevelWindows
from .additive import AdditiveFit
from .inference import RegressionInference
from .terms.absorbed import Absorbed
from .terms.linear import column_means

# This share of a bandwidth about halves the bias of a slope.
_NARROWER = 0.7
# Only a row with some leverage has few enough neighbours for an erratic slope. That has a variance,
# in units of the noise over the spread of x, above this floor and above this share of the rows, so
# it alone shows in their mean. No more than the same share of the rows is left out.
_ERRATIC_LEVERAGE, _ERRATIC_VARIANCE, _ERRATIC_SHARE = 0.02, 25, 0.05
# At an edge a slope has some 20 times the variance that it has inside. Such rows must stay in.
_EDGE_VARIANCE = 100


@dataclass(frozen=True)
class Effect:
    """An estimate whose error is a sum over rows, plus `change` times that of the coefficients.

    The sum is of ``influence * score``, and of the `variation` that comes from sampling the
    regressors: each row's own effect less their mean. `value` is that mean plus a `correction` for
    bias. `share` is the share of the sample at which the effect is identified.
    """

    value: float
    change: Floats
    influence: Floats | None = None
    variation: Floats | None = None
    share: float = 1.0
    correction: float = 0.0

    def __add__(self, other: Effect) -> Effect:
        influence, variation = (
            b if a is None else a if b is None else a + b
            for a, b in ((self.influence, other.influence), (self.variation, other.variation))
        )
        value, change = self.value + other.value, self.change + other.change
        share, correction = min(self.share, other.share), self.correction + other.correction
        return Effect(value, change, influence, variation, share, correction)

    def __neg__(self) -> Effect:
        influence, variation = (c if c is None else -c for c in (self.influence, self.variation))
        return Effect(-self.value, -self.change, influence, variation, self.share, -self.correction)

    @property
    def by_row(self) -> Floats | float:
        """Each row's own effect."""
        return self.value - self.correction + (0.0 if self.variation is None else self.variation)

    @property
    def error(self) -> Effect:
        """What the estimate's error and correction add to a function of it."""
        return Effect(self.correction, self.change, self.influence, None, 1.0, self.correction)

    def averaged(self, rows: Sample, factors: Floats | None) -> Effect:
        """Return the mean over the rows of one effect times their factors."""
        if factors is None:
            return self
        mean = rows.mean(factors)
        influence = None if self.influence is None else self.influence * mean
        variation, correction = self.by_row * (factors - mean), self.correction * mean
        return Effect(self.value * mean, self.change * mean, influence, variation, 1.0, correction)


def linear_effect(
    fit: AdditiveFit, rows: Sample, change: Regressors, factors: Floats | None = None
) -> Effect:
    """Return the mean effect of a change in the linear columns: one, or one for each row."""
    coefs = fit.linear.coefs
    if change.n_observations == 1:
        return Effect(float(change.combined(coefs)[0]), change.dense()[:, 0]).averaged(
            rows, factors
        )
    change = change.scaled(factors)
    mean = column_means(rows, change)
    value = float(mean @ coefs)
    return Effect(value, mean, variation=change.combined(coefs) - value)


def _with_other_terms(fit: AdditiveFit, number: int, value: float, influence: Floats) -> Effect:
    """Return one smooth's effect, with its influence adjusted to give the other terms no weight."""
    if isinstance(fit.linear, Absorbed):
        return Effect(
            value, 0 * fit.linear.coefs, fit.linear.influence_on_smooth(number, influence)
        )
    if len(fit.smooths) > 1:
        leaks = [trend.rows @ fit.sample.weighted(influence) for trend in fit.concurvity.apart]
        leaks[number][:] = 0
        influence = influence - fit.concurvity.together.influence.combined(np.concatenate(leaks))
    return Effect(value, -(fit.linear.columns @ fit.sample.weighted(influence)), influence)


def _narrowed(window: JointWindow, along: int, factor: float) -> JointWindow:
    bandwidths = window.bandwidths.copy()
    bandwidths[along] *= factor
    return replace(window, bandwidths=bandwidths)


def _unshrunk(term: LocalFit, along: int) -> LocalFit:
    """Return the fit that borrows nothing between the levels of one variable, if a factor."""
    if not isinstance(term.window, JointWindow) or term.sample.factors[along] is None:
        return term
    return LocalFit(term.sample, _narrowed(term.window, along, 0), term.degree)


def _erratic_rows(term: LocalFit, at: Floats, along: int) -> Indices:
    """Return the rows whose slope is so noisy that one of them could swamp the mean of all.

    Two close rows far from the rest give such a slope.
    """
    rows = np.flatnonzero(term.unit_leverage > _ERRATIC_LEVERAGE)
    if rows.size == 0 or term.sample.marginals[along].scale == 0:
        return rows[:0]
    sample, slope = term.sample, term.curve(1, along)
    most = _ERRATIC_SHARE * sample.nobs
    densest = np.argmin(np.nan_to_num(term.unit_leverage, nan=np.inf))
    some = np.append(rows, densest)
    variances = slope.in_windows_of(at, some).sums(slope.rows, at[some], [(MASS, 2)])[0]
    floor = max(most, _ERRATIC_VARIANCE) / sample.marginals[along].scale ** 2
    variances, floor = variances[:-1], np.fmax(floor, _EDGE_VARIANCE * variances[-1])
    order = np.argsort(-variances, kind="stable")
    mass = np.ones(rows.size) if sample.mass is None else sample.mass[rows[order]]
    is_erratic = (variances[order] > floor) & (np.cumsum(mass) <= most)
    return rows[order[is_erratic]]


def level_change(along: int, level: float, base: float) -> Stencil:
    """Return the stencil of the contrast between two levels of a factor."""

    def stencil(at: Floats) -> list[tuple[Floats | float, Floats]]:
        is_factor = np.arange(at.shape[1]) == along
        return [(1.0, np.where(is_factor, level, at)), (-1.0, np.where(is_factor, base, at))]

    return stencil


def _central_difference(sample: Sample, along: int, step: float) -> Stencil:
    """Return the stencil of a slope, which does not reach across a break."""
    breaks = np.array([-np.inf, *sample.axis.breaks, np.inf])

    def stencil(at: Floats) -> list[tuple[Floats | float, Floats]]:
        move = step if at.ndim == 1 else step * (np.arange(at.shape[1]) == along)
        low, high = at - move, at + move
        if breaks.size > 2:
            sides = np.searchsorted(breaks, at, side="right")
            low = np.maximum(low, breaks[sides - 1])
            high = np.minimum(high, np.nextafter(breaks[sides], -np.inf))
        # The width as rounded, which matters when x has a large offset.
        inverse = 1 / np.maximum((high - low).reshape(len(at), -1).sum(axis=1), 1e-300)
        return [(inverse, high), (-inverse, low)]

    return stencil


def _slope_corrector(term: LocalFit, along: int) -> Curve:
    """Return the slope whose fit to the residuals takes the bias out of an average slope.

    Default windows suit the curve, and leave a steep end too biased for a mean's small error.
    Their corrector therefore has one more degree or, where that is slow, narrower windows.
    """
    window, plain = term.window, term.curve(1, along)
    if isinstance(window, AxisWindow | SharedWindow | LevelWindows) and window.windows:
        return window.curve(term.rows, max(term.degree, 1) + 1, 1, corrected=True, size=plain.size)
    if isinstance(window, JointWindow) and window.multiples:
        window = _narrowed(window, along, _NARROWER).widened(term.sample, term.degree)
        return window.curve(term.rows, term.degree, 1, along, size=plain.size)
    return plain


def average_effect(
    fit: AdditiveFit,
    rows: Sample,
    direction: Direction,
    at: Floats,
    contrast: Stencil | None,
    factors: Floats | None = None,
    left_out: Mask | None = None,
) -> Effect:
    """Return the mean, over targets that pair with the rows, of a smooth's slope or contrast.

    The mean has the weights of `rows`, and each target's effect is multiplied by its factor. It
    skips targets that are `left_out`, and those at which the effect is not identified.

    A mean's standard error is far smaller than a curve's, so the curve's bias would swamp it.
    Adding the same mean for a local fit to the residuals removes that bias, and adds nothing when
    the fit is a global polynomial. For a factor that second fit keeps the levels apart, which
    also undoes their shrinkage towards each other.
    """
    term, included = fit.smooths[direction.number], None if left_out is None else 1.0 * ~left_out
    columns = [lazy_product(rows.mass, included), lazy_product(rows.mass, included, factors)]
    condensed = term.condensed(columns) if at is term.sample.targets else None
    if condensed is None:
        mass, loads = (column if column is None else column[:] for column in columns)
    else:
        term, stand_ins, (mass, loads) = condensed
        at = term.sample.targets
    first, second, influence_of = _smooth_effects(term, direction.along, at, contrast)
    is_known, share = np.isfinite(first + second), 1.0
    if included is not None or not is_known.all():
        mass, loads = (is_known * (1.0 if c is None else c) for c in (mass, loads))
        share = min(float(np.sum(mass)) / rows.nobs, 1.0)
        if share == 0:
            return Effect(np.nan, np.zeros(len(fit.linear.columns)), share=0.0)
        first[~is_known], second[~is_known] = np.nan, 0
    total = share * rows.nobs
    mean, correction = (
        np.nansum(c if loads is None else c * loads) / total for c in (first, second)
    )
    influence = influence_of(loads) / total
    if condensed is not None:
        first, influence = RowFunctions(stand_ins, np.array([first, influence])).at_rows()
    if factors is not None:
        first *= factors
    first -= mean
    if share < 1:
        first = np.nan_to_num(first, copy=False) * ((1.0 if included is None else included) / share)
    effect = _with_other_terms(fit, direction.number, mean + correction, influence)
    return replace(effect, variation=first, share=share, correction=correction)


def _smooth_effects(
    term: LocalFit, along: int, at: Floats, contrast: Stencil | None
) -> tuple[Floats, Floats, Callable[[Floats | None], Floats]]:
    """Return the effect at each target and its correction, which are NaN where it is unknown.

    With them comes a function that gives each row's weight in their sum under some loads.
    """
    sample, curve = term.sample, term.curve()
    differenced = curve.in_windows_of(at) if contrast is None else curve
    moves: Stencil
    if contrast is None:
        step = min(term.window.length(along), sample.marginals[along].std or np.inf) / 4
        stencil = _central_difference(sample, along, step)
        corrector = _slope_corrector(term, along)
        moves = unmoved
    else:
        stencil, corrector, moves = contrast, _unshrunk(term, along).curve(), contrast
    residuals = corrector.with_columns(sample.weighted(term.residuals))

    def both(x: Floats) -> Floats:
        first = [c * differenced.sums(curve.rows, moved, [(VALUES, 1)]) for c, moved in stencil(x)]
        second = [c * corrector.sums(residuals, moved, [(VALUES, 1)]) for c, moved in moves(x)]
        return np.vstack([reduce(np.add, first), reduce(np.add, second)])

    def influence(loads: Floats | None) -> Floats:
        added = corrector.transposed(at, loads, moves)
        total = differenced.transposed(at, loads, stencil) + added
        return np.subtract(
            total, curve.transposed(sample.targets, sample.weighted(added)), out=total
        )

    # These values are only averaged, so six digits are plenty.
    floors = [1e4 * corrector.size] * 2
    is_rows = at is sample.targets
    first, second = curve.at_rows(both, floors) if is_rows else curve.interpolated(both, at, floors)
    if contrast is None:
        first[_erratic_rows(term, at, along)] = np.nan
    return first, second, influence


def point_effect(
    fit: AdditiveFit,
    rows: Sample,
    direction: Direction,
    at: Floats,
    contrast: Stencil | None,
    factors: Floats | None = None,
) -> Effect:
    """Do as `average_effect` does, where all rows have the same target."""
    term, along, targets = fit.smooths[direction.number], direction.along, (contrast or unmoved)(at)
    unshrunk, deriv = (term, 1) if contrast is None else (_unshrunk(term, along), 0)
    curve = unshrunk.curve(deriv, along, corrected=True)
    weights = curve.row_weights(None, np.arange(len(fit.sample.x)))
    value, plain = (
        float(np.sum([sign * estimate(moved) for sign, moved in targets]))
        for estimate in (curve, term.curve(deriv, along))
    )
    influence = reduce(np.add, [sign * weights(moved)[0] for sign, moved in targets])
    effect = _with_other_terms(fit, direction.number, value, np.nan_to_num(influence))
    return replace(effect, correction=value - plain).averaged(rows, factors)


def _by_effect(columns: Sequence[Floats | None]) -> Regressors | None:
    """Return a row for each effect, without storing those that are None."""
    present = [number for number, column in enumerate(columns) if column is not None]
    if not present:
        return None
    blocks = (columns[k][None] for k in present)  # type: ignore[index]
    return Regressors.stack(*blocks).mixed(np.eye(len(columns))[:, present])


def error_terms(
    inference: RegressionInference, rows: Sample, effects: Sequence[Effect]
) -> tuple[Regressors, Regressors | None]:
    """Return the weight in each effect's error of each row's score, and of its mass."""
    fit, sample = inference.fit, inference.sample
    room, n_coefs = max(fit.df_resid, 1e-8), len(fit.linear.columns)
    influence = fit.linear.influence.mixed(np.array([e.change for e in effects]))
    own = _by_effect([e.influence for e in effects])
    if own is not None:
        own = inference.row_errors.lifted(own)
        both = Regressors.stack(influence, own).mixed(np.tile(np.eye(len(effects)), 2))
        influence = both if n_coefs else own
    if inference.cov_type == "nonrobust" and sample.precisions is None and not fit.within:
        # Coefficients follow Robinson's estimator in R's np: a smooth variable costs one df.
        n_variables = sum(len(term.sample.factors) for term in fit.smooths)
        is_coef = [e.influence is None and e.variation is None for e in effects]
        ratio = room / max(sample.nobs - n_coefs - n_variables, 1)
        influence = influence.mixed(np.diag(np.where(is_coef, ratio**0.5, 1)))
    variation = _by_effect([e.variation for e in effects])
    if variation is not None:
        variation = variation.mixed(np.eye(len(effects)) / rows.nobs)
        if sample.weights is not None and rows.weights is not sample.weights:
            # Nodes' squared weights are no squares of their weights, so take those that are summed.
            power = 1 if sample.dependence else 2
            ratios = rows.weighted(1 / sample.weighted(np.ones(len(sample.x)), power), power)
            variation = variation.scaled(ratios if power == 1 else np.sqrt(ratios))
    return influence, variation


@serial_blas
def covariance_of(
    inference: RegressionInference, rows: Sample, effects: Sequence[Effect]
) -> Floats:
    """Return the covariance matrix of effects that average over these rows."""
    fit, sample, dependence = inference.fit, inference.sample, inference.sample.dependence
    room = max(fit.df_resid, 1e-8)
    covariance = inference.row_errors.of_totals(*error_terms(inference, rows, effects))
    if dependence is not None:
        if fit.within:  # as in fixest, effects that lie within clusters cost nothing
            absorber = fit.within.absorber
            pairs = zip(absorber.codes, absorber.counts, strict=True)
            room += sum(count - 1 for codes, count in pairs if dependence.nests(codes))
        covariance *= dependence.small_sample(sample.nobs, room)[0]
    unknown = 0 * np.array([effect.value for effect in effects])
    return covariance + unknown + unknown[:, None]
