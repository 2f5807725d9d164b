"""A stable estimate of the curve, against which windows are judged.

It is a cubic smoothing spline through the cell means, weighted by their variance and tuned by
restricted likelihood (REML). Unlike cross-validation, that gains little by fitting an outlier.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..._typing import Floats, Mask
from ...engine import PeriodicSpline, Spline
from ...smoothing.cells import Cells
from ...smoothing.sample import Sample
from ...smoothing.search import vertex
from ...smoothing.windows import Sparsity
from ..local_variance import GRID_STEPS, by_grid, local_mean

# Cells over the bulk of x. A pilot that needs over a quarter as many parameters gets more.
_CELL_COUNTS = (2**10, 2**12, 2**14)
# The penalties are the integrals of sparsity**power times the squared second derivative: from
# equally smooth in x to, roughly, equally smooth in the rank of x.
_PENALTY_POWERS = (0.0, 1.5, 3.0)
# A curve must beat the straight line by this much deviance to share the weight equally with it.
# It is the nominal 5% point of that gain when the line is true (Self and Liang, 1987).
_LINE_ADVANTAGE = 2.7
# The spread of y is averaged over this share of the sparsity; on real data, 0.25 and 0.75 do worse.
_SPREAD_WINDOW = 0.375
# No stretch counts as quieter than this share of the average spread.
_LEAST_SPREAD = 0.1
# A model leaves less to learn, so its dispersion is averaged more widely, and with this share of
# all information on the overall one. REML then takes it as known, by so many degrees of freedom.
_DISPERSION_WINDOW, _DISPERSION_PRIOR, _KNOWN_DF = 0.75, 0.03, 1e7
# With fewer values of x, or more rows at each, their means are features of the curve. Otherwise
# they may hold shocks that tied rows share, as copies or one person's rows do.
_FEW_VALUES, _WELL_MEASURED = 20, 50
# Tied rows are reported to share shocks if those make up this much of their variance.
_NOTABLE_SHOCKS = 0.25
# The median of a squared normal. Unlike the mean, a median ignores the curve's sharp bends.
_MEDIAN_SQUARE = 0.455
# A spline's trace is about the integral of (scale * rate * precision per length)^(1/4) over the
# divisor. It only places the scales that REML tries, so a few runs of cells give it well enough.
_TRACE_DIVISOR, _TRACE_RUNS = 2.8, 12
# REML tries this many scales, from one that adds this trace to a line's up to interpolation.
_SCALES, _LEAST_TRACE = 32, 0.1
# Design effects to try. Four times the penalty is only 1.4 times the window, so these are close.
_DESIGN_EFFECTS = 4.0 ** np.arange(16)


@dataclass(frozen=True, eq=False)
class Pilot:
    """The spline's values and slopes at the cells, and its effective number of parameters."""

    cells: Cells
    values: Floats
    slopes: Floats
    df: float
    has_shocks: bool


def _neighbour_residuals(cells: Cells, noise: Floats) -> tuple[Floats, Floats]:
    """Return each mean's squared departure from its neighbours' line, and its `noise`.

    These are the residuals of Gasser, Sroka and Jennen-Steinmetz (1986). A cell at an end or a
    break takes the residual beside it.
    """
    count = cells.x.size
    inner = 1 + np.flatnonzero(cells.sides[:-2] == cells.sides[2:])
    if inner.size == 0:
        return (cells.y - cells.y.mean()) ** 2, np.full(count, noise.mean())
    nearest = np.interp(np.arange(count), inner, np.arange(inner.size)).round().astype(np.intp)
    three = inner[nearest] + np.array([[-1], [0], [1]])
    before, at, after = cells.x[three]
    share = (at - before) / (after - before)
    weights = np.array([share - 1, np.ones(count), -share])
    norms, departures = (weights**2).sum(axis=0), (weights * cells.y[three]).sum(axis=0)
    return departures**2 / norms, (weights**2 * noise[three]).sum(axis=0) / norms


def means_are_features(sizes: Floats, is_tied: Mask | bool = True) -> bool:
    """Return whether groups of these sizes are so few, or so tied, that each mean counts."""
    well_measured = sizes @ (is_tied & (sizes >= _WELL_MEASURED))
    return bool(sizes.size < _FEW_VALUES or well_measured > sizes.sum() / 2)


