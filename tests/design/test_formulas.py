import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import g_prior_by_least_squares, simulated

import bvs_pymc as bvs


def exact(formula, data, **options):
    return bvs.enumerate_models(bvs.Linear(formula, data, **options))


def test_a_factor_or_a_spline_is_one_term():
    data = simulated(60, 2).assign(group=list("abcd") * 15)
    result = exact("y ~ bs(x0, df=3) + group + x1", data)
    blocks = [
        np.vander(data["x0"], 4)[:, :3],
        pd.get_dummies(data["group"]).iloc[:, 1:],
        data["x1"],
    ]
    assert result.inclusion.index.tolist() == ["bs(x0, df=3)", "group", "x1"]
    assert result.coefficients.index[3:].tolist() == [
        "group[T.b]",
        "group[T.c]",
        "group[T.d]",
        "x1",
    ]
    assert_allclose(result.inclusion, g_prior_by_least_squares(blocks, data["y"], 60))


def test_a_factors_coefficients_are_differences_from_its_first_level():
    data = simulated(60, 1, ()).assign(group=list("abc") * 20)
    result = exact("y ~ group", data, slab=bvs.GPrior(1e12), always=["group"])
    means = data.groupby("group")["y"].mean()
    assert_allclose(result.summary()["mean"], [means["a"], *(means[1:] - means["a"])])


def test_an_empty_cell_does_not_rule_out_an_interaction():
    data = simulated(60, 1, ()).assign(a=list("pqr") * 20, b=list("xy") * 30)
    data = data[(data["a"] != "r") | (data["b"] != "y")]
    data["y"] += 3 * ((data["a"] == "q") & (data["b"] == "y"))
    assert exact("y ~ a:b", data).inclusion["a:b"] > 0.99


def test_new_rows_use_the_fitted_knots_and_centres():
    data = simulated(40, 2)
    result = exact("y ~ bs(x0, df=5) + center(x1) + poly(x1, 2):x0", data)
    pd.testing.assert_frame_equal(result.predict(data[7:9]), result.predict()[7:9])


@pytest.mark.parametrize(
    "names",
    [
        ["blood pressure", "a.b", "cost ($)", "m/s", "é"],
        [0, 1, 2, 3, 4],
        [*"CI", "class", "log", "1"],
    ],
)
def test_unusual_names(names):
    data = simulated(30, 4)
    odd = data.set_axis(names, axis=1)
    a, b, c, d, y = (f"`{name}`" for name in names)
    assert exact(f"{y} ~ .", odd).inclusion.index.tolist() == [str(name) for name in names[:4]]
    result = exact(f"{y} ~ {a} + {b} + exp({c}) + {d} + {a}:{b}", odd)
    assert_allclose(result.inclusion, exact("y ~ x0 + x1 + exp(x2) + x3 + x0:x1", data).inclusion)
    assert len(result.predict(odd)) == 30


def test_names_with_dots_need_no_backticks():
    data = simulated(30, 2).set_axis(["M.F", "a.b.c", "y.1"], axis=1)
    assert exact("y.1 ~ exp(M.F) + a.b.c", data).inclusion.index.tolist() == ["exp(`M.F`)", "a.b.c"]


@pytest.mark.parametrize("response", ["exp(y)", "scale(y)", "I(y + x1)"])
def test_a_dot_leaves_out_what_the_response_reads(response):
    terms = exact(f"{response} ~ .", simulated(30, 2)).inclusion.index.tolist()
    assert terms == ["x0", "x1"][: 1 if "x1" in response else 2]


