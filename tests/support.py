"""What the tests of the linear model share: data, an oracle, and a check on a sampler."""

from itertools import product

import numpy as np
import pandas as pd

import bvs_pymc as bvs

ROUTES = ("exact", "gibbs", "compound")

SLABS = {
    "g": {"slab": bvs.GPrior()},
    "g, half-normal": {"slab": bvs.GPrior(), "noise": bvs.HalfNormalNoise(1.0)},
    "shrunk": {"slab": bvs.ShrunkGPrior(), "noise": bvs.InverseGammaNoise(0.5, 0.01)},
    "normal": {"slab": bvs.NormalSlab(1.0)},
    "ssvs": {"slab": bvs.SSVS(0.05, 1.0), "noise": bvs.HalfNormalNoise(1.0)},
    "hyper-g": {"slab": bvs.HyperG()},
    "hyper-g/n": {"slab": bvs.HyperGN()},
    "zellner-siow": {"slab": bvs.ZellnerSiow()},
}
SCORES = {"bic": {"slab": bvs.BIC()}, "empirical": {"slab": bvs.EmpiricalBayes()}}


def fit(model, method, **options):
    return model.fit(method, **{"random_seed": 1, "progressbar": False, **options})


def simulated(rows, columns, coefficients=(1.0, -0.5), seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    y = X[:, : len(coefficients)] @ coefficients + noise * rng.standard_normal(rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def g_prior_by_least_squares(blocks, y, g, log_prior=lambda model: 0.0):
    """Inclusion from a separate fit of every model. `blocks` holds each term's columns."""
    n, y = len(y), np.asarray(y - np.mean(y))
    models, scores = np.array(list(product([0, 1], repeat=len(blocks)))), []
    for model in models:
        X = np.column_stack(
            [np.ones(n), *(b for b, held in zip(blocks, model, strict=True) if held)]
        )
        if np.linalg.matrix_rank(X) < X.shape[1]:
            scores.append(-np.inf)
            continue
        Q = np.linalg.qr(X).Q
        left = np.sum((y - Q @ (Q.T @ y)) ** 2) / (y @ y)
        evidence = (n - X.shape[1]) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * left)
        scores.append(evidence + log_prior(model))
    weights = np.exp(scores - np.max(scores))
    return weights @ models / weights.sum()


def assert_agrees(sampled, exact, within=None):
    """Inclusion is within the route's promise, and within a few of its own Monte Carlo errors."""
    within = within or {"exact": 1e-6, "gibbs": 0.01, "compound": 0.03}[sampled.method]
    gap = (sampled.inclusion - exact.inclusion).abs()
    assert gap.max() < within
    assert (gap < 5 * sampled.inclusion_error + 0.003).all()
    assert sampled.diagnostics.divergences == 0
