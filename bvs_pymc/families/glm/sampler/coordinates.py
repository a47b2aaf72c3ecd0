"""Coordinates in which a model's posterior is nearly N(0, I), from the surrogate regression.

With LL' the surrogate's precision of β, those of the coefficients are L'β. The level and the
effects are measured from where β leads one to expect them, so they follow whenever it moves.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.gram import Gram, gram_entry
from bvs_pymc.families.glm.regression import DISPERSION
from bvs_pymc.families.glm.sampler.density import Model, Priors, prior_precisions
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import dot, kernel, nonallocating
from bvs_pymc.support.matrices import cholesky, solve_lower, solve_upper
from bvs_pymc.support.references import by_reference


@by_reference
class Expansion(NamedTuple):
    """A `Surrogate` for compiled code.

    Attributes
    ----------
    scales : (scale,) float
        Those at which it was made.
    shift, ridge, mean : (column,) float
        The inner products with the working response, and the slab's ridge and mean.
    gram_weight : float
        The slab's.
    level_slope : (column,) float
        How far the level falls as each coefficient rises.
    departures : (column + 1, group) float
        The groups' means, less the level. The last line is the working response's.
    information, between : (group,) float
        As in `WorkingRegression`. With no varying intercepts, these have no entries.
    whole_information : float
        The sum of all the rows' weights.
    """

    scales: Floats
    shift: Floats
    ridge: Floats
    mean: Floats
    gram_weight: float
    level_slope: Floats
    departures: Floats
    information: Floats
    between: Floats
    whole_information: float


class Frame(NamedTuple):
    """The coordinates of one model, at given scales.

    Attributes
    ----------
    model : Model
    root : (member, member) float
        L.
    centre : (member,) float
        The surrogate's mean of L'β.
    sds : (1 + group,) float
        That of the level, and those of the effects given it.
    shrinkage : (group,) float
    """

    model: Model
    root: Floats
    centre: Floats
    sds: Floats
    shrinkage: Floats


@nonallocating
def likelihood_weight(expansion: Expansion, priors: Priors, scales: Floats) -> float:
    """The factor on the surrogate's precision, now that σ has moved."""
    return np.exp(2 * priors.noise * (expansion.scales[DISPERSION] - scales[DISPERSION]))


@kernel
def make_frame(
    expansion: Expansion, priors: Priors, grams: tuple[Gram, Gram], columns: Ints, scales: Floats
) -> Frame:
    """The frame for some columns, in the given order.

    `grams` are those of the surrogate, which includes the slab's, and of the slab's columns.
    """
    size, count = len(columns), len(expansion.information)
    weight = likelihood_weight(expansion, priors, scales)
    slab, level, effect = prior_precisions(priors, scales)
    sds, shrinkage, change = np.empty(1 + count), np.empty(count), np.empty(count)
    level += 0.0 if count else weight * expansion.whole_information
    for group in range(count):
        information = weight * expansion.information[group]
        sds[1 + group] = 1 / np.sqrt(information + effect)
        shrinkage[group] = information / (information + effect)
        level += shrinkage[group] * effect
        change[group] = shrinkage[group] * effect - weight * expansion.between[group]
    sds[0] = 1 / np.sqrt(level)

    omega, precision = np.empty((size, size)), np.empty((size, size))
    mean, pull, weighted = np.empty(size), np.empty(size), np.empty(count)
    for i in range(size):
        column = columns[i]
        for group in range(count):  # At another τ, the groups' means count for more or less.
            weighted[group] = change[group] * expansion.departures[column, group]
        mean[i] = expansion.mean[column]
        pull[i] = weight * expansion.shift[column] + dot(weighted, expansion.departures[-1])
        for j in range(i + 1):
            prior = expansion.gram_weight
            prior *= gram_entry(grams[1], column, columns[j]) if prior else 0.0
            data = weight * (gram_entry(grams[0], column, columns[j]) - prior)
            data += dot(weighted, expansion.departures[columns[j]])
            omega[i, j] = omega[j, i] = prior + (expansion.ridge[column] if i == j else 0.0)
            precision[i, j] = data + slab * omega[i, j]
    for i in range(size):
        pull[i] += slab * dot(omega[i], mean)
    root = cholesky(precision)
    return Frame(Model(columns, omega, mean), root, solve_lower(root, pull), sds, shrinkage)


@kernel
def displacement(expansion: Expansion, frame: Frame, step: Floats) -> Floats:
    """The change in a point that a step in the coordinates makes."""
    size, change = len(frame.centre), np.empty(len(step))
    beta, own = solve_upper(frame.root, step[:size]), frame.sds[0] * step[size]
    change[size], effects = own, change[size + 1 :]
    for group in range(len(effects)):
        effects[group] = (
            frame.sds[1 + group] * step[size + 1 + group] - frame.shrinkage[group] * own
        )
    for member in range(size):
        column, change[member] = frame.model.columns[member], beta[member]
        change[size] -= expansion.level_slope[column] * beta[member]
        for group in range(len(effects)):
            effects[group] -= (
                frame.shrinkage[group] * expansion.departures[column, group] * beta[member]
            )
    return change


@kernel
def slope_in_coordinates(expansion: Expansion, frame: Frame, slope: Floats) -> Floats:
    """From a gradient by the point, that by the coordinates: the transpose of `displacement`."""
    size, count = len(frame.centre), len(frame.shrinkage)
    result, followed, by_level = np.empty(len(slope)), np.empty(count), slope[size]
    for group in range(count):
        followed[group] = frame.shrinkage[group] * slope[size + 1 + group]
        result[size + 1 + group] = frame.sds[1 + group] * slope[size + 1 + group]
        by_level -= followed[group]
    result[size] = frame.sds[0] * by_level
    for member in range(size):
        column = frame.model.columns[member]
        result[member] = slope[member] - expansion.level_slope[column] * slope[size]
        result[member] -= dot(expansion.departures[column], followed)
    solved = solve_lower(frame.root, result[:size])
    for member in range(size):
        result[member] = solved[member]
    return result
