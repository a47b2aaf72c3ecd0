"""A user's model as a function of its value variables, in which `sample` can substitute others."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.linalg import block_diag

from bvs_pymc.arrays import Floats
from bvs_pymc.own_model.block import find_blocks

_MOST_COUPLED = 500
"""The most entries of the other parameters that get a dense covariance."""

type Values = Mapping[Tensor, Any]
"""For some of the model's free variables, what stands in for their values."""


class ModelGraph:
    """The parts of a model with blocks. Continuous variables are on their unconstrained scales.

    Attributes
    ----------
    model : pm.Model
    blocks : list of Block
    gammas, slabs : list of variables
        Each block's own.
    coupled : list of variables
        The continuous ones that bear on the likelihood, and that move with the coefficients.
    large : list of variables
        Those that bear on it too, but have too many entries.
    apart : list of variables
        The other continuous ones, such as a slab's sd or an inclusion probability.
    discrete : list of variables
        The user's own.
    above_slabs : set of variables
        Those on which a slab depends.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.blocks = model, find_blocks(model)
        self.gammas = [model.named_vars[block.gamma] for block in self.blocks]
        self.slabs = [model.named_vars[block.slab] for block in self.blocks]
        self._initial = model.initial_point(0)
        own = [*self.gammas, *self.slabs]
        others = [variable for variable in model.free_RVs if variable not in own]
        self.discrete = [variable for variable in others if not variable.dtype.startswith("float")]
        continuous = [variable for variable in others if variable not in self.discrete]
        bearing = set(ancestors([*model.observed_RVs, *model.potentials], blockers=own))
        self.apart = [variable for variable in continuous if variable not in bearing]
        ranked = sorted(
            (variable for variable in continuous if variable in bearing),
            key=lambda variable: self.initial(variable).size,
        )
        fitting = (np.cumsum([self.initial(v).size for v in ranked]) <= _MOST_COUPLED).sum()
        self.coupled, self.large = ranked[:fitting], ranked[fitting:]
        self._bearing = [v for v in model.basic_RVs if v in bearing and v not in own]
        values = set(ancestors(self._slab))
        self.above_slabs = {v for v in model.free_RVs if model.rvs_to_values[v] in values}
        if self.above_slabs & set(self.slabs):
            raise ValueError("A slab's sd or scale cannot depend on a SpikeSlab's coefficients.")

    @property
    def columns(self) -> int:
        """The number of working coefficients in all the blocks."""
        return sum(len(block.terms.to_data) for block in self.blocks)

    def initial(self, variable: Tensor) -> Any:
        """A variable's initial value."""
        return self._initial[self.model.rvs_to_values[variable].name]

    def flat_initial(self, variables: Sequence[Tensor]) -> Floats:
        """Some variables' initial values, end to end."""
        return np.concatenate([np.empty(0), *(self.initial(v).ravel() for v in variables)])

    def split(self, vector: Tensor, variables: Sequence[Tensor]) -> dict[Tensor, Tensor]:
        """Values for some variables, from a vector that holds them end to end."""
        values, first = {}, 0
        for variable in variables:
            like = self.initial(variable)
            part = vector[first : first + like.size] if like.ndim else vector[first]
            part = part.reshape(like.shape) if like.ndim > 1 else part
            values[variable] = pt.specify_shape(part, like.shape).astype(like.dtype)
            first += like.size
        return values

    def slab(self, values: Values) -> list[Tensor]:
        """The mask, the precision and the mean of all the blocks as one."""
        return self._substitute(self._slab, values)

    def log_likelihood(self, values: Values) -> Tensor:
        """The log density of the data, and of the other parameters that bear on them."""
        return self._substitute([self._log_density(self._bearing)], values)[0]

    def log_density_without_slabs(self, values: Values) -> Tensor:
        """The model's whole log density, less that of the slabs' values."""
        variables = [variable for variable in self.model.basic_RVs if variable not in self.slabs]
        return self._substitute([self._log_density(variables)], values)[0]

    def outputs(self, values: Values) -> dict[str, Tensor]:
        """What ``pm.sample`` would record: every free variable and deterministic, by name."""
        named = [*self.model.free_RVs, *self.model.deterministics]
        tensors = self._substitute(self.model.replace_rvs_by_values(named), values)
        return {variable.name: tensor for variable, tensor in zip(named, tensors, strict=True)}

    def _log_density(self, variables: Sequence[Tensor]) -> Tensor:
        return pt.add(0.0, *(self._terms[v].sum() for v in [*variables, *self.model.potentials]))

    @cached_property
    def _terms(self) -> dict[Tensor, Tensor]:
        variables = [*self.model.basic_RVs, *self.model.potentials]
        return dict(zip(variables, self.model.logp(variables, sum=False), strict=True))

    @cached_property
    def _slab(self) -> list[Tensor]:
        precisions = [block.precision for block in self.blocks]
        if all(precision.ndim == 1 for precision in precisions):
            precision = pt.concatenate(precisions)
        else:
            matrices = [p if p.ndim == 2 else pt.diag(p) for p in precisions]
            precision = block_diag(*matrices) if len(matrices) > 1 else matrices[0]
        mask = pt.concatenate([block.mask for block in self.blocks])
        mean = pt.concatenate([block.mean for block in self.blocks])
        return self.model.replace_rvs_by_values([mask, precision, mean])

    def _substitute(self, tensors: Sequence[Tensor], values: Values) -> list[Tensor]:
        changes = {self.model.rvs_to_values[v]: pt.as_tensor(new) for v, new in values.items()}
        return graph_replace(list(tensors), changes, strict=False)
