"""Weights and groups on the command line, for both regressions."""

import json

import numpy as np
import pandas as pd
import pytest
from linear.test_groups import FORMULA, clustered
from support import fit

import bvs_pymc as bvs
from bvs_pymc.cli import run

COMMANDS = [
    ("linear", bvs.Linear),
    pytest.param("ordinal", bvs.OrderedProbit, marks=pytest.mark.slow),
]


def status(*arguments):
    return run(list(map(str, arguments)))


@pytest.mark.parametrize(("command", "family"), COMMANDS)
def test_the_command_equals_the_library(command, family, tmp_path, capsys):
    data = clustered().assign(n=np.arange(70) % 2 + 1, w=np.linspace(1, 3, 70))
    data["y"] = np.digitize(data["y"], [2, 4])
    data.to_parquet(file := tmp_path / "rows.parquet")
    data[:2].assign(site=["0", "Utah"]).to_csv(new := tmp_path / "new.csv", index=False)
    flags = ["--frequencies", "n", "--survey-weights", "w", "--method=gibbs", "--seed=1", "--json"]
    saved = tmp_path / "fit.nc"
    assert status(command, file, FORMULA, *flags, "--predict", new, "--save", saved) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = fit(family(FORMULA, data, frequencies="n", survey_weights="w"), "gibbs")
    assert printed["inclusion"] == pytest.approx(expected.inclusion.to_dict())
    assert len(printed["tables"]["group_effects"]) == 9
    rows = pd.read_csv(new)
    pd.testing.assert_frame_equal(bvs.load(saved).predict(rows), expected.predict(rows))

    assert status(command, file, "y ~ x0", "--frequencies", "w") == 2
    assert "frequencies (column 'w') must be whole numbers" in capsys.readouterr().err
