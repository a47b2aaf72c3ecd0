"""The return on spend, and the cost of one extra unit."""

import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc.impact.spend import describe_returns, returns

QUICK = {"random_seed": 1, "progressbar": False, "draws": 100, "chains": 2}
WEEKS = pd.date_range("2021-01-04", periods=100, freq="7D", name="date")
PRE, POST = (WEEKS[0], WEEKS[79]), (WEEKS[80], WEEKS[99])
COST = pd.Series(np.r_[np.zeros(80), np.arange(1.0, 21)], WEEKS, name="cost")

pytestmark = pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")


def analyse(data, pre=PRE, **options):
    return bvs.causal_impact(data, "y", pre, POST, state=[bvs.LocalLevel()], **QUICK, **options)


def summary(effect, lower, upper):
    row = {"effect": effect, "effect_lower": lower, "effect_upper": upper}
    return pd.DataFrame(row, index=["cumulative"])


@pytest.fixture(scope="module")
def data(simulate):
    table = simulate().set_axis(WEEKS)
    table.loc[POST[0] :, "y"] += 10
    return table


@pytest.fixture(scope="module")
def impact(data):
    return analyse(data, spend=210)


def test_ratios_are_those_of_the_draws(impact, data, tmp_path):
    effects = data["y"].iloc[80:].sum() - impact.forecasts.sum(axis=1)
    table = impact.returns(ci_prob=0.8)
    for name, draws in {"return_on_spend": effects / 210, "cost_per_unit": 210 / effects}.items():
        np.testing.assert_allclose(table.loc[name], np.quantile(draws, [0.5, 0.1, 0.9]), rtol=0.02)
    assert "The spend was 210." in impact.report() and "cost_per_unit" in repr(impact)
    impact.save(tmp_path / "impact.nc")
    pd.testing.assert_frame_equal(bvs.load(tmp_path / "impact.nc").returns(), impact.returns())


def test_a_cost_is_withheld_if_the_effect_may_be_zero():
    table = returns(summary(20.0, 0.0, 40.0), 10)
    assert table.loc["return_on_spend"].tolist() == [2, 0, 4]
    assert table.loc["cost_per_unit"].isna().all()
    assert "withheld: the effect may be zero" in describe_returns(summary(2, -1, 5), 10, "y", 0.95)


def test_a_fall_has_a_cost_for_each_unit_fewer():
    fall = summary(-20.0, -40.0, -10.0)
    assert returns(fall, 100).loc["cost_per_unit"].tolist() == [-5, -10, -2.5]
    assert "of y cost 5.0 (95% interval 2.5 to 10.0)" in describe_returns(fall, 100, "y", 0.95)


def test_every_form_of_spend_gives_one_result(impact, data):
    whole = data.assign(cost=COST)
    numbered = whole.reset_index()
    for table, spend in [
        (whole, "cost"),
        (whole, whole["cost"]),
        (whole, COST[80:]),
        (whole.tz_localize("Europe/Oslo"), COST),
        (numbered, numbered["cost"][80:]),
        (numbered, numbered["cost"]),
        (data.reset_index(), numbered["cost"]),
        (data.assign(tv=COST / 4, web=3 * COST / 4), ["tv", "web"]),
        (data, COST[:79:-1].rename(index=lambda week: f"{week:%Y-%m-%d}")),
    ]:
        found = analyse(table, spend=spend)
        assert list(found.inclusion.index) == list(impact.inclusion.index)
        pd.testing.assert_frame_equal(found.returns(), impact.returns())


def test_only_the_counted_times_are_summed(data):
    table = data.assign(cost=COST + 1, y=data["y"].mask(np.arange(100) == 99))
    with pytest.warns(bvs.DataWarning, match="missing at 1"):
        found = analyse(table, pre=(WEEKS[0], WEEKS[69]), spend="cost")
    assert found.spend == 190 + 19 and "Another 101 was spent" in found.report()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"spend": total}, "above 0") for total in (0, -5, np.nan, np.inf, True)],
        ({"spend": "costs"}, "Did you mean 'cost'"),
        ({"spend": "y"}, "cannot be in response"),
        ({"spend": "cost", "controls": ["x0", "cost"]}, "cannot be in controls"),
        ({"spend": "cost", "always": "cost"}, "cannot be in always"),
        ({"spend": {"y": 3}}, "not a dict"),
        ({"spend": pd.Series({"y": 3})}, "spend must be indexed by time"),
        ({"spend": COST[:-1]}, "missing for '2022-11-28'"),
        ({"spend": -COST}, "negative for '2022-07-18'"),
        ({"spend": 0 * COST}, "0 at every time"),
        ({"spend": COST.astype(object).replace(3.0, "n.a.")}, "'n.a.' in row 2022-08-01"),
        ({"spend": COST.resample("D").ffill()}, "other times than the data, around 2022-07"),
        ({"spend": pd.concat([COST, COST])}, "more than one amount"),
    ],
)
def test_a_bad_spend_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        analyse(data.assign(cost=COST), **options)


def test_returns_need_a_spend():
    with pytest.raises(ValueError, match="spend="):
        returns(summary(2, 1, 3), None)
