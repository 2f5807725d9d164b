"""Read the parametric models that a fit is tested against."""

from typing import Any, NamedTuple

import numpy as np
from statsmodels.discrete import discrete_model as discrete
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import WLS

from .._typing import Floats
from ..smoothing.regressors import Regressors
from .dataset import Dataset

_SAME = 1e-6  # a response that was held as float32 still counts as the same
_STRAY_MASS = 1e-6  # so little beyond a period changes no test
_LOG_LINEAR = ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson")


class Parametric(NamedTuple):
    """A parametric fit, as the least squares that it amounts to near its solution."""

    regressors: Regressors
    fitted: Floats
    residuals: Floats
    weights: Floats | None


def family_of(results: Any) -> families.Family | None:
    """Return the family that gives a model's mean; None for least squares."""
    model: Any = getattr(results, "model", None)
    if isinstance(model, GLM):
        return model.family
    if isinstance(model, discrete.Logit | discrete.Probit):
        return families.Binomial(model.link)
    if type(model).__name__ in _LOG_LINEAR and isinstance(model, discrete.CountModel):
        return families.Poisson()
    if isinstance(model, WLS):
        return None
    raise TypeError(
        "Pass the fitted results of OLS, WLS, a GLM, or a logit, probit or count model, as in "
        "smf.ols('y ~ x', data).fit()."
    )


def read_parametric(
    results: Any, dataset: Dataset, y: Floats, family: families.Family | None
) -> Parametric:
    """Return a parametric fit to the same response."""
    model, rows = results.model, np.arange(len(results.model.endog))
    if rows.size == dataset.source_size:
        rows = dataset.align(rows, "The parametric fit")
    if rows.size != y.size or not np.allclose(model.endog[rows], y, rtol=_SAME, atol=0):
        raise ValueError(
            f"The parametric fit must have the same response and rows: it has {len(model.endog)} "
            f"rows, and this fit has {y.size}."
        )
    regressors = np.asarray(model.exog, dtype=float)[rows].T
    # Centring changes no span that holds a constant, and keeps the columns well conditioned.
    if model.k_constant:
        regressors = np.vstack([np.ones(y.size), regressors - regressors[:, :1]])
    fitted = np.asarray(results.predict(), dtype=float)[rows]
    if family is None:
        return Parametric(Regressors(regressors), fitted, model.endog[rows] - fitted, None)
    rates, weights = family.link.deriv(fitted), family.weights(fitted).clip(1e-100)
    if isinstance(model, GLM):
        weights *= model.n_trials[rows]
    return Parametric(Regressors(regressors), fitted, (y - fitted) * rates, weights)


def _quantiles(distribution: object, probabilities: Floats) -> Floats:
    inverse = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
    if inverse is None:
        raise TypeError("Pass a continuous scipy distribution, such as scipy.stats.norm(0, 1).")
    return np.asarray(inverse(probabilities), dtype=float)


def read_period_start(distribution: object, period: float) -> float:
    """Return where the period begins that holds a distribution's mass."""
    low, high = _quantiles(distribution, np.array([_STRAY_MASS, 1 - _STRAY_MASS]))
    if not high - low <= period:
        raise ValueError(
            f"The distribution must lie within one period of {period:g}, but it runs from "
            f"{low:.4g} to {high:.4g}."
        )
    return 0.0 if low >= 0 and high <= period else float(low + high - period) / 2


def read_quantiles(distribution: object, count: int) -> tuple[Floats, Floats]:
    """Return edges that cut a continuous distribution into equal parts, and the parts' shares."""
    edges = _quantiles(distribution, np.arange(1, count) / count)
    if not (np.isfinite(edges).all() and np.all(np.diff(edges) > 0)):
        raise ValueError("The distribution must be continuous, with valid parameters.")
    return edges, np.full(count, 1 / count)
