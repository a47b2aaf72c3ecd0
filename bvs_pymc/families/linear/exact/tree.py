"""Enumerating the linear model's tree: dividing it into tasks, and pooling what they return.

Memory depends on the number of columns, and not on the number of models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.outputs import LISTED_MODELS, ModelList
from bvs_pymc.families.linear.exact import walk
from bvs_pymc.families.linear.exact.evidence import normalise
from bvs_pymc.families.linear.exact.factor import DEAD
from bvs_pymc.families.linear.exact.leaves import Scoring, make_scoring
from bvs_pymc.families.linear.exact.root import Root, as_pivots, make_root
from bvs_pymc.families.linear.exact.shortlist import Shortlist, combine, empty_shortlist
from bvs_pymc.families.linear.exact.subtree import Subtrees, aligned_zeros, empty_subtrees
from bvs_pymc.families.linear.exact.sums import Sums
from bvs_pymc.families.linear.regression import Regression
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.dependence import are_independent
from bvs_pymc.support.parallel import Run, Tick, run_tasks

_LANES = 256
_DEEPEST = 13
_MOST_TASKS = 64
_WORKSPACE_CELLS = 20_000_000
_SAMPLED_MODELS = 4096


class Pool(NamedTuple):
    """The posterior within some models. Each array has leading axes to pool over."""

    log_weight: Floats
    mean: Floats
    covariance: Floats
    noise: Floats
    inclusion: Floats
    size: Floats

    def pooled(self) -> Pool:
        """The mixture over the first axis."""
        log_weight, share = normalise(self.log_weight, axis=0)
        mean, noise, inclusion, size = (
            (share[..., None] * part).sum(axis=0)
            for part in (self.mean, self.noise, self.inclusion, self.size)
        )
        apart = self.mean - mean
        spread = self.covariance + apart[..., None] * apart[..., None, :]
        covariance = np.einsum("i...,i...jk->...jk", share, spread)
        return Pool(log_weight, mean, covariance, noise, inclusion, size)

    def plus(self, other: Pool | None) -> Pool:
        """The mixture of two."""
        if other is None:
            return self
        return Pool(*map(np.stack, zip(self, other, strict=True))).pooled()


@dataclass(frozen=True)
class _Job:
    """What every task needs. `floors` are keys below which no model makes either shortlist."""

    root: Root
    tree: walk.Tree
    scoring: Scoring
    size_weight: Floats
    variance: Floats
    prefixes_per_batch: int
    floors: Floats


def enumerate_tree(regression: Regression, log_sd: Floats, run: Run) -> Sums:
    """Sum over every model, on all cores."""
    job = _plan(regression, log_sd)
    count = 2**job.tree.prefix // job.prefixes_per_batch
    step = max(1, count // _MOST_TASKS)
    tasks = [partial(_sum_batches, job, range(i, i + step)) for i in range(0, count, step)]
    pool, lists = None, [empty_shortlist(LISTED_MODELS), empty_shortlist(_SAMPLED_MODELS + 1)]
    for part, found in run_tasks(tasks, "Enumerating models", run):
        pool = part.plus(pool)
        lists = [combine(*pair) for pair in zip(lists, found, strict=True)]
        job.floors[:] = [shortlist.floor for shortlist in lists]
    assert pool is not None
    return _finish(regression, job.root, _with_forced(job.root, pool).pooled(), *lists)


def _plan(regression: Regression, log_sd: Floats) -> _Job:
    root, slab, space = make_root(regression, log_sd), regression.slab, regression.space
    terms, columns = len(root.order), root.starts[-1] + 1
    scoring = make_scoring(regression, float(root.factor[0, -1, -1] ** 2))
    lanes = min(_LANES, _WORKSPACE_CELLS // (columns**2 * (terms + 1)))
    spread = min(terms, max(0, int(np.log2(max(lanes / len(root.factor), 1)))))
    depth = min(_DEEPEST - 2 * int(np.log2(regression.widths[root.order].min())), terms - spread)

    pivots, spike_penalty = walk.NO_PIVOTS, np.inf
    if regression.has_determinant:
        pivots = walk.UNIT_PIVOTS if root.prior_factor is None else walk.FACTORED_PIVOTS
        if slab.spike_sd:
            spike_penalty = float(1 / (slab.spike_sd**2 * slab.ridge[0]) - 1)
    deficient = slab.needs_full_rank and not are_independent(root.slab_factor[:-1, :-1])
    bits = np.zeros(len(space.forced), dtype=np.int64)
    bits[root.order] = 1 << np.arange(terms)
    child, parent = space.rules.T
    rules = [(bits[term], bits[parent[child == term]].sum()) for term in np.unique(child)]
    widths = regression.widths[root.order]
    tree = walk.Tree(
        root.starts,
        widths,
        space.log_odds[root.order] - scoring.column_cost * widths,
        np.array(rules, dtype=np.int64).reshape(-1, 2),
        root.shifts,
        spike_penalty,
        pivots,
        bool(deficient),
        terms - max(depth, 0),
    )
    variance = np.exp(2 * log_sd) if len(log_sd) else np.ones(1)
    size_weight = np.maximum(space.size_weight, DEAD)
    return _Job(root, tree, scoring, size_weight, variance, 2**spread, np.full(2, DEAD / 2))


def _sum_batches(job: _Job, batches: Sequence[int], tick: Tick) -> tuple[Pool, list[Shortlist]]:
    lengths = LISTED_MODELS, _SAMPLED_MODELS + 1
    lists = [empty_shortlist(*pair) for pair in zip(lengths, job.floors.copy(), strict=True)]
    path, stack = _workspace(job)
    pool = None
    for batch in batches:
        prefixes = np.arange(job.prefixes_per_batch) + batch * job.prefixes_per_batch
        held = _members(prefixes, job.tree.prefix)
        walk.walk(job.tree, job.scoring, _lanes(job, prefixes, held), path, stack, *lists)
        pool = _read_lanes(stack, held).pooled().plus(pool)
        tick(1 / len(batches))
    assert pool is not None
    return pool, lists


def _workspace(job: _Job) -> tuple[walk.Path, Subtrees]:
    root, tree = job.root, job.tree
    terms, columns = len(tree.widths), int(tree.starts[-1]) + 1
    lanes, free = job.prefixes_per_batch * len(root.factor), slice(root.forced, None)
    factors = aligned_zeros(2 * terms + 1, columns, columns, lanes)
    nodes = as_pivots(root.factor[:, free, free]).transpose(1, 2, 0)
    factors[0] = np.tile(nodes, job.prefixes_per_batch)
    prior_factors = factors[:0]
    if root.prior_factor is not None:
        prior_factors = aligned_zeros(*factors.shape)
        prior_factors[0] = as_pivots(root.prior_factor[free, free])[:, :, None]
    settings = aligned_zeros(5, lanes)
    settings[walk.ONE], settings[walk.SPIKE] = 1.0, tree.spike_penalty
    path = walk.Path(
        factors,
        prior_factors,
        _first_inflation(root, (terms + 1) * tree.checks_rank, lanes),
        np.zeros(terms + 1, dtype=np.int64),
        np.zeros(columns, dtype=np.int64),
        aligned_zeros(terms + 1, lanes),
        np.zeros(lanes, dtype=np.int64),
        aligned_zeros(columns + 4, lanes),
        settings,
    )
    return path, empty_subtrees(terms - tree.prefix + 1, columns, terms, lanes)


def _first_inflation(root: Root, levels: int, lanes: int) -> Floats:
    """`walk.Path.inflation`, with the forced columns in."""
    forced, factor = root.forced, root.slab_factor
    inflation = aligned_zeros(levels, len(factor) - 1, len(factor) - forced, lanes)
    if levels:
        inverse = np.linalg.inv(factor[:forced, :forced])
        slopes = inverse @ factor[:forced, forced:-1]
        inflation[0, :forced] = np.c_[slopes, (inverse**2).sum(axis=1)][:, :, None]
    return inflation


def _lanes(job: _Job, prefixes: Ints, held: Flags) -> walk.Lanes:
    tree, nodes = job.tree, len(job.variance)
    depth = len(tree.widths) - tree.prefix
    log_prior = job.size_weight[held.sum(axis=1) + np.arange(depth + 1)[:, None]]
    log_prior += held @ tree.log_odds[: tree.prefix]
    rng = np.random.default_rng(prefixes[0])
    return walk.Lanes(
        np.repeat(prefixes, nodes),
        np.repeat(held @ tree.widths[: tree.prefix] + job.root.forced, nodes),
        (log_prior[:, :, None] + job.root.log_weight).reshape(depth + 1, -1),
        np.tile(job.variance, len(prefixes)),
        prefixes,
        1 - rng.random(len(prefixes)),
        rng.random(2**depth),
    )


def _read_lanes(stack: Subtrees, held: Flags) -> Pool:
    """The first slot, with the axes (prefix, node, ...), and the prefix's own terms counted."""
    peak, mass, mean, upper, noise, inclusion, below = (
        np.moveaxis(part[0], -1, 0).reshape(len(held), -1, *part.shape[1:-1]) for part in stack
    )
    inclusion = inclusion.copy()
    inclusion[:, :, : held.shape[1]] = held[:, None]
    size = np.zeros((*peak.shape, inclusion.shape[2] + 1))
    places = held.sum(axis=1)[:, None, None] + np.arange(below.shape[2])
    np.put_along_axis(size, places, below, axis=2)
    covariance = upper + np.triu(upper, 1).mT
    return Pool(peak + np.log(mass), mean, covariance, noise, inclusion, size)


