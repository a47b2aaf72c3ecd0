"""Placebo effects beside the real one."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.design.dates import show
from bvs_pymc.impact.checks import Placebos

from . import frame
from .intervals import effect_column, plot_intervals

_MOST_ROWS = 40


def plot_placebos(placebos: Placebos) -> Figure:
    """Plot each placebo's effect with its interval, below the real effect.

    Effects are relative if all of them can be. Of many placebos, the 40 most extreme are shown. For
    a panel, each row is the effect over all treated cells.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(placebos, Placebos):
        raise ValueError(
            "This plot needs the result of placebo_in_time or placebo_controls, and not a "
            f"{type(placebos).__name__}."
        )
    table, real = placebos.table, placebos.real
    shown = table[table["score"].abs().rank(ascending=False, method="first") <= _MOST_ROWS]
    rows = pd.concat([real.to_frame().T.infer_objects(), shown], ignore_index=True)
    colours = [frame.BLUE, *np.where(shown["significant"], frame.ORANGE, frame.GREY)]
    names = [f"{real.name} (real)", *map(show, shown.index)]
    figure, panel = plot_intervals(
        rows, effect_column(rows, None), names, colours, placebos.ci_prob
    )
    alarms = f"False alarms, in orange: {table['significant'].sum()} of {len(table)} placebos"
    panel.set_title(alarms, loc="left", fontsize="medium")
    return figure
