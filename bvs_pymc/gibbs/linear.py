"""The collapsed Gibbs sampler for the linear model.

β is integrated out of every move among models, and so is σ where its prior is conjugate. Otherwise
the moves are given σ, and under a mixture of g-priors they are given g.

The spike of SSVS joins the noise: y ~ N(X_γ δ, σ² I + spike² XX'), where δ has the slab's variance
less the spike's. In the basis of X's left singular vectors that covariance is diagonal.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.compiled import dot, inlined, kernel, lean
from bvs_pymc.gibbs.chains import (
    Trace,
    next_tally,
    record,
    run_chains,
)
from bvs_pymc.gibbs.evidence import (
    EMPIRICAL,
    KNOWN_VARIANCE,
    UNKNOWN_VARIANCE,
    Evidence,
    empirical_slack,
)
from bvs_pymc.gibbs.gram import Gram, for_one_chain, forget, make_gram
from bvs_pymc.gibbs.slice import slice_step
from bvs_pymc.gibbs.sweep import update_model
from bvs_pymc.gibbs.walker import (
    Walker,
    draw_coefficients,
    make_walker,
    rebuild,
    start,
)
from bvs_pymc.modes.jumps import Jumps
from bvs_pymc.modes.search import Modes
from bvs_pymc.outputs import Chains
from bvs_pymc.priors.resolved import GaussianSlab, GMixture, needs_full_rank
from bvs_pymc.priors.slabs import BIC, EmpiricalBayes
from bvs_pymc.regression import PERFECT, Regression
from bvs_pymc.work import Run

FIXED_G, MIXED_G, SCALED, UNSCALED, BIC_SCORE, EMPIRICAL_G = range(6)
_VARIANCE, _G = range(2)


class Problem(NamedTuple):
    """A `Regression` for compiled code.

    Attributes
    ----------
    kind : int
        The kind of slab. SCALED and UNSCALED say whether a Gaussian one scales with σ.
    columns : (column, row) float
    spike : (row,) float
        The variance that the spike adds to each row. It is empty if there is no spike.
    precision : (column,) float
        That of an UNSCALED slab.
    passes : int
        The number of calls of `update_model` for each draw.
    """

    kind: int
    columns: Floats
    y: Floats
    rows: float
    total: float
    dof: float
    offset: float
    noise_precision: float
    mixture: GMixture
    spike_sd: float
    spike: Floats
    precision: Floats
    passes: int


@dataclass(frozen=True)
class LinearSampler:
    """A `bvs_pymc.gibbs.chains.Sampler`, whose state besides the walker is σ² and g."""

    regression: Regression
    problem: Problem
    gram: Gram | None
    jumps: Jumps
    others: ClassVar = {"sigma": (), "g": ()}

    def start(self, model: Flags, rng: np.random.Generator) -> tuple[Walker, Floats]:
        regression, problem = self.regression, self.problem
        slab = regression.slab if problem.kind in (SCALED, UNSCALED) else None
        assert slab is None or isinstance(slab, GaussianSlab)
        gram = for_one_chain(self.gram) if self.gram else make_gram(problem.columns.T, False)
        rank = regression.rows - 1 if needs_full_rank(regression.slab) else None
        walker = make_walker(model, regression.space, regression.starts, gram, slab, rank=rank)
        walker.response[: len(problem.columns)] = problem.columns @ problem.y
        g = regression.slab.g if isinstance(regression.slab, GaussianSlab) else None
        hyper = np.array([problem.total / problem.dof, g or problem.rows * rng.lognormal()])
        walker.status["total"] = problem.total
        return walker, hyper

    def advance(
        self, walker: Walker, hyper: Floats, trace: Trace, draws: range, rng: np.random.Generator
    ) -> None:
        _advance(self.problem, self.jumps, walker, hyper, trace, draws.start, draws.stop, rng)


def sample_linear(regression: Regression, modes: Modes, run: Run) -> Chains:
    """Draw γ, β and σ."""
    problem = _make_problem(regression, int(regression.columns_of(modes.best).sum()))
    gram = None if len(problem.spike) else make_gram(problem.columns.T)
    sampler = LinearSampler(regression, problem, gram, modes.jumps)
    return run_chains(sampler, modes, run, 500 if regression.X.shape[1] > 5000 else 1000, tune=100)


def _passes(regression: Regression, columns_in: int) -> int:
    """Passes are cheap beside storing a draw, until the columns are many or a term is wide."""
    blocks = (regression.widths[regression.space.free] ** 3).sum() / 10
    return int(np.clip(4e5 / (1 + regression.X.shape[1] * (columns_in + 10) + blocks), 2, 20))


def _make_problem(regression: Regression, columns_in: int) -> Problem:
    slab, X, y = regression.slab, regression.X, regression.y
    spike_sd, spike, precision = 0.0, np.empty(0), np.empty(0)
    if isinstance(slab, GaussianSlab):
        kind = FIXED_G if slab.g else SCALED if slab.scales_with_noise else UNSCALED
        if kind == UNSCALED:
            spike_sd, precision = slab.spike_sd, 1 / (1 / slab.ridge - slab.spike_sd**2)
    else:
        kind = {GMixture: MIXED_G, BIC: BIC_SCORE, EmpiricalBayes: EMPIRICAL_G}[type(slab)]
    if spike_sd:
        left = np.linalg.svd(np.linalg.qr(X.T, mode="r").T).U
        X, y = left.T @ X, left.T @ y
        spike = spike_sd**2 * np.einsum("ij,ij->i", X, X)
    return Problem(
        kind,
        np.ascontiguousarray(X.T),
        y,
        float(regression.rows),
        regression.total,
        float(regression.dof),
        float(regression.offset),
        float(regression.noise_precision),
        slab if isinstance(slab, GMixture) else GMixture(0.0, 0.0, 0.0, 0.0, 1.0),
        spike_sd,
        spike,
        precision,
        _passes(regression, columns_in),
    )


@kernel
def _advance(
    problem: Problem,
    jumps: Jumps,
    walker: Walker,
    hyper: Floats,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    residual, status = np.empty(len(problem.y)), walker.posterior.status[0]
    if not walker.status[0].started:
        if problem.kind == UNSCALED:
            _take_variance(problem, walker, hyper[_VARIANCE])
        start(walker)
    collapsed = problem.kind != MIXED_G and _evidence(problem, hyper).kind != KNOWN_VARIANCE
    rhythm = problem.passes if collapsed else 5 if problem.kind == UNSCALED else 2
    for draw in range(first, last):
        for done in range(1, problem.passes + 1):
            tally = next_tally(trace, draw)
            update_model(walker, _evidence(problem, hyper), jumps, draw < 0, tally, rng)
            # Subtracting from X'X leaves a near-perfect fit's residual with few right digits.
            if status.residual < 1e-5 * problem.total and not walker.status[0].has_determinant:
                _subtract_fit(problem, walker, walker.posterior.cross, residual)
                status.residual = max(dot(residual, residual), PERFECT * problem.total)
            if (problem.passes - done) % rhythm == 0:
                beta, others = record(trace, draw, walker)
                _draw_parameters(problem, walker, hyper, beta, residual, rng)
                others[0], others[1] = np.sqrt(hyper[_VARIANCE]), hyper[_G]


@inlined
def _evidence(problem: Problem, hyper: Floats) -> Evidence:
    if problem.kind == EMPIRICAL_G:
        return Evidence(EMPIRICAL, problem.dof / 2, problem.total, 1.0, 0.0)
    if problem.kind == BIC_SCORE:
        return Evidence(UNKNOWN_VARIANCE, problem.rows / 2, 0.0, 1.0, np.log(problem.rows) / 2)
    slack, cost = 0.0, 0.0
    if problem.kind in (FIXED_G, MIXED_G):
        slack, cost = 1 / (1 + hyper[_G]), np.log(1 + hyper[_G]) / 2
    offset = problem.offset + slack * problem.total
    if problem.kind == UNSCALED or problem.noise_precision > 0:
        return Evidence(KNOWN_VARIANCE, 0.5 / hyper[_VARIANCE], offset, 1 - slack, cost)
    return Evidence(UNKNOWN_VARIANCE, problem.dof / 2, offset, 1 - slack, cost)


@kernel
def _draw_parameters(
    problem: Problem,
    walker: Walker,
    hyper: Floats,
    beta: Floats,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw g, σ² and β given the model."""
    if problem.kind == UNSCALED:
        _draw_unscaled(problem, walker, hyper, beta, residual, rng)
        return
    left, count = max(walker.posterior.status[0].residual, 0.0), walker.posterior.status[0].size
    if problem.kind == MIXED_G and count == 0:
        hyper[_G] = _draw_prior_g(problem.mixture, rng)
    elif problem.kind == MIXED_G:
        given = (problem, left, count)
        hyper[_G] = np.exp(slice_step(_g_log_density, given, np.log(hyper[_G]), 16.0, rng))
    evidence, dof = _evidence(problem, hyper), problem.dof
    shrink, squares = evidence.shrink, evidence.offset + evidence.shrink * left
    if problem.kind == EMPIRICAL_G:
        slack = empirical_slack(evidence, left, count)
        shrink, squares = 1 - slack, left + slack * (problem.total - left)
    elif problem.kind == BIC_SCORE:
        dof = max(dof - count, 1.0)
    hyper[_VARIANCE] = _draw_variance(problem, dof, squares, residual[:0], hyper[_VARIANCE], rng)
    draw_coefficients(walker, shrink, hyper[_VARIANCE], rng, beta)


