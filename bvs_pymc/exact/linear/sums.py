"""Sums over the models of a linear regression, and the way to get them when the models are few."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.exact.linear.evidence import normalise
from bvs_pymc.exact.linear.listing import batches, score_models
from bvs_pymc.outputs import LISTED_MODELS, ModelList
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.regression import Regression
from bvs_pymc.work import Tick


class Sums(NamedTuple):
    """As `bvs_pymc.outputs.Enumeration`, with the mean of σ² and a weighted sample of models."""

    inclusion: Floats
    size: Floats
    mean: Floats
    covariance: Floats
    noise: float
    best: ModelList
    sample: ModelList


def allowed_models(space: ModelSpace) -> Flags:
    """Every model that the prior allows, as (model, term) indicators."""
    sizes = range(space.largest + 1)
    subsets = [subset for size in sizes for subset in combinations(space.free, size)]
    models = np.tile(space.forced, (len(subsets), 1))
    for model, subset in zip(models, subsets, strict=True):
        model[list(subset)] = True
    return models[np.isfinite(space.log_prior(models))]


def sum_over_list(regression: Regression, log_sd: Floats, tick: Tick) -> Sums:
    """Fit each allowed model by itself. This needs no compiled code, and so starts at once."""
    space, width = regression.space, regression.X.shape[1]
    models = allowed_models(space)
    _, probability = normalise(score_models(regression, log_sd, models))
    means, covariance, noise = np.zeros((len(models), width)), np.zeros((width, width)), 0.0
    for places, batch in batches(regression, log_sd, models):
        weight, columns = probability[places], batch.columns
        means[places[:, None], columns], within, variance = batch.moments()
        np.add.at(
            covariance, (columns[:, None], columns[..., None]), weight[:, None, None] * within
        )
        noise += float(weight @ variance)
        tick(len(places) / len(models))
    mean = probability @ means
    means -= mean
    covariance += means.T * probability @ means
    order = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)]
    ranked = ModelList(models[order], probability[order])
    return Sums(
        np.where(space.forced, 1.0, probability @ models),
        np.bincount(models[:, space.free].sum(axis=1), probability, len(space.size_weight)),
        mean,
        covariance,
        noise,
        ModelList(ranked.members[:LISTED_MODELS], ranked.probability[:LISTED_MODELS]),
        ranked,
    )
