"""All that saved results hold."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..inference.estimates import Estimates
from ..inputs.dataset import Dataset
from ..inputs.settings import FitOptions, Settings
from ..smoothing.choice import Choice
from ..smoothing.dependence import Dependence
from ..tables import Report


@dataclass(frozen=True, eq=False)
class SavedFit:
    """A fit's definition, from which its estimators are rebuilt, and what outlives its rows.

    Attributes
    ----------
    model : str
        The public name of the model's class.
    report, statistics, estimates
        Only after ``remove_data()``: the summary, numbers by public name, and the ``params``.
    parts : list
        With ``by``, the fit of each group; with several quantiles, that of each.
    other_levels, other_choices : list
        For a quantile, the others that it must not cross.
    """

    model: str
    dataset: Dataset
    settings: Settings
    options: FitOptions
    dependence: Dependence | None
    choices: list[Choice]
    report: Report | None = None
    statistics: dict[str, float] = field(default_factory=dict)
    estimates: Estimates | None = None
    parts: list[SavedFit] = field(default_factory=list)
    other_levels: list[float] = field(default_factory=list)
    other_choices: list[list[Choice]] = field(default_factory=list)
