"""Named estimates with a covariance matrix, and statsmodels' tests on them."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import LikelihoodModelResults, Model
from statsmodels.stats.contrast import ContrastResults

from .._caching import cached_property
from .._typing import Floats
from ..inference.estimates import Estimates
from ..inputs.options import check_probability
from ..tables import Report, ReportSummary, Table, numbers, pvalue

Vector: TypeAlias = pd.Series | Floats
Matrix: TypeAlias = pd.DataFrame | Floats
# A matrix, a formula such as "s(x) = 1", or a matrix and its right-hand side.
Restrictions: TypeAlias = ArrayLike | str | tuple[ArrayLike, ArrayLike]
# What statsmodels calls each kind of marginal effect.
_HEADINGS = {"dydx": "dy/dx", "eyex": "d(lny)/d(lnx)", "dyex": "dy/d(lnx)", "eydx": "d(lny)/dx"}


class Parameters:
    """Statistics from `_estimates`: plain names, values, covariance and degrees of freedom."""

    _estimates: Estimates

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals of the estimates use Student's t, and not the normal."""
        return self._estimates.use_t

    def _labelled(self, values: ArrayLike) -> Vector:
        return pd.Series(np.array(values), index=self._estimates.names)

    @cached_property
    def _statistics(self) -> LikelihoodModelResults:
        """The statsmodels object that does the arithmetic."""
        found = self._estimates
        names = SimpleNamespace(param_names=found.names, cov_names=found.names)
        model = SimpleNamespace(data=names, exog_names=found.names)
        statistics = LikelihoodModelResults(model, found.values, found.covariance, use_t=self.use_t)
        statistics.df_resid = found.df
        return statistics

    @property
    def params(self) -> Vector:
        """The estimates."""
        return self._labelled(self._estimates.values)

    @property
    def bse(self) -> Vector:
        """Their standard errors."""
        return self._labelled(self._statistics.bse)

    @property
    def tvalues(self) -> Vector:
        """The estimates over their standard errors."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse

    @property
    def pvalues(self) -> Vector:
        """Two-sided p-values for the null of zero."""
        return self._labelled(self._statistics.pvalues)

    def _frame(self, values: ArrayLike, columns: list[str] | None = None) -> Matrix:
        return pd.DataFrame(values, index=self._estimates.names, columns=columns, copy=True)

    def conf_int(self, alpha: float = 0.05) -> Matrix:
        """Return lower and upper limits, in columns 0 and 1.

        Parameters
        ----------
        alpha : float
            The limits hold with probability ``1 - alpha``.
        """
        return self._frame(self._statistics.conf_int(check_probability(alpha, "alpha")))

    def cov_params(self, *args: object, **kwargs: object) -> Matrix:
        """Return the covariance matrix; options are those of statsmodels."""
        covariance = self._statistics.cov_params(*args, **kwargs)
        return covariance if args or kwargs else self._frame(covariance, self._estimates.names)

    def t_test(self, r_matrix: Restrictions, *args: object, **kwargs: object) -> ContrastResults:
        """Test linear restrictions one at a time, as statsmodels does.

        Parameters
        ----------
        r_matrix : array_like, str or tuple
            The restrictions, as in ``"s(x) = 1"``.

        Returns
        -------
        ContrastResults
        """
        return self._statistics.t_test(r_matrix, *args, **kwargs)

    def wald_test(self, r_matrix: Restrictions, *args: object, **kwargs: object) -> ContrastResults:
        """Test linear restrictions jointly; the arguments are those of `t_test`."""
        return self._statistics.wald_test(r_matrix, *args, **{"scalar": True, **kwargs})

    def f_test(self, r_matrix: Restrictions, *args: object, **kwargs: object) -> ContrastResults:
        """Test linear restrictions jointly by an F statistic; see `t_test`."""
        return self.wald_test(r_matrix, *args, **{"use_f": True, **kwargs})

    def _table(self, heading: str, estimate: str, alpha: float) -> Table:
        rows, limits = [], np.asarray(self.conf_int(alpha))
        columns = map(np.asarray, (self.params, self.bse, self.tvalues, self.pvalues))
        for name, value, se, t, p, pair in zip(
            self._estimates.names, *columns, limits, strict=True
        ):
            shown = numbers([value, se, *pair], se)
            score = f"{t:.1e}" if abs(t) > 1e6 else f"{t:.3f}"
            rows.append([name, *shown[:2], score, pvalue(p), *shown[2:]])
        headers = [heading, estimate, "std err", self._score, f"P>|{self._score}|"]
        return Table([*headers, *interval_headers(alpha)], rows)

    @property
    def _score(self) -> str:
        return "t" if self.use_t else "z"


class ModelParameters(Parameters):
    """A model's own parameters, which are plain arrays if its data was."""

    model: Model

    def _labelled(self, values: ArrayLike) -> Vector:
        self.model.data.param_names = self._estimates.names  # where summary_col looks
        return super()._labelled(values) if self._estimates.is_labelled else np.array(values)

    def _frame(self, values: ArrayLike, columns: list[str] | None = None) -> Matrix:
        return super()._frame(values, columns) if self._estimates.is_labelled else np.array(values)


def interval_headers(alpha: float) -> list[str]:
    """Return the headers of an interval's two columns."""
    return [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


class MarginalEffects(Parameters):
    """Derivatives of continuous variables and contrasts between levels.

    Attributes
    ----------
    margeff, margeff_se : Series
        The effects and their standard errors; also `params` and `bse`.
    """

    def __init__(
        self,
        estimates: Estimates,
        method: str,
        response: str,
        nobs: int,
        header: Table,
        notes: list[str],
    ) -> None:
        self._heading, self.nobs = _HEADINGS[method], nobs
        # What summary_col asks of a model.
        names = SimpleNamespace(param_names=estimates.names)
        self.model = SimpleNamespace(endog_names=response, exog_names=estimates.names, data=names)
        self._estimates, self._header, self._notes = estimates, header, notes

    @property
    def margeff(self) -> pd.Series:
        """The effects."""
        return self.params

    @property
    def margeff_se(self) -> pd.Series:
        """Their standard errors."""
        return self.bse

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the effects, a row each, with statsmodels' column names.

        Parameters
        ----------
        alpha : float
            The limits hold with probability ``1 - alpha``.
        """
        names = [
            self._heading,
            "Std. Err.",
            self._score,
            f"Pr(>|{self._score}|)",
            "Conf. Int. Low",
            "Conf. Int. Hi.",
        ]
        columns = [self.params, self.bse, self.tvalues, self.pvalues, self.conf_int(alpha)]
        return self._frame(np.column_stack(columns), names)

    def summary(self, alpha: float = 0.05) -> ReportSummary:
        """Summarise the effects, as text, HTML, LaTeX or CSV.

        Parameters
        ----------
        alpha : float
            The limits hold with probability ``1 - alpha``.
        """
        return ReportSummary(
            Report(
                "Marginal Effects",
                [self._header, self._table("", self._heading, alpha)],
                self._notes,
            )
        )

    def _repr_html_(self) -> str:
        return self.summary().as_html()
