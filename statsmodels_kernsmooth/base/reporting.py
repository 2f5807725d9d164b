"""Parts of a summary that several kinds of results share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._typing import Floats
from ..inference.intervals import Pointwise
from ..inputs.variable import Variable
from ..smoothing.choice import SPAN, Choice
from ..smoothing.joint_search import SEARCH_ROWS
from ..smoothing.spans import Spans
from ..tables import Table, number, numbers, pvalue
from .curve_estimation import CurveEstimation, Direction, Values
from .estimates import interval_headers
from .estimation import Estimation
from .results import KernelResults

if TYPE_CHECKING:
    pass


QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# Notes start above this many variables in a smooth, and this share of repeated rows.
_MANY_VARIABLES, _MANY_TIES = 5, 0.25
# A table shows this many of a factor's levels.
_MOST_LEVELS = 20


def row_facts(estimation: Estimation) -> dict[str, str]:
    """Return the counts of rows, and the weights if there are any."""
    sample = estimation.samples[0]
    facts = {
        "No. Observations": f"{sample.nobs:.0f}",
        "Rows dropped": str(sum(estimation.dataset.dropped.values())),
    }
    if sample.weights is not None:
        facts["Effective No. Obs."] = f"{sample.effective_size:.1f}"
    return facts


def covariance_facts(estimation: Estimation) -> dict[str, str]:
    """Return the covariance type, with its clusters or lags."""
    dependence = estimation.dependence
    return {"Covariance Type": estimation.options.cov_type} | (
        dependence.facts if dependence else {}
    )


def _span_of(choice: Choice) -> float | None:
    """Return the span that was asked for; borrowed windows held it in another fit's rows."""
    windows = choice.windows
    return windows.share if choice.method == SPAN and isinstance(windows, Spans) else None


def smoothing_facts(results: KernelResults) -> dict[str, str]:
    """Return the kernel, the bandwidth if there is just one, and the selector."""
    estimation = results._estimation
    kernels = (
        f"{kernel}, radial" if kernel.radial else str(kernel)
        for kernel in estimation.settings.kernels
    )
    facts = {"Kernel": "; ".join(dict.fromkeys(kernels))}
    variables = [v for j in range(len(estimation.keys)) for v in estimation.variables(j)]
    for variable in variables:
        if variable.period:
            name = f"Period of {variable.name}" if len(variables) > 1 else "Period"
            length = variable.decode_width(variable.period)
            facts[name] = number(length) if variable.is_time else f"{length:g}"
    if not isinstance(results.bw, pd.Series | pd.DataFrame):
        facts["Bandwidth"] = number(results.bw)
    spans = [_span_of(choice) for choice in estimation.choices]
    if not all(spans):
        facts["Selector"] = results.bw_method
    if any(spans):
        facts["Span"] = ", ".join(dict.fromkeys(f"{span:.4g}" for span in spans if span))
    if any(map(estimation.varies, range(len(estimation.keys)))):
        facts["Windows"] = "vary"
    if estimation.options.robust:
        facts["Robust passes"] = str(estimation.options.robust)
    return facts


def positions(variable: Variable, encoded: Floats) -> list[str]:
    """Show values of a variable, with enough digits to tell them apart."""
    return numbers(variable.decode(encoded), float(np.ptp(encoded)) / 20 if encoded.size else None)


def estimate_table(
    leading: dict[str, list[str]], name: str, pointwise: Pointwise, alpha: float
) -> Table:
    """Return some leading columns, then estimates with their errors and limits."""
    se, size = pointwise.se(), pointwise.estimate.size
    resolution = float(se[se > 0].min(initial=np.inf))
    shown = numbers(
        np.concatenate([pointwise.estimate, se, *pointwise.limits(alpha / 2)]), resolution
    )
    columns = [*leading.values(), *(shown[k * size : (k + 1) * size] for k in range(4))]
    return Table(
        [*leading, name, "std err", *interval_headers(alpha)],
        [list(row) for row in zip(*columns, strict=True)],
    )


