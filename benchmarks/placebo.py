"""How near the default counterfactual is, and whether its interval holds, where nothing happened.

On real panels each series in turn is the response, with the others as its controls. Both we and
synthetic difference-in-differences (SDID) model logs, and the error is that of the mean log over
the post-period. In the simulated geo experiments, width is that of the 95% interval for the daily
average over the actual average, and power is for a lift of 7.5%.
"""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .intervals import beside_causalimpact
from .measure import check_close, print_table
from .panels import CHOSEN_ON, HELD_OUT, Case, as_long_logs, geo
from .peers import run_peer

DRAWS, LIFT = 250, 0.075
GEO = {"20 controls, 90 days before": (20, 90), "30 days before": (20, 30), "9 controls": (9, 90)}


def _analyses(cases: Iterable[Case], **options: Any) -> Iterator[bvs.CausalImpact]:
    for seed, (table, response, before) in enumerate(cases):
        periods = table.index[[0, before - 1]], table.index[[before, -1]]
        yield bvs.causal_impact(
            table, response, *periods, draws=DRAWS, random_seed=seed, progressbar=False, **options
        )


def our_scores(cases: list[Case]) -> np.ndarray:
    """By case: the squared error, whether the interval holds 0, and its width."""
    rows = []
    for impact in _analyses(cases, transform="log"):
        actual, row = impact.study.actual[impact.study.counted], impact.summary().loc["average"]
        error = np.log(actual).mean() - np.log(impact.forecasts).mean()
        width = (row["effect_upper"] - row["effect_lower"]) / row["actual"]
        rows.append((error**2, not impact.significant, width))
    return np.array(rows)


def real_panel(name: str, cases: list[Case], scores: np.ndarray) -> dict[str, Any]:
    """Our error beside SDID's, with our intervals' coverage and width."""
    square, coverage, width = scores.mean(axis=0)
    sdid = run_peer("sdid.py", as_long_logs(cases))["effect"]
    ours, theirs = np.sqrt(square), np.sqrt(np.mean(sdid**2))
    errors = {"RMSE": ours, "SDID's": theirs, "ratio": ours / theirs}
    return {"panel": name, "cases": len(cases), **errors, "coverage": coverage, "width": width}


def geo_experiments(name: str, count: int) -> dict[str, Any]:
    """False alarms, power and width. A lift changes no forecast, so one fit gives all three."""
    rows = []
    for impact in _analyses(geo(2027_000 + seed, *GEO[name]) for seed in range(count)):
        row = impact.summary().loc["average"]
        found = row["effect_lower"] + LIFT * row["actual"] > 0
        rows.append(
            (impact.significant, found, (row["effect_upper"] - row["effect_lower"]) / row["actual"])
        )
    figures = zip(("false alarms", "power", "width"), np.mean(rows, axis=0), strict=True)
    return {"scenario": name, "cases": count, **dict(figures)}


def main() -> None:
    """Print the figures, and fail if the intervals do not hold."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["held-out", "chosen-on", "geo"])
    parser.add_argument("--cases", type=int, default=60, help="the most cases from each panel")
    arguments = parser.parse_args()
    for part, panels in (("held-out", HELD_OUT), ("chosen-on", CHOSEN_ON)):
        if part in arguments.parts:
            cases = {name: list(panel.cases(arguments.cases)) for name, panel in panels.items()}
            scores = {name: our_scores(each) for name, each in cases.items()}
            rows = [real_panel(name, cases[name], scores[name]) for name in panels]
            print_table(f"Real panels, {part}", rows)
            table = pd.DataFrame(rows)
            coverage = np.average(table["coverage"], weights=table["cases"])
            ratio = np.exp(np.log(table["ratio"]).mean())
            print(f"\nThe ratios' geometric mean is {ratio:.2f}, and {coverage:.1%} are covered.")
            check_close("the coverage", coverage, 0.95, 0.05)
            if panels is HELD_OUT:
                beside_causalimpact(cases, scores)
    if "geo" in arguments.parts:
        print_table("Geo experiments", [geo_experiments(name, 3 * arguments.cases) for name in GEO])


if __name__ == "__main__":
    main()
