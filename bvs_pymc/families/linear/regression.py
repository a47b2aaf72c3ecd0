"""The linear model as arrays: what its three routes are given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bvs_pymc.design.grouped_rows import GroupedRows
from bvs_pymc.design.selection import Selection
from bvs_pymc.support.arrays import Floats

_MOST_MULTIPLIED = 1500


@dataclass(frozen=True, eq=False)
class Regression(Selection):
    """A centred regression, with the intercept integrated out.

    Without the slab, the density of (β, log σ) is proportional to
    σ^-dof exp(-(offset + |y - Xβ|²)/(2σ²) - noise_precision σ²/2).

    Attributes
    ----------
    y : (row,) float
        Only the inner products of X and y matter, so long data are compressed to a QR factor.
    rows : int
        The number of rows before that, counting frequencies.
    size : float
        The same, or with survey weights their effective number.
    dof, offset, noise_precision : float
        The data's degrees of freedom with the noise prior's, its sum of squares, and 1/scale² if
        it is half-normal.
    groups : GroupedRows, optional
        With varying intercepts, the likelihood is theirs, and X only makes the slab.
    slab_X : (row, column) float, optional
        The columns from which the slab is built, if they are not X.
    """

    y: Floats
    rows: int
    size: float
    dof: float
    offset: float
    noise_precision: float
    groups: GroupedRows | None = None
    slab_X: Floats | None = None

    @cached_property
    def total(self) -> float:
        """The response's sum of squares."""
        return float(self.y @ self.y)

    @cached_property
    def products(self) -> Floats | None:
        """X'X, for the search and the sampler to share, unless it is too large to keep."""
        return self.X.T @ self.X if self.X.shape[1] <= _MOST_MULTIPLIED else None

    @property
    def has_determinant(self) -> bool:
        """Whether the evidence depends on more than a model's fit and size."""
        return self.slab.has_determinant or self.slab_X is not None

    def given_ratio(self, ratio: float) -> Regression:
        """The regression without groups that this is, if their intercepts have sd `ratio` σ."""
        assert self.groups is not None
        rows = self.groups.rows_at(ratio)
        rows = np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows
        slab_X = self.X if self.slab.gram_weight else None
        return replace(self, X=rows[:, :-1], y=rows[:, -1].copy(), groups=None, slab_X=slab_X)


@dataclass(frozen=True)
class Level:
    """The linear model's intercept at the columns' means, and the response's scaling.

    On the working scale, (y - shift)/scale, that intercept is N(mean, σ²/precision) given σ.

    Attributes
    ----------
    centre : (column,) float
        The means of the data's columns.
    average : float
        The mean of the response, less any offset, in the data's units.
    prior_sd : float or None
        In units of σ. None is a flat prior.
    """

    centre: Floats
    shift: float
    scale: float
    mean: float
    precision: float
    average: float
    prior_sd: float | None
