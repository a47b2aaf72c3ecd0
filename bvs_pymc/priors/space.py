"""The prior over models, as arrays that every route reads."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from bvs_pymc.priors.by_term import spread
from bvs_pymc.priors.inclusion import Bernoulli, BetaBinomial, ExpectedSize, Inclusion
from bvs_pymc.support.arguments import check_known, check_number, listed
from bvs_pymc.support.arrays import Flags, Floats, Ints

_MOST_STARTING_TERMS = 20


@dataclass(frozen=True)
class ModelSpace:
    """log p(γ) = Σ γ_j log_odds_j + size_weight[number of free terms in] + a constant.

    Attributes
    ----------
    forced : (term,) bool
        Terms that are in every model.
    log_odds : (term,) float
        It is 0 for a forced term.
    size_weight : (free terms + 1,) float
        It is -inf past the largest size.
    rules : (rule, 2) int
        Pairs of free terms, a child and a parent: the child needs the parent.
    """

    forced: Flags
    log_odds: Floats
    size_weight: Floats
    rules: Ints

    @property
    def free(self) -> Ints:
        """The indices of the terms that may be in or out."""
        return np.flatnonzero(~self.forced)

    @property
    def largest(self) -> int:
        """The most free terms that a model may hold."""
        return int(np.isfinite(self.size_weight).sum()) - 1

    @property
    def independent(self) -> bool:
        """Whether the indicators are independent under the prior."""
        return not (len(self.rules) or self.size_weight.any())

    def log_prior(self, models: Flags) -> Floats:
        """The unnormalised log prior of models, given as (..., term) indicators."""
        child, parent = self.rules.T
        allowed = models[..., self.forced].all(-1)
        allowed &= ~(models[..., child] & ~models[..., parent]).any(-1)
        size = models[..., self.free].sum(-1)
        return np.where(allowed, models @ self.log_odds + self.size_weight[size], -np.inf)

    def dispersed(self, count: int, rng: np.random.Generator) -> Flags:
        """Models for chains to start from. Each term starts out in some, unless it is forced."""
        share = min(0.5, _MOST_STARTING_TERMS / max(len(self.free), 1))
        phases = (rng.random(len(self.forced)) + np.arange(count)[:, None] / count) % 1
        return np.array([self.repair(model, rng) for model in phases < share])

    def repair(self, model: Flags, rng: np.random.Generator) -> Flags:
        """Add the forced terms to a model, and drop others until the prior allows it."""
        model = model | self.forced
        model[rng.permutation(np.flatnonzero(model & ~self.forced))[self.largest :]] = False
        child, parent = self.rules.T
        while (orphaned := model[child] & ~model[parent]).any():
            model[child[orphaned]] = False
        return model

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """Each term's prior inclusion probability, and that of each number of free terms."""
        from bvs_pymc.priors.margins import prior_margins

        inclusion, size = np.ones(len(self.forced)), np.ones(1)
        if len(self.free):
            rules = np.searchsorted(self.free, self.rules)
            inclusion[self.free], size = prior_margins(
                self.log_odds[self.free], self.size_weight, rules
            )
        return inclusion, size


@dataclass(frozen=True)
class Candidates:
    """An inclusion prior, resolved for given terms.

    Attributes
    ----------
    prior : Inclusion
        The prior, with its defaults filled in.
    live : (term,) bool
        The terms that can be in a model. `space` and the routes see only these.
    space : ModelSpace
    """

    prior: Inclusion
    live: Flags
    space: ModelSpace


