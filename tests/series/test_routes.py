"""The enumerator equals brute force, and both samplers equal the enumerator."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_pymc as bvs
from bvs_pymc.families.series.gibbs import rough_draws

pytestmark = pytest.mark.slow

QUIET = {"random_seed": 1, "progressbar": False}
LEVEL = [bvs.LocalLevel()]


@pytest.fixture(scope="module")
def weak(simulate):
    """Few rows and weak controls, so that no inclusion is near 0 or 1."""
    data = simulate(rows=36, controls=4, coefficients=(0.5, 0.3), seed=3)
    data["kind"] = np.tile(["a", "b", "c", "b"], 9)
    data.loc[[4, 20], "y"] = np.nan
    return data.drop(index=[11, 12])


def test_enumerator_equals_a_grid_over_the_marginal_likelihood(weak):
    mean = np.array([0.4, -0.2])
    model = bvs.BSTS(
        "y ~ x0 + x1",
        weak,
        state=[bvs.LocalLevel(bvs.HalfNormalSd(0.3), initial_mean=0.5, initial_sd=2)],
        slab=bvs.ShrunkGPrior(2, 0.3, mean={"x0": mean[0], "x1": mean[1]}),
        inclusion=bvs.Bernoulli(0.3),
        noise=bvs.InverseGammaNoise(0.6, 5),
    )
    rows = weak.dropna()[["y", "x0", "x1"]]
    standard = ((rows - rows.mean()) / rows.std()).to_numpy()
    y, X, times = standard[:, 0], standard[:, 1:], rows.index.to_numpy()
    omega = 2 / len(y) * (0.7 * X.T @ X + 0.3 * np.diag(np.diag(X.T @ X)))
    models = np.array(list(product([False, True], repeat=2)))
    grid = np.array(list(product(np.linspace(0.2, 1.6, 36), np.arange(0.01, 1, 0.02))))
    scores = np.empty((len(grid), len(models)))
    for (point, (sigma, step)), (index, inside) in product(enumerate(grid), enumerate(models)):
        slab = X[:, inside] @ np.linalg.solve(omega[np.ix_(inside, inside)], X[:, inside].T)
        covariance = (
            4 + step**2 * np.minimum.outer(times, times) + sigma**2 * (np.eye(len(y)) + slab)
        )
        error = y - 0.5 - X[:, inside] @ mean[inside]
        misfit = np.linalg.slogdet(covariance)[1] + error @ np.linalg.solve(covariance, error)
        prior = -6 * np.log(sigma) - 5 * 0.4 / 2 / sigma**2 - (step / 0.3) ** 2 / 2
        scores[point, index] = prior - misfit / 2 + inside.sum() * np.log(0.3 / 0.7)
    weights = special.softmax(scores)
    exact = bvs.enumerate_models(model, progressbar=False)
    assert 0 < 3 * exact.inclusion_error.max() < 0.005
    np.testing.assert_allclose(
        exact.inclusion, weights.sum(0) @ models, atol=3 * exact.inclusion_error.max()
    )
    found = exact.parameters().loc[["sigma", "level_sd"], "mean"]
    np.testing.assert_allclose(found, rows["y"].std() * weights.sum(1) @ grid, rtol=0.04)


CASES = {
    "default": {},
    "paper": {
        "state": LEVEL,
        "slab": bvs.ShrunkGPrior(0.5, 0.2, mean={"x0": 0.5, "x2": -0.3}),
        "noise": bvs.InverseGammaNoise(0.5, 3),
        "inclusion": bvs.ExpectedSize(2),
        "always": ["x3"],
    },
    "seasons": {
        "state": [
            bvs.LocalLinearTrend(),
            bvs.Seasonal(3, duration=2, sd=bvs.InverseGammaSd(0.05, 4)),
            bvs.TrigonometricSeasonal(7.5),
        ],
        "slab": bvs.NormalSlab(0.5),
        "inclusion": bvs.BetaBinomial(2, 2, max_size=3),
    },
    "heredity": {
        "formula": "y ~ x0 * x1 + x2",
        "state": [bvs.Autoregressive(2)],
        "inclusion": bvs.Bernoulli(0.6, heredity=True),
    },
    "dependent": {"formula": "y ~ x0 + x1 + I(x0 + x1)", "state": LEVEL, "slab": bvs.GPrior()},
}


def build(name, data):
    return bvs.BSTS(**{"formula": "y ~ .", "data": data, **CASES[name]})


def check_against_enumerator(fit):
    exact = bvs.enumerate_models(fit.model, progressbar=False)
    assert fit.diagnostics.ok, fit.diagnostics.problems
    tolerance = 4 * fit.inclusion_error + 3 * exact.inclusion_error.max() + 1e-12
    assert (tolerance < 0.06).all()
    assert ((fit.inclusion - exact.inclusion).abs() <= tolerance).all()
    ess = fit.diagnostics.parameters["ess"]
    ours, theirs = fit.parameters(), exact.parameters()
    error = theirs["sd"] * np.sqrt(1 / ess[ours.index] + 1 / 1500)
    assert ((ours["mean"] - theirs["mean"]).abs() < 4 * error).all()
    ours, theirs = fit.coefficients, exact.coefficients
    assert ((ours["mean"] - theirs["mean"]).abs() < 4 * theirs["sd"] / np.sqrt(ess.min())).all()


@pytest.mark.parametrize("name", CASES)
def test_gibbs_equals_the_enumerator(name, weak):
    check_against_enumerator(build(name, weak).fit("gibbs", draws=3000, **QUIET))


def test_small_steps_alone_equal_the_enumerator(weak):
    """Placebos use only these steps. In a full fit, the mixture's draws would hide their faults."""
    model = build("default", weak)
    working = rough_draws(model.series.regression, 20_000, np.random.default_rng(1))
    draws = model.series.in_data_units(working)
    for name, exact in bvs.enumerate_models(model, progressbar=False).parameters().iterrows():
        error = np.hypot(
            draws[name].reshape(40, -1).mean(1).std() / 40**0.5, exact["sd"] / 1500**0.5
        )
        assert abs(draws[name].mean() - exact["mean"]) < 4 * error


