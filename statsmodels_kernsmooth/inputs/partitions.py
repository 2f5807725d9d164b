"""Read a Dask frame, a partition at a time. Dask is imported only when one is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import pandas as pd

from .._typing import Floats
from .columns import BadRowsError, refusal
from .dataset import Dataset, NoRowsError
from .design import Design
from .digest import Block, take
from .expression import Expression
from .formula import ParsedFormula, ParsedSmooth
from .options import check_choice
from .reading import MISSING_POLICIES, RowOptions, design_of, read_formula, row_option
from .row_wise import check_row_wise, try_code
from .variable import Variable

if TYPE_CHECKING:
    import dask.dataframe as dd

T = TypeVar("T")
# Takes a group's rows in one partition, its label, and the number of the partition.
Summarise = Callable[[Block, Hashable, int], T]
_MERGED_AT_ONCE = 8  # so that one task holds few summaries, and the tree stays shallow
# Dates count days from here in every partition; a recent origin keeps their fractions precise.
_ORIGIN = np.datetime64("2020-01-01")


@dataclass(frozen=True)
class Tally(Generic[T]):
    """Something made of the rows of each group, by label, and what befell the other rows."""

    size: int
    groups: dict[Hashable, T] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    errors: list[BadRowsError] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs to read a partition as `read_formula` reads any frame."""

    parsed: ParsedFormula
    formula: str
    expressions: Sequence[Expression]
    options: RowOptions
    kind: str

    def blocks(self, partition: pd.DataFrame) -> Tally[tuple[Block, pd.Index]]:
        """Return each group's rows, with their index. Without ``by``, the label is None."""
        known = {name: value for e in self.expressions for name, value in e.variables.items()}
        try:
            data = read_formula(
                self.parsed, self.formula, partition, known, None, self.options, "number"
            )
        except NoRowsError as error:
            return Tally(len(partition), dropped=Counter(error.dropped))
        design, key = data.design, data.design.smooths[0].keys[0]
        variable = design.inputs[key].variable
        if variable.kind != self.kind:
            raise TypeError(
                f"{key} holds {self.kind}s, but not in every partition. Give its column one dtype."
            )
        x, origin = data.values[key], variable.origin
        columns = {
            "x": x if origin is None else x + (origin - _ORIGIN).astype(float),
            "y": data.values.get(str(design.response)),
            "weights": data.weights,
            "counts": data.counts,
        }
        block = {name: column for name, column in columns.items() if column is not None}
        if data.by is None or data.by.levels is None or data.groups is None:
            return Tally(len(partition), {None: (block, data.index)}, Counter(data.dropped))
        assert data.index is not None
        members = pd.Series(data.groups).groupby(data.by.codes(data.groups)).indices
        groups = {data.by.levels[k]: (take(block, at), data.index[at]) for k, at in members.items()}
        return Tally(len(partition), groups, Counter(data.dropped))


def _summarise(
    recipe: Recipe,
    is_checked: bool,
    summarise: Summarise[T],
    partition: pd.DataFrame,
    partition_info: Mapping[str, int],
) -> Tally[T]:
    for expression in () if is_checked else recipe.expressions:
        check_row_wise(expression, partition)
    try:
        tally, number = recipe.blocks(partition), partition_info["number"]
    except BadRowsError as error:
        return Tally(len(partition), errors=[error.with_traceback(None)])
    groups = {label: summarise(block, label, number) for label, (block, _) in tally.groups.items()}
    return Tally(tally.size, groups, tally.dropped)


def _merge(merge: Callable[[Sequence[T]], T], tallies: Sequence[Tally[T]]) -> Tally[T]:
    labels = dict.fromkeys(label for tally in tallies for label in tally.groups)
    groups = {
        label: merge([tally.groups[label] for tally in tallies if label in tally.groups])
        for label in labels
    }
    dropped = sum((tally.dropped for tally in tallies), Counter[str]())
    errors = [error for tally in tallies for error in tally.errors]
    return Tally(sum(tally.size for tally in tallies), groups, dropped, errors)


def _by_row(
    partition: pd.DataFrame, recipe: Recipe, label: Hashable, function: Callable[[Block], Floats]
) -> pd.Series:
    block, index = recipe.blocks(partition).groups.get(label, (None, partition.index[:0]))
    return pd.Series([] if block is None else function(block), index, dtype=float)


