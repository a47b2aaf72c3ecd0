"""Find the table within a sheet of cells: its header, its columns and its rows."""

from collections import Counter

import numpy as np
import pandas as pd

from .cells import clean_text

#: How many rows at the top of a file are searched for its layout.
TOP_ROWS = 50

#: The name given to an unnamed first column, where R and pandas write row names.
ROW_NAMES = ""


def find_header(rows: list[list[str]], stated_row: int | None) -> int:
    """Return the position of the first row that names most columns, which skips any title."""
    if stated_row is not None:
        if not 1 <= stated_row <= len(rows):
            raise ValueError(f"--header-row must lie between 1 and {len(rows)}.")
        return stated_row - 1
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in rows]
    counts = Counter(place for places in filled for place in places)
    if not counts:
        raise ValueError("The file is empty.")
    fullest = max(counts.values())
    used = {place for place, count in counts.items() if 2 * count > fullest}
    # A title fills the first column, and row names leave its header blank: it tells nothing.
    used = used - {min(counts)} or used
    named = [len(places & used) for places in filled]
    return next(row for row, count in enumerate(named) if 2 * count > max(named))


def name_columns(body: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Put `header` over `body`, and leave out rows and unnamed columns that hold nothing."""
    names = [clean_text(name) for name in header] + [""] * (body.shape[1] - len(header))
    filled = body.notna().to_numpy()
    used = np.array([bool(name) for name in names]) | filled.any(axis=0)
    for place in np.flatnonzero(used)[1:]:
        if not names[place]:
            raise ValueError(
                f"Line {body.index[filled[:, place].argmax()]} has a value in column {place + 1}, "
                "which has no name. Name the column, or give the header's line with --header-row."
            )
    table = body.set_axis(names, axis="columns")
    if not used.all():
        table = table.loc[:, used]
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    return table[filled.any(axis=1)]


def refuse_units(table: pd.DataFrame) -> None:
    """Refuse a second line of header, whose words would turn columns of numbers into factors."""
    if len(table) < 4 or table.select_dtypes("number").iloc[0].notna().any():
        return
    top = table.select_dtypes("string").head(TOP_ROWS)
    for name, cells in top.items():
        words = pd.to_numeric(cells, errors="coerce").isna() & cells.notna()
        if words.iloc[0] and words.sum() == 1 < cells.count():
            raise ValueError(
                f"Line {table.index[0]} has {cells.iloc[0]!r} above the numbers of {name!r}, "
                "like a row of units. Delete it, or give the header's line with --header-row."
            )


def refuse_totals(table: pd.DataFrame) -> None:
    """Refuse a last row that adds up the others, since it would be fitted as an observation."""
    numbers = table.select_dtypes("number")
    last = numbers.iloc[-1].to_numpy(dtype=float, na_value=np.nan)
    stated = np.isfinite(last) & (last != 0)
    above = numbers.iloc[:-1].sum().to_numpy(dtype=float)
    sums = np.isclose(last, above, rtol=1e-4, atol=0)[stated]
    labels = {cell.lower().rstrip(":") for cell in table.iloc[-1] if isinstance(cell, str)}
    labelled = bool(labels & {"total", "totals", "grand total", "sum"})
    if (labelled and sums.any()) or (len(table) > 4 and len(sums) > 1 and sums.all()):
        raise ValueError(f"Line {table.index[-1]} holds the totals of the rows above. Delete it.")
