"""The search for modes, and the check of where its Gaussian approximation cannot be trusted."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bvs_pymc.engines.modes.approximation import Approximation, Gram, ScoredModel, anchored
from bvs_pymc.engines.modes.climbing import Climber
from bvs_pymc.engines.modes.search import ModeSearch
from bvs_pymc.families.glm.laplace import by_row, find_mode
from bvs_pymc.families.glm.regression import GLMRegression
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.support.arrays import Flags, Floats

_MOST_CHECKED, _MOST_IRREGULAR = 60, 30
_LARGEST_ERROR, _SETTLED = 0.5, 10.0
"""In log posterior: the error that a flip may have, and the loss past which it never matters."""

_MANY_GROUPS, _MOST_REFITTED_CELLS = 100, 2_000_000


def mode_search(regression: GLMRegression) -> ModeSearch:
    """The search. It looks by the working regression of the empty model, and ignores a spike."""
    empty = Surrogate(regression, np.zeros_like(regression.space.forced))
    slab_gram = Gram(regression.X)

    def approximate(model: Flags) -> Approximation:
        return Surrogate(regression, model, slab_gram).approximation

    rows = int(min(regression.size, len(regression.y)))
    shape = max(rows, 4), regression.starts, regression.space
    # With little information, a few terms may already nearly separate the responses.
    is_rough = regression.roughness > 0.5 and regression.predictors.size <= _MOST_REFITTED_CELLS
    options: dict[str, Any] = {"dense_size": 0} if is_rough else {}
    return ModeSearch(empty.gram, empty.response, *shape, approximate, True, **options)


class Surrogate:
    """A regression on every column, with a noise of 1, that is near the likelihood about a model.

    Attributes
    ----------
    mode : Mode
    working : WorkingRegression
    rows : (row, column) float
    response : (row,) float
    """

    def __init__(
        self, regression: GLMRegression, model: Flags, slab_gram: Gram | None = None
    ) -> None:
        self.regression, self.model, self._slab_gram = regression, model, slab_gram
        self.mode = find_mode(regression, np.flatnonzero(regression.columns_of(model)))
        self.working = self.mode.working()
        self.rows = self.working.whitened(regression.predictors)
        self.response = self.working.whitened(self.working.response)

    def extended(self, terms: Flags) -> Surrogate:
        """The one about this model with other terms put in, as far as the slab allows."""
        model = self.model.copy()
        for term in np.flatnonzero(terms & ~model):
            model[term] = True
            model[term] = self.regression.is_possible(model)
        return self if (model == self.model).all() else Surrogate(self.regression, model)

    @cached_property
    def gram(self) -> Gram:
        """That of the rows."""
        return Gram(self.rows)

    @cached_property
    def slab(self) -> ResolvedSlab:
        """The slab at the mode's scales. For BIC, the unit information prior stands in."""
        slab, weight = self.regression.slab, self.mode.slab_weight
        weight /= self.regression.size if slab.score else 1
        return ResolvedSlab(weight * slab.gram_weight, weight * slab.ridge, slab.mean)

    @cached_property
    def approximation(self) -> Approximation:
        """As the search for modes takes it."""
        evidence, slab_gram = self.mode.log_evidence(self.working), self._slab_gram
        given = self.mode.columns, evidence, slab_gram or Gram(self.regression.X)
        return anchored(self.gram, self.response, self.slab, *given)

    @cached_property
    def flip_gains(self) -> Floats:
        """By this regression, the gain in log posterior from flipping each term, heredity aside."""
        space = replace(self.regression.space, rules=self.regression.space.rules[:0])
        with np.errstate(all="ignore"):  # A dependent column's pivot is 0, and is then ruled out.
            climber = Climber(self.regression.starts, space, lambda _: self.approximation)
            return climber.at(self.model).gains

    def irregular_terms(self) -> Flags:
        """The terms in doubt whose flips this regression misjudges.

        A rare predictor of a rare event is one, and so is a factor with a level of only zeros. So
        is a term that describes a few groups, since its evidence depends on their unknown spread.
        """
        gains = self.flip_gains
        with np.errstate(all="ignore"):
            order = np.argsort(-gains)[: np.count_nonzero(gains > -np.inf)]
            sides = (order[self.model[order] == side][:_MOST_CHECKED] for side in (True, False))
            checked = np.concatenate(list(sides))
            errors = np.array([self._flip_error(term) for term in checked])
        hopes = gains[checked] + np.fmax(2 * errors, 0)
        is_wrong = ~(np.abs(errors) < _LARGEST_ERROR) & (hopes > -_SETTLED)
        is_wrong |= self._describes_groups[checked] & (hopes > -3 * _SETTLED)
        worst = checked[is_wrong][np.argsort(-hopes[is_wrong])[:_MOST_IRREGULAR]]
        return np.isin(np.arange(len(gains)), worst)

    @cached_property
    def _describes_groups(self) -> Flags:
        count, firsts = self.regression.group_count, self.regression.starts[:-1]
        if not 0 < count < _MANY_GROUPS:
            return np.zeros(len(firsts), dtype=bool)
        between = (self.rows[-count - 1 :] ** 2).sum(axis=0)
        return np.logical_or.reduceat(between > self.gram.diagonal / 2, firsts)

    def _flip_error(self, term: int) -> float:
        """The log likelihood less its approximation, where this regression says a flip leads."""
        regression, working, model = self.regression, self.working, self.model.copy()
        model[term] = not model[term]
        columns = np.flatnonzero(regression.columns_of(model))
        fitted = regression.predictors[:, columns] @ ScoredModel(self.approximation, columns).beta
        eta = fitted + by_row(regression, working.intercepts(working.response - fitted))
        start, height = self._summit
        expected = (eta - start) @ (working.slope - working.weights * (eta - start) / 2)
        return regression.log_likelihood(eta, self.mode.scales) - height - expected

    @cached_property
    def _summit(self) -> tuple[Floats, float]:
        eta = self.mode.eta
        return eta, self.regression.log_likelihood(eta, self.mode.scales)
