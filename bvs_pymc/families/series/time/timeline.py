"""The time axis: a step for each period, so that an absent date is a gap."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.families.series.time.calendars import Calendar, hours_of
from bvs_pymc.support.arrays import Ints

MOST_STEPS = 1_000_000

# Decimal years, such as 2000.08 for February, are rounded to a small part of a step.
_ROUNDING = 0.15


@dataclass(frozen=True, eq=False)
class Timeline:
    """Evenly spaced times, from the first of a series on.

    Attributes
    ----------
    times : Index
        The series' own times, oldest first: timestamps, periods or numbers.
    step : number or Timedelta
        With a calendar, the number of its periods in a step.
    calendar : Calendar, optional
    """

    times: pd.Index
    step: Any
    calendar: Calendar | None = None

    @property
    def name(self) -> str:
        """What the times are called."""
        return str(self.times.name or "time")

    @cached_property
    def steps(self) -> Ints:
        """Where the series' own times stand, with -1 for any that is off the axis."""
        return self.find(self.times)

    def __len__(self) -> int:
        return int(self.steps[-1]) + 1

    @property
    def cycles(self) -> tuple[float, ...]:
        """The steps in each of the calendar's cycles: the day, the week and the year."""
        if self.calendar is not None:
            return self.calendar.cycles(self.step)
        if not isinstance(self.step, pd.Timedelta):
            return ()
        daily, rest = divmod(pd.Timedelta(days=1), self.step)
        return () if rest else (daily, 7 * daily) if daily > 1 else (7, 365.25)

    def labels(self, count: int) -> pd.Index:
        """The first `count` times."""
        return self.at(np.arange(count))

    def at(self, steps: Ints) -> pd.Index:
        """The times at some steps. Where the series has a row, that is the row's own time."""
        rows = pd.Index(self.steps).get_indexer(steps)
        usual = self.usual(steps)
        if self.calendar is not None:
            usual = usual.where(rows < 0, self.times[rows])
        return usual.rename(self.name)

    def usual(self, steps: Ints) -> pd.Index:
        """The times at some steps, had no holiday moved any."""
        times, local = self.times, local_times(self.times)
        if not isinstance(local, pd.DatetimeIndex):
            return pd.Index(times[0] + self.step * steps)
        if self.calendar is None:
            dates = _instants(times)[0] + pd.TimedeltaIndex(self.step.to_numpy() * steps)
        else:
            first = int(self.calendar.count(local[:1])[0])
            dates = pd.DatetimeIndex(self.calendar.dates(first + self.step * steps))
            if not getattr(self.calendar, "hours", ()):
                dates += pd.Series(hours_of(local)).mode()[0]
        if isinstance(times, pd.PeriodIndex):
            return dates.to_period(times.freq)
        return in_zone(dates.as_unit(times.unit), times.tz)

    def positions(self, times: pd.Index) -> Ints:
        """The number of steps from the first time to each of these, which must be on the axis."""
        if times.dtype == self.times.dtype and times.equals(self.times[: len(times)]):
            return self.steps[: len(times)].copy()
        found = self.find(times)
        if (stray := found < 0).any() or (stray := self._misdated(times, found)).any():
            raise ValueError(
                f"{show(times[stray][0])} is not among this series' times, which run "
                f"{', '.join(map(show, self.labels(3)))} and so on. Leave out such rows, or date "
                "them like the fitted ones."
            )
        return found

    def _misdated(self, times: pd.Index, found: Ints) -> np.ndarray:
        """A holiday moves a date here and there. Two rows in a period, or all moved, are errors."""
        if (repeated := pd.Index(found).duplicated()).any():
            return np.isin(found, found[repeated]) & self._moved(times, found) | repeated
        if self.calendar is None or len(times) < 3 or self._has_moved_times:
            return repeated
        return np.full(len(times), self._moved(times, found).all())

    @cached_property
    def _has_moved_times(self) -> bool:
        return bool(self._moved(self.times, self.steps).any())

    def _moved(self, times: pd.Index, steps: Ints) -> np.ndarray:
        if self.calendar is None:
            return np.zeros(len(times), dtype=bool)
        return self._local(times).normalize() != local_times(self.usual(steps)).normalize()

    def _local(self, times: pd.Index) -> pd.Index:
        zone = getattr(self.times, "tz", None)
        return local_times(times.tz_convert(zone) if zone and getattr(times, "tz", 0) else times)

    def find(self, times: pd.Index) -> Ints:
        """Positions, with -1 for a time that is off the axis."""
        numeric = self.times.dtype.kind in "iuf"
        periods = {t.freq for t in (times, self.times) if isinstance(t, pd.PeriodIndex)}
        if numeric != (times.dtype.kind in "iuf") or len(periods) > 1:
            return np.full(len(times), -1)
        if numeric:
            elapsed = times.to_numpy() - self.times[0]
        elif self.calendar is None:
            first = _instants(self.times)[0]
            elapsed = in_zone(_instants(times), first.tz) - first
        else:
            count = self.calendar.count
            elapsed = count(self._local(times)) - count(local_times(self.times[:1]))
        steps = np.asarray(elapsed / self.step)
        nearest, rounding = np.rint(steps), _ROUNDING if isinstance(self.step, float) else 0.0
        on_axis = (np.abs(steps - nearest) <= rounding) & (nearest >= 0) & (nearest < MOST_STEPS)
        return np.where(on_axis, nearest, -1).astype(np.int64)


def local_times(times: pd.Index) -> pd.Index:
    """What the local clock and calendar said. A period counts as its start, and numbers stay."""
    times = _instants(times)
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times


def in_zone(times: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    """Times in a zone, or in none. Times without one are read on its clock."""
    if times.tz is not None and zone is not None:
        return times.tz_convert(zone)
    summer = np.ones(len(times), dtype=bool)
    return times.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def _instants(times: pd.Index) -> pd.Index:
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
