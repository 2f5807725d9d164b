"""The local quantile regression model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from ..base.fitting import Bandwidth, Shares
from ..base.grouped_results import GroupedResults
from ..inputs.options import check_probability, lists_keywords
from ..inputs.period import Period
from ..inputs.reading import RowOptions
from ..inputs.types import Exog
from ..kernels import Kernel
from ..regression.model import LocalModel
from ..saving import SavedFit
from .estimation import QuantileEstimation
from .fan import QuantileFan
from .results import LocalQuantileResults

# Each level is a fit of its own, and every prediction needs them all.
MOST_LEVELS = 99


class LocalQuantile(LocalModel[LocalQuantileResults]):
    r"""Local polynomial quantile regression, alone, with linear terms, or in an additive model.

    Parameters
    ----------
    endog, exog, degree, kernel, weights, freq_weights, missing, by, breaks, period
        As for `LocalPolynomial`.

    Notes
    -----
    The fit at :math:`x` is the intercept of the polynomial in :math:`X_i - x` that minimises
    :math:`\sum_i w_i K((X_i - x) / h) \rho_i(r_i)`. The loss
    :math:`\rho_i(r) = q r + b_i \log(1 + e^{-r / b_i})` is the check loss, smoothed over a small
    part :math:`b_i` of the spread of y near :math:`X_i`.

    References
    ----------
    Yu, K. and Jones, M. C. (1998). Local linear quantile regression. *JASA* 93, 228-237.

    Examples
    --------
    >>> engel = sm.datasets.engel.load_pandas().data
    >>> fits = smk.LocalQuantile(engel.foodexp, engel.income).fit(q=[0.1, 0.9])
    >>> fits[0.1].predict(1000) < fits[0.9].predict(1000)
    True
    """

    public_name = "LocalQuantile"
    _estimation_class = QuantileEstimation
    _results_class = LocalQuantileResults

    @lists_keywords
    def __init__(
        self,
        endog: ArrayLike,
        exog: Exog,
        degree: int | str = 1,
        *,
        kernel: str | Kernel = "gaussian",
        weights: ArrayLike | None = None,
        freq_weights: ArrayLike | None = None,
        missing: str = "drop",
        by: ArrayLike | None = None,
        breaks: ArrayLike | None = None,
        period: Period = None,
    ) -> None:
        rows = RowOptions(weights, freq_weights, by, missing)
        self._from_arrays(endog, exog, rows, period, degree=degree, kernel=kernel, breaks=breaks)

    @lists_keywords
    def fit(
        self,
        q: float | Sequence[float] = 0.5,
        *,
        bw: Bandwidth | QuantileFan = None,
        span: Shares = None,
        adaptive: bool | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        algorithm: str = "auto",
        use_t: bool | None = None,
    ) -> LocalQuantileResults | GroupedResults[LocalQuantileResults] | QuantileFan:
        """Fit the model.

        Parameters
        ----------
        q : float or sequence of float
            The level of the quantile. The curves of several levels never cross.
        bw, span, adaptive, cov_type, cov_kwds, algorithm, use_t
            As for `LocalPolynomial.fit`. By default each level gets windows of its own.

        Returns
        -------
        LocalQuantileResults or GroupedResults
            For a sequence, a `QuantileFan` that maps each level to those.
        """
        levels = sorted(check_probability(level, "q") for level in np.ravel(q).tolist())
        if not 0 < len(set(levels)) == len(levels) <= MOST_LEVELS:
            raise ValueError(f"q must hold from 1 to {MOST_LEVELS} different levels, not {q!r}.")
        options = self._options(cov_type, algorithm, adaptive, 0, use_t)
        fits = {
            level: self._fit(
                cast(Bandwidth, bw[level]) if isinstance(bw, QuantileFan) else bw,
                replace(options, q=level),
                cov_kwds,
                span,
            )
            for level in levels
        }
        return QuantileFan(fits) if np.ndim(q) else fits[levels[0]]

    @classmethod
    @override
    def _from_saved(  # type: ignore[override]
        cls, saved: SavedFit
    ) -> LocalQuantileResults | GroupedResults | QuantileFan:
        if saved.options.q is not None:
            return super()._from_saved(saved)
        fits = {part.options.q: cls._from_saved(part) for part in saved.parts}
        return QuantileFan(fits, saved.report)  # type: ignore[arg-type]
