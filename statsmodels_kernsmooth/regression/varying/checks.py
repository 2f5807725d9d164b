"""Refuse varying coefficients that the data cannot identify."""

import numpy as np

from ..._typing import Floats
from ...inputs.dataset import Dataset
from ...inputs.design import ABSORBED, Smooth
from ...smoothing.dependence import is_constant_within
from ...smoothing.regressors import Regressors, first_dependent
from ...smoothing.sample import Sample
from ..polynomials import Polynomials
from .coding import Coding

# A multiplier is redundant if earlier ones, and a polynomial of this degree in x, leave less than
# this share of its variance, which is what a window needs.
_DEGREE, _LEAST_SHARE = 3, 1e-7
# A few rows clear most multipliers. Among fewer than the second number, chance could fail one.
_FIRST_ROWS, _FEWEST_ROWS = 1000, 12


def check_inputs(dataset: Dataset, smooth: Smooth, *, has_breaks: bool) -> None:
    """Refuse inputs of the wrong kind, and terms that repeat what a smooth with ``by`` holds."""
    design, (x,) = dataset.design, smooth.keys
    if design.inputs[x].variable.is_factor:
        raise ValueError(
            f"A coefficient varies along a continuous variable, but {x} is a factor. Write "
            f"{x} * {smooth.by[0]} for an interaction."
        )
    if has_breaks:
        raise ValueError("breaks need a smooth without by=. Pass by= to the model instead.")
    for key in smooth.by:
        if design.inputs[key].variable.is_time:
            raise TypeError(
                f"by={key} holds times, which have no coefficient. Convert it to a number."
            )
        if (key,) in design.linear or any(key in other.keys for other in design.smooths):
            raise ValueError(
                f"s({x}, by={key}) already holds the effect of {key}, so no other term may hold "
                f"{key} alone. Remove that term."
            )


def check_variation(coding: Coding) -> None:
    """Refuse multipliers that do not vary among rows with about the same x."""
    data, (name,) = coding.dataset, coding.smooth.keys
    for key in coding.smooth.by:
        if not (coding.is_split or np.ptp(data.values[key])):
            raise ValueError(
                f"{key} has the same value in all {data.size} rows, so its coefficient cannot be "
                f"told from s({name}). Remove s({name}, by={key})."
            )
        for factor in data.design.absorbed:
            if is_constant_within(data.values[key], data.values[factor].astype(np.intp)):
                raise ValueError(
                    f"The fixed effects of {factor.removeprefix(ABSORBED)} absorb {key}, which "
                    "does not vary within them. For a curve in each group, pass by= to the model."
                )
    if coding.is_split or data.size < _FEWEST_ROWS + len(coding.columns):
        return
    for step in (data.size // _FIRST_ROWS + 1, 1):
        x, z = data.values[name][::step], coding.multipliers.columns[1:, ::step]
        if (fault := _fault(x, z)) is None:
            return
        column, is_collinear = fault
    others = [other.name for other in coding.columns[:column]] if is_collinear else []
    raise ValueError(
        f"{coding.columns[column].name} is all but a function of {', '.join([name, *others])}, so "
        "its coefficient cannot be estimated: it must differ among rows with about the same "
        f"{name}. Remove it or, for a jump at a known point, pass breaks=."
    )


def _fault(x: Floats, z: Floats) -> tuple[int, bool] | None:
    """Return the first multiplier that x determines, and whether it does so with earlier ones."""
    steps = np.diff(z[:, np.argsort(x)], axis=1)
    is_monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
    if is_monotone.any():
        return int(is_monotone.argmax()), False
    powers = Polynomials(Sample(x), _DEGREE).at_rows
    z = z - z.mean(axis=1, keepdims=True)
    left = z - np.linalg.lstsq(powers.T, z.T, rcond=None)[0].T @ powers
    floors = _LEAST_SHARE * np.einsum("ij,ij->i", z, z)
    column = first_dependent(Regressors(left).gram(None), floors)
    return None if column is None else (column, bool(left[column] @ left[column] > floors[column]))
