"""Read a Dask frame, a partition at a time. Dask is imported only when one is read."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np
import pandas as pd

from .._typing import Floats
from .columns import BadRowsError, look_up, refusal
from .dataset import Dataset, NoRowsError
from .design import EXPOSURE, OFFSET, Design, Input
from .formula import ParsedFormula, ParsedSmooth
from .options import check_choice
from .reading import MISSING_POLICIES, RowOptions, by_columns, design_of
from .recipe import Part, Recipe
from .row_wise import check_row_wise, try_code
from .variable import Variable

if TYPE_CHECKING:
    import dask.dataframe as dd

T = TypeVar("T")
Keyed = Iterable[tuple[int, Floats]]
_MERGED_AT_ONCE = 3  # so that one task holds few summaries, and the tree stays shallow
# Dates count days from here in every partition; a recent origin keeps their fractions precise.
_ORIGIN = np.datetime64("2020-01-01")


@dataclass(frozen=True)
class Tally(Generic[T]):
    """Something made of the rows of each group, by label, and what befell the other rows."""

    size: int
    groups: dict[Hashable, T] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    errors: list[BadRowsError] = field(default_factory=list)

    def __sizeof__(self) -> int:
        # A worker spills to disk only the results whose size it knows.
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.groups, protocol=5, buffer_callback=buffers.append)
        return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


def _summarise(
    recipe: Recipe,
    is_checked: bool,
    summarise: Callable[[Part], T],
    partition: pd.DataFrame,
    partition_info: Mapping[str, int],
) -> Tally[T]:
    for expression in () if is_checked else recipe.expressions:
        check_row_wise(expression, partition)
    try:
        rows = recipe.read(partition)
    except NoRowsError as error:
        return Tally(len(partition), dropped=Counter(error.dropped))
    except BadRowsError as error:
        return Tally(len(partition), errors=[error.with_traceback(None)])
    parts = recipe.parts(rows, partition, partition_info["number"])
    groups = {part.label: summarise(part) for part in parts}
    return Tally(len(partition), groups, Counter(rows.dropped))


def _merge(merge: Callable[[Sequence[T]], T], tallies: Sequence[Tally[T]]) -> Tally[T]:
    labels = dict.fromkeys(label for tally in tallies for label in tally.groups)
    groups = {
        label: merge([tally.groups[label] for tally in tallies if label in tally.groups])
        for label in labels
    }
    dropped = sum((tally.dropped for tally in tallies), Counter[str]())
    errors = [error for tally in tallies for error in tally.errors]
    return Tally(sum(tally.size for tally in tallies), groups, dropped, errors)


def _reduced(frame: dd.DataFrame, task: Callable[..., T], merge: Callable[[Sequence[T]], T]) -> T:
    from dask import delayed

    # Dask fuses a mapped function with the read, so partitions never wait in memory.
    mapped = frame.map_partitions(task, meta=(None, float), enforce_metadata=False)
    parts, later = mapped.to_delayed(), delayed(merge)
    # A fixed tree of merges gives the same digits on any scheduler.
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [later(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return cast("T", parts[0].compute())


def _shuffled(frame: dd.DataFrame, column: str, count: int) -> dd.DataFrame:
    """Return `count` partitions, in one of which all rows with some value of a column meet."""
    from dask.utils import get_default_shuffle_method

    # Workers can spill the pieces of a shuffle by tasks, but not the buffers of a p2p one.
    method = get_default_shuffle_method().replace("p2p", "tasks")
    return frame.shuffle(column, ignore_index=True, npartitions=count, shuffle_method=method)


def _parcels(matrices: Keyed, source: int = 0) -> pd.DataFrame:
    """Return a row for each matrix, as bytes: Dask shuffles plain rows far slower."""
    rows = [(key, source, matrix.tobytes()) for key, matrix in matrices]
    types = {"key": np.int64, "source": np.int64, "contents": "large_binary[pyarrow]"}
    return pd.DataFrame(rows, columns=[*types]).astype(types)


def _packed(
    recipe: Recipe,
    pack: Callable[[Part], Keyed],
    partition: pd.DataFrame,
    partition_info: Mapping[str, int],
) -> pd.DataFrame:
    try:
        (part,) = recipe.parts(recipe.read(partition), partition, partition_info["number"])
    except NoRowsError:
        return _parcels([])
    return _parcels(pack(part), part.number)


def _unpacked(summarise: Callable[[Iterator[Floats]], T], parcels: pd.DataFrame) -> T:
    # In this order, however they arrived, they give the same digits.
    by_key = parcels.sort_values("source", kind="stable").groupby("key")["contents"]
    return summarise(np.frombuffer(b"".join(contents)) for _, contents in by_key)


def _by_row(
    partition: pd.DataFrame, recipe: Recipe, label: Hashable, function: Callable[[Dataset], Floats]
) -> pd.Series:
    try:
        parts = recipe.parts(recipe.read(partition), partition, 0)
        rows = next(part.rows for part in parts if part.label == label)
    except (NoRowsError, StopIteration):
        return pd.Series([], partition.index[:0], dtype=float)
    return pd.Series(function(rows), rows.index, dtype=float)


@dataclass(eq=False)
class Partitions:
    """A Dask frame, and how to read it.

    The first read checks that the formula's code works row by row, because made-up rows miss
    code that only some values set off, as in ``y.where(y < 999, y.mean())``.
    """

    frame: dd.DataFrame
    recipe: Recipe
    is_checked: bool = False

    def reading(self, **changes: object) -> Partitions:
        """Return the same frame under a changed recipe."""
        recipe = replace(self.recipe, **changes)  # type: ignore[arg-type]
        for name in recipe.columns:
            look_up(self.frame, name, "The data")
        return replace(self, recipe=recipe)

    @property
    def _used(self) -> dd.DataFrame:
        return self.frame[self.recipe.columns]

    def reduce(
        self,
        summarise: Callable[[Part], T],
        merge: Callable[[Sequence[T]], T],
        *,
        by_cluster: bool = False,
    ) -> Tally[T]:
        """Read the frame once: summarise each group of each partition, then merge.

        With `by_cluster`, a shuffle first brings each cluster's rows into one partition.
        """
        task = partial(_summarise, self.recipe, self.is_checked, summarise)
        frame = self._used
        if by_cluster:
            frame = _shuffled(frame, str(self.recipe.clusters), self.frame.npartitions)
        tally = _reduced(frame, task, partial(_merge, merge))
        self.is_checked = True
        if tally.errors:
            raise BadRowsError.total(tally.errors, tally.size)
        if not tally.groups:
            raise NoRowsError.after_dropping(tally.dropped.total(), tally.dropped)
        return tally

    def reduce_shuffled(
        self,
        pack: Callable[[Part], Keyed],
        count: int,
        summarise: Callable[[Iterator[Floats]], T],
        merge: Callable[[Sequence[T]], T],
    ) -> T:
        """Read a checked frame without groups once: pack rows, shuffle those, summarise and merge.

        `pack` yields keys and matrices. Those with one key are joined, as one flat array, in one
        of `count` partitions, some of which may be empty.
        """
        task = partial(_packed, self.recipe, pack)
        packed = self._used.map_partitions(task, meta=_parcels([]), enforce_metadata=False)
        return _reduced(_shuffled(packed, "key", count), partial(_unpacked, summarise), merge)

    def by_row(self, function: Callable[[Dataset], Floats], label: Hashable) -> dd.Series:
        """Return a lazy series of a function of one group's rows."""
        task = partial(_by_row, recipe=self.recipe, label=label, function=function)
        return self._used.map_partitions(task, meta=(None, float))


