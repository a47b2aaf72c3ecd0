"""Checks on a user's table: its labels, its gaps, and what each column holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from bvs_pymc.support.arguments import check_known, listed
from bvs_pymc.support.arrays import Flags, Floats

MOST_TEXT_LEVELS = 60
"""A text column with more distinct values must be declared a factor."""

_BLOCK_CELLS = 4_000_000


def as_table(data: Any, name: str = "data") -> pd.DataFrame:
    """A DataFrame with text labels, which shares the data and leaves the user's object alone."""
    if hasattr(data, "to_pandas") and not isinstance(data, pd.DataFrame | pd.Series):
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        raise ValueError(
            f"{name} must be a DataFrame, not a Series. Use .to_frame() if it is one column, and "
            "take one row of a table as table.iloc[[0]]."
        )
    if not isinstance(data, pd.DataFrame | dict):
        raise ValueError(f"{name} must be a DataFrame, not {type(data).__name__}.")
    try:
        table = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} needs a list of values for each column: {error}.") from None
    if (levels := table.columns.nlevels) > 1:
        raise ValueError(
            f"{name} has {levels} levels of column labels, as after a pivot. Select one part, "
            "or join them: "
            f'{name}.columns = ["_".join(map(str, c)).strip("_") for c in {name}.columns].'
        )
    labels = table.columns.get_level_values(0)
    return table.set_axis(
        pd.Index([str(label) for label in labels.tolist()], dtype=str), axis="columns"
    )


def select(table: pd.DataFrame, columns: Sequence[str], place: str) -> pd.DataFrame:
    """The named columns, with numbers that were held as Python objects made numeric."""
    labels, wanted = Counter(table.columns.tolist()), set(columns)
    check_known(place, columns, labels, "column of the data")
    if repeated := sorted(name for name in wanted if labels[name] > 1):
        raise ValueError(f"The data has more than one column named {listed(repeated)}.")
    # Dropping the others, unlike taking these, copies nothing when all are used.
    if unused := [name for name in labels if name not in wanted]:
        table = table.drop(columns=unused)
    if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in set(table.dtypes)):
        return table.copy(deep=False)
    sparse = [n for n, dtype in table.dtypes.items() if isinstance(dtype, pd.SparseDtype)]
    return table.assign(**{n: table[n].sparse.to_dense() for n in sparse}).infer_objects()


def blanks_as_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """The table with blank text made missing, which is what it stands for in Stata and SPSS."""
    table = table.copy(deep=False)
    for name in table.columns[~numeric_columns(table)]:
        values = table[name]
        try:
            distinct = values.unique()
        except TypeError, NotImplementedError:
            raise ValueError(
                f"Column {name!r} holds lists or the like. Give each cell one value."
            ) from None
        if blanks := [cell for cell in distinct if isinstance(cell, str) and not cell.strip()]:
            is_coded = isinstance(values.dtype, pd.CategoricalDtype)
            table[name] = (
                values.cat.remove_categories(blanks)
                if is_coded
                else values.mask(values.isin(blanks))
            )
    return table


def holds_numbers(dtype: Any) -> bool:
    """Whether a dtype is real-valued or boolean, be it NumPy's, nullable or Arrow's."""
    real = types.is_numeric_dtype(dtype) and not types.is_complex_dtype(dtype)
    return real or (types.is_bool_dtype(dtype) and not isinstance(dtype, pd.CategoricalDtype))


def numeric_columns(table: pd.DataFrame) -> Flags:
    """For each column, whether it holds numbers."""
    dtypes = list(table.dtypes)
    verdicts = {dtype: holds_numbers(dtype) for dtype in set(dtypes)}
    return np.array([verdicts[dtype] for dtype in dtypes], dtype=bool)


