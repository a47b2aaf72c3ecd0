"""The Gibbs updates for counts: those of a Gaussian series, and then the latent response."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.chains import Trace
from bvs_pymc.engines.gibbs.model_state import ModelState, draw_coefficients
from bvs_pymc.engines.modes.jumps import Jumps
from bvs_pymc.families.series.kalman.smoother import simulate, smooth
from bvs_pymc.families.series.updates import SeriesArrays, State, advance, take_whitened
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.compiled import dot, kernel, nonallocating
from bvs_pymc.support.references import by_reference


@by_reference
class LatentState(NamedTuple):
    """A chain's θ with its latent response, and the latter's bounds."""

    gaussian: State
    bounds: Floats


def with_latent(
    first: Callable[[np.random.Generator], State],
    bounds: Floats,
    rng: np.random.Generator,
) -> LatentState:
    """Where a chain starts."""
    return LatentState(first(rng), bounds)


@kernel
def advance_counts(
    arrays: SeriesArrays,
    jumps: Jumps,
    current: ModelState,
    latent: LatentState,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    """The kernel of a `GibbsSampler`."""
    state, column = latent.gaussian, trace.beta.shape[1]
    for draw in range(first, last):
        advance(arrays, jumps, current, state, trace, draw, draw + 1, rng)
        # β and θ were recorded given the latent response as it still is.
        place = len(state.point)
        for time in range(len(state.data)):
            if arrays.present[time]:
                trace.others[max(draw, -1), place] = state.data[time, column]
                place += 1
        mean, sd = _draw_mean(arrays, current, state, column, rng), np.sqrt(state.system.noise[0])
        for time in range(len(state.data)):
            if arrays.present[time]:
                value, bounds = state.data[time, column], latent.bounds[time]
                state.data[time, column] = _move_within(value, bounds, mean[time], sd, rng)
        take_whitened(arrays, current, state)


@kernel
def _draw_mean(
    arrays: SeriesArrays, current: ModelState, state: State, column: int, rng: np.random.Generator
) -> Floats:
    """A draw of the state plus the regression. θ has moved without β, so β is drawn again first."""
    times, beta = len(state.data), np.zeros(column)
    draw_coefficients(current, 1.0, state.values[arrays.scale_position] ** 2, rng, beta)
    components, mean = np.zeros((state.system.block[-1] + 1, times)), np.empty(times)
    surprise = simulate(state.system, rng, components)
    for time in range(times):
        mean[time] = dot(state.data[time, :column], beta)
        surprise[time] = state.data[time, column] - mean[time] - surprise[time]
    smooth(state.system, state.gains, surprise, components)
    for component in components:
        for time in range(times):
            mean[time] += component[time]
    return mean


@nonallocating
def _move_within(
    value: float, bounds: Floats, mean: float, sd: float, rng: np.random.Generator
) -> float:
    """Metropolis steps for a truncated normal: a draw from the whole normal, and a local one."""
    proposal = mean + sd * rng.standard_normal()
    if bounds[0] <= proposal < bounds[1]:
        return proposal
    if bounds[0] > -np.inf:
        proposal = bounds[0] + (bounds[1] - bounds[0]) * rng.random()
    else:
        proposal = value + sd * rng.standard_normal()
    gain = ((value - mean) ** 2 - (proposal - mean) ** 2) / (2 * sd**2)
    return proposal if proposal < bounds[1] and -rng.standard_exponential() < gain else value
