"""The Kalman filter, as a whitening transform (Durbin and Koopman 2012, sections 4.3 and 6.2).

A series with a state and noise has some covariance Σ = L L'. The filter's standardised one-step
errors are L⁻¹y, and their variances do not depend on y. So the gains are found once, and then
whiten the response and every column of X together, which leaves an ordinary regression.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.families.series.kalman.lanes import LANES, add_scaled, aligned, load, store, zeros
from bvs_pymc.families.series.kalman.system import System, set_parameters
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import inlined, kernel, log, nonallocating, unordered

_SETTLED = 1e-13


class Gains(NamedTuple):
    """What the filter needs at each time. Both arrays are 0 where the response is missing.

    Attributes
    ----------
    gain : (time, state) float
        Cov(α_t, error) / Var(error), for the one-step error.
    inverse_sd : (time,) float
        One over that error's sd.
    """

    gain: Floats
    inverse_sd: Floats


@kernel
def make_gains(system: System) -> Gains:
    """Room for a system's gains."""
    return Gains(np.zeros(system.moves.shape), np.zeros(len(system.moves)))


@inlined
def advance(system: System, time: int, state: Floats, result: Floats) -> None:
    """result = T state."""
    for i in range(len(state)):
        total = state[i]
        if system.moves[time, i]:
            total = 0.0
            for entry in range(system.start[i], system.start[i + 1]):
                total += system.weight[entry] * state[system.source[entry]]
        result[i] = total


@inlined
def _advance_lanes(
    system: System, time: int, states: Floats, result: Floats, column: int, count: int
) -> None:
    """result = T states, for the first `count` states, in the lanes that start at a column."""
    for i in range(count):
        if system.moves[time, i]:
            total = zeros()
            for entry in range(system.start[i], system.start[i + 1]):
                lanes = load(states, system.source[entry], column)
                total = add_scaled(total, system.weight[entry], lanes)
            store(result, i, column, total)
        else:
            store(result, i, column, load(states, i, column))


@kernel
def _first_covariance(system: System) -> tuple[Floats, Floats]:
    """The first state's covariance with padded rows, and working space like it."""
    size = len(system.variance)
    covariance = padded_zeros(size, size)
    for i in range(size):
        for j in range(size):
            covariance[i, j] = system.initial[i, j]
    return covariance, padded_zeros(size, size)


@inlined
def _predict_covariance(
    system: System, time: int, covariance: Floats, scratch: Floats, moving: int
) -> None:
    """covariance = T covariance T' + diag(variance), where T moves only the first states."""
    size = len(covariance)
    for column in range(0, size, LANES):
        _advance_lanes(system, time, covariance, scratch, column, moving)
    for i in range(moving):
        for j in range(i):
            scratch[i, j], scratch[j, i] = scratch[j, i], scratch[i, j]
    for column in range(0, moving, LANES):
        _advance_lanes(system, time, scratch, covariance, column, moving)
    for i in range(moving):
        for j in range(moving, size):
            covariance[i, j] = covariance[j, i] = scratch[i, j]
    for i in range(size):
        if system.moves[time, i] and system.variance[i] > 0:
            covariance[i, i] += system.variance[i]


@inlined
def _condition(
    system: System, covariance: Floats, cross: Floats, gains: Gains, time: int, phases: Floats
) -> None:
    """Record a time's gain, and condition the covariance on its observation.

    The last states are seen through `phases`, the cosine and the sine of each of their waves.
    """
    size, moving = len(covariance), len(covariance) - len(phases)
    for column in range(0, size, LANES):
        total, other = zeros(), zeros()
        for state in system.observed:
            if state < moving:
                total = add_scaled(total, 1.0, load(covariance, state, column))
        for k in range(0, len(phases), 2):
            total = add_scaled(total, phases[k], load(covariance, moving + k, column))
            other = add_scaled(other, phases[k + 1], load(covariance, moving + k + 1, column))
        store(cross, 0, column, add_scaled(total, 1.0, other))
    variance = 0.0
    for state in system.observed:
        if state < moving:
            variance += cross[0, state]
    for k in range(0, len(phases), 2):
        variance += phases[k] * cross[0, moving + k] + phases[k + 1] * cross[0, moving + k + 1]
    precision = 1 / (max(variance, 0.0) + system.noise[0])
    gains.inverse_sd[time] = np.sqrt(precision)
    for i in range(size):
        gains.gain[time, i] = cross[0, i] * precision
    for column in range(0, size, LANES):
        lanes = load(cross, 0, column)
        for i in range(size):
            row = add_scaled(load(covariance, i, column), -gains.gain[time, i], lanes)
            store(covariance, i, column, row)
    for k in range(0, len(phases), 2):
        first, second = gains.gain[time, moving + k], gains.gain[time, moving + k + 1]
        gains.gain[time, moving + k] = phases[k] * first + phases[k + 1] * second
        gains.gain[time, moving + k + 1] = phases[k] * second - phases[k + 1] * first


