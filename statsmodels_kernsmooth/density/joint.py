"""The kernel density estimate in several variables."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg
from typing_extensions import override

from .._typing import Floats, Indices, Mask
from ..engine import MASS, Cloud, JointSmoother, Space, Terms
from ..inputs.edges import Bounds
from ..kernels import GAUSSIAN, FactorKernel, Kernel
from ..smoothing.curve import sums_from_weights
from ..smoothing.joint_curve import JointCurve, split_variables
from ..smoothing.joint_sample import JointSample
from .estimator import with_exact_ends, without_own_row
from .joint_cdf import MOST_CORRELATED, Bump, joint_cdf
from .mirror import box_images, reflect
from .mixture import Density


def is_gaussian(kernel: Kernel) -> bool:
    """Return whether a kernel is the normal density, whose product is radial too."""
    return kernel.profile.radius == math.inf and not kernel.signed


def whiten(x: Floats, root: Floats | None, centre: Floats) -> Floats:
    """Return positions in which the matrix with this root, if there is one, is the identity."""
    return x if root is None else (np.linalg.inv(root) @ (x - centre).T).T


@dataclass(frozen=True, eq=False)
class MirroredCurve(JointCurve):
    """A kernel sum over each target's `images`; a derivative `along` a variable has `parts`."""

    images: Callable[[Floats], Iterator[tuple[Floats, list[int]]]] = field(kw_only=True)
    parts: Sequence[tuple[JointSmoother, float]] = ()
    along: int = 0

    def _pieces(self, at: Floats) -> Iterator[tuple[JointCurve, Floats]]:
        for image, mirrored in self.images(at):
            sign = -1 if self.along in mirrored else 1
            for smoother, share in self.parts:
                factor = self.factor * share * sign**smoother.deriv
                yield JointCurve(self.rows, smoother, self.bandwidth, factor=factor), image

    def row_weights(self, column: Floats | None, groups: Indices) -> Callable[[Floats], Floats]:
        """Return a function that sums ``l * column`` by group, in a row for each target."""
        return lambda at: np.sum(
            [c.row_weights(column, groups)(x) for c, x in self._pieces(at)], axis=0
        )

    def sums(self, rows: Cloud, at: Floats, terms: Terms) -> Floats:
        """Sum ``column * l**power``; powers mix the pieces, so they need the weights themselves."""
        pieces = list(self._pieces(at))
        if len(pieces) == 1 or all(power == 1 for _, power in terms):
            return np.sum([curve.sums(rows, image, terms) for curve, image in pieces], axis=0)
        weights = self.row_weights(None, np.arange(rows.axis.size))
        columns = [np.ones(rows.axis.size) if column is None else column for column in rows.columns]
        return sums_from_weights(weights, columns, at, terms)


