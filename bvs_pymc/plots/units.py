"""Each treated unit of a panel, beside its counterfactual."""

import math
from typing import Any

import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bvs_pymc.panel.result import PanelImpact
from bvs_pymc.support.arguments import check_count

from . import bands, frame
from .choice import counted
from .treated import choose_units

_MOST_ACROSS, _NARROWEST = 5, 2.5
_FEWEST_BEFORE = 24


def plot_units(
    panel: PanelImpact, *, units: Any = None, count: int = 60, before: int | None = None
) -> Figure:
    """Plot each treated unit beside its counterfactual, on a scale of its own.

    Parameters
    ----------
    panel : PanelImpact
    units : list, optional
        The units to show, in order. By default all, from the first to start.
    count : int
        The most units to show. Of more, those whose effects are clearest are shown.
    before : int, optional
        How many times to show before the first start. By default, twice as many as after it, and
        at least 24.

    Returns
    -------
    matplotlib.figure.Figure
    """
    shown = choose_units(panel, units, count)
    if before is not None:
        check_count("before", before, least=1)
    tables = {unit: panel.series(unit) for unit in shown}
    times = pd.concat(tables.values()).index.unique().sort_values()
    first = int(times.searchsorted(panel.starts.loc[shown].min()))
    times = times[max(first - (before or max(2 * (len(times) - first), _FEWEST_BEFORE)), 0) :]

    across = min(math.ceil(math.sqrt(len(shown) / 3)), _MOST_ACROSS)
    down = math.ceil(len(shown) / across)
    size = {"width": max(frame.WIDTH, _NARROWEST * across), "height": max(1.5 * down + 1, 3.5)}
    figure, cells = frame.new_figure(down, across, **size)
    x = bands.positions(times)
    for place, ((unit, table), cell) in enumerate(zip(tables.items(), cells, strict=False)):
        table = table[table.index >= times[0]]
        bands.estimate(cell, table, "predicted", label="counterfactual")
        bands.observed(cell, table["actual"])
        bands.mark_start(cell, times, int(times.searchsorted(panel.starts.loc[unit])))
        cell.set_title(frame.label(unit, 28), loc="left", fontsize="medium")
        cell.set_xlim(x[0], x[-1] + (x[-1] - x[0]) / 50)
        _sparse_ticks(cell, times, across, is_lowest=place + across >= len(shown))
    for spare in cells[len(shown) :]:
        spare.remove()
    title = f"{frame.label(panel.response)}, with {100 * panel.ci_prob:g}% intervals"
    figure.suptitle(counted(title, len(shown), len(panel.starts), "units"), fontsize="medium")
    handles, labels = cells[0].get_legend_handles_labels()
    frame.legend_below(figure, zip(labels, handles, strict=True))
    return figure


def _sparse_ticks(cell: Axes, times: pd.Index, across: int, is_lowest: bool) -> None:
    """Few enough ticks for a small plot. Times are labelled at the foot of each column alone."""
    most = 9 if across == 1 else 5
    cell.yaxis.set_major_locator(ticker.MaxNLocator(4))
    if times.dtype.kind in "iuf":
        cell.xaxis.set_major_locator(ticker.MaxNLocator(most, integer=True))
    else:
        cell.xaxis.set_major_locator(dates.AutoDateLocator(minticks=most // 2, maxticks=most + 1))
    cell.tick_params(labelsize="small", labelbottom=is_lowest)
    if is_lowest:
        bands.label_times(cell, times)
