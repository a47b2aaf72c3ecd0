"""``bvs panel``, and the spend in ``bvs impact``."""

import json

import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc import cli

STARTS = {"NA": "2021-02-05", "007": "2021-02-08"}
UNITS = [*STARTS, "7", "El Paso", "x=1", "z"]
QUICK = ["--draws", "100", "--chains", "2", "--seed", "1", "--cores", "1", "--quiet"]
QUICK += ["--state", "LocalLevel"]
FLAGGED = ["--treated", "on", "--spend", "cost"]

pytestmark = pytest.mark.filterwarnings("ignore::bvs_pymc.ConvergenceWarning")


@pytest.fixture(scope="module")
def long():
    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=42, name="date")
    sales = 1000 + 10 * rng.normal(size=(42, 1)).cumsum(axis=0) + 5 * rng.normal(size=(42, 6))
    wide = pd.DataFrame(sales, dates, pd.Index(UNITS, name="city"))
    table = wide.stack().rename("sales").reset_index()
    on = (table["date"] >= pd.to_datetime(table["city"].map(STARTS))).astype(int)
    return table.assign(sales=(table["sales"] + 50 * on).round(2), on=on, cost=2.5 * on)


@pytest.fixture
def command(long, tmp_path, capsys):
    def run(*flags, name="panel", table=long, **saving):
        table.to_csv(tmp_path / "long.csv", index=False, **saving)
        status = cli.run([name, str(tmp_path / "long.csv"), "--unit", "city", *QUICK, *flags])
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in flags else (status, printed.out, printed.err)

    return run


def test_the_command_equals_the_library(command, long, tmp_path):
    options = {"draws": 100, "chains": 2, "random_seed": 1, "progressbar": False, "cores": 1}
    options["state"] = [bvs.LocalLevel()]
    panel = bvs.panel_impact(long, "sales", "city", "date", starts=STARTS, spend=27.5, **options)
    record = command(*FLAGGED, "--json", "--save", str(tmp_path / "panel.nc"))
    assert record["starts"] == STARTS and record["spend"] == 27.5 and record["significant"]
    for name, table in {
        "effect": panel.summary(),
        "returns": panel.returns(),
        "by_unit": panel.by_unit(),
        "by_time_since_start": panel.by_time_since_start(),
    }.items():
        np.testing.assert_allclose(pd.DataFrame(record["tables"][name])[table.columns], table)
    np.testing.assert_allclose(bvs.load(tmp_path / "panel.nc").by_unit(), panel.by_unit())


def test_a_file_as_people_save_it_and_stated_starts_change_nothing(command, long):
    untidy = long.assign(city=long["city"] + " ").sample(frac=1, random_state=0)
    flags = [f"--start={unit} = {time}" for unit, time in STARTS.items()]
    flags += ["--spend", "NA=17.5", "--spend", "007=10", "--response", "sales", "--json"]
    saved = command(*flags, table=untidy, sep=";", decimal=",", date_format="%d.%m.%Y")
    assert saved == command(*FLAGGED, "--json")


@pytest.mark.slow
def test_the_report_has_every_table_and_plot(command, tmp_path):
    status, text, _ = command(*FLAGGED, "--log", "--placebos", "--out", str(tmp_path / "out"))
    assert status == 0 and "One more unit of sales cost" in " ".join(text.split())
    plots = {path.stem for path in (tmp_path / "out").glob("*.png")}
    assert {"impact", "event_study", "unit_effects", "units", "placebos_on_controls"} <= plots
    assert len(pd.read_csv(tmp_path / "out" / "series.csv")) == 2 * 42
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.index('alt="event study"') < page.index("<table>") and page.count("<img") == 6
    assert "<h2>Before the start</h2>" in page and "By unit and time" not in page + text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "with --treated COLUMN, or with --start"),
        (["--treated", "on", "--start", "NA=2021-02-05"], "in one way"),
        (["--treated", "NA"], "--treated names 'NA', which is not a column"),
        (["--start", "2021-02-05"], "Write it as UNIT=VALUE"),
        (["--start", "El Passo=2021-02-05"], "Did you mean 'El Paso'"),
        (["--start", "x=1=2022-02-05"], "'x=1' starts at 2022-02-05, but the data run only"),
        (["--start", "z=2021-02-05", "--start", "z=2021-02-06"], "gives 'z' both"),
        (["--treated", "on", "--spend", "1,000"], "'1,000' is neither a plain number"),
        (["--treated", "on", "--spend", "NA=lots"], "'lots' for 'NA', which is not a plain number"),
        (["--treated", "on", "--control", "NA"], "treated unit cannot be a control"),
    ],
)
def test_bad_flags_get_one_line(command, flags, message):
    status, text, error = command("--response", "sales", *flags)
    assert (status, text, error.count("\n")) == (2, "", 1) and message in error


def test_impact_sums_the_treated_units_spend(command, long):
    study = ["--response", "NA", "--response", "007", "--value", "sales", "--spend", "cost"]
    study += ["--pre", "2021-01-01", "2021-02-04", "--post", "2021-02-05", "2021-02-11", "--json"]
    record = command(*study, name="impact", table=long.assign(cost=long["cost"] + 1))
    assert record["spend"] == 27.5 + 2 * 7
    assert [row["ratio"] for row in record["tables"]["returns"]][1] == "cost_per_unit"
