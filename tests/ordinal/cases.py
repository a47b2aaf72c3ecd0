"""Data for the ordered probit's tests."""

import numpy as np
import pandas as pd

import bvs_pymc as bvs

BEPS = "economic.cond.national ~ ."


def survey(rows=200, coefficients=(1.0, 0.17, 0.0, 0.0), cutpoints=(-1, 0, 1), seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, len(coefficients)))
    latent = X @ coefficients + noise * rng.standard_normal(rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=np.searchsorted(cutpoints, latent))


def with_groups(rows=200):
    group = np.random.default_rng(1).choice(["a", "b", "c"], rows)
    data = survey(rows, (0.8, 0.2)).assign(group=group)
    return data.assign(y=np.minimum(data["y"] + (group == "c") * (data["x1"] > 0), 3))


def exact(data, formula="y ~ .", **options):
    return bvs.OrderedProbit(formula, data, **options).fit("exact", progressbar=False)
