"""Which terms the best models hold."""

from typing import NamedTuple

import pandas as pd

from bvs_pymc.results.fit import Fit
from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.arrays import Flags, Floats

from .choice import Terms, choose_terms

_MOST_TERMS = 40


class Membership(NamedTuple):
    """The best models' probabilities, and a (term, model) grid of the terms to show.

    `held` counts the terms that any of these models holds, shown or not.
    """

    probability: Floats
    names: pd.Index
    grid: Flags
    held: int


def membership(fit: Fit, terms: Terms, count: int) -> Membership:
    """Take the `count` best models, and the named terms or else the likeliest that they hold."""
    check_count("count", count, least=1)
    models = fit.posterior.models.value
    members, probability = models.members[:count], models.probability[:count]
    held = members.any(axis=0)
    rows = min(max(int(held.sum()), 1), _MOST_TERMS)
    chosen = choose_terms(fit.inclusion + held, terms, rows)
    return Membership(
        probability, fit.inclusion.index[chosen], members[:, chosen].T, int(held.sum())
    )
