"""The best models as one image, in which area is probability."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from bvs_pymc.results.fit import Fit

from . import frame
from .choice import Terms, counted
from .membership import membership

#: A model narrower than this share of the image gets no border, which would hide it.
_NARROWEST_BORDERED = 0.006


def plot_model_image(fit: Fit, *, terms: Terms = None, count: int = 100) -> Figure:
    """Plot the best models as columns, each as wide as it is probable, filled where a term is in.

    Terms that stand in for each other show as rows that interlock.

    Parameters
    ----------
    fit : Fit
    terms, count
        As in `plot_top_models`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    probability, names, grid, held = membership(fit, terms, count)
    edges, rows = np.r_[0, probability.cumsum()], np.arange(len(names) + 1) - 0.5
    figure, [panel] = frame.new_figure(height=frame.height_for(len(names)))
    colours = ListedColormap([frame.PALE, frame.BLUE])
    panel.pcolormesh(edges, rows, grid, cmap=colours, vmin=0, vmax=1)
    bordered = edges[1:][probability > _NARROWEST_BORDERED * edges[-1]]
    panel.vlines(bordered, rows[0], rows[-1], color="white", linewidth=0.5)
    panel.hlines(rows, 0, edges[-1], color="white", linewidth=2)
    frame.name_rows(panel, names)
    panel.set(xlim=(0, edges[-1]), xlabel="Cumulative probability of the models, best first")
    panel.spines["left"].set_visible(False)
    panel.set_title(counted(f"Terms in the {len(probability):,} best models", len(names), held))
    return figure
