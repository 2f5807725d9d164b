"""Read a Dask frame, a partition at a time. Dask is imported only when one is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Floats
from ..estimators.digest import Block, take
from .columns import refusal
from .dataset import Dataset, NoRowsError
from .design import Design
from .formula import ParsedFormula, ParsedSmooth
from .options import check_choice
from .reading import MISSING_POLICIES, RowOptions, design_of, read_formula, row_option
from .variable import Variable

# Takes a group's rows in one partition, its label, and the number of the partition.
Summarise = Callable[[Block, Any, int], Any]
_TRIAL_ROWS = 12
_MERGED_AT_ONCE = 8
# Dates count days from here in every partition; a recent origin keeps their fractions precise.
_ORIGIN = np.datetime64("2020-01-01")


@dataclass(frozen=True)
class Tally:
    """Something made of the rows of each group, by label, and the rows that were dropped."""

    groups: dict[Any, Any]
    dropped: Counter[str]


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs to read a partition as `read_formula` reads any frame."""

    parsed: ParsedFormula
    formula: str
    variables: dict[str, Any]
    options: RowOptions

    def blocks(self, partition: pd.DataFrame) -> Tally:
        """Return each group's rows, with their index. Without ``by``, the label is None."""
        try:
            data = read_formula(
                self.parsed, self.formula, partition, self.variables, None, self.options, "number"
            )
        except NoRowsError as error:
            return Tally({}, Counter(error.dropped))
        design, key = data.design, data.design.smooths[0].keys[0]
        x, origin = data.values[key], design.inputs[key].variable.origin
        columns = {
            "x": x if origin is None else x + (origin - _ORIGIN).astype(float),
            "y": data.values.get(str(design.response)),
            "weights": data.weights,
            "counts": data.counts,
        }
        block = {name: column for name, column in columns.items() if column is not None}
        if data.by is None or data.by.levels is None or data.groups is None:
            return Tally({None: (block, data.index)}, Counter(data.dropped))
        assert data.index is not None
        members = pd.Series(data.groups).groupby(data.by.codes(data.groups)).indices
        groups = {
            data.by.levels[code]: (take(block, rows), data.index[rows])
            for code, rows in members.items()
        }
        return Tally(groups, Counter(data.dropped))


def _summarise(
    recipe: Recipe, summarise: Summarise, partition: pd.DataFrame, partition_info: Any = None
) -> Tally:
    tally, number = recipe.blocks(partition), partition_info["number"]
    groups = {label: summarise(block, label, number) for label, (block, _) in tally.groups.items()}
    return Tally(groups, tally.dropped)


def _merge(merge: Callable[[Sequence[Any]], Any], tallies: Sequence[Tally]) -> Tally:
    labels = dict.fromkeys(label for tally in tallies for label in tally.groups)
    groups = {
        label: merge([tally.groups[label] for tally in tallies if label in tally.groups])
        for label in labels
    }
    return Tally(groups, sum((tally.dropped for tally in tallies), Counter()))


def _by_row(
    partition: pd.DataFrame, recipe: Recipe, label: Any, function: Callable[[Block], Floats]
) -> pd.Series:
    block, index = recipe.blocks(partition).groups.get(label, (None, partition.index[:0]))
    return pd.Series([] if block is None else function(block), index, dtype=float)


