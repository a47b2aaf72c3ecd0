"""The Kalman filter's backward pass: smoothed states, draws of them, and the gradient.

The recursions for the score r_t and its variance N_t are those of Durbin and Koopman (2012),
section 4.5, with the update and the transition taken as two steps.
"""

import numpy as np

from bvs_pymc.families.series.kalman.filter import (
    Gains,
    advance,
    colour,
    filter_series,
    filtered_covariances,
    find_gains,
    make_gains,
)
from bvs_pymc.families.series.kalman.system import System, set_parameters
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.compiled import inlined, kernel, log

_LOG_2_PI = float(np.log(2 * np.pi))
_STEP = 1e-6


@inlined
def _retreat(system: System, time: int, score: Floats, result: Floats) -> None:
    """result = T' score."""
    for i in range(len(score)):
        result[i] = 0.0 if system.moves[time, i] else score[i]
    for i in range(len(score)):
        if system.moves[time, i]:
            for entry in range(system.start[i], system.start[i + 1]):
                result[system.source[entry]] += system.weight[entry] * score[i]


@kernel
def _scores(system: System, gains: Gains, errors: Floats) -> tuple[Floats, Floats]:
    """Σ⁻¹y (time,), and the score of each predicted state (time + 1, state), the last being 0."""
    times, size = gains.gain.shape
    weighted, scores = np.empty(times), np.zeros((times + 1, size))
    for time in range(times - 1, -1, -1):
        _retreat(system, time, scores[time + 1], scores[time])
        pull = errors[time] * gains.inverse_sd[time] ** 2
        for i in range(size):
            pull -= gains.gain[time, i] * scores[time, i]
        weighted[time] = pull
        for state in system.observed:
            scores[time, state] += pull
    return weighted, scores


@kernel
def smooth(system: System, gains: Gains, series: Floats, components: Floats) -> None:
    """Add each component's mean, given the whole series, to `components` (component, time)."""
    _, scores = _scores(system, gains, filter_series(system, gains, series)[0])
    size = len(system.variance)
    state, following = np.zeros(size), np.empty(size)
    for i in range(size):
        for j in range(size):
            state[i] += system.initial[i, j] * scores[0, j]
    for time in range(len(series)):
        for i in system.observed:
            components[system.block[i], time] += state[i]
        advance(system, time, state, following)
        for i in range(size):
            shift = system.variance[i] * scores[time + 1, i] if system.moves[time, i] else 0.0
            state[i] = following[i] + shift


@kernel
def _draw_initial(covariance: Floats, rng: np.random.Generator) -> Floats:
    """A draw from N(0, covariance), one coordinate at a time, which allows a singular matrix."""
    size = len(covariance)
    left, state = covariance.copy(), np.zeros(size)
    for i in range(size):
        if left[i, i] <= 0:
            continue
        shock = np.sqrt(left[i, i]) * rng.standard_normal()
        state[i] += shock
        for j in range(i + 1, size):
            slope = left[i, j] / left[i, i]
            state[j] += slope * shock
            for k in range(j, size):
                left[j, k] -= slope * left[i, k]
    return state


@kernel
def simulate(system: System, rng: np.random.Generator, components: Floats) -> Floats:
    """A series from the model. Its components are added to `components` (component, time)."""
    state, sd = _draw_initial(system.initial, rng), np.sqrt(system.variance)
    series = np.sqrt(system.noise[0]) * rng.standard_normal(len(system.moves))
    following = np.empty(len(state))
    for time in range(len(series)):
        for i in system.observed:
            components[system.block[i], time] += state[i]
            series[time] += state[i]
        advance(system, time, state, following)
        for i in range(len(state)):
            state[i] = following[i]
            if sd[i] > 0 and system.moves[time, i]:
                state[i] += sd[i] * rng.standard_normal()
    return series