@kernel
def _draw_unscaled(
    problem: Problem,
    walker: Walker,
    hyper: Floats,
    beta: Floats,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw δ given σ², then σ² given δ, and last the spike's part of β given both."""
    draw_coefficients(walker, 1.0, hyper[_VARIANCE], rng, beta)
    _subtract_fit(problem, walker, beta, residual)
    spiked = residual[: len(problem.spike)]
    squares = problem.offset + (0.0 if len(spiked) else dot(residual, residual))
    variance = _draw_variance(problem, problem.dof, squares, spiked, hyper[_VARIANCE], rng)
    hyper[_VARIANCE] = variance
    _take_variance(problem, walker, variance)
    if len(spiked):  # a draw from the prior, corrected by what it leaves of the data
        for column in range(len(beta)):
            prior_draw = problem.spike_sd * rng.standard_normal()
            beta[column] += prior_draw
            for row in range(len(spiked)):
                spiked[row] -= prior_draw * problem.columns[column, row]
        for row in range(len(spiked)):
            spiked[row] -= np.sqrt(variance) * rng.standard_normal()
            spiked[row] *= problem.spike_sd**2 / (variance + problem.spike[row])
        for column in range(len(beta)):
            beta[column] += dot(problem.columns[column], spiked)


@kernel
def _draw_variance(
    problem: Problem,
    dof: float,
    squares: float,
    spiked: Floats,
    current: float,
    rng: np.random.Generator,
) -> float:
    if problem.noise_precision == 0 and len(spiked) == 0:
        return squares / rng.chisquare(dof)
    given = (problem, squares, spiked)
    return np.exp(slice_step(_variance_log_density, given, np.log(current), 8.0, rng))


@lean
def _variance_log_density(log_variance: float, given: tuple[Problem, float, Floats]) -> float:
    problem, squares, spiked = given
    variance = np.exp(log_variance)
    misfit = problem.dof * log_variance + squares / variance + problem.noise_precision * variance
    for row in range(len(spiked)):
        spread = variance + problem.spike[row]
        misfit += np.log(spread / variance) + spiked[row] ** 2 / spread
    return -misfit / 2


@lean
def _draw_prior_g(prior: GMixture, rng: np.random.Generator) -> float:
    """With no column in, g follows its prior, whose tail may be too long to walk along."""
    if prior.rate > 0:
        return prior.rate / rng.standard_gamma(prior.power - 1)
    return prior.scale * np.expm1(min(rng.standard_exponential() / (prior.tail - 1), 600.0))


@lean
def _g_log_density(log_g: float, given: tuple[Problem, float, int]) -> float:
    problem, residual, count = given
    g, prior = np.exp(log_g), problem.mixture
    density = (1 - prior.power) * log_g - prior.rate / g - prior.tail * np.log(1 + g / prior.scale)
    squares = problem.offset + residual + (problem.total - residual) / (1 + g)
    return density - (count * np.log(1 + g) + problem.dof * np.log(squares)) / 2


@inlined
def _subtract_fit(problem: Problem, walker: Walker, beta: Floats, residual: Floats) -> None:
    for row in range(len(residual)):
        residual[row] = problem.y[row]
    for column in walker.posterior.members[: walker.posterior.status[0].size]:
        coefficient = beta[column]
        for row in range(len(residual)):
            residual[row] -= coefficient * problem.columns[column, row]


@kernel
def _take_variance(problem: Problem, walker: Walker, variance: float) -> None:
    """Rebuild the walker for a new σ², under a slab that does not scale with it."""
    for column in range(len(problem.precision)):
        ridge = variance * problem.precision[column]
        walker.posterior.ridge[column] = walker.prior.ridge[column] = ridge
    walker.status[0].total = problem.total
    if len(problem.spike):
        gram, weight = walker.posterior.gram, np.sqrt(variance / (variance + problem.spike))
        y = weight * problem.y
        for column in range(len(gram.columns)):
            for row in range(len(y)):
                gram.columns[column, row] = weight[row] * problem.columns[column, row]
            walker.response[column] = dot(gram.columns[column], y)
        walker.status[0].total = dot(y, y)
        forget(gram)
    rebuild(walker)
