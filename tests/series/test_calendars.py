"""A row's place in a season comes from its date."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

import bvs_pymc as bvs
from bvs_pymc.families.series.time.frequency import timelines

QUICK = {"draws": 100, "tune": 100, "chains": 1, "random_seed": 1, "progressbar": False}
ROWS, FITTED = 130, 110
TRADING = pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())

pytestmark = pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")


def dates(freq, start="2023-02-01", **options):
    return pd.date_range(start, periods=ROWS, freq=freq, **options)


def open_on(weekdays):
    return dates(pd.offsets.CustomBusinessDay(weekmask=weekdays))


def moved(times, days):
    """The times, with some of them moved by some days."""
    return times + pd.to_timedelta([days.get(row, 0) for row in range(ROWS)], unit="D")


def stata_weeks():
    years, weeks = np.divmod(30 + np.arange(ROWS), 52)
    return pd.to_datetime((2003 + years).astype(str)) + pd.to_timedelta(7 * weeks, unit="D")


REGULAR = {
    "a six-day week": (open_on("1111110"), (6, 313.1)),
    "Sunday to Thursday": (open_on("1111001"), (5, 260.9)),
    "three days a week": (open_on("1010100"), (3, 156.5)),
    "weekends": (open_on("0000011"), (2, 104.4)),
    "opening hours": (dates("bh"), (8, 40)),
    "opening hours through a clock change": (dates("bh", "2023-03-01", tz="US/Eastern"), (8, 40)),
    "four times a day": (dates("6h", "2023-03-01").tz_localize("US/Eastern"), (4, 28)),
    "every three hours": (dates("3h", "2023-03-05", tz="US/Eastern"), (8, 56)),
    "business month starts from February": (dates("BMS"), (12,)),
    "business quarter ends": (dates("BQE"), (4,)),
    "the 30th, or February's last day": (
        dates("MS").map(lambda t: t + pd.DateOffset(day=30)),
        (12,),
    ),
    "last trading days": (moved(dates("BME"), {13: -1, 120: -1}), (12,)),
    "month starts, one on the day before": (moved(dates("MS"), {11: -1}), (12,)),
    "third Fridays": (dates("WOM-3FRI"), (12,)),
    "the Saturday nearest each month's end": (
        dates("ME").map(lambda t: t + pd.DateOffset(days=-3, weekday=5)),
        (12,),
    ),
    "half months": (dates("SMS"), (24,)),
    "half months by their ends": (dates("SME"), (24,)),
    "weeks moved by holidays": (moved(dates("W-FRI"), {0: -1, 9: -1, 40: 3, 115: -1}), (52.18,)),
    "weeks moved only after the fit": (moved(dates("W-MON"), {115: 1}), (52.18,)),
    "fortnights moved by holidays": (moved(dates("2W-FRI"), {9: -1}), (26.09,)),
    "Stata's weeks": (stata_weeks(), (52,)),
    "days where midnight is skipped": (
        dates("D", "2023-07-01").tz_localize("America/Santiago", nonexistent="shift_forward"),
        (7, 365.25),
    ),
    "days where midnight comes twice": (
        dates("D", "2023-09-01").tz_localize("America/Havana", ambiguous=np.ones(ROWS, bool)),
        (7, 365.25),
    ),
    "closing times, one of them early": (
        dates("B") + pd.to_timedelta(np.where(np.arange(ROWS) == 7, 13, 16), unit="h"),
        (5, 260.9),
    ),
    "weekdays as periods": (dates("B").to_period("D"), (5, 260.9)),
}


@pytest.mark.parametrize("name", REGULAR)
def test_a_row_for_each_period_is_a_regular_series(name):
    times, cycles = REGULAR[name]
    for fitted in (times[:FITTED], times[:FITTED].delete([3, 50, 51])):
        timeline = timelines(fitted)[-1]
        assert timeline.cycles == cycles
        np.testing.assert_array_equal(timeline.positions(times), np.arange(ROWS))
        assert timeline.at(timeline.steps).tolist() == fitted.tolist()
    if "moved" not in name and name not in ("last trading days", "third Fridays"):
        ahead = timeline.labels(ROWS)[FITTED:]
        assert "Saturday" in name or ahead.tolist() == times[FITTED:].tolist()


def test_irregular_dates_are_still_refused():
    for seed in range(20):
        days = np.random.default_rng(seed).integers(1, 60, 40).cumsum()
        with pytest.raises(ValueError, match="not evenly spaced"):
            timelines(pd.Timestamp("2020") + pd.to_timedelta(days, unit="D"))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (dates("MS"), dates("D", "2040-01-01")[:2]),
        (dates("W-MON"), dates("W-SUN", "2026-01-01")),
        (open_on("1111110"), pd.DatetimeIndex(["2024-01-07"])),
    ],
)
def test_new_rows_on_another_calendar_are_refused(fitted, new):
    with pytest.raises(ValueError, match="not among this series' times"):
        timelines(fitted)[-1].positions(new)


def by_weekday(times):
    """A table whose response depends on the weekday, and that response without its noise."""
    truth = 100 + np.array([8.0, 0, 3, 0, -8, 5, 0])[times.day_of_week]
    noise = np.random.default_rng(0).normal(0, 0.5, len(times))
    return pd.DataFrame({"y": truth + noise}, index=times), truth


@pytest.mark.parametrize(
    ("times", "seasons"),
    [
        (dates(TRADING), None),
        (dates(TRADING), 7),
        (open_on("1111110"), None),
        (open_on("1111110"), 6),
        (open_on("1111110"), 7),
    ],
)
def test_mondays_effect_stays_on_mondays_with_or_without_freq(times, seasons):
    data, truth = by_weekday(times)
    state = seasons and [bvs.LocalLevel(), bvs.Seasonal(seasons)]
    fit, bare = (
        bvs.BSTS("y ~ 1", table[:FITTED], state).fit("gibbs", **QUICK)
        for table in (data, data.set_axis(times.tolist()))
    )
    forecast = fit.forecast(data[FITTED:])
    assert np.abs(forecast["mean"] - truth[FITTED:]).max() < 1
    np.testing.assert_array_equal(forecast, bare.forecast(data[FITTED:]))
    assert set(fit.forecast(14).index.day_of_week) == set(times.day_of_week)


def test_a_day_of_24_hours_follows_the_local_clock():
    times = dates("bh", "2023-03-01", tz="US/Eastern")
    data = pd.DataFrame({"y": times.hour + np.random.default_rng(0).normal(0, 0.1, ROWS)}, times)
    fit = bvs.BSTS("y ~ 1", data, [bvs.Seasonal(24, sd=0)]).fit("gibbs", **QUICK)
    forecast = fit.forecast(8)["mean"]
    np.testing.assert_allclose(forecast, forecast.index.hour, atol=0.2)
    assert len(fit.components()) == len(fit.model.series.timeline)


def test_seasons_that_count_time_differently_are_refused():
    state = [bvs.Seasonal(5), bvs.TrigonometricSeasonal(365.25)]
    with pytest.raises(ValueError, match=r"5 and 260\.9 steps"):
        bvs.BSTS("y ~ 1", by_weekday(dates("B"))[0], state)


def test_an_impact_misses_no_response_on_closed_days():
    data, _ = by_weekday(open_on("1111110"))
    data.iloc[FITTED:] += 4
    times = data.index
    impact = bvs.causal_impact(data, "y", times[[0, FITTED - 1]], times[[FITTED, -1]], **QUICK)
    assert impact.summary().loc["average", "effect"] == pytest.approx(4, abs=0.5)
    assert not impact.study.notes