@dataclass(frozen=True, eq=False)
class Partitions:
    """The columns of a Dask frame that a model uses, and how to read them."""

    frame: Any
    recipe: Recipe

    def reduce(self, summarise: Summarise, merge: Callable[[Sequence[Any]], Any]) -> Tally:
        """Read the frame once: summarise each group of each partition, then merge."""
        from dask import delayed

        # Dask fuses a mapped function with the read, so partitions never wait in memory.
        task, later = partial(_summarise, self.recipe, summarise), delayed(partial(_merge, merge))
        parts = self.frame.map_partitions(
            task, meta=(None, float), enforce_metadata=False
        ).to_delayed()
        # A fixed tree of merges gives the same digits on any scheduler.
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGED_AT_ONCE)
            parts = [later(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
        tally = parts[0].compute()
        if not tally.groups:
            raise NoRowsError.after_dropping(tally.dropped.total(), tally.dropped)
        return tally

    def as_labels(self, labels: Iterable[Any]) -> pd.Series:
        """Return labels of ``by`` as a column, which keeps the order of known categories."""
        by = self.frame[self.recipe.options.by]
        is_known = isinstance(by.dtype, pd.CategoricalDtype) and by.cat.known
        return pd.Series(list(labels), dtype=by.dtype if is_known else None)

    def by_row(self, function: Callable[[Block], Floats], label: Any) -> Any:
        """Return a lazy series of a function of one group's rows."""
        task = partial(_by_row, recipe=self.recipe, label=label, function=function)
        return self.frame.map_partitions(task, meta=(None, float))


def _trial_column(dtype: Any) -> pd.Series:
    """Return made-up values of a column's type, on which to try a formula without reading."""
    numbers = pd.Series(np.arange(1, _TRIAL_ROWS + 1) * 5 % (_TRIAL_ROWS + 1))
    if dtype.kind == "M":
        zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        return pd.to_datetime(numbers, unit="D").dt.tz_localize(zone)
    if dtype.kind == "m":
        return pd.to_timedelta(numbers, unit="D")
    return numbers.astype(dtype) if dtype.kind in "fiub" else "level " + numbers.astype(str)


def _typed(design: Design, trial: pd.DataFrame) -> Design:
    """Return the design with the kind of its smooth variable, once its code passes row by row."""
    for key, source in design.inputs.items():
        expression = source.expression
        if not set(expression.columns) <= set(trial.columns):
            raise refusal(f"{key}, which is no column of the frame,", "Add it to the frame.")
        if expression.is_stateful or not expression.is_row_wise(trial):
            raise refusal(f"{key}, whose value depends on other rows,", "Add it as a column first.")
    source = design.inputs[key := design.smooths[0].keys[0]]
    with np.errstate(all="ignore"):
        variable = Variable.learn(source.expression.evaluate(trial), source.variable.name)[0]
    if variable.is_factor or source.coding:
        raise refusal(
            f"A smooth of {key}, which holds text or labels,",
            "Pass it as by=, or convert it with dask.dataframe.to_numeric or to_datetime.",
        )
    variable = replace(variable, origin=None if variable.origin is None else _ORIGIN)
    return replace(design, inputs=design.inputs | {key: replace(source, variable=variable)})


def read_partitions(
    parsed: ParsedFormula,
    formula: str,
    frame: Any,
    namespace: Mapping[str, Any],
    subset: Any,
    options: RowOptions,
) -> Dataset:
    """Check a formula against a Dask frame's columns, and return a dataset without rows."""
    if subset is not None:
        raise refusal("subset", "Filter the frame instead, as in frame[frame.year > 2000].")
    if parsed.linear or [len(smooth.variables) for smooth in parsed.smooths] != [1]:
        raise refusal("A model with more than one smooth variable, or with linear terms,")
    named = options.given
    trial = pd.concat([_trial_column(dtype) for dtype in frame.dtypes], axis=1)
    trial.columns = frame.columns
    for name, value in named.items():
        if not isinstance(value, str):
            raise refusal(f"An array of {name}", "Add it to the frame, and give its name.")
        row_option(value, name, trial)
    check_choice(options.missing, MISSING_POLICIES, "missing")
    design = _typed(design_of(parsed, formula, trial, namespace, None), trial)
    expressions = [source.expression for source in design.inputs.values()]
    variables = {name: value for e in expressions for name, value in e.variables.items()}
    bare = replace(parsed, smooths=[ParsedSmooth(parsed.smooths[0].variables)])
    columns = dict.fromkeys([*(name for e in expressions for name in e.columns), *named.values()])
    partitions = Partitions(
        frame[list(columns)], Recipe(bare, formula, variables, replace(options, borrow=True))
    )
    values = {key: np.empty(0) for key in design.inputs}
    return Dataset(design, values, partitions=partitions)
