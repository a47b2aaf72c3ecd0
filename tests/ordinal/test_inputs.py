"""Scales and tables as people bring them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ordinal.cases import exact, survey, with_groups
from scipy.special import ndtr
from support import fit

import bvs_pymc as bvs

WORDS = ["poor", "fair", "good", "great"]
DATA = survey()


@pytest.fixture(scope="module")
def plain():
    return exact(DATA)


def relabelled(labels):
    return DATA.assign(y=np.array(labels, dtype=object)[DATA["y"]]).infer_objects()


def assert_same(result, expected, within=0.004):
    np.testing.assert_allclose(result.inclusion, expected.inclusion, atol=within)


@pytest.mark.parametrize(
    "labels", [[-3, -1, 0, 3], [1, 2, 10, 11], ["1", "2", "10", "11"], [0.5, 1, 1.5, 2]]
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_numbers_take_their_numeric_order(plain, labels, dtype):
    data = relabelled(labels)
    result = exact(data.astype({"y": dtype}) if dtype else data)
    assert result.coefficients.equals(plain.coefficients)
    assert result.predict(DATA.head(2)).columns.tolist() == labels


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_text_needs_a_declared_order(plain, dtype):
    data = relabelled(WORDS).astype({"y": dtype})
    with pytest.raises(ValueError, match=r"no declared order.*levels="):
        exact(data)
    assert exact(data, levels=WORDS).coefficients.equals(plain.coefficients)


def test_an_ordered_categorical_declares_its_order_and_every_fit_prints_it(plain):
    result = exact(DATA.assign(y=pd.Categorical.from_codes(DATA["y"], WORDS, ordered=True)))
    counts = DATA["y"].value_counts()
    assert result.coefficients.equals(plain.coefficients)
    assert f"poor ({counts[0]}) < fair ({counts[1]}) < good" in repr(result)


def test_answers_off_the_scale_are_refused_or_dropped(plain):
    data = pd.concat([DATA, DATA.head(3).assign(x0=50.0, y=[4, 5, 4])], ignore_index=True)
    data["y"] = pd.Categorical.from_codes(data["y"], [*WORDS, "Don't know", "Refused"], True)
    with pytest.raises(ValueError, match=r"'Refused' as part of the scale.*levels="):
        exact(data)
    with pytest.raises(ValueError, match="'Refused' in row 200 and 2 more"):
        exact(data, levels=WORDS)
    with pytest.warns(bvs.DataWarning, match="Dropped 3 rows"):
        result = exact(data, levels=WORDS, missing="drop")
    np.testing.assert_allclose(result.coefficients, plain.coefficients)
    assert result.pruned().scale.levels == tuple(WORDS)


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_levels_with_no_row_or_one_are_predicted(method):
    data = DATA.assign(y=np.r_[5, DATA["y"][1:]])
    chances = fit(bvs.OrderedProbit("y ~ .", data, range(-1, 6)), method).predict()
    assert chances.columns.tolist() == [-1, 0, 1, 2, 3, 4, 5]
    assert (chances > 0).all(axis=None)
    assert chances[[-1, 4, 5]].mean().max() < 0.02
    np.testing.assert_allclose(chances.sum(axis="columns"), 1)


def test_two_levels_may_be_booleans():
    assert exact(DATA.assign(y=DATA["y"] > 1)).predict().columns.tolist() == [False, True]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(y=2), {}, "two levels"),
        (DATA.assign(y=2), {"levels": [1, 2, 3]}, "two levels"),
        (DATA.assign(y=DATA["x0"]).head(50), {}, "Use Linear"),
        (DATA, {"levels": range(200)}, "limit is 101"),
        (DATA, {"levels": [0, 1, 2, 2.0, 3]}, "twice"),
        (DATA, {"levels": {0, 1, 2, 3}}, "lowest to highest"),
        (DATA, {"levels": 4}, "lowest to highest"),
        (DATA, {"slab": bvs.GPrior()}, "NormalSlab"),
        (DATA, {"cutpoint_sd": 0}, "cutpoint_sd"),
        (DATA, {"cutpoint_mean": np.nan}, "cutpoint_mean"),
        (DATA.assign(y=DATA["y"].where(DATA.index != 7)), {}, "'y' is missing.* row 7"),
        (DATA.assign(x1=DATA["x1"].where(DATA.index != 7, np.inf)), {}, "'x1'.* row 7"),
        (DATA.assign(name=[f"r{row}" for row in DATA.index]), {}, "ID"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        bvs.OrderedProbit("y ~ .", data, **options)


def test_gaps_are_dropped_on_request():
    with pytest.warns(bvs.DataWarning, match="Dropped 1 of 200"):
        result = exact(DATA.assign(y=DATA["y"].where(DATA.index != 7)), missing="drop")
    assert result.inclusion.equals(exact(DATA.drop(index=7)).inclusion)
    assert result.cutpoints.index.tolist() == ["0|1", "1|2", "2|3"]


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_constant_and_dependent_columns(method):
    data = DATA.assign(x2=DATA["x0"], x3=DATA["x0"] + DATA["x1"], flat=3.0)
    with pytest.warns(bvs.DataWarning, match="flat"):
        result = fit(bvs.OrderedProbit("y ~ .", data), method)
    assert result.inclusion["flat"] == 0
    assert result.inclusion["x0"] == pytest.approx(result.inclusion["x2"], abs=0.01)
    assert not result.marginal_effects().isna().any(axis=None)


@pytest.mark.parametrize("method", ["exact", "gibbs", "auto"])
def test_no_candidate_at_all(method):
    result = fit(bvs.OrderedProbit("y ~ 1", DATA), method)
    np.testing.assert_allclose(result.predict().iloc[0], np.bincount(DATA["y"]) / 200, atol=0.01)
    assert result.marginal_effects().empty


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_extreme_units_change_nothing(plain, method):
    data = DATA * [1, 1e-9, 1e12, 1, 1] + [1e9, 0, 0, 0, 0]
    result = fit(bvs.OrderedProbit("y ~ .", data), method)
    assert_same(result, plain, within=0.01)
    np.testing.assert_allclose(result.predict(), plain.predict(), atol=0.01)


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.sampled_from(["Float64", "double[pyarrow]"]))
def test_order_dtype_and_direction_change_nothing(plain, seed, dtype):
    data = DATA.sample(frac=1, random_state=seed % 2**32).astype(dtype).set_axis([0] * 200)
    result = exact(data, "y ~ x3 + x2 + x1 + x0", levels=[3, 2, 1, 0])
    np.testing.assert_allclose(result.inclusion[::-1], plain.inclusion, atol=0.004)


def test_a_factors_baseline_changes_nothing():
    data = with_groups()
    assert_same(exact(data.astype({"group": pd.CategoricalDtype(["c", "a", "b"])})), exact(data))


def test_a_row_far_out_stays_finite():
    data = DATA.copy()
    data.loc[0, ["x0", "y"]] = -1e4, 3
    result = fit(bvs.OrderedProbit("y ~ .", data, standardize=False), "gibbs")
    assert np.isfinite(result.summary()[["mean", "sd"]]).all(axis=None)
    np.testing.assert_allclose(result.predict(DATA.head(1) * 1e6).sum(axis="columns"), 1)


def test_prediction_refuses_what_it_cannot_know():
    data = with_groups()
    result = exact(data)
    with pytest.raises(ValueError, match="'z'"):
        result.predict(data.assign(group="z"))
    with pytest.raises(ValueError, match="'x0' is missing"):
        result.predict(data.assign(x0=np.nan))


@pytest.mark.parametrize("labels", [["-2", "-1", "0", "1"], ["1", "2", "10", "11"]])
def test_numbers_that_pandas_sorted_as_text_take_their_numeric_order(labels):
    data = DATA.assign(y=pd.Categorical(relabelled(labels)["y"], ordered=True))
    assert bvs.OrderedProbit("y ~ .", data).scale.codes.tolist() == DATA["y"].tolist()
    data["y"] = data["y"].cat.reorder_categories(labels[::-1])
    assert bvs.OrderedProbit("y ~ .", data).scale.levels == tuple(labels[::-1])


def test_bands_that_pandas_sorted_as_text_are_refused():
    bands = pd.Categorical(relabelled(["0-4", "5-9", "10-14", "15+"])["y"], ordered=True)
    with pytest.raises(ValueError, match=r"alphabetical.*levels="):
        bvs.OrderedProbit("y ~ .", DATA.assign(y=bands))


@pytest.mark.parametrize(("slope", "origin"), [(1, 0), (2, 0), (1, 2000)])
def test_a_long_scale_does_not_stretch_the_slope(slope, origin):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200))
    latent = slope * x + noise
    y = np.round(100 * ndtr(latent / np.hypot(1, slope)))
    data = pd.DataFrame({"x": x + origin, "y": y})
    # So many levels lose next to nothing, and least squares on the latent response is the answer.
    line = np.polyfit(x, latent, 1)
    expected = line[0] / np.std(latent - np.polyval(line, x))
    model = bvs.OrderedProbit("y ~ x", data, always=["x"], standardize=not origin)
    found = fit(model, "gibbs", draws=200).coefficients.loc["x", "mean"]
    assert found == pytest.approx(expected, rel=0.05)


def test_the_usual_cutpoint_prior_holds_with_few_levels_or_if_stated():
    long = DATA.assign(y=np.arange(200) // 5)
    assert "N(0, 3²)" in repr(bvs.OrderedProbit("y ~ .", DATA))
    assert "N(0, 3²)" in repr(bvs.OrderedProbit("y ~ .", long, cutpoint_sd=3))
    assert bvs.OrderedProbit("y ~ .", long, cutpoint_mean=0.5).priors["cutpoint_mean"] == 0.5
