"""The indicators γ as a PyMC variable, under any prior over models."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor
from scipy.special import expit

from bvs_pymc.arrays import Flags, Ints
from bvs_pymc.compound.variables import derived_variable, python_draw
from bvs_pymc.priors.simulation import simulate_models
from bvs_pymc.priors.space import ModelSpace

_MOST_REJECTIONS = 10_000


def indicators(
    name: str,
    space: ModelSpace,
    live: Flags,
    dims: str | None = "term",
    possible: Callable[[Flags], bool] | None = None,
) -> Tensor:
    """Declare γ in the current model, with an entry for every term, live or not.

    `possible` says whether the slab exists for a model, given over the live terms. Only prior draws
    ask it: in sampling, the slab's own density rules such models out.
    """
    if space.independent and possible is None:
        probability = np.zeros(len(live))
        probability[live] = np.where(space.forced, 1.0, expit(space.log_odds))
        return pm.Bernoulli(name, probability, dims=dims)
    smallest = np.zeros(len(live), dtype=np.int64)
    smallest[live] = space.forced
    return derived_variable(
        name,
        [],
        logp=partial(_log_prior, space, live),
        draw=lambda: python_draw(partial(_prior_draw, space, live, possible), smallest),
        start=smallest,
        dims=dims,
    )


def column_mask(gamma: Tensor, widths: Ints) -> Tensor:
    """Each term's indicator, once for each of its working columns."""
    if (widths == 1).all():
        return pt.specify_shape(gamma, len(widths))
    return gamma[np.repeat(np.arange(len(widths)), widths)]


def _log_prior(space: ModelSpace, live: Flags, gamma: Tensor) -> Tensor:
    held = gamma[np.flatnonzero(live)]
    allowed = pt.eq(gamma.sum(), held.sum()) & pt.all(held >= space.forced)
    # A plain pm.sample gives γ to Metropolis, which proposes any integer.
    allowed &= pt.all((gamma >= 0) & (gamma <= 1))
    if len(space.rules):
        allowed &= pt.all(held[space.rules[:, 0]] <= held[space.rules[:, 1]])
    size_weight = pt.as_tensor(space.size_weight)[pt.gt(held[space.free], 0).sum()]
    return pt.where(allowed, pt.sum(held * space.log_odds) + size_weight, -np.inf)


def _prior_draw(
    space: ModelSpace,
    live: Flags,
    possible: Callable[[Flags], bool] | None,
    rng: np.random.Generator,
) -> Ints:
    rules, model = np.searchsorted(space.free, space.rules), space.forced.copy()
    # The size of a beta-binomial model moves as a random walk, which needs about p sweeps.
    sweeps = 1 if space.independent else 100 + 10 * len(space.free)
    for _ in range(_MOST_REJECTIONS):
        chain = simulate_models(space.log_odds[space.free], space.size_weight, rules, sweeps, rng)
        model[space.free] = chain[-1]
        if possible is None or possible(model):
            draw = np.zeros(len(live), dtype=np.int64)
            draw[live] = model
            return draw
    raise ValueError(
        "The inclusion prior almost always picks dependent columns, which have no g-prior. Choose "
        "one that expects fewer terms."
    )