def _with_forced(root: Root, pool: Pool) -> Pool:
    """Each node's moments, extended to the forced columns and put in the regression's terms."""
    inverse = np.linalg.inv(root.factor[:, : root.forced, : root.forced])
    given = root.output[:, :, : root.forced] @ inverse
    output = root.output[:, :, root.forced :] - given @ root.factor[:, : root.forced, root.forced :]
    covariance = output @ pool.covariance @ output.mT + pool.noise[:, :1, None] * given @ given.mT
    mean = np.matvec(output, pool.mean) + root.output_offset
    return pool._replace(mean=mean, covariance=covariance)


def _finish(
    regression: Regression, root: Root, pool: Pool, best: Shortlist, sample: Shortlist
) -> Sums:
    def models(shortlist: Shortlist, log_weight: Floats) -> ModelList:
        real = shortlist.codes[: len(log_weight)] >= 0
        members = np.tile(regression.space.forced, (int(real.sum()), 1))
        members[:, root.order] = _members(shortlist.codes[: len(real)][real], len(root.order))
        return ModelList(members, np.exp(log_weight[real] - pool.log_weight))

    inclusion = np.ones(len(regression.widths))
    inclusion[root.order] = pool.inclusion
    return Sums(
        inclusion,
        pool.size,
        pool.mean,
        pool.covariance,
        float(pool.noise[1]),
        models(best, best.scores),
        models(sample, np.maximum(sample.scores[:-1], sample.keys[-1])),
        float(pool.log_weight),
    )


def _members(codes: Ints, terms: int) -> Flags:
    return (codes[:, None] >> np.arange(terms)) & 1 == 1
