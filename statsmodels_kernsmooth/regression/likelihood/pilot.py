"""The pilot of a local likelihood: a spline in the predictor, scored on the cells alone."""

from collections.abc import Callable

import numpy as np

from ...smoothing.cells import Cells
from ..selectors.pilot import Pilot
from .scores import Likelihood

# Scoring ends when the pilot moves by this share of its own standard error.
_TOLERANCE, _MOST_STEPS = 0.2, 12
# The longest move of a cell, in typical steps.
_LONGEST_STEP = 2.0


def scored_spline(
    fit: Callable[[Cells], Pilot], likelihood: Likelihood, events: float, cells: Cells
) -> Pilot:
    """Return the pilot, tuned anew on each working response (Gu, 1992).

    Half an event is spread over the rows, of which `events` are in all, so that it stays finite.
    """
    centre, longest = cells.sample.y_centre, _LONGEST_STEP * likelihood.unit
    prior = 0.5 / (events + 1)
    predictor = np.full(cells.x.size, likelihood.centre)
    for _ in range(_MOST_STEPS):
        at = likelihood.moments(predictor)
        intercepts = predictor + (centre + prior * (likelihood.mean - centre) - at.mean) / at.slope
        pilot = fit(cells.linearised(intercepts, (1 - prior) / at.slope, at.weight))
        change, working = pilot.values - predictor, pilot.cells
        predictor = predictor + change.clip(-longest, longest)
        scatter = np.mean((working.y - pilot.values) ** 2 / working.noise)
        if np.sum(change**2 / working.noise) <= _TOLERANCE**2 * pilot.df * scatter:
            break
    return pilot
