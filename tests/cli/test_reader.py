import numpy as np
import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc.cli.reader import FileOptions, read_dated, read_table

TABLE = pd.DataFrame(
    {
        "dose": [1.5, 1234.5, -0.25, 12.0, 7.75],
        "count": [3, 1200, 15, 8, 42],
        "région": ["Süd", "None", "a, b; c", "Süd", "None"],
    }
)
CLEAN = TABLE.to_csv(index=False)
GERMAN = TABLE.to_csv(index=False, sep=";", decimal=",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, FileOptions(**options))

    return write_and_read


def assert_same(table, expected=TABLE):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), expected)


SPELLINGS = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "spaces": TABLE.to_csv(index=False, sep=" "),
    "decimal commas": GERMAN,
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n", 2) + ",,\n  \n",
    "title": "Trial 7, final\n\n" + CLEAN,
    "padded title": "Trial 7;;\n;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "spaces around names": CLEAN.replace("dose,count,", " dose , count, ").replace(
        "Süd", "Süd ", 1
    ),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("ü", "u\u0308", 1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row names": TABLE.to_csv(),
    "all quoted": TABLE.to_csv(quoting=1),
    "whole numbers with a point": TABLE.astype({"count": float}).to_csv(index=False),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, spelling):
    assert_same(read(SPELLINGS[spelling]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_named(read, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert_same(read(CLEAN.encode(encoding), encoding=encoding))


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.234), ("comma", 1234)])
@pytest.mark.parametrize("plain_rows", [1, 30_000])
def test_a_mark_that_could_be_either_is_refused_until_named(read, decimal, value, plain_rows):
    content = "x;y\n" + "5;2\n" * plain_rows + "1.234;3\n"
    with pytest.raises(ValueError, match=r"'1\.234'.*--decimal"):
        read(content)
    assert read(content, decimal=decimal)["x"].iloc[-1] == value


def test_a_header_without_a_field_for_row_names(read):
    with pytest.warns(UserWarning, match="row names"):
        assert_same(read(TABLE.to_csv(index_label=False)))


def test_a_unit_in_every_cell_is_not_a_factor(read):
    with pytest.warns(UserWarning, match="'mg'"):
        assert read("dose,y\n5 mg,1\n10 mg,2\n5 mg,3\n")["dose"].tolist() == [5, 10, 5]
    assert read("dose,y\n5 mg,1\n10 g,2\n")["dose"].tolist() == ["5 mg", "10 g"]


def test_rows_are_labelled_by_their_line(read):
    table = read("Title\n\nx,y\n1,2\n\n3,NA\n")
    assert table["y"].isna().to_dict() == {4: False, 6: True}


def test_a_late_stray_word_leaves_the_numbers_legible(read):
    table = read("x;y\n" + "1,5;2\n" * 400_000 + "about 3;4\n")
    assert table["x"].value_counts().to_dict() == {"1.5": 400_000, "about 3": 1}


