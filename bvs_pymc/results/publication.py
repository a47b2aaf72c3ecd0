"""A table for a paper, in which a user's names stay text in every format."""

import html
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.support.arguments import check_count, check_share
from bvs_pymc.support.printable import printable

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@")
_MARKDOWN = re.compile(r"[\\`*_|$~]|\](?=[(\[])")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class Table(pd.DataFrame):
    """A DataFrame of rounded text. Its writers are pandas' own, but escape every name."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def to_markdown(self, *arguments: Any, **options: Any) -> Any:
        """A pipe table. The heads of several fits are joined into one line."""
        table = self._escaped(lambda text: _MARKDOWN.sub(r"\\\g<0>", html.escape(text, False)))
        if table.columns.nlevels > 1:
            table.columns = [": ".join(head) for head in table.columns]
        align = ["left"] * options.get("index", True) + ["right"] * table.shape[1]
        defaults = {"disable_numparse": True, "colalign": align if len(table) else None}
        return table.to_markdown(*arguments, **defaults | options)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """A ``tabular`` for the booktabs package."""
        table = self._escaped(lambda text: text.translate(_LATEX))
        table = table.replace(r"(?<![\w.])-(?=\d)", "$-$", regex=True)
        # After the end of a row, LaTeX would take [ or * for an option of that.
        table = table.rename(index=lambda name: "{}" * name.startswith(("[", "*")) + name)
        columns = "l" * options.get("index", True) + "r" * table.shape[1]
        defaults = {"column_format": columns, "multicolumn_format": "c", "index_names": False}
        return table.to_latex(*arguments, **defaults | options | {"escape": False})

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
        return self._escaped(inert).to_csv(*arguments, **options)

    def to_excel(self, excel_writer: Any, *, sheet_name: str = "Sheet1", **options: Any) -> None:
        """A sheet in which numbers are numbers, shown as rounded, and no cell is a formula."""
        with ExitStack() as stack:
            if not isinstance(excel_writer, pd.ExcelWriter):
                engine = options.pop("engine", None) or "openpyxl"
                excel_writer = stack.enter_context(pd.ExcelWriter(excel_writer, engine))
            if excel_writer.engine != "openpyxl":
                raise ValueError("Only engine='openpyxl' keeps names from being run as formulas.")
            self._escaped(str).to_excel(excel_writer, sheet_name=sheet_name, **options)
            top = options.get("startrow", 0) + self.columns.nlevels * options.get("header", True)
            left = options.get("startcol", 0) + options.get("index", True)
            for row in excel_writer.sheets[sheet_name].iter_rows(options.get("startrow", 0) + 1):
                for cell in row:
                    _settle(cell, is_value=cell.row > top and cell.column > left)

    def _escaped(self, escape: Callable[[str], str]) -> pd.DataFrame:
        def text(value: object) -> str:
            return escape(printable(value))

        table = pd.DataFrame(self).map(text).rename(index=text, columns=text)
        return table.rename_axis(index=lambda name: name and text(name))


def _settle(cell: Any, is_value: bool) -> None:
    if not isinstance(cell.value, str):
        return
    if is_value and (number := _NUMBER.fullmatch(cell.value)):
        cell.value = float(cell.value)
        cell.number_format = "0" + re.sub(r"\d", "0", number[1] or "") + "E+00" * bool(number[2])
    else:
        cell.data_type = "s"


def inert(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def table(
    fits: Any,
    ci_prob: float = 0.95,
    *,
    digits: int | None = None,
    labels: Mapping[str, str] | None = None,
    min_inclusion: float = 0.0,
    ratios: bool = False,
) -> Table:
    """Inclusion and coefficients, rounded and labelled for a paper.

    Parameters
    ----------
    fits : Fit, or a list or mapping of them
        Several stand side by side, under their keys or under (1), (2) and so on.
    ci_prob : float
    digits : int, optional
        The decimals of every coefficient. By default, each shows two digits of its sd.
    labels : mapping, optional
        New names for rows.
    min_inclusion : float
        Leave out the terms that reach this in no fit.
    ratios : bool
        For a `GLM`, show the odds or rate ratios of `GLMFit.ratios` in place of the coefficients.
        By default each has two decimals, or as many as tell the ends of its interval apart.

    Returns
    -------
    DataFrame
        Of text. Write it with ``to_markdown``, ``to_latex``, ``to_html``, ``to_excel`` or
        ``to_csv``.
    """
    if digits is not None:
        check_count("digits", digits, least=0)
    check_share("min_inclusion", min_inclusion)
    named = named_fits(fits)
    summaries = {
        name: ratios_of(fit, ci_prob) if ratios else fit.summary(ci_prob)
        for name, fit in named.items()
    }
    rounded = _rounded_ratios if ratios else _rounded
    inclusion = pd.concat([summary["inclusion"] for summary in summaries.values()], axis=1)
    shown = inclusion.index[inclusion.max(axis=1) >= min_inclusion]
    parts = {
        name: rounded(summary, ci_prob, digits).reindex(shown, fill_value="")
        for name, summary in summaries.items()
    }
    joined = parts["(1)"] if hasattr(fits, "summary") else pd.concat(parts, axis=1)
    if unknown := [name for name in labels or () if name not in inclusion.index]:
        raise ValueError(f"labels names {unknown[0]!r}, which is not a row of the table.")
    return Table(joined.rename(index=dict(labels or {})).rename_axis("Term"))


def named_fits(fits: Any) -> dict[str, Any]:
    """One fit, or a list or a mapping of them, by name."""
    if not isinstance(fits, Mapping):
        several = fits if isinstance(fits, Sequence) else [fits]
        fits = {f"({place})": fit for place, fit in enumerate(several, start=1)}
    if not fits or not all(hasattr(fit, "posterior") for fit in fits.values()):
        raise ValueError("fits must be a fit, or a list or a mapping of fits.")
    return {str(name): fit for name, fit in fits.items()}


def ratios_of(fit: Any, ci_prob: float) -> pd.DataFrame:
    """A fit's ratios. Their ``attrs["kind"]`` says which they are."""
    if not hasattr(fit, "ratios"):
        raise ValueError("ratios=True is for the fit of a GLM with the logit or the log link.")
    return fit.ratios(ci_prob)


