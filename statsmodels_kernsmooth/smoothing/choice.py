"""What a selector, or the user, has chosen for one smooth."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._typing import Floats
from .piles import Piles
from .search import Selection
from .spans import Span
from .transform import Asinh
from .windows import LocalWindows

GIVEN, SPAN = "given", "span"


@dataclass(frozen=True)
class Choice:
    """One smooth's bandwidths, or its bandwidth matrix, and how they were found.

    Attributes
    ----------
    criterion, scores, limit
        Those of `Selection`.
    degree : int
        Of a regression's local polynomial.
    windows : LocalWindows, optional
        How a regression's bandwidth varies along one variable.
    widens : bool
        Whether a regression in several variables widens its windows where rows are sparse.
    scales : list
        For a density, the scale on which each variable is smoothed; empty if none is changed.
    piles : Piles
        The point masses and heaps of a density's first variable.
    parts : dict
        The choice of each level that has its own curve, with bandwidths as multiples of these.
    """

    bandwidths: Floats
    method: str = GIVEN
    criterion: str = ""
    scores: Floats = field(default_factory=lambda: np.empty((2, 0)))
    limit: str = ""
    degree: int = -1
    windows: LocalWindows | None = None
    widens: bool = False
    scales: list[Asinh | None] = field(default_factory=list)
    piles: Piles = field(default_factory=Piles)
    parts: dict[str, Choice] = field(default_factory=dict)

    @property
    def widths(self) -> Floats:
        """The bandwidth along each variable, of a matrix too."""
        return self.bandwidths if self.bandwidths.ndim == 1 else np.diag(self.bandwidths) ** 0.5

    @property
    def shortest(self) -> float:
        """The least bandwidth that any sum in one variable uses."""
        if self.scales and (scale := self.scales[0]):
            return float(self.bandwidths[0]) * scale.width / scale.gain
        return float(self.bandwidths[0]) * (
            self.windows.least(corrected=True) if self.windows else 1
        )

    @classmethod
    def selected(cls, selection: Selection, method: str) -> Choice:
        """Record what a selector found."""
        bandwidths = np.atleast_1d(np.asarray(selection.bandwidth, dtype=float))
        return cls(bandwidths, method, selection.criterion, selection.scores, selection.limit)


# A selector's name, given bandwidths, a span, the choice of another fit, or None for the default.
Request = str | Floats | Span | Choice | None
