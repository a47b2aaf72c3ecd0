"""What an intervention cost, and what it returned.

The spend is known, so both ratios are monotone in the cumulative effect. Their intervals are
therefore the effect's own, turned over, and they cannot disagree with its verdict.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.design.table import as_numbers, as_table, select
from bvs_pymc.families.series.time.dated import by_time, table_and_times
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.families.series.time.timeline import local_times
from bvs_pymc.impact.report import format_estimate
from bvs_pymc.impact.study import Study
from bvs_pymc.support.arguments import check_number, listed

_ENDS = ("", "_lower", "_upper")


def returns(summary: pd.DataFrame, spend: float | None) -> pd.DataFrame:
    """The ``return_on_spend`` and the ``cost_per_unit``, from a result's summary."""
    if spend is None:
        raise ValueError("There are no returns without a spend. Run the analysis with spend=.")
    effect, lower, upper = (summary.loc["cumulative", f"effect{end}"] for end in _ENDS)
    cost = [np.nan] * 3 if lower <= 0 <= upper else spend / np.array([effect, upper, lower])
    rows = {"return_on_spend": np.array([effect, lower, upper]) / spend, "cost_per_unit": cost}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "lower", "upper"])


def describe_returns(summary: pd.DataFrame, spend: float, response: str, ci_prob: float) -> str:
    """A paragraph on the `returns`, with the reason for any that is withheld."""
    table = returns(summary, spend).set_axis([f"ratio{end}" for end in _ENDS], axis="columns")
    gain, cost = table.loc["return_on_spend"], table.loc["cost_per_unit"]
    text = (
        f"The spend was {_amount(spend)}. The return on spend, which is the effect on {response} "
        f"for each unit spent, is {format_estimate(gain, 'ratio', ci_prob)}."
    )
    if cost.isna().any():
        return (
            f"{text} The cost of one extra unit is withheld: the effect may be zero, so the cost "
            "has no upper limit."
        )
    if cost["ratio"] > 0:
        return f"{text} One more unit of {response} cost {format_estimate(cost, 'ratio', ci_prob)}."
    size = -cost.iloc[[0, 2, 1]].set_axis(cost.index)
    return f"{text} One unit less of {response} cost {format_estimate(size, 'ratio', ci_prob)}."


def _amount(spend: float) -> str:
    return f"{spend:,.2f}".removesuffix(".00") if spend >= 10 else f"{spend:.4g}"


def check_total(spend: Any) -> float:
    """A total spend. It is the denominator of the return, so it must be above 0."""
    check_number("spend", spend)
    return float(spend)


def sum_of(amounts: pd.Series) -> float:
    """The total of the amounts that count. Their labels name any that is refused."""
    amounts = amounts.set_axis([_place(label) for label in amounts.index])
    numbers = as_numbers(amounts, "spend")
    for wrong, problem in (
        (np.isnan(numbers), "is missing for {}. If nothing was spent then, fill in 0"),
        (np.isinf(numbers), "is infinite for {}"),
        (numbers < 0, "is negative for {}"),
    ):
        if wrong.any():
            raise ValueError(f"spend {problem.format(listed(amounts.index[wrong], 3))}.")
    if not numbers.any():
        raise ValueError("spend is 0 at every time that the effect counts, so it has no return.")
    return float(numbers.sum())


def _place(label: Any) -> str:
    return ", ".join(map(show, label)) if isinstance(label, tuple) else show(label)


