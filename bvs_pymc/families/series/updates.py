"""The compiled updates of a structural time series: the model given θ, and θ given the model.

The sweep sees the whitened data times the slab's scale, with that scale as the noise sd. The
slab's precision is then constant, whatever θ is.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.chains import Trace, next_tally, record
from bvs_pymc.engines.gibbs.evidence import known_variance
from bvs_pymc.engines.gibbs.gram import forget, gram_entry
from bvs_pymc.engines.gibbs.model_state import (
    ModelState,
    draw_coefficients,
    rebuild,
    start,
)
from bvs_pymc.engines.gibbs.moves import update_model
from bvs_pymc.engines.modes.jumps import Jumps
from bvs_pymc.families.series import proposals
from bvs_pymc.families.series.kalman.filter import (
    Gains,
    find_gains,
    inner_products,
    log_height,
    padded_zeros,
    whiten,
)
from bvs_pymc.families.series.kalman.system import System, set_parameters
from bvs_pymc.families.series.mixture import Mixture
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.compiled import copy, dot, kernel, nonallocating
from bvs_pymc.support.references import by_reference

_PASSES = 3
_ACCEPTANCE = 0.44


@by_reference
class SeriesArrays(NamedTuple):
    """A `SeriesRegression` for compiled code.

    Attributes
    ----------
    priors : (coordinate,) record
    independent_steps : int
        The proposals from the mixture in each iteration. With 0, every coordinate gets a small
        step instead, as it does during warm-up.
    ridge_steps : int
        The moves along ridges in each iteration.
    """

    present: Flags
    priors: np.ndarray
    scale_position: int
    mixture: Mixture
    independent_steps: int
    ridge_steps: int


@by_reference
class State(NamedTuple):
    """A chain's θ, as coordinates and as values, with its step sizes and working space.

    `data` is X and then y, by time and padded. For counts, the chain overwrites y.
    """

    point: Floats
    values: Floats
    steps: Floats
    system: System
    gains: Gains
    trial_gains: Gains
    data: Floats
    whitened: Floats


class Selected(NamedTuple):
    """The current model's part of the data, for the steps of θ.

    Attributes
    ----------
    data, whitened : (time, padded column) float
        The columns that are in, and then y less their prior mean's fit.
    precision : (column, column) float
        Ω.
    factor
        Working space.
    """

    data: Floats
    whitened: Floats
    precision: Floats
    factor: Floats


@kernel
def advance(
    arrays: SeriesArrays,
    jumps: Jumps,
    current: ModelState,
    state: State,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    if not current.status[0].started:
        proposals.place(arrays.priors, state.point, state.values)
        set_parameters(state.system, state.values)
        find_gains(state.system, arrays.present, state.gains)
        take_whitened(arrays, current, state)
        start(current)
    for draw in range(first, last):
        variance = state.values[arrays.scale_position] ** 2
        for _ in range(_PASSES):
            tally = next_tally(trace, draw)
            update_model(current, known_variance(variance), jumps, draw < 0, tally, rng)
        beta, others = record(trace, draw, current)
        draw_coefficients(current, 1.0, variance, rng, beta)
        for i in range(len(state.point)):
            others[i] = state.point[i]
        if _move_parameters(arrays, current, state, draw, rng):
            take_whitened(arrays, current, state)


@kernel
def take_whitened(arrays: SeriesArrays, current: ModelState, state: State) -> None:
    """Hand the sweep the regression that the current θ leaves."""
    whiten(state.system, state.gains, state.data, state.whitened)
    gram, scale = current.posterior.gram, state.values[arrays.scale_position]
    times, y = len(state.whitened), scale * state.whitened[:, len(gram.columns)]
    for column in range(len(gram.columns)):
        for time in range(times):
            gram.columns[column, time] = scale * state.whitened[time, column]
        current.response[column] = dot(gram.columns[column, :times], y)
    current.status[0].total = dot(y, y)
    forget(gram)
    rebuild(current)


@kernel
def _select(state: State, current: ModelState) -> Selected:
    prior = current.prior
    count, times = prior.status[0].size, len(state.data)
    data, precision = padded_zeros(times, count + 1), np.zeros((count, count))
    for time in range(times):
        data[time, count] = state.data[time, len(prior.gram.columns)]
    for i in range(count):
        column = np.uint64(prior.members[i])
        mean = current.mean[column]
        for time in range(times):
            data[time, i] = value = state.data[time, column]
            data[time, count] -= value * mean
        for j in range(i + 1):
            entry = gram_entry(prior.gram, prior.members[i], prior.members[j])
            precision[i, j] = prior.status[0].weight * entry
        precision[i, i] += prior.ridge[column]
    factor = padded_zeros(data.shape[1], count + 1)
    return Selected(data, padded_zeros(times, count + 1), precision, factor)


@nonallocating
def _regression_evidence(selected: Selected, scale: float) -> float:
    """The log evidence of the whitened regression, less what does not depend on θ."""
    lower, count = selected.factor, len(selected.precision)
    inner_products(selected.whitened, count + 1, lower)
    density = -count * np.log(scale)
    for i in range(count + 1):
        for j in range(i + 1):
            entry = lower[i, j]
            if i < count:
                entry += selected.precision[i, j] / scale**2
            for k in range(j):
                entry -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = entry / lower[j, j]
            elif i < count:
                lower[i, i] = np.sqrt(entry)
                density -= np.log(lower[i, i])
            else:
                density -= entry / 2
    return density


@kernel
def _move_parameters(
    arrays: SeriesArrays, current: ModelState, state: State, draw: int, rng: np.random.Generator
) -> bool:
    """Metropolis steps for θ given the model. Returns whether any was accepted."""
    size, point, values = len(state.point), state.point.copy(), state.values.copy()
    here = proposals.place(arrays.priors, point, values) + log_height(state.gains)
    # The sweep has already worked out the `_regression_evidence` at the current θ.
    swept, selected = current.posterior.status[0], _select(state, current)
    here -= (swept.log_det + swept.residual / values[arrays.scale_position] ** 2) / 2
    walks = size if draw < 0 or arrays.independent_steps == 0 else 1
    moved = False
    for attempt in range(walks + arrays.ridge_steps + arrays.independent_steps):
        coordinate = (draw + attempt) % size
        copy(state.point, point)
        if attempt < walks:
            step = state.steps[coordinate] * rng.standard_normal()
            hastings = proposals.random_walk(arrays.priors, point, coordinate, step)
        elif attempt < walks + arrays.ridge_steps:
            hastings = proposals.along_ridge(arrays.priors, point, values, rng)
        else:
            proposals.draw_point(arrays.mixture, rng, point)
            hastings = proposals.proposal_density(arrays.mixture, state.point)
            hastings -= proposals.proposal_density(arrays.mixture, point)
        there = proposals.place(arrays.priors, point, values)
        if there + hastings > -np.inf:
            set_parameters(state.system, values)
            there += find_gains(state.system, arrays.present, state.trial_gains)
            whiten(state.system, state.trial_gains, selected.data, selected.whitened)
            there += _regression_evidence(selected, values[arrays.scale_position])
        accepted = -rng.standard_exponential() < there - here + hastings
        if accepted:
            here, moved = there, True
            copy(point, state.point)
            copy(values, state.values)
            copy(state.trial_gains.gain.ravel(), state.gains.gain.ravel())
            copy(state.trial_gains.inverse_sd, state.gains.inverse_sd)
        if draw < 0 and attempt < walks:
            state.steps[coordinate] *= np.exp(0.3 * (accepted - _ACCEPTANCE))
    set_parameters(state.system, state.values)
    return moved
