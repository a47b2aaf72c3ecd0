"""Calendars: ways to number the periods of time, so that neighbours differ by one.

Each takes and gives times on the local clock, with no zone. `count` gives NaN for a time that is in
none of its periods, `dates` gives the usual date of each period, and `cycles` gives the periods in
a day, a week or a year, shortest first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.support.arrays import Floats, Ints

DAY = np.timedelta64(1, "D")
WEEKDAYS, EVERY_DAY = tuple(range(5)), tuple(range(7))

_MONDAY = np.datetime64("1970-01-05")


def days_of(times: pd.DatetimeIndex) -> Ints:
    """Whole days since a Monday."""
    return (times.to_numpy().astype("datetime64[D]") - _MONDAY).astype(np.int64)


def hours_of(times: pd.DatetimeIndex) -> np.ndarray:
    """The time since midnight."""
    return (times - times.normalize()).to_numpy()


@dataclass(frozen=True)
class Days:
    """Runs of `length` days, of which one starts `start` days after a Monday.

    A run's usual date is `lead` days into it.
    """

    length: int = 1
    start: int = 0
    lead: int = 0

    def count(self, times: pd.DatetimeIndex) -> Floats:
        return np.floor((days_of(times) - self.start) / self.length)

    def dates(self, counts: Ints) -> Any:
        return _MONDAY + (self.start + self.lead + self.length * counts) * DAY

    def cycles(self, stride: int) -> tuple[float, ...]:
        return {7: (52.18,), 14: (26.09,)}.get(self.length * stride, ())


@dataclass(frozen=True)
class WeeksOfYear:
    """Stata's weeks: 52 in each year from 1 January, with the spare days in the last."""

    def count(self, times: pd.DatetimeIndex) -> Floats:
        return np.asarray(52.0 * times.year + np.minimum((times.day_of_year - 1) // 7, 51))

    def dates(self, counts: Ints) -> Any:
        return (counts // 52 - 1970).astype("datetime64[Y]") + 7 * (counts % 52) * DAY

    def cycles(self, stride: int) -> tuple[float, ...]:
        return (52 / stride,) if stride <= 2 else ()


@dataclass(frozen=True)
class Months:
    """Runs of `length` months, each of which starts `early` days before the first of a month.

    A run's usual date is a `day` of its month number `lead`, counted from 0, or that month's last
    day if it is too short. With `business`, it moves off a weekend and stays in the month.
    """

    day: int = 1
    business: bool = False
    early: int = 0
    length: int = 1
    lead: int = 0

    def count(self, times: pd.DatetimeIndex) -> Floats:
        months = (times.to_numpy() + self.early * DAY).astype("datetime64[M]").astype(np.int64)
        return np.floor(months / self.length)

    def dates(self, counts: Ints) -> Any:
        months = (self.length * counts + self.lead).astype("datetime64[M]")
        dates = np.minimum(months + (self.day - 1) * DAY, months + np.timedelta64(1, "M") - DAY)
        if not self.business:
            return dates
        return np.busday_offset(dates, 0, "modifiedfollowing")

    def cycles(self, stride: int) -> tuple[float, ...]:
        return (12 // months,) if (months := self.length * stride) in (1, 2, 3, 4, 6) else ()


@dataclass(frozen=True)
class HalfMonths:
    """Two periods in each month, on their usual `days`, such as the 1st and the 15th."""

    days: tuple[int, int]

    def count(self, times: pd.DatetimeIndex) -> Floats:
        return np.asarray(2 * Months().count(times) + (times.day > sum(self.days) / 2))

    def dates(self, counts: Ints) -> Any:
        first, second = (Months(day).dates(counts // 2) for day in self.days)
        return np.where(counts % 2, second, first)

    def cycles(self, stride: int) -> tuple[float, ...]:
        return (24,) if stride == 1 else ()


@dataclass(frozen=True)
class Timetable:
    """Some `weekdays`, from Monday as 0: each as a whole, or at each of some `hours`."""

    weekdays: tuple[int, ...]
    hours: tuple[np.timedelta64, ...] = ()

    def count(self, times: pd.DatetimeIndex) -> Floats:
        weeks, weekday = np.divmod(days_of(times), 7)
        days = len(self.weekdays) * weeks + _rank(weekday, self.weekdays)
        return len(self.hours) * days + _rank(hours_of(times), self.hours) if self.hours else days

    def dates(self, counts: Ints) -> Any:
        days, hour = np.divmod(counts, len(self.hours) or 1)
        weeks, weekday = np.divmod(days, len(self.weekdays))
        dates = _MONDAY + (7 * weeks + np.take(self.weekdays, weekday)) * DAY
        return dates + np.take(self.hours, hour) if self.hours else dates

    def cycles(self, stride: int) -> tuple[float, ...]:
        days, hours = len(self.weekdays), len(self.hours)
        if hours:
            return (hours, hours * days) if days > 1 else (hours,)
        return days, 365.25 if days == 7 else round(365.25 * days / 7, 1)


type Calendar = Days | WeeksOfYear | Months | HalfMonths | Timetable


def _rank(values: np.ndarray, among: tuple[Any, ...]) -> Floats:
    found = pd.Index(np.array(among)).get_indexer(pd.Index(values))
    return np.where(found < 0, np.nan, found)
