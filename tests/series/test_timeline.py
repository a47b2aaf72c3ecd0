"""Dates become positions on an even grid."""

import numpy as np
import pandas as pd
import pytest

from bvs_pymc.families.series.time.dated import by_time
from bvs_pymc.families.series.time.frequency import timelines

KEPT = np.delete(np.arange(60), [1, 17, 18, 40])


def in_time_order(table):
    return by_time(table, None, "data").sort_index()


def timeline_of(times):
    return timelines(times)[-1]


def dates(freq, start="2021-02-01", **options):
    return pd.date_range(start, periods=70, freq=freq, **options)


GRIDS = {
    "days": (dates("D"), 7),
    "business days": (dates("B"), 5),
    "weeks": (dates("W-WED"), 52.18),
    "four weeks": (dates("28D"), None),
    "month starts": (dates("MS"), 12),
    "month ends": (dates("ME"), 12),
    "business month ends": (dates("BME"), 12),
    "mid-months": (dates("MS") + pd.Timedelta(days=14), 12),
    "quarter ends": (dates("QE"), 4),
    "years": (dates("YS"), None),
    "days through a clock change": (dates("D", tz="America/New_York"), 7),
    "hours through a clock change": (dates("h", "2021-11-06", tz="America/New_York"), 24),
    "periods": (pd.period_range("2020-01", periods=70, freq="M"), 12),
    "every fifth year": (pd.Index(1700 + 5 * np.arange(70)), None),
}


@pytest.mark.parametrize("name", GRIDS)
def test_absent_times_are_gaps_and_the_grid_runs_on(name):
    grid, seasons = GRIDS[name]
    table = in_time_order(pd.DataFrame({"y": KEPT}, index=grid[KEPT].tolist())[::-1])
    timeline = timeline_of(table.index)
    np.testing.assert_array_equal(timeline.positions(table.index), table["y"])
    assert timeline.labels(70).tolist() == grid.tolist()
    assert timeline.cycles[:1] == ((seasons,) if seasons else ())


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates_as_text(spelling):
    table = in_time_order(pd.DataFrame({"y": KEPT}, index=dates("D")[KEPT].strftime(spelling)))
    assert table.index.tolist() == dates("D")[KEPT].tolist()


def test_rounded_decimal_years():
    times = pd.Index((2000 + KEPT / 12).round(2))
    np.testing.assert_array_equal(timeline_of(times).positions(times), KEPT)


def test_a_lone_column_of_dates_is_the_time():
    table = in_time_order(pd.DataFrame({"day": dates("D").date, "y": 1.0}))
    assert table.index.tolist() == dates("D").tolist() and list(table) == ["y"]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (dates("MS").strftime("%d/%m/%Y"), "01 February 2021 or 02 January 2021.*to_datetime"),
        (["2021-01-01", "2021-01-02", "total"], "'total' is not a date"),
        (["a", "b", "c"], "'a' is not a date"),
        (dates("D")[[0, 1, 1, 2]], "more than one row for 2021-02-02"),
        (dates("D")[:3].insert(1, pd.NaT), "Row 1 of data"),
        (dates("7D").insert(70, pd.Timestamp("2022-05-31")), "2022-05-31 follows 2022-05-30"),
        ([0.1, 0.2, 0.3, 0.47, 0.6], "not evenly spaced"),
        ([0, 1, 2, 10**9], "not evenly spaced"),
    ],
)
def test_bad_times_are_refused(index, message):
    with pytest.raises(ValueError, match=message):
        timeline_of(in_time_order(pd.DataFrame({"y": 1.0}, index=index)).index)


def test_a_remembered_axis_is_not_given_to_other_times():
    days = dates("D", tz="UTC")
    for times in (days, days.rename("day"), days.tz_convert("Asia/Tokyo"), pd.Index(days.asi8)):
        pd.testing.assert_index_equal(timeline_of(times).times, times)
    days.name = "changed"
    assert timeline_of(dates("D", tz="UTC")).name == "time"
