"""Scoring a fold of a builder, which is made again from the other rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.table import holds_numbers
from bvs_pymc.families.builder import Builder
from bvs_pymc.priors.by_term import for_terms
from bvs_pymc.priors.inclusion import Bernoulli
from bvs_pymc.priors.slabs import ShrunkGPrior
from bvs_pymc.results.diagnostics import alarms
from bvs_pymc.results.response import Observed
from bvs_pymc.support.parallel import Run, Tick
from bvs_pymc.validation.folds import Cases, Fold
from bvs_pymc.validation.scores import METHODS, Outcome

MOST_UNSELECTED_COLUMNS = 300
"""With more columns than this, a fit that holds them all would take far longer than the rest."""


def builder_cases(model: Builder) -> Cases:
    """The fitted rows."""
    in_time_order = model._part("response").response_type.in_time_order
    return Cases(model.design.rows, Observed.of(model).y, model.design.per_row, in_time_order)


def score_fold(model: Builder, method: str | None, fold: Fold, rng: Any, tick: Tick) -> Outcome:
    """Fit each of the `METHODS` to the training rows, and predict the others."""
    held = np.flatnonzero(fold.held_out)
    values, notes = np.full((2, len(METHODS), len(held)), np.nan), list[str]()
    try:
        for place, variant in enumerate(_variants(model, fold, notes)):
            if variant is None:
                continue
            route = method if method and place == 0 else variant._routes.quickest
            fit = variant._routes.fit(route, Run(random_seed=rng, progressbar=False))
            values[:, place] = fit._response.held_out(model, held)
            if place == 0:
                inclusion = fit.inclusion
                problems = alarms(fit.posterior, fit.layout, fit.method)
                notes += [f"In fold {fold.label}: {problem}" for problem in problems]
            tick(1 / len(METHODS))
    except ValueError as error:
        raise ValueError(f"With fold {fold.label} held out: {error}") from None
    return Outcome(values, inclusion, notes)


def _variants(model: Builder, fold: Fold, notes: list[str]) -> Iterator[Builder | None]:
    """The builder of each of the `METHODS`, on a fold's training rows."""
    design, kept = model.design, fold.training > 0
    formula, rows, arguments = model._part("response").response_type.on_rows(model, kept)
    if "frequencies" in design.per_row:
        arguments["frequencies"] = fold.training[kept]
    # Fewer rows would make some factors look like IDs.
    text = [n for n in design.encoder.predictors if n in rows and _is_text(design.rows[n])]
    rows = rows.astype(
        {name: pd.CategoricalDtype(sorted(rows[name].dropna().unique(), key=str)) for name in text}
    )
    # A forced term that these rows hold constant cannot be in.
    owners = np.repeat(np.array(design.terms, dtype=object), design.basis.widths)
    varying = set(owners[np.ptp(design.X[kept], axis=0) > 0])
    arguments["always"] = [term for term in arguments["always"] if term in varying]
    build = partial(model._rebuilt, rows=rows)
    yield build(formula, arguments)
    yield _unselected(model, partial(build, formula), arguments, notes)
    alone = {"slab": for_terms(model.priors["slab"], ()), "inclusion": None, "always": ()}
    yield build(replace(formula, terms=()), arguments | alone)


def _is_text(values: pd.Series) -> bool:
    is_coded = holds_numbers(values.dtype) or isinstance(values.dtype, pd.CategoricalDtype)
    return not is_coded and pd.api.types.infer_dtype(values) == "string"


def _unselected(model: Builder, build: Any, arguments: dict, notes: list[str]) -> Builder | None:
    if model.design.X.shape[1] > MOST_UNSELECTED_COLUMNS:
        notes.append(f"No selection is scored for up to {MOST_UNSELECTED_COLUMNS} columns.")
        return None
    arguments = {**arguments, "inclusion": Bernoulli(1.0)}
    try:
        return build(arguments)
    except ValueError:
        pass  # A g-prior needs independent columns, and so more rows than columns.
    try:
        shrunk = build({**arguments, "slab": ShrunkGPrior()})
    except ValueError as error:
        notes.append(f"No selection could not be scored: {error}")
        return None
    notes.append("The columns are dependent, so no selection has the slab ShrunkGPrior().")
    return shrunk
