"""Hill climbing among models, by flips of one term or of many, and by swaps."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.modes.approximation import Approximation, ScoredModel
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints

_MOST_STEPS = 100
_FLIPPED_SHARE = 1 / 3
"""Of the flips that would each gain, a step first tries this share at once, from the best."""


class Peak(NamedTuple):
    """A model that no step improves, with its log posterior and the gain of each single flip."""

    model: Flags
    score: float
    gains: Floats

    @property
    def log_mass(self) -> float:
        """That of the models around it, were the terms independent."""
        return self.score + float(np.logaddexp(0, np.minimum(self.gains, 0)).sum())


class Climber:
    """The posterior over a space of models.

    Parameters
    ----------
    starts : (term + 1,) int
    space : ModelSpace
    approximate : callable
        Gives a regression that suits a model.
    near_misses : int
        How many flips to score although they seem to lose, where that regression is only local.
    """

    def __init__(
        self,
        starts: Ints,
        space: ModelSpace,
        approximate: Callable[[Flags], Approximation],
        near_misses: int = 0,
    ) -> None:
        self.starts, self.space, self.approximate = starts, space, approximate
        self.near_misses = near_misses
        self.widths = widths = np.diff(starts)
        self.by_width = [
            (width, ~space.forced & (widths == width)) for width in np.unique(widths[space.free])
        ]
        self.swappable = ~space.forced & (widths == 1)
        self.swappable[space.rules.ravel()] = False
        self._reached: dict[bytes, Peak] = {}

    def at(self, model: Flags) -> Point:
        """A model, scored."""
        return Point(self, model)

    def possible(self, model: Flags) -> Point:
        """A model, less terms that the prior forbids or whose columns depend on the others."""
        rng = np.random.default_rng(0)
        while True:
            point = self.at(model := self.space.repair(model, rng))
            if point.score > -np.inf or not (model & ~self.space.forced).any():
                return point
            owners = np.searchsorted(self.starts, point.scored.columns, side="right") - 1
            free = ~self.space.forced[owners]
            worst = owners[np.argmax(point.scored.inflation * free)]
            dependent = owners[point.scored.dependent() & free]
            model[dependent if len(dependent) else worst] = False

    def climb(self, model: Flags, banned: Flags | None = None) -> Peak:
        """The peak above a model. The banned terms stay out until nothing else gains."""
        if banned is None and model.tobytes() in self._reached:
            return self._reached[model.tobytes()]
        point, path = self.possible(model), [model.tobytes()] if banned is None else []
        for _ in range(_MOST_STEPS):
            if banned is None:
                path.append(point.model.tobytes())
                if path[-1] in self._reached:
                    break
            steps = map(self.at, point.steps(banned))
            if better := next((step for step in steps if step.score > point.score + 1e-6), None):
                point = better
            elif banned is None:
                break
            else:
                banned = None
        peak = self._reached.get(point.model.tobytes()) or Peak(
            point.model, point.score, point.gains
        )
        self._reached |= dict.fromkeys(path, peak)
        return peak


class Point:
    """A model, its log posterior, and the steps that may lead up from it."""

    def __init__(self, climber: Climber, model: Flags) -> None:
        self.climber, self.model = climber, model
        columns = np.flatnonzero(np.repeat(model, climber.widths))
        self.scored = ScoredModel(climber.approximate(model), columns)
        self.score = self.scored.log_evidence + float(climber.space.log_prior(model))
        self._size = int((model & ~climber.space.forced).sum())

    @cached_property
    def drops(self) -> Floats:
        """The gain from taking out each term, or -inf."""
        child, parent = self.climber.space.rules.T
        gains = self._flips(self.model, self.scored.leaving, -1)
        gains[parent[self.model[child]]] = -np.inf
        return gains

    @cached_property
    def adds_regardless(self) -> Floats:
        """The gain from putting in each term, if heredity allowed it."""
        return self._flips(~self.model, self.scored.entering, 1)

    @cached_property
    def adds(self) -> Floats:
        """The gain from putting in each term, or -inf."""
        child, parent = self.climber.space.rules.T
        gains = self.adds_regardless.copy()
        gains[child[~self.model[parent]]] = -np.inf
        return gains

    @property
    def gains(self) -> Floats:
        """The gain from flipping each term."""
        return np.maximum(self.drops, self.adds)

    def joint_gains(self, sets: Ints) -> Floats:
        """The gain from putting in each of some (set, member) terms of one column."""
        prior = self.climber.space.log_odds[sets].sum(axis=1) + self._size_gain(sets.shape[1])
        return self.scored.entering(self.climber.starts[sets]) + prior

    def steps(self, banned: Flags | None) -> Iterator[Flags]:
        """Models to try. Drops come first, as they need nothing of the columns that are out."""
        allowed = np.ones(len(self.model), dtype=bool) if banned is None else ~banned
        yield from self._ever_fewer(self.drops)
        yield from self._ever_fewer(np.where(allowed, self.adds, -np.inf))
        swappable, climber = self.climber.swappable & allowed, self.climber
        leaving, entering = (np.flatnonzero(swappable & side) for side in (self.model, ~self.model))
        if len(leaving) and len(entering):
            gains = self.scored.swapping(climber.starts[leaving], climber.starts[entering])
            gains += climber.space.log_odds[entering] - climber.space.log_odds[leaving, None]
            row, column = divmod(int(gains.argmax()), len(entering))
            if gains[row, column] > 1e-6:
                yield self._flipped([leaving[row], entering[column]])
        for term in np.argsort(-self.gains)[: climber.near_misses] if climber.near_misses else ():
            if allowed[term] and self.gains[term] > -np.inf:
                yield self._flipped([term])

    def _ever_fewer(self, gains: Floats) -> Iterator[Flags]:
        gaining = np.flatnonzero(gains > 1e-6)
        ranked, count = gaining[np.argsort(-gains[gaining])], np.ceil(len(gaining) * _FLIPPED_SHARE)
        while count:
            yield self._flipped(ranked[: int(count)])
            count //= 2

    def _flipped(self, terms: Ints | list[int]) -> Flags:
        model = self.model.copy()
        model[terms] = ~model[terms]
        return model

    def _size_gain(self, step: int) -> float:
        weight, after = self.climber.space.size_weight, self._size + step
        return weight[after] - weight[self._size] if 0 <= after < len(weight) else -np.inf

    def _flips(self, side: Flags, evidence: Callable[[Ints], Floats], step: int) -> Floats:
        gains, climber = np.full(len(side), -np.inf), self.climber
        for width, group in climber.by_width:
            if len(terms := np.flatnonzero(group & side)):
                gains[terms] = evidence(climber.starts[terms, None] + np.arange(width))
        return gains + step * climber.space.log_odds + self._size_gain(step)
