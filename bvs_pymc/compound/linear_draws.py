"""The free variables of the linear model's PyMC form, for draws that came by another route."""

import numpy as np

from bvs_pymc.arrays import Floats
from bvs_pymc.compound.draws import slab_coordinates, working_coefficients
from bvs_pymc.design.matrix import Design
from bvs_pymc.outputs import Variables
from bvs_pymc.priors.noise import HalfNormalNoise, Noise
from bvs_pymc.priors.resolved import GaussianSlab, GMixture
from bvs_pymc.regression import Level, Regression


def noise_values(noise: Noise | None, sd: Floats | float) -> Variables:
    """The variable that `noise_sd` declares, at the values that put σ at `sd`."""
    sd = np.asarray(sd)
    if noise is None:
        return {"log_noise_sd": np.log(sd)}
    return {"noise_sd": sd} if isinstance(noise, HalfNormalNoise) else {"noise_variance": sd**2}


def free_variables(
    draws: Variables, design: Design, regression: Regression, level: Level, noise: Noise | None
) -> Variables:
    """What `declare_linear` samples, from draws of γ, β, the level and σ in the data's units."""
    slab, rng = regression.slab, np.random.default_rng(0)
    if not isinstance(slab, GaussianSlab | GMixture):
        return {}
    sd = draws["sigma"] / level.scale
    centred = (draws["level"] - level.shift) / level.scale - level.mean
    found = {**noise_values(noise, sd), "level_score": centred * np.sqrt(level.precision) / sd}
    beta = working_coefficients(design.basis, draws["beta"]) / level.scale
    mask = np.repeat(draws["gamma"], design.basis.widths, axis=-1)
    gram, cross = regression.X.T @ regression.X, regression.y @ regression.X
    if isinstance(slab, GMixture):
        g = draws["g"]
        found |= {} if slab.rate else {"g_growth": np.log1p(g / slab.scale)}
        omega, mean, factor = gram, 0.0 * cross, 1 / g[..., None]
    elif slab.scales_with_noise:
        omega, mean, factor = slab.gram_weight * gram + np.diag(slab.ridge), slab.mean, np.ones(1)
    else:
        omega, mean, factor = slab.ridge, slab.mean, sd[..., None] ** 2
        if slab.spike_sd:
            factor = factor * np.where(mask, 1.0, slab.spike_sd**-2 / slab.ridge)
            mask = np.ones_like(mask)
    return {**found, "u": slab_coordinates(beta, mask, gram, cross, omega, mean, sd, rng, factor)}
