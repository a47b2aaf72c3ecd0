"""The time axis: an even grid through a table's dates, on which an absent date is a gap."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from bvs_pymc.arguments import check_known, listed
from bvs_pymc.arrays import Ints
from bvs_pymc.design.table import as_table

MOST_STEPS = 1_000_000

# Decimal years, such as 2000.08 for February, are rounded to a small part of a step.
_ROUNDING = 0.15
# By the days in a step. Business days average 1.4.
_CYCLES: dict[float, tuple[float, ...]] = {
    1 / 96: (96, 672),
    1 / 48: (48, 336),
    1 / 24: (24, 168),
    1.0: (7, 365.25),
    1.4: (5, 260.9),
    7.0: (52.18,),
    14.0: (26.09,),
    30.4: (12,),
    91.3: (4,),
}
_MONTHLY = (
    offsets.MonthBegin,
    offsets.MonthEnd,
    offsets.BusinessMonthBegin,
    offsets.BusinessMonthEnd,
    lambda months: pd.DateOffset(months=months),
)


def in_time_order(data: Any, time: str | None = None) -> pd.DataFrame:
    """`by_time`, oldest first."""
    table = by_time(data, time, "data")
    return table if table.index.is_monotonic_increasing else table.sort_index()


def by_time(data: Any, time: str | None, name: str) -> pd.DataFrame:
    """A table indexed by its times.

    The times are the column `time`. By default they are the index, or the table's only column of
    dates if the index merely numbers the rows.
    """
    table = as_table(data.to_frame() if isinstance(data, pd.Series) else data, name)
    if time is None and types.is_integer_dtype(table.index):
        dated = [label for label, column in table.items() if _holds_dates(str(label), column)]
        time = str(dated[0]) if len(dated) == 1 else None
    if time is not None:
        check_known("time", [time], list(table.columns), "column")
        table = table.set_index(time)
    index = as_times(table.index)
    if index.hasnans:
        raise ValueError(f"Row {index.isna().argmax()} of {name}, counted from 0, has no time.")
    if index.has_duplicates:
        raise ValueError(
            f"{name} has more than one row for {show(index[index.duplicated()][0])}. If it is in "
            "long format, make it wide with DataFrame.pivot."
        )
    return table.set_axis(index)


def _holds_dates(label: str, column: pd.Series) -> bool:
    if types.is_object_dtype(column) or types.is_string_dtype(column):
        return label.lower() == "date" or types.infer_dtype(column) in ("date", "datetime")
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def as_times(index: pd.Index) -> pd.Index:
    """Labels as timestamps, periods or plain numbers."""
    if isinstance(index, pd.MultiIndex):
        raise ValueError("The index must hold times alone. Make the data wide with unstack.")
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    index = pd.Index(index.tolist(), name=index.name)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    if index.dtype.kind in "iuf":
        return numbers_as_times(index)
    if index.inferred_type in ("date", "datetime"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=index.inferred_type == "datetime"))
    if index.inferred_type != "string":
        raise ValueError(f"The index must hold dates or numbers, not {listed(index[:3])}.")
    return _read_dates(index)


def numbers_as_times(numbers: pd.Index) -> pd.Index:
    """Read 20240131 and 202401 as dates, and leave years and counts as they are."""
    if not len(numbers) or not (numbers % 1 == 0).all():
        return numbers
    for spelling, scale in [("%Y%m%d", 10_000), ("%Y%m", 100), (None, 10)]:
        year, part = np.divmod(np.unique(numbers.astype(np.int64)), scale)
        if not 1800 <= year[0] <= year[-1] < 2200:
            continue
        if spelling is not None:
            texts = numbers.astype(np.int64).astype(str)
            if not (dates := pd.to_datetime(texts, format=spelling, errors="coerce")).hasnans:
                return dates
        # Plain counts run through the round numbers, and dates skip from one year to the next.
        if scale > 100 or (year[0] < year[-1] and part.min() > 0 and part.max() < 0.6 * scale):
            raise ValueError(
                f"The times {listed(numbers[:3].tolist())} and so on start with a year, but are "
                "not all calendar dates. Convert them to dates, or to a plain count."
            )
    return numbers


def _read_dates(texts: pd.Index) -> pd.DatetimeIndex:
    """Text as dates, if all are in one spelling and it has one reading."""
    spellings = {"ISO8601"}
    if not texts.dropna()[0][:4].isdigit():
        with warnings.catch_warnings(action="ignore"):  # that a date overrules `dayfirst`
            guesses = product(texts.dropna()[:12], (False, True))
            spellings = {guess_datetime_format(*guess) or "%b %Y" for guess in guesses}
    offset = bool(texts.str.contains(r":\d\d ?(?:Z|[-+]\d\d:?\d\d)$").any())
    readings = [pd.to_datetime(texts, format=f, errors="coerce", utc=offset) for f in spellings]
    whole = [dates for dates in readings if not (dates.isna() & texts.notna()).any()]
    if not whole or not all(dates.equals(whole[0]) for dates in whole):
        problem = "can be read day first or month first" if whole else "are not all dates"
        raise ValueError(
            f"The times {listed(texts, 3)} {problem}. Convert them with "
            "pandas.to_datetime(..., format=...)."
        )
    return whole[0]


@dataclass(frozen=True)
class Timeline:
    """Evenly spaced times, from a first one on.

    Attributes
    ----------
    first : Timestamp, Period or number
    step : DateOffset or number
    name : str
    """

    first: Any
    step: Any
    name: str = "time"

    @classmethod
    def through(cls, times: pd.Index) -> "Timeline":
        """The coarsest grid that holds some sorted times. Uneven times are refused."""
        if len(times) < 2:
            raise ValueError(f"A series needs more rows than {len(times)}.")
        for step in _steps(times):
            timeline = cls(times[0], step, str(times.name or "time"))
            if (positions := timeline._find(times)).min() >= 0:
                break
        strides = np.diff(positions)
        if positions.min() < 0 or np.median(strides) > 3:
            gaps = np.diff(times.asi8 if hasattr(times, "asi8") else times)
            odd = int(np.argmax(~np.isclose(gaps, np.median(gaps), rtol=0.11)))
            raise ValueError(
                f"The times are not evenly spaced: {show(times[odd + 1])} follows "
                f"{show(times[odd])}. Resample them to one frequency."
            )
        return timeline

    def labels(self, count: int) -> pd.Index:
        """The first `count` times."""
        if isinstance(self.first, pd.Timestamp):
            return pd.date_range(self.first, periods=count, freq=self.step, name=self.name)
        if isinstance(self.first, pd.Period):
            ordinals = self.first.ordinal + self.step * np.arange(count)
            return pd.PeriodIndex.from_ordinals(ordinals, freq=self.first.freq, name=self.name)
        return pd.Index(self.first + self.step * np.arange(count), name=self.name)

    def positions(self, times: pd.Index) -> Ints:
        """The number of steps from the first time to each of these, which must be on the grid."""
        found = self._find(times)
        if (found < 0).any():
            raise ValueError(
                f"{show(times[found < 0][0])} is not among this series' times, which run "
                f"{', '.join(map(show, self.labels(3)))} and so on."
            )
        return found

    def _find(self, times: pd.Index) -> Ints:
        """Positions, with -1 for a time that is off the grid."""
        if isinstance(self.first, pd.Timestamp) and isinstance(times, pd.DatetimeIndex):
            if (times.tz is None) != (self.first.tz is None):
                times = times.tz_localize(self.first.tz)
            elif times.tz is not None:
                times = times.tz_convert(self.first.tz)
            if (times.max() - self.first) / (self.first + self.step - self.first) < MOST_STEPS:
                return pd.date_range(self.first, times.max(), freq=self.step).get_indexer(times)
        elif isinstance(self.first, pd.Period):
            if isinstance(times, pd.PeriodIndex) and times.freq == self.first.freq:
                return _whole((times.asi8 - self.first.ordinal) / self.step, 0.0)
        elif times.dtype.kind in "iuf" and not isinstance(self.first, pd.Timestamp):
            rounding = _ROUNDING if isinstance(self.step, float) else 0.0
            return _whole((times.to_numpy() - self.first) / self.step, rounding)
        return np.full(len(times), -1)

    @property
    def cycles(self) -> tuple[float, ...]:
        """The steps in each of the calendar's cycles: the day, the week and the year."""
        times = self.labels(6)
        if isinstance(times, pd.PeriodIndex):
            times = times.to_timestamp()
        if not isinstance(times, pd.DatetimeIndex):
            return ()
        days = (times[-1] - times[0]) / pd.Timedelta(days=5)
        return next((steps for span, steps in _CYCLES.items() if abs(days / span - 1) < 0.02), ())


