"""A model's checked rows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._typing import Floats, Indices, Mask
from .columns import Column, refusal
from .design import Design
from .new_rows import NewRows
from .variable import Variable

if TYPE_CHECKING:
    from .partitions import Partitions

# What the name starts with, among the totals of nodes in two variables, of each one's resolution.
RESOLUTION = "resolution:"
# What the names of a condensed dataset's linear columns start with.
LINEAR_COLUMN = "column"


class NoRowsError(ValueError):
    """No row can be fitted; `dropped` counts the rows by cause."""

    def __init__(self, reason: str, dropped: Mapping[str, int]) -> None:
        super().__init__(reason, dropped)
        self.dropped = dropped

    def __str__(self) -> str:
        return f"No rows are left to fit: {self.args[0]}."

    @classmethod
    def after_dropping(cls, size: int, dropped: Mapping[str, int]) -> NoRowsError:
        """Return the error that lists the causes."""
        causes = ", ".join(f"{count} with {why}" for why, count in dropped.items() if count)
        return cls(f"of {size}, there are {causes or 'none'}", dropped)


@dataclass(frozen=True, eq=False)
class Condensed:
    """What is known of a Dask frame's rows beyond the nodes that replace them.

    See `CondensedSample`. `examples` keeps its groups, and `n_rows` counts each one's real rows.
    """

    extras: dict[str, Floats]
    resolution: float
    examples: Dataset
    n_rows: list[int]
    totals: dict[str, Floats] = field(default_factory=dict)

    def resolution_of(self, key: str) -> float:
        """Return the resolution along one variable."""
        return float(self.totals.get(RESOLUTION + key, self.resolution))

    @property
    def columns(self) -> Floats:
        """The mean of each linear column at each node."""
        return np.array([v for name, v in self.extras.items() if name.startswith(LINEAR_COLUMN)])

    def group(self, number: int, rows: Mask) -> Condensed:
        """Return what belongs to one group's points."""
        examples = self.examples
        assert examples.by is not None and examples.groups is not None
        return Condensed(
            {name: column[rows] for name, column in self.extras.items()},
            self.resolution,
            examples.take(examples.by.codes(examples.groups) == number),
            [self.n_rows[number]],
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Private float64 copies of the complete rows that have weight.

    Attributes
    ----------
    values : dict
        Each input of the design, encoded.
    index : Index or None
        The labels of the kept rows, if the caller gave pandas data.
    source_size, source_rows
        How many rows the caller gave, and which of them were kept (None if all).
    dropped : dict
        How many rows were dropped, by cause.
    partitions : Partitions or None
        The Dask frame that holds the rows. It is not saved.
    condensed : Condensed or None
        Set once that frame has been read; the dataset's rows are then quadrature nodes.
    sources : dict
        The numeric columns that predictors are computed from, unless they are predictors too.
    running : Dataset or None
        A discontinuity's running variable on all rows that have it, if some lack another input.
    """

    design: Design
    values: dict[str, Floats]
    weights: Floats | None = None
    counts: Floats | None = None
    by: Variable | None = None
    groups: Floats | None = None
    index: pd.Index | None = None
    source_size: int = 0
    source_rows: Indices | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    partitions: Partitions | None = None
    condensed: Condensed | None = None
    sources: dict[str, Floats] = field(default_factory=dict)
    running: Dataset | None = None

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.source_size if self.source_rows is None else self.source_rows.size

    @property
    def response(self) -> Floats:
        """The values of the response."""
        return self.values[str(self.design.response)]

    @property
    def labels(self) -> list[Hashable]:
        """The label of each group; without ``by``, there is one group, labelled None."""
        return [None] if self.by is None or self.by.levels is None else self.by.levels.tolist()

    def require_rows(self, what: str) -> None:
        """Refuse something that needs the rows themselves, if nodes have replaced them."""
        if self.condensed:
            raise refusal(what)

    def rows(self, what: str) -> NewRows:
        """Return the rows, as points at which to evaluate something."""
        self.require_rows(what)
        return NewRows(self.values, None, self.index)

    def matrix(self, keys: Sequence[str]) -> Floats:
        """Return some inputs as the columns of a matrix, which is built once."""
        built, key = vars(self).setdefault("_matrices", {}), tuple(keys)
        return built[key] if key in built else built.setdefault(key, stack(self.values, keys))

    def take(self, keep: Mask, cause: str = "") -> Dataset:
        """Return some of the rows, counting the others as dropped for `cause`."""
        rows, dropped = np.flatnonzero(keep), dict(self.dropped)
        if cause:
            dropped[cause] = dropped.get(cause, 0) + self.size - rows.size
        if rows.size == 0:
            raise NoRowsError.after_dropping(self.source_size, dropped)
        values = {key: column[rows] for key, column in self.values.items()}
        weights, counts, groups, index = (
            None if part is None else part[rows]
            for part in (self.weights, self.counts, self.groups, self.index)
        )
        return replace(
            self,
            design=self.design.observed_in(values),
            values=values,
            weights=weights,
            counts=counts,
            by=self.by and self.by.observed_in(groups),  # type: ignore[arg-type]
            groups=groups,
            index=index,
            source_rows=rows if self.source_rows is None else self.source_rows[rows],
            dropped=dropped,
            sources={name: column[rows] for name, column in self.sources.items()},
        )

    def piece(self, some: slice | Indices) -> Dataset:
        """Return some rows' values and weights, with the design as it is."""
        weights, counts = (c if c is None else c[some] for c in (self.weights, self.counts))
        values = {key: column[some] for key, column in self.values.items()}
        size = len(next(iter(values.values())))
        return Dataset(self.design, values, weights, counts, source_size=size)

    def pieces(self, most: int) -> Iterator[Dataset]:
        """Yield equal runs of at most so many rows, which bounds the size of temporaries."""
        step = math.ceil(self.size / math.ceil(self.size / most))
        return (self.piece(slice(start, start + step)) for start in range(0, self.size, step))

    def group(self, number: int, rows: Mask) -> Dataset:
        """Return the rows of one group, as a dataset without groups."""
        condensed = self.condensed and self.condensed.group(number, rows)
        running = self.running and self.running._labelled(self.labels[number])
        return replace(
            self, by=None, groups=None, dropped={}, condensed=condensed, running=running
        ).take(rows)

    def _labelled(self, label: Hashable) -> Dataset:
        assert self.by is not None and self.groups is not None
        number = self.labels.index(label)
        return self.group(number, self.by.codes(self.groups) == number)

    def emptied(self) -> Dataset:
        """Return the dataset without any row."""
        values = {key: column[:0].copy() for key, column in self.values.items()}
        return Dataset(self.design, values, by=self.by, dropped=self.dropped)

    def align(self, column: Column, name: str) -> Column:
        """Return the kept rows of a column that has the caller's rows, or only the kept ones."""
        if len(column) not in (self.size, self.source_size):
            raise ValueError(f"{name} has {len(column)} rows, but the data has {self.source_size}.")
        rows = self.source_rows
        return column if rows is None or len(column) == self.size else column.take(rows)


def stack(values: dict[str, Floats], keys: Sequence[str]) -> Floats:
    """Return inputs as the columns of a matrix."""
    return values[keys[0]][:, None] if len(keys) == 1 else np.array([values[key] for key in keys]).T
