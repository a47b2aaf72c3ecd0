"""Finding the posterior's modes before the chains start.

Single flips and swaps cannot leave a mode such as x1 + x2 for a distant one such as x3 + x4 + x5,
nor enter terms that matter only together. So the search climbs from the empty model, from dense
ones, and from the best so far with terms put in together or banned.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bvs_pymc.engines.modes.approximation import Approximation, Evidence, Gram
from bvs_pymc.engines.modes.climbing import Climber, Peak
from bvs_pymc.engines.modes.dense import dense_rankings
from bvs_pymc.engines.modes.jumps import MOST_PEAKS, NO_JUMPS, Jumps, jumps_between
from bvs_pymc.engines.modes.neighbours import neighbours
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.parallel import Tick

_COMPARABLE = 10.0
"""Modes within this log posterior of the best may hold a real share of it."""

_CORRELATED, _TWINS = 0.5, 0.95
_MOST_BANS, _LARGEST_GROUP, _MOST_DENSE_PEAKS = 30, 4, 3
_DENSE, _NEAR_MISSES, _LEAST_G = 20, 5, 15.0
_MOST_COLUMNS, _KEPT_APPROXIMATIONS = 1500, 3


@dataclass(frozen=True)
class Modes:
    """What the search found.

    Attributes
    ----------
    space : ModelSpace
    sparse, dense : sequence of models
        What the even and the odd chains start from, before a few or many other terms are added.
    crowd : float
        The share of the terms that an odd chain adds.
    jumps : Jumps
    twins : (pair, 2) int
        Free terms that nearly duplicate each other.
    """

    space: ModelSpace
    sparse: Sequence[Flags]
    dense: Sequence[Flags]
    crowd: float = 1.0
    jumps: Jumps = NO_JUMPS
    twins: Ints | tuple[()] = ()

    @classmethod
    def unsearched(cls, space: ModelSpace) -> Modes:
        """For where there is nothing to find, or no need to."""
        return cls(space, [space.forced], [space.forced])

    @property
    def best(self) -> Flags:
        """The best model."""
        return self.dense[0]

    @property
    def is_dense(self) -> bool:
        """Whether the best model has so many terms that a wrong noise level would undo it."""
        return int(np.count_nonzero(self.best & ~self.space.forced)) > _DENSE / 2

    def starts(
        self, count: int, rng: np.random.Generator, possible: Callable[[Flags], bool] | None = None
    ) -> list[Flags]:
        """A model for each chain, from the sparse and the dense end in turn."""
        few, starts = self.space.dispersed((count + 1) // 2, rng), []
        for turn, is_dense in (divmod(chain, 2) for chain in range(count)):
            bases = self.dense if is_dense else self.sparse
            base = bases[turn % len(bases)]
            others = rng.random(len(base)) < self.crowd if is_dense else few[turn]
            others = rng.permutation(np.flatnonzero(others & ~base))
            # The base's own terms come first, so that they are the last to be given up.
            terms = np.r_[np.flatnonzero(base & ~self.space.forced), others][: self.space.largest]
            kept = len(terms)
            while True:
                model = self.space.repair(np.isin(np.arange(len(base)), terms[:kept]), rng)
                if possible is None or not kept or possible(model):
                    break
                kept -= max((kept + len(others) - len(terms)) // 3, 1)
            starts.append(model)
        return starts


class ModeSearch:
    """The search. It depends on the problem alone, and not on any seed.

    Parameters
    ----------
    gram, y, rows
        A linear regression, of any noise, that is roughly the likelihood, and its number of rows.
        It shows where to look.
    starts : (term + 1,) int
        Where each term's columns start.
    space : ModelSpace
    approximate : callable
        Gives the `Approximation` that suits a model and those near it. It decides between modes,
        so its evidence must be on one scale for all.
    refits : bool
        Whether to approximate anew at every step among dense models. A likelihood that they nearly
        separate is far from Gaussian.
    dense_size : int
        The number of free terms from which a model counts as dense for that.
    """

    def __init__(
        self,
        gram: Gram,
        y: Floats,
        rows: int,
        starts: Ints,
        space: ModelSpace,
        approximate: Callable[[Flags], Approximation],
        refits: bool = False,
        dense_size: int = _DENSE + 1,
    ) -> None:
        self._gram, self._y, self._rows, self._space = gram, y, rows, space
        self._approximate, self._climber = approximate, Climber(starts, space, self._nearby)
        self._approximations: list[tuple[Flags, Approximation]] = []
        self._peaks: dict[frozenset[int], Peak] = {}
        self._twins: dict[int, Flags] = {}
        self._room, self._refits = min(3 * rows // 4, _MOST_COLUMNS), refits
        self._dense_size = dense_size

    def run(self, tick: Tick, seen: Sequence[Flags] = ()) -> Modes:
        """Find the modes. `seen` holds the models in which some chains ended without agreeing."""
        space = self._space
        with np.errstate(all="ignore"):  # a dependent column's pivot is 0, and is then ruled out
            models = [*seen, *self._screened(tick)]
            if (slab := self._nearby(models[0]).slab) is not None:
                self._climber.swappable &= slab.mean[self._climber.starts[:-1]] == 0
            self._climb_from(models, tick)
            from_empty = self._climb(space.forced)
            self._try_groups(tick)
            self._try_bans(tick)
        ranked = self._ranked()
        least = ranked[0].log_mass - _COMPARABLE
        high = [peak for peak in ranked[:MOST_PEAKS] if peak.log_mass > least]
        jumps = jumps_between(high, ranked[len(high) :], self._climber.swappable)
        dense = [peak.model for peak in high]
        # Chains that started from the empty model would stay in a mode of no weight.
        sparse = dense[::-1] if len(seen) or from_empty.log_mass <= least else [space.forced]
        columns = len(self._gram.diagonal)
        crowd = min(self._rows // 2, np.sqrt(2e7 / columns)) / columns
        return Modes(space, sparse, dense, crowd, jumps, self._pairs[0][self._pairs[1] > _TWINS])

    def _nearby(self, model: Flags) -> Approximation:
        """An approximation that was made at a model near enough, or else a new one."""
        for centre, approximation in self._approximations:
            if np.count_nonzero(centre != model) <= 8 + np.count_nonzero(model) / 10:
                return approximation
        self._approximations.append((model.copy(), self._approximate(model)))
        del self._approximations[:-_KEPT_APPROXIMATIONS]
        return self._approximations[-1][1]

    def _climb_from(self, models: list[Flags], tick: Tick) -> None:
        def refit(model: Flags) -> Approximation:
            tick(0.0)
            return self._approximate(model)

        starts, spaces = self._climber.starts, (self._lenient_space, self._space)
        lenient, strict = (Climber(starts, space, refit, _NEAR_MISSES) for space in spaces)
        for model in models:
            tick(0.0)
            if self._refits and np.count_nonzero(model & ~self._space.forced) >= self._dense_size:
                self._keep(strict.climb(lenient.climb(model).model))
            else:
                self._climb(model)

    def _climb(self, model: Flags, banned: Flags | None = None) -> Peak:
        return self._keep(self._climber.climb(model, banned))

    def _keep(self, peak: Peak) -> Peak:
        # Peaks that differ only by twins are one: swaps join them.
        key = frozenset(int(self._twins_of(int(t)).argmax()) for t in np.flatnonzero(peak.model))
        if key not in self._peaks or peak.score > self._peaks[key].score:
            self._peaks[key] = peak
        return peak

    def _ranked(self) -> list[Peak]:
        return sorted(self._peaks.values(), key=lambda peak: -peak.log_mass)

    @cached_property
    def _lenient_space(self) -> ModelSpace:
        """A prior under which every size up to half of the terms is equally likely.

        Under the real one, which expects few terms, a dense model that is not quite right falls
        apart.
        """
        size = np.arange(len(self._space.size_weight))
        by_size = np.r_[0.0, np.cumsum(np.minimum(np.log(size[1:] / size[:0:-1]), 0))]
        by_size[(size > self._room) | (size > self._space.largest)] = -np.inf
        return replace(self._space, log_odds=0 * self._space.log_odds, size_weight=by_size)

    def _screened(self, tick: Tick) -> list[Flags]:
        """The best peaks under priors that learn how many terms matter, and how much."""
        space, starts, widths = self._space, self._climber.starts, self._climber.widths
        # With a g near 0 a term would cost nothing, and the climb would wander among noise.
        evidence = g_prior_evidence(
            float(self._y @ self._y), self._rows - 1.0, 0.0, lambda g: (np.maximum(g, _LEAST_G), 0)
        )
        regression = Approximation(self._gram, self._y, evidence)
        climber = Climber(starts, self._lenient_space, lambda _: regression)
        peaks = [climber.climb(space.forced)]
        for columns in dense_rankings(self._gram, self._y, self._room):
            terms = np.searchsorted(starts, columns, side="right") - 1
            terms = terms[np.sort(np.unique(terms, return_index=True)[1])]
            terms = terms[np.cumsum(widths[terms]) <= max(self._room, len(columns))]
            peaks.append(climber.climb(self._with_parents(space.forced, terms[: space.largest])))
            tick(0.05)
        distinct = {peak.model.tobytes(): peak for peak in peaks}.values()
        return [p.model for p in sorted(distinct, key=lambda p: -p.score)[:_MOST_DENSE_PEAKS]]

    def _with_parents(self, model: Flags, terms: Ints) -> Flags:
        model, (child, parent) = model.copy(), self._space.rules.T
        model[terms] = True
        model[parent[model[child]]] = True
        return model

    def _try_groups(self, tick: Tick) -> None:
        """Put in together terms that are correlated, or that need each other under heredity."""
        for _ in range(MOST_PEAKS):  # each group that joins the best model may reveal another
            best = self._ranked()[0].model
            groups = sorted(self._promising_groups(best), key=lambda group: -group[0])
            for _, terms in groups[:MOST_PEAKS]:
                self._climb(self._with_parents(best, terms))
                tick(0.0)
            if np.array_equal(best, self._ranked()[0].model):
                break

    def _promising_groups(self, model: Flags) -> Iterator[tuple[float, Ints]]:
        """Groups that gain more than any one member would, each with its gain."""
        point, single = self._climber.at(model), self._climber.widths == 1
        for term in np.flatnonzero((point.adds_regardless > 0) & (point.adds == -np.inf)):
            yield point.adds_regardless[term], np.array([term])
        pairs = self._pairs[0][(single & ~model)[self._pairs[0]].all(axis=1)]
        for sets in filter(len, (pairs, *_with_partners(pairs))):
            gains = point.joint_gains(sets)
            promising = gains > np.maximum(point.adds[sets].max(axis=1), -_COMPARABLE)
            yield from zip(gains[promising], sets[promising], strict=True)

    def _try_bans(self, tick: Tick) -> None:
        """See what takes the place of each of the best model's terms."""
        best = self._ranked()[0].model
        terms = np.random.default_rng(0).permutation(np.flatnonzero(best & ~self._space.forced))
        for term in terms[:_MOST_BANS]:
            self._climb(best & ~self._twins_of(term), self._twins_of(term))
            tick(0.5 / _MOST_BANS)

    @cached_property
    def _pairs(self) -> tuple[Ints, Floats]:
        """Free terms beside their most correlated partners, and those correlations."""
        pairs, correlations = neighbours(self._gram, self._climber.starts, _CORRELATED)
        free = ~self._space.forced[pairs].any(axis=1)
        return pairs[free], correlations[free]

    def _twins_of(self, term: int) -> Flags:
        """A term, and the terms that nearly duplicate it and can be swapped for it."""
        if term not in self._twins:
            gram, firsts, swappable = self._gram, self._climber.starts[:-1], self._climber.swappable
            squares = (
                gram.rows(firsts[[term]])[0] ** 2 / gram.diagonal / gram.diagonal[firsts[term]]
            )
            self._twins[term] = (squares[firsts] > _TWINS**2) & swappable & swappable[term]
            self._twins[term][term] = True
        return self._twins[term]


