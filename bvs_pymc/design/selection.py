"""The part of a problem that every family has, as arrays: the columns, and the priors on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arguments import listed
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.dependence import has_full_rank


@dataclass(frozen=True, eq=False)
class Selection:
    """The live terms, and their working columns.

    Attributes
    ----------
    X : (row, column) float
    starts : (term + 1,) int
        Where each term's columns start.
    space : ModelSpace
    slab : ResolvedSlab
    """

    X: Floats
    starts: Ints
    space: ModelSpace
    slab: ResolvedSlab

    @cached_property
    def widths(self) -> Ints:
        """Each term's number of columns."""
        return np.diff(self.starts)

    def columns_of(self, models: Flags) -> Flags:
        """From (..., term) indicators to (..., column) ones."""
        return np.repeat(models, self.widths, axis=-1)

    def terms_of(self, columns: Ints) -> Ints:
        """The term of each of some columns."""
        return np.searchsorted(self.starts, columns, side="right") - 1

    def is_possible(self, model: Flags) -> bool:
        """Whether the slab exists for a model."""
        return not self.slab.needs_full_rank or has_full_rank(self.X[:, self.columns_of(model)])

    @cached_property
    def all_possible(self) -> bool:
        """Whether it exists for every model."""
        return self.is_possible(np.ones(len(self.widths), dtype=bool))

    def check_forced(self, slab: object, terms: Any) -> None:
        """Refuse forced terms that no model can hold. `terms` is an array of the live names."""
        if not self.is_possible(self.space.forced):
            raise ValueError(
                f"The forced terms {listed(terms[self.space.forced])} have linearly dependent "
                f"columns, so {slab!r} does not exist. Drop one, or use ShrunkGPrior()."
            )
