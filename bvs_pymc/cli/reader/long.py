"""Read a long file: a row for each unit and time."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.design.table import as_numbers
from bvs_pymc.support.arguments import check_known, listed

from .cells import as_label
from .dates import dates_in, find_date_column
from .formats import read_with_row_names
from .layout import ROW_NAMES
from .options import FileOptions, LongOptions

_PLAIN_INTEGER = re.compile(r"(0|[1-9]\d{0,14})(\.0)?")


class Long(NamedTuple):
    """A long table, with each row labelled by its line, and the names of its columns."""

    data: pd.DataFrame
    response: str
    unit: str
    time: str

    def units(self, flag: str, texts: Iterable[str]) -> list[Any]:
        """The table's own labels for the units that a flag names."""
        labels = {str(label): label for label in self.data[self.unit].unique().tolist()}
        names = [as_label(text) for text in texts]
        check_known(flag, names, list(labels), "unit")
        return [labels[name] for name in names]

    def wide(self, column: str) -> pd.DataFrame:
        """One column's values by time, with a column for each unit."""
        return self.data.pivot(index=self.time, columns=self.unit, values=column)


def read_long(
    path: Path,
    layout: LongOptions,
    options: FileOptions,
    others: Iterable[str | None] = (),
    response_flag: str = "--response",
) -> Long:
    """Read a file as `read_dated` does, but with units' labels as they are written.

    So "NA" is a country and not a gap, and "007" keeps its zeros. `others` are columns that other
    flags may name, which are therefore neither the dates nor the response.
    """
    unit, response = layout.unit, layout.response
    table = read_with_row_names(path, options, labels=unit)
    if ROW_NAMES in table and table[ROW_NAMES].is_unique:  # The dates of a long file repeat.
        table = table.drop(columns=ROW_NAMES)
    stated = {"--unit": unit, response_flag: response, "--date": layout.date}
    for flag, name in stated.items():
        check_known(flag, [] if name is None else [name], list(table.columns), "column")
        if name is not None and list(stated.values()).count(name) > 1:
            raise ValueError(f"{flag} names {name!r}, and so does another flag.")
    rest = table.drop(columns=[*stated.values(), *others], errors="ignore")
    time = _find_time(rest) if layout.date is None else layout.date
    if response is None:
        if len(candidates := rest.columns.difference([time], sort=False)) != 1:
            raise ValueError(
                f"Name the column of values with {response_flag}. There are {listed(candidates)}."
            )
        response = candidates[0]
    table[time] = dates_in(table[time], path, layout.date_format)
    try:
        table[unit] = _units(table[unit], table[time])
        table[response] = as_numbers(table[response], f"Column {response!r}")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return Long(table.rename(columns={time: time or "date"}), response, unit, time or "date")


def _find_time(table: pd.DataFrame) -> str:
    if table.shape[1] == 1:
        return table.columns[0]
    if table.empty or (name := find_date_column(table)) is None:
        raise ValueError("It is not clear which column holds the dates. Name it with --date.")
    return name


def _units(labels: pd.Series, times: pd.Series) -> pd.Series:
    """The labels, once it is sure that each names one series. Plain integers become numbers."""
    if labels.isna().any():
        raise ValueError(f"Line {labels.isna().idxmax()} has nothing in {labels.name!r}.")
    distinct = labels.unique().tolist()
    if all(map(_PLAIN_INTEGER.fullmatch, distinct)):
        labels = labels.astype(float).astype(int)
    else:
        _refuse_two_spellings(labels, times, distinct)
    cells = pd.DataFrame({"unit": labels, "time": times})
    if (repeated := cells.duplicated()).any():
        line = repeated.idxmax()
        first = cells.eq(cells.loc[line]).all(axis="columns").idxmax()
        raise ValueError(
            f"{str(labels[line])!r} has more than one row for {show(times[line])}, in lines "
            f"{first} and {line}."
        )
    return labels


def _refuse_two_spellings(labels: pd.Series, times: pd.Series, distinct: list[str]) -> None:
    """Labels that differ only in case or spacing, and never share a time, are one unit mistyped."""
    seen: dict[str, str] = {}
    for label in distinct:
        other = seen.setdefault("".join(label.casefold().split()), label)
        if other != label and not times[labels == label].isin(times[labels == other]).any():
            raise ValueError(
                f"{other!r} in line {labels.eq(other).idxmax()} and {label!r} in line "
                f"{labels.eq(label).idxmax()} look like one unit. Spell them alike."
            )
