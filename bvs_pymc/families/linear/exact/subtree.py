"""Up the tree of models: the posterior within a subtree, built from those of its two halves.

The coefficients v of the undecided columns end in minus the shrinkage factor, which stands in the
response's place. A column's row of U then reads v_j = -Σ U_jk v_k + N(0, noise/D_j). Means and
covariances are merged about their own centres, so nothing cancels and nothing overflows.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.compiled import exp, inlined, nonallocating


class Subtrees(NamedTuple):
    """A stack of subtrees' posteriors. Each array is (slot, ..., lane).

    Attributes
    ----------
    peak, mass
        The subtree's weight is mass exp(peak).
    mean, covariance
        Of v. Only the upper triangle is kept.
    noise
        The means of the variance that scales β's covariance, and of σ².
    inclusion, size
        By term, and by the number of the subtree's terms that are in.
    """

    peak: Floats
    mass: Floats
    mean: Floats
    covariance: Floats
    noise: Floats
    inclusion: Floats
    size: Floats


def empty_subtrees(slots: int, columns: int, terms: int, lanes: int) -> Subtrees:
    """Room for a stack. `columns` counts the response."""
    shapes = (), (), (columns,), (columns, columns), (2,), (terms,), (slots,)
    return Subtrees(*(aligned_zeros(slots, *shape, lanes) for shape in shapes))


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(int(np.prod(shape)) + 8)
    start = -buffer.ctypes.data // 8 % 8
    return buffer[start : start + len(buffer) - 8].reshape(shape)


@nonallocating
def add_column(mean: Floats, covariance: Floats, noise: Floats, row: Floats, column: int) -> None:
    """Extend the moments to the column before them, whose row of the factor is given."""
    end, lanes = mean.shape
    add_zero_column(mean, covariance, column)
    own_mean, own = mean[column], covariance[column]
    for later in range(column + 1, end):
        entry = row[later]
        for other in range(column + 1, end):
            shared = covariance[min(later, other), max(later, other)]
            for lane in range(lanes):
                own[other, lane] -= entry[lane] * shared[lane]
    for later in range(column + 1, end):
        for lane in range(lanes):
            own_mean[lane] -= row[later, lane] * mean[later, lane]
            own[column, lane] -= row[later, lane] * own[later, lane]
    for lane in range(lanes):
        own[column, lane] += noise[lane] / row[column, lane]


@inlined
def add_zero_column(mean: Floats, covariance: Floats, column: int) -> None:
    """Extend the moments to a column whose coefficient is 0."""
    for lane in range(mean.shape[1]):
        mean[column, lane] = 0.0
    for later in range(column, len(mean)):
        for lane in range(mean.shape[1]):
            covariance[column, later, lane] = 0.0


@inlined
def merge(stack: Subtrees, slot: int, term: int, column: int, scratch: Floats) -> None:
    """Merge into a slot, where a term is in, the next slot, where it is out."""
    end, lanes = stack.mean.shape[1:]
    inside, outside = stack.inclusion[slot, term], scratch[-1]
    for lane in range(lanes):
        lead = stack.peak[slot, lane] - stack.peak[slot + 1, lane]
        lesser = exp(-abs(lead))
        first = stack.mass[slot, lane] * (1.0 if lead >= 0 else lesser)
        second = stack.mass[slot + 1, lane] * (lesser if lead >= 0 else 1.0)
        stack.peak[slot, lane] = max(stack.peak[slot, lane], stack.peak[slot + 1, lane])
        stack.mass[slot, lane] = first + second
        inverse = 1 / (first + second)
        inside[lane], outside[lane] = first * inverse, second * inverse
    for i in range(column, end):
        for lane in range(lanes):
            first, second = stack.mean[slot, i, lane], stack.mean[slot + 1, i, lane]
            scratch[i, lane] = first - second
            stack.mean[slot, i, lane] = inside[lane] * first + outside[lane] * second
    for i in range(column, end):
        for j in range(i, end):
            kept, other = stack.covariance[slot, i, j], stack.covariance[slot + 1, i, j]
            for lane in range(lanes):
                between = inside[lane] * scratch[i, lane] * scratch[j, lane]
                kept[lane] = inside[lane] * kept[lane] + outside[lane] * (other[lane] + between)
    for i in range(2):
        _blend(stack.noise[slot, i], stack.noise[slot + 1, i], inside, outside)
    below = stack.inclusion.shape[1] - 1 - term
    for i in range(term + 1, term + 1 + below):
        _blend(stack.inclusion[slot, i], stack.inclusion[slot + 1, i], inside, outside)
    _merge_sizes(stack.size[slot], stack.size[slot + 1], below, inside, outside)


@inlined
def _blend(kept: Floats, other: Floats, inside: Floats, outside: Floats) -> None:
    for lane in range(len(kept)):
        kept[lane] = inside[lane] * kept[lane] + outside[lane] * other[lane]


@inlined
def _merge_sizes(kept: Floats, other: Floats, most: int, inside: Floats, outside: Floats) -> None:
    for lane in range(len(inside)):
        kept[most + 1, lane] = inside[lane] * kept[most, lane]
    for size in range(most, 0, -1):
        for lane in range(len(inside)):
            smaller = inside[lane] * kept[size - 1, lane]
            kept[size, lane] = smaller + outside[lane] * other[size, lane]
    for lane in range(len(inside)):
        kept[0, lane] = outside[lane] * other[0, lane]