def _whole(steps: Any, rounding: float) -> Ints:
    nearest = np.rint(steps)
    on_grid = (np.abs(steps - nearest) <= rounding) & (nearest >= 0) & (nearest < MOST_STEPS)
    return np.where(on_grid, nearest, -1).astype(np.int64)


def _steps(times: pd.Index) -> Iterator[Any]:
    """Steps that the times may be on, coarsest first."""
    if isinstance(times, pd.PeriodIndex):
        yield _common_step(times.asi8)
    elif isinstance(times, pd.DatetimeIndex):
        yield from _calendar_steps(times)
    elif (times % 1 == 0).all():
        yield _common_step(times.to_numpy(dtype=np.int64))
    else:
        gaps = np.diff(times)
        shortest = gaps[gaps < 1.5 * gaps.min()].mean()
        yield float(gaps.sum() / np.rint(gaps / shortest).sum())


def _calendar_steps(times: pd.DatetimeIndex) -> Iterator[Any]:
    if times.freq is not None:
        yield times.freq
    months = (12 * times.year + times.month).to_numpy()
    if np.diff(months).all():
        yield from (monthly(_common_step(months)) for monthly in _MONTHLY)
    days = times.tz_localize(None).to_numpy().astype("datetime64[D]").astype(np.int64)
    if np.diff(days).all():
        step = _common_step(days)
        yield (
            offsets.BusinessDay()
            if step == 1 and times.day_of_week.max() < 5
            else offsets.Day(step)
        )
    yield pd.Timedelta(_common_step(times.asi8), unit=times.unit)


def _common_step(counts: Ints) -> int:
    return int(np.gcd.reduce(np.diff(counts)))


def show(time: Any) -> str:
    """A time for a message, without a clock that says midnight."""
    if isinstance(time, pd.Timestamp) and time == time.normalize():
        return str(time.date())
    return str(time)
