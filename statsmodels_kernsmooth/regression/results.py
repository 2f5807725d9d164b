"""The results of a kernel regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults, Results
from statsmodels.stats.contrast import MultiCompResult, WaldTestResults, t_test_multi

from .._caching import cached_property
from .._typing import Floats
from ..base.curve_estimation import Direction
from ..base.curve_results import TEST_REPS, CurveResults, check_test_method, run_test
from ..base.estimates import MarginalEffects, ModelParameters
from ..base.groups import Groups
from ..base.intervals import Intervals
from ..base.outputs import Band, HypothesisTest, ParametricTest, Prediction
from ..base.partitioned.predict import at_fitted_rows
from ..base.plots import canvas
from ..base.plots.style import Colors, Style, read_style
from ..base.rates import Rate
from ..exceptions import EmptyWindowWarning, warn
from ..inference.estimates import Estimates
from ..inputs.dataset import Dataset
from ..inputs.new_rows import NewRows
from ..inputs.options import check_choice, lists_keywords
from ..inputs.parametric import Parametric, family_of, read_parametric
from ..inputs.types import ByPoint, Exog, Seed
from ..tables import Report, Table, number
from . import margins, parameters, plots, report
from .effects import Effect, covariance_of
from .estimation import RegressionEstimation
from .plots import diagnostics, fits, surfaces
from .selectors.scores import aicc_penalty
from .terms.absorbed import Absorbed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_WEIGHTS = 2**28  # two gigabytes


class LocalPolynomialResults(
    ModelParameters, CurveResults[RegressionEstimation], LikelihoodModelResults
):
    """The results of a kernel regression.

    Attributes
    ----------
    params : Series or ndarray
        The linear coefficients, the average derivative of each continuous variable in a smooth,
        and the average contrast of each factor level. The averages are bias-corrected.
    fittedvalues, resid, leverage : Series or ndarray
    df_model, df_resid : float
        The trace of the smoother, and the observations less that.
    rsquared, aicc, loo_rmse, scale : float
    """

    _kept: ClassVar[tuple[str, ...]] = (
        "nobs",
        "df_model",
        "rsquared",
        "aicc",
        "loo_rmse",
        "scale",
        "converged",
        "iterations",
        "_estimates",
    )

    # What `plot_diagnostics` shows of the residuals: along x, and of their distribution.
    _panels: ClassVar[Sequence[plots.Panel]] = (plots.residuals, plots.spread)
    _quantile_panels: ClassVar[Sequence[plots.Panel]] = (plots.normality,)

    def _facts(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return what the summary says of the method, and of how well it fits."""
        return {}, {
            "R-squared": f"{self.rsquared:z.3f}",
            "Leave-one-out RMSE": number(self.loo_rmse),
            "AICc": f"{self.aicc:.4f}",
        }

    def _notes(self) -> list[str]:
        """Return what a reader should do about this kind of response."""
        notes = report.isolated_row_notes(self)
        if self._estimation.is_binary:
            notes.append(
                "The response is 0 or 1, and this linear fit can leave that range. For "
                "probabilities, pass family=sm.families.Binomial()."
            )
        return notes

    def _captions(self) -> list[str]:
        """Return the facts about this kind of response that have no place in `_facts`."""
        return []

    def _cautions(self) -> list[str]:
        return report.cautions(self) + super()._cautions()

    def _rate_of(self, direction: Direction, deriv: int) -> Rate:
        return Rate.along(self._estimation.dataset, self._estimation.key(direction), deriv)

    def _rates(self, dataset: Dataset) -> dict[str, Rate]:
        return report.rates(dataset, self._estimates.names)

    def _name_of(self, direction: Direction, deriv: int) -> str:
        name = self._estimation.curve_name(direction)
        return {0: name, 1: f"slope of {name}"}.get(deriv, f"derivative {deriv} of {name}")

    def _describe(self, found: dict[str, Effect], estimation: RegressionEstimation) -> Estimates:
        dependence = estimation.dependence
        data, df = estimation.dataset, max(self.df_resid, 1e-3)
        return Estimates(
            list(found),
            np.array([effect.value for effect in found.values()]),
            covariance_of(estimation.inference, estimation.samples[0], list(found.values())),
            float(dependence.small_sample(self.nobs, df)[1] if dependence else df),
            estimation.options.use_t,
            [effect.share for effect in found.values()],
            is_labelled=data.design.formula is not None or data.index is not None,
        )

    @cached_property
    def _estimates(self) -> Estimates:  # type: ignore[override]
        found = parameters.coefficients(self._estimation.reduced)
        if unknown := [name for name, effect in found.items() if np.isnan(effect.value)]:
            warn(
                f"No window holds enough distinct values to estimate {', '.join(unknown)}, so "
                "params has NaN there. Widen the bandwidth.",
                EmptyWindowWarning,
            )
        return self._describe(found, self._estimation.reduced)

    @property
    def fittedvalues(self) -> ByPoint:
        """The fit at each row; for a Dask frame, a lazy series."""
        estimation = self._estimation
        if estimation.dataset.condensed:
            return at_fitted_rows(estimation)
        return estimation.dataset.rows("fittedvalues").wrap(estimation.fitted.copy())

    @property
    def resid(self) -> ByPoint:
        """The response less the fit; for a Dask frame, a lazy series."""
        estimation = self._estimation
        if estimation.dataset.condensed:
            return at_fitted_rows(estimation, residuals=True)
        return estimation.dataset.rows("resid").wrap(estimation.residuals.copy())

    @property
    def leverage(self) -> ByPoint:
        """The weight of each observation in its own fit."""
        estimation = self._estimation
        rows, fit = estimation.dataset.rows("leverage"), estimation.exact_fit
        return rows.wrap(
            1 - (1 - fit.leverage) * fit.within.kept if fit.within else fit.leverage.copy()
        )

    @property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """The effect of each level of each absorbed factor, with a mean over the rows of zero."""
        design, term = self._estimation.dataset.design, self._estimation.fit.linear
        pairs = zip(
            design.variables(design.absorbed),
            term.effects if isinstance(term, Absorbed) else (),
            strict=True,
        )
        return {v.name: pd.Series(found, v.levels, name=v.name).dropna() for v, found in pairs}

    @cached_property
    def rsquared_within(self) -> float:
        """The share explained of what the fixed effects leave; without any, `rsquared`."""
        fit = self._estimation.fit
        if fit.within is None:
            return self.rsquared
        total = fit.sample.mean(fit.within.absorber.within(fit.sample.centred_y) ** 2)
        return 1 - fit.mean_square / total if total > 0 else np.nan

    @property
    def degree(self) -> int | pd.Series:
        """The degree of the local polynomial; with several smooths, that of each."""
        design, choices = self._definition.dataset.design, self._definition.choices
        degrees = {design.label(s): c.degree for s, c in zip(design.smooths, choices, strict=True)}
        return choices[0].degree if len(choices) == 1 else pd.Series(degrees, name="degree")

    @cached_property
    def df_model(self) -> float:
        """The trace of the smoother."""
        return float(self._estimation.reduced.fit.trace)

    @property
    def df_resid(self) -> float:
        """The number of observations less `df_model`."""
        return self.nobs - self.df_model

    @cached_property
    def scale(self) -> float:
        """The residual variance."""
        return float(self._estimation.reduced.inference.terms[0].residuals.scale)

    @cached_property
    def rsquared(self) -> float:
        """One less the residual sum of squares over the total; NaN if the response is constant."""
        return float(self._estimation.reduced.share_explained)

    @property
    def rsquared_adj(self) -> float:
        """`rsquared`, adjusted for `df_model`."""
        room = self.df_resid
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / room if room > 1e-6 else np.nan

    @cached_property
    def aicc(self) -> float:
        """The corrected AIC of Hurvich, Simonoff and Tsai (1998), which ``bw="aic"`` minimises."""
        estimation, sample = self._estimation.reduced, self._estimation.reduced.samples[0]
        within = estimation.fit.within
        kept = (1 - sample.mean(estimation.fit.leverage)) / (within.gain if within else 1)
        penalty = aicc_penalty(1 - kept, sample.effective_size)
        return float(np.log(max(estimation.mean_loss, 1e-300)) + penalty)

    @cached_property
    def loo_rmse(self) -> float:
        """The root mean squared leave-one-out error, over rows with a neighbour in reach."""
        estimation = self._estimation.reduced
        sample, squares = estimation.samples[0], estimation.leave_one_out_squares
        share = sample.mean(np.isfinite(squares) * 1.0)
        return float(np.sqrt(sample.mean(np.nan_to_num(squares)) / share)) if share else np.nan

    @cached_property
    def converged(self) -> bool:
        """Whether backfitting found smooths that the data tell apart; always true with one."""
        return bool(self._estimation.convergence[0])

    @cached_property
    def iterations(self) -> int:
        """The number of sweeps that backfitting took."""
        return self._estimation.convergence[1]

    @property
    def mle_retvals(self) -> dict[str, int]:
        """`converged` and `iterations`, by name."""
        return {"converged": self.converged, "iterations": self.iterations}

    @property
    def llf(self) -> NoReturn:
        """Not available."""
        raise NotImplementedError(
            "A kernel regression has no likelihood. Compare aicc or loo_rmse."
        )

    @property
    def normalized_cov_params(self) -> NoReturn:
        """Not available."""
        raise NotImplementedError("The covariance is no multiple of scale. Use cov_params().")

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Sequence[tuple[str, Floats]] | None = None,
        combine_terms: Sequence[str] | None = None,
        scalar: bool = True,
    ) -> WaldTestResults:
        """Test that each term's `params` are all zero.

        A smooth's parameter is its average slope. To test the whole curve, use `test_constant`.

        Parameters
        ----------
        skip_single, extra_constraints, combine_terms, scalar
            As in statsmodels.

        Returns
        -------
        WaldTestResults
        """
        rows = np.eye(len(self._estimates.names))
        terms = {name: rows[places] for name, places in parameters.terms(self._definition).items()}
        constraints = [(name, r) for name, r in terms.items() if len(r) > 1 or not skip_single]
        for part in combine_terms or ():
            constraints.append((part, np.vstack([r for name, r in terms.items() if part in name])))
        constraints += extra_constraints or ()
        return self._statistics.wald_test_terms(True, constraints, scalar=scalar)

    def t_test_pairwise(
        self,
        term_name: str,
        method: str | Sequence[str] = "hs",
        alpha: float = 0.05,
        factor_labels: Sequence[str] | None = None,
    ) -> MultiCompResult:
        """Compare every two levels of a factor, linear or in a smooth.

        Parameters
        ----------
        term_name, method, alpha, factor_labels
            As in statsmodels.

        Returns
        -------
        MultiCompResult
        """
        levels, codes = parameters.level_codes(self._definition, term_name)
        labels = levels if factor_labels is None else factor_labels
        if len(labels) != len(levels):
            raise ValueError(f"factor_labels must name the {len(levels)} levels of {term_name}.")
        first, second = (places.tolist() for places in np.triu_indices(len(levels), 1))
        names = [f"{labels[j]}-{labels[i]}" for i, j in zip(first, second, strict=True)]
        contrasts = codes[second] - codes[first]
        frame = t_test_multi(self, contrasts, method, alpha, contrast_names=names)
        return MultiCompResult(
            result_frame=frame,
            contrasts=contrasts,
            contrast_labels=names,
            term=term_name,
            term_encoding_matrix=codes[:, codes.any(axis=0)],
        )

    @lists_keywords
    def predict(self, exog: Exog | None = None, *, deriv: int = 0) -> ByPoint:
        """Return the fit, or a derivative of it.

        Parameters
        ----------
        exog : frame, dict, array or number, optional
            The points; by default the fitted rows.
        deriv : int
            For degree one and up, ``deriv!`` times that coefficient of the local polynomial. For
            Nadaraya-Watson, the slope of the fitted curve.

        Returns
        -------
        Series, ndarray or float
            A derivative in several continuous variables has a column for each. The result is NaN
            where an input is missing, and where no row has weight.
        """
        if exog is None and deriv == 0:
            return self.fittedvalues
        return self._predict(exog, deriv, self._rows)

    @lists_keywords
    def get_prediction(
        self, exog: Exog | None = None, *, deriv: int = 0, term: str | None = None
    ) -> Prediction:
        """Return the fit, or a derivative, with pointwise intervals.

        Parameters
        ----------
        exog, deriv
            As for `predict`.
        term : str, optional
            A variable in a smooth. A derivative is taken along it, `exog` need hold only that
            smooth's variables, and the other terms stay at their means. With ``s(x, by=d)``,
            ``"x:d"`` is the coefficient of d; with a factor, ``"x:g[a]"`` is one level's curve.

        Returns
        -------
        Prediction
        """
        return self._prediction(*self._request(exog, deriv, term, default_grid=False))

    def _prediction(self, rows: NewRows, deriv: int, direction: Direction) -> Prediction:
        estimation = self._estimation
        pointwise = estimation.pointwise(rows.values, deriv, direction)
        positions = estimation.positions(rows.values)
        self._checked(pointwise.estimate, estimation.is_wild(rows.values, direction))
        is_whole = deriv == 0 and all(at is not None for at in positions.smooths)
        has_noise = (
            is_whole and estimation.is_least_squares and not estimation.is_coefficient(direction)
        )
        noise = partial(estimation.error_variance, positions) if has_noise else None
        return Prediction(pointwise, rows, noise)

    @lists_keywords
    def conf_band(
        self,
        exog: Exog | None = None,
        *,
        alpha: float = 0.05,
        deriv: int = 0,
        method: str = "multiplier",
        reps: int | None = None,
        rng: Seed = None,
        term: str | None = None,
        wild_weights: str | None = None,
    ) -> Band:
        """Return a band that holds the whole curve with probability ``1 - alpha``.

        Parameters
        ----------
        exog : frame, dict or array, optional
            The points. By default they run from the 1st to the 99th percentile of `term`, with
            other terms at their means and the smooth's other variables at their medians.
        alpha : float
        deriv : int
        method : {"multiplier", "wild", "pairs", "block"}
            How the bootstrap draws. "pairs" resamples rows or clusters, "block" runs of rows.
        reps : int, optional
            The number of draws: by default 1999 for "multiplier", and otherwise 499.
        rng : Generator or int, optional
            Without one, the band repeats exactly.
        term : str, optional
            A variable in a smooth, or a curve such as ``"x:d"``; by default the first variable.
        wild_weights : {"rademacher", "mammen", "webb"}, optional
            By default Rademacher's, or Webb's for up to 12 clusters.

        Returns
        -------
        Band
        """
        request = self._request(exog, deriv, term, default_grid=True)
        return self._band(*request, alpha, method, reps, rng, wild_weights)

    def smoother_weights(self, exog: Exog | None = None) -> pd.DataFrame | Floats:
        """Return the matrix that maps the response to the fit of a lone smooth.

        Parameters
        ----------
        exog : frame, dict, array or number, optional
            As for `predict`.

        Returns
        -------
        DataFrame or ndarray
            A row for each point, and a column for each observation.
        """
        self._estimation.dataset.require_rows("smoother_weights()")
        estimation, rows = self._estimation, self._rows(exog)
        if not (estimation.is_lone and estimation.is_least_squares):
            raise ValueError(
                "smoother_weights() needs least squares on one smooth, and no other term."
            )
        at, data = estimation.targets(rows.values), estimation.dataset
        if len(at) * data.size > _MOST_WEIGHTS:
            raise ValueError(
                f"The matrix would have {len(at)} by {data.size} entries; the limit is "
                f"{_MOST_WEIGHTS:,}. Ask for fewer points at a time."
            )
        matrix = rows.expand(self._checked(estimation.fit.smooths[0].weight_matrix(at)))
        return matrix if rows.index is None else pd.DataFrame(matrix, rows.index, data.index)

    def conditional_variance(self, exog: Exog | None = None) -> ByPoint:
        """Return the variance of the response given the smooths' variables.

        Parameters
        ----------
        exog : frame, dict, array or number, optional
            As for `predict`.

        Returns
        -------
        Series, ndarray or float
        """
        estimation = self._estimation
        rows = self._rows(exog, [key for keys in estimation.keys for key in keys])
        variance = estimation.error_variance(estimation.positions(rows.values))
        return rows.wrap(self._checked(variance))

    def _test_polynomial(
        self, degree: int, term: str | None, method: str, reps: int, rng: Seed
    ) -> HypothesisTest:
        estimation = self._estimation.for_method(check_test_method(method))
        numbers = range(len(estimation.keys))
        named = [*map(Direction, numbers)] if term is None else [estimation.find(term)]
        for variable in map(estimation.variable, named):
            if degree and variable.period:
                raise ValueError(
                    f"{variable.name} is periodic, so its curve cannot be a line. Use "
                    "test_constant(), or test_parametric() with a fit on sines and cosines."
                )
        tests = [estimation.polynomial_test(direction) for direction in named]
        shown = [part for d in named for part in estimation.curves_in(d)]
        null = " and ".join(map(estimation.label, shown))
        null += (" is " if len(shown) == 1 else " are ") + ("linear" if degree else "constant")
        null += " between its breaks" if estimation.settings.breaks else ""
        return run_test(null, lambda *draw: [test(degree, *draw) for test in tests], reps, rng)

    def test_constant(
        self,
        term: str | None = None,
        *,
        method: str = "multiplier",
        reps: int = TEST_REPS,
        rng: Seed = None,
    ) -> HypothesisTest:
        """Test that a smooth is constant.

        Parameters
        ----------
        term : str, optional
            A variable in the smooth, or a curve such as ``"x:d"``; by default all are tested.
        method : {"multiplier", "block"}
            The bootstrap draws as the covariance type implies, or by runs of rows.
        reps, rng
            The number of draws and their seed, as for `conf_band`.

        Returns
        -------
        HypothesisTest
        """
        return self._test_polynomial(0, term, method, reps, rng)

    def test_linear(
        self,
        term: str | None = None,
        *,
        method: str = "multiplier",
        reps: int = TEST_REPS,
        rng: Seed = None,
    ) -> HypothesisTest:
        """Test that a smooth is linear.

        Parameters
        ----------
        term, method, reps, rng
            As for `test_constant`.

        Returns
        -------
        HypothesisTest
        """
        return self._test_polynomial(1, term, method, reps, rng)

    def test_significance(
        self, name: str, *, method: str = "multiplier", reps: int = TEST_REPS, rng: Seed = None
    ) -> HypothesisTest:
        """Test that a variable in a smooth has no effect, given all the others.

        Parameters
        ----------
        name : str
            With ``s(x, by=d)``, ``"d"`` or ``"x:d"`` tests that the coefficient is zero throughout.
        method, reps, rng
            As for `test_constant`.

        Returns
        -------
        HypothesisTest
        """
        null, test = self._estimation.for_method(check_test_method(method)).significance_test(name)
        return run_test(null, lambda *draw: [test(*draw)], reps, rng)

    def _parametric(self, results: Results) -> Parametric:
        y = self._estimation.samples[0].y
        assert y is not None
        return read_parametric(results, self._estimation.dataset, y, family_of(results))

    def test_parametric(
        self,
        ols_results: Results,
        *,
        method: str = "multiplier",
        reps: int = TEST_REPS,
        rng: Seed = None,
    ) -> ParametricTest:
        """Test that a parametric fit has the right form along the smooths.

        Parameters
        ----------
        ols_results : results
            A fit on the same rows: OLS, WLS, a GLM, or a logit, probit or count model.
        method, reps, rng
            As for `test_constant`.

        Returns
        -------
        ParametricTest
            Its ``plot()`` shows where that fit leaves the band.
        """
        estimation = self._estimation.for_method(check_test_method(method))
        estimation.dataset.require_rows("test_parametric()")
        fit, samples = self._parametric(ols_results), estimation.samples
        if fit.weights is not None:
            samples = [
                sample.reweighted(fit.residuals, fit.weights, fit.weights) for sample in samples
            ]
        pairs = zip(estimation.tests, samples, strict=True)
        tests = [partial(t.parametric, rows, fit.regressors, fit.residuals) for t, rows in pairs]
        null = "the parametric model is correctly specified"
        test = run_test(null, lambda *draw: [test(*draw) for test in tests], reps, rng)
        draw = partial(fits.against_parametric, estimation, fit.fitted)
        return ParametricTest(**vars(test), _against_band=draw)

    @lists_keywords
    def get_margeff(
        self, at: str = "overall", method: str = "dydx", *, atexog: Mapping[str, Any] | None = None
    ) -> MarginalEffects:
        """Return derivatives of continuous variables, and contrasts with each factor's first level.

        A column has one effect, through all the terms that are computed from it.

        Parameters
        ----------
        at : {"overall", "mean", "median"}
            Average over the rows, or set each continuous variable to its mean or median first.
        method : {"dydx", "eyex", "dyex", "eydx"}
            With "ey" changes in the fit are relative, and with "ex" those in the variable, so that
            "eyex" gives elasticities.
        atexog : dict, optional
            Values at which to hold some variables, by name. Lists give effects at each combination.

        Returns
        -------
        MarginalEffects
        """
        estimation, at = self._estimation, check_choice(at, ("overall", "mean", "median"), "at")
        method, held = check_choice(method, margins.METHODS, "method"), dict(atexog or {})
        estimates = self._describe(
            margins.marginal_effects(estimation, at, method, held), estimation
        )
        self._checked(estimates.values)
        header = report.effect_header(self, at, method, held)
        rates = {} if "ex" in method else report.rates(estimation.dataset, estimates.names)
        response = self.model.endog_names
        return MarginalEffects(estimates, method, response, self.nobs, header, rates)

    def _draw(
        self, ax: Axes | Sequence[Axes] | None, groups: Groups, term: str | None, style: Style
    ) -> Figure:
        if term is None:
            return fits.overview(ax, groups, style)
        terms = [fits.find(self._estimation, term)]
        return fits.draw(canvas.panels(ax, 1), groups, terms, style)

    def _checks(self, term: str | None, style: Style, *, brief: bool) -> list[canvas.Panel]:
        checks = [*self._panels, *self._quantile_panels]
        direction = self._direction(term)
        return diagnostics.panels(self._estimation, direction, style, checks, brief=brief)

    def plot_partial(self, term: str, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the fit along one variable, with partial residuals and a band.

        Parameters
        ----------
        term : str
            A variable in a smooth, or a linear factor. For ``"x:d"``, a varying coefficient is
            drawn over the distribution of x.
        ax, **options
            As for `plot`.

        Returns
        -------
        Figure
        """
        return self.plot(ax, term=term, **options)

    def plot_surface(
        self,
        first: str,
        second: str,
        ax: Axes | None = None,
        *,
        too_far: float = surfaces.TOO_FAR,
        color: Colors = None,
        label: str | None = None,
        points: bool | None = None,
        **line_options: object,
    ) -> Figure:
        """Draw contours of the fit, where it has rows.

        Parameters
        ----------
        first, second : str
            Two continuous variables of one smooth.
        ax : Axes, optional
        too_far : float
            As in mgcv, nothing is painted farther than this from a row, in a plot scaled to the
            unit square. ``np.inf`` paints everything.
        color, **line_options
            If any is given, lines are drawn between the shades.
        label : str, optional
            The title.
        points : bool, optional
            Whether to draw the rows; by default up to 2,000 are.

        Returns
        -------
        Figure
        """
        pair = [self._estimation.find(name) for name in (first, second)]
        is_valid = pair[0].number == pair[1].number and len(set(pair) & set(self._slopes())) == 2
        if not is_valid:
            raise ValueError(
                f"{first} and {second} must be two continuous variables of one smooth."
            )
        if not too_far > 0:
            raise ValueError(f"too_far must be positive, not {too_far!r}.")
        style = read_style(color, label, None, points, None, 0.05, line_options)
        groups = Groups.of_one(self._estimation)
        return surfaces.draw([canvas.single(ax)], groups, pair, style, too_far)

    def _group_curves(self, groups: Groups, intervals: Intervals) -> list[Table]:
        return report.group_curves(groups, intervals)

    def _report(self, intervals: Intervals) -> Report:
        return report.report(self, intervals)
