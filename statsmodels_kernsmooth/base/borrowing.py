"""Take the windows of another fit, as ``fit(bw=results)`` does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..inputs.variable import Variable
from ..smoothing.choice import GIVEN, Choice
from .estimation import Estimation


def _offset(theirs: Variable, ours: Variable) -> float:
    """Return what to add to a position of the other fit: dates count from each one's first day."""
    if theirs.origin is None or ours.origin is None:
        return 0.0
    return float((theirs.origin - ours.origin) / np.timedelta64(1, "D"))


def _borrow(
    other: Estimation, source: int, places: list[int], own: Estimation, number: int
) -> Choice:
    choice, theirs = other.choices[source], [other.variables(source)[k] for k in places]
    if [v.period for v in theirs] != [v.period for v in own.variables(number)]:
        raise ValueError("bw must be the results of a fit whose variables have the same periods.")
    offsets = [_offset(*pair) for pair in zip(theirs, own.variables(number), strict=True)]
    ratio = other.settings.kernels[source].convert_bandwidth(1.0, own.settings.kernels[number])
    ratios, ndim = np.where([v.is_factor for v in theirs], 1, ratio), choice.bandwidths.ndim
    scales = [choice.scales[k] for k in places] if choice.scales else []
    return Choice(
        choice.bandwidths[np.ix_(*[places] * ndim)] * ratios**ndim,
        GIVEN,
        degree=choice.degree,
        windows=choice.windows and choice.windows.shifted(offsets[0]),
        widens=choice.widens,
        scales=[
            scale and replace(scale, centre=scale.centre + offset)
            for scale, offset in zip(scales, offsets, strict=False)
        ],
        piles=choice.piles,
        parts={
            name: replace(part, windows=part.windows and part.windows.shifted(offsets[0]))
            for name, part in choice.parts.items()
        },
    )


def _matching(theirs: Sequence[object], ours: Sequence[object]) -> list[int]:
    """Return the place of each of ours among theirs: by name if the names agree, else in order."""
    is_named = len(theirs) == len(ours) and all(name in theirs for name in ours)
    return [theirs.index(name) for name in ours] if is_named else list(range(len(theirs)))


def borrowed_choices(other: Estimation, own: Estimation) -> list[Choice]:
    """Return the other fit's choice for each smooth."""
    sources = _matching([set(k) for k in other.keys], [set(k) for k in own.keys])
    places = [_matching(other.keys[j], keys) for j, keys in zip(sources, own.keys, strict=False)]
    theirs = [
        [other.variables(j)[k].kind for k in row] for j, row in zip(sources, places, strict=False)
    ]
    ours = [[v.kind for v in own.variables(number)] for number in range(len(own.keys))]
    # Any two regressions can share windows, whatever they make of the response.
    is_alike = type(other) is type(own) or bool(other.settings.degrees and own.settings.degrees)
    is_alike &= theirs == ours and len(sources) == len(ours)
    if not is_alike or (other.settings.boundary == "transform") != (
        own.settings.boundary == "transform"
    ):
        raise ValueError(
            "bw must be the results of the same kind of model, on variables of the same kinds. "
            f"Those results smooth {other.keys}, and this model {own.keys}."
        )
    return [_borrow(other, j, places[number], own, number) for number, j in enumerate(sources)]
