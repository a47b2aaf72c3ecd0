"""Where to put the nodes when σ is integrated numerically."""

from weakref import WeakKeyDictionary

import numpy as np

from bvs_pymc.design.least_squares import PERFECT, forward_path
from bvs_pymc.families.linear.exact.evidence import needs_noise_grid, noise_log_density
from bvs_pymc.families.linear.exact.listing import batches
from bvs_pymc.families.linear.regression import Regression
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.support.arrays import Flags, Floats

_NEGLIGIBLE = 20.0
"""A node is dropped if its log weight is surely this far below the largest."""

_LONGEST_PATH = 40


_NODES: WeakKeyDictionary[Regression, Floats] = WeakKeyDictionary()


def noise_nodes(regression: Regression) -> Floats:
    """An even grid of log σ that holds all but about 1e-8 of the posterior. It may be empty.

    No model fits better than the one with every term in, which bounds each node's weight from
    above. A few good models bound the largest weight from below.
    """
    if not needs_noise_grid(regression):
        return np.empty(0)
    if regression in _NODES:
        return _NODES[regression]
    slab, space, dof = regression.slab, regression.space, regression.dof
    shift = np.abs(slab.mean) @ np.linalg.norm(regression.X, axis=0)
    most = regression.offset + (np.sqrt(regression.total) + shift) ** 2
    conflict = most * regression.noise_precision
    curvature = 2 * dof + 4 * min(conflict / dof, np.sqrt(conflict))
    top = np.log(most / dof) / 2
    bottom = min(top, -np.log(regression.noise_precision + 1e-300) / 2) + np.log(PERFECT) / 2
    log_sd = np.arange(bottom, top + 1 + _NEGLIGIBLE / dof, min(0.15, 0.8 / np.sqrt(curvature)))

    models = _good_models(regression)
    log_prior = space.log_prior(models)
    best = max(
        (log_prior[places, None] + batch.grid.log_weight).max()
        for places, batch in batches(regression, log_sd, models)
        if np.isfinite(batch.log_evidence).all()
    )
    every_prior = np.logaddexp(0, space.log_odds).sum() + space.size_weight.max()
    least = _least_squares(regression, slab, log_sd) * np.exp(-2 * log_sd)
    bound = every_prior + noise_log_density(regression, log_sd) - least / 2
    kept = np.flatnonzero(bound > best - _NEGLIGIBLE)
    return _NODES.setdefault(regression, log_sd[max(kept[0] - 1, 0) : kept[-1] + 2])


def _good_models(regression: Regression) -> Flags:
    """The forced terms, and then each model on the path of forward selection."""
    order, _ = forward_path(regression.X, regression.y, _LONGEST_PATH)
    terms = regression.terms_of(order)
    models = np.tile(regression.space.forced, (len(terms) + 1, 1))
    for step, term in enumerate(terms):
        models[step + 1 :, term] = True
    return np.unique(models, axis=0)


def _least_squares(regression: Regression, slab: ResolvedSlab, log_sd: Floats) -> Floats:
    """At each node, a sum of squares that no model goes below."""
    if slab.scales_with_noise:
        X, ratio = regression.X / np.linalg.norm(regression.X, axis=0), np.full(1, 1 / PERFECT)
    else:
        X, ratio = regression.X / np.sqrt(slab.ridge), np.exp(-2 * log_sd)
    left, singular, _ = np.linalg.svd(np.linalg.qr(X.T, mode="r").T, full_matrices=False)
    projection = regression.y @ left
    rest = regression.y - left @ projection
    return rest @ rest + (projection**2 / (1 + ratio[:, None] * singular**2)).sum(axis=1)
