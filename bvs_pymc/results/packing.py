"""Python values as JSON and arrays, and back. Unpacking builds only the types that it is given."""

import dataclasses
import datetime
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

# pandas registers its interval and period types with Arrow only on converting one. Until then,
# Arrow would read them back as structs and integers.
pa.array(pd.interval_range(0, 1).array)


def pack(value: Any) -> xr.Dataset:
    """A dataset whose attribute ``contents`` is JSON, in which arrays stand as references."""
    arrays: dict[str, Any] = {}

    def store(array: np.ndarray) -> str:
        name = f"array_{len(arrays)}"
        arrays[name] = [f"{name}_dim_{axis}" for axis in range(array.ndim)], array
        return name

    contents = json.dumps(_encode(value, store))
    return xr.Dataset(arrays, attrs={"contents": contents})


def unpack(dataset: xr.Dataset, types: Callable[[str], type]) -> Any:
    """The value that was packed. `types` gives the dataclass of a name, or raises KeyError."""

    def decode(node: dict[str, Any]) -> Any:
        kind, value = node["type"], node["value"]
        if kind == "array":
            return dataset[value].to_numpy()
        if kind == "table":
            return pa.ipc.open_stream(dataset[value].to_numpy().tobytes()).read_all().to_pandas()
        return _BUILT_IN[kind](value) if kind in _BUILT_IN else types(kind)(**dict(value))

    return json.loads(dataset.attrs["contents"], object_hook=decode)


_BUILT_IN: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "mapping": dict,
    "series": lambda parts: parts[0].iloc[:, 0].rename(parts[1]),
    "coded table": lambda parts: _with_levels(*parts),
    "index": lambda table: table.index,
    "label": lambda index: index[0],
}


def _encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    def tagged(kind: str, contents: Any) -> dict[str, Any]:
        return {"type": kind, "value": _encode(contents, store)}

    match value:
        case datetime.date() | datetime.timedelta() | pd.Period() | np.datetime64():
            return tagged("label", pd.Index([value]))
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, store) for item in value]
        case tuple() | range():
            return tagged("tuple", list(value))
        case Mapping():
            return tagged("mapping", [list(item) for item in value.items()])
        case np.ndarray():
            numeric = value.dtype.kind in "biuf"
            return tagged("array", store(value)) if numeric else _encode(pd.Index(value), store)
        case pd.Index():
            return tagged("index", pd.DataFrame({"row": np.zeros(len(value), np.int8)}, value))
        case pd.Series():
            return tagged("series", [value.to_frame("value"), value.name])
        case pd.DataFrame() if levels := _levels(value):
            codes = value.assign(**{name: value[name].cat.codes for name in levels})
            return tagged("coded table", [codes, levels])
        case pd.DataFrame():
            return tagged("table", store(_arrow_bytes(value)))
    if dataclasses.is_dataclass(value):
        fields = [[f.name, getattr(value, f.name)] for f in dataclasses.fields(value) if f.init]
        return tagged(type(value).__name__, fields)
    raise ValueError(f"A {type(value).__name__} cannot be saved: {value!r}.")


def _levels(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Each categorical column's levels, and whether they are ordered.

    They are stored apart from the codes, because Arrow cannot read back levels that are intervals.
    """
    dtypes = {n: d for n, d in table.dtypes.items() if isinstance(d, pd.CategoricalDtype)}
    return {name: [dtype.categories, dtype.ordered] for name, dtype in dtypes.items()}


def _with_levels(codes: pd.DataFrame, levels: dict[str, list[Any]]) -> pd.DataFrame:
    return codes.assign(**{n: pd.Categorical.from_codes(codes[n], *levels[n]) for n in levels})


def _arrow_bytes(table: pd.DataFrame) -> np.ndarray:
    """Arrow's stream format keeps dtypes and time zones."""
    if isinstance(table.index, pd.CategoricalIndex):
        table = table.set_axis(table.index.astype(table.index.categories.dtype))
    if table.index.inferred_type.startswith("mixed") and table.index.nlevels == 1:
        table = table.set_axis(table.index.map(str))
    try:
        arrow = pa.Table.from_pandas(table)
    except pa.ArrowException as error:
        raise ValueError(f"The fitted rows cannot be saved: {error}") from error
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, arrow.schema) as writer:
        writer.write_table(arrow)
    return np.frombuffer(sink.getvalue(), dtype=np.uint8)
