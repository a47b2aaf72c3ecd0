"""SpikeSlab against the textbook declaration, in the worst indicator's ESS a second.

Both sample the same logistic regression, of 2,000 rows and 20 columns, with the same two steps.
Our time includes finding the approximation. Name the columns, as in
``python -m benchmarks.spikeslab centred``, to run only that case.
"""

import sys
from statistics import median
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import expit, softmax

import bvs_pymc as bvs

from .measure import (
    Timed,
    check_close,
    median_seconds,
    print_table,
    ratio_and_range,
    timed,
    worst_ess,
)
from .textbook import sample_textbook

ROWS, COLUMNS = 2000, 20
EFFECTS = (0.8, -0.5, 0.3, 0.15, -0.12, 0.1)
INTERCEPT_SD = 10.0
OFFSETS = {"centred": 0.0, "uncentred": 3.0}
"""The mean of each column, in its sds."""

REFITTED = 2000
SEEDS = (401, 402, 403)


def logistic_data(offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal columns plus an offset, of which the first few matter."""
    rng = np.random.default_rng(400)
    X = rng.standard_normal((ROWS, COLUMNS))
    return X + offset, rng.binomial(1, expit(X[:, : len(EFFECTS)] @ EFFECTS))


def observe(beta: Any, X: np.ndarray, y: np.ndarray) -> None:
    """The rest of the model, which both sides share."""
    pm.Bernoulli("y", logit_p=pm.Normal("alpha", 0, INTERCEPT_SD) + X @ beta, observed=y)


def sample_ours(X: np.ndarray, y: np.ndarray, seed: int, draws: int = 2500) -> Timed[Any]:
    """Time ``bvs.sample``."""
    with pm.Model() as model:
        observe(bvs.SpikeSlab("beta", bvs.NormalSlab(1.0), bvs.Bernoulli(0.5), shape=COLUMNS), X, y)
    return timed(lambda: bvs.sample(draws, random_seed=seed, progressbar=False, model=model).idata)


def sample_declared(X: np.ndarray, y: np.ndarray, seed: int, draws: int = 2500) -> Timed[Any]:
    """Time β = γ b, with b ~ N(0, 1)."""
    with pm.Model() as model:
        observe(pm.Bernoulli("gamma", 0.5, shape=COLUMNS) * pm.Normal("b", shape=COLUMNS), X, y)
    return sample_textbook(model, seed=seed, draws=draws, tune=min(draws, 1000))


def laplace(design: np.ndarray, prior: np.ndarray, y: np.ndarray) -> tuple[float, Any, Any]:
    """One model's log evidence, mode and precision, for normal priors of the given precisions."""
    mode = np.zeros(len(prior))
    for _ in range(7):
        mean = expit(design @ mode)
        precision = design.T * (mean * (1 - mean)) @ design + np.diag(prior)
        mode += np.linalg.solve(precision, (y - mean) @ design - prior * mode)
    eta = design @ mode
    volume = np.log(prior).sum() - np.linalg.slogdet(precision)[1]
    return y @ eta - np.logaddexp(0, eta).sum() + (volume - prior @ mode**2) / 2, mode, precision


def laplace_inclusion(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Inclusion over all 2^20 models.

    The full model's normal approximation ranks them. The best are then fitted one by one, and the
    others, which hold a few percent, take their average correction.
    """
    design, prior = np.c_[np.ones(ROWS), X], np.r_[INTERCEPT_SD**-2, np.ones(COLUMNS)]
    _, mode, precision = laplace(design, prior, y)
    codes = 2 * np.arange(2**COLUMNS, dtype=np.int32) + 1
    models = (codes[:, None] >> np.arange(COLUMNS + 1, dtype=np.int32) & 1).astype(bool)
    parts = []
    for inside in np.split(models, 256):
        own = np.where(inside[:, None] & inside[..., None], precision, np.eye(COLUMNS + 1))
        pull = inside * (precision @ mode)
        fitted = (pull * np.linalg.solve(own, pull[..., None])[..., 0]).sum(axis=1)
        parts.append((fitted - np.linalg.slogdet(own)[1]) / 2)
    weight = softmax(np.concatenate(parts))
    best = np.argsort(-weight)[:REFITTED]
    refitted = [laplace(design[:, inside], prior[inside], y)[0] for inside in models[best]]
    weight[best] = weight[best].sum() * softmax(refitted)
    return np.array([weight[inside].sum() for inside in models.T[1:]])


def main() -> None:
    """Time both, with centred columns and with uncentred ones."""
    for label in sys.argv[1:] or OFFSETS:
        X, y = logistic_data(OFFSETS[label])
        expected, rows = laplace_inclusion(X, y), []
        for name, sample in {"bvs_pymc": sample_ours, "textbook": sample_declared}.items():
            warm_up = sample(X, y, seed=0, draws=100)
            runs = [sample(X, y, seed) for seed in SEEDS]
            gammas = [run.value.posterior["gamma"].to_numpy() for run in runs]
            rates = [
                worst_ess(draws) / run.seconds for draws, run in zip(gammas, runs, strict=True)
            ]
            inclusion = [draws.mean(axis=(0, 1)) for draws in gammas]
            # The textbook's chains may not mix at all, so its error is only reported.
            tolerance = 0.03 if sample is sample_ours else 1.0
            rows.append(
                {
                    "sampler": name,
                    "ESS a second": median(rates),
                    "each": rates,
                    "seconds": median_seconds(runs),
                    "first, short run": warm_up.seconds,
                    "divergences": sum(int(r.value.sample_stats["diverging"].sum()) for r in runs),
                    "off Laplace by": check_close("inclusion", inclusion, expected, tolerance),
                }
            )
        ratio = ratio_and_range(*(row.pop("each") for row in rows))
        print_table(f"SpikeSlab, {label} columns: {ratio} times the textbook", rows)


if __name__ == "__main__":
    main()
