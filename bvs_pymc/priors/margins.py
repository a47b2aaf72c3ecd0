"""What a prior over models implies for each term and for the model size.

Bayes factors for inclusion divide by these. They are sums over models, which factorise: give each
model the weight Π odds_j t^size, and the coefficients of the resulting polynomial in t are the
weights of the sizes. Under heredity the sum factorises once the parents are fixed, so it runs over
the parents' states: all of them if they are few, and otherwise a Monte Carlo sample.
"""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate

import numpy as np

from bvs_pymc.support.arrays import Flags, Floats, Ints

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
    length = max(int(np.isfinite(size_weight).sum()), 1)
    times = partial(_product, length=length)
    factors = list(map(_binomial, values, counts, strict=True))
    before = list(accumulate(factors, times, initial=np.zeros(1)))
    by_size = before[-1] + size_weight[:length]
    if not size_weight.any():
        return by_size, np.logaddexp.reduce(by_size) - np.logaddexp(0, -log_odds)
    after = list(accumulate(factors[::-1], times, initial=np.zeros(1)))[-2::-1]
    by_group = []
    for value, count, left, right in zip(values, counts, before, after, strict=False):
        others = times(times(left, right), _binomial(value, count - 1))[: length - 1]
        by_group.append(np.logaddexp.reduce(others + size_weight[1:length]) + value)
    return by_size, np.array(by_group)[group]


def _binomial(log_odds: float, count: int) -> Floats:
    """The log coefficients of (1 + odds t)^count."""
    size = np.arange(1, count + 1)
    return np.r_[0.0, np.cumsum(np.log((count + 1 - size) / size) + log_odds)]


def _product(first: Floats, second: Floats, length: int) -> Floats:
    """The first log coefficients of the product of two polynomials."""
    short, long = sorted((first[:length], second[:length]), key=len)
    product = np.full(len(short) + len(long) - 1, -np.inf)
    for shift, coefficient in enumerate(short):
        part = product[shift : shift + len(long)]
        np.logaddexp(part, long + coefficient, out=part)
    return product[:length]
