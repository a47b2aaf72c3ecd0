"""A posterior's draws, labelled for ArviZ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from bvs_pymc.engines.outputs import Variables
from bvs_pymc.results.posterior import Layout


def as_datatree(
    draws: Variables, stats: Variables, observed: Mapping[str, tuple[str, Any]], layout: Layout
) -> xr.DataTree:
    """The usual groups. `observed` gives each observed variable's dimension and values."""
    groups = {"posterior": _dataset(draws, layout)}
    if stats:
        groups["sample_stats"] = _dataset(stats, layout)
    if observed:
        rows = {dim: layout.coords.get(dim, np.arange(len(v))) for dim, v in observed.values()}
        groups["observed_data"] = xr.Dataset(dict(observed), rows)
    return xr.DataTree.from_dict(groups)


def _dataset(variables: Variables, layout: Layout) -> xr.Dataset:
    dims = {"gamma": ("term",), "beta": ("column",), **layout.dims}
    labels = {"term": layout.terms, "column": layout.columns, **layout.coords}
    labels = {dim: list(v) if isinstance(v, tuple) else v for dim, v in labels.items()}
    arrays, coords = {}, {}
    for name, values in variables.items():
        unnamed = [f"{name}_dim_{axis}" for axis in range(values.ndim - 2)]
        axes = "chain", "draw", *dims.get(name, unnamed)
        arrays[layout.idata_names.get(name, name)] = axes, values
        for dim, length in zip(axes, values.shape, strict=True):
            coords[dim] = labels.get(dim, np.arange(length))
    return xr.Dataset(arrays, coords, {"inference_library": "bvs_pymc"})
