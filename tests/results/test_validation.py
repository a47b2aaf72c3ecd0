"""Cross-validation against a plain loop of fits, and pooling against the mixture."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import fit, simulated

import bvs_pymc as bvs

DATA = simulated(60, 4).assign(arm=list("abc") * 20).rename(index="r{}".format)


def validate(model, folds=4, **options):
    return bvs.cross_validate(model, folds, random_seed=1, progressbar=False, **options)


def test_it_equals_a_plain_loop():
    data = DATA.assign(w=np.linspace(1, 3, 60))
    result = validate(bvs.Linear("y ~ .", data, weights="w"))
    assert result.predictions["fold"].value_counts().tolist() == [15] * 4
    variants = {
        "selection": ("y ~ .", None),
        "no selection": ("y ~ .", bvs.Bernoulli(1.0)),
        "intercept only": ("y ~ 1", None),
    }
    for fold, held in result.predictions.groupby("fold"):
        test, training = data.loc[held.index], data.drop(held.index)
        for name, (formula, inclusion) in reversed(variants.items()):
            own = fit(bvs.Linear(formula, training, inclusion=inclusion, weights="w"), "exact")
            mean, lower, upper = own.predict(test, 0.6827, weights="w").to_numpy().T
            np.testing.assert_allclose(held[name], mean, atol=1e-10)
            density = stats.norm.logpdf(test["y"], mean, (upper - lower) / 2)
            assert result.log_scores.loc[held.index, name].mean() == pytest.approx(
                density.mean(), abs=0.1
            )
        np.testing.assert_allclose(result.inclusion[fold], own.inclusion, atol=1e-12)
    errors, gains = (
        result.predictions["selection"] - data["y"],
        result.log_scores["intercept only"] - result.log_scores["selection"],
    )
    assert result.scores.loc["selection", "rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert result.scores.iloc[2, 2:].tolist() == pytest.approx([gains.mean(), gains.sem()])
    assert "better than intercept only" in repr(result)


def test_folds_by_group_by_time_and_by_label():
    model, site = bvs.Linear("y ~ x0 + x1", DATA), pd.Series(np.arange(60) % 7, DATA.index)
    folds = validate(model, groups=site[::-1]).predictions["fold"]
    assert (folds.groupby(site).nunique() == 1).all()
    assert folds.nunique() == 4
    assert validate(model, site).predictions["fold"].tolist() == site.tolist()
    ahead = validate(model, 3, time=np.arange(60)[::-1]).predictions
    assert ahead["fold"].tolist() == [2] * 10 + [1] * 10 + [0] * 10
    expected = fit(bvs.Linear("y ~ x0 + x1", DATA[20:]), "exact").predict(DATA[10:20])["mean"]
    np.testing.assert_allclose(ahead["selection"][10:20], expected)


@pytest.mark.parametrize(
    "formula", ["y ~ x0 + arm", "y ~ bs(x0, df=4) + C(arm) + rare", "y ~ x0 + arm + (1 | site)"]
)
def test_it_survives_what_a_fold_lacks(formula):
    data = DATA.assign(rare=np.arange(60) == 3, site=np.arange(60) // 3)
    data.loc["r0", "arm"] = "only once"
    result = validate(bvs.Linear(formula, data, always=["rare"] * ("rare" in formula)), 3)
    assert np.isfinite(result.scores).all(axis=None)


def test_a_new_level_is_predicted_as_the_average_one():
    result = validate(bvs.Linear("y ~ x0 + arm", DATA), 3, groups="arm").predictions
    own, test = fit(bvs.Linear("y ~ x0 + arm", DATA[DATA["arm"] != "a"]), "exact"), DATA[::3]
    expected = sum(own.predict(test.assign(arm=arm))["mean"] for arm in "bc") / 2
    np.testing.assert_allclose(result["selection"][::3], expected)


def test_frequencies_are_split_among_the_folds():
    result = validate(bvs.Linear("y ~ x0", DATA.head(6), frequencies=[8] * 6))
    assert (result.predictions.groupby(level=0)["fold"].nunique() == 4).all()


def test_wide_data_are_compared_with_a_shrunken_fit():
    result = validate(bvs.Linear("y ~ .", simulated(12, 10, (3.0,))), 3)
    assert result.scores["rmse"].idxmin() == "selection"
    assert "ShrunkGPrior" in result.notes[0]


def test_an_ordered_response_keeps_a_level_that_a_fold_lacks():
    data = DATA.assign(y=np.searchsorted([-0.5, 0.5, DATA["y"].nlargest(2).mean()], DATA["y"]))
    result = validate(bvs.OrderedProbit("y ~ x0 + x1", data), 2)
    held = result.log_scores.query("fold == 0").index
    own = fit(bvs.OrderedProbit("y ~ x0 + x1", data.drop(held), levels=range(4)), "exact")
    chances = own.predict(data.loc[held]).to_numpy()[np.arange(30), data.loc[held, "y"]]
    np.testing.assert_allclose(
        np.exp(result.log_scores.loc[held, "selection"]), chances, atol=0.015
    )


@pytest.mark.slow
def test_a_series_is_forecast_from_its_past():
    data = DATA.drop(columns="arm").set_axis(pd.date_range("2020-01-01", periods=60, freq="W"))
    state = [bvs.LocalLevel()]
    result = validate(bvs.BSTS("y ~ .", data, state), 2, method="gibbs")
    expected = fit(bvs.BSTS("y ~ .", data[:45], state), "gibbs").predict(data[45:])["mean"]
    np.testing.assert_allclose(result.predictions["selection"][15:], expected, atol=0.1)


@pytest.mark.slow
def test_leaving_a_time_out_is_making_it_a_gap():
    days = pd.date_range("2020-01-01", periods=60, tz="Europe/Paris")
    data, state = 50 * DATA[["y", "x0"]].set_axis(days).drop(days[9]), [bvs.LocalLevel()]
    data["y"] += 25 * np.random.default_rng(0).normal(size=59).cumsum()
    found = fit(bvs.BSTS("y ~ x0", data, state), "gibbs").loo().elpd_i.to_numpy()
    for row in (3, 9, 30):
        without = fit(
            bvs.BSTS(
                "y ~ x0", data.assign(y=data["y"].drop(data.index[row])), state, missing="drop"
            ),
            "gibbs",
        )
        mean, lower, upper = without.predict(data.iloc[[row]], 0.6827).iloc[0]
        expected = stats.norm.logpdf(data["y"].iloc[row], mean, (upper - lower) / 2)
        assert found[row] == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 61}, "only 60 rows"),
        ({"groups": "arm"}, "only 3 groups"),
        ({"groups": "site"}, r"data\['site'\]"),
        ({"groups": [1, 2]}, "each of the 60"),
        ({"time": "arm"}, "text"),
        ({"time": "x0", "groups": "arm"}, "only one"),
    ],
)
def test_bad_folds_are_refused(options, problem):
    with pytest.raises(ValueError, match=problem):
        validate(bvs.Linear("y ~ .", DATA), **options)


def imputations(data=DATA):
    for seed in range(3):
        filled = data.copy()
        filled.iloc[5:25, :2] = np.random.default_rng(seed).normal(seed / 2, 1, (20, 2)).clip(-1, 1)
        yield filled


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_a_pool_is_the_mixture(method, tmp_path):
    fits = [fit(bvs.Linear("y ~ .", data), method) for data in imputations()]
    (pooled := bvs.pool(fits)).save(tmp_path / "pooled.nc")
    means, sds = (np.array([own.summary()[name] for own in fits]) for name in ("mean", "sd"))
    for own in (pooled, bvs.load(tmp_path / "pooled.nc")):
        np.testing.assert_allclose(own.inclusion, sum(each.inclusion for each in fits) / 3)
        np.testing.assert_allclose(own.summary()["mean"], means.mean(axis=0), atol=1e-10)
        np.testing.assert_allclose(
            own.summary()["sd"] ** 2, (sds**2).mean(0) + means.var(0), rtol=1e-3
        )
        expected = sum(each.predict(DATA)["mean"] for each in fits) / 3
        np.testing.assert_allclose(own.predict(DATA)["mean"], expected, atol=0.005)
        assert own.diagnostics.ok
        assert repr(own) == repr(pooled)
        assert own.top_models(1000)["probability"].sum() == pytest.approx(1, abs=0.01)
        with pytest.raises(ValueError, match="before pooling"):
            own.pruned()


@pytest.mark.parametrize("builder", [bvs.Linear, bvs.OrderedProbit])
def test_a_pool_predicts_the_average_although_its_fits_centre_differently(builder):
    data = DATA.assign(y=(DATA["y"] + DATA["x0"] * DATA["x1"]).round().clip(-1, 1))
    fits = [fit(builder("y ~ x0 * x1", rows), "gibbs", draws=200) for rows in imputations(data)]
    pooled = bvs.pool(fits)
    expected, found = sum(own.predict(DATA) for own in fits) / 3, pooled.predict(DATA)
    np.testing.assert_allclose(found.iloc[:, 0], expected.iloc[:, 0], atol=0.01)
    assert not pooled.draws("beta")[pooled.draws("gamma") == 0].any()


def test_unlike_fits_are_not_pooled():
    fits = [fit(bvs.Linear(formula, DATA), "exact") for formula in ("y ~ x0", "y ~ x0 + x1")]
    with pytest.raises(ValueError, match="terms: 'x1'"):
        bvs.pool(fits)
    with pytest.raises(ValueError, match="two or more"):
        bvs.pool(fits[0])


@pytest.mark.slow
def test_a_series_keeps_its_lags_and_holidays_in_each_fold():
    data = DATA.drop(columns="arm").set_axis(pd.date_range("2020-11-01", periods=60))
    data["y"] = 5 * data["x0"].shift(1).fillna(0) + data["x3"] / 10
    model = bvs.BSTS("y ~ lag(x0, 1) + x1", data, [bvs.LocalLevel()], holidays="US")
    rmse = validate(model, 2).scores["rmse"]
    assert rmse["selection"] < 0.3 < 3 < rmse["intercept only"]


@pytest.mark.slow
def test_counts_are_validated_and_pooled():
    data = DATA.assign(y=np.random.default_rng(0).poisson(np.exp(DATA["x0"] / 2)))
    result = validate(bvs.GLM("y ~ x0 + x1", data, family="poisson"), 2).predictions
    held = result.query("fold == 0")
    own = fit(bvs.GLM("y ~ x0 + x1", data.drop(held.index), family="poisson"), "exact")
    np.testing.assert_allclose(
        held["selection"], own.predict(data.loc[held.index])["mean"], rtol=0.05
    )
    fits = [
        fit(bvs.GLM("y ~ x0 + x1", rows, family="poisson"), "exact") for rows in imputations(data)
    ]
    expected = sum(own.predict(data)["mean"] for own in fits) / 3
    np.testing.assert_allclose(bvs.pool(fits).predict(data)["mean"], expected)
