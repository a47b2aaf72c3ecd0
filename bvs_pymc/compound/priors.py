"""The noise priors and the slabs as parts of a PyMC model."""

from typing import Any, NoReturn

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.compound.coordinates import SlabPrior
from bvs_pymc.compound.variables import derived_variable, python_draw
from bvs_pymc.priors.noise import HalfNormalNoise, InverseGammaNoise, Noise
from bvs_pymc.priors.resolved import GaussianSlab, GMixture, needs_full_rank


def noise_sd(noise: Noise | None) -> Tensor:
    """Declare σ on the working scale. `noise_values` gives initial values for it."""
    if isinstance(noise, HalfNormalNoise):
        return pm.HalfNormal("noise_sd", noise.scale)
    if isinstance(noise, InverseGammaNoise):
        return pt.sqrt(pm.InverseGamma("noise_variance", noise.df / 2, noise.sum_of_squares / 2))
    advice = "noise=, such as bvs.HalfNormalNoise(1.0)"
    return pt.exp(improper("log_noise_sd", pt.as_tensor(0.0), advice))


def improper(name: str, log_density: Tensor, advice: str) -> Tensor:
    """Declare a flat variable. Asked for a prior draw, it names the argument that mends it."""

    def refuse(_: np.random.Generator) -> NoReturn:
        raise ValueError(f"The prior of {name} is improper, and has no draws. Pass {advice}.")

    return derived_variable(
        name,
        [log_density],
        logp=lambda value, constant: constant + pt.zeros_like(value),
        draw=lambda _: python_draw(refuse, 0.0),
        start=0.0,
    )


def slab_prior(
    slab: GaussianSlab | GMixture, gram: Any, sigma: Any = 1.0, g_name: str = "g"
) -> SlabPrior:
    """A slab for columns with the given X'X, in the units of an approximation made at σ = 1.

    Under a mixture of g-priors, this declares g.
    """
    if isinstance(slab, GMixture):
        return SlabPrior(gram / _g(g_name, slab), scale=sigma, checks_rank=True)
    if not slab.scales_with_noise:
        spike = sigma**2 / slab.spike_sd**2 if slab.spike_sd else None
        return SlabPrior(sigma**2 * slab.ridge, scale=sigma, spike_precision=spike)
    precision = slab.gram_weight * gram + np.diag(slab.ridge)
    return SlabPrior(precision, slab.mean, sigma, checks_rank=needs_full_rank(slab))


def _g(name: str, prior: GMixture) -> Tensor:
    if prior.rate:
        return pm.InverseGamma(name, prior.power - 1, prior.rate)
    # log(1 + g/scale) is exponential, and its light tail suits NUTS better than g's own.
    growth = pm.Exponential(f"{name}_growth", prior.tail - 1)
    return pm.Deterministic(name, prior.scale * pt.expm1(growth))
