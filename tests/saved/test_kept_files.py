"""Files that earlier releases saved still open whole. Each folder is one format version."""

import json
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose

import bvs_pymc as bvs
from bvs_pymc.storage.container import FORMAT_VERSION

FILES = sorted(Path(__file__).parent.glob("*/*.nc"))


def test_every_version_has_files():
    assert {int(path.parent.name) for path in FILES} == set(range(1, FORMAT_VERSION + 1))


def test_levels_that_are_intervals_open_in_a_new_process():
    path = Path(__file__).parent / "1" / "linear-exact.nc"
    code = "import sys, bvs_pymc as bvs; print(bvs.load(sys.argv[1]).model.design.columns[-1])"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).startswith(
        "band[T.("
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_gives_what_it_gave_when_saved(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    result = bvs.load(path)
    assert result.inclusion.to_dict() == expected["inclusion"]
    assert_allclose(result.summary().iloc[:, :4], expected["summary"])
    if "predicted" in expected:
        assert_allclose(result.predict()[:3], expected["predicted"])
    plot = bvs.plot_impact if path.stem == "impact" else bvs.plot_coefficients
    assert plot(result).axes
    plt.close("all")


def test_format_1_keeps_its_uncentred_products_when_saved_again(tmp_path):
    before = bvs.load(Path(__file__).parent / "1" / "linear-exact.nc")
    before.save(tmp_path / "again.nc")
    for formula in (None, str(before.model.design.formula)):
        after = bvs.load(tmp_path / "again.nc", formula)
        assert after.model.design.formula.as_in_format_1
        assert after.predict().equals(before.predict())
