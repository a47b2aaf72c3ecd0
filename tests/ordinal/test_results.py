"""Probabilities and effects, each against its definition, and saving and plotting them."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from ordinal.cases import exact, survey, with_groups
from scipy.special import ndtr
from support import fit

import bvs_pymc as bvs

DATA = with_groups()
plt.switch_backend("agg")


@pytest.fixture(scope="module")
def result():
    return fit(bvs.OrderedProbit("y ~ x0 + x1 * group", DATA), "gibbs", draws=250)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def by_hand(result, rows):
    """(row, level, draw), from the draws in the data's units."""
    eta = result.model.design.encoder(rows) @ result.draws("beta").T
    below = ndtr(result.draws("cutpoints").T - eta[:, None])
    return np.diff(below, axis=1, prepend=0, append=1)


def assert_summarises(table, draws, share=0.95, within=1e-10):
    ends = np.quantile(draws, [(1 - share) / 2, (1 + share) / 2], axis=-1)
    expected = np.stack([draws.mean(-1), draws.std(-1, ddof=1), *ends], axis=-1).reshape(-1, 4)
    np.testing.assert_allclose(table, expected, atol=within)


def test_probabilities_equal_their_definition(result):
    new = DATA.head(7).set_axis(list("abcdefg"))
    chances = result.predict(new)
    np.testing.assert_allclose(chances, by_hand(result, new).mean(axis=2), atol=1e-12)
    assert chances.index.equals(new.index)
    assert_summarises(result.level_probabilities(new, 0.8), by_hand(result, new), 0.8)
    assert result.predict(new.head(0)).shape == (0, 4)


def test_tiny_probabilities_keep_their_digits_in_both_tails(result):
    # The draw with the weakest slope decides these means, so the rows must be far out for all.
    rows = DATA.head(2).assign(x0=[-40, 40])
    far = result.predict(rows).to_numpy()
    eta = result.model.design.encoder(rows) @ result.draws("beta").T
    above = ndtr(eta[0] - result.draws("cutpoints").T).mean(axis=1)
    np.testing.assert_allclose(far[0, 1:], -np.diff(above, append=0), rtol=1e-6)
    np.testing.assert_allclose(far[1, :3], by_hand(result, rows)[1, :3].mean(axis=1), rtol=1e-6)
    assert 0 < far[0, 3] < far[0, 2] < far[0, 1] < 1e-15
    assert 0 < far[1, 0] < far[1, 1] < far[1, 2] < 1e-15


@pytest.mark.parametrize("name", ["x0", "x1"])
def test_marginal_effects_are_derivatives_through_interactions(result, name):
    up, down = (by_hand(result, DATA.assign(**{name: DATA[name] + h})) for h in (1e-5, -1e-5))
    table = result.marginal_effects().loc[[name]]
    assert_summarises(table, (up - down).mean(axis=0) / 2e-5, within=1e-7)


def test_a_factors_effects_are_first_differences(result):
    change = by_hand(result, DATA.assign(group="c")) - by_hand(result, DATA.assign(group="a"))
    assert_summarises(result.marginal_effects("group").iloc[4:], change.mean(axis=0))
    assert_summarises(result.first_differences("group", "a", "c"), change.mean(axis=0))
    assert_summarises(result.first_differences("group", "a", "c", over=DATA.head(1)), change[0])


def test_each_kind_of_predictor_gets_its_kind_of_change():
    data = survey(coefficients=(1, 0.5, 0.5, 0.5, 0.5))
    data = data.assign(x1=np.exp(4 * data["x1"]), x2=data["x2"] > 0, x3=data["x3"].round())
    data["x4"] = data["x4"].clip(-1, 1).round().astype(int)
    formula = "y ~ bs(x0, df=4) + log(x1) + x2 + I(x3 > 0) + C(x4)"
    result = exact(data, formula, inclusion=bvs.Bernoulli(1.0))
    table = result.marginal_effects()
    changes = table.index.droplevel("level").unique().tolist()
    steps = f"{data['x3'].min()} → {data['x3'].max()}"
    assert changes == [
        ("x0", "per unit"),
        ("x1", "per unit"),
        ("x2", "False → True"),
        ("x3", steps),
        ("x4", "-1 → 0"),
        ("x4", "-1 → 1"),
    ]
    up, down = (by_hand(result, data.assign(x1=data["x1"] * (1 + h))) for h in (1e-6, -1e-6))
    slope = ((up - down).mean(axis=2) / (2e-6 * data[["x1"]].to_numpy())).mean(axis=0)
    np.testing.assert_allclose(table.loc[["x1"], "mean"], slope, rtol=1e-5)


