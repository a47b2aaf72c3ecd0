"""Posteriors that single flips cannot cross."""

import numpy as np
import pytest
from support import assert_agrees, fit, simulated

import bvs_pymc as bvs
from bvs_pymc.engines.modes import search
from bvs_pymc.engines.modes.jumps import NO_JUMPS

pytestmark = pytest.mark.slow


def two_modes(columns, gap, seed=0):
    """x0 + x1 is x2 + x3 + x4, give or take `gap`, and that sum explains y."""
    data = simulated(400, columns, (), seed)
    data["x4"] = data.eval("x0 + x1 - x2 - x3") + gap * data["x4"]
    return data.assign(y=data.eval("y + 2 * (x0 + x1)"))


def near_duplicates(columns):
    data = simulated(150, columns, (1.0, 0, 0, 0, -1.0))
    for column in (1, 2, 3, 5, 6, 7):
        data[f"x{column}"] = data[f"x{column // 4 * 4}"] + 0.005 * data[f"x{column}"]
    return data


def only_in_pairs(columns, size):
    data = simulated(200, columns, ())
    data["y"] += size * data["x1"]
    return data.assign(x1=data.eval("x0 + 0.02 * x1"))


HARD = {
    "two modes": lambda: two_modes(12, 0.01),
    "two modes, dependent": lambda: two_modes(12, 0.0),
    "near-duplicates": lambda: near_duplicates(12),
    "a clear pair": lambda: only_in_pairs(12, 2.0),
    "a doubtful pair": lambda: only_in_pairs(12, 0.33),
}


def sparse_model(data):
    """The prior on x2 to x4 makes up for the second mode's extra term."""
    favoured = {f"x{j}": 0.02 for j in range(data.shape[1] - 1)} | {"x2": 0.3, "x3": 0.3}
    return bvs.Linear("y ~ .", data, inclusion=bvs.Bernoulli(favoured))


@pytest.mark.parametrize("method", ["gibbs", "compound"])
@pytest.mark.parametrize("name", HARD)
def test_samplers_agree_with_the_enumerator(name, method):
    model = sparse_model(HARD[name]())
    assert_agrees(fit(model, method), fit(model, "exact"))


@pytest.mark.parametrize("make", [lambda: two_modes(1500, 0.01), lambda: only_in_pairs(1500, 2.0)])
def test_among_many_candidates(make):
    data = make()
    rare = dict.fromkeys(data.columns[:-1], 1e-4) | {"x2": 0.03, "x3": 0.03}
    result = fit(bvs.Linear("y ~ .", data, inclusion=bvs.Bernoulli(rare)), "auto")
    few = dict(list(rare.items())[:12])
    exact = fit(bvs.Linear("y ~ .", data[[*few, "y"]], inclusion=bvs.Bernoulli(few)), "exact")
    np.testing.assert_allclose(result.inclusion[:12], exact.inclusion, atol=0.02)


def test_chains_that_cannot_jump_say_so(monkeypatch):
    monkeypatch.setattr(search, "jumps_between", lambda *_: NO_JUMPS)
    data = two_modes(12, 0.01)
    model = bvs.Linear("y ~ .", data, bvs.GPrior(1e8), bvs.Bernoulli({"x2": 0.99, "x3": 0.99}))
    with pytest.warns(bvs.ConvergenceWarning, match="chains disagree on 'x0'"):
        result = fit(model, "gibbs", chains=16)
    assert not result.diagnostics.ok
    assert result.diagnostics.terms.loc["x0", "status"] == "stuck"


def test_distant_modes_whose_terms_have_twins():
    data = two_modes(500, 0.01)
    for column in range(5):
        data[f"x{column + 5}"] = data[f"x{column}"] + 0.003 * data[f"x{column + 5}"]
    rare = dict.fromkeys(data.columns[:-1], 1e-4) | {f"x{j}": 0.02 for j in (2, 3, 7, 8)}
    result = fit(bvs.Linear("y ~ .", data, inclusion=bvs.Bernoulli(rare)), "auto")
    few = dict(list(rare.items())[:12])
    exact = fit(bvs.Linear("y ~ .", data[[*few, "y"]], inclusion=bvs.Bernoulli(few)), "exact")
    assert exact.inclusion[:10].min() > 0.001
    np.testing.assert_allclose(result.inclusion[:12], exact.inclusion, atol=0.02)


def test_a_pair_whose_terms_have_twins():
    data = only_in_pairs(5000, 2.0).eval("x2 = x0 + 0.0005 * x2").eval("x3 = x1 + 0.0005 * x3")
    assert fit(bvs.Linear("y ~ .", data), "auto").inclusion[:4].sum() > 1.99


@pytest.mark.parametrize("shape", [(1200, 1000), (300, 300), (200, 600)])
def test_a_signal_that_needs_three_terms(shape):
    data = simulated(*shape, (0, 0, 2.0)).eval("x2 = x0 + x1 + 0.05 * x2")
    assert fit(bvs.Linear("y ~ .", data), "auto").inclusion[:3].min() > 0.99


def test_hyper_g_with_a_very_long_tail():
    model = bvs.Linear("y ~ .", simulated(200, 8, ()), bvs.HyperG(2.002))
    assert_agrees(fit(model, "gibbs"), fit(model, "exact"), within=0.03)
