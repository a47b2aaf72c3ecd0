"""The compiled walk over one batch of subtrees, depth first.

The first terms, the *prefix*, are fixed in each lane. The rest are walked in step in all lanes.
Where σ is on a grid, each prefix has a lane for every node.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.families.linear.exact.factor import DEAD, add_determinant, penalise, reject_dependent
from bvs_pymc.families.linear.exact.leaves import Scoring, score_leaves, silence_dead
from bvs_pymc.families.linear.exact.shortlist import Shortlist, offer
from bvs_pymc.families.linear.exact.subtree import Subtrees, add_column, add_zero_column, merge
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import exp, inlined, log, nonallocating

NO_PIVOTS, UNIT_PIVOTS, FACTORED_PIVOTS = range(3)


class Tree(NamedTuple):
    """The free terms, in the order in which they are decided.

    Attributes
    ----------
    starts : (term + 1,) int
        Where each term's columns start in the factor.
    widths, log_odds : (term,)
        A term's number of coefficients, and its prior odds less its columns' cost.
    rules : (rule, 2) int
        The code of a term, and that of the terms that it needs.
    shifts : (column,) float
        A term with a prior mean starts with an extra column, whose coefficient is that mean if
        the term is in and 0 if not. This is the mean for such a column, and 0 for any other.
    spike_penalty : float
        The penalty on a coefficient that is out: infinite, unless there is a spike.
    pivots : int
        The prior's pivots: none are needed, they are all 1, or they have a factor of their own.
    checks_rank : bool
        Whether some models have dependent columns, and so no prior.
    prefix : int
    """

    starts: Ints
    widths: Ints
    log_odds: Floats
    rules: Ints
    shifts: Floats
    spike_penalty: float
    pivots: int
    checks_rank: bool
    prefix: int


class Lanes(NamedTuple):
    """What differs between the lanes of a batch.

    Attributes
    ----------
    codes, columns : (lane,) int
        The prefix, and its number of columns with the forced ones.
    log_prior : (number of later terms in, lane) float
    variance : (lane,) float
        σ², if it is on a grid.
    prefixes : (prefix,) int
    prefix_uniform, leaf_uniform : float
        Their sum, modulo 1, is a model's uniform number for the weighted sample.
    """

    codes: Ints
    columns: Ints
    log_prior: Floats
    variance: Floats
    prefixes: Ints
    prefix_uniform: Floats
    leaf_uniform: Floats


class Path(NamedTuple):
    """The nodes from the root to the current leaf.

    Attributes
    ----------
    factors, prior_factors : (buffer, column, column, lane) float
        The root is buffer 0, and each term has two to alternate between. The second ones come
        last, where they take no memory until a term of several columns needs them.
    inflation : (term + 1, decided column, column, lane) float
        What `reject_dependent` keeps, before each term is decided.
    buffer : (term + 1,) int
        The buffer that holds the factor before each term is decided.
    row_buffer : (column,) int
        The buffer that holds each decided column's row.
    pivot_score : (term + 1, lane) float
    columns : (lane,) int
    scratch, settings : float
    """

    factors: Floats
    prior_factors: Floats
    inflation: Floats
    buffer: Ints
    row_buffer: Ints
    pivot_score: Floats
    columns: Ints
    scratch: Floats
    settings: Floats


# The rows of `Path.settings`. The first three are constant.
ZERO, ONE, SPIKE, _PENALTY, _VALUE = range(5)


@nonallocating
def walk(
    tree: Tree,
    scoring: Scoring,
    lanes: Lanes,
    path: Path,
    stack: Subtrees,
    best: Shortlist,
    sample: Shortlist,
) -> None:
    """Score every model of the batch. Slot 0 of the stack is left with each lane's posterior."""
    terms = len(tree.widths)
    term, slot, suffix = 0, 0, (1 << terms) - (1 << tree.prefix)
    for leaf in range(1 << (terms - tree.prefix)):
        while term < terms:
            _descend(tree, lanes, path, term, suffix)
            term += 1
        _start_leaves(tree, lanes, path, suffix, stack.peak[slot])
        residual = path.factors[path.buffer[terms], -1, -1]
        score_leaves(scoring, residual, path.columns, lanes.variance, stack, slot, path.scratch)
        if tree.checks_rank:
            silence_dead(stack, slot)
        _shortlist(lanes, stack.peak[slot], leaf, suffix, best, sample, path.scratch)
        while term > 0:
            term -= 1
            inside = term >= tree.prefix and (suffix >> term) & 1 == 1
            _ascend(tree, path, stack, slot, term, term >= tree.prefix and not inside)
            if inside:  # leave this half on the stack, and walk the half without the term
                suffix = (suffix ^ (1 << term)) | ((1 << terms) - (2 << term))
                slot += 1
                break
            if term >= tree.prefix:
                slot -= 1
                merge(stack, slot, term, tree.starts[term], path.scratch)


