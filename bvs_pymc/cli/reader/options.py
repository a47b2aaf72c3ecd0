"""The options that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

LAYOUT = Group("Layout", sort_key=1)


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


@Parameter(name="*", group=LAYOUT)
@dataclass(frozen=True, kw_only=True)
class LongOptions:
    """Which columns of a long file hold what.

    Parameters
    ----------
    unit
        The column that names the unit, such as the region.
    response
        The column of values. It is needed only if there are several.
    date
        The column of dates. By default it is found by its name.
    date_format
        How the dates are spelled, such as %d/%m/%Y, or "excel" or "number".
    """

    unit: str
    response: Annotated[str | None, Parameter(alias="--value")] = None
    date: Annotated[str | None, Parameter(alias="--time")] = None
    date_format: str | None = None
