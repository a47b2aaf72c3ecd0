"""Slabs: the priors on the coefficients of the terms that are in.

They are stated for columns and a response that have been divided by their sd. Below, n is the
number of rows, and X the centred columns of the terms that are in.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bvs_pymc.arguments import check_number, check_share
from bvs_pymc.priors.by_term import ByTerm, checked


@dataclass(frozen=True)
class GPrior:
    """Zellner's g-prior, β ~ N(0, g σ² (X'X)⁻¹).

    A model whose columns are linearly dependent has no such prior, and gets probability 0.

    Parameters
    ----------
    g : float or "benchmark", optional
        The default is n, the unit information prior. "benchmark" is max(n, p²), for p candidate
        columns (Fernández, Ley and Steel 2001).
    """

    g: float | Literal["benchmark"] | None = None

    def __post_init__(self) -> None:
        if self.g not in (None, "benchmark"):
            check_number("g (unless it is 'benchmark')", self.g)


@dataclass(frozen=True)
class ShrunkGPrior:
    """A g-prior shrunk toward its diagonal, β ~ N(b, σ² Ω⁻¹) (Brodersen et al. 2015).

    Ω = (κ/n) ((1 - d) X'X + d diag(X'X)). For d > 0 it exists for any columns.

    Parameters
    ----------
    information_weight : float
        κ, the number of rows that the prior is worth.
    diagonal_shrinkage : float
        d, from 0 to 1.
    mean : float or mapping, optional
        b, by term. Terms left out get 0, and so must a term of several columns.
    """

    information_weight: float = 1.0
    diagonal_shrinkage: float = 0.5
    mean: ByTerm | None = None

    def __post_init__(self) -> None:
        check_number("information_weight", self.information_weight)
        check_share("diagonal_shrinkage", self.diagonal_shrinkage)
        if self.mean is not None:
            finite = partial(check_number, above=-math.inf)
            object.__setattr__(self, "mean", checked("mean", self.mean, finite))


@dataclass(frozen=True)
class NormalSlab:
    """Each coefficient is exactly 0, or N(0, sd²) whatever the noise.

    Parameters
    ----------
    sd : float or mapping
        One sd, or an sd by term, in which terms left out get 1. In `SpikeSlab` it may be a random
        variable.
    """

    sd: ByTerm = 1.0

    def __post_init__(self) -> None:
        if not hasattr(self.sd, "owner"):  # a PyTensor variable has no value to check
            object.__setattr__(self, "sd", checked("sd", self.sd, check_number))


@dataclass(frozen=True)
class SSVS:
    """A narrow normal for a term that is out, and a wide one for a term that is in.

    This is the stochastic search prior of George and McCulloch (1993). No coefficient is exactly
    0, and "in" means larger than the spike allows.
    """

    spike_sd: float
    slab_sd: float

    def __post_init__(self) -> None:
        check_number("spike_sd", self.spike_sd)
        check_number("slab_sd", self.slab_sd, above=self.spike_sd)


@dataclass(frozen=True)
class HyperG:
    """The g-prior with p(g) ∝ (1 + g)^(-a/2), for a > 2 (Liang et al. 2008)."""

    a: float = 3.0

    def __post_init__(self) -> None:
        check_number("a", self.a, above=2)


@dataclass(frozen=True)
class HyperGN(HyperG):
    """The hyper-g/n prior: the g-prior with p(g) ∝ (1 + g/n)^(-a/2) (Liang et al. 2008)."""


@dataclass(frozen=True)
class ZellnerSiow:
    """The g-prior with g ~ InverseGamma(1/2, n/2), which makes β multivariate Cauchy."""


@dataclass(frozen=True)
class BIC:
    """Weigh each model by exp(-BIC/2), and leave its least-squares coefficients unshrunk.

    This is a score and no prior, so it has no PyMC model: use the gibbs or the exact route.
    """


@dataclass(frozen=True)
class EmpiricalBayes:
    """The g-prior at each model's own best g, max(F - 1, 0): local empirical Bayes.

    This is a score and no prior, so it has no PyMC model: use the gibbs or the exact route.
    """


type Slab = GPrior | ShrunkGPrior | NormalSlab | SSVS | HyperG | ZellnerSiow | BIC | EmpiricalBayes
