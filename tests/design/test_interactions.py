"""Interactions: where their numbers have their zero, and how much of them can be estimated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bvs_pymc as bvs


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 70, 90), "dose": rng.uniform(1, 2, 90)})
    table["treated"], table["site"] = rng.random(90) < 0.4, rng.choice(list("pqr"), 90)
    table["arm"] = np.where(table["site"] == "r", "u", rng.choice(list("uv"), 90))
    return table.assign(y=0.02 * table["age"] * table["treated"] + rng.normal(size=90))


def exact(formula, data, **options):
    return bvs.enumerate_models(bvs.Linear(formula, data, **options))


def moved(data):
    return data.assign(age=2020 - data["age"], dose=data["dose"] + 100)


@pytest.mark.parametrize(
    "terms",
    ["treated * age * dose", "site * bs(age, df=3)", "site + site:age", "site * I(2 * age)"],
)
@pytest.mark.parametrize(
    "options",
    [{}, {"inclusion": bvs.Bernoulli(0.5), "slab": bvs.NormalSlab(1), "weights": np.arange(1, 91)}],
)
def test_no_answer_depends_on_a_numbers_zero(data, terms, options):
    first, second = (exact(f"y ~ {terms}", table, **options) for table in (data, moved(data)))
    assert_allclose(first.inclusion, second.inclusion, atol=1e-8)
    for using in ("average", "best"):
        assert_allclose(
            first.predict(data[:5], using=using)["mean"],
            second.predict(moved(data)[:5], using=using)["mean"],
        )


def test_nor_in_the_other_families(data):
    data = data.assign(y=data["y"].round()).set_axis(pd.date_range("2020", periods=90))
    for family in (bvs.OrderedProbit, bvs.BSTS):
        first, second = (family("y ~ treated * dose", t).design.X for t in (data, moved(data)))
        assert_allclose(first, second, atol=1e-10)


def test_a_margins_coefficient_is_its_effect_at_the_others_mean(data):
    model = bvs.Linear("y ~ treated * age", data, bvs.GPrior(1e12), always=["treated:age"])
    a, x = data["treated"] * 1.0, data["age"]
    _, by_a, by_x, both = np.linalg.lstsq(np.c_[np.ones(90), a, x, a * x], data["y"])[0]
    expected = [by_a + both * x.mean(), by_x + both * a.mean(), both]
    assert_allclose(model.fit("exact").coefficients["mean"], expected)


@pytest.mark.parametrize("others", ["", "treated:age + treated:dose +"])
def test_a_product_without_its_margins_is_fitted_as_written(data, others):
    design = bvs.Linear(f"y ~ {others} treated:age:dose", data).design
    assert_allclose(design.encoder(data)[:, -1], data["treated"] * data["age"] * data["dose"])


def test_only_the_default_prior_makes_an_interaction_need_its_margins(data):
    assert_allclose(exact("y ~ age * dose", data).prior_inclusion, [0.6, 0.6, 0.2])
    assert_allclose(exact("y ~ age * dose", data, inclusion=bvs.Bernoulli()).prior_inclusion, 0.5)


def test_a_restricted_model_centres_what_the_full_one_did(data):
    models = (bvs.Linear("y ~ age * dose", table) for table in (data, moved(data)))
    first, second = (model.restricted(["age:dose"]).fit("exact") for model in models)
    assert_allclose(first.predict()["mean"], second.predict()["mean"])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("options", [{}, {"inclusion": bvs.Bernoulli(0.5)}, {"always": "site:arm"}])
def test_an_interaction_with_an_empty_cell_fits_the_other_cells(data, options, standardize):
    data["y"] += 9 * ((data["site"] == "q") & (data["arm"] == "v"))
    options = {"slab": bvs.GPrior(1e9), "standardize": standardize, **options}
    with pytest.warns(bvs.DataWarning, match="Only part of 'site:arm'"):
        result = exact("y ~ site * arm", data, **options)
    cells = data.groupby(["site", "arm"])["y"].transform("mean")
    assert result.inclusion.min() > 0.99
    assert_allclose(result.predict(using="best")["mean"], cells, atol=1e-6)


def test_what_is_kept_of_it_does_not_depend_on_the_baseline(data):
    with pytest.warns(bvs.DataWarning):
        first, second = (
            exact("y ~ site * arm", table, inclusion=bvs.Bernoulli(0.5))
            for table in (data, data.replace({"p": "z", "u": "w"}))
        )
    assert_allclose(first.inclusion, second.inclusion)


@pytest.mark.parametrize(
    ("terms", "always", "lost"),
    [
        ("age + dose + I(2020 - age)", ["age"], "I(2020 - age)"),
        ("site + age + I(site == 'p')", ["site"], "I(site == 'p')"),
        ("I(site == 'p') * I(site == 'q')", [], "I(site == 'p'):I(site == 'q')"),
        ("age * I(2 * age)", [], "age:I(2 * age)"),
    ],
)
def test_a_term_that_can_never_enter_is_named_and_is_no_candidate(data, terms, always, lost):
    with pytest.warns(bvs.DataWarning, match="Not estimable"):
        result = exact(f"y ~ {terms}", data, always=always)
    assert lost in result.notes[0]
    assert result.prior_inclusion[lost] == 0
    without = exact(f"y ~ {terms} - {lost}", data, always=always)
    assert_allclose(result.inclusion.drop(lost), without.inclusion)


def test_a_factor_keeps_what_a_forced_column_leaves_of_it(data):
    data = data.assign(p=data["site"] == "p", q=data["site"] == "q")
    with pytest.warns(bvs.DataWarning, match="Only part of 'site'"):
        result = exact("y ~ p + site", data, always=["p"])
    assert_allclose(result.inclusion, exact("y ~ p + q", data, always=["p"]).inclusion)


def test_a_term_whose_own_columns_nearly_depend_can_enter_unstandardised(data):
    data = data.assign(year=data["age"] / 5 + 2000, y=data["y"] + data["age"])
    formula = "y ~ poly(year, 3, raw=True)"
    assert exact(formula, data, standardize=False).inclusion.iloc[0] > 0.99
