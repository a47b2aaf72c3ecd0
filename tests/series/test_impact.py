"""Causal impact: the answer on real and simulated data, and the inputs that break other tools."""

import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc.impact import effects

QUICK = {"random_seed": 1, "progressbar": False, "draws": 250}
LEVEL = [bvs.LocalLevel()]


def analyse(data, response="y", pre=None, post=None, **options):
    times = data.index.sort_values()
    pre, post = pre or (times[0], times[-21]), post or (times[-20], times[-1])
    return bvs.causal_impact(data, response, pre, post, **{"state": LEVEL, **QUICK, **options})


def average(impact):
    return impact.summary().loc["average"]


def width(impact):
    return average(impact)["effect_upper"] - average(impact)["effect_lower"]


@pytest.fixture
def data(simulate):
    table = simulate()
    table.loc[80:, "y"] += 10
    return table


def test_seatbelts_tells_the_story_that_r_does():
    # R's CausalImpact 1.4.1, with a 12-month season: 778.2 (741.7 to 815.3), and -26.6%.
    periods = ("1969-01", "1983-01"), ("1983-02", "1984-12")
    impact = bvs.causal_impact(bvs.load_data("seatbelts"), "front", *periods, **QUICK)
    assert average(impact)["actual"] == pytest.approx(570.96, abs=0.01)
    assert 741.7 < average(impact)["predicted"] < 815.3
    assert average(impact)["relative_effect"] == pytest.approx(-0.266, abs=0.02)
    assert "fall is statistically significant" in impact.report() and impact.diagnostics.ok


def test_seatbelts_under_rs_priors_gives_rs_numbers():
    impact = bvs.causal_impact(
        bvs.load_data("seatbelts"),
        "front",
        pre=(0, 168),
        post=(169, 191),
        state=[
            bvs.LocalLevel(bvs.InverseGammaSd(0.01, df=32), initial_sd=1),
            bvs.Seasonal(12, sd=bvs.InverseGammaSd(0.01, df=0.01)),
        ],
        slab=bvs.ShrunkGPrior(0.01, 0.5),
        inclusion=bvs.ExpectedSize(3),
        noise=bvs.InverseGammaNoise(0.8, 50),
        **{**QUICK, "draws": 1000},
    )
    found = average(impact)[["predicted", "predicted_lower", "predicted_upper"]]
    # The sd is 19, so the ends of R's interval, from 900 draws, have an error of about 2.
    np.testing.assert_allclose(found, [778.2, 741.7, 815.3], atol=6)


@pytest.mark.parametrize("method", ["gibbs", "exact"])
def test_a_known_effect(data, method):
    impact = analyse(data, method=method, draws=1000)
    table, series = impact.summary(), impact.series
    assert table.loc["average", "effect_lower"] < 10 < table.loc["average", "effect_upper"] < 12
    np.testing.assert_allclose(table.iloc[1, :7], 20 * table.iloc[0, :7])
    for end in ("", "_lower", "_upper"):
        assert series[f"cumulative_effect{end}"].iloc[-1] == pytest.approx(
            table[f"effect{end}"].iloc[1]
        )
    assert not series["cumulative_effect"][:80].any()
    draws = impact.idata.posterior_predictive["counterfactual"]
    np.testing.assert_allclose(draws.mean(("chain", "draw")), series["predicted"])
    # The noise has an sd of 1, so an interval that holds it is about 4 wide at least.
    assert (series["predicted_upper"] - series["predicted_lower"]).min() > 3.5


@pytest.mark.slow
def test_intervals_cover_at_their_rate(simulate):
    # The rate is exact only if the prior is right about the level, so its true sd is given. The
    # default allows for a level that wanders more, and then covers about 91% of these series.
    covered = 0
    for seed in range(100):
        data = simulate(rows=60, seed=seed)
        state = [bvs.LocalLevel(0.1 / data["y"][:40].std())]
        row = average(analyse(data, state=state, ci_prob=0.8, draws=100, random_seed=seed))
        covered += row["effect_lower"] < 0 < row["effect_upper"]
    assert abs(covered - 80) <= 3 * np.sqrt(100 * 0.8 * 0.2)


def test_a_gap_is_run_through_and_left_out(data):
    data["y"] += np.tile([9.0, 0, 0, -9], 25)
    data.loc[73:79, "y"] = 1e6
    impact = analyse(data, pre=(0, 72), post=(80, 98), state=[*LEVEL, bvs.Seasonal(4)])
    assert np.abs(impact.series["effect"][80:] - 10).max() < 4
    assert impact.series["effect"][73:80].isna().all()
    assert average(impact)["actual"] == pytest.approx(data["y"][80:99].mean())


