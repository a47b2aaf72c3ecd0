"""Python values as JSON and arrays, and back.

What JSON lacks is an object with one key, which starts with "$" and names the kind of value.
"""

import dataclasses
import datetime
import json
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bvs_pymc
from bvs_pymc.storage import tables


def pack(document: Any) -> xr.Dataset:
    """A dataset whose attribute ``contents`` is JSON, in which arrays stand as references."""
    arrays: dict[str, Any] = {}

    def store(array: np.ndarray) -> str:
        name = f"array_{len(arrays)}"
        arrays[name] = [f"{name}_dim_{axis}" for axis in range(array.ndim)], array
        return name

    contents = json.dumps(_encode(document, store), allow_nan=False)
    return xr.Dataset(arrays, attrs={"contents": contents})


def unpack(dataset: xr.Dataset) -> Any:
    """The document that was packed."""
    readers = {**_READERS, "$array": lambda name: dataset[name].to_numpy()}

    def decode(node: dict[str, Any]) -> Any:
        kind = next(iter(node), "")
        return readers[kind](node[kind]) if kind.startswith("$") else node

    return json.loads(dataset.attrs["contents"], object_hook=decode)


def public_class(name: str) -> Any:
    """The class that users know as ``bvs_pymc.<name>``."""
    kind = getattr(bvs_pymc, name) if name in dir(bvs_pymc) else None
    if not isinstance(kind, type):
        raise KeyError(name)
    return kind


def public_name(value: Any) -> str:
    """The name of the nearest public class of which a value is an instance."""
    for kind in type(value).__mro__:
        if kind.__name__ in dir(bvs_pymc) and getattr(bvs_pymc, kind.__name__) is kind:
            return kind.__name__
    raise ValueError(f"a file cannot hold {value!r}. Fit with text or a number in its place.")


def specification(name: str, arguments: Mapping[str, Any]) -> Any:
    """A prior or a state component, from its public name and its arguments."""
    kind = public_class(name)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise KeyError(name)
    return kind(**arguments)


_READERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$decimal": Decimal,
    "$tuple": tuple,
    "$pairs": dict,
    "$label": lambda index: index[0],
    "$index": lambda parts: tables.join_index(**parts),
    "$table": lambda parts: tables.join_table(**parts),
    "$series": lambda parts: parts["table"].iloc[:, 0].rename(parts["name"]),
    "$specification": lambda parts: specification(**parts),
}


def _encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    def tagged(kind: str, contents: Any) -> dict[str, Any]:
        return {kind: _encode(contents, store)}

    match value:
        case _ if value is None or value is pd.NA or value is pd.NaT:
            return None
        case datetime.date() | datetime.time() | datetime.timedelta() | bytes():
            return tagged("$label", pd.Index([value]))
        case pd.Period() | pd.Interval() | np.datetime64() | np.timedelta64():
            return tagged("$label", pd.Index([value]))
        case np.generic():
            return _encode(float(value) if value.dtype.kind == "f" else value.item(), store)
        case float() if not math.isfinite(value):
            return tagged("$float", str(value))
        case bool() | int() | float() | str():
            return value
        case Decimal():
            return tagged("$decimal", str(value))
        case list():
            return [_encode(item, store) for item in value]
        case tuple() | range() | set() | frozenset():
            return tagged("$tuple", list(value))
        case Mapping() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: _encode(item, store) for key, item in value.items()}
        case Mapping():
            return tagged("$pairs", [list(item) for item in value.items()])
        case np.ndarray() if value.dtype.kind in "biuf":
            return tagged("$array", store(value))
        case np.ndarray() | pd.Index():
            return tagged("$index", tables.split_index(value))
        case pd.Series():
            return tagged("$series", {"table": value.to_frame("value"), "name": value.name})
        case pd.DataFrame():
            return tagged("$table", tables.split_table(value))
    name = public_name(value)
    if type(value) is not public_class(name):
        raise ValueError(f"a file cannot hold {type(value).__name__}, a {name} of your own.")
    arguments = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return tagged("$specification", {"name": name, "arguments": arguments})
