"""Slabs: the priors on the coefficients of the terms that are in.

They are stated for columns and a response that have been divided by their sd. Below, n is the
number of rows, and X the centred columns of the terms that are in.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, ClassVar, Literal

import numpy as np

from bvs_pymc.priors.by_term import ByTerm, checked, spread
from bvs_pymc.priors.resolved import Columns, GMixture, ResolvedSlab
from bvs_pymc.support.arguments import check_number, check_share, listed


class Slab(ABC):
    """A slab turns itself into numbers, and every route works from those alone."""

    needs_columns: ClassVar[bool] = True
    """Whether it is built from X'X."""

    def filled(self, columns: Columns) -> Slab:
        """The slab with its defaults filled in."""
        return self

    @abstractmethod
    def resolve(self, columns: Columns) -> ResolvedSlab:
        """The filled slab as numbers."""


def resolve_slab(slab: object, columns: Columns) -> tuple[Slab, ResolvedSlab]:
    """A user's slab with its defaults filled in, and as numbers."""
    if not isinstance(slab, Slab):
        raise ValueError(f"slab must be a slab such as GPrior() or NormalSlab(1.0), not {slab!r}.")
    return (filled := slab.filled(columns)), filled.resolve(columns)


def _like_a_g_prior(columns: Columns, g: Any = 1.0, **others: Any) -> ResolvedSlab:
    zeros = np.zeros_like(columns.squares)
    return ResolvedSlab(1 / g, zeros, zeros, **others)


@dataclass(frozen=True)
class GPrior(Slab):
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

    def __repr__(self) -> str:
        """With survey weights the default g is an effective size, which has many decimals."""
        return f"GPrior(g={float(f'{self.g:.6g}') if isinstance(self.g, float) else self.g!r})"

    def filled(self, columns: Columns) -> Slab:
        named: dict[Any, float] = {None: columns.rows}
        named["benchmark"] = max(columns.rows, len(columns.squares) ** 2)
        return replace(self, g=named.get(self.g, self.g))

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return _like_a_g_prior(columns, self.g)


@dataclass(frozen=True)
class ShrunkGPrior(Slab):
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

    def resolve(self, columns: Columns) -> ResolvedSlab:
        means = spread("mean", self.mean or 0.0, columns.terms, default=0.0)
        if wide := list(compress(columns.terms, (columns.widths > 1) & (means != 0))):
            raise ValueError(f"mean must be 0 for a term of several columns: {listed(wide)}.")
        weight, shrinkage = self.information_weight / columns.rows, self.diagonal_shrinkage
        ridge = weight * shrinkage * columns.squares
        return ResolvedSlab(weight * (1 - shrinkage), ridge, np.repeat(means, columns.widths))


@dataclass(frozen=True)
class NormalSlab(Slab):
    """Each coefficient is exactly 0, or N(0, sd²) whatever the noise.

    Parameters
    ----------
    sd : float or mapping
        One sd, or an sd by term, in which terms left out get 1. In `SpikeSlab` it may be a random
        variable.
    """

    sd: ByTerm = 1.0
    needs_columns = False

    def __post_init__(self) -> None:
        if not hasattr(self.sd, "owner"):  # a PyTensor variable has no value to check
            object.__setattr__(self, "sd", checked("sd", self.sd, check_number))

    def resolve(self, columns: Columns) -> ResolvedSlab:
        sds = np.repeat(spread("sd", self.sd, columns.terms, default=1.0), columns.widths)
        return ResolvedSlab(0.0, sds**-2, 0 * sds, scales_with_noise=False)


@dataclass(frozen=True)
class SSVS(Slab):
    """A narrow normal for a term that is out, and a wide one for a term that is in.

    This is the stochastic search prior of George and McCulloch (1993). No coefficient is exactly
    0, and "in" means larger than the spike allows.
    """

    spike_sd: float
    slab_sd: float
    needs_columns = False

    def __post_init__(self) -> None:
        check_number("spike_sd", self.spike_sd)
        check_number("slab_sd", self.slab_sd, above=self.spike_sd)

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return replace(NormalSlab(self.slab_sd).resolve(columns), spike_sd=float(self.spike_sd))


@dataclass(frozen=True)
class HyperG(Slab):
    """The g-prior with p(g) ∝ (1 + g)^(-a/2), for a > 2 (Liang et al. 2008)."""

    a: float = 3.0

    def __post_init__(self) -> None:
        check_number("a", self.a, above=2)

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return self._with_scale(columns, 1.0)

    def _with_scale(self, columns: Columns, scale: float) -> ResolvedSlab:
        mixture = GMixture(math.log((self.a - 2) / (2 * scale)), 0.0, 0.0, self.a / 2, scale)
        return _like_a_g_prior(columns, mixture=mixture)


@dataclass(frozen=True)
class HyperGN(HyperG):
    """The hyper-g/n prior: the g-prior with p(g) ∝ (1 + g/n)^(-a/2) (Liang et al. 2008)."""

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return self._with_scale(columns, float(columns.rows))


@dataclass(frozen=True)
class ZellnerSiow(Slab):
    """The g-prior with g ~ InverseGamma(1/2, n/2), which makes β multivariate Cauchy."""

    def resolve(self, columns: Columns) -> ResolvedSlab:
        rate = columns.rows / 2
        mixture = GMixture(math.log(rate / math.pi) / 2, 1.5, rate, 0.0, 1.0)
        return _like_a_g_prior(columns, mixture=mixture)


@dataclass(frozen=True)
class BIC(Slab):
    """Weigh each model by exp(-BIC/2), and leave its least-squares coefficients unshrunk.

    This is a score and no prior, so it has no PyMC model: use the gibbs or the exact route.
    """

    needs_columns = False

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return _like_a_g_prior(columns, score="bic")


@dataclass(frozen=True)
class EmpiricalBayes(Slab):
    """The g-prior at each model's own best g, max(F - 1, 0): local empirical Bayes.

    This is a score and no prior, so it has no PyMC model: use the gibbs or the exact route.
    """

    needs_columns = False

    def resolve(self, columns: Columns) -> ResolvedSlab:
        return _like_a_g_prior(columns, score="empirical")
