"""Every model of an ordered probit, each integrated by importance sampling about its mode.

Laplace's approximation ranks the models, and points are shared out in proportion to it. They come
in mirrored pairs from a t distribution, which cancels the posterior's skew. Each model's sum is
divided by the same points' estimate of the approximation's known integral, which cancels most of
the remaining noise. If the error is still too large, the integration is repeated with more points.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.design.ordinal import OrdinalRegression
from bvs_pymc.exact.probit import ProbitDensity
from bvs_pymc.exact.sums import allowed_models
from bvs_pymc.outputs import LISTED_MODELS, Enumeration, ModelList, Variables
from bvs_pymc.work import Run, Tick, run_tasks

MOST_MODE_ENTRIES = 30_000_000
"""The number of models times that of parameters. It allows 20 free terms, or a small max_size."""

TARGET_ERROR = 0.002
"""For the bound on an inclusion probability's error, which is three standard errors."""

_PAIRS, _FEWEST_PAIRS, _LARGEST_BATCH = 4096, 8, 1024
_EFFECTIVE_POINTS = 4000
_MOST_EXTRA_WORK = 5e8
"""In rows times points. It caps a repeat at about twenty seconds of one core."""

_DEGREES = 6.0
_BLOCK_CELLS = 60_000


class Batch(NamedTuple):
    """Models to integrate together. A weighty model is split among several batches.

    Attributes
    ----------
    members : (model, term) bool
    modes : (model, parameter) float
    weight : (model,) float
        The share of the posterior, by Laplace's approximation, that these points stand for.
    pairs : (model,) int
    """

    members: Flags
    modes: Floats
    weight: Floats
    pairs: Ints


class Integral(NamedTuple):
    """Unnormalised sums over some points.

    Attributes
    ----------
    mass, variance : (model,) float
        The variance is that of the mass, as an estimate.
    first, second : float arrays
        The sums of β and of ββ'.
    points : (point, term + parameter) float
        A thinned sample of γ and θ, which has `weights`.
    """

    mass: Floats
    variance: Floats
    first: Floats
    second: Floats
    points: Floats
    weights: Floats


def estimated_seconds(regression: OrdinalRegression) -> float:
    """From sizes alone, on two cores."""
    space, rows, size = regression.space, len(regression.X), regression.X.shape[1] + regression.cuts
    models = sum(math.comb(len(space.free), held) for held in range(min(space.largest, 30) + 1))
    if models * size > MOST_MODE_ENTRIES:
        return np.inf
    point = rows * (25 + size / 10) + size**2
    model = 2 * _FEWEST_PAIRS * point + 6 * (rows * (90 + size + size**2 / 30) + 30 * size**2)
    return 1e-9 * (2 * _PAIRS * point + models * model)


