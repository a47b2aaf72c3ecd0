"""The ordered probit on beps: gibbs against MCMCoprobit, and compound against the textbook.

MCMCoprobit selects nothing, so its job is the easier one. It gets standardised columns and its best
step. Our times run from the table to the fit, with default run lengths. Name a route, as in
``python -m benchmarks.ordinal gibbs``, to run only that.
"""

import sys
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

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
from .peers import run_peer
from .simulated import standardized
from .textbook import sample_textbook

RESPONSE = "economic.cond.national"
SEEDS = (401, 402, 403)
PEER_STEP, PEER_DRAWS = 0.08, 10_000
TEXTBOOK_TUNE, TEXTBOOK_DRAWS = 250, 500


def build(data: pd.DataFrame, inclusion: float = 0.5) -> Any:
    """The model of the reference values."""
    return bvs.OrderedProbit(f"{RESPONSE} ~ .", data, inclusion=bvs.Bernoulli(inclusion))


def sample_ours(data: pd.DataFrame, method: str, seed: int, **lengths: int) -> Timed[Any]:
    """Time one route."""
    return timed(lambda: build(data).fit(method, random_seed=seed, progressbar=False, **lengths))


def predictors(data: pd.DataFrame) -> pd.DataFrame:
    """The standardised columns."""
    return standardized(pd.get_dummies(data.drop(columns=RESPONSE), drop_first=True, dtype=float))


def sample_peer(data: pd.DataFrame, seed: int) -> Timed[pd.DataFrame]:
    """Time one chain of MCMCoprobit."""
    table = predictors(data).assign(y=data[RESPONSE])
    draws = run_peer("mcmcoprobit.R", table, PEER_STEP, PEER_DRAWS, seed)
    return Timed(draws.drop(columns="seconds"), draws["seconds"].iloc[0])


def sample_declaration(data: pd.DataFrame, seed: int, draws: int, tune: int) -> Timed[Any]:
    """Time β = γ b with PyMC's own likelihood, under the same priors."""
    X, ordered = predictors(data), pm.distributions.transforms.ordered
    with pm.Model(coords={"term": X.columns}) as model:
        beta = pm.Bernoulli("gamma", 0.5, dims="term") * pm.Normal("b", dims="term")
        cuts = pm.Normal("cutpoints", 0, 3, transform=ordered, initval=[-2, -1, 0, 1], shape=4)
        eta, codes = X.to_numpy() @ beta, data[RESPONSE] - 1
        pm.OrderedProbit("y", eta, cuts, compute_p=False, observed=codes)
    return sample_textbook(model, seed=seed, draws=draws, tune=tune)


def rate(runs: list[Timed[Any]], draws: Callable[[Any], np.ndarray]) -> dict[str, Any]:
    """The worst ESS a second and the seconds, as medians, and the first of those for each run."""
    rates = [worst_ess(draws(run.value)) / run.seconds for run in runs]
    return {"ESS a second": median(rates), "seconds": median_seconds(runs), "each": rates}


def compare_gibbs(data: pd.DataFrame, exact: pd.Series) -> None:
    """By the worst of the cutpoints and the coefficients."""

    def parameters(fit: Any) -> np.ndarray:
        return np.dstack([fit.idata.posterior[name] for name in ("beta", "cutpoints")])

    first = sample_ours(data, "gibbs", seed=0)
    ours = [sample_ours(data, "gibbs", seed) for seed in SEEDS]
    theirs = [sample_peer(data, seed) for seed in SEEDS]
    check_close("gibbs's inclusion", [run.value.inclusion for run in ours], exact, 0.015)
    full = bvs.enumerate_models(build(data, inclusion=1.0))
    slopes = full.coefficients["mean"].to_numpy() * full.model.design.encoder(data).std(axis=0)
    check_close("MCMCoprobit's slopes", theirs[0].value.mean().iloc[1:9], slopes, 0.01)
    rows: list[dict[str, Any]] = [
        {"sampler": "bvs_pymc", **rate(ours, parameters), "first run": first.seconds},
        {"sampler": "MCMCoprobit", **rate(theirs, lambda d: d.to_numpy()[None]), "first run": ""},
    ]
    ratio = ratio_and_range(*(row.pop("each") for row in rows))
    print_table(f"Ordered probit, gibbs: {ratio} times MCMCoprobit", rows)


def compare_compound(data: pd.DataFrame, exact: pd.Series) -> None:
    """By the worst indicator."""
    firsts = sample_ours(data, "compound", 0, draws=100), sample_declaration(data, 0, 10, 10)
    fits = [sample_ours(data, "compound", seed, draws=2500) for seed in SEEDS]
    check_close("compound's inclusion", [run.value.inclusion for run in fits], exact, 0.03)
    samplers = {
        "bvs_pymc": [Timed(run.value.idata, run.seconds) for run in fits],
        "textbook declaration": [
            sample_declaration(data, seed, TEXTBOOK_DRAWS, TEXTBOOK_TUNE) for seed in SEEDS
        ],
    }
    rows: list[dict[str, Any]] = [
        {
            "sampler": name,
            **rate(runs, lambda idata: idata.posterior["gamma"].to_numpy()),
            "first, short run": first.seconds,
            "divergences": sum(int(run.value.sample_stats["diverging"].sum()) for run in runs),
        }
        for (name, runs), first in zip(samplers.items(), firsts, strict=True)
    ]
    ratio = ratio_and_range(*(row.pop("each") for row in rows))
    print_table(f"Ordered probit, compound: {ratio} times the textbook declaration", rows)


def main() -> None:
    """Time both routes, and check each against the enumerator."""
    data = bvs.load_data("beps")
    exact = bvs.enumerate_models(build(data)).inclusion
    routes = {"gibbs": compare_gibbs, "compound": compare_compound}
    for route in sys.argv[1:] or routes:
        routes[route](data, exact)


if __name__ == "__main__":
    main()
