"""X'X, a row at a time.

A sweep needs only the rows of the columns that enter the model. So X'X is never formed when the
columns are many, or when they change at every iteration.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import dot, inlined, macro, nonallocating
from bvs_pymc.support.references import by_reference

VECTOR = 8
"""Arrays over columns are padded to a multiple of this, so that no loop has a scalar tail."""

_WHOLE_CELLS = 16_000_000
_CACHE_CELLS = 25_000_000


@by_reference
class Gram(NamedTuple):
    """A cache of rows of X'X.

    Attributes
    ----------
    columns : (column, row) float
        X transposed. After writing to it, call `forget`.
    diagonal : (padded column,) float
    rows : (slot, padded column) float
    slot : (column,) int
        Where each column's row is kept, or -1.
    owner : (slot + 1,) int
        The column in each slot, or -1. The last entry is the next slot to fill.
    """

    columns: Floats
    diagonal: Floats
    rows: Floats
    slot: Ints
    owner: Ints


def padded(values: Floats, fill: float = 0.0) -> Floats:
    """A copy of an array over columns, filled up to a whole number of vectors."""
    return np.r_[values, np.full(-len(values) % VECTOR, fill)]


def make_gram(X: Floats, constant: bool = True, whole: Floats | None = None) -> Gram:
    """The Gram matrix of (row, column) X. Unless `constant`, it has its own copy to overwrite.

    A caller that has the `whole` matrix may pass it.
    """
    columns = np.array(X.T, dtype=float, order="C", copy=None if constant else True)
    count = len(columns)
    diagonal = padded(np.einsum("ij,ij->i", columns, columns), fill=1.0)
    if constant and count**2 <= _WHOLE_CELLS:
        rows = np.zeros((count, len(diagonal)))
        rows[:, :count] = columns @ columns.T if whole is None else whole
        return Gram(columns, diagonal, rows, np.arange(count), np.arange(count + 1))
    return _with_empty_cache(columns, diagonal)


def for_one_chain(gram: Gram) -> Gram:
    """A constant Gram matrix that one chain may use while others run: only a cache is private."""
    whole = (gram.slot >= 0).all()
    if whole:
        return gram
    own, known = _with_empty_cache(gram.columns, gram.diagonal), gram.owner[-1]
    own.rows[:known], own.slot[:], own.owner[:] = gram.rows[:known], gram.slot, gram.owner
    return own


def preload(gram: Gram, likeliest: Ints) -> None:
    """Fill part of an empty cache, which `for_one_chain` passes on, with the rows of some columns.

    Computed together, rows cost a tenth of what they do one at a time.
    """
    if (gram.slot < 0).all():
        chosen = likeliest[: len(gram.rows) // 2]
        gram.rows[: len(chosen), : len(gram.columns)] = gram.columns[chosen] @ gram.columns.T
        gram.slot[chosen], gram.owner[: len(chosen)] = np.arange(len(chosen)), chosen
        gram.owner[-1] = len(chosen)


def _with_empty_cache(columns: Floats, diagonal: Floats) -> Gram:
    slots = min(len(columns), _CACHE_CELLS // max(len(columns), 1))
    rows, owner = np.zeros((slots, len(diagonal))), np.r_[np.full(slots, -1), 0]
    return Gram(columns, diagonal, rows, np.full(len(columns), -1), owner)


@nonallocating
def forget(gram: Gram) -> None:
    """Start afresh, after the columns have changed."""
    for column in range(len(gram.columns)):
        gram.diagonal[column] = dot(gram.columns[column], gram.columns[column])
        gram.slot[column] = gram.owner[min(column, len(gram.rows) - 1)] = -1


@macro
def gram_row(gram: Gram, column: int, in_model: Ints) -> Floats:
    """One row. To make room it drops the oldest row of a column whose `in_model` is negative."""
    if gram.slot[column] < 0:
        _compute_row(gram, column, in_model)
    return gram.rows[gram.slot[column]]


@inlined
def gram_entry(gram: Gram, row: int, column: int) -> float:
    """One entry, without computing a whole row."""
    if gram.slot[row] >= 0:
        return gram.rows[gram.slot[row], column]
    return dot(gram.columns[row], gram.columns[column])


@nonallocating
def _compute_row(gram: Gram, column: int, in_model: Ints) -> None:
    slots, slot = len(gram.rows), gram.owner[-1]
    for _ in range(slots):
        if gram.owner[slot] < 0 or in_model[gram.owner[slot]] < 0:
            break
        slot = (slot + 1) % slots
    if gram.owner[slot] >= 0:
        gram.slot[gram.owner[slot]] = -1
    for other in range(len(gram.columns)):
        gram.rows[slot, other] = dot(gram.columns[column], gram.columns[other])
    gram.owner[slot], gram.slot[column], gram.owner[-1] = column, slot, (slot + 1) % slots
