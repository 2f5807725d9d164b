"""Read ``bw`` and ``span`` in all their forms."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._typing import Floats
from ..smoothing.choice import Request
from ..smoothing.spans import Span
from .design import Design, Smooth
from .options import check_choice
from .variable import Variable

_SINGULAR = 1e-12  # a smaller eigenvalue of a correlation matrix may be rounding error


def _is_sequence(value: ArrayLike) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _covariance(matrix: ArrayLike | pd.DataFrame, variables: Sequence[Variable]) -> Floats:
    names = [variable.name for variable in variables if not variable.is_factor]
    if isinstance(matrix, pd.DataFrame) and set(matrix.columns) == set(matrix.index) == set(names):
        matrix = matrix.loc[names, names]
    matrix = np.array(matrix, dtype=float)
    if len(names) < len(variables) or matrix.shape != (len(names),) * 2:
        raise ValueError(
            f"A bandwidth matrix needs only continuous variables, and a row for each of {names}; "
            f"this one has shape {matrix.shape}."
        )
    scales = np.sqrt(np.abs(np.diag(matrix))).clip(1e-300)
    correlation = matrix / scales / scales[:, None]
    is_symmetric = np.isfinite(matrix).all() and np.allclose(correlation, correlation.T)
    if not is_symmetric or np.linalg.eigvalsh(correlation)[0] <= _SINGULAR:
        raise ValueError("A bandwidth matrix must be symmetric and positive definite.")
    return scales if len(names) == 1 else matrix


def _by_name(bw: Mapping[str, object], design: Design, keys: Sequence[str]) -> list[object]:
    return [bw.get(key, bw.get(design.inputs[key].variable.name)) for key in keys]


def _request(bw: Any, design: Design, keys: Sequence[str], allow_matrix: bool) -> Request:
    """Return what one smooth is asked to use."""
    variables = design.variables(keys)
    if bw is None or isinstance(bw, str):
        return bw
    if isinstance(bw, Mapping | pd.Series):
        bw = _by_name(dict(bw), design, keys)
    elif not _is_sequence(bw):
        if len(keys) > 1 and any(variable.is_factor for variable in variables):
            raise ValueError(f"Give bw as a list or dict, with a value for each of {list(keys)}.")
        bw = [bw[()] if isinstance(bw, np.ndarray) else bw] * len(keys)
    elif np.ndim(bw) == 2:
        if not allow_matrix:
            raise ValueError("Only a density takes a matrix as bw; give one number a variable.")
        return _covariance(bw, variables)
    if len(keys) == len(bw) == 1 and isinstance(bw[0], str):
        return bw[0]
    if len(bw) != len(keys) or any(width is None for width in bw):
        raise ValueError(f"bw must have a value for each of {list(keys)}, not {list(bw)}.")
    return np.array([v.encode_width(width) for v, width in zip(variables, bw, strict=True)])


def _span(share: Any, design: Design, smooth: Smooth) -> Span:
    """Return the span that one smooth is asked to use."""
    variable, *others = design.variables(smooth.keys)
    if others or variable.is_factor:
        raise ValueError(
            f"span needs a smooth in one continuous variable, which {design.label(smooth)} is "
            "not. Give that smooth a bw, or write additive terms, as in 'y ~ s(x) + s(z)'."
        )
    if variable.period:
        raise ValueError(f"{variable.name} is periodic, so it takes no span. Give bw, or neither.")
    if _is_sequence(share) and np.size(share) == 1:
        share = np.ravel(share)[0]
    if isinstance(share, bool) or not isinstance(share, Real):
        raise TypeError(f"span must be a share of the rows, such as 0.75, not {share!r}.")
    if not 0 < float(share) < np.inf:
        raise ValueError(f"span must be a positive share of the rows, such as 0.75, not {share}.")
    return Span(float(share))


def has_own_windows(smooth: Smooth) -> bool:
    """Return whether the formula sets a smooth's windows."""
    return "bw" in smooth.options or "span" in smooth.options


def _shares(value: Any, name: str, design: Design, groups: Sequence[Smooth]) -> list[object]:
    """Split an option among the smooths; what is not given to one is None."""
    if isinstance(value, Mapping | pd.Series):
        value = dict(value)
        known = {n for s in groups for k in s.keys for n in (k, design.inputs[k].variable.name)}
        if unknown := sorted(map(str, set(value) - known - set(map(design.label, groups)))):
            raise ValueError(f"{name} names {unknown}, but the variables are {sorted(known)}.")
        named = [_by_name(value, design, smooth.keys) for smooth in groups]
        return [
            value.get(design.label(smooth), None if all(w is None for w in widths) else widths)
            for smooth, widths in zip(groups, named, strict=True)
        ]
    if len(groups) > 1 and _is_sequence(value):
        stops, values = np.cumsum([len(smooth.keys) for smooth in groups]), list(value)
        if len(values) != (count := stops[-1]):
            raise ValueError(
                f"{name} has {len(values)} values, but the smooths have {count} variables."
            )
        return [values[stop - len(s.keys) : stop] for s, stop in zip(groups, stops, strict=True)]
    # One value for all leaves alone the smooths that have their own, if any do not.
    is_shared = not all(map(has_own_windows, groups))
    return [None if is_shared and has_own_windows(smooth) else value for smooth in groups]


def read_bandwidths(
    bw: object,
    design: Design,
    groups: Sequence[Smooth],
    *,
    span: object = None,
    allow_matrix: bool = False,
) -> list[Request]:
    """Return each smooth's request, from ``fit(bw=, span=)`` and from the formula."""
    requests: list[Request] = []
    widths, spans = _shares(bw, "bw", design, groups), _shares(span, "span", design, groups)
    for smooth, width, share in zip(groups, widths, spans, strict=True):
        label, passed = design.label(smooth), {"bw": width, "span": share}
        given = [(name, smooth.options[name]) for name in passed if name in smooth.options]
        given += [(name, value) for name, value in passed.items() if value is not None]
        if len({name for name, _ in given}) > 1:
            raise ValueError(f"bw and span both set the windows of {label}; keep one.")
        name, asked = given[0] if given else ("bw", None)
        if len(given) > 1:
            raise ValueError(f"{name} is given both in {label} and to fit(); keep one.")
        if name == "span":
            requests.append(_span(asked, design, smooth))
        else:
            requests.append(_request(asked, design, smooth.keys, allow_matrix))
    return requests


def selector_name(request: str | None, valid: Collection[str], default: str) -> str:
    """Return the selector that is asked for."""
    return check_choice(default if request is None else request, valid, "bandwidth selector")
