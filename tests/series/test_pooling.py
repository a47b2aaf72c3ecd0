"""Learning from the controls: the algebra, what it buys, and when it must give way."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_agrees

import bvs_pymc as bvs
from bvs_pymc.impact.pooling.estimate import PooledModel
from bvs_pymc.impact.pooling.likelihood import Regression, misfits
from bvs_pymc.impact.pooling.peers import align
from bvs_pymc.impact.pooling.priors import shared_regression
from bvs_pymc.impact.pooling.volatility import Volatility

QUICK = {"random_seed": 1, "progressbar": False, "draws": 200}


def panel(seed=0, controls=12, rows=80, own=0.0):
    """Series that share a random walk. The response may have a walk of its `own` as well."""
    rng = np.random.default_rng(seed)
    values = 100 + rng.normal(size=(rows, 1)).cumsum(0) + rng.normal(size=(rows, controls + 1))
    values[:, 0] += rng.normal(0, own, rows).cumsum()
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(controls))])


def analyse(data, later=20, **options):
    periods = (0, len(data) - later - 1), (len(data) - later, len(data) - 1)
    return bvs.causal_impact(data, "y", *periods, **{**QUICK, **options})


def width(impact):
    row = impact.summary().loc["average"]
    return row["effect_upper"] - row["effect_lower"]


def given_the_others(controls, spreads, prior, j):
    """The mean and the regression's covariance for one control, as the model is written."""
    others, roots = np.delete(controls, j, axis=1), 1 / np.delete(spreads, j)
    mean = others @ roots / (roots @ roots) / spreads[j]
    contrasts = np.eye(len(roots)) - np.outer(roots, roots) / (roots @ roots)
    covariance = prior.ridge_sd**2 * others @ contrasts @ others.T
    return prior.loading * mean, covariance + prior.loading_sd**2 * np.outer(mean, mean)


def test_leaving_out_each_control_equals_the_plain_formula():
    rng, prior = np.random.default_rng(0), Regression(0.8, 0.2, 0.3)
    white, spreads = rng.normal(size=(15, 6)) + rng.normal(size=(15, 1)), rng.uniform(0.5, 2, 6)
    forms, determinants = misfits(white.T @ white, spreads, prior)
    for j in range(6):
        mean, covariance = given_the_others(white, spreads, prior, j)
        density = stats.multivariate_normal(mean, np.eye(15) + covariance).logpdf(white[:, j])
        assert -(forms[j] + determinants[j] + 15 * np.log(2 * np.pi)) / 2 == pytest.approx(density)


def test_the_sum_and_the_rest_have_volatilities_of_their_own():
    rng, counted = np.random.default_rng(0), np.arange(6) >= 2
    draws = 3 + rng.normal(size=(4000, 6))
    scaled = Volatility(0.5, 2.0, degrees=1e12).applied(draws, counted, rng)
    np.testing.assert_allclose(scaled.mean(axis=0), draws.mean(axis=0), rtol=1e-6)
    assert (scaled @ counted).std() == pytest.approx(0.5 * (draws @ counted).std(), rel=1e-5)
    assert np.diff(scaled[:, 2:]).std() == pytest.approx(2 * np.diff(draws[:, 2:]).std(), rel=0.01)


@pytest.mark.slow
def test_the_controls_scores_are_those_of_a_dense_forecast():
    data, before = panel(controls=5, rows=30).to_numpy(), np.arange(30) < 22
    peers, counted = align(data[:22, 0], data[:, 1:], before, logs=True), np.arange(30) >= 24
    model = PooledModel(peers, np.arange(30), [])
    inverse, controls = model.whiten(np.eye(30)), peers.values / peers.spreads
    scores = model.forecast_scores(model.error_mix(counted[22:]))[0] * model.scales(slice(22))
    for j in range(5):
        mean, covariance = given_the_others(controls, peers.spreads, model.regression, j)
        covariance += np.linalg.inv(inverse.T @ inverse)
        weights = 1.0 * counted
        weights[:22] = -np.linalg.solve(covariance[:22, :22], covariance[:22, counted].sum(axis=1))
        error = weights @ (controls[:, j] - mean) / np.sqrt(weights @ covariance @ weights)
        assert scores[j] == pytest.approx(abs(error), abs=1e-3)


@pytest.mark.slow
def test_a_panel_gives_nearly_the_narrowest_interval_there_is():
    # One panel's own scale and volatility move its width by about a sixth.
    *_, impact = impacts = [analyse(panel(seed)) for seed in range(8)]
    # Knowing the model, the error is that of two means of y less the mean of 12 controls.
    limit = 2 * 1.96 * np.sqrt((1 + 1 / 12) * (1 / 60 + 1 / 20))
    assert 0.85 * limit < np.mean([width(each) for each in impacts]) < 1.5 * limit
    assert impact.inclusion.index.tolist() == [f"x{j}" for j in range(12)]
    assert "12 controls move together" in impact.report()


