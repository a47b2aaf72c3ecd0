"""Slabs resolved for given columns: the numbers that the routes read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from bvs_pymc.arguments import listed
from bvs_pymc.arrays import Floats, Ints
from bvs_pymc.priors import slabs
from bvs_pymc.priors.by_term import spread


@dataclass(frozen=True)
class GaussianSlab:
    """β_γ ~ N(mean_γ, Ω_γ⁻¹), times σ² if `scales_with_noise`.

    Ω = gram_weight X'X + diag(ridge). A coefficient that is out is N(0, spike_sd²). The arrays
    have a value for each column.
    """

    gram_weight: float
    ridge: Floats
    mean: Floats
    scales_with_noise: bool
    spike_sd: float = 0.0

    @property
    def g(self) -> float | None:
        """Its g if this is a plain g-prior, which has shortcuts, and otherwise None."""
        plain = self.gram_weight > 0 and not (self.ridge.any() or self.mean.any())
        return 1 / self.gram_weight if plain else None


class GMixture(NamedTuple):
    """p(g) = exp(log_constant - rate/g) g^-power (1 + g/scale)^-tail."""

    log_constant: float
    power: float
    rate: float
    tail: float
    scale: float


type ResolvedSlab = GaussianSlab | GMixture | slabs.BIC | slabs.EmpiricalBayes


def needs_full_rank(slab: ResolvedSlab) -> bool:
    """Whether the slab gives probability 0 to a model with dependent columns."""
    return not (isinstance(slab, GaussianSlab) and slab.ridge.all())


def resolve_slab(
    slab: slabs.Slab, terms: Sequence[str], widths: Ints, squares: Floats, rows: int
) -> tuple[slabs.Slab, ResolvedSlab]:
    """The slab with its defaults filled in, and as numbers.

    Parameters
    ----------
    slab : Slab
    terms : sequence of str
    widths : (term,) int
        Each term's number of columns, which is 0 for one that is in no model.
    squares : (column,) float
        The diagonal of X'X.
    rows : int
    """
    zeros = np.zeros_like(squares)
    match slab:
        case slabs.GPrior(g):
            if g is None or isinstance(g, str):
                g = rows if g is None else max(rows, len(squares) ** 2)
            return replace(slab, g=g), GaussianSlab(1 / g, zeros, zeros, True)
        case slabs.ShrunkGPrior(weight, shrinkage, mean):
            means = spread("mean", mean or 0.0, terms, default=0.0)
            if wide := list(compress(terms, (widths > 1) & (means != 0))):
                raise ValueError(f"mean must be 0 for a term of several columns: {listed(wide)}.")
            gram_weight, ridge = (
                weight / rows * (1 - shrinkage),
                weight / rows * shrinkage * squares,
            )
            return slab, GaussianSlab(gram_weight, ridge, np.repeat(means, widths), True)
        case slabs.NormalSlab(sd):
            sds = np.repeat(spread("sd", sd, terms, default=1.0), widths)
            return slab, GaussianSlab(0.0, sds**-2, zeros, False)
        case slabs.SSVS(spike_sd, slab_sd):
            return slab, GaussianSlab(0.0, zeros + slab_sd**-2.0, zeros, False, float(spike_sd))
        case slabs.HyperG(a):
            scale = float(rows) if isinstance(slab, slabs.HyperGN) else 1.0
            return slab, GMixture(math.log((a - 2) / (2 * scale)), 0.0, 0.0, a / 2, scale)
        case slabs.ZellnerSiow():
            return slab, GMixture(math.log(rows / (2 * math.pi)) / 2, 1.5, rows / 2, 0.0, 1.0)
        case slabs.BIC() | slabs.EmpiricalBayes():
            return slab, slab
    raise ValueError(f"slab must be a slab such as GPrior() or NormalSlab(1.0), not {slab!r}.")
