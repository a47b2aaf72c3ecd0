"""The linear model as arrays: what its three routes are given."""

from dataclasses import dataclass
from functools import cached_property

from bvs_pymc.design.selection import Selection
from bvs_pymc.support.arrays import Floats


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
        The number of rows before that.
    dof, offset, noise_precision : float
        The data's degrees of freedom with the noise prior's, its sum of squares, and 1/scale² if
        it is half-normal.
    """

    y: Floats
    rows: int
    dof: float
    offset: float
    noise_precision: float

    @cached_property
    def total(self) -> float:
        """The response's sum of squares."""
        return float(self.y @ self.y)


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
