"""Weighted kernel sums: the choice of algorithm, the threads and the only compiled code.

Rows are compressed into weighted points (`points`, `rows`), and one routine sums a kernel or a
local polynomial over whatever points it is given (`summation`). Results at many targets are
interpolated from a few (`interpolation`).
"""

from .axis import Axis
from .interpolation import interpolate
from .points import Points
from .rows import ALGORITHMS, Rows, Stretch
from .summation import MAX_DEGREE, Smoother, Sums, Terms, spread_over, sum_over
from .threads import run_chunks

__all__ = [
    "ALGORITHMS",
    "MAX_DEGREE",
    "Axis",
    "Points",
    "Rows",
    "Smoother",
    "Stretch",
    "Sums",
    "Terms",
    "interpolate",
    "run_chunks",
    "spread_over",
    "sum_over",
]
