"""Each sampler against the enumerator, at its default run length."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import SCORES, SLABS, assert_agrees, fit, simulated

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

CASES = [("gibbs", name) for name in SLABS | SCORES] + [("compound", name) for name in SLABS]


def assert_same_moments(sampled, exact):
    """Means are within five Monte Carlo errors, and so are second moments."""
    for name in ("beta", "intercept", "sigma"):
        draws, reference = sampled.posterior.draws.value[name], exact.draws(name)
        for power in (1, 2):
            values = (draws - reference.mean(axis=0)) ** power
            expected = (reference - reference.mean(axis=0)) ** power
            batches = values.reshape(40, -1, *values.shape[2:]).mean(axis=1)
            error = np.sqrt(batches.var(axis=0) / 40 + expected.var(axis=0) / 4096)
            assert (np.abs(batches.mean(axis=0) - expected.mean(axis=0)) <= 5 * error).all()


@pytest.mark.parametrize(("name", "response"), [("cystfibr", "pemax"), ("uscrime", "y")])
@pytest.mark.parametrize(("method", "slab"), CASES)
def test_every_slab(name, response, method, slab):
    priors = (SLABS | SCORES)[slab]
    model = bvs.Linear(
        f"{response} ~ .", bvs.load_data(name), inclusion=bvs.Bernoulli(0.5), **priors
    )
    sampled, exact = fit(model, method), fit(model, "exact", draws=20_000)
    assert sampled.method == method
    assert_agrees(sampled, exact)
    assert_same_moments(sampled, exact)
    assert sampled.diagnostics.ok


@pytest.mark.parametrize("method", ["gibbs", "compound"])
@pytest.mark.parametrize(
    "options",
    [
        {"inclusion": bvs.BetaBinomial(expected_size=3, heredity=True, max_size=4)},
        {"inclusion": bvs.Bernoulli({"age": 0.9, "rv": 0, "fev1": 1}), "weights": "height"},
        {"slab": bvs.ShrunkGPrior(mean={"age": 0.4, "bmp": -0.2}), "always": ["bmp"]},
        {"slab": bvs.NormalSlab({"age": 5.0}), "standardize": False, "intercept_sd": 2.0},
    ],
)
def test_factors_and_options(cystfibr, method, options):
    data = cystfibr.assign(band=pd.qcut(cystfibr["weight"], 3, labels=list("abc")))
    model = bvs.Linear("pemax ~ age * bmp + band + fev1 + rv", data, **options)
    sampled, exact = fit(model, method), fit(model, "exact", draws=20_000)
    assert_agrees(sampled, exact)
    assert_same_moments(sampled, exact)


def test_top_models_of_a_sampler_are_ranked_by_score():
    model = bvs.Linear("y ~ .", simulated(40, 22), inclusion=bvs.Bernoulli(0.4))
    sampled, exact = fit(model, "gibbs").top_models(10), fit(model, "exact").top_models(10)
    assert sampled["terms"].tolist() == exact["terms"].tolist()
    assert_allclose(sampled["cumulative"], exact["cumulative"], rtol=0.1)


def test_the_reported_error_is_the_spread_across_seeds(cystfibr):
    model = bvs.Linear("pemax ~ .", cystfibr)
    fits = [fit(model, "gibbs", draws=100, random_seed=seed) for seed in range(60)]
    spread = np.std([result.inclusion for result in fits], axis=0, ddof=1)
    reported = np.mean([result.inclusion_error for result in fits], axis=0)
    assert_allclose(reported, spread, rtol=4 / np.sqrt(2 * 60))


@pytest.mark.parametrize("method", ["gibbs", "compound"])
def test_a_seed_gives_one_result_on_any_number_of_cores(cystfibr, method):
    model = bvs.Linear("pemax ~ .", cystfibr)
    one, two = (fit(model, method, draws=300, tune=200, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.summary(), two.summary(), check_exact=True)
    other = fit(model, method, draws=300, tune=200, random_seed=2)
    assert not other.inclusion.equals(one.inclusion)


def test_steps_are_pymcs_own(cystfibr):
    import pymc as pm

    model = bvs.Linear("pemax ~ .", cystfibr)
    assert isinstance(model.pymc_model, pm.Model)
    assert [type(step) for step in model.steps()] == [pm.BinaryGibbsMetropolis, pm.NUTS]


def test_many_columns_need_no_whole_gram_matrix():
    data = simulated(200, 6000, (1.0, -1.0, 1.0))
    result = fit(bvs.Linear("y ~ .", data), "auto")
    assert result.method == "gibbs"
    assert result.select(0.05).index.sort_values().tolist() == ["x0", "x1", "x2"]
    assert result.diagnostics.ok
