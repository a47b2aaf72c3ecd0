"""Effects, intervals and the p-value, from draws of the counterfactual.

Intervals end at order statistics that are chosen by the p-value's own formula. So an interval
leaves out 0 exactly when the p-value is below 1 - ci_prob, and no rounding can set them at odds.
"""

from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.support.arguments import check_number
from bvs_pymc.support.arrays import Flags, Floats

_MOST_CROSSING = 0.001
_MOST_DRAG = 0.3


def _tail_probability(beyond: int | np.ndarray, count: int) -> float | Floats:
    return 2 * (beyond + 1) / (count + 1)


def p_value(effects: Floats) -> float:
    """Twice the share of draws on the far side of 0, with the data counted as one of them."""
    beyond = int(min((effects <= 0).sum(), (effects >= 0).sum()))
    return min(1.0, float(_tail_probability(beyond, len(effects))))


def interval(draws: Floats, ci_prob: float) -> tuple[Floats, Floats]:
    """The equal-tailed interval of draws that run along the first axis."""
    check_number("ci_prob", ci_prob, below=1)
    count = len(draws)
    rank = int(np.sum(_tail_probability(np.arange(count // 2), count) < 1 - ci_prob)) - 1
    if rank < 0:
        raise ValueError(
            f"ci_prob={ci_prob} needs over {2 / (1 - ci_prob):,.0f} draws in all, and there are "
            f"{count:,}. Raise draws."
        )
    ordered = np.sort(draws, axis=0)
    return ordered[rank], ordered[-1 - rank]


def crosses_zero(totals: Floats) -> bool:
    """Whether a counterfactual may have either sign, so that no ratio to it has a meaning."""
    return bool(min((totals <= 0).mean(), (totals >= 0).mean()) > _MOST_CROSSING)


def centre_and_spread(draws: Floats) -> tuple[Floats, Floats]:
    """A point estimate, and half the width of the middle 68% of draws along the first axis.

    The estimate is the mean, unless a few huge draws drag it away, as they can once a vague
    forecast of logs is turned back. It is then the median. The median of a few counts says too
    little, so they keep their mean.
    """
    low, median, high = np.quantile(draws, [0.1587, 0.5, 0.8413], axis=0)
    mean, spread = draws.mean(0), (high - low) / 2
    keeps = (np.abs(mean - median) <= _MOST_DRAG * spread) | np.all(draws % 1 == 0, axis=0)
    return np.where(keeps, mean, median)[()], spread


def _estimate(name: str, draws: Floats, ci_prob: float) -> dict[str, Floats]:
    lower, upper = interval(draws, ci_prob)
    return {name: centre_and_spread(draws)[0], f"{name}_lower": lower, f"{name}_upper": upper}


def summarise(actual: float, totals: Floats, length: int, ci_prob: float) -> pd.DataFrame:
    """The average and the cumulative effect, from the actual sum and draws of the predicted one."""
    effects = actual - totals
    sums: dict[str, Any] = {
        "actual": actual,
        **_estimate("predicted", totals, ci_prob),
        **_estimate("effect", effects, ci_prob),
    }
    table = pd.DataFrame([sums, sums], index=["average", "cumulative"], dtype=float)
    table.loc["average"] /= length
    ratios = np.full(3, np.nan)
    if not crosses_zero(totals):
        with np.errstate(divide="ignore", invalid="ignore"):  # A rare draw of counts may be all 0.
            lower, upper = interval(effects / np.abs(totals), ci_prob)
        ratios = np.array([sums["effect"] / abs(sums["predicted"]), lower, upper])
    table[["relative_effect", "relative_effect_lower", "relative_effect_upper"]] = ratios
    return table


def outcome(actual: float, totals: Floats, length: int, ci_prob: float) -> dict[str, Any]:
    """The average that `summarise` gives, with its test and its score: the effect over its sd."""
    tail, (centre, spread) = p_value(actual - totals), centre_and_spread(actual - totals)
    return {
        **summarise(actual, totals, length, ci_prob).loc["average"].to_dict(),
        "p_value": tail,
        "significant": tail < 1 - ci_prob,
        "score": float(centre / (spread or totals.std() or 1.0)),
    }


def by_time(
    actual: pd.Series, predicted: Floats, fitted: Flags, counted: Flags, ci_prob: float
) -> pd.DataFrame:
    """Pointwise and running effects, from (draw, time) draws.

    Pointwise effects are given for the rows that were `fitted` and for those that are `counted`,
    and the running sum is over the latter.
    """
    values = actual.to_numpy()
    table = pd.DataFrame(
        {"actual": values, **_estimate("predicted", predicted, ci_prob)}, index=actual.index
    )
    shown = np.where(fitted | counted, values, np.nan)
    for effect, source in (("", ""), ("_lower", "_upper"), ("_upper", "_lower")):
        table[f"effect{effect}"] = shown - table[f"predicted{source}"]
    running = np.cumsum(values[counted] - predicted[:, counted], axis=1)
    for name, column in _estimate("cumulative_effect", running, ci_prob).items():
        table[name] = np.r_[0.0, column][np.cumsum(counted)]
    return table
