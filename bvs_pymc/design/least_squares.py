"""Least squares that several families use: compressing long columns, and forward selection."""

from functools import partial

import numpy as np

from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.dependence import DEPENDENT
from bvs_pymc.support.parallel import Run, Tick, ignore_progress, one_blas_thread, run_tasks

PERFECT = 1e-22
"""A fit is perfect if it leaves less than this share of the response's sum of squares."""

_BLOCK_CELLS = 500_000


def compress(X: Floats, y: Floats, centre: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Centred, weighted X and y, with few rows but the same inner products."""
    step = max(_BLOCK_CELLS // (X.shape[1] + 1), 8 * (X.shape[1] + 1))

    def shortened(rows: Floats) -> Floats:
        return np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows

    def block(first: int, tick: Tick) -> Floats:
        part = slice(first, first + step)
        rows = np.empty((len(y[part]), X.shape[1] + 1), order="F")
        np.subtract(X[part], centre, out=rows[:, :-1])
        rows[:, -1] = y[part]
        if weights is not None:
            rows *= np.sqrt(weights[part])[:, None]
        return shortened(rows)

    factor = block(0, ignore_progress)
    if len(X) > step:
        tasks = [partial(block, first) for first in range(step, len(X), step)]
        with one_blas_thread():
            for other in run_tasks(tasks, "Reading the rows", Run()):
                factor = shortened(np.r_[factor, other])
    return np.asfortranarray(factor[:, :-1]), factor[:, -1].copy()


def forward_path(X: Floats, y: Floats, most: int) -> tuple[Ints, Floats]:
    """Columns in the order of forward selection, and the sum of squares left after each."""
    squares = np.einsum("ij,ij->j", X, X)
    remaining, residual = squares.copy(), y.copy()
    directions = np.empty((min(most, *X.shape), len(y)))
    order, left = [], []
    for step in range(len(directions)):
        usable = remaining > DEPENDENT * squares
        if not usable.any() or residual @ residual < PERFECT * (y @ y):
            break
        gain = (residual @ X) ** 2 / np.where(usable, remaining, np.inf)
        column = int(np.where(usable, gain, -1).argmax())
        direction = X[:, column].copy()
        for _ in range(2):  # twice keeps the directions orthogonal to rounding error
            direction -= directions[:step].T @ (directions[:step] @ direction)
        directions[step] = direction = direction / np.linalg.norm(direction)
        remaining -= (direction @ X) ** 2
        residual -= (direction @ residual) * direction
        order.append(column)
        left.append(residual @ residual)
    return np.array(order, dtype=np.int64), np.array(left)
