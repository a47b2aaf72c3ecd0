"""The Gibbs sampler for the ordered probit.

Given the latent z it is a linear model of unit variance, so the shared sweep moves among models
with β integrated out. A common shift of z and the cutpoints, which acts as an intercept, is
integrated out too, so that columns far from 0 mix as well as centred ones. The cutpoints' prior
bears on that shift as one more row of data.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bvs_pymc.engines.gibbs.chains import GibbsSampler, Trace, next_tally, record
from bvs_pymc.engines.gibbs.evidence import known_variance
from bvs_pymc.engines.gibbs.gram import Gram, for_one_chain, make_gram
from bvs_pymc.engines.gibbs.model_state import (
    ModelState,
    draw_coefficients,
    make_model_state,
    start,
    take_response,
)
from bvs_pymc.engines.gibbs.moves import update_model
from bvs_pymc.engines.modes.jumps import Jumps
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import Chains
from bvs_pymc.families.ordinal.latent import (
    Latent,
    Probit,
    draw_noise,
    move_without_latent,
    rescale,
    stretch_levels,
)
from bvs_pymc.families.ordinal.regression import OrdinalRegression
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.compiled import dot, kernel, nonallocating, total
from bvs_pymc.support.parallel import Run

_PASSES_PER_MOVE = 2
_WORK = 3e9
"""Draws times the cost of one, in cells of X. Large problems get a shorter first round."""


def sample(regression: OrdinalRegression, modes: Modes, run: Run) -> Iterator[Chains]:
    """Draw γ, β and the cutpoints."""
    probit, (rows, columns) = _make_probit(regression), regression.X.shape
    sampler = GibbsSampler(
        _advance,
        (probit, _passes(regression)),
        partial(_model_state, regression, make_gram(probit.columns.T)),
        partial(_first_parameters, regression),
        {"cutpoints": (regression.cuts,)},
        modes.jumps,
    )
    draws = int(np.clip(round(_WORK / (rows * (columns + 100) + 300 * columns), -2), 300, 2000))
    return sampler.sample(modes, run, min(100, draws // 5), draws)


def _model_state(regression: OrdinalRegression, gram: Gram, model: Flags) -> ModelState:
    space, starts = regression.space, regression.starts
    return make_model_state(model, space, starts, for_one_chain(gram), regression.slab)


def _first_parameters(regression: OrdinalRegression, rng: np.random.Generator) -> Latent:
    rows, columns = regression.X.shape
    cutpoints = regression.plain_cutpoints * rng.lognormal(0, 0.3)
    return Latent(np.zeros(columns), cutpoints, *np.zeros((6, rows)))


def _passes(regression: OrdinalRegression) -> int:
    """More where rows are few: passes are then cheap, and z clings to the current model."""
    rows, columns = regression.X.shape
    return int(np.clip(2500 // rows, 2, 20 if columns < 5000 else 4))


def _make_probit(regression: OrdinalRegression) -> Probit:
    X, precision = regression.X, regression.cutpoint_sd**-2.0
    order, prior_rows = np.argsort(regression.codes, kind="stable"), regression.cuts * precision
    centre = X.sum(axis=0) / (len(X) + prior_rows)
    columns = np.empty((X.shape[1], len(X) + 1))
    for column, values in enumerate(columns):  # one at a time, to hold no third copy of X
        values[:-1] = X[order, column] - centre[column]
    columns[:, -1] = -np.sqrt(prior_rows) * centre
    bounds = np.r_[0, np.cumsum(regression.counts)]
    mean = regression.cutpoint_mean
    return Probit(columns, centre, regression.slab.ridge, bounds, mean, precision)


@kernel
def _advance(
    arrays: tuple[Probit, int],
    jumps: Jumps,
    current: ModelState,
    state: Latent,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    probit, passes = arrays
    response, status = np.empty(len(state.eta) + 1), current.posterior.status[0]
    if not current.status[0].started:
        start(current)
    for draw in range(first, last):
        for done in range(1, passes + 1):
            draw_noise(probit, state, rng)
            stretch_levels(probit, state, rng)
            rescale(probit, state, status.size, rng)
            _take_response(probit, current, state, response)
            update_model(
                current, known_variance(1.0), jumps, draw < 0, next_tally(trace, draw), rng
            )
            draw_coefficients(current, 1.0, 1.0, rng, state.beta)
            members = current.posterior.members[: status.size]
            _draw_shift(probit, state, members, response, rng)
            if done % _PASSES_PER_MOVE == 0:
                move_without_latent(probit, state, members, rng)
        beta, cutpoints = record(trace, draw, current)
        beta[:], cutpoints[:] = state.beta, state.cutpoints


@nonallocating
def _take_response(probit: Probit, current: ModelState, state: Latent, response: Floats) -> None:
    """Make z the response of the moves among models."""
    for row in range(len(state.eta)):
        response[row] = state.eta[row] + state.noise[row]
    cuts = len(state.cutpoints)
    excess = total(state.cutpoints) / cuts - probit.cutpoint_mean
    response[-1] = np.sqrt(cuts * probit.cutpoint_precision) * excess
    for column in range(len(state.beta)):
        current.response[column] = dot(probit.columns[column], response)
    take_response(current, dot(response, response))


@nonallocating
def _draw_shift(
    probit: Probit, state: Latent, members: Ints, response: Floats, rng: np.random.Generator
) -> None:
    """Given a new β, draw the shift that was integrated out, and bring Xβ up to date."""
    prior_rows = len(state.cutpoints) * probit.cutpoint_precision
    precision, level = len(state.eta) + prior_rows, dot(probit.centre, state.beta)
    mean = (total(response[:-1]) + np.sqrt(prior_rows) * response[-1]) / precision
    shift = level - mean + rng.standard_normal() / np.sqrt(precision)
    for cut in range(len(state.cutpoints)):
        state.cutpoints[cut] += shift
    state.eta[:] = level
    for column in members:
        coefficient = state.beta[column]
        for row in range(len(state.eta)):
            state.eta[row] += coefficient * probit.columns[column, row]
