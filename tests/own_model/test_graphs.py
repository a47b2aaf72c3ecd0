"""Models whose variables depend on each other in ways that the change of coordinates must keep."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.special import expit

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X[:, 0] + RNG.normal(size=60)
QUIET = {"random_seed": 1, "progressbar": False, "chains": 2}


def coefficients(name="beta", sd=1.0, **options):
    return bvs.SpikeSlab(name, bvs.NormalSlab(sd), shape=3, **options)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_what_depends_on_an_observed_variable_sees_its_data():
    with pm.Model():
        mean = pm.Normal("a") + X @ coefficients()
        y = pm.Normal("y", mean, observed=np.r_[np.nan, Y[1:]])
        pm.Deterministic("residual", y[5] - mean[5])
        fit = bvs.sample(200, **QUIET)
    assert (fit.draws("y")[:, 1:] == Y[1:]).all()
    assert fit.draws("y")[:, 0].std() > 0.5
    expected = Y[5] - fit.draws("a") - fit.draws("beta") @ X[5]
    np.testing.assert_allclose(fit.draws("residual"), expected)


@pytest.mark.parametrize(
    "fix",
    [lambda m: pm.observe(m, {"root": 0.1}), lambda m: pm.do(m, {"tau": 0.01})],
    ids=["observe", "do"],
)
def test_a_slab_follows_an_sd_that_is_fixed_afterwards(fix):
    with pm.Model() as model:
        tau = pm.Deterministic("tau", pm.HalfNormal("root") ** 2)
        pm.Normal("y", pm.Normal("a") + X @ coefficients(sd=tau), observed=Y)
    fit = bvs.sample(500, model=fix(model), **QUIET)
    assert fit.draws("beta_slab").std() == pytest.approx(0.01, rel=0.1)


def test_followers_of_other_variables_keep_their_priors():
    """The likelihood is flat, so the posterior is the prior."""
    with pm.Model():
        sd = pm.Uniform("sd", 0.9, 1.1)
        beta = coefficients(scale=sd)
        walk = pm.GaussianRandomWalk("walk", sigma=sd, init_dist=pm.Normal.dist(), shape=3)
        near = pm.Uniform("near", beta[0] - sd, beta[0] + sd)
        pm.Normal("y", walk.sum() + near + X @ beta, 1e4, observed=Y)
        fit = bvs.sample(1000, **QUIET)
    np.testing.assert_allclose(fit.draws("walk").var(axis=0), [1, 2, 3], rtol=0.2)
    assert (fit.draws("near") - fit.draws("beta")[:, 0]).var() == pytest.approx(1 / 3, rel=0.15)


def test_an_inclusion_probability_may_depend_on_other_coefficients():
    with pm.Model():
        first = coefficients("first")
        coefficients("second", inclusion=bvs.Bernoulli(pt.sigmoid(2 * first)))
        pm.Normal("y", X @ first, observed=Y)
        fit = bvs.sample(1000, **QUIET)
    expected = expit(2 * fit.draws("first")).mean(axis=0)
    assert expected[0] > 0.8
    np.testing.assert_allclose(fit.draws("second_gamma").mean(axis=0), expected, atol=0.04)
