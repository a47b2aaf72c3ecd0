"""The migration from format 1, which has no checksum, to today's document.

Each object in its JSON has a ``type`` and a ``value``. The names below are those in the files, so
they stay as they are when the package's own change.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from bvs_pymc.storage.tables import read_stream
from bvs_pymc.storage.values import specification

_RECORDS = ("Comparison", "Factor", "Formula", "Layout", "ModelSpace", "Record")

_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("mapping", *_RECORDS), dict),
    "tuple": tuple,
    "series": lambda parts: parts[0].iloc[:, 0].rename(parts[1]),
    "coded table": lambda parts: _with_levels(*parts),
    "index": lambda table: table.index,
    "label": lambda index: index[0],
}


def migrate(groups: Mapping[str, xr.Dataset]) -> dict[str, Any]:
    """The document of a file, given its groups ``bvs_fit`` and perhaps ``bvs_impact``."""
    fit = _unpack(groups["bvs_fit"])
    layout, (members, probability) = fit["layout"], fit["models"]
    return {
        "description": _take(fit["record"], "title", "method", "settings", "notes"),
        "labels": {
            **_take(layout, "terms", "columns", "term_of_column", is_candidate="live"),
            **_take(layout, "parameters", "dims", "coords", "prior_margins", renamed="idata_names"),
        },
        "model_prior": _take(
            layout["space"], "forced", "log_odds", log_size_weight="size_weight", needs="rules"
        ),
        "estimates": {
            **_take(fit, "inclusion", inclusion_error="error", model_size="size"),
            **_take(fit, "moments", inclusion_by_chain="chain_inclusion"),
        },
        "top_models": {"members": members, "probability": probability},
        "check": fit["check"] and _take(fit["check"], "inclusion", inclusion_error="error"),
        "model": fit["recipe"] and _model(fit["record"]["settings"], *fit["recipe"]),
        "analysis": _impact(_unpack(groups["bvs_impact"])) if "bvs_impact" in groups else None,
    }


def _model(
    settings: dict[str, str], arguments: dict[str, Any], rows: pd.DataFrame
) -> dict[str, Any]:
    family, formula = arguments.pop("family"), arguments.pop("formula")
    internal = {}
    arguments.pop("typical", None)  # It fixed coordinates that no draw is read in any more.
    if family == "BSTS":
        # Dates can lie on several time axes, and the fit's own is known by its number of steps.
        # Where it had gaps, it says so as "6 of 42 times have no response".
        steps = settings["gaps"].split()[2].replace(",", "") if "gaps" in settings else len(rows)
        internal["length"] = int(steps)
    return {
        "family": family,
        "formula": {
            "response": _factor(formula["response"]),
            "terms": [[_factor(factor) for factor in term] for term in formula["terms"]],
            "intercept": formula["intercept"],
            "as_in_format_1": True,
            "margins": [],
        },
        "rows": rows,
        "arguments": arguments,
        "internal": internal,
    }


def _factor(factor: dict[str, Any]) -> dict[str, Any]:
    return _take(factor, "is_column", text="name")


def _impact(impact: dict[str, Any]) -> dict[str, Any]:
    study = impact["study"]
    return {
        "kind": "CausalImpact",
        **_take(study, "pre_rows", "post_start", "transform", "ci_prob", "calibrate", "notes"),
        **_take(study, rows="table", arguments="options"),
        **_take(impact, "counterfactual", "widening"),
    }


def _take(source: Mapping[str, Any], *same: str, **renamed: str) -> dict[str, Any]:
    """Some entries of `source`: those that keep their key, and others as new key = old key."""
    return {key: source[key] for key in same} | {new: source[old] for new, old in renamed.items()}


def _unpack(dataset: xr.Dataset) -> Any:
    def decode(node: dict[str, Any]) -> Any:
        kind, value = node["type"], node["value"]
        if kind == "array":
            return dataset[value].to_numpy()
        if kind == "table":
            return _table(read_stream(dataset[value].to_numpy()))
        return _READERS[kind](value) if kind in _READERS else specification(kind, dict(value))

    return json.loads(dataset.attrs["contents"], object_hook=decode)


def _table(arrow: Any) -> pd.DataFrame:
    """pandas cannot parse the name that it gave an Arrow dictionary, so that note is changed."""
    notes = arrow.schema.pandas_metadata
    coded = [c for c in notes["columns"] if c["numpy_type"].startswith("dictionary<")]
    for column in coded:
        column["numpy_type"] = "object"
    table = arrow.replace_schema_metadata({"pandas": json.dumps(notes)}).to_pandas()
    names = [column["name"] for column in coded if column["name"] in table]
    return table.assign(**{n: pd.arrays.ArrowExtensionArray(arrow[n]) for n in names})


def _with_levels(codes: pd.DataFrame, levels: dict[str, list[Any]]) -> pd.DataFrame:
    return codes.assign(**{n: pd.Categorical.from_codes(codes[n], *levels[n]) for n in levels})