def float_blocks(table: pd.DataFrame, positions: Any) -> Iterator[tuple[slice, Floats]]:
    """Some columns as floats, a few at a time: quick for wide tables and lean for long ones."""
    step = max(8, _BLOCK_CELLS // max(len(table), 1))
    for first in range(0, len(positions), step):
        part = slice(first, first + step)
        yield part, table.iloc[:, positions[part]].to_numpy(dtype=float, na_value=np.nan)


def incomplete_rows(table: pd.DataFrame, advice: str | None) -> Flags:
    """The rows with a missing or infinite value. Given advice, refuse the first one instead."""
    numeric = numeric_columns(table)
    bad = np.empty(table.shape, dtype=bool, order="F")
    if not numeric.all():
        bad[:, ~numeric] = table.iloc[:, ~numeric].isna().to_numpy(dtype=bool)
    positions = np.flatnonzero(numeric)
    for part, block in float_blocks(table, positions):
        bad[:, positions[part]] = ~np.isfinite(block)
    rows = bad.any(axis=1)
    if advice is not None and rows.any():
        column = bad.any(axis=0).argmax()
        raise ValueError(
            f"Column {table.columns[column]!r} is missing or infinite in "
            f"{describe_rows(table.index, bad[:, column])}. {advice}"
        )
    return rows


def describe_rows(index: pd.Index, chosen: Flags) -> str:
    """Some rows for a message: the first by its label, and how many others."""
    others = int(chosen.sum()) - 1
    return f"row {index[int(chosen.argmax())]}" + (f" and {others:,} more" if others else "")


def aligned(name: str, values: Any, index: pd.Index) -> pd.Series:
    """Values by position, unless their labels are the table's in another order."""
    series = pd.Series(values)
    if isinstance(values, pd.Series) and not series.index.equals(index):
        shuffled = index.is_unique and series.index.is_unique and index.isin(series.index).all()
        if shuffled:
            raise ValueError(
                f"{name} has the data's row labels in another order. Reindex it to match by "
                "label, or pass its values to match by position."
            )
    return series.set_axis(index)


def as_numbers(values: pd.Series, what: str) -> Floats:
    """A column as floats. Anything else in it is refused, by value and row."""
    if not holds_numbers(values.dtype):
        if values.dtype.kind in "mMc":
            raise ValueError(f"{what} must hold real numbers, not {values.dtype}.")
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if (stray := (numbers.isna() & values.notna()).to_numpy()).any():
            raise ValueError(
                f"{what} must hold numbers, but has {values[stray].iloc[0]!r} in "
                f"{describe_rows(values.index, stray)}."
            )
        values = numbers
    return values.to_numpy(dtype=float, na_value=np.nan)


def factor_levels(values: pd.Series, counts: Floats | None = None) -> list[Any] | None:
    """The levels that occur in a column that is not numeric, or None if it holds numbers anyway.

    Text that is unlikely to be meant as a factor is refused. `counts` are the rows' frequencies.
    """
    name, rows = values.name, len(values) if counts is None else int(counts.sum())
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.remove_unused_categories().cat.categories.tolist()
        if len(levels) == rows > 2:
            raise ValueError(f"Column {name!r} has another level in every row, like an ID.")
        if len({isinstance(level, str) for level in levels}) > 1:  # a labelled code among numbers
            as_numbers(values, f"Column {name!r}")
        return levels
    kind = types.infer_dtype(values)
    if kind in ("decimal", "boolean", "integer", "floating", "mixed-integer-float"):
        return None
    if kind not in ("string", "mixed", "mixed-integer", "categorical", "unknown-array"):
        raise ValueError(f"Column {name!r} holds {kind} values. Make it numeric, or leave it out.")
    seen = values.astype(object).value_counts()
    numeric = pd.to_numeric(seen.index, errors="coerce").notna()
    declare = f"If it is a factor, write C({name}) in the formula."
    if not numeric.all() and seen[numeric].sum() > len(values) / 2:
        word = seen.index[~numeric][0]
        raise ValueError(
            f"Column {name!r} is mostly numbers, but has {word!r} in "
            f"{describe_rows(values.index, (values == word).to_numpy(dtype=bool))}. {declare}"
        )
    if len(seen) > min(MOST_TEXT_LEVELS, max(rows / 2, 3)):
        looks = "numbers stored as text" if numeric.all() else "an ID"
        raise ValueError(
            f"Column {name!r} is text with {len(seen):,} distinct values in {rows:,} "
            f"rows, like {looks}. Convert it or leave it out. {declare}"
        )
    levels = sorted(seen.index, key=str)
    refuse_alike(name, levels, f"write C({name}) in the formula")
    return levels


def plain_spellings(labels: Sequence[Any]) -> pd.Index:
    """Labels as text, without their case, their width, or spaces and stops at their ends."""
    text = pd.Index([str(label) for label in labels], dtype=object)
    return text.str.normalize("NFKC").str.strip(" .\t").str.casefold()


def refuse_alike(name: object, levels: Sequence[Any], remedy: str) -> None:
    """Refuse a column's levels if some have one plain spelling. Short codes may differ by case."""
    spellings = plain_spellings(levels)
    if (alike := spellings.duplicated(keep=False) & (spellings.str.len() > 2)).any():
        raise ValueError(
            f"Column {name!r} has levels that look like one, spelled in several ways: "
            f"{listed(compress(levels, alike))}. If they differ, {remedy}."
        )
