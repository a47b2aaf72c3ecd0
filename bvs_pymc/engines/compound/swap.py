"""A step that flips several indicators at once, for posteriors that single flips cannot cross."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import RaveledVars
from pymc.step_methods.arraystep import ArrayStep, metrop_select

from bvs_pymc.support.arrays import Ints


class Swap(ArrayStep):
    """Metropolis moves that swap a term for another, or flip a given set of terms.

    Parameters
    ----------
    vars : list
        The indicators.
    free : (free term,) int
        The entries that may change.
    sets : sequence of int arrays
        Entries to flip together, such as a column and its duplicate.
    logp : callable
        The model's log density at a point.
    """

    name = "swap"

    def __init__(
        self,
        vars: list[Any],
        free: Ints,
        sets: Sequence[Ints],
        logp: Callable[[Any], Any],
        model: Any = None,
        **options: Any,
    ) -> None:
        model = pm.modelcontext(model)
        self.free, self.sets = free, sets
        values = [model.rvs_to_values.get(variable, variable) for variable in vars]
        super().__init__(values, [logp], **options)

    def astep(self, apoint: RaveledVars, *args: Callable[[RaveledVars], float]) -> tuple[Any, Any]:
        logp, gamma = args[0], apoint.data
        current = logp(apoint)
        listed = self.rng.permutation(len(self.sets))[: len(self.free)]
        for move in [*listed, *[None] * (len(self.free) // 4 + 1)]:
            flipped = self._random_swap(gamma) if move is None else self.sets[move]
            proposal = gamma.copy()
            proposal[flipped] = 1 - proposal[flipped]
            proposed = logp(RaveledVars(proposal, apoint.point_map_info))
            gamma, accepted = metrop_select(proposed - current, proposal, gamma, rng=self.rng)
            current = proposed if accepted else current
        return RaveledVars(gamma, apoint.point_map_info), [{}]

    def _random_swap(self, gamma: Ints) -> Ints:
        sides = [self.free[gamma[self.free] == side] for side in (0, 1)]
        if not all(map(len, sides)):
            return self.free[:0]
        return np.array([side[self.rng.integers(len(side))] for side in sides])
