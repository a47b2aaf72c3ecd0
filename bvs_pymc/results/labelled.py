"""A posterior's draws, labelled for ArviZ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from bvs_pymc.outputs import Variables
from bvs_pymc.results.posterior import Layout, Posterior


def as_datatree(
    posterior: Posterior, layout: Layout, observed: Mapping[str, tuple[str, Any]]
) -> xr.DataTree:
    """The groups posterior, sample_stats and observed_data. `observed` gives dimension and values."""
    groups = {"posterior": _dataset(posterior.draws.value, layout)}
    if posterior.stats:
        groups["sample_stats"] = _dataset(posterior.stats, layout)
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
        arrays[name] = ("chain", "draw", *dims.get(name, unnamed)), values
        for dim, length in zip(arrays[name][0], values.shape, strict=True):
            coords[dim] = labels.get(dim, np.arange(length))
    return xr.Dataset(arrays, coords, {"inference_library": "bvs_pymc"})
