"""Credible sets on real genotypes, beside susieR: ``python -m benchmarks.credible_sets [traits]``.

Each trait has 3 or 5 effects, drawn from N(0, 0.6²), that explain 30% of its variance. Coverage is
the share of sets that hold a real effect, and power is the share of real effects that are in a set.
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .measure import print_table, ratio_and_range, timed
from .peers import run_peer

EXPLAINED, LEAST_COVERAGE = 0.3, 0.94
BATCHES = 5


def simulate(X: np.ndarray, seed: int) -> tuple[np.ndarray, set[int]]:
    """A trait, and the columns that affect it."""
    rng = np.random.default_rng(seed)
    causal = rng.choice(X.shape[1], (3, 5)[seed % 2], replace=False)
    signal = X[:, causal] @ rng.normal(0, 0.6, len(causal))
    noise_sd = signal.std() * np.sqrt(1 / EXPLAINED - 1)
    return signal + noise_sd * rng.standard_normal(len(X)), set(causal.tolist())


def our_sets(X: np.ndarray, y: np.ndarray, seed: int) -> list[set[int]]:
    """The whole call, with every default."""
    fit = bvs.Linear.from_arrays(X, y).fit(random_seed=seed, progressbar=False)
    return [{int(term[1:]) for term in terms} for terms in fit.credible_sets()["terms"]]


def scores(sets: list[list[set[int]]], causal: list[set[int]]) -> dict[str, Any]:
    """Coverage, power and size, from each trait's sets."""
    pairs = [(found, real) for own, real in zip(sets, causal, strict=True) for found in own]
    sizes = [len(found) for found, _ in pairs]
    return {
        "sets": len(pairs),
        "coverage": np.mean([bool(found & real) for found, real in pairs]),
        "power": sum(len(found & real) for found, real in pairs) / sum(map(len, causal)),
        "median size": np.median(sizes),
        "mean size": np.mean(sizes),
    }


def main(traits: int = 60, first_seed: int = 5000) -> None:
    """Fit the same traits on both sides."""
    warnings.simplefilter("ignore", bvs.AssumptionWarning)
    X = run_peer("susier_genotypes.R", pd.DataFrame({"unused": [0]})).to_numpy()
    seeds = range(first_seed, first_seed + traits)
    responses, causal = map(list, zip(*(simulate(X, seed) for seed in seeds), strict=True))
    peer = run_peer("susier.R", pd.DataFrame(np.transpose(responses)))
    theirs = [
        [set(members["column"]) for label, members in own.groupby("set") if label]
        for _, own in peer.groupby("trait")
    ]
    times = peer.groupby("trait").first()
    our_sets(X, responses[0], 0)  # This loads the compiled code.
    began = time.process_time()
    runs = [timed(our_sets, X, y, seed) for y, seed in zip(responses, seeds, strict=True)]
    cpu_seconds = (time.process_time() - began) / traits
    ours = scores([run.value for run in runs], causal)
    seconds = np.median([run.seconds for run in runs]), times["seconds"].median()
    speeds = (
        [1 / np.median(batch) for batch in np.array_split(np.array(each), min(BATCHES, traits))]
        for each in ([run.seconds for run in runs], times["seconds"])
    )
    print_table(
        f"Credible sets of {traits} traits. Our speed over the peer's, by batch of traits: "
        + ratio_and_range(*speeds),
        [
            {"tool": "bvs_pymc", **ours, "seconds": seconds[0], "mean CPU seconds": cpu_seconds},
            {"tool": "susieR", **scores(theirs, causal), "seconds": seconds[1]}
            | {"mean CPU seconds": times["cpu_seconds"].mean()},
        ],
    )
    slack = 2 * np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / ours["sets"])
    if ours["coverage"] < LEAST_COVERAGE - slack:
        raise SystemExit(f"Wrong answer: the coverage is only {ours['coverage']:.2f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
