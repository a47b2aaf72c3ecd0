"""A block of spike-and-slab coefficients, as its declaration leaves it on a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.linalg import block_diag

from bvs_pymc.design.selection import Selection
from bvs_pymc.support.arrays import Flags


class SlabParameters(NamedTuple):
    """The working coefficients that `mask` marks are N(mean, noise² precision⁻¹).

    Attributes
    ----------
    mask : (column,) tensor
        1 for those that are not exactly 0.
    precision : (column, column) or (column,) tensor
        A matrix, or its diagonal.
    mean : (column,) tensor
    noise : scalar tensor
        The noise sd of a Gaussian likelihood, and otherwise 1.
    """

    mask: Tensor
    precision: Tensor
    mean: Tensor
    noise: Tensor

    def distribution(self) -> Tensor:
        """That of the slab's values. Each one that is out is independent of all the rest."""
        shape = self.mask.type.shape
        if self.precision.ndim == 1:
            return pm.Normal.dist(self.mean, self.noise / pt.sqrt(self.precision), shape=shape)
        linked = pt.maximum(pt.outer(self.mask, self.mask), np.eye(shape[0]))
        return pm.MvNormal.dist(self.mean, tau=linked * self.precision / self.noise**2, shape=shape)


@dataclass(frozen=True)
class Block:
    """One declaration. It rides on the tag of the slab's variable, so copies of a model keep it.

    Attributes
    ----------
    gamma, slab : str
        The model's names for the indicators, and for the slab's values.
    selection : Selection
    live : (term,) bool
        The indicators that `selection` is over.
    parameters : SlabParameters
    probability : tensor or None
        The inclusion probability by term, if it is random.
    labels
        Whatever the declaring code wants to find again.
    sources : tuple of tensors
        The variables and data of the model on which the tensors depend.
    """

    gamma: str
    slab: str
    selection: Selection
    live: Flags
    parameters: SlabParameters
    probability: Tensor | None = None
    labels: Any = None
    sources: tuple[Tensor, ...] = ()

    def attach(self, model: Any) -> None:
        """Leave the block on the model in which it was declared."""
        named = [*model.root.free_RVs, *model.root.data_vars, *model.root.deterministics]
        reached = set(ancestors(self._tensors, blockers=named))
        sources = tuple(variable for variable in named if variable in reached)
        model.named_vars[self.slab].tag.spike_slab = replace(self, sources=sources)

    def within(self, model: Any) -> Block:
        """The block over a model's own variables, which ``pm.observe`` and ``pm.do`` copy."""
        own = {source: model.named_vars[source.name] for source in self.sources}
        changes = {source: copy for source, copy in own.items() if source is not copy}
        *parameters, probability = [*graph_replace(self._tensors, changes, strict=False), None][:5]
        return replace(self, parameters=SlabParameters(*parameters), probability=probability)

    @property
    def _tensors(self) -> list[Tensor]:
        return [*self.parameters, *([] if self.probability is None else [self.probability])]


def find_blocks(model: Any) -> list[Block]:
    """A model's blocks, in the order of their declaration."""
    blocks = [rv.tag.spike_slab for rv in model.free_RVs if hasattr(rv.tag, "spike_slab")]
    if not blocks:
        raise ValueError("The model has no bvs.SpikeSlab. Declare one, or use pm.sample.")
    free = {variable.name for variable in model.free_RVs}
    for block in blocks:
        if block.gamma not in free:
            raise ValueError(f"{block.gamma!r} is fixed, so nothing is selected. Use pm.sample.")
    return [block.within(model) for block in blocks]


def joint_parameters(blocks: Sequence[Block]) -> SlabParameters:
    """Those of all the blocks, end to end. They share their noise."""
    if len(blocks) == 1:
        return blocks[0].parameters
    masks, precisions, means, noises = zip(*(block.parameters for block in blocks), strict=True)
    if all(precision.ndim == 1 for precision in precisions):
        precision = pt.concatenate(precisions)
    else:
        precision = block_diag(*(p if p.ndim == 2 else pt.diag(p) for p in precisions))
    mask = pt.specify_shape(pt.concatenate(masks), sum(mask.type.shape[0] for mask in masks))
    return SlabParameters(mask, precision, pt.concatenate(means), noises[0])
