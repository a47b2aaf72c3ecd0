"""Pairs of columns so alike that a sampler should move them together."""

import numpy as np

from bvs_pymc.engines.modes.approximation import Gram
from bvs_pymc.support.arrays import Floats, Ints

_BLOCK = 1024


def neighbours(gram: Gram, starts: Ints, least: float) -> tuple[Ints, Floats]:
    """Each term beside those most correlated with it, down to a correlation of `least`.

    Parameters
    ----------
    gram : Gram
        That of centred columns.
    starts : (term + 1,) int
        Where each term's columns start. Terms of several columns are compared by the root mean
        square of their canonical correlations.
    least : float

    Returns
    -------
    pairs : (pair, 2) int
        Distinct pairs of terms. Memory stays linear in the number of columns.
    correlations : (pair,) float
    """
    widths = np.diff(starts)
    pairs, squares = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for first in range(0, len(widths) - 1, _BLOCK):
        last = min(first + _BLOCK, len(widths))
        closeness = gram.correlations(starts[first], starts[last])
        closeness *= closeness
        if widths.max() > 1:
            closeness = np.add.reduceat(closeness, starts[first:last] - starts[first], axis=0)
            closeness = np.add.reduceat(closeness, starts[first:-1] - starts[first], axis=1)
            closeness /= np.maximum.outer(widths[first:last], widths[first:])
        own = np.arange(last - first)
        closeness[own, own] = 0
        while len(own):
            partner = closeness.argmax(axis=1)
            best = closeness[np.arange(len(own)), partner]
            pairs.append(first + np.c_[own, partner][best >= least**2])
            squares.append(best[best >= least**2].astype(float))
            # A duplicate must not hide the next partner, so look again ten times further out.
            ceiling = 1 - 10 * np.maximum(1 - best, 1e-6)
            again = ceiling > least**2
            own, closeness = own[again], closeness[again]
            closeness[closeness > ceiling[again, None]] = 0
    distinct, places = np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0, return_index=True)
    return distinct, np.sqrt(np.concatenate(squares)[places])
