"""The indicators γ as a PyMC variable, under any prior over models."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor
from scipy.special import expit

from bvs_pymc.design.selection import Selection
from bvs_pymc.engines.compound.variables import derived_variable, python_draw
from bvs_pymc.priors.simulation import simulate_models
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Ints

_MOST_REJECTIONS = 10_000


def indicators(name: str, selection: Selection, live: Flags, dims: str) -> Tensor:
    """Declare γ in the current model, with an entry for every term, live or not.

    In sampling, the slab's own density rules out any model for which it does not exist. Prior draws
    reject such models here.
    """
    space = selection.space
    if space.independent and selection.all_possible:
        probability = np.zeros(len(live))
        probability[live] = np.where(space.forced, 1.0, expit(space.log_odds))
        return pm.Bernoulli(name, probability, shape=len(live), dims=dims)
    smallest = np.zeros(len(live), dtype=np.int64)
    smallest[live] = space.forced
    return derived_variable(
        name,
        [],
        logp=partial(_log_prior, space, live),
        draw=lambda: python_draw(partial(_prior_draw, selection, live), smallest),
        start=smallest,
        dims=dims,
    )


def _log_prior(space: ModelSpace, live: Flags, gamma: Tensor) -> Tensor:
    held = gamma[np.flatnonzero(live)]
    allowed = pt.eq(gamma.sum(), held.sum()) & pt.all(held >= space.forced)
    # A plain pm.sample gives γ to Metropolis, which proposes any integer.
    allowed &= pt.all((gamma >= 0) & (gamma <= 1))
    if len(space.rules):
        allowed &= pt.all(held[space.rules[:, 0]] <= held[space.rules[:, 1]])
    size_weight = pt.as_tensor(space.size_weight)[pt.gt(held[space.free], 0).sum()]
    return pt.where(allowed, pt.sum(held * space.log_odds) + size_weight, -np.inf)


def _prior_draw(selection: Selection, live: Flags, rng: np.random.Generator) -> Ints:
    space = selection.space
    rules, model = np.searchsorted(space.free, space.rules), space.forced.copy()
    # The size of a beta-binomial model moves as a random walk, which needs about p sweeps.
    sweeps = 1 if space.independent else 100 + 10 * len(space.free)
    for _ in range(_MOST_REJECTIONS):
        chain = simulate_models(space.log_odds[space.free], space.size_weight, rules, sweeps, rng)
        model[space.free] = chain[-1]
        if selection.is_possible(model):
            draw = np.zeros(len(live), dtype=np.int64)
            draw[live] = model
            return draw
    raise ValueError(
        "The inclusion prior almost always picks dependent columns, which have no g-prior. Choose "
        "one that expects fewer terms."
    )
