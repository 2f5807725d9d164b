"""Read ``family``: one of statsmodels' families, kept as plain data so that it can be saved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from statsmodels.genmod import families

from .._caching import cached_property
from .._typing import Floats
from .columns import BadRowsError, as_numbers, look_up, private_copy
from .dataset import Dataset
from .design import EXPOSURE, FAILURES, OFFSET
from .new_rows import NewRows

# What each family's response must be, and the test of that.
_NOT_NEGATIVE = ("at least 0", lambda y: y >= 0)
_POSITIVE = ("above 0", lambda y: y > 0)
_RANGES = {
    "Binomial": ("between 0 and 1", lambda y: (y >= 0) & (y <= 1)),
    "Poisson": _NOT_NEGATIVE,
    "NegativeBinomial": _NOT_NEGATIVE,
    "Tweedie": _NOT_NEGATIVE,
    "Gamma": _POSITIVE,
    "InverseGaussian": _POSITIVE,
    "Gaussian": ("finite", np.isfinite),
}
_FAMILY_OPTIONS = {"NegativeBinomial": "alpha", "Tweedie": "var_power"}
_LINK_OPTIONS = {"Power": "power", "NegativeBinomial": "alpha"}
_PLAIN_LINKS = (
    "Logit Probit Cauchy CLogLog LogLog Log LogC Identity Sqrt InversePower InverseSquared"
)


@dataclass(frozen=True)
class Family:
    """The names of a family's class and its link's, and the arguments of each."""

    name: str
    options: dict[str, float]
    link: str
    link_options: dict[str, float]

    @cached_property
    def built(self) -> families.Family:
        """The statsmodels object."""
        link = getattr(families.links, self.link)(**self.link_options)
        return getattr(families, self.name)(link, **self.options, check_link=False)


def _options(value: object, names: dict[str, str]) -> dict[str, float]:
    name = names.get(type(value).__name__)
    return {name: float(getattr(value, name))} if name else {}


def _check_rows(dataset: Dataset, key: str, rule: tuple, advice: str = "") -> None:
    need, is_valid = rule
    if key in dataset.values and (count := int(np.sum(~is_valid(dataset.values[key])))):
        template = f"{{name}} must be {need}, but is not in {{count}} of {{size}} rows.{advice}"
        raise BadRowsError(
            template, {dataset.design.inputs[key].variable.name: count}, dataset.size
        )


def _check_exposure_link(link: str) -> None:
    if link != "Log":
        raise ValueError(f"exposure needs the Log link, not {link}. Use offset.")


def read_family(dataset: Dataset, given: families.Family | None) -> Family | None:
    """Return the family, if the rows suit it."""
    response, name = str(dataset.design.response), type(given).__name__
    if FAILURES in dataset.values and name != "Binomial":
        raise ValueError(
            "The model must have one response; only family=sm.families.Binomial() takes successes "
            "and failures. Write arithmetic inside I(), as in I(y + z)."
        )
    if given is None:
        if OFFSET in dataset.values or EXPOSURE in dataset.values:
            raise ValueError("offset and exposure need a family, such as sm.families.Poisson().")
        return None
    if name not in _RANGES or type(given) is not getattr(families, name):
        raise TypeError(
            f"family must be an instance such as sm.families.Binomial(), not {given!r}. "
            f"Use one of {', '.join(_RANGES)}."
        )
    link, links = type(given.link).__name__, [*_PLAIN_LINKS.split(), *_LINK_OPTIONS]
    if link not in links or type(given.link) is not getattr(families.links, link):
        raise TypeError(f"The family's link {link} is unknown. Use one of {', '.join(links)}.")
    if EXPOSURE in dataset.values:
        _check_exposure_link(link)
    _check_rows(dataset, EXPOSURE, _POSITIVE, " Drop those rows.")
    if FAILURES in dataset.values:
        for key in (response, FAILURES):
            _check_rows(dataset, key, _NOT_NEGATIVE)
    else:
        advice = " For counts, write 'successes + failures ~ ...'." * (name == "Binomial")
        _check_rows(
            dataset, response, _RANGES[name], f" That is the {name} family's range.{advice}"
        )
    return Family(name, _options(given, _FAMILY_OPTIONS), link, _options(given.link, _LINK_OPTIONS))


def offset_of(values: Mapping[str, Floats]) -> Floats | None:
    """Return the offset plus the log of the exposure, if either is given."""
    if EXPOSURE not in values:
        return values.get(OFFSET)
    return np.log(values[EXPOSURE]) + values.get(OFFSET, 0.0)


def with_offsets(rows: NewRows, exog: object, family: Family, **given: object) -> NewRows:
    """Return new rows with any ``offset`` and ``exposure``: values, or names of their columns."""
    columns = {}
    for name, value in given.items():
        if value is not None:
            column = look_up(exog, value, "The new data") if isinstance(value, str) else value
            columns[f"{name}()"] = private_copy(as_numbers(column, name), name)
    if EXPOSURE in columns:
        _check_exposure_link(family.link)
        if np.any(columns[EXPOSURE][0] <= 0):
            raise ValueError("exposure must be above 0.")
    return rows.with_columns(columns) if columns else rows