@kernel
def draw_components(
    system: System, present: Flags, values: Floats, residuals: Floats, rng: np.random.Generator
) -> Floats:
    """Draw the components by the simulation smoother of Durbin and Koopman (2002).

    Times after the last one that is present are forecasts.

    Parameters
    ----------
    values : (draw, parameter) float
    residuals : (draw, time) float
        The response less the regression.

    Returns
    -------
    (draw, component, time) float
    """
    gains = make_gains(system)
    components = np.zeros((len(values), system.block[-1] + 1, len(present)))
    for draw in range(len(values)):
        set_parameters(system, values[draw])
        find_gains(system, present, gains)
        surprise = residuals[draw] - simulate(system, rng, components[draw])
        smooth(system, gains, surprise, components[draw])
    return components


@kernel
def draw_forecasts(
    system: System, present: Flags, values: Floats, residuals: Floats, surprises: Floats
) -> Floats:
    """Carry each draw's series on, with given standardised one-step errors. Nothing is smoothed.

    Parameters
    ----------
    present : (time,) bool
        It is True at every later time.
    values : (draw, parameter) float
    residuals : (draw, time) float
        The response less the regression. Those of the later times are ignored.
    surprises : (draw, repeat, later time) float

    Returns
    -------
    (draw, repeat, later time) float
    """
    gains, forecasts = make_gains(system), np.empty_like(surprises)
    first = len(present) - surprises.shape[2]
    for draw in range(len(values)):
        set_parameters(system, values[draw])
        find_gains(system, present, gains)
        _, states = filter_series(system, gains, residuals[draw, :first])
        for repeat in range(surprises.shape[1]):
            mean = np.empty(states.shape[1])
            advance(system, first - 1, states[first - 1], mean)
            colour(system, gains, first, mean, surprises[draw, repeat], forecasts[draw, repeat])
    return forecasts


@kernel
def one_step_errors(
    system: System, present: Flags, values: Floats, residuals: Floats
) -> tuple[Floats, Floats]:
    """Each draw's one-step errors and one over their sds, both (draw, time)."""
    gains = make_gains(system)
    errors, inverse_sd = np.empty_like(residuals), np.empty_like(residuals)
    for draw in range(len(values)):
        set_parameters(system, values[draw])
        find_gains(system, present, gains)
        errors[draw] = filter_series(system, gains, residuals[draw])[0]
        inverse_sd[draw] = gains.inverse_sd
    return errors, inverse_sd


@kernel
def log_densities(system: System, present: Flags, values: Floats, series: Floats) -> Floats:
    """log p(y_t | earlier y) at each time, with the state integrated out. It is 0 in a gap."""
    gains = make_gains(system)
    set_parameters(system, values)
    find_gains(system, present, gains)
    terms, _ = filter_series(system, gains, series)
    for time in range(len(series)):
        root = gains.inverse_sd[time]
        terms[time] = log(root) - (_LOG_2_PI + (terms[time] * root) ** 2) / 2 if root else 0.0
    return terms


@inlined
def _retreat_information(
    system: System, time: int, information: Floats, product: Floats, scratch: Floats
) -> None:
    """N = T' N T. `product` is left holding N T."""
    for i in range(len(scratch)):
        _retreat(system, time, information[i], product[i])
    for i in range(len(scratch)):
        for j in range(len(scratch)):
            scratch[j] = product[j, i]
        _retreat(system, time, scratch, information[i])


@inlined
def _condition_information(
    system: System, gains: Gains, time: int, information: Floats, pull: Floats
) -> float:
    """Take N back through an observation. Returns that time's diagonal entry of Σ⁻¹."""
    size, precision = len(pull), gains.inverse_sd[time] ** 2
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += information[i, j] * gains.gain[time, j]
        pull[i] = total
        precision += total * gains.gain[time, i]
    for state in system.observed:
        for j in range(size):
            information[state, j] -= pull[j]
            information[j, state] -= pull[j]
        for other in system.observed:
            information[state, other] += precision
    return precision


