"""Read a file whose rows belong to dates, however those are spelled."""

from pathlib import Path

import pandas as pd

from bvs_pymc.design.dates import are_day_numbers, as_times

from .formats import read_with_row_names
from .layout import ROW_NAMES
from .options import FileOptions

_DATE_NAMES = ("date", "datetime", "timestamp", "time", "day", "week", "month", "quarter", "year")

#: Spreadsheets count days from this one.
_SERIAL_ORIGIN = "1899-12-30"


def read_dated(
    path: Path, options: FileOptions, column: str | None = None, date_format: str | None = None
) -> pd.DataFrame:
    """Read a file as `read_table` does, and index it by date.

    Parameters
    ----------
    path, options
        The file, and how to read it.
    column : str, optional
        The column of dates (``--date``). By default, the one with a name such as "date" or
        "month", or else the first, if it holds dates or row names.
    date_format : str, optional
        A ``strptime`` format, ``"excel"`` for a spreadsheet's day numbers, or ``"number"`` for
        plain counts of periods (``--date-format``).

    Returns
    -------
    pandas.DataFrame
        The other columns, in the file's order of rows. The index holds timestamps, or numbers
        where the file has years or counts.
    """
    table = read_with_row_names(path, options)
    column = find_date_column(table) if column is None else column
    if column is None:
        return table.reset_index(drop=True)
    if column not in table:
        raise ValueError(f"{path} has no column {column!r} for --date.")
    others = table.drop(columns=[column, ROW_NAMES], errors="ignore")
    return others.set_axis(dates_in(table[column], path, date_format).rename(column or "date"))


def dates_in(cells: pd.Series, path: Path, date_format: str | None) -> pd.Index:
    """The time of each cell of a column."""
    column = cells.name
    if cells.isna().any():
        raise ValueError(f"{path}: line {cells.isna().idxmax()} has no date in column {column!r}.")
    codes, distinct = pd.factorize(cells)
    try:
        dates = _parse_dates(pd.Index(distinct.tolist()), date_format)
    except ValueError as error:
        raise ValueError(f"{path}, column {column!r}: {error}") from error
    return dates.take(codes)


def find_date_column(table: pd.DataFrame) -> str | None:
    """None if no column could be the times, so that the rows are numbered from 0."""
    names = {name.lower(): name for name in table}
    for wanted in _DATE_NAMES:
        # Beside a year, a day, a week or a month is only part of a date.
        if wanted in names and (wanted in _DATE_NAMES[:3] or len(names.keys() & _DATE_NAMES) == 1):
            return names[wanted]
    first = table.columns[0]
    if first == ROW_NAMES or not pd.api.types.is_numeric_dtype(table[first]):
        return first
    numbers = table.select_dtypes("number")
    ordered = (c.is_monotonic_increasing or c.is_monotonic_decreasing for _, c in numbers.items())
    if numbers.shape == table.shape and not (names.keys() & _DATE_NAMES or any(ordered)):
        return None
    raise ValueError("It is not clear which column holds the dates. Name it with --date.")


def _parse_dates(cells: pd.Index, date_format: str | None) -> pd.Index:
    if date_format == "number":
        return pd.to_numeric(cells)
    if date_format == "excel":
        return pd.to_datetime(pd.to_numeric(cells), unit="D", origin=_SERIAL_ORIGIN).round("s")
    if isinstance(cells, pd.PeriodIndex):
        return cells.to_timestamp()
    if isinstance(cells, pd.DatetimeIndex):
        return cells
    if date_format is not None:
        dates = pd.to_datetime(cells.astype(str), format=date_format, errors="coerce")
        if dates.hasnans:
            raise ValueError(
                f"{cells[dates.isna()][0]!r} does not fit --date-format {date_format}."
            )
        return dates
    if are_day_numbers(cells):
        raise ValueError(
            f"{cells[0]} could be a spreadsheet's date or a count. "
            "Say which with --date-format excel or --date-format number."
        )
    times = as_times(cells, "Give the spelling with --date-format, as in %d/%m/%Y.")
    whole_days = isinstance(times, pd.DatetimeIndex) and times.is_normalized
    return times.tz_localize(None) if whole_days else times
