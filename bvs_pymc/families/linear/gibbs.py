"""The collapsed Gibbs sampler for the linear model.

β is integrated out of every move among models, and so is σ where its prior is conjugate. Otherwise
the moves are given σ, and under a mixture of g-priors they are given g.

The spike of SSVS joins the noise: y ~ N(X_γ δ, σ² I + spike² XX'), where δ has the slab's variance
less the spike's. In the basis of X's left singular vectors that covariance is diagonal.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from bvs_pymc.design.least_squares import PERFECT
from bvs_pymc.engines.gibbs.chains import (
    GibbsSampler,
    Trace,
    next_tally,
    record,
)
from bvs_pymc.engines.gibbs.evidence import (
    EMPIRICAL,
    KNOWN_VARIANCE,
    UNKNOWN_VARIANCE,
    Evidence,
    empirical_slack,
)
from bvs_pymc.engines.gibbs.gram import Gram, for_one_chain, forget, make_gram
from bvs_pymc.engines.gibbs.model_state import (
    ModelState,
    draw_coefficients,
    make_model_state,
    rebuild,
    start,
)
from bvs_pymc.engines.gibbs.moves import update_model
from bvs_pymc.engines.gibbs.slice import slice_step
from bvs_pymc.engines.modes.jumps import Jumps
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import Chains
from bvs_pymc.families.linear.regression import Regression
from bvs_pymc.priors.resolved import GMixture
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.compiled import dot, inlined, kernel, nonallocating
from bvs_pymc.support.parallel import Run
from bvs_pymc.support.references import by_reference

FIXED_G, MIXED_G, SCALED, UNSCALED, BIC_SCORE, EMPIRICAL_G = range(6)
_VARIANCE, _G = range(2)
_BRIEF_COLUMNS = range(300, 5001)


@by_reference
class LinearArrays(NamedTuple):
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
    size: float
    total: float
    dof: float
    offset: float
    noise_precision: float
    mixture: GMixture
    spike_sd: float
    spike: Floats
    precision: Floats
    passes: int


def sample(regression: Regression, modes: Modes, run: Run) -> Iterator[Chains]:
    """Draw γ, β, σ and g."""
    arrays = make_arrays(regression, int(regression.columns_of(modes.best).sum()))
    gram = None if len(arrays.spike) else make_gram(arrays.columns.T, True, regression.products)
    sampler = GibbsSampler(
        _advance,
        arrays,
        partial(_model_state, regression, arrays, gram),
        partial(_first_parameters, regression),
        {"sigma": (), "g": ()},
        modes.jumps,
    )
    is_sparse = regression.X.shape[1] in _BRIEF_COLUMNS and not modes.is_dense
    if is_sparse and run.draws is None and run.tune is None:
        # Most such posteriors need far less than the usual run. If more is asked for, start afresh.
        brief = replace(sampler, arrays=arrays._replace(passes=2))
        yield from islice(brief.sample(modes, run, tune=30, draws=320), 4)
    draws = 500 if regression.X.shape[1] > 5000 else 1000
    yield from sampler.sample(modes, run, tune=100, draws=draws)


def _model_state(
    regression: Regression, arrays: LinearArrays, gram: Gram | None, model: Flags
) -> ModelState:
    slab = regression.slab if regression.slab.has_determinant else None
    gram = for_one_chain(gram) if gram else make_gram(arrays.columns.T, False)
    rank = regression.rows - 1 if regression.slab.needs_full_rank else None
    current = make_model_state(model, regression.space, regression.starts, gram, slab, rank=rank)
    current.response[: len(arrays.columns)] = arrays.columns @ arrays.y
    current.status["total"] = arrays.total
    return current


def _first_parameters(regression: Regression, rng: np.random.Generator) -> Floats:
    """σ² and g."""
    g = regression.slab.g or regression.size * rng.lognormal()
    return np.array([regression.total / regression.dof, g])


def _passes(regression: Regression, columns_in: int) -> int:
    """Passes are cheap beside storing a draw, until the columns are many or a term is wide."""
    blocks = (regression.widths[regression.space.free] ** 3).sum() / 10
    return int(np.clip(4e5 / (1 + regression.X.shape[1] * (columns_in + 10) + blocks), 2, 20))


def make_arrays(regression: Regression, columns_in: int) -> LinearArrays:
    """`columns_in` is about how many a model holds."""
    slab, X, y = regression.slab, regression.X, regression.y
    spike_sd, spike, precision = 0.0, np.empty(0), np.empty(0)
    kind = MIXED_G if slab.mixture else FIXED_G if slab.g else SCALED
    if slab.score:
        kind = BIC_SCORE if slab.score == "bic" else EMPIRICAL_G
    elif not slab.scales_with_noise:
        kind, spike_sd, precision = UNSCALED, slab.spike_sd, 1 / (1 / slab.ridge - slab.spike_sd**2)
    if spike_sd:
        left = np.linalg.svd(np.linalg.qr(X.T, mode="r").T).U
        X, y = left.T @ X, left.T @ y
        spike = spike_sd**2 * np.einsum("ij,ij->i", X, X)
    return LinearArrays(
        kind,
        np.ascontiguousarray(X.T),
        y,
        float(regression.size),
        regression.total,
        float(regression.dof),
        float(regression.offset),
        float(regression.noise_precision),
        slab.mixture or GMixture(0.0, 0.0, 0.0, 0.0, 1.0),
        spike_sd,
        spike,
        precision,
        _passes(regression, columns_in),
    )


@kernel
def _advance(
    arrays: LinearArrays,
    jumps: Jumps,
    current: ModelState,
    hyper: Floats,
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    residual, status = np.empty(len(arrays.y)), current.posterior.status[0]
    if not current.status[0].started:
        if arrays.kind == UNSCALED:
            _take_variance(arrays, current, hyper[_VARIANCE])
        start(current)
    collapsed = arrays.kind != MIXED_G and _evidence(arrays, hyper).kind != KNOWN_VARIANCE
    rhythm = arrays.passes if collapsed else 5 if arrays.kind == UNSCALED else 2
    for draw in range(first, last):
        for done in range(1, arrays.passes + 1):
            tally = next_tally(trace, draw)
            update_model(current, _evidence(arrays, hyper), jumps, draw < 0, tally, rng)
            # Subtracting from X'X leaves a near-perfect fit's residual with few right digits.
            if status.residual < 1e-5 * arrays.total and not current.status[0].has_determinant:
                _subtract_fit(arrays, current, current.posterior.cross, residual)
                status.residual = max(dot(residual, residual), PERFECT * arrays.total)
            if (arrays.passes - done) % rhythm == 0:
                beta, others = record(trace, draw, current)
                _draw_parameters(arrays, current, hyper, beta, residual, rng)
                others[0], others[1] = np.sqrt(hyper[_VARIANCE]), hyper[_G]


@inlined
def _evidence(arrays: LinearArrays, hyper: Floats) -> Evidence:
    if arrays.kind == EMPIRICAL_G:
        return Evidence(EMPIRICAL, arrays.dof / 2, arrays.total, 1.0, 0.0)
    if arrays.kind == BIC_SCORE:
        return Evidence(UNKNOWN_VARIANCE, arrays.size / 2, 0.0, 1.0, np.log(arrays.size) / 2)
    slack, cost = 0.0, 0.0
    if arrays.kind in (FIXED_G, MIXED_G):
        slack, cost = 1 / (1 + hyper[_G]), np.log(1 + hyper[_G]) / 2
    offset = arrays.offset + slack * arrays.total
    if arrays.kind == UNSCALED or arrays.noise_precision > 0:
        return Evidence(KNOWN_VARIANCE, 0.5 / hyper[_VARIANCE], offset, 1 - slack, cost)
    return Evidence(UNKNOWN_VARIANCE, arrays.dof / 2, offset, 1 - slack, cost)


@kernel
def _draw_parameters(
    arrays: LinearArrays,
    current: ModelState,
    hyper: Floats,
    beta: Floats,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw g, σ² and β given the model."""
    if arrays.kind == UNSCALED:
        _draw_unscaled(arrays, current, hyper, beta, residual, rng)
        return
    left, count = max(current.posterior.status[0].residual, 0.0), current.posterior.status[0].size
    if arrays.kind == MIXED_G and count == 0:
        hyper[_G] = draw_prior_g(arrays.mixture, rng)
    elif arrays.kind == MIXED_G:
        given = (arrays, left, count)
        hyper[_G] = np.exp(slice_step(_g_log_density, given, np.log(hyper[_G]), 16.0, rng))
    evidence, dof = _evidence(arrays, hyper), arrays.dof
    shrink, squares = evidence.shrink, evidence.offset + evidence.shrink * left
    if arrays.kind == EMPIRICAL_G:
        slack = empirical_slack(evidence, left, count)
        shrink, squares = 1 - slack, left + slack * (arrays.total - left)
    elif arrays.kind == BIC_SCORE:
        dof = max(dof - count, 1.0)
    hyper[_VARIANCE] = draw_variance(arrays, dof, squares, residual[:0], hyper[_VARIANCE], rng)
    draw_coefficients(current, shrink, hyper[_VARIANCE], rng, beta)


