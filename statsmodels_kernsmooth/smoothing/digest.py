"""Digests of many rows: moments in cells. Those of parts merge into that of the whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._typing import Floats, Indices
from ..engine import (
    Axis,
    CellTable,
    Column,
    RunningTable,
    crowded_edges,
    gauss_points,
    lazy_product,
    tabulate,
)
from .sample import Sample

# Columns by name: "x", and any of "y", "weights" and "counts". Of any other, a node holds the mean:
# under the squared weights if its name starts with `SQUARED`, and otherwise under the weights.
Block = dict[str, Floats]
MOST_POINTS = 2**24  # 128 MB for each column
SQUARED = "ww:"
_ROLES = ("x", "y", "weights", "counts")
_SAFE_WEIGHTS = 1e-20, 1e20  # whose fourth powers are far from under- or overflow
_ROUNDING = 1e-13  # a smaller scatter, beside the mean square, is left over from cancellation
_ONE_FOR_A_ROW = ("counts", "uneven2", "uneven3", "uneven4", "heavy2")
# What multiplies the counts in each column: those that need their moments, and those whose
# totals by cell are enough.
_UNWEIGHTED = ["", "y", "yy"], list[str]()
_WEIGHTED = ["w", "wy", "ww", "wwy", "wwyy"], ["", "wyy", "www", "wwww"]


def take(block: Block, rows: Indices) -> Block:
    """Return some rows."""
    return {name: column[rows] for name, column in block.items()}


def _others(block: Block) -> list[str]:
    return [name for name in block if name not in _ROLES]


def join(blocks: Sequence[Block]) -> Block:
    """Return the rows of all blocks."""
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def check_point_count(count: int) -> None:
    """Refuse to hold too many nodes and rows."""
    if count > MOST_POINTS:
        raise ValueError(
            f"The rows spread over so many bandwidths that over {MOST_POINTS:,} points would "
            "have to stand in for them, which is the limit. Give a wider bw, or smooth the "
            "log of a long-tailed variable."
        )


@dataclass(frozen=True, eq=False)
class Units:
    """The width of cells, and the typical y and weight that keep sums of powers accurate.

    The cells between `edges` will be crowded, so no part needs to keep its rows in them. The rows
    at each of the sorted values `piles` are added up on their own, so that their mass stays exact.
    """

    width: float
    centre: float = 0.0
    weight: float = 1.0
    edges: Floats | None = None
    piles: Floats | None = None

    @classmethod
    def of_values(cls, rows: Block) -> Units:
        """Take the typical y and weight from a sample of the rows, and lay out no cells."""
        centre = Sample(rows["x"], rows["y"]).y_centre if "y" in rows else 0.0
        weight = float(np.max(rows.get("weights", 1.0)))
        return cls(0.0, centre, 1.0 if _SAFE_WEIGHTS[0] < weight < _SAFE_WEIGHTS[1] else weight)

    @classmethod
    def judged_by(cls, rows: Block, n_rows: int, width: float, piles: Floats) -> Units:
        """Take all but the width and the piles from a sample of `n_rows` rows."""
        edges, known = crowded_edges(Axis(rows["x"]), n_rows, width), piles if piles.size else None
        return replace(cls.of_values(rows), width=width, edges=edges, piles=known)

    def columns(self, block: Block) -> tuple[dict[str, Column], int]:
        """Return the columns to add up, with the mass first, and how many need their moments."""
        factors = {"w": block.get("weights"), "y": block.get("y")}
        if self.weight != 1:
            factors["w"] = block["weights"] / self.weight
        if self.centre:
            factors["y"] = block["y"] - self.centre

        def named(names: list[str]) -> dict[str, Column]:
            return {
                name: lazy_product(block.get("counts"), *(factors[letter] for letter in name))
                for name in names
                if "y" in block or "y" not in name
            }

        shaped, totalled = map(named, _WEIGHTED if "weights" in block else _UNWEIGHTED)
        for name in _others(block):
            weights = [factors["w"]] * (2 if name.startswith(SQUARED) else 1)
            shaped[name] = lazy_product(block.get("counts"), *weights, block[name])
        return shaped | totalled, len(shaped)

    def points(
        self, x: Floats, cells: Indices, weights: Floats, moments: Floats, loose: Block
    ) -> Block:
        """Return what `gauss_points` gives for these moments, and the loose rows, as one block."""
        names = list(self.columns(loose)[0])
        at_points = dict(zip(names, weights, strict=False))  # the last need only their totals
        totals = dict(zip(names, moments[:, cells, 0], strict=True))
        w = names[0]
        mass, share = at_points[w], at_points[w] / totals[w]
        nodes = {"x": x, "counts": share * totals[""], "is_stand_in": np.ones(len(x))}
        if w:
            mean = totals["w"] / totals[""]
            nodes["weights"] = mean * self.weight
            for power in (2, 3, 4):
                nodes[f"uneven{power}"] = totals["w" * power] / (totals[""] * mean**power)
        total = (share * totals[2 * w]).clip(1e-300)
        for name in _others(loose):
            nodes[name] = at_points[name] / (total if name.startswith(SQUARED) else mass)
        if "y" in loose:
            # This y is the least-squares cubic of the cell.
            y, mean_square = at_points[w + "y"] / mass, totals[w + "yy"] / totals[w]
            if w:
                scatter = mean_square - np.bincount(cells, mass * y * y)[cells] / totals[w]
            else:  # the squares have a cubic too, which may dip below zero where rows are few
                scatter = at_points["yy"] / mass - y * y
            is_rounding = np.abs(scatter) < _ROUNDING * mean_square
            nodes |= {"y": y + self.centre, "scatter": np.where(is_rounding, 0, scatter)}
            if w:
                zeroth, first, second = (at_points[name] / total for name in ("ww", "wwy", "wwyy"))
                nodes["heavy0"] = second - y * (2 * first - y * zeroth)
                nodes["heavy1"], nodes["heavy2"] = first - y * zeroth, zeroth
        plain = {name: np.full(len(loose["x"]), float(name in _ONE_FOR_A_ROW)) for name in nodes}
        return join([nodes, plain | loose])


@dataclass(frozen=True, eq=False)
class Digest:
    """Moments in crowded cells, the `loose` rows that lie in none, and the digest of any piles."""

    units: Units
    table: CellTable
    loose: Block
    piled: Digest | None = None

    @classmethod
    def of(cls, block: Block, units: Units, earlier: Sequence[CellTable]) -> Digest:
        """Digest rows, on top of the tables of others."""
        columns = list(units.columns(block)[0].values())
        table, loose = tabulate(Axis(block["x"]), columns, units.width, earlier)
        check_point_count(loose.size + 4 * table.cells.size)
        return cls(units, table, take(block, loose))

    @classmethod
    def merge(cls, parts: Sequence[Digest]) -> Digest:
        """Return the digest of all the parts' rows."""
        loose = join([part.loose for part in parts])
        merged = cls.of(loose, parts[0].units, [part.table for part in parts])
        piled = [part.piled for part in parts if part.piled]
        return replace(merged, piled=cls.merge(piled)) if piled else merged

    def points(self, kept: Sequence[Block] = ()) -> Block:
        """Return the cells' Gauss nodes and the loose rows, as `CondensedSample` takes them.

        Rows that were `kept` from the digest follow.
        """
        lows, moments = self.table.cells * self.units.width, self.table.moments
        x, cells, weights = gauss_points(lows, lows + self.units.width, moments)
        blocks = [self.units.points(x, cells, weights, moments, join([self.loose, *kept]))]
        if self.piled and self.units.piles is not None:
            piled = self.piled.points()
            blocks.append(piled | {"x": self.units.piles[piled["x"].astype(np.intp)]})
        return join(blocks)


