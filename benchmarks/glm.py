"""Generalised linear models: gibbs against BoomSpikeSlab, and large default fits.

Precision a second is as in `gibbs`. Both sides have the same priors, and ours runs for its default
length. ``python -m benchmarks.glm quick`` uses one data set for each case, and short peer runs.
"""

import json
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import bvs_pymc as bvs

from .measure import check_close, median_and_range, precisions, print_table, timed
from .peers import run_peer
from .simulated import Simulated, correlated, standardized

DATA_SEEDS, RUNS = (501, 502, 503), 8
PROBABILITY, SLAB_SD, CHECKED_COLUMNS = 0.08, 1.0, 9
PEER_ITERATIONS, QUICK_ITERATIONS = 1000, 300
CASES = {
    "logistic": ("bernoulli", 0.5),
    "logistic, 2% events": ("bernoulli", 0.02),
    "Poisson": ("poisson", 2.0),
}
LARGE = {
    "logistic, n = 1,000, p = 10,000": (1000, 10_000, "bernoulli", 0.5),
    "logistic, n = 100,000, p = 50": (100_000, 50, "bernoulli", 0.5),
    "negative binomial, n = 4,400, p = 20": (4400, 20, "negative_binomial", 5.0),
}


def simulate(rows: int, columns: int, family: str, mean: float, seed: int) -> Simulated:
    """The columns of `correlated` with 8 signals, and a response that has a given mean.

    A signal has the size of `correlated`'s, in units of the noise that a row implies.
    """
    data, signals = correlated(rows, columns, 8, seed)
    X, generator = standardized(data.drop(columns="y")), np.random.default_rng(seed)
    information = {"bernoulli": mean * (1 - mean), "poisson": mean}.get(family, mean / (1 + mean))
    sizes = 2 * np.sqrt(np.log(columns) / (rows * information)) * generator.uniform(1, 3, 8)
    eta = X[signals].to_numpy() @ (sizes * generator.choice([-1, 1], 8))
    inverse_link = expit if family == "bernoulli" else np.exp
    means = inverse_link(eta + brentq(lambda a: inverse_link(eta + a).mean() - mean, -50, 20))
    if family == "negative_binomial":
        means *= generator.exponential(size=rows)
    y = generator.binomial(1, means) if family == "bernoulli" else generator.poisson(means)
    return Simulated(pd.concat([pd.Series(y, name="y"), X], axis=1), signals)


def build(data: pd.DataFrame, family: str) -> bvs.GLM:
    """The model that both sides fit."""
    return bvs.GLM("y ~ .", data, family, bvs.NormalSlab(SLAB_SD), bvs.Bernoulli(PROBABILITY))


def sample_inclusion(data: pd.DataFrame, family: str, seed: int) -> pd.Series:
    """Go from the data to inclusion probabilities."""
    return build(data, family).fit("gibbs", random_seed=seed, progressbar=False).inclusion


def compare(name: str, data_seed: int, iterations: int) -> dict[str, float]:
    """Run both sides on one data set, and check ours against the enumerator on fewer columns."""
    family, mean = CASES[name]
    data = simulate(2500, 100, family, mean, data_seed).data
    seeds = range(RUNS * data_seed, RUNS * (data_seed + 1))
    peer = run_peer("glm_spike.R", data, family, PROBABILITY, SLAB_SD, iterations, *seeds)
    runs = [timed(sample_inclusion, data, family, seed) for seed in seeds]
    inclusion = pd.DataFrame([run.value for run in runs]).mean()
    likeliest = data[["y", *inclusion.nlargest(CHECKED_COLUMNS).index]]
    exact = bvs.enumerate_models(build(likeliest, family), progressbar=False).inclusion
    check_close(f"inclusion, {name},", sample_inclusion(likeliest, family, 0), exact, 0.03)
    # With rare events all of the peer's chains may miss a term, so its gap is only reported.
    return precisions(runs, peer)


def run_large(name: str) -> dict[str, float]:
    """Go from a table to its summary by default settings, and check that the fit converged."""
    rows, columns, family, mean = LARGE[name]
    data = simulate(rows, columns, family, mean, seed=601).data

    def work() -> bvs.Fit:
        fit = bvs.GLM("y ~ .", data, family).fit(random_seed=601, progressbar=False)
        fit.summary()
        return fit

    fit, seconds = timed(work)
    if not fit.diagnostics.ok:
        raise SystemExit(f"Not converged: {fit.diagnostics.problems}")
    check_close("the expected number of terms", fit.expected_size, 8, 3)
    return {
        "seconds": seconds,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "largest error": fit.inclusion_error.max(),
    }


def main(quick: bool) -> None:
    """Report each case's data set with the median ratio, and run each large fit apart."""
    first = timed(sample_inclusion, simulate(200, 10, "poisson", 2.0, 0).data, "poisson", 0)
    seeds, iterations = (
        (DATA_SEEDS[:1], QUICK_ITERATIONS) if quick else (DATA_SEEDS, PEER_ITERATIONS)
    )
    rows = [
        {"data": name, **median_and_range(compare(name, seed, iterations) for seed in seeds)}
        for name in CASES
    ]
    print_table(f"GLM gibbs, in precision a second (first run: {first.seconds:.1f} s)", rows)
    command = [sys.executable, "-m", "benchmarks.glm"]
    rows = [{"work": n, **json.loads(subprocess.check_output([*command, n]))} for n in LARGE]
    print_table("Large default fits, from the table to the summary", rows)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] in LARGE:
        print(json.dumps(run_large(sys.argv[1])))
    else:
        main(quick=sys.argv[1:] == ["quick"])
