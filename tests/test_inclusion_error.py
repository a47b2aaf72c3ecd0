"""An enumeration's `inclusion_error` is one standard error, as a sampler's is."""

from itertools import count

import numpy as np
import pytest
from support import fit, simulated

import bvs_pymc as bvs
from bvs_pymc.engines.exact import integration
from bvs_pymc.families.series.exact import route as series

DATA = simulated(25, 2, coefficients=(0.6, 0.0))


def check_errors(model, monkeypatch, route, name):
    """Repeat the enumeration on new points. The named function takes its seed before its tick."""
    function, seeds = getattr(route, name), count()
    monkeypatch.setattr(route, name, lambda *given: function(*given[:-2], next(seeds), given[-1]))
    fits = [fit(model, "exact", cores=1) for _ in range(16)]
    stated = np.mean([result.inclusion_error for result in fits], axis=0)
    ratio = stated / np.std([result.inclusion for result in fits], axis=0, ddof=1)
    assert ((ratio > 0.5) & (ratio < 2)).all(), ratio


def test_in_an_ordered_probit(monkeypatch):
    model = bvs.OrderedProbit("y ~ .", DATA.assign(y=np.digitize(DATA["y"], [-0.5, 0.5])))
    check_errors(model, monkeypatch, integration, "integrate_batch")


@pytest.mark.slow
def test_in_a_time_series(monkeypatch):
    check_errors(bvs.BSTS("y ~ .", DATA), monkeypatch, series, "_replicate")
