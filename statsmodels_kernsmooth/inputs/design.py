"""What a model's variables are, and how to get them from new data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from .._typing import Floats, Mask
from .columns import (
    as_column,
    check_not_lazy,
    column_names,
    is_frame,
    look_up,
    private_copy,
    row_labels,
)
from .expression import Expression
from .linear_terms import LinearTerms
from .new_rows import NewRows
from .row_wise import check_row_wise, looks_ahead
from .variable import Variable

# The keys of a response's companions. No formula can name these, because they use no column.
OFFSET, EXPOSURE, FAILURES = "offset()", "exposure()", "failures()"
# What the key of a fixed effect starts with.
ABSORBED = "| "


@dataclass(frozen=True, eq=False)
class Input:
    """A variable and the code that computes it; `coding` is a ``C(...)`` call around it."""

    expression: Expression
    variable: Variable
    coding: Expression | None = None

    @classmethod
    def plain(cls, column: str, name: str) -> Input:
        """Return a column that no code transforms, under the name that users see."""
        return cls(Expression(column, [column], {}), Variable(name))


def is_matrix(values: object) -> bool:
    """Whether computed values have several columns, as a spline basis does."""
    shape: tuple[int, ...] = getattr(values, "shape", ())
    return len(shape) == 2 and shape[1] > 1


@dataclass(frozen=True)
class Smooth:
    """The inputs of one smooth, and the options that the formula gave it.

    Attributes
    ----------
    by : tuple of str
        The inputs whose coefficients vary along the smooth's variable.
    has_baseline : bool
        Whether the formula also has the smooth without ``by``.
    """

    keys: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    by: tuple[str, ...] = ()
    has_baseline: bool = True


@dataclass(frozen=True, eq=False)
class Design:
    """A model's inputs, by the code that names them, and the part that each plays."""

    inputs: dict[str, Input]
    response: str | None
    smooths: list[Smooth]
    linear: list[tuple[str, ...]]
    formula: str | None = None
    # The factors whose effects are absorbed. They keep the levels that have lost their rows.
    absorbed: list[str] = field(default_factory=list)

    def variables(self, keys: Sequence[str]) -> list[Variable]:
        """Return the variables of some inputs."""
        return [self.inputs[key].variable for key in keys]

    @property
    def linear_keys(self) -> list[str]:
        """The inputs of the linear terms."""
        return list(dict.fromkeys(key for term in self.linear for key in term))

    @property
    def predictors(self) -> list[str]:
        """The inputs that new data must supply."""
        smoothed = [key for smooth in self.smooths for key in (*smooth.keys, *smooth.by)]
        return list(dict.fromkeys([*smoothed, *self.linear_keys]))

    def supplied(self, data: object, keys: Sequence[str]) -> list[str]:
        """Return those of some inputs that new data has the columns for."""
        check_not_lazy("This call", data)
        names = set(column_names(data)) if is_frame(data) else set()
        sources = {key: self.inputs[key] for key in keys}
        return [
            key
            for key, source in sources.items()
            if source.variable.name in names or set(source.expression.columns) <= names
        ]

    def keys_for(self, data: object) -> list[str]:
        """Return the predictors, and the fixed effects whose columns new data has."""
        return [*self.predictors, *self.supplied(data, self.absorbed)]

    def label(self, smooth: Smooth) -> str:
        """Return the name of a smooth, without its options."""
        return f"s({', '.join(smooth.keys)})"

    def linear_terms(self, example: Mapping[str, Floats]) -> LinearTerms:
        """Return what builds the linear columns, given values of the right shapes."""
        inputs = {key: self.inputs[key] for key in self.linear_keys}
        codings = {
            key: source.coding.evaluate({}) if source.coding else patsy.builtins.C(None)
            for key, source in inputs.items()
        }
        variables = {key: source.variable for key, source in inputs.items()}
        return LinearTerms(self.linear, variables, codings, example)

    def read(
        self,
        data: Any,
        keys: Sequence[str],
        *,
        computed: bool = False,
        allow_infinite: bool = False,
        is_part: bool = False,
    ) -> NewRows:
        """Return the inputs `keys` from new data.

        Columns go by name, and one named as an input is taken as it stands. A plain array holds
        the inputs' own values if `computed`, and otherwise the columns that they are made from.
        With `is_part`, the data is one partition of many, so code must work row by row.
        """
        check_not_lazy("This call", data)
        inputs = [self.inputs[key] for key in keys]
        index, is_scalar = row_labels(data), not is_frame(data) and np.ndim(data) == 0
        needed = list(dict.fromkeys(name for s in inputs for name in s.expression.columns))
        labels = [source.variable.name for source in inputs]
        columns, is_single = self._name_columns(data, needed, labels, computed)
        supplied = column_names(columns)
        values = {}
        for key, source in zip(keys, inputs, strict=True):
            expression, label = source.expression, source.variable.name
            if label in supplied and not set(expression.columns) <= set(supplied):
                raw = look_up(columns, label, "The new data")
            else:
                used = {n: look_up(columns, n, "The new data", needed) for n in expression.columns}
                raw = _evaluate_complete(expression, used)
                if is_part:
                    check_row_wise(expression, used)
            numbers = np.asarray(raw, float) if is_matrix(raw) else source.variable.encode(raw)
            values[key] = private_copy(numbers, label, allow_infinite=allow_infinite)
        shape = () if is_scalar or is_single else None
        return NewRows.from_columns(values, None if is_single else index, shape)

    def read_some(self, data: Mapping[str, object]) -> dict[str, Floats]:
        """Return one value for each predictor that these named values determine."""
        given, known, keys = set(data), set[str](), []
        for key in self.predictors:
            name, columns = self.inputs[key].variable.name, self.inputs[key].expression.columns
            known |= {name, *columns}
            if name in given or set(columns) <= given:
                keys.append(key)
        if unknown := sorted(given - known):
            raise ValueError(f"The model has no variable {unknown}. Use {sorted(known)}.")
        values = self.read(data, keys).values if keys else {}
        if any(len(column) != 1 for column in values.values()):
            raise ValueError(f"Give one value, not missing, for each of {list(data)}.")
        return values

    def _name_columns(
        self, data: Any, sources: list[str], labels: list[str], computed: bool
    ) -> tuple[object, bool]:
        """Return new data as named columns, and whether it was a single row of several."""
        if is_frame(data):
            if self.formula is not None:
                return data, False
            by_text = {str(name): data[name] for name in column_names(data)}
            is_unnamed = labels[-1] in ("x", f"x{len(labels)}") and len(by_text) == len(labels)
            if is_unnamed and not set(labels) & set(by_text):
                return dict(zip(labels, by_text.values(), strict=True)), False
            return by_text, False
        name = getattr(data, "name", None)
        names = labels if name in labels or (computed and name not in sources) else sources
        if len(names) == 1:
            return {names[0]: data}, False
        if isinstance(data, pd.Series) and set(sources) <= set(data.index):
            return data.to_dict(), True
        shape = np.shape(data)
        needs_names = self.formula is not None and not computed
        if needs_names or shape[-1:] != (len(names),) or len(shape) > 2:
            raise ValueError(f"Pass a frame or dict with the columns {sources}; got shape {shape}.")
        table = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        return dict(zip(names, np.atleast_2d(table).T, strict=True)), len(shape) == 1

    def observed_in(self, values: Mapping[str, Floats]) -> Design:
        """Return the design without the factor levels that no row has."""
        inputs = {
            key: replace(source, variable=source.variable.observed_in(values[key]))
            for key, source in self.inputs.items()
            if key not in self.absorbed
        }
        return replace(self, inputs=self.inputs | inputs)


def complete_rows(expression: Expression, columns: Mapping[str, object]) -> Mask:
    """Return the rows in which all of an expression's columns have a value."""
    return ~np.any([pd.isna(as_column(columns[name], name)) for name in expression.columns], axis=0)


def scatter(values: object, rows: Mask, name: str) -> object:
    """Return values computed on some rows, with missing values in the others."""
    if rows.all():
        return values
    positions = np.flatnonzero(rows)
    if is_matrix(values):
        return pd.DataFrame(np.asarray(values), index=positions).reindex(range(rows.size))
    return pd.Series(as_column(values, name)).set_axis(positions).reindex(range(rows.size))


def _evaluate_complete(expression: Expression, columns: Mapping[str, object]) -> object:
    if expression.is_local and expression.is_stateful:
        rows = complete_rows(expression, columns)
        return scatter(expression.evaluate(columns, rows), rows, expression.label)
    # The fitted rows may have had no gap to show that the code fills gaps from its column.
    if expression.is_local:
        values = expression.evaluate(columns)
        if not looks_ahead(expression, columns, values):
            return values
    raise ValueError(
        f"{expression.code} depends on the whole column, so it would mean something else on new "
        "data. Use center() or standardize(), or compute the column before fitting."
    )
