"""The ordered probit as arrays, which every route reads."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bvs_pymc.arrays import Floats, Ints
from bvs_pymc.priors.resolved import GaussianSlab
from bvs_pymc.priors.space import ModelSpace


@dataclass(frozen=True)
class OrdinalRegression:
    """Row i is at level j when c_(j-1) < z_i ≤ c_j, where z ~ N(X_γ β_γ, I).

    Attributes
    ----------
    X : (row, working column) float
    codes : (row,) int
        Each row's level, from 0.
    cuts : int
        The number of cutpoints.
    starts : (term + 1,) int
    space : ModelSpace
    slab : GaussianSlab
        Only its ridge is not 0.
    cutpoint_mean, cutpoint_sd : float
    """

    X: Floats
    codes: Ints
    cuts: int
    starts: Ints
    space: ModelSpace
    slab: GaussianSlab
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