class RunningDigest:
    """Digests rows as they come. The crowded cells, whose table is large, add up in place."""

    def __init__(self, units: Units) -> None:
        self.units, self._rest, self._n_rows = units, list[Block](), 0
        self._table = None if units.edges is None else RunningTable(units.edges)
        self._piled = None
        if units.piles is not None:
            # Each pile takes a cell of its own, on an axis that counts them.
            edges = np.arange(units.piles.size + 1.0)
            self._piled = RunningDigest(replace(units, width=1.0, edges=edges, piles=None))

    def add(self, block: Block) -> None:
        """Add some rows."""
        units = self.units
        if self._piled and units.piles is not None:
            numbers = np.searchsorted(units.piles, block["x"])
            is_piled = np.append(units.piles, np.nan)[numbers] == block["x"]
            self._piled.add(take(block | {"x": numbers + 0.5}, np.flatnonzero(is_piled)))
            block = take(block, np.flatnonzero(~is_piled))
        self._n_rows += block["x"].size
        # Fewer rows than cells take less room than their table would.
        if self._table and block["x"].size and self._n_rows > self._table.size:
            columns, n_full = units.columns(block)
            block = take(block, self._table.add(block["x"], [*columns.values()], n_full))
        self._rest.append(block)

    def digest(self) -> Digest:
        """Return the digest of all rows so far."""
        tables = self._table.tables() if self._table else []
        found = Digest.of(join(self._rest), self.units, tables)
        return replace(found, piled=self._piled.digest()) if self._piled else found
