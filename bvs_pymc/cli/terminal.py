"""A report as plain text, which reads the same in a terminal, a pipe and a log."""

import shutil
import textwrap

from bvs_pymc.results.display import shortened
from bvs_pymc.support.printable import printable

from .display import Column, as_cells
from .report import Report, Table

_WIDEST_PROSE = 100


def as_text(report: Report) -> str:
    """Lay out the settings, the findings, the tables and the diagnostics."""
    indent = max(map(len, report.settings), default=0) + 2
    settings = [
        _wrap(f"{name:{indent}}{shortened(value)}", indent)
        for name, value in report.settings.items()
    ]
    blocks = [
        "\n".join([printable(report.title), *settings]),
        *map(_wrap, report.findings),
        *map(_table, report.shown_tables.values()),
        *map(_wrap, report.diagnostics),
    ]
    return "\n\n".join(blocks)


def _wrap(paragraph: str, indent: int = 0) -> str:
    width = min(shutil.get_terminal_size((_WIDEST_PROSE, 0)).columns, _WIDEST_PROSE)
    return textwrap.fill(printable(paragraph), width, subsequent_indent=" " * indent)


def _table(table: Table) -> str:
    columns, note = as_cells(table)
    lines = ["  ".join(row).rstrip() for row in zip(*map(_aligned, columns), strict=True)]
    return "\n".join(filter(None, [printable(table.title), *lines, _wrap(note)]))


def _aligned(column: Column) -> list[str]:
    width = max(map(len, [column.name, *column.cells]))
    pad = str.rjust if column.numeric else str.ljust
    return [pad(cell, width) for cell in [column.name, "-" * width, *column.cells]]
