"""Spikes and outages before the intervention, and the backtest."""

import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

QUICK = {"random_seed": 1, "progressbar": False, "draws": 250}


def analyse(data, later=20, **options):
    periods = data.index[[0, -later - 1]], data.index[[-later, -1]]
    return bvs.causal_impact(data, "y", *periods, **{**QUICK, **options})


def bounds(impact):
    return impact.summary().loc["average", ["effect_lower", "effect_upper"]].to_numpy()


def shifted(data, rows, size):
    return data.assign(y=data["y"] + size * np.isin(np.arange(len(data)), rows))


@pytest.mark.parametrize(
    ("rows", "size", "named"),
    [
        ([79], 20, "79"),
        ([0], 20, "0"),
        ([20, 50], -15, "20, 50"),
        ([40, 41, 42, 43, 44], -140, "40 to 44"),
        ([78, 79], -50, "78 to 79"),
    ],
)
def test_a_spike_or_an_outage_is_a_gap(simulate, rows, size, named):
    data = simulate()
    impact, clean = analyse(shifted(data, rows, size)), analyse(data)
    assert impact.outliers.index.tolist() == rows and clean.outliers.empty
    assert f"outliers: {named}." in impact.report() and not impact.notes
    np.testing.assert_allclose(bounds(impact), bounds(clean), atol=np.ptp(bounds(clean)) / 4)


def test_the_other_routes_have_the_same_gaps(simulate):
    impact = analyse(shifted(simulate(rows=50), [29], 20), method="exact", state=bvs.LocalLevel())
    assert impact.outliers.index.tolist() == [29]


def test_a_lasting_shift_is_no_outlier(simulate):
    impact = analyse(shifted(simulate(), range(70, 100), 20))
    assert impact.outliers.empty and not impact.significant


def test_outliers_can_be_kept(simulate):
    assert analyse(shifted(simulate(), [30], 20), outliers=False).outliers.empty


def test_a_habit_of_spikes_is_expected_to_go_on(simulate):
    impact = analyse(shifted(simulate(), [7, 22, 31, 49, 66, 85, 93], 40))
    assert len(impact.outliers) == 5 and not impact.significant


def test_a_peak_on_the_same_days_of_each_year_is_expected_again():
    days = pd.date_range("2021-06-01", "2023-12-28")
    peak = 40 * ((days.month == 12) & (days.day >= 23) & (days.day <= 24))
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(100 + peak)}, days)
    impact = analyse(data, later=10, draws=100)
    assert impact.series.loc["2023-12-24", "predicted"] == pytest.approx(140, abs=5)
    assert "stood out on the same dates" in impact.report()


def test_the_backtest_never_sees_its_stretch(simulate):
    data = simulate()
    plain, moved = analyse(data), analyse(shifted(data, range(60, 100), 30))
    assert plain.backtest.name == 60 and not plain.backtest["significant"]
    assert plain.backtest["actual"] == pytest.approx(data["y"][60:80].mean())
    assert moved.backtest["predicted"] == plain.backtest["predicted"]
    assert "forecast 60 to 79" in moved.report() and "outside the interval" in moved.report()


def test_a_short_history_has_a_shorter_backtest_or_none(simulate):
    assert analyse(simulate(rows=50), later=30).backtest.name == 10
    assert "no backtest" in analyse(simulate(rows=10), later=3).report()
    late_level = simulate().assign(kind=np.repeat(["a", "b", "c"], [30, 40, 30]))
    assert "no backtest" in analyse(late_level).report()


def test_a_weekly_peak_may_come_a_week_late(monkeypatch):
    """Thanksgiving fell on the 22nd in 2018, and on the 28th a year later."""
    weeks = pd.date_range(end="2019-12-01", periods=150, freq="W")
    peaks = weeks.isin(pd.to_datetime(["2017-11-26", "2018-11-25", "2019-12-01"]))
    data = pd.DataFrame({"y": 100 + 30 * peaks + np.random.default_rng(0).normal(size=150)}, weeks)
    peak, calm = analyse(data, later=1), analyse(data[:"2019-09"], later=1)
    monkeypatch.setattr("bvs_pymc.impact.slips._FOLLOWING", 0)
    assert analyse(data, later=1).significant and not peak.significant
    assert np.ptp(bounds(calm)) < 1.1 * np.ptp(bounds(analyse(data[:"2019-09"], later=1)))
