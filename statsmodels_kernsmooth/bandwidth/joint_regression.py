"""Bandwidth selectors for a local polynomial in several variables."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._typing import Floats
from ..engine import Cloud
from ..estimators.joint_curve import JointWindow
from ..estimators.joint_sample import JointSample
from ..estimators.local_polynomial import LocalFit
from ..kernels import Kernel
from .joint_search import JointSearch
from .regression_scores import aicc_penalty
from .search import Selection

JOINT_REGRESSION_SELECTORS = ("aic", "cv_ls")


class JointRegressionSelector:
    """The selectors for one sample, kernel and degree."""

    def __init__(self, sample: JointSample, kernel: Kernel, degree: int) -> None:
        self.kernel, self.degree = kernel, degree
        self.search = JointSearch(sample, kernel, is_density=False)
        # Far below the variance of y, errors are rounding and say nothing about the bandwidth.
        self.floor = 1e-20 * sample.variance(sample.centred_y) + 1e-300

    def _fit(self, sample: JointSample, bandwidths: Floats) -> LocalFit:
        fit = LocalFit(sample, JointWindow(self.kernel, bandwidths, sample.factors), self.degree)
        fit.rows = Cloud(sample.axis, fit.rows.columns, rough=not sample.axis.is_small)
        return fit

    def _log_mean_square(self, sample: JointSample, errors: Floats) -> float:
        """Return the log mean squared error; the mean of y predicts a row with no neighbours."""
        if np.isnan(errors).any():
            errors = np.where(
                np.isnan(errors), sample.centred_y - sample.mean(sample.centred_y), errors
            )
        return math.log(sample.mean(errors**2) + self.floor)

    def _aicc(self, sample: JointSample) -> Callable[[Floats], float]:
        def score(bandwidths: Floats) -> float:
            fit = self._fit(sample, bandwidths)
            penalty = aicc_penalty(sample.mean(fit.leverage), sample.effective_size)
            return self._log_mean_square(sample, fit.residuals) + penalty

        return score

    def _cross_validation(self, sample: JointSample) -> Callable[[Floats], float]:
        if sample.dependence is None:
            return lambda widths: self._log_mean_square(
                sample, self._fit(sample, widths).leave_one_out_errors
            )
        folds = [sample.dependence.folds == fold for fold in np.unique(sample.dependence.folds)]
        others = [sample.subset(~fold) for fold in folds]

        def score(bandwidths: Floats) -> float:
            errors = sample.centred_y + sample.y_centre
            for fold, rows in zip(folds, others, strict=True):
                errors[fold] -= self._fit(rows, bandwidths).curve()(sample.x[fold])
            return self._log_mean_square(sample, errors)

        return score

    def aic(self) -> Selection:
        """Minimise the corrected AIC of Hurvich, Simonoff and Tsai (1998)."""
        return self.search.minimise(self._aicc, "AICc")

    def cv_ls(self) -> Selection:
        """Minimise the mean squared error of predicting each row, or cluster, from the others."""
        found = self.search.minimise(self._cross_validation, "cross-validated mean squared error")
        return replace(
            found, scores=np.vstack([found.scores[:-1], np.exp(found.scores[-1].clip(max=700))])
        )
