import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ROUTES, fit, simulated

import bvs_pymc as bvs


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


def rewrite(path, old, new):
    tree = xr.load_datatree(path)
    contents = tree["bvs_fit"].attrs["contents"]
    assert json.dumps(old) in contents
    tree["bvs_fit"].attrs["contents"] = contents.replace(json.dumps(old), json.dumps(new))
    tree.to_netcdf(path, engine="h5netcdf")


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


def test_a_failed_write_leaves_the_earlier_file(data, path, monkeypatch):
    result = fit(bvs.Linear("y ~ group", data), "exact")
    result.save(path)
    earlier = path.read_bytes()

    def disk_fills(self, target, **_):
        target.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", disk_fills)
    with pytest.raises(OSError, match="No space"):
        result.save(path)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]
