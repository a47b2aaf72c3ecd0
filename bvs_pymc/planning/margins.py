"""From the backtests of a short list to each plan's stated figure, and their order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from bvs_pymc.impact.backtest import margins
from bvs_pymc.planning.short_list import Plan


def detectable(stated: pd.DataFrame, power: float) -> pd.Series:
    """The effect that passes each ``threshold`` with some probability, given its ``sd``."""
    return stated["threshold"] + special.ndtri(power) * stated["sd"]


def stated_margins(
    plans: Sequence[Plan], backtests: pd.DataFrame, power: float, relative: bool
) -> pd.DataFrame:
    """By each plan's position, best first: its ``threshold`` and its ``sd``.

    To rank the short list by its backtests alone would reward luck once more. So the backtests can
    only count against a set. One that did better in them than its screening score and the rest of
    its list suggest is stated at what they suggest.
    """
    rows = {position: _own(table, relative) for position, table in backtests.groupby("rank")}
    own = pd.DataFrame.from_dict(rows, orient="index", columns=["threshold", "sd"])
    judged = [plans[position] for position in own.index]
    designs = pd.Series([(len(plan.units), plan.length) for plan in judged], own.index)
    ratios = detectable(own, power) / [plan.score for plan in judged]
    stated = own.mul((ratios.groupby(designs).transform("median") / ratios).clip(lower=1), axis=0)
    return stated.loc[detectable(stated, power).sort_values(kind="stable").index]


def _own(backtests: pd.DataFrame, relative: bool) -> tuple[float, float]:
    threshold, sd = margins(backtests)
    level = backtests["predicted"].abs().mean() if relative else 1.0
    # As in a prediction interval, the next stretch may differ the more, the fewer were seen.
    return threshold / level, sd * np.sqrt(1 + 1 / len(backtests)) / level
