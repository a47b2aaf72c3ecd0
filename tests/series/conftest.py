"""Small simulated series."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate():
    def make(rows=100, controls=3, coefficients=(1.2,), noise=1.0, seed=0):
        """A response that follows its first controls, which wander about 100."""
        rng = np.random.default_rng(seed)
        X = 100 + rng.normal(0, 0.5, (rows, controls)).cumsum(0) + rng.normal(size=(rows, controls))
        data = pd.DataFrame(X).add_prefix("x")
        own = rng.normal(0, 0.1, rows).cumsum() + noise * rng.normal(size=rows)
        data.insert(0, "y", 20 + X[:, : len(coefficients)] @ coefficients + own)
        return data

    return make
