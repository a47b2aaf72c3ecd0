"""Read a file whose rows belong to dates, however those are spelled."""

from itertools import product
from pathlib import Path

import pandas as pd

from bvs_pymc.state.timeline import numbers_as_times

from .formats import read_with_row_names
from .layout import ROW_NAMES
from .options import FileOptions

_DATE_NAMES = ("date", "datetime", "timestamp", "time", "day", "week", "month", "quarter", "year")

# Spellings are compared with their punctuation turned into spaces.
_ORDERS = [
    "%Y {month} %d",
    "%d {month} {year}",
    "{month} %d {year}",
    "%Y {month}",
    "{month} {year}",
]
_DAYS = dict.fromkeys(
    order.format(month=month, year=year)
    for order, month, year in product(_ORDERS, ["%m", "%b", "%B"], ["%Y", "%y"])
)
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPELLINGS = [day + time for day, time in product(_DAYS, _TIMES)]

#: Spreadsheets count days from this one; the range is the years 1927 to 2091.
_SERIAL_ORIGIN = "1899-12-30"
_SERIAL_RANGE = (10_000, 70_000)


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
    column = _find_date_column(table) if column is None else column
    if column is None:
        return table.reset_index(drop=True)
    if column not in table:
        raise ValueError(f"{path} has no column {column!r} for --date.")
    cells = table[column]
    if cells.isna().any():
        raise ValueError(f"{path}: line {cells.isna().idxmax()} has no date in column {column!r}.")
    codes, distinct = pd.factorize(cells)
    try:
        dates = _parse_dates(pd.Index(distinct.tolist()), date_format)
    except ValueError as error:
        raise ValueError(f"{path}, column {column!r}: {error}") from error
    others = table.drop(columns=[column, ROW_NAMES], errors="ignore")
    return others.set_axis(dates.take(codes).rename(column or "date"))


def _find_date_column(table: pd.DataFrame) -> str | None:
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
    if pd.api.types.is_numeric_dtype(cells):
        return _parse_numbers(cells)
    return _parse_text(cells.astype(str))


def _parse_numbers(numbers: pd.Index) -> pd.Index:
    if _SERIAL_RANGE[0] < numbers.min() and numbers.max() < _SERIAL_RANGE[1]:
        raise ValueError(
            f"{numbers[0]} could be a spreadsheet's date or a count. "
            "Say which with --date-format excel or --date-format number."
        )
    return numbers_as_times(numbers)


def _parse_text(texts: pd.Index) -> pd.Index:
    if texts.str.fullmatch(r"\d{4}[- ]?[Qq][1-4]").all():
        return pd.PeriodIndex(texts.str.replace(" ", ""), freq="Q").to_timestamp()
    if texts.str.match(r"\d{4}-\d\d-\d\d").all():
        return _parse_iso(texts)
    spaced = texts.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    readings = [
        _read_spelling(spaced, spelling)
        for spelling in _SPELLINGS
        if not _read_spelling(spaced[:1], spelling).hasnans
    ]
    whole = [dates for dates in readings if not dates.hasnans]
    if not whole:
        closest = min(readings, key=lambda dates: dates.isna().sum(), default=None)
        culprit = texts[0] if closest is None else texts[closest.isna()][0]
        raise ValueError(f"{culprit!r} is not a date in a known spelling. Give --date-format.")
    for other in whole[1:]:
        if (differs := other != whole[0]).any():
            raise ValueError(
                f"{texts[differs][0]!r} could be {whole[0][differs][0]:%d %B %Y} or "
                f"{other[differs][0]:%d %B %Y}. Say which with --date-format, as in %d/%m/%Y."
            )
    return whole[0]


def _read_spelling(texts: pd.Index, spelling: str) -> pd.DatetimeIndex:
    dates = pd.to_datetime(texts, format=spelling, errors="coerce")
    if "%y" in spelling:
        # strptime puts 68 in 2068 and 69 in 1969, which would tear a series in two.
        ahead = dates > pd.Timestamp.now() + pd.DateOffset(years=10)
        return dates.where(~ahead, dates - pd.DateOffset(years=100))
    return dates


def _parse_iso(texts: pd.Index) -> pd.DatetimeIndex:
    """Keep the clock's time, unless offsets change within a series that is finer than daily."""
    local = texts.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d:?(?:\d\d)?)$", r"\1", regex=True)
    clock = pd.to_datetime(local, format="ISO8601", errors="coerce")
    if clock.hasnans:
        raise ValueError(f"{texts[clock.isna()][0]!r} is not a date.")
    instants = pd.to_datetime(texts, format="ISO8601", utc=True)
    one_offset = (instants.tz_localize(None) - clock).nunique() == 1
    return clock if one_offset or len(set(clock.time)) == 1 else instants
