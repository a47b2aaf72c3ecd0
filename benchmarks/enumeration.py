"""Enumeration against BMS, in models a second: ours at p = 26, the peer at p = 16."""

import pandas as pd

import bvs_pymc as bvs

from .measure import check_close, median_seconds, print_table, ratio_and_range, timed
from .peers import run_peer
from .simulated import correlated

ROWS = 200
OUR_COLUMNS = 26
PEER_COLUMNS = 16
SIGNALS = 4
SEEDS = (101, 102, 103, 104, 105)


def enumerate_all(data: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """Go from the data to what BMS returns too: inclusion and the averaged coefficients."""
    model = bvs.Linear("y ~ .", data, slab=bvs.GPrior(), inclusion=bvs.Bernoulli(0.5))
    exact = bvs.enumerate_models(model, progressbar=False)
    return exact.inclusion, exact.coefficients


def main() -> None:
    """Time both, and check that they agree on the peer's data."""
    small = correlated(ROWS, PEER_COLUMNS, SIGNALS, SEEDS[0]).data
    peer = run_peer("bms.R", small, len(SEEDS))
    large = [correlated(ROWS, OUR_COLUMNS, SIGNALS, seed).data for seed in SEEDS]
    first = timed(enumerate_all, large[0])
    runs = [timed(enumerate_all, data) for data in large]

    inclusion, _ = enumerate_all(small)
    difference = check_close("inclusion", inclusion, peer.iloc[0][inclusion.index], 1e-6)
    ours = pd.Series([2**OUR_COLUMNS / run.seconds for run in runs])
    theirs = 2**PEER_COLUMNS / peer["seconds"]
    figures = {
        "bvs_pymc": ours.median(),
        "BMS": theirs.median(),
        "ratio": ratio_and_range(ours, theirs),
        "our seconds": median_seconds(runs),
        "first run": first.seconds,
        "inclusion differs by": difference,
    }
    print_table("Enumeration, in models a second", [figures])


if __name__ == "__main__":
    main()
