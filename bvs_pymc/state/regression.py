"""A structural time series as arrays: what its three routes are given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.dependence import has_full_rank
from bvs_pymc.outputs import Variables
from bvs_pymc.priors.resolved import GaussianSlab, needs_full_rank
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.state.priors import Parameter
from bvs_pymc.state.space import StateSpace

_LEAST_NOISE = 1e-10


@dataclass(frozen=True)
class SeriesRegression:
    """y = state + Xβ + noise, with β_γ ~ N(mean_γ, scale² Ω_γ⁻¹) and a state of mean 0.

    Attributes
    ----------
    X : (time, column) float
    y : (time,) float
        Both are 0 where the response is not `present`.
    present : (time,) bool
    starts : (term + 1,) int
        Where each term's columns start.
    slab : GaussianSlab
        Ω and the mean. The scale is σ if the slab scales with the noise, and else `slab_scale`.
    """

    X: Floats
    y: Floats
    present: Flags
    starts: Ints
    space: ModelSpace
    slab: GaussianSlab
    state: StateSpace
    sigma: Parameter
    slab_scale: Parameter

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Every scalar, in the order in which the routes hold their values."""
        return [self.sigma, *self.state.parameters, self.slab_scale]

    @cached_property
    def free(self) -> Ints:
        """The positions of the parameters that have a prior."""
        return np.flatnonzero([parameter.free for parameter in self.parameters])

    @cached_property
    def fixed_values(self) -> Floats:
        """A value for each parameter, with NaN for the free ones."""
        return np.array([np.nan if each.free else each.prior for each in self.parameters], float)

    @property
    def scale_position(self) -> int:
        """The position of the parameter that scales the slab."""
        return 0 if self.slab.scales_with_noise else len(self.parameters) - 1

    @cached_property
    def slab_precision(self) -> Floats:
        """Ω, as a whole matrix."""
        return self.slab.gram_weight * self.X.T @ self.X + np.diag(self.slab.ridge)

    @property
    def least_noise(self) -> float:
        """A variance added to σ². Without it, a control that fits exactly leaves no posterior."""
        return _LEAST_NOISE * float(self.y[self.present].var())

    def values(self, variables: Variables) -> Floats:
        """(draw, parameter) values, from the draws of the free ones by name."""
        values = np.tile(self.fixed_values, (variables["sigma"].size, 1))
        for position in self.free:
            values[:, position] = variables[self.parameters[position].name].ravel()
        return values

    def is_possible(self, model: Flags) -> bool:
        """Whether the slab exists for a model."""
        return not needs_full_rank(self.slab) or has_full_rank(self.X[:, self.columns_of(model)])

    def columns_of(self, models: Flags) -> Flags:
        """From (..., term) indicators to (..., column) ones."""
        return np.repeat(models, np.diff(self.starts), axis=-1)
