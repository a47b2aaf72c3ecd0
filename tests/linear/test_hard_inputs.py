"""Data that break other tools, on every route."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import ROUTES, SLABS, assert_agrees, fit, g_prior_by_least_squares, simulated

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

every_route = pytest.mark.parametrize("method", ROUTES)
WITHIN = {"exact": 1e-6, "gibbs": 0.01, "compound": 0.03}


def assert_least_squares(data, method, g=None, **options):
    result = fit(bvs.Linear("y ~ .", data, bvs.GPrior(g), bvs.Bernoulli(0.5)), method, **options)
    blocks = [data[name] - data[name].mean() for name in data.columns.drop("y")]
    expected = g_prior_by_least_squares(blocks, data["y"], g or len(data))
    assert_allclose(result.inclusion, expected, atol=WITHIN[method])
    assert np.isfinite(result.summary()[["mean", "sd", "lower", "upper"]]).all(axis=None)
    assert np.isfinite(result.predict(data[:5])).all(axis=None)
    return result


@every_route
def test_duplicates_and_sums(method):
    data = simulated(40, 4, (3.0, 2.0)).eval("twin = x0").eval("both = x1 + x2")
    result = assert_least_squares(data, method)
    assert result.inclusion["twin"] == pytest.approx(0.5, abs=WITHIN[method])


@every_route
def test_columns_correlated_at_four_nines(method):
    data = simulated(200, 4)
    data["x3"] = 0.9999 * data["x0"] + np.sqrt(1 - 0.9999**2) * data["x3"]
    assert_least_squares(data, method)


@every_route
def test_a_constant_column_is_no_candidate(method):
    data = simulated(30, 4)
    with pytest.warns(bvs.DataWarning, match="'flat'"):
        model = bvs.Linear("y ~ .", data.assign(flat=0.1), inclusion=bvs.ExpectedSize(1))
    result = fit(model, method)
    clean = fit(bvs.Linear("y ~ .", data, inclusion=bvs.Bernoulli(0.25)), "exact")
    assert_allclose(result.inclusion, [*clean.inclusion, 0], atol=WITHIN[method])
    assert result.coefficients.loc["flat", "mean"] == 0
    assert "'flat'" in repr(result)


@every_route
def test_more_columns_than_rows(method):
    assert_least_squares(simulated(7, 10), method)


@pytest.mark.parametrize("slab", SLABS)
def test_more_columns_than_rows_under_every_slab(slab):
    model = bvs.Linear("y ~ .", simulated(8, 12), inclusion=bvs.Bernoulli(0.5), **SLABS[slab])
    assert_agrees(fit(model, "gibbs", draws=4000), fit(model, "exact"))


@every_route
def test_a_perfect_fit(method):
    assert_least_squares(simulated(20, 5, noise=0), method)


@pytest.mark.parametrize("slab", ["shrunk", "normal"])
def test_a_perfect_fit_under_a_proper_noise_prior(slab):
    model = bvs.Linear("y ~ .", simulated(20, 5, noise=0), **SLABS[slab])
    assert_agrees(fit(model, "gibbs"), fit(model, "exact"))


@pytest.mark.parametrize("slab", [bvs.HyperG(), bvs.ZellnerSiow(), bvs.BIC(), bvs.EmpiricalBayes()])
@pytest.mark.parametrize("columns", [5, 40])
def test_infinite_evidence_is_refused(slab, columns):
    with pytest.raises(ValueError, match="'x0', 'x1' fit the response perfectly"):
        bvs.Linear("y ~ .", simulated(20, columns, noise=0), slab)


def test_bic_is_refused_when_any_response_would_fit():
    with pytest.raises(ValueError, match="perfectly"):
        bvs.Linear("y ~ .", simulated(8, 12), bvs.BIC())
    limited = bvs.Linear("y ~ .", simulated(8, 12), bvs.BIC(), bvs.Bernoulli(max_size=3))
    assert_agrees(fit(limited, "gibbs"), fit(limited, "exact"))


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.parametrize(("noise", "g"), [(1.0, None), (1e-5, None), (1e-5, 1e12)])
def test_a_million_rows(method, noise, g):
    data = simulated(1_000_000, 4, (1.0, -1.0, 0.0045 * noise), noise=noise)
    assert_least_squares(data, method, g)


@every_route
def test_r_squared_within_1e_10_of_one(method):
    data = simulated(300, 12, (1.0, -1.0, 3e-6), noise=1e-5)
    result = assert_least_squares(data, method, g=1e12)
    assert result.coefficients.loc["x0", "sd"] == pytest.approx(1e-5 / 300**0.5, rel=0.25)


@every_route
def test_extreme_scales(method):
    data = simulated(40, 4)
    wild = data * [1e-9, 1e12, 1, 1, 1e-7] + [0, 0, 1e9, 0, 0]
    result, clean = fit(bvs.Linear("y ~ .", wild), method), fit(bvs.Linear("y ~ .", data), "exact")
    assert_allclose(result.inclusion, clean.inclusion, atol=WITHIN[method])
    assert_allclose(result.predict(wild)["mean"] * 1e7, clean.predict(data)["mean"], atol=0.05)


@pytest.mark.parametrize("slab", ["g", "shrunk", "normal", "ssvs"])
@pytest.mark.parametrize("formula", ["y ~ group + x0", "y ~ group * x0", "y ~ C(group) * x0"])
def test_the_baseline_level_changes_nothing(slab, formula):
    data = simulated(45, 1, (0.4,)).assign(group=list("aabbbcccc") * 5)
    data["y"] += (data["group"] == "a") * (0.7 + data["x0"])
    results = [
        fit(bvs.Linear(formula, data.astype({"group": levels}), **SLABS[slab]), "exact")
        for levels in (pd.CategoricalDtype(list("abc")), pd.CategoricalDtype(list("cab")))
    ]
    assert_allclose(results[0].inclusion, results[1].inclusion, atol=1e-8)
    assert_allclose(results[0].predict()["mean"], results[1].predict()["mean"], atol=1e-8)


def test_a_forced_term_leaves_the_prior_on_the_others():
    data = simulated(30, 5)
    model = bvs.Linear("y ~ .", data, inclusion=bvs.ExpectedSize(1), always=["x4"])
    result = fit(model, "exact")
    blocks = [data[f"x{j}"] for j in range(5)]
    expected = g_prior_by_least_squares(
        blocks,
        data["y"],
        30,
        lambda model: model[:4].sum() * np.log(1 / 3) if model[4] else -np.inf,
    )
    assert_allclose(result.inclusion, expected)
    assert_allclose(result.prior_inclusion, [0.25] * 4 + [1])


def test_dependent_forced_terms_are_refused():
    with pytest.raises(ValueError, match="'x0', 'twin' have linearly dependent"):
        bvs.Linear("y ~ .", simulated(30, 2).eval("twin = x0"), always=["x0", "twin"])


@pytest.mark.parametrize("method", ["exact", "gibbs", "auto"])
def test_no_terms_at_all(method):
    data = simulated(30, 2)
    result = fit(bvs.Linear("y ~ 1", data), method)
    assert result.summary().loc["Intercept", "mean"] == pytest.approx(data["y"].mean(), abs=0.02)
    assert result.top_models(3)["terms"].tolist() == [()]
    assert len(result.predict(data)) == 30
    assert "Intercept" in repr(result)


@every_route
def test_a_sum_of_columns_on_different_scales(method):
    data = simulated(200, 3, (0, 1.0)).eval("x0 = 3000 * x0").eval("end = x0 + x1")
    model = bvs.Linear("y ~ .", data)
    result, exact = fit(model, method), fit(model, "exact")
    assert not result.draws("gamma")[:, [0, 1, 3]].all(axis=1).any()
    assert_agrees(result, exact)


def test_raw_powers_that_cannot_be_told_apart_are_refused():
    data = simulated(200, 1, ()).assign(year=np.arange(200) % 11 + 2010)
    data["y"] += ((data["year"] - 2015) / 3) ** 3
    with pytest.raises(ValueError, match=r"almost nothing of 'year', .* 'I\(year \*\* 3\)'"):
        bvs.Linear("y ~ year + I(year**2) + I(year**3)", data)
    assert fit(bvs.Linear("y ~ poly(year, 3)", data), "exact").inclusion.iloc[0] > 0.99


def test_noise_that_many_columns_could_fit_is_no_perfect_fit():
    result = fit(bvs.Linear("y ~ .", simulated(100, 500, (1.0,)), bvs.ZellnerSiow()), "auto")
    assert result.select().index.tolist() == ["x0"]


@pytest.mark.parametrize("slab", [bvs.SSVS(0.01, 1), bvs.NormalSlab(1)])
def test_priors_swamped_by_the_datas_units_are_refused(slab):
    data = simulated(40, 3).eval("x1 = 1e12 * x1").eval("twin = x1")
    with pytest.raises(ValueError, match="units of 'x1', 'twin'"):
        bvs.Linear("y ~ .", data, slab, standardize=False)


def test_the_median_model_holds_one_of_two_duplicates():
    exact = fit(bvs.Linear("y ~ .", simulated(60, 2, (3.0, 2.0)).eval("twin = x0")), "exact")
    assert exact.pruned().design.terms == ("x0", "x1")
    assert_allclose(exact.predict(using="median")["mean"], exact.predict()["mean"], atol=1e-6)
