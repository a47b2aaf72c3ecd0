"""Which units are treated, and from which row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.impact.periods import span
from bvs_pymc.support.arguments import check_known, listed

type Starts = dict[Any, int]
"""The first treated row, by the label of a unit's column."""


def stated_starts(starts: Any, table: pd.DataFrame) -> tuple[Starts, list[Any]]:
    """From a user's times by unit. Also returns the units that start between two rows."""
    if not isinstance(starts, Mapping | pd.Series):
        raise ValueError(
            "starts must give each treated unit's first treated time, as in "
            f"{{{listed(table.columns[:1])}: {show(table.index[-1])!r}}}, not {starts!r}."
        )
    times, rows, between = table.index, {}, []
    given = [(name, time) for name, time in starts.items() if pd.isna(time) is not True]
    units = known_units("starts", [name for name, _ in given], table)
    for unit, (_, time) in zip(units, given, strict=True):
        if unit in rows:
            raise ValueError(f"starts names {listed([unit])} more than once.")
        first, last = span(f"The start of {listed([unit])}", time, times)
        if last < times[0] or first > times[-1]:
            raise ValueError(
                f"{listed([unit])} starts at {show(time)}, but the data run only from "
                f"{show(times[0])} to {show(times[-1])}. Leave a unit that was never treated out "
                "of starts, and one that always was out of the data."
            )
        rows[unit] = int(np.sum(times < first))
        if times[rows[unit]] > last:
            between.append(unit)
    return rows, between


def known_units(
    place: str, names: list[Any], table: pd.DataFrame, kind: str = "unit of the data"
) -> list[Any]:
    """The table's own labels for some units, which may be given as text."""
    labels = {str(unit): unit for unit in table.columns}
    own = {unit: str(unit) for unit in table.columns}  # This takes 7 for 7.0.
    texts = [own.get(name, str(name)) for name in names]
    check_known(place, texts, labels, kind)
    return [labels[text] for text in texts]


def flagged_starts(flags: pd.DataFrame, table: pd.DataFrame, name: str) -> Starts:
    """From a 0/1 column of the long table, made wide like the response."""
    ones = flags == 1
    for wrong, problem in (
        (flags.isna() & table.notna(), "is missing for {}. Fill in 0 or 1"),
        (flags.notna() & ~flags.isin([0, 1]), "must be 0 or 1, but is not for {}"),
        (
            (flags == 0) & ones.cummax(),
            "turns off again for {}. The effect may last, so those times are no control. Drop "
            "them, or keep them at 1 to count what lasts",
        ),
    ):
        if wrong.any(axis=None):
            raise ValueError(f"The treatment {name!r} {problem.format(first_cell(wrong))}.")
    return {unit: int(column.argmax()) for unit, column in ones.items() if column.any()}


def first_cell(chosen: pd.DataFrame) -> str:
    """Some cells of a wide table for a message: the first by its unit and time."""
    columns, rows = np.nonzero(chosen.to_numpy().T)
    others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f"{listed([chosen.columns[columns[0]]])} at {show(chosen.index[rows[0]])}{others}"
