"""The document in a saved file: the one place where its keys meet the package's objects.

The keys are those of docs/saving.md, and they stay as they are when a class or a field is renamed.
Builders, priors and analyses go by their public names and arguments.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from bvs_pymc.design.formula import Factor, Formula
from bvs_pymc.engines.outputs import ModelList, Variables
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.results.assumptions import Assumptions, Fault
from bvs_pymc.results.compare import Comparison
from bvs_pymc.results.credible_sets import ColumnFactor
from bvs_pymc.results.labelled import as_datatree
from bvs_pymc.results.posterior import Layout, Lazy, Posterior, Record
from bvs_pymc.storage.recipe import Recipe, recipe_of
from bvs_pymc.storage.values import public_class, public_name

type Document = dict[str, Any]

# Each table gives a section's keys in the file, and the field that holds each.
FIELDS: dict[type, dict[str, str]] = {
    Record: {"title": "title", "method": "method", "settings": "settings", "notes": "notes"},
    Layout: {
        "terms": "terms",
        "columns": "columns",
        "term_of_column": "term_of_column",
        "is_candidate": "live",
        "parameters": "parameters",
        "dims": "dims",
        "coords": "coords",
        "renamed": "idata_names",
        "prior_margins": "prior_margins",
    },
    ModelSpace: {
        "forced": "forced",
        "log_odds": "log_odds",
        "log_size_weight": "size_weight",
        "needs": "rules",
    },
    Posterior: {
        "inclusion": "inclusion",
        "inclusion_error": "error",
        "model_size": "size",
        "moments": "moments",
        "inclusion_by_chain": "chain_inclusion",
    },
    ModelList: {"members": "members", "probability": "probability"},
    Comparison: {"inclusion": "inclusion", "inclusion_error": "error"},
    Fault: {name: name for name in ("kind", "message", "rows", "terms", "changes")},
    ColumnFactor: {"factor": "X", "widths": "widths"},
    Recipe: {
        "family": "family",
        "rows": "rows",
        "arguments": "arguments",
        "internal": "internal",
    },
    Formula: {"intercept": "intercept", "as_in_format_1": "as_in_format_1", "group": "group"},
    Factor: {"text": "name", "is_column": "is_column"},
}
_TERM_LISTS = ("terms", "margins")


def describe(fit: Any, analysis: Any = None) -> Document:
    """Everything in a fit but its draws. An analysis that has no single fit has None for it."""
    section = analysis and {"kind": public_name(analysis), **analysis._describe()}
    if fit is None:
        return {"description": None, "model": None, "analysis": section}
    # A loaded fit passes on its file's recipe, even if it could not use it.
    recipe = fit._saved_recipe if fit._model is None else recipe_of(fit._model)
    checked = vars(fit).get("assumptions")  # Saving is no reason to run the checks.
    return {
        "description": _section(fit.record),
        "labels": _section(fit.layout),
        "model_prior": _section(fit.layout.space),
        "estimates": _section(fit.posterior),
        "top_models": _section(fit.posterior.models.value),
        "check": fit.check and _section(fit.check),
        "assumptions": checked
        and {"faults": [_section(fault) for fault in checked.faults], "scope": checked.scope},
        "correlations": fit._factor and _section(fit._factor),
        "model": recipe and {**_section(recipe), "formula": _formula_section(recipe.formula)},
        "analysis": section,
    }


def read_recipe(document: Document) -> Recipe | None:
    """What makes the builder again. A fit of the user's own model has none."""
    if (model := document["model"]) is None:
        return None
    saved = {"offsets": [], "group": None, **model["formula"]}
    terms = {
        key: tuple(tuple(_object(Factor, factor) for factor in term) for term in saved[key])
        for key in _TERM_LISTS
    }
    response, *offsets = (_object(Factor, f) for f in (saved["response"], *saved["offsets"]))
    formula = _object(Formula, saved, response=response, offsets=tuple(offsets), **terms)
    if formula.names != document["labels"]["terms"]:
        raise ValueError("its formula has other terms than its results.")
    return _object(Recipe, model, formula=formula)


def restore(document: Document, idata: xr.DataTree, recipe: Recipe | None, model: Any) -> Any:
    """The result that was described. Without a `model`, the recipe makes one if it can."""
    analysis = document["analysis"]
    if document["description"] is None:
        return public_class(analysis["kind"])._restore(idata, analysis)
    layout = _object(Layout, document["labels"], space=_object(ModelSpace, document["model_prior"]))
    posterior = _object(
        Posterior,
        document["estimates"],
        draws=Lazy.of(_variables(idata["posterior"], layout)),
        models=Lazy.of(_object(ModelList, document["top_models"])),
        stats=_variables(idata["sample_stats"], layout) if "sample_stats" in idata else {},
    )
    _check_consistent(posterior, layout)
    record, fit_type = _object(Record, document["description"]), public_class("Fit")
    if recipe is not None:
        model, why_not = recipe.usable_model(model, layout.columns)
        record, fit_type = replace(record, no_model=why_not), public_class(recipe.family).fit_type
    check = document["check"] and _object(Comparison, document["check"])
    fit = fit_type(posterior, layout, record, model, check)
    if model is not None and (missing := model._missing_variables(posterior.draws.value)):
        idata["posterior"].update(as_datatree(missing, {}, {}, layout)["posterior"].dataset)
    fit.idata, fit._saved_recipe = idata, recipe
    if checked := document.get("assumptions"):
        faults = tuple(_object(Fault, fault) for fault in checked["faults"])
        fit.assumptions = Assumptions(faults, checked["scope"])
    if factor := document.get("correlations"):
        fit._factor = _object(ColumnFactor, factor)
    return fit if analysis is None else public_class(analysis["kind"])._restore(fit, analysis)


def _section(value: Any) -> Document:
    return {key: getattr(value, field) for key, field in FIELDS[type(value)].items()}


def _object[T](kind: type[T], section: Mapping[str, Any], **others: Any) -> T:
    return kind(**{field: section[key] for key, field in FIELDS[kind].items()}, **others)


def _formula_section(formula: Formula) -> Document:
    terms = {
        key: [[_section(factor) for factor in term] for term in getattr(formula, key)]
        for key in _TERM_LISTS
    }
    response, *offsets = map(_section, (formula.response, *formula.offsets))
    return {"response": response, **terms, "offsets": offsets, **_section(formula)}


def _variables(group: Any, layout: Layout) -> Variables:
    keys = {name: key for key, name in layout.idata_names.items()}
    return {keys.get(name, name): values.to_numpy() for name, values in group.data_vars.items()}


def _check_consistent(posterior: Posterior, layout: Layout) -> None:
    """Refuse parts that do not fit together, which would otherwise fail only on being read."""
    draws, members = posterior.draws.value, posterior.models.value.members
    by_term = posterior.inclusion, posterior.error, layout.live, members, draws["gamma"]
    for labels, arrays in (
        (layout.terms, by_term),
        (layout.columns, (layout.term_of_column, draws["beta"])),
    ):
        if any(array.shape[-1] != len(labels) for array in arrays):
            raise ValueError("its results do not match their labels.")
    for name in (*layout.parameters, *layout.dims, *posterior.moments):
        if name not in draws and name != "beta_if_included":
            raise KeyError(name)
