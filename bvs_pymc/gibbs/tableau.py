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

from bvs_pymc.arrays import Floats, Ints
from bvs_pymc.compiled import inlined, lean, log
from bvs_pymc.dependence import DEPENDENT
from bvs_pymc.gibbs.gram import Gram, gram_entry, gram_row, padded

LEAST_PIVOT = 1e-15
"""A pivot below this share of its diagonal entry is rounding error."""

_STATUS = np.dtype(
    [("size", "i8"), *((name, "f8") for name in ("weight", "residual", "log_det", "drift"))],
    align=True,
)


class Tableau(NamedTuple):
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


def make_tableau(gram: Gram, weight: float, ridge: Floats, capacity: int) -> Tableau:
    """Room for `capacity` columns. Call `clear` before use."""
    width = len(gram.diagonal)
    status = np.zeros(1, _STATUS)
    status["weight"] = weight
    pivot, cross, scratch = np.zeros((3, width))
    swept, members = np.zeros((capacity, width)), np.zeros(capacity, np.int64)
    return Tableau(
        gram, padded(ridge, 1.0), pivot, cross, scratch, swept, members, np.full(width, -1), status
    )


@inlined
def diagonal_entry(tableau: Tableau, column: int) -> float:
    """H_jj."""
    return tableau.status[0].weight * tableau.gram.diagonal[column] + tableau.ridge[column]


@lean
def clear(tableau: Tableau) -> None:
    """Go to the empty model. `cross` and the residual mean nothing until `set_response`."""
    for column in range(len(tableau.pivot)):
        tableau.pivot[column], tableau.slot[column] = diagonal_entry(tableau, column), -1
    status = tableau.status[0]
    status.size, status.log_det, status.drift = 0, 0.0, 0.0


@lean
def flip_column(tableau: Tableau, column: int) -> None:
    """`flip_column_inline`, for callers to which a smaller body matters more than speed."""
    flip_column_inline(tableau, column)


@inlined
def flip_column_inline(tableau: Tableau, column: int) -> None:
    """Sweep a column into the model, or out of it."""
    status, swept, row = tableau.status[0], tableau.swept, tableau.scratch
    entering = tableau.slot[column] < 0
    pivot, cross = tableau.pivot[column], tableau.cross[column]
    if entering:
        _unswept_row(tableau, column, row)
    else:
        _take_row(tableau, column, row)
    inverse = 1 / pivot
    sign = 1.0 if entering else -1.0
    for slot in range(status.size):
        factor = row[tableau.members[slot]] * inverse
        for other in range(len(row)):
            swept[slot, other] -= factor * row[other]
        swept[slot, column] = sign * factor
    for other in range(len(row)):
        scaled = row[other] * inverse
        tableau.pivot[other] -= scaled * row[other]
        tableau.cross[other] -= scaled * cross
    tableau.pivot[column], tableau.cross[column] = -inverse, sign * cross * inverse
    if entering:
        slot = status.size
        for other in range(len(row)):
            swept[slot, other] = row[other] * inverse
        swept[slot, column] = -inverse
        tableau.members[slot], tableau.slot[column] = column, slot
        status.size += 1
    else:  # the error of a near-dependent column shows only once it has left
        status.drift -= diagonal_entry(tableau, column) * pivot
    status.residual -= cross * cross * inverse
    status.log_det += log(abs(pivot))


@inlined
def _unswept_row(tableau: Tableau, column: int, row: Floats) -> None:
    status = tableau.status[0]
    if status.weight == 0:
        row[:] = 0.0
        return
    raw, weight = gram_row(tableau.gram, column, tableau.slot), status.weight
    for other in range(len(row)):
        row[other] = weight * raw[other]
    for slot in range(status.size):
        factor = weight * raw[tableau.members[slot]]
        for other in range(len(row)):
            row[other] -= factor * tableau.swept[slot, other]
    for slot in range(status.size):
        row[tableau.members[slot]] = tableau.swept[slot, column]


