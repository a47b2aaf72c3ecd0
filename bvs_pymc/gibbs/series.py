"""The collapsed Gibbs sampler for a structural time series.

The state is never drawn. Given the sds and correlations θ, the Kalman filter whitens y and X, and
what is left is a regression for the shared sweep. Given the model, θ moves by Metropolis steps
with β integrated out as well. Most steps are independent draws from a mixture, which short pilot
chains fit to θ's posterior before the real ones start.

The sweep sees the whitened data times the slab's scale, with that scale as the noise sd. The
slab's precision is then constant, whatever θ is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.compiled import dot, kernel, lean
from bvs_pymc.gibbs import series_scalars as scalars
from bvs_pymc.gibbs.chains import Trace, empty_trace, next_tally, record, run_chains
from bvs_pymc.gibbs.evidence import known_variance
from bvs_pymc.gibbs.gram import Gram, for_one_chain, forget, gram_entry, make_gram
from bvs_pymc.gibbs.sweep import update_model
from bvs_pymc.gibbs.walker import Walker, draw_coefficients, make_walker, rebuild, start
from bvs_pymc.kernels.kalman import (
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
from bvs_pymc.mixture import Mixture, fit_mixture, make_mixture
from bvs_pymc.modes import approximation
from bvs_pymc.modes.approximation import Approximation
from bvs_pymc.modes.jumps import NO_JUMPS, Jumps
from bvs_pymc.modes.search import Modes, ModeSearch
from bvs_pymc.outputs import Chains, Variables
from bvs_pymc.priors.resolved import needs_full_rank
from bvs_pymc.state.regression import SeriesRegression
from bvs_pymc.work import Run

_PASSES = 3
_SHORT_TUNE = 40
_ACCEPTANCE = 0.44


class Problem(NamedTuple):
    """A `SeriesRegression` for compiled code.

    Attributes
    ----------
    data : (time, padded column) float
        X, and then y.
    priors : (coordinate,) record
    leaps : int
        The proposals from the mixture in each iteration. With 0, every coordinate gets a small
        step instead, as it does during warm-up.
    trades : int
        The moves along ridges in each iteration.
    """

    data: Floats
    present: Flags
    priors: np.ndarray
    scale_position: int
    mixture: Mixture
    leaps: int
    trades: int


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


@dataclass(frozen=True)
class SeriesSampler:
    """A `bvs_pymc.gibbs.chains.Sampler`. `prior_rows` have the slab's X'X."""

    regression: SeriesRegression
    problem: Problem
    prior_rows: Floats
    prior_gram: Gram
    jumps: Jumps = NO_JUMPS

    @classmethod
    def plain(cls, regression: SeriesRegression) -> "SeriesSampler":
        """The sampler before any pilot run: it takes small steps only."""
        X, size = regression.X, len(regression.free)
        unused = make_mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
        priors = scalars.tabulate(regression.parameters)
        data = with_padding(np.c_[X, regression.y])
        rough = int(np.count_nonzero(priors["roughness"]))
        trades = rough if rough > 2 else 0
        problem = Problem(
            data, regression.present, priors, regression.scale_position, unused, 0, trades
        )
        rows = np.linalg.qr(X, mode="r") if len(X) > X.shape[1] else X
        return cls(regression, problem, rows, make_gram(rows))

    @property
    def others(self) -> Mapping[str, tuple[int, ...]]:
        return {"point": (len(self.problem.priors),)}

    def start(self, model: Flags, rng: np.random.Generator) -> tuple[Walker, State]:
        point = scalars.dispersed_point(self.problem.priors, rng)
        regression, slab = self.regression, self.regression.slab
        stacked = np.vstack([regression.X, np.sqrt(slab.gram_weight) * self.prior_rows])
        walker = make_walker(
            model,
            regression.space,
            regression.starts,
            make_gram(stacked, constant=False),
            slab,
            for_one_chain(self.prior_gram),
            rank=int(regression.present.sum()) if needs_full_rank(slab) else None,
        )
        system = make_system(regression.state, len(regression.y), regression.least_noise)
        state = State(
            point,
            regression.fixed_values.copy(),
            np.ones(len(point)),
            system,
            make_gains(system),
            make_gains(system),
            np.empty_like(self.problem.data),
        )
        return walker, state

    def advance(
        self, walker: Walker, state: State, trace: Trace, draws: range, rng: np.random.Generator
    ) -> None:
        _advance(self.problem, self.jumps, walker, state, trace, draws.start, draws.stop, rng)

    def named(self, variables: Variables) -> Variables:
        """The draws, with each free parameter by name in place of the coordinates."""
        points, regression = variables["point"], self.regression
        flat = np.ascontiguousarray(points.reshape(-1, points.shape[-1]))
        values, _ = scalars.values_at(self.problem.priors, flat, regression.fixed_values)
        values = values.reshape(*points.shape[:-1], -1)
        others = {regression.parameters[k].name: values[..., k] for k in regression.free}
        return {"gamma": variables["gamma"], "beta": variables["beta"], **others}


def sample_series(regression: SeriesRegression, modes: Modes, run: Run) -> Chains:
    """Draw γ, β and the free parameters."""
    sampler = replace(SeriesSampler.plain(regression), jumps=modes.jumps)
    size = len(regression.free)
    # Each pilot's mixture speeds up the next, which can then fit more components.
    for seed, components in enumerate((1, 3) if size > 3 else (2,)):
        settings = replace(run, draws=None, tune=None, chains=4, random_seed=seed)
        pilot = run_chains(sampler, modes, settings, 80 + 70 * seed, _SHORT_TUNE).variables
        points = pilot["point"].reshape(-1, size)
        weights = np.full(len(points), 1 / len(points))
        mixture = fit_mixture(points, weights, components, worth=len(points) / 4)
        problem = sampler.problem._replace(
            mixture=mixture, leaps=(size + 1) // 2 if size > 3 else 1
        )
        sampler = replace(sampler, problem=problem)
    chains = run_chains(sampler, modes, run, draws=1000, tune=100)
    return replace(chains, variables=sampler.named(chains.variables))


def rough_draws(
    regression: SeriesRegression, draws: int, rng: np.random.Generator, modes: Modes | None = None
) -> Variables:
    """One short chain with no pilots, for where a rough idea of the posterior is enough."""
    sampler, modes = SeriesSampler.plain(regression), modes or Modes.unsearched(regression.space)
    run = Run(chains=1, random_seed=rng, progressbar=False)
    return sampler.named(run_chains(sampler, modes, run, draws, _SHORT_TUNE).variables)


def series_search(regression: SeriesRegression) -> ModeSearch:
    """The search for modes, on the regressions that are left at likely values of θ."""
    sampler = SeriesSampler.plain(regression)
    prior_gram = approximation.Gram(sampler.prior_rows)

    def whitened(model: Flags, held: bool) -> tuple[approximation.Gram, Floats, State]:
        walker, state = sampler.start(model, rng := np.random.default_rng(0))
        walker.status["held"], trace = held, empty_trace(sampler, walker, 1)
        sampler.advance(walker, state, trace, range(-_SHORT_TUNE, 0), rng)
        data = state.values[regression.scale_position] * state.whitened[regression.present]
        count = regression.X.shape[1]
        return approximation.Gram(data[:, :count]), data[:, count], state

    def approximate(model: Flags) -> Approximation:
        gram, y, state = whitened(model, held=True)
        _, [density] = scalars.values_at(sampler.problem.priors, state.point[None], state.values)
        density += np.log(state.gains.inverse_sd[regression.present]).sum()
        weight = 0.5 / state.values[regression.scale_position] ** 2
        return Approximation(
            gram, y, lambda residual, _: density - weight * residual, regression.slab, prior_gram
        )

    # Two controls with one trend are alike only if they still are once it is filtered out.
    gram, y, _ = whitened(regression.space.forced, held=False)
    return ModeSearch(gram, y, len(y), regression.starts, regression.space, approximate)


@kernel
def _advance(
    problem: Problem,
    jumps: Jumps,
    walker: Walker,
    state: State,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    if not walker.status[0].started:
        scalars.place(problem.priors, state.point, state.values)
        set_parameters(state.system, state.values)
        find_gains(state.system, problem.present, state.gains)
        _take_whitened(problem, walker, state)
        start(walker)
    for draw in range(first, last):
        variance = state.values[problem.scale_position] ** 2
        for _ in range(_PASSES):
            tally = next_tally(trace, draw)
            update_model(walker, known_variance(variance), jumps, draw < 0, tally, rng)
        beta, others = record(trace, draw, walker)
        draw_coefficients(walker, 1.0, variance, rng, beta)
        for i in range(len(others)):
            others[i] = state.point[i]
        if _move_parameters(problem, _select(problem, walker), state, draw, rng):
            _take_whitened(problem, walker, state)


@kernel
def _take_whitened(problem: Problem, walker: Walker, state: State) -> None:
    """Hand the sweep the regression that the current θ leaves."""
    whiten(state.system, state.gains, problem.data, state.whitened)
    gram, scale = walker.posterior.gram, state.values[problem.scale_position]
    times, y = len(state.whitened), scale * state.whitened[:, len(gram.columns)]
    for column in range(len(gram.columns)):
        for time in range(times):
            gram.columns[column, time] = scale * state.whitened[time, column]
        walker.response[column] = dot(gram.columns[column, :times], y)
    walker.status[0].total = dot(y, y)
    forget(gram)
    rebuild(walker)


@kernel
def _select(problem: Problem, walker: Walker) -> Selected:
    prior = walker.prior
    count, times = prior.status[0].size, len(problem.data)
    data, precision = np.zeros((times, padded_width(count + 1))), np.empty((count, count))
    for time in range(times):
        response = problem.data[time, len(prior.gram.columns)]
        for i in range(count):
            data[time, i] = value = problem.data[time, prior.members[i]]
            response -= value * walker.mean[prior.members[i]]
        data[time, count] = response
    for i in range(count):
        for j in range(i + 1):
            entry = gram_entry(prior.gram, prior.members[i], prior.members[j])
            precision[i, j] = prior.status[0].weight * entry
        precision[i, i] += prior.ridge[prior.members[i]]
    rows, factor = np.empty((count + 1, times)), np.empty((count + 1, count + 1))
    return Selected(data, np.empty_like(data), precision, rows, factor)


@lean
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
def _fit(problem: Problem, selected: Selected, state: State, gains: Gains, values: Floats) -> float:
    whiten(state.system, gains, selected.data, selected.whitened)
    return _regression_evidence(selected, values[problem.scale_position])


@kernel
def _move_parameters(
    problem: Problem, selected: Selected, state: State, draw: int, rng: np.random.Generator
) -> bool:
    """Metropolis steps for θ given the model. Returns whether any was accepted."""
    size, point, values = len(state.point), state.point.copy(), state.values.copy()
    here = scalars.place(problem.priors, point, values) + log_height(state.gains)
    here += _fit(problem, selected, state, state.gains, values)
    nudges = size if draw < 0 or problem.leaps == 0 else 1
    moved = False
    for attempt in range(nudges + problem.trades + problem.leaps):
        coordinate = (draw + attempt) % size
        _copy(state.point, point)
        if attempt < nudges:
            step = state.steps[coordinate] * rng.standard_normal()
            hastings = scalars.nudge(problem.priors, point, coordinate, step)
        elif attempt < nudges + problem.trades:
            hastings = scalars.trade(problem.priors, point, values, rng)
        else:
            scalars.draw_point(problem.mixture, rng, point)
            hastings = scalars.proposal_density(problem.mixture, state.point)
            hastings -= scalars.proposal_density(problem.mixture, point)
        there = scalars.place(problem.priors, point, values)
        if there + hastings > -np.inf:
            set_parameters(state.system, values)
            there += find_gains(state.system, problem.present, state.trial_gains)
            there += _fit(problem, selected, state, state.trial_gains, values)
        accepted = -rng.standard_exponential() < there - here + hastings
        if accepted:
            here, moved = there, True
            _copy(point, state.point)
            _copy(values, state.values)
            _copy(state.trial_gains.gain.ravel(), state.gains.gain.ravel())
            _copy(state.trial_gains.inverse_sd, state.gains.inverse_sd)
        if draw < 0 and attempt < nudges:
            state.steps[coordinate] *= np.exp(0.3 * (accepted - _ACCEPTANCE))
    set_parameters(state.system, state.values)
    return moved


@lean
def _copy(source: Floats, target: Floats) -> None:
    """Slice assignment, without the overlap check that makes it slow to compile and to run."""
    for i in range(len(source)):
        target[i] = source[i]
