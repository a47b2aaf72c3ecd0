"""The linear model as arrays: what its three routes are given."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.dependence import DEPENDENT, has_full_rank
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.work import Run, Tick, ignore_progress, one_blas_thread, run_tasks

PERFECT = 1e-22
"""A fit is perfect if it leaves less than this share of the response's sum of squares."""

_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Regression:
    """A centred regression, with the intercept integrated out.

    Without the slab, the density of (β, log σ) is proportional to
    σ^-dof exp(-(offset + |y - Xβ|²)/(2σ²) - noise_precision σ²/2).

    Attributes
    ----------
    X : (row, column) float
    y : (row,) float
        Only the inner products of X and y matter, so long data are compressed to a QR factor.
    rows : int
        The number of rows before that.
    starts : (term + 1,) int
        Where each term's columns start.
    dof, offset, noise_precision : float
        The data's degrees of freedom with the noise prior's, its sum of squares, and 1/scale² if
        it is half-normal.
    """

    X: Floats
    y: Floats
    rows: int
    starts: Ints
    space: ModelSpace
    slab: ResolvedSlab
    dof: float
    offset: float
    noise_precision: float

    @cached_property
    def total(self) -> float:
        """The response's sum of squares."""
        return float(self.y @ self.y)

    @cached_property
    def widths(self) -> Ints:
        """Each term's number of columns."""
        return np.diff(self.starts)

    def columns_of(self, models: Flags) -> Flags:
        """From (..., term) indicators to (..., column) ones."""
        return np.repeat(models, self.widths, axis=-1)

    def terms_of(self, columns: Ints) -> Ints:
        """The distinct terms of some columns."""
        return np.unique(np.searchsorted(self.starts, columns, side="right") - 1)

    def has_full_rank(self, model: Flags) -> bool:
        """Whether a model's columns are independent."""
        X = self.X[:, self.columns_of(model)]
        return X.shape[1] < self.rows and has_full_rank(X)

    def forward_path(self, most: int) -> tuple[Ints, Floats]:
        """Columns in the order of forward selection, and the sum of squares left after each."""
        squares = np.einsum("ij,ij->j", self.X, self.X)
        remaining, residual = squares.copy(), self.y.copy()
        directions = np.empty((min(most, *self.X.shape), len(self.y)))
        order, left = [], []
        for step in range(len(directions)):
            usable = remaining > DEPENDENT * squares
            if not usable.any() or residual @ residual < PERFECT * self.total:
                break
            gain = (residual @ self.X) ** 2 / np.where(usable, remaining, np.inf)
            column = int(np.where(usable, gain, -1).argmax())
            direction = self.X[:, column].copy()
            for _ in range(2):  # twice keeps the directions orthogonal to rounding error
                direction -= directions[:step].T @ (directions[:step] @ direction)
            directions[step] = direction = direction / np.linalg.norm(direction)
            remaining -= (direction @ self.X) ** 2
            residual -= (direction @ residual) * direction
            order.append(column)
            left.append(residual @ residual)
        return np.array(order, dtype=np.int64), np.array(left)


@dataclass(frozen=True)
class Level:
    """The linear model's intercept at the columns' means, and the response's scaling.

    On the working scale, (y - shift)/scale, that intercept is N(mean, σ²/precision) given σ.

    Attributes
    ----------
    centre : (column,) float
        The means of the data's columns.
    prior_sd : float or None
        In units of σ. None is a flat prior.
    """

    centre: Floats
    shift: float
    scale: float
    mean: float
    precision: float
    prior_sd: float | None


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
