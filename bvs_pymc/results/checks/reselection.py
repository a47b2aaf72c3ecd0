"""Roughly which terms would be chosen once a fault is allowed for, without running a route again.

The search for modes climbs to the best model of a weighted regression under a g-prior. The most
doubtful terms are then summed over, and each of the others is judged given the rest of that model.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.engines.modes.approximation import Approximation, Gram
from bvs_pymc.engines.modes.climbing import Climber, Point
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.results.checks.refit import Refit, frequencies, live_name, standardise
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.dependence import DEPENDENT

_DECISIVE = 0.4
"""A term changes sides only if its inclusion also moves by this much."""

_NEARLY = 0.8
_MOST_NEWCOMERS, _MOST_SUMMED, _MOST_SUMMED_COLUMNS = 15, 7, 20


def reselect(refit: Refit, g: float | None) -> Floats:
    """Each live term's inclusion. `g` is the slab's, if it has one."""
    design = refit.design
    if not len(design.space.free):
        return np.ones(len(refit.model))
    if design.row_weights is not None:
        refit = replace(refit, counts=refit.counts / frequencies(design) * design.row_weights)
    inclusion = _conditional_inclusion(refit, g or design.size)
    if not refit.is_gaussian and ((inclusion > 0.5) & ~refit.model).any():
        # The regression stands in for such a likelihood only near the model that it came from.
        refit = replace(refit, model=refit.model | (inclusion > 0.5))
        inclusion = _conditional_inclusion(refit, g or design.size)
    return inclusion


def has_newcomer(refit: Refit) -> bool:
    """Whether a term outside the model might be chosen. It takes a fraction of `reselect`'s time.

    Under a g-prior, a column gains if its squared score statistic passes log(1 + g).
    """
    solution, weights = refit.solution, refit.weights
    X = refit.design.X[:, refit.columns_of(_contenders(refit) & ~refit.model)]
    X -= solution.directions @ ((solution.directions.T * weights) @ X)
    scores = ((refit.counts * solution.rows.score) @ X) ** 2 / (weights @ X**2)
    return bool((scores > _NEARLY * np.log1p(refit.design.size) * solution.variance).any())


def changes(refit: Refit, fitted: Floats, before: Floats, after: Floats) -> dict[str, bool]:
    """The terms that change sides, each with whether it comes in.

    `fitted` is the fit's own inclusion. `before` and `after` are approximations that share their
    errors, so a term must move from both of the others.
    """
    side = np.where(fitted > 0.5, -1, 1)
    moved = side * (after - np.array([fitted, before])) >= _DECISIVE
    changed = np.flatnonzero(moved.all(axis=0) & (side * (after - 0.5) > 0))
    return {live_name(refit.design, term): bool(side[term] > 0) for term in changed}


def _conditional_inclusion(refit: Refit, g: float) -> Floats:
    solution, design, terms = refit.solution, refit.design, _contenders(refit)
    root = np.sqrt(refit.weights)
    y = solution.eta + solution.rows.score / np.maximum(solution.rows.information, 1e-10)
    X = standardise(design.X[:, refit.columns_of(terms)], refit.weights)
    both = np.c_[X, y - np.average(y, weights=refit.weights)] * root[:, None]
    if refit.curves:
        curves = standardise(np.column_stack(refit.curves), refit.weights) * root[:, None]
        both -= curves @ np.linalg.lstsq(curves, both)[0]
    # A trace of each column by itself keeps one that has become constant from dividing by 0.
    trace = 1e-7 * np.sqrt(refit.weights.sum()) * np.eye(X.shape[1], X.shape[1] + 1)
    both = np.r_[both, trace]
    X, y = both[:, :-1], both[:, -1]

    total, dof = y @ y, refit.counts.sum() - 1 - len(refit.curves)

    def evidence(residual: Floats, columns: Any) -> Floats:
        squares = (total + g * residual) / (1 + g)
        return (
            -((dof * np.log(squares) if refit.is_gaussian else squares) + columns * np.log1p(g)) / 2
        )

    approximation = Approximation(Gram(X), y, evidence)
    starts = np.r_[0, np.cumsum(np.diff(design.starts)[terms])]
    climber = Climber(starts, _subspace(design.space, terms), lambda _: approximation)
    inclusion = np.zeros(len(terms))
    peak = climber.at(climber.climb(refit.model[terms]).model)
    inclusion[terms] = _summed_near(peak, _given_the_rest(peak))
    return inclusion


def _contenders(refit: Refit) -> Flags:
    """The model's terms, the others that best match its residuals, and what those need."""
    design, terms = refit.design, refit.model.copy()
    if (~terms).sum() <= _MOST_NEWCOMERS:
        return np.ones_like(terms)
    X, weights = design.X, refit.weights
    score, total = np.array([refit.counts * refit.solution.rows.score, weights]) @ X
    squares = np.einsum("i,ij,ij->j", weights, X, X) - total**2 / weights.sum()
    match = np.add.reduceat(np.nan_to_num(score**2 / squares, posinf=0) - 1, design.starts[:-1])
    terms[np.argsort(np.where(terms, np.inf, -match))[:_MOST_NEWCOMERS]] = True
    child, parent = design.space.rules.T
    terms[parent[terms[child]]] = True
    return terms


