"""Running chains in rounds, each as long as all before it, for as long as the caller asks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bvs_pymc.engines.outputs import BATCHES, Chains, Variables
from bvs_pymc.support.parallel import Run, Tick, run_tasks

MOST_STORED_VALUES = 500_000_000

type Advance = Callable[[Any, int, int, Tick], tuple[Any, Chains]]
"""From a chain's position and its numbers of draws to discard and to keep, the next position and
the draws. It leaves the first position as it is, so that an executor may run it again."""


def run_rounds(
    advance: Advance,
    positions: Sequence[Any],
    run: Run,
    lengths: tuple[int, int, int],
    launch: Callable[..., Iterable[Any]] = run_tasks,
) -> Iterator[Chains]:
    """Yield all of the draws so far, after each round. If the run states its draws, there is one.

    `lengths` are the route's own: its warm-up, its first round, and the most draws in all.
    """
    tune, draws = lengths[0] if run.tune is None else run.tune, run.draws or lengths[1]
    so_far = None
    while True:
        discarded = tune if so_far is None else 0
        tasks = [partial(advance, position, discarded, draws) for position in positions]
        positions, parts = zip(*launch(tasks, "Sampling", run), strict=True)
        new = _joined(parts, axis=0)
        so_far = new if so_far is None else _joined([so_far, new], axis=1)
        del parts, new
        yield so_far
        draws, stored = so_far.draws, max(values.size for values in so_far.variables.values())
        if run.draws or 2 * draws > lengths[2] or 2 * stored > MOST_STORED_VALUES:
            return


def _joined(parts: Sequence[Chains], axis: int) -> Chains:
    """Chains side by side, on axis 0, or end to end, on axis 1."""

    def join(groups: list[Variables]) -> Variables:
        return {name: np.concatenate([group[name] for group in groups], axis) for name in groups[0]}

    batches = np.concatenate([part.inclusion for part in parts], axis)
    if batches.shape[1] > BATCHES:
        batches = (batches[:, ::2] + batches[:, 1::2]) / 2
    variables, stats = join([p.variables for p in parts]), join([p.stats for p in parts])
    last = parts[-1].last_models if axis else np.concatenate([p.last_models for p in parts])
    return Chains(variables, batches, last, parts[0].tune, stats)
