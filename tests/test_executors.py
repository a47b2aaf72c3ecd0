"""Work on a real Dask cluster of worker processes gives the local result."""

import os
import signal
from concurrent.futures import Executor
from functools import partial

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import assert_agrees, fit, simulated

import bvs_pymc as bvs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

# Code that one process compiles and another loads from the cache may round differently.
assert_same = partial(pd.testing.assert_frame_equal, rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_a_fit_equals_the_local_one(client, method):
    model = bvs.Linear("y ~ .", simulated(50, 23))
    remote, local = (
        fit(model, method, draws=500, executor=e) for e in (client.get_executor(), None)
    )
    assert_same(remote.summary(), local.summary())
    assert_same(remote.top_models(50), local.top_models(50))


@pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")
def test_compound_chains_are_the_local_ones(client):
    """NUTS magnifies rounding until chains part, so only their first steps can be compared."""
    model, executor = bvs.Linear("y ~ .", simulated(50, 4)), client.get_executor()
    remote, local = (fit(model, "compound", draws=8, tune=0, executor=e) for e in (executor, None))
    assert_same(remote.summary(), local.summary())
    assert_agrees(fit(model, "compound", executor=executor), fit(model, "exact"))


def test_sensitivity_equals_the_local_one(client):
    model, slabs = bvs.Linear("y ~ .", simulated(50, 40)), [bvs.GPrior(), bvs.HyperG()]
    table = partial(bvs.sensitivity, model, slab=slabs, random_seed=1)
    assert_same(table(executor=client.get_executor()), table())


def test_placebos_equal_the_local_ones(client):
    sales = bvs.load_data("texas").pivot(index="date", columns="city", values="sales").iloc[:40, :4]
    periods = ("2000-01", "2002-10"), ("2002-11", "2003-04")
    impact = bvs.causal_impact(sales, sales.columns[0], *periods, random_seed=1, progressbar=False)
    placebos = partial(bvs.placebo_controls, impact, random_seed=1)
    assert_same(placebos(executor=client.get_executor()).table, placebos().table)


class LosesAWorker(Executor):
    """The first worker to start the third task is killed in the middle of it."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.count = executor, marker, 0

    def submit(self, task, *arguments):
        self.count += 1
        marker, doomed = self.marker, self.count == 3

        def attempt():
            if doomed and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return task(*arguments)

        return self.executor.submit(attempt)


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_it_survives_the_loss_of_a_worker(client, tmp_path, method):
    model = bvs.Linear("y ~ .", simulated(50, 24))
    executor = LosesAWorker(client.get_executor(), tmp_path / "killed")
    remote = fit(model, method, executor=executor)
    assert executor.marker.exists()
    assert_same(remote.summary(), fit(model, method).summary())
