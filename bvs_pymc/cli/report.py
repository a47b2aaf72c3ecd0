"""What a command has to say, apart from the form that it is shown in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

import bvs_pymc

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    """A table with its title, and a sentence on how to read it.

    A long table is shown by its `shown` rows; the CSV file and the JSON always have all of `frame`.
    With no rows to show, it is in those alone.
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    shown: pd.DataFrame | None = None


class Plot(NamedTuple):
    """A plot with its caption. It is drawn only if the report is written to a folder.

    One that `leads` stands before the tables, and the others follow them.
    """

    caption: str
    draw: Callable[[], Figure]
    leads: bool = False

    @classmethod
    def named(cls, name: str, caption: str, result: object, leads: bool = False) -> Plot:
        """The plot ``plot_<name>`` of a result. Looking it up imports matplotlib, so that waits."""
        return cls(caption, lambda: getattr(bvs_pymc, f"plot_{name}")(result), leads)


@dataclass
class Report:
    """A command's result. All text in it is plain, and is escaped where it is shown.

    Attributes
    ----------
    title : str
    settings : dict
        The data, the priors as resolved, and what ran.
    findings : list of str
        Paragraphs that open the report.
    tables, plots : dict
        By the name of their file, without its extension.
    diagnostics : list of str
        Whether the result can be trusted, and what to do if not.
    record : dict
        Values for the JSON object, beside the fields above. They may hold NumPy and pandas objects.
    """

    title: str
    settings: dict[str, Any] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    plots: dict[str, Plot] = field(default_factory=dict)
    diagnostics: list[str] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)

    @property
    def shown_tables(self) -> dict[str, Table]:
        """The tables for the terminal and the page."""
        return {name: t for name, t in self.tables.items() if t.shown is None or len(t.shown)}
