"""Tables and indexes as Arrow streams, with the columns that Arrow cannot bring back kept apart."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from pandas.tseries.frequencies import to_offset

# pandas registers its interval and period types with Arrow only on converting one. Until then,
# Arrow would read them back as structs and integers.
pa.array(pd.interval_range(0, 1).array)

_ARROW_OBJECTS = ("string", "bytes", "date", "time")
"""The kinds of Python object that come back from Arrow as they went in."""


def split_table(table: pd.DataFrame) -> dict[str, Any]:
    """The parts from which `join_table` makes the table again."""
    index = table.index
    # Row labels only name the rows, so those of a type that no file can hold become text.
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    levels = [level if _is_storable(level) else level.map(str) for level in levels]
    index = pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
    return {"index": index, "names": list(table.columns), "columns": _split_columns(table)}


def join_table(index: pd.Index, names: list[Any], columns: dict[str, Any]) -> pd.DataFrame:
    """The table that was split."""
    table = _join_columns(**columns) if names else pd.DataFrame(index=index)
    return table.set_axis(names, axis=1).set_axis(index)


def split_index(labels: pd.Index | np.ndarray) -> dict[str, Any]:
    """The parts from which `join_index` makes the index again."""
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    levels = index.to_frame(
        index=False, name=list(range(index.nlevels)) if index.nlevels > 1 else 0
    )
    # A frequency with its own list of holidays is more than its name says.
    named = isinstance(index, pd.DatetimeIndex) and to_offset(index.freqstr) == index.freq
    frequency = index.freqstr if named else None
    return {"names": list(index.names), "columns": _split_columns(levels), "frequency": frequency}


def join_index(names: list[Any], columns: dict[str, Any], frequency: str | None) -> pd.Index:
    """The index that was split."""
    levels = _join_columns(**columns)
    if len(names) > 1:
        return pd.MultiIndex.from_frame(levels, names=names)
    index = pd.Index(levels.iloc[:, 0], tupleize_cols=False).set_names(names)
    return index if frequency is None else pd.DatetimeIndex(index, freq=frequency)


def read_stream(stream: np.ndarray) -> pa.Table:
    """The table in an Arrow stream. Arrow trusts its offsets unless it is told to check them."""
    table = pa.ipc.open_stream(stream.tobytes()).read_all()
    table.validate(full=True)
    return table


def _split_columns(table: pd.DataFrame) -> dict[str, Any]:
    """Columns by position. Those that are kept apart have a placeholder in the stream."""
    table = table.set_axis([str(position) for position in range(table.shape[1])], axis=1)
    apart: dict[str, dict[str, Any]] = {}
    for key, dtype in table.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            codes = table[key].cat.codes.to_numpy()
            apart[key] = {"codes": codes, "levels": dtype.categories, "ordered": dtype.ordered}
        elif isinstance(dtype, pd.ArrowDtype):
            apart[key] = {"arrow": _stream(pa.table({key: table[key]}))}
        elif dtype == np.dtype(object) and infer_dtype(table[key]) not in _ARROW_OBJECTS:
            apart[key] = {"objects": table[key].tolist()}
        elif isinstance(dtype, np.dtype) and not dtype.isnative:
            table[key] = table[key].astype(dtype.newbyteorder("="))
    table = table.assign(**dict.fromkeys(apart, False))
    return {"stream": _stream(pa.Table.from_pandas(table, preserve_index=False)), "apart": apart}


def _join_columns(stream: np.ndarray, apart: dict[str, dict[str, Any]]) -> pd.DataFrame:
    table = read_stream(stream).to_pandas()
    for key, parts in apart.items():
        match parts:
            case {"codes": codes, "levels": levels, "ordered": ordered}:
                table[key] = pd.Categorical.from_codes(codes, levels, ordered)
            case {"arrow": column}:
                table[key] = pd.arrays.ArrowExtensionArray(read_stream(column)[0])
            case _:
                table[key] = pd.Series(parts["objects"], dtype=object)
    return table


def _is_storable(labels: pd.Index) -> bool:
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.categories
    if labels.dtype != object or infer_dtype(labels) in (*_ARROW_OBJECTS, "decimal"):
        return True
    parts = (part for label in labels for part in (label if type(label) is tuple else [label]))
    return all(part is None or isinstance(part, int | float | str) for part in parts)


def _stream(table: pa.Table) -> np.ndarray:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), dtype=np.uint8)