def quantile_table(
    estimation: CurveEstimation,
    direction: Direction,
    name: str,
    alpha: float,
    at: Floats | None = None,
) -> Table:
    """Return the curve at five quantiles of a variable, or at each level of a factor."""
    variable, leading = estimation.variable(direction), {}
    if variable.positions is None:
        at = estimation.marginal(direction).quantile(QUANTILES) if at is None else at
        leading["Quantile"] = [f"{q:.0%}" for q in QUANTILES]
    else:
        at = variable.positions[:_MOST_LEVELS]
    leading[f"{variable.name} " if variable.name in leading else variable.name] = positions(
        variable, at
    )
    return estimate_table(
        leading,
        name,
        estimation.pointwise(estimation.points_along(direction, at), 0, direction),
        alpha,
    )


def jump_tables(estimation: CurveEstimation, alpha: float) -> list[Table]:
    """Return the table of jumps, if there are breaks."""
    if not estimation.settings.breaks:
        return []
    jumps, at = estimation.jumps(), np.array(estimation.settings.breaks)
    columns = [jumps.estimate, jumps.se(), jumps.corrected, jumps.corrected_se]
    columns, rows = [*columns, *jumps.limits(alpha / 2)], []
    places = positions(estimation.variable(Direction()), at)
    for place, values, p in zip(places, np.transpose(columns), jumps.pvalues(), strict=True):
        shown = numbers(values, values[1])
        # The interval and the p-value stand beside the estimate that they are built on.
        rows.append([place, "conventional", *shown[:2], "", "", ""])
        rows.append([place, "bias-corrected", *shown[2:], pvalue(p)])
    return [
        Table(["Break", "estimate", "jump", "std err", *interval_headers(alpha), "P-value"], rows)
    ]


def bandwidth_tables(results: KernelResults) -> list[Table]:
    """Return the table of bandwidths, if a smooth has several."""
    bw = results.bw
    if isinstance(bw, pd.DataFrame):
        return [
            Table(
                ["Bandwidth matrix", *bw.columns],
                [[name, *map(number, row)] for name, row in bw.iterrows()],
            )
        ]
    estimation = results._estimation
    if not isinstance(bw, pd.Series) or all(len(keys) == 1 for keys in estimation.keys):
        return []
    kinds = [estimation.variable(direction).kind for direction in estimation.directions]
    return [
        Table.from_columns(
            {"Variable": list(bw.index), "type": kinds, "bandwidth": [number(h) for h in bw]}
        )
    ]


def _selection_notes(estimation: CurveEstimation, direction: Direction) -> list[str]:
    variable, part = estimation.variable(direction), estimation.marginal(direction)
    choice, notes = estimation.choices[direction.number], []
    if not variable.is_factor and part.ties.share > _MANY_TIES and part.examples.counts is None:
        share = f"{'at least ' if part.resolution else ''}{min(part.ties.share, 0.99):.0%}"
        notes.append(f"{variable.name} has ties: {share} of rows repeat an earlier value.")
        if choice.limit == "ties":
            notes[-1] += " The bandwidth is held at the least that they support."
    elif choice.limit == "ties":
        notes.append(f"Ties in {variable.name} hold the bandwidth at the least that they support.")
    if choice.limit == "shocks":
        notes.append(
            f"Rows with the same {variable.name} stray from the curve together, so the bandwidth "
            "treats them as clusters. The errors do not: if units repeat, use cov_type='cluster'."
        )
    if estimation.is_univariate(direction.number):
        if choice.limit in ("lower", "upper"):
            notes.append(
                f"The bandwidth of {variable.name} is at the {choice.limit} limit of its search."
            )
        if choice.limit == "upper":
            notes[-1] += " The data support no bend finer than a global fit."
    elif choice.criterion and estimation.is_smoothed_out(direction):
        reading = "it looks irrelevant"
        if not variable.is_factor and choice.degree > 0:
            reading = "it enters as a global polynomial, if at all"
        notes.append(
            f"{variable.name} is smoothed out, near the upper limit of its search: {reading}."
        )
    return notes