@kernel
def _draw_unscaled(
    arrays: LinearArrays,
    current: ModelState,
    hyper: Floats,
    beta: Floats,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw δ given σ², then σ² given δ, and last the spike's part of β given both."""
    draw_coefficients(current, 1.0, hyper[_VARIANCE], rng, beta)
    _subtract_fit(arrays, current, beta, residual)
    spiked = residual[: len(arrays.spike)]
    squares = arrays.offset + (0.0 if len(spiked) else dot(residual, residual))
    variance = draw_variance(arrays, arrays.dof, squares, spiked, hyper[_VARIANCE], rng)
    hyper[_VARIANCE] = variance
    _take_variance(arrays, current, variance)
    if len(spiked):  # a draw from the prior, corrected by what it leaves of the data
        for column in range(len(beta)):
            prior_draw = arrays.spike_sd * rng.standard_normal()
            beta[column] += prior_draw
            for row in range(len(spiked)):
                spiked[row] -= prior_draw * arrays.columns[column, row]
        for row in range(len(spiked)):
            spiked[row] -= np.sqrt(variance) * rng.standard_normal()
            spiked[row] *= arrays.spike_sd**2 / (variance + arrays.spike[row])
        for column in range(len(beta)):
            beta[column] += dot(arrays.columns[column], spiked)


@kernel
def draw_variance(
    arrays: LinearArrays,
    dof: float,
    squares: float,
    spiked: Floats,
    variance: float,
    rng: np.random.Generator,
) -> float:
    """Draw σ², given a sum of squares and the residuals of any rows that have a spike."""
    if arrays.noise_precision == 0 and len(spiked) == 0:
        return squares / rng.chisquare(dof)
    given = (arrays, squares, spiked)
    return np.exp(slice_step(_variance_log_density, given, np.log(variance), 8.0, rng))


@nonallocating
def _variance_log_density(log_variance: float, given: tuple[LinearArrays, float, Floats]) -> float:
    arrays, squares, spiked = given
    variance = np.exp(log_variance)
    misfit = arrays.dof * log_variance + squares / variance + arrays.noise_precision * variance
    for row in range(len(spiked)):
        spread = variance + arrays.spike[row]
        misfit += np.log(spread / variance) + spiked[row] ** 2 / spread
    return -misfit / 2


@nonallocating
def draw_prior_g(prior: GMixture, rng: np.random.Generator) -> float:
    """With no column in, g follows its prior, whose tail may be too long to walk along."""
    if prior.rate > 0:
        return prior.rate / rng.standard_gamma(prior.power - 1)
    return prior.scale * np.expm1(min(rng.standard_exponential() / (prior.tail - 1), 600.0))


@inlined
def g_log_prior(prior: GMixture, log_g: float) -> float:
    """The log density of log g, up to a constant."""
    g = np.exp(log_g)
    return (1 - prior.power) * log_g - prior.rate / g - prior.tail * np.log(1 + g / prior.scale)


@nonallocating
def _g_log_density(log_g: float, given: tuple[LinearArrays, float, int]) -> float:
    arrays, residual, count = given
    g, density = np.exp(log_g), g_log_prior(arrays.mixture, log_g)
    squares = arrays.offset + residual + (arrays.total - residual) / (1 + g)
    return density - (count * np.log(1 + g) + arrays.dof * np.log(squares)) / 2


@inlined
def _subtract_fit(
    arrays: LinearArrays, current: ModelState, beta: Floats, residual: Floats
) -> None:
    for row in range(len(residual)):
        residual[row] = arrays.y[row]
    for column in current.posterior.members[: current.posterior.status[0].size]:
        coefficient = beta[column]
        for row in range(len(residual)):
            residual[row] -= coefficient * arrays.columns[column, row]


@kernel
def _take_variance(arrays: LinearArrays, current: ModelState, variance: float) -> None:
    """Rebuild the swept matrices for a new σ², under a slab that does not scale with it."""
    for column in range(len(arrays.precision)):
        ridge = variance * arrays.precision[column]
        current.posterior.ridge[column] = current.prior.ridge[column] = ridge
    current.status[0].total = arrays.total
    if len(arrays.spike):
        gram, weight = current.posterior.gram, np.sqrt(variance / (variance + arrays.spike))
        y = weight * arrays.y
        for column in range(len(gram.columns)):
            for row in range(len(y)):
                gram.columns[column, row] = weight[row] * arrays.columns[column, row]
            current.response[column] = dot(gram.columns[column], y)
        current.status[0].total = dot(y, y)
        forget(gram)
    rebuild(current)
