"""Showing results in a terminal and in Jupyter, from one list of sections."""

import html
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bvs_pymc.support.printable import printable

type Section = str | Mapping[str, object] | pd.DataFrame
"""A paragraph, a list of labelled values, or a table."""

MOST_ROWS = 30
_PROBABILITIES = ("inclusion", "error", "probability", "spread", "r_hat")


class Printed:
    """A result that describes itself in `_sections`."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._sections()))

    def _repr_html_(self) -> str:
        return "<div>" + "\n".join(map(_as_html, self._sections())) + "</div>"


def leading_rows(table: pd.DataFrame, by: pd.Series) -> list[Section]:
    """A table whole if it is short, and otherwise the rows with the largest values."""
    if len(table) <= MOST_ROWS:
        return [table]
    rows = by.reset_index(drop=True).nlargest(MOST_ROWS).index
    return [
        table.iloc[rows],
        f"These are {MOST_ROWS} of {len(table):,} rows, from the likeliest terms.",
    ]


def _as_text(section: Section) -> str:
    if isinstance(section, pd.DataFrame):
        return formatted(section).to_string(max_rows=2 * MOST_ROWS)
    if isinstance(section, str):
        return textwrap.fill(printable(section), 100)
    width = max(map(len, section), default=0)
    return "\n".join(f"{name:<{width}}  {shortened(value)}" for name, value in section.items())


def _as_html(section: Section) -> str:
    if isinstance(section, pd.DataFrame):
        return formatted(section).to_html(max_rows=2 * MOST_ROWS, classes="tex2jax_ignore")
    if isinstance(section, str):
        return f'<p class="tex2jax_ignore">{html.escape(printable(section))}</p>'
    lines = (
        f"<b>{html.escape(name)}</b>: <code>{html.escape(shortened(value))}</code>"
        for name, value in section.items()
    )
    return f"<p>{'<br>'.join(lines)}</p>"


def shortened(value: object) -> str:
    """A value on one line of bounded length."""
    text = printable(value)
    return text if len(text) <= 200 else text[:197] + "..."


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """A table as rounded text."""

    def cell(value: Any, fixed: bool) -> str:
        if not isinstance(value, float):
            return printable(value)
        if pd.isna(value):
            return ""
        return (
            f"{value:.3f}"
            if fixed
            else f"{value:.0f}"
            if 1e3 <= abs(value) < 1e9
            else f"{value:.4g}"
        )

    fixed = table.attrs.get("probabilities", False)
    cells = {
        printable(name): [
            cell(value, fixed or str(name).endswith(_PROBABILITIES)) for value in values
        ]
        for name, values in table.items()
    }
    return pd.DataFrame(cells, index=[printable(label) for label in table.index])