INDEXES = {
    "no freq": lambda: pd.date_range("2021-01-01", periods=100).tolist(),
    "text": lambda: pd.date_range("2021-01-01", periods=100).strftime("%Y-%m-%d"),
    "business days": lambda: pd.bdate_range("2021-01-01", periods=100).tolist(),
    "month starts": lambda: pd.date_range("2011-01-01", periods=100, freq="MS").tolist(),
    "month ends": lambda: pd.date_range("2011-01-01", periods=100, freq="ME").tolist(),
    "clock change": lambda: pd.date_range("2021-02-01", periods=100, tz="Europe/Paris").tolist(),
    "hours": lambda: pd.date_range("2021-10-29", periods=100, freq="h", tz="Europe/Paris").tolist(),
    "periods": lambda: pd.period_range("2011-01", periods=100, freq="M"),
    "dates": lambda: pd.date_range("2021-01-01", periods=100).date,
}


@pytest.mark.parametrize("name", INDEXES)
def test_any_kind_of_dates_newest_first_and_saved(data, name, tmp_path):
    plain = analyse(data.assign(y=data["y"].mask(data.index == 9)), draws=50)
    impact = analyse(data.set_axis(INDEXES[name]()).iloc[data.index != 9][::-1], draws=50)
    np.testing.assert_allclose(impact.summary(), plain.summary())
    impact.save(tmp_path / "impact.nc")
    loaded = bvs.load(tmp_path / "impact.nc")
    pd.testing.assert_frame_equal(loaded.series, impact.series)
    assert loaded.report() == impact.report()
    assert loaded.idata.posterior_predictive.sizes["time"] == 99


def test_periods_by_row_label_or_by_month(data):
    dated = data.assign(date=pd.date_range("2011-01-01", periods=100, freq="ME"))
    by_month = analyse(dated, pre=("2011", "2017-08"), post=("2017-09", "2019-04"))
    pd.testing.assert_frame_equal(by_month.summary(), analyse(dated).summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pre": (0, 80)}, "must not overlap"),
        ({"pre": (50, 99), "post": (0, 20)}, "post must come second"),
        ({"post": (80, 100)}, "data run only from 0 to 99"),
        ({"pre": (-1, 79)}, "data run only from 0 to 99"),
        ({"pre": (79, 0)}, "backwards"),
        ({"pre": (0, 2)}, "pre needs 4 rows"),
        ({"pre": ("2020-01-01", 79)}, "needs a time such as"),
        ({"pre": 79}, "pair of times"),
        ({"response": "sales"}, "'sales', which is not a column"),
        ({"controls": ["x0", "y"]}, "cannot be a control"),
        ({"controls": ["x9"]}, "'x9', which is not a column"),
        ({"transform": "sqrt"}, "transform"),
        ({"ci_prob": 95}, "ci_prob"),
        ({"ci_prob": 0.9999}, "Raise draws"),
        ({"nseasons": 7}, "'nseasons'"),
    ],
)
def test_bad_arguments_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        analyse(data, **options).summary()


@pytest.mark.parametrize(
    ("column", "rows", "value", "options", "message"),
    [
        ("x1", 90, np.nan, {"missing": "raise"}, "'x1' is missing or infinite in row 90"),
        ("y", 90, np.inf, {}, "infinite in row 90"),
        ("y", 90, 0, {"transform": "log"}, "above 0.*row 90"),
        ("y", slice(80, None), np.nan, {}, "missing throughout post"),
        ("y", slice(0, 79), 3, {}, "constant"),
        ("x1", slice(0, 84), 0, {"always": ["x1"]}, "'x1' is forced in.*credited"),
    ],
)
def test_bad_data_are_refused(data, column, rows, value, options, message):
    data.loc[rows, column] = value
    with pytest.raises(ValueError, match=message):
        analyse(data, **options)


def test_missing_responses_afterwards_leave_both_sums(data):
    data.loc[[85, 99], "y"] = np.nan
    with pytest.warns(bvs.DataWarning, match="3 of the post-period's 20 times"):
        impact = analyse(data.drop(index=80), pre=(0, 79), post=(80, 99))
    total = impact.summary().loc["cumulative"]
    assert total["actual"] == pytest.approx(data["y"][81:].sum())
    assert total["effect_lower"] < 170 < total["effect_upper"] < 200
    assert "left out of both" in impact.report()


