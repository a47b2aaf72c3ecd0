"""The ordered probit as arrays, which every route reads."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bvs_pymc.design.selection import Selection
from bvs_pymc.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class OrdinalRegression(Selection):
    """Row i is at level j when c_(j-1) < z_i ≤ c_j, where z ~ N(X_γ β_γ, I).

    Attributes
    ----------
    codes : (row,) int
        Each row's level, from 0.
    cuts : int
        The number of cutpoints.
    cutpoint_mean, cutpoint_sd : float
    """

    codes: Ints
    cuts: int
    cutpoint_mean: float
    cutpoint_sd: float

    @cached_property
    def counts(self) -> Ints:
        """The number of rows at each level."""
        return np.bincount(self.codes, minlength=self.cuts + 1)

    @property
    def plain_cutpoints(self) -> Floats:
        """Cutpoints that fit the counts with no predictors, and leave every level some room."""
        below = np.cumsum(self.counts + 0.5)
        return np.array([NormalDist().inv_cdf(share) for share in below[:-1] / below[-1]])

    @cached_property
    def central_cut(self) -> int:
        """The cutpoint that splits the rows most evenly, which the data know best."""
        return int(np.abs(np.cumsum(self.counts)[:-1] - len(self.codes) / 2).argmin())

    @cached_property
    def from_gaps(self) -> Floats:
        """The matrix that gives the cutpoints from the central one and the gaps.

        Counted from the lowest cutpoint instead, the doubt about a rare level would reach them all.
        """
        steps = np.tri(self.cuts)
        steps[:, 1:] -= steps[self.central_cut, 1:]
        return steps

    def unconstrained(self, cutpoints: Floats) -> Floats:
        """The central cutpoint and the logs of the gaps, from (..., cut) values."""
        central = cutpoints[..., [self.central_cut]]
        return np.concatenate([central, np.log(np.diff(cutpoints))], axis=-1)
