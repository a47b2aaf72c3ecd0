"""One rule of linear dependence gives every route the same models, in any order of the terms."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_agrees, fit, simulated

import bvs_pymc as bvs
from bvs_pymc.families.linear.exact import route
from bvs_pymc.support.dependence import has_full_rank

RANK_SLABS = [bvs.GPrior(), bvs.ShrunkGPrior(diagonal_shrinkage=0, mean={"small": 0.1})]


def rounded_total():
    """The others leave 1e-5 of `small`, but only 1e-11 of `big` or of `total`."""
    a, b, other, noise = np.random.default_rng(0).normal(size=(4, 30))
    data = pd.DataFrame({"big": 1000 * a, "small": b, "other": other, "y": a + b + 0.7 * noise})
    return data.assign(total=(data["big"] + data["small"]).round(2))


def test_the_rule_is_that_of_the_variance_inflation():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(100):
        X = rng.normal(size=(12, 4)) * 10 ** rng.uniform(-2, 2, 4)
        X[:, 3] = X[:, :3].sum(axis=1) + 10 ** rng.uniform(-6, -2) * rng.normal(size=12)
        left = [np.linalg.lstsq(np.delete(X, j, axis=1), X[:, j])[1][0] for j in range(4)]
        verdicts.append((left / (X**2).sum(axis=0) > 1e-10).all())
        assert {has_full_rank(X[:, order]) for order in permutations(range(4))} == {verdicts[-1]}
    assert 20 < sum(verdicts) < 80


@pytest.mark.parametrize("slab", RANK_SLABS, ids=["g", "with a mean"])
@pytest.mark.parametrize("always", [(), ("big",)])
def test_a_rounded_total_in_every_order(slab, always, monkeypatch):
    formulas = [f"y ~ other + {' + '.join(o)}" for o in permutations(["big", "small", "total"])]
    models = [bvs.Linear(formula, rounded_total(), slab, always=always) for formula in formulas]
    listed = fit(models[0], "exact")
    assert not any({"big", "small", "total"} <= set(m) for m in listed.top_models(99)["terms"])
    monkeypatch.setattr(route, "prefers_list", lambda *_: False)
    for model in models:
        exact = fit(model, "exact")
        assert_allclose(exact.inclusion[listed.inclusion.index], listed.inclusion, atol=1e-6)
        assert_agrees(fit(model, "gibbs"), exact)


@pytest.mark.slow
def test_a_rounded_total_by_the_compound_route():
    model = bvs.Linear("y ~ big + total + small + other", rounded_total())
    result = fit(model, "compound")
    assert not result.draws("gamma")[:, :3].all(axis=1).any()
    assert_agrees(result, fit(model, "exact"))


@pytest.mark.parametrize("formula", ["y ~ poly(small, 2) + big + total", "y ~ total + big * small"])
def test_a_rounded_total_in_wide_terms_and_under_heredity(formula):
    model = bvs.Linear(formula, rounded_total(), inclusion=bvs.Bernoulli(0.5, heredity=True))
    assert_agrees(fit(model, "gibbs"), fit(model, "exact"))


def test_a_rounded_total_among_the_controls_of_a_series():
    data = rounded_total()
    model = bvs.BSTS("y ~ big + total + small", data, [bvs.LocalLevel(sd=0)], bvs.GPrior())
    exact, sampled = fit(model, "exact"), fit(model, "gibbs", draws=4000)
    assert exact.model_size[3] == sampled.model_size[3] == 0
    assert bvs.compare(exact=exact, gibbs=sampled).agree


def test_the_tree_keeps_the_models_that_the_rule_allows(monkeypatch):
    data = simulated(30, 11).eval("x0 = 300 * x0")
    data = data.eval("x9 = x0 + x1 + 0.002 * x9").eval("x10 = x0 + x2 + x3 + 0.005 * x10")
    model = bvs.Linear("y ~ .", data, inclusion=bvs.Bernoulli(0.9))
    X, subsets = model.design.X, np.array(list(product([False, True], repeat=11)))
    assert 100 < sum(not has_full_rank(X[:, subset]) for subset in subsets) < 1000
    found = []
    for as_list in (True, False):
        monkeypatch.setattr(route, "prefers_list", lambda *_, choice=as_list: choice)
        found.append(fit(model, "exact"))
    assert_allclose(found[0].model_size, found[1].model_size, atol=1e-8)
    assert_agrees(fit(model, "gibbs"), found[0])
