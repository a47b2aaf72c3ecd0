"""Tables as people hold them: the same result as a clean one, or an error that names the place."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import simulated

import bvs_pymc as bvs
from bvs_pymc.support.arguments import listed


def inclusion(data, formula="y ~ .", **options):
    return bvs.enumerate_models(bvs.Linear(formula, data, **options)).inclusion


@pytest.fixture
def data():
    table = simulated(30, 3)
    return table.assign(x1=(table["x1"] > 0) * 1.0, x2=np.arange(30.0) % 7)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.astype({"x1": bool, "x2": "int8"}),
        lambda d: d.astype({"x1": "category"}),
        lambda d: d.astype({"x0": "Float64", "x1": "boolean", "x2": "Int64"}),
        lambda d: d.astype({"x1": bool}).convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.assign(x1=np.where(d["x1"], "yes", "no")).convert_dtypes(
            dtype_backend="pyarrow"
        ),
        lambda d: d.astype(object),
        lambda d: d.assign(x0=d["x0"].map(Decimal)),
        lambda d: d.sample(frac=1, random_state=0),
        lambda d: d.set_axis([0, 1, 2] * 10),
        lambda d: d.to_dict("list"),
        lambda d: d.astype({"x1": pd.SparseDtype(float, 0.0)}),
        lambda d: d * [1e200, 1, 1, 1e-200],
    ],
)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ x0 + x1 + I(x2**3)"])
def test_dtypes_and_indexes_change_nothing(data, change, formula):
    assert_allclose(inclusion(change(data), formula), inclusion(data, formula))


def test_the_users_table_is_left_alone(data):
    X, before = data[["x0", "x1"]].to_numpy(copy=True), data.copy()
    bvs.Linear("y ~ .", data, weights=data["x2"] + 1)
    bvs.Linear.from_arrays(X, data["y"])
    pd.testing.assert_frame_equal(data, before)
    assert_allclose(X, before[["x0", "x1"]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("column", ["x0", "y"])
def test_gaps_are_refused_or_dropped(data, bad, column):
    gappy = data.copy()
    gappy.loc[[4, 9], column] = bad
    with pytest.raises(ValueError, match=f"'{column}' is missing or infinite in row 4 and 1 more"):
        inclusion(gappy)
    with pytest.warns(bvs.DataWarning, match="Dropped 2 of 30 rows"):
        assert_allclose(inclusion(gappy, missing="drop"), inclusion(data.drop([4, 9])))


def test_a_gap_in_an_unused_column_changes_nothing(data):
    assert_allclose(inclusion(data.assign(other=np.nan), "y ~ . - other"), inclusion(data))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"id{i}" for i in range(30)], "like an ID"),
        (pd.Categorical([f"id{i}" for i in range(30)]), "like an ID"),
        ([*"12345" * 5, *"1234", "n/a"], "mostly numbers, but has 'n/a' in row 29"),
        (pd.Categorical([*range(5)] * 5 + ["Refused"] * 5), "has 'Refused' in row 25"),
        ([str(i / 7) for i in range(30)], "numbers stored as text"),
        (["female", "Female ", "male"] * 10, "spelled in several ways"),
        (pd.date_range("2020", periods=30), "holds datetime64 values"),
    ],
)
def test_columns_that_are_no_predictors(data, values, message):
    with pytest.raises(ValueError, match=f"Column 'odd'.*{message}"):
        inclusion(data.assign(odd=values))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(y=1.0), "'y' is constant"),
        (lambda d: d.assign(y=["low", "high"] * 15), "must hold numbers, but has 'low' in row 0"),
        (lambda d: d[:3], "needs 4 complete rows"),
        (lambda d: d.rename(columns={"x1": "x0"}), "more than one column named 'x0'"),
        (lambda d: d.to_numpy(), "must be a DataFrame"),
        (lambda d: d["y"], "to_frame"),
        (lambda d: d.pivot(columns="x1"), "2 levels of column labels"),
        (lambda d: d.set_index(["y", "x1"]), "reset_index"),
        (lambda d: d.assign(tags=[["a"]] * 30), "'tags' holds lists"),
        (lambda d: {"y": set(d["y"])}, "a list of values for each column"),
    ],
)
def test_tables_that_cannot_be_fitted(data, change, message):
    with pytest.raises(ValueError, match=message):
        inclusion(change(data))


def test_arrays_give_the_formulas_result(data):
    X, y = data.drop(columns="y"), data["y"]
    from_arrays = bvs.enumerate_models(bvs.Linear.from_arrays(X.to_numpy(), y.to_numpy()))
    pd.testing.assert_series_equal(from_arrays.inclusion, inclusion(data))
    assert_allclose(from_arrays.predict(X.to_numpy()), from_arrays.predict(data))
    named = bvs.Linear.from_arrays(X, y, names=["y", "b", 3], always=["b"])
    assert bvs.enumerate_models(named).inclusion.index.tolist() == ["y", "b", "3"]
    with pytest.raises(ValueError, match="row labels in another order"):
        bvs.Linear.from_arrays(X, y[::-1])
    with pytest.raises(ValueError, match=r"\(30, 3\) and \(29,\)"):
        bvs.Linear.from_arrays(X, y[1:])


def test_weights(data):
    weights = np.r_[0.0, np.linspace(1, 3, 29)]
    with pytest.warns(bvs.DataWarning, match="1 of 30 rows of weight 0"):
        by_column = inclusion(data.assign(w=weights), weights="w")
    pd.testing.assert_series_equal(by_column, inclusion(data[1:], weights=weights[1:]))
    with pytest.raises(ValueError, match="weights is negative in row 0"):
        inclusion(data, weights=weights - 0.5)


@pytest.mark.parametrize("term", ["group", "C(group)"])
def test_prediction_never_loses_a_row(data, term):
    data["group"] = list("abc") * 10
    exact = bvs.enumerate_models(bvs.Linear(f"y ~ x0 + {term}", data))
    new = data[["x0", "group"]].iloc[[5, 5, 2]]
    pd.testing.assert_frame_equal(exact.predict(new), exact.predict().iloc[[5, 5, 2]])
    assert exact.predict(new[:0]).shape == (0, 3)
    with pytest.raises(ValueError, match=r"group.*'z'"):
        exact.predict(new.assign(group=["a", "z", "b"]))
    with pytest.raises(ValueError, match="'x0' is missing or infinite in row 2"):
        exact.predict(new.assign(x0=[0, 0, np.nan]))
    with pytest.raises(ValueError, match="'group', which is not a column"):
        exact.predict(new[["x0"]])


def test_limits_of_size_are_refused_before_any_work():
    rows = 50_000
    data = pd.DataFrame({"y": np.arange(rows) % 3, "f": pd.Categorical(np.arange(rows) // 2)})
    with pytest.raises(ValueError, match="limit is 1,000,000,000 cells"):
        bvs.Linear("y ~ f", data)
    with pytest.raises(ValueError, match="limit is 100,000"):
        bvs.Linear.from_arrays(np.zeros((5, 100_001)), np.arange(5))
    wide = bvs.Linear("y ~ .", simulated(20, 600))
    with pytest.raises(ValueError, match="1 to 500 columns"):
        wide.fit("compound")
    with pytest.raises(ValueError, match="limit of 500,000,000 stored values"):
        wide.fit("gibbs", draws=10**6)


def test_the_columns_that_leave_no_complete_row_are_named(data):
    with pytest.raises(ValueError, match=r"has 0\. The most gaps are in 'pool'"):
        inclusion(data.assign(pool=np.nan), missing="drop")


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_blank_text_is_missing(data, dtype):
    data["group"] = pd.Series(["", " ", *"ab" * 14], dtype=dtype)
    with pytest.raises(ValueError, match="'group' is missing or infinite in row 0 and 1 more"):
        inclusion(data)
    with pytest.warns(bvs.DataWarning, match="Dropped 2 of 30 rows"):
        assert_allclose(inclusion(data, missing="drop"), inclusion(data[2:].astype({"group": str})))


def test_a_message_shows_numbers_and_dates_plainly():
    items = [np.int64(27), np.float64(0.5), np.str_("a"), pd.Timestamp("2020-03-01"), None]
    assert listed(items) == "27, 0.5, 'a', 2020-03-01, None"
