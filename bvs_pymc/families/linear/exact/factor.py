"""Down the tree of models: what one term's being in or out does to a triangular factor.

A node holds the columns not yet decided, with the response last, as U'DU: the diagonal of its array
is D, and above that lies the unit triangle U. Letting the first column in drops its row, which
costs nothing. Leaving it out folds its row into the others by rotations without square roots
(Gentleman 1973). The last entry of D is then the residual sum of squares. It is only ever added to,
so it is as accurate as a QR fit of that one model.

Every array ends in a lane axis. Lanes are separate subtrees of the same shape, walked in step, so
each innermost loop is a vector operation.
"""

import numpy as np

from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.compiled import inlined, log, nonallocating
from bvs_pymc.support.dependence import DEPENDENT

DEAD = -1e300
"""The score of an impossible model. It is finite so that differences stay defined."""


@nonallocating
def penalise(
    source: Floats, target: Floats, column: int, penalty: Floats, value: Floats, scratch: Floats
) -> None:
    """Decide a column by adding a penalty on its coefficient, which is 0 to let it in.

    An infinite penalty fixes the coefficient at `value`, and a finite one is a narrow spike. The
    column's own row is left in `target`, as its regression on the later coefficients.
    """
    last, lanes = len(source) - 1, len(penalty)
    weight, cosine, sine, keep = scratch[-1], scratch[-2], scratch[-3], scratch[-4]
    for lane in range(lanes):
        pivot = source[column, column, lane]
        keep[lane] = pivot / (pivot + penalty[lane])
        weight[lane] = pivot / (1 + pivot / penalty[lane])
        target[column, column, lane] = pivot + penalty[lane]
    for later in range(column + 1, last + 1):
        fixed = 1.0 if later == last else 0.0
        for lane in range(lanes):
            entry, shift = source[column, later, lane], fixed * value[lane]
            scratch[later, lane] = entry - shift
            target[column, later, lane] = keep[lane] * entry + shift
    for row in range(column + 1, last):
        for lane in range(lanes):
            pivot, pull = source[row, row, lane], weight[lane] * scratch[row, lane]
            grown = pivot + pull * scratch[row, lane]
            inverse = 1 / grown
            target[row, row, lane] = grown
            cosine[lane], sine[lane] = pivot * inverse, pull * inverse
            weight[lane] *= pivot * inverse
        for later in range(row + 1, last + 1):
            for lane in range(lanes):
                entry, incoming = source[row, later, lane], scratch[later, lane]
                scratch[later, lane] = incoming - scratch[row, lane] * entry
                target[row, later, lane] = cosine[lane] * entry + sine[lane] * incoming
    for lane in range(lanes):
        growth = weight[lane] * scratch[last, lane] ** 2
        target[last, last, lane] = source[last, last, lane] + growth


@nonallocating
def reject_dependent(
    row: Floats, column: int, penalty: Floats, source: Floats, target: Floats, score: Floats
) -> None:
    """Kill the lanes in which letting a column in breaks the rule of `bvs_pymc.support.dependence`.

    Columns have unit length, and `row` is this one's row of the factor. `source` has a row for each
    forced column and each decided one: its slopes in the regressions of the undecided columns on
    those that are in, and last its variance inflation. They are brought up to date in `target`.
    """
    last = len(row) - 1
    own = len(source) - last + column
    for lane in range(len(score)):
        target[own, last, lane] = 0.0
        target[own, column, lane] = -1.0 if penalty[lane] == 0 else 0.0
    for earlier in range(own + 1):
        slopes = source[earlier] if earlier < own else target[own]
        for lane in range(len(score)):
            slope = slopes[column, lane] if penalty[lane] == 0 else 0.0
            inflation = slopes[last, lane] + slope * slope / row[column, lane]
            target[earlier, column, lane], target[earlier, last, lane] = slope, inflation
            score[lane] = score[lane] if DEPENDENT * inflation < 1 else DEAD
        for later in range(column + 1, last):
            for lane in range(len(score)):
                before = slopes[later, lane] if earlier < own else 0.0
                moved = target[earlier, column, lane] * row[later, lane]
                target[earlier, later, lane] = before - moved


@inlined
def add_determinant(pivot: Floats, prior_pivot: Floats, penalty: Floats, score: Floats) -> None:
    """Add a column's part in log(|prior precision| / |posterior precision|) / 2."""
    for lane in range(len(score)):
        ratio = (prior_pivot[lane] + penalty[lane]) / (pivot[lane] + penalty[lane])
        score[lane] += 0.5 * log(ratio if penalty[lane] < np.inf else 1.0)
