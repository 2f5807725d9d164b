"""Differences between two estimates that may share clusters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._typing import Floats, Indices, Mask
from ..smoothing.dependence import Dependence
from .covariance import LARGEST_MATRIX, Process, sketch
from .intervals import Pointwise


def difference(
    first: Pointwise,
    second: Pointwise,
    labels: tuple[Indices, Indices] | None = None,
    common: Dependence | None = None,
) -> Pointwise:
    """Return `first` less `second`; `labels` name each one's clusters in a `common` dependence."""
    usable = np.isfinite(first.corrected_se + second.corrected_se)
    usable &= (first.corrected_se > 0) & (second.corrected_se > 0)
    dependence = common or first.processes(usable)[0].errors.sample.dependence
    if dependence is None or not usable.any():
        return first.minus(second)
    own = np.arange(dependence.n_groups)
    labels = labels or (own, own)
    count = max(int(part.max()) for part in labels) + 1

    def terms(wanted: Mask) -> Iterator[tuple[Indices, list[Floats]]]:
        """Yield runs of targets, with each side's independent terms in the common numbering."""
        targets = np.flatnonzero(wanted & usable)
        for part in np.array_split(targets, targets.size * count // LARGEST_MATRIX + 1):
            sides = []
            for pointwise, numbers in zip((first, second), labels, strict=True):
                scores = np.zeros((part.size, count))
                process = pointwise.processes(np.isin(np.arange(usable.size), part))[0]
                own_scores = process.group_scores()
                scores[:, numbers[: own_scores.shape[1]]] = own_scores
                sides.append(dependence.decorrelate(scores))
            yield part, sides

    def processes(wanted: Mask) -> list[Process]:
        # What the sides share cancels, and leaves errors that are less alike along the curve.
        differences = np.vstack([sketch(a - b) for _, (a, b) in terms(wanted)])
        return [replace(first.processes(wanted)[0], terms=differences)]

    correlation = np.zeros(usable.size)
    for part, sides in terms(usable):
        correlation[part] = np.einsum("ij,ij->i", *map(_unit_rows, sides))
    return replace(first.minus(second, correlation), processes=processes)


def _unit_rows(terms: Floats) -> Floats:
    return terms / np.linalg.norm(terms, axis=1, keepdims=True).clip(1e-300)
