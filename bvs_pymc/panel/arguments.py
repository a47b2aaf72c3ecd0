"""From a wide table and the rows at which units start, to a panel that can be analysed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.matrix import FEWEST_ROWS
from bvs_pymc.impact.study import MODEL_OPTIONS
from bvs_pymc.panel.controls import completed, sparse_controls
from bvs_pymc.panel.starts import Starts, first_cell, known_units
from bvs_pymc.panel.study import Panel
from bvs_pymc.support.arguments import check_choice, check_known, listed


def check_values(table: pd.DataFrame, transform: str | None) -> None:
    """Refuse a response that the model cannot take."""
    check_choice("transform", transform, (None, "log"))
    for wrong, problem in (
        (np.isinf(table), "is infinite"),
        ((table <= 0) & bool(transform), 'must be above 0 for transform="log", but is not'),
    ):
        if wrong.any(axis=None):
            raise ValueError(f"The response {problem} for {first_cell(wrong)}.")


def refuse_total(table: pd.DataFrame) -> None:
    """A total would be a control that the treatment touches, and would seem a perfect one."""
    values = table.to_numpy()
    is_total = np.isclose(2 * values, np.nansum(values, axis=1, keepdims=True), rtol=1e-4, atol=0)
    if len(totals := table.columns[is_total.all(axis=0)]) == 1:
        raise ValueError(f"{listed(totals)} is the sum of the other units. Drop its rows.")


def make_panel(
    table: pd.DataFrame,
    starts: Starts,
    controls: Sequence[Any] | None = None,
    options: Mapping[str, Any] | None = None,
    transform: str | None = None,
    **settings: Any,
) -> Panel:
    """Check a panel, and complete its controls. `settings` are further fields of a `Panel`."""
    options = dict(options or {})
    check_known("The call", options, MODEL_OPTIONS, "known argument")
    if not starts:
        raise ValueError("No unit is treated.")
    units = [unit for unit in table.columns if unit in starts]
    always = _untreated("always", options.get("always"), table, starts)
    others = [unit for unit in table.columns if unit not in starts]
    if controls is not None:
        chosen = {*_untreated("controls", controls, table, starts), *always}
        others = [unit for unit in others if unit in chosen]
    if not others:
        raise ValueError(
            "The panel has no untreated unit to serve as a control. End the data before the last "
            "units start, and those are controls for the rest."
        )
    check_values(table[[*units, *others]], transform)
    rows = np.array([starts[unit] for unit in units])
    _check_rows(table[units], rows)

    needed = table[units].notna().any(axis=1).to_numpy()
    left_out = sparse_controls(table[others], needed, rows).difference(always, sort=False)
    kept = table[others].drop(columns=left_out)
    notes = [f"Left out, for too many missing values: {listed(left_out)}."] * bool(len(left_out))
    usable = kept.notna().any(axis=1).to_numpy()
    if lost := int(table.loc[~usable, units].count().sum()):
        notes.append(
            f"{lost:,} values of treated units are at times that no control has, and are left out."
        )
    treated, rows = table.loc[usable, units], np.r_[0, np.cumsum(usable)][rows]
    _check_rows(treated, rows)
    kept, filling = completed(kept[usable], logs=bool(transform))
    options["always"] = [str(unit) for unit in always]
    return Panel(
        treated, kept, rows, transform, options=options, notes=(*notes, *filling), **settings
    )


def _untreated(place: str, names: Any, table: pd.DataFrame, starts: Starts) -> list[Any]:
    if names is None:
        return []
    units = known_units(place, list(names) if pd.api.types.is_list_like(names) else [names], table)
    if both := [unit for unit in units if unit in starts]:
        raise ValueError(f"A treated unit cannot be a control: {listed(both)}.")
    return units


def _check_rows(treated: pd.DataFrame, starts: np.ndarray) -> None:
    is_before = np.arange(len(treated))[:, None] < starts
    before, after = treated.where(is_before), treated.mask(is_before)
    for wrong, problem in (
        (before.count() < FEWEST_ROWS, f"{FEWEST_ROWS} values before its start"),
        (before.nunique() < 2, "values before its start that are not all equal"),
        (after.count() == 0, "a value from its start on"),
    ):
        if wrong.any():
            raise ValueError(
                f"A treated unit needs {problem}, at times that a control has too. Leave out of "
                f"the data: {listed(treated.columns[wrong])}."
            )
