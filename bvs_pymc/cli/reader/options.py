"""The options that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Literal

from cyclopts import Parameter


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a data file.

    Parameters
    ----------
    encoding
        The encoding of a text file, such as cp1252 or utf-16.
    separator
        The character between fields, or "tab". By default it is found from the file.
    decimal
        The decimal mark. By default it is found from the file.
    header_row
        The line that names the columns, counted from 1. By default it is found from the file.
    sheet
        The name of a workbook's sheet. By default, the first.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header_row: int | None = None
    sheet: str | None = None
