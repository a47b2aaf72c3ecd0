"""What GLM accepts, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from glm.cases import build, sample
from support import fit

import bvs_pymc as bvs

EVENTS, COUNTS, SHARES = (sample(family) for family in ("bernoulli", "poisson", "binomial"))


def labelled(no, yes):
    return EVENTS["y"].map({0: no, 1: yes})


@pytest.mark.parametrize(
    ("y", "options", "event"),
    [
        (labelled(False, True), {}, True),
        (labelled(False, True).astype("bool[pyarrow]"), {}, True),
        (labelled(0, 1).astype("Int64"), {}, 1),
        (labelled(9, 10).astype(str), {}, "10"),
        (labelled(-1.0, 1.0), {}, 1.0),
        (labelled("no", "Yes"), {}, "Yes"),
        (labelled("not employed", "employed"), {}, "employed"),
        (labelled("well", "ill").astype(pd.CategoricalDtype(["well", "ill", "?"])), {}, "ill"),
        (labelled("well", "ill"), {"event": "ill"}, "ill"),
        (labelled(1, 0), {"event": "0"}, 0),
    ],
)
def test_a_yes_or_no_says_which_value_is_the_event(y, options, event):
    model = build("bernoulli", EVENTS.assign(y=y), **options)
    np.testing.assert_array_equal(model.y, EVENTS["y"])
    assert f"y is {event!r}, in {EVENTS['y'].sum()} of 40 rows" in repr(model)
    assert model.replace(slab=bvs.HyperG()).event == event


def with_first(data, **values):
    return data.assign(**{name: np.r_[value, data[name][1:]] for name, value in values.items()})


@pytest.mark.parametrize(
    ("family", "data", "options", "message"),
    [
        ("gamma", COUNTS, {}, "family must be one of"),
        ("bernoulli", COUNTS, {}, "'y' must have two values.*poisson"),
        ("bernoulli", EVENTS.assign(y=1), {}, "'y' is 1 in every row"),
        ("bernoulli", EVENTS, {"event": "yes"}, "event is 'yes'"),
        ("bernoulli", EVENTS, {"trials": "x0"}, "trials is for family='binomial'"),
        ("bernoulli", EVENTS, {"slab": bvs.EmpiricalBayes()}, "for linear models"),
        ("bernoulli", EVENTS.assign(y=EVENTS["x0"] > 0), {"slab": bvs.BIC()}, "'x0'.* separate"),
        ("poisson", with_first(COUNTS, y=-1), {}, "'y' .*negative, but is -1 in row 0"),
        ("poisson", with_first(COUNTS, y=1.5), {}, "'y' .*whole number, but is 1.5 in row 0"),
        ("poisson", with_first(COUNTS, y=1e15), {}, "'y' must be at most"),
        ("poisson", with_first(COUNTS, y=np.nan), {}, "'y' is missing"),
        ("poisson", COUNTS.assign(y=0), {}, "'y' is 0 in every row"),
        ("poisson", COUNTS, {"formula": "y ~ x0 - 1"}, "intercept is always in"),
        ("poisson", COUNTS, {"noise": bvs.HalfNormalNoise()}, "noise is for family='student_t'"),
        (
            "poisson",
            COUNTS.assign(t=range(40)),
            {"formula": "y ~ x0 + offset(log(t))"},
            r"log\(t\).*row 0",
        ),
        ("binomial", with_first(SHARES, y=9), {}, "'y' .*more successes than trials.* row 0"),
        ("binomial", with_first(SHARES, n=2.5), {}, "trials .*whole numbers"),
        ("binomial", SHARES.assign(y=SHARES["n"]), {}, "equals the trials"),
        ("student_t", COUNTS.assign(y=np.maximum(COUNTS.index, 26)), {}, "two thirds"),
        (
            "student_t",
            COUNTS.assign(y=2 * COUNTS["x1"]),
            {"slab": bvs.HyperG()},
            "'x1' fit .*perfectly",
        ),
    ],
)
def test_refusals(family, data, options, message):
    with pytest.raises(ValueError, match=message):
        build(family, data, **options)


def test_a_route_that_does_not_apply_is_refused():
    with pytest.raises(ValueError, match="needs trials"):
        bvs.GLM("y ~ x0", SHARES, "binomial")
    with pytest.raises(ValueError, match="no exact route"):
        fit(build("poisson", sample("poisson", groups=4), "y ~ . + (1 | g)"), "exact")
    with pytest.raises(ValueError, match="no PyMC model"):
        fit(build("poisson", slab=bvs.BIC()), "compound")
    with pytest.raises(ValueError, match="Use fit"):
        fit(build("poisson", sample("poisson", 60, (0,) * 30)), "exact")


@pytest.mark.parametrize("family", ["bernoulli", "student_t"])
def test_units_origins_and_baselines_change_nothing(family):
    data = sample(family).assign(f=list("abcd") * 10)
    moved = data.assign(x0=1e-9 * data["x0"], x1=data["x1"] + 1e9, f=data["f"].replace("a", "z"))
    if family == "student_t":
        moved["y"] = 1e12 * data["y"]
    plain, other = (fit(build(family, table), "exact") for table in (data, moved))
    np.testing.assert_allclose(other.inclusion, plain.inclusion, atol=0.004)
    unit = 1e12 if family == "student_t" else 1
    np.testing.assert_allclose(other.predict()["mean"] / unit, plain.predict()["mean"], atol=0.03)


def test_duplicates_share_and_a_constant_is_left_out():
    with pytest.warns(bvs.DataWarning, match="'c'"):
        result = fit(build("poisson", COUNTS.assign(twin=COUNTS["x0"], c=1.0)), "exact")
    assert result.inclusion["twin"] == pytest.approx(result.inclusion["x0"], abs=0.004)
    assert result.inclusion[["x0", "twin"]].sum() <= 1 + 1e-9
    assert result.inclusion["c"] == 0


def test_overdispersed_counts_name_the_family_to_use():
    poisson = fit(bvs.GLM("Days ~ .", bvs.load_data("quine"), "poisson"), "exact")
    assert "negative_binomial" in " ".join(poisson.assumptions.messages)
    assert "overdispersed" in repr(poisson)
    assert fit(build("poisson", sample("poisson", 200)), "exact").assumptions.ok


@pytest.mark.parametrize("builder", [bvs.GLM, bvs.OrderedProbit])
def test_weights_of_an_unstated_kind_are_refused_with_the_kinds(builder):
    with pytest.raises(ValueError, match=r"survey_weights= .* frequencies="):
        builder("low ~ age", bvs.load_data("birthwt"), weights="lwt")
