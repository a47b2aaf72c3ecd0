"""Working out the time axis of a series from its dates alone. An index's `freq` plays no part."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from statistics import mode

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.families.series.time.calendars import (
    DAY,
    EVERY_DAY,
    WEEKDAYS,
    Calendar,
    Days,
    HalfMonths,
    Months,
    Timetable,
    WeeksOfYear,
    days_of,
    hours_of,
)
from bvs_pymc.families.series.time.timeline import Timeline, local_times

_FEWEST_CLOSURES = 3
"""A weekday or an hour is taken for closed once it has gone by this often, always without a row."""

_MOST_OPEN = 0.9
"""If more of the day than this has rows, the few hours that have none are gaps."""

_LONGEST_USUAL_GAP = 3
_LEAST_FILLED = 0.75
"""Dates that wander must fill this share of their periods, or they may be merely irregular."""


def timelines(times: pd.Index) -> list[Timeline]:
    """The axes that hold some sorted times. Uneven times are refused.

    There are several if the series has closed times, such as Sundays or nights. The first then
    leaves out at most the weekends of daily data, and the last leaves out every closed time.
    """
    if len(times) < 2:
        raise ValueError(f"A series needs more rows than {len(times)}.")
    values = times.asi8 if hasattr(times, "asi8") else times.to_numpy()
    return list(_timelines(_Times(times.copy(), (times.name, str(times.dtype), values.tobytes()))))


@dataclass(frozen=True)
class _Times:
    """An index, which cannot be hashed, with a key that can."""

    index: pd.Index = field(compare=False)
    key: tuple[object, ...]


@lru_cache(maxsize=8)
def _timelines(given: _Times) -> list[Timeline]:
    """One analysis asks several times, and a panel does so for each of its units."""
    times = given.index
    if times.dtype.kind in "iuf":
        found = [axis for axis in [Timeline(times, _numeric_step(times))] if _is_even(axis)]
    else:
        found = _dated_timelines(times, local_times(times))
    if not found:
        gaps = np.diff(times.asi8 if hasattr(times, "asi8") else times)
        odd = int(np.argmax(~np.isclose(gaps, np.median(gaps), rtol=0.11)))
        raise ValueError(
            f"The times are not evenly spaced: {show(times[odd + 1])} follows "
            f"{show(times[odd])}. Resample them to one frequency."
        )
    return found


def _numeric_step(times: pd.Index) -> float:
    if (times % 1 == 0).all():
        return _common_step(times.to_numpy(dtype=np.int64))
    gaps = np.diff(times)
    shortest = gaps[gaps < 1.5 * gaps.min()].mean()
    return float(gaps.sum() / np.rint(gaps / shortest).sum())


def _dated_timelines(times: pd.Index, local: pd.DatetimeIndex) -> list[Timeline]:
    instants = times if isinstance(times, pd.DatetimeIndex) else local
    span = Timeline(times, pd.Timedelta(_common_step(instants.asi8), unit=instants.unit))
    if not np.diff(days_of(local)).all():
        axes = _with_timetables([span], times, _timetables(local, within_days=True))
        # Round the clock, time runs on evenly, for only so does an hour that comes twice fit in.
        return [span] if _is_even(span) and len(axes[-1]) > _MOST_OPEN * len(span) else axes
    if len(np.unique(hours_of(local))) > 1 and _is_even(span):
        return [span]
    for axis in _on_calendars(times, _regular_calendars(local)):
        if (
            _is_even(axis)
            and (days_of(local_times(axis.usual(axis.steps))) == days_of(local)).all()
        ):
            return [axis]
    timetables = _timetables(local, within_days=False)
    if not _is_even(Timeline(times, 1, timetables[0])):
        axes = [axis for axis in _on_calendars(times, _loose_calendars(local)) if _is_even(axis)]
        if axes and len(best := min(axes, key=len)) * _LEAST_FILLED <= len(times):
            return [best]
    return _with_timetables([], times, timetables)


def _with_timetables(
    axes: list[Timeline], times: pd.Index, timetables: list[Timetable]
) -> list[Timeline]:
    """Some axes and those of the timetables, provided that the rows fill the first or the last."""
    axes = [axis for axis in (*axes, *(Timeline(times, 1, t) for t in timetables)) if _holds(axis)]
    filled = axes and (_is_even(axes[0]) or len(axes[-1]) * _LEAST_FILLED <= len(times))
    return axes if filled else []


def _timetables(local: pd.DatetimeIndex, within_days: bool) -> list[Timetable]:
    """Timetables that hold the times. The last has only the days and hours that are open."""
    days, seen = days_of(local), tuple(np.unique(local.day_of_week).tolist())
    passed = np.bincount(np.arange(days[0], days[-1] + 1) % 7, minlength=7)
    if passed.min() >= _FEWEST_CLOSURES:
        weekdays = seen
    else:
        weekdays = WEEKDAYS if max(seen) < 5 and (passed[5] or not within_days) else EVERY_DAY
    if not within_days:
        usual = [WEEKDAYS, EVERY_DAY] if max(seen) < 5 else [EVERY_DAY]
        return [Timetable(each) for each in (*usual, weekdays) if len(each) > 1]
    hours = np.unique(hours_of(local))
    step = np.gcd.reduce(np.diff(hours, append=hours[0] + DAY).astype(np.int64)).astype(hours.dtype)
    if passed.sum() <= _FEWEST_CLOSURES:
        return []
    whole = [] if step < np.timedelta64(1, "m") else [np.arange(hours[0] % step, DAY, step)]
    return [
        *(Timetable(EVERY_DAY, tuple(each)) for each in whole),
        Timetable(weekdays, tuple(hours)),
    ]


def _regular_calendars(local: pd.DatetimeIndex) -> Iterator[Calendar]:
    """Calendars whose usual dates these may all be."""
    yield from _months(local)
    days = days_of(local)
    if (step := _common_step(days)) % 7 == 0:
        yield Days(7, days[0] - 3, lead=3)
    elif step > 1:
        yield Days()
    yield WeeksOfYear()


def _months(local: pd.DatetimeIndex, early: int = 0) -> list[Months]:
    """Months on each day that may be the usual one, those that suit the most rows first."""
    days = product((1, 31, mode(local.day)), (False, True))
    months = [Months(day, business, early) for day, business in days]
    return sorted(
        months, key=lambda m: np.abs(m.dates(m.count(local).astype(int)) - local.to_numpy()).sum()
    )


def _loose_calendars(local: pd.DatetimeIndex) -> Iterator[Calendar]:
    """Calendars in which each of these dates may have a period to itself, the likeliest first."""
    # A month's row may stray into the month before or after, as when books close on a Saturday.
    yield from (_months(local, early)[0] for early in (0, 6, -6))
    for length in (3, 12):
        yield Months(mode(local.day), length=length, lead=mode((local.month - 1) % length))
    # A week lies around the usual weekday, or starts on Monday or on Sunday.
    weekday = mode(local.day_of_week)
    for start in (weekday - 3, 0, 6):
        yield Days(7, start, lead=(weekday - start) % 7)
    yield WeeksOfYear()
    days = pd.Series(np.where(local.is_month_end, 31, local.day)).value_counts().index
    if len(days) > 1:
        yield HalfMonths((days[:2].min(), days[:2].max()))


def _on_calendars(times: pd.Index, calendars: Iterable[Calendar]) -> Iterator[Timeline]:
    for calendar in calendars:
        if step := _common_step(calendar.count(local_times(times)).astype(np.int64)):
            yield Timeline(times, step, calendar)


def _holds(axis: Timeline) -> bool:
    """Whether each row has a step of its own."""
    return axis.steps[0] == 0 and np.diff(axis.steps).min() > 0


def _is_even(axis: Timeline) -> bool:
    return _holds(axis) and np.median(np.diff(axis.steps)) <= _LONGEST_USUAL_GAP


def _common_step(counts: np.ndarray) -> int:
    return int(np.gcd.reduce(np.diff(counts)))