def _precisions(cells: Cells) -> tuple[Floats, float, float]:
    """Return the precision of each cell's mean, and two figures on the rows within cells.

    Those are the degrees of freedom that fix the precisions' scale, if any, and the share of the
    variance that the rows of a cell have in common.
    """
    size, (squares, inverse_size) = cells.size, _neighbour_residuals(cells, 1 / cells.size)
    within_df = float(np.sum(size - 1))
    within = float(size @ cells.y_variance) / within_df if within_df > 1e-6 else 0.0
    is_known = within > 0 and means_are_features(size, cells.x_spread == 0)
    between = max(float(np.median(squares / _MEDIAN_SQUARE - within * inverse_size)), 0.0)
    shared = 0.0 if is_known or between == 0 else between / (between + within)
    independent = 1 / (shared + (1 - shared) / size)
    from_neighbours = squares / (shared + (1 - shared) * inverse_size)
    from_neighbours /= independent ** (2 if is_known else 1)
    places = cells.places * (GRID_STEPS / _SPREAD_WINDOW)
    on_grid = local_mean(size * np.sqrt(cells.y_variance + from_neighbours), size, by_grid(places))
    spread = np.interp(places, np.arange(on_grid.size), on_grid)
    typical = float(size @ spread / size.sum())
    # Without any noise the curve is a line, and any weights find it.
    variances = np.maximum(spread, _LEAST_SPREAD * typical or 1.0) ** 2
    if is_known:
        variances *= float(size @ (cells.y_variance / variances)) / within_df
    # Rows of next to no weight must have next to no say.
    say = np.minimum(cells.mass / size / _LEAST_SPREAD, 1)
    return independent * say / variances, within_df if is_known else 0.0, shared


def row_variances(cells: Cells) -> Floats:
    """Return the variance of a row in each cell, up to a constant, from the scatter around it."""
    return cells.size / _precisions(cells)[0]


def _from_model(cells: Cells, least: float) -> tuple[Floats, float, float]:
    """Do as `_precisions` does, where a model gives the variances but for a dispersion.

    That is a ratio of sums, because one event where none was likely would swamp a mean of ratios.
    """
    assert cells.noise is not None
    squares, noise = _neighbour_residuals(cells, cells.noise)
    within = np.array([cells.y_variance / cells.noise, cells.size - 1]) / (cells.noise * cells.size)
    between = np.array([squares / noise, np.ones(noise.size)]) / (noise * cells.size)
    is_known = within[0].any() and means_are_features(cells.size, cells.x_spread == 0)
    observed, expected = within if is_known else within + between
    overall = observed.sum() / expected.sum() or 1.0
    places = cells.places * (GRID_STEPS / _DISPERSION_WINDOW)
    prior = _DISPERSION_PRIOR * expected.sum()
    near = by_grid(places)([observed, expected]) + prior * np.array([[overall], [1]])
    dispersion = np.interp(places, np.arange(near.shape[1]), near[0] / near[1]).clip(least)
    # Tied rows that share shocks scatter their means more than their own scatter implies, by over
    # two standard errors.
    excess = between[0].sum() / (between[1] @ dispersion) / (1 + 4 / np.sqrt(noise.size))
    return 1 / (cells.noise * dispersion * (1 if is_known else max(excess, 1))), _KNOWN_DF, 0.0


def _tune(spline: Spline, extra_df: float) -> tuple[float, float, float]:
    """Return the scale that REML chooses, its deviance, and the deviance of a straight line."""
    size, is_inner = spline.y.size, np.isfinite(spline.gaps)
    runs, gaps = np.arange(size) * _TRACE_RUNS // size, np.where(is_inner, spline.gaps, 0)
    lengths = np.bincount(runs, gaps * np.cbrt(spline.rates))
    trace = np.sum((lengths**3 * np.bincount(runs, spline.precisions)) ** 0.25) / _TRACE_DIVISOR
    logs = np.linspace(np.log(_LEAST_TRACE), np.log(2 * size), _SCALES)
    squares, log_variances = spline.likelihood((np.exp(logs) / trace) ** 4)
    df = np.count_nonzero(is_inner[1:] & is_inner[:-1]) + extra_df
    # Residuals this far below y are rounding error, and favour no scale.
    squares += extra_df + 1e-22 * (spline.precisions @ spline.y**2) + 1e-300
    deviances = log_variances + df * np.log(squares)
    best = int(deviances.argmin())
    log, deviance = logs[best], deviances[best]
    if 0 < best < logs.size - 1:
        log, deviance = vertex(logs[best - 1 : best + 2], deviances[best - 1 : best + 2])
    return (np.exp(log) / trace) ** 4, deviance, deviances[0]


