"""From a request to a choice: the piles, the scale and the bandwidths."""

from dataclasses import replace

import numpy as np

from .._typing import Floats
from ..inputs.settings import Settings
from ..smoothing.choice import Choice, Request
from ..smoothing.joint_sample import JointSample
from ..smoothing.piles import Piles
from ..smoothing.sample import Sample
from ..smoothing.scales import from_gaussian
from ..smoothing.spans import Span
from .assembly import SmoothedRows
from .selectors import JOINT_SELECTORS, SELECTORS, run_selector
from .selectors.default import plan_density
from .selectors.heaps import piles_on_bounds
from .selectors.joint import JointProblem
from .selectors.univariate import Problem

# A bandwidth from cells stands if it is this many times the least that they support.
_CELL_MARGIN = 3.0


def select_univariate(
    sample: Sample, settings: Settings, request: Request, known: Floats, *, rescales: bool
) -> Choice:
    """Return the choice in one continuous variable, given the point masses that are `known`."""
    assert not isinstance(request, Span)
    kernel, bounds = settings.kernels[0], settings.bounds[0]
    if settings.boundary == "linear":
        known = np.union1d(known, piles_on_bounds(sample, bounds))
    rows = SmoothedRows(sample, settings, Piles(known))
    if request is None and sample.axis.period:
        request = Problem.default  # a circle has no tails to rescale
    if request is None:
        return _default_choice(rows, rescales=rescales and not rows.transforms)
    if isinstance(request, str):
        request = run_selector(SELECTORS, Problem(rows.sample, kernel, rows.bounds[0]), request)
    elif isinstance(request, np.ndarray):
        request = Choice(request)
    elif request.piles:  # another fit had piles, so find those of these rows
        return replace(request, piles=plan_density(sample, bounds, known, rescales=False).piles)
    return replace(request, piles=rows.piles)


def _default_choice(plain: SmoothedRows, *, rescales: bool) -> Choice:
    """Find the piles and the scale, and then Sheather and Jones's bandwidth on that scale."""
    sample, settings, kernel = plain.data, plain.settings, plain.settings.kernels[0]
    plan = plan_density(sample, settings.bounds[0], plain.piles.point_masses, rescales=rescales)
    rows = SmoothedRows(sample, settings, plan.piles, [plan.scale] if plan.scale else [])
    nodes, bounds = plan.nodes, rows.bounds[0]
    least = None if plain.transforms else nodes.least_bandwidth(plan.scale)
    # Nodes are quicker than the rows, but know nothing of their clusters.
    is_quick = sample.dependence is None and (plan.piles.heaps.size or not sample.axis.is_small)
    searched = rows.mapped(nodes.as_sample()) if is_quick else rows.sample
    choice = run_selector(SELECTORS, Problem(searched, kernel, bounds, least), None)
    supported = _CELL_MARGIN * (least or np.inf) * from_gaussian(kernel, nodes.size)
    if nodes.are_cells and choice.bandwidths[0] < supported:
        choice = run_selector(SELECTORS, Problem(rows.sample, kernel, bounds), None)
    return replace(choice, scales=[plan.scale] if plan.scale else [], piles=plan.piles)


def select_joint(sample: JointSample, settings: Settings, request: Request) -> Choice:
    """Return the choice in several variables, or in one factor."""
    assert not isinstance(request, Span)
    if isinstance(request, Choice | np.ndarray):
        return request if isinstance(request, Choice) else Choice(request)
    rows = SmoothedRows(sample, settings, Piles())
    assert isinstance(rows.sample, JointSample)
    problem = JointProblem(
        rows.sample, settings.kernels[0], rows.bounds, is_default=request is None
    )
    return run_selector(JOINT_SELECTORS, problem, request)
