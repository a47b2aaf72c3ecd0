"""Several sets of inclusion probabilities, side by side for each term."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from . import frame
from .choice import Terms, choose_terms, counted

_MARKERS = "osD^vP"
_LONGEST_NAME = 80


def plot_dots(
    inclusion: pd.DataFrame, error: pd.DataFrame | None, title: str, terms: Terms, count: int
) -> Figure:
    """Draw one row for each term, and in it one marker for each column of `inclusion`."""
    chosen = choose_terms(inclusion.max(axis="columns"), terms, count)
    shown, rows = inclusion.iloc[chosen], np.arange(len(chosen))
    names = [frame.label(name, _LONGEST_NAME) for name in inclusion]
    across = min(4, max(1, 70 // (max(map(len, names)) + 6)))
    crowding = min(2, max(1, len(names) / 3))
    height = frame.height_for(round(len(rows) * crowding)) + 0.28 * np.ceil(len(names) / across)
    figure, [panel] = frame.new_figure(height=height)

    for row in rows[::2]:
        panel.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
    offsets = 0.7 * ((np.arange(len(names)) + 0.5) / len(names) - 0.5)
    handles = [
        panel.errorbar(
            shown.iloc[:, place],
            rows + offset,
            xerr=None if error is None else 2 * error.iloc[chosen, place],
            fmt=marker,
            markersize=5,
            color=colour,
        ).lines[0]
        for place, (offset, colour, marker) in enumerate(
            zip(offsets, cycle(frame.PALETTE), cycle(_MARKERS))
        )
    ]

    frame.name_rows(panel, shown.index)
    frame.probability_axis(panel)
    if error is not None and error.any(axis=None):
        panel.set_xlabel(f"{panel.get_xlabel()}, ± 2 Monte Carlo errors")
    panel.set_title(counted(title, len(rows), len(inclusion)))
    frame.legend_below(figure, zip(names, handles, strict=True), across)
    return figure
