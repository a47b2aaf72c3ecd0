"""The posterior's log density within one model, and its gradient.

A point holds the coefficients of the model's columns, then the level, then any group effects.
"""

import math
from typing import NamedTuple

import numpy as np

from bvs_pymc.families.glm.likelihoods import LEAST_NU, NU_RATE
from bvs_pymc.families.glm.regression import DISPERSION, SPREAD, TAIL, WIDTH, NoisePrior
from bvs_pymc.priors.resolved import GMixture
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import dot, exp, inlined, log, nonallocating, total
from bvs_pymc.support.references import by_reference

BINOMIAL, POISSON, NEGATIVE_BINOMIAL, STUDENT_T = range(4)
ETA, SLOPE, CURVATURE, TERMS = range(4)
"""The lines of the array in which a chain works, each with a value for every row."""


@by_reference
class Data(NamedTuple):
    """A `GLMRegression`'s rows.

    Attributes
    ----------
    family : int
    columns : (column, row) float
    y, weights, offset : (row,) float
        A binomial's response is its share of successes, and its weights include the trials.
    groups : (row,) int
        It is empty if there are none.
    distinct, distinct_weights : (value,) float
        See `GLMRegression.distinct_responses`.
    """

    family: int
    columns: Floats
    y: Floats
    weights: Floats
    offset: Floats
    groups: Ints
    distinct: Floats
    distinct_weights: Floats


@by_reference
class Priors(NamedTuple):
    """A `GLMRegression`'s priors.

    Attributes
    ----------
    slab_weight : float
        The factor on the swept matrix's slab, at scales of 0. It is 0 for a score.
    slab_noise, noise : float
        The power of σ in the slab's sd, and in the sds of the intercepts: 1 or 0.
    """

    slab_weight: float
    slab_noise: float
    noise: float
    level_precision: float
    noise_prior: NoisePrior
    mixture: GMixture


class Model(NamedTuple):
    """Some columns, with the slab's precision and mean for them."""

    columns: Ints
    omega: Floats
    mean: Floats


@nonallocating
def predict(data: Data, columns: Ints, point: Floats, eta: Floats) -> None:
    """Write the linear predictor, without the offset."""
    size = len(columns)
    level, effects = point[size], point[size + 1 :]
    for row in range(len(eta)):
        eta[row] = level
    for row in range(len(data.groups)):
        eta[row] += effects[data.groups[row]]
    for member in range(size):
        coefficient, values = point[member], data.columns[columns[member]]
        for row in range(len(eta)):
            eta[row] += coefficient * values[row]


@inlined
def _log1p(x: float) -> float:
    """log(1 + x) for x ≥ 0. The second term restores what rounding the sum lost."""
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


@nonallocating
def log_likelihood(data: Data, columns: Ints, point: Floats, scales: Floats, work: Floats) -> float:
    """That of a point, without `log_constant`. It leaves each row's derivatives in `work`."""
    eta, slope, curvature, terms = work[ETA], work[SLOPE], work[CURVATURE], work[TERMS]
    y, weights, offset = data.y, data.weights, data.offset
    predict(data, columns, point, eta)
    if data.family == BINOMIAL:
        for row in range(len(y)):
            x, weight = eta[row] + offset[row], weights[row]
            lesser = exp(-abs(x))
            greater = 1 / (1 + lesser)
            terms[row] = weight * (y[row] * x - max(x, 0.0) - _log1p(lesser))
            slope[row] = weight * (y[row] - (greater if x > 0 else lesser * greater))
            curvature[row] = weight * lesser * greater * greater
    elif data.family == STUDENT_T:
        nu = LEAST_NU + np.exp(scales[TAIL])
        precision = np.exp(-2 * scales[DISPERSION]) / nu
        for row in range(len(y)):
            residual, weight = y[row] - eta[row] - offset[row], weights[row] * (nu + 1)
            ratio = residual * residual * precision
            pull = weight * precision / (1 + ratio)
            terms[row], slope[row] = -weight / 2 * _log1p(ratio), pull * residual
            curvature[row] = pull * (nu + 1) / (nu + 3)  # The true one may be negative.
    elif data.family == POISSON:
        for row in range(len(y)):
            x, weight = eta[row] + offset[row], weights[row]
            mean = exp(x)
            terms[row] = weight * (y[row] * x - mean)
            slope[row], curvature[row] = weight * (y[row] - mean), weight * mean
    else:
        alpha = np.exp(-2 * scales[DISPERSION])
        inverse = 1 / alpha
        for row in range(len(y)):
            x, weight = min(eta[row] + offset[row], 300.0), weights[row]
            mean = exp(x)
            share = 1 / (1 + mean * inverse)
            terms[row] = weight * (y[row] * x - (y[row] + alpha) * _log1p(mean * inverse))
            slope[row] = weight * (y[row] - mean) * share
            curvature[row] = weight * (1 + y[row] * inverse) * mean * share * share
    return total(terms)


