"""Each coefficient's posterior: a spike at zero, and a density for when its term is in."""

import math
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bvs_pymc.results.fit import Fit
from bvs_pymc.support.arrays import Floats

from . import frame
from .choice import Terms, choose_columns, counted

_ACROSS = 3
_FEWEST_FOR_DENSITY = 30
_SLAB: dict[str, Any] = {"facecolor": (frame.BLUE, 0.35), "edgecolor": frame.BLUE}


def plot_coefficients(fit: Fit, *, terms: Terms = None, count: int = 12) -> Figure:
    """Plot each coefficient's posterior over all models, in the data's units.

    The spike at zero is as high as the probability that the term is out. The density of the
    coefficient given that it is in peaks at the probability that it is.

    Parameters
    ----------
    fit : Fit
    terms : sequence of str, optional
        The terms to show, each with a panel for each of its columns. By default, the likeliest.
    count : int
        How many panels to give to the likeliest terms.

    Returns
    -------
    matplotlib.figure.Figure
    """
    columns = choose_columns(fit, terms, count)
    across = min(_ACROSS, len(columns))
    down = math.ceil(len(columns) / across)
    figure, panels = frame.new_figure(down, across, height=0.9 + 1.6 * down, sharey=True)
    beta, gamma = fit.draws("beta"), fit.draws("gamma")
    for panel, column in zip(panels, columns, strict=False):
        term = fit.layout.term_of_column[column]
        _draw_mixture(panel, beta[gamma[:, term] == 1, column], fit.posterior.inclusion[term])
        panel.set_title(frame.label(fit.layout.columns[column], 24), fontsize="medium")
    for panel in panels[len(columns) :]:
        panel.remove()
    figure.suptitle(counted("Coefficients", len(columns), len(fit.layout.columns), "columns"))
    figure.supylabel("Probability", fontsize="medium")
    entries = [
        ("out of the model", Line2D([], [], color=frame.ORANGE, marker="o", markersize=4)),
        ("in the model, scaled to its probability", Patch(**_SLAB)),
    ]
    frame.legend_below(figure, entries)
    return figure


def _draw_mixture(panel: Axes, included: Floats, inclusion: float) -> None:
    if len(np.unique(included)) >= _FEWEST_FOR_DENSITY:
        # Unit scale keeps the estimate stable whatever the data's units.
        centre, scale = included.mean(), included.std()
        grid, density, _ = array_stats.kde((included - centre) / scale, bw="scott")
        panel.fill_between(centre + scale * grid, inclusion * density / density.max(), **_SLAB)
    else:
        panel.vlines(included, 0, inclusion, color=frame.BLUE, linewidth=0.8)
    panel.axvline(0, color=frame.PALE, zorder=0)
    if inclusion < 0.9995:
        panel.plot(
            [0, 0], [0, 1 - inclusion], "-o", color=frame.ORANGE, markevery=[1], markersize=4
        )
    panel.set(ylim=(0, 1.06), yticks=[0, 0.5, 1])
    panel.xaxis.set_major_locator(MaxNLocator(4))
    panel.ticklabel_format(axis="x", scilimits=(-3, 5))
    panel.tick_params(labelsize="small")
