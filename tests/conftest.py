import pytest
from hypothesis import settings

import bvs_pymc as bvs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cystfibr():
    return bvs.load_data("cystfibr")
