"""From a long table, with a row for each unit and time, to a wide one."""

from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.dates import as_times, show
from bvs_pymc.families.series.time.dated import TIME_ADVICE, is_blank
from bvs_pymc.support.arguments import listed

MOST_UNITS, MOST_CELLS = 2_000, 5_000_000


def wide_table(data: Any, response: str, unit: str, time: str) -> pd.DataFrame:
    """One column of a long table by sorted time, with a column for each unit.

    The units keep the user's own labels, and are sorted too, so that the order of the rows cannot
    change a result. A time at which a unit has no row is NaN.
    """
    rows = _rows(data, {"response": str(response), "unit": str(unit), "time": str(time)})
    values, labels, spellings = (column for _, column in rows.items())
    columns, units = pd.factorize(labels.astype(object), sort=True)
    if any(isinstance(label, tuple) for label in units):
        raise ValueError(f"Column {unit!r} holds tuples. Join their parts into one label.")
    tables.refuse_alike(unit, list(units), "give them names that differ by more")
    if pd.Index(units.map(str)).has_duplicates:
        raise ValueError(f"Column {unit!r} has the same label as a number and as text.")
    spelled, distinct = pd.factorize(spellings)
    places, times = pd.factorize(as_times(pd.Index(distinct), TIME_ADVICE), sort=True)
    places = places[spelled]
    if len(units) > MOST_UNITS or len(units) * len(times) > MOST_CELLS:
        raise ValueError(
            f"The panel has {len(units):,} units and {len(times):,} times. The limits are "
            f"{MOST_UNITS:,} units, and {MOST_CELLS:,} units times times."
        )
    if (again := pd.Index(places * len(units) + columns).duplicated()).any():
        first = int(again.argmax())
        raise ValueError(
            f"The data have more than one row for {listed([units[columns[first]]])} at "
            f"{show(times[places[first]])}, and {again.sum():,} duplicate rows in all. Drop them, "
            "or add them up with DataFrame.groupby."
        )
    cells = np.full((len(times), len(units)), np.nan)
    cells[places, columns] = tables.as_numbers(values.mask(is_blank(values)), f"{response!r}")
    return pd.DataFrame(cells, times.rename(time), pd.Index(list(units), name=unit))


def _rows(data: Any, names: dict[str, str]) -> pd.DataFrame:
    """The named columns or levels of the index, without the rows that are empty."""
    table, wanted = tables.as_table(data), list(names.values())
    if len(set(wanted)) < len(wanted):
        raise ValueError(f"The values, the unit and the time need a column each: {listed(wanted)}.")
    if levels := [name for name in wanted if name in table.index.names and name not in table]:
        table = table.reset_index(levels)
    rows = pd.concat([tables.select(table, [name], role) for role, name in names.items()], axis=1)
    blank = np.array([is_blank(column) for _, column in rows.items()])
    empty = blank.all(axis=0)
    for name, missing in zip(wanted[1:], blank[1:] & ~empty, strict=True):
        if missing.any():
            raise ValueError(f"{name!r} is missing in {tables.describe_rows(rows.index, missing)}.")
    if empty.all():
        raise ValueError("data has no rows.")
    return rows[~empty]
