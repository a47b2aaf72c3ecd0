"""The change of coordinates that lets NUTS and single flips share one model.

With β = γ b, an excluded b roams its wide prior while an included one is pinned by the data, so no
step size suits both and flips are refused. Instead, take a Gaussian approximation
exp(h'β - β'Hβ/2) of the likelihood, let LL' = H_γ + Ω_γ for the slab's precision Ω, and sample u in

    β_γ = (LL')⁻¹ (h_γ + Ω_γ b_γ) + L'⁻¹ u_γ,

with the excluded u standard normal. Then u is near N(0, I) in every model, and a flip at fixed u is
nearly a collapsed move. Parameters such as an intercept follow β, or a flip would leave them where
the old model wanted them. The Jacobian is carried, so a poor approximation costs only mixing.

Both maps are PyMC transforms. So draws hold the model's own variables, and mean the same whatever
the approximation was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.engines.compound.block import Block, SlabParameters, joint_parameters
from bvs_pymc.engines.compound.operations import Coefficients, Coordinates, dot
from bvs_pymc.engines.compound.variables import (
    Bijection,
    FrozenModel,
    derived_variable,
    frozen,
    split,
)
from bvs_pymc.support.arrays import Floats


@dataclass(frozen=True)
class Expansion:
    """A Gaussian approximation of a posterior. Every variable is on its unconstrained scale.

    Attributes
    ----------
    precision, shift : (column, column) and (column,) float
        H and h, with the followers integrated out, at a noise of 1.
    others : mapping
        For each variable besides the blocks' own and the followers, a typical value and an sd.
    followers : mapping
        The shape of each variable that follows β. End to end they are centre + slope β + spread v.
    centre, slope, spread : (entry,), (entry, column) and (entry, entry) float
    """

    precision: Floats
    shift: Floats
    others: Mapping[str, tuple[Any, Any]]
    followers: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    centre: Any = ()
    slope: Any = ()
    spread: Any = ()


def change_coordinates(plain: Any, blocks: Sequence[Block], expansion: Expansion) -> Any:
    """A copy of a model that has all of its variables, and shares its data."""
    slabs = [plain.named_vars[block.slab] for block in blocks]
    followers = [variable for variable in plain.free_RVs if variable.name in expansion.followers]
    others = [variable for variable in plain.free_RVs if variable not in {*slabs, *followers}]
    later = [variable for variable in others if set(slabs) & set(ancestors([variable]))]
    # The slabs need every indicator, so one that depends on a slab gets its density afterwards.
    chained = [variable for variable in later if variable.name in {b.gamma for b in blocks}]
    with FrozenModel(model=None, check_bounds=plain.check_bounds) as model:
        copier = _Copier(plain, model)
        for gamma in chained:
            copier.copies[gamma] = pm.Bernoulli(gamma.name, 0.5, shape=gamma.type.shape)
        copier.add([variable for variable in others if variable not in later], model.free_RVs)
        parameters = SlabParameters(*copier.copied(joint_parameters(blocks)))
        values = _declare_slabs(blocks, parameters, expansion)
        if len(blocks) > 1:
            shapes = [block.parameters.mask.type.shape for block in blocks]
            copier.add(slabs, model.deterministics, split(values, shapes))
        copier.copies.setdefault(slabs[0], values)
        copier.add([variable for variable in later if variable not in chained], model.free_RVs)
        for gamma in chained:
            pm.Potential(f"{gamma.name} prior", copier.logp(gamma, copier.copies[gamma]))
        if followers:
            _declare_followers(copier, followers, parameters.mask * values, expansion)
        copier.add(plain.deterministics, model.deterministics)
        copier.add(plain.observed_RVs, model.observed_RVs)
        copier.add(plain.potentials, model.potentials, copier.copied(plain.potentials))
        if "u" not in {*model.named_vars, *model.coords}:
            u = model.rvs_to_transforms[values].forward(values, *values.owner.inputs)
            pm.Deterministic("u", u)
    return model


class _Copier:
    """Puts a model's variables in a new one, each built on the copies that have been made."""

    def __init__(self, plain: Any, model: Any) -> None:
        self.plain, self.model = plain, model
        # To whatever depends on it, an observed variable is its data.
        self.copies = {variable: plain.rvs_to_values[variable] for variable in plain.observed_RVs}
        self._nodes: dict[Any, Any] = {}
        model.add_coords(plain.coords, lengths=plain.dim_lengths)
        for data in plain.data_vars:
            model.register_data_var(data, plain.named_vars_to_dims.get(data.name))

    def copied(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        changes = {old: new for old, new in self.copies.items() if old is not new}
        return graph_replace(list(tensors), changes, strict=False)

    def remade(self, variable: Tensor) -> Tensor:
        """A variable on copies of its inputs. The two parts of an imputed one stay one node."""
        if (node := variable.owner) not in self._nodes:
            self._nodes[node] = node.clone_with_new_inputs(self.copied(node.inputs), strict=False)
        return self._nodes[node].outputs[variable.index]

    def logp(self, variable: Tensor, value: Tensor) -> Tensor:
        """The density of a copy. PyMC must not see its parents, or would derive theirs too."""
        hidden = {parent: parent.type() for parent in self.model.free_RVs}
        given, value = graph_replace([self.remade(variable), value], hidden, strict=False)
        density = pm.logp(given, value, warn_rvs=False).sum()
        return graph_replace(density, {new: old for old, new in hidden.items()}, strict=False)

    def add(self, variables: Sequence[Tensor], kind: list[Tensor], values: Any = None) -> None:
        """Add variables to one of the model's lists, with the given values or else their own."""
        for index, variable in enumerate(variables):
            copy = self.remade(variable) if values is None else values[index].copy()
            copy.name = variable.name
            if kind is not self.model.observed_RVs:
                self.copies[variable] = copy
            if kind is self.model.free_RVs or kind is self.model.observed_RVs:
                self.model.create_value_var(
                    copy,
                    default_transform=None,
                    transform=self.plain.rvs_to_transforms[variable],
                    value_var=self.plain.rvs_to_values[variable],
                )
            if kind is self.model.free_RVs:
                self.model.set_initval(copy, self.plain.rvs_to_initial_values[variable])
            kind.append(copy)
            self.model.add_named_variable(copy, self.plain.named_vars_to_dims.get(variable.name))


def _declare_slabs(blocks: Sequence[Block], slab: SlabParameters, expansion: Expansion) -> Tensor:
    """The values of all the slabs as one variable, which is sampled as u."""
    approximation = frozen(expansion.precision), frozen(expansion.shift)
    whiten = Coefficients(checks_rank=not all(block.selection.all_possible for block in blocks))

    def mapped(operation: Any, vector: Tensor, *parameters: Tensor) -> Any:
        mask, precision, mean, noise = parameters
        return operation(mask, *approximation, pt.atleast_2d(precision), mean, noise, vector)

    def logp(values: Tensor, *parameters: Tensor) -> Tensor:
        # The map that made the values knows the density of u, Jacobian and all, at no more cost.
        for variable in ancestors([values]):
            if variable.owner is not None and isinstance(variable.owner.op, Coefficients):
                return variable.owner.outputs[1]
        return pm.logp(SlabParameters(*parameters).distribution(), values).sum()

    return derived_variable(
        " and ".join(block.slab for block in blocks),
        slab,
        logp=logp,
        draw=lambda *parameters: SlabParameters(*parameters).distribution(),
        start=np.zeros(len(expansion.shift)),
        bijection=Bijection(
            partial(mapped, Coordinates()), lambda *given: mapped(whiten, *given)[0]
        ),
    )


def _declare_followers(
    copier: _Copier, followers: Sequence[Tensor], beta: Tensor, expansion: Expansion
) -> None:
    """The followers' unconstrained values as one variable, which is sampled as v."""
    stand_in = pt.vector(shape=(len(expansion.centre),))
    parts = split(stand_in, list(expansion.followers.values()))
    transforms = [copier.plain.rvs_to_transforms[follower] for follower in followers]
    by_name, before = dict(zip(expansion.followers, parts, strict=True)), dict(copier.copies)
    draws, density = {}, pt.zeros(())
    for variable, drawn, transform in zip(
        followers, copier.copied(followers), transforms, strict=True
    ):
        given = copier.remade(variable)
        value = free = by_name[variable.name]
        if transform is not None:
            value = transform.backward(free, *given.owner.inputs)
            density += transform.log_jac_det(free, *given.owner.inputs).sum()
            drawn = transform.forward(drawn, *drawn.owner.inputs)
        density += copier.logp(variable, value)
        draws[variable.name], copier.copies[variable] = drawn.ravel(), value

    spread, inverse = frozen(expansion.spread), frozen(np.linalg.inv(expansion.spread))
    expected = frozen(expansion.centre) + dot(frozen(expansion.slope), beta)
    joint = derived_variable(
        "_".join([*expansion.followers, "unconstrained"]),
        [expected, density, pt.concatenate([draws[name] for name in expansion.followers])],
        logp=lambda value, _, density, __: graph_replace(density, {stand_in: value}, strict=False),
        draw=lambda *given: given[-1],
        start=np.zeros(len(expansion.centre)),
        bijection=Bijection(
            lambda value, expected, *_: dot(inverse, value - expected),
            lambda v, expected, *_: expected + dot(spread, v),
        ),
    )
    values = graph_replace([copier.copies[variable] for variable in followers], {stand_in: joint})
    copier.copies = before
    copier.add(followers, copier.model.deterministics, values)
