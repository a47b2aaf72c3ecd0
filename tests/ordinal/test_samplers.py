"""Both samplers against the enumerator, and gibbs against its own prior."""

import pickle

import numpy as np
import pytest
from arviz_stats.base import array_stats
from ordinal.cases import survey, with_groups
from scipy import stats
from support import assert_agrees, fit

import bvs_pymc as bvs
from bvs_pymc.families.ordinal.interval import FAR, truncate

pytestmark = pytest.mark.slow


def two_modes():
    data, rng = survey(200, (2.0, 0, 0, 0, 0)), np.random.default_rng(1)
    signal = data["x0"]
    rest = signal - data["x2"] - data["x3"] + 0.02 * rng.standard_normal(200)
    data = data.assign(x0=signal - data["x1"], x4=rest)
    return bvs.OrderedProbit("y ~ .", data, inclusion=bvs.Bernoulli(0.9, max_size=3))


def hidden_pair():
    data = survey(200, (0.5, 0.8, 0, 0))
    data["x1"] = data["x2"] + 0.1 * data["x1"]
    return bvs.OrderedProbit("y ~ .", data, None, bvs.NormalSlab(5.0), bvs.Bernoulli(0.01))


def near_duplicates():
    data = survey(200, (1.0, 0.2, 0, 0))
    return bvs.OrderedProbit("y ~ .", data.assign(x2=data["x0"], x3=data["x1"] + data["x3"] / 70))


def constrained():
    prior = bvs.BetaBinomial(2, 1, max_size=3, heredity=True)
    formula = "y ~ x0 * x1 + x1 * group"
    return bvs.OrderedProbit(formula, with_groups(), inclusion=prior, always=["x0"])


def uncentred():
    data = survey(30) * [1, 1, 10, 0.1, 1] + [5, 0, 20, 3, 0]
    return bvs.OrderedProbit("y ~ .", data, standardize=False, cutpoint_mean=2, cutpoint_sd=1)


def outlying():
    data = survey()
    data.loc[0, ["x0", "y"]] = -30, 3
    return bvs.OrderedProbit("y ~ .", data)


HARD = {
    "two modes": two_modes,
    "hidden pair": hidden_pair,
    "near duplicates": near_duplicates,
    "size, heredity and a factor": constrained,
    "uncentred": uncentred,
    "outlying row": outlying,
    "separated": lambda: bvs.OrderedProbit("y ~ .", survey(60, (1.0, 0, 0, 0), noise=0)),
    "empty levels": lambda: bvs.OrderedProbit("y ~ .", survey(), levels=[-1, 0, 1, 1.5, 2, 3, 4]),
    "binary": lambda: bvs.OrderedProbit("y ~ .", survey(cutpoints=[1.0])),
    "six rows": lambda: bvs.OrderedProbit("y ~ .", survey(6), cutpoint_mean=-1, cutpoint_sd=0.7),
}


def assert_same_posterior(sampled, exact):
    assert_agrees(sampled, exact, within={"gibbs": 0.015, "compound": 0.03}[sampled.method])
    for table in ("cutpoints", "coefficients"):
        found, expected = getattr(sampled, table), getattr(exact, table)
        gap = (found - expected)[["mean", "sd"]].abs().max(axis="columns")
        assert (gap < 0.1 * expected["sd"] + 0.01).all()
    assert sampled.diagnostics.ok


@pytest.mark.parametrize("case", HARD)
def test_gibbs_equals_the_enumerator(case):
    model = HARD[case]()
    assert_same_posterior(fit(model, "gibbs"), fit(model, "exact"))


@pytest.mark.parametrize("case", ["two modes", "size, heredity and a factor", "separated"])
def test_compound_equals_the_enumerator(case):
    model = HARD[case]()
    assert_same_posterior(fit(model, "compound", chains=2), fit(model, "exact"))


def test_constraints_hold_in_every_draw():
    result = fit(constrained(), "gibbs")
    gamma, beta = result.idata.posterior["gamma"], result.draws("beta")
    assert (gamma.sel(term="x1:group") <= gamma.sel(term="group")).all()
    assert gamma.sum("term").max() == 4
    assert ((beta != 0) == result.draws("gamma")[:, result.layout.term_of_column]).all()


@pytest.mark.parametrize("ends", [(-FAR, 0.3), (-0.2, 0.1), (2, FAR), (-45, -44.9), (300, FAR)])
def test_truncated_draws_are_the_quantiles_of_their_uniforms(ends):
    values = (np.arange(1000) + 0.5) / 1000
    expected = stats.truncnorm.ppf(
        values, *(end if abs(end) < FAR else end * np.inf for end in ends)
    )
    truncate(np.full(1000, float(ends[0])), np.full(1000, float(ends[1])), values)
    np.testing.assert_allclose(np.sort(values), expected, atol=1e-7)


def test_gibbs_is_calibrated_on_data_from_the_prior():
    rng, ranks, claimed, real = np.random.default_rng(0), [], [], []
    options = {"levels": range(4), "standardize": False, "cutpoint_mean": 0.5, "cutpoint_sd": 1.0}
    while len(ranks) < 400:
        X, gamma = 0.3 + 0.5 * rng.standard_normal((25, 6)), rng.random(6) < 0.5
        beta, cutpoints = gamma * rng.standard_normal(6), np.sort(rng.normal(0.5, 1, 3))
        y = np.searchsorted(cutpoints, X @ beta + rng.standard_normal(25))
        if np.ptp(y) == 0:  # a choice by the data alone leaves the ranks uniform
            continue
        model = bvs.OrderedProbit.from_arrays(X, y, **options)
        result = fit(model, "gibbs", chains=1, draws=99, tune=10)
        draws = np.c_[result.draws("beta")[:, :2], result.draws("cutpoints")]
        truth = np.r_[beta[:2], cutpoints]
        ranks.append((draws < truth).sum(0) + rng.integers((draws == truth).sum(0) + 1))
        claimed.extend(result.inclusion)
        real.extend(gamma)
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 10, minlength=10)).pvalue > 0.001
    likely = np.abs(np.array(claimed) - 0.7) < 0.1
    assert np.mean(real, where=likely) == pytest.approx(0.7, abs=3 * np.sqrt(0.21 / likely.sum()))


def test_the_default_fit_finds_three_among_two_hundred():
    data = survey(60, [1.5, -1.5, 1.5] + [0] * 197, (-2, 0, 2))
    result = fit(bvs.OrderedProbit("y ~ .", data), "auto")
    assert result.method == "gibbs"
    assert result.inclusion.iloc[:3].min() > 0.99
    assert result.inclusion.iloc[3:].sum() < 5
    assert result.diagnostics.ok
    assert result.diagnostics.terms["spread"].max() < 0.05


def test_cutpoints_keep_mixing_with_many_rows():
    result = fit(bvs.OrderedProbit("y ~ .", survey(20_000)), "gibbs", draws=250, chains=2)
    cutpoints = result.idata.posterior["cutpoints"].to_numpy()
    assert array_stats.ess(cutpoints, chain_axis=0, draw_axis=1).min() > 200
    np.testing.assert_allclose(result.cutpoints["mean"], [-1, 0, 1], atol=0.04)


def test_a_seed_fixes_the_draws_on_any_number_of_cores():
    model = bvs.OrderedProbit("y ~ .", survey())
    one = fit(model, "gibbs", draws=100, cores=1)
    two = fit(pickle.loads(pickle.dumps(model)), "gibbs", draws=100, cores=2)
    np.testing.assert_array_equal(one.draws("cutpoints"), two.draws("cutpoints"))
