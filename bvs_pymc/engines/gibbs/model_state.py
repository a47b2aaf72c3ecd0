"""A chain's position among the models, with all that it needs to weigh and make a flip."""

from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.evidence import Evidence, fit_score
from bvs_pymc.engines.gibbs.gram import Gram, gram_row, padded
from bvs_pymc.engines.gibbs.sweep_operator import (
    LEAST_PIVOT,
    NO_COLUMN,
    SweptMatrix,
    clear,
    diagonal_entry,
    flip_column,
    flip_column_inline,
    flip_effect,
    make_swept_matrix,
    safe_share,
    set_response,
    stays_independent,
)
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import dot, inlined, kernel, macro, nonallocating
from bvs_pymc.support.references import by_reference

LARGEST_MODEL = 2000
"""The most columns that a chain holds at once."""

FORBIDDEN = 1e12
"""What breaking a limit of the prior costs. Being finite, it leads a chain back inside them."""

_MOST_DRIFT = 2e4
_STATUS = np.dtype(
    [
        ("size", "i8"),
        ("total", "f8"),
        ("started", "?"),
        ("held", "?"),
        ("needs_full_rank", "?"),
        ("has_determinant", "?"),
        ("has_mean", "?"),
        ("crowded", "?"),
    ],
    align=True,
)


@by_reference
class ModelPrior(NamedTuple):
    """The prior over models.

    Attributes
    ----------
    starts : (term + 1,) int
    free, simple : (term,) bool
        A simple term is free, has one column, no prior mean, and no part in a rule of heredity.
    log_odds : (padded column,) float
        A term's is at its first column.
    swappable : (padded column,) int
        The term of a simple term's column, and otherwise -1.
    size_weight : (free terms + 2,) float
    link_starts, links : int
        Term j's rules are links[link_starts[j]:link_starts[j + 1]], each a child and a parent.
    """

    starts: Ints
    free: Flags
    simple: Flags
    log_odds: Floats
    swappable: Ints
    size_weight: Floats
    link_starts: Ints
    links: Ints


@by_reference
class ModelState(NamedTuple):
    """One chain's state.

    Attributes
    ----------
    posterior, prior : SweptMatrix
        The precisions of β over σ⁻², with the data and without.
    terms : ModelPrior
    included : (term,) bool
        Until the chain has `started`, the model that it is to start from.
    response : (padded column,) float
        X'y. After changing it, call `take_response`.
    mean : (padded column,) float
    swap_rate : (padded column,) float
        How readily each column is offered a swap.
    scratch, block, order
        Working space.
    status : (1,) record
        The number of free terms in; y'y; whether the model is `held` as it is; and whether it has
        run out of room.
    """

    posterior: SweptMatrix
    prior: SweptMatrix
    terms: ModelPrior
    included: Flags
    response: Floats
    mean: Floats
    swap_rate: Floats
    scratch: Floats
    block: Floats
    order: Ints
    status: Any


def make_model_state(
    model: Flags,
    space: ModelSpace,
    starts: Ints,
    gram: Gram,
    slab: ResolvedSlab | None,
    prior_gram: Gram | None = None,
    rank: int | None = None,
) -> ModelState:
    """A chain that `start` will take to a model.

    Parameters
    ----------
    model : (term,) bool
    space : ModelSpace
    starts : (term + 1,) int
    gram : Gram
        That of the columns in the likelihood.
    slab : ResolvedSlab or None
        None is a g-prior on the same columns, which the `Evidence` accounts for.
    prior_gram : Gram, optional
        That of the columns from which the slab is built, if they are not those in the likelihood.
        The caller must then append them to the likelihood's, times the root of the slab's
        ``gram_weight``, with a response of 0.
    rank : int, optional
        The most columns that can be independent, if dependent ones are not allowed.
    """
    columns, widths = int(starts[-1]), np.diff(starts)
    status = np.zeros(1, _STATUS)
    status["needs_full_rank"] = rank is not None
    weight, ridge, mean = 0.0, np.zeros(columns), np.zeros(columns)
    if slab is not None:
        weight, ridge, mean = slab.gram_weight, slab.ridge, slab.mean
    status["has_determinant"], status["has_mean"] = slab is not None, mean.any()
    capacity = min(columns, rank or columns, LARGEST_MODEL)
    return ModelState(
        make_swept_matrix(gram, 1 + weight * (prior_gram is None), ridge, capacity),
        make_swept_matrix(prior_gram or gram, weight, ridge, capacity * (slab is not None)),
        _make_model_prior(space, starts, mean),
        model | space.forced,
        np.zeros(len(gram.diagonal)),
        padded(mean),
        np.ones(len(gram.diagonal)),
        np.zeros((3, len(gram.diagonal))),
        np.zeros((widest := widths.max(initial=1), widest + 1)),
        np.zeros(len(widths), dtype=np.int64),
        status,
    )