@pytest.mark.parametrize("late", [[0.0, 1e6], ["off", "on"]])
def test_a_control_that_moves_only_afterwards_is_left_out(data, late):
    with pytest.warns(bvs.DataWarning, match="'late'"):
        impact = analyse(data.assign(late=np.repeat(late, [85, 15])))
    assert impact.inclusion["late"] == 0 and "'late'" in impact.report()
    np.testing.assert_allclose(impact.summary(), analyse(data).summary())


def test_logs_are_undone_draw_by_draw(simulate):
    logs = (simulate(noise=3) - 100) / 10
    data = np.exp(logs).assign(x2=logs["x2"] - logs["x2"].mean())
    impact = analyse(data, transform="log", calibrate=False)
    plain = analyse(logs.assign(x2=data["x2"]), calibrate=False)
    np.testing.assert_allclose(impact.counterfactual, np.exp(plain.counterfactual), rtol=1e-6)
    assert average(impact)["predicted"] == pytest.approx(
        np.exp(plain.counterfactual[:, 80:]).mean()
    )
    assert "without a log: 'x2'" in impact.report()


def test_relative_effect_has_the_sign_of_the_effect(data):
    row = average(analyse(data.assign(y=data["y"] - 240)))
    assert row["predicted"] < 0 < row["relative_effect_lower"] < row["relative_effect"] < 0.12


def test_relative_effect_is_withheld_around_zero(data):
    impact = analyse(data.assign(y=data["y"] - data["y"][80:].mean() + 10))
    assert impact.summary().filter(like="relative").isna().all(axis=None)
    assert "cross zero" in impact.report() and impact.significant


@pytest.mark.parametrize("count", [200, 399, 1000, 4000])
@pytest.mark.parametrize("ci_prob", [0.8, 0.9, 0.95])
def test_interval_and_p_value_agree_at_every_shift(count, ci_prob):
    draws = np.arange(count, dtype=float)
    for shift in np.arange(-1, count // 5, 0.5):
        for sign in (1, -1):
            lower, upper = effects.interval(sign * (draws - shift), ci_prob)
            assert (effects.p_value(sign * (draws - shift)) < 1 - ci_prob) == (lower * upper > 0)
    assert effects.p_value(draws - count // 10) == pytest.approx(0.2, abs=0.021)


def test_one_verdict_where_the_interval_touches_zero(data):
    edge = average(analyse(data))["effect_lower"]
    for random_walk in (-1e-6, 1e-6):
        impact = analyse(data.assign(y=data["y"] - (data.index >= 80) * (edge - random_walk)))
        verdicts = (
            average(impact)["effect_lower"] > 0,
            average(impact)["relative_effect_lower"] > 0,
            impact.p_value < 0.05,
            "not statistically significant" not in impact.report(),
        )
        assert set(verdicts) == {random_walk > 0}


def test_several_treated_series_are_summed_and_are_no_controls(data):
    split = data.drop(columns="y").assign(a=data["y"] - data["x2"], b=data["x2"])
    impact = analyse(split, ["a", "b"], controls=["x1", "x0"])
    assert impact.inclusion.index.tolist() == ["x1", "x0"]
    assert average(impact)["actual"] == pytest.approx(data["y"][80:].mean())
    assert analyse(split, ["a", "b"]).inclusion.index.tolist() == ["x0", "x1", "x2"]


def test_odd_names_and_no_controls(data):
    renamed = data.set_axis([0, "a b", "$/é", 3], axis=1).convert_dtypes()
    np.testing.assert_allclose(analyse(renamed, 0).summary(), analyse(data).summary())
    alone = analyse(data, controls=[])
    assert "no controls" in alone.report() and width(alone) > width(analyse(data))


@pytest.fixture(scope="module")
def panel(simulate):
    return simulate(controls=10, seed=5)


def test_intervals_widen_when_the_controls_turn_rough(panel):
    rough = panel.copy()
    rough.iloc[80:, 2:] += np.random.default_rng(0).normal(0, 8, 9)
    impact, plain = analyse(rough), analyse(rough, calibrate=False)
    assert impact.widening > 1.5 and "widened by a factor" in impact.report()
    assert plain.widening == 1 and width(impact) > width(plain)
    assert average(impact)["effect"] == pytest.approx(
        average(plain)["effect"], abs=width(plain) / 20
    )


def test_calm_controls_or_one_wild_one_change_little(panel):
    assert 1 <= analyse(panel).widening < 1.2
    assert analyse(panel.assign(x9=panel["x9"] + 15 * (panel.index >= 80))).widening < 1.3
