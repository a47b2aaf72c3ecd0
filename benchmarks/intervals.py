"""Our intervals beside CausalImpact's model, on real panels that played no part in our defaults.

The peer is bsts-causalimpact, a port of R's CausalImpact, which stands in for R's own package. It
gets the season of any daily or quarterly dates, and runs twice: with its default prior for the
level's sd, and with one ten times as wide.

Nothing is known to have happened, so an interval should hold 0. Both sides model logs, and the
error is that of the mean log. Width is that of the 95% interval, over the actual average.
"""

from typing import Any

import numpy as np
import pandas as pd

from .measure import print_table
from .panels import Case, as_long_logs
from .peers import run_peer

LEVEL_SDS = {"peer": 0.01, "peer, wide": 0.1}
SEASONS = {"D": 7, "QS-JAN": 4}


def peer_scores(cases: list[Case], level_sd: float) -> np.ndarray:
    """By case: the squared error, whether the interval holds 0, and its width."""
    seasons = SEASONS.get(getattr(cases[0][0].index, "freqstr", None), 0)
    found = run_peer("causalimpact_effects.py", as_long_logs(cases), seasons, level_sd)
    effect, lower, upper = found.to_numpy().T
    return np.c_[effect**2, (lower <= 0) & (upper >= 0), np.exp(-lower) - np.exp(-upper)]


def compare(name: str, cases: list[Case], ours: np.ndarray) -> list[dict[str, Any]]:
    """A row for each side, on the same cases."""
    sides = {side: peer_scores(cases, sd) for side, sd in LEVEL_SDS.items()}
    rows = []
    for side, scores in {"bvs_pymc": ours, **sides}.items():
        square, coverage, width = scores.mean(axis=0)
        figures = {"RMSE": np.sqrt(square), "coverage": coverage, "width": width}
        rows.append({"panel": name, "side": side, "cases": len(cases), **figures})
    return rows


def beside_causalimpact(cases: dict[str, list[Case]], scores: dict[str, np.ndarray]) -> None:
    """Print the figures by panel and over all, from each panel's cases and our scores on them."""
    rows = [row for name in cases for row in compare(name, cases[name], scores[name])]
    print_table("Held-out panels, beside bsts-causalimpact", rows)
    sides = dict(list(pd.DataFrame(rows).set_index("panel").groupby("side")))
    ours, overall = sides["bvs_pymc"], []
    for side, table in sides.items():
        row = {"side": side, "coverage": np.average(table["coverage"], weights=table["cases"])}
        for figure in ("width", "RMSE"):
            row[f"{figure} over ours"] = np.exp(np.log(table[figure] / ours[figure]).mean())
        overall.append(row)
    print_table("Over all, with the ratios' geometric means", overall)
