"""The probabilities of an ordered probit's levels, for every row and draw, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_pymc.design.contrasts import Slope
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.parallel import Run, Tick, run_tasks

_BLOCK_CELLS = 200_000
_BLOCKS_PER_TASK = 16


class Draws(NamedTuple):
    """An ordered probit's draws, with the draw as the last axis.

    Attributes
    ----------
    used : (used column,) int
        The columns whose coefficient is ever other than 0.
    centre : (used column,) float
    beta : (used column, draw) float
    cutpoints : (cut, draw) float
        Those for centred columns, which keep their digits however far the data lie from 0.
    """

    used: Ints
    centre: Floats
    beta: Floats
    cutpoints: Floats

    def predictor(self, X: Floats) -> Floats:
        """η by (row, draw)."""
        return (X[:, self.used] - self.centre) @ self.beta

    def probabilities(self, X: Floats) -> Floats:
        """By (row, level, draw)."""
        from bvs_pymc.families.ordinal.interval import level_probabilities

        return level_probabilities(self.predictor(X), self.cutpoints)

    def subset(self, draws: np.ndarray) -> "Draws":
        """Only some of the draws."""
        beta, cutpoints = (np.ascontiguousarray(part[:, draws]) for part in self[2:])
        return Draws(self.used, self.centre, beta, cutpoints)


def by_row(draws: Draws, X: Floats, summarise: Callable[[Floats], Floats]) -> Floats:
    """A summary of the (row, level, draw) probabilities, whose first axis is still the row."""
    blocks = _blocks(draws, len(X), lambda rows: summarise(draws.probabilities(X[rows])), np.vstack)
    return np.vstack(list(blocks))


def average(draws: Draws, X: Floats) -> Floats:
    """The (level, draw) probabilities, averaged over the rows."""
    return _total(draws, len(X), lambda rows: draws.probabilities(X[rows]).sum(axis=0)) / len(X)


def difference(draws: Draws, before: Floats, after: Floats) -> Floats:
    """The (level, draw) change in the average. It is 0 in draws that leave the change out."""
    changed = (before[:, draws.used] != after[:, draws.used]).any(axis=0)
    moving = draws.beta[changed].any(axis=0)
    result = np.zeros((len(draws.cutpoints) + 1, len(moving)))
    if moving.any():
        some = draws.subset(moving)
        result[:, moving] = average(some, after) - average(some, before)
    return result


def derivatives(draws: Draws, X: Floats, slopes: Sequence[Slope]) -> Iterator[Floats]:
    """For each slope, the (level, draw) derivative of the average.

    Level j gains φ(c_(j-1) - η) - φ(c_j - η) for each unit of η.
    """
    varying = [slope.values for slope in slopes if slope.values.shape != (1, 1)]
    weights = np.column_stack([np.ones(len(X)), *varying])

    def heights(rows: slice) -> Floats:
        squares = (draws.cutpoints[:, None] - draws.predictor(X[rows])) ** 2
        return weights[rows].T @ np.exp(squares / -2)

    at_cuts = _total(draws, len(X), heights) / (len(X) * np.sqrt(2 * np.pi))
    gains, first = -np.diff(at_cuts, axis=0, prepend=0, append=0), 1
    for columns, values in slopes:
        own = gains[:, :1]
        if values.shape != (1, 1):
            own, first = gains[:, first : first + len(columns)], first + len(columns)
        beta = draws.beta[np.isin(draws.used, columns)]
        yield (own[:, np.isin(columns, draws.used)] * beta).sum(axis=1)


def replicated_counts(draws: Draws, X: Floats) -> Floats:
    """The (level, draw) counts of new answers from the same rows. They are the same every time."""

    def counts(rows: slice) -> Floats:
        eta = draws.predictor(X[rows])
        latent = eta + np.random.default_rng(rows.start).standard_normal(eta.shape)
        return (latent <= draws.cutpoints[:, None]).sum(axis=1, dtype=float)

    return np.diff(_total(draws, len(X), counts), axis=0, prepend=0, append=len(X))


def _total(draws: Draws, rows: int, compute: Callable[[slice], Floats]) -> Floats:
    return sum(_blocks(draws, rows, compute, np.add.reduce), np.zeros(()))


def _blocks(
    draws: Draws,
    rows: int,
    compute: Callable[[slice], Floats],
    join: Callable[[list[Floats]], Floats],
) -> Iterator[Floats]:
    """Work through the rows on all cores, and yield the results, joined a few blocks at a time."""
    step = max(1, _BLOCK_CELLS // draws.cutpoints.size)
    stride = step * _BLOCKS_PER_TASK

    def task(start: int, tick: Tick) -> Floats:
        firsts = range(start, min(start + stride, max(rows, 1)), step)
        return join([compute(slice(first, first + step)) for first in firsts])

    tasks = [partial(task, start) for start in range(0, max(rows, 1), stride)]
    return run_tasks(tasks, "Predicting", Run())