def _typed(design: Design, frame: dd.DataFrame) -> Design:
    """Return the design with the kinds of its smooth variables, once its code passes row by row."""
    trials, inputs = {}, dict(design.inputs)
    for key, source in design.inputs.items():
        expression = source.expression
        if not set(expression.columns) <= set(frame.columns):
            raise refusal(f"{key}, which is no column of the frame,", "Add it to the frame.")
        if expression.is_stateful:
            raise refusal(f"{key}, whose value depends on other rows,", "Add it as a column first.")
        trials[key] = try_code(expression, frame)
    for key in design.smooths[0].keys:
        source = inputs[key]
        with np.errstate(all="ignore"):
            values = source.expression.evaluate(trials[key])
        variable = Variable.learn(values, source.variable.name)[0]
        if variable.is_factor or source.coding:
            raise refusal(
                f"A smooth of {key}, which holds text or labels,",
                "Pass it as by=, or convert it with dask.dataframe.to_numeric or to_datetime. "
                "Dask itself turns columns of Python objects, such as Decimal, into text.",
            )
        origin = None if variable.origin is None else _ORIGIN
        inputs[key] = replace(source, variable=replace(variable, origin=origin))
    return replace(design, inputs=inputs)


def column_name(value: object, option: str) -> str:
    """Return the column that an option names; a Dask frame cannot be lined up with an array."""
    if not isinstance(value, str):
        raise refusal(f"An array of {option}", "Add it to the frame, and give its name.")
    return value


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
    if len(parsed.smooths) != 1:
        raise refusal("A model with more than one smooth")
    if len(parsed.smooths[0].variables) > 2:
        raise refusal("A model with more than two smooth variables")
    if parsed.smooths[0].by:
        raise refusal("A varying coefficient")
    if parsed.absorbed:
        raise refusal("A model with fixed effects")
    if not hasattr(type(frame), "assign"):
        raise TypeError(f"data must be a frame, not a Dask {type(frame).__name__}.")
    check_choice(options.missing, MISSING_POLICIES, "missing")
    design = _typed(design_of(parsed, formula, frame, namespace, None), frame)
    offsets = {OFFSET: options.offset, EXPOSURE: options.exposure}
    offsets = {key: value for key, value in offsets.items() if value is not None}
    named = [
        column_name(name, option.removesuffix("()"))
        for option, value in (options.given | offsets).items()
        for name in (by_columns(value) if option == "by" else [value])
    ]
    expressions = [source.expression for source in design.inputs.values()]
    plain = {key: Input.plain(key, str(name)) for key, name in offsets.items()}
    design = replace(design, inputs=design.inputs | plain)
    bare = replace(parsed, smooths=[ParsedSmooth(parsed.smooths[0].variables)])
    variables = {key: design.inputs[key].variable for key in design.smooths[0].keys}
    recipe = Recipe(bare, formula, expressions, replace(options, borrow=True), variables, named)
    values = {key: np.empty(0) for key in design.inputs}
    return Dataset(design, values, partitions=Partitions(frame, recipe).reading())
