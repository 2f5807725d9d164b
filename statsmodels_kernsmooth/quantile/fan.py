"""Quantile regressions at several levels, whose curves never cross."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
import pandas as pd

from ..base import reporting
from ..base.grouped_results import GroupedResults
from ..base.plots import canvas
from ..base.results import Presentable
from ..inputs.types import Exog
from ..saving import SavedFit
from ..tables import Report, Table, number
from . import plots
from .estimation import all_levels, keep_in_order
from .results import LocalQuantileResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Level: TypeAlias = LocalQuantileResults | GroupedResults[LocalQuantileResults]


class QuantileFan(Presentable, Mapping[float, Level]):
    """A mapping from each level of q to its results; with ``by``, to those of its groups."""

    def __init__(self, fits: dict[float, Level], kept_report: Report | None = None) -> None:
        self._fits, self._kept_report = fits, kept_report
        self.model = next(iter(fits.values())).model
        for group in self._groups.values() if kept_report is None else ():
            keep_in_order([results._estimation for results in group])

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, q: float) -> Level:
        for level, results in self._fits.items():
            if isinstance(q, float) and abs(level - q) < 1e-12:  # as np.arange rounds its steps
                return results
        raise KeyError(f"No quantile was fitted at {q!r}; the levels are {list(self)}.")

    def __iter__(self) -> Iterator[float]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"<QuantileFan of {self.model.description}, q = {list(self)}>"

    @property
    def _groups(self) -> dict[str, list[LocalQuantileResults]]:
        """Each group's results at all levels; without ``by``, one group that has no name."""
        groups: dict[str, list[LocalQuantileResults]] = {}
        for fit in self._fits.values():
            parts = {"": fit}
            if isinstance(fit, GroupedResults):
                parts = {f"{fit._name} = {label}": part for label, part in fit.items()}
            for name, part in parts.items():
                groups.setdefault(name, []).append(cast(LocalQuantileResults, part))
        return groups

    def predict(self, exog: Exog | None = None, *, deriv: int = 0) -> pd.DataFrame:
        """Return the quantiles, or their slopes, in a column for each level.

        Parameters
        ----------
        exog, deriv
            As for `LocalPolynomialResults.predict`.

        Returns
        -------
        DataFrame
        """
        fits = [fit for fit in self._fits.values() if isinstance(fit, LocalQuantileResults)]
        if not fits:
            raise ValueError("Each group has curves of its own. Use fits[q][label].predict().")
        first, columns = fits[0], pd.Index(list(self), name="q")
        if deriv:
            slopes = [pd.Series(fit.predict(exog, deriv=deriv)) for fit in fits]
            return pd.concat(slopes, axis=1, keys=columns)
        rows, estimations = first._rows(exog), [fit._estimation for fit in fits]
        is_wild = np.any([fit.extrapolates(rows.values) for fit in estimations], axis=0)
        values = first._checked(all_levels(estimations, rows.values).T, is_wild)
        return pd.DataFrame(rows.expand(values), rows.index, columns)

    def plot(self, ax: Axes | Sequence[Axes] | None = None, *, term: str | None = None) -> Figure:
        """Draw the rows, and the curves as a fan.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            With ``by``, one for each group.
        term : str, optional
            The variable to draw along; by default the first.

        Returns
        -------
        Figure
        """
        groups = self._groups
        axes = canvas.panels(ax, len(groups))
        for panel, (label, fits) in zip(axes, groups.items(), strict=True):
            plots.fan(panel, [fit._estimation for fit in fits], fits[0]._direction(term), label)
        return canvas.figure_of(axes[0])

    def _report(self, alpha: float) -> Report:
        groups, tables, notes = self._groups, [], []
        for label, fits in groups.items():
            first, names = fits[0], [f"{fit.q:g}" for fit in fits]
            estimation, direction = first._estimation, first._direction(None)
            left = {"Model": self.model.description, "Kernel": str(self.model.kernel)}
            left |= {"Group": label} if label else {}
            right = reporting.row_facts(estimation) | reporting.covariance_facts(estimation)
            widths = [", ".join(map(number, pd.Series(fit.bw))) for fit in fits]
            quality = {
                "q": names,
                "bandwidth": widths,
                "df": [f"{fit.df_model:.2f}" for fit in fits],
                "pseudo R-squared": [f"{fit.prsquared:z.3f}" for fit in fits],
            }
            curves = [
                reporting.quantile_table(f._estimation, direction, "fit", alpha) for f in fits
            ]
            tables += [Table.side_by_side(left, right), Table.from_columns(quality)]
            for parts in ([fit._table("", "coef", alpha) for fit in fits], curves):
                tables.append(Table.stacked("q", dict(zip(names, parts, strict=True))))
            notes += reporting.dropped_notes(estimation)
            notes += [
                f"{n}: {note}" for n, f in zip(names, fits, strict=True) for note in f._notes()
            ]
        return Report("Local Quantile Regression Results", tables, notes)

    def remove_data(self) -> None:
        """Drop the rows. The summaries, bandwidths and parameters remain."""
        if self._kept_report is None:
            self._kept_report = self._report(0.05)
            for fit in self._fits.values():
                fit.remove_data()
            self.model = fit.model

    def _saved(self) -> SavedFit:
        parts = [fit._saved() for fit in self._fits.values()]
        first, options = parts[0], replace(parts[0].options, q=None)
        bare = SavedFit(first.model, first.dataset.emptied(), first.settings, options, None, [])
        return replace(bare, report=self._kept_report, parts=parts)
