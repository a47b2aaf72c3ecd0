"""The compiled change of coordinates against the formulas, and its gradient against differences."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.stats import multivariate_normal, norm

from bvs_pymc.engines.compound.operations import Coefficients, Coordinates

MASKS = {"some": [1.0, 0, 1, 1, 0], "all": [1.0] * 5, "none": [0.0] * 5}


def problem(mask, dense):
    rng = np.random.default_rng(3)
    X, W = rng.normal(size=(2, 9, 5))
    omega = W.T @ W / 4 if dense else rng.uniform(0.3, 2, (1, 5))
    h, b, u = rng.normal(size=(3, 5))
    return [np.array(MASKS[mask]), X.T @ X, h, omega, b, np.array(1.7), u]


def compiled(outputs_of, values):
    inputs = [pt.tensor(dtype="float64", shape=(None,) * value.ndim) for value in values]
    return pytensor.function(inputs, outputs_of(*inputs))


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("mask", ["some", "all"])
def test_u_carries_the_density_that_gives_beta_its_prior(mask, dense):
    values = inside, H, h, omega, b, s, u = problem(mask, dense)
    beta, density = compiled(Coefficients(False), values)(*values)
    keep = inside == 1
    prior = (omega if dense else np.diag(omega[0]))[np.ix_(keep, keep)]
    precision = H[np.ix_(keep, keep)] + prior
    spread = s * np.linalg.inv(np.linalg.cholesky(precision).T)
    expected = np.linalg.solve(precision, h[keep] + prior @ b[keep]) + spread @ u[keep]
    np.testing.assert_allclose(beta[keep], expected)
    sd = s / np.sqrt(np.diag(omega) if dense else omega[0])
    np.testing.assert_allclose(beta[~keep], (b + sd * u)[~keep])
    slab = multivariate_normal(b[keep], s**2 * np.linalg.inv(prior)).logpdf(expected)
    assert density == pytest.approx(
        slab + np.linalg.slogdet(spread)[1] + norm.logpdf(u[~keep]).sum()
    )
    back = [*values[:-1], beta]
    np.testing.assert_allclose(compiled(Coordinates(), back)(*back), u)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("mask", MASKS)
def test_the_gradient_equals_finite_differences(mask, dense):
    def cost_and_slopes(*inputs):
        beta, density = Coefficients(False)(*inputs)
        cost = pt.sin(inputs[0] * beta + 1).sum() + 0.7 * density
        return [cost, *pt.grad(cost, inputs[1:])]

    values = problem(mask, dense)
    function, rng = compiled(cost_and_slopes, values), np.random.default_rng(0)
    for place, slope in enumerate(function(*values)[1:], start=1):
        step = rng.normal(size=slope.shape)
        step = 1e-6 * (step + step.T if slope.shape == (5, 5) else step)
        ends = [[*values[:place], values[place] + d, *values[place + 1 :]] for d in (step, -step)]
        change = (function(*ends[0])[0] - function(*ends[1])[0]) / 2
        assert (slope * step).sum() == pytest.approx(change, rel=1e-5, abs=1e-13)


def test_dependent_columns_have_no_density():
    values = problem("all", dense=True)
    X = np.random.default_rng(0).normal(size=(9, 5))
    X[:, 3] = X[:, 0] + X[:, 1]
    values[1] = values[3] = X.T @ X
    function = compiled(Coefficients(True), values)
    assert function(*values)[1] == -np.inf
    assert np.isfinite(function(np.array(MASKS["some"]), *values[1:])[1])
