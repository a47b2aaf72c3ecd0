"""The ordered probit's latent responses z and its cutpoints, given the model.

Given z, a cutpoint is held between the nearest z on either side, a gap that closes as 1/n while the
posterior narrows only as 1/√n. So no move here holds z still. Some carry z along with the
cutpoints, and the others integrate it out.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.slice import slice_step
from bvs_pymc.families.ordinal.interval import FAR, total_log_interval, truncate
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import copy, dot, kernel, nonallocating, total
from bvs_pymc.support.references import by_reference

_LONGEST_STEP = 4.0


@by_reference
class Probit(NamedTuple):
    """The data and priors for compiled code, with the rows sorted by level.

    Attributes
    ----------
    columns : (column, row + 1) float
        X transposed, less `centre`. The last row is the cutpoints' prior on a common shift.
    centre, precision : (column,) float
        The precision is the slab's.
    bounds : (level + 1,) int
        Level j has the rows from bounds[j] to bounds[j + 1].
    cutpoint_mean, cutpoint_precision : float
    """

    columns: Floats
    centre: Floats
    precision: Floats
    bounds: Ints
    cutpoint_mean: float
    cutpoint_precision: float


@by_reference
class Latent(NamedTuple):
    """A chain's continuous state.

    Attributes
    ----------
    beta : (column,) float
    cutpoints : (cut,) float
    eta, noise : (row,) float
        Xβ, and z - Xβ.
    lower, upper, scratch, trial : (row,) float
        Working space.
    """

    beta: Floats
    cutpoints: Floats
    eta: Floats
    noise: Floats
    lower: Floats
    upper: Floats
    scratch: Floats
    trial: Floats


@nonallocating
def _set_intervals(probit: Probit, state: Latent, eta: Floats, cutpoints: Floats) -> None:
    """The interval in which each row's noise must lie."""
    for level in range(len(cutpoints) + 1):
        low = cutpoints[level - 1] if level > 0 else -FAR
        high = cutpoints[level] if level < len(cutpoints) else FAR
        for row in range(np.uint64(probit.bounds[level]), np.uint64(probit.bounds[level + 1])):
            state.lower[row], state.upper[row] = low - eta[row], high - eta[row]


@nonallocating
def draw_noise(probit: Probit, state: Latent, rng: np.random.Generator) -> None:
    """Draw each z from within its level."""
    _set_intervals(probit, state, state.eta, state.cutpoints)
    for row in range(len(state.noise)):
        state.noise[row] = rng.random()
    truncate(state.lower, state.upper, state.noise)


@kernel
def stretch_levels(probit: Probit, state: Latent, rng: np.random.Generator) -> None:
    """Draw the width of each inner level, while every z keeps its relative place in its level.

    z is then linear in the cutpoints, so a few sums over the rows serve every draw. It must follow
    `draw_noise`, whose intervals it reads.
    """
    cutpoints, bounds, places = state.cutpoints, probit.bounds, state.scratch
    for row in range(len(places)):
        places[row] = (state.noise[row] - state.lower[row]) / (state.upper[row] - state.lower[row])
    places[: bounds[1]], places[bounds[-2] :] = 1.0, 0.0  # an outer level follows its one cutpoint
    slope, diagonal, beside = _misfit_by_cutpoints(probit, state, places)
    moved, direction = np.zeros(len(slope)), np.zeros(len(slope))
    bend = np.zeros(len(slope))
    for level in range(1, len(cutpoints)):
        # The side with fewer rows gives way more, which keeps the mean of z nearly still.
        share_below = (bounds[level] + bounds[level + 1]) / (2 * bounds[-1])
        width = cutpoints[level] - cutpoints[level - 1]
        direction[1 : level + 1] = width * (share_below - 1)
        direction[level + 1 : -1] = width * share_below
        for edge in range(1, len(slope) - 1):
            bend[edge] = diagonal[edge] * direction[edge] + beside[edge] * direction[edge + 1]
            bend[edge] += beside[edge - 1] * direction[edge - 1]
        count = bounds[level + 1] - bounds[level] + 1
        growth = _draw_growth(count, dot(direction, slope), dot(direction, bend), rng)
        for edge in range(len(slope)):
            moved[edge] += growth * direction[edge]
            slope[edge] += growth * bend[edge]
    for level in range(len(cutpoints) + 1):
        low, rise = moved[level], moved[level + 1] - moved[level]
        for row in range(np.uint64(bounds[level]), np.uint64(bounds[level + 1])):
            state.noise[row] += low + rise * places[row]
    for cut in range(len(cutpoints)):
        cutpoints[cut] += moved[cut + 1]


