"""Tables, predictions and diagnostics."""

import pickle
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support import fit, simulated

import bvs_pymc as bvs
from bvs_pymc.engines.outputs import Chains
from bvs_pymc.results.intervals import interval
from bvs_pymc.results.posterior import sampled_posterior


@pytest.fixture
def model(cystfibr):
    return bvs.Linear("pemax ~ .", cystfibr)


def test_coefficients_given_inclusion_are_those_with_the_term_forced(model):
    forced = fit(model.replace(always=["bmp"]), "exact").coefficients.loc["bmp", ["mean", "sd"]]
    columns = ["mean_if_included", "sd_if_included"]
    assert_allclose(fit(model, "exact").coefficients.loc["bmp", columns], forced)
    assert_allclose(fit(model, "gibbs").coefficients.loc["bmp", columns], forced, rtol=0.08)


def test_intervals_are_quantiles():
    draws = np.random.default_rng(0).normal(size=(3, 101))
    assert_allclose(interval(draws, 0.9), np.quantile(draws, [0.05, 0.95], axis=1))
    with pytest.raises(ValueError, match="ci_prob"):
        interval(draws, 95)


def test_bayes_factors_do_not_depend_on_a_terms_own_prior(model):
    even, doubtful = (
        fit(model.replace(inclusion=bvs.Bernoulli({"age": p})), "exact") for p in (0.5, 0.01)
    )
    assert even.bayes_factors()["age"] == pytest.approx(0.3758483 / (1 - 0.3758483))
    assert doubtful.bayes_factors()["age"] == pytest.approx(even.bayes_factors()["age"])
    assert np.isnan(fit(model.replace(always=["age"]), "exact").bayes_factors()["age"])


def test_signs_and_pairs(model):
    exact = fit(model, "exact")
    signs = exact.signs()
    assert_allclose(signs["negative"], (exact.draws("beta") < 0).mean(axis=0), atol=0.01)
    assert signs.loc["bmp", "negative"] > 10 * signs.loc["bmp", "positive"]
    pairs = exact.pairs(36).set_index(["first", "second"])
    models = exact.top_models(512)
    both = models["probability"] @ models["terms"].map({"weight", "bmp"}.issubset)
    assert pairs.loc[("weight", "bmp"), "both"] == pytest.approx(both, abs=0.01)
    assert pairs.loc[("weight", "bmp"), "relation"] == "go together"
    assert pairs.loc[("age", "weight"), "relation"] == "stand in"


def test_selection_at_a_false_discovery_rate(model):
    exact = fit(model, "exact")
    assert exact.select(0.3).empty
    assert exact.select(0.4).index.tolist() == ["weight", "fev1"]
    assert exact.select(0.4)["fdr"].iloc[-1] == pytest.approx(1 - (0.64095105 + 0.59634068) / 2)


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.parametrize(
    ("using", "terms"), [("best", ["weight", "bmp", "fev1"]), ("median", ["weight", "fev1"])]
)
def test_prediction_from_one_model(model, cystfibr, method, using, terms):
    ols = sm.OLS(cystfibr["pemax"], sm.add_constant(cystfibr[terms])).fit()
    mean = cystfibr["pemax"].mean()
    predicted = fit(model, method).predict(cystfibr, using=using)["mean"]
    assert_allclose(predicted, mean + 25 / 26 * (ols.fittedvalues - mean))