@inlined
def _turn(system: System, phases: Floats) -> None:
    """Move each wave's cosine and sine on by one step."""
    for k in range(0, len(phases), 2):
        entry = system.start[len(system.variance) - len(phases) + k]
        c, s, cosine, sine = (
            system.weight[entry],
            system.weight[entry + 1],
            phases[k],
            phases[k + 1],
        )
        phases[k], phases[k + 1] = c * cosine - s * sine, s * cosine + c * sine


@inlined
def _repeats(gains: Gains, time: int) -> bool:
    """Whether a time's gains are the last time's, to rounding error."""
    change = abs(gains.inverse_sd[time] / gains.inverse_sd[time - 1] - 1)
    for i in range(gains.gain.shape[1] if change < _SETTLED else 0):
        change += abs(gains.gain[time, i] - gains.gain[time - 1, i])
    return change < _SETTLED


@kernel
def find_gains(system: System, present: Flags, gains: Gains) -> float:
    """Fill `gains`, for the times at which the response is present, and return `log_height`.

    The covariance is kept in a frame that turns with the waves. There they stand still, and only
    the way in which they are seen changes, which saves most of the work of a long season.
    """
    size = len(system.variance)
    if _is_random_walk(system):
        _random_walk_gains(system, present, gains)
        return log_height(gains)
    covariance, scratch = _first_covariance(system)
    repeats, phases = 0, np.zeros(2 * system.waves)
    for k in range(0, len(phases), 2):
        phases[k] = 1.0
    for time in range(len(present)):
        if not present[time]:
            gains.gain[time], gains.inverse_sd[time], repeats = 0.0, 0.0, 0
        elif repeats > size:  # the steady state, which lasts until the next gap
            gains.inverse_sd[time] = gains.inverse_sd[time - 1]
            for i in range(size):
                gains.gain[time, i] = gains.gain[time - 1, i]
            continue
        else:
            _condition(system, covariance, scratch, gains, time, phases)
            steady = system.always_moves and time > 0 and _repeats(gains, time)
            repeats = repeats + 1 if steady else 0
        _predict_covariance(system, time, covariance, scratch, size - len(phases))
        _turn(system, phases)
    return log_height(gains)


@kernel
def filtered_covariances(system: System, present: Flags, states: Ints) -> Floats:
    """Cov(α_t[states], α_t | y up to t), as (time, chosen state, state)."""
    size, gains = len(system.variance), make_gains(system)
    covariance, scratch = _first_covariance(system)
    rows = np.empty((len(present), len(states), size))
    for time in range(len(present) if len(states) else 0):
        if present[time]:
            _condition(system, covariance, scratch, gains, time, np.empty(0))
        for k in range(len(states)):
            for j in range(size):
                rows[time, k, j] = covariance[states[k], j]
        _predict_covariance(system, time, covariance, scratch, size)
    return rows


@inlined
def _is_random_walk(system: System) -> bool:
    """Every model has a level, so a model with one state has nothing else."""
    return len(system.variance) == 1


@nonallocating
def _random_walk_gains(system: System, present: Flags, gains: Gains) -> None:
    variance, step, noise = system.initial[0, 0], system.variance[0], system.noise[0]
    gain, inverse_sd, steady = 0.0, 0.0, False
    for time in range(len(present)):
        if not present[time]:
            gain, inverse_sd, steady, variance = 0.0, 0.0, False, variance + step
        elif not steady:
            precision, before = 1 / (variance + noise), variance
            gain, inverse_sd = variance * precision, np.sqrt(precision)
            variance = gain * noise + step
            steady = abs(variance - before) < _SETTLED * before
        gains.gain[time, 0], gains.inverse_sd[time] = gain, inverse_sd


@unordered
def log_height(gains: Gains) -> float:
    """-log|Σ|/2."""
    total, inverse_sd = 0.0, gains.inverse_sd
    for time in range(len(inverse_sd)):
        total += 0.0 if inverse_sd[time] == 0 else log(inverse_sd[time])
    return total


