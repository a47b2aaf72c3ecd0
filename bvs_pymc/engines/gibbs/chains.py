"""Running a compiled sampler's chains, in slices short enough for a progress bar and Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bvs_pymc.engines.gibbs.model_state import LARGEST_MODEL, ModelState
from bvs_pymc.engines.modes.jumps import NO_JUMPS, Jumps
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import BATCHES, Chains
from bvs_pymc.engines.rounds import run_rounds
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import macro
from bvs_pymc.support.parallel import Run, Tick
from bvs_pymc.support.references import by_reference

_SLICE_SECONDS = 0.1
_MOST_GROWTH = 8


@by_reference
class Trace(NamedTuple):
    """Where a chain writes. Each array has a last, spare row for the warm-up.

    Attributes
    ----------
    gamma, beta, others : (draw + 1, ...)
        `others` holds the sampler's other variables, flattened, side by side.
    tally : (batch + 1, term) float
    passes : (batch + 1,) int
        The number of passes summed in each row of the tally.
    """

    gamma: NDArray[np.int8]
    beta: Floats
    others: Floats
    tally: Floats
    passes: Ints


@macro
def next_tally(trace: Trace, draw: int) -> Floats:
    """The tally for one more call of `update_model` toward a draw."""
    batch = draw * (len(trace.passes) - 1) // (len(trace.gamma) - 1) if draw >= 0 else -1
    trace.passes[batch] += 1
    return trace.tally[batch]


@macro
def record(trace: Trace, draw: int, current: ModelState) -> tuple[Floats, Floats]:
    """Store the model. Returns the rows into which to write β and the other variables."""
    row = max(draw, -1)
    for term in range(len(current.included)):
        trace.gamma[row, term] = current.included[term]
    return trace.beta[row], trace.others[row]


class Position(NamedTuple):
    """What a chain goes on from. Its model stays as it is for the first `held` draws of warm-up."""

    model: Flags
    parameters: Any
    rng: np.random.Generator
    held: int = 0
    swap_rate: Floats | float = 1.0


@dataclass(frozen=True)
class GibbsSampler:
    """What a family supplies. For an executor, each part must be picklable.

    Attributes
    ----------
    kernel : callable
        ``kernel(arrays, jumps, current, parameters, trace, first, last, rng)`` makes a range of
        draws, of which the negative ones are warm-up.
    arrays
        The family's data and priors.
    model_state : callable
        Makes the `ModelState` for a model.
    first_parameters : callable
        From a generator, dispersed values of the family's other parameters.
    others : mapping
        The name and shape of each variable that the kernel records besides γ and β.
    jumps : Jumps
    """

    kernel: Callable[..., None]
    arrays: Any
    model_state: Callable[[Flags], ModelState]
    first_parameters: Callable[[np.random.Generator], Any]
    others: Mapping[str, tuple[int, ...]]
    jumps: Jumps = NO_JUMPS

    def sample(self, modes: Modes, run: Run, tune: int, draws: int) -> Iterator[Chains]:
        """The rounds of `run_rounds`. `tune` and `draws` are the defaults for the first."""
        first, *streams = run.generators(run.chains + 1)
        held = (tune if run.tune is None else run.tune) // 2 if modes.is_dense else 0
        positions = [
            Position(model, self.first_parameters(rng), rng, held)
            for model, rng in zip(modes.starts(run.chains, first), streams, strict=True)
        ]
        return run_rounds(self.advance, positions, run, (tune, draws, _MOST_GROWTH * draws))

    def advance(
        self, position: Position, tune: int, draws: int, tick: Tick
    ) -> tuple[Position, Chains]:
        """One chain's next draws."""
        model, parameters, rng, held, swap_rate = deepcopy(position)
        current, sizes = self.model_state(model), [math.prod(s) for s in self.others.values()]
        current.swap_rate[:], batches = swap_rate, min(BATCHES, draws)
        trace = Trace(
            np.zeros((draws + 1, len(model)), np.int8),
            np.zeros((draws + 1, current.terms.starts[-1])),
            np.zeros((draws + 1, sum(sizes))),
            np.zeros((batches + 1, len(model))),
            np.zeros(batches + 1, np.int64),
        )
        first, count = -tune, 1
        while first < draws:
            current.status["held"] = holding = first < held - tune
            last, began = min(first + count, held - tune if holding else draws), time.perf_counter()
            self.kernel(self.arrays, self.jumps, current, parameters, trace, first, last, rng)
            if current.status[0]["crowded"]:
                raise ValueError(
                    f"A chain reached the limit of {LARGEST_MODEL:,} columns in one model. Choose "
                    "an inclusion prior that expects fewer terms, or set its max_size."
                )
            tick((last - first) / (tune + draws))
            room = _SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
            first, count = last, max(1, int(count * min(room, 30)))
        gamma, beta, others, tally, passes = (part[None, :-1] for part in trace)
        variables = {"gamma": gamma, "beta": beta}
        for (name, shape), end, size in zip(
            self.others.items(), np.cumsum(sizes), sizes, strict=True
        ):
            variables[name] = others[..., end - size : end].reshape(1, draws, *shape)
        reached = Position(current.included, parameters, rng, 0, current.swap_rate)
        return reached, Chains(variables, tally / passes[..., None], reached.model[None], tune)
