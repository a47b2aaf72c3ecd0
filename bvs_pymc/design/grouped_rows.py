"""A Gaussian regression with varying intercepts, as an ordinary one given their spread.

With noise of variance σ²/w and intercepts of sd ρσ, the rows part in two. Their differences from
their groups' means do not depend on the intercepts. The mean of a group of total weight n has the
variance σ² (1/n + ρ²). A normal prior on the common intercept acts as one more group's mean.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bvs_pymc.design.groups import group_means
from bvs_pymc.design.least_squares import compress
from bvs_pymc.support.arrays import Floats, Ints

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """The columns, with the response last, within and between the groups.

    Attributes
    ----------
    within : (row, column + 1) float
        Weighted, and compressed to few rows with the same inner products.
    means : (group + 1, column + 1) float
        The last row stands for the common intercept's prior.
    sizes : (group,) float
        Each group's total weight.
    prior_precision : float
        That of the common intercept, in units of 1/σ². It is 0 for a flat prior.
    """

    within: Floats
    means: Floats
    sizes: Floats
    prior_precision: float

    @classmethod
    def of(
        cls, X: Floats, y: Floats, weights: Floats | None, codes: Ints, prior: tuple[float, float]
    ) -> GroupedRows:
        """`prior` is the mean and the precision of the common intercept, where X is 0."""
        values, sizes = np.vstack([X.T, y]).T, np.bincount(codes, weights).astype(float)
        means = np.vstack([group_means(values, weights, codes), np.zeros(values.shape[1])])
        means[-1, -1] = prior[0]
        for column, of_groups in zip(values.T, means.T, strict=True):
            column -= of_groups[codes]
        within = compress(values[:, :-1], values[:, -1], np.zeros(X.shape[1]), weights)
        return cls(np.column_stack(within), means, sizes, prior[1])

    def precisions(self, ratio: float | Floats) -> Floats:
        """The (..., group + 1) precision of each of the `means`, in units of 1/σ², given ρ."""
        of_groups = self.sizes / (1 + np.square(ratio)[..., None] * self.sizes)
        return np.insert(of_groups, len(self.sizes), self.prior_precision, axis=-1)

    def rows_at(self, ratio: float) -> Floats:
        """Rows of unit weight, between and then within groups, with no intercepts left."""
        precisions = self.precisions(ratio)
        between = self.means - precisions @ self.means / precisions.sum()
        return np.r_[np.sqrt(precisions)[:, None] * between, self.within]

    def log_weight(self, ratio: float) -> float:
        """The log density of ρ ~ HalfNormal(1), plus what integrating out the intercepts leaves."""
        precisions = self.precisions(ratio)
        return float(np.log(precisions[:-1]).sum() - np.log(precisions.sum()) - ratio**2) / 2

    def draw_intercepts(
        self, beta: Floats, sd: Floats, ratio: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """For (chain, draw) values of β, σ and ρ: the common intercept, and each group's effect."""
        common, effects = np.empty(sd.shape), np.empty((*sd.shape, len(self.sizes)))
        step = max(1, _BLOCK_CELLS // len(self.means))
        for chain, first in product(range(len(sd)), range(0, sd.shape[1], step)):
            part = chain, slice(first, first + step)
            residual = self.means[:, -1] - beta[part] @ self.means[:, :-1].T
            precisions = self.precisions(ratio[part])
            whole = precisions.sum(axis=1)
            common[part] = rng.normal(
                np.vecdot(precisions, residual) / whole, sd[part] / whole**0.5
            )
            kept = ratio[part][:, None] ** 2 * precisions[:, :-1]  # The rest is pooled away.
            own = residual[:, :-1] - common[part][:, None]
            effects[part] = rng.normal(kept * own, sd[part][:, None] * np.sqrt(kept / self.sizes))
        return common, effects

    def of_columns(self, columns: Ints) -> GroupedRows:
        """The same for some of the columns."""
        kept = np.r_[columns, -1].astype(np.int64)
        within = np.linalg.qr(self.within[:, kept], mode="r")
        return GroupedRows(within, self.means[:, kept], self.sizes, self.prior_precision)
