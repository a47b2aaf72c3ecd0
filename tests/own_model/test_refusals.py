"""Bad input to SpikeSlab and sample."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest

import bvs_pymc as bvs

X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": None}, "needs dims=, shape= or X="),
        ({"dims": "terms"}, "'terms', which is not in the model's coords"),
        ({"shape": 4}, r"shape is \(4,\), but dims gives \(3,\)"),
        ({"dims": None, "shape": 501}, "1 to 500 coefficients"),
        ({"X": X[["a", "b"]]}, "X has 2 columns"),
        ({"X": X[["b", "a", "c"]]}, "in another order"),
        ({"X": X.assign(b=X["b"].where(X.index != 7))}, "'b' of X is missing or infinite in row 7"),
        ({"X": X.assign(c="word")}, "'c' of X must hold numbers"),
        ({"slab": None}, "neither X= nor a slab"),
        ({"slab": bvs.GPrior()}, "Pass them to SpikeSlab as X="),
        ({"slab": bvs.BIC(), "X": X}, "a score and no prior"),
        ({"slab": 1.0}, "slab must be a slab"),
        ({"slab": bvs.NormalSlab(pt.ones(2))}, "one for each of 3 terms"),
        ({"slab": bvs.GPrior(), "X": X.assign(b=X["a"]), "always": ["a", "b"]}, "dependent"),
        ({"inclusion": 0.5}, "inclusion must be"),
        ({"inclusion": bvs.Bernoulli(0)}, "nothing to select"),
        ({"inclusion": bvs.Bernoulli(pt.constant(0.5), max_size=1)}, "takes no max_size"),
        ({"always": ["d"]}, "always names 'd'"),
        ({"groups": ["g", "g"]}, "a label for each coefficient"),
        ({"groups": {"g": ["a", "z"]}}, "names 'z', which is not a coefficient"),
        ({"groups": {"g": ["a"], "h": ["a", "b"]}}, "'a' in two groups"),
        ({"groups": {"c": ["a", "b"]}}, "name of a coefficient outside it"),
        ({"scale": 0}, "scale must be"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_the_model_empty(options, message):
    with pm.Model(coords={"term": X.columns}) as model, pytest.raises(ValueError, match=message):
        bvs.SpikeSlab("beta", **{"slab": bvs.NormalSlab(), "dims": "term", **options})
    assert not model.named_vars


def test_both_need_a_model():
    for call in (lambda: bvs.SpikeSlab("beta", shape=2), bvs.sample):
        with pytest.raises(ValueError, match=r"with pm\.Model"):
            call()


def test_sample_needs_a_block():
    with pm.Model(), pytest.raises(ValueError, match=r"no bvs\.SpikeSlab"):
        pm.Normal("x")
        bvs.sample()


def test_impossible_data_are_named():
    with pm.Model(), pytest.raises(ValueError, match="log density of 'y'"):
        rate = pm.math.exp(X.to_numpy() @ bvs.SpikeSlab("beta", X=X))
        pm.Poisson("y", rate, observed=np.arange(20) - 1)
        bvs.sample(progressbar=False)


def test_a_constant_column_is_left_out_and_the_user_is_told():
    with pm.Model(), pytest.warns(bvs.DataWarning, match="inclusion 0: 'b'"):
        beta = bvs.SpikeSlab("beta", inclusion=bvs.ExpectedSize(2), X=X.assign(b=4.0))
    assert (pm.draw(beta, 20, random_seed=0) != 0).mean(axis=0).tolist() == [1, 0, 1]


def test_a_copy_of_a_forced_column_is_named():
    X = np.random.default_rng(0).normal(size=(30, 2))[:, [0, 1, 0]]
    with pm.Model(), pytest.warns(bvs.DataWarning, match="Not estimable.*'x2'"):
        bvs.SpikeSlab("beta", X=X, always=["x0"])
