"""The collapsed Gibbs sampler for the linear model with varying intercepts.

The intercepts are integrated out of every move, so a term that is constant within groups mixes as
well as any other. The columns then depend on ρ, and are written afresh after each draw of it: the
rows between the groups, those within, and last those from which the slab is built.

Under SSVS each coefficient is the sum of a spike, which the moves among models are given, and of a
wider part δ that is 0 when the term is out.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.chains import GibbsSampler, Trace, next_tally, record
from bvs_pymc.engines.gibbs.evidence import UNKNOWN_VARIANCE, Evidence, known_variance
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
from bvs_pymc.families.linear.gibbs import (
    MIXED_G,
    UNSCALED,
    LinearArrays,
    draw_prior_g,
    draw_variance,
    g_log_prior,
    make_arrays,
)
from bvs_pymc.families.linear.groups.ratio import typical_ratio
from bvs_pymc.families.linear.regression import Regression
from bvs_pymc.priors.resolved import GMixture
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.compiled import dot, kernel, log, nonallocating, total
from bvs_pymc.support.parallel import Run
from bvs_pymc.support.references import by_reference

_VARIANCE, _G, _RATIO = range(3)
_PASSES = 2


@by_reference
class GroupedArrays(NamedTuple):
    """The regression without its groups, and its `GroupedRows` with the means transposed.

    Attributes
    ----------
    plain : LinearArrays
        Its columns are those from which the slab is built.
    within_y : (row,) float
    means : (column + 1, group + 1) float
    sizes : (group,) float
    prior_precision, gram_weight : float
        The common intercept's, and the slab's.
    rounds : int
        How often σ, g and ρ are drawn for each draw that is kept.
    """

    plain: LinearArrays
    within_y: Floats
    means: Floats
    sizes: Floats
    prior_precision: float
    gram_weight: float
    rounds: int


def sample(regression: Regression, modes: Modes, run: Run) -> Iterator[Chains]:
    """Draw γ, β, σ, g and ρ."""
    groups, slab, count = regression.groups, regression.slab, regression.X.shape[1]
    assert groups is not None
    best = np.flatnonzero(regression.columns_of(modes.best))
    ratio = typical_ratio(regression, best)
    plain = make_arrays(replace(regression, slab=replace(slab, spike_sd=0.0)), len(best))
    if slab.spike_sd:
        precision = 1 / (1 / slab.ridge - slab.spike_sd**2)
        plain = plain._replace(spike_sd=slab.spike_sd, precision=precision)
    slab_rows = regression.X if slab.gram_weight else regression.X[:0]
    columns = np.r_[groups.rows_at(ratio)[:, :-1], slab_rows]
    rounds = int(np.clip(2e5 / ((len(best) + 4) * (count + 10) * len(columns)), 1, 4))
    within_y, means = groups.within[:, -1].copy(), np.ascontiguousarray(groups.means.T)
    priors = groups.prior_precision, float(slab.gram_weight)
    sampler = GibbsSampler(
        _advance,
        GroupedArrays(plain, within_y, means, groups.sizes, *priors, rounds),
        partial(_model_state, regression, columns, make_gram(regression.X)),
        partial(_first_parameters, regression.given_ratio(ratio), ratio),
        {"sigma": (), "g": (), "group_ratio": ()},
        modes.jumps,
    )
    return sampler.sample(modes, run, tune=100, draws=500 if count > 1000 else 1000)


def _model_state(regression: Regression, columns: Floats, prior: Gram, model: Flags) -> ModelState:
    slab, gram = regression.slab, make_gram(columns, constant=False)
    rank = regression.rows - 1 if slab.needs_full_rank else None
    space, starts = regression.space, regression.starts
    return make_model_state(model, space, starts, gram, slab, for_one_chain(prior), rank)


def _first_parameters(
    given: Regression, ratio: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """σ², the factor g on the slab's covariance, and ρ; and each coefficient's spike."""
    g = given.size * rng.lognormal() if given.slab.mixture else 1.0
    hyper = np.array([(given.offset + given.total) / given.dof, g, ratio * rng.lognormal(0, 0.5)])
    return hyper, np.zeros(given.X.shape[1])


@kernel
def _advance(
    arrays: GroupedArrays,
    jumps: Jumps,
    current: ModelState,
    parameters: tuple[Floats, Floats],
    trace: Trace,
    first: int,
    last: int,
    rng: np.random.Generator,
) -> None:
    (hyper, spikes), plain = parameters, arrays.plain
    y = np.empty(len(arrays.sizes) + 1 + len(arrays.within_y))
    scratch = np.empty(len(arrays.sizes) + 1)
    for draw in range(first, last):
        for _ in range(arrays.rounds):
            _take_parameters(arrays, current, hyper, spikes, y, scratch)
            if not current.status[0].started:
                start(current)
            evidence = known_variance(hyper[_VARIANCE])
            if plain.kind != UNSCALED and plain.noise_precision == 0:
                evidence = Evidence(UNKNOWN_VARIANCE, plain.dof / 2, plain.offset, 1.0, 0.0)
            for _ in range(_PASSES):
                update_model(current, evidence, jumps, draw < 0, next_tally(trace, draw), rng)
            beta, others = record(trace, draw, current)
            _draw_coefficients_and_noise(plain, current, hyper, spikes, beta, y, rng)
            if plain.kind == MIXED_G:
                hyper[_G] = _draw_g(plain, current, hyper, beta, rng)
            hyper[_RATIO] = _draw_ratio(arrays, hyper, beta, scratch, rng)
            others[0], others[1], others[2] = np.sqrt(hyper[_VARIANCE]), hyper[_G], hyper[_RATIO]


@nonallocating
def _take_parameters(
    arrays: GroupedArrays,
    current: ModelState,
    hyper: Floats,
    spikes: Floats,
    y: Floats,
    precisions: Floats,
) -> None:
    """Write the columns and the response `y` for σ², g and ρ, and sweep the model in again."""
    plain, gram, between = arrays.plain, current.posterior.gram, len(precisions)
    for group, size in enumerate(arrays.sizes):
        precisions[group] = size / (1 + hyper[_RATIO] ** 2 * size)
    precisions[-1] = arrays.prior_precision
    _write_between(arrays.means[-1], precisions, y)
    for row in range(len(arrays.within_y)):
        y[between + row] = arrays.within_y[row]
    current.prior.status[0].weight = weight = arrays.gram_weight / hyper[_G]
    for column in range(len(spikes)):
        values, root = gram.columns[column], np.sqrt(weight)
        _write_between(arrays.means[column], precisions, values)
        for row in range(len(values) - len(y)):
            values[len(y) + row] = root * plain.columns[column, row]
        for row in range(len(y) if plain.spike_sd else 0):
            y[row] -= spikes[column] * values[row]
    for column in range(len(spikes)):
        current.response[column] = dot(y, gram.columns[column])
    for column in range(len(plain.precision)):
        ridge = hyper[_VARIANCE] * plain.precision[column]
        current.posterior.ridge[column] = current.prior.ridge[column] = ridge
    current.status[0].total = dot(y, y)
    forget(gram)
    rebuild(current)


@nonallocating
def _write_between(means: Floats, precisions: Floats, values: Floats) -> None:
    centre = dot(precisions, means) / total(precisions)
    for group in range(len(means)):
        values[group] = np.sqrt(precisions[group]) * (means[group] - centre)


@kernel
def _draw_coefficients_and_noise(
    plain: LinearArrays,
    current: ModelState,
    hyper: Floats,
    spikes: Floats,
    beta: Floats,
    residual: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw σ² and β given the model. `residual` comes in as the response."""
    if plain.kind != UNSCALED:
        squares = plain.offset + max(current.posterior.status[0].residual, 0.0)
        hyper[_VARIANCE] = draw_variance(plain, plain.dof, squares, beta[:0], hyper[_VARIANCE], rng)
    draw_coefficients(current, 1.0, hyper[_VARIANCE], rng, beta)
    if plain.kind != UNSCALED:
        return
    gram, variance = current.posterior.gram, hyper[_VARIANCE]
    for column in current.posterior.members[: current.posterior.status[0].size]:
        _subtract(residual, beta[column], gram.columns[column])
    for column in range(len(beta) if plain.spike_sd else 0):
        # The whole coefficient is drawn given the others, and is then parted again.
        whole, inside = beta[column] + spikes[column], current.posterior.slot[column] >= 0
        prior = plain.spike_sd**2 + (1 / plain.precision[column] if inside else 0.0)
        pull = dot(residual, gram.columns[column]) + gram.diagonal[column] * whole
        spread = 1 / (gram.diagonal[column] / variance + 1 / prior)
        beta[column] = spread * pull / variance + np.sqrt(spread) * rng.standard_normal()
        _subtract(residual, beta[column] - whole, gram.columns[column])
        share = plain.spike_sd**2 / prior
        spikes[column] = share * beta[column]
        spikes[column] += plain.spike_sd * np.sqrt(1 - share) * rng.standard_normal()
    squares = plain.offset + dot(residual, residual)
    hyper[_VARIANCE] = draw_variance(plain, plain.dof, squares, beta[:0], variance, rng)


