"""A slab as the numbers that the routes read. No route knows which slab they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats, Ints


class Columns(NamedTuple):
    """What a slab is told of the working columns.

    Attributes
    ----------
    terms : sequence of str
    widths : (term,) int
        Each term's number of columns, which is 0 for one that is in no model.
    squares : (column,) float
        The diagonal of X'X.
    rows : float
        The number of observations, or their effective number.
    """

    terms: Sequence[str]
    widths: Ints
    squares: Floats
    rows: float

    @classmethod
    def of(cls, X: Floats, terms: Sequence[str], widths: Ints, rows: float) -> Columns:
        """From the columns themselves, or any matrix that has their inner products."""
        return cls(terms, widths, np.einsum("ij,ij->j", X, X), rows)


class GMixture(NamedTuple):
    """p(g) = exp(log_constant - rate/g) g^-power (1 + g/scale)^-tail."""

    log_constant: float
    power: float
    rate: float
    tail: float
    scale: float

    def log_density(self, log_g: Any) -> Any:
        """That of log g."""
        g = np.exp(log_g)
        fall = self.rate / g + self.tail * np.log1p(g / self.scale)
        return self.log_constant + (1 - self.power) * log_g - fall


@dataclass(frozen=True)
class ResolvedSlab:
    """β_γ ~ N(mean_γ, Ω_γ⁻¹), where Ω = gram_weight X'X + diag(ridge).

    Attributes
    ----------
    gram_weight : float
    ridge, mean : (column,) float
    scales_with_noise : bool
        Whether that covariance is multiplied by σ².
    spike_sd : float
        A coefficient that is out is N(0, spike_sd²).
    mixture : GMixture, optional
        The prior of a factor g on the covariance.
    score : {"bic", "empirical"}, optional
        A way to weigh models that takes the place of a prior.
    """

    gram_weight: float
    ridge: Floats
    mean: Floats
    scales_with_noise: bool = True
    spike_sd: float = 0.0
    mixture: GMixture | None = None
    score: Literal["bic", "empirical"] | None = None

    @property
    def has_determinant(self) -> bool:
        """Whether the evidence depends on more than a model's fit and size, unlike a g-prior's."""
        return bool(self.gram_weight == 0 or self.ridge.any() or self.mean.any())

    @property
    def g(self) -> float | None:
        """Its g, if this is a g-prior with a fixed one."""
        return None if self.has_determinant or self.mixture or self.score else 1 / self.gram_weight

    @property
    def needs_full_rank(self) -> bool:
        """Whether a model with dependent columns has probability 0."""
        return not self.ridge.all()
