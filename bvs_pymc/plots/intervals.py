"""Effects with their intervals, one under another."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from . import frame


def effect_column(table: pd.DataFrame, relative: bool | None) -> str:
    """The column to draw. By default it is the relative effect, if every row has one."""
    complete = bool(table["relative_effect"].notna().all())
    if relative and not complete:
        raise ValueError(
            "A counterfactual may have either sign, so there is no relative effect to plot. Pass "
            "relative=False."
        )
    return "relative_effect" if (complete if relative is None else relative) else "effect"


def effect_title(column: str, ci_prob: float) -> str:
    """The title of an axis of effects."""
    return f"{column.replace('_', ' ')}, with its {100 * ci_prob:g}% interval"


def plot_intervals(
    rows: pd.DataFrame, column: str, names: Sequence[str], colours: Sequence[str], ci_prob: float
) -> tuple[Figure, Axes]:
    """Draw each row's estimate in `column`, and its interval."""
    figure, [panel] = frame.new_figure(height=frame.height_for(len(rows)))
    places = range(len(rows))
    panel.axvline(0, color="black", linewidth=0.8)
    panel.hlines(places, rows[f"{column}_lower"], rows[f"{column}_upper"], colors=colours)
    panel.scatter(rows[column], places, c=colours, s=18, zorder=3)
    frame.name_rows(panel, names)
    if column == "relative_effect":
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.set_xlabel(effect_title(column, ci_prob))
    return figure, panel
