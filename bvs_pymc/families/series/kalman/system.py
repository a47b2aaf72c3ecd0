"""A state space model as arrays for compiled code, and the writing of its parameters into them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bvs_pymc.families.series.space import StateSpace
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import kernel
from bvs_pymc.support.references import by_reference


@by_reference
class System(NamedTuple):
    """y_t = Σ α_t[observed] + N(0, noise), and α_(t+1) = T α_t + N(0, diag(variance)).

    `set_parameters` writes to `weight`, `variance`, `initial` and `noise`, so each thread needs
    a system of its own. Indices are unsigned, which spares a test for wrapping at each use.

    Attributes
    ----------
    start, source, weight
        T, as compressed sparse rows.
    observed : int
    moves : (time, state) bool
        Whether a state moves after a time. If not, it is carried over as it is.
    always_moves : bool
    variance : (state,) float
    initial : (state, state) float
        The covariance of the first state, whose mean is 0.
    noise : (1,) float
    least_noise : float
        What `noise` is when σ is 0.
    shocks : (shock, 2) int
        A state, and where its disturbance's sd stands among the parameters.
    autoregressions : (autoregression, 3) int
        The first state, the order, and where the sd stands. The correlations follow the sd.
    block : (state,) int
        The component that each state belongs to.
    unscaled : (state, state) float
        `initial`, where every parameter is 1.
    starts : (start, 3) int
        A range of states, and where the sd that multiplies their first values stands.
    waves : int
        The number of pairs at the end of the state that only rotate, and have equal shocks.
    """

    start: NDArray[np.uint32]
    source: NDArray[np.uint32]
    weight: Floats
    observed: NDArray[np.uint32]
    moves: Flags
    always_moves: bool
    variance: Floats
    initial: Floats
    noise: Floats
    least_noise: float
    shocks: Ints
    autoregressions: Ints
    block: Ints
    unscaled: Floats
    starts: Ints
    waves: int


def make_system(space: StateSpace, times: int, least_noise: float = 0.0) -> System:
    """The system for a number of times. Its parameters are σ, and then those of `space`."""
    return assemble(structure(space), times, least_noise)


def structure(space: StateSpace) -> tuple[np.ndarray, ...]:
    """The arrays of a system that depend on neither its length nor its parameters."""
    size = space.size
    transition, initial = np.zeros((size, size)), np.zeros((size, size))
    duration, owner = np.empty(size, dtype=np.int64), np.empty(size, dtype=np.int64)
    observed, shocks, autoregressions, starts = [], [], [], []
    first, parameter = 0, 1
    for index, block in enumerate(space.blocks):
        end = first + len(block.transition)
        span = slice(first, end)
        transition[span, span], initial[span, span] = block.transition, block.initial
        duration[span], owner[span] = block.duration, index
        observed += [first + state for state in block.observed]
        for position, shock in enumerate(block.shocks, start=parameter):
            shocks += [(first + state, position) for state in shock.states]
        if block.stationary is not None:
            order = len(block.stationary.correlations)
            transition[end - order, end - order : end] = 1.0  # holds the coefficients' places
            autoregressions.append((end - order, order, parameter + len(block.shocks)))
        if block.initial_sd is not None:
            starts.append((first, end, parameter + len(block.parameters) - 1))
        first, parameter = end, parameter + len(block.parameters)
    targets, sources = np.nonzero(transition)
    return (
        np.searchsorted(targets, np.arange(size + 1)),
        np.ascontiguousarray(sources),
        transition[targets, sources],
        np.array(observed, dtype=np.int64),
        duration,
        initial,
        np.array(shocks, dtype=np.int64).reshape(-1, 2),
        np.array(autoregressions, dtype=np.int64).reshape(-1, 3),
        owner,
        np.array(starts, dtype=np.int64).reshape(-1, 3),
    )


@kernel
def assemble(arrays: tuple[np.ndarray, ...], times: int, least_noise: float) -> System:
    """A system of its own, from a `structure`."""
    start, source, weight, observed, duration, initial = arrays[:6]
    shocks, autoregressions, block, starts = arrays[6:]
    moves, always_moves = np.ones((times, len(duration)), np.bool_), True
    for state in range(len(duration)):
        if duration[state] > 1:
            always_moves = False
            for time in range(times):
                moves[time, state] = (time + 1) % duration[state] == 0
    return System(
        start.astype(np.uint32),
        source.astype(np.uint32),
        weight.copy(),
        observed.astype(np.uint32),
        moves,
        always_moves,
        np.zeros(len(duration)),
        initial.copy(),
        np.zeros(1),
        least_noise,
        shocks.copy(),
        autoregressions.copy(),
        block.copy(),
        initial.copy(),
        starts.copy(),
        _count_waves(start, weight, len(duration)),
    )


@kernel
def _count_waves(start: Ints, weight: Floats, size: int) -> int:
    """Of all the components, only a trigonometric season has rows (c, s) and (-s, c) in T."""
    end = size
    while end > 2 and start[end] - start[end - 1] == start[end - 1] - start[end - 2] == 2:
        c, s, below, last = weight[start[end - 2] : start[end]]
        if below != -s or last != c or abs(c * c + s * s - 1) > 1e-12:
            break
        end -= 2
    return (size - end) // 2


@kernel
def set_parameters(system: System, values: Floats) -> None:
    """Write the sds and correlations into a system."""
    system.noise[0] = values[0] ** 2 + system.least_noise
    for state, position in system.shocks:
        system.variance[state] = values[position] ** 2
    for first, order, position in system.autoregressions:
        _set_autoregression(system, first, values[position], values[position + 1 :][:order])
    for first, end, position in system.starts:
        for i in range(first, end):
            for j in range(first, end):
                system.initial[i, j] = values[position] ** 2 * system.unscaled[i, j]


@kernel
def _set_autoregression(system: System, first: int, sd: float, partial: Floats) -> None:
    """Coefficients and autocovariances from partial autocorrelations, by Durbin and Levinson."""
    order = len(partial)
    coefficient, previous = system.weight[system.start[first] :], np.empty(order)
    covariance = np.empty(order + 1)
    covariance[0] = unexplained = sd * sd
    for lag in range(order):
        covariance[lag + 1] = partial[lag] * unexplained
        for j in range(lag):
            previous[j] = coefficient[j]
            covariance[lag + 1] += coefficient[j] * covariance[lag - j]
        for j in range(lag):
            coefficient[j] -= partial[lag] * previous[lag - 1 - j]
        coefficient[lag] = partial[lag]
        unexplained *= 1 - partial[lag] ** 2
    system.variance[first] = unexplained
    for i in range(order):
        for j in range(order):
            system.initial[first + i, first + j] = covariance[abs(i - j)]
