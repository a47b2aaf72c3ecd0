"""The plots for a paper draw the numbers of their tables."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from support import fit, simulated

import bvs_pymc as bvs

plt.switch_backend("agg")


@pytest.fixture(scope="module")
def result():
    data = simulated(80, 3).assign(arm=["$a", "b$"] * 40, twin=lambda d: d["x0"])
    data.loc[7, "y"] = 9
    return fit(bvs.Linear("y ~ x0 + twin + x1 * arm + x2", data), "exact")


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_the_forest_has_each_fits_means(result):
    other = fit(result.pruned(), "exact")
    panel = bvs.plot_forest({"all": result, "pruned": other}, terms=["x1", "x2"]).axes[0]
    np.testing.assert_allclose(
        panel.lines[1].get_xdata(), result.coefficients["mean"][["x1", "x2"]]
    )
    np.testing.assert_allclose(
        panel.lines[2].get_xdata(), [other.coefficients["mean"]["x1"], np.nan]
    )
    [drawn] = bvs.plot_forest(result, terms="x1", standardize=True).axes[0].lines[1].get_xdata()
    assert drawn == pytest.approx(
        panel.lines[1].get_xdata()[0] * result.model.design.rows["x1"].std()
    )


def test_the_response_has_a_curve_for_each_level(result):
    curves = bvs.plot_response(result, "x1", by="arm").axes[0].lines
    np.testing.assert_allclose(
        curves[1].get_ydata(), result.response_along("x1", at={"arm": "b$"})["mean"]
    )
    assert len(bvs.plot_response(result, "arm", by="x1").axes[0].lines) == 3
    dots = bvs.plot_marginal_effects(result, ["x1", "arm"]).axes[0].lines[1]
    np.testing.assert_allclose(dots.get_xdata(), result.marginal_effects(["x1", "arm"])["mean"])


def test_the_sets_are_picked_out(result):
    [legend] = bvs.plot_credible_sets(result).legends
    assert sum("or 1 more" in text.get_text() for text in legend.texts) == 1


@pytest.mark.parametrize("predictor", [None, "x1", "arm"])
def test_the_residuals_label_the_outlier(result, predictor):
    [label] = bvs.plot_residuals(result, predictor).axes[0].texts
    assert (label.get_text(), label.xy[1]) == ("7", result.residuals()["residual"][7])


def test_a_yes_or_no_is_drawn_as_probabilities_and_odds_ratios():
    data = simulated(100, 2)
    answers = fit(bvs.GLM("y ~ .", data.assign(y=np.where(data["y"] > 0, "Yes", "No"))), "exact")
    assert bvs.plot_response(answers).axes[0].get_ylabel() == "Probability that y is Yes"
    panel = bvs.plot_forest(answers, terms="x0", ratios=True, standardize=True).axes[0]
    assert panel.get_xscale() == "log" and panel.get_xlabel().startswith("Odds ratio for one sd")
    expected = answers.ratios().loc["x0", "ratio"] ** data["x0"].std()
    np.testing.assert_allclose(panel.lines[1].get_xdata(), [expected])
    scaled = fit(bvs.GLM("y ~ x0", data.assign(y=data["y"] > 0, x0=100 * data["x0"])), "exact")
    narrow = bvs.plot_forest(scaled, ratios=True).axes[0]
    assert np.ptp(narrow.get_xticks()) < 0.1 and len(narrow.get_xticks()) > 3


def test_the_local_mean_does_not_follow_the_order_of_tied_rows():
    data = simulated(300, 2).assign(x0=lambda d: d["x0"] > 0)
    curves = [
        bvs.plot_residuals(fit(bvs.Linear("y ~ x0", rows), "exact")).axes[0].lines[1].get_ydata()
        for rows in (data, data.sort_values("y"))
    ]
    np.testing.assert_allclose(*curves, atol=0.02)
    assert np.abs(curves).max() < 0.1
