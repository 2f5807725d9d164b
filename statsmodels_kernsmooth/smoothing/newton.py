"""Newton's method for many small concave problems at once.

scipy solves one problem a call, and a curve has one at each target.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._typing import Floats, Indices

# Takes the numbers of some problems and a polynomial for each. Gives, for each, the sums of the
# objective's slope and of its negative curvature, times each power of the variable.
Derivatives = Callable[[Indices, Floats], Floats]

# A share of the first radius: a hundredth of the 1e-7 that iterative fits promise.
_TOLERANCE = 1e-9
# Where classes are separated, each step gains about one unit of the link, out of some twenty.
_MOST_STEPS = 100
# A step is taken back if it ends on a downward slope this steep, beside the one that it began on.
_OVERSHOOT = 0.5


def _directions(sums: Floats, is_free: Floats) -> tuple[Floats, Floats]:
    """Return the gradients, and the Newton steps, in the coefficients that are free."""
    powers = np.arange(is_free.shape[1])
    gradients, hessians = sums[:, 0, powers] * is_free, sums[:, 1][:, powers[:, None] + powers]
    scales = is_free / np.sqrt(np.abs(hessians[:, powers, powers]).clip(1e-200))
    hessians = hessians * scales[:, None] * scales[:, :, None]
    hessians[:, powers, powers] = 1 + 1e-13
    return gradients, np.linalg.solve(hessians, (gradients * scales)[..., None])[..., 0] * scales


def maximise(derivatives: Derivatives, start: Floats, degrees: Floats, radii: Floats) -> Floats:
    """Return the best polynomial of each problem, up to its degree.

    No step is longer than a radius, which grows while steps fall short and shrinks when they
    overshoot. Only slopes judge that, because the objectives lose their last digits sooner.
    """
    coefs, active, units = start.copy(), np.arange(len(start)), radii
    is_free = 1.0 * (np.arange(start.shape[1]) <= degrees[:, None])
    gradients, steps = _directions(derivatives(active, coefs), is_free)
    previous = np.zeros(len(start))
    for _ in range(_MOST_STEPS):
        sizes = np.abs(steps).max(axis=1).clip(1e-300)
        # Steps shrink at least as fast as they just did, which tells what the next would add.
        left = sizes * (sizes / np.maximum(previous, sizes))
        is_done = ~(left > _TOLERANCE * units[active])
        coefs[active[is_done]] += steps[is_done]
        keep = ~is_done & (radii > _TOLERANCE * units[active])
        active, gradients, steps, sizes, radii = (
            part[keep] for part in (active, gradients, steps, sizes, radii)
        )
        if active.size == 0:
            break
        lengths = np.minimum(sizes, radii)
        moves = steps * (lengths / sizes)[:, None]
        found = _directions(derivatives(active, coefs[active] + moves), is_free[active])
        before, after = (np.einsum("ij,ij->i", g, moves) for g in (gradients, found[0]))
        is_taken = after > -_OVERSHOOT * before
        coefs[active[is_taken]] += moves[is_taken]
        gradients[is_taken], steps[is_taken] = (part[is_taken] for part in found)
        secant = np.nan_to_num(before / (before - after).clip(1e-300)).clip(0.1, 0.9)
        radii = np.where(after >= 0, np.maximum(radii, 2 * lengths), lengths * secant)
        previous = np.where(is_taken & (lengths == sizes), sizes, 0)
    return coefs
