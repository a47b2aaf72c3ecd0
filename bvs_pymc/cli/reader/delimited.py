"""Read CSV and its kin. Only the top of the file is read in Python; pandas reads the rest."""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from .cells import MARKS, MISSING, clean_text, convert_cells, find_decimal
from .layout import ROW_NAMES, TOP_ROWS, find_header, name_columns
from .options import FileOptions

_SEPARATORS = "\t;|,"
_CELLS_FOR_DECIMAL = 20_000

# A wrong separator leaves a line of 20,000 columns as one field, past the module's own limit.
csv.field_size_limit(2**31 - 1)


def read_delimited(path: Path, options: FileOptions, labels: str | None) -> pd.DataFrame:
    """Read a text table, with each row labelled by its line."""
    separator = _choose_separator(path, options)
    top = list(islice(_rows(path, options, separator), TOP_ROWS + (options.header_row or 0)))
    start = find_header(top, options.header_row) + 1
    header = _with_row_names(top[start - 1], top[start:])
    decimal = options.decimal or _choose_decimal(path, options, separator, start)
    verbatim = [place for place, name in enumerate(header) if clean_text(name) == labels]
    places = range(max(map(len, [header, *top[start:]])))
    gaps = {place: [""] if place in verbatim else MISSING for place in places}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = pd.read_csv(
            path,
            sep=separator,
            decimal=MARKS[decimal] if MARKS[decimal] != separator else ".",
            encoding=options.encoding,
            header=None,
            names=places,
            skiprows=start,
            skip_blank_lines=False,
            skipinitialspace=True,
            na_values=gaps if verbatim else MISSING,
            keep_default_na=False,
            dtype=dict.fromkeys(verbatim, str) or None,
        )
    body.index += start + 1
    table = name_columns(body, header)
    # pandas pads a short line with gaps, though the field that it lacks may be any of them.
    if table.iloc[:, -1].isna().any():
        width = max(place for place, name in enumerate(header, 1) if name.strip())
        _refuse_short_rows(
            islice(enumerate(_rows(path, options, separator), 1), start, None), width
        )
    return convert_cells(table, decimal, labels)


def _lines(path: Path, options: FileOptions) -> Iterator[str]:
    with path.open(encoding=options.encoding, newline="") as file:
        yield file.readline().removeprefix("\ufeff")
        yield from file


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(path: Path, options: FileOptions, separator: str) -> Iterator[list[str]]:
    return _split(_lines(path, options), separator)


def _choose_separator(path: Path, options: FileOptions) -> str:
    """Take the separator that splits the most lines into equally many fields."""
    if options.separator is not None:
        separator = "\t" if options.separator in {"tab", r"\t"} else options.separator
        if len(separator) != 1:
            raise ValueError(f"--separator must be one character or 'tab', not {separator!r}.")
        return separator
    lines = list(islice(_lines(path, options), TOP_ROWS))
    if "\0" in lines[0]:
        raise UnicodeError("A header holds no NUL, but UTF-16 read as UTF-8 does.")

    def agreeing_lines(separator: str) -> int:
        widths = Counter(len(row) for row in _split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    # Spaces are in most text, so they count only when nothing else splits most of the lines.
    return " " if agreeing_lines(best) <= len(lines) / 2 < agreeing_lines(" ") else best


def _choose_decimal(path: Path, options: FileOptions, separator: str, start: int) -> str:
    lines: Iterable[str] = islice(_lines(path, options), start, None)
    if separator != ",":
        # The first number with a mark may come late, as when a count grows past 999.
        lines = (line for line in lines if "," in line or "." in line)
    cells = islice(chain.from_iterable(_split(lines, separator)), _CELLS_FOR_DECIMAL)
    return find_decimal(cells, presume_point=separator == ",")


def _with_row_names(header: list[str], rows: list[list[str]]) -> list[str]:
    """Add the field that R's write.table leaves out of the header, above the row names."""
    rows = [row for row in rows if any(row)]
    one_longer = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    if one_longer and len({row[0] for row in rows}) == len(rows):
        warnings.warn("The header is one field short: the first column is row names.", stacklevel=2)
        return [ROW_NAMES, *header]
    return header


def _refuse_short_rows(numbered_rows: Iterable[tuple[int, list[str]]], width: int) -> None:
    for line, row in numbered_rows:
        if len(row) < width and any(map(str.strip, row)):
            raise ValueError(f"Line {line} has {len(row)} of the header's {width} fields.")
