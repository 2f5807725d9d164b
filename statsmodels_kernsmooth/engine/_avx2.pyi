from ._portable import Cells as Cells
from ._portable import JointSummation as JointSummation
from ._portable import Sliding as Sliding
from ._portable import Stencil as Stencil
from ._portable import Summation as Summation
from ._portable import compress as compress
from ._portable import copy_if_finite as copy_if_finite
