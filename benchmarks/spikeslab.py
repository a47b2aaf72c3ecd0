"""SpikeSlab against the textbook declaration, in the worst indicator's ESS a second.

Both sample the same logistic regression, of 2,000 rows and 20 columns, with the same two steps.
Our time includes finding the approximation.
"""

from statistics import median
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import expit

import bvs_pymc as bvs

from .measure import Timed, check_close, median_seconds, print_table, timed, worst_ess
from .textbook import sample_textbook

ROWS, COLUMNS = 2000, 20
EFFECTS = (0.8, -0.5, 0.3, 0.15, -0.12, 0.1)
INTERCEPT_SD = 10.0
OFFSET = 3.0
"""The mean of each uncentred column, in its sds."""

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
    """Time ``bvs.sample``, at its default run length."""
    with pm.Model() as model:
        observe(bvs.SpikeSlab("beta", bvs.NormalSlab(1.0), bvs.Bernoulli(0.5), shape=COLUMNS), X, y)
    return timed(lambda: bvs.sample(draws, random_seed=seed, progressbar=False, model=model).idata)


def sample_declared(X: np.ndarray, y: np.ndarray, seed: int, draws: int = 2500) -> Timed[Any]:
    """Time β = γ b, with b ~ N(0, 1)."""
    with pm.Model() as model:
        observe(pm.Bernoulli("gamma", 0.5, shape=COLUMNS) * pm.Normal("b", shape=COLUMNS), X, y)
    return sample_textbook(model, seed=seed, draws=draws, tune=min(draws, 1000))


def laplace_inclusion(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Inclusion over all 2^20 models, from the full model's normal approximation."""
    design, prior = np.c_[np.ones(ROWS), X], np.r_[INTERCEPT_SD**-2, np.ones(COLUMNS)]
    mode = np.zeros(COLUMNS + 1)
    for _ in range(20):
        mean = expit(design @ mode)
        precision = design.T * (mean * (1 - mean)) @ design + np.diag(prior)
        mode += np.linalg.solve(precision, (y - mean) @ design - prior * mode)
    shift, weights, totals = precision @ mode, 0.0, np.zeros(COLUMNS)
    for codes in np.split(np.arange(2**COLUMNS), 128):
        inside = (2 * codes[:, None] + 1) >> np.arange(COLUMNS + 1) & 1
        own = np.where(inside[:, None] & inside[..., None], precision, np.eye(COLUMNS + 1))
        pull = inside * shift
        fitted = (pull * np.linalg.solve(own, pull[..., None])[..., 0]).sum(axis=1)
        weight = np.exp((fitted - shift @ mode - np.linalg.slogdet(own)[1]) / 2)
        weights, totals = weights + weight.sum(), totals + weight @ inside[:, 1:]
    return totals / weights


def main() -> None:
    """Time both, with centred columns and with uncentred ones."""
    for label, offset in {"centred": 0.0, "uncentred": OFFSET}.items():
        X, y = logistic_data(offset)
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
                    "seconds": median_seconds(runs),
                    "first, short run": warm_up.seconds,
                    "divergences": sum(int(r.value.sample_stats["diverging"].sum()) for r in runs),
                    "off Laplace by": check_close("inclusion", inclusion, expected, tolerance),
                }
            )
        ratio = rows[0]["ESS a second"] / rows[1]["ESS a second"]
        print_table(f"SpikeSlab, {label} columns: {ratio:.0f} times the textbook", rows)


if __name__ == "__main__":
    main()
