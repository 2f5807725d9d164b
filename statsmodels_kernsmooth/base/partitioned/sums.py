"""What one read adds up over a group's rows. Those of parts merge into that of the whole."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import cast

import numpy as np
from scipy import sparse

from ..._typing import Floats, Mask
from ...inputs.dataset import Dataset
from ...smoothing.dependence import MOST_FOLDS
from ...smoothing.digest import Block, Digest, Units, join, take

# The name, in a block, of each row's fold.
FOLD = "fold"


def plain_block(rows: Dataset) -> Block:
    """Return the smooth's variable, or a column for each, the response and the weights."""
    keys = rows.design.smooths[0].keys
    columns = {
        "x": rows.values[keys[0]] if len(keys) == 1 else rows.matrix(keys),
        "y": rows.values.get(str(rows.design.response)),
        "weights": rows.weights,
        "counts": rows.counts,
    }
    return {name: column for name, column in columns.items() if column is not None}


@dataclass(frozen=True, eq=False)
class Sums:
    """A digest for each side of the breaks and each fold, so that no node mixes those.

    Attributes
    ----------
    kept : dict
        For each stratum, blocks of rows that stay as they are.
    totals : dict
        Any other sums over the rows, by name.
    """

    digests: dict[int, Digest]
    kept: dict[int, list[Block]]
    totals: dict[str, Floats | sparse.csr_array] = field(default_factory=dict)

    @classmethod
    def of(
        cls, block: Block, units: Units, breaks: Sequence[float], is_kept: Mask | None = None
    ) -> Sums:
        """Digest some rows."""
        digests, kept = {}, {}
        for stratum, rows, keeps in _strata(block, breaks, is_kept):
            if keeps is not None and keeps.any():
                kept[stratum] = [take(rows, np.flatnonzero(keeps))]
                rows = take(rows, np.flatnonzero(~keeps))
            digests[stratum] = Digest.of(rows, units)
        return cls(digests, kept)

    @classmethod
    def merge(cls, parts: Sequence[Sums | None]) -> Sums | None:
        """Return the sums over all the parts' rows."""
        known = [part for part in parts if part]
        if len(known) < 2:
            return next(iter(known), None)
        strata = sorted({stratum for part in known for stratum in part.digests})
        return cls(
            {k: Digest.merge([p.digests[k] for p in known if k in p.digests]) for k in strata},
            {k: [block for part in known for block in part.kept.get(k, ())] for k in strata},
            {name: reduce(add, (part.totals[name] for part in known)) for name in known[0].totals},
        )

    @classmethod
    def total(cls, parts: Iterable[Sums]) -> Sums:
        """Do as `merge` does, holding few parts at once."""
        return reduce(lambda *pair: cast("Sums", cls.merge(pair)), parts)

    def points(self, breaks: Sequence[float]) -> Block:
        """Return all nodes and rows, each with its fold."""
        edges, blocks = np.array([-np.inf, *breaks, np.inf]), []
        for stratum, digest in self.digests.items():
            block, (side, fold) = (
                digest.points(self.kept.get(stratum, ())),
                divmod(stratum, MOST_FOLDS),
            )
            # Rounding must not move the node of rows that lie on a break across it.
            x = block["x"].clip(edges[side], np.nextafter(edges[side + 1], -np.inf))
            blocks.append(block | {"x": x, FOLD: np.full(x.size, float(fold))})
        return join(blocks)


def _strata(
    block: Block, breaks: Sequence[float], is_kept: Mask | None
) -> Iterator[tuple[int, Block, Mask | None]]:
    if not breaks and FOLD not in block:
        yield 0, block, is_kept
        return
    block = dict(block)
    strata = np.searchsorted(breaks, block["x"], side="right") * MOST_FOLDS
    strata += np.asarray(block.pop(FOLD, 0), dtype=np.intp)
    for stratum in np.flatnonzero(np.bincount(strata)).tolist():
        rows = np.flatnonzero(strata == stratum)
        yield stratum, take(block, rows), None if is_kept is None else is_kept[rows]
