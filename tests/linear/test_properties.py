"""What must hold for any data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import SCORES, SLABS, fit, simulated

import bvs_pymc as bvs

seeds, priors = st.integers(0, 10_000), st.sampled_from(list((SLABS | SCORES).values()))


@given(seeds, st.integers(2, 13), priors)
def test_order_and_units_change_nothing(seed, columns, priors):
    rng, data = np.random.default_rng(seed), simulated(25, columns, seed=seed)
    units = dict(zip(data, 10 ** rng.uniform(-6, 6, columns + 1), strict=True))
    other = (data + rng.normal(0, 100, columns + 1)) * list(units.values())
    other = other.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    first, second = (fit(bvs.Linear("y ~ .", table, **priors), "exact") for table in (data, other))

    terms = first.inclusion.index
    assert_allclose(second.inclusion[terms], first.inclusion, atol=1e-7)
    rescaled = second.coefficients.loc[terms, "mean"] * [units[t] / units["y"] for t in terms]
    assert_allclose(rescaled, first.coefficients["mean"], atol=1e-7)


@given(seeds, st.integers(2, 9), priors, st.sampled_from(["exact", "gibbs"]))
def test_probabilities_add_up(seed, columns, priors, method):
    result = fit(bvs.Linear("y ~ .", simulated(25, columns, seed=seed), **priors), method)
    slack = 1e-9 if method == "exact" else 0.1
    assert result.inclusion.between(0, 1).all()
    assert result.model_size.sum() == pytest.approx(1)
    assert result.model_size @ result.model_size.index == pytest.approx(
        result.expected_size, abs=slack
    )
    assert 1 - slack < result.top_models(1000)["probability"].sum() < 1 + 1e-9
    assert_allclose(result.signs().sum(axis=1), 1)


@given(seeds, st.floats(-8, 8), priors)
def test_the_scale_of_weights_changes_nothing(seed, power, priors):
    data, weights = simulated(25, 4, seed=seed), np.random.default_rng(seed).uniform(0.1, 3, 25)
    first, second = (
        fit(bvs.Linear("y ~ .", data, weights=w, **priors), "exact")
        for w in (weights, weights * 10**power)
    )
    assert_allclose(second.inclusion, first.inclusion, atol=1e-9)
    assert_allclose(second.coefficients["sd"], first.coefficients["sd"], rtol=1e-7)
