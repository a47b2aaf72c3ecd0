"""The linear compound route against the textbook recipe, in the worst indicator's ESS a second.

Both sample the same posterior on cystfibr with the same two step methods and the same run lengths.
"""

from statistics import median
from typing import Any

import pandas as pd
import pymc as pm

import bvs_pymc as bvs

from .measure import Timed, check_close, median_seconds, print_table, timed, worst_ess
from .simulated import standardized
from .textbook import sample_textbook

SPIKE_SD = 0.05
TUNE, DRAWS = 2000, 4000
SEEDS = (301, 302, 303)


def build(data: pd.DataFrame) -> Any:
    """State the recipe's priors in our terms."""
    return bvs.Linear(
        "pemax ~ .",
        data,
        slab=bvs.SSVS(SPIKE_SD, 1.0),
        noise=bvs.HalfNormalNoise(1.0),
        inclusion=bvs.Bernoulli(0.5),
    )


def sample_ours(data: pd.DataFrame, seed: int, draws: int, tune: int) -> Timed[Any]:
    """Time the route from the data to its draws."""
    options = {"draws": draws, "tune": tune, "chains": 4, "random_seed": seed}
    return timed(lambda: build(data).fit(method="compound", progressbar=False, **options).idata)


def sample_recipe(data: pd.DataFrame, seed: int, draws: int, tune: int) -> Timed[Any]:
    """Time β = b × (1 if γ else 0.05), with b ~ N(0, 1), on standardised data."""
    predictors = standardized(data)
    response = predictors.pop("pemax").to_numpy()
    with pm.Model(coords={"term": predictors.columns}) as model:
        gamma = pm.Bernoulli("gamma", 0.5, dims="term")
        beta = pm.Normal("b", dims="term") * pm.math.switch(gamma, 1.0, SPIKE_SD)
        mean = pm.Normal("alpha") + predictors.to_numpy() @ beta
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1.0), observed=response)
    return sample_textbook(model, seed=seed, draws=draws, tune=tune, target_accept=0.95)


def main() -> None:
    """Time both, and check our inclusion against the enumerator's."""
    data = bvs.load_data("cystfibr")
    exact = bvs.enumerate_models(build(data)).inclusion
    rows = []
    for name, sample in {"bvs_pymc": sample_ours, "textbook recipe": sample_recipe}.items():
        warm_up = sample(data, seed=0, draws=100, tune=100)
        runs = [sample(data, seed, DRAWS, TUNE) for seed in SEEDS]
        indicators = [run.value.posterior["gamma"].to_numpy() for run in runs]
        rates = [
            worst_ess(draws) / run.seconds for draws, run in zip(indicators, runs, strict=True)
        ]
        # The recipe mixes slowly, so it is held only to sampling the same posterior.
        tolerance = 0.03 if sample is sample_ours else 0.1
        inclusion = [draws.mean(axis=(0, 1)) for draws in indicators]
        rows.append(
            {
                "sampler": name,
                "ESS a second": median(rates),
                "seconds": median_seconds(runs),
                "first, short run": warm_up.seconds,
                "divergences": sum(int(run.value.sample_stats["diverging"].sum()) for run in runs),
                "off exact by": check_close(f"{name}'s inclusion", inclusion, exact, tolerance),
            }
        )
    ratio = rows[0]["ESS a second"] / rows[1]["ESS a second"]
    print_table(f"Linear compound, by the worst indicator: {ratio:.1f} times the recipe", rows)


if __name__ == "__main__":
    main()