def _make_model_prior(space: ModelSpace, starts: Ints, mean: Floats) -> ModelPrior:
    widths, ends = np.diff(starts), space.rules.ravel()
    simple = ~space.forced & (widths == 1) & (mean[starts[:-1]] == 0)
    simple[ends] = False
    swappable = np.repeat(np.where(simple, np.arange(len(widths)), -1), widths)
    excess = np.cumsum(~np.isfinite(np.r_[space.size_weight, -np.inf]))
    return ModelPrior(
        starts,
        ~space.forced,
        simple,
        padded(np.repeat(space.log_odds, widths)),
        padded(swappable, -1).astype(np.int64),
        np.where(excess, -FORBIDDEN * excess, np.r_[space.size_weight, 0]),
        np.r_[0, np.cumsum(np.bincount(ends, minlength=len(widths)))],
        space.rules[np.argsort(ends, kind="stable") // 2],
    )


@inlined
def flip_term(current: ModelState, term: int) -> None:
    """Put a term in, or take it out."""
    status, starts = current.status[0], current.terms.starts
    for column in range(starts[term], starts[term + 1]):
        flip_column_inline(current.posterior, column)
        if status.has_determinant:
            flip_column(current.prior, column)
    _finish_flip(current, term)


@inlined
def _finish_flip(current: ModelState, term: int) -> None:
    status = current.status[0]
    current.included[term] = not current.included[term]
    if current.terms.free[term]:
        status.size += 1 if current.included[term] else -1
    if current.posterior.status[0].drift > _MOST_DRIFT:
        rebuild(current)
    elif status.has_mean:
        take_response(current, status.total)


@nonallocating
def try_flip(current: ModelState, term: int) -> bool:
    """Flip a term, unless that would bring in dependent columns or more than there is room for."""
    first, last = current.terms.starts[term], current.terms.starts[term + 1]
    column, step = first, 1
    while first <= column < last:
        if step > 0 and not (current.included[term] or _can_enter(current, column)):
            step = -1  # takes out again the term's columns that have entered
        else:
            flip_column(current.posterior, column)
            if current.status[0].has_determinant:
                flip_column(current.prior, column)
        column += step
    if step > 0:
        _finish_flip(current, term)
    elif last - first > 1:
        rebuild(current)
    return step > 0


@inlined
def _can_enter(current: ModelState, column: int) -> bool:
    posterior = current.posterior
    if posterior.status[0].size == len(posterior.members):
        return False
    if current.status[0].needs_full_rank:
        return stays_independent(slab_matrix(current), column, NO_COLUMN)
    return posterior.pivot[column] > LEAST_PIVOT * diagonal_entry(posterior, column)


@macro
def slab_matrix(current: ModelState) -> SweptMatrix:
    """The matrix whose columns must be independent. A plain g-prior's is the posterior's."""
    return current.prior if current.status[0].has_determinant else current.posterior


@nonallocating
def start(current: ModelState) -> None:
    """Go to the first model, less any free terms that depend on earlier ones."""
    wanted, count = current.order, 0
    for free in (False, True):
        for term in range(len(wanted)):
            if current.included[term] and current.terms.free[term] == free:
                wanted[count], current.included[term] = term, False
                count += 1
    current.status[0].started = True
    rebuild(current)
    for term in wanted[:count]:
        try_flip(current, term)


@nonallocating
def rebuild(current: ModelState) -> None:
    """Sweep the current model in afresh: against drift, or after its matrices have changed."""
    posterior = current.posterior
    count = posterior.status[0].size
    clear(posterior)
    clear(current.prior)
    for slot in range(count):
        flip_column(posterior, posterior.members[slot])
        if current.status[0].has_determinant:
            flip_column(current.prior, posterior.members[slot])
    take_response(current, current.status[0].total)


@nonallocating
def take_response(current: ModelState, total: float) -> None:
    """Take up the X'y that is in `current.response`, with y'y as `total`."""
    status, prior, response = current.status[0], current.prior, current.response
    status.total = total
    if status.has_mean:  # a prior mean b adds Ω b to X'y, and b'Ω b to y'y
        response, weight = current.scratch[2], prior.status[0].weight
        members = prior.members[: prior.status[0].size]
        for column in range(len(response)):
            response[column] = current.response[column]
        for member in members:
            if current.mean[member] != 0:
                row = gram_row(prior.gram, member, prior.slot)
                for column in range(len(response)):
                    response[column] += weight * row[column] * current.mean[member]
                response[member] += prior.ridge[member] * current.mean[member]
        for member in members:
            total += (response[member] - current.response[member]) * current.mean[member]
    set_response(current.posterior, response, total)


@inlined
def _log_bayes_factor(current: ModelState, evidence: Evidence, term: int) -> float:
    """That of flipping a term. It is -inf if the term cannot enter."""
    posterior, status = current.posterior, current.status[0]
    first, last = current.terms.starts[term], current.terms.starts[term + 1]
    residual, size = posterior.status[0].residual, posterior.status[0].size
    after = size + (first - last if current.included[term] else last - first)
    if after > len(posterior.members):
        return -np.inf
    change, log_det, shares = flip_effect(posterior, first, last, current.block)
    gain = fit_score(evidence, residual + change, after) - fit_score(evidence, residual, size)
    if shares > 0 and status.has_determinant:
        _, prior_log_det, shares = flip_effect(current.prior, first, last, current.block)
        gain += (prior_log_det - log_det) / 2
    if shares == 0:
        return -np.inf
    doubtful = (
        status.needs_full_rank and after > size and shares <= safe_share(slab_matrix(current))
    )
    if not doubtful and current.mean[first] == 0:
        return gain
    before = log_evidence(current, evidence)  # only making the flip can tell
    if not try_flip(current, term):
        return -np.inf
    gain = log_evidence(current, evidence) - before
    try_flip(current, term)
    return gain


@nonallocating
def flip_log_ratio(current: ModelState, evidence: Evidence, term: int) -> float:
    """The log posterior with a free term flipped, less that without."""
    terms, size = current.terms, current.status[0].size
    gain = _log_bayes_factor(current, evidence, term)
    step = -1 if current.included[term] else 1
    breaches = 0
    for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
        child, parent = terms.links[link, 0], terms.links[link, 1]
        if child == term:
            breaches += step * (not current.included[parent])
        else:
            breaches -= step * current.included[child]
    limits = terms.size_weight[size + step] - terms.size_weight[size] - FORBIDDEN * breaches
    return gain + step * terms.log_odds[terms.starts[term]] + limits


@inlined
def log_evidence(current: ModelState, evidence: Evidence) -> float:
    """That of the current model, up to a constant."""
    posterior = current.posterior.status[0]
    score = fit_score(evidence, posterior.residual, posterior.size)
    if current.status[0].has_determinant:
        score += (current.prior.status[0].log_det - posterior.log_det) / 2
    return score


@nonallocating
def log_posterior(current: ModelState, evidence: Evidence) -> float:
    """The current model's unnormalised log posterior."""
    terms, included = current.terms, current.included
    score = log_evidence(current, evidence) + terms.size_weight[current.status[0].size]
    for term in range(len(included)):
        score += terms.log_odds[terms.starts[term]] if included[term] else 0.0
    for link in range(len(terms.links)):
        if included[terms.links[link, 0]] and not included[terms.links[link, 1]]:
            score -= FORBIDDEN
    return score


@kernel
def draw_coefficients(
    current: ModelState, shrink: float, variance: float, rng: np.random.Generator, beta: Floats
) -> None:
    """Write into `beta` a draw from N(shrink V h, shrink variance V), with 0 for columns out."""
    matrix = current.posterior
    count = matrix.status[0].size
    lower, noise = np.empty((count, count)), np.empty(count)
    beta[:] = 0.0
    for i in range(count):
        noise[i], draw = rng.standard_normal(), 0.0
        for j in range(i + 1):
            entry = -matrix.swept[i, matrix.members[j]] - dot(lower[i, :j], lower[j, :j])
            lower[i, j] = np.sqrt(max(entry, 0.0)) if i == j else entry / lower[j, j]
            if not np.isfinite(lower[i, j]):  # a pivot that rounding has brought to 0
                lower[i, j] = 0.0
            draw += lower[i, j] * noise[j]
        column = matrix.members[i]
        beta[column] = shrink * matrix.cross[column] + np.sqrt(shrink * variance) * draw