def _rounded_ratios(ratios: pd.DataFrame, ci_prob: float, digits: int | None) -> pd.DataFrame:
    rows = []
    for inclusion, *values in ratios.to_numpy():
        width = np.fmax(values[2] - values[1], values[5] - values[4])
        cells = [_ratio(value, width, digits) for value in values]
        given = [cells[3], f"[{cells[4]}, {cells[5]}]"] if cells[3] else ["", ""]
        rows.append([f"{inclusion:.2f}", cells[0], f"[{cells[1]}, {cells[2]}]", *given])
    kind, interval = ratios.attrs["kind"], f"{100 * ci_prob:g}% interval"
    heads = ["Inclusion", kind, interval, f"{kind} if in", f"{interval} if in"]
    return pd.DataFrame(rows, ratios.index, heads, dtype=str)


def _ratio(value: float, width: float, digits: int | None) -> str:
    """It is blank for a term that no draw holds. One far from 1 keeps two digits of its own."""
    if math.isnan(value):
        return ""
    if digits is None and not 0.01 <= value < 1e4:
        return f"{value:.1e}"
    if digits is None:
        digits = max(2, -math.floor(math.log10(width / 3))) if 0 < width < 1 else 2
    return f"{value:.{digits}f}"


def _rounded(summary: pd.DataFrame, ci_prob: float, digits: int | None) -> pd.DataFrame:
    rows = []
    for row in summary.itertuples():
        # A term that is nearly always out would otherwise show many digits of next to nothing.
        scale = np.fmax(row.sd, row.sd_if_included) or abs(row.mean) / 100
        values = row.mean, row.sd, row.lower, row.upper
        mean, sd, lower, upper = (_figure(value, scale, digits) for value in values)
        rows.append([f"{row.inclusion:.2f}", mean, sd, f"[{lower}, {upper}]"])
    heads = ["Inclusion", "Mean", "SD", f"{100 * ci_prob:g}% interval"]
    return pd.DataFrame(rows, summary.index, heads, dtype=str)


def _figure(value: float, scale: float, digits: int | None) -> str:
    if digits is None:
        digits = 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else 2
        if not -8 < digits < 7 and (value := round(value, digits)):
            return f"{value:.{max(math.floor(math.log10(abs(value))) + digits, 0)}e}"
    return f"{round(value, digits):z.{max(digits, 0) if value or digits < 7 else 0}f}"
