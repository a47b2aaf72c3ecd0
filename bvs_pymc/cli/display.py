"""A table as rounded text, the same in the terminal and on the page."""

from typing import NamedTuple

import pandas as pd

from bvs_pymc.results.display import formatted
from bvs_pymc.support.printable import printable

from .report import Table

MOST_ROWS = 40


class Column(NamedTuple):
    """A column's name and cells, and whether they are numbers."""

    name: str
    cells: list[str]
    numeric: bool


class Cells(NamedTuple):
    """The columns to show, with the index first, and what to say below them."""

    columns: list[Column]
    note: str

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells, row by row."""
        return list(zip(*(column.cells for column in self.columns), strict=True))


def as_cells(table: Table) -> Cells:
    """Round the rows that are to be shown, and say if there are more."""
    chosen = table.frame if table.shown is None else table.shown
    reshaped = not chosen.columns.isin(table.frame.columns).all()
    total = len(chosen if reshaped else table.frame)
    shown = chosen.head(MOST_ROWS).reset_index()
    columns = [_as_column(values, table.frame.attrs) for _, values in shown.items()]
    note = table.note
    if len(shown) < total:
        note += f" These are {len(shown)} of {total:,} rows; the CSV and JSON have all."
    return Cells(columns, printable(note.strip()))


def cell_text(cell: object) -> str:
    """Spell a cell that is not a number. A tuple is the terms of a model."""
    if isinstance(cell, tuple):
        return printable(" + ".join(cell)) or "(none)"
    return printable(cell)


def _as_column(values: pd.Series, attributes: dict) -> Column:
    numeric = pd.api.types.is_numeric_dtype(values)
    if not numeric:
        # As a column, dates drop a time that is midnight throughout.
        values = values.astype(str) if values.dtype.kind == "M" else values.map(cell_text)
    frame = values.to_frame()
    frame.attrs = attributes
    [(name, cells)] = formatted(frame).items()
    return Column(name, cells.tolist(), numeric)
