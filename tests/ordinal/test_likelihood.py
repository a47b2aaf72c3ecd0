"""The interval kernel, and the two distributions built on it."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

import bvs_pymc as bvs
from bvs_pymc.families.ordinal.interval import log_intervals

CUTS = np.array([-1.0, 0.2, 1.5])


def test_intervals_equal_scipy_far_into_both_tails():
    rng = np.random.default_rng(0)
    lower = rng.standard_normal(4000) * 10 ** rng.uniform(-1, 2.5, 4000)
    upper = lower + 10 ** rng.uniform(-3, 2, 4000)
    lower[:500], upper[500:1000] = -np.inf, np.inf
    inside = np.clip(0, lower, upper)
    expected = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, lower, upper)
    value, by_lower, by_upper = log_intervals(lower, upper)
    np.testing.assert_allclose(value, expected, rtol=1e-11, atol=1e-10)
    for slope, end in ((-by_lower, lower), (by_upper, upper)):
        np.testing.assert_allclose(slope, np.exp(stats.norm.logpdf(end) - expected), 1e-8, 1e-200)


def test_narrow_and_empty_intervals():
    lower = np.array([0.0, 3.0, 1.0, 2.0, np.nan])
    value, _, _ = log_intervals(lower, lower + np.array([1e-30, 2.0**-40, 0, -1, 0]))
    np.testing.assert_allclose(value[:2], np.log([1e-30, 2.0**-40]) + stats.norm.logpdf([0, 3]))
    assert np.isneginf(value[2:]).all()


def test_density_equals_pymcs_and_outlasts_it():
    eta, level = pt.dvector(), np.array([0, 1, 2, 3, 4, -1])
    ours = pytensor.function([eta], pm.logp(bvs.OrdinalProbit.dist(eta, CUTS), level))
    near = np.linspace(-2, 2, 6)
    np.testing.assert_allclose(ours(near), pm.logp(pm.OrderedProbit.dist(near, CUTS), level).eval())
    assert ours(np.full(6, 500.0))[0] == pytest.approx(stats.norm.logcdf(-501))


def test_cutpoints_may_differ_by_row():
    cuts, level = CUTS + np.arange(4)[:, None] / 3, np.arange(4)
    ours = pm.logp(bvs.OrdinalProbit.dist(0.3, cuts), level).eval()
    np.testing.assert_allclose(ours, pm.logp(pm.OrderedProbit.dist(0.3, cuts), level).eval())


def test_first_and_second_derivatives_equal_differences():
    point = pt.dvector()
    density = pm.logp(bvs.OrdinalProbit.dist(point[:4], point[4:]), np.arange(4)).sum()
    slope, direction = pt.grad(density, point), np.random.default_rng(0).standard_normal(7)
    along = pytensor.function([point], [density, slope, pt.grad(slope @ direction, point)])
    at, step = np.r_[45.0, -0.3, 1.0, -50.0, CUTS], 1e-5
    here, up, down = (along(at + shift * direction) for shift in (0, step, -step))
    assert here[1] @ direction == pytest.approx((up[0] - down[0]) / (2 * step))
    np.testing.assert_allclose(here[2], (up[1] - down[1]) / (2 * step), atol=1e-5)


def test_draws_follow_the_density():
    draws = pm.draw(bvs.OrdinalProbit.dist(0.4, CUTS, size=40_000), random_seed=0)
    expected = np.diff(stats.norm.cdf(np.r_[-np.inf, CUTS, np.inf] - 0.4))
    np.testing.assert_allclose(np.bincount(draws) / 40_000, expected, atol=0.01)


def test_prior_and_sampled_cutpoints_are_sorted_normals():
    with pm.Model(coords={"cut": range(3)}):
        cutpoints = bvs.Cutpoints("c", 3, mean=1, sd=2, dims="cut")
        drawn = pm.draw(cutpoints, 3000, random_seed=0)
        idata = pm.sample(3000, tune=300, chains=1, random_seed=0, quiet=True, progressbar=False)
    expected = 1 + 2 * np.array([-1, 0, 1]) * 1.5 / np.sqrt(np.pi)
    for draws in (drawn, idata.posterior["c"].to_numpy()[0]):
        assert (np.diff(draws) > 0).all()
        np.testing.assert_allclose(draws.mean(axis=0), expected, atol=0.2)


def test_cutpoints_refuse_a_mean_for_each():
    with pm.Model(), pytest.raises(ValueError, match="single numbers"):
        bvs.Cutpoints("c", 2, mean=[0, 1])
