"""The most probable models, each above the terms that it holds."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bvs_pymc.results.fit import Fit

from . import frame
from .choice import Terms, counted
from .membership import membership

_BARS_HEIGHT = 1.6
_MOST_LABELLED = 12


def plot_top_models(fit: Fit, *, terms: Terms = None, count: int = 10) -> Figure:
    """Plot the best models' probabilities as bars, over a grid of the terms in each.

    Parameters
    ----------
    fit : Fit
    terms : sequence of str, optional
        The rows of the grid. By default, up to 40 of the terms that these models hold.
    count : int
        How many models to show.

    Returns
    -------
    matplotlib.figure.Figure
    """
    probability, names, grid, held = membership(fit, terms, count)
    ranks, grid_height = np.arange(1, len(probability) + 1), frame.height_for(len(names))
    figure, [above, below] = frame.new_figure(
        2,
        height=_BARS_HEIGHT + grid_height,
        height_ratios=[_BARS_HEIGHT, grid_height - 1],
        sharex=True,
    )

    bars = above.bar(ranks, probability, width=0.7, color=frame.BLUE)
    if len(ranks) <= _MOST_LABELLED:
        above.bar_label(bars, fmt="%.2g", fontsize="small", color=frame.GREY, padding=2)
    above.margins(y=0.2)
    above.set_ylabel("Probability")
    above.tick_params(axis="x", length=0)
    above.set_title(f"The best models: these {len(ranks)} hold {100 * probability.sum():.3g}%")

    size = min(70, (300 / len(ranks)) ** 2)
    for marked, colour in [(~grid, frame.PALE), (grid, frame.BLUE)]:
        rows, models = np.nonzero(marked)
        below.scatter(ranks[models], rows, s=size, color=colour, linewidths=0)
    frame.name_rows(below, names)
    below.set(xlabel=counted("Rank", len(names), held), xlim=(0.4, len(ranks) + 0.6))
    below.xaxis.set_major_locator(MaxNLocator(_MOST_LABELLED, integer=True, min_n_ticks=1))
    below.spines[["left", "bottom"]].set_visible(False)
    return figure
