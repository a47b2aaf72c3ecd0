"""Lists of models: all that a prior allows, and what their probabilities add up to."""

import math
from itertools import combinations

import numpy as np

from bvs_pymc.engines.outputs import LISTED_MODELS, ModelList
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints

LONGEST_SECONDS = 1200.0


def check_duration(space: ModelSpace, seconds: float) -> None:
    """Refuse an enumeration that is estimated to take too long."""
    if seconds > LONGEST_SECONDS:
        raise ValueError(
            f"Enumerating the models of {len(space.free):,} free terms would pass the limit of "
            f"about {LONGEST_SECONDS / 60:.0f} minutes. Use fit(method='gibbs'), or force some "
            "terms in or out."
        )


def model_count(space: ModelSpace) -> float:
    """The number of models that are not too large, which is infinite if it is hopeless."""
    if space.largest > 40:
        return math.inf
    return float(min(sum(math.comb(len(space.free), n) for n in range(space.largest + 1)), 10**99))


def allowed_models(space: ModelSpace) -> Flags:
    """Every model that the prior allows, as (model, term) indicators."""
    sizes = range(space.largest + 1)
    subsets = [subset for size in sizes for subset in combinations(space.free, size)]
    models = np.tile(space.forced, (len(subsets), 1))
    for model, subset in zip(models, subsets, strict=True):
        model[list(subset)] = True
    return models[np.isfinite(space.log_prior(models))]


def margins(
    space: ModelSpace, models: Flags, probability: Floats
) -> tuple[Floats, Floats, ModelList]:
    """Each term's inclusion, the probability of each number of free terms, and the best models."""
    best = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)][:LISTED_MODELS]
    return (
        np.where(space.forced, 1.0, np.minimum(probability @ models, 1.0)),
        np.bincount(models[:, space.free].sum(axis=1), probability, len(space.size_weight)),
        ModelList(models[best], probability[best]),
    )


def resample(weights: Floats, count: int, offset: float) -> Ints:
    """Systematic resampling: the entries at even steps through the weights, from an offset < 1."""
    reach = np.cumsum(weights)
    picks = np.searchsorted(reach, (np.arange(count) + offset) / count * reach[-1])
    return np.minimum(picks, len(reach) - 1)
