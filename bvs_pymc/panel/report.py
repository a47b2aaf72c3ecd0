"""A panel's effect, told in prose."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.impact.report import format_estimate, format_number
from bvs_pymc.panel.study import Panel
from bvs_pymc.panel.sums import Sums
from bvs_pymc.support.arguments import listed

_MOST_NAMED = 6
_NOTABLE_WIDENING = 1.05


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _size(row: pd.Series, ci_prob: float) -> str:
    """An effect, as a share where that has a meaning."""
    if math.isnan(row["relative_effect"]):
        return format_estimate(row, "effect", ci_prob)
    return format_estimate(row, "relative_effect", ci_prob, "%")


def describe_effect(panel: Panel, response: str, summary: pd.DataFrame, cells: int) -> str:
    """A paragraph on what happened in the treated cells, and what was expected."""
    average, total, level = summary.loc["average"], summary.loc["cumulative"], panel.ci_prob
    first, last = (show(panel.treated.index[row]) for row in (min(panel.starts), max(panel.starts)))
    when = f"from {first}" if first == last else f"with starts from {first} to {last}"
    actual = format_number(
        average["actual"], average["predicted_upper"] - average["predicted_lower"]
    )
    text = (
        f"The treatment reached {_count(len(panel.starts), 'unit')}, {when}. While they were "
        f"treated, {response} averaged {actual}. Without the treatment, the model expects "
        f"{format_estimate(average, 'predicted', level)}. The effect is "
        f"{format_estimate(average, 'effect', level)} on average, and "
        f"{format_estimate(total, 'effect', level)} over the {_count(cells, 'observation')}."
    )
    if not math.isnan(average["relative_effect"]):
        text += f" That is a change of {_size(average, level)}."
    return text


def describe_units(table: pd.DataFrame, ci_prob: float) -> list[str]:
    """A paragraph on the effects by unit, if there are several."""
    if len(table) < 2:
        return []
    rises, falls = (table["effect_lower"] > 0).sum(), (table["effect_upper"] < 0).sum()
    if table["relative_effect"].isna().any():
        table = table.assign(relative_effect=math.nan)
    order = table["relative_effect"].fillna(table["effect"]).to_numpy()
    low, high = (
        f"{_size(table.iloc[row], ci_prob)} for {listed([table.index[row]])}"
        for row in (order.argmin(), order.argmax())
    )
    return [
        f"Taken one by one, {rises:,} of the {len(table):,} units show a significant rise and "
        f"{falls:,} a significant fall, where chance alone gives {len(table) * (1 - ci_prob):.1f} "
        f"in all. The estimates run from {low} to {high}. Noise spreads them further apart than "
        "the true effects are."
    ]


def describe_times(by_time: Sums, ci_prob: float) -> list[str]:
    """A paragraph on the first and the last time since the start, if they differ."""
    if len(by_time.cells) < 2:
        return []
    ends = by_time.take([0, -1])
    table, (early, late) = ends.averages(ci_prob), ends.cells
    text = (
        f"At the first treated time the effect is {_size(table.iloc[0], ci_prob)}, and "
        f"{_count(table.index[1] - table.index[0], 'step')} later it is "
        f"{_size(table.iloc[1], ci_prob)}."
    )
    if early != late:
        text += f" The first figure rests on {_count(early, 'unit')}, and the second on {late:,}."
    return [text]


def describe_controls(inclusion: pd.DataFrame, by_unit: Sums) -> str:
    """A paragraph on the controls, and on how far the units' errors go together."""
    text = (
        f"Each unit is forecast from its own past and from {_count(inclusion.shape[1], 'control')}"
        ", with no help from another treated unit."
    )
    likely = (inclusion > 0.5).sum().sort_values(ascending=False, kind="stable")
    if named := [f"{name} for {_count(n, 'unit')}" for name, n in likely[likely > 0].items()]:
        text += f" These likely have a weight of their own: {', '.join(named[:_MOST_NAMED])}."
    if (widening := by_unit.widening) >= _NOTABLE_WIDENING:
        text += (
            " The units share their controls and may share shocks, so the interval of the total "
            f"is {widening:.1f} times as wide as it would be for independent units."
        )
    return text


def for_units(units: Sequence[Any], sentences: Iterable[Iterable[str]]) -> list[str]:
    """What is said of each unit, said once, with the units unless it holds of them all."""
    holders = defaultdict(list)
    for unit, own in zip(units, sentences, strict=True):
        for sentence in own:
            holders[sentence].append(unit)
    return [
        sentence if len(named) == len(units) else f"{listed(named)}: {sentence}"
        for sentence, named in holders.items()
    ]


def describe_outliers(outliers: pd.Series) -> list[str]:
    """A paragraph on the cells that were set aside, if there are any."""
    if outliers.empty:
        return []
    cells = [f"{unit} at {show(time)}" for unit, time in outliers.index[:_MOST_NAMED]]
    rest = f" and {len(outliers) - len(cells):,} more" * (len(outliers) > len(cells))
    return [f"These are set aside as outliers: {', '.join(cells)}{rest}."]


def describe_backtest(backtest: Sums | None, ci_prob: float) -> str:
    """A paragraph on how well the last times before the starts were forecast."""
    if backtest is None:
        return "There is no backtest: the units' histories are too short to forecast their ends."
    row = pd.Series(backtest.outcome(ci_prob))
    verdict = "That is consistent with no effect before the starts."
    if row["significant"]:
        verdict = (
            f"That leaves out 0, which happens by chance only {1 - ci_prob:.0%} of the time. The "
            "units may have been drifting from the controls already, or have anticipated the "
            "treatment. Look at the event study, and run placebo_in_time."
        )
    return (
        f"As a backtest, the model forecast up to {_count(-backtest.actual.index[0], 'time')} "
        "before each start without having seen them, and found an effect of "
        f"{_size(row, ci_prob)}. {verdict}"
    )
