"""The best few sets of units, by the coordinate exchange of optimal design."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.parallel import Tick

_MOST_STARTS, _FEWEST_STARTS, _MEMBERS_IN_ALL = 30, 3, 150
_MOST_PASSES = 10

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


def best_sets(
    scores: Callable[[Ints], Floats], choice: Choice, count: int, tick: Tick
) -> dict[Members, float]:
    """The `count` sets with the lowest scores that the search meets, best first.

    From each of several starts, one member at a time gives way to the best unit for its place,
    until none does. The cheapest set must be within the budget.
    """
    places = range(len(choice.required), choice.size)
    found = {_members(choice.cheapest): float(scores(choice.cheapest[None])[0])}
    starts = int(np.clip(_MEMBERS_IN_ALL // choice.size, _FEWEST_STARTS, _MOST_STARTS))
    # The starts only need to be spread out, so the user's seed does not change the short list.
    rng = np.random.default_rng(0)
    for _ in range(starts):
        members = choice.cheapest
        for place in places:
            sets = choice.exchanges(members, place)
            members = sets[rng.choice(len(sets))]
        for _ in range(_MOST_PASSES):
            before = members
            for place in places:
                sets = choice.exchanges(members, place)
                values = scores(sets)
                leading = np.argsort(values, kind="stable")[:count]
                found |= {_members(sets[k]): float(values[k]) for k in leading}
                members = sets[leading[0]]
            if np.array_equal(members, before):
                break
        tick(1 / starts)
    return dict(sorted(found.items(), key=lambda entry: entry[1])[:count])


def _members(units: Ints) -> Members:
    return tuple(sorted(units.tolist()))
