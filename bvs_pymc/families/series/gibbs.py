"""The collapsed Gibbs sampler for a structural time series.

The state is never drawn. Given the sds and correlations θ, the Kalman filter whitens y and X, and
what is left is a regression for the shared sweep. Given the model, θ moves by Metropolis steps
with β integrated out as well. Most steps are independent draws from a mixture, which short pilot
chains fit to θ's posterior before the real ones start.

The sweep sees the whitened data times the slab's scale, with that scale as the noise sd. The
slab's precision is then constant, whatever θ is.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.chains import GibbsSampler, Trace, next_tally, record
from bvs_pymc.engines.gibbs.evidence import known_variance
from bvs_pymc.engines.gibbs.gram import Gram, for_one_chain, forget, gram_entry, make_gram
from bvs_pymc.engines.gibbs.model_state import (
    ModelState,
    draw_coefficients,
    make_model_state,
    rebuild,
    start,
)
from bvs_pymc.engines.gibbs.moves import update_model
from bvs_pymc.engines.modes.jumps import Jumps
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import Chains, Variables
from bvs_pymc.families.series import proposals
from bvs_pymc.families.series.kalman.filter import (
    Gains,
    System,
    find_gains,
    log_height,
    make_gains,
    make_system,
    padded_width,
    set_parameters,
    whiten,
    with_padding,
)
from bvs_pymc.families.series.mixture import Mixture, fit_mixture, make_mixture
from bvs_pymc.families.series.regression import SeriesRegression
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.compiled import dot, kernel, nonallocating
from bvs_pymc.support.parallel import Run

_PASSES = 3
SHORT_TUNE = 40
_ACCEPTANCE = 0.44


class SeriesArrays(NamedTuple):
    """A `SeriesRegression` for compiled code.

    Attributes
    ----------
    data : (time, padded column) float
        X, and then y.
    priors : (coordinate,) record
    independent_steps : int
        The proposals from the mixture in each iteration. With 0, every coordinate gets a small
        step instead, as it does during warm-up.
    ridge_steps : int
        The moves along ridges in each iteration.
    """

    data: Floats
    present: Flags
    priors: np.ndarray
    scale_position: int
    mixture: Mixture
    independent_steps: int
    ridge_steps: int


class State(NamedTuple):
    """A chain's θ, as coordinates and as values, with its step sizes and working space."""

    point: Floats
    values: Floats
    steps: Floats
    system: System
    gains: Gains
    trial_gains: Gains
    whitened: Floats


class Selected(NamedTuple):
    """The current model's part of the data, for the steps of θ.

    Attributes
    ----------
    data, whitened : (time, padded column) float
        The columns that are in, and then y less their prior mean's fit.
    precision : (column, column) float
        Ω.
    rows, factor
        Working space.
    """

    data: Floats
    whitened: Floats
    precision: Floats
    rows: Floats
    factor: Floats


def sample(regression: SeriesRegression, modes: Modes, run: Run) -> Iterator[Chains]:
    """Draw γ, β and the free parameters."""
    sampler, size = replace(plain_sampler(regression), jumps=modes.jumps), len(regression.free)
    # Each pilot's mixture speeds up the next, which can then fit more components.
    for seed, components in enumerate((1, 3) if size > 3 else (2,)):
        settings = replace(run, draws=None, tune=None, chains=4, random_seed=seed)
        pilot = next(sampler.sample(modes, settings, SHORT_TUNE, 80 + 70 * seed))
        points = pilot.variables["point"].reshape(-1, size)
        weights = np.full(len(points), 1 / len(points))
        mixture = fit_mixture(points, weights, components, worth=len(points) / 4)
        arrays = sampler.arrays._replace(
            mixture=mixture, independent_steps=(size + 1) // 2 if size > 3 else 1
        )
        sampler = replace(sampler, arrays=arrays)
    for chains in sampler.sample(modes, run, tune=100, draws=1000):
        yield replace(chains, variables=_named(regression, arrays, chains.variables))


def rough_draws(
    regression: SeriesRegression, draws: int, rng: np.random.Generator, modes: Modes | None = None
) -> Variables:
    """One short chain with no pilots, for where a rough idea of the posterior is enough."""
    sampler, modes = plain_sampler(regression), modes or Modes.unsearched(regression.space)
    run = Run(chains=1, random_seed=rng, progressbar=False)
    chains = next(sampler.sample(modes, run, SHORT_TUNE, draws))
    return _named(regression, sampler.arrays, chains.variables)


def plain_sampler(regression: SeriesRegression) -> GibbsSampler:
    """The sampler before any pilot run: it takes small steps only."""
    X, size = regression.X, len(regression.free)
    unused = make_mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
    priors, data = proposals.tabulate(regression.parameters), with_padding(np.c_[X, regression.y])
    rough = int(np.count_nonzero(priors["roughness"]))
    arrays = SeriesArrays(
        data, regression.present, priors, regression.scale_position, unused, 0, rough * (rough > 2)
    )
    return GibbsSampler(
        _advance,
        arrays,
        partial(_model_state, regression, make_gram(regression.prior_rows)),
        partial(_first_parameters, regression, arrays),
        {"point": (size,)},
    )