@dataclass(eq=False)
class Partitions:
    """The columns of a Dask frame that a model uses, and how to read them.

    The first read checks that the formula's code works row by row, because made-up rows miss
    code that only some values set off, as in ``y.where(y < 999, y.mean())``.
    """

    frame: dd.DataFrame
    recipe: Recipe
    is_checked: bool = False

    def reduce(self, summarise: Summarise[T], merge: Callable[[Sequence[T]], T]) -> Tally[T]:
        """Read the frame once: summarise each group of each partition, then merge."""
        from dask import delayed

        # Dask fuses a mapped function with the read, so partitions never wait in memory.
        task = partial(_summarise, self.recipe, self.is_checked, summarise)
        later = delayed(partial(_merge, merge))
        mapped = self.frame.map_partitions(task, meta=(None, float), enforce_metadata=False)
        parts = mapped.to_delayed()
        # A fixed tree of merges gives the same digits on any scheduler.
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGED_AT_ONCE)
            parts = [later(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
        tally = parts[0].compute()
        self.is_checked = True
        if tally.errors:
            raise BadRowsError.total(tally.errors, tally.size)
        if not tally.groups:
            raise NoRowsError.after_dropping(tally.dropped.total(), tally.dropped)
        return tally

    def as_labels(self, labels: Iterable[Hashable]) -> pd.Series:
        """Return labels of ``by`` as a column, which keeps the order of known categories."""
        by = self.frame[self.recipe.options.by]
        is_known = isinstance(by.dtype, pd.CategoricalDtype) and by.cat.known
        return pd.Series(list(labels), dtype=by.dtype if is_known else None)

    def by_row(self, function: Callable[[Block], Floats], label: Hashable) -> dd.Series:
        """Return a lazy series of a function of one group's rows."""
        task = partial(_by_row, recipe=self.recipe, label=label, function=function)
        return self.frame.map_partitions(task, meta=(None, float))


def _typed(design: Design, frame: dd.DataFrame) -> Design:
    """Return the design with the kind of its smooth variable, once its code passes row by row."""
    trials = {}
    for key, source in design.inputs.items():
        expression = source.expression
        if not set(expression.columns) <= set(frame.columns):
            raise refusal(f"{key}, which is no column of the frame,", "Add it to the frame.")
        if expression.is_stateful:
            raise refusal(f"{key}, whose value depends on other rows,", "Add it as a column first.")
        trials[key] = try_code(expression, frame)
    source = design.inputs[key := design.smooths[0].keys[0]]
    with np.errstate(all="ignore"):
        variable = Variable.learn(source.expression.evaluate(trials[key]), source.variable.name)[0]
    if variable.is_factor or source.coding:
        raise refusal(
            f"A smooth of {key}, which holds text or labels,",
            "Pass it as by=, or convert it with dask.dataframe.to_numeric or to_datetime. "
            "Dask itself turns columns of Python objects, such as Decimal, into text.",
        )
    variable = replace(variable, origin=None if variable.origin is None else _ORIGIN)
    return replace(design, inputs=design.inputs | {key: replace(source, variable=variable)})


def read_partitions(
    parsed: ParsedFormula,
    formula: str,
    frame: dd.DataFrame,
    namespace: Mapping[str, object],
    subset: object,
    options: RowOptions,
) -> Dataset:
    """Check a formula against a Dask frame's columns, and return a dataset without rows."""
    if subset is not None:
        raise refusal("subset", "Filter the frame instead, as in frame[frame.year > 2000].")
    if parsed.linear or [len(smooth.variables) for smooth in parsed.smooths] != [1]:
        raise refusal("A model with more than one smooth variable, or with linear terms,")
    if parsed.smooths[0].by:
        raise refusal("A varying coefficient")
    if options.offset is not None or options.exposure is not None:
        raise refusal("An offset or exposure")
    if parsed.absorbed:
        raise refusal("A model with fixed effects")
    named = options.given
    if not hasattr(type(frame), "assign"):
        raise TypeError(f"data must be a frame, not a Dask {type(frame).__name__}.")
    for name, value in named.items():
        if not isinstance(value, str):
            raise refusal(f"An array of {name}", "Add it to the frame, and give its name.")
        row_option(value, name, frame)
    check_choice(options.missing, MISSING_POLICIES, "missing")
    design = _typed(design_of(parsed, formula, frame, namespace, None), frame)
    expressions = [source.expression for source in design.inputs.values()]
    bare = replace(parsed, smooths=[ParsedSmooth(parsed.smooths[0].variables)])
    columns = dict.fromkeys([*(name for e in expressions for name in e.columns), *named.values()])
    kind = design.variables(design.smooths[0].keys)[0].kind
    recipe = Recipe(bare, formula, expressions, replace(options, borrow=True), kind)
    values = {key: np.empty(0) for key in design.inputs}
    return Dataset(design, values, partitions=Partitions(frame[list(columns)], recipe))
