"""Whether the default intervals can be trusted, on real panels where nothing happened.

Each series in turn is the response, with the others as its controls. The predicted average of the
post-period and its 95% interval [lo, hi] are divided by the actual average. Coverage is the share
of intervals that hold 1. The interval score, for which lower is better, is the mean of
(hi - lo) + 40 max(lo - 1, 0) + 40 max(1 - hi, 0).
"""

import argparse
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .measure import print_table, timed

DRAWS = 500
COVERAGE = (0.90, 0.99)
LARGEST_RATIO = 0.7


class Panel(NamedTuple):
    """A panel's cases, and what R's CausalImpact 1.4.1 did on them with its defaults.

    R was given a season of 7 for the flights, and none for Texas.
    """

    columns: tuple[str, str]
    pre_lengths: tuple[int, ...]
    post_length: int
    r_coverage: float
    r_score: float


PANELS = {
    "texas": Panel(("city", "sales"), (72, 120, 160), 12, 0.795, 0.450),
    "flights": Panel(("destination", "flights"), (120, 200, 280), 21, 0.827, 0.462),
}


def predictions(
    data: pd.DataFrame, pre_lengths: tuple[int, ...], post_length: int, **options: Any
) -> Iterator[np.ndarray]:
    """For each case, the lower end, the prediction and the upper end, over the actual average."""
    times, rng = data.index, np.random.default_rng(2027)
    for length in pre_lengths:
        pre, post = (times[0], times[length - 1]), (times[length], times[length + post_length - 1])
        for response in data:
            impact = bvs.causal_impact(
                data, response, pre, post, random_seed=rng, progressbar=False, **options
            )
            average = impact.summary().loc["average"]
            ends = average[["predicted_lower", "predicted", "predicted_upper"]]
            yield ends.to_numpy() / average["actual"]


def scores(cases: Iterator[np.ndarray]) -> dict[str, float]:
    """The coverage, the mean absolute error and the interval score."""
    low, middle, high = np.array(list(cases)).T
    miss = np.maximum(low - 1, 0) + np.maximum(1 - high, 0)
    return {
        "cases": len(miss),
        "coverage": np.mean(miss == 0),
        "error": np.abs(middle - 1).mean(),
        "score": np.mean(high - low + 40 * miss),
    }


def main() -> None:
    """Print our scores beside R's, and fail if they miss their marks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-calibrate", action="store_true", help="leave out the calibration")
    options = {"calibrate": not parser.parse_args().no_calibrate, "draws": DRAWS}
    rows = []
    for name, panel in PANELS.items():
        unit, value = panel.columns
        data = bvs.load_data(name).pivot(index="date", columns=unit, values=value)
        run = timed(scores, predictions(data, panel.pre_lengths, panel.post_length, **options))
        theirs = {"R's coverage": panel.r_coverage, "R's score": panel.r_score}
        ratio = run.value["score"] / panel.r_score
        rows.append({"panel": name, **run.value, **theirs, "ratio": ratio, "seconds": run.seconds})
    print_table("Placebo test of the default 95% intervals", rows)
    for row in rows:
        if not COVERAGE[0] <= row["coverage"] <= COVERAGE[1] or row["ratio"] > LARGEST_RATIO:
            raise SystemExit(f"The intervals on {row['panel']} miss their marks.")


if __name__ == "__main__":
    main()
