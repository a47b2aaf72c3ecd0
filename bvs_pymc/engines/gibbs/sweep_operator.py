"""The sweep operator on H = weight X'X + diag(ridge), keeping only the rows that are swept.

With γ the columns in the model, V = H_γγ⁻¹ and h the response's inner products:

=========  ======================  ===========================
           for a column j in γ     for any other column j
=========  ======================  ===========================
swept[i]   -V_ij                   (V H_γj)_i
pivot      -V_jj                   H_jj - H_jγ V H_γj
cross      (V h_γ)_j               h_j - H_jγ V h_γ
=========  ======================  ===========================

Either way, flipping j takes cross²/pivot from the residual, and multiplies |H_γγ| by |pivot|. So a
flip's odds cost O(1), and making it costs O(kp) (Goodnight 1979).
"""

from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.engines.gibbs.gram import Gram, gram_entry, gram_row, padded
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import inlined, log, nonallocating
from bvs_pymc.support.dependence import DEPENDENT
from bvs_pymc.support.references import by_reference

NO_COLUMN = -1

LEAST_PIVOT = 1e-15
"""A pivot below this share of its diagonal entry is rounding error."""

_STATUS = np.dtype(
    [("size", "i8"), *((name, "f8") for name in ("weight", "residual", "log_det", "drift"))],
    align=True,
)


@by_reference
class SweptMatrix(NamedTuple):
    """The swept matrix.

    Attributes
    ----------
    gram : Gram
    ridge, pivot, cross, scratch : (padded column,) float
    swept : (slot, padded column) float
    members : (slot,) int
        The column in each slot.
    slot : (padded column,) int
        Each column's slot, or -1.
    status : (1,) record
        The number of columns in, the weight, the residual sum of squares, log |H_γγ|, and the
        rounding error so far, in units of machine precision.
    """

    gram: Gram
    ridge: Floats
    pivot: Floats
    cross: Floats
    scratch: Floats
    swept: Floats
    members: Ints
    slot: Ints
    status: Any


def make_swept_matrix(gram: Gram, weight: float, ridge: Floats, capacity: int) -> SweptMatrix:
    """Room for `capacity` columns. Call `clear` before use."""
    width = len(gram.diagonal)
    status = np.zeros(1, _STATUS)
    status["weight"] = weight
    pivot, cross, scratch = np.zeros((3, width))
    swept, members = np.zeros((capacity, width)), np.zeros(capacity, np.int64)
    return SweptMatrix(
        gram, padded(ridge, 1.0), pivot, cross, scratch, swept, members, np.full(width, -1), status
    )


@inlined
def diagonal_entry(matrix: SweptMatrix, column: int) -> float:
    """H_jj."""
    return matrix.status[0].weight * matrix.gram.diagonal[column] + matrix.ridge[column]


@nonallocating
def clear(matrix: SweptMatrix) -> None:
    """Go to the empty model. `cross` and the residual mean nothing until `set_response`."""
    for column in range(len(matrix.pivot)):
        matrix.pivot[column], matrix.slot[column] = diagonal_entry(matrix, column), -1
    status = matrix.status[0]
    status.size, status.log_det, status.drift = 0, 0.0, 0.0


@nonallocating
def flip_column(matrix: SweptMatrix, column: int) -> None:
    """`flip_column_inline`, for callers to which a smaller body matters more than speed."""
    flip_column_inline(matrix, column)


@inlined
def flip_column_inline(matrix: SweptMatrix, column: int) -> None:
    """Sweep a column into the model, or out of it."""
    status, swept, row = matrix.status[0], matrix.swept, matrix.scratch
    entering = matrix.slot[column] < 0
    pivot, cross = matrix.pivot[column], matrix.cross[column]
    if entering:
        _unswept_row(matrix, column, row)
    else:
        _take_row(matrix, column, row)
    inverse = 1 / pivot
    sign = 1.0 if entering else -1.0
    for slot in range(status.size):
        factor = row[matrix.members[slot]] * inverse
        for other in range(len(row)):
            swept[slot, other] -= factor * row[other]
        swept[slot, column] = sign * factor
    for other in range(len(row)):
        scaled = row[other] * inverse
        matrix.pivot[other] -= scaled * row[other]
        matrix.cross[other] -= scaled * cross
    matrix.pivot[column], matrix.cross[column] = -inverse, sign * cross * inverse
    if entering:
        slot = status.size
        for other in range(len(row)):
            swept[slot, other] = row[other] * inverse
        swept[slot, column] = -inverse
        matrix.members[slot], matrix.slot[column] = column, slot
        status.size += 1
    else:  # the error of a near-dependent column shows only once it has left
        status.drift -= diagonal_entry(matrix, column) * pivot
    status.residual -= cross * cross * inverse
    status.log_det += log(abs(pivot))


