"""The terms of a polynomial in several variables."""

from functools import cache
from itertools import combinations_with_replacement


@cache
def monomials(n_variables: int, degree: int) -> list[tuple[int, ...]]:
    """Return each term, lowest degree first, as the sorted variables that it multiplies."""
    degrees = range(max(degree, 0) + 1)
    return [term for k in degrees for term in combinations_with_replacement(range(n_variables), k)]
