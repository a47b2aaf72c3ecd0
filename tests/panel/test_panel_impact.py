"""What `panel_impact` gives, and what it must not depend on."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import bvs_pymc as bvs


def is_treated(long):
    return long["date"] >= pd.to_datetime(long["city"].map({"a": "2022-05", "b": "2022-09"}))


def lifted(long, by=10):
    return long.assign(sales=long["sales"] + by * is_treated(long))


@pytest.fixture(scope="module")
def impact(make_long, analyse):
    return analyse(lifted(make_long()), spend={"a": 100, "b": 20})


def test_it_finds_a_lift_overall_by_unit_and_by_time(impact):
    assert impact.significant and impact.diagnostics.ok
    assert impact.by_unit().index.tolist() == ["a", "b"]
    assert impact.by_time_since_start().index.tolist() == list(range(8))
    for table in impact.summary().iloc[:1], impact.by_unit(), impact.by_time_since_start():
        assert list(table.columns) == list(impact.summary().columns)
        assert (abs(table["effect"] - 10) < table["effect_upper"] - table["effect_lower"]).all()
    assert impact.summary().loc["average", "effect_lower"] > 8


def test_the_tables_add_up(impact):
    total = impact.summary().loc["cumulative", "effect"]
    assert impact.units_by_time().tolist() == [2] * 4 + [1] * 4
    assert impact.by_unit()["effect"] @ [8, 4] == pytest.approx(total)
    assert impact.by_time_since_start()["effect"] @ impact.units_by_time() == pytest.approx(total)
    assert impact.series()["cumulative_effect"].iloc[-1] == pytest.approx(total)
    assert impact.series("b")["effect"]["2022-09":].sum() == pytest.approx(
        4 * impact.by_unit().loc["b", "effect"]
    )
    assert impact.returns().loc["return_on_spend", "estimate"] == pytest.approx(total / 120)


def test_no_treated_time_informs_any_counterfactual(impact, long, analyse):
    other = analyse(lifted(long, by=1000))
    predicted = ["predicted", "predicted_lower", "predicted_upper"]
    assert_frame_equal(other.by_unit()[predicted], impact.by_unit()[predicted])
    assert_series_equal(other.backtest, impact.backtest)


def test_the_form_of_the_input_and_the_workers_change_nothing(impact, long, analyse):
    long = lifted(long).assign(on=is_treated(long), date=long["date"].dt.strftime("%Y-%m-%d"))
    shuffled = long.sample(frac=1, random_state=0).set_index(["city", "date"])
    with ThreadPoolExecutor(2) as executor:
        other = analyse(shuffled, treated="on", executor=executor, cores=1)
    assert_frame_equal(other.by_time_since_start(before=3), impact.by_time_since_start(before=3))


def test_the_times_before_the_start_show_an_anticipation(impact, long, analyse):
    before = impact.by_time_since_start(before=3).loc[:-1]
    assert before.index.tolist() == [-3, -2, -1] and not impact.backtest["significant"]
    early = long["city"].eq("a") & (long["date"] >= "2021-12")
    drifting = analyse(long.assign(sales=long["sales"] + 8 * early), starts={"a": "2022-05"})
    assert drifting.by_time_since_start(before=2).loc[-2, "effect_lower"] > 0
    assert "anticipated" in drifting.report()


def test_the_report_tells_the_story(impact):
    report = impact.report()
    for words in (
        "reached 2 units, with starts from 2022-05-01 to 2022-09-01",
        "over the 12 observations",
        "The rise is statistically significant",
        "The spend was 120",
        "2 of the 2 units show a significant rise",
        "10 controls",
        "As a backtest",
    ):
        assert words in report


def test_it_is_saved_whole(impact, tmp_path):
    impact.save(tmp_path / "panel.nc")
    loaded = bvs.load(tmp_path / "panel.nc")
    assert repr(loaded) == repr(impact)
    for table in (
        lambda each: each.by_unit(0.8),
        lambda each: each.by_time_since_start(before=4),
        lambda each: each.series("b"),
        lambda each: each.series(),
        lambda each: each.inclusion,
        lambda each: each.diagnostics.terms,
    ):
        assert_frame_equal(table(loaded), table(impact))
    assert_series_equal(loaded.starts, impact.starts)
    draws = az.from_netcdf(tmp_path / "panel.nc")["posterior_predictive"]
    assert draws["counterfactual_by_unit"].shape == (1, 4000, 2)


def test_placebos_find_nothing_where_the_real_effect_stands_out(impact):
    options = {"random_seed": 1, "progressbar": False}
    earlier = bvs.placebo_in_time(impact, 3, **options)
    others = bvs.placebo_controls(impact, 4, **options)
    assert len(earlier.table) == 3 and earlier.table.index.max() < impact.starts.min()
    assert not {"a", "b"} & {unit for label in others.table.index for unit in label.split(", ")}
    for placebos in earlier, others:
        assert placebos.table["effect"].abs().max() < 3
        assert placebos.p_value == 1 / (len(placebos.table) + 1)


def test_an_unbalanced_panel_gives_nearly_the_same(impact, long, analyse):
    long, rng = lifted(long), np.random.default_rng(0)
    holes = (rng.random(len(long)) < 0.15) & ~long["city"].isin(["a", "b"])
    late = long["city"].isin(["b", "c"]) & (long["date"] < "2020-07")
    gone = long["city"].eq("d") & (long["date"] > "2021")
    cell = long["city"].eq("a") & long["date"].eq("2022-06-01")
    with pytest.warns(bvs.DataWarning) as caught:
        other = analyse(long[~(holes | late | gone | cell)])
    notes = " ".join(other.notes)
    assert len(caught) == 3 and "too many missing values: 'd'" in notes
    assert "leaves out 1 treated cells" in notes and "filled in" in notes
    assert other.units_by_time().tolist() == [2, 1, 2, 2, 1, 1, 1, 1]
    assert other.series("b").index[0] == pd.Timestamp("2020-07")
    np.testing.assert_allclose(other.by_unit()["effect"], impact.by_unit()["effect"], atol=1)


def test_a_control_on_other_dates_is_left_out(long, analyse):
    moved = long.assign(date=long["date"] + pd.to_timedelta(14 * long["city"].eq("c"), "D"))
    with pytest.warns(bvs.DataWarning, match="too many missing values: 'c'"):
        impact = analyse(moved)
    assert_frame_equal(impact.summary(), analyse(long[long["city"] != "c"]).summary())


def test_a_start_between_two_rows_fits_neither(long, analyse):
    with pytest.warns(bvs.DataWarning, match="between two times"):
        impact = analyse(lifted(long), starts={"a": "2022-05-15", "c": None})
    assert impact.starts.tolist() == [pd.Timestamp("2022-06")]
    assert np.isnan(impact.series("a").loc["2022-05-01", "actual"])


def test_a_column_of_spend_is_summed_over_the_treated_cells(long, analyse):
    impact = analyse(long.assign(cost=5.0 * long["city"].eq("a")), spend="cost")
    assert impact.spend == 40 and "Another 140 was spent" in impact.report()


@pytest.mark.slow
def test_small_counts_stay_counts(long, analyse):
    counts = np.random.default_rng(0).poisson(2, len(long))
    impact = analyse(long.assign(sales=counts))
    assert "modelled as counts" in impact.report()
    assert (impact.series("a")["predicted_lower"] >= 0).all()
    assert not (impact.idata["posterior_predictive"]["counterfactual_by_unit"] % 1).any()


def test_proposition_99_holds_the_published_estimate():
    data = pd.read_csv(Path(__file__).parents[2] / "benchmarks/data/prop99.csv")
    impact = bvs.panel_impact(
        data, "packs", "state", "year", treated="treated", random_seed=1, progressbar=False
    )
    row = impact.summary().loc["average"]
    assert row["effect_lower"] < -15.6 < row["effect_upper"] < 0


def with_total(long):
    return pd.concat([long, long.groupby("date")["sales"].sum().reset_index().assign(city="all")])


def flagged(long, change):
    on = is_treated(long).astype(float)
    return long.assign(on=on.mask(long["city"].eq("a") & long["date"].eq("2022-07-01"), change))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: pd.concat([d, d[5:7]]), {}, "more than one row for 'a' at 2020-06-01, and 2"),
        (None, {"starts": {"a": "2023-01"}}, "'a' starts at 2023-01, but the data run only"),
        (None, {"starts": {"a": "2019-12"}}, "'a' starts at 2019-12, but the data run only"),
        (None, {"starts": {"a": "2020-03"}}, "4 values before its start.*'a'"),
        (None, {"starts": {"a": "soon"}}, "The start of 'a' has 'soon'"),
        (None, {"starts": {"A": "2022"}}, "names 'A', which is not a unit.*mean 'a'"),
        (None, {"starts": ["a"]}, "each treated unit's first treated time"),
        (None, {"starts": {}}, "No unit is treated"),
        (None, {"starts": None}, "one of starts= and treated="),
        (None, {"starts": dict.fromkeys("abcdefghijkl", "2022")}, "no untreated unit"),
        (None, {"controls": ["b", "c"]}, "A treated unit cannot be a control: 'b'"),
        (None, {"spend": {"a": 1}}, "spend is missing for 'b'"),
        (None, {"spend": {"a": 1, "b": 1, "c": 1}}, "'c', which is not treated"),
        (None, {"method": "exact"}, "'method', which is not a known argument"),
        (lambda d: flagged(d, 0), {"treated": "on"}, "turns off again for 'a' at 2022-07-01"),
        (lambda d: flagged(d, 0.5), {"treated": "on"}, "0 or 1, but is not for 'a' at 2022-07-01"),
        (lambda d: flagged(d, np.nan), {"treated": "on"}, "is missing for 'a' at 2022-07-01"),
        (lambda d: d.assign(sales=d.sales.mask(d.index == 80, 0)), {"transform": "log"}, "'c' at"),
        (lambda d: d.assign(sales=d.sales.mask(d.index == 80, np.inf)), {}, "infinite for 'c'"),
        (lambda d: d.assign(city=d.city.mask(d.index == 80)), {}, "'city' is missing in row 80"),
        (lambda d: d.assign(sales=d.sales.mask(d.city == "b", 3)), {}, "not all equal.*'b'"),
        (lambda d: d[(d.city != "b") | (d.date < "2022-09")], {}, "from its start on.*'b'"),
        (lambda d: d.replace({"c": "Waco", "d": "waco "}), {}, "spelled in several ways"),
        (with_total, {}, "'all' is the sum of the other units"),
        (lambda d: d.rename(columns={"date": "day"}), {}, "time names 'date'"),
    ],
)
def test_refusals_name_the_cause(long, analyse, change, options, message):
    with pytest.raises(ValueError, match=message):
        analyse(change(long) if change else long, **options)


def test_limits_of_size(analyse):
    many = pd.DataFrame({"city": range(2001), "date": 1, "sales": 1.0})
    with pytest.raises(ValueError, match="limits are 2,000 units"):
        analyse(many)
    long = pd.DataFrame({"city": np.repeat(["a", "b"], 6000), "date": np.tile(range(6000), 2)})
    with pytest.raises(ValueError, match="5,900 treated cells pass the limit"):
        analyse(long.assign(sales=long.index % 7 + 0.5), starts={"a": 100})
