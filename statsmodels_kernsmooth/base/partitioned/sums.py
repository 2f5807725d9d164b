"""What one read adds up over a group's rows. Those of parts merge into that of the whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from ..._typing import Floats, Mask
from ...engine import rows_by_level
from ...inputs.dataset import Dataset
from ...smoothing.dependence import MOST_FOLDS
from ...smoothing.digest import Block, Digest, RunningDigest, Units, join, take

# The name, in a block, of each row's fold.
FOLD = "fold"
# Blocks of rows, each with any mask of those that are to stay as they are.
Blocks = Iterator[tuple[Block, Mask | None]]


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
    totals: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, blocks: Blocks, units: Units, breaks: Sequence[float]) -> Sums:
        """Digest some rows."""
        running = defaultdict[int, RunningDigest](lambda: RunningDigest(units))
        kept: dict[int, list[Block]] = {}
        for block, is_kept in blocks:
            for stratum, rows, keeps in _strata(block, breaks, is_kept):
                if keeps is not None and keeps.any():
                    kept.setdefault(stratum, []).append(take(rows, np.flatnonzero(keeps)))
                    rows = take(rows, np.flatnonzero(~keeps))
                running[stratum].add(rows)
        return cls({stratum: running.pop(stratum).digest() for stratum in sorted(running)}, kept)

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
    strata = np.asarray(block.pop(FOLD, 0), dtype=np.intp)
    for cut in breaks:
        strata = strata + MOST_FOLDS * (block["x"] >= cut)
    order, starts = rows_by_level(strata, MOST_FOLDS * (len(breaks) + 1))
    for stratum in np.flatnonzero(np.diff(starts)).tolist():
        rows = order[starts[stratum] : starts[stratum + 1]]
        yield stratum, take(block, rows), None if is_kept is None else is_kept[rows]
