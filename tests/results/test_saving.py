import dataclasses
import datetime
import hashlib
import json
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from support import ROUTES, fit, simulated

import bvs_pymc as bvs
from bvs_pymc.impact.saved import STUDY_FIELDS
from bvs_pymc.impact.study import Study
from bvs_pymc.results.schema import FIELDS
from bvs_pymc.storage import values

FORMAT_1 = Path(__file__).parents[1] / "saved" / "1"


@pytest.fixture
def data():
    table = simulated(40, 3).set_axis(["dose/kg", "é $", 7, "y"], axis=1)
    table["band"] = pd.qcut(table[7], 3)
    return table.assign(group=pd.Categorical(list("bcad") * 10, list("dcba")), text=["u", "v"] * 20)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("method", [*ROUTES, "auto"])
def test_a_loaded_fit_is_the_same(data, path, method):
    formula = "y ~ bs(`dose/kg`, df=4) + `é $` * group + I(`7` > 0) + C(text, contr.sum) + band"
    priors = bvs.NormalSlab({"é $": 2.0}), bvs.BetaBinomial(heredity=True)
    before = fit(bvs.Linear(formula, data, *priors, weights=np.linspace(1, 2, 40)), method)
    before.save(path)
    bvs.load(path).save(path)
    after = bvs.load(path)

    assert repr(after) == repr(before)
    for table in ("summary", "top_models", "signs", "pairs", "predict"):
        pd.testing.assert_frame_equal(getattr(after, table)(), getattr(before, table)())
    pd.testing.assert_frame_equal(*(f.predict(data[:3], using="best") for f in (after, before)))
    pd.testing.assert_series_equal(after.bayes_factors(), before.bayes_factors())
    xr.testing.assert_equal(after.idata, before.idata)
    with az.from_netcdf(path) as opened:
        assert opened.posterior["term"][1] == "é $"


def test_a_restricted_model_keeps_its_centring(path):
    model = bvs.Linear("pemax ~ age * bmp", bvs.load_data("cystfibr")).restricted(["age:bmp"])
    before = fit(model, "exact")
    before.save(path)
    pd.testing.assert_frame_equal(bvs.load(path).predict(), before.predict())


def test_a_function_of_ones_own_must_be_passed_again(data, path):
    def cube(x):
        return x**3

    formula = "y ~ cube(`7`) + group"
    before = fit(bvs.Linear(formula, data), "exact")
    before.save(path)
    bvs.load(path).save(path)
    pd.testing.assert_frame_equal(bvs.load(path).summary(), before.summary())
    with pytest.raises(ValueError, match="Pass the formula again"):
        bvs.load(path).predict(data)
    pd.testing.assert_frame_equal(bvs.load(path, formula).predict(data), before.predict(data))
    with pytest.raises(ValueError, match="not the one that was fitted"):
        bvs.load(path, "y ~ group")


def rewrite(path, old, new, checksum=True):
    """Edit the document, and give a file of format 2 the checksum that docs/saving.md defines."""
    with h5py.File(path, "r+") as file:
        version, attributes = file.attrs["bvs_pymc_format"], file["bvs_fit"].attrs
        old, new = json.dumps(old)[1:-1], json.dumps(new)[1:-1]
        assert old in attributes["contents"]
        attributes["contents"] = attributes["contents"].replace(old, new)
    if checksum and version > 1:
        body = path.read_bytes()
        path.write_bytes(body + f"\nbvs_pymc sha256 {hashlib.sha256(body).hexdigest()}\n".encode())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("saved") / "fit.nc", bvs.load_data("cystfibr")
    rows["band"] = np.where(rows["height"] > 150, "tall", "short")
    fit(bvs.Linear("log(pemax) ~ bs(age, df=3) + weight + band", rows), "exact").save(path)
    return path


@pytest.fixture(params=["format 1", "format 2"])
def copy(request, original, path):
    return shutil.copy(FORMAT_1 / "linear-exact.nc" if "1" in request.param else original, path)


def test_a_flipped_bit_is_refused_wherever_it_is(original, path):
    whole, rng = original.read_bytes(), np.random.default_rng(0)
    in_checksum_line = range(len(whole) - 82, len(whole), 9)
    for position in [0, *rng.integers(len(whole), size=40), *in_checksum_line]:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << int(rng.integers(8))
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"is damaged.*checksum"):
            bvs.load(path)


def test_an_edit_is_refused(original, path):
    rewrite(shutil.copy(original, path), "Linear of", "A model of", checksum=False)
    with pytest.raises(ValueError, match="was edited"):
        bvs.load(path)


@pytest.mark.parametrize(
    "term",
    [
        "log(age + 9**9**9)",
        "I(age + abs(-9) ** I(9**9))",
        "I(age + 9 ** (10**30 + 10**9 - 10**30))",
        "I(age + (1 << 10**11))",
        "bs(age, df=10**9)",
        "bs(age, 3, None, 10**6)",
        "poly(age, 10**6)",
        "bs(age, knots=[10] * 10**9)",
        "I(band == 'a' * 10**10)",
        "C(band * 10**9)",
        "bs(age, df=3, extrapolation='raise\" + \"')",
        "log(age",
    ],
)
def test_an_edited_formula_is_refused_before_it_is_run(copy, term, monkeypatch):
    rewrite(copy, "bs(age, df=3)", term)
    monkeypatch.setattr(bvs.Linear, "__init__", lambda *_, **__: pytest.fail("It was run."))
    with pytest.raises(ValueError, match="is damaged"):
        bvs.load(copy)


@pytest.mark.parametrize("key", ["title", "standardize", "is_column", "heredity", "beta_if"])
def test_a_renamed_key_is_refused(copy, key):
    rewrite(copy, key, f"my_{key}")
    with pytest.raises(ValueError, match="is damaged"):
        bvs.load(copy)