def test_the_header_row_can_be_named(read):
    assert_same(read("a,b,c\n" + CLEAN, header_row=2))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y,x\n1,2,3\n", "named 'x'"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 of the header's 3"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Line 3 has a value in column 3"),
        ("x,y\n" + "1,2\n" * 100 + "3,4,5\n", "line 102"),
        ('x,y\n1,"2\n3,4\n', "EOF inside string"),
        ("id,x,y\n,kg,-\na,1,2\nb,2,2\nc,1,5\n", "Line 2 has 'kg'.*units"),
        ("group,y\na,1\nb,2\nTotal,3\n", "Line 4 holds the totals"),
        ("x,y\n1,1\n2,2\n3,5\n4,1\n10,9\n", "Line 6 holds the totals"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("extension", ["parquet", "xlsx", "dta"])
@pytest.mark.parametrize("content", ["", "x,y\n1,2\n"])
def test_a_foreign_binary_file_is_refused(read, extension, content):
    with pytest.raises(ValueError, match=rf"data\.{extension}"):
        read(content, f"data.{extension}")


@pytest.mark.parametrize("name", ["cystfibr", "beps"])
def test_every_format_gives_the_same_table(tmp_path, name):
    data = bvs.load_data(name).rename(columns=lambda column: column.replace(".", "_"))
    data.to_csv(tmp_path / "data.CSV")
    data.to_parquet(tmp_path / "data.parquet")
    data.to_stata(tmp_path / "data.dta", write_index=False)
    data.to_excel(tmp_path / "data.xlsx")
    for path in tmp_path.iterdir():
        table = read_table(path, FileOptions()).reset_index(drop=True)
        pd.testing.assert_frame_equal(table, data, check_dtype=False)


def test_a_workbook_with_a_title_a_margin_and_numbers_typed_as_text(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"other": [1]}).to_excel(book, sheet_name="first")
        typed = TABLE.assign(dose=[1.5, "1234,5", -0.25, 12, "7,75"])
        typed.to_excel(book, sheet_name="trial", index=False, startrow=3, startcol=1)
        book.sheets["trial"]["B1"] = "Trial 7"
    assert_same(read_table(path, FileOptions(sheet="trial")))
    with pytest.warns(UserWarning, match="--sheet can choose 'trial'"):
        assert read_table(path, FileOptions()).columns.tolist() == ["other"]
    with pytest.raises(ValueError, match="absent"):
        read_table(path, FileOptions(sheet="absent"))


def test_stata_labels_keep_their_order(tmp_path):
    codes = pd.DataFrame({"trust": np.array([3, 1, 9, 2, 8], dtype="int8")})
    labels = {1: "None", 3: "A lot", 8: "Don't know", 9: "Refused"}
    codes.to_stata(tmp_path / "survey.dta", write_index=False, value_labels={"trust": labels})
    trust = read_table(tmp_path / "survey.dta", FileOptions())["trust"]
    assert trust.cat.ordered
    assert trust.cat.categories.tolist() == ["None", "2", "A lot", "Don't know", "Refused"]
    assert trust.tolist() == ["A lot", "None", "Refused", "2", "Don't know"]


def test_a_stata_measurement_with_one_label_is_no_silent_factor(tmp_path):
    data = bvs.load_data("cystfibr")
    data.loc[3, "age"] = 99
    data.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"age": {99: "Refused"}})
    with pytest.raises(ValueError, match="'Refused' in row 4"):
        bvs.Linear("pemax ~ .", read_table(tmp_path / "a.dta", FileOptions()))


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "dta"])
def test_dates_survive_in_binary_files(tmp_path, extension):
    months, path = bvs.load_data("seatbelts").set_index("date"), tmp_path / f"a.{extension}"
    {"xlsx": months.to_excel, "parquet": months.to_parquet, "dta": months.to_stata}[extension](path)
    assert read_dated(path, FileOptions()).index.tolist() == months.index.tolist()


def test_stata_blanks_are_missing_and_a_repeated_label_keeps_its_codes_apart(tmp_path):
    data = pd.DataFrame({"trust": np.int8([1, 9, 2, 8]), "town": ["Ayr", "", "Ely", " "]})
    labels = {"trust": {1: "Low", 2: "High", 8: "Missing", 9: "Missing"}}
    path = tmp_path / "survey.dta"
    data.to_stata(path, write_index=False, value_labels=labels, version=118, convert_strl=["town"])
    table = read_table(path, FileOptions())
    assert table["trust"].tolist() == ["Low", "Missing (9)", "High", "Missing (8)"]
    assert table["town"].dropna().to_dict() == {1: "Ayr", 3: "Ely"}


def test_a_pivot_in_parquet_gets_one_name_for_each_column(tmp_path):
    long = pd.DataFrame({"week": [1, 1, 2, 2], "town": ["Ayr", "Ely"] * 2, "sales": [3, 4, 5, 7]})
    long.pivot(index="week", columns="town").to_parquet(tmp_path / "wide.parquet")
    table = read_table(tmp_path / "wide.parquet", FileOptions())
    assert table.to_dict("list") == {"week": [1, 2], "sales_Ayr": [3, 5], "sales_Ely": [4, 7]}
