"""A generalised linear model as arrays, which every route reads.

The parameters that are not linear stand in a vector of four `scales`, each unbounded:

==========  ===================================================================
DISPERSION  log(1/√α) for the negative binomial, and log σ for Student's t
TAIL        log(ν - 2) for Student's t
WIDTH       log √g under a mixture of g-priors
SPREAD      log τ for varying intercepts, or log(τ/σ) for Student's t
==========  ===================================================================

An entry that the model does not have stays at 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.design.selection import Selection
from bvs_pymc.families.glm.likelihoods import LEAST_NU, NU_RATE, Likelihood
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.support.arrays import Flags, Floats, Ints

DISPERSION, TAIL, WIDTH, SPREAD = range(4)

_LITTLE_INFORMATION = 25.0


class NoisePrior(NamedTuple):
    """The density of log σ is proportional to σ^-dof exp(-squares/(2σ²) - precision σ²/2)."""

    dof: float = 0.0
    squares: float = 0.0
    precision: float = 0.0


@dataclass(frozen=True, eq=False)
class GLMRegression(Selection):
    """Row i has the linear predictor η_i = offset_i + level + effect_(group i) + x_i'β.

    `X` is only what the slab is built from: its inner products are those of the predictors,
    centred and weighted by the rows' information. For Student's t, the sds of the level's prior
    and of the effects are multiples of σ, and so is the slab's if it scales with the noise.

    Attributes
    ----------
    predictors : (row, column) float
        Centred, and stored column by column.
    y, trials, weights, offset : (row,) float
        A row's weight multiplies its log likelihood.
    information : (row,) float
        The weights of the slab's inner products.
    groups : (row,) int or None
    likelihood : Likelihood
    size : float
        The number of observations.
    level_precision : float
        That of the level's normal prior, which is flat at 0.
    noise : NoisePrior
    """

    predictors: Floats
    y: Floats
    trials: Floats
    weights: Floats
    offset: Floats
    information: Floats
    groups: Ints | None
    likelihood: Likelihood
    size: float
    level_precision: float
    noise: NoisePrior

    @property
    def has_noise(self) -> bool:
        """Whether there is a σ."""
        return "sigma" in self.likelihood.dispersions

    @property
    def roughness(self) -> float:
        """How far from Gaussian the likelihood may be: 1 with the information of 25 rare events."""
        return min(1.0, _LITTLE_INFORMATION / float(self.information.sum()))

    @cached_property
    def group_count(self) -> int:
        """The number of varying intercepts."""
        return 0 if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def unknown_scales(self) -> Ints:
        """The entries of the scales that this model has."""
        count = len(self.likelihood.dispersions)
        return np.flatnonzero([count > 0, count > 1, bool(self.slab.mixture), self.group_count])

    @cached_property
    def distinct_responses(self) -> tuple[Floats, Floats]:
        """Values of y that stand for all in the likelihood's constant, and their total weights."""
        values, which = np.unique(0 * self.y if self.has_noise else self.y, return_inverse=True)
        return values, np.bincount(which, self.weights)

    def dispersions(self, scales: Floats) -> dict[str, Any]:
        """The likelihood's keywords, for (..., scale) values and (..., row) predictors."""
        return self.likelihood.from_logs(scales[..., DISPERSION, None], scales[..., TAIL, None])

    def log_likelihood(self, eta: Floats, scales: Floats) -> Any:
        """For (..., row) linear predictors without the offset, up to a constant."""
        given = self.dispersions(scales)
        total = self.likelihood.kernel(self.y, eta + self.offset, self.trials, **given)
        if not given:
            return total @ self.weights
        values, weights = self.distinct_responses
        return total @ self.weights + self.likelihood.constant(values, **given) @ weights

    def log_scale_prior(self, scales: Floats) -> Any:
        """The log prior of (..., scale) values, up to a constant. A score has none."""
        dispersion, tail, width, spread = np.moveaxis(scales, -1, 0)
        density = np.zeros_like(dispersion)
        if self.slab.score:
            return density
        if self.has_noise:
            variance, nu = np.exp(2 * dispersion), LEAST_NU + np.exp(tail)
            dof, squares, precision = self.noise
            density += -dof * dispersion - (squares / variance + precision * variance) / 2
            density += np.log(nu) - NU_RATE * nu + tail
        elif self.likelihood.dispersions:
            density += dispersion - np.exp(dispersion)
        if self.slab.mixture:
            density += self.slab.mixture.log_density(2 * width)
        if self.group_count:
            density += spread - np.exp(2 * spread) / 2
        return density

    def log_noise(self, scales: Floats) -> Any:
        """log σ, or 0 in a family that has none."""
        return scales[..., DISPERSION] * self.has_noise

    def log_slab_scale(self, scales: Floats) -> Any:
        """The log of the factor on the slab's sd."""
        return scales[..., WIDTH] + self.log_noise(scales) * self.slab.scales_with_noise

    def slab_precision(self, columns: Any) -> Floats:
        """Ω for some columns, before that factor."""
        X, ridge = self.X[:, columns], np.diag(self.slab.ridge[columns])
        return self.slab.gram_weight * X.T @ X + ridge if self.slab.gram_weight else ridge

    def with_spike_as_term(self) -> GLMRegression:
        """The same model under SSVS, with no spike. Any other slab leaves it as it is.

        Each coefficient is the sum of two: one from the spike, in a last, forced term that repeats
        every column, and one that is 0 or has the rest of the slab's variance.
        """
        if not self.slab.spike_sd or not len(self.widths):
            return self
        space, spike = self.space, np.full(self.X.shape[1], self.slab.spike_sd**2)
        ridge = 1 / np.r_[1 / self.slab.ridge - spike, spike]
        return replace(
            self,
            X=np.tile(self.X, 2),
            predictors=np.asfortranarray(np.tile(self.predictors, 2)),
            starts=np.r_[self.starts, len(ridge)],
            space=replace(
                space, forced=np.r_[space.forced, True], log_odds=np.r_[space.log_odds, 0]
            ),
            slab=ResolvedSlab(0.0, ridge, 0 * ridge, scales_with_noise=False),
        )

    def summed_over_spike(self, beta: Floats) -> Floats:
        """From the (..., column) coefficients of `with_spike_as_term`, this model's."""
        columns = self.X.shape[1]
        return beta[..., :columns] + beta[..., columns:] if self.slab.spike_sd else beta

    def with_spike_in(self, models: Flags) -> Flags:
        """From (..., term) indicators, those of `with_spike_as_term`."""
        if not self.slab.spike_sd or not len(self.widths):
            return models
        return np.concatenate([models, np.ones_like(models[..., :1])], axis=-1)