@kernel
def _misfit_by_cutpoints(
    probit: Probit, state: Latent, places: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradient and the tridiagonal Hessian of -log density, with a spare entry at each end."""
    edges = len(state.cutpoints) + 2
    slope, diagonal, beside = np.zeros(edges), np.zeros(edges), np.zeros(edges)
    for level in range(edges - 1):
        first, last = probit.bounds[level], probit.bounds[level + 1]
        place, noise = places[first:last], state.noise[first:last]
        placed, squares, pull = total(place), dot(place, place), dot(place, noise)
        slope[level] += total(noise) - pull
        slope[level + 1] += pull
        diagonal[level] += len(place) - 2 * placed + squares
        diagonal[level + 1] += squares
        beside[level] = placed - squares
    for cut in range(edges - 2):
        slope[cut + 1] += probit.cutpoint_precision * (state.cutpoints[cut] - probit.cutpoint_mean)
        diagonal[cut + 1] += probit.cutpoint_precision
    return slope, diagonal, beside


@nonallocating
def rescale(probit: Probit, state: Latent, size: int, rng: np.random.Generator) -> None:
    """Draw a common factor for z, the cutpoints and the `size` coefficients that are in."""
    cutpoints = state.cutpoints
    squares = dot(state.noise, state.noise) + _slab_misfit(probit, state.beta)
    squares += probit.cutpoint_precision * dot(cutpoints, cutpoints)
    pull = probit.cutpoint_precision * probit.cutpoint_mean * total(cutpoints)
    count = len(state.noise) + len(cutpoints) + size
    factor = 1 + _draw_growth(count, squares - pull, squares, rng)
    for values in (state.beta, cutpoints, state.eta, state.noise):
        for index in range(len(values)):
            values[index] *= factor


@nonallocating
def _draw_growth(count: int, slope: float, curvature: float, rng: np.random.Generator) -> float:
    """Draw g, for a factor 1 + g on `count` variables that costs slope g + curvature g²/2."""
    given = (count, slope, curvature)
    return np.expm1(slice_step(_growth_log_density, given, 0.0, 10 / np.sqrt(count), rng))


@nonallocating
def _growth_log_density(log_factor: float, given: tuple[int, float, float]) -> float:
    count, slope, curvature = given
    growth = np.expm1(log_factor)
    return count * log_factor - growth * (slope + curvature * growth / 2)


@kernel
def move_without_latent(
    probit: Probit, state: Latent, members: Ints, rng: np.random.Generator
) -> None:
    """Metropolis moves with z integrated out: of the scale, a cutpoint, and a coefficient.

    Where a predictor separates the levels, or a level is nearly empty, the data leave free what any
    one z pins down. The steps are therefore of every length. `members` are the columns that are in.
    """
    rows, cuts = len(state.eta), len(state.cutpoints)
    current = _log_density(probit, state, state.beta, state.cutpoints, state.eta)
    for move in range(3 if len(members) else 2):
        step = _LONGEST_STEP * rng.standard_normal() / np.sqrt(rows) ** rng.random()
        beta, cutpoints, eta = state.beta.copy(), state.cutpoints.copy(), state.trial
        factor, log_jacobian = 1.0, 0.0
        if move == 0:
            factor, log_jacobian = np.exp(step / 4), step / 4 * (cuts + len(members))
            beta *= factor
            cutpoints *= factor
        for row in range(rows):
            eta[row] = factor * state.eta[row]
        if move == 1:
            cutpoints[int(rng.random() * cuts)] += step
        elif move == 2:
            column = members[int(rng.random() * len(members))]
            _tilt(probit, column, int(rng.random() * rows), step / 2, beta, cutpoints, eta)
        proposed = _log_density(probit, state, beta, cutpoints, eta)
        if proposed + log_jacobian - current > -rng.standard_exponential():
            current = proposed
            copy(beta, state.beta)
            copy(cutpoints, state.cutpoints)
            copy(eta, state.eta)


@nonallocating
def _tilt(
    probit: Probit,
    column: int,
    pivot: int,
    step: float,
    beta: Floats,
    cutpoints: Floats,
    eta: Floats,
) -> None:
    """Move a coefficient, and the cutpoints too, so that rows like the pivot are unaffected."""
    values, centre = probit.columns[column], probit.centre[column]
    step /= np.sqrt(dot(values, values) / len(eta))
    beta[column] += step
    for cut in range(len(cutpoints)):
        cutpoints[cut] += step * (values[pivot] + centre)
    for row in range(len(eta)):
        eta[row] += step * (values[row] + centre)


@nonallocating
def _log_density(
    probit: Probit, state: Latent, beta: Floats, cutpoints: Floats, eta: Floats
) -> float:
    """The log posterior within one model, with z integrated out."""
    misfit = _slab_misfit(probit, beta)
    for cut in range(len(cutpoints)):
        if cut > 0 and cutpoints[cut] <= cutpoints[cut - 1]:
            return -np.inf
        misfit += probit.cutpoint_precision * (cutpoints[cut] - probit.cutpoint_mean) ** 2
    _set_intervals(probit, state, eta, cutpoints)
    return total_log_interval(state.lower, state.upper, state.scratch) - misfit / 2


@nonallocating
def _slab_misfit(probit: Probit, beta: Floats) -> float:
    misfit = 0.0
    for column in range(len(beta)):
        misfit += probit.precision[column] * beta[column] ** 2
    return misfit
