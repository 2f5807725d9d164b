"""The results of a local likelihood."""

from __future__ import annotations

from typing import NoReturn, Self

import numpy as np
from typing_extensions import override

from ..._caching import cached_property
from ..._typing import Floats
from ...base.outputs import Band, Prediction
from ...inputs.families import with_offsets
from ...inputs.options import check_choice, lists_keywords
from ...inputs.types import ByPoint, ColumnOption, Exog, Seed
from ...tables import number
from ..results import LocalPolynomialResults
from . import plots
from .estimation import LikelihoodEstimation

# A summary warns of a Pearson dispersion above this, if the errors ignore it.
_OVERDISPERSED = 1.2


class LocalLikelihoodResults(LocalPolynomialResults):
    """The results of a regression with a family.

    Predictions and limits are on the response's scale, and `params` on the link's.

    Attributes
    ----------
    deviance, null_deviance : float
        Those of the fit, and of a constant with the offset. `rsquared` is the share explained.
    scale : float
        Pearson's estimate of the dispersion; one for a 0/1 response.
    resid_deviance, resid_pearson : Series or ndarray
    """

    _estimation: LikelihoodEstimation
    _kept = (*LocalPolynomialResults._kept, "deviance", "null_deviance")
    _panels = (plots.residuals, plots.calibration)
    _quantile_panels = (plots.normality,)

    def _on_scale(self, which: str) -> Self:
        if check_choice(which, ("mean", "linear"), "which") == "mean":
            return self
        return type(self)(self.model, self._estimation.linked)

    @lists_keywords
    @override
    def predict(
        self,
        exog: Exog | None = None,
        *,
        deriv: int = 0,
        which: str = "mean",
        offset: ColumnOption = None,
        exposure: ColumnOption = None,
    ) -> ByPoint:
        """Return the mean, or a derivative of it.

        Parameters
        ----------
        exog, deriv
            As for `LocalPolynomialResults.predict`. Only the link has derivatives beyond the first.
        which : {"mean", "linear"}
            The scale: the response's, or the link's.
        offset, exposure : number, array_like or str, optional
            Values, or the name of a column of `exog`. As in statsmodels' GLM, new points have by
            default no offset and an exposure of one, and the fitted rows have their own.

        Returns
        -------
        Series, ndarray or float
        """
        results, family = self._on_scale(which), self._estimation.family
        if results is self and deriv == 0 and all(v is None for v in (exog, offset, exposure)):
            return self.fittedvalues
        return results._predict(
            exog,
            deriv,
            lambda data: with_offsets(
                self._rows(data), data, family, offset=offset, exposure=exposure
            ),
        )

    @lists_keywords
    @override
    def get_prediction(
        self,
        exog: Exog | None = None,
        *,
        deriv: int = 0,
        term: str | None = None,
        which: str = "mean",
        offset: ColumnOption = None,
        exposure: ColumnOption = None,
    ) -> Prediction:
        """Return the mean, or a derivative, with intervals that are made on the link's scale.

        Parameters
        ----------
        exog, deriv, which, offset, exposure
            As for `predict`.
        term : str, optional
            As for `LocalPolynomialResults.get_prediction`.

        Returns
        -------
        Prediction
        """
        results, family = self._on_scale(which), self._estimation.family
        rows, *request = results._request(exog, deriv, term, default_grid=False)
        rows = with_offsets(rows, exog, family, offset=offset, exposure=exposure)
        return results._prediction(rows, *request)  # type: ignore[arg-type]

    @lists_keywords
    @override
    def conf_band(
        self,
        exog: Exog | None = None,
        *,
        alpha: float = 0.05,
        deriv: int = 0,
        method: str = "multiplier",
        reps: int | None = None,
        rng: Seed = None,
        term: str | None = None,
        wild_weights: str | None = None,
        which: str = "mean",
    ) -> Band:
        """Return a band that holds the whole curve, with no offset and an exposure of one.

        Parameters
        ----------
        exog, alpha, deriv, method, reps, rng, term, wild_weights
            As for `LocalPolynomialResults.conf_band`.
        which : {"mean", "linear"}
            The scale: the response's, or the link's.

        Returns
        -------
        Band
        """
        results = self._on_scale(which)
        request = results._request(exog, deriv, term, default_grid=True)
        return results._band(*request, alpha, method, reps, rng, wild_weights)

    @override
    def conditional_variance(self, exog: Exog | None = None) -> ByPoint:
        """Return the family's variance at the mean, times `scale`; with trials, that of one.

        Parameters
        ----------
        exog : frame, dict, array or number, optional
            As for `predict`.

        Returns
        -------
        Series, ndarray or float
        """
        rows, estimation = self._rows(exog), self._estimation
        mean = self._checked(estimation.evaluate(rows.values, 0, self._direction(None)))
        return rows.wrap(self.scale * estimation.family.built.variance(mean))

    def _by_row(self, residuals: Floats) -> ByPoint:
        weights = self._estimation.samples[0].weights
        rows = self._estimation.dataset.rows("Residuals")
        return rows.wrap(residuals if weights is None else residuals * np.sqrt(weights))

    @property
    def resid_deviance(self) -> ByPoint:
        """The root of each row's part of the deviance, with the sign of its residual."""
        return self._by_row(self._estimation.deviance_residuals)

    @property
    def resid_pearson(self) -> ByPoint:
        """Each residual over the standard deviation that the family gives it."""
        estimation = self._estimation
        return self._by_row(estimation.residuals / np.sqrt(estimation.variances(estimation.fitted)))

    @cached_property
    def deviance(self) -> float:
        """The deviance of the fit."""
        return self._estimation.reduced.mean_loss * self.nobs

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of a constant, with the offset."""
        return self._estimation.reduced.null_loss * self.nobs

    @cached_property
    @override
    def scale(self) -> float:
        """Pearson's estimate of the dispersion; one for a 0/1 response."""
        return float(self._estimation.reduced.dispersion)

    @property
    @override
    def llf(self) -> NoReturn:
        """Not available."""
        raise NotImplementedError("Each window has its own likelihood. Compare deviance or aicc.")

    @override
    def _facts(self) -> tuple[dict[str, str], dict[str, str]]:
        family = self._estimation.family
        method = {"Method": "Local likelihood", "Family": family.name, "Link": family.link}
        method |= {name.capitalize(): f"{value:g}" for name, value in family.options.items()}
        return method, {
            "Deviance": number(self.deviance),
            "Deviance explained": f"{self.rsquared:z.3f}",
            "Dispersion": number(self.scale),
        }

    @override
    def _captions(self) -> list[str]:
        return ["Coefficients are on the link's scale, and get_margeff() on the response's"]

    @override
    def _notes(self) -> list[str]:
        is_ignored = self.cov_type == "nonrobust" and self._estimation.is_counted
        if is_ignored and self.scale > _OVERDISPERSED:
            return ["The rows are overdispersed, which these errors ignore. Use the default."]
        return []
