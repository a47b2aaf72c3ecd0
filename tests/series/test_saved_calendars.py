"""Files of format 1 keep the time axis that they were fitted on. Never rewrite them.

A file does not hold an index's ``freq``. So for "holidays-with-freq", whose fit stepped over the
holidays, the expected numbers are those that format 1's own loader gave.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bvs_pymc as bvs

FOLDER = Path(__file__).parent / "saved"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_predicts_what_it_did_even_if_saved_again(name, tmp_path):
    expected = EXPECTED[name]
    bvs.load(FOLDER / f"{name}.nc").save(tmp_path / "again.nc")
    for result in map(bvs.load, (FOLDER / f"{name}.nc", tmp_path / "again.nc")):
        fit = getattr(result, "fit", result)
        new = pd.DataFrame(expected["new"])
        if fit.inclusion.size and "date" not in new:
            new.index = pd.to_datetime(expected["times"])
        forecast = fit.forecast(new)["mean"]
        assert list(map(str, forecast.index)) == expected["times"]
        assert_allclose(forecast, expected["forecast"])
        assert_allclose(fit.predict()["mean"].iloc[-3:], expected["predicted"])
        if result is not fit:
            assert_allclose(result.summary()["effect"], expected["effect"])
