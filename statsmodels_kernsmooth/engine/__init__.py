"""Weighted kernel sums: the choice of algorithm, the threads and the only compiled code.

Rows are compressed into weighted points (`points`, `rows`), and one routine sums a kernel or a
local polynomial over whatever points it is given (`summation`). Results at many targets are
interpolated from a few (`interpolation`) or, under a compact kernel, come from running sums
(`sliding`). Several variables take tiled sums (`joint_summation`) or moments (`lattice`, `sweep`),
which `cloud` chooses between. Rows that come in parts add up in a `cell_table`, from which
`quadrature` makes points, or in `plane_cells`. Points on a `circle` are repeated at multiples of
its period as they are summed.
"""

from .axis import Axis
from .basis import TERMS, Basis
from .blas import serial_blas
from .cell_table import CROWD, CellTable, RunningTable, crowded_edges, tabulate
from .circle import copy_offsets, copy_reach, wrapped, wrapped_kernel
from .cloud import Cloud
from .columns import Column, by_chunks, lazy_product, thinned
from .copying import checked_copy
from .interpolation import approximate, interpolant, interpolate
from .joint_summation import JointSmoother
from .levels import Levels, rows_by_level, without_gaps
from .neighbourhoods import Members, Neighbourhoods
from .plane_cells import PlaneCells, Ruler
from .points import Points
from .quadrature import gauss_points
from .resolution import cell_width
from .rows import ALGORITHMS, Rows, Stretch
from .space import Space
from .sparse_products import outer_products, quadratic_forms
from .spline import PeriodicSpline, Spline
from .stand_ins import StandIns
from .summation import MASS, VALUES, Smoother, Sums, Terms, knot_positions, spread_over, sum_over
from .threads import run_chunks

__all__ = [
    "ALGORITHMS",
    "CROWD",
    "MASS",
    "TERMS",
    "VALUES",
    "Axis",
    "Basis",
    "CellTable",
    "Cloud",
    "Column",
    "JointSmoother",
    "Levels",
    "Members",
    "Neighbourhoods",
    "PeriodicSpline",
    "PlaneCells",
    "Points",
    "Rows",
    "Ruler",
    "RunningTable",
    "Smoother",
    "Space",
    "Spline",
    "StandIns",
    "Stretch",
    "Sums",
    "Terms",
    "approximate",
    "by_chunks",
    "cell_width",
    "checked_copy",
    "copy_offsets",
    "copy_reach",
    "crowded_edges",
    "gauss_points",
    "interpolant",
    "interpolate",
    "knot_positions",
    "lazy_product",
    "outer_products",
    "quadratic_forms",
    "rows_by_level",
    "run_chunks",
    "serial_blas",
    "spread_over",
    "sum_over",
    "tabulate",
    "thinned",
    "without_gaps",
    "wrapped",
    "wrapped_kernel",
]
