from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import simulated

import bvs_pymc as bvs
from bvs_pymc.priors import margins
from bvs_pymc.priors.space import resolve_inclusion

FACTORS = [["a"], ["b"], ["c"], ["a", "b"], ["a", "c"], ["b", "c"], ["a", "b", "c"], ["d"]]
TERMS = [":".join(parts) for parts in FACTORS]


@pytest.mark.parametrize(
    "prior",
    [
        bvs.Bernoulli({"a": 0.9, "d": 0.1}),
        bvs.Bernoulli({"a": 0.9, "d": 0.1}, max_size=3),
        bvs.ExpectedSize(5, heredity=True),
        bvs.BetaBinomial(2, 3, heredity=True, max_size=7),
    ],
)
@pytest.mark.parametrize(("most_parents", "within"), [(12, 1e-12), (0, 0.03)])
def test_margins_are_sums_over_models(monkeypatch, prior, most_parents, within):
    monkeypatch.setattr(margins, "_MOST_PARENTS", most_parents)
    space = resolve_inclusion(prior, TERMS, factors=FACTORS).space
    models = np.array(list(product([False, True], repeat=8)))
    weights = np.exp(space.log_prior(models))
    weights /= weights.sum()
    assert_allclose(space.margins[0], weights @ models, atol=within)
    assert_allclose(space.margins[1], np.bincount(models.sum(axis=1), weights), atol=within)


def test_beta_binomial_by_its_expected_size():
    resolved = resolve_inclusion(bvs.BetaBinomial(expected_size=2), TERMS, always=["d"])
    assert resolved.prior == bvs.BetaBinomial(1, 2.5)
    assert_allclose(resolved.space.margins[1], stats.betabinom.pmf(range(8), 7, 1, 2.5))


def test_heredity_reaches_forced_and_removed_terms():
    prior = bvs.Bernoulli({"c": 0}, heredity=True)
    resolved = resolve_inclusion(prior, TERMS, always=["a:b"], factors=FACTORS)
    assert np.array(TERMS)[resolved.live].tolist() == ["a", "b", "a:b", "d"]
    assert resolved.space.forced.tolist() == [True, True, True, False]


@pytest.mark.parametrize(("columns", "probability"), [(10, 0.5), (50, 0.1)])
def test_a_printed_model_shows_its_defaults(columns, probability):
    text = repr(bvs.Linear("y ~ .", simulated(60, columns)))
    assert "GPrior(g=60)" in text
    assert f"Bernoulli(probability={probability})" in text
    assert "1/σ²" in text


def test_the_benchmark_g():
    models = [bvs.Linear("y ~ .", simulated(60, p), bvs.GPrior("benchmark")) for p in (5, 9)]
    assert [model.priors["slab"].g for model in models] == [60, 81]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bvs.GPrior(-1), "g .* above 0"),
        (lambda: bvs.NormalSlab({"a": np.nan}), "sd for 'a'"),
        (lambda: bvs.SSVS(1.0, 0.5), "slab_sd must be a finite number above 1"),
        (lambda: bvs.HyperG(2), "a must be a finite number above 2"),
        (lambda: bvs.ShrunkGPrior(1, 1.5), "diagonal_shrinkage"),
        (lambda: bvs.InverseGammaNoise(1, 1), "expected_r2"),
        (lambda: bvs.Bernoulli(1.2), "probability must be a number from 0 to 1"),
        (lambda: bvs.BetaBinomial(1, 1, expected_size=2), "not both"),
        (lambda: bvs.ExpectedSize(2, max_size=0), "max_size"),
    ],
)
def test_bad_priors(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"always": ["x9"]}, "always names 'x9'"),
        ({"inclusion": bvs.Bernoulli({"z": 0.5})}, "inclusion names 'z'"),
        ({"inclusion": bvs.Bernoulli({"x0": 0}), "always": ["x0"]}, "forces out: 'x0'"),
        ({"inclusion": bvs.BetaBinomial(expected_size=3)}, "expected_size .* below 3"),
        ({"inclusion": bvs.ExpectedSize(3, max_size=2)}, "more than its max_size"),
        ({"inclusion": 0.5}, "inclusion must be"),
        ({"slab": bvs.GPrior}, "slab must be"),
        ({"slab": bvs.NormalSlab({"z": 1})}, "sd names 'z'"),
        ({"slab": bvs.BIC(), "noise": bvs.InverseGammaNoise()}, "takes no noise"),
        ({"missing": "mean"}, "missing must be"),
    ],
)
def test_priors_that_do_not_fit_the_model(options, message):
    with pytest.raises(ValueError, match=message):
        bvs.Linear("y ~ .", simulated(20, 3), **options)


def test_an_effective_size_is_printed_short():
    assert repr(bvs.GPrior(np.float64(1000 / 7))) == "GPrior(g=142.857)"
    assert [repr(bvs.GPrior(g)) for g in (25, None)] == ["GPrior(g=25)", "GPrior(g=None)"]
