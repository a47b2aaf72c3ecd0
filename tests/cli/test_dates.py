import pandas as pd
import pytest

from bvs_pymc.cli.reader import FileOptions, read_dated

DAYS = pd.date_range("1968-12-25", periods=30)
MONTHS = pd.date_range("1968-06-01", periods=30, freq="MS")


@pytest.fixture
def read(tmp_path):
    def write_and_read(cells, name="Date", **options):
        path = tmp_path / "series.csv"
        pd.DataFrame({name: cells, "y": 1.5}).to_csv(path, index=False)
        table = read_dated(path, FileOptions(), **options)
        assert table.columns.tolist() == ["y"]
        return table.index.tolist()

    return write_and_read


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%m/%d/%Y %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_days(read, spelling):
    assert read(DAYS.strftime(spelling)) == DAYS.tolist()


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y%m", "%b %Y", "%b-%y", "%m/%Y"])
def test_months(read, spelling):
    assert read(MONTHS.strftime(spelling)) == MONTHS.tolist()


def test_quarters_years_and_unnamed_dates(read):
    assert read(["2020 Q4", "2021 Q1"]) == [pd.Timestamp("2020-10"), pd.Timestamp("2021-01")]
    assert read([1999, 2000], name="year") == [1999, 2000]
    assert read(DAYS, name="") == DAYS.tolist()


def test_long_format_keeps_every_row(read):
    assert read(DAYS.repeat(3)[::-1]) == DAYS.repeat(3)[::-1].tolist()


def test_an_ambiguous_order_is_refused_until_named(read):
    cells = MONTHS.strftime("%d/%m/%Y")
    with pytest.raises(ValueError, match=r"01 June 1968 or 06 January 1968.*--date-format"):
        read(cells)
    assert read(cells, date_format="%d/%m/%Y") == MONTHS.tolist()


def test_spreadsheet_day_numbers_are_refused_until_named(read):
    with pytest.raises(ValueError, match="--date-format excel"):
        read([45292, 45293])
    assert read([45292, 45293], date_format="excel")[0] == pd.Timestamp("2024-01-01")
    assert read([45292, 45293], date_format="number") == [45292, 45293]


def test_a_clock_change_keeps_days_and_hours_evenly_spaced(read):
    days = pd.date_range("2024-03-29", periods=5, tz="Europe/Berlin")
    assert read(days) == days.tz_localize(None).tolist()
    hours = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin")
    assert read(hours) == hours.tolist()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["2024-02-28", "2024-02-30"], {}, "'2024-02-30' is not a date"),
        (["13/01/2024", "soon", "15/01/2024"], {}, "'soon' is not a date"),
        (["2024-02-28", None, "2024-03-01"], {}, "line 3 has no date"),
        (["2024-02-28"], {"date_format": "%d/%m/%Y"}, "does not fit"),
        (["2024-02-28"], {"column": "when"}, "no column 'when'"),
        ([1, 2], {"name": "x"}, "--date"),
    ],
)
def test_refusals(read, cells, options, message):
    with pytest.raises(ValueError, match=message):
        read(cells, **options)
