"""The linear builder's PyMC model is an ordinary one, whichever route the draws came by."""

import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

DATA = bvs.load_data("cystfibr").assign(band=lambda d: np.array(list("pqr"))[d["age"] % 3])
FORMULA = "pemax ~ weight + bmp + fev1 + band"
QUIET = {"random_seed": 1, "progressbar": False, "cores": 1}
PRIORS = {
    "g-prior": {},
    "shrunk": {"slab": bvs.ShrunkGPrior(mean={"bmp": -0.3}), "noise": bvs.InverseGammaNoise()},
    "normal": {"slab": bvs.NormalSlab({"bmp": 0.4}), "intercept_sd": 2.0, "standardize": False},
    "ssvs": {"slab": bvs.SSVS(0.05, 1.0), "noise": bvs.HalfNormalNoise()},
    "hyper-g/n": {"slab": bvs.HyperGN(), "inclusion": bvs.Bernoulli({"weight": 0})},
    "zellner-siow": {"slab": bvs.ZellnerSiow()},
}


def means(fit, X):
    draws = fit.idata.posterior
    return draws["intercept"].values[..., None] + draws["beta"].values @ X.T


def check_log_likelihood(model, fit):
    pm.compute_log_likelihood(fit.idata, model=model.pymc_model, progressbar=False)
    sigma = fit.idata.posterior["sigma"].values[..., None]
    expected = stats.norm.logpdf(
        DATA["pemax"], means(fit, model.pymc_model["X"].get_value()), sigma
    )
    np.testing.assert_allclose(fit.idata.log_likelihood["y"], expected, rtol=1e-7)


@pytest.mark.parametrize("priors", PRIORS)
def test_gibbs_and_exact_draws_give_their_own_log_likelihood(priors):
    model = bvs.Linear(FORMULA, DATA, **PRIORS[priors])
    for method in ("gibbs", "exact"):
        check_log_likelihood(model, model.fit(method, draws=200, **QUIET))


@pytest.mark.parametrize("method", ["compound", "gibbs", "exact"])
def test_predictions_for_new_rows_use_the_draws_as_they_are(method):
    model = bvs.Linear(FORMULA, DATA)
    fit = model.fit(method, draws=500, **QUIET)
    check_log_likelihood(model, fit)
    X = 3 * model.pymc_model["X"].get_value()[:6]
    with model.pymc_model:
        pm.set_data({"X": X})
        options = {"var_names": ["beta", "y"], "predictions": True, "progressbar": False}
        new = pm.sample_posterior_predictive(fit.idata, random_seed=1, **options).predictions
    np.testing.assert_allclose(new["beta"], fit.idata.posterior["beta"], atol=1e-9)
    scores = (new["y"].values - means(fit, X)) / fit.idata.posterior["sigma"].values[..., None]
    assert stats.kstest(scores.ravel(), "norm").pvalue > 0.001


def test_a_fit_after_set_data_is_still_of_the_builders_rows():
    model = bvs.Linear(FORMULA, DATA)
    before = model.fit("compound", draws=200, chains=1, **QUIET)
    pm.set_data({"response": DATA["pemax"].to_numpy(float)[::-1]}, model=model.pymc_model)
    after = model.fit("compound", draws=200, chains=1, **QUIET)
    np.testing.assert_array_equal(after.draws("beta"), before.draws("beta"))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_compare_prefers_the_model_with_the_predictors():
    models = {"full": bvs.Linear(FORMULA, DATA), "poor": bvs.Linear("pemax ~ band", DATA)}
    fits = {name: model.fit("gibbs", draws=1000, **QUIET) for name, model in models.items()}
    for name, fit in fits.items():
        check_log_likelihood(models[name], fit)
    assert list(az.compare({name: fit.idata for name, fit in fits.items()}).index) == list(models)


def test_prior_draws_follow_the_prior_and_obey_its_constraints():
    data = DATA.assign(copy=DATA["weight"])
    inclusion, noise = bvs.BetaBinomial(heredity=True, max_size=3), bvs.HalfNormalNoise()
    formula = "pemax ~ weight * bmp + copy"
    model = bvs.Linear(formula, data, bvs.GPrior(4), inclusion, noise, intercept_sd=2.0)
    prior = pm.sample_prior_predictive(3000, model.pymc_model, random_seed=1).prior.sel(chain=0)
    gamma = prior["gamma"].to_pandas().astype(bool)
    assert not (gamma["weight"] & gamma["copy"]).any()
    assert gamma[gamma["weight:bmp"]][["weight", "bmp"]].all(axis=None)
    alone = (gamma["bmp"] & (gamma.sum(axis=1) == 1)).to_numpy()
    beta = (prior["beta"].sel(column="bmp") / prior["sigma"]).values[alone]
    assert stats.kstest(beta * data["bmp"].std() * np.sqrt(24 / 4), "norm").pvalue > 0.001
    level = (prior["level"] - data["pemax"].mean()) / prior["sigma"]
    assert stats.kstest(level / 2, "norm").pvalue > 0.001


@pytest.mark.parametrize(
    ("options", "mend"),
    [({"intercept_sd": 1.0}, "noise="), ({"noise": bvs.HalfNormalNoise()}, "intercept_sd=")],
)
def test_an_improper_prior_has_no_draws(options, mend):
    with pytest.raises(ValueError, match=f"improper.*Pass {mend}"):
        pm.sample_prior_predictive(5, bvs.Linear(FORMULA, DATA, **options).pymc_model)


def test_the_steps_run_in_spawned_processes():
    model = bvs.Linear(FORMULA + " + copy", DATA.assign(copy=DATA["weight"]))
    assert [step.name for step in model.steps()] == ["binary_gibbs_metropolis", "nuts", "swap"]
    options = {"chains": 2, "cores": 2, "mp_ctx": "spawn", "compute_convergence_checks": False}
    with model.pymc_model:
        idata = pm.sample(2000, tune=300, step=model.steps(), random_seed=1, quiet=True, **options)
    found = idata.posterior["gamma"].mean(("chain", "draw"))
    np.testing.assert_allclose(found, bvs.enumerate_models(model).inclusion, atol=0.04)


ENDLESS = """
import signal, sys
import bvs_pymc as bvs
from bvs_pymc.support.parallel import Progress

def announce(self):
    if self.done[0] > 0:
        Progress.refresh = lambda self: None
        print("sampling", flush=True)

Progress.refresh = announce
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
model = bvs.Linear("pemax ~ .", bvs.load_data("cystfibr"))
try:
    model.fit("compound", draws=500_000, chains=2, cores=int(sys.argv[1]))
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It sends SIGINT.")
@pytest.mark.parametrize("cores", [1, 2])
def test_ctrl_c_raises_and_returns_no_shorter_trace(cores):
    command = [sys.executable, "-c", ENDLESS, str(cores)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "sampling\n"
            process.send_signal(signal.SIGINT)
            assert process.stdout.read() == "interrupted\n"
        finally:
            process.kill()
