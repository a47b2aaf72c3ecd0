"""The table for a paper: its rounding, and names that stay text in every format."""

import io

import openpyxl
import pandas as pd
import pytest
from support import fit, simulated

import bvs_pymc as bvs

NAMES = ["=cmd()", "a_b & c", "<b>", "[x|y]\\", "007"]


@pytest.fixture(scope="module")
def result():
    data = simulated(60, 5)
    return fit(bvs.Linear.from_arrays(data.iloc[:, :5], data["y"], NAMES), "exact")


@pytest.fixture(params=["one", "several"])
def table(request, result):
    return result.table() if request.param == "one" else bvs.table({"=A1": result, "<b>": result})


def test_figures_show_two_digits_of_the_sd_in_any_units():
    data = simulated(200, 3, (1.0, -1.0, 1.0)) * [1, 1e-4, 1e9, 1]
    result = fit(bvs.Linear("y ~ .", data), "exact")
    table, summary = result.table(0.9), result.summary(0.9)
    assert list(table) == ["Inclusion", "Mean", "SD", "90% interval"]
    assert ((table["Mean"].astype(float) - summary["mean"]).abs() <= summary["sd"] / 20).all()
    assert table["SD"].iloc[1:].str.fullmatch(r"0\.0\d\d|\d\d0|\d\.\de-11").all()
    assert result.table(digits=1).loc["x0", "Mean"] == f"{summary.loc['x0', 'mean']:.1f}"


def test_fits_stand_side_by_side(result):
    other = fit(result.model.restricted(["=cmd()"]), "exact")
    table = bvs.table([other, result], labels={"=cmd()": "Dose"}, min_inclusion=0.5)
    assert table.index.tolist() == ["Intercept", "Dose", "a_b & c"]
    assert table.loc["a_b & c", "(1)"].tolist() == [""] * 4
    assert table.loc["a_b & c", "(2)"].tolist() == result.table().loc["a_b & c"].tolist()
    with pytest.raises(ValueError, match="'dose'"):
        result.table(labels={"dose": "Dose"})


def test_names_stay_text_in_markup(table):
    markdown, latex, html = table.to_markdown(), table.iloc[1:].to_latex(), table.to_html()
    assert all("<b>" not in text for text in (markdown, latex, html))
    assert all(name in markdown for name in (r"a\_b &amp; c", r"[x\|y]\\", "007"))
    assert r"a\_b \& c" in latex
    assert "[$-$0." in latex
    assert r"95\% interval" in latex
    assert "\n{}[x\\textbar{}y]\\textbackslash{} &" in latex
    assert "&lt;b&gt;" in html


def test_names_stay_text_in_a_spreadsheet(table, tmp_path):
    table.to_excel(tmp_path / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert all(cell.data_type != "f" for row in sheet.iter_rows() for cell in row)
    *_, name, inclusion, mean = next(
        row for row in sheet.iter_rows(max_col=3) if row[0].value == "=cmd()"
    )
    assert (inclusion.value, inclusion.number_format) == (1, "0.00")
    assert (name.data_type, mean.value) == ("s", float(table.iloc[1, 1]))
    assert [cell.value for cell in sheet["A"]][-5:] == NAMES
    cells = pd.read_csv(io.StringIO(table.to_csv()), header=None, dtype=str).stack().dropna()
    assert not cells.str.startswith("=").any()
    assert {"'=cmd()", table.iloc[2, 1]} <= set(cells)


@pytest.mark.parametrize(
    ("family", "kind"), [("bernoulli", "Odds ratio"), ("poisson", "Rate ratio")]
)
def test_ratios_are_rounded_so_that_their_ends_differ(family, kind, result):
    data = simulated(200, 3, (1.0, -1.0)) * [1, 1000, 1, 1]
    counts = fit(bvs.GLM("y ~ .", data.assign(y=1 * (data["y"] > 0)), family), "exact")
    table, ratios = counts.table(ratios=True), counts.ratios()
    assert list(table) == ["Inclusion", kind, "95% interval", f"{kind} if in", "95% interval if in"]
    assert table.loc["x0", kind] == f"{ratios.loc['x0', 'ratio']:.2f}"
    assert table.loc["x2", kind] == "1.00"
    lower, upper = map(float, table.loc["x1", "95% interval"].strip("[]").split(","))
    assert lower < float(table.loc["x1", kind]) < upper < 1
    with pytest.raises(ValueError, match="for the fit of a GLM"):
        bvs.table([counts, result], ratios=True)
