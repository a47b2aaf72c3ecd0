"""The linear model as a PyMC model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bvs_pymc.arrays import Flags
from bvs_pymc.compound.coordinates import Approximation, slab_coefficients
from bvs_pymc.compound.indicators import column_mask, indicators
from bvs_pymc.compound.labels import data_coefficients, design_coords, frozen
from bvs_pymc.compound.priors import improper, noise_sd, slab_prior
from bvs_pymc.compound.variables import derived_variable
from bvs_pymc.design.matrix import Design
from bvs_pymc.priors.noise import Noise
from bvs_pymc.priors.resolved import GaussianSlab, GMixture
from bvs_pymc.regression import Level, Regression


def declare_linear(
    design: Design,
    regression: Regression,
    level: Level,
    noise: Noise | None,
    possible: Callable[[Flags], bool] | None,
) -> Any:
    """The model, with the data in their own units as ``X`` and ``response``, and ``y`` observed.

    The approximation is exact here. It and the scaling are frozen, so new data never change β.
    """
    slab = regression.slab
    if not isinstance(slab, GaussianSlab | GMixture):
        raise ValueError(
            f"{slab!r} is a score and no prior, so it has no PyMC model. Use method='gibbs' or "
            "method='exact'."
        )
    with pm.Model(coords=design_coords(design), model=None) as model:
        gamma = indicators("gamma", design.space, design.live, possible=possible)
        sd = noise_sd(noise)
        gram = frozen("gram", regression.X.T @ regression.X)
        approximation = Approximation(gram, frozen("cross", regression.y @ regression.X))
        mask = column_mask(gamma, design.basis.widths)
        working = slab_coefficients("u", mask, approximation, slab_prior(slab, gram, sd))
        scale, shift = (
            frozen("scale", level.scale),
            frozen("shift", level.shift),
        )
        beta = data_coefficients(design, scale * working)
        sigma = pm.Deterministic("sigma", scale * sd)
        mean = pm.Deterministic("level", shift + scale * _working_level(level, sd))
        centre = frozen("centre", level.centre)
        pm.Deterministic("intercept", mean - pt.sum(centre * beta))
        X = pm.Data("X", design.encoder(design.rows), dims=("row", "column"))
        if design.weights is not None:
            weights = pm.Data("weights", design.weights, dims="row")
            sigma = sigma / pt.sqrt(weights / frozen("mean_weight", design.weights.mean()))
        response = pm.Data("response", design.response.to_numpy(dtype=float), dims="row")
        pm.Normal(
            "y", mean + (X - centre) @ beta, sigma, observed=response, shape=X.shape[0], dims="row"
        )
    return model


def _working_level(level: Level, sd: Any) -> Any:
    """The intercept at the columns' means, through a variable that is N(0, 1) given σ."""
    mean, root = frozen("mean", level.mean), frozen("root", np.sqrt(level.precision))
    if level.prior_sd is None:
        score = improper("level_score", pt.log(sd), "intercept_sd=, such as 1.0")
    else:
        score = derived_variable(
            "level_score",
            [-mean * root / sd, level.prior_sd * root],
            logp=lambda value, *normal: pm.logp(pm.Normal.dist(*normal), value),
            draw=pm.Normal.dist,
            start=0.0,
        )
    return mean + sd / root * score
