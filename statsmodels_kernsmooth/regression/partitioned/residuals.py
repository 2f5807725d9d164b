"""What a worker adds up once the fit is known, and with it each row's residual."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from ..._typing import Floats, Mask
from ...base.curve_estimation import Direction
from ...base.partitioned.sums import Blocks, Sums, plain_block
from ...engine import Basis
from ...inputs.dataset import Dataset
from ...inputs.recipe import CLUSTER
from ...smoothing.condensed_sample import CROSS, squares_name
from ...smoothing.digest import Block
from ..additive import ISOLATED_LEVERAGE
from ..estimation import RegressionEstimation
from ..residuals import leverage_power, pooling_leverage
from .clusters import ClusterPlan
from .digesters import RegressionDigester, mass_of

# Rows stay as they are from this share of the leverage at which their variances are pooled, so
# that their neighbours mostly do too.
_KEPT_SHARE = 0.5


def kept_leverage(estimation: RegressionEstimation) -> float:
    """Return the unit leverage from which limits need real rows, to pool and to see their skew."""
    return _KEPT_SHARE * pooling_leverage(estimation.fit.sample)


@dataclass(frozen=True, eq=False)
class RowFit:
    """A fit in the little that a worker needs of it.

    Attributes
    ----------
    curves : ndarray
        Coefficients of the basis for the fit at the linear columns' means, for its unit leverage,
        and for its smooth of each centred linear column.
    inverse_gram : ndarray
        That of what those smooths leave of the columns.
    scale : float
        What turns the rows' weights into the estimation's, which average one.
    """

    basis: Basis
    curves: Floats
    inverse_gram: Floats
    scale: float
    cov_type: str
    kept_leverage: float

    @classmethod
    def of(cls, estimation: RegressionEstimation, basis: Basis) -> RowFit:
        """Take the curves from their values at the nodes."""
        data, sample, fit = estimation.dataset, estimation.samples[0], estimation.fit
        level = estimation.evaluate({estimation.key(Direction()): sample.x}, 0, Direction())
        values, inverse = [level, fit.smooths[0].unit_leverage], np.empty((0, 0))
        if not fit.linear.is_empty:
            values += [*(fit.linear.columns.dense() - fit.linear.instruments.dense())]
            inverse = fit.linear.inverse_gram
        assert data.counts is not None
        curves = np.array(values) @ basis.fitting(sample.x, data.counts)
        scale = 1.0 if data.weights is None else sample.nobs / float(data.weights @ data.counts)
        cov_type = estimation.options.cov_type
        return cls(basis, curves, inverse, scale, cov_type, kept_leverage(estimation))


class _Fitted(NamedTuple):
    """Some rows' residuals and unit leverages, and what the smooth leaves of their columns."""

    errors: Floats
    unit_leverage: Floats
    instruments: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class ResidualDigester(RegressionDigester):
    """Adds up any clusters and, if it `digests`, each row's variance; sparse rows then stay."""

    fit: RowFit
    digests: bool
    plan: ClusterPlan | None = None

    @override
    def pieces(self, rows: Dataset) -> Iterable[Dataset]:
        if self.plan is None or not self.plan.is_folded:
            return super().pieces(rows)
        return map(rows.piece, self.plan.runs(rows.values[CLUSTER]))

    def _add_variances(
        self, block: Block, totals: dict[str, Floats], rows: _Fitted, influence: Floats
    ) -> Mask:
        """Add the rows' variances to a block and to the totals; return the rows to keep."""
        fit, weights = self.fit, block.get("weights", 1.0) * self.fit.scale
        own = np.einsum("ij,ij->j", influence, rows.instruments)
        leverage, power = (rows.unit_leverage + own) * weights, leverage_power(fit.cov_type)
        block[squares_name(power)] = variances = rows.errors**2 / (1 - leverage).clip(1e-8) ** power
        if fit.cov_type == "nonrobust":
            variances = np.ones(variances.size)
        block |= {f"{CROSS}{k}": row * variances for k, row in enumerate(influence)}
        squared = mass_of(block) * fit.scale * weights * variances
        totals["coefficients"] = totals.get("coefficients", 0) + (influence * squared) @ influence.T
        return (rows.unit_leverage > fit.kept_leverage) | (leverage > ISOLATED_LEVERAGE / 2)

    @override
    def blocks(self, rows: Dataset, totals: dict[str, Floats]) -> Blocks:
        fit = self.fit
        totals |= self.plan.zeros() if self.plan else {}
        for piece in self.pieces(rows):
            block = self.block(piece)
            curves, centred = fit.basis.evaluate(fit.curves, block["x"]), self.linear_columns(block)
            fitted = _Fitted(block["y"] - curves[0], curves[1], centred - curves[2:])
            influence = fit.inverse_gram @ fitted.instruments
            if self.plan:
                scores, mass = (fit.scale * mass_of(b) for b in (block, plain_block(piece)))
                scores *= fitted.errors
                codes = piece.values[CLUSTER].astype(np.intp)
                self.plan.add(totals, block["x"], codes, scores, mass, influence, centred)
            if self.digests:
                self.add_products(block, totals)
                yield block, self._add_variances(block, totals, fitted, influence)

    @override
    def totals(self, sums: Sums, points: Block) -> dict[str, Floats]:
        found = super().totals(sums, points)
        return found and found | {"coefficients": sums.totals["coefficients"]}
