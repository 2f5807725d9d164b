"""The content of a regression's summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pandas.api.types import is_list_like

from ..base import remarks, reporting
from ..base.curve_estimation import Direction, Values
from ..base.estimates import coefficient_table
from ..base.groups import Groups
from ..base.intervals import Intervals
from ..base.rates import Rate, per_day_notes
from ..inputs.dataset import Dataset
from ..tables import Report, Table, column, number, pvalue
from . import autocorrelation
from .estimation import RegressionEstimation
from .terms.linear import column_means
from .varying import report as varying

if TYPE_CHECKING:
    from .results import LocalPolynomialResults

_NAMES = {"0": "Nadaraya-Watson", "1": "Local linear"}
_ALONE = 0.9  # the leverage at which a row all but fits itself


def _header(results: LocalPolynomialResults) -> Table:
    estimation = results._estimation
    degrees = ", ".join(dict.fromkeys(str(choice.degree) for choice in estimation.choices))
    left = {"Dep. Variable": results.model.endog_names, "Formula": results.model.description}
    method, quality = results._facts()
    left |= {"Method": _NAMES.get(degrees, "Local polynomial")} | method | {"Degree": degrees}
    left |= reporting.smoothing_facts(results)
    right = reporting.row_facts(estimation) | {"Effective df": f"{results.df_model:.2f}"} | quality
    if (within := estimation.reduced.fit.within) is not None:
        names = [v.name for v in estimation.dataset.design.variables(within.keys)]
        left |= {
            f"Levels of {n}": str(k) for n, k in zip(names, within.absorber.counts, strict=True)
        }
        right |= (
            {"Within R-squared": f"{results.rsquared_within:z.3f}"}
            if estimation.is_least_squares
            else {}
        )
    table = Table.side_by_side(left | reporting.covariance_facts(estimation), right)
    return table.captioned(results._captions() + remarks.captions(estimation))


def _smooth_table(results: LocalPolynomialResults) -> Table:
    estimation, rows = results._estimation, []
    widths: dict[int, float] = {}
    design, fits = estimation.dataset.design, estimation.reduced.fit.smooths
    for j, (smooth, choice) in enumerate(zip(design.smooths, estimation.choices, strict=True)):
        name, (variable, *others) = design.label(smooth), estimation.variables(j)
        widths |= {} if others else {j: variable.decode_width(choice.bandwidths[0])}
        df = fits[j].trace - 1 if len(fits) > 1 else fits[j].trace  # several share one constant
        linear = "" if variable.period else pvalue(results.test_linear(name).pvalue)
        rows.append([name, "", f"{df:z.2f}", pvalue(results.test_constant(name).pvalue), linear])
    for j, shown in zip(widths, column(widths.values()), strict=True):
        rows[j][1] = shown
    return Table(["Smooth", "bandwidth", "df", "P(constant)", "P(linear)"], rows)


def isolated_row_notes(results: LocalPolynomialResults) -> list[str]:
    """Say so if one row decides the leave-one-out error."""
    estimation = results._estimation.reduced
    squares = estimation.samples[0].weighted(np.nan_to_num(estimation.leave_one_out_squares))
    worst = squares.argmax()
    if not (squares[worst] > 0.5 * squares.sum() and estimation.fit.leverage[worst] > _ALONE):
        return []
    others = np.sqrt(np.delete(squares, worst).sum() / (results.nobs - 1))
    return [
        "One isolated row makes up most of the leave-one-out RMSE, which is "
        f"{number(others)} without it. Find it by its leverage, and check it."
    ]


def rates(dataset: Dataset, names: Sequence[str]) -> dict[str, Rate]:
    """Return the unit of each coefficient or marginal effect that is a slope in time."""
    design, found = dataset.design, dict[str, Rate]()
    for key in (key for key in design.predictors if design.inputs[key].variable.is_time):
        own = {key, *design.inputs[key].expression.columns, f"s({key})"}
        own |= {f"{design.label(smooth)}[{key}]" for smooth in design.smooths}
        found |= {name: Rate.along(dataset, key) for name in names if name.split(" at ")[0] in own}
    return found


def linear_means(estimation: RegressionEstimation) -> Values:
    """Return the mean of each number that enters the model only as one linear column."""
    if not len(estimation.linear):
        return {}
    design, means = estimation.dataset.design, estimation.fit.linear.means
    if not estimation.is_least_squares:  # its fit has the working weights
        means = column_means(estimation.samples[0], estimation.linear)
    uses = Counter(key for term in design.linear for key in term)
    uses.update(key for smooth in design.smooths for key in smooth.keys + smooth.by)
    return {
        key: means[places]
        for (key, *others), places in estimation.linear_terms.columns_of.items()
        if not (others or design.inputs[key].variable.is_factor) and places.size == uses[key] == 1
    }


def cautions(results: LocalPolynomialResults) -> list[str]:
    """Return what a reader should do before trusting a fit."""
    estimation = results._estimation
    notes = autocorrelation.notes(estimation)
    if not results.converged and estimation.fit.is_stable:
        notes.append(
            "The iterations did not settle, as happens when a term separates the outcomes. Widen "
            "the bandwidths, or drop that term."
        )
    elif not results.converged:
        notes.append(
            "Backfitting cannot tell the terms apart, so each one alone is unreliable. Drop one, "
            "or widen the bandwidths."
        )
    return notes


def _coefficients(results: LocalPolynomialResults, alpha: float) -> Table:
    estimation, found = results._estimation, results._estimates
    has_levels = not all(map(estimation.is_continuous, estimation.directions))
    captions = [f"s(): average slope{' or contrast' * has_levels}, corrected for smoothing bias"]
    captions += varying.coefficient_captions(estimation)
    captions += [
        f"{name} leaves out {(1 - share) * results.nobs:.0f} rows with too few neighbours"
        for name, share in zip(found.names, found.shares, strict=True)
        if share < 1
    ]
    table = coefficient_table({"": results}, alpha, rates=results._rates(estimation.dataset))
    return table.captioned(captions)


def _main_direction(estimation: RegressionEstimation, j: int) -> Direction:
    """Return a smooth's first continuous variable, if it has one."""
    factors = estimation.samples[j].factors
    return Direction(j, factors.index(None) if None in factors else 0)