class JointDensityFit(Density):
    """A product or radial kernel estimate, with bandwidths or a matrix, reflected at bounds."""

    def __init__(
        self,
        sample: JointSample,
        kernel: Kernel,
        bandwidths: Floats,
        bounds: Sequence[Bounds],
        algorithm: str = "auto",
    ) -> None:
        self.sample, self.kernel, self.bandwidths = sample, kernel, bandwidths
        root = None
        if bandwidths.ndim == 2:
            # A product kernel is tilted by the symmetric root; for the others any root serves.
            is_round = kernel.radial or is_gaussian(kernel)
            root = np.linalg.cholesky(bandwidths) if is_round else linalg.sqrtm(bandwidths).real
        self.root, self.bounds = root, np.array(bounds)
        self.is_bounded = bool(np.isfinite(self.bounds).any())
        widths = bandwidths if root is None else np.ones(len(root))
        self.widths, self.factors = split_variables(widths, sample.factors)
        self.volume = float(self.widths.prod() if root is None else np.linalg.det(root))
        self.joint = kernel.in_dimensions(self.widths.size)
        white = whiten(sample.x, root, sample.x[0])
        space = sample.axis if root is None else Space(white, [False] * len(root))
        self.rows = Cloud(space, [sample.mass], algorithm)
        self.highest_derivative = int(min(kernel.profile.smoothness, 1))

    def images(self, at: Floats) -> Iterator[tuple[Floats, list[int]]]:
        """Yield the targets and their images, whitened, with the variables that are mirrored."""
        for image, mirrored in box_images(at, self.bounds):
            yield whiten(image, self.root, self.sample.x[0]), mirrored

    def factor_kernels(self, *, corrected: bool = False) -> tuple[FactorKernel, ...]:
        """Return the factors' kernels; if `corrected`, those of plain frequencies."""
        return tuple(
            FactorKernel.probability(0.0 if corrected else smoothing, f.ordered, f.positions.size)
            for smoothing, f in self.factors
        )

    def smoother(self, *, corrected: bool = False) -> JointSmoother:
        """Return the engine's form of the kernel; if `corrected`, one of a higher order."""
        profile = self.kernel.corrected_profile if corrected else self.kernel.profile
        constant = self.joint.constant if self.joint.radial and not corrected else 0.0
        factors = self.factor_kernels(corrected=corrected)
        return JointSmoother((profile,) * self.widths.size, factors, constant)

    def _parts(
        self, smoother: JointSmoother, deriv: int, along: int
    ) -> list[tuple[JointSmoother, float]]:
        """Return kernels, with multiples, that add up to a derivative of the kernel."""
        if deriv == 0:
            return [(smoother, 1.0)]
        root = np.diag(self.widths) if self.root is None else self.root
        shares = np.linalg.inv(root)[:, self.sample.is_continuous[:along].sum()]
        parts = []
        for j in np.flatnonzero(shares):
            profiles = tuple(p.derivative if i == j else p for i, p in enumerate(smoother.profiles))
            slope = replace(smoother, profiles=profiles, deriv=1, along=int(j))
            parts.append((slope, -float(shares[j])))
        return parts

    def integrated(self, count: int, side: int = 1) -> JointSmoother:
        """Return the kernel with its first `count` variables integrated, from below or above."""
        plain = self.smoother()
        masses = (profile.mass_beyond(side) for profile in plain.profiles[:count])
        return replace(plain, profiles=(*masses, *plain.profiles[count:]))

    def curve(self, deriv: int = 0, along: int = 0, *, corrected: bool = False) -> MirroredCurve:
        """Return the estimate as a linear curve; if `corrected`, with its leading bias removed."""
        parts = self._parts(self.smoother(corrected=corrected), deriv, along)
        factor = 1 / (self.sample.nobs * self.volume)
        return MirroredCurve(
            self.rows,
            parts[0][0],
            self.widths,
            None,
            parts,
            along,
            factor=factor,
            images=self.images,
        )

    @property
    def neighbourhood(self) -> MirroredCurve:
        """Weights that fall from one at each target, for local averages."""
        profiles = (GAUSSIAN.profile,) * self.widths.size
        bump = JointSmoother(profiles, self.factor_kernels())
        return replace(self.curve(), smoother=bump, parts=[(bump, 1.0)], factor=1 / bump.peak)

    def is_outside(self, at: Floats) -> Mask:
        """Return whether each target lies outside the bounds."""
        low, high = self.bounds.T
        return np.asarray(((at < low) | (at > high)).any(axis=1))

    def _own(self, at: Floats) -> Floats:
        """Return the height at each target of a row there with its images, over its own peak."""
        direct, *images = (image for image, _ in self.images(at))
        gaps = ((image - direct)[:, self.sample.is_continuous] / self.widths for image in images)
        heights = (self.joint(gap) / self.joint(0 * self.widths) for gap in gaps)
        return sum(heights, np.ones(len(at)))

    def bump_height(self, at: Floats) -> Floats:
        """Return the typical height of the bump of a row at each position."""
        return self.joint.roughness / self.volume * self._own(at)

    def roughness(self, at: Floats, deriv: int, along: int = 0) -> Floats:
        """Return the integral of the squared bias-corrected kernel of each target."""
        parts = self._parts(self.smoother(corrected=True), deriv, along)
        squares = [c**2 * math.prod(p.moment(0, power=2) for p in s.profiles) for s, c in parts]
        return sum(squares) / self.volume * self._own(at)

    def pdf(self, at: Floats, deriv: int = 0, along: int = 0) -> Floats:
        """Return the density, or its derivative along a variable."""
        values = self.curve(deriv, along)(at)
        if self.is_bounded:
            values[self.is_outside(at)] = 0
        return values if deriv or self.kernel.signed else np.maximum(values, 0, out=values)

    def _widths_and_correlation(self) -> tuple[Floats, Floats | None]:
        """Return the kernel's widths and any correlation, if its cdf can be computed."""
        widths, correlation = self.widths, None
        if self.bandwidths.ndim == 2:
            widths = np.sqrt(np.diag(self.bandwidths))
            if np.triu(self.bandwidths, 1).any():
                correlation = self.bandwidths / widths / widths[:, None]
        if not is_gaussian(self.kernel) and (self.joint.radial or correlation is not None):
            raise ValueError(
                "With a radial kernel or a full bandwidth matrix, only the Gaussian kernel has a "
                "joint cdf. Use it, or a product kernel with one bandwidth for each variable."
            )
        if correlation is not None and widths.size > MOST_CORRELATED:
            raise ValueError(
                f"With a full bandwidth matrix, a joint cdf takes at most {MOST_CORRELATED} "
                "variables. Give one bandwidth for each variable, or use marginal()."
            )
        return widths, correlation

    @override
    def cdf(self, at: Floats, side: int = 1) -> Floats:
        widths, correlation = self._widths_and_correlation()
        if self.factors or self.is_bounded or self.root is not None:
            kernel = Bump(self.kernel.profile, widths, correlation, self.factor_kernels())
            values = joint_cdf(self.sample, kernel, self.bounds, at, side)
        else:
            smoother = self.integrated(widths.size, side)
            values = replace(self.curve(), parts=[(smoother, self.volume)])(at)
        values = values if self.kernel.signed else values.clip(0, 1)
        return with_exact_ends(values, at, self.bounds, side)

    def _logs(self, at: Floats, *, leave_out: bool = False) -> Floats:
        smoother = replace(self.smoother(), leave_out=leave_out)
        logs = [
            self.rows.sums(smoother, image, self.widths, [(MASS, 1)], relative=True).logs[0]
            for image, _ in self.images(at)
        ]
        return np.logaddexp.reduce(logs) - math.log(self.sample.nobs * self.volume)

    def logpdf(self, at: Floats) -> Floats:
        """Return the log density, which stays finite where the density underflows."""
        return np.where(self.is_outside(at), -np.inf, self._logs(at))

    def leave_one_out_logpdf(self) -> Floats:
        """Return the log density at each row, estimated from the other observations."""
        sample = self.sample
        logs = self._logs(sample.x)
        own = self.smoother().peak * self._own(sample.x)
        share = own / (sample.nobs * self.volume) * np.exp(-logs)
        return without_own_row(sample, logs, share, lambda at: self._logs(at, leave_out=True))

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw a row, add the kernel's noise to it, and move its factors as their kernels say."""
        draws = self.sample.draw(size, rng)
        layout = self.sample.is_continuous
        noise = self.kernel.draw(size, self.widths.size, rng)
        draws[:, layout] += noise * self.widths if self.root is None else noise @ self.root.T
        factors = zip(np.flatnonzero(~layout), self.factor_kernels(), self.factors, strict=True)
        for column, kernel, (_, factor) in factors:
            levels, positions = draws[:, column].copy(), factor.positions
            for level in positions:
                rows, shares = np.flatnonzero(levels == level), kernel(positions - level)
                draws[rows, column] = rng.choice(positions, rows.size, p=shares / shares.sum())
        while self.is_outside(draws).any():
            draws = reflect(draws, draws.clip(*self.bounds.T))
        return draws