@nonallocating
def _subtract(residual: Floats, coefficient: float, column: Floats) -> None:
    for row in range(len(residual)):
        residual[row] -= coefficient * column[row]


@kernel
def _draw_g(
    plain: LinearArrays, current: ModelState, hyper: Floats, beta: Floats, rng: np.random.Generator
) -> float:
    """Draw g given β and σ²."""
    count, fitted = current.posterior.status[0].size, np.zeros(len(plain.y))
    if count == 0:
        return draw_prior_g(plain.mixture, rng)
    for column in current.posterior.members[:count]:
        _subtract(fitted, beta[column], plain.columns[column])
    given = (plain.mixture, count, dot(fitted, fitted) / hyper[_VARIANCE])
    return np.exp(slice_step(_g_log_density, given, np.log(hyper[_G]), 16.0, rng))


@nonallocating
def _g_log_density(log_g: float, given: tuple[GMixture, int, float]) -> float:
    prior, count, squares = given
    return g_log_prior(prior, log_g) - (count * log_g + squares * np.exp(-log_g)) / 2


@nonallocating
def _draw_ratio(
    arrays: GroupedArrays, hyper: Floats, beta: Floats, residual: Floats, rng: np.random.Generator
) -> float:
    """Draw ρ given β and σ², from what β leaves of the groups' means."""
    for group in range(len(residual)):
        residual[group] = arrays.means[-1, group]
    for column in range(len(beta)):
        if beta[column] != 0:
            _subtract(residual, beta[column], arrays.means[column])
    given = (arrays.sizes, arrays.prior_precision, residual, hyper[_VARIANCE])
    return np.exp(slice_step(_ratio_log_density, given, np.log(hyper[_RATIO]), 6.0, rng))


@nonallocating
def _ratio_log_density(log_ratio: float, given: tuple[Floats, float, Floats, float]) -> float:
    sizes, whole, residual, variance = given
    square, log_det = np.exp(2 * log_ratio), 0.0
    pull, squares = whole * residual[-1], whole * residual[-1] ** 2
    for group in range(len(sizes)):
        precision = sizes[group] / (1 + square * sizes[group])
        whole, log_det = whole + precision, log_det + log(precision)
        pull += precision * residual[group]
        squares += precision * residual[group] ** 2
    misfit = (squares - pull**2 / whole) / variance
    return log_ratio + (log_det - np.log(whole) - square - misfit) / 2
