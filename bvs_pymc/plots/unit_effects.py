"""The effect on each treated unit of a panel."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.panel.result import PanelImpact

from . import frame
from .choice import counted
from .intervals import effect_column, plot_intervals
from .treated import choose_units


def plot_unit_effects(
    panel: PanelImpact, *, units: Any = None, count: int = 60, relative: bool | None = None
) -> Figure:
    """Plot each treated unit's average effect with its interval, below the effect over all units.

    Parameters
    ----------
    panel : PanelImpact
    units : list, optional
        The units to show, in order. By default all, from the largest effect down.
    count : int
        The most units to show. Of more, those whose effects are clearest are shown.
    relative : bool, optional
        Whether to show relative effects. By default they are, if every unit has one.

    Returns
    -------
    matplotlib.figure.Figure
    """
    shown = choose_units(panel, units, count)
    table, overall = panel.by_unit().loc[shown], panel.summary().loc[["average"]]
    column = effect_column(pd.concat([overall, table]), relative)
    if units is None:
        table = table.sort_values(column, ascending=False, kind="stable")
    clear = (table["effect_lower"] > 0) | (table["effect_upper"] < 0)
    colours = [frame.ORANGE, *np.where(clear, frame.BLUE, frame.GREY)]
    rows, names = pd.concat([overall, table]), ["all units", *table.index]
    figure, axes = plot_intervals(rows, column, names, colours, panel.ci_prob)
    axes.axvline(overall[column].iloc[0], color=frame.ORANGE, linewidth=0.8, linestyle=":")
    title = counted("Effects by unit", len(table), len(panel.starts), "units")
    axes.set_title(f"{title}. Grey intervals hold 0", loc="left", fontsize="medium")
    return figure