@pytest.mark.parametrize("name", ["default", "paper"])
def test_compound_equals_the_enumerator(name, weak):
    check_against_enumerator(build(name, weak).fit("compound", chains=2, cores=1, **QUIET))


def test_simulation_based_calibration():
    """Draws from the prior rank uniformly among draws from their posteriors (Talts et al. 2018)."""
    rng, times, ranks, calls = np.random.default_rng(8), 24, [], []
    state = [
        bvs.DampedTrend(bvs.HalfNormalSd(0.3), bvs.HalfNormalSd(0.2), initial_sd=1),
        bvs.Seasonal(2, sd=bvs.HalfNormalSd(0.2)),
        bvs.Autoregressive(sd=bvs.HalfNormalSd(0.5)),
    ]

    def autoregression(sd, correlation):
        steps = sd * rng.normal(size=times)
        for t in range(1, times):
            steps[t] = correlation * steps[t - 1] + np.sqrt(1 - correlation**2) * steps[t]
        return steps

    for _ in range(150):
        scales = {
            "sigma": 0.7,
            "level_sd": 0.3,
            "slope_sd": 0.2,
            "seasonal_2_sd": 0.2,
            "ar_sd": 0.5,
        }
        true = {name: abs(rng.normal(0, scale)) for name, scale in scales.items()}
        true |= {"damping": rng.beta(2, 1), "ar_correlation_1": rng.uniform(-1, 1)}
        true["slab_scale"] = 0.5 * rng.lognormal()
        X, inside, beta = rng.normal(size=(times, 3)), rng.random(3) < 0.5, np.zeros(3)
        gram = X[:, inside].T @ X[:, inside]
        root = np.linalg.cholesky((gram + np.diag(np.diag(gram))) / 2 / times)
        beta[inside] = true["slab_scale"] * np.linalg.solve(root.T, rng.normal(size=inside.sum()))
        moves = autoregression(true["slope_sd"], true["damping"])
        moves += rng.normal(0, true["level_sd"], times)
        season = np.r_[rng.normal(0, 0.5**0.5), rng.normal(0, true["seasonal_2_sd"], times - 1)]
        y = np.r_[rng.normal(), moves[:-1]].cumsum() + (-1.0) ** np.arange(times) * season.cumsum()
        y += autoregression(true["ar_sd"], true["ar_correlation_1"])
        y += X @ beta + rng.normal(0, true["sigma"], times)
        model = bvs.BSTS.from_arrays(
            X, y, state=state, noise=bvs.HalfNormalNoise(0.7), standardize=False
        )
        fit = model.fit("gibbs", draws=190, chains=1, random_seed=rng, progressbar=False)
        first = fit.draws("beta")[::10, 0]
        tied = (first < beta[0]).sum() + rng.integers((first == beta[0]).sum() + 1)
        ranks.append([tied, *((fit.draws(name)[::10] < true[name]).sum() for name in true)])
        calls += zip(fit.inclusion, inside, strict=True)
    for column in np.array(ranks).T:
        assert stats.chisquare(np.bincount(column // 4, minlength=5)).pvalue > 0.001
    probability, real = np.array(calls).T
    assert abs((real - probability).sum()) < 3.5 * np.sqrt(probability @ (1 - probability))


def test_three_real_controls_among_200(simulate):
    data = simulate(rows=200, controls=200, coefficients=(1.2, 0.6, -0.4))
    fit = bvs.BSTS("y ~ .", data).fit(**QUIET)
    assert fit.method == "gibbs" and fit.diagnostics.ok
    assert fit.inclusion.iloc[:3].min() > 0.95 and fit.inclusion.iloc[3:].max() < 0.5


@pytest.mark.parametrize("state", [None, LEVEL])
@pytest.mark.parametrize("noise", [0.1, 0.0])
def test_a_near_perfect_control_on_30_trending_rows(state, noise):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(np.arange(30)[:, None] + rng.normal(0, 0.5, (30, 4))).add_prefix("x")
    data["y"] = 2 * data["x0"] + rng.normal(0, noise, 30)
    fit = bvs.BSTS("y ~ .", data, state=state).fit("gibbs", **QUIET)
    assert fit.inclusion["x0"] > 0.99
    assert fit.coefficients.loc["x0", "mean"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("method", ["gibbs", "exact"])
def test_duplicates_share_their_inclusion(simulate, method):
    data = simulate(rows=50).assign(twin=lambda table: table["x0"])
    fit = bvs.BSTS("y ~ .", data, state=LEVEL).fit(method, **QUIET)
    assert fit.inclusion["x0"] == pytest.approx(fit.inclusion["twin"], abs=0.03)


def test_two_distant_modes():
    rng = np.random.default_rng(4)
    a, b, c, d = rng.normal(size=(4, 60))
    data = pd.DataFrame(
        {"a": a, "b": b, "c": c, "d": d, "e": a + b - c - d + rng.normal(0, 0.01, 60)}
    )
    data["y"] = a + b + rng.normal(0, 0.2, 60)
    check_against_enumerator(bvs.BSTS("y ~ .", data, state=LEVEL).fit("gibbs", **QUIET))


def test_units_change_nothing(weak):
    moved = weak.assign(y=1e9 + 1e3 * weak["y"], x0=1e-9 * weak["x0"], x1=1e12 * weak["x1"])
    first, second = (bvs.BSTS("y ~ .", d, state=LEVEL).fit("exact", **QUIET) for d in (weak, moved))
    np.testing.assert_allclose(second.inclusion, first.inclusion, atol=1e-6)
    np.testing.assert_allclose(
        second.draws("sigma").mean(), 1e3 * first.draws("sigma").mean(), rtol=1e-3
    )


def test_a_seed_gives_the_same_draws_anywhere(weak):
    model = build("default", weak)
    one = model.fit("gibbs", draws=300, cores=1, **QUIET)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        other = model.fit("gibbs", draws=300, executor=executor, **QUIET)
    # Code that another process loads from the cache may round differently.
    np.testing.assert_allclose(one.draws("beta"), other.draws("beta"), rtol=1e-6)


def test_too_large_an_enumeration_is_refused(simulate):
    with pytest.raises(ValueError, match=r"at most 10 free terms.*gibbs"):
        bvs.enumerate_models(bvs.BSTS("y ~ .", simulate(controls=30)))


def test_rounds_with_a_refitted_mixture_are_right_on_any_cores(weak, monkeypatch):
    monkeypatch.setattr("bvs_pymc.results.stopping.WANTED_EFFECTIVE_DRAWS", 6000)
    one, two = (build("default", weak).fit("gibbs", cores=cores, **QUIET) for cores in (1, 2))
    assert one.posterior.draws.value["sigma"].shape[1] >= 2000
    pd.testing.assert_frame_equal(one.parameters(), two.parameters(), check_exact=True)
    check_against_enumerator(one)