def _design_effect(cells: Cells, spline: Spline, scale: float, unit: float) -> float:
    """Return how much noisier than REML thinks the means are, if dependent rows are held out."""
    assert cells.by_fold is not None
    effects, errors = _DESIGN_EFFECTS, []
    weights = spline.precisions
    if cells.noise is not None:
        # One unit can hold most events, and a line would then win by extrapolating to it.
        weights = np.minimum(weights, cells.size * np.quantile(weights / cells.size, 0.75))
    for mass, totals in zip(*cells.by_fold, strict=True):
        kept = (1 - mass / cells.mass).clip(1e-12)
        held_out = totals / mass.clip(1e-300) / unit
        y = np.where(kept > 1e-6, (spline.y - (1 - kept) * held_out) / kept, spline.y)
        fits = replace(spline, y=y, precisions=spline.precisions * kept).smooth(scale / effects)[0]
        errors.append((fits - held_out) ** 2 @ (weights * (1 - kept)))
    return float(effects[np.sum(errors, axis=0).argmin()])


def fit_spline(cells: Cells, least_dispersion: float = 0.0) -> Pilot:
    """Average the splines of each penalty, and the line, by their likelihood."""
    precisions, within_df, shared = (
        _precisions(cells) if cells.noise is None else _from_model(cells, least_dispersion)
    )
    length = float(np.median(cells.lengths))
    unit = float(precisions.mean()) ** -0.5
    rates = length / np.append(length, (cells.lengths[1:] + cells.lengths[:-1]) / 2)
    gaps = np.append(np.inf, np.where(np.diff(cells.sides), np.inf, np.diff(cells.x) / length))
    gaps = np.maximum(gaps, 1e-6 / rates)
    if np.isinf(gaps).all():
        return Pilot(cells, cells.y, np.zeros(gaps.size), gaps.size, False)
    if period := cells.sample.axis.period:
        rates[0] = 2 * length / (cells.lengths[0] + cells.lengths[-1])
        gaps[0] = max((period - np.ptp(cells.x)) / length, 1e-6 / rates[0])
    splines = [
        (PeriodicSpline if period else Spline)(
            gaps, cells.y / unit, precisions * unit**2, rates**power
        )
        for power in _PENALTY_POWERS
    ]
    scales, deviances, lines = np.transpose([_tune(spline, within_df) for spline in splines])
    best, effect = int(deviances.argmin()), 1.0
    if cells.sample.dependence is not None:
        effect = _design_effect(cells, splines[best], scales[best], unit)
    shares = special.softmax(-deviances / 2)
    # Where dependent rows have overruled the likelihood, holding them out has judged the line too.
    line_share = special.expit(_LINE_ADVANTAGE - (lines[best] - deviances[best])) * (effect == 1)
    # Events say so little of a bend that favouring the line would add 5% to 15% to their error.
    line_share *= cells.noise is None
    line_share *= not period  # no line goes round a circle
    values, slopes, leverages = sum(
        share * np.array(spline.smooth(np.array([scale / effect, 0.0]))).transpose(0, 2, 1)
        for share, spline, scale in zip(shares, splines, scales, strict=True)
    ) @ np.array([1 - line_share, line_share])
    is_tied = cells.size[cells.x_spread == 0].sum() > cells.size.sum() / 2
    repeats = (
        cells.size.mean() > 4 / 3
    )  # over a quarter of the rows share a cell with an earlier one
    has_shocks = bool(is_tied and repeats and shared > _NOTABLE_SHOCKS and cells.y_variance.any())
    return Pilot(cells, values * unit, slopes * unit / length, float(leverages.sum()), has_shocks)


def fit_pilot(sample: Sample, fit: Callable[[Cells], Pilot] = fit_spline) -> Pilot:
    """Return the pilot, on cells as fine as its detail needs."""
    sparsity = Sparsity.of(sample)
    for count in _CELL_COUNTS:
        pilot = fit(Cells.of(sample, sparsity, count))
        if pilot.df < count / 4 or not pilot.cells.x_spread.any():
            break
    return pilot
