"""Read ``bounds`` and ``breaks``."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._typing import Floats
from .variable import Variable

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
_MOST_BREAKS = 100  # each stretch between breaks is a fit of its own


def _end(end: object, variable: Variable, default: float) -> float:
    if isinstance(end, Real) and math.isinf(end):
        return float(end)
    return default if end is None else variable.encode_one(end, "A bound")


def _pair(bounds: Any, variable: Variable, x: Floats) -> Bounds:
    if bounds is None:
        return UNBOUNDED
    if variable.is_factor:
        raise ValueError(f"{variable.name} is a factor, so it cannot have bounds.")
    if variable.period:
        raise ValueError(f"{variable.name} is periodic, so it has no bounds. Drop one of the two.")
    if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(
            f"bounds must be a pair (low, high), with None for an open side, not {bounds!r}."
        )
    low, high = _end(bounds[0], variable, -math.inf), _end(bounds[1], variable, math.inf)
    if not low < high:
        raise ValueError(f"The lower bound must lie below the upper one, but bounds={bounds!r}.")
    if x.min(initial=low) < low or x.max(initial=high) > high:
        outside = np.count_nonzero((x < low) | (x > high))
        raise ValueError(
            f"{outside} of {x.size} rows of {variable.name} lie outside bounds={tuple(bounds)!r}. "
            "Widen the bounds, or drop those rows."
        )
    return low, high


def read_bounds(
    bounds: Any, variables: Sequence[Variable], columns: Sequence[Floats]
) -> list[Bounds]:
    """Return each variable's bounds, from one pair, a list of pairs, or a dict by name."""
    names = [variable.name for variable in variables]
    if isinstance(bounds, Mapping):
        if not set(bounds) <= set(names):
            raise ValueError(f"bounds names {list(bounds)}, but the variables are {names}.")
        pairs = [bounds.get(name) for name in names]
    elif bounds is None or len(names) == 1:
        pairs = [bounds] * len(names)
    else:
        pairs = list(bounds)
        if len(pairs) != len(names) or any(isinstance(pair, Real) for pair in pairs):
            raise ValueError(
                f"Give bounds as a dict by name, or as a pair or None for each of {names}."
            )
    return [_pair(*parts) for parts in zip(pairs, variables, columns, strict=True)]


def read_breaks(breaks: Any, variable: Variable) -> tuple[float, ...]:
    """Return the break points in order."""
    points = [breaks] if np.ndim(breaks) == 0 else list(breaks)
    if len(points) > _MOST_BREAKS:
        raise ValueError(f"There are {len(points)} breaks; the limit is {_MOST_BREAKS}.")
    return tuple(sorted({variable.encode_one(point, "A break") for point in points}))


def check_rows_between(breaks: Sequence[float], variable: Variable, x: Floats) -> None:
    """Refuse breaks that leave a stretch without rows."""
    below = np.array([0, *(np.count_nonzero(x < point) for point in breaks), x.size])
    for stretch in np.flatnonzero(np.diff(below) == 0).tolist():
        side, point = ("below", breaks[0]) if stretch == 0 else ("above", breaks[stretch - 1])
        raise ValueError(
            f"No row of {variable.name} lies {side} the break at "
            f"{variable.decode(np.array([point]))[0]}"
            f"{' and before the next' if 0 < stretch < len(breaks) else ''}; remove that break."
        )
