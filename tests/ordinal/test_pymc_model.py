"""The builder's model is an ordinary PyMC model."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from ordinal.cases import survey
from scipy import stats
from support import fit

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

DATA = survey(80) + np.array([3, 0, 0, 0, 0])
OPTIONS = {"slab": bvs.NormalSlab(0.7), "cutpoint_mean": 1, "cutpoint_sd": 2, "standardize": False}


def test_prior_draws_follow_the_stated_prior():
    model = bvs.OrderedProbit("y ~ .", DATA, inclusion=bvs.Bernoulli(0.3), **OPTIONS)
    assert [type(step) for step in model.steps()] == [pm.BinaryGibbsMetropolis, pm.NUTS]
    idata = pm.sample_prior_predictive(2000, model=model.pymc_model, random_seed=0)
    gamma, beta, cuts = (idata.prior[name].to_numpy()[0] for name in ("gamma", "beta", "cutpoints"))
    assert gamma.mean() == pytest.approx(0.3, abs=0.02)
    assert (beta[gamma == 0] == 0).all()
    assert (np.diff(cuts) > 0).all()
    assert stats.kstest(beta[gamma == 1] / 0.7, "norm").pvalue > 0.001
    assert stats.kstest((cuts.ravel() - 1) / 2, "norm").pvalue > 0.001
    assert set(np.unique(idata.prior_predictive["y"])) == {0, 1, 2, 3}


@pytest.mark.parametrize("method", ["compound", "gibbs", "exact"])
def test_loo_and_new_data_use_the_fitted_draws(method):
    model = bvs.OrderedProbit("y ~ .", DATA)
    result, new = fit(model, method, draws=600, chains=2), DATA.head(3).assign(x0=[0.0, 3, 6])
    idata = result.idata.copy()
    with model.pymc_model:
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.set_data({"X": new.drop(columns="y").to_numpy()}, coords={"row": range(3)})
        names = ["y", "beta", "cutpoints"]
        drawn = pm.sample_posterior_predictive(
            idata, var_names=names, predictions=True, random_seed=0, progressbar=False
        ).predictions
    own = result.predict().to_numpy()[np.arange(80), DATA["y"]]
    np.testing.assert_allclose(np.exp(idata.log_likelihood["y"]).mean(("chain", "draw")), own)
    assert 0 < np.log(own).sum() - az.loo(idata).elpd < 8
    for name in names[1:]:
        np.testing.assert_allclose(drawn[name], idata.posterior[name], atol=1e-9)
    shares = (drawn["y"].to_numpy()[..., None] == np.arange(4)).mean(axis=(0, 1))
    np.testing.assert_allclose(shares, result.predict(new), atol=0.07)
