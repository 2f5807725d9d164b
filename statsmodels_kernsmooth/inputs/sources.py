"""The columns that a formula's inputs are computed from, and how the inputs move with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .._typing import Floats
from .dataset import Dataset

# The step of a difference quotient, as a share of a value's size: its error is then about 1e-10.
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Sources:
    """A value for each row of every source column, and of every input.

    `chained` lists the continuous inputs that code computes from the columns, row by row.
    `fitted` holds the columns before any was set.
    """

    dataset: Dataset
    fitted: dict[str, Floats]
    columns: dict[str, Floats]
    values: dict[str, Floats]
    chained: list[str]

    @classmethod
    def of(cls, dataset: Dataset) -> Sources:
        """Return the rows as they were fitted."""
        inputs, values = dataset.design.inputs, dataset.values
        numbers = [k for k in dataset.design.predictors if inputs[k].variable.kind == "number"]
        plain = {
            inputs[k].variable.name: values[k] for k in numbers if inputs[k].expression.is_column
        }
        columns = plain | dataset.sources
        found = cls(dataset, columns, columns, values, [])
        found.chained.extend(filter(found._is_reproduced, numbers))
        return found

    def _evaluate(self, key: str, columns: Mapping[str, Floats]) -> Floats:
        with np.errstate(all="ignore"):
            computed = self.dataset.design.inputs[key].expression.evaluate(columns)
        return np.asarray(computed, dtype=float).reshape(self.values[key].shape)

    def _is_reproduced(self, key: str) -> bool:
        """Return whether the kept rows alone give an input, as they do not give a lag."""
        expression = self.dataset.design.inputs[key].expression
        if not (expression.is_local and set(expression.columns) <= set(self.columns)):
            return False
        return expression.is_column or np.allclose(
            self._evaluate(key, self.columns), self.values[key]
        )

    def names(self, key: str) -> list[str]:
        """Return the variables that an input has an effect for: its columns, or else itself."""
        return self.dataset.design.inputs[key].expression.columns if key in self.chained else [key]

    def holding(self, columns: Mapping[str, float], values: Mapping[str, Floats]) -> Sources:
        """Return the rows with some columns, and then some inputs, set to one value."""
        size = self.dataset.size
        moved = self.columns | {name: np.full(size, value) for name, value in columns.items()}
        keys = [key for key in self.chained if set(self.names(key)) & set(columns)]
        inputs = {key: self._evaluate(key, moved) for key in keys}
        inputs |= {key: np.repeat(value, size, axis=0) for key, value in values.items()}
        return Sources(self.dataset, self.fitted, moved, self.values | inputs, self.chained)

    def slopes(self, key: str, name: str) -> Floats | None:
        """Return the derivative of an input in one of its `names`; None stands for ones."""
        if key not in self.chained or self.dataset.design.inputs[key].expression.is_column:
            return None
        column, fitted = self.columns[name], self.fitted[name]
        spread = np.ptp(fitted) or 1.0
        step = _STEP * np.where(column == 0, spread, np.minimum(np.abs(column), spread))
        # A basis may be undefined beyond the fitted range.
        low = np.maximum(column - step, np.minimum(column, fitted.min()))
        high = np.minimum(column + step, np.maximum(column, fitted.max()))
        below, above = (self._evaluate(key, self.columns | {name: end}) for end in (low, high))
        return ((above - below).T / (high - low).clip(1e-300)).T
