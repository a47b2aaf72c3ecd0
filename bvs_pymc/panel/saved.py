"""A panel impact's section of a saved file. Its keys are those of docs/saving.md."""

from typing import Any

from bvs_pymc.impact.study import MODEL_OPTIONS
from bvs_pymc.panel.study import Panel
from bvs_pymc.panel.sums import Sums
from bvs_pymc.results.diagnostics import Diagnostics
from bvs_pymc.support.arguments import check_known
from bvs_pymc.support.parallel import Run

# Each table gives some keys in the file, and the field that holds each.
_RESULT = {
    **{name: name for name in ("response", "inclusion", "outliers", "spend")},
    **{name: f"_{name}" for name in ("series", "models")},
}
_PANEL = {
    **{name: name for name in ("treated", "controls", "starts", "transform", "ci_prob")},
    **{"calibrate": "calibrate", "arguments": "options", "notes": "notes"},
}
_DIAGNOSTICS = ("problems", "findings", "terms", "parameters")


def describe(impact: Any) -> dict[str, Any]:
    """Everything but the draws that are in the result's ``idata``."""
    sums = {"by_unit": impact._by_unit, "by_time_since_start": impact._by_time}
    return {
        **{key: getattr(impact, field) for key, field in _RESULT.items()},
        **{key: getattr(impact._panel, field) for key, field in _PANEL.items()},
        **{key: {"actual": each.actual, "cells": each.cells} for key, each in sums.items()},
        "diagnostics": {key: getattr(impact.diagnostics, key) for key in _DIAGNOSTICS},
        "backtest": impact._backtest and impact._backtest._asdict(),
    }


def restore(idata: Any, section: dict[str, Any]) -> tuple[dict[str, Any], Sums | None]:
    """The fields of the result that was described, and its backtest."""
    check_known("The study", list(section["arguments"]), MODEL_OPTIONS, "model option")
    draws = idata["posterior_predictive"]
    by_unit, by_time = (
        Sums(**section[key], predicted=draws[f"counterfactual_{key}"].to_numpy()[0])
        for key in ("by_unit", "by_time_since_start")
    )
    # A saved table does not keep the name of its columns' axis, as an index does.
    section["treated"].columns = by_unit.actual.index
    fields = {
        **{field: section[key] for key, field in _RESULT.items()},
        "_panel": Panel(**{field: section[key] for key, field in _PANEL.items()}),
        "_later": Run(),
        "_by_unit": by_unit,
        "_by_time": by_time,
        "diagnostics": Diagnostics(**section["diagnostics"]),
    }
    return fields, section["backtest"] and Sums(**section["backtest"])
