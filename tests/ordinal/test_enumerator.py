"""The enumerator against outside answers."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from ordinal.cases import BEPS, exact, survey
from scipy.special import ndtr
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import fit

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

# By importance sampling of every model, in other code, good to about 0.002. The priors are
# NormalSlab(1), a cutpoint sd of 3, and the given probability of inclusion.
REFERENCE = {
    (1525, 0.5): [0.086, 1.0, 1.0, 0.978, 0.091, 0.92, 0.044, 0.044],
    (100, 0.2): [0.029, 0.99, 0.955, 0.118, 0.077, 0.172, 0.028, 0.306],
}
WITHIN = {"exact": 0.005, "gibbs": 0.015, "compound": 0.03}


@pytest.mark.parametrize("method", WITHIN)
@pytest.mark.parametrize(("rows", "probability"), REFERENCE)
def test_beps_matches_the_reference(rows, probability, method):
    data = bvs.load_data("beps").head(rows)
    result = fit(bvs.OrderedProbit(BEPS, data, inclusion=bvs.Bernoulli(probability)), method)
    np.testing.assert_allclose(result.inclusion, REFERENCE[rows, probability], atol=WITHIN[method])
    assert result.diagnostics.ok
    assert result.diagnostics.divergences == 0


def test_a_few_rows_equal_the_likelihood_averaged_over_the_prior():
    data, rng, count = survey(8, (1.0, 0.0), (-0.5, 0.5)), np.random.default_rng(0), 300_000
    X, y = data[["x0", "x1"]].to_numpy() + 1, data["y"].to_numpy()
    cuts = np.sort(0.5 + 1.5 * rng.standard_normal((count, 2)))
    edges = np.c_[np.full(count, -np.inf), cuts, np.full(count, np.inf)]
    slab, models = rng.standard_normal((count, 2)) * [0.7, 2], np.array([*product([0, 1], [0, 1])])
    evidence, total = [], np.zeros(2)
    for model in models:
        eta = (slab * model) @ X.T
        weight = (ndtr(edges[:, y + 1] - eta) - ndtr(edges[:, y] - eta)).prod(axis=1)
        weight *= np.where(model, 0.3, 0.7).prod()
        evidence.append(weight.sum())
        total += weight @ (slab * model)
    result = bvs.OrderedProbit.from_arrays(
        X,
        y,
        slab=bvs.NormalSlab({"x0": 0.7, "x1": 2.0}),
        inclusion=bvs.Bernoulli(0.3),
        cutpoint_mean=0.5,
        cutpoint_sd=1.5,
        standardize=False,
    ).fit("exact")
    np.testing.assert_allclose(result.inclusion, evidence @ models / sum(evidence), atol=0.008)
    np.testing.assert_allclose(result.coefficients["mean"], total / sum(evidence), atol=0.015)
    assert 0 < result.inclusion_error.max() <= 0.001


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_wide_priors_agree_with_statsmodels(method):
    data = bvs.load_data("beps").assign(gender=lambda table: 1.0 * (table["gender"] == "male"))
    X, y = data.drop(columns="economic.cond.national"), data["economic.cond.national"]
    theirs = OrderedModel(y, X.astype(float), distr="probit").fit(method="newton", disp=False)
    wide = {"slab": bvs.NormalSlab(100.0), "cutpoint_sd": 100, "always": list(X)}
    ours, error = fit(bvs.OrderedProbit(BEPS, data, **wide), method), theirs.bse[list(X)]
    assert ((ours.coefficients["mean"] - theirs.params[list(X)]).abs() < 0.1 * error).all()
    np.testing.assert_allclose(ours.coefficients["sd"], error, rtol=0.05)
    cutpoints = theirs.model.transform_threshold_params(theirs.params)[1:-1]
    np.testing.assert_allclose(ours.cutpoints["mean"], cutpoints, atol=0.02)
    np.testing.assert_allclose(ours.predict(), theirs.predict(), atol=0.006)


def test_the_result_is_the_same_however_it_is_run():
    model = bvs.OrderedProbit("y ~ .", survey())
    with ThreadPoolExecutor(3) as executor:
        elsewhere = bvs.enumerate_models(model, executor=executor)
    assert elsewhere.inclusion.equals(bvs.enumerate_models(model, cores=1).inclusion)
    assert elsewhere.top_models(16)["probability"].sum() == pytest.approx(1)
    assert elsewhere.model_size @ np.arange(5) == pytest.approx(elsewhere.expected_size)


def test_too_many_models_are_refused_unless_their_size_is_limited():
    data = survey(60, [2.0] + [0.0] * 29)
    with pytest.raises(ValueError, match="gibbs"):
        exact(data)
    assert exact(data, inclusion=bvs.Bernoulli(0.5, max_size=2)).inclusion["x0"] > 0.999
