"""The linear model, as the search for modes sees it."""

from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.engines.modes.approximation import Approximation, Gram, ScoredModel
from bvs_pymc.engines.modes.search import ModeSearch, g_prior_evidence
from bvs_pymc.families.linear.groups.ratio import pilot_ratio
from bvs_pymc.families.linear.regression import Regression
from bvs_pymc.support.arrays import Flags


def mode_search(regression: Regression) -> ModeSearch:
    """The search. It passes over a half-normal noise prior and a spike, which matter little."""
    if regression.groups is not None:
        regression = regression.given_ratio(pilot_ratio(regression))
    gram, y, slab = Gram(regression.X, regression.products), regression.y, regression.slab
    dof, offset = regression.dof, regression.offset

    def conjugate(residual: Any, columns: int) -> Any:
        return -dof / 2 * np.log(offset + residual)

    def choose_g(best: Any) -> tuple[Any, Any]:
        if slab.mixture:
            g = np.maximum(best, 1.0 + slab.mixture.rate / 5)
            return g, slab.mixture.log_density(np.log(g))
        return slab.g or (regression.size if slab.score == "bic" else best), 0.0

    if regression.has_determinant:
        typical = replace(slab, gram_weight=1 / regression.size) if slab.mixture else slab
        prior_gram = None if regression.slab_X is None else Gram(regression.slab_X)
        fixed = Approximation(gram, y, conjugate, typical, prior_gram)
    else:
        fixed = Approximation(gram, y, g_prior_evidence(regression.total, dof, offset, choose_g))

    def approximate(model: Flags) -> Approximation:
        if slab.scales_with_noise:
            return fixed
        columns, result = np.flatnonzero(regression.columns_of(model)), fixed
        for _ in range(3):  # the slab does not scale with σ, so hold σ where this model puts it
            variance = (offset + max(ScoredModel(result, columns).residual, 0.0)) / dof
            variance = max(variance, 1e-12 * regression.total)
            result = Approximation(gram, y, conjugate, replace(slab, ridge=slab.ridge * variance))
        return result

    rows = round(regression.size)
    return ModeSearch(gram, y, rows, regression.starts, regression.space, approximate)
