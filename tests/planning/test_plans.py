"""`plan_experiment`, its result, its plot and its command."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc import cli
from bvs_pymc.planning.backtest import _analyse
from bvs_pymc.planning.margins import detectable, stated_margins
from bvs_pymc.planning.short_list import Plan

plt.switch_backend("agg")

QUICK = {"random_seed": 1, "progressbar": False, "cores": 1}
UNITS = ["$a$", "<b>", *"cdefgh"]
COSTS = dict(zip(UNITS, [9.0, 1, 2, 3, 1, 1, 1, 1], strict=True))


def wide(seed=0, rows=30, sds=(0.5, 0.5, 0.7, 1, 3, 3, 3, 3), units=UNITS):
    rng = np.random.default_rng(seed)
    shared = 2 * rng.normal(size=(rows, 1)).cumsum(axis=0)
    values = 100 + shared + np.array(sds) * rng.normal(size=(rows, len(sds)))
    return pd.DataFrame(values.round(3), range(1970, 1970 + rows), units)


def long(table):
    return table.rename_axis(index="year", columns="city").stack().rename("y").reset_index()


def plan(table, length=9, size=2, **options):
    return bvs.plan_experiment(long(table), "y", "city", "year", length, size, **QUICK | options)


LIMITS = {"include": "c", "exclude": ["<b>"], "costs": COSTS, "budget": 50, "top": 2}


@pytest.fixture(scope="module")
def plans():
    with pytest.warns(bvs.DataWarning, match="within the budget for size 3 at length 15"):
        return plan(wide(), [10, 15], [2, 3], **LIMITS)


def test_the_plans_keep_to_their_limits_and_run_from_the_best(plans):
    table = plans.table
    assert table["detectable_effect"].is_monotonic_increasing
    assert list(table.index) == list(range(1, 7)) and plans.candidates == 7
    assert all("c" in units and "<b>" not in units for units in table["units"])
    assert table.loc[1, "units"] == ("c", "d")  # The quietest, "$a$", costs too much.
    for units, length, cost in table[["units", "length", "cost"]].itertuples(index=False):
        assert cost == length * sum(COSTS[unit] for unit in units) <= 50
    total = wide().loc[1985:, ["c", "d"]].mean().sum() * table.loc[1, "length"]
    effect = table.loc[1, "detectable_effect"]
    assert table.loc[1, "cumulative_effect"] == pytest.approx(effect * total)
    assert plans.chosen_on == (1970, 1984) and plans.judged_on == (1985, 1999)
    assert plans.backtests.index.get_level_values("start").min() == 1985


def test_the_curve_passes_through_the_stated_figure(plans):
    curves = plans.power_curve(plans.table["detectable_effect"])
    np.testing.assert_allclose(np.diag(curves), 0.8)
    whole = plans.power_curve()[1]
    assert whole.is_monotonic_increasing and whole.iloc[0] < 0.15 and whole.iloc[-1] > 0.95
    with pytest.raises(ValueError, match="effects must be finite numbers"):
        plans.power_curve(["5%"])


def test_the_report_the_page_and_the_plot(plans):
    effect = plans.table.loc[1, "detectable_effect"]
    assert "treats c and d" in plans.report() and f"{100 * effect:.3g}%" in repr(plans)
    assert repr(pickle.loads(pickle.dumps(plans))) == repr(plans)
    assert "<table" in plans._repr_html_()
    figure = bvs.plot_power(plans, ranks=1)
    np.testing.assert_allclose(figure.axes[0].lines[-1].get_xydata(), [[effect, 0.8]])
    assert len(bvs.plot_power(plans).legends[0].texts) == 3
    plt.close("all")
    with pytest.raises(ValueError, match="ranks must be"):
        bvs.plot_power(plans, ranks=[0])


def test_the_later_history_sets_the_figure_and_not_the_choice():
    table = wide()
    calm = plan(table, 10, top=1, transform="log").table.loc[1]
    table.loc[1990:, "$a$"] *= 1.2
    rough = plan(table, 10, top=1, transform="log").table.loc[1]
    assert calm["units"] == rough["units"] == ("$a$", "<b>")
    assert rough["detectable_effect"] > 3 * calm["detectable_effect"]
    assert rough["false_alarms"] == 1


def test_luck_in_the_backtests_earns_a_set_nothing():
    halves = np.array([3.0, 2.2, 0.5])
    columns = {"predicted_lower": 100 - halves, "predicted_upper": 100 + halves}
    tests = pd.DataFrame({"predicted": 100.0, "effect": halves / 4, "score": 0.5, **columns})
    short_list = [Plan((k,), 5, score, 0) for k, score in enumerate([1.0, 1.1, 1.2])]
    stated = stated_margins(short_list, tests.rename_axis("rank"), 0.5, relative=True)
    assert detectable(stated, 0.5).to_dict() == pytest.approx({1: 0.022, 2: 0.024, 0: 0.03})
    assert list(stated.index) == [1, 2, 0]


def test_a_backtest_has_the_interval_of_the_real_analysis():
    table, rng = wide(sds=np.ones(30), units=range(30)), np.random.default_rng(0)
    found = _analyse(table, 24, {0: (1, 2), 1: (2, 5)}, {}, rng, lambda share: None)[1]
    starts = {2: 1994, 5: 1994}
    real = bvs.panel_impact(long(table), "y", "city", "year", starts=starts, **QUICK).summary()
    lower, upper = real.loc["average", ["predicted_lower", "predicted_upper"]]
    ends = found["predicted_lower"], found["predicted_upper"]
    np.testing.assert_allclose(ends, [lower, upper], atol=0.12 * (upper - lower))


def test_an_unbalanced_history_and_an_executor():
    table = wide(units=range(8))
    table.iloc[-11:, 0] = table.iloc[:12, 1] = table.iloc[[3, 25], 2] = np.nan
    table[7] = 5.0
    with pytest.warns(bvs.DataWarning) as caught, ThreadPoolExecutor(2) as executor:
        alone, pooled = (plan(table, 10, top=1, executor=each) for each in (None, executor))
    assert alone.table.loc[1, "units"] == (2, 3)
    assert sorted(alone.notes) == sorted({str(warning.message) for warning in caught})
    assert sorted(alone.notes) == [
        "Passed over, for being constant in the earlier history: 7.",
        "Passed over, for having no recent values: 0.",
        "Passed over, for having too many missing values: 1.",
    ]
    pd.testing.assert_frame_equal(alone.table, pooled.table)


def test_a_response_of_both_signs_has_no_relative_effect():
    table = wide()
    with pytest.warns(bvs.DataWarning, match="both signs"):
        plans = plan(table - table.mean(), 10, 1, top=1)
    assert plans.table["detectable_effect"].isna().all() and "on average" in plans.report()
    assert plans.table.loc[1, "cumulative_effect"] == pytest.approx(10 * plans.detectable[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 23}, "has 30 times, and a length of 23 needs 31"),
        ({"length": 2.5}, "length must be a whole number"),
        ({"size": []}, "size must be a whole number"),
        ({"size": 8}, "at most 7 units"),
        ({"exclude": UNITS[1:]}, "at most 1 unit"),
        ({"include": "cc"}, "include names 'cc'.*Did you mean 'c'"),
        ({"include": ["c"], "exclude": ["c"]}, "'c' must be treated"),
        ({"include": list("cde")}, "include names 3 units, but size is 2"),
        ({"budget": 5}, "A budget needs costs"),
        ({"costs": 1, "budget": 5}, "cheapest plan costs 18"),
        ({"costs": COSTS | {"d": -1}}, "0 or more for 'd'"),
        ({"costs": {"c": 1}}, "0 or more for '.a.'"),
        ({"costs": [1, 2]}, "costs must be"),
        ({"costs": "price"}, "costs names 'price'"),
        ({"power": 80}, "power must be"),
        ({"transform": "sqrt"}, "transform must be"),
        ({"lenght": 3}, "names 'lenght'"),
        ({"top": 2000}, "the limit is 5,000"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        plan(wide(), **options)


def test_bad_data_are_refused_by_name():
    table = wide()
    with pytest.raises(ValueError, match="'all' is the sum of the other units"):
        plan(table.assign(all=table.sum(axis=1)))
    with pytest.raises(ValueError, match="history of 'c' has 10 times"):
        plan(table.assign(c=table["c"].iloc[20:]), include="c")
    with pytest.raises(ValueError, match="include names 'c', which cannot be judged"):
        plan(table.assign(c=table["c"].iloc[:20]), include="c")
    with pytest.raises(ValueError, match="above 0"):
        plan(table.assign(c=0.0), transform="log")


def test_the_command_equals_the_library_on_a_file_as_people_save_it(tmp_path, capsys):
    expected = plan(wide(), 10, **LIMITS | {"include": "$a$", "budget": 110})
    table = long(wide()).assign(cost=lambda rows: rows["city"].map(COSTS))
    saving = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False, **saving)
    command = [
        "plan",
        str(tmp_path / "long.csv"),
        "--unit",
        "city",
        "--length",
        "10",
        "--size",
        "2",
    ]
    flags = "--include $a$ --exclude <b> --costs cost --budget 110 --top 2 --seed 1 --quiet --json"
    assert cli.run([*command, *flags.split(), "--out", str(tmp_path / "report")]) == 0
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["tables"]["plans"]).set_index("rank")
    found["units"] = found["units"].map(tuple)
    pd.testing.assert_frame_equal(found, expected.table, check_index_type=False)
    assert {"report.html", "plans.csv", "power.png"} <= {
        path.name for path in (tmp_path / "report").iterdir()
    }
    assert cli.run([*command, "--response", "y", "--include", "Oz"]) == 2
    assert "--include names 'Oz'" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")
def test_the_best_of_many_equal_units_has_its_stated_power():
    """Every unit is alike, so all that the search can find is luck."""
    found = []
    for seed in range(20):
        table = wide(seed, 28, np.ones(40), range(40))
        best = plan(table.iloc[:24], 4, top=3).table.loc[1]
        starts = dict.fromkeys(best["units"], 1994)
        impact = bvs.panel_impact(long(table), "y", "city", "year", starts=starts, **QUICK)
        row = impact.summary().loc["average"]
        # The truth is known here, so the power need not be estimated by counting.
        truth = table.iloc[24:].drop(columns=list(starts)).mean(axis=None)
        outcomes = truth + np.random.default_rng(seed).normal(0, 8**-0.5, 2000)
        change = outcomes * best["detectable_effect"]
        # A forecast's own error helps to find a rise as much as it hides a fall, so both count.
        found.append(np.mean(outcomes + change > row["predicted_upper"]))
        found.append(np.mean(outcomes - change < row["predicted_lower"]))
    assert 0.75 < np.mean(found) < 0.95