@kernel
def leave_one_out_densities(
    system: System, present: Flags, values: Floats, residuals: Floats
) -> Floats:
    """log p(y_t | y at every other time), by (draw, time). It is 0 in a gap.

    With Q = Σ⁻¹, that is a normal whose precision is Q_tt, and whose error is (Qy)_t / Q_tt.
    """
    gains, size = make_gains(system), len(system.variance)
    densities, product, scratch = np.zeros_like(residuals), np.empty((size, size)), np.empty(size)
    for draw in range(len(values)):
        set_parameters(system, values[draw])
        find_gains(system, present, gains)
        weighted, _ = _scores(system, gains, filter_series(system, gains, residuals[draw])[0])
        information = np.zeros((size, size))
        for time in range(len(present) - 1, -1, -1):
            _retreat_information(system, time, information, product, scratch)
            precision = _condition_information(system, gains, time, information, scratch)
            if present[time]:
                misfit = weighted[time] ** 2 / precision
                densities[draw, time] = (log(precision) - _LOG_2_PI - misfit) / 2
    return densities


@kernel
def _system_gradient(
    system: System, present: Flags, gains: Gains, series: Floats, slopes: System
) -> Floats:
    """Add the log density's derivatives to `slopes`, and return Σ⁻¹y."""
    times, size = gains.gain.shape
    errors, filtered = filter_series(system, gains, series)
    weighted, scores = _scores(system, gains, errors)
    lagged = np.array([a[0] + lag for a in system.autoregressions for lag in range(a[1])])
    covariances = filtered_covariances(system, present, lagged)
    information, product = np.zeros((size, size)), np.empty((size, size))
    carried, scratch = np.empty(size), np.empty(size)
    for time in range(times - 1, -1, -1):
        for i in range(size):
            if system.moves[time, i]:
                slopes.variance[i] += (scores[time + 1, i] ** 2 - information[i, i]) / 2
        _retreat_information(system, time, information, product, scratch)
        _retreat(system, time, scores[time + 1], carried)
        row = 0
        for k in range(len(system.autoregressions)):
            first = system.autoregressions[k, 0]
            for lag in range(system.autoregressions[k, 1]):
                slope = scores[time + 1, first] * filtered[time, first + lag]
                for j in range(size):
                    pull = scores[time + 1, first] * carried[j] - product[first, j]
                    slope += pull * covariances[time, row, j]
                slopes.weight[system.start[first] + lag] += slope
                row += 1
        precision = _condition_information(system, gains, time, information, scratch)
        slopes.noise[0] += (weighted[time] ** 2 - precision) / 2
    for i in range(size):
        for j in range(size):
            slopes.initial[i, j] += (scores[0, i] * scores[0, j] - information[i, j]) / 2
    return weighted


@kernel
def _blank(system: System) -> System:
    """A system of zeros, in which to hold a derivative for each entry."""
    return System(
        system.start,
        system.source,
        np.zeros_like(system.weight),
        system.observed,
        system.moves,
        system.always_moves,
        np.zeros_like(system.variance),
        np.zeros_like(system.initial),
        np.zeros_like(system.noise),
        0.0,
        system.shocks,
        system.autoregressions,
        system.block,
        system.unscaled,
        system.starts,
        system.waves,
    )


@kernel
def gradient(
    system: System, present: Flags, values: Floats, series: Floats
) -> tuple[Floats, Floats]:
    """The log density's derivatives by the parameters and by the series."""
    gains, slopes = make_gains(system), _blank(system)
    set_parameters(system, values)
    find_gains(system, present, gains)
    weighted = _system_gradient(system, present, gains, series, slopes)
    # A system's entries are polynomials of low degree in the parameters. A central difference is
    # exact for an sd, and good to about ten digits for a correlation.
    probe, by_value = _blank(system), np.zeros(len(values))
    for position in range(len(values)):
        for sign in (-1.0, 1.0):
            moved = values.copy()
            moved[position] += sign * _STEP
            set_parameters(probe, moved)
            total = np.sum(slopes.weight * probe.weight) + np.sum(slopes.variance * probe.variance)
            total += np.sum(slopes.initial * probe.initial) + slopes.noise[0] * probe.noise[0]
            by_value[position] += sign * total / (2 * _STEP)
    return by_value, -weighted
