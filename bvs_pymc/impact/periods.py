"""From the first and last label of a period to its rows."""

import datetime
import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show, span_of
from bvs_pymc.families.series.time.timeline import Timeline, in_zone


class Period(NamedTuple):
    """The rows from `start` up to `stop`. `length` counts the times that have no row as well."""

    start: int
    stop: int
    length: int


def rows_of(name: str, period: Any, timeline: Timeline) -> Period:
    """The rows of a series from a period's first label to its last, ends included."""
    times = timeline.times
    if not isinstance(period, tuple | list | pd.Index | np.ndarray) or np.size(period) != 2:
        raise ValueError(f"{name} must be a pair of times, (first, last), not {period!r}.")
    first, last = span(name, period[0], times)[0], span(name, period[1], times)[1]
    shown = f"{name} runs from {show(period[0])} to {show(period[1])}"
    if last < first:
        raise ValueError(f"{shown}, which is backwards.")
    before, after = timeline.at(np.array([-1, len(timeline)]))
    if first <= before or last >= after:
        raise ValueError(
            f"{shown}, but the data run only from {show(times[0])} to {show(times[-1])}."
        )
    start, stop = int((times < first).sum()), int((times <= last).sum())
    if start == stop:
        raise ValueError(f"{shown}, and the data have no row in that time.")
    absent = timeline.labels(len(timeline)).delete(timeline.steps)
    return Period(start, stop, stop - start + int(((absent >= first) & (absent <= last)).sum()))


def span(name: str, label: Any, times: pd.Index) -> tuple[Any, Any]:
    """Where a label begins and ends. The text "2020-03" spans the whole month."""
    numeric = times.dtype.kind in "iuf"
    if not numeric and re.fullmatch(r"\d{6}|\d{8}", text := str(label)):
        label = "-".join(filter(None, (text[:4], text[4:6], text[6:])))
    elif type(label) is datetime.date:  # a day spans all of its hours
        label = label.isoformat()
    try:
        if pd.isna(label) or (isinstance(label, Real) and not numeric):
            raise TypeError
        if numeric:
            return float(label), float(label)
        if isinstance(label, str):
            ends = span_of(label)
        elif isinstance(label, pd.Period):
            ends = label.start_time, label.end_time
        else:
            ends = pd.Timestamp(label), pd.Timestamp(label)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} has {label!r}, but needs a time such as {show(times[0])!r}."
        ) from error
    return _like(ends[0], times), _like(ends[1], times)


def _like(time: pd.Timestamp, times: pd.Index) -> Any:
    """A timestamp in a form that can be compared with these times."""
    if isinstance(times, pd.PeriodIndex):
        return time.tz_localize(None).to_period(times.freq)
    return in_zone(pd.DatetimeIndex([time]), times.tz)[0]
