"""A user's model as a function of its value variables, in which `sample` can substitute others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.engines.compound.block import find_blocks, joint_parameters
from bvs_pymc.engines.compound.variables import split
from bvs_pymc.support.arrays import Floats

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
        The continuous ones that bear on the likelihood.
    followers : list of variables
        Those of them that move with the coefficients.
    large : list of variables
        Those that bear on it too, but have too many entries.
    apart : list of variables
        The other continuous ones, such as a slab's sd or an inclusion probability.
    discrete : list of variables
        The user's own.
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
        slab = joint_parameters(self.blocks)
        if set(ancestors(slab, blockers=self.gammas)) & set(self.slabs):
            raise ValueError("A slab's sd or scale cannot depend on a SpikeSlab's coefficients.")
        self._slab = model.replace_rvs_by_values([slab.precision, slab.mean])
        # Followers are declared last, so nothing else may depend on one.
        held = [v for v in model.free_RVs if v not in self.coupled or self._is_tied(v)]
        above = set(ancestors(held))
        self.followers = [variable for variable in self.coupled if variable not in above]

    def _is_tied(self, variable: Tensor) -> bool:
        """Whether it depends on a slab, or is the missing part of a multivariate observation."""
        tied = {*ancestors([variable])} & {*self.slabs}
        return bool(tied or {*variable.owner.outputs} & {*self.model.observed_RVs})

    @property
    def columns(self) -> int:
        """The number of working coefficients in all the blocks."""
        return sum(block.selection.X.shape[1] for block in self.blocks)

    def initial(self, variable: Tensor) -> Any:
        """A variable's initial value."""
        return self._initial[self.model.rvs_to_values[variable].name]

    def flat_initial(self, variables: Sequence[Tensor]) -> Floats:
        """Some variables' initial values, end to end."""
        return np.concatenate([np.empty(0), *(self.initial(v).ravel() for v in variables)])

    def split(self, vector: Tensor, variables: Sequence[Tensor]) -> dict[Tensor, Tensor]:
        """Values for some variables, from a vector that holds them end to end."""
        parts = split(vector, [self.initial(variable).shape for variable in variables])
        pairs = zip(variables, parts, strict=True)
        return {variable: part.astype(self.initial(variable).dtype) for variable, part in pairs}

    def slab(self, values: Values) -> list[Tensor]:
        """The precision and the mean of all the blocks as one."""
        return self._substitute(self._slab, values)

    def log_likelihood(self, values: Values) -> Tensor:
        """The log density of the data, and of the other parameters that bear on them."""
        terms = self.model.logp([*self._bearing, *self.model.potentials], sum=False)
        return self._substitute([pt.add(0.0, *(term.sum() for term in terms))], values)[0]

    def _substitute(self, tensors: Sequence[Tensor], values: Values) -> list[Tensor]:
        changes = {self.model.rvs_to_values[v]: pt.as_tensor(new) for v, new in values.items()}
        return graph_replace(list(tensors), changes, strict=False)
