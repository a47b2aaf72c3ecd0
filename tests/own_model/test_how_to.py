"""The examples of the how-to page find what their data were made from."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs" / "own-model.md"


@pytest.fixture(scope="module")
def page():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    return names


@pytest.mark.parametrize(
    ("name", "scale"), [("logistic", 1), ("poisson", 0.5), ("student", 1), ("ordinal", 1)]
)
def test_each_example_finds_the_two_signals(page, name, scale):
    fit = page[name]
    free = fit.inclusion[fit.layout.free]
    assert list(free.index[free > 0.9]) == ["x0", "x1"]
    found = fit.coefficients.loc[["x0", "x1"]]
    assert ((found["mean"] - [0.9 * scale, -0.7 * scale]).abs() < 3.5 * found["sd"]).all()
    assert fit.diagnostics.divergences == 0


def test_the_other_parameters_are_found_too(page):
    for name, parameter, truth in (("student", "nu", 3), ("ordinal", "state_sd", 0.5)):
        row = page[name].parameters(0.99).loc[parameter]
        assert row["lower"] < truth < row["upper"]