@inlined
def _unswept_row(matrix: SweptMatrix, column: int, row: Floats) -> None:
    status = matrix.status[0]
    if status.weight == 0:
        row[:] = 0.0
        return
    raw, weight = gram_row(matrix.gram, column, matrix.slot), status.weight
    for other in range(len(row)):
        row[other] = weight * raw[other]
    for slot in range(status.size):
        factor = weight * raw[matrix.members[slot]]
        for other in range(len(row)):
            row[other] -= factor * matrix.swept[slot, other]
    for slot in range(status.size):
        row[matrix.members[slot]] = matrix.swept[slot, column]


@inlined
def _take_row(matrix: SweptMatrix, column: int, row: Floats) -> None:
    """Move a column's row out, and the last row into its slot."""
    status, slot = matrix.status[0], matrix.slot[column]
    status.size -= 1
    last = matrix.swept[status.size]
    for other in range(len(row)):
        row[other] = matrix.swept[slot, other]
    if slot != status.size:
        for other in range(len(row)):
            matrix.swept[slot, other] = last[other]
    matrix.members[slot] = matrix.members[status.size]
    matrix.slot[matrix.members[slot]] = slot
    matrix.slot[column] = -1


@nonallocating
def set_response(matrix: SweptMatrix, response: Floats, total: float) -> None:
    """Take a new response, given as h and its own sum of squares, in O(kp)."""
    status, cross = matrix.status[0], matrix.cross
    for column in range(len(cross)):
        cross[column] = 0.0
    for slot in range(status.size):
        factor = response[matrix.members[slot]]
        for column in range(len(cross)):
            cross[column] -= factor * matrix.swept[slot, column]
    for column in range(len(cross)):
        if matrix.slot[column] < 0:
            cross[column] += response[column]
        else:
            total -= cross[column] * response[column]
    status.residual = total


@inlined
def safe_share(matrix: SweptMatrix) -> float:
    """A column whose pivot is above this share of its diagonal entry can surely enter.

    Entering multiplies no variance inflation by more than the inverse of that share.
    """
    inflation = 1.0
    for column in matrix.members[: matrix.status[0].size]:
        inflation = max(inflation, -matrix.pivot[column] * diagonal_entry(matrix, column))
    return DEPENDENT * inflation


@nonallocating
def stays_independent(matrix: SweptMatrix, column: int, leaving: int) -> bool:
    """The rule of `support.dependence`, if a column entered in place of another, or of none."""
    row = matrix.swept[matrix.slot[leaving]] if leaving >= 0 else matrix.pivot
    inverse = 1 / matrix.pivot[leaving] if leaving >= 0 else 0.0
    pivot = matrix.pivot[column] - row[column] ** 2 * inverse
    independent = pivot > DEPENDENT * diagonal_entry(matrix, column)
    for slot in range(matrix.status[0].size):
        member = matrix.members[slot]
        slope = matrix.swept[slot, column] - row[member] * row[column] * inverse
        variance = row[member] ** 2 * inverse - matrix.pivot[member] + slope**2 / pivot
        independent &= (
            member == leaving or DEPENDENT * variance * diagonal_entry(matrix, member) < 1
        )
    return independent


@nonallocating
def flip_effect(
    matrix: SweptMatrix, first: int, last: int, block: Floats
) -> tuple[float, float, float]:
    """What flipping a range of columns, all in or all out, would do, without doing it.

    Returns
    -------
    The change in the residual; that in log |H_γγ|; and the product of the entering pivots, each as
    a share of its diagonal entry, which is 0 if one is only rounding error.
    """
    count, status, entering = last - first, matrix.status[0], matrix.slot[first] < 0
    for i in range(count):
        column = first + i
        block[i, i], block[i, count] = matrix.pivot[column], matrix.cross[column]
        for j in range(i + 1, count):
            if not entering:
                block[i, j] = matrix.swept[matrix.slot[column], first + j]
                continue
            entry = gram_entry(matrix.gram, column, first + j)
            for slot in range(status.size):
                shared = gram_entry(matrix.gram, matrix.members[slot], column)
                entry -= shared * matrix.swept[slot, first + j]
            block[i, j] = status.weight * entry
    change, log_det, shares = 0.0, 0.0, 1.0
    for i in range(count):
        pivot = block[i, i]
        share = pivot / diagonal_entry(matrix, first + i) if entering else 1.0
        if not share > LEAST_PIVOT:
            return 0.0, 0.0, 0.0
        change -= block[i, count] ** 2 / pivot
        log_det, shares = log_det + log(abs(pivot)), max(shares * share, 1e-300)
        for j in range(i + 1, count):
            factor = block[i, j] / pivot
            for later in range(j, count + 1):
                block[j, later] -= factor * block[i, later]
    return change, log_det, shares