def _with_partners(pairs: Ints) -> Iterator[Ints]:
    """Each term that has several partners, and then the first few of them, by size of group."""
    both = np.r_[pairs, pairs[:, ::-1]]
    terms, partners = both[np.argsort(both[:, 0], kind="stable")].T
    terms, firsts, counts = np.unique(terms, return_index=True, return_counts=True)
    for count in range(2, _LARGEST_GROUP):
        chosen = np.minimum(counts, _LARGEST_GROUP - 1) == count
        yield np.c_[terms[chosen], partners[firsts[chosen, None] + np.arange(count)]]


def gaussian_search(
    H: Floats, h: Floats, slab_precision: Floats, starts: Ints, space: ModelSpace
) -> ModeSearch:
    """The search for a likelihood exp(h'β - β'Hβ/2), which is a regression with known noise."""
    unit = np.maximum(np.sqrt(np.diag(H)), 1e-6 * np.sqrt(slab_precision))
    values, vectors = np.linalg.eigh(H / np.outer(unit, unit))
    roots = np.sqrt(np.maximum(values, 1e-9))
    X, y = (vectors * roots).T * unit, (values >= 1e-8) * (h / unit @ vectors / roots)
    # One more row stands for the residuals of many, which tell the search that the noise is 1.
    rows, slab = 10 * len(X), ResolvedSlab(0.0, slab_precision, np.zeros(len(h)))
    gram, y = Gram(np.r_[X, np.zeros_like(X[:1])]), np.r_[y, np.sqrt(rows - len(X))]
    approximation = Approximation(gram, y, lambda residual, _: -residual / 2, slab)
    return ModeSearch(gram, y, rows, starts, space, lambda _: approximation)


def g_prior_evidence(
    total: float, dof: float, offset: float = 0.0, choose_g: Callable[..., tuple] | None = None
) -> Evidence:
    """The evidence under a g-prior, at each model's own best g unless `choose_g` says otherwise.

    `choose_g` turns that best g into the one to use and its log weight.
    """

    def evidence(residual: Floats, columns: int) -> Floats:
        explained = total - residual
        g = np.maximum(explained * (dof - columns) / (max(columns, 1) * (offset + residual)) - 1, 0)
        g, weight = (g, 0.0) if choose_g is None else choose_g(g)
        squares = offset + residual + explained / (1 + g)
        return weight * (columns > 0) - (columns * np.log1p(g) + dof * np.log(squares)) / 2

    return evidence
