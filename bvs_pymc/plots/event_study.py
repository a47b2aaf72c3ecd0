"""A panel's effect by the time since each unit's start."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bvs_pymc.panel.result import PanelImpact

from . import frame
from .intervals import effect_column, effect_title
from .treated import check_panel

_MOST_DOTS = 60
_UNEVEN = 1.5


def plot_event_study(
    panel: PanelImpact, *, before: int | None = None, relative: bool | None = None
) -> Figure:
    """Plot the average effect at each time since the start, and at some times before it.

    The earlier times are forecast without being seen, so their intervals should hold 0. Where
    starts differ, fewer units stand behind the later times, and bars show how many.

    Parameters
    ----------
    panel : PanelImpact
    before : int, optional
        The most times to show before the start. By default, all that the backtest forecast.
    relative : bool, optional
        Whether to show relative effects. By default they are shown where units that drop out of the
        average change its size by half or more, since a steady lift would then seem to change.

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_panel(panel)
    before = len(panel.series()) if before is None else before
    table, units = panel.by_time_since_start(before=before), panel.units_by_time(before=before)
    sizes = table["predicted"].abs().groupby(units).mean()
    if relative is None and sizes.max() < _UNEVEN * sizes.min():
        relative = False
    column = effect_column(table, relative)
    if units.nunique() > 1:
        figure, (axes, foot) = frame.new_figure(2, height=4.8, sharex=True, height_ratios=[5, 1])
        foot.bar(units.index, units, width=1 if len(table) > _MOST_DOTS else 0.8, color="#C8C8C8")
        foot.set(ylabel="units", yticks=[0, units.max()])
    else:
        figure, [axes] = frame.new_figure()
        foot = axes
    axes.axhline(0, color="black", linewidth=0.8)
    axes.axvline(-0.5, color=frame.GREY, linestyle="--", linewidth=0.9)
    for name, rows, colour in [
        ("before the start, forecast unseen", table[table.index < 0], frame.GREY),
        ("treated", table[table.index >= 0], frame.BLUE),
    ]:
        if len(rows):
            _draw(axes, rows, column, colour, name, dots=len(table) <= _MOST_DOTS)
    if column == "relative_effect":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel(effect_title(column, panel.ci_prob))
    axes.set_title(f"Effect on {frame.label(panel.response)}", loc="left", fontsize="medium")
    foot.xaxis.set_major_locator(MaxNLocator(integer=True))
    foot.set_xlabel("time since the start (0 is the first treated time)")
    handles, labels = axes.get_legend_handles_labels()
    frame.legend_below(figure, zip(labels, handles, strict=True))
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, column: str, colour: str, name: str, dots: bool) -> None:
    ends = rows[f"{column}_lower"], rows[f"{column}_upper"]
    if dots or len(rows) == 1:
        axes.vlines(rows.index, *ends, color=colour)
        axes.plot(rows[column], "o", color=colour, markersize=4, label=name)
    else:
        axes.fill_between(rows.index, *ends, color=colour, alpha=0.2, linewidth=0)
        axes.plot(rows[column], color=colour, linewidth=1.2, label=name)
