"""Whether a plan keeps its word in later data that it did not see, and how long it takes.

Each case is a stretch of a real panel's history, with up to 30 of its units. The best plan's
detectable effect is put into the times that follow, as a rise and as a fall, and `panel_impact`
looks for it. The same effect is put into a random set of as many units. Cases take turns to treat
3, 2, 3 and 1 units (1 where there are only four), and to model logs.
"""

import argparse
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .measure import print_table, timed, workers
from .panels import CHOSEN_ON, GEO_LENGTH, HELD_OUT, Panel, geo

SIZES, MOST_UNITS, MOST_ROWS, LEAST_POWER = (3, 2, 3, 1), 30, 150, 0.73
COLUMNS = "value", "unit", "time"


def long(table: pd.DataFrame) -> pd.DataFrame:
    """A wide table with a row for each unit and time."""
    return table.rename_axis(index="time", columns="unit").stack().rename("value").reset_index()


def cases(panel: Panel, count: int) -> Iterator[pd.DataFrame]:
    """Wide tables that end with an experiment's times, spread evenly over the panel's."""
    table, rng = panel.load().astype(float), np.random.default_rng(count)
    first, later = panel.stretches[0]
    ends = np.linspace(max(later - first, 8 + panel.length), len(table) - panel.length, count)
    for end in ends.round().astype(int):
        # Other units make another case, where a panel has few times.
        most = min(MOST_UNITS, max(3 * table.shape[1] // 4, 4))
        units = np.sort(rng.choice(table.shape[1], most, replace=False))
        yield table.iloc[max(0, end - MOST_ROWS) : end + panel.length, units]


def experiment(table: pd.DataFrame, length: int, seed: int) -> dict[str, float]:
    """Plan on all but the last `length` rows, and try the plan on those."""
    warnings.simplefilter("ignore", bvs.DataWarning)
    warnings.simplefilter("ignore", bvs.ConvergenceWarning)  # The chains are short, for speed.
    size = 1 if table.shape[1] <= 4 else SIZES[seed % len(SIZES)]
    settings: dict[str, Any] = {"random_seed": seed, "progressbar": False, "cores": 1}
    settings["transform"] = "log" if seed // len(SIZES) % 2 == seed % 2 else None
    plans = bvs.plan_experiment(long(table.iloc[:-length]), *COLUMNS, length, size, **settings)
    best, effect = plans.table.loc[1, ["units", "detectable_effect"]]

    def outcome(units: Any) -> tuple[float, float, float]:
        # An effect changes no forecast, so one analysis serves a rise and a fall.
        starts = dict.fromkeys(units, table.index[-length])
        impact = bvs.panel_impact(long(table), *COLUMNS, starts=starts, draws=250, **settings)
        actual, lower, upper = impact.summary().loc[
            "average", ["actual", "predicted_lower", "predicted_upper"]
        ]
        return (
            actual * (1 + effect) > upper,
            actual * (1 - effect) < lower,
            (upper - lower) / actual,
        )

    rise, fall, width = outcome(best)
    *by_chance, other_width = outcome(
        np.random.default_rng(seed).choice(table.columns, size, False)
    )
    return {
        "stated": effect,
        "rise found": rise,
        "fall found": fall,
        "in random units": np.mean(by_chance),
        "width over theirs": width / other_width,
    }


def summary(name: str, rows: list[dict[str, float]]) -> dict[str, Any]:
    """The shares that were found, and the medians of the rest."""
    table = pd.DataFrame(rows).astype(float)
    medians = table[["stated", "width over theirs"]].median()
    return {"panel": name, "cases": len(table), **table.mean(), **medians}


def judge(title: str, panels: dict[str, Panel], count: int, pool: Executor) -> None:
    """Print the figures of some panels, and fail if the plans do not keep their word."""
    rows = {}
    for place, (name, panel) in enumerate(panels.items()):
        seeds = range(count * place, count * (place + 1))
        rows[name] = list(pool.map(experiment, cases(panel, count), repeat(panel.length), seeds))
    overall = summary("all", [row for each in rows.values() for row in each])
    print_table(title, [*(summary(*each) for each in rows.items()), overall])
    found = (overall["rise found"] + overall["fall found"]) / 2
    if overall["cases"] >= 50 and not overall["in random units"] < found >= LEAST_POWER:
        raise SystemExit(f"Wrong answer: the stated effects were found {found:.0%} of the time.")


def speed() -> None:
    """Time a plan for 3 among 200 units, after a small one has loaded the compiled code."""
    rows = []
    for units, days in ((6, 30), (200, 90), (200, 730)):
        history = long(geo(1, units - 1, days - GEO_LENGTH)[0])
        run = timed(bvs.plan_experiment, history, *COLUMNS, 14, 3, progressbar=False)
        rows.append({"units": units, "days": days, "seconds": run.seconds})
    print_table("A plan for 3 units and 14 days", rows[1:])


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "held-out"])
    parser.add_argument("--cases", type=int, default=16, help="the cases from each panel")
    arguments = parser.parse_args()
    if "speed" in arguments.parts:
        speed()
    with workers() as pool:
        for part, panels in (("held-out", HELD_OUT), ("chosen-on", CHOSEN_ON)):
            if part in arguments.parts:
                judge(f"Real panels, {part}", panels, arguments.cases, pool)


if __name__ == "__main__":
    main()
