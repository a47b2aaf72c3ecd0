"""The best few sets of units, by the coordinate exchange of optimal design."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.parallel import Tick

_MOST_STARTS, _FEWEST_STARTS, _MEMBERS_IN_ALL = 30, 3, 150
_MOST_PASSES = 10
_PAIR_WORK = 4e6
"""This bounds the sets that differ in two places, times the square of their size."""

type Members = tuple[int, ...]


class Choice(NamedTuple):
    """What a search may choose from. Units are given by their positions.

    Attributes
    ----------
    required, free : int
        The units that are in every set, and the other candidates.
    size : int
    costs : (unit,) float
    budget : float
    """

    required: Ints
    free: Ints
    size: int
    costs: Floats
    budget: float

    @property
    def cheapest(self) -> Ints:
        """The set that costs least."""
        by_cost = self.free[np.argsort(self.costs[self.free], kind="stable")]
        return np.r_[self.required, by_cost][: self.size]

    def affords(self, sets: Ints) -> np.ndarray:
        """Whether each set is within the budget, but for rounding."""
        return self.costs[sets].sum(axis=-1) <= self.budget * (1 + 1e-12)

    def exchanges(self, members: Ints, place: int) -> Ints:
        """The affordable sets that differ from this one at most in one place."""
        others = np.setdiff1d(self.free, np.delete(members, place))
        sets = np.tile(members, (len(others), 1))
        sets[:, place] = others
        return sets[self.affords(sets)]

    def pair_exchanges(self, members: Ints, rng: np.random.Generator) -> Ints:
        """This set, and affordable ones that differ in two places: a sample, if they are many."""
        members = np.r_[self.required, np.setdiff1d(members, self.required)]
        most = int(np.sqrt(_PAIR_WORK) / self.size**2)
        others = rng.permutation(np.setdiff1d(self.free, members))[:most]
        pairs = others[np.transpose(np.triu_indices(len(others), 1))]
        blocks = [members[None]]
        for places in combinations(range(len(self.required), self.size), 2):
            blocks.append(np.tile(members, (len(pairs), 1)))
            blocks[-1][:, places] = pairs
        sets = np.concatenate(blocks)
        return sets[self.affords(sets)]


def best_sets(
    scores: Callable[[Ints], Floats], choice: Choice, count: int, tick: Tick
) -> dict[Members, float]:
    """The `count` sets with the lowest scores that the search meets, best first.

    From each of several starts, one member at a time gives way to the best unit for its place,
    until none does. The cheapest set must be within the budget.
    """
    found: dict[Members, float] = {}

    def best_of(sets: Ints) -> Ints:
        values = scores(sets)
        leading = np.argsort(values, kind="stable")[:count]
        found.update({_members(sets[k]): float(values[k]) for k in leading})
        return sets[leading[0]]

    def descend(members: Ints) -> None:
        for _ in range(_MOST_PASSES):
            before = members
            for place in places:
                members = best_of(choice.exchanges(members, place))
            if np.array_equal(members, before):
                return

    def best() -> list[Members]:
        return sorted(found, key=found.__getitem__)[:count]

    places = range(len(choice.required), choice.size)
    best_of(choice.cheapest[None])
    starts = int(np.clip(_MEMBERS_IN_ALL // choice.size, _FEWEST_STARTS, _MOST_STARTS))
    # The starts only need to be spread out, so the user's seed does not change the short list.
    rng = np.random.default_rng(0)
    for _ in range(starts):
        members = choice.cheapest
        for place in rng.permutation(places).tolist():
            sets = choice.exchanges(members, place)
            members = sets[rng.choice(len(sets))]
        descend(members)
        tick(1 / starts)
    # At the budget, a better member may be affordable only if another gives way at the same time.
    for leader in best() if np.isfinite(choice.budget) else ():
        descend(best_of(choice.pair_exchanges(np.array(leader), rng)))
    return {members: found[members] for members in best()}


def _members(units: Ints) -> Members:
    return tuple(sorted(units.tolist()))