@inlined
def _descend(tree: Tree, lanes: Lanes, path: Path, term: int, suffix: int) -> None:
    """Decide a term: as each lane's code says in the prefix, and as the suffix says after it."""
    settings, source = path.settings, path.buffer[term]
    inside = term >= tree.prefix and (suffix >> term) & 1 == 1
    score = path.pivot_score[term + 1]
    if tree.pivots != NO_PIVOTS or tree.checks_rank:
        for lane in range(len(score)):
            score[lane] = path.pivot_score[term, lane]
    for column in range(tree.starts[term], tree.starts[term + 1]):
        shift, factor = tree.shifts[column], path.factors[source]
        penalty, value = settings[ZERO if inside else SPIKE], settings[ZERO]
        if term < tree.prefix or shift != 0:
            penalty, value = settings[_PENALTY], settings[_VALUE]
            for lane in range(len(score)):
                held = ((lanes.codes[lane] | suffix) >> term) & 1 == 1
                penalty[lane] = 0.0 if held and shift == 0 else tree.spike_penalty
                value[lane] = shift if held else 0.0
        pivot = prior = factor[column, column]
        if tree.pivots != NO_PIVOTS:
            prior = settings[ONE]
            if tree.pivots == FACTORED_PIVOTS:
                prior = path.prior_factors[source, column, column]
            add_determinant(pivot, prior, penalty, score)
        if tree.checks_rank:
            checked = path.prior_factors[source] if tree.pivots == FACTORED_PIVOTS else factor
            before = path.inflation[term + (column > tree.starts[term])]
            after = path.inflation[term + 1]
            reject_dependent(checked[column], column, penalty, before, after, score)
        if not inside or shift != 0:
            target = term + 1 + (len(tree.widths) if source == term + 1 else 0)
            penalise(factor, path.factors[target], column, penalty, value, path.scratch)
            if tree.pivots == FACTORED_PIVOTS:
                priors = path.prior_factors
                penalise(priors[source], priors[target], column, penalty, value, path.scratch)
            source = target
        path.row_buffer[column] = source
    path.buffer[term + 1] = source


@inlined
def _ascend(tree: Tree, path: Path, stack: Subtrees, slot: int, term: int, outside: bool) -> None:
    """Extend a slot's moments to the columns of the term above it."""
    mean, covariance = stack.mean[slot], stack.covariance[slot]
    for column in range(tree.starts[term + 1] - 1, tree.starts[term] - 1, -1):
        if outside and tree.spike_penalty == np.inf:
            add_zero_column(mean, covariance, column)
        else:
            row = path.factors[path.row_buffer[column], column]
            add_column(mean, covariance, stack.noise[slot, 0], row, column)


@inlined
def _start_leaves(tree: Tree, lanes: Lanes, path: Path, suffix: int, score: Floats) -> None:
    """Set each lane's number of columns, and the part of its score that is not the fit."""
    size, columns, log_odds = 0, 0, 0.0
    for term in range(tree.prefix, len(tree.widths)):
        held = (suffix >> term) & 1
        size, columns = size + held, columns + held * tree.widths[term]
        log_odds += held * tree.log_odds[term]
    for lane in range(len(score)):
        score[lane] = lanes.log_prior[size, lane] + log_odds + path.pivot_score[-1, lane]
        path.columns[lane] = lanes.columns[lane] + columns
    for rule in range(len(tree.rules)):
        child, parents = tree.rules[rule, 0], tree.rules[rule, 1]
        for lane in range(len(score)):
            code = lanes.codes[lane] | suffix
            orphan = (code & child != 0) & (code & parents != parents)
            score[lane] = DEAD if orphan else score[lane]


@inlined
def _shortlist(
    lanes: Lanes,
    scores: Floats,
    leaf: int,
    suffix: int,
    best: Shortlist,
    sample: Shortlist,
    scratch: Floats,
) -> None:
    """Offer each prefix's model to both lists, with its nodes of σ summed."""
    count, keys = len(lanes.prefixes), scratch[1]
    nodes = len(scores) // count
    if nodes > 1:
        for prefix in range(count):
            scratch[0, prefix] = _log_sum(scores[prefix * nodes : (prefix + 1) * nodes], keys)
        scores = scratch[0]
    offer(best, scores, scores, lanes.prefixes, suffix)
    turn = lanes.leaf_uniform[leaf]
    for prefix in range(count):
        uniform = lanes.prefix_uniform[prefix] + turn
        keys[prefix] = scores[prefix] - log(uniform - 1 if uniform > 1 else uniform)
    offer(sample, keys, scores, lanes.prefixes, suffix)


@inlined
def _log_sum(scores: Floats, weights: Floats) -> float:
    peak, total = DEAD, 0.0
    for node in range(len(scores)):
        peak = max(peak, scores[node])
    for node in range(len(scores)):
        weights[node] = exp(scores[node] - peak)
    for node in range(len(scores)):
        total += weights[node]
    return peak + log(max(total, 1.0))