def set_aside(
    data: Any, spend: Any, time: str | None, roles: Mapping[str, Any]
) -> tuple[Any, float | pd.Series | None]:
    """The data without its columns of spend, and the spend as a total or by time.

    `roles` has the names that other arguments give, none of which may be a column of spend.
    """
    if spend is None or isinstance(spend, Real):
        return data, None if spend is None else check_total(spend)
    table, times = table_and_times(data, time, "data")
    if isinstance(spend, pd.Series):
        amounts = _by_time(spend, table.index, times)
        # The user may have taken the Series out of the data, and left its column there.
        copies = table.set_axis(times).loc[:, table.columns == str(spend.name)]
        names = [str(n) for n, copy in copies.items() if _agree(copy, amounts)]
    else:
        names = _names(spend)
        columns = select(table, names, "spend").set_axis(times.map(show))
        parts = [as_numbers(columns[name], f"The spend {name!r}") for name in names]
        amounts = pd.Series(np.sum(parts, axis=0), times)
    for role, given in roles.items():
        listing = given if pd.api.types.is_list_like(given) else [given]
        if both := [name for name in names if name in map(str, listing)]:
            raise ValueError(f"{listed(both)} is the spend, so it cannot be in {role} too.")
    if names:
        data = as_table(pd.DataFrame(data) if isinstance(data, np.ndarray | list) else data)
        data = data.drop(columns=names)
    return data, amounts


def _names(spend: Any) -> list[str]:
    names = list(spend) if isinstance(spend, list | tuple | pd.Index) else [spend]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(
            "spend must be a total, the name of a column, a list of names or a Series by time, not "
            f"a {type(spend).__name__}."
        )
    return list(dict.fromkeys(names))


def _agree(column: pd.Series, amounts: pd.Series) -> bool:
    """Whether two Series by time are equal wherever both have a value."""
    both = [each.groupby(local_times(each.index)).first() for each in (column, amounts)]
    pairs = pd.concat(both, axis="columns", join="inner").dropna()
    return len(pairs) > 0 and bool((pairs.iloc[:, 0] == pairs.iloc[:, 1]).all())


def _by_time(spend: pd.Series, labels: pd.Index, times: pd.Index) -> pd.Series:
    """A Series by time, though it may be by the `labels` of the data's rows."""
    if spend.index.equals(labels):
        return spend.set_axis(times)
    if spend.index.has_duplicates:
        repeated = show(spend.index[spend.index.duplicated()][0])
        raise ValueError(f"spend has more than one amount for {repeated}. Sum them first.")
    # Where the times are numbers too, some rows' labels cannot be told from them.
    if times.dtype.kind not in "iuf" and labels.is_unique and spend.index.isin(labels).all():
        return spend.set_axis(times[labels.get_indexer(spend.index)])
    try:
        return by_time(spend.to_frame("spend"), None, "spend")["spend"]
    except ValueError as error:
        raise ValueError(f"spend must be indexed by time. {error}") from error


def counted_spend(spend: Any, study: Study) -> tuple[float | None, list[str]]:
    """The total over the times that the effect counts, and notes on what it leaves out."""
    if not isinstance(spend, pd.Series):
        return spend, []
    spend, timeline = spend.sort_index(), timelines(study.table.index)[-1]
    steps, wanted = timeline.find(spend.index), timeline.steps[study.counted]
    counted = np.isin(steps, wanted)
    # Of a daily spend beside weekly data, one day in seven would otherwise pass for the week.
    between = (steps < 0) | pd.Index(steps).duplicated()
    latest = np.maximum.accumulate(steps)
    if (stray := between & np.isin(latest, wanted)).any():
        raise ValueError(
            f"spend has other times than the data, around {show(spend.index[stray][0])}. Sum it to "
            "one amount for each of the data's times."
        )
    amounts = spend[counted].set_axis(steps[counted]).reindex(wanted)
    total = sum_of(amounts.set_axis(study.table.index[study.counted]))
    others = spend[~counted & (steps >= 0) & (steps < len(timeline))]
    if (rest := pd.to_numeric(others.astype(object), errors="coerce").sum()) > 0:
        return total, [uncounted_note(rest)]
    return total, []


def uncounted_note(amount: float) -> str:
    """What the user must know if they also spent at times that the effect does not count."""
    return (
        f"Another {_amount(amount)} was spent at times that the effect does not count, and is left "
        "out of the returns. If some spending was usual, give only the extra as the spend."
    )
