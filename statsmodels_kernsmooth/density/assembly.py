"""From the rows and a choice to the estimator."""

from collections.abc import Sequence

import numpy as np

from .._caching import cached_property
from .._typing import Floats
from ..inputs.edges import UNBOUNDED, Bounds
from ..inputs.settings import FitOptions, Settings
from ..smoothing.joint_sample import JointSample
from ..smoothing.periodic_sample import PeriodicSample
from ..smoothing.piles import Piles
from ..smoothing.sample import Sample
from ..smoothing.scales import from_gaussian
from ..smoothing.transform import Logit, Transform, Transforms
from .abramson import abramson_stretch
from .boundary import LinearBoundaryFit, ReflectedFit
from .estimator import DensityFit
from .joint import JointDensityFit
from .wrapped import WrappedFit


class SmoothedRows:
    """The rows that the kernel sees: without point masses, heaps spread, on the fitted scale."""

    def __init__(
        self,
        data: Sample,
        settings: Settings,
        piles: Piles,
        scales: Sequence[Transform | None] = (),
    ) -> None:
        self.data, self.settings, self.piles = data, settings, piles
        is_mapped = settings.boundary == "transform"
        logits = [Logit(*b) if is_mapped and b != UNBOUNDED else None for b in settings.bounds]
        self.transforms = Transforms(scales or logits, settings.breaks)
        self.bounds: list[Bounds] = [
            UNBOUNDED if isinstance(t, Logit) else tuple(t(np.array(b))) if t else b
            for t, b in zip(self.transforms.each, settings.bounds, strict=True)
        ]

    def mapped(self, sample: Sample) -> Sample:
        """Return any rows on the fitted scale."""
        return sample.mapped(self.transforms.each) if self.transforms else sample

    @cached_property
    def sample(self) -> Sample:
        """The rows that are smoothed."""
        return self.mapped(self.piles.spread(self.piles.without_point_masses(self.data)))

    def fit(self, bandwidths: Floats, options: FitOptions) -> DensityFit | JointDensityFit:
        """Return the estimator on the fitted scale."""
        sample, kernel = self.sample, self.settings.kernels[0]
        if isinstance(sample, JointSample):
            return JointDensityFit(sample, kernel, bandwidths, self.bounds, options.algorithm)
        bandwidth, bounds, stretch = float(bandwidths[0]), self.bounds[0], None
        if options.adaptive:
            pilot = bandwidth / from_gaussian(kernel, sample.effective_size)
            stretch = abramson_stretch(sample, pilot, bounds)
        if isinstance(sample, PeriodicSample):
            return WrappedFit(sample, kernel, bandwidth, stretch, options.algorithm)
        corrected = ReflectedFit if self.settings.boundary == "reflect" else LinearBoundaryFit
        estimator = corrected if bounds != UNBOUNDED or sample.axis.breaks else DensityFit
        return estimator(sample, kernel, bandwidth, bounds, stretch, options.algorithm)
