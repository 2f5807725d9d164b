"""The options of a model and of its fit, once checked."""

from dataclasses import dataclass, field

from ..kernels import Kernel
from .edges import Bounds
from .families import Family


@dataclass(frozen=True)
class Settings:
    """A model's options: a kernel and degree for each smooth, and bounds for each variable."""

    kernels: list[Kernel]
    degrees: list[int | str] = field(default_factory=list)
    breaks: tuple[float, ...] = ()
    bounds: list[Bounds] = field(default_factory=list)
    boundary: str = ""
    family: Family | None = None
    cutoff: float | None = None


@dataclass(frozen=True)
class FitOptions:
    """The options of ``fit()``, other than the bandwidth."""

    adaptive: bool | None
    cov_type: str
    algorithm: str
    deriv: int = 0
    use_t: bool = True
    q: float | None = None
    robust: int = 0  # the number of passes
