"""The content of a discontinuity's summary."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..base import reporting
from ..inputs.variable import Variable
from ..smoothing.choice import GIVEN
from ..tables import Report, Table, number, numbers
from .bandwidths import has_mass_points
from .estimation import WEAK_FIRST_STAGE, DiscontinuityEstimation
from .reading import TREATMENT
from .sides import NAMES

if TYPE_CHECKING:
    from .results import RegressionDiscontinuityResults

_LONGEST_VALUE = 25  # that fits in the header; a longer one goes in the notes
_MOST_NAMES = 6  # of covariates, in a note
# Below this many clusters, clustered errors are commonly too small (Cameron and Miller, 2015).
_FEW_CLUSTERS = 20
_ROBUST_NOTE = (
    "Only the robust interval and p-value allow for both the smoothing bias and the noise of its "
    "correction. Report them with the conventional estimate."
)


def jump_name(estimation: DiscontinuityEstimation) -> str:
    """Return what happens to an outcome at the cutoff."""
    deriv = estimation.options.deriv
    return {0: "jump", 1: "kink"}.get(deriv, f"jump of deriv {deriv}")


def cutoff_text(variable: Variable, cutoff: float) -> str:
    """Show the cutoff in full, as it was given and not estimated."""
    (value,) = variable.decode(np.array([cutoff]))
    if isinstance(value, pd.Timestamp):
        return str(value.tz_localize(None).round("ms")).removesuffix(" 00:00:00")
    return number(value) if variable.is_time else f"{value:.15g}"


def short_facts(facts: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the facts that fit in a header, and notes that give the others."""
    notes = [f"{name}: {text}" for name, text in facts.items() if len(text) > _LONGEST_VALUE]
    return {name: text for name, text in facts.items() if len(text) <= _LONGEST_VALUE}, notes


def header(
    results: RegressionDiscontinuityResults, rows: DiscontinuityEstimation, **more: str
) -> tuple[Table, list[str]]:
    """Return the header and first notes, given the estimation that holds all rows."""
    design, deriv = rows.dataset.design, rows.options.deriv
    left = {
        "Dep. Variable": results.model.endog_names,
        "Running variable": rows.variable.name,
        "Cutoff": cutoff_text(rows.variable, rows.cutoff),
        "Design": ("Fuzzy" if rows.is_fuzzy else "Sharp") + (" kink" if deriv else ""),
    }
    if rows.is_fuzzy:
        left["Treatment"] = design.inputs[TREATMENT].variable.name
    left |= {
        "Degree": f"{rows.degree} (bias: {rows.degree + 1})",
        "Kernel": str(rows.settings.kernels[0]),
    }
    left, notes = short_facts(left | more)
    right = reporting.row_facts(rows) | reporting.covariance_facts(rows)
    right["Selector"] = results.bw_method
    if design.linear:
        notes.append(f"Covariates: {_listed([':'.join(term) for term in design.linear])}.")
    return Table.side_by_side(left, right), notes


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _side_table(results: RegressionDiscontinuityResults) -> Table:
    estimation, sides = results._estimation, results.sides
    h, b = (
        [number(estimation.variable.decode_width(width)) for width in choice.bandwidths]
        for choice in estimation.choices
    )
    rows = [
        ["Rows", *sides.nobs],
        ["Bandwidth", *h],
        ["Rows used", *sides.nobs_used],
        ["Distinct values used", *sides.distinct_used],
        *([["Clusters used", *sides.clusters_used]] if estimation.dependence else []),
        ["Bias bandwidth", *b],
        ["Rows used for the bias", *sides.nobs_bias],
    ]
    if not estimation.dataset.design.linear:  # otherwise these would not differ by the jump
        name = {0: "Fit", 1: "Slope"}.get(estimation.options.deriv, "Derivative")
        resolution = float(np.ptp(sides.limit.to_numpy()))
        rows.append([f"{name} at the cutoff", *numbers(sides.limit.to_numpy(), resolution)])
    return Table(["", *NAMES], [[*map(str, row)] for row in rows])


def cautions(results: RegressionDiscontinuityResults) -> list[str]:
    """Return what a reader should know before trusting one fit."""
    estimation = results._estimation
    name, limit = estimation.variable.name, estimation.choices[0].limit
    notes = [estimation.fault[0]] if estimation.fault else []
    if (strength := estimation.first_stage_strength) < WEAK_FIRST_STAGE:
        notes.append(
            f"The first stage is weak: its robust F statistic is {strength:.1f}, so the effect's "
            "interval may not hold its level."
        )
    if any(map(has_mass_points, estimation.problem.sides)):
        distinct = sum(side.distinct.size for side in estimation.problem.sides)
        notes.append(f"{name} has mass points: its rows are tied on {distinct} distinct values.")
    far = sum(side.nobs - side.bulk.nobs for side in estimation.problem.sides)
    if far and estimation.choices[0].method != GIVEN:
        notes.append(
            f"{name} has a long tail, so the selector left out the {far:.0f} farthest rows."
        )
    if limit == "lower":
        notes.append(f"The bandwidth was widened to hold enough distinct values of {name}.")
    if limit == "upper":
        notes.append(f"The selector stopped at its upper limit, the range of {name}.")
    if estimation.dependence and (fewest := results.sides.clusters_used.min()) < _FEW_CLUSTERS:
        notes.append(f"One side uses only {fewest} clusters, so the errors may be too small.")
    is_redundant = estimation.jumps.adjustment.is_redundant
    if redundant := [*np.compress(is_redundant, estimation.linear_names)]:
        notes.append(f"Constant or collinear within the bandwidth: {_listed(redundant)}.")
    return notes


def unit_notes(estimation: DiscontinuityEstimation) -> list[str]:
    """Say in which unit of time a kink is."""
    is_rate = estimation.variable.is_time and estimation.options.deriv
    return ["Slopes over time are per day."] if is_rate else []


def report(results: RegressionDiscontinuityResults, alpha: float) -> Report:
    """Return the summary's content."""
    estimation = results._estimation
    top, notes = header(results, estimation)
    headings = {"effect": jump_name(estimation).capitalize()}
    if estimation.is_fuzzy:
        headings = {"effect": "Effect", "first_stage": "First stage"}
    tables = [results._three_rows(which).table(name, alpha) for which, name in headings.items()]
    notes += [_ROBUST_NOTE, *reporting.dropped_notes(estimation), *cautions(results)]
    tables = [top, _side_table(results), *tables]
    return Report("Regression Discontinuity Results", tables, notes + unit_notes(estimation))
