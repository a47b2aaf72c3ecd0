"""A long file as people save it is the same panel as a clean one."""

import pandas as pd
import pytest

from bvs_pymc.cli.reader import FileOptions, LongOptions, read_long

UNITS = ["NA", "007", "7", "1.10", "null", "São Paulo"]
CLEAN = pd.DataFrame(
    [
        (unit, date, 1000.5 + 10 * place + date.day)
        for place, unit in enumerate(UNITS)
        for date in pd.date_range("2021-03-11", periods=3)
    ],
    columns=["region", "when", "sales"],
)


def read(path, **layout):
    return read_long(path, LongOptions(**{"unit": "region", **layout}), FileOptions())


def read_text(tmp_path, text, **layout):
    (tmp_path / "long.csv").write_text(text, encoding="utf-8")
    return read(tmp_path / "long.csv", **layout)


SPACED = CLEAN.assign(
    region=CLEAN["region"].str.replace(" ", "\u00a0 ") + ["", " ", "\u00a0"] * len(UNITS)
)
WRITERS = {
    "plain.csv": lambda path: CLEAN.to_csv(path, index=False),
    "row names.csv": CLEAN.to_csv,
    "german.csv": lambda path: SPACED[::-1].to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    ),
    "titled.csv": lambda path: path.write_text(
        f"Sales,,\n\n{CLEAN.to_csv(index=False)},,\n\n", encoding="utf-8-sig"
    ),
    "book.xlsx": lambda path: SPACED.to_excel(path, index=False),
    "table.parquet": lambda path: SPACED.astype({"region": "category"}).to_parquet(path),
    "stata.dta": lambda path: CLEAN.to_stata(path, write_index=False, version=118),
}


@pytest.mark.parametrize("name", WRITERS)
def test_labels_stay_as_they_are_written(tmp_path, name):
    WRITERS[name](tmp_path / name)
    long = read(tmp_path / name)
    assert long[1:] == ("sales", "region", "when")
    expected = CLEAN.pivot(index="when", columns="region", values="sales")
    pd.testing.assert_frame_equal(long.wide("sales"), expected, check_index_type=False)
    assert long.units("--start", [" 007", "NA"]) == ["007", "NA"]


def test_plain_integers_are_numbers_and_years_are_times(tmp_path):
    long = read_text(tmp_path, "region,year,y\n10,2001,1\n2,2001,2\n\n10,2002,3\n2.0,2002,4\n")
    assert long.wide("y").to_dict() == {2: {2001: 2, 2002: 4}, 10: {2001: 1, 2002: 3}}
    assert long.units("--start", ["10"]) == [10]
    with pytest.raises(ValueError, match="--start names '3', which is not a unit"):
        long.units("--start", ["3"])


@pytest.mark.parametrize(
    ("rows", "layout", "message"),
    [
        (
            "a,2001,1\nb,2001,2\na ,2001,3",
            {},
            "'a' has more than one row for 2001, in lines 2 and 4",
        ),
        ("a,2001,1\n,2001,2", {}, "Line 3 has nothing in 'region'"),
        ("a,2001,1\nb,,2", {}, "line 3 has no date"),
        ("El Paso,2001,1\nel paso,2002,2", {}, "'el paso' in line 3 look like one unit"),
        ("a,2001,1\nb,2001,closed", {}, "'closed' in row 3"),
        ("a,2001,1", {"unit": "Region"}, "--unit names 'Region'.*Did you mean 'region'"),
        ("a,2001,1", {"response": "region"}, "so does another flag"),
    ],
)
def test_a_doubtful_file_is_refused_by_line(tmp_path, rows, layout, message):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, f"region,year,y\n{rows}\n", **layout)


def test_one_of_several_columns_must_be_named(tmp_path):
    text = "region,year,y,z\na,2001,1,5\nA,2001,2,6\n"
    with pytest.raises(ValueError, match=r"with --response\. There are 'y', 'z'"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, response="z").wide("z").loc[2001].tolist() == [6, 5]
