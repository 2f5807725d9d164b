"""Results for each level of ``by``."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from ..inference.intervals import Pointwise
from ..inputs.new_rows import NewRows
from ..inputs.options import check_probability, lists_keywords
from ..inputs.types import Exog, Seed
from ..saving import SavedFit
from ..tables import Report, Table, number, pvalue
from . import reporting
from .bands import make_band
from .curve_estimation import CurveEstimation
from .curve_results import TEST_REPS, CurveResults, check_test_method, run_test
from .estimates import Parameters
from .grouping import Grouping
from .outputs import Band, HypothesisTest
from .plots import canvas, comparisons
from .results import Presentable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .model import KernelModel


ResultsT = TypeVar("ResultsT", bound=CurveResults)


class GroupedResults(Presentable, Mapping[Hashable, ResultsT]):
    """A mapping from each label of ``by`` to the results on its rows, with comparisons."""

    def __init__(self, model: KernelModel, grouping: Grouping, parts: list[ResultsT]) -> None:
        self.model, self._grouping, self._parts = model, grouping, parts
        data = grouping.whole.dataset
        assert data.by is not None
        self._name, self._labels = data.by.name, data.labels

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _number(self, label: Hashable) -> int:
        if label not in self._labels:
            raise KeyError(f"{self._name} has no group {label!r}; its groups are {self._labels}.")
        return self._labels.index(label)

    def __getitem__(self, label: Hashable) -> ResultsT:
        return self._parts[self._number(label)]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"<GroupedResults of {self.model.description}, by {self._name}: {self._labels}>"

    @property
    def nobs(self) -> int:
        """The number of rows in all groups."""
        return sum(part.nobs for part in self._parts)

    @property
    def _estimations(self) -> list[CurveEstimation]:
        return [part._estimation.holding(self._grouping.held) for part in self._parts]

    @lists_keywords
    def difference(
        self,
        a: Hashable,
        b: Hashable,
        exog: Exog | None = None,
        *,
        alpha: float = 0.05,
        deriv: int = 0,
        method: str = "multiplier",
        reps: int | None = None,
        rng: Seed = None,
        term: str | None = None,
        wild_weights: str | None = None,
    ) -> Band:
        """Return group `a`'s curve less group `b`'s, with a band and pointwise intervals.

        Parameters
        ----------
        a, b : label
        exog : frame, dict or array, optional
            The points. By default they cover the stretch where both groups have rows or, for
            densities, where either has. Other terms stay at the same values in both groups.
        alpha, deriv, method, reps, rng, term, wild_weights
            As for ``conf_band``.

        Returns
        -------
        Band
            ``summary_frame(pointwise=True)`` lists both kinds of limits.
        """
        numbers, grouping, parts = (
            [self._number(a), self._number(b)],
            self._grouping,
            self._estimations,
        )
        if a == b:
            raise ValueError("Name two different groups.")
        first = self._parts[numbers[0]]
        rows, deriv, direction = first._request(exog, deriv, term, default_grid=True)
        if exog is None:
            rows = NewRows(
                grouping.shared_points([parts[k] for k in numbers], direction), None, None
            )

        def curve(whole: CurveEstimation) -> Pointwise:
            pair = (grouping.under(whole, parts)[k] for k in numbers)
            curves = (part.pointwise(rows.values, deriv, direction) for part in pair)
            return Grouping(whole).difference(numbers, *curves)

        band = make_band(grouping.whole, curve, rows.values, alpha, method, reps, rng, wild_weights)
        first._checked(band.lower)
        name = f"{first._name_of(direction, deriv)}: {a} less {b}"
        return Band(band, rows, grouping.whole.dataset.design, name, alpha, is_contrast=True)

    def test_equal(
        self, *, method: str = "multiplier", reps: int = TEST_REPS, rng: Seed = None
    ) -> HypothesisTest:
        """Test that all groups have the same curve.

        Parameters
        ----------
        method, reps, rng
            As for `LocalPolynomialResults.test_linear`.

        Returns
        -------
        HypothesisTest
        """
        parts = self._estimations
        grouping = Grouping(self._grouping.whole.for_method(check_test_method(method)))
        if len(parts) < 2:
            raise ValueError(f"{self._name} has one group, so there is nothing to compare.")
        null = f"the curve is the same in every group of {self._name}"
        return run_test(null, lambda *draws: grouping.test_equal(parts, *draws), reps, rng)

    def plot(
        self, ax: Axes | None = None, *, term: str | None = None, alpha: float = 0.05
    ) -> Figure:
        """Draw the groups' curves, with bands if there are at most five.

        Parameters
        ----------
        ax : Axes, optional
        term : str, optional
            The variable to draw along; by default the first.
        alpha : float

        Returns
        -------
        Figure
        """
        first, alpha = self._parts[0], check_probability(alpha, "alpha")
        direction = first._direction(term)
        pairs = zip(self._labels, self._estimations, strict=True)
        parts = {str(label): (estimation, direction) for label, estimation in pairs}
        name = first._name_of(direction, 0)
        return comparisons.overlay(canvas.single(ax), parts, name, self._name, alpha)

    def _group_table(self) -> Table:
        rows = []
        for label, part in self.items():
            widths = (
                np.diag(part.bw) ** 0.5 if isinstance(part.bw, pd.DataFrame) else pd.Series(part.bw)
            )
            rows.append([str(label), str(part.nobs), ", ".join(map(number, widths))])
            if isinstance(part, Parameters):
                rows[-1] += [f"{part.df_model:.2f}", f"{part.rsquared:z.3f}"]  # type: ignore[attr-defined]
        return Table([self._name, "rows", "bandwidth", "df", "R-squared"][: len(rows[0])], rows)

    def _report(self, alpha: float) -> Report:
        first, whole = self._parts[0], self._grouping.whole
        left = {"Model": self.model.description, "Groups": self._name} | reporting.smoothing_facts(
            first
        )
        left.pop("Bandwidth", None)
        estimations = self._estimations
        right = reporting.row_facts(whole) | reporting.covariance_facts(whole)
        if len(self) > 1:
            right["P(equal curves)"] = pvalue(self.test_equal().pvalue)
        tables = [Table.side_by_side(left, right), self._group_table()]
        notes = reporting.dropped_notes(whole)
        direction = first._direction(None)
        name = "fit" if isinstance(first, Parameters) else "density"
        if others := {k: v for k, v in self._grouping.held.items() if k != whole.key(direction)}:
            notes.append(reporting.held_note(whole, others))
        by_group = [[reporting.quantile_table(e, direction, name, alpha) for e in estimations]]
        if isinstance(first, Parameters):
            by_group.insert(0, [part._table("", "coef", alpha) for part in self._parts])
        for parts in by_group:
            tables.append(Table.stacked(self._name, dict(zip(map(str, self), parts, strict=True))))
        for label, estimation in zip(self, estimations, strict=True):
            notes += [f"{label}: {note}" for note in reporting.data_notes(estimation)]
        return Report("Kernel Smoothing Results by Group", tables, notes)

    def remove_data(self) -> None:
        """Drop the rows. The summaries, bandwidths and parameters remain."""
        if self._kept_report is None:
            self._kept_report = self._report(0.05)
            self._grouping = Grouping(self._grouping.whole.emptied())
            self.model = self.model._on(self._grouping.whole.dataset)
            for part in self._parts:
                part.remove_data()

    def _saved(self) -> SavedFit:
        saved = self._grouping.whole.saved(self.model.public_name)
        return replace(saved, report=self._kept_report, parts=[p._saved() for p in self._parts])