def _model_state(regression: SeriesRegression, prior_gram: Gram, model: Flags) -> ModelState:
    slab = regression.slab
    stacked = np.vstack([regression.X, np.sqrt(slab.gram_weight) * regression.prior_rows])
    return make_model_state(
        model,
        regression.space,
        regression.starts,
        make_gram(stacked, constant=False),
        slab,
        for_one_chain(prior_gram),
        rank=int(regression.present.sum()) if slab.needs_full_rank else None,
    )


def _first_parameters(
    regression: SeriesRegression, arrays: SeriesArrays, rng: np.random.Generator
) -> State:
    point, values = proposals.dispersed_point(arrays.priors, rng), regression.fixed_values.copy()
    system = make_system(regression.state, len(regression.y), regression.least_noise)
    gains = make_gains(system), make_gains(system)
    return State(point, values, np.ones(len(point)), system, *gains, np.empty_like(arrays.data))


def _named(regression: SeriesRegression, arrays: SeriesArrays, variables: Variables) -> Variables:
    """The draws, with each free parameter by name in place of the coordinates."""
    points = variables["point"]
    flat = np.ascontiguousarray(points.reshape(-1, points.shape[-1]))
    values, _ = proposals.values_at(arrays.priors, flat, regression.fixed_values)
    values = values.reshape(*points.shape[:-1], -1)
    others = {regression.parameters[k].name: values[..., k] for k in regression.free}
    return {"gamma": variables["gamma"], "beta": variables["beta"], **others}


@kernel
def _advance(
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
        _take_whitened(arrays, current, state)
        start(current)
    for draw in range(first, last):
        variance = state.values[arrays.scale_position] ** 2
        for _ in range(_PASSES):
            tally = next_tally(trace, draw)
            update_model(current, known_variance(variance), jumps, draw < 0, tally, rng)
        beta, others = record(trace, draw, current)
        draw_coefficients(current, 1.0, variance, rng, beta)
        for i in range(len(others)):
            others[i] = state.point[i]
        if _move_parameters(arrays, _select(arrays, current), state, draw, rng):
            _take_whitened(arrays, current, state)


@kernel
def _take_whitened(arrays: SeriesArrays, current: ModelState, state: State) -> None:
    """Hand the sweep the regression that the current θ leaves."""
    whiten(state.system, state.gains, arrays.data, state.whitened)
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
def _select(arrays: SeriesArrays, current: ModelState) -> Selected:
    prior = current.prior
    count, times = prior.status[0].size, len(arrays.data)
    data, precision = np.zeros((times, padded_width(count + 1))), np.empty((count, count))
    for time in range(times):
        response = arrays.data[time, len(prior.gram.columns)]
        for i in range(count):
            data[time, i] = value = arrays.data[time, prior.members[i]]
            response -= value * current.mean[prior.members[i]]
        data[time, count] = response
    for i in range(count):
        for j in range(i + 1):
            entry = gram_entry(prior.gram, prior.members[i], prior.members[j])
            precision[i, j] = prior.status[0].weight * entry
        precision[i, i] += prior.ridge[prior.members[i]]
    rows, factor = np.empty((count + 1, times)), np.empty((count + 1, count + 1))
    return Selected(data, np.empty_like(data), precision, rows, factor)


@nonallocating
def _regression_evidence(selected: Selected, scale: float) -> float:
    """The log evidence of the whitened regression, less what does not depend on θ."""
    rows, lower, count = selected.rows, selected.factor, len(selected.precision)
    density = -count * np.log(scale)
    for i in range(count + 1):
        for time in range(len(selected.whitened)):
            rows[i, time] = selected.whitened[time, i]
        for j in range(i + 1):
            entry = dot(rows[i], rows[j])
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
def _fit(
    arrays: SeriesArrays, selected: Selected, state: State, gains: Gains, values: Floats
) -> float:
    whiten(state.system, gains, selected.data, selected.whitened)
    return _regression_evidence(selected, values[arrays.scale_position])


@kernel
def _move_parameters(
    arrays: SeriesArrays, selected: Selected, state: State, draw: int, rng: np.random.Generator
) -> bool:
    """Metropolis steps for θ given the model. Returns whether any was accepted."""
    size, point, values = len(state.point), state.point.copy(), state.values.copy()
    here = proposals.place(arrays.priors, point, values) + log_height(state.gains)
    here += _fit(arrays, selected, state, state.gains, values)
    walks = size if draw < 0 or arrays.independent_steps == 0 else 1
    moved = False
    for attempt in range(walks + arrays.ridge_steps + arrays.independent_steps):
        coordinate = (draw + attempt) % size
        _copy(state.point, point)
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
            there += _fit(arrays, selected, state, state.trial_gains, values)
        accepted = -rng.standard_exponential() < there - here + hastings
        if accepted:
            here, moved = there, True
            _copy(point, state.point)
            _copy(values, state.values)
            _copy(state.trial_gains.gain.ravel(), state.gains.gain.ravel())
            _copy(state.trial_gains.inverse_sd, state.gains.inverse_sd)
        if draw < 0 and attempt < walks:
            state.steps[coordinate] *= np.exp(0.3 * (accepted - _ACCEPTANCE))
    set_parameters(state.system, state.values)
    return moved


@nonallocating
def _copy(source: Floats, target: Floats) -> None:
    """Slice assignment, without the overlap check that makes it slow to compile and to run."""
    for i in range(len(source)):
        target[i] = source[i]
