"""A model's checked rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Floats, Indices, Mask
from .design import Design
from .labels import labels_from_state, labels_to_state
from .new_rows import NewRows
from .variable import Variable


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
    """

    design: Design
    values: dict[str, Floats]
    weights: Floats | None
    counts: Floats | None
    by: Variable | None
    groups: Floats | None
    index: pd.Index | None
    source_size: int
    source_rows: Indices | None
    dropped: dict[str, int]

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.source_size if self.source_rows is None else self.source_rows.size

    @property
    def rows(self) -> NewRows:
        """The rows, as points to evaluate at."""
        return NewRows(self.values, None, self.index)

    def matrix(self, keys: Sequence[str]) -> Floats:
        """Return some inputs as the columns of a matrix, which is built once."""
        built = vars(self).setdefault("_matrices", {})
        return (
            built[tuple(keys)]
            if tuple(keys) in built
            else built.setdefault(tuple(keys), stack(self.values, keys))
        )

    def take(self, keep: Mask, cause: str = "") -> Dataset:
        """Return some of the rows, counting the others as dropped for `cause`."""
        rows, dropped = np.flatnonzero(keep), dict(self.dropped)
        if cause:
            dropped[cause] = dropped.get(cause, 0) + self.size - rows.size
        if rows.size == 0:
            causes = ", ".join(f"{count} with {why}" for why, count in dropped.items() if count)
            raise ValueError(f"No rows are left to fit: of {self.source_size}, there are {causes}.")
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
        )

    def emptied(self) -> Dataset:
        """Return the dataset without any row."""
        values = {key: column[:0].copy() for key, column in self.values.items()}
        return Dataset(self.design, values, None, None, self.by, None, None, 0, None, self.dropped)

    def align(self, column: Any, name: str) -> Any:
        """Return the kept rows of a column that has the caller's rows, or only the kept ones."""
        if len(column) == self.size:
            return column
        if len(column) != self.source_size:
            raise ValueError(f"{name} has {len(column)} rows, but the data has {self.source_size}.")
        return column.take(self.source_rows)

    def to_state(self) -> dict[str, Any]:
        """Describe the dataset in plain data."""
        index = None if self.index is None else labels_to_state(self.index)
        by = self.by and self.by.to_state()
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**plain, "design": self.design.to_state(), "by": by, "index": index}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Dataset:
        """Rebuild a dataset from `to_state`."""
        rebuilt = {
            "design": Design.from_state(state["design"]),
            "by": state["by"] and Variable.from_state(state["by"]),
            "index": state["index"] and labels_from_state(state["index"]),
        }
        return cls(**{**state, **rebuilt})


def stack(values: dict[str, Floats], keys: Sequence[str]) -> Floats:
    """Return inputs as the columns of a matrix."""
    return values[keys[0]][:, None] if len(keys) == 1 else np.array([values[key] for key in keys]).T
