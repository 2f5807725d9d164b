"""What a summary says of smooths with ``by``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...base import reporting
from ...base.curve_estimation import Direction
from ...tables import Table, number, pvalue
from ..estimation import RegressionEstimation

if TYPE_CHECKING:
    from ..results import LocalPolynomialResults

# A summary says where two groups overlap if more than this share of the rows lies outside.
_NOTABLE_SHARE = 0.05
# With more levels, a table of each one's fits would run for pages.
_MOST_LISTED = 8


def _coefficient_table(results: LocalPolynomialResults, parts: list[Direction]) -> Table:
    tests = (results.test_significance, results.test_constant, results.test_linear)
    names = map(results._estimation.label, parts)
    rows = [[name, *(pvalue(test(name).pvalue) for test in tests)] for name in names]
    return Table(["Varying coefficient", "P(zero)", "P(constant)", "P(linear)"], rows)


def _level_table(results: LocalPolynomialResults, parts: list[Direction]) -> Table:
    estimation, rows = results._estimation, []
    for part in parts:
        name, sample, x = estimation.label(part), estimation.marginal(part), estimation.key(part)
        median = estimation.at_part({x: np.array([sample.median])}, part)
        width = estimation.local_bandwidths(median, part.number)[0, 0]
        tests = (results.test_constant(name), results.test_linear(name))
        rows.append(
            [name, f"{sample.nobs:.0f}", number(estimation.variable(part).decode_width(width))]
        )
        rows[-1] += [pvalue(test.pvalue) for test in tests]
    return Table(["Level's curve", "rows", "bandwidth", "P(constant)", "P(linear)"], rows)


def tables_of_tests(results: LocalPolynomialResults) -> list[Table]:
    """Return the tests of each coefficient, and of each level's curve."""
    estimation = results._estimation
    return [
        (_level_table if coding.is_split else _coefficient_table)(results, estimation.parts(j))
        for j, coding in estimation.codings.items()
    ]


def curve_tables(estimation: RegressionEstimation, j: int, alpha: float) -> list[Table]:
    """Return each coefficient at the quantiles of x, or each level's curve at its own."""
    parts = estimation.parts(j)
    if not estimation.codings[j].is_split:
        named = [(Direction(j), "fit"), *((part, estimation.label(part)) for part in parts)]
        return [reporting.quantile_table(estimation, *pair, alpha) for pair in named]
    if len(parts) > _MOST_LISTED:
        return []
    tables = [reporting.quantile_table(estimation, part, "fit", alpha) for part in parts]
    return [
        Table.stacked("Level's curve", dict(zip(map(estimation.label, parts), tables, strict=True)))
    ]


def _overlap_notes(estimation: RegressionEstimation, j: int, place: int) -> list[str]:
    ends, sample, variable = (
        estimation.overlap(j, place),
        estimation.samples[j],
        estimation.variables(j)[0],
    )
    outside = sample.mean(1.0 * ((sample.x < ends[0]) | (sample.x > ends[1])))
    if outside <= _NOTABLE_SHARE or ends[0] > ends[1]:
        return []
    low, high = reporting.positions(variable, np.array(ends))
    return [
        f"The two groups that {estimation.codings[j].columns[place].label} compares overlap only "
        f"for {variable.name} from {low} to {high}. {outside:.0%} of the rows lie outside, where "
        "its effect is extrapolated."
    ]


def _level_note(results: LocalPolynomialResults, j: int) -> str:
    estimation = results._estimation
    smooth, (key,) = estimation.label(Direction(j)), estimation.codings[j].smooth.by
    equal = pvalue(results.test_significance(key).pvalue)
    note = (
        f"{smooth} has a curve for each level of {key}, and the rows for {key} are average "
        f"differences from the first. P(equal curves) is {equal}."
    )
    if not estimation.choices[j].parts:
        return note
    return (
        f"{note} Each level has windows of its own, and a bandwidth at its own median. That of "
        f"{smooth} is their geometric mean."
    )


def _coefficient_note(estimation: RegressionEstimation, j: int) -> str:
    smooth, coding = estimation.label(Direction(j)), estimation.codings[j]
    labels, keys = (
        ", ".join(names) for names in ([c.label for c in coding.columns], coding.smooth.by)
    )
    rows = (
        f"The row for {labels} is its"
        if len(coding.columns) == 1
        else f"The rows for {labels} are each one's"
    )
    return (
        f"{rows} varying coefficient, averaged over {estimation.variables(j)[0].name}. The df and "
        f"tests of {smooth} are those of the whole joint fit, and its fits hold {keys} at the mean."
    )


def notes(results: LocalPolynomialResults) -> list[str]:
    """Say what the rows for multipliers mean, and where they rest on extrapolation."""
    estimation, found = results._estimation, []
    for j, coding in estimation.codings.items():
        found.append(
            _level_note(results, j) if coding.is_split else _coefficient_note(estimation, j)
        )
        for place in range(len(coding.columns)):
            found += _overlap_notes(estimation, j, place)
    return found
