"""bvs ordinal."""

import json

import numpy as np
import pandas as pd
import pytest
from ordinal.cases import exact, survey

import bvs_pymc as bvs
from bvs_pymc.cli import run

DATA = survey()
WORDS = ["poor", "fair", "good", "great"]


@pytest.fixture
def command(capsys):
    def call(file, *flags):
        status = run(["ordinal", str(file), "y ~ .", "--method", "exact", *map(str, flags)])
        return status, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        ([1, 2, 10, 11], []),
        ([-3, -1, 0, 3], ["--levels", "-3,-1,0,3"]),
        (WORDS, ["--levels", "poor, fair, good, great"]),
        (["no, never", "a", "b", "c"], [f"--levels={x}" for x in ["no, never", "a", "b", "c"]]),
    ],
)
def test_levels_give_the_order(tmp_path, command, labels, flags):
    DATA.assign(y=np.array(labels)[DATA["y"]]).to_csv(tmp_path / "data.csv", index=False)
    status, out, _ = command(tmp_path / "data.csv", "--json", *flags)
    assert status == 0
    assert json.loads(out)["inclusion"] == pytest.approx(exact(DATA).inclusion.to_dict())
    assert json.loads(out)["levels"] == labels


@pytest.mark.filterwarnings("default::bvs_pymc.DataWarning")
def test_a_stata_file_with_answers_off_the_scale(tmp_path, command):
    data, file = pd.concat([DATA, DATA.head(2).assign(y=[4, 5])]), tmp_path / "data.dta"
    data["y"] = pd.Categorical.from_codes(data["y"], [*WORDS, "Don't know", "Refused"], True)
    data.to_stata(file, write_index=False)
    for flags in ([], ["--levels", ",".join(WORDS)]):
        status, _, error = command(file, *flags)
        assert status != 0
        assert "Refused" in error
        assert error.count("\n") == 1
    status, out, _ = command(file, "--levels", ",".join(WORDS), "--missing", "drop")
    assert status == 0
    assert f"poor ({sum(DATA['y'] == 0)}) < fair" in out
    assert "Dropped 2 rows" in out


def test_the_report_the_predictions_and_the_saved_fit(tmp_path, command):
    file, out = tmp_path / "data.csv", tmp_path / "out"
    DATA.to_csv(file, index=False)
    assert command(file, "--out", out, "--predict", file, "--save", tmp_path / "fit.nc")[0] == 0
    loaded = bvs.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(pd.read_csv(out / "predictions.csv", index_col=0), loaded.predict())
    effects = pd.read_csv(out / "marginal_effects.csv").query("predictor == 'x0'")
    np.testing.assert_allclose(effects["mean"], loaded.marginal_effects("x0")["mean"])
    assert {"levels.png", "level_counts.png", "report.html"} <= {p.name for p in out.iterdir()}
