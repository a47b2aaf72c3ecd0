"""An ordered probit's average marginal effects, by predictor and level."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bvs_pymc.families.ordinal.results import OrdinalFit, check_ordinal
from bvs_pymc.support.arguments import check_count

from . import frame
from .levels import grid_of, legend_columns, level_colours, response_label


def plot_marginal_effects(
    fit: OrdinalFit,
    predictors: Sequence[str] | str | None = None,
    *,
    count: int = 6,
    ci_prob: float = 0.95,
) -> Figure:
    """Plot the average marginal effects on each level's probability, a panel for each change.

    Parameters
    ----------
    fit : OrdinalFit
    predictors : sequence of str, optional
        Columns of the data. By default, the likeliest.
    count : int
        How many of the likeliest to show.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_ordinal(fit)
    check_count("count", count, least=1)
    table = fit.marginal_effects(predictors or fit.likeliest_predictors[:count], ci_prob)
    levels = len(fit.levels)
    if not (changes := len(table) // levels):
        raise ValueError("There is no effect to plot.")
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
    figure.suptitle(f"Effects on {response_label(fit)}, with {100 * ci_prob:g}% intervals")
    figure.supylabel("Percentage points", fontsize="medium")
    entries = [(frame.label(level, 20), bar) for level, bar in zip(fit.levels, bars, strict=True)]
    frame.legend_below(figure, entries, legend_columns(entries))
    return figure
