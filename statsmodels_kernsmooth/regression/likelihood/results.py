"""The results of a local likelihood."""

from ..results import LocalPolynomialResults


class LocalLikelihoodResults(LocalPolynomialResults):
    """The results of a regression with a family."""
