"""What a worker adds up before a regression's fit is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from ..._typing import Floats
from ...base.partitioned.fit import Digester
from ...base.partitioned.sums import FOLD, Blocks, Sums, plain_block
from ...inputs.dataset import LINEAR_COLUMN, Dataset
from ...inputs.design import EXPOSURE, FAILURES, OFFSET
from ...inputs.families import Family, offset_of
from ...inputs.recipe import CLUSTER
from ...smoothing.dependence import MOST_FOLDS
from ...smoothing.digest import Block
from ...smoothing.regressors import Regressors
from ...smoothing.sample import product
from ..likelihood.scores import SATURATED, saturated_deviances


def mass_of(block: Block) -> Floats:
    """Return the weights times the counts."""
    mass = product(block.get("weights"), block.get("counts"))
    return np.ones(block["x"].size) if mass is None else mass


@dataclass(frozen=True, eq=False)
class RegressionDigester(Digester):
    """Digests the response and any linear columns.

    Attributes
    ----------
    centres, coefs : ndarray
        The digest's y is the response less these coefficients times the columns about these
        centres. Its scatter is then nearly that of the errors.
    family : Family or None
        Trials or exposures become the digest's weights, and its y is then a rate.
    """

    centres: Floats | None = None
    coefs: Floats | None = None
    family: Family | None = None

    @property
    def _names(self) -> list[str]:
        return [f"{LINEAR_COLUMN}{k}" for k in range(0 if self.coefs is None else self.coefs.size)]

    @override
    def block(self, rows: Dataset) -> Block:
        block, values = plain_block(rows), rows.values
        if CLUSTER in values:
            block[FOLD] = values[CLUSTER] % MOST_FOLDS
        if self.coefs is not None and self.centres is not None:
            columns = rows.design.linear_terms(values)(values).dense() - self.centres[:, None]
            block |= dict(zip(self._names, columns, strict=True))
            block["y"] = block["y"] - self.coefs @ columns
        if (offset := offset_of(values)) is not None:
            block["weights"] = np.exp(offset)
        if FAILURES in values:
            block["weights"] = block["y"] + values[FAILURES]
        if offset is not None or FAILURES in values:
            block["y"] = block["y"] / block["weights"]
        if self.family:
            block[SATURATED] = saturated_deviances(self.family, block["y"])
        return block

    def linear_columns(self, block: Block) -> Floats:
        """Return a row for each linear column."""
        return np.reshape([block[name] for name in self._names], (-1, block["x"].size))

    def _products(self, block: Block) -> Floats:
        assert self.units is not None
        columns = np.array([*map(block.get, self._names), block["y"] - self.units.centre])
        return Regressors(columns).gram(product(block.get("weights"), block.get("counts")))

    def add_products(self, block: Block, totals: dict[str, Floats]) -> None:
        """Add up the products of any linear columns and y."""
        if self._names:
            totals["products"] = totals.get("products", 0) + self._products(block)

    @override
    def blocks(self, rows: Dataset, totals: dict[str, Floats]) -> Blocks:
        for block, is_kept in super().blocks(rows, totals):
            self.add_products(block, totals)
            yield block, is_kept

    @override
    def totals(self, sums: Sums, points: Block) -> dict[str, Floats]:
        if self.coefs is None:
            return {}
        hidden = (sums.totals["products"] - self._products(points)) / mass_of(points).sum()
        restored = np.eye(len(hidden))
        restored[-1, :-1] = self.coefs
        return {"hidden": restored @ hidden @ restored.T}

    @override
    def values(self, examples: Dataset, points: Block) -> dict[str, Floats]:
        size, known = points["x"].size, examples.values
        if self.coefs is not None and self.centres is not None:
            points["y"] = points["y"] + self.coefs @ self.linear_columns(points)
            points |= {n: points[n] + c for n, c in zip(self._names, self.centres, strict=True)}
        # Nodes hold the means of the linear columns, and no values of the inputs behind those.
        values = {k: np.repeat(known[k][:1], size, axis=0) for k in examples.design.linear_keys}
        if known.keys() & {OFFSET, EXPOSURE, FAILURES}:
            sizes = points.pop("weights")
            points["y"] = points["y"] * sizes
            if FAILURES in known:
                values[FAILURES] = sizes - points["y"]
            else:
                points["gain"] = sizes
                values[OFFSET] = np.log(sizes) * (EXPOSURE not in known)
                values |= {EXPOSURE: sizes} if EXPOSURE in known else {}
        values |= super().values(examples, points)
        return {key: values[key] for key in examples.design.inputs}
