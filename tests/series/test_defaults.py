"""Default settings on data that would mislead a simpler reading."""

import datetime

import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc.cli.reader import FileOptions, read_dated

pytestmark = pytest.mark.slow

QUICK = {"random_seed": 1, "progressbar": False, "draws": 250}
LEVEL = [bvs.LocalLevel()]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_stray_zero_does_not_cost_a_control_its_log(rng):
    growth = np.exp(0.04 * np.arange(100) + rng.normal(0, 0.05, 100).cumsum())
    data = pd.DataFrame({"y": 200 * growth * rng.lognormal(0, 0.03, 100), "x": 100 * growth})
    data.loc[99, "x"] = 0
    study = data, "y", (0, 69), (70, 99)
    with pytest.raises(ValueError, match=r"control 'x' must be above 0.*row 99"):
        bvs.causal_impact(*study, transform="log", **QUICK)
    with pytest.warns(bvs.DataWarning):
        impact = bvs.causal_impact(*study, transform="log", missing="drop", **QUICK)
    assert abs(impact.summary().loc["average", "relative_effect"]) < 0.1


def test_a_vague_forecast_of_logs_stays_inside_its_interval(rng):
    data = pd.DataFrame({"y": np.exp(0.15 * np.arange(90).clip(0, 60) + rng.normal(0, 0.2, 90))})
    impact = bvs.causal_impact(data, "y", (0, 29), (30, 89), transform="log", **QUICK)
    row = impact.summary().loc["cumulative"]
    assert row["predicted"] == pytest.approx(np.median(impact.counterfactual[:, 30:].sum(axis=1)))
    assert row["effect"] == pytest.approx(row["actual"] - row["predicted"])
    assert bvs.plot_impact(impact).axes


def test_weekly_data_get_the_year(rng):
    times = pd.date_range("2018-01-07", periods=220, freq="W")
    y = 100 + 15 * np.sin(2 * np.pi * np.arange(220) / 52.18) + rng.normal(0, 2, 220)
    fit = bvs.BSTS("y ~ 1", pd.DataFrame({"y": y}, times)[:208]).fit(**QUICK)
    forecast = fit.forecast(12)
    assert (forecast["upper"] - forecast["lower"]).max() < 15
    assert np.abs(forecast["mean"] - y[208:]).mean() < 3


def test_hourly_data_get_the_weekend(rng):
    times = pd.date_range("2024-01-01 07:00", "2024-01-21 23:00", freq="h")
    data = pd.DataFrame({"y": rng.normal(100, 2, len(times)) - 20 * (times.day_of_week > 4)}, times)
    days = [datetime.date(2024, 1, day) for day in (1, 19, 20, 21)]
    impact = bvs.causal_impact(data, "y", (times[0], days[1]), days[2:], **QUICK)
    assert impact.study.counted.sum() == 48
    assert abs(impact.summary().loc["average", "effect"]) < 5


@pytest.mark.parametrize("label", [int, str])
def test_years_and_months_as_one_number(rng, label):
    times = pd.date_range("2004", periods=40, freq="MS")
    data = pd.DataFrame({"y": rng.normal(size=40)}, times.strftime("%Y%m").astype(int))
    ends = [label(end) for end in (200401, 200606, 200607, 200612)]
    impact = bvs.causal_impact(data, "y", ends[:2], ends[2:], state=LEVEL, **QUICK)
    assert impact.series.index[impact.study.counted].tolist() == times[30:36].tolist()


@pytest.mark.parametrize(("scale", "parts"), [(100, 52), (10, 4)])
def test_years_and_weeks_or_quarters_as_one_number_are_refused(rng, scale, parts):
    times = [year * scale + part + 1 for year in (2019, 2020, 2021) for part in range(parts)]
    with pytest.raises(ValueError, match="start with a year"):
        bvs.BSTS("y ~ 1", pd.DataFrame({"y": rng.normal(size=len(times))}, times))


def test_row_numbers_are_never_mistaken_for_times(rng):
    data = pd.DataFrame(rng.normal(size=(80, 3)), columns=["y", "a", "b"])
    counted = data.assign(t=np.arange(1, 81))
    fit = bvs.BSTS("y ~ a", counted[:70], state=LEVEL, time="t").fit("gibbs", **QUICK)
    assert fit.forecast(data[70:72]).index.tolist() == [71, 72]
    with pytest.raises(ValueError, match="needs its times, as the column 't'"):
        fit.forecast(data[75:77])

    fit = bvs.BSTS("y ~ a + b", data[:70], state=LEVEL).fit("gibbs", **QUICK)
    assert fit.predict(data[:70].eval("a = a + 1")).index[0] == 0
    assert fit.forecast(data[:70] + 1).index[0] == 70
    with pytest.raises(ValueError, match="numbered like the fitted rows"):
        fit.predict(data[:70] + 1)


def test_a_file_with_no_times_is_numbered_from_zero(rng, tmp_path):
    data = pd.DataFrame(rng.normal(size=(30, 2)), columns=["y", "x"])
    data.to_csv(tmp_path / "plain.csv", index=False)
    table = read_dated(tmp_path / "plain.csv", FileOptions())
    pd.testing.assert_frame_equal(table, data)
    impact = bvs.causal_impact(table, "y", (0, 19), (20, 29), always=None, state=LEVEL, **QUICK)
    assert bvs.plot_inclusion(impact).axes
