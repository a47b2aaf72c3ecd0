"""The three panels of a causal impact."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.impact.result import CausalImpact
from bvs_pymc.panel.result import PanelImpact

from . import bands, frame
from .treated import choose_units

_PANELS = {"predicted": None, "effect": "effect", "cumulative_effect": "cumulative effect"}
_MOST_STARTS = 3


def plot_impact(impact: CausalImpact | PanelImpact, unit: Any = None) -> Figure:
    """Plot the response beside its counterfactual, their difference, and its running sum.

    Dashed lines mark the end of the pre-period and, after a gap, the start of the post-period. In a
    panel they mark the starts, or of many the first and the last.

    Parameters
    ----------
    impact : CausalImpact or PanelImpact
    unit : optional
        One of a panel's treated units. By default, their total is shown.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table, response, starts = _contents(impact, unit)
    figure, panels = frame.new_figure(3, height=6.5, sharex=True)
    for panel, (column, name) in zip(panels, _PANELS.items(), strict=True):
        bands.estimate(panel, table, column, label="counterfactual")
        panel.set_ylabel(name or response)
        for row in starts:
            bands.mark_start(panel, table.index, row)
        if name:
            panel.axhline(0, color=frame.GREY, linewidth=0.8)
    bands.observed(panels[0], table["actual"])
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    panels[0].set_title(f"{100 * impact.ci_prob:g}% intervals", loc="left", fontsize="medium")
    bands.label_times(panels[-1], table.index)
    return figure


def _contents(impact: object, unit: Any) -> tuple[pd.DataFrame, str, list[int]]:
    """The table by time, what it is of, and the rows to mark."""
    if isinstance(impact, CausalImpact):
        if unit is not None:
            raise ValueError("unit= is for the result of panel_impact, and this has one series.")
        study = impact.study
        return (
            impact.series,
            frame.label(study.actual.name, 28),
            [*{study.pre_rows, study.post_start}],
        )
    if not isinstance(impact, PanelImpact):
        raise ValueError(
            f"impact must come from causal_impact or panel_impact, not a {type(impact).__name__}."
        )
    table = impact.series(unit)
    units = impact.starts.index if unit is None else choose_units(impact, [unit], 1)
    whose = units[0] if len(units) == 1 else f"total of {len(units):,} units"
    rows = np.unique(table.index.searchsorted(impact.starts.loc[units]))
    rows = rows if len(rows) <= _MOST_STARTS else rows[[0, -1]]
    return table, f"{frame.label(impact.response, 24)}\n{frame.label(whose, 24)}", rows.tolist()
