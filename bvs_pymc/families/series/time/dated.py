"""A user's table, indexed by its times."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from bvs_pymc.design.dates import are_day_numbers, as_times, show
from bvs_pymc.design.table import as_table, select
from bvs_pymc.support.arguments import listed

TIME_ADVICE = "Convert the times with pandas.to_datetime(..., format=...), or to a plain count."
_FEWEST_UNNAMED_DATES = 8
"""In fewer rows, amounts such as 190,011 could all look like months by chance."""


def by_time(data: Any, time: str | None, name: str, used: Collection[str] = ()) -> pd.DataFrame:
    """A table indexed by its times, in the order of its rows."""
    table, times = table_and_times(data, time, name, used)
    return table.set_axis(times)


def table_and_times(
    data: Any, time: str | None, name: str, used: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.Index]:
    """A table with its own row labels, less its column of times and its empty rows, and the times.

    The times are the column or the level of the index that `time` names. By default they are the
    index or, if that merely numbers the rows, a column of dates that is not among the `used`.
    """
    table = _as_frame(data, name)
    labels, time = table.index, None if time is None else str(time)
    if time is None and (types.is_integer_dtype(labels) or labels.nlevels > 1):
        time = _column_of_dates(table.drop(columns=list(used), errors="ignore"))
    if time is not None and (time in table or time not in labels.names):
        labels = pd.Index(select(table, [time], "time")[time])
        table = table.drop(columns=time)
    elif isinstance(labels, pd.MultiIndex):
        labels = labels.get_level_values(time or _varying_level(labels, name))
    if (blank := is_blank(labels.to_series()).to_numpy()).any():
        if (stray := blank & ~table.apply(is_blank).all(axis=1).to_numpy()).any():
            raise ValueError(f"Row {stray.argmax()} of {name}, counted from 0, has no time.")
        table, labels = table[~blank], labels[~blank]
    if not len(table):
        raise ValueError(f"{name} has no rows.")
    times = as_times(labels, TIME_ADVICE).rename(labels.name)
    if times.has_duplicates:
        raise ValueError(
            f"{name} has more than one row for {show(times[times.duplicated()][0])}. If it is in "
            "long format, make it wide with DataFrame.pivot."
        )
    return table, times


def is_blank(cells: pd.Series) -> pd.Series:
    """Which cells are missing, or are text with nothing but spaces."""
    if cells.dtype.kind not in "OU":
        return cells.isna()
    return cells.isna() | cells.astype(object).astype(str).str.strip().eq("")


def _as_frame(data: Any, name: str) -> pd.DataFrame:
    if isinstance(data, np.ndarray | list) and np.ndim(data) not in (1, 2):
        raise ValueError(f"{name} must have a row for each time and a column for each series.")
    plain = isinstance(data, pd.Series | np.ndarray | list)
    return as_table(pd.DataFrame(data) if plain else data, name)


def _varying_level(index: pd.MultiIndex, name: str) -> int:
    varying = [level for level in range(index.nlevels) if len(index.unique(level)) > 1]
    if len(varying) != 1:
        raise ValueError(
            f"The index of {name} must hold times alone, but has the levels {listed(index.names)}. "
            "If one names the series, make the data wide with unstack. If they are the parts of a "
            "date, join them with pandas.to_datetime."
        )
    return varying[0]


def _column_of_dates(table: pd.DataFrame) -> str | None:
    """The column named "date", or else the only one that holds dates, or else that spells them."""
    columns = [(str(label), column) for label, column in table.items()]
    named = [(label, column) for label, column in columns if label.lower() == "date"]
    if len(named) == 1:
        label, column = named[0]
        if are_day_numbers(column):
            raise ValueError(
                f"Column {label!r} could hold a spreadsheet's dates or counts. Convert it with "
                f'pandas.to_datetime(..., unit="D", origin="1899-12-30"), or pass time={label!r}.'
            )
        return label
    if dated := [label for label, column in columns if _holds_dates(column)]:
        return dated[0] if len(dated) == 1 else None
    spelled = [label for label, column in columns if _spells_dates(column.dropna())]
    if len(spelled) > 1:
        raise ValueError(f"The columns {listed(spelled)} all hold dates. Choose one with time=.")
    return spelled[0] if spelled else None


def _holds_dates(column: pd.Series) -> bool:
    return types.infer_dtype(column) in ("date", "datetime", "datetime64", "period")


def _spells_dates(column: pd.Series) -> bool:
    """Whether each row has a date of its own, as text or as a number such as 20240131."""
    if len(column) < _FEWEST_UNNAMED_DATES:
        return False
    if column.dtype.kind in "iuf" and column.iloc[0] < 180_000:
        return False
    if types.infer_dtype(column) == "string" and column.str.fullmatch(r"\d{4}|\d+\.\d+").any():
        return False  # These are amounts, though they could be read as years or months.
    try:
        times = as_times(pd.Index(column))
    except ValueError:
        return False
    return isinstance(times, pd.DatetimeIndex) and times.is_unique