def test_a_curve_over_many_rows_is_that_over_all_of_them(result):
    rows = with_groups(5000)
    curve = result.probabilities_along("x0", [1.0], over=rows)
    assert_summarises(curve, by_hand(result, rows.assign(x0=1.0)).mean(axis=0), within=0.002)


def test_unknown_predictors_are_refused(result):
    for call in (result.marginal_effects, result.probabilities_along):
        with pytest.raises(ValueError, match="'x9'"):
            call("x9")


def test_replicated_counts_expose_a_missing_curve():
    data = survey(600, (0.0, 0.0))
    data["y"] = np.searchsorted([0.3, 1.5], data["x0"] ** 2 + data["x1"] / 2)
    for formula, fits in (("y ~ x0", False), ("y ~ I(x0**2)", True)):
        table = exact(data, formula).level_counts(0.999, by="x0")
        assert table["observed"].sum() == table["mean"].sum().round() == 600
        assert table["observed"].between(table["lower"], table["upper"]).all() == fits


def test_the_pruned_model_is_ready_to_fit():
    whole = exact(survey(), slab=bvs.NormalSlab({"x0": 2.0, "x3": 0.5}), cutpoint_sd=2)
    pruned = fit(whole.pruned(0.99), "exact")
    assert pruned.inclusion.to_dict() == {"x0": 1}
    assert pruned.record.settings["cutpoints"] == whole.record.settings["cutpoints"]
    assert whole.predict(using="best").shape == (200, 4)


def test_sensitivity_runs_over_slabs():
    model = bvs.OrderedProbit("y ~ .", survey())
    table = bvs.sensitivity(model, slab=[bvs.NormalSlab(0.3), bvs.NormalSlab(10.0)])
    assert table.loc["x3"].iloc[0] > 5 * table.loc["x3"].iloc[1]


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.parametrize("scale", ["words", "intervals"])
def test_a_loaded_fit_reports_as_before(tmp_path, method, scale):
    data, levels = DATA.rename(columns={"x0": "coût/$ x"}), ["bad", "so-so", "good", "é/$", "none"]
    if scale == "words":
        data["y"] = np.array(levels)[data["y"]]
    else:
        data["y"], levels = pd.cut(data["y"], [-1, 0, 2, 3]), None
    saved = fit(bvs.OrderedProbit("y ~ .", data, levels, cutpoint_sd=2), method, draws=200)
    saved.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(saved)
    pd.testing.assert_frame_equal(loaded.predict(data), saved.predict(data))
    pd.testing.assert_frame_equal(loaded.marginal_effects(), saved.marginal_effects())
    bvs.plot_levels(loaded).canvas.draw()


@pytest.mark.parametrize(
    "name", ["inclusion", "coefficients", "top_models", "model_image", "model_size", "trace"]
)
def test_the_shared_plots_draw(result, name):
    figure = getattr(bvs, f"plot_{name}")(result)
    figure.canvas.draw()
    assert figure.axes[0].has_data()


def test_the_ordinal_plots_show_their_tables(result):
    lines = bvs.plot_levels(result, "x0").axes[0].lines
    curves = result.probabilities_along("x0")["mean"].unstack()
    np.testing.assert_allclose([line.get_ydata() for line in lines], curves.T)
    np.testing.assert_allclose(curves.sum(axis="columns"), 1)
    ticks = bvs.plot_levels(result, "group").axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["a", "b", "c"]
    bars = bvs.plot_level_counts(result).axes[0].patches
    assert [bar.get_height() for bar in bars] == np.bincount(DATA["y"]).tolist()
    assert len(bvs.plot_level_counts(result, by="group").axes) == 3
    bars = bvs.plot_marginal_effects(result, "x0").axes[0].patches
    effects = 100 * result.marginal_effects("x0")["mean"]
    np.testing.assert_allclose([bar.get_height() for bar in bars], effects)
    with pytest.raises(ValueError, match="OrderedProbit"):
        bvs.plot_levels(bvs.Linear("y ~ x0", DATA).fit("exact"))
