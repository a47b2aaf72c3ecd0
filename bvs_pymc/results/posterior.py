"""A posterior as arrays over every term and column, in the data's units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from bvs_pymc.engines.outputs import LISTED_MODELS, Chains, ModelList, Variables
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints

type Scorer = Callable[[Flags], Floats]
"""The log posterior of some (model, term) indicators, or of as many of the first as it can."""

_MOST_SCORED = 5000


class Lazy[T]:
    """A value that is worked out when it is first read. Unlike a closure, it can be pickled."""

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self._compute = partial(function, *arguments)

    @cached_property
    def value(self) -> T:
        """The value."""
        return self._compute()

    @staticmethod
    def of[V](value: V) -> Lazy[V]:
        """A value that is known already."""
        return Lazy(_identity, value)


def _identity[T](value: T) -> T:
    return value


@dataclass(frozen=True)
class Layout:
    """The labels of a posterior, and the prior over its models.

    Attributes
    ----------
    terms, columns : tuple of str
    term_of_column : (column,) int
    live : (term,) bool
        The terms that `space` is over.
    space : ModelSpace
    parameters : tuple of str
        The variables to report and diagnose, besides γ and β.
    dims, coords : mapping
        The dimensions of variables besides γ and β, and their labels.
    idata_names : mapping
        The name in ArviZ's tree of any variable that has another there, as in a user's own model.
    prior_margins : tuple, optional
        In place of ``space.margins``, for a prior that no one `ModelSpace` describes.
    """

    terms: tuple[str, ...]
    columns: tuple[str, ...]
    term_of_column: Ints
    live: Flags
    space: ModelSpace
    parameters: tuple[str, ...] = ()
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)
    idata_names: Mapping[str, str] = field(default_factory=dict)
    prior_margins: tuple[Floats, Floats] | None = None

    @property
    def margins(self) -> tuple[Floats, Floats]:
        """The prior probability of each term, and of each number of terms."""
        inclusion, size = self.prior_margins or self.space.margins
        return self.spread(inclusion), self.spread_sizes(size)

    @cached_property
    def forced(self) -> Flags:
        """For each term, whether it is in every model."""
        return self.spread(self.space.forced)

    @property
    def free(self) -> Flags:
        """For each term, whether it may be in or out."""
        return self.live & ~self.forced

    def spread(self, values: Any) -> Any:
        """From (..., live term) to (..., term), with zeros for the others."""
        if self.live.all():
            return values
        result = np.zeros((*values.shape[:-1], len(self.live)), dtype=values.dtype)
        result[..., self.live] = values
        return result

    def spread_sizes(self, size: Floats) -> Floats:
        """From probabilities by the number of free terms to those by the number of all terms."""
        return np.pad(size, (self.forced.sum(), (~self.live).sum()))


@dataclass(frozen=True)
class Posterior:
    """What a route found.

    Attributes
    ----------
    inclusion, error : (term,) float
        The error is the Monte Carlo standard error, or that of numerical integration.
    size : (term + 1,) float
    draws : Lazy of variables
    models : Lazy of ModelList
    moments : mapping
        Exact means and sds, stacked, by variable. Any others come from the draws.
    chain_inclusion : (chain, term) float or None
        Each chain's own estimate, if there were chains.
    stats : variables
    """

    inclusion: Floats
    error: Floats
    size: Floats
    draws: Lazy[Variables]
    models: Lazy[ModelList]
    moments: Mapping[str, Floats] = field(default_factory=dict)
    chain_inclusion: Floats | None = None
    stats: Variables = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """What was fitted, and how.

    Attributes
    ----------
    title : str
    method : str
        "compound", "gibbs" or "exact".
    settings : mapping
        The priors as resolved, and the length of the run, as text.
    notes : tuple of str
        What the user must know about the data or the run.
    no_model : str
        If the fit has no builder, why not.
    """

    title: str
    method: str
    settings: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    no_model: str = (
        "This is a fit of your own model, which has no formula, and whose code is not saved with "
        "it. Predict with pm.sample_posterior_predictive."
    )


def sampled_posterior(chains: Chains, layout: Layout, score: Scorer | None = None) -> Posterior:
    """The posterior from chains whose variables are over every term, and in the data's units."""
    by_chain = layout.spread(np.clip(chains.inclusion, 0, 1).mean(axis=1))
    gamma = chains.variables["gamma"]
    sizes = np.bincount(gamma.sum(axis=2).ravel(), minlength=len(layout.terms) + 1)
    return Posterior(
        by_chain.mean(axis=0),
        layout.spread(chains.error),
        sizes / sizes.sum(),
        Lazy.of(chains.variables),
        Lazy(_ranked_models, gamma, score),
        chain_inclusion=by_chain,
        stats=chains.stats,
    )


def _ranked_models(gamma: Any, score: Scorer | None) -> ModelList:
    """The visited models, ranked by their score where there is one, and otherwise by visits.

    Scores give the models' odds exactly. Their common factor comes from capture and recapture
    (George and McCulloch 1997): the models seen in one half of the draws hold the share of the
    posterior with which the other half returns to them.
    """
    flat = gamma.reshape(gamma.shape[0] * gamma.shape[1], -1).astype(bool)
    packed = np.packbits(np.c_[flat, np.zeros(len(flat), dtype=bool)], axis=1)
    codes = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, which, visits = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(-visits, kind="stable")[:_MOST_SCORED]
    probability = visits[order] / len(flat)
    scores = np.empty(0) if score is None else score(flat[first[order]])
    if len(scores) >= min(len(order), 100):
        order, weight = order[: len(scores)], np.exp(scores - scores.max())
        halves = np.array(
            [np.bincount(h, minlength=len(first))[order] for h in np.array_split(which, 2)]
        )
        returns = (halves[::-1] * (halves > 0)).sum() / (len(flat) / 2)
        held = (weight * (halves > 0)).sum()
        probability = weight * min(max(returns, 2 / len(flat)) / held, 1 / weight.sum())
    best = np.argsort(-probability, kind="stable")[:LISTED_MODELS]
    return ModelList(flat[first[order[best]]], probability[best])
