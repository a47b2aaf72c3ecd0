"""Responses that many terms share, whose main mode no climb from the empty model reaches."""

import numpy as np
import pandas as pd
import pytest
from support import fit

import bvs_pymc as bvs
from bvs_pymc.engines.modes.search import ModeSearch
from bvs_pymc.support.parallel import Run

pytestmark = pytest.mark.slow


def dense(rows, columns, real, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    for column in range(1, columns):
        X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    truth = np.isin(np.arange(columns), rng.choice(columns, real, replace=False))
    return X, X[:, truth] @ rng.choice([-1.0, 1.0], real) + rng.normal(size=rows), truth


def assert_finds(result, truth):
    inclusion = result.inclusion.to_numpy()
    assert (inclusion[truth] > 0.5).mean() > 0.9
    assert inclusion[~truth].sum() < 0.1 * truth.sum()


@pytest.mark.parametrize("slab", [bvs.GPrior(), bvs.ZellnerSiow(), bvs.NormalSlab(0.3)])
@pytest.mark.parametrize("shape", [(200, 200, 40), (200, 500, 40, 0.7)])
def test_the_linear_model(shape, slab):
    X, y, truth = dense(*shape)
    assert_finds(fit(bvs.Linear.from_arrays(X, y, slab=slab), "auto", draws=100), truth)


def test_the_ordered_probit():
    X, y, truth = dense(300, 200, 50)
    answer = np.digitize(y, np.quantile(y, np.arange(1, 7) / 7))
    assert_finds(fit(bvs.OrderedProbit.from_arrays(X, answer), "auto", draws=300), truth)


def test_a_series():
    X, y, truth = dense(200, 200, 40)
    level = np.random.default_rng(1).normal(0, 0.3, 200).cumsum()
    model = bvs.BSTS("y ~ .", pd.DataFrame(X).assign(y=y + level), [bvs.LocalLevel()])
    assert_finds(fit(model, "auto", draws=100), truth)


def test_an_interaction_whose_margins_do_nothing():
    X = np.random.default_rng(0).normal(size=(5000, 302))
    data = pd.DataFrame(X[:, 1:]).add_prefix("x").eval("y = x0 * x1")
    prior = bvs.Bernoulli(1e-4, heredity=True)
    model = bvs.Linear("y ~ . + x0:x1", data.assign(y=data["y"] + X[:, 0]), inclusion=prior)
    assert fit(model, "auto", draws=100).inclusion["x0:x1"] > 0.99


def test_chains_start_from_both_ends():
    X, y, _ = dense(60, 30, 1)
    modes = bvs.Linear.from_arrays(X, y)._routes.modes(Run())
    sizes = np.sum(modes.starts(4, np.random.default_rng(0)), axis=1)
    assert (sizes[1::2] == 30).all()
    assert sizes[::2].sum() == 30


def test_a_mode_that_only_some_chains_find_draws_in_the_others(monkeypatch):
    monkeypatch.setattr(ModeSearch, "_screened", lambda self, _: [self._space.forced])
    X, y, truth = dense(240, 120, 70)
    model = bvs.Linear.from_arrays(X, y)
    assert model._routes.modes(Run()).best.sum() < 20
    result = fit(model, "gibbs", draws=100)
    assert_finds(result, truth)


def test_auto_enumerates_what_it_would_sample_for_minutes():
    rng, group = np.random.default_rng(0), np.arange(1500) % 400
    data = pd.DataFrame({"x": rng.normal(size=1500), "group": pd.Categorical(group)})
    data["y"] = 3 * rng.normal(size=400)[group] + rng.normal(size=1500)
    result = fit(bvs.Linear("y ~ .", data), "auto")
    assert (result.method, result.check) == ("exact", None)
