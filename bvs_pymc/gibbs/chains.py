"""Running a compiled sampler's chains, in slices short enough for a progress bar and Ctrl-C."""

import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.compiled import spliced
from bvs_pymc.gibbs.walker import LARGEST_MODEL, Walker
from bvs_pymc.modes.search import Modes
from bvs_pymc.outputs import BATCHES, Chains
from bvs_pymc.work import Run, Tick, run_tasks

_SLICE_SECONDS = 0.1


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


class Sampler(Protocol):
    """What `run_chains` drives. For an executor, it must be picklable."""

    @property
    def others(self) -> Mapping[str, tuple[int, ...]]:
        """The name and shape of each variable besides γ and β."""

    def start(self, model: Flags, rng: np.random.Generator) -> tuple[Walker, Any]:
        """A new chain from a model: its walker, and the rest of its state."""

    def advance(
        self, walker: Walker, state: Any, trace: Trace, draws: range, rng: np.random.Generator
    ) -> None:
        """Make these draws, of which the negative ones are warm-up."""


@spliced
def next_tally(trace: Trace, draw: int) -> Floats:
    """The tally for one more call of `update_model` toward a draw."""
    batch = draw * (len(trace.passes) - 1) // (len(trace.gamma) - 1) if draw >= 0 else -1
    trace.passes[batch] += 1
    return trace.tally[batch]


@spliced
def record(trace: Trace, draw: int, walker: Walker) -> tuple[Floats, Floats]:
    """Store the model. Returns the rows into which to write β and the other variables."""
    row = max(draw, -1)
    for term in range(len(walker.included)):
        trace.gamma[row, term] = walker.included[term]
    return trace.beta[row], trace.others[row]


def run_chains(sampler: Sampler, modes: Modes, run: Run, draws: int, tune: int) -> Chains:
    """Run the chains, each on its own stream. `draws` and `tune` are the defaults."""
    draws, tune = run.draws or draws, tune if run.tune is None else run.tune
    first, *streams = run.generators(run.chains + 1)
    starts = zip(modes.starts(run.chains, first), streams, strict=True)
    held = tune // 2 if modes.is_dense else 0
    tasks = [partial(_run_chain, sampler, draws, tune, held, *start) for start in starts]
    traces = list(run_tasks(tasks, "Sampling", run))
    gamma, beta, others, tally, passes = (
        np.stack([part[:-1] for part in parts]) for parts in zip(*traces, strict=True)
    )
    variables, first = {"gamma": gamma, "beta": beta}, 0
    for name, shape in sampler.others.items():
        last = first + math.prod(shape)
        variables[name], first = others[:, :, first:last].reshape(run.chains, draws, *shape), last
    return Chains(variables, tally / passes[:, :, None], tune)


def empty_trace(sampler: Sampler, walker: Walker, draws: int) -> Trace:
    """Room for one chain's draws."""
    terms, batches = len(walker.included), min(BATCHES, draws)
    return Trace(
        np.zeros((draws + 1, terms), np.int8),
        np.zeros((draws + 1, walker.terms.starts[-1])),
        np.zeros((draws + 1, sum(map(math.prod, sampler.others.values())))),
        np.zeros((batches + 1, terms)),
        np.zeros(batches + 1, np.int64),
    )


def _run_chain(
    sampler: Sampler,
    draws: int,
    tune: int,
    held: int,
    model: Flags,
    rng: np.random.Generator,
    tick: Tick,
) -> Trace:
    """For the first `held` draws of warm-up, the other parameters adapt to the starting model."""
    walker, state = sampler.start(model, rng)
    trace = empty_trace(sampler, walker, draws)
    first, count = -tune, 1
    while first < draws:
        walker.status["held"] = holding = first < held - tune
        last, began = min(first + count, held - tune if holding else draws), time.perf_counter()
        sampler.advance(walker, state, trace, range(first, last), rng)
        if walker.status[0]["crowded"]:
            raise ValueError(
                f"A chain reached the limit of {LARGEST_MODEL:,} columns in one model. Choose an "
                "inclusion prior that expects fewer terms, or set its max_size."
            )
        tick((last - first) / (tune + draws))
        room = _SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
        first, count = last, max(1, int(count * min(room, 30)))
    return trace