def test_the_pruned_model(model):
    pruned = fit(
        fit(model.replace(slab=bvs.NormalSlab({"tlc": 0.1})), "exact").pruned(0.5), "exact"
    )
    assert pruned.inclusion.to_dict() == {"weight": 1, "fev1": 1}


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.slow
def test_intervals_cover_at_their_rate(method):
    rng, held, trials = np.random.default_rng(0), [], 250
    priors = {"slab": bvs.NormalSlab(1.0), "noise": bvs.HalfNormalNoise(2.0), "standardize": False}
    for _ in range(trials):
        X, weights = rng.normal(size=(21, 4)), rng.uniform(0.2, 5, 21)
        mean = 3 + X @ (rng.normal(size=4) * (rng.random(4) < 0.5))
        y = (
            mean
            + abs(rng.normal(0, 2)) * rng.normal(size=21) * (weights[1:].mean() / weights) ** 0.5
        )
        model = bvs.Linear.from_arrays(X[1:], y[1:], weights=weights[1:], **priors)
        result = fit(model, method, draws=500, chains=2)
        row = result.predict(X[:1], 0.8, weights=weights[:1]).iloc[0]
        line = result.predict(X[:1], 0.8, interval="mean").iloc[0]
        held.append([row["lower"] < y[0] < row["upper"], line["lower"] < mean[0] < line["upper"]])
    assert_allclose(np.mean(held, axis=0), 0.8, atol=3 * np.sqrt(0.8 * 0.2 / trials))


def test_sensitivity(model):
    slabs, inclusions = [bvs.GPrior(), bvs.HyperG()], [bvs.Bernoulli(0.5), bvs.BetaBinomial()]
    table = bvs.sensitivity(
        model, {"wide": {"slab": bvs.GPrior(1e4)}}, slab=slabs, inclusion=inclusions
    )
    assert table.shape == (9, 5)
    assert table.loc["age", "HyperG(a=3.0), Bernoulli(probability=0.5)"] == pytest.approx(
        0.46765813
    )
    assert table["wide"].sum() < table.iloc[:, 1].sum()


def test_compare(model):
    exact, gibbs = fit(model, "exact"), fit(model, "gibbs")
    comparison = bvs.compare(exact=exact, gibbs=gibbs)
    assert comparison.agree
    assert comparison.table.columns.tolist() == ["exact", "gibbs", "gibbs_error"]
    other = bvs.compare(exact=exact, other=fit(model.replace(slab=bvs.GPrior(40)), "gibbs"))
    assert "disagree on 'age'" in other.verdict
    with pytest.raises(ValueError, match="differs from the first in the terms"):
        bvs.compare(exact=exact, pruned=fit(exact.pruned(), "exact"))


def test_a_term_that_is_always_in_is_told_from_a_stuck_one():
    sound = fit(bvs.Linear("y ~ .", simulated(200, 2, (1.0,))), "gibbs")
    assert sound.diagnostics.ok
    assert sound.diagnostics.terms["status"].tolist() == ["always in", "mixing"]
    assert "no sign of a stuck chain" in " ".join(sound.diagnostics.messages)

    draws = dict(sound.posterior.draws.value)
    draws["gamma"] = draws["gamma"] * np.array([1, 1, 1, 0], np.int8)[:, None, None]
    batches = draws["gamma"].reshape(4, 20, -1, 2).mean(axis=2)
    stats = {"diverging": np.arange(4000).reshape(4, -1) < 7}
    posterior = sampled_posterior(
        Chains(draws, batches, draws["gamma"][:, -1], 0, stats), sound.layout
    )
    stuck = bvs.Fit(posterior, sound.layout, replace(sound.record, method="compound"), sound.model)
    assert stuck.diagnostics.terms.loc["x0", "status"] == "stuck"
    assert stuck.inclusion_error["x0"] == pytest.approx(0.25)
    assert "use method='gibbs'" in stuck.diagnostics.problems[0]
    assert "diverged in 7 draws" in stuck.diagnostics.problems[1]


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_arviz_reads_the_draws(model, method):
    result = fit(model, method)
    assert result.idata.posterior["gamma"].dims == ("chain", "draw", "term")
    table = az.summary(result.idata, var_names=["beta"], kind="stats", round_to="none")
    assert table.loc["beta[weight]", "mean"] == pytest.approx(1.04378605, abs=0.07)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).summary(), result.summary())


def test_a_users_text_stays_text():
    data = simulated(30, 40).rename(columns={"x0": "<script>\x1b[2J"})
    result = fit(bvs.Linear("y ~ .", data), "gibbs")
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_() + result.model._repr_html_()
    assert "\x1b" not in repr(result) + repr(result.model) + repr(result.diagnostics)
    assert "30 of 41 rows" in repr(result)
