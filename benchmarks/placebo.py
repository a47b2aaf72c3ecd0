"""How near the default counterfactual is, and whether its interval holds, where nothing happened.

On real panels each series in turn is the response, with the others as its controls. Both we and
synthetic difference-in-differences (SDID) model logs, and the error is that of the mean log over
the post-period. In the simulated geo experiments, width is that of the 95% interval for the daily
average over the actual average, and power is for a lift of 7.5%.
"""

import argparse
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .intervals import beside_causalimpact
from .measure import check_close, print_table, workers
from .panels import CHOSEN_ON, HELD_OUT, Case, Panel, as_long_logs, geo
from .peers import run_peer

DRAWS, LIFT = 250, 0.075
GEO = {"20 controls, 90 days before": (20, 90), "30 days before": (20, 30), "9 controls": (9, 90)}


def _analyse(seed: int, case: Case, **options: Any) -> bvs.CausalImpact:
    table, response, before = case
    periods = table.index[[0, before - 1]], table.index[[before, -1]]
    options |= {"draws": DRAWS, "random_seed": seed, "progressbar": False, "cores": 1}
    return bvs.causal_impact(table, response, *periods, **options)


def _scores(seed: int, case: Case) -> tuple[float, bool, float]:
    impact = _analyse(seed, case, transform="log")
    actual, row = impact.study.actual[impact.study.counted], impact.summary().loc["average"]
    error = np.log(actual).mean() - np.log(impact.forecasts).mean()
    return error**2, not impact.significant, _width(row)


def _width(row: pd.Series) -> float:
    return (row["effect_upper"] - row["effect_lower"]) / row["actual"]


def our_scores(cases: list[Case], pool: Executor) -> np.ndarray:
    """By case: the squared error, whether the interval holds 0, and its width."""
    return np.array(list(pool.map(_scores, range(len(cases)), cases)))


def real_panel(name: str, cases: list[Case], scores: np.ndarray) -> dict[str, Any]:
    """Our error beside SDID's, with our intervals' coverage and width."""
    square, coverage, width = scores.mean(axis=0)
    sdid = run_peer("sdid.py", as_long_logs(cases))["effect"]
    ours, theirs = np.sqrt(square), np.sqrt(np.mean(sdid**2))
    errors = {"RMSE": ours, "SDID's": theirs, "ratio": ours / theirs}
    return {"panel": name, "cases": len(cases), **errors, "coverage": coverage, "width": width}


def _geo_scores(name: str, seed: int) -> tuple[bool, bool, float]:
    impact = _analyse(seed, geo(2027_000 + seed, *GEO[name]))
    row = impact.summary().loc["average"]
    return impact.significant, row["effect_lower"] + LIFT * row["actual"] > 0, _width(row)


def geo_experiments(name: str, count: int, pool: Executor) -> dict[str, Any]:
    """False alarms, power and width. A lift changes no forecast, so one fit gives all three."""
    rows = list(pool.map(partial(_geo_scores, name), range(count)))
    figures = zip(("false alarms", "power", "width"), np.mean(rows, axis=0), strict=True)
    return {"scenario": name, "cases": count, **dict(figures)}


def real_panels(part: str, panels: dict[str, Panel], most: int, pool: Executor) -> None:
    """Print the figures of some panels, and fail if the intervals do not hold."""
    cases = {name: list(panel.cases(most)) for name, panel in panels.items()}
    scores = {name: our_scores(each, pool) for name, each in cases.items()}
    rows = [real_panel(name, cases[name], scores[name]) for name in panels]
    print_table(f"Real panels, {part}", rows)
    table = pd.DataFrame(rows)
    coverage = np.average(table["coverage"], weights=table["cases"])
    ratio = np.exp(np.log(table["ratio"]).mean())
    print(f"\nThe ratios' geometric mean is {ratio:.2f}, and {coverage:.1%} are covered.")
    check_close("the coverage", coverage, 0.95, 0.05)
    if panels is HELD_OUT:
        beside_causalimpact(cases, scores)


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["held-out", "chosen-on", "geo"])
    parser.add_argument("--cases", type=int, default=60, help="the most cases from each panel")
    arguments = parser.parse_args()
    with workers() as pool:
        for part, panels in (("held-out", HELD_OUT), ("chosen-on", CHOSEN_ON)):
            if part in arguments.parts:
                real_panels(part, panels, arguments.cases, pool)
        if "geo" in arguments.parts:
            rows = [geo_experiments(name, 3 * arguments.cases, pool) for name in GEO]
            print_table("Geo experiments", rows)


if __name__ == "__main__":
    main()
