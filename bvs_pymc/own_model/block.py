"""What `SpikeSlab` leaves on a model for `sample` to find."""

from dataclasses import dataclass, replace
from typing import Any

from pytensor.graph import ancestors, graph_replace
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.own_model.terms import Terms


@dataclass(frozen=True)
class Block:
    """One call of `SpikeSlab`. It rides on the tag of the slab's variable, so copies keep it.

    Attributes
    ----------
    name, gamma, slab : str
        The model's names for the coefficients, their indicators and their working values.
    terms : Terms
    mask, precision, mean : tensor
        Over the working columns, 1 for those that are not exactly 0, and the slab's parameters.
        The precision is a matrix, or its diagonal.
    probability : tensor or None
        The inclusion probability by term, if the user gave a tensor.
    checks_rank : bool
        Whether dependent columns have no slab.
    settings : dict
        The priors as resolved, as text.
    sources : tuple of tensors
        The variables and data of the model on which the tensors depend.
    """

    name: str
    gamma: str
    slab: str
    terms: Terms
    mask: Tensor
    precision: Tensor
    mean: Tensor
    probability: Tensor | None
    checks_rank: bool
    settings: dict[str, str]
    sources: tuple[Tensor, ...] = ()

    def attach(self, model: Any) -> None:
        """Leave the block on the model in which it was declared."""
        named = [*model.root.free_RVs, *model.root.data_vars]
        reached = set(ancestors(self._tensors.values(), blockers=named))
        sources = tuple(variable for variable in named if variable in reached)
        model.named_vars[self.slab].tag.spike_slab = replace(self, sources=sources)

    def within(self, model: Any) -> "Block":
        """The block over a model's own variables, which ``pm.observe`` and ``pm.do`` copy."""
        own = {source: model.named_vars[source.name] for source in self.sources}
        changes = {source: copy for source, copy in own.items() if source is not copy}
        tensors = graph_replace(list(self._tensors.values()), changes, strict=False)
        return replace(self, **dict(zip(self._tensors, tensors, strict=True)))

    @property
    def _tensors(self) -> dict[str, Any]:
        names = ("mask", "precision", "mean", "probability")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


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
