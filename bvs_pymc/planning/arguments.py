"""From a user's arguments to the choices that a plan is made from."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.table import as_table
from bvs_pymc.panel.starts import known_units
from bvs_pymc.panel.table import wide_table
from bvs_pymc.planning.history import History
from bvs_pymc.planning.search import Choice
from bvs_pymc.support.arguments import check_count, check_known, listed


def counts(name: str, values: Any) -> list[int]:
    """One whole number or several, sorted and without repeats."""
    given = _as_list(values)
    for value in given or [values]:
        check_count(name, value, least=1)
    return sorted({int(value) for value in given})


def units_named(place: str, names: Any, table: pd.DataFrame) -> list[Any]:
    """The panel's own labels for one unit or several."""
    return list(dict.fromkeys(known_units(place, _as_list(names), table)))


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return values.ravel().tolist()
    if isinstance(values, Collection) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def unit_costs(costs: Any, table: pd.DataFrame, data: Any, unit: str, time: str) -> pd.Series:
    """By unit, the cost of treating it for one time. It is NaN where none is given."""
    units = table.columns
    if isinstance(costs, str):
        check_known("costs", [costs], list(map(str, as_table(data).columns)), "column")
        return wide_table(data, costs, unit, time).mean().reindex(units)
    if isinstance(costs, Real):
        return pd.Series(float(costs), units)
    if not isinstance(costs, Mapping | pd.Series):
        raise ValueError(
            f"costs must be a number, a mapping by unit or a column's name, not {costs!r:.60}."
        )
    named = units_named("costs", list(costs.keys()), table)
    if len(named) < len(costs):
        raise ValueError("costs names a unit more than once.")
    values = pd.to_numeric(pd.Series([cost for _, cost in costs.items()], named), errors="coerce")
    return values.astype(float).reindex(units)


def choices(
    history: History,
    required: list[Any],
    barred: list[Any],
    sizes: list[int],
    lengths: list[int],
    costs: pd.Series | None,
    budget: float | None,
) -> tuple[dict[tuple[int, int], Choice], list[str]]:
    """What each size and length may choose from, and a note on those that cost too much."""
    units = history.choosing.columns
    if both := [name for name in required if name in barred]:
        raise ValueError(f"{listed(both)} must be treated, by include, and also must not be.")
    if len(required) > sizes[0]:
        raise ValueError(f"include names {len(required)} units, but size is {sizes[0]}.")
    is_required, is_barred = units.isin(required), units.isin(barred)
    if sizes[-1] > (most := min(int(np.sum(~is_barred)), len(units) - 1)):
        raise ValueError(
            f"size is {sizes[-1]:,}, but at most {max(most, 0):,} unit{'s' * (most != 1)} can be "
            f"treated, with one left as a control. {' '.join(history.notes)}".strip()
        )
    prices = np.zeros(len(units)) if costs is None else costs[units].to_numpy()
    if len(wrong := units[~is_barred & ~(np.isfinite(prices) & (prices >= 0))]):
        raise ValueError(
            f"costs needs a number of 0 or more for {listed(wrong)}. Give one, or use exclude."
        )
    fixed, free = np.flatnonzero(is_required), np.flatnonzero(~is_required & ~is_barred)
    every = {
        (size, length): Choice(fixed, free, size, length * prices, budget or np.inf)
        for size in sizes
        for length in lengths
    }
    within = {key: choice for key, choice in every.items() if choice.affords(choice.cheapest)}
    if not within:
        least = every[sizes[0], lengths[0]]
        raise ValueError(
            f"budget is {budget:,.10g}, but the cheapest plan costs "
            f"{least.costs[least.cheapest].sum():,.10g}. A unit's cost is for each time."
        )
    over = [
        f"size {size} at length {length}" for size, length in every if (size, length) not in within
    ]
    return within, [f"No set is within the budget for {', '.join(over)}."] * bool(over)
