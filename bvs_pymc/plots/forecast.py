"""A series and its forecast."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.design.table import as_numbers
from bvs_pymc.families.series.results import SeriesFit

from . import bands, frame


def plot_forecast(
    fit: SeriesFit,
    new: Any,
    *,
    actual: Any = None,
    history: int | None = None,
    ci_prob: float = 0.95,
) -> Figure:
    """Plot the fitted series, and then its forecast with an interval for new observations.

    Parameters
    ----------
    fit : SeriesFit
    new : DataFrame or int
        As in `SeriesFit.forecast`.
    actual : array, optional
        What happened at the new times, in the order of `new`.
    history : int, optional
        Show only this many of the fitted times.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    series, forecast = bands.series_of(fit), fit.forecast(new, ci_prob)
    past = series.on_timeline(series.response)
    figure, [panel] = frame.new_figure(height=3.4)
    bands.observed(panel, past if history is None else past.tail(history))
    if actual is not None:
        forecast["actual"] = as_numbers(pd.Series(actual), "actual")
    forecast = forecast.sort_index()
    bands.band(panel, forecast["mean"], forecast["lower"], forecast["upper"], label="forecast")
    panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    if actual is not None:
        bands.observed(panel, forecast["actual"])
    panel.set_title(f"{100 * ci_prob:g}% interval", loc="left", fontsize="medium")
    panel.set_ylabel(frame.label(series.design.formula.response.name))
    bands.label_times(panel, past.index)
    return figure
