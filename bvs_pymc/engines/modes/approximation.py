"""A Gaussian regression that stands in for a likelihood, and the scores of a model's neighbours.

Each model is scored afresh, in NumPy, so the search compiles nothing and gathers no rounding error.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.dependence import DEPENDENT

type Evidence = Callable[[Any, Any], Any]
"""From residual sums of squares and numbers of columns, the log evidence less any determinants."""

_WHOLE_COLUMNS, _CACHED_CELLS = 300, 20_000_000
_JITTER = 1e-14


class Gram:
    """X'X, of which only the rows that are asked for are computed if the columns are many.

    A caller that has the `whole` matrix may pass it.
    """

    def __init__(self, X: Floats, whole: Floats | None = None) -> None:
        self.X, self.diagonal = X, np.einsum("ij,ij->j", X, X)
        self.whole = X.T @ X if whole is None and X.shape[1] <= _WHOLE_COLUMNS else whole
        self._rows: dict[int, Floats] = {}

    def rows(self, columns: Ints) -> Floats:
        """Some whole rows."""
        if self.whole is not None:
            return self.whole[columns]
        if len(self._rows) * len(self.diagonal) > _CACHED_CELLS:
            self._rows.clear()
        if new := [column for column in columns.tolist() if column not in self._rows]:
            self._rows.update(zip(new, self.X[:, new].T @ self.X, strict=True))
        return np.array([self._rows[c] for c in columns.tolist()]).reshape(-1, len(self.diagonal))

    def blocks(self, sets: Ints) -> Floats:
        """The square block of each of some (..., member) sets of columns."""
        if self.whole is not None:
            return self.whole[sets[..., None], sets[..., None, :]]
        columns = self.X.T[sets]
        return columns @ columns.mT

    def correlations(self, first: int, stop: int) -> Floats:
        """Those of a range of columns with all from its first on, in single precision."""
        if self.whole is None:
            return self._unit[first:stop] @ self._unit[first:].T
        unit = self.diagonal[first:] ** -0.5
        rows = self.whole[first:stop, first:] * unit
        return np.multiply(rows, unit[: stop - first, None], out=np.empty(rows.shape, np.float32))

    @cached_property
    def _unit(self) -> Floats:
        return (self.X / np.sqrt(self.diagonal)).astype(np.float32).T


class Precision:
    """A weighted sum of Gram matrices, and a ridge."""

    def __init__(self, parts: list[tuple[float, Gram]], ridge: Floats) -> None:
        self.parts, self.ridge = parts, ridge
        self.diagonal = sum((weight * gram.diagonal for weight, gram in parts), ridge)

    def blocks(self, sets: Ints) -> Floats:
        """The square block of each of some (..., member) sets of columns."""
        if sets.shape[-1] == 1:
            return self.diagonal[sets][..., None]
        ridge = self.ridge[sets][..., None] * np.eye(sets.shape[-1])
        return sum((weight * gram.blocks(sets) for weight, gram in self.parts), ridge)


class Approximation:
    """The regression of y on the columns of a Gram matrix.

    Parameters
    ----------
    gram : Gram
    y : (row,) float
    evidence : Evidence
    slab : ResolvedSlab, optional
        Its precision is over that of the noise. None is a g-prior, which `evidence` accounts for.
    prior_gram : Gram, optional
        That of the columns from which the slab is built, if they are others.
    """

    def __init__(
        self,
        gram: Gram,
        y: Floats,
        evidence: Evidence,
        slab: ResolvedSlab | None = None,
        prior_gram: Gram | None = None,
    ) -> None:
        self.gram, self.cross, self.total, self.evidence = gram, y @ gram.X, y @ y, evidence
        self.slab, self.precisions = slab, [Precision([(1.0, gram)], 0 * self.cross)]
        if slab is not None:
            prior = [(slab.gram_weight, prior_gram or gram)] if slab.gram_weight else []
            self.precisions = [Precision(p, slab.ridge) for p in ([(1.0, gram), *prior], prior)]


class _Inverse:
    """The inverse of a precision's block for some columns, and the others' regressions on those."""

    def __init__(self, precision: Precision, columns: Ints) -> None:
        self.precision, self.columns = precision, columns
        self.block = precision.blocks(columns)
        self.block.flat[:: len(columns) + 1] *= 1 + _JITTER
        unit = precision.diagonal[columns] ** -0.5
        units = unit[:, None] * unit
        self.inverse = np.linalg.inv(self.block * units) * units
        self.inflation = np.abs(self.inverse.diagonal()) * precision.diagonal[columns]

    @cached_property
    def rows(self) -> Floats:
        zeros = np.zeros((len(self.columns), len(self.precision.diagonal)))
        return sum((w * gram.rows(self.columns) for w, gram in self.precision.parts), zeros)

    @cached_property
    def slopes(self) -> Floats:
        return self.inverse @ self.rows

    @cached_property
    def pivots(self) -> Floats:
        return self.precision.diagonal - np.einsum("ij,ij->j", self.rows, self.slopes)

    def leaving(self, sets: Ints) -> Floats:
        """The blocks whose determinants multiply the model's, if sets of columns leave it."""
        places = np.searchsorted(self.columns, sets)
        return self.inverse[places[:, :, None], places[:, None]]

    def entering(self, sets: Ints) -> Floats:
        """The same, if they enter."""
        if sets.shape[1] == 1:
            return self.pivots[sets][..., None]
        return self.precision.blocks(sets) - self.rows.T[sets] @ self.slopes.T[sets].mT


