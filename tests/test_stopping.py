"""Without ``draws=``, a run is as long as its answer needs."""

import numpy as np
import pytest
from support import assert_agrees, fit, simulated

import bvs_pymc as bvs
from bvs_pymc.results import stopping


def length(result):
    return result.posterior.draws.value["gamma"].shape[1]


@pytest.mark.slow
def test_a_clear_answer_stops_sooner_than_a_doubtful_one(cystfibr):
    clear = fit(bvs.Linear("y ~ .", simulated(25, 2, (3.0, 3.0))), "compound")
    model = bvs.Linear("pemax ~ .", cystfibr)
    doubtful = fit(model, "compound")
    assert length(clear) == 640 < length(doubtful)
    assert doubtful.inclusion_error.max() <= stopping.WANTED_ERROR
    assert doubtful.diagnostics.ok
    assert_agrees(doubtful, fit(model, "exact"))


@pytest.mark.parametrize(("method", "limit"), [("gibbs", 8000), ("compound", 10_240)])
@pytest.mark.slow
def test_a_run_that_is_never_precise_enough_stops_at_the_limit(monkeypatch, method, limit):
    monkeypatch.setattr(stopping, "WANTED_ERROR", 0.0)
    model = bvs.Linear("y ~ .", simulated(25, 2, (0.4,)))
    result = fit(model, method, chains=2)
    assert length(result) == limit
    assert f"2 chains of {limit:,} draws" in repr(result)
    assert_agrees(result, fit(model, "exact"))
    assert length(fit(model, method, draws=50)) == 50


def test_slow_parameters_lengthen_a_run_too(monkeypatch, cystfibr):
    model = bvs.Linear("pemax ~ .", cystfibr)
    assert length(fit(model, "gibbs")) == 1000
    monkeypatch.setattr(stopping, "WANTED_EFFECTIVE_DRAWS", 6000)
    assert length(fit(model, "gibbs")) > 1000


@pytest.mark.parametrize("method", ["gibbs", "compound"])
def test_a_seed_gives_one_result_on_any_number_of_cores(monkeypatch, cystfibr, method):
    model = bvs.Linear("pemax ~ .", cystfibr)
    if method == "gibbs":
        monkeypatch.setattr(stopping, "WANTED_ERROR", 0.0005)
    one, two = (fit(model, method, cores=cores) for cores in (1, 2))
    assert length(one) > 1000
    np.testing.assert_array_equal(one.draws("beta"), two.draws("beta"))