def _subspace(space: ModelSpace, terms: Flags) -> ModelSpace:
    """The prior, given that the other terms are out."""
    rules = (np.cumsum(terms) - 1)[space.rules[terms[space.rules].all(axis=1)]]
    sizes = space.size_weight[: (terms & ~space.forced).sum() + 1]
    return ModelSpace(space.forced[terms], space.log_odds[terms], sizes, rules)


def _given_the_rest(peak: Point) -> Floats:
    """A term of the peak shares its place with those that could be swapped for it."""
    climber, odds = peak.climber, np.exp(np.minimum(peak.gains, 50))
    inclusion = np.where(peak.model, 1, odds) / (1 + odds)
    inside, outside = (np.flatnonzero(climber.swappable & s) for s in (peak.model, ~peak.model))
    if len(inside) and len(outside):
        gains = peak.scored.swapping(climber.starts[inside], climber.starts[outside])
        gains += climber.space.log_odds[outside] - climber.space.log_odds[inside, None]
        swaps = np.exp(np.minimum(gains, 50))
        inclusion[inside] = 1 / (1 + odds[inside] + swaps.sum(axis=1))
        inclusion[outside] = np.minimum(inclusion[outside] + inclusion[inside] @ swaps, 1)
    return inclusion


def _summed_near(peak: Point, inclusion: Floats) -> Floats:
    """Improve some inclusion probabilities, by every model of the most doubtful terms."""
    climber, approximation = peak.climber, peak.scored.approximation
    free, widths = climber.space.free, climber.widths
    doubtful = free[np.argsort(np.abs(inclusion[free] - 0.5))[:_MOST_SUMMED]]
    doubtful = doubtful[np.cumsum(widths[doubtful]) <= _MOST_SUMMED_COLUMNS]
    models = np.tile(peak.model, (2 ** len(doubtful), 1))
    models[:, doubtful] = np.arange(len(models))[:, None] >> np.arange(len(doubtful)) & 1
    columns = np.repeat(models, widths, axis=1)
    held, varying = columns.all(axis=0), np.flatnonzero(columns[0] != columns[-1])
    # The columns that every one of these models holds are swept out first.
    gram, cross = approximation.gram.rows(np.arange(len(held))), approximation.cross
    joint = np.block([[gram, cross[:, None]], [cross, approximation.total]])
    swept, rest = np.flatnonzero(held), np.r_[varying, len(held)]
    between = joint[np.ix_(swept, rest)]
    left = joint[np.ix_(rest, rest)] - between.T @ np.linalg.solve(gram[held][:, held], between)
    inside = columns[:, varying]
    blocks = left[:-1, :-1] * inside[:, None] * inside[..., None]
    blocks += (~inside + DEPENDENT * approximation.gram.diagonal[varying])[:, None] * np.eye(
        len(varying)
    )
    pull = left[-1, :-1] * inside
    explained = np.vecdot(pull, np.linalg.solve(blocks, pull[..., None])[..., 0])
    scores = approximation.evidence((left[-1, -1] - explained).clip(0), columns.sum(axis=1))
    scores += climber.space.log_prior(models)
    weights = np.exp(scores - scores.max())
    inclusion[doubtful] = weights @ models[:, doubtful] / weights.sum()
    return inclusion