def test_honest_arithmetic_and_quotes_still_predict(path):
    rows = simulated(60, 4).assign(name=["O'Neil", "Li", "Roy"] * 20, side=["l", "r"] * 30)
    formula = (
        "y ~ I(x0 * 2**-10 / 10**9) + bs(x1, knots=[log(1)] * 1, degree=1 + 1) + I(x2 * np.pi)"
        " + I(poly(x3, 2) * 1000) + I(name == \"O'Neil\") + C(name + '_' + side, contr.sum)"
    )
    before = fit(bvs.Linear(formula, rows), "exact")
    before.save(path)
    pd.testing.assert_frame_equal(bvs.load(path).predict(rows), before.predict(rows))


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


DAYS = pd.date_range("2024-03-29", periods=4, tz="Europe/London")
LABELS = {
    "Arrow dictionary": arrow(list("baab"), pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    "Arrow text": arrow(list("baab")),
    "Arrow decimal": arrow([Decimal(n) / 4 for n in range(4)]),
    "Arrow date": arrow(DAYS.date),
    "nullable": pd.array([1, None, 3, 4], "Int8"),
    "intervals": pd.cut([1, 2, 3, 4], 2),
    "categories of Arrow text": pd.Categorical(arrow(list("baab"))),
    "periods": pd.period_range("2020Q1", periods=4, freq="Q"),
    "zoned days": DAYS,
    "dates": np.array(DAYS.date),
    "durations": DAYS - DAYS[0],
    "mixed": np.array([1, "1", 2.5, ("a", 2)], object),
    "huge integers": np.array([10**30, 1, 2, 3], object),
    "decimals": np.array([Decimal("1.50"), Decimal(2), Decimal(3), Decimal(4)]),
    "times of day": np.array([datetime.time(hour) for hour in range(4)]),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_columns_and_indexes_keep_their_dtypes(labels):
    table = pd.DataFrame({"$a": labels, "index": 1.0}).set_axis(pd.Index(labels, name="$a"))
    pd.testing.assert_frame_equal(values.unpack(values.pack(table)), table)
    table = table.iloc[[0, 3, 1]].set_index("index", append=True)
    pd.testing.assert_frame_equal(values.unpack(values.pack(table)), table)


def test_a_fit_on_arrow_dictionaries_with_odd_row_labels(path):
    rows = simulated(40, 2).assign(group=LABELS["Arrow dictionary"].take(np.arange(40) % 4))
    rows.index = [uuid.UUID(int=row) for row in range(40)]
    before = fit(bvs.Linear("y ~ .", rows), "exact")
    before.save(path)
    pd.testing.assert_frame_equal(bvs.load(path).predict(rows), before.predict(rows))


def test_what_could_not_be_loaded_is_not_saved(data, path):
    class Mine(bvs.Bernoulli):
        pass

    with pytest.raises(ValueError, match=r"Cannot save.*a Bernoulli of your own"):
        fit(bvs.Linear("y ~ group", data, inclusion=Mine(0.3)), "exact").save(path)
    assert not path.exists()


def test_no_field_is_left_out_of_the_file():
    elsewhere = {"no_model", "space", "draws", "models", "stats", "formula"}
    elsewhere |= {"response", "terms", "margins", "offsets"}
    elsewhere |= {"one_kind"}  # Only a panel's studies are, and those are made again on loading.
    for kind, table in {**FIELDS, Study: STUDY_FIELDS}.items():
        is_record = dataclasses.is_dataclass(kind)
        names = [f.name for f in dataclasses.fields(kind)] if is_record else kind._fields
        assert set(names) - elsewhere <= set(table.values())


@pytest.mark.parametrize(
    "code",
    ["open({!r}, 'w')", "np.save({!r}, `7`)", "exp(`7`.tofile({!r}))", "I([open({!r}, 'w')])"],
)
def test_code_in_a_file_is_not_run(data, path, code):
    fit(bvs.Linear("y ~ exp(`7`)", data), "exact").save(path)
    rewrite(path, "exp(`7`)", code.format(str(path.with_name("written"))))
    with pytest.raises(ValueError, match="never run"):
        bvs.load(path).predict(data)
    assert list(path.parent.iterdir()) == [path]


def test_only_the_packages_records_are_built(data, path):
    fit(bvs.Linear("y ~ group", data), "exact").save(path)
    rewrite(path, "GPrior", "load")
    with pytest.raises(ValueError, match="is damaged"):
        bvs.load(path)


def test_cut_off_foreign_and_newer_files(data, path):
    fit(bvs.Linear("y ~ group", data), "exact").save(path)
    whole, tree = path.read_bytes(), xr.load_datatree(path)
    for contents in (whole[: len(whole) // 2], whole[:-100], b"", b"age,sex\n1,2\n"):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="cut off, damaged, or no netCDF file"):
            bvs.load(path)
    tree.attrs["bvs_pymc_format"] = 99
    tree.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="format version 99"):
        bvs.load(path)
    tree.posterior.to_dataset().to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not one that bvs_pymc saved"):
        bvs.load(path)


def test_a_full_disk_leaves_the_earlier_file(original, path):
    resource = pytest.importorskip("resource")
    result, limits = bvs.load(original), resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(b"earlier")
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large: .*fit\.nc"):
            result.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"earlier"
    assert list(path.parent.iterdir()) == [path]


def test_the_manual_states_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "saving.md").read_text("utf-8")
    keys = {key for table in (*FIELDS.values(), STUDY_FIELDS) for key in table}
    assert {key for key in keys if f"`{key}`" not in manual} == set()
