"""Choose a reader by the file's extension."""

import csv
import struct
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from bvs_pymc.design.table import blanks_as_gaps
from bvs_pymc.support.arguments import check_known, listed

from .cells import as_labels, as_text, convert_cells, find_decimal
from .delimited import read_delimited
from .layout import ROW_NAMES, TOP_ROWS, find_header, name_columns, refuse_totals, refuse_units
from .options import FileOptions

_LONGEST_SCALE = 11


def read_table(path: Path, options: FileOptions) -> pd.DataFrame:
    """Read a CSV, Parquet, Stata or spreadsheet file, without its row names.

    Rows are labelled by their line in the file, so that a later error can point to one. Stata's
    value labels become ordered categories.
    """
    return read_with_row_names(path, options).drop(columns=ROW_NAMES, errors="ignore")


def read_with_row_names(
    path: Path, options: FileOptions, labels: str | None = None
) -> pd.DataFrame:
    """Read a file, keeping any row names as the column `ROW_NAMES`, and the `labels` as text."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    try:
        table = _READERS.get(path.suffix.lower(), read_delimited)(path, options, labels)
        if labels in table:
            table[labels] = as_labels(table[labels])
        if table.empty:
            raise ValueError("There are no rows of data.")
        refuse_units(table)
        refuse_totals(table)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding} text. Name its encoding, as in --encoding cp1252 "
            "(Excel's CSV in western locales) or --encoding utf-16."
        ) from None
    except (ValueError, LookupError, csv.Error, struct.error) as error:
        raise ValueError(f"{path}: {error}") from error
    return table


def _read_parquet(path: Path, *_: object) -> pd.DataFrame:
    table = pd.read_parquet(path)
    if table.columns.nlevels > 1:  # A pivot's labels, such as (sales, north), become sales_north.
        table.columns = pd.Index(["_".join(map(str, parts)).strip("_") for parts in table.columns])
    # One level of row labels that has no name is kept as the row names.
    unnamed = [level for level, name in enumerate(table.index.names) if not name]
    table = table.droplevel(unnamed[1:])
    names = [name or ROW_NAMES for name in table.index.names]
    table = table.reset_index(names=names)
    table = table.rename(columns=str)
    return table.set_axis(range(1, len(table) + 1))


def _read_stata(path: Path, *_: object) -> pd.DataFrame:
    table = blanks_as_gaps(pd.read_stata(path, convert_categoricals=False))
    for name, values in _labelled_columns(path).items():
        unlabelled = sum(not isinstance(level, str) for level in values.cat.categories)
        levels = values.cat.rename_categories(as_text)
        # An age with 99 labelled "Refused" is no factor: as text, it is refused for its stray word.
        table[name] = levels if unlabelled <= _LONGEST_SCALE else levels.astype("str")
    return table.set_axis(range(1, len(table) + 1))


def _labelled_columns(path: Path) -> pd.DataFrame:
    """A Stata file's columns that have value labels. A repeated label is followed by its code."""
    # pandas refuses a repeated label, so they are mended in its reader. That reader then skips
    # long strings, which is why the other columns come from another one.
    with pd.read_stata(path, iterator=True) as reader:
        for labels in reader.value_labels().values():
            counts = Counter(labels.values())
            for code, label in labels.items():
                if not label.strip():
                    labels[code] = str(code)
                elif counts[label] > 1:
                    labels[code] = f"{label} ({code})"
        return reader.read().select_dtypes("category")


def _read_workbook(path: Path, options: FileOptions, labels: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            name = options.sheet or book.sheet_names[0]
            check_known("--sheet", [name], book.sheet_names, "sheet")
            if options.sheet is None and (others := book.sheet_names[1:]):
                message = f"The sheet {name!r} is read. --sheet can choose {listed(others)}."
                warnings.warn(message, stacklevel=2)
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"This is no readable workbook ({error}).") from error
    top = [list(map(as_text, row)) for row in rows[: TOP_ROWS + (options.header_row or 0)]]
    cells = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object).replace("", None)
    start = find_header(top, options.header_row) + 1
    table = name_columns(cells.iloc[start:], top[start - 1])
    texts = (cell for cell in table.to_numpy().flat if isinstance(cell, str))
    decimal = options.decimal or find_decimal(texts, presume_point=False)
    return convert_cells(table, decimal, labels)


_READERS: dict[str, Callable[[Path, FileOptions, str | None], pd.DataFrame]] = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    ".dta": _read_stata,
}
