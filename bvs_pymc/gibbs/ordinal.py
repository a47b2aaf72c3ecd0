"""The Gibbs sampler for the ordered probit.

Given the latent z it is a linear model of unit variance, so the shared sweep moves among models
with β integrated out. A common shift of z and the cutpoints, which acts as an intercept, is
integrated out too, so that columns far from 0 mix as well as centred ones. The cutpoints' prior
bears on that shift as one more row of data.
"""

from dataclasses import dataclass

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.compiled import dot, kernel, lean, total
from bvs_pymc.design.ordinal import OrdinalRegression
from bvs_pymc.gibbs.chains import Trace, next_tally, record, run_chains
from bvs_pymc.gibbs.evidence import known_variance
from bvs_pymc.gibbs.gram import Gram, for_one_chain, make_gram
from bvs_pymc.gibbs.ordinal_latent import Latent, Probit, draw_noise, leap, rescale, stretch_levels
from bvs_pymc.gibbs.sweep import update_model
from bvs_pymc.gibbs.walker import Walker, draw_coefficients, make_walker, respond, start
from bvs_pymc.modes.jumps import Jumps
from bvs_pymc.modes.search import Modes
from bvs_pymc.outputs import Chains
from bvs_pymc.work import Run

_PASSES_PER_LEAP = 2
_WORK = 3e9
"""Draws times the cost of one, in cells of X. Large problems get fewer draws by default."""


@dataclass(frozen=True)
class OrdinalSampler:
    """A `bvs_pymc.gibbs.chains.Sampler`, which makes `passes` passes for each draw."""

    regression: OrdinalRegression
    probit: Probit
    gram: Gram
    passes: int
    jumps: Jumps

    @property
    def others(self) -> dict[str, tuple[int, ...]]:
        return {"cutpoints": (self.regression.cuts,)}

    def start(self, model: Flags, rng: np.random.Generator) -> tuple[Walker, Latent]:
        regression = self.regression
        gram, (rows, columns) = for_one_chain(self.gram), regression.X.shape
        walker = make_walker(model, regression.space, regression.starts, gram, regression.slab)
        cutpoints = regression.plain_cutpoints * rng.lognormal(0, 0.3)
        return walker, Latent(np.zeros(columns), cutpoints, *np.zeros((6, rows)))

    def advance(
        self, walker: Walker, state: Latent, trace: Trace, draws: range, rng: np.random.Generator
    ) -> None:
        first, last = draws.start, draws.stop
        _advance(self.probit, self.jumps, walker, state, trace, self.passes, first, last, rng)


def sample_ordinal(regression: OrdinalRegression, modes: Modes, run: Run) -> Chains:
    """Draw γ, β and the cutpoints."""
    probit = _make_probit(regression)
    gram = make_gram(probit.columns.T)
    sampler = OrdinalSampler(regression, probit, gram, _passes(regression), modes.jumps)
    rows, columns = regression.X.shape
    draws = int(np.clip(round(_WORK / (rows * (columns + 100) + 300 * columns), -2), 300, 2000))
    return run_chains(sampler, modes, run, draws=draws, tune=min(100, draws // 5))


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
    probit: Probit,
    jumps: Jumps,
    walker: Walker,
    state: Latent,
    trace: Trace,
    passes: int,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    response, status = np.empty(len(state.eta) + 1), walker.posterior.status[0]
    if not walker.status[0].started:
        start(walker)
    for draw in range(first, last):
        for done in range(1, passes + 1):
            draw_noise(probit, state, rng)
            stretch_levels(probit, state, rng)
            rescale(probit, state, status.size, rng)
            _take_response(probit, walker, state, response)
            update_model(walker, known_variance(1.0), jumps, draw < 0, next_tally(trace, draw), rng)
            draw_coefficients(walker, 1.0, 1.0, rng, state.beta)
            members = walker.posterior.members[: status.size]
            _draw_shift(probit, state, members, response, rng)
            if done % _PASSES_PER_LEAP == 0:
                leap(probit, state, members, rng)
        beta, cutpoints = record(trace, draw, walker)
        beta[:], cutpoints[:] = state.beta, state.cutpoints


@lean
def _take_response(probit: Probit, walker: Walker, state: Latent, response: Floats) -> None:
    """Hand z to the walker."""
    for row in range(len(state.eta)):
        response[row] = state.eta[row] + state.noise[row]
    cuts = len(state.cutpoints)
    excess = total(state.cutpoints) / cuts - probit.cutpoint_mean
    response[-1] = np.sqrt(cuts * probit.cutpoint_precision) * excess
    for column in range(len(state.beta)):
        walker.response[column] = dot(probit.columns[column], response)
    respond(walker, dot(response, response))


@lean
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
