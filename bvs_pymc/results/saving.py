"""Saving a result, and opening it again. docs/saving.md states the format.

A result becomes a document (`schema`), the document becomes JSON and arrays (`values`, `tables`),
and those join the draws in a netCDF file with a checksum (`container`).
"""

from os import PathLike
from pathlib import Path
from typing import Any

from bvs_pymc.results import schema
from bvs_pymc.storage import container, format_1, values
from bvs_pymc.support.files import replace_files, stops_deferred


def save(fit: Any, path: str | PathLike[str], analysis: Any = None) -> None:
    """Write a fit, with any analysis that rests on it, or an analysis that has no single fit."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot save to {path}: name a file in a folder that exists.")
    idata, document = (analysis if fit is None else fit).idata, schema.describe(fit, analysis)
    # h5py spends much of its time in callbacks, where Python would discard a Ctrl-C.
    with stops_deferred(), container.refusing(f"Cannot save to {path}"):
        content = container.as_bytes(idata, values.pack(document))
        # A fault must show now, while the user still has the fit, and not on the day it is needed.
        _restore(content, "The new file", None)
    replace_files(target.parent, {target.name: content})


def load(path: str | PathLike[str], formula: str | None = None) -> Any:
    """Open a result that its ``save`` method wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : path
    formula : str, optional
        The formula again, if it calls a function of your own or another outside the fixed list.
        Without it such a fit has its tables and plots, but cannot predict.

    Returns
    -------
    Fit, CausalImpact or PanelImpact

    Raises
    ------
    ValueError
        If the file is damaged, was edited, or is not a saved result.
    """
    return _restore(Path(path).read_bytes(), str(path), formula)


def _restore(content: bytes, name: str, formula: str | None) -> Any:
    version, idata, groups = container.from_bytes(content, name)
    damaged = f"{name} is damaged"
    with container.refusing(damaged):
        document = format_1.migrate(groups) if version == 1 else values.unpack(groups["bvs_fit"])
        recipe = schema.read_recipe(document)
    # A fault in the user's own formula is not the file's, so it keeps its own message.
    model = None if recipe is None or formula is None else recipe.build(formula)
    with container.refusing(damaged):
        return schema.restore(document, idata, recipe, model)
