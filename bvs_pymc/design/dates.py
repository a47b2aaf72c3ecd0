"""Dates, however they are spelled. The library and the command line both read them here."""

import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bvs_pymc.support.arguments import listed

# Spellings are compared with their punctuation turned into spaces.
_ORDERS = [
    "%Y {month} %d",
    "%d {month} {year}",
    "{month} %d {year}",
    "%Y {month}",
    "{month} {year}",
]
_DAYS = dict.fromkeys(
    order.format(month=month, year=year)
    for order, month, year in product(_ORDERS, ["%m", "%b", "%B"], ["%Y", "%y"])
)
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPELLINGS = [day + time for day, time in product(_DAYS, _TIMES)]

_PERIOD = r"(?P<year>\d{4})[- :/]?(?P<unit>[QqMmWw]) ?(?P<number>\d\d?)"
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d:?(?:\d\d)?)$"


def as_times(labels: pd.Index, advice: str = "") -> pd.Index:
    """Labels as timestamps, periods or plain numbers. `advice` ends each refusal."""
    if not isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        labels = pd.Index(labels.tolist(), tupleize_cols=False)
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return labels
    try:
        if labels.dtype.kind in "iuf":
            return _from_numbers(labels)
        if labels.inferred_type not in ("string", "date", "datetime", "mixed"):
            raise ValueError(f"Times must be dates or numbers, not {listed(labels[:3])}.")
        return _from_text(labels.astype(str).str.strip())
    except ValueError as error:
        raise ValueError(f"{error} {advice}".strip()) from error


def are_day_numbers(labels: pd.Index | pd.Series) -> bool:
    """Whether these could be a spreadsheet's numbers for days in the years 1927 to 2091."""
    return labels.dtype.kind in "iuf" and labels.min() > 10_000 and labels.max() < 70_000


def span_of(text: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and the last instant of what some text names, such as a day, a week or a month."""
    texts = pd.Index([text])
    if (parts := _period_parts(texts)) is not None:
        first = _period_starts(texts, parts)[0]
        length = {"Q": {"months": 3}, "M": {"months": 1}, "W": {"days": 7}}
        after = first + pd.DateOffset(**length[parts["unit"].iloc[0].upper()])
        return first, after - pd.Timedelta(microseconds=1)
    if "W" in text[:6] and text[:4].isdigit():  # This is a day of an ISO week.
        text = show(_from_text(texts)[0])
    elif not text[:4].isdigit():
        _from_text(texts)  # This refuses a date that has two readings.
    if ":" in text:
        return pd.Timestamp(text), pd.Timestamp(text)
    return pd.Period(text).start_time, pd.Period(text).end_time


def show(time: Any) -> str:
    """A time for a message, without a clock that says midnight."""
    if isinstance(time, pd.Timestamp) and time.tz_localize(None).normalize().time() == time.time():
        return str(time.date())
    return str(time)


def _from_numbers(numbers: pd.Index) -> pd.Index:
    """Read 20240131 and 202401 as dates, and leave years and counts as they are."""
    if np.isinf(numbers).any():
        raise ValueError("A time is infinite.")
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
                "not all calendar dates."
            )
    return numbers


def _from_text(texts: pd.Index) -> pd.Index:
    """Text as dates, if all are in one spelling and it has one reading."""
    if texts.str.fullmatch(r"\d{6}|\d{8}").all():
        return _from_numbers(texts.astype(np.int64))
    if (parts := _period_parts(texts)) is not None:
        return _period_starts(texts, parts)
    if texts.str.match(r"\d{4}($|-\d\d-\d\d|\d{4}T)").all():
        return _from_iso(texts)
    spaced = texts.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    readings = [
        _spelled(spaced, spelling)
        for spelling in [*_SPELLINGS, "%G W%V %u"]
        if not _spelled(spaced[:1], spelling).hasnans
    ]
    if not readings:  # pandas knows rarer spellings, such as those with a weekday or a zone.
        with warnings.catch_warnings(action="ignore"):  # It warns if a date overrules `dayfirst`.
            guesses = [guess_datetime_format(*pair) for pair in product(texts[:12], (False, True))]
        readings = [_spelled(texts, guess) for guess in dict.fromkeys(guesses) if guess]
    whole = [dates for dates in readings if not dates.hasnans]
    if not whole:
        closest = min(readings, key=lambda dates: dates.isna().sum(), default=None)
        culprit = texts[0] if closest is None else texts[closest.isna()][0]
        raise ValueError(
            f"The times are not all dates: {culprit!r} is not a date in a known spelling."
        )
    for other in whole[1:]:
        if (differs := other != whole[0]).any():
            raise ValueError(
                f"The times can be read day first or month first: {texts[differs][0]!r} could be "
                f"{whole[0][differs][0]:%d %B %Y} or {other[differs][0]:%d %B %Y}."
            )
    return whole[0]


def _spelled(texts: pd.Index, spelling: str) -> pd.DatetimeIndex:
    dates = pd.to_datetime(texts, format=spelling, errors="coerce", utc="%z" in spelling)
    if "%y" in spelling:
        # strptime puts 68 in 2068 and 69 in 1969, which would tear a series in two.
        ahead = dates.year > pd.Timestamp.now().year + 10
        return dates.where(~ahead, dates - pd.DateOffset(years=100))
    return dates


def _period_parts(texts: pd.Index) -> pd.DataFrame | None:
    """The year, unit and number of 2005Q1, Q1 2005, 2005m1 or 2005-W01, if all texts are such."""
    year_first = texts.str.replace(r"^([QqWw]\d\d?)[- /]+(\d{4})$", r"\2\1", regex=True)
    parts = year_first.str.extract(f"^{_PERIOD}$")
    alike = parts["unit"].notna().all() and parts["unit"].str.upper().nunique() == 1
    return parts if alike else None


def _period_starts(texts: pd.Index, parts: pd.DataFrame) -> pd.DatetimeIndex:
    year, number, unit = parts["year"], parts["number"].astype(int), parts["unit"].iloc[0].upper()
    if unit != "W":
        months = 3 * number - 2 if unit == "Q" else number
        starts = pd.to_datetime(year + "-" + months.astype(str), format="%Y-%m", errors="coerce")
    elif texts.str.fullmatch(r"\d{4}w\d+").all() and number.between(1, 52).all():
        # This is Stata's spelling. Its years have 52 weeks, of which the first starts on 1 January.
        starts = pd.to_datetime(year, format="%Y") + pd.to_timedelta(7 * (number - 1), unit="D")
    else:
        mondays = year + " " + number.astype(str) + " 1"
        starts = pd.to_datetime(mondays, format="%G %V %u", errors="coerce")
    return _complete(texts, pd.DatetimeIndex(starts.to_numpy()))


def _from_iso(texts: pd.Index) -> pd.DatetimeIndex:
    """Where the offset changes, follow the local clock if the rows do, and otherwise UTC."""
    local = texts.str.replace(_OFFSET, r"\1", regex=True)
    clock = _complete(texts, pd.to_datetime(local, format="ISO8601", errors="coerce"))
    if local.equals(texts):
        return clock
    instants = _complete(texts, pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
    if (instants.tz_localize(None) - clock).nunique() == 1:
        return instants.tz_convert(pd.Timestamp(texts[0]).tz or "UTC")
    follows_clock = clock.is_unique and len(set(clock.time)) < len(set(instants.time))
    return clock if follows_clock else instants


def _complete(texts: pd.Index, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    if dates.hasnans:
        raise ValueError(f"The times are not all dates: {texts[dates.isna()][0]!r} is not a date.")
    return dates
