"""The change of coordinates that lets NUTS and single flips share one model.

With β = γ b, an excluded b roams its wide prior while an included one is pinned by the data, so no
step size suits both and flips are refused. Instead, take a Gaussian approximation
exp(h'β - β'Hβ/2) of the likelihood, let LL' = H_γ + Ω_γ for the slab's precision Ω, and sample u in

    β_γ = (LL')⁻¹ (h_γ + Ω_γ b_γ) + L'⁻¹ u_γ,

with the excluded u standard normal. Then u is near N(0, I) in every model, and a flip at fixed u is
nearly a collapsed move. u carries the exact density that makes β follow its prior, so a poor
approximation costs mixing and never correctness.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.compound.operations import Coefficients, Coordinates
from bvs_pymc.compound.variables import derived_variable


class Approximation(NamedTuple):
    """H and h. Stored draws of u mean nothing without them, so never let new data change them."""

    precision: Any
    shift: Any


class SlabPrior(NamedTuple):
    """β_γ ~ N(mean_γ, scale² Ω_γ⁻¹). Each field is an array, or a tensor of the model.

    Attributes
    ----------
    precision : (column, column) or (column,)
        Ω, or its diagonal.
    mean : (column,)
    scale : scalar
        It divides the approximation's H and h too, which are then those at a scale of 1.
    spike_precision : scalar, optional
        That of a coefficient that is out, if it is not exactly 0. Ω must be diagonal.
    checks_rank : bool
        Give -inf to a model for which Ω_γ is singular.
    """

    precision: Any
    mean: Any = 0.0
    scale: Any = 1.0
    spike_precision: Any = None
    checks_rank: bool = False


def slab_coefficients(
    name: str, included: Tensor, approximation: Approximation, slab: SlabPrior
) -> Tensor:
    """Declare u under `name` in the current model, and return β.

    Parameters
    ----------
    name : str
    included : (column,) tensor
        1 for the columns of the terms that are in, and otherwise 0.
    approximation : Approximation
    slab : SlabPrior
    """
    arguments, change = _arguments(included, approximation, slab), Coefficients(slab.checks_rank)
    u = derived_variable(
        name,
        arguments,
        logp=lambda u, *given: change(*given, u)[1],
        draw=_prior_draw,
        start=np.zeros(_length(included)),
    )
    return change(*arguments, u)[0]


def _length(vector: Tensor) -> int:
    return vector.type.shape[0] or int(vector.shape.eval(mode="FAST_COMPILE")[0])


def _arguments(included: Tensor, approximation: Approximation, slab: SlabPrior) -> list[Any]:
    """What the operations take first."""
    columns = _length(included)
    mask = pt.specify_shape(pt.cast(included, "float64"), columns)
    precision, mean = pt.as_tensor(slab.precision), slab.mean
    if slab.spike_precision is not None:
        precision, mask = pt.where(mask, precision, slab.spike_precision), np.ones(columns)
    mean = np.full(columns, mean, dtype=float) if np.isscalar(mean) else mean
    return [mask, *approximation, pt.atleast_2d(precision), mean, pt.as_tensor(slab.scale)]


def _prior_draw(mask: Tensor, precision: Tensor, shift: Tensor, *slab: Tensor) -> Tensor:
    columns = _length(mask)
    standard = pm.Normal.dist(shape=columns)
    no_data = pt.zeros((columns, columns)), pt.zeros(columns)
    beta, _ = Coefficients(False)(mask, *no_data, *slab, standard)
    return Coordinates()(mask, precision, shift, *slab, beta, standard)
