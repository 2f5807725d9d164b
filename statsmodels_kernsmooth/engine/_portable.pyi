from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Indices

class Cells:
    def __init__(self, edges: Floats, uniform: bool, ends: Floats | None = None) -> None: ...
    def moments(
        self,
        x: Floats,
        columns: list[list[Floats]],
        n_full: int,
        earlier: tuple[Floats, Floats] | None = None,
    ) -> tuple[Floats, Floats, Indices]: ...
    def add_by_group(
        self, x: Floats, groups: Indices, first: Floats, second: Floats, out: Floats
    ) -> None: ...
    def nodes(self, moments: Floats, cells: Indices) -> Floats: ...
    def totals(
        self, x: Floats, mass: Floats | None, folds: NDArray[np.int8] | None, n_folds: int
    ) -> Floats: ...
    def index(self, x: Floats, out: Indices) -> None: ...
    def select(self, x: Floats, wanted: NDArray[np.uint8]) -> Indices: ...
    def interpolate(self, x: Floats, coefs: Floats, out: Floats) -> None: ...

class Cubics:
    def __init__(
        self,
        cells: Cells,
        starts: Indices,
        sizes: Indices,
        x: Floats,
        values: Floats,
        floors: Floats,
    ) -> None: ...
    def locate(self, x: Floats) -> NDArray[np.intc]: ...
    def evaluate(self, x: Floats, cells: NDArray[np.intc], out: Floats) -> None: ...
    def shares(self, x: Floats, cells: NDArray[np.intc], values: Floats) -> Floats: ...
    def add_by_group(
        self, x: Floats, cells: NDArray[np.intc], scores: Floats, groups: Indices, out: Floats
    ) -> None: ...
    def moving_powers(
        self,
        x: Floats,
        cells: NDArray[np.intc],
        scores: Floats,
        groups: Indices,
        length: int,
        start: int,
        stop: int,
    ) -> Floats: ...

def copy_if_finite(source: Floats, out: Floats) -> bool: ...
def compress(table: Floats, bounds: Indices, width: float) -> tuple[Floats, Indices]: ...

class Summation:
    def __init__(
        self,
        *,
        table: Floats,
        parents: Indices,
        gaussian: bool,
        coefs: Floats,
        slope_coefs: Floats,
        knots: Floats | None,
        origins: Floats | None,
        scales: Floats | None,
        tail: float,
        peak: float,
        degree: int,
        deriv: int,
        unit: float,
        margin: float,
        reach: float,
        tolerance: float,
        longest_stretch: float,
        leave_out: bool,
        factored: bool,
        breaks: Floats,
        break_points: Indices,
    ) -> None: ...
    def run(
        self,
        at: Floats,
        bandwidths: Floats,
        factors: Floats | None,
        spans: Indices | None,
        terms: Indices,
        sums: Floats,
        info: Floats,
        groups: Indices | None,
        loads: Floats | None,
        spread: Floats | None,
    ) -> None: ...
    def members(
        self, at: Floats, bandwidths: Floats, factors: Floats | None, spans: Indices | None
    ) -> tuple[Indices, Indices, Floats]: ...
    def check_loss(
        self,
        at: Floats,
        bandwidths: Floats,
        factors: Floats | None,
        spans: Indices | None,
        centres: Floats,
        lengths: Floats,
        coefs: Floats,
        q: float,
        out: Floats,
    ) -> None: ...

class Sliding:
    def __init__(
        self,
        *,
        table: Floats,
        columns: Indices,
        sizes: Floats,
        coefs: Floats,
        knots: Floats,
        peak: float,
        degree: int,
        deriv: int,
        unit: float,
        breaks: Floats,
        break_points: Indices,
    ) -> None: ...
    def run(self, at: Floats, bandwidths: Floats, sums: Floats, info: Floats) -> None: ...

class JointSummation:
    def __init__(self, **settings: Any) -> None: ...
    def run(
        self,
        at: Floats,
        stretches: Floats,
        terms: Indices,
        sums: Floats,
        info: Floats,
        groups: Indices | None,
        loads: Floats | None,
        spread: Floats | None,
    ) -> None: ...
    def add_pairs(self, at: Floats, first: int, step: int, column: int, out: Floats) -> None: ...

class Stencil:
    def __init__(self, **settings: Any) -> None: ...
    def spread(
        self,
        x: Floats,
        values: Floats | None,
        order: Indices | None,
        first: int,
        stop: int,
        out: Floats,
    ) -> None: ...
    def gather(
        self,
        x: Floats,
        field: Floats,
        order: Indices | None,
        first: int,
        stop: int,
        out: Floats,
        heights: Floats | None,
    ) -> None: ...

class Sweep:
    def __init__(self, **settings: Any) -> None: ...
    def run(self, values: Floats, at_x: Floats, at_z: Floats, out: Floats) -> None: ...

def add_outer_products(
    starts: Indices,
    rows: NDArray[np.intc],
    values: Floats,
    other_starts: Indices,
    other_rows: NDArray[np.intc],
    other_values: Floats,
    out: Floats,
) -> None: ...
def quadratic_forms(
    starts: Indices, rows: NDArray[np.intc], values: Floats, matrix: Floats, out: Floats
) -> None: ...
def solve_moments(
    moments: Floats, products: Indices, errors: Floats, wanted: int, coefs: Floats, gains: Floats
) -> None: ...
def filter_spline(
    gaps: Floats,
    y: Floats,
    precisions: Floats,
    rates: Floats,
    scales: Floats,
    predictions: Floats | None,
) -> Floats: ...
def add_by_level(levels: NDArray[np.intc], values: Floats, out: Floats) -> None: ...
def subtract_levels(
    levels: NDArray[np.intc], effects: Floats, values: Floats, out: Floats, start: int, stop: int
) -> None: ...
def rows_by_level(levels: Indices, count: int) -> tuple[Indices, Indices]: ...
def runnable_builds() -> list[str]: ...
