"""Turn cells of text into numbers, in either convention of writing them."""

import re
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

#: pandas' own list has "None" too, which is an answer on many scales.
MISSING = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})

MARKS = {"point": ".", "comma": ","}

_SPACES = " \u00a0\u202f'’"
_GROUP_MARKS = {"point": "," + _SPACES, "comma": "." + _SPACES}


def _number_pattern(decimal: str) -> re.Pattern[str]:
    mark = re.escape(MARKS[decimal])
    whole = rf"[1-9]\d{{0,2}}(?:[{_GROUP_MARKS[decimal]}]\d{{3}})+|\d+"
    digits = rf"(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"
    return re.compile(
        rf"(?P<sign>[-−+]?)(?P<currency>[$€£¥]?)\s?(?P<digits>{digits})"
        r"(?P<unit>\s?[%$€£¥]|\s[^\W\d]\S*)?"
    )


_NUMBER = {decimal: _number_pattern(decimal) for decimal in MARKS}
_TO_PYTHON = {
    decimal: str.maketrans(MARKS[decimal], ".", _GROUP_MARKS[decimal]) for decimal in MARKS
}


def clean_text(cell: str) -> str:
    """Remove unseen differences: outer spaces, NULs, and the coding of accents."""
    return unicodedata.normalize("NFC", cell.strip("\0").strip())


def as_text(cell: object) -> str:
    """Spell a cell as a spreadsheet shows it, where a whole number has no point."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def as_label(cell: object) -> str:
    """A name as clean text, with one plain space wherever it has any kind of spacing."""
    return " ".join(clean_text(as_text(cell)).split())


def as_labels(column: pd.Series) -> pd.Series:
    """A column of names as clean text, in which only an empty cell is missing."""
    names = {cell: as_label(cell) or None for cell in column.dropna().unique().tolist()}
    return column.astype(object).map(names).astype("str")


def find_decimal(cells: Iterable[str], *, presume_point: bool) -> str:
    """Tell from the cells whether the decimal mark is a point or a comma.

    ``12,5`` and ``1,234.5`` can be read in one way only, and settle it. ``1,234`` cannot, and nor
    can ``1.234``, unless `presume_point` says that the file's format favours a point.
    """
    evidence = dict.fromkeys(MARKS, 0)
    doubtful = None
    for cell in map(str.strip, cells):
        if "," in cell or "." in cell:
            readings = [decimal for decimal in MARKS if _NUMBER[decimal].fullmatch(cell)]
            if len(readings) == 1:
                evidence[readings[0]] += 1
            elif readings and ("," in cell or not presume_point):
                doubtful = cell
    if doubtful and evidence["point"] == evidence["comma"]:
        raise ValueError(
            f"The mark in {doubtful!r} could set off decimals or thousands. "
            "Say which mark is the decimal one with --decimal point or --decimal comma."
        )
    return max(evidence, key=evidence.__getitem__)


def convert_cells(table: pd.DataFrame, decimal: str, labels: str | None = None) -> pd.DataFrame:
    """Clean the text columns, and make numbers of any but `labels` that holds nothing else."""
    if table.empty:
        return table
    table = table.infer_objects()
    for name in table.select_dtypes(["object", "string"]).columns.drop(labels, errors="ignore"):
        table[name] = _convert_column(table[name], decimal)
    return _restore_integers(table)


def _restore_integers(table: pd.DataFrame) -> pd.DataFrame:
    """An empty line makes floats of every column, and levels would then print as 1.0, 2.0."""
    floats = table.select_dtypes("float")
    suspects = floats.columns[_whole(floats.head(20).to_numpy())]
    values = floats[suspects].to_numpy()
    whole = _whole(values)
    if not whole.any():
        return table
    integers = pd.DataFrame(values[:, whole].astype(np.int64), table.index, suspects[whole])
    others = table.drop(columns=integers.columns)
    return pd.concat([others, integers], axis="columns")[table.columns]


def _whole(values: np.ndarray) -> np.ndarray:
    return np.all((values == np.round(values)) & (np.abs(values) < 2**53), axis=0)


def _convert_column(column: pd.Series, decimal: str) -> pd.Series:
    codes, distinct = pd.factorize(column)
    cells = [clean_text(cell) if isinstance(cell, str) else cell for cell in distinct.tolist()]
    parsed = [_parse_cell(cell, decimal) for cell in cells]
    units = {unit for _, unit in parsed} - {""}
    if len(units) == 1 and not any(isinstance(value, str) for value, _ in parsed):
        message = f"Column {column.name!r} is read as numbers, without its unit {units.pop()!r}."
        warnings.warn(message, stacklevel=2)
    else:
        parsed = [
            (cell if unit else value, "") for cell, (value, unit) in zip(cells, parsed, strict=True)
        ]
    values = [value for value, _ in parsed]
    if any(isinstance(value, str) for value in values):
        # Numbers among words stay text, in plain notation, for the model to judge if it uses them.
        values = [None if pd.isna(value) else as_text(value) for value in values]
        return pd.Series(pd.array(values, dtype="str").take(codes, allow_fill=True), column.index)
    return pd.Series(values).reindex(codes).set_axis(column.index)


def _parse_cell(cell: object, decimal: str) -> tuple[object, str]:
    """Return a cell's value, which is the cell itself if it spells no number, and its unit."""
    if not isinstance(cell, str):
        return cell, ""
    if cell in MISSING:
        return np.nan, ""
    if cell.lower().lstrip("+-") in {"inf", "infinity"}:
        return float(cell), ""
    number = _NUMBER[decimal].fullmatch(cell)
    if number is None:
        return cell, ""
    size = float(number["digits"].translate(_TO_PYTHON[decimal]))
    unit = number["currency"] + (number["unit"] or "").strip()
    return -size if number["sign"] in {"-", "−"} else size, unit
