"""Placebo effects beside the real one."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bvs_pymc.design.dates import show

from . import frame

if TYPE_CHECKING:
    from bvs_pymc.impact.checks import Placebos

_MOST_ROWS = 40


def plot_placebos(placebos: "Placebos") -> Figure:
    """Plot each placebo's effect with its interval, below the real effect.

    Effects are relative if all of them can be. Of many placebos, the 40 most extreme are shown.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table, real = placebos.table, placebos.real
    shown = table[table["score"].abs().rank(ascending=False, method="first") <= _MOST_ROWS]
    rows = pd.concat([real.to_frame().T.infer_objects(), shown], ignore_index=True)
    column = "relative_effect" if rows["relative_effect"].notna().all() else "effect"
    colours = [frame.BLUE, *np.where(shown["significant"], frame.ORANGE, frame.GREY)]
    figure, [panel] = frame.new_figure(height=frame.height_for(len(rows)))
    panel.axvline(0, color="black", linewidth=0.8)
    panel.hlines(rows.index, rows[f"{column}_lower"], rows[f"{column}_upper"], colors=colours)
    panel.scatter(rows[column], rows.index, c=colours, s=18, zorder=3)
    frame.name_rows(panel, [f"{real.name} (real)", *map(show, shown.index)])
    if column == "relative_effect":
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.set_xlabel(f"{column.replace('_', ' ')}, with its {100 * placebos.ci_prob:g}% interval")
    alarms = f"False alarms, in orange: {table['significant'].sum()} of {len(table)} placebos"
    panel.set_title(alarms, loc="left", fontsize="medium")
    return figure
