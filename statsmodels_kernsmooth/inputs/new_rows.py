"""Rows to evaluate at, and how results go back into the form in which the rows came."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._typing import Floats, Mask
from .columns import as_numbers, private_copy, row_labels
from .types import ByPoint
from .variable import Variable


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete rows' values, with their place among all rows.

    `shape` is that of the caller's points, if they were a number or a grid and not a column.
    With `is_default` the package chose them, where the fit has rows to rest on.
    """

    values: dict[str, Floats]
    is_complete: Mask | None
    index: pd.Index | None
    shape: tuple[int, ...] | None = None
    is_default: bool = False

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, tuple[Floats, Mask | None]],
        index: pd.Index | None,
        shape: tuple[int, ...] | None,
    ) -> NewRows:
        """Gather columns and their masks of missing rows; a single value serves every row."""
        sizes = {key: len(column) for key, (column, _) in columns.items()}
        lengths = set(sizes.values()) - {1}
        if len(lengths) > 1:
            raise ValueError(f"The new data's columns differ in length: {sizes}.")
        size = lengths.pop() if lengths else 1
        masks = [np.broadcast_to(mask, size) for _, mask in columns.values() if mask is not None]
        is_complete = ~np.any(masks, axis=0) if masks else None
        values = {}
        for key, (column, _) in columns.items():
            full = column if len(column) == size else np.repeat(column, size, axis=0)
            values[key] = full if is_complete is None else full[is_complete]
        return cls(values, is_complete, index, shape)

    def joined(self, other: NewRows) -> NewRows:
        """Return these rows side by side with others."""
        columns: dict[str, tuple[Floats, Mask | None]] = {}
        for prefix, rows in ((" ", self), ("", other)):
            missing = None if rows.is_complete is None else ~rows.is_complete
            columns |= {prefix + key: (rows.expand(c), missing) for key, c in rows.values.items()}
        size = max(len(column) for column, _ in columns.values())
        indexes = (rows.index for rows in (other, self) if rows.index is not None)
        index = next((index for index in indexes if len(index) == size), None)
        return NewRows.from_columns(columns, index, () if self.shape == other.shape == () else None)

    def with_columns(self, columns: Mapping[str, tuple[Floats, Mask | None]]) -> NewRows:
        """Return the rows with further columns, given as for `from_columns`."""
        missing = None if self.is_complete is None else ~self.is_complete
        own = {key: (self.expand(column), missing) for key, column in self.values.items()}
        is_single = all(len(column) == 1 for column, _ in columns.values())
        return NewRows.from_columns(
            own | dict(columns), self.index, self.shape if is_single else None
        )

    def expand(self, results: Floats) -> Floats:
        """Return results with NaN in the incomplete rows."""
        if self.is_complete is None:
            return results
        out = np.full((self.is_complete.size, *results.shape[1:]), np.nan)
        out[self.is_complete] = results
        return out

    def wrap(self, results: Floats) -> ByPoint:
        """Return one number a row."""
        results = self.expand(results)
        if self.index is not None:
            return pd.Series(results, index=self.index, copy=False)
        return float(results[0]) if self.shape == () else results.reshape(self.shape or -1)

    def wrap_values(self, encoded: Floats, variable: Variable) -> ByPoint:
        """Return one value of a variable a row."""
        if variable.kind == "number":
            return self.wrap(encoded)
        values: pd.Index = variable.decode(self.expand(encoded))
        if self.index is not None:
            return pd.Series(values, index=self.index)
        if self.shape == ():
            return values.tolist()[0]
        return values if variable.is_time else values.to_numpy()

    def wrap_columns(self, results: Floats, names: Sequence[object] | pd.Index) -> ByPoint:
        """Return several numbers a row, under these names if the rows have labels."""
        results = self.expand(results)
        return results if self.index is None else pd.DataFrame(results, self.index, names)

    def frame(self, columns: Mapping[str, Floats]) -> pd.DataFrame:
        """Return named results as a frame."""
        return pd.DataFrame({name: self.expand(c) for name, c in columns.items()}, index=self.index)


def as_probabilities(values: ArrayLike, name: str) -> NewRows:
    """Return probabilities as rows to evaluate at."""
    numbers, missing = private_copy(as_numbers(values, name), name)
    if np.any((numbers < 0) | (numbers > 1)):
        raise ValueError(f"{name} must lie between 0 and 1.")
    shape = () if np.ndim(values) == 0 else None
    return NewRows.from_columns({name: (numbers, missing)}, row_labels(values), shape)
