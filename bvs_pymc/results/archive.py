"""Writing a result to one netCDF file. `bvs_pymc.storage` reads it."""

import os
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import xarray as xr

from bvs_pymc.results.packing import pack

if TYPE_CHECKING:
    from bvs_pymc.results.fit import Fit

FORMAT_VERSION = 1
VERSION_KEY = "bvs_pymc_format"
FIT_GROUP, IMPACT_GROUP = "bvs_fit", "bvs_impact"


def fit_tree(fit: "Fit") -> xr.DataTree:
    """The fit's groups for ArviZ, and one more with everything else."""
    posterior, tree = fit.posterior, fit.idata.copy(deep=False)
    contents = {
        "record": fit.record,
        "layout": fit.layout,
        "inclusion": posterior.inclusion,
        "error": posterior.error,
        "size": posterior.size,
        "models": posterior.models.value,
        "moments": posterior.moments,
        "chain_inclusion": posterior.chain_inclusion,
        "check": fit.check,
        "recipe": fit._recipe(),
    }
    tree[FIT_GROUP] = xr.DataTree(pack(contents))
    tree.attrs = {**tree.attrs, VERSION_KEY: FORMAT_VERSION}
    return tree


def write(tree: xr.DataTree, path: str | PathLike[str]) -> None:
    """Write the file whole or not at all: an earlier one stays as it was until the new is done."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot save to {path}: name a file in a folder that exists.")
    with TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
        draft = Path(folder) / target.name
        tree.to_netcdf(draft, engine="h5netcdf")
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
