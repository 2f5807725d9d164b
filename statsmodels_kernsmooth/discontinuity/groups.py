"""A discontinuity for each level of ``by``, and comparisons of the effects."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from .._caching import cached_property
from .._typing import Floats
from ..base import reporting
from ..base.estimates import interval_headers
from ..base.grouped_results import GroupedResults
from ..base.outputs import HypothesisTest
from ..base.plots import canvas
from ..inputs.options import lists_keywords
from ..smoothing.regressors import inverse_gram
from ..tables import Report, Table, number, pvalue
from . import plots, report
from .estimation import DiscontinuityEstimation
from .results import RegressionDiscontinuityResults
from .table import ThreeRows, shared_digits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class GroupedDiscontinuityResults(GroupedResults[RegressionDiscontinuityResults]):
    """A mapping from each label of ``by`` to its results, which compares their effects."""

    @property
    def _values(self) -> Floats:
        """The conventional and the bias-corrected effect of each group, a row each."""
        return np.transpose([part._values[0] for part in self._parts])

    @cached_property
    def _covariances(self) -> Floats:
        """The covariance matrices of those rows. Groups covary only through shared clusters."""
        variances = np.transpose([part._errors[0] ** 2 for part in self._parts])
        covariances = np.zeros((2, len(self), len(self)))
        if self._parts[0].cov_type == "cluster":
            found = [part._estimation.jumps.cluster_terms for part in self._parts]
            dependence, codes = self._grouping.whole.dependence, self._grouping.codes
            assert dependence is not None
            terms = np.zeros((2, len(self), 2, dependence.n_groups))
            for k, own in enumerate(found):
                terms[:, k][..., dependence.take(codes == k).labels] = (
                    np.nan if own is None else own
                )
            covariances = np.einsum("easc,ebsc->eab", terms, terms)
        diagonal = np.arange(len(self))
        covariances[:, diagonal, diagonal] = variances
        return covariances

    @lists_keywords
    def summary_frame(self, alpha: float = 0.05, *, which: str = "effect") -> pd.DataFrame:
        """Return every group's rows; see `RegressionDiscontinuityResults.summary_frame`."""
        frames = [part.summary_frame(alpha, which=which) for part in self._parts]
        return pd.concat(frames, keys=self._labels, names=[self._name, None])

    @lists_keywords
    def difference(self, a: Hashable, b: Hashable, *, alpha: float = 0.05) -> pd.DataFrame:  # type: ignore[override]
        """Return group `a`'s effect less group `b`'s.

        Parameters
        ----------
        a, b : label
        alpha : float

        Returns
        -------
        DataFrame
            With the rows and columns of ``summary_frame()``.
        """
        pair, contrast = [self._number(a), self._number(b)], np.array([1, -1])
        if a == b:
            raise ValueError("Name two different groups.")
        variances = self._covariances[:, pair][..., pair] @ contrast @ contrast
        return ThreeRows(self._values[:, pair] @ contrast, np.sqrt(variances.clip(0))).frame(alpha)

    def test_equal(self) -> HypothesisTest:  # type: ignore[override]
        """Test that all groups have the same effect, by a robust Wald statistic.

        Returns
        -------
        HypothesisTest
        """
        if len(self) < 2:
            raise ValueError(f"{self._name} has one group, so there is nothing to compare.")
        contrasts, statistic = np.diff(np.eye(len(self)), axis=0), np.nan
        gaps, covariance = (
            contrasts @ self._values[1],
            contrasts @ self._covariances[1] @ contrasts.T,
        )
        if np.all(np.diag(covariance) > 0):
            statistic = float(gaps @ inverse_gram(covariance) @ gaps)
        null = f"the effect is the same in every group of {self._name}"
        return HypothesisTest(null, statistic, float(special.chdtrc(gaps.size, statistic)), 0)

    @lists_keywords
    def plot(  # type: ignore[override]
        self,
        ax: Axes | None = None,
        *,
        bins: int | None = plots.BINS,
        band: str | None = None,
        limits: ArrayLike | None = None,
        alpha: float = 0.05,
    ) -> Figure:
        """Draw the groups' binned means and fits; see `RegressionDiscontinuityResults.plot`."""
        parts = {str(label): part._estimation for label, part in self.items()}
        view = plots.read_view(bins, False, band, limits, alpha, self._whole)
        return plots.overlay(canvas.single(ax), parts, view, self._name)

    @property
    def _whole(self) -> DiscontinuityEstimation:
        return cast("DiscontinuityEstimation", self._grouping.whole)

    def _report(self, alpha: float) -> Report:
        cautions = [f"{k}: {note}" for k, part in self.items() for note in report.cautions(part)]
        first, whole = self._parts[0], self._whole
        facts = {"Groups": self._name}
        if len(self) > 1:
            facts["P(equal effects)"] = pvalue(self.test_equal().pvalue)
        top, notes = report.header(first, whole, **facts)
        notes.append("coef and std err are conventional; the p-values and intervals are robust.")
        notes += reporting.dropped_notes(whole) + report.unit_notes(whole)
        frame, effects, windows = self.summary_frame(alpha), [], []
        mixed = frame.iloc[2::3].assign(
            coef=frame.coef.to_numpy()[::3], se=frame.se.to_numpy()[::3]
        )
        for (label, part), shown, p in zip(
            self.items(), shared_digits(mixed), mixed.pvalue, strict=True
        ):
            effects.append([str(label), *shown[:2], pvalue(p), *shown[2:]])
            widths = (", ".join(map(number, pd.Series(bw))) for bw in (part.bw, part.bw_bias))
            windows.append([str(label), *map(str, [part.nobs, *part.sides.nobs_used]), *widths])
        tables = [
            top,
            Table([self._name, "rows", "used left", "used right", "bw", "bw_bias"], windows),
            Table([self._name, "coef", "std err", "P>|z|", *interval_headers(alpha)], effects),
        ]
        return Report("Regression Discontinuity Results by Group", tables, notes + cautions)
