"""The model that `sample` runs: the user's, in the coordinates that suit NUTS and single flips.

The user's own model is never changed, and its draws never hold a u. So nothing that is later done
with it depends on the approximation.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.compound.coordinates import Approximation, SlabPrior, slab_coefficients
from bvs_pymc.compound.labels import frozen
from bvs_pymc.own_model.approximation import Expansion
from bvs_pymc.own_model.graph import ModelGraph

RECORDED = "user "
"""What the names of the user's variables start with here."""

_WIDEST_INTEGER = 2**40


def declare_private(graph: ModelGraph, expansion: Expansion) -> Any:
    """The model of ``gamma`` and ``u`` for all the blocks, and of ``v`` for the rest."""
    others, coupled = [*graph.coupled, *graph.large, *graph.apart], len(expansion.spread)
    with pm.Model(model=None, check_bounds=graph.model.check_bounds) as model:
        gamma = pm.Bernoulli("gamma", 0.5, shape=len(graph.flat_initial(graph.gammas)))
        values = graph.split(gamma, graph.gammas)
        for index, variable in enumerate(graph.discrete):
            values[variable] = _flat_like(f"discrete_{index}", variable, graph.initial(variable))
        if others:
            v = pm.Flat("v", shape=len(expansion.centre))
            spread = frozen("spread", expansion.spread) @ v[:coupled]
            unshifted = frozen("centre", expansion.centre) + pt.concatenate([spread, v[coupled:]])
            values |= graph.split(unshifted, others)
        mask, precision, mean = graph.slab(values)
        beta = slab_coefficients(
            "u",
            pt.specify_shape(mask, graph.columns),
            Approximation(frozen("H", expansion.precision), frozen("h", expansion.shift)),
            SlabPrior(precision, mean, checks_rank=any(b.checks_rank for b in graph.blocks)),
        )
        if coupled:
            shifted = unshifted[:coupled] + frozen("slope", expansion.slope) @ beta
            moved = graph.split(shifted, graph.coupled)
            values |= {rv: value for rv, value in moved.items() if rv not in graph.above_slabs}
        pm.Potential(
            "rest", graph.log_density_without_slabs(values | graph.split(beta, graph.slabs))
        )
        # An excluded u is standard normal, which makes the slab's value there a draw of its prior.
        diagonal = precision if precision.ndim == 1 else pt.diagonal(precision)
        slab = pt.where(mask, beta, mean + model["u"] / pt.sqrt(diagonal))
        for name, tensor in graph.outputs(values | graph.split(slab, graph.slabs)).items():
            pm.Deterministic(RECORDED + name, tensor)
    return model


def _flat_like(name: str, variable: Tensor, initial: Any) -> Tensor:
    """A discrete variable of constant density, which gets from PyMC the step for the user's."""
    options = {"shape": initial.shape, "initval": initial}
    if isinstance(variable.owner.op, pm.Bernoulli):
        return pm.Bernoulli(name, 0.5, **options)
    if isinstance(variable.owner.op, pm.Categorical):
        levels = int(variable.owner.inputs[-1].shape[-1].eval(mode="FAST_COMPILE"))
        return pm.Categorical(name, np.full(levels, 1 / levels), **options)
    return pm.DiscreteUniform(name, -_WIDEST_INTEGER, _WIDEST_INTEGER, **options)
