"""Columns that are computed a chunk at a time, which spares memory and its page faults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._typing import Floats, Indices
from .threads import run_chunks

_CACHED_ROWS = 2**15  # 256 kB a temporary, so that a few fit a core's cache


@dataclass(frozen=True, eq=False)
class Product:
    """The product of columns, formed only for the rows that are asked for."""

    factors: tuple[Floats, ...]

    def __getitem__(self, rows: slice | Indices) -> Floats:
        first, second, *others = (factor[rows] for factor in self.factors)
        result = first * second
        for factor in others:
            result *= factor
        return result


# None stands for a column of ones.
Column: TypeAlias = Floats | Product | None


def lazy_product(*factors: Floats | None) -> Column:
    """Return the product of columns, without computing it."""
    present = tuple(factor for factor in factors if factor is not None)
    return Product(present) if len(present) > 1 else present[0] if present else None


def factors_of(column: Column) -> tuple[Floats, ...]:
    """Return the arrays whose product a column is."""
    return () if column is None else column.factors if isinstance(column, Product) else (column,)


def by_chunks(function: Callable[[slice], Floats], size: int) -> Floats:
    """Return ``function(slice(size))``, with temporaries small enough to stay in the cache."""
    if size <= _CACHED_ROWS:
        return function(slice(size))
    out = np.empty(size)
    run_chunks(lambda part: np.copyto(out[part], function(part)), size, _CACHED_ROWS)
    return out


def gathered(values: Floats, rows: Indices) -> Floats:
    """Return ``values[rows]``, on all threads: far-flung rows keep each one waiting for memory."""
    return by_chunks(lambda part: values.take(rows[part]), rows.size)


def thinned(values: Floats, most: int = 256) -> Floats:
    """Return at most so many evenly spaced values, to judge a size without a pass over all."""
    return values[:: len(values) // most + 1]