class ScoredModel:
    """The log evidence of some columns, and how it changes as others enter or leave.

    The changes leave out what a slab's mean adds, so they only suggest which models to score.
    """

    def __init__(self, approximation: Approximation, columns: Ints) -> None:
        self.approximation, self.columns, slab = approximation, columns, approximation.slab
        self._inverses = [_Inverse(precision, columns) for precision in approximation.precisions]
        posterior, prior = self._inverses[0], self._inverses[-1]
        pull, total = approximation.cross[columns], approximation.total
        if slab is not None:
            pull = pull + prior.block @ slab.mean[columns]
            total += slab.mean[columns] @ prior.block @ slab.mean[columns]
        self.beta, self.inflation = posterior.inverse @ pull, prior.inflation
        self.residual = total - pull @ self.beta
        self._fit = self._evidence(self.residual, len(columns))
        self.log_evidence = float(self._fit + self._determinants(i.block for i in self._inverses))
        if not (DEPENDENT * self.inflation < 1).all():
            self.log_evidence = -np.inf

    def dependent(self) -> Flags:
        """For each of its columns, whether the earlier ones leave next to nothing of it."""
        block = self._inverses[-1].block
        block = block + DEPENDENT * np.diag(block.diagonal())
        return np.linalg.cholesky(block).diagonal() ** 2 < 1e3 * DEPENDENT * block.diagonal()

    def leaving(self, sets: Ints) -> Floats:
        """The gain from taking out each of some (set, member) columns."""
        blocks = [inverse.leaving(sets) for inverse in self._inverses]
        growth = _quadratic(blocks[0], self.beta[np.searchsorted(self.columns, sets)])
        return self._gain(growth, -sets.shape[1]) + self._determinants(blocks)

    def entering(self, sets: Ints) -> Floats:
        """The gain from putting in each of some (set, member) columns."""
        blocks = [inverse.entering(sets) for inverse in self._inverses]
        squares = self._inverses[-1].precision.diagonal[sets]
        possible = _log_det(blocks[-1]) > np.log(DEPENDENT * squares.min(axis=1) ** sets.shape[1])
        blocks = [np.where(possible[:, None, None], b, np.eye(sets.shape[1])) for b in blocks]
        gain = self._gain(-_quadratic(blocks[0], self._cross[sets]), sets.shape[1])
        return np.where(possible, gain + self._determinants(blocks), -np.inf)

    def swapping(self, leaving: Ints, entering: Ints) -> Floats:
        """The (leaving, entering) gains from putting one column in another's place."""
        places, blocks = np.searchsorted(self.columns, leaving), []
        for inverse in self._inverses:
            slopes, variance = inverse.slopes[places][:, entering], inverse.inverse[places, places]
            # The pivot of the entering column, times the variance of the leaving one.
            blocks.append(inverse.pivots[entering] * variance[:, None] + slopes**2)
            if len(blocks) == 1:
                beta, own = self.beta[places, None], variance[:, None]
                growth = (
                    beta**2 - (self._cross[entering] * own + slopes * beta) ** 2 / blocks[0]
                ) / own
        possible = blocks[-1] > DEPENDENT * variance[:, None] * inverse.precision.diagonal[entering]
        gain = self._gain(growth, 0) + self._determinants(b[..., None, None] for b in blocks)
        return np.where(possible, gain, -np.inf)

    @cached_property
    def _cross(self) -> Floats:
        return self.approximation.cross - self.beta @ self._inverses[0].rows

    def _evidence(self, residual: Any, columns: int) -> Any:
        approximation = self.approximation
        return approximation.evidence(np.maximum(residual, _JITTER * approximation.total), columns)

    def _gain(self, growth: Floats, more: int) -> Floats:
        return self._evidence(self.residual + growth, len(self.columns) + more) - self._fit

    def _determinants(self, blocks: Any) -> Any:
        if self.approximation.slab is None:
            return 0.0
        posterior, prior = map(_log_det, blocks)
        return (prior - posterior) / 2


def anchored(
    gram: Gram,
    y: Floats,
    slab: ResolvedSlab,
    columns: Ints,
    log_evidence: float,
    prior_gram: Gram | None = None,
) -> Approximation:
    """The regression with a noise of 1 that gives the model of some columns a known evidence.

    Approximations that were made at different models are then on one scale.
    """
    approximation = Approximation(gram, y, lambda residual, _: -residual / 2, slab, prior_gram)
    found = ScoredModel(approximation, columns).log_evidence
    shortfall = log_evidence - found if np.isfinite(found) else 0.0
    approximation.evidence = lambda residual, _: shortfall - residual / 2
    return approximation


def _log_det(blocks: Floats) -> Floats:
    if blocks.shape[-1] == 1:
        return np.log(np.maximum(blocks[..., 0, 0], 1e-300))
    return np.linalg.slogdet(blocks).logabsdet


def _quadratic(blocks: Floats, vectors: Floats) -> Floats:
    """v'B⁻¹v for each block and its vector."""
    if blocks.shape[-1] == 1:
        return vectors[:, 0] ** 2 / blocks[:, 0, 0]
    return np.vecdot(vectors, np.linalg.solve(blocks, vectors[..., None])[..., 0])
