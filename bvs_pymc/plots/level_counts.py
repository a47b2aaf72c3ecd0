"""A posterior predictive check of an ordered probit's level counts."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.families.ordinal.results import OrdinalFit, check_ordinal

from . import frame
from .levels import grid_of, response_label

_MOST_TICKS = 12


def plot_level_counts(fit: OrdinalFit, *, by: str | None = None, ci_prob: float = 0.95) -> Figure:
    """Plot each level's observed count beside the counts that the fit replicates.

    Parameters
    ----------
    fit : OrdinalFit
    by : str, optional
        A predictor, for a panel for each of its values or quartiles. This is the sharper check.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_ordinal(fit)
    table, count = fit.level_counts(ci_prob, by=by), len(fit.levels)
    figure, panels, across = grid_of(len(table) // count, margin=1.6)
    places = np.arange(count)
    ticks = places[:: math.ceil(count / _MOST_TICKS)]
    names = [frame.label(level, 20) for level in fit.levels[ticks]]
    crowded = len(names) * (max(map(len, names)) + 1) * across > 70
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    for group, panel in enumerate(panels):
        part = table.iloc[group * count : (group + 1) * count]
        bars = panel.bar(places, part["observed"], color=frame.BLUE, alpha=0.35)
        panel.vlines(places, part["lower"], part["upper"], color=frame.ORANGE)
        [dots] = panel.plot(places, part["mean"], "o", color=frame.ORANGE, markersize=4)
        panel.set_xticks(ticks, names, **slant)
        if by is not None:
            value = part.index[0][0]
            if isinstance(value, pd.Interval) and value.closed == "both":
                value = " to ".join(
                    dict.fromkeys(f"{end:.4g}" for end in (value.left, value.right))
                )
            title = f"{frame.label(by, 16)}: {frame.label(value, 22)}"
            panel.set_title(title, fontsize="medium")
    figure.suptitle(f"Levels of {response_label(fit)}, observed and replicated")
    figure.supylabel("Rows", fontsize="medium")
    replicated = f"replicated, with {100 * ci_prob:g}% interval"
    frame.legend_below(figure, [("observed", bars), (replicated, dots)])
    return figure
