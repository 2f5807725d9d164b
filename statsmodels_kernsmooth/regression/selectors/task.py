"""What a selector is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np

from ...kernels import Kernel
from ...smoothing.cells import Cells
from ...smoothing.choice import Choice
from ...smoothing.sample import Sample
from ...smoothing.search import Selection
from .pilot import Pilot, fit_spline

SampleT = TypeVar("SampleT", bound=Sample)


@dataclass(frozen=True)
class Task:
    """One smooth to choose windows for."""

    sample: Sample  # its y is what the other terms leave
    kernel: Kernel
    degrees: tuple[int, ...]  # those to choose among
    varies: bool  # whether windows are to widen where rows are sparse
    deriv: int  # the derivative that they are to suit
    pilot: Callable[[Cells], Pilot] = fit_spline
    # What an average row is worth where a window must hold enough; less than one for rare events.
    information: float = 1.0


Selector = Callable[[Task], Choice]


def best_degree(select: Callable[[SampleT, Kernel, int], Selection]) -> Selector:
    """Return the selector that runs `select` for each degree, and keeps the lowest score."""

    def selector(task: Task) -> Choice:
        found = {d: select(cast(SampleT, task.sample), task.kernel, d) for d in task.degrees}
        degree = min(found, key=lambda d: found[d].scores[-1].min(initial=np.inf))
        return replace(Choice.selected(found[degree], ""), degree=degree)

    return selector
