"""What a chain is given, and its continuous state."""

from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.families.glm.sampler.coordinates import Expansion
from bvs_pymc.families.glm.sampler.density import Data, Model, Priors, log_likelihood, prior_slope
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import kernel, nonallocating
from bvs_pymc.support.references import by_reference

STATUS = np.dtype(
    [
        ("size", "i8"),
        ("likelihood", "f8"),
        ("log_step", "f8"),
        ("log_pieces", "f8"),
        ("started", "?"),
    ],
    align=True,
)


@by_reference
class Target(NamedTuple):
    """The posterior, and its surrogate.

    Attributes
    ----------
    data, priors, expansion
    unknown : (entry,) int
        The scales that the model has.
    column_cost : float
        What a score charges for each column. It is 0 under a prior.
    """

    data: Data
    priors: Priors
    expansion: Expansion
    unknown: Ints
    column_cost: float


@by_reference
class Parameters(NamedTuple):
    """A chain's state besides its `ModelState`, which may hold a proposal.

    Attributes
    ----------
    columns : (column,) int
        The first ``size`` are those of the accepted model.
    beta : (column,) float
    intercepts : (1 + group,) float
    scales : (scale,) float
    log_widths : (scale, 2) float
        Those of the scales' proposals.
    work : (4, row) float
    status : (1,) record
        The number of columns in; the `log_likelihood`, or the score; and, as tuned, the leapfrog
        step and the number of pieces in which a pass is proposed.
    """

    columns: Ints
    beta: Floats
    intercepts: Floats
    scales: Floats
    log_widths: Floats
    work: Floats
    status: Any


@kernel
def point_of(state: Parameters, columns: Ints) -> Floats:
    """The state as a point of a model, whose columns may come in any order."""
    point = np.empty(len(columns) + len(state.intercepts))
    for i in range(len(point)):
        point[i] = (
            state.beta[columns[i]] if i < len(columns) else state.intercepts[i - len(columns)]
        )
    return point


@nonallocating
def accept(state: Parameters, columns: Ints, point: Floats, likelihood: float) -> None:
    """Make a point the state."""
    status = state.status[0]
    for member in range(status.size):
        state.beta[state.columns[member]] = 0.0
    status.size, status.likelihood = len(columns), likelihood
    for i in range(len(point)):
        if i < len(columns):
            state.columns[i], state.beta[columns[i]] = columns[i], point[i]
        else:
            state.intercepts[i - len(columns)] = point[i]


@nonallocating
def evaluate(
    target: Target, model: Model, point: Floats, scales: Floats, work: Floats, slope: Floats
) -> tuple[float, float]:
    """A point's `log_likelihood` and its prior's exponent, whose gradient goes into `slope`."""
    likelihood = log_likelihood(target.data, model.columns, point, scales, work)
    return likelihood, prior_slope(target.priors, model, point, 1.0, scales, slope)


@nonallocating
def add(vector: Floats, factor: float, other: Floats) -> None:
    """Add a multiple of one vector to another, in place."""
    for i in range(len(vector)):
        vector[i] += factor * other[i]


@kernel
def normals(count: int, rng: np.random.Generator) -> Floats:
    """A vector of standard normal draws."""
    result = np.empty(count)
    for i in range(count):
        result[i] = rng.standard_normal()
    return result


@nonallocating
def chance_of(log_ratio: float) -> float:
    """The probability of accepting a proposal. One whose density is NaN has none."""
    return np.exp(min(log_ratio, 0.0)) if log_ratio > -700 else 0.0
