"""The columns of a formula's linear terms, as patsy codes them."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import patsy
from scipy import linalg, sparse

from .._typing import Floats, Indices
from ..smoothing.regressors import Regressors
from .variable import Variable

MOST_COLUMNS = 5000  # their covariance matrix alone takes 200 MB
# Beyond this many entries (128 MB), columns that are mostly zero are held sparse.
_DENSE_ENTRIES, _SPARSE_SHARE = 2**24, 0.2


def _row_products(slow: sparse.csr_array, fast: sparse.csr_array) -> sparse.csr_array:
    """Return the Kronecker product of each pair of rows."""
    left = slow.tocoo()
    right = fast[left.row].tocoo()
    places = left.row[right.row], left.col[right.row].astype(np.intp) * fast.shape[1] + right.col
    shape = slow.shape[0], slow.shape[1] * fast.shape[1]
    return sparse.csr_array((left.data[right.row] * right.data, places), shape)


class LinearTerms:
    """Builds the columns, without a constant.

    Parameters
    ----------
    terms : sequence of tuple of str
        The inputs that each term multiplies.
    variables : dict
        The variable of each input.
    codings : dict
        For each factor, what ``C(None, ...)`` with the formula's options gives.
    example : dict
        Encoded values of each input, of which only the shape counts.

    Attributes
    ----------
    names : list of str
        The name of each column.
    columns_of : dict
        The columns of each term, by the inputs that it multiplies.
    """

    def __init__(
        self,
        terms: Sequence[tuple[str, ...]],
        variables: Mapping[str, Variable],
        codings: Mapping[str, patsy.categorical._CategoricalBox],
        example: Mapping[str, Floats],
    ) -> None:
        self._variables, self._example, self._ranks, data = variables, {}, {}, {}
        for key, variable in variables.items():
            data[key] = self._example[key] = np.zeros((1, *example[key].shape[1:]))
            if variable.levels is not None and variable.positions is not None:
                given, levels = codings[key].levels, variable.levels
                order = levels if given is None else pd.Index([v for v in given if v in levels])
                self._ranks[key] = order.get_indexer(levels)
                self._example[key] = variable.positions[:1]
                labels = pd.Categorical(levels[:1], levels).reorder_categories(order)
                data[key] = patsy.builtins.C(labels, codings[key].contrast)
        described = [patsy.Term([patsy.LookupFactor(key) for key in term]) for term in terms]
        n_cells = sum(
            np.prod([len(self._ranks[k]) - 1.0 for k in term if k in self._ranks]) for term in terms
        )
        if n_cells > MOST_COLUMNS:
            raise ValueError(
                f"The linear terms have {n_cells:.0f} columns; the limit is {MOST_COLUMNS}."
            )
        try:
            (self._info,) = patsy.design_matrix_builders(
                [[patsy.INTERCEPT, *described]], lambda: iter([data]), patsy.EvalEnvironment([])
            )
        except patsy.PatsyError as error:
            raise ValueError(f"Cannot build the linear terms: {error}") from None
        self.names: list[str] = self._info.column_names[1:]
        self.columns_of: dict[tuple[str, ...], Indices] = {
            tuple(factor.name() for factor in term.factors): np.arange(part.start, part.stop) - 1
            for term, part in self._info.term_slices.items()
            if term.factors
        }

    def _piece(
        self, key: str, column: Floats, contrast: patsy.ContrastMatrix | None, is_sparse: bool
    ) -> Floats | sparse.csr_array:
        """Return one input's columns: its values, or the coding of its levels."""
        if contrast is None:
            table = column.reshape(len(column), *column.shape[1:] or [1])
            return sparse.csr_array(table) if is_sparse else table.T
        variable = self._variables[key]
        if not np.isin(pd.unique(column), variable.positions).all():  # type: ignore[arg-type]
            raise ValueError(f"{variable.name} has a level that one of the groups lacks.")
        codes = self._ranks[key][variable.codes(column)]
        matrix = contrast.matrix
        return sparse.csr_array(matrix)[codes] if is_sparse else matrix.T.take(codes, 1)

    def __call__(self, values: Mapping[str, Floats]) -> Regressors:
        """Return the columns; an input that is not given takes its first level, or zero."""
        size = len(next(iter(values.values())))
        codings, width = self._info.term_codings, len(self.names)
        subterms = [subterm for term in codings if term.factors for subterm in codings[term]]
        filled = sum(1 if sub.contrast_matrices else sub.num_columns for sub in subterms)
        is_sparse = size * width > _DENSE_ENTRIES and filled < _SPARSE_SHARE * width
        blocks = []
        for subterm in subterms:
            pieces = []
            for factor in subterm.factors[::-1]:  # the first varies fastest
                key, contrast = factor.name(), subterm.contrast_matrices.get(factor)
                column = values[key] if key in values else self._example[key].repeat(size, axis=0)
                pieces.append(self._piece(key, column, contrast, is_sparse))
            blocks.append(reduce(_row_products if is_sparse else linalg.khatri_rao, pieces))
        rows = sparse.hstack(blocks, "csr").T if is_sparse else np.vstack(blocks)
        return Regressors(rows)