@pytest.mark.slow
def test_intervals_hold_even_if_the_response_wanders_unlike_its_controls():
    misses = sum(analyse(panel(s, own=1), ci_prob=0.8, draws=50).significant for s in range(40))
    assert misses <= 8 + 2.5 * np.sqrt(40 * 0.2 * 0.8)


@pytest.mark.slow
def test_the_nearest_control_gets_the_widest_prior():
    data = panel()
    data["y"] = data["x3"] + np.random.default_rng(1).normal(0, 0.3, len(data))
    peers = align(data["y"], data.iloc[:, 1:].to_numpy(), np.ones(len(data), dtype=bool), True)
    model = PooledModel(peers, np.arange(len(data)), [])
    response = data["y"].where(data.index < 60).to_numpy()
    mix = model.error_mix(np.ones(20, dtype=bool))
    likeness = shared_regression(model, peers, response, mix, one_kind=False).likeness
    assert likeness[3] > 2 * np.delete(likeness, 3).max()
    assert np.mean(likeness**2) == pytest.approx(1)


def test_a_control_that_the_response_follows_still_stands_out():
    data = panel()
    data["x3"] += np.random.default_rng(1).normal(0, 0.7, 80).cumsum()
    impact = analyse(data.assign(y=data["x3"] + 0.2 * (data["y"] - data["x4"])))
    assert impact.inclusion["x3"] > 0.95 and width(impact) < 1


@pytest.mark.slow
@pytest.mark.parametrize("transform", [None, "log"])
def test_the_size_of_a_series_does_not_matter(transform):
    data = panel()
    sizes = np.random.default_rng(1).lognormal(0, 2, data.shape[1])
    plain, sized = (analyse(d, transform=transform, draws=500) for d in (data, data * sizes))
    assert width(sized) / sizes[0] == pytest.approx(width(plain), rel=0.15)
    effects = [each.summary().loc["average", "effect"] for each in (plain, sized)]
    assert effects[1] / sizes[0] == pytest.approx(effects[0], abs=width(plain) / 10)


@pytest.mark.slow
def test_copies_totals_and_series_of_another_kind_teach_nothing():
    data = panel(controls=6)
    nearly = data["x1"] + np.random.default_rng(1).normal(0, 0.02, 80)
    more = data.assign(copy=data["x0"], nearly=nearly, total=data.iloc[:, 1:].sum(axis=1).round(1))
    impact = analyse(more.assign(trend=np.arange(80)))
    assert "6 controls move together" in impact.report()
    assert width(impact) == pytest.approx(width(analyse(data)), rel=0.2)


def test_the_response_after_the_intervention_changes_no_forecast():
    data = panel()
    lifted = data.assign(y=data["y"] * np.where(data.index >= 60, 3, 1))
    np.testing.assert_array_equal(analyse(lifted).forecasts, analyse(data).forecasts)


@pytest.mark.slow
def test_unrelated_controls_and_a_stated_slab_keep_the_plain_regression(simulate):
    for impact in analyse(simulate(controls=6)), analyse(panel(), slab=bvs.AdaptiveGPrior()):
        assert impact.fit.inclusion.index.tolist() == impact.inclusion.index.tolist()
        assert impact.widening >= 1


@pytest.mark.slow
def test_the_routes_agree():
    data = panel(controls=5, rows=40)
    data["y"] += 0.5 * (data["x0"] - data["x1"])
    exact = analyse(data, 8, method="exact", draws=4000)
    for method in ("gibbs", "compound"):
        impact = analyse(data, 8, method=method, draws=500)
        assert_agrees(impact.fit, exact.fit)
        assert width(impact) == pytest.approx(width(exact), rel=0.1)


def test_a_saved_fit_forecasts_from_the_plain_controls(tmp_path):
    data = panel()
    impact = analyse(data)
    impact.save(tmp_path / "impact.nc")
    loaded = bvs.load(tmp_path / "impact.nc")
    assert loaded.report() == impact.report()
    assert len(bvs.plot_inclusion(loaded).axes[0].get_yticklabels()) == 12
    forecast = loaded.fit.forecast(data[60:].drop(columns="y"))
    pd.testing.assert_frame_equal(forecast, impact.fit.forecast(data[60:]))
    np.testing.assert_allclose(forecast["mean"], impact.series["predicted"][60:], atol=0.25)
