"""The density of one variable given others."""

import math
from dataclasses import replace

import numpy as np

from .._typing import Floats
from ..engine import JointSmoother
from ..engine.summation import GAUSSIAN_REACH
from ..kernels import Kernel
from .joint_density import JointDensityFit
from .joint_sample import JointSample
from .quantiles import solve_monotone


class ConditionalFit:
    """The joint estimate of y and x over the estimate of x; y is the sample's first variable."""

    def __init__(
        self, sample: JointSample, kernel: Kernel, bandwidths: Floats, algorithm: str
    ) -> None:
        free, others = [(-math.inf, math.inf)] * bandwidths.size, range(1, bandwidths.size)
        self.sample, self.bandwidth = sample, float(bandwidths[0])
        self.joint = JointDensityFit(sample, kernel, bandwidths, free, algorithm)
        self.conditions = JointDensityFit(
            sample.only(others), kernel, bandwidths[1:], free[1:], algorithm
        )
        self.reach = self.bandwidth * min(kernel.profile.radius, 40)

    def _log_total(self, x: Floats) -> Floats:
        """Return the log of the conditions' kernel sum; NaN where no row has weight."""
        fit = self.conditions
        sums = fit.rows.sums(fit.smoother(), x, fit.widths, [(0, 1)], relative=True)
        return np.where(
            (sums.scaled[0] > 0) & (sums.log_scale > -(GAUSSIAN_REACH**2) / 2), sums.logs[0], np.nan
        )

    def _share(self, smoother: JointSmoother, y: Floats, x: Floats, log_total: Floats) -> Floats:
        at = np.column_stack([y, x])
        logs = self.joint.rows.sums(smoother, at, self.joint.widths, [(0, 1)], relative=True).logs[
            0
        ]
        return np.exp(np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf) - log_total)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        """Return the density of y given x, or its probability if y is a factor."""
        share = self._share(self.joint.smoother(), y, x, self._log_total(x))
        return share / self.bandwidth if self.sample.is_continuous[0] else share

    def _below(self) -> JointSmoother:
        if not self.sample.is_continuous[0]:
            raise ValueError("A factor has probabilities, from pdf(), but no cdf or quantiles.")
        return self.joint.with_profiles(self.joint.smoother(), {0: 1})

    def cdf(self, y: Floats, x: Floats) -> Floats:
        """Return the probability that the response is at most y, given x."""
        return np.minimum(self._share(self._below(), y, x, self._log_total(x)), 1)

    def ppf(self, q: Floats, x: Floats) -> Floats:
        """Return quantiles of the response given x."""
        below, log_total = self._below(), self._log_total(x)
        result = np.where(q <= 0, -np.inf, np.inf) + 0 * log_total
        solved = np.flatnonzero((q > 0) & (q < 1) & np.isfinite(log_total))
        response = self.sample.marginals[0]
        # A rough table narrows each bracket before the search.
        knots = np.concatenate(
            [
                response.quantile(np.linspace(0, 1, 7)),
                np.add(response.axis.limits, [-self.reach, self.reach]),
            ]
        )
        knots, x, log_total = np.sort(knots), x[solved], log_total[solved]
        table = [
            self._share(below, np.full(solved.size, knot), x, log_total) for knot in knots[1:-1]
        ]
        above = 1 + np.sum(np.array(table) < q[solved], axis=0)
        if solved.size:
            result[solved] = solve_monotone(
                lambda y, rows: self._share(below, y, x[rows], log_total[rows]),
                q[solved],
                (knots[above - 1], knots[above]),
                self.bandwidth,
            )
        return result

    def mean(self, x: Floats) -> Floats:
        """Return the mean of the response given x: the Nadaraya-Watson fit."""
        fit, y = self.conditions, self.sample.marginals[0].x
        rows = fit.rows.with_columns([self.sample.mass, self.sample.weighted(y - y[0])])
        sums = rows.sums(replace(fit.smoother(), degree=0), x, fit.widths, [(1, 1)])
        return np.where(sums.degree < 0, np.nan, sums.values[0] + y[0])
