"""Check a model's fixed effects, and drop the rows that those would fit perfectly."""

import numpy as np

from .dataset import Dataset
from .settings import Settings

SINGLETON, NO_EVENTS = "no other row in their fixed effect", "only zeros in their fixed effect"


def _check_family(settings: Settings) -> None:
    family = settings.family
    if family and (family.name == "Binomial" or family.link not in ("Log", "Identity")):
        raise ValueError(
            f"Fixed effects would bias a {family.name} fit with the {family.link} link where units "
            "have few rows. Fit a linear or a Poisson model or, for a few large groups, add C(g)."
        )


def informative_rows(dataset: Dataset, settings: Settings) -> Dataset:
    """Drop singletons and, under a log link, units without events, until none is left."""
    design = dataset.design
    if not design.absorbed:
        return dataset
    _check_family(settings)
    has_log = settings.family is not None and settings.family.link == "Log"
    size = 0
    while size != dataset.size:
        size = dataset.size
        for key in design.absorbed:
            codes = dataset.values[key].astype(np.intp)
            if dataset.by is not None and dataset.groups is not None:  # each group has its own
                pairs = codes * len(dataset.labels) + dataset.by.codes(dataset.groups)
                codes = np.unique(pairs, return_inverse=True)[1]
            is_alone = np.bincount(codes, dataset.counts) == 1
            is_empty = has_log and np.bincount(codes, dataset.response != 0) == 0
            for is_dropped, cause in ((is_alone, SINGLETON), (is_empty, NO_EVENTS)):
                if np.any(is_dropped) and (is_lost := np.asarray(is_dropped)[codes]).any():
                    dataset = dataset.take(~is_lost, cause)
                    break
    return dataset