def group_curves(groups: Groups[RegressionEstimation], intervals: Intervals) -> list[Table]:
    """Return, for each smooth, a table of every group's fit along it."""
    tables = []
    for j in range(len(groups.first.keys)):
        direction = _main_direction(groups.first, j)
        curves = {label: (fit, direction) for label, fit in groups.fits.items()}
        table = reporting.curve_table(curves, groups.name, "fit", intervals)
        tables.append(table.captioned(remarks.held(groups.first, direction)))
    return tables


def report(results: LocalPolynomialResults, intervals: Intervals) -> Report:
    """Return the summary's content."""
    estimation, means = results._estimation, linear_means(results._estimation)
    tables = [_header(results), _coefficients(results, intervals.alpha), _smooth_table(results)]
    tables += varying.tables_of_tests(results) + reporting.bandwidth_tables(results)
    for j in range(len(estimation.keys)):
        if j in estimation.codings:
            tables += varying.curve_tables(estimation, j, intervals, means)
            continue
        direction = _main_direction(estimation, j)
        table = reporting.quantile_table(estimation, direction, "fit", intervals)
        tables.append(table.captioned(remarks.held(estimation, direction, means)))
    tables += reporting.jump_tables(estimation, intervals)
    notes = results._cautions() + varying.notes(estimation) + results._notes()
    notes += per_day_notes(results._rates(estimation.dataset).values(), "params")
    return Report("Kernel Regression Results", tables, notes)


def effect_header(
    results: LocalPolynomialResults, at: str, method: str, atexog: Mapping[str, object]
) -> Table:
    """Return the header for marginal effects."""
    estimation, design = results._estimation, results._estimation.dataset.design
    held = [
        f"{name} as listed" if is_list_like(v) else f"{name} = {v}" for name, v in atexog.items()
    ]
    left = {"Dep. Variable": results.model.endog_names, "Method": method}
    left |= {"At": ", ".join(held), "Others at": at} if held else {"At": at}
    right = {"No. Observations": str(results.nobs)} | reporting.covariance_facts(estimation)
    factors = [s for s in map(design.inputs.get, design.predictors) if s and s.variable.is_factor]
    change = "the log of the fit" if "ey" in method else "the fit"
    captions = [f"Factors: changes in {change} from the first level"] * bool(factors)
    uses = Counter(n for key in design.predictors for n in design.inputs[key].expression.columns)
    for name in {n: 0 for source in factors for n in source.expression.columns if uses[n] > 1}:
        captions.append(f"{name} enters through several rows; each holds the others fixed")
    return Table.side_by_side(left, right).captioned(captions)