@kernel
def padded_zeros(rows: int, columns: int) -> Floats:
    """A matrix of zeros, with its columns padded to a whole number of lanes."""
    return aligned(np.zeros((rows + 1, (columns + LANES - 1) // LANES * LANES)))


def with_padding(columns: Floats) -> Floats:
    """A matrix for `whiten`: (time, column) values, and then columns of zeros."""
    return np.ascontiguousarray(np.pad(columns, ((0, 0), (0, -columns.shape[1] % LANES))))


@kernel
def whiten(system: System, gains: Gains, columns: Floats, result: Floats) -> None:
    """result = L⁻¹ columns, both padded. It is 0 in a gap, where the columns must be finite."""
    size, moving = len(system.variance), len(system.variance) - 2 * system.waves
    turns = system.weight[system.start[moving] :]
    means, filtered = padded_zeros(size, LANES), padded_zeros(size, LANES)
    for column in range(0, columns.shape[1] - LANES + 1, LANES):
        if _is_random_walk(system):
            _whiten_random_walk(gains, columns, result, column)
            continue
        means[:] = 0.0
        for time in range(len(columns)):
            error = load(columns, time, column)
            for state in system.observed:
                error = add_scaled(error, -1.0, load(means, state, 0))
            store(result, time, column, add_scaled(zeros(), gains.inverse_sd[time], error))
            for i in range(moving):
                store(filtered, i, 0, add_scaled(load(means, i, 0), gains.gain[time, i], error))
            _advance_lanes(system, time, filtered, means, 0, moving)
            for wave in range(system.waves):  # The same two steps, in one, for a pair that turns.
                i, c, s = moving + 2 * wave, turns[4 * wave], turns[4 * wave + 1]
                first = add_scaled(load(means, i, 0), gains.gain[time, i], error)
                second = add_scaled(load(means, i + 1, 0), gains.gain[time, i + 1], error)
                store(means, i, 0, add_scaled(add_scaled(zeros(), c, first), s, second))
                store(means, i + 1, 0, add_scaled(add_scaled(zeros(), c, second), -s, first))


@nonallocating
def inner_products(columns: Floats, count: int, result: Floats) -> None:
    """Fill the lower triangle of the first `count` columns' Gram matrix. Both arrays are padded.

    Four rows are summed at once, so that no addition waits for the last.
    """
    for i in range(0, count, 4):
        for j in range(0, i + 1, LANES):
            first, second, third, fourth = zeros(), zeros(), zeros(), zeros()
            for time in range(len(columns)):
                lanes, weights = load(columns, time, j), columns[time, i:]
                first = add_scaled(first, weights[0], lanes)
                second = add_scaled(second, weights[1], lanes)
                third = add_scaled(third, weights[2], lanes)
                fourth = add_scaled(fourth, weights[3], lanes)
            store(result, i, j, first)
            store(result, i + 1, j, second)
            store(result, i + 2, j, third)
            store(result, i + 3, j, fourth)


@kernel
def whitened(
    system: System, present: Flags, values: Floats, columns: Floats
) -> tuple[Floats, float]:
    """`whiten` at some values of the parameters, with the `log_height` there."""
    gains, result = make_gains(system), np.empty_like(columns)
    set_parameters(system, values)
    height = find_gains(system, present, gains)
    whiten(system, gains, columns, result)
    return result, height


@inlined
def _whiten_random_walk(gains: Gains, columns: Floats, result: Floats, column: int) -> None:
    mean = zeros()
    for time in range(len(columns)):
        error = add_scaled(load(columns, time, column), -1.0, mean)
        store(result, time, column, add_scaled(zeros(), gains.inverse_sd[time], error))
        mean = add_scaled(mean, gains.gain[time, 0], error)


@kernel
def filter_series(system: System, gains: Gains, series: Floats) -> tuple[Floats, Floats]:
    """One series' one-step errors (time,), and its filtered states (time, state)."""
    errors, states = np.empty(len(series)), np.empty(gains.gain.shape)
    mean = np.zeros(len(system.variance))
    for time in range(len(series)):
        error = series[time]
        for state in system.observed:
            error -= mean[state]
        errors[time] = error
        for i in range(len(mean)):
            states[time, i] = mean[i] + gains.gain[time, i] * error
        advance(system, time, states[time], mean)
    return errors, states


@kernel
def colour(
    system: System, gains: Gains, first: int, mean: Floats, white: Floats, series: Floats
) -> None:
    """Write the series whose standardised one-step errors are these. It undoes `whiten`.

    It starts at the time `first`, where the state's predicted mean is `mean`, which it overwrites.
    """
    filtered = np.empty(len(mean))
    for row in range(len(white)):
        time = first + row
        error = white[row] / gains.inverse_sd[time] if gains.inverse_sd[time] else 0.0
        series[row] = error
        for state in system.observed:
            series[row] += mean[state]
        for i in range(len(mean)):
            filtered[i] = mean[i] + gains.gain[time, i] * error
        advance(system, time, filtered, mean)
