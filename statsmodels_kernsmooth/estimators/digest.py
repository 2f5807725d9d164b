"""Digests of rows that do not fit in memory. Those of parts merge into that of the whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Indices
from ..engine import Axis, CellTable, Column, gauss_points, lazy_product, tabulate

# Columns by name: "x", and any of "y", "weights" and "counts".
Block = dict[str, Floats]
MOST_POINTS = 2**24


def take(block: Block, rows: Indices) -> Block:
    """Return some rows."""
    return {name: column[rows] for name, column in block.items()}


def join(blocks: Sequence[Block]) -> Block:
    """Return the rows of all blocks."""
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


@dataclass(frozen=True, eq=False)
class Preview:
    """A random sample of at most `size` rows, with the two that hold the least and greatest x.

    Each row has a random rank, and the lowest ranks stay, so parts count by their `n_rows`.
    """

    rows: Block
    ranks: Floats
    size: int
    n_rows: int

    @classmethod
    def of(cls, block: Block, size: int, seed: int) -> Preview:
        """Sample one part's rows."""
        x, rng = block["x"], np.random.default_rng(seed)
        chosen = rng.choice(x.size, min(size, x.size), replace=False)
        extremes = np.setdiff1d([x.argmin(), x.argmax()], chosen)
        ranks = np.append((np.arange(chosen.size) + rng.random()) / x.size, np.ones(extremes.size))
        return cls(take(block, np.append(chosen, extremes)), ranks, size, x.size)

    @classmethod
    def merge(cls, parts: Sequence[Preview]) -> Preview:
        """Return the preview of all the parts' rows."""
        rows, size = join([part.rows for part in parts]), parts[0].size
        ranks = np.concatenate([part.ranks for part in parts])
        lowest = np.argpartition(ranks, min(size, ranks.size) - 1)[:size]
        kept = np.union1d(lowest, [rows["x"].argmin(), rows["x"].argmax()])
        return cls(take(rows, kept), ranks[kept], size, sum(part.n_rows for part in parts))


@dataclass(frozen=True)
class Units:
    """The width of cells, and the typical y and weight that keep sums of powers accurate."""

    width: float
    centre: float
    weight: float

    @classmethod
    def typical_of(cls, block: Block, width: float) -> Units:
        """Take y and the weight from a sample of the rows."""
        centre = float(np.median(block.get("y", 0.0)))
        return cls(width, centre, float(np.max(block.get("weights", 1.0))))

    def columns(self, block: Block) -> dict[str, Column]:
        """Return the columns to add up, each named by what multiplies the counts; mass first."""
        factors = {"w": block.get("weights"), "y": block.get("y")}
        if "weights" in block:
            factors["w"] = block["weights"] / self.weight
        if self.centre:
            factors["y"] = block["y"] - self.centre
        powers_of_y = ["", "y", "yy"] if "y" in block else [""]
        names = [w + y for w in (["w", "ww"] if "weights" in block else [""]) for y in powers_of_y]
        names += ["", "www", "wwww"] if "weights" in block else []
        return {
            name: lazy_product(block.get("counts"), *(factors[letter] for letter in name))
            for name in names
        }


@dataclass(frozen=True, eq=False)
class Digest:
    """Moments in crowded cells, and the `loose` rows that lie in none."""

    units: Units
    table: CellTable
    loose: Block

    @classmethod
    def of(cls, block: Block, units: Units, earlier: Sequence[CellTable] = ()) -> Digest:
        """Digest one part's rows, on top of any earlier tables."""
        columns = list(units.columns(block).values())
        table, loose = tabulate(Axis(block["x"]), columns, units.width, earlier)
        if loose.size + 4 * table.cells.size > MOST_POINTS:
            raise ValueError(
                f"The rows spread over so many bandwidths that over {MOST_POINTS:,} points would "
                "have to stand in for them, which is the limit. Give a wider bw, or smooth the "
                "log of a long-tailed variable."
            )
        return cls(units, table, take(block, loose))

    @classmethod
    def merge(cls, parts: Sequence[Digest]) -> Digest:
        """Return the digest of all the parts' rows."""
        loose = join([part.loose for part in parts])
        return cls.of(loose, parts[0].units, [part.table for part in parts])

    def points(self) -> Block:
        """Return the loose rows and stand-ins for the rest, in the columns of `CondensedSample`."""
        stand_ins, size = self._stand_ins(), self.loose["x"].size
        plain = {name: np.full(size, float(name in _ONE_FOR_A_ROW)) for name in stand_ins}
        return join([stand_ins, plain | self.loose])

    def _stand_ins(self) -> Block:
        x, cells, weights = gauss_points(self.table)
        names = list(self.units.columns(self.loose))
        at_points = dict(zip(names, weights, strict=True))
        totals = dict(zip(names, self.table.moments[:, cells, 0], strict=True))
        w = names[0]
        mass, share = at_points[w], at_points[w] / totals[w]
        points = {"x": x, "counts": share * totals[""], "is_stand_in": np.ones(x.size)}
        if w:
            mean = totals["w"] / totals[""]
            points["weights"] = mean * self.units.weight
            points |= {
                f"uneven{power}": totals["w" * power] / (totals[""] * mean**power)
                for power in (2, 3, 4)
            }
        if "y" not in self.loose:
            return points
        # This y is the least-squares cubic of the cell, which leaves a positive scatter.
        y = at_points[w + "y"] / mass
        scatter = (totals[w + "yy"] - np.bincount(cells, mass * y * y)[cells]) / totals[w]
        is_rounding = scatter < 1e-13 * totals[w + "yy"] / totals[w]
        points |= {"y": y + self.units.centre, "scatter": np.where(is_rounding, 0, scatter)}
        if w:
            zeroth, first, second = (
                at_points[name] / (share * totals["ww"]).clip(1e-300)
                for name in ("ww", "wwy", "wwyy")
            )
            points |= {
                "heavy0": second - y * (2 * first - y * zeroth),
                "heavy1": first - y * zeroth,
                "heavy2": zeroth,
            }
        return points


_ONE_FOR_A_ROW = ("counts", "uneven2", "uneven3", "uneven4", "heavy2")
