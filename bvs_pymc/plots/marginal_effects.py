"""Average marginal effects, by predictor, and for an ordered probit by level too."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.families.ordinal.results import OrdinalFit
from bvs_pymc.results.fit import Fit
from bvs_pymc.support.arguments import check_count

from . import frame
from .choice import check_fit
from .levels import grid_of, legend_columns, level_colours, response_label


def plot_marginal_effects(
    fit: Fit,
    predictors: Sequence[str] | str | None = None,
    *,
    count: int = 6,
    ci_prob: float = 0.95,
) -> Figure:
    """Plot the average marginal effects, with their intervals.

    An ordered probit gets a panel for each change, with its effect on each level's probability.

    Parameters
    ----------
    fit : Fit
    predictors : sequence of str, optional
        Columns of the data. By default, the likeliest.
    count : int
        How many of the likeliest to show.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_fit(fit)
    check_count("count", count, least=1)
    table = fit.marginal_effects(predictors or fit.likeliest_predictors[:count], ci_prob)
    if not len(table):
        raise ValueError("There is no effect to plot.")
    if isinstance(fit, OrdinalFit):
        figure, title = _by_level(fit, table), f"Effects on {response_label(fit)}"
    else:
        figure, title = _on_the_mean(fit, table), "Marginal effects"
    figure.suptitle(f"{title}, with {100 * ci_prob:g}% intervals")
    return figure


def _on_the_mean(fit: Fit, table: pd.DataFrame) -> Figure:
    figure, [panel] = frame.new_figure(height=frame.height_for(len(table)))
    rows = np.arange(len(table))
    panel.axvline(0, color=frame.GREY, linewidth=0.8)
    panel.hlines(rows, table["lower"], table["upper"], color=frame.BLUE)
    panel.plot(table["mean"], rows, "o", color=frame.BLUE)
    frame.name_rows(panel, map(", ".join, table.index))
    panel.set_xlabel(f"Average change in the {frame.label(fit._mean_label, 45)}")
    return figure


def _by_level(fit: OrdinalFit, table: pd.DataFrame) -> Figure:
    levels = len(fit.levels)
    changes = len(table) // levels
    figure, panels, _ = grid_of(changes, margin=1.2 + 0.25 * (levels // 6))
    colours = level_colours(levels)
    for change, panel in enumerate(panels):
        part = table.iloc[change * levels : (change + 1) * levels]
        panel.axhline(0, color=frame.GREY, linewidth=0.8)
        bars = panel.bar(np.arange(levels), 100 * part["mean"], color=colours)
        panel.vlines(np.arange(levels), 100 * part["lower"], 100 * part["upper"], color="black")
        title = "\n".join(frame.label(text, 26) for text in part.index[0][:2])
        panel.set_title(title, fontsize="medium")
        panel.set_xticks([])
        panel.spines["bottom"].set_visible(False)
    figure.supylabel("Percentage points", fontsize="medium")
    entries = [(frame.label(level, 20), bar) for level, bar in zip(fit.levels, bars, strict=True)]
    frame.legend_below(figure, entries, legend_columns(entries))
    return figure
