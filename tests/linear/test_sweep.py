"""The sweep's fast updates against the naive formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bvs_pymc.engines.gibbs import gram, model_state, moves
from bvs_pymc.engines.gibbs.evidence import UNKNOWN_VARIANCE, Evidence
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support import compiled

STARTS = np.array([0, 1, 2, 5, 6, 8, 9])
TERMS = len(STARTS) - 1


def naive_log_posterior(X, y, slab, log_odds, model):
    held = np.repeat(model, np.diff(STARTS))
    X, mean = X[:, held], slab.mean[held]
    prior = slab.gram_weight * X.T @ X + np.diag(slab.ridge[held])
    posterior, pull = X.T @ X + prior, X.T @ y + prior @ mean
    squares = 0.3 + y @ y + mean @ prior @ mean - pull @ np.linalg.solve(posterior, pull)
    determinants = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(posterior)[1]
    return determinants / 2 - 10 * np.log(squares) + log_odds @ model


@given(st.integers(0, 1000), st.lists(st.integers(0, TERMS - 1), max_size=30), st.booleans())
def test_flips_keep_the_log_posterior(seed, flips, whole_gram):
    rng = np.random.default_rng(seed)
    X, y, log_odds = rng.normal(size=(20, 9)), rng.normal(size=20), rng.normal(size=TERMS)
    slab = ResolvedSlab(0.1, rng.uniform(0.1, 1, 9), np.r_[0.5, np.zeros(8)], True)
    space = ModelSpace(np.zeros(TERMS, bool), log_odds, np.zeros(TERMS + 1), np.empty((0, 2), int))
    cache = gram.make_gram(X, constant=whole_gram)
    if not whole_gram:  # three slots, so that rows are dropped and computed again
        cache = cache._replace(rows=cache.rows[:3], owner=np.array([-1, -1, -1, 0]))
    chain = model_state.make_model_state(space.forced, space, STARTS, cache, slab)
    evidence = Evidence(UNKNOWN_VARIANCE, 10.0, 0.3)
    chain.response[:9] = y @ X
    chain.status["total"] = y @ y
    model_state.start(chain)
    for term in flips:
        assert model_state.try_flip(chain, term)

    model = chain.included.copy()
    here = naive_log_posterior(X, y, slab, log_odds, model)
    assert model_state.log_posterior(chain, evidence) == pytest.approx(here, abs=1e-9)
    for term, flipped in enumerate(model ^ np.eye(TERMS, dtype=bool)):
        expected = naive_log_posterior(X, y, slab, log_odds, flipped) - here
        assert model_state.flip_log_ratio(chain, evidence, term) == pytest.approx(
            expected, abs=1e-9
        )
    moves._weigh_window(chain, evidence, 0)
    for term in np.flatnonzero(chain.terms.simple):
        odds = np.exp(model_state.flip_log_ratio(chain, evidence, term))
        chance = (1 if model[term] else odds) / (1 + odds)
        assert chain.scratch[1, STARTS[term]] == pytest.approx(chance)


def test_elementary_functions():
    rng = np.random.default_rng(0)
    positive = np.r_[np.exp(rng.uniform(-700, 700, 2000)), 1 + rng.normal(0, 1e-6, 100), 1.0]
    assert_allclose([compiled.log(x) for x in positive], np.log(positive), rtol=1e-15)
    powers = np.r_[rng.uniform(-699, 699, 2000), 0.0]
    assert_allclose([compiled.exp(x) for x in powers], np.exp(powers), rtol=1e-15)
    assert compiled.exp(-np.inf) == 0
