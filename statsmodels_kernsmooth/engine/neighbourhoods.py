"""The window around each target, for fits that must return to it many times."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Indices
from .points import Points
from .summation import Smoother, run_windows


@dataclass(frozen=True, eq=False)
class Members:
    """The points in some windows, one window after another, with their kernel values."""

    sizes: Indices
    points: Indices
    weights: Floats


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Targets, each with the points that a local polynomial there gives weight to."""

    points: Points
    smoother: Smoother
    at: Floats
    bandwidths: Floats

    def _each(self, routine: str, task: Callable[[Callable[..., tuple], slice], tuple]) -> list:
        settings = (self.points, self.smoother, self.at, self.bandwidths, math.inf, 0.0)
        return run_windows(*settings, task, routine)

    def members(self) -> Members:
        """List the windows."""
        parts = self._each("members", lambda run, _: run())
        return Members(*map(np.concatenate, zip(*parts, strict=True)))

    def check_loss(self, centres: Floats, lengths: Floats, coefs: Floats, q: float) -> Floats:
        """Sum the smoothed check loss's negative slope, and its curvature, times powers of u.

        The points' columns are the mass, y and one over the loss's bandwidth. Each target has a
        polynomial in ``u = (x - centre) / length``, and gets a row for each of the two sums.
        """
        out = np.empty((self.at.size, 2, 2 * coefs.shape[1] - 1))
        self._each("check_loss", lambda run, p: run(centres[p], lengths[p], coefs[p], q, out[p]))
        return out
