"""What a prior over models implies for each term and for the model size.

Bayes factors for inclusion divide by these. They are sums over models, which factorise: give each
model the weight Π odds_j t^size, and the coefficients of the resulting polynomial in t are the
weights of the sizes. Under heredity the sum factorises once the parents are fixed, so it runs over
the parents' states: all of them if they are few, and otherwise a Monte Carlo sample.
"""

from collections.abc import Iterator

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints

_MOST_PARENTS = 12
_SWEEPS = 20_000


def prior_margins(log_odds: Floats, size_weight: Floats, rules: Ints) -> tuple[Floats, Floats]:
    """The prior probability of each free term, and of each model size."""
    if len(np.unique(rules[:, 1])) > _MOST_PARENTS:
        from bvs_pymc.priors.simulation import simulate_models

        models = simulate_models(log_odds, size_weight, rules, _SWEEPS, np.random.default_rng(0))
        return models.mean(0), np.bincount(models.sum(1), minlength=len(size_weight)) / _SWEEPS
    terms = np.full(len(log_odds), -np.inf)
    sizes = np.full(len(size_weight), -np.inf)
    for held, open_ in _parent_states(len(log_odds), rules):
        first, base = held.sum(), log_odds[held].sum()
        weight = size_weight[first : first + open_.sum() + 1] + base
        by_size, by_term = _independent_sums(log_odds[open_], weight)
        span = slice(first, first + len(by_size))
        sizes[span] = np.logaddexp(sizes[span], by_size)
        terms[open_] = np.logaddexp(terms[open_], by_term)
        terms[held] = np.logaddexp(terms[held], np.logaddexp.reduce(by_size))
    total = np.logaddexp.reduce(sizes)
    return np.exp(terms - total), np.exp(sizes - total)


def _parent_states(count: int, rules: Ints) -> Iterator[tuple[Flags, Flags]]:
    """For each allowed state of the parents: those that are in, and the terms left open."""
    child, parent = rules.T
    parents = np.unique(parent)
    for code in range(2 ** len(parents)):
        held = np.zeros(count, dtype=bool)
        held[parents] = (code >> np.arange(len(parents))) & 1
        open_ = np.ones(count, dtype=bool)
        open_[child[~held[parent]]] = False
        if not (held & ~open_).any():
            open_[parents] = False
            yield held, open_


def _independent_sums(log_odds: Floats, size_weight: Floats) -> tuple[Floats, Floats]:
    """The log weight of the models of each size, and of those that hold each term."""
    values, group, counts = np.unique(log_odds, return_inverse=True, return_counts=True)
    by_size = _polynomial(values, counts) + size_weight
    if not size_weight.any() and len(log_odds):
        return by_size, np.logaddexp.reduce(by_size) - np.logaddexp(0, -log_odds)
    by_group = [
        np.logaddexp.reduce(_polynomial(values, counts - one) + size_weight[1:]) + value
        for value, one in zip(values, np.eye(len(values), dtype=np.int64), strict=True)
    ]
    return by_size, np.array(by_group)[group]


def _polynomial(log_odds: Floats, counts: Ints) -> Floats:
    """The log coefficients of Π (1 + odds t)^count."""
    product = np.zeros(1)
    for value, count in zip(log_odds, counts, strict=True):
        size = np.arange(1, count + 1)
        binomial = np.r_[0.0, np.cumsum(np.log((count + 1 - size) / size) + value)]
        short, long = sorted((product, binomial), key=len)
        product = np.full(len(short) + len(long) - 1, -np.inf)
        for shift, coefficient in enumerate(short):
            part = product[shift : shift + len(long)]
            np.logaddexp(part, long + coefficient, out=part)
    return product