def _window_notes(estimation: CurveEstimation, number_: int) -> list[str]:
    """Say how a smooth's windows vary."""
    if not estimation.varies(number_):
        return []
    if estimation.choices[number_].widens:
        return ["Windows widen wherever the fit would otherwise be noisier than one row."]
    if not estimation.is_univariate(number_):
        return [
            "Windows widen in the variables' long tails. The bandwidths shown are those at "
            "the medians."
        ]
    direction = Direction(number_)
    variable, part = estimation.variable(direction), estimation.marginal(direction)
    if variable.period:
        at = part.landmarks
        widths = estimation.local_bandwidths({estimation.key(direction): at}, number_)
        least, most = (number(variable.decode_width(w)) for w in (widths.min(), widths.max()))
        if least != most:
            return [f"Windows vary with {variable.name}, from {least} to {most} among most rows."]
    at = np.array([part.bulk[0], part.median, part.bulk[1]])
    widths = estimation.local_bandwidths({estimation.key(direction): at}, number_)[:, 0]
    first, middle, last = (number(variable.decode_width(width)) for width in widths)
    span = _span_of(estimation.choices[number_])
    if first == middle == last and not span:
        return [f"Windows widen only where {variable.name} has few rows, in its tails or gaps."]
    rule = f"Windows vary with {variable.name}"
    if span:
        rule += f", to hold {100 * min(span, 1):.4g}% of the rows"
        rule += " between the breaks" if estimation.settings.breaks else ""
        if estimation.settings.kernels[number_].profile.radius != 1:
            rule += " as a tricube kernel would"
    return [
        f"{rule}: the bandwidth is {first} at its 1st percentile, "
        f"{middle} at its median and {last} at its 99th percentile."
    ]


def _pile_notes(estimation: CurveEstimation) -> list[str]:
    """Say what was done about values on which rows pile up."""
    piles = estimation.choices[0].piles
    if not piles:
        return []
    variable, part, notes = estimation.variable(Direction()), estimation.marginal(Direction()), []
    if piles.point_masses.size:
        pairs = zip(positions(variable, piles.point_masses), piles.probabilities(part), strict=True)
        listed = ", and ".join(f"of {p:.1%} at {x}" for x, p in pairs)
        notes.append(
            f"{variable.name} has a point mass {listed}. That probability is kept whole and is "
            "not smoothed; the density holds the rest."
        )
    if piles.heaps.size:
        figures, values = np.unique(piles.heaps), part.rows.distinct
        share = values.columns[0, np.searchsorted(values.x, piles.heaps)] @ piles.shares / part.nobs
        step = number(variable.decode_width(float(np.median(np.diff(figures)))))
        notes.append(
            f"{share:.0%} of rows are heaped on {figures.size} round figures of {variable.name}, "
            f"typically {step} apart. Each heap is spread over its step, as the estimate suggests."
        )
    return notes


def held_note(estimation: Estimation, held: Values) -> str:
    """Say at which values all groups hold the other inputs."""
    inputs = estimation.dataset.design.inputs
    listed = [
        f"{inputs[key].variable.name} = {positions(inputs[key].variable, value)[0]}"
        if value.ndim == 1
        else f"{key} at its mean"
        for key, value in held.items()
    ]
    return f"Every group's curve holds {', '.join(listed)}, as difference() does."


def dropped_notes(estimation: Estimation) -> list[str]:
    """Return why rows were dropped, if any were."""
    causes = [
        f"{count} with {cause}" for cause, count in estimation.dataset.dropped.items() if count
    ]
    return [f"Rows dropped: {', '.join(causes)}."] if causes else []


def data_notes(estimation: CurveEstimation) -> list[str]:
    """Return what a reader should know about the rows and the bandwidths."""
    notes = dropped_notes(estimation) + _pile_notes(estimation)
    for number_ in range(len(estimation.keys)):
        notes += _window_notes(estimation, number_)
    for direction in estimation.directions:
        notes += _selection_notes(estimation, direction)
    for number_, (choice, sample) in enumerate(
        zip(estimation.choices, estimation.samples, strict=True)
    ):
        if estimation.is_univariate(number_):
            continue
        if choice.limit == "lower":
            notes.append("A bandwidth is at the lower limit of its search.")
        if choice.criterion and len(sample.x) > SEARCH_ROWS:
            notes.append(
                f"The bandwidth search started on {SEARCH_ROWS} rows, and was "
                "scaled to all of them."
            )
        if sample.factors.count(None) > _MANY_VARIABLES:
            notes.append(
                f"With {sample.factors.count(None)} continuous variables, the "
                "local effective sample size "
                f"is about {estimation.local_size(number_):.1f} rows. An additive model, as in "
                "'y ~ s(x) + s(z)', needs far fewer."
            )
    if any(estimation.variable(direction).is_time for direction in estimation.directions):
        notes.append("Rates and densities over time are per day.")
    return notes
