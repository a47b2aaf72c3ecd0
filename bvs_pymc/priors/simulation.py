"""Draws from a prior over models whose terms depend on one another."""

import numpy as np

from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import kernel


@kernel
def simulate_models(
    log_odds: Floats, size_weight: Floats, rules: Ints, sweeps: int, rng: np.random.Generator
) -> Flags:
    """The state after each of some Gibbs sweeps over the prior, from the empty model."""
    count = len(log_odds)
    parents = [rules[rules[:, 0] == term, 1] for term in range(count)]
    children_in = np.zeros(count, np.int64)
    model, size = np.zeros(count, np.bool_), 0
    models = np.empty((sweeps, count), np.bool_)
    for sweep in range(sweeps):
        for term in range(count):
            locked = children_in[term] > 0
            for parent in parents[term]:
                locked |= not model[parent]
            if locked:
                continue
            others = size - model[term]
            gain = log_odds[term] + size_weight[others + 1] - size_weight[others]
            wanted = rng.random() * (1 + np.exp(-gain)) < 1
            for parent in parents[term]:
                children_in[parent] += int(wanted) - int(model[term])
            model[term], size = wanted, others + wanted
        models[sweep] = model
    return models
