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
from pytensor.tensor.linalg import cholesky, solve_triangular

from bvs_pymc.priors.resolved import DEPENDENT

_JITTER = 1e-13
"""Lets the factorisation of dependent columns finish, so that the model can be given -inf."""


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
    mask, precision = pt.cast(included, "float64"), pt.as_tensor(slab.precision)
    if slab.spike_precision is not None:
        precision, mask = pt.where(mask, precision, slab.spike_precision), pt.ones_like(mask)
    both, identity, mean = pt.outer(mask, mask), pt.eye(mask.shape[0]), mask * slab.mean
    if precision.ndim == 1:
        diagonal = pt.where(mask, precision, 1.0)
        prior, prior_root = identity * diagonal, identity * pt.sqrt(diagonal)
    else:
        prior = both * precision * (1 + _JITTER * identity) + identity * (1 - mask)
        prior_root = cholesky(prior)
    root = cholesky(both * approximation.precision * (1 + _JITTER * identity) + prior)
    pull = solve_triangular(root, mask * approximation.shift + prior @ mean, lower=True)
    allowed = pt.as_tensor(1.0)
    if slab.checks_rank:
        allowed = pt.all(pt.diag(prior_root) ** 2 > DEPENDENT * pt.diag(prior)).astype("float64")
    u = pm.CustomDist(
        name,
        root,
        prior_root,
        pull / slab.scale,
        mean / slab.scale,
        allowed,
        dist=_prior_draw,
        logp=_log_density,
        support_point=lambda rv, size, root, prior_root, pull, *_: pt.zeros_like(pull),
        signature="(k,k),(k,k),(k),(k),()->(k)",
    )
    return mask * slab.scale * _unit_coefficients(u, root, pull / slab.scale)


def _unit_coefficients(u: Tensor, root: Tensor, pull: Tensor) -> Tensor:
    """β over its scale, with u itself in the excluded places."""
    return solve_triangular(root.T, pull + u, lower=False)


def _log_density(
    u: Tensor, root: Tensor, prior_root: Tensor, pull: Tensor, mean: Tensor, allowed: Tensor
) -> Tensor:
    standard = (_unit_coefficients(u, root, pull) - mean) @ prior_root
    jacobian = pt.log(pt.diag(prior_root) / pt.diag(root))
    density = pt.sum(jacobian - standard**2 / 2 - np.log(2 * np.pi) / 2)
    return pt.where(allowed, density, -np.inf)


def _prior_draw(
    root: Tensor, prior_root: Tensor, pull: Tensor, mean: Tensor, allowed: Tensor, size: Tensor
) -> Tensor:
    standard = pm.Normal.dist(shape=pull.shape)
    return (mean + solve_triangular(prior_root.T, standard, lower=False)) @ root - pull
