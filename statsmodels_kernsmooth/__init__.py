"""Exact, fast kernel density estimation and kernel regression for statsmodels."""

from . import asymptotics
from ._settings import config
from .api import (
    conditional_kde,
    kde,
    local_linear,
    local_polynomial,
    local_quantile,
    nadaraya_watson,
    naive_bayes,
    rd,
)
from .base.estimates import MarginalEffects
from .base.grouped_results import GroupedResults
from .base.outputs import Band, HypothesisTest, ParametricTest, Prediction
from .classifier.model import KernelNaiveBayes
from .classifier.results import KernelNaiveBayesResults
from .conditional.model import ConditionalDensity
from .conditional.results import ConditionalDensityResults
from .density.model import KernelDensity
from .density.results import KernelDensityResults
from .discontinuity.groups import GroupedDiscontinuityResults
from .discontinuity.manipulation import DensityTest
from .discontinuity.model import RegressionDiscontinuity
from .discontinuity.results import RegressionDiscontinuityResults
from .engine.native import BUILD as engine_build
from .exceptions import BandwidthWarning, EmptyWindowWarning, KernSmoothWarning
from .kernels import Kernel
from .quantile.fan import QuantileFan
from .quantile.model import LocalQuantile
from .quantile.results import LocalQuantileResults
from .regression.likelihood.results import LocalLikelihoodResults
from .regression.model import LocalLinear, LocalPolynomial, NadarayaWatson
from .regression.results import LocalPolynomialResults
from .regression.robust import RobustResults
from .saving import load

__version__ = "0.1.0"

__all__ = [
    "Band",
    "BandwidthWarning",
    "ConditionalDensity",
    "ConditionalDensityResults",
    "DensityTest",
    "EmptyWindowWarning",
    "GroupedDiscontinuityResults",
    "GroupedResults",
    "HypothesisTest",
    "KernSmoothWarning",
    "Kernel",
    "KernelDensity",
    "KernelDensityResults",
    "KernelNaiveBayes",
    "KernelNaiveBayesResults",
    "LocalLikelihoodResults",
    "LocalLinear",
    "LocalPolynomial",
    "LocalPolynomialResults",
    "LocalQuantile",
    "LocalQuantileResults",
    "MarginalEffects",
    "NadarayaWatson",
    "ParametricTest",
    "Prediction",
    "QuantileFan",
    "RegressionDiscontinuity",
    "RegressionDiscontinuityResults",
    "RobustResults",
    "asymptotics",
    "conditional_kde",
    "config",
    "engine_build",
    "kde",
    "load",
    "local_linear",
    "local_polynomial",
    "local_quantile",
    "nadaraya_watson",
    "naive_bayes",
    "rd",
]
