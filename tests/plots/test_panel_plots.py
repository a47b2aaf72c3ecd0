"""A panel's plots draw the numbers of its tables."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs

plt.switch_backend("agg")

STARTS = {"$large$": 2016, "b": 2012, "c": 2014}

pytestmark = pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    logs = 0.03 * rng.normal(size=(30, 1)).cumsum(axis=0) + 0.01 * rng.normal(size=(30, 8))
    wide = pd.DataFrame(100 * np.exp(logs), range(1990, 2020), [*STARTS, *"defgh"])
    wide["$large$"] *= 10
    for (unit, start), lift in zip(STARTS.items(), (1.2, 1.0, 1.4), strict=True):
        wide.loc[start:, unit] *= lift
    long = wide.stack().rename_axis(["year", "state"]).rename("y").reset_index()
    options = {"draws": 100, "chains": 2, "random_seed": 1, "progressbar": False, "cores": 1}
    return bvs.panel_impact(long, "y", "state", "year", starts=STARTS, transform="log", **options)


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def line(axes, label):
    [found] = [each for each in axes.lines if each.get_label().startswith(label)]
    return pd.Series(np.asarray(found.get_ydata()), found.get_xdata())


def starts_in(axes):
    return sorted(each.get_xdata()[0] + 0.5 for each in axes.lines if each.get_linestyle() == "--")


def test_each_unit_has_its_series_and_its_start(panel):
    cells = bvs.plot_units(panel, before=3).axes
    assert [cell.get_title("left") for cell in cells] == ["b", "c", r"\$large\$"]
    for cell, unit in zip(cells, ["b", "c", "$large$"], strict=True):
        table = panel.series(unit).loc[2009:]
        np.testing.assert_allclose(line(cell, "actual"), table["actual"])
        np.testing.assert_allclose(line(cell, "counterfactual"), table["predicted"])
        assert starts_in(cell) == [STARTS[unit]]


def test_too_many_units_are_cut_to_the_clearest(panel):
    figure = bvs.plot_units(panel, count=2)
    assert "b" not in [cell.get_title("left") for cell in figure.axes]
    assert "2 of 3 units" in figure.get_suptitle()


def test_effects_by_unit_run_from_the_largest_down(panel):
    [axes] = bvs.plot_unit_effects(panel).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["all units", "c", r"\$large\$", "b"]
    effects = panel.by_unit()["relative_effect"][["c", "$large$", "b"]]
    overall = panel.summary().loc["average", "relative_effect"]
    np.testing.assert_allclose(axes.collections[1].get_offsets()[:, 0], [overall, *effects])


@pytest.mark.parametrize(("relative", "column"), [(None, "relative_effect"), (False, "effect")])
def test_the_event_study_is_relative_if_a_large_unit_drops_out(panel, relative, column):
    axes, foot = bvs.plot_event_study(panel, before=2, relative=relative).axes
    drawn = pd.concat([line(axes, "before"), line(axes, "treated")])
    assert drawn.to_dict() == panel.by_time_since_start(before=2)[column].to_dict()
    assert [bar.get_height() for bar in foot.patches] == [3] * 6 + [2, 2, 1, 1]


def test_the_impact_is_of_the_total_or_of_one_unit(panel):
    top, _, bottom = bvs.plot_impact(panel).axes
    total = panel.summary().loc["cumulative", "effect"]
    assert line(bottom, "counterfactual").iloc[-1] == pytest.approx(total)
    assert starts_in(top) == [2012, 2014, 2016]
    top = bvs.plot_impact(panel, "c").axes[0]
    np.testing.assert_allclose(line(top, "actual"), panel.series("c")["actual"])
    assert starts_in(top) == [2014]


def test_placebos_stand_below_the_real_effect(panel):
    placebos = bvs.placebo_controls(panel, count=2, random_seed=1, progressbar=False, cores=1)
    [axes] = bvs.plot_placebos(placebos).axes
    assert [label.get_text() for label in axes.get_yticklabels()][1:] == [*placebos.table.index]
    with pytest.raises(ValueError, match="placebo_in_time"):
        bvs.plot_placebos(panel)


def test_wrong_arguments_are_named(panel):
    with pytest.raises(ValueError, match="'d', which is not a treated unit"):
        bvs.plot_units(panel, units="d")
    for plot in (bvs.plot_units, bvs.plot_unit_effects, bvs.plot_event_study, bvs.plot_impact):
        with pytest.raises(ValueError, match="panel_impact"):
            plot(panel.by_unit())
