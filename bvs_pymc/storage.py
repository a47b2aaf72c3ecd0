"""Reading a saved result. Nothing in the file is run as code."""

import dataclasses
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

import bvs_pymc
from bvs_pymc.arguments import listed
from bvs_pymc.design.formula import Factor, Formula, parse_formula
from bvs_pymc.design.transforms import is_listed
from bvs_pymc.models.builder import Builder, DataWarning
from bvs_pymc.outputs import ModelList, Variables
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.results.archive import FIT_GROUP, FORMAT_VERSION, IMPACT_GROUP, VERSION_KEY
from bvs_pymc.results.fit import Fit, Record
from bvs_pymc.results.packing import unpack
from bvs_pymc.results.posterior import Layout, Lazy, Posterior

_PRIVATE_TYPES = {kind.__name__: kind for kind in (Factor, Formula, Layout, ModelSpace, Record)}


def load(path: str | PathLike[str], formula: str | None = None) -> Any:
    """Open a result that its ``save`` method wrote.

    Parameters
    ----------
    path : path
    formula : str, optional
        The formula again, if it calls a function of your own or another outside the fixed list.
        Without it such a fit has its tables and plots, but cannot predict.

    Returns
    -------
    Fit or CausalImpact
    """
    tree = _read(Path(path))
    try:
        groups = [name for name in (FIT_GROUP, IMPACT_GROUP) if name in tree.children]
        contents = {name: unpack(tree[name].to_dataset(), _saved_type) for name in groups}
        idata = tree.drop_nodes(groups)
        del idata.attrs[VERSION_KEY]
        saved = contents[FIT_GROUP]
        posterior = _posterior(saved, idata)
        fit_type = Fit if saved["recipe"] is None else _family(saved["recipe"][0]).fit_type
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} is damaged: cannot read its contents ({error}).") from error
    model, record = None, saved["record"]
    if saved["recipe"] is not None:
        model, why_not = _model(saved["recipe"], formula)
        record = dataclasses.replace(record, no_model=why_not)
    fit = fit_type(posterior, saved["layout"], record, model, saved["check"])
    fit.idata, fit._saved_recipe = idata, saved["recipe"]
    if IMPACT_GROUP in contents:
        from bvs_pymc.impact.saved import restore

        return restore(fit, contents[IMPACT_GROUP])
    return fit


def _read(path: Path) -> xr.DataTree:
    path.open("rb").close()  # a missing or forbidden file raises its usual error
    try:
        tree = xr.load_datatree(path.resolve(), engine="h5netcdf", phony_dims="access")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{path} is cut off, damaged, or no netCDF file, so it is not a saved result."
        ) from error
    version = tree.attrs.get(VERSION_KEY)
    if version is None:
        raise ValueError(f"{path} is a netCDF file, but not one that bvs_pymc saved.")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade bvs_pymc."
        )
    return tree


def _saved_type(name: str) -> type:
    """A prior, a state component or another plain record of the package."""
    kind = getattr(bvs_pymc, name) if name in dir(bvs_pymc) else _PRIVATE_TYPES[name]
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise KeyError(name)
    return kind


def _family(arguments: dict[str, Any]) -> type[Builder]:
    name = arguments["family"]
    family = getattr(bvs_pymc, name) if name in dir(bvs_pymc) else None
    if not (isinstance(family, type) and issubclass(family, Builder)):
        raise KeyError(name)
    return family


def _posterior(saved: dict[str, Any], idata: xr.DataTree) -> Posterior:
    keys = {name: key for key, name in saved["layout"].idata_names.items()}

    def variables(group: str) -> Variables:
        arrays = idata[group].data_vars.items()
        return {keys.get(name, str(name)): values.to_numpy() for name, values in arrays}

    return Posterior(
        saved["inclusion"],
        saved["error"],
        saved["size"],
        Lazy.of(variables("posterior")),
        Lazy.of(ModelList(*saved["models"])),
        saved["moments"],
        saved["chain_inclusion"],
        variables("sample_stats") if "sample_stats" in idata.children else {},
    )


def _model(saved: tuple[dict[str, Any], Any], text: str | None) -> tuple[Builder | None, str]:
    """The builder made again from its rows, or the reason that it cannot be."""
    recipe, rows = saved
    arguments = {name: value for name, value in recipe.items() if name not in ("family", "formula")}
    formula = recipe["formula"]
    if text is None:
        foreign = [f.name for f in formula.expressions if not is_listed(f, rows.columns)]
        if foreign:
            return None, (
                f"The formula has {listed(foreign)}, which is code, and a saved file's code is "
                "never run. Pass the formula again: bvs.load(path, formula=...)."
            )
        arguments["context"] = {}
    else:
        given = parse_formula(text, list(rows.columns))
        if (given.response, given.terms) != (formula.response, formula.terms):
            raise ValueError(f"The formula {text!r} is not the one that was fitted, {formula}.")
        formula = given
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return _family(recipe)._build(formula, rows, **arguments), ""