def test_the_callers_own_functions_and_constants():
    def hinge(x, at):
        return np.maximum(x - at, 0)

    knot, data = 0.3, simulated(30, 2)
    result = bvs.enumerate_models(bvs.Linear("y ~ hinge(x0, knot) + x1", data))
    assert_allclose(
        result.inclusion, exact("y ~ .", data.assign(x0=hinge(data["x0"], knot))).inclusion
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ X0", "'X0', which is not a column. Did you mean 'x0'"),
        ("x0 + x1", "must be 'response ~ terms'"),
        ("y + x0 ~ x1", "must be 'response ~ terms'"),
        ("y ~ x0 +", "Cannot read the formula"),
        ("y ~ y + x0", "'y' is also a term"),
        ("y ~ 0 + x0", "intercept is always in"),
        ("y ~ 2:x0", "bare number"),
        ("y ~ x0 + x0**2", r"I\(x\*\*2\)"),
        ("y ~ x1 + exp(x0)^2", r"I\(x\*\*2\)"),
        ("y ~ x0 * x0", r"I\(x\*\*2\)"),
        ("y ~ I((x0 > 0)^2)", r"I\(x\*\*2\)"),
        ("y ~ x0**0.5", r"arithmetic in I\("),
        ("y ~ x0 - 50", r"I\(x - 50\)"),
        ("y - x0 ~ x1", r"I\(after - before\)"),
        ("y ~ factor(x0)", r"C\(x\)"),
        ("y ~ as.factor(x0)", r"C\(x\)"),
        ("y ~ splines::ns(x0, df=3)", r"cr\(x, df=3"),
        ("y ~ poly(x0, 2, raw=TRUE)", "True and False"),
        ("y ~ log(x0)", r"log\(x0\) is not finite in row"),
        ("log(y) ~ x0", r"log\(y\) is not finite in row"),
        ("y ~ nothing(x0)", r"Cannot evaluate nothing\(x0\)"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        bvs.Linear(formula, simulated(30, 2))


@pytest.mark.parametrize("term", ["I(x0 - x0.mean())", "I(x0 / x0.std())", "I(x0 > np.median(x0))"])
def test_a_term_that_reads_other_rows_cannot_predict_new_ones(term):
    data = simulated(30, 1, (1.0,))
    result = exact(f"y ~ {term} + sqrt(abs(x0))", data)
    assert len(result.predict()) == 30
    with pytest.raises(ValueError, match="depends on the other rows"):
        result.predict(data[:1])


def columns(formula, data):
    design = bvs.Linear(formula, data).design
    return design.encoder(design.rows)


def test_a_power_of_a_sum_crosses_its_terms():
    terms = bvs.Linear("y ~ (x0 + x1 + x2)**2", simulated(30, 3)).design.terms
    assert set(terms) == {"x0", "x1", "x2", "x0:x1", "x0:x2", "x1:x2"}


@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]", object, "category"])
def test_booleans_are_numbers_in_arithmetic(dtype):
    data = simulated(30, 2)
    a, b = (1.0 * (data[name] > 0) for name in ("x0", "x1"))
    data = data.assign(a=(a > 0).astype(dtype), b=(b > 0).astype(dtype))
    found = columns("y ~ I(a + b) + I(a - b) + exp(a) + I((x0 > 0) + (x1 > 0))", data)
    assert_allclose(found, np.c_[a + b, a - b, np.exp(a), a + b], rtol=1e-14)


def test_logic_logarithms_and_powers_of_ten():
    data = simulated(30, 2).assign(a=lambda d: d["x0"] > 0, n=list("123") * 10)
    found = columns("y ~ I(~a & (x1 > 0)) + exp10(x0) + log(n, 2) + I(n * 2)", data)
    n = data["n"].astype(float)
    assert_allclose(
        found, np.c_[~data["a"] & (data["x1"] > 0), 10 ** data["x0"], np.log2(n), 2 * n]
    )


@pytest.mark.parametrize("name", ["nº", "dose_\u00b5g", "m²", "น้ำหนัก", "हिंदी"])
@pytest.mark.parametrize("quote", ["", "`"])
def test_a_name_that_python_would_respell_reads_its_own_column(name, quote):
    data = simulated(30, 2).set_axis([name, "no", "y"], axis=1)
    found = columns(f"y ~ {quote}{name}{quote} + exp({quote}{name}{quote})", data)
    assert_allclose(found, np.c_[data[name], np.exp(data[name])])
