import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs


def _long(seed=0, units=12, times=36):
    """Monthly sales that share a random walk, for cities named a, b, c and so on."""
    rng = np.random.default_rng(seed)
    values = 100 + rng.normal(size=(times, 1)).cumsum(0) + rng.normal(size=(times, units))
    table = pd.DataFrame(values, pd.date_range("2020", periods=times, freq="MS", name="date"))
    table.columns = pd.Index([chr(97 + unit) for unit in range(units)], name="city")
    return table.unstack().rename("sales").reset_index()


@pytest.fixture(scope="session")
def make_long():
    return _long


@pytest.fixture
def long():
    return _long()


@pytest.fixture(scope="session")
def analyse():
    def run(data, **options):
        options = {"random_seed": 1, "progressbar": False, "draws": 150, **options}
        if "treated" not in options:
            options.setdefault("starts", {"a": "2022-05", "b": "2022-09"})
        return bvs.panel_impact(data, "sales", "city", "date", **options)

    return run