@nonallocating
def log_constant(data: Data, scales: Floats) -> float:
    """The part of the log likelihood that depends on the dispersions alone."""
    if data.family == STUDENT_T:
        rise = _log_rise((LEAST_NU + np.exp(scales[TAIL])) / 2, 0.5)
        return data.distinct_weights[0] * (rise - scales[DISPERSION])
    result, alpha = 0.0, np.exp(-2 * scales[DISPERSION])
    for value in range(len(data.distinct) if data.family == NEGATIVE_BINOMIAL else 0):
        result += data.distinct_weights[value] * _log_rise(alpha, data.distinct[value])
    return result


@nonallocating
def _log_rise(start: float, steps: float) -> float:
    """log(Γ(start + steps) / Γ(start) / start^steps), by Stirling's series for a large start."""
    end = start + steps
    if start > 1e3:
        return (end - 0.5) * np.log1p(steps / start) - steps - steps / start / end / 12
    return math.lgamma(end) - math.lgamma(start) - steps * np.log(start)


@nonallocating
def prior_precisions(priors: Priors, scales: Floats) -> tuple[float, float, float]:
    """The factor on the slab's precision, and the precisions of the level and of each effect."""
    log_noise = scales[DISPERSION]
    return (
        priors.slab_weight * np.exp(-2 * (scales[WIDTH] + priors.slab_noise * log_noise)),
        priors.level_precision * np.exp(-2 * priors.noise * log_noise),
        np.exp(-2 * (scales[SPREAD] + priors.noise * log_noise)),
    )


@nonallocating
def prior_slope(
    priors: Priors, model: Model, point: Floats, origin: float, scales: Floats, slope: Floats
) -> float:
    """Write the gradient of the normal priors' exponent at a point, and return that exponent.

    The slab's mean is multiplied by `origin`. With 0, this applies the precision to a direction.
    """
    size, (slab, level, effect) = len(model.columns), prior_precisions(priors, scales)
    exponent = 0.0
    for i in range(len(point)):
        away = point[i]
        if i < size:
            away -= origin * model.mean[i]
            pull = dot(model.omega[i], point[:size]) - origin * dot(model.omega[i], model.mean)
            slope[i] = -slab * pull
        else:
            slope[i] = -(level if i == size else effect) * away
        exponent += slope[i] * away / 2
    return exponent


@nonallocating
def add_likelihood_slope(data: Data, columns: Ints, work: Floats, slope: Floats) -> None:
    """Add the gradient at the point of the last `log_likelihood`."""
    size, by_row = len(columns), work[SLOPE]
    for member in range(size):
        slope[member] += dot(data.columns[columns[member]], by_row)
    slope[size] += total(by_row)
    for row in range(len(data.groups)):
        slope[size + 1 + data.groups[row]] += by_row[row]


@nonallocating
def log_scale_prior(family: int, priors: Priors, size: int, groups: int, scales: Floats) -> float:
    """The scales' own prior, with the normalisers of `size` coefficients and of the intercepts."""
    dispersion, tail, spread = scales[DISPERSION], scales[TAIL], scales[SPREAD]
    slab, level, effect = prior_precisions(priors, scales)
    density = (size * np.log(slab) + groups * np.log(effect)) / 2
    if level > 0:
        density += np.log(level) / 2
    if family == STUDENT_T:
        noise, variance, nu = priors.noise_prior, np.exp(2 * dispersion), LEAST_NU + np.exp(tail)
        density -= (
            noise.dof * dispersion + (noise.squares / variance + noise.precision * variance) / 2
        )
        density += np.log(nu) - NU_RATE * nu + tail
    else:
        density += dispersion - np.exp(dispersion)
    mixture, g = priors.mixture, np.exp(2 * scales[WIDTH])
    density += (1 - mixture.power) * 2 * scales[WIDTH] - mixture.rate / g
    return density - mixture.tail * np.log1p(g / mixture.scale) + spread - np.exp(2 * spread) / 2