def enumerate_ordinal(regression: OrdinalRegression, run: Run) -> Enumeration:
    """Integrate every model. The points are the same at every call."""
    density, models = ProbitDensity(regression), allowed_models(regression.space)
    count = min(len(models), max(2, len(models) * len(regression.X) // (8 * _BLOCK_CELLS)))
    tasks = [partial(_climb, density, part) for part in np.array_split(models, count)]
    modes, score = map(np.concatenate, zip(*run_tasks(tasks, "Finding modes", run), strict=True))
    score += regression.space.log_prior(models)
    laplace = np.exp(score - logsumexp(score))
    wanted = max(_EFFECTIVE_POINTS, run.draws or 0)
    probability, budget = laplace, float(max(_PAIRS, wanted))
    most = min(_MOST_EXTRA_WORK / len(regression.X) / 2, 100 * budget)
    while True:
        pairs = np.maximum(np.ceil(budget * probability), _FEWEST_PAIRS).astype(np.int64)
        owner, integral = _integrate(density, Batch(models, modes, laplace, pairs), budget, run)
        whole = integral.mass.sum()
        probability = np.bincount(owner, integral.mass) / whole
        inclusion = np.minimum(probability @ models, 1.0)
        variance = np.bincount(owner, integral.variance) / whole**2
        spread = (1 - inclusion) ** 2 * (variance @ models) + inclusion**2 * (variance @ ~models)
        error = 3 * float(np.sqrt(spread.max(initial=0)))
        effective = integral.weights.sum() ** 2 / (integral.weights**2).sum()
        shortfall = max((error / TARGET_ERROR) ** 2, wanted / effective)
        if shortfall <= 1 or budget >= most:
            break
        budget = min(1.5 * shortfall * budget, most)
    mean, best = integral.first / whole, np.argsort(-probability, kind="stable")[:LISTED_MODELS]
    free = regression.space.free
    return Enumeration(
        np.where(regression.space.forced, 1.0, inclusion),
        np.bincount(models[:, free].sum(axis=1), probability, len(free) + 1),
        mean,
        integral.second / whole - np.outer(mean, mean),
        ModelList(models[best], probability[best]),
        partial(_draw, integral.points, integral.weights, models.shape[1], density.columns),
        error,
    )


def _climb(density: ProbitDensity, models: Flags, tick: Tick) -> tuple[Floats, Floats]:
    """Each model's mode, and Laplace's approximation to its log evidence."""
    step, modes, scores = _block(density), [], []
    for first in range(0, len(models), step):
        active = density.active(models[first : first + step])
        modes.append(density.modes(active))
        scores.append(density.peaks(modes[-1], active).log_evidence)
        tick(len(active) / len(models))
    return np.concatenate(modes), np.concatenate(scores)


def _block(density: ProbitDensity) -> int:
    """The number of points whose arrays stay in the processor's cache."""
    return max(1, _BLOCK_CELLS // max(len(density.regression.X), len(density.mean) ** 2))


def _integrate(
    density: ProbitDensity, everything: Batch, budget: float, run: Run
) -> tuple[Ints, Integral]:
    """The sums over all batches, with the model to which each entry of their masses belongs."""
    pieces = -(-everything.pairs // _LARGEST_BATCH)
    owner = np.repeat(np.arange(len(pieces)), pieces)
    weight, pairs = (everything.weight / pieces)[owner], (everything.pairs // pieces)[owner]
    ends = np.flatnonzero(np.diff((np.cumsum(pairs) - pairs) // _LARGEST_BATCH)) + 1
    tasks = []
    for seed, part in enumerate(np.split(np.arange(len(owner)), ends)):
        models = owner[part]
        batch = Batch(
            everything.members[models], everything.modes[models], weight[part], pairs[part]
        )
        tasks.append(partial(_integrate_batch, density, batch, 1 / (8 * budget), seed))
    mass, variance, first, second, points, weights = zip(
        *run_tasks(tasks, "Integrating", run), strict=True
    )
    join, add = np.concatenate, np.add.reduce
    return owner, Integral(
        join(mass), join(variance), add(first), add(second), join(points), join(weights)
    )


def _integrate_batch(
    density: ProbitDensity, batch: Batch, least_weight: float, seed: int, tick: Tick
) -> Integral:
    """Points lighter than `least_weight` are kept at random, which bounds the memory."""
    rng, model = np.random.default_rng(seed), np.repeat(np.arange(len(batch.pairs)), batch.pairs)
    theta, ratio, control = _weigh_pairs(density, batch, model, rng, tick)
    paired, controls = ratio.mean(axis=0), np.bincount(model, control)
    correction = np.bincount(model, paired) / controls
    misses = np.bincount(model, (paired - correction[model] * control) ** 2)
    variance = misses * batch.pairs / (batch.pairs - 1) * (batch.weight / controls) ** 2
    weights = (ratio / 2 * (batch.weight / controls)[model]).ravel()
    theta = theta.reshape(len(weights), -1)
    beta, kept = theta[:, : density.columns], weights > least_weight * rng.random(len(weights))
    return Integral(
        batch.weight * correction,
        variance,
        weights @ beta,
        (beta.T * weights) @ beta,
        np.c_[batch.members[np.tile(model, 2)[kept]], theta[kept]],
        np.maximum(weights[kept], least_weight),
    )


def _weigh_pairs(
    density: ProbitDensity, batch: Batch, model: Ints, rng: np.random.Generator, tick: Tick
) -> tuple[Floats, Floats, Floats]:
    """Points as (side, pair, parameter); and the posterior and its approximation at each.

    Both are over the proposal's density, in units in which the approximation integrates to 1.
    """
    active, step = density.active(batch.members), _block(density)
    size = active.sum(axis=1)[model]
    standard = rng.standard_normal((len(model), active.shape[1])) * active[model]
    standard /= np.sqrt(rng.chisquare(_DEGREES, (len(model), 1)) / _DEGREES)
    squares, power = np.vecdot(standard, standard), (_DEGREES + size) / 2
    log_proposal = gammaln(power) - gammaln(_DEGREES / 2) - size / 2 * np.log(_DEGREES / 2)
    log_proposal -= power * np.log1p(squares / _DEGREES)
    offsets, height = np.empty_like(standard), np.empty(len(model))
    for first in range(0, len(active), step):
        peaks = density.peaks(batch.modes[first : first + step], active[first : first + step])
        for index, factor in enumerate(peaks.factor):
            own = slice(*np.searchsorted(model, [first + index, first + index + 1]))
            offsets[own], height[own] = standard[own] @ factor.T, peaks.log_height[index]
    theta = np.array([density.moved(batch.modes[model], side * offsets) for side in (1, -1)])
    log_density = np.empty(theta.shape[:2])
    for first in range(0, len(model), step):
        part = slice(first, first + step)
        log_density[:, part] = [density(side[part], active[model[part]]) for side in theta]
        tick(len(model[part]) / len(model))
    return theta, np.exp(log_density - height - log_proposal), np.exp(-squares / 2 - log_proposal)


def _draw(
    points: Floats, weights: Floats, terms: int, columns: int, count: int, rng: np.random.Generator
) -> Variables:
    """Draws as one chain, by systematic resampling."""
    order = rng.permutation(len(weights))  # or an even stride could pick one side of every pair
    reach = np.cumsum(weights[order])
    picks = np.searchsorted(reach, (np.arange(count) + rng.random()) / count * reach[-1])
    gamma, beta, cutpoints = np.split(points[None, order[picks]], [terms, terms + columns], axis=2)
    return {"gamma": gamma.astype(np.int8), "beta": beta, "cutpoints": cutpoints}
