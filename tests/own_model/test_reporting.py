"""The residuals, marginal effects and cross-validation of a user's own model."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit, ndtr
from support import fit, simulated

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

QUIET = {"random_seed": 1, "progressbar": False, "chains": 2, "cores": 1}
DATA = simulated(90, 3).assign(b=np.arange(90) % 3 == 1, c=np.arange(90) % 3 == 2)
X, Y = DATA.drop(columns="y").astype(float), (DATA["y"] + DATA["b"] > 0).to_numpy()


def logistic(X=X, **options):
    with pm.Model(coords={"site": [f"site {i}" for i in range(90)]}) as model:
        beta = bvs.SpikeSlab("beta", bvs.NormalSlab(1.0), X=X, **options)
        eta = pm.Normal("intercept", 0, 10) + X.to_numpy() @ beta
        pm.Bernoulli("y", logit_p=eta, observed=Y, dims="site")
    return model


@pytest.fixture(scope="module")
def result():
    return bvs.sample(400, model=logistic(groups={"arm": ["b", "c"]}), **QUIET)


def probabilities(result, X):
    return expit(X.to_numpy() @ result.draws("beta").T + result.draws("intercept"))


def test_effects_are_the_derivative_and_the_change_from_the_baseline(result):
    effects, fitted = result.marginal_effects(), probabilities(result, X)
    slope = (fitted * (1 - fitted)).mean(axis=0) * result.draws("beta")[:, 0]
    assert effects.loc[("x0", "per unit"), "mean"] == pytest.approx(slope.mean())
    change = probabilities(result, X.assign(b=1, c=0)) - probabilities(result, X.assign(b=0, c=0))
    expected = [change.mean(), change.mean(axis=0).std(ddof=1)]
    assert effects.loc[("b", "0 → 1"), ["mean", "sd"]].tolist() == pytest.approx(expected)
    panel = bvs.plot_marginal_effects(result, count=1).axes[0]
    assert panel.lines[1].get_xdata() == pytest.approx([slope.mean()])
    plt.close("all")


def test_residuals_place_each_answer_within_its_own_probability(result):
    table, chance = result.residuals(), probabilities(result, X).mean(axis=1)
    assert table.index[3] == "site 3"
    np.testing.assert_allclose(table["predicted"], chance, atol=0.07)
    assert ((ndtr(table["residual"]) - 1 + chance) * (2 * Y - 1) > -0.07).all()
    assert table["residual"].std() == pytest.approx(1, abs=0.2)
    pd.testing.assert_frame_equal(result.residuals(), table)
    assert len(bvs.plot_residuals(result).axes[0].collections[0].get_offsets()) == 90
    plt.close("all")


def test_what_has_no_meaning_is_refused(result):
    with pytest.raises(ValueError, match="over the fitted rows"):
        result.marginal_effects(over=X)
    with pytest.raises(ValueError, match="no formula"):
        result.response_along("x0")
    with pytest.raises(ValueError, match="needs the PyMC model"):
        pickle.loads(pickle.dumps(result)).residuals()
    with logistic() as two:
        pm.Normal("other", observed=[0.0, 1.0])
    with pytest.raises(ValueError, match="one observed variable"):
        bvs.cross_validate(two)
    with pm.Model() as moved:
        data = pm.Data("X", X)
        pm.Normal("y", data @ bvs.SpikeSlab("b", X=data), observed=Y, shape=data.shape[0])
        pm.set_data({"X": X[:5]})
    with pytest.raises(ValueError, match="Set the data back"):
        bvs.cross_validate(moved)


def test_a_column_of_an_interaction_has_no_effect_of_its_own():
    columns = X.rename(columns={"b": "x0:x1"}).assign(**{"x0:x1": X["x0"] * X["x1"]})
    result = bvs.sample(400, model=logistic(columns), **QUIET)
    with pytest.raises(ValueError, match=r"'x0', 'x1'.* cannot change alone"):
        result.marginal_effects()
    assert sorted(result.likeliest_predictors) == ["c", "x2"]


def test_cross_validation_is_the_builders():
    folds, options = np.arange(90) // 45, {"random_seed": 1, "progressbar": False}
    builder = bvs.GLM.from_arrays(X, Y, slab=bvs.NormalSlab(1.0))
    own, expected = (bvs.cross_validate(m, folds, **options) for m in (logistic(), builder))
    # The builder scales its slab by each fold's own columns, which moves the results a little.
    np.testing.assert_allclose(own.inclusion, expected.inclusion, atol=0.06)
    np.testing.assert_allclose(own.scores.iloc[:, :2], expected.scores.iloc[:, :2], atol=0.015)
    assert own.predictions.index[0] == "site 0"
    whole = fit(builder, "exact").predict()["mean"]
    assert own.scores.loc["selection", "rmse"] > np.sqrt(((whole - Y) ** 2).mean()) + 0.015