def resolve_inclusion(
    prior: Inclusion | None,
    terms: Sequence[str],
    always: Collection[str] = (),
    constant: Collection[str] = (),
    factors: Sequence[Collection[str]] | None = None,
) -> Candidates:
    """Work out which terms are forced, free or gone, and the prior over the free ones.

    Parameters
    ----------
    prior : Inclusion, optional
    terms : sequence of str
    always, constant : collection of str
        The terms that the user forces in, and those that do not vary or cannot be estimated.
    factors : sequence of collections, optional
        For each term, the variables that it multiplies. Heredity reads them.
    """
    prior = Bernoulli() if prior is None else prior
    if not isinstance(prior, Bernoulli | ExpectedSize | BetaBinomial):
        raise ValueError(
            f"inclusion must be Bernoulli, ExpectedSize or BetaBinomial, not {prior!r}."
        )
    check_known("always", always, terms, "term")
    stated = np.full(len(terms), np.nan)
    if isinstance(prior, Bernoulli) and prior.probability is not None:
        stated = spread("inclusion", prior.probability, terms, default=np.nan)
    forced, flat = _among(terms, always), _among(terms, constant)
    if isinstance(prior, Bernoulli) and isinstance(prior.probability, dict):
        _refuse(terms, forced & (stated == 0), "always forces in what inclusion forces out")
        forced |= stated == 1
    _refuse(terms, forced & flat, "A term that is constant cannot be forced in")
    live = forced | (~flat & (stated != 0))
    rules = lineage(factors, flat) if prior.heredity and factors else np.empty((0, 2), np.int64)
    child, parent = rules.T
    live[child[~live[parent] & ~forced[child]]] = False
    needed = _among(range(len(terms)), parent[forced[child]].tolist())
    _refuse(terms, needed & ~live, "Under heredity, a forced term needs what is forced out")
    forced |= needed
    prior, probability = _probabilities(prior, stated, int((live & ~forced).sum()))
    forced |= live & (probability == 1)
    free = live & ~forced
    log_odds = np.zeros(len(terms))
    log_odds[free] = np.log(probability[free]) - np.log1p(-probability[free])
    rules = (np.cumsum(live) - 1)[rules[free[child] & free[parent]]]
    size_weight = _size_weight(prior, int(free.sum()))
    return Candidates(prior, live, ModelSpace(forced[live], log_odds[live], size_weight, rules))


def _among[T](items: Sequence[T], chosen: Collection[T]) -> Flags:
    lookup = set(chosen)
    return np.array([item in lookup for item in items], dtype=bool)


def _refuse(terms: Sequence[str], wrong: Flags, problem: str) -> None:
    if wrong.any():
        raise ValueError(f"{problem}: {listed(compress(terms, wrong))}.")


def lineage(factors: Sequence[Collection[str]], constant: Flags) -> Ints:
    """Every pair of an interaction and a term made of some of its factors."""
    if max(map(len, factors), default=0) < 2:
        return np.empty((0, 2), np.int64)
    index = {frozenset(parts): j for j, parts in enumerate(factors) if not constant[j]}
    pairs = [
        (child, index[frozenset(subset)])
        for parts, child in index.items()
        for order in range(1, len(parts))
        for subset in combinations(sorted(parts), order)
        if frozenset(subset) in index
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _probabilities(prior: Inclusion, stated: Floats, free: int) -> tuple[Inclusion, Floats]:
    """The prior with its defaults filled in, and each term's own probability."""
    count = max(free, 1)
    if isinstance(prior, ExpectedSize):
        if prior.m >= count:
            _check_room(prior, free)
        return prior, np.full_like(stated, min(1.0, prior.m / count))
    if isinstance(prior, BetaBinomial):
        b = prior.b or 1.0
        if prior.expected_size is not None:
            check_number("expected_size", prior.expected_size, below=free)
            b = prior.a * (free - prior.expected_size) / prior.expected_size
        return replace(prior, b=b, expected_size=None), np.full_like(stated, 0.5)
    assert isinstance(prior, Bernoulli)
    default = min(0.5, 5 / count)
    if prior.probability is None:
        prior = replace(prior, probability=default)
    elif prior.probability == 1:
        _check_room(prior, free)
    return prior, np.where(np.isnan(stated), default, stated)


def _check_room(prior: Inclusion, free: int) -> None:
    if prior.max_size is not None and prior.max_size < free:
        raise ValueError(f"{prior!r} puts all {free} terms in, which is more than its max_size.")


def _size_weight(prior: Inclusion, free: int) -> Floats:
    weight = np.zeros(free + 1)
    if isinstance(prior, BetaBinomial):
        assert prior.b is not None
        a, b = prior.a, prior.b
        weight += [math.lgamma(a + size) + math.lgamma(b + free - size) for size in range(free + 1)]
        weight -= weight[0]
    if prior.max_size is not None:
        weight[prior.max_size + 1 :] = -np.inf
    return weight
