"""What the plots of a time series share: an axis of times, and a line inside its interval."""

from typing import Any

import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from bvs_pymc.families.series.data import Series
from bvs_pymc.families.series.results import SeriesFit

from . import frame


def series_of(fit: object) -> Series:
    """The data under a fit of a time series."""
    if not isinstance(fit, SeriesFit):
        raise ValueError(
            f"This plot needs a fit of BSTS, such as impact.fit, and not a {type(fit).__name__}."
        )
    return fit.model.series


def positions(times: pd.Index) -> Any:
    """Times that matplotlib can draw, by the local clock."""
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp()
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times


def band(panel: Axes, mean: pd.Series, lower: pd.Series, upper: pd.Series, **style: Any) -> None:
    """Draw an estimate with its interval."""
    x = positions(mean.index)
    panel.fill_between(x, lower, upper, color=frame.BLUE, alpha=0.2, linewidth=0)
    if len(mean) == 1:
        panel.vlines(x, lower, upper, color=frame.BLUE, alpha=0.4)
    panel.plot(x, mean, color=frame.BLUE, linewidth=1.2, marker="." * (len(mean) == 1), **style)


def estimate(panel: Axes, table: pd.DataFrame, column: str, **style: Any) -> None:
    """Draw a table's column, with the interval from its ``_lower`` to its ``_upper``."""
    band(panel, *(table[f"{column}{end}"] for end in ("", "_lower", "_upper")), **style)


def mark_start(panel: Axes, times: pd.Index, row: int) -> None:
    """Draw a dashed line just before a row."""
    earlier, later = positions(times)[[row - 1, row]]
    panel.axvline(earlier + (later - earlier) / 2, color=frame.GREY, linestyle="--", linewidth=0.9)


def observed(panel: Axes, values: pd.Series) -> None:
    """Draw the data. A value between two gaps would make no line, so it gets a dot."""
    alone = values.shift().isna() & values.shift(-1).isna()
    style: dict[str, Any] = {"marker": ".", "markevery": alone.tolist()} if alone.any() else {}
    panel.plot(
        positions(values.index), values, color="black", linewidth=0.9, label="actual", **style
    )


def label_times(panel: Axes, times: pd.Index) -> None:
    """Label an axis of dates concisely, and one of numbers by its name."""
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(panel.xaxis.get_major_locator()))
    else:
        panel.set_xlabel(frame.label(times.name or "time"))
