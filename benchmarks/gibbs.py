"""The linear gibbs route against BoomSpikeSlab, in precision a second.

That is measured over eight seeds. It varies much between data sets, so each size reports the
median ratio of three.
"""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import bvs_pymc as bvs

from .measure import check_close, median_and_range, precisions, print_table, timed
from .peers import run_peer
from .simulated import correlated, standardized

DATA_SEEDS = (201, 202, 203)
RUNS = 8

# The peer gives the intercept a g-prior too, which moves inclusion by up to 0.03 at n = 25.
PRIOR_GAP = 0.04


class Case(NamedTuple):
    """A size of problem, with runs long enough that neither side's set-up dominates."""

    name: str
    data: Callable[[int], pd.DataFrame]
    probability: float
    our_draws: int
    peer_iterations: int


CASES = (
    Case(
        "cystfibr",
        lambda _: bvs.load_data("cystfibr").rename(columns={"pemax": "y"}),
        probability=0.5,
        our_draws=5_000,
        peer_iterations=20_000,
    ),
    Case("p = 100", lambda seed: correlated(500, 100, 8, seed).data, 0.1, 2_000, 1_500),
    Case("p = 1,000", lambda seed: correlated(500, 1000, 10, seed).data, 0.01, 1_000, 600),
)


def sample_inclusion(case: Case, data: pd.DataFrame, seed: int) -> pd.Series:
    """Go from the data to inclusion probabilities."""
    model = bvs.Linear("y ~ .", data, slab=bvs.GPrior(), inclusion=bvs.Bernoulli(case.probability))
    fit = model.fit(method="gibbs", draws=case.our_draws, random_seed=seed, progressbar=False)
    return fit.inclusion


def compare(case: Case, data_seed: int) -> dict[str, float]:
    """Run both sides on one data set, and check that their answers agree."""
    data = standardized(case.data(data_seed))
    seeds = range(RUNS * data_seed, RUNS * (data_seed + 1))
    peer = run_peer("boomspikeslab.R", data, case.probability, case.peer_iterations, *seeds)
    figures = precisions([timed(sample_inclusion, case, data, seed) for seed in seeds], peer)
    gap = figures.pop("gap beyond error")
    check_close(f"inclusion, {case.name}, beyond Monte Carlo error,", gap, 0, PRIOR_GAP)
    return figures


def main() -> None:
    """Report, for each size, the data set with the median ratio."""
    first = timed(sample_inclusion, CASES[0], CASES[0].data(0), 0)
    rows = [
        {"data": case.name, **median_and_range(compare(case, seed) for seed in DATA_SEEDS)}
        for case in CASES
    ]
    print_table(f"Linear gibbs, in precision a second (first run: {first.seconds:.1f} s)", rows)


if __name__ == "__main__":
    main()
