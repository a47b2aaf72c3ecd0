"""A builder that is used inside ``with pm.Model():`` leaves that model alone."""

import numpy as np
import pymc as pm
import pytest
from support import fit, simulated

import bvs_pymc as bvs

pytestmark = pytest.mark.slow

DATA = simulated(40, 3)
BUILDERS = {
    "linear": lambda: bvs.Linear("y ~ .", DATA),
    "ordinal": lambda: bvs.OrderedProbit("y ~ .", DATA.assign(y=np.digitize(DATA["y"], [-1, 1]))),
    "series": lambda: bvs.BSTS("y ~ .", DATA),
}


@pytest.fixture
def outer():
    """Its prefix, coordinates and settings must not reach a builder's model either."""
    with pm.Model("outer", coords={"term": ["mine"]}, check_bounds=False) as model:
        pm.Normal("gamma")
        yield model
    assert (list(model.named_vars), model.coords) == (["outer::gamma"], {"term": ("mine",)})


@pytest.mark.parametrize("family", BUILDERS)
def test_a_builder_declares_a_model_of_its_own(outer, family):
    model = BUILDERS[family]().pymc_model
    assert model.parent is None
    assert model["gamma"] in model.free_RVs
    assert model.coords["term"] == ("x0", "x1", "x2")


@pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")
def test_steps_and_a_fit_use_the_builders_model(outer):
    builder = BUILDERS["linear"]()
    assert builder.steps()[0].vars[0].name == "gamma"
    idata = fit(builder, "compound", draws=10, tune=10, chains=1).idata
    assert list(idata.posterior["term"]) == ["x0", "x1", "x2"]
    assert pm.modelcontext(None) is outer
