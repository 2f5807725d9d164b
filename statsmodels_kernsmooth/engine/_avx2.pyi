from ._portable import Cells as Cells
from ._portable import Summation as Summation
from ._portable import compress as compress
