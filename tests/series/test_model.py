"""The builder, its PyMC model, and what a fit of a time series offers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

QUIET = {"random_seed": 1, "progressbar": False}
PATTERN = np.array([6.0, -2.0, 1.0, -5.0])


@pytest.fixture(scope="module")
def data(simulate):
    table = simulate(rows=80)
    table["y"] += np.tile(PATTERN, 20)
    table.loc[30, "y"] = np.nan
    return table.set_axis(pd.date_range("2000-01-01", periods=80, freq="QS"))


@pytest.fixture(scope="module")
def fit(data):
    return bvs.BSTS("y ~ .", data[:70]).fit(draws=500, **QUIET)


def test_forecast_is_the_kalman_forecast_when_only_the_noise_is_unknown(simulate):
    y = simulate(rows=400, coefficients=(0.0,))[["y"]]
    model = bvs.BSTS(
        "y ~ 1",
        y,
        state=[bvs.LocalLevel(0.5, initial_mean=20)],
        noise=bvs.InverseGammaNoise(0.0, 1e6),
        standardize=False,
    )
    forecast = model.fit(**QUIET).forecast(8)
    variance = (0.25 + np.sqrt(0.25**2 + 4 * 0.25)) / 2  # the steady state of a local level
    level = y["y"].ewm(alpha=variance / (variance + 1), adjust=False).mean().iloc[-1]
    sd = np.sqrt(variance + 1 + 0.25 * np.arange(8))
    assert forecast.index.tolist() == list(range(400, 408))
    assert (np.abs(forecast["mean"] - level) < 4 * sd / np.sqrt(4000)).all()
    np.testing.assert_allclose(forecast["upper"] - forecast["lower"], 3.92 * sd, rtol=0.06)


def test_new_rows_go_by_their_times_or_else_follow_on(fit, data):
    forecast = fit.forecast(data[70:])
    assert (data["y"][70:] - forecast["mean"]).abs().max() < 4
    for rows in (data[70:].reset_index(drop=True), data[70:].drop(columns="y").to_numpy()):
        pd.testing.assert_frame_equal(
            fit.forecast(rows), forecast, check_names=False, check_freq=False
        )
    some = fit.forecast(data.iloc[[79, 72]])
    assert some.index.equals(data.index[[79, 72]])
    np.testing.assert_allclose(some["mean"], forecast["mean"].iloc[[9, 2]], atol=0.25)


def test_renumbered_rows_are_told_from_the_fitted_ones(simulate):
    data = simulate(rows=60)
    fit = bvs.BSTS("y ~ .", data[:50], state=[bvs.LocalLevel()]).fit("gibbs", draws=100, **QUIET)
    assert fit.predict(data[:10]).index.tolist() == list(range(10))
    assert fit.predict(data[50:].reset_index(drop=True)).index.tolist() == list(range(50, 60))


def test_components_add_up_and_find_the_season(fit, data):
    table = fit.components().xs("mean", axis=1, level=1)
    assert list(table) == ["trend", "autoregressive", "seasonal_4", "regression"]
    np.testing.assert_allclose(table["seasonal_4"][28:32], PATTERN, atol=0.7)
    fitted = fit.predict(interval="mean")["mean"]
    np.testing.assert_allclose(table.sum(axis=1)[fitted.index], fitted, atol=0.15)


def test_one_step_errors_are_white(fit):
    errors = fit.one_step_errors()
    assert len(errors) == 69
    np.testing.assert_allclose(errors["predicted"] + errors["error"], errors["actual"])
    settled = errors["standardized"][5:]
    assert stats.kstest(settled, "norm").pvalue > 0.01 and abs(settled.autocorr()) < 0.3


def test_an_absent_date_is_a_missing_response(data):
    fits = [bvs.BSTS("y ~ .", d).fit(draws=200, **QUIET) for d in (data, data.dropna()[::-1])]
    np.testing.assert_allclose(*(fit.draws("beta") for fit in fits))


def test_a_missing_control_can_be_made_a_gap(data):
    holed = data.assign(x1=data["x1"].mask(data.index == data.index[5]))
    with pytest.raises(ValueError, match="'x1' is missing or infinite in row 2001-04-01"):
        bvs.BSTS("y ~ .", holed)
    with pytest.warns(bvs.DataWarning, match="Dropped 1"):
        assert "2 of 80 times have no response" in repr(bvs.BSTS("y ~ .", holed, missing="drop"))


def test_a_holiday_is_a_forced_regressor(data):
    holiday = np.arange(80) % 9 == 0
    table = data.assign(holiday=holiday, y=data["y"] + 8 * holiday)
    row = bvs.BSTS("y ~ .", table, always=["holiday"]).fit(**QUIET).summary().loc["holiday"]
    assert row["inclusion"] == 1 and row["lower"] < 8 < row["upper"] < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"state": [bvs.LocalLevel(), bvs.DampedTrend()]}, "one level or trend"),
        (lambda: {"state": [bvs.Seasonal(4), bvs.Seasonal(4)]}, "'seasonal_4' twice"),
        (lambda: {"state": [bvs.LocalLevel]}, "list of components"),
        (lambda: {"state": [bvs.Seasonal(1)]}, "seasons must be"),
        (lambda: {"state": [bvs.Seasonal(8760)]}, "TrigonometricSeasonal"),
        (lambda: {"state": [bvs.TrigonometricSeasonal(7, 4)]}, "at most 3"),
        (lambda: {"state": [bvs.LocalLevel(-1)]}, "sd"),
        (lambda: {"state": [bvs.DampedTrend(damping=1)]}, "damping"),
        (lambda: {"slab": bvs.HyperG()}, "slab of a time series"),
        (lambda: {"noise": 1.0}, "noise must be"),
        (lambda: {"time": "when"}, "'when'"),
    ],
)
def test_bad_models_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        bvs.BSTS("y ~ .", data, **options())


def test_bad_forecasts_are_refused(fit, data):
    with pytest.raises(ValueError, match="needs a table of 'x0'"):
        fit.forecast(4)
    with pytest.raises(ValueError, match="2017-07-02 is not among"):
        fit.forecast(data[70:].shift(1, freq="D"))
    with pytest.raises(ValueError, match="'x0' is missing"):
        fit.forecast(data[70:].assign(x0=np.nan))


def test_a_loaded_fit_forecasts_as_before(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.forecast(data[70:]), fit.forecast(data[70:]))
    assert repr(loaded) == repr(fit)


def test_pruning_and_other_priors(fit, data):
    assert fit.pruned(0.9).design.terms == ("x0",)
    best = fit.predict(data[70:], using="median")
    np.testing.assert_allclose(best["mean"], fit.forecast(data[70:])["mean"], atol=0.5)


# Importance sampling from 400 draws is rough, and is enough for a check on the total.
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_pymc_model_takes_gibbs_draws(fit, data):
    import arviz as az
    import pymc as pm

    model, idata = fit.model.pymc_model, fit.idata.isel(draw=slice(0, None, 5))
    again = pm.compute_deterministics(idata.posterior.to_dataset(), model=model, progressbar=False)
    for name in ("beta", "sigma", "damping"):
        np.testing.assert_allclose(again[name], idata.posterior[name], atol=1e-8)
    pm.compute_log_likelihood(idata, model=model, progressbar=False)
    errors, variances = fit.states().errors()
    expected = stats.norm.logpdf(errors, scale=np.sqrt(variances)).reshape(4, 500, -1)[:, ::5]
    np.testing.assert_allclose(idata.log_likelihood["y"], expected, atol=1e-7)
    assert az.loo(idata).elpd == pytest.approx(expected.mean((0, 1)).sum(), abs=6)
    with model:
        replicas = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["y"]
    # A replica has a state of its own, but the spread of the real series' yearly changes.
    changes = (replicas[..., 4:29] - replicas[..., :25].to_numpy()).std("row").median()
    assert changes == pytest.approx(data["y"].diff(4)[4:29].std(), rel=0.3)


def test_prior_predictive_follows_the_priors(data):
    import pymc as pm

    state = [bvs.LocalLevel(bvs.HalfNormalSd(0.3), initial_mean=7, initial_sd=2)]
    table = data.assign(x0=data["x0"] - 100)
    model = bvs.BSTS("y ~ x0", table, state, bvs.NormalSlab(0.5), standardize=False)
    idata = pm.sample_prior_predictive(1500, model=model.pymc_model, random_seed=1)
    prior = idata.prior.to_dataset().isel(chain=0).squeeze()
    assert stats.kstest(prior["level_sd"], "halfnorm", (0, 0.3)).pvalue > 0.001
    assert stats.kstest(prior["beta"][prior["gamma"] == 1] / 0.5, "norm").pvalue > 0.001
    last = idata.prior_predictive["y"][0, :, -1] - 7 - prior["beta"] * table["x0"].iloc[-1]
    sd = np.sqrt(4 + 79 * prior["level_sd"] ** 2 + prior["sigma"] ** 2)
    assert stats.kstest(last / sd, "norm").pvalue > 0.001