@inlined
def _take_row(tableau: Tableau, column: int, row: Floats) -> None:
    """Move a column's row out, and the last row into its slot."""
    status, slot = tableau.status[0], tableau.slot[column]
    status.size -= 1
    last = tableau.swept[status.size]
    for other in range(len(row)):
        row[other] = tableau.swept[slot, other]
    if slot != status.size:
        for other in range(len(row)):
            tableau.swept[slot, other] = last[other]
    tableau.members[slot] = tableau.members[status.size]
    tableau.slot[tableau.members[slot]] = slot
    tableau.slot[column] = -1


@lean
def set_response(tableau: Tableau, response: Floats, total: float) -> None:
    """Take a new response, given as h and its own sum of squares, in O(kp)."""
    status, cross = tableau.status[0], tableau.cross
    for column in range(len(cross)):
        cross[column] = 0.0
    for slot in range(status.size):
        factor = response[tableau.members[slot]]
        for column in range(len(cross)):
            cross[column] -= factor * tableau.swept[slot, column]
    for column in range(len(cross)):
        if tableau.slot[column] < 0:
            cross[column] += response[column]
        else:
            total -= cross[column] * response[column]
    status.residual = total


@inlined
def safe_share(tableau: Tableau) -> float:
    """A column whose pivot is above this share of its diagonal entry can surely enter.

    Entering multiplies no variance inflation by more than the inverse of that share.
    """
    inflation = 1.0
    for column in tableau.members[: tableau.status[0].size]:
        inflation = max(inflation, -tableau.pivot[column] * diagonal_entry(tableau, column))
    return DEPENDENT * inflation


@lean
def stays_independent(tableau: Tableau, column: int, leaving: int) -> bool:
    """The rule of `bvs_pymc.dependence`, if a column entered in place of another, or of -1."""
    row = tableau.swept[tableau.slot[leaving]] if leaving >= 0 else tableau.pivot
    inverse = 1 / tableau.pivot[leaving] if leaving >= 0 else 0.0
    pivot = tableau.pivot[column] - row[column] ** 2 * inverse
    independent = pivot > DEPENDENT * diagonal_entry(tableau, column)
    for slot in range(tableau.status[0].size):
        member = tableau.members[slot]
        slope = tableau.swept[slot, column] - row[member] * row[column] * inverse
        variance = row[member] ** 2 * inverse - tableau.pivot[member] + slope**2 / pivot
        independent &= (
            member == leaving or DEPENDENT * variance * diagonal_entry(tableau, member) < 1
        )
    return independent


@lean
def flip_effect(
    tableau: Tableau, first: int, last: int, block: Floats
) -> tuple[float, float, float]:
    """What flipping a range of columns, all in or all out, would do, without doing it.

    Returns
    -------
    The change in the residual; that in log |H_γγ|; and the product of the entering pivots, each as
    a share of its diagonal entry, which is 0 if one is only rounding error.
    """
    count, status, entering = last - first, tableau.status[0], tableau.slot[first] < 0
    for i in range(count):
        column = first + i
        block[i, i], block[i, count] = tableau.pivot[column], tableau.cross[column]
        for j in range(i + 1, count):
            if not entering:
                block[i, j] = tableau.swept[tableau.slot[column], first + j]
                continue
            entry = gram_entry(tableau.gram, column, first + j)
            for slot in range(status.size):
                shared = gram_entry(tableau.gram, tableau.members[slot], column)
                entry -= shared * tableau.swept[slot, first + j]
            block[i, j] = status.weight * entry
    change, log_det, shares = 0.0, 0.0, 1.0
    for i in range(count):
        pivot = block[i, i]
        share = pivot / diagonal_entry(tableau, first + i) if entering else 1.0
        if not share > LEAST_PIVOT:
            return 0.0, 0.0, 0.0
        change -= block[i, count] ** 2 / pivot
        log_det, shares = log_det + log(abs(pivot)), max(shares * share, 1e-300)
        for j in range(i + 1, count):
            factor = block[i, j] / pivot
            for later in range(j, count + 1):
                block[j, later] -= factor * block[i, later]
    return change, log_det, shares
