"""A user's own model against the enumerators, and against integration of every model."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

import bvs_pymc as bvs
from bvs_pymc.own_model import sample as sampling

pytestmark = pytest.mark.slow

QUIET = {"random_seed": 1, "progressbar": False, "cores": 1}
LIKELIHOODS = {
    "logistic": (lambda eta, y: y * eta - np.logaddexp(0, eta), expit, lambda m: m * (1 - m)),
    "poisson": (lambda eta, y: y * eta - np.exp(eta), np.exp, lambda m: m),
}


def simulated(family):
    """Uncentred, correlated columns, whose terms are neither surely in nor surely out."""
    rng = np.random.default_rng(5)
    X = rng.normal(size=(90, 4)) + 0.7 * rng.normal(size=(90, 1)) + [2, -1, 0, 3]
    eta = (X - X.mean(axis=0)) @ [0.5, -0.4, 0.3, 0.0]
    return X, rng.binomial(1, expit(eta)) if family == "logistic" else rng.poisson(np.exp(eta / 2))


def log_evidence(family, X, y, sds):
    """By adaptive Gauss-Hermite quadrature, for independent normal priors."""
    log_likelihood, mean, variance = LIKELIHOODS[family]

    def log_joint(b):
        prior = -((b / sds) ** 2) / 2 - np.log(sds * np.sqrt(2 * np.pi))
        return log_likelihood(b @ X.T, y).sum(axis=-1) + prior.sum(axis=-1)

    mode = minimize(lambda b: -log_joint(b), np.zeros(len(sds))).x
    curvature = X.T * variance(mean(X @ mode)) @ X + np.diag(sds**-2.0)
    root = np.linalg.cholesky(np.linalg.inv(curvature))
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    index = np.array(list(product(range(5), repeat=len(sds))))
    terms = log_joint(mode + nodes[index] @ root.T) + (np.log(weights) + nodes**2 / 2)[index].sum(1)
    return logsumexp(terms) + np.linalg.slogdet(root)[1]


MODELS = np.array(list(product([False, True], repeat=4)))


def log_evidences(family, sd):
    X, y = simulated(family)
    designs = [np.c_[np.ones(len(y)), X[:, model]] for model in MODELS]
    return np.array(
        [log_evidence(family, D, y, np.r_[3.0, [sd] * (D.shape[1] - 1)]) for D in designs]
    )


def integrated_inclusion(family):
    return softmax(log_evidences(family, 0.7) + MODELS.sum(axis=1) * np.log(0.4 / 0.6)) @ MODELS


def observe(family, beta):
    X, y = simulated(family)
    eta = pm.Normal("alpha", 0, 3) + X @ beta
    if family == "logistic":
        return pm.Bernoulli("y", logit_p=eta, observed=y)
    return pm.Poisson("y", pm.math.exp(eta), observed=y)


def fit_glm(family, draws):
    with pm.Model():
        observe(family, bvs.SpikeSlab("beta", bvs.NormalSlab(0.7), bvs.Bernoulli(0.4), shape=4))
        return bvs.sample(draws, **QUIET)


@pytest.mark.parametrize("family", LIKELIHOODS)
def test_a_glm_agrees_with_integration_of_every_model(family):
    fit = fit_glm(family, 1500)
    np.testing.assert_allclose(fit.inclusion, integrated_inclusion(family), atol=0.03)
    assert fit.diagnostics.ok


def test_a_wrong_approximation_leaves_the_posterior_as_it_is(monkeypatch):
    def wrong(graph, tick, expand=sampling.expand):
        right = (found := expand(graph, tick)).expansion
        changes = {"precision": np.diag(np.diag(right.precision)) / 3, "shift": -right.shift / 6}
        changed = replace(right, **changes, slope=0.7 * right.slope, spread=2 * right.spread)
        return found._replace(expansion=changed)

    monkeypatch.setattr(sampling, "expand", wrong)
    fit = fit_glm("logistic", 4000)
    np.testing.assert_allclose(fit.inclusion, integrated_inclusion("logistic"), atol=0.04)


def test_a_random_sd_and_a_random_inclusion_probability_are_integrated_out():
    with pm.Model():
        slab = bvs.NormalSlab(pm.Uniform("tau", 0.05, 2.05))
        inclusion = bvs.Bernoulli(pm.Beta("pi", 1, 2))
        observe("logistic", bvs.SpikeSlab("beta", slab, inclusion, shape=4))
        fit = bvs.sample(1500, **QUIET)
    sds, size = np.linspace(0.1, 2.0, 20), np.array([5, 4, 3, 2, 1]) / 15
    log_prior = np.log(size / [1, 4, 6, 4, 1])[MODELS.sum(axis=1)]
    joint = softmax([log_evidences("logistic", sd) + log_prior for sd in sds])
    np.testing.assert_allclose(fit.inclusion, joint.sum(axis=0) @ MODELS, atol=0.03)
    assert fit.parameters().loc["tau", "mean"] == pytest.approx(joint.sum(axis=1) @ sds, abs=0.04)
    np.testing.assert_allclose(fit.prior_inclusion, 1 / 3, atol=0.02)
    np.testing.assert_allclose(fit.prior_model_size, size, atol=0.02)


def linear_by_hand(X, y, slab, draws=1500, **options):
    with pm.Model():
        sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
        beta = bvs.SpikeSlab("beta", slab, X=X, scale=sigma, **options)
        pm.Normal("y", pm.Flat("alpha") + X.to_numpy(float) @ beta, sigma, observed=y)
        return bvs.sample(draws, **QUIET)


@pytest.mark.parametrize(
    ("slab", "options"),
    [
        (bvs.GPrior(25), {}),
        (bvs.HyperG(), {"inclusion": bvs.BetaBinomial(max_size=3), "always": ["sex"]}),
    ],
    ids=["g-prior", "hyper-g"],
)
def test_a_linear_model_by_hand_agrees_with_the_enumerator(slab, options):
    data = bvs.load_data("cystfibr")
    fit = linear_by_hand(data.drop(columns="pemax"), data["pemax"], slab, 2500, **options)
    exact = bvs.enumerate_models(bvs.Linear("pemax ~ .", data, slab=slab, **options))
    pd.testing.assert_series_equal(fit.inclusion, exact.inclusion, atol=0.03, rtol=0)
    gap = (fit.coefficients["mean"] - exact.coefficients["mean"]) / exact.coefficients["sd"]
    assert gap.abs().max() < 0.1


def test_a_group_goes_in_or_out_as_a_factor_does():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(
        {"x": rng.normal(size=60), "f": rng.choice(list("abc"), 60), "z": rng.random(60)}
    )
    data["y"] = 0.3 * data["x"] + 0.7 * (data["f"] == "b") + rng.normal(size=60)
    X = pd.get_dummies(data, drop_first=True)[["f_b", "x", "z", "f_c"]]
    slab = bvs.ShrunkGPrior()
    fit = linear_by_hand(X, data["y"], slab, groups={"f": ["f_b", "f_c"]})
    exact = bvs.enumerate_models(bvs.Linear("y ~ f + x + z", data, slab=slab))
    pd.testing.assert_series_equal(fit.inclusion, exact.inclusion, atol=0.03, rtol=0)
    found, expected = fit.coefficients["mean"].iloc[[0, 3, 1, 2]], exact.coefficients["mean"]
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert ((fit.draws("beta")[:, 0] != 0) == (fit.draws("beta")[:, 3] != 0)).all()


def hard_columns(kind):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(150, 6))
    if kind == "duplicates":
        X[:, 1], X[:, 5] = X[:, 0], 1e9 * X[:, 5]
    else:
        X[:, 4] = X[:, 0] + X[:, 1] - X[:, 2] - X[:, 3] + 0.02 * X[:, 4]
    return pd.DataFrame(X).add_prefix("x"), X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=150)


@pytest.mark.parametrize("kind", ["duplicates", "two modes"])
def test_hard_posteriors_agree_with_the_enumerator(kind):
    X, y = hard_columns(kind)
    fit = linear_by_hand(X, y, bvs.GPrior())
    exact = bvs.enumerate_models(bvs.Linear.from_arrays(X, y))
    np.testing.assert_allclose(fit.inclusion, exact.inclusion, atol=0.03)


def test_an_ordered_probit_by_hand_agrees_with_the_enumerator():
    data = bvs.load_data("beps").iloc[:400]
    response = "economic.cond.national"
    X = data[["age", "economic.cond.household", "Blair", "Hague", "Kennedy", "Europe"]]
    with pm.Model():
        beta = bvs.SpikeSlab("beta", bvs.NormalSlab(1.0), X=X)
        eta = (X - X.mean()).to_numpy() @ beta
        bvs.OrdinalProbit("y", eta, bvs.Cutpoints("cutpoints", 4), observed=data[response] - 1)
        fit = bvs.sample(1500, **QUIET)
    exact = bvs.enumerate_models(bvs.OrderedProbit.from_arrays(X, data[response]))
    np.testing.assert_allclose(fit.inclusion, exact.inclusion, atol=0.03)
    assert fit.diagnostics.ok


@pytest.mark.parametrize("columns", [3, 40], ids=["separated", "more columns than rows"])
def test_it_samples_where_the_likelihood_has_no_maximum(columns):
    X = np.random.default_rng(0).normal(size=(30, columns))
    with pm.Model():
        beta = bvs.SpikeSlab("beta", bvs.NormalSlab(2.5), shape=columns)
        pm.Bernoulli("y", logit_p=pm.Normal("alpha") + X @ beta, observed=X[:, 0] > 0)
        fit = bvs.sample(600, chains=2, **QUIET)
    assert fit.inclusion["x0"] > 0.97
    assert fit.inclusion.drop("x0").mean() < 0.4
    assert fit.coefficients.loc["x0", "mean"] > 2


def test_a_varying_intercept_leaves_the_indicators_mixing():
    rng = np.random.default_rng(1)
    X, state = rng.normal(size=(300, 4)), rng.integers(12, size=300)
    X[:, 1] += rng.normal(size=12)[state]
    y = 0.6 * rng.normal(size=12)[state] + X @ [0.5, 0.15, 0.15, 0] + rng.normal(size=300)
    with pm.Model():
        beta = bvs.SpikeSlab("beta", bvs.NormalSlab(), shape=4)
        level = pm.HalfNormal("tau") * pm.Normal("score", shape=12)
        pm.Normal("y", level[state] + X @ beta, 1.0, observed=y)
        fit = bvs.sample(1000, **QUIET)
    taus, same = np.linspace(0.025, 2.975, 60), state[:, None] == state
    joint = np.empty((len(taus), len(MODELS)))
    for (i, tau), (j, model) in product(enumerate(taus), enumerate(MODELS)):
        root = np.linalg.cholesky(np.eye(300) + tau**2 * same + X[:, model] @ X[:, model].T)
        joint[i, j] = (
            -(tau**2 + (np.linalg.solve(root, y) ** 2).sum()) / 2 - np.log(np.diag(root)).sum()
        )
    np.testing.assert_allclose(fit.inclusion, softmax(joint).sum(axis=0) @ MODELS, atol=0.03)
    assert fit.diagnostics.terms["ess"].min() > 1000
