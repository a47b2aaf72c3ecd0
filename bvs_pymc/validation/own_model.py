"""Scoring a fold of a user's own PyMC model.

The rows cannot be taken out of such a model, so their terms are taken out of its likelihood.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats import rhat
from pytensor.graph import graph_replace

from bvs_pymc.engines.compound.block import find_blocks
from bvs_pymc.own_model.response import OwnResponse
from bvs_pymc.own_model.sample import fit_model
from bvs_pymc.results.diagnostics import alarms
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.parallel import Run, Tick
from bvs_pymc.validation.folds import Cases, Fold
from bvs_pymc.validation.scores import METHODS, Outcome

_FIXED_RUN = {"draws": 500, "tune": 500, "chains": 2, "cores": 1}
_FIXED_RUN |= {"quiet": True, "compute_convergence_checks": False}
_LARGEST_RHAT = 1.1


def own_cases(model: Any) -> Cases:
    """The rows of the observed variable."""
    response = OwnResponse(model, "cross_validate")
    find_blocks(model)  # A model that selects nothing is refused before any work.
    return Cases(pd.DataFrame(index=response.labels), response.y, {})


def score_own_fold(model: Any, run: Run, fold: Fold, rng: Any, tick: Tick) -> Outcome:
    """Fit the model as it is, with every term in, and with none."""
    response, held = OwnResponse(model, "cross_validate"), np.flatnonzero(fold.held_out)
    values, kept = np.full((2, len(METHODS), len(held)), np.nan), fold.training > 0
    fit = fit_model(_trained(model, response, kept, {}), replace(run, random_seed=rng))
    values[:, 0] = _held_out(response, fit.idata.posterior, held)
    notes = [f"In fold {fold.label}: {text}" for text in alarms(fit.posterior, fit.layout, "own")]
    if model.potentials:
        notes.append("Each pm.Potential is kept whole, so any data in one are never held out.")
    for place, is_in in ((1, True), (2, False)):
        tick(1 / len(METHODS))
        if is_in and not all(block.selection.all_possible for block in find_blocks(model)):
            notes.append("A g-prior cannot hold dependent columns, so no selection is not scored.")
            continue
        fixed = {block.gamma: 1 * (block.live & is_in) for block in find_blocks(model)}
        try:
            trace = pm.sample(
                model=_trained(model, response, kept, fixed), random_seed=rng, **_FIXED_RUN
            )
        except pm.exceptions.SamplingError:
            notes.append(f"The model has no density with {METHODS[place]}, so that is not scored.")
            continue
        posterior = trace.posterior.to_dataset()
        if _has_stalled(posterior):
            notes.append(f"In fold {fold.label}, the chains with {METHODS[place]} disagree.")
        shape = posterior.sizes["chain"], posterior.sizes["draw"], 1
        for name, gamma in fixed.items():
            posterior[name] = ("chain", "draw", f"{name} entry"), np.tile(gamma, shape)
        values[:, place] = _held_out(response, posterior, held)
    return Outcome(values, fit.inclusion, notes)


def _has_stalled(posterior: Any) -> bool:
    with np.errstate(all="ignore"):  # A variable that never moves has no R-hat.
        return any((each > _LARGEST_RHAT).any() for each in rhat(posterior).values())


def _trained(model: Any, response: OwnResponse, kept: Flags, fixed: dict[str, Ints]) -> Any:
    """A copy whose likelihood has only some rows, and in which some indicators may be fixed."""
    copy = pm.do(model, {response.name: response.y, **fixed})
    with copy:
        # As data, the choice of rows lets every fold use the same compiled code.
        weights = pm.Data(f"{response.name} is fitted", kept)
        density = pt.where(weights, response.log_density, 0).sum()
        own = {tensor: copy.named_vars[name] for name, tensor in response.parameters.items()}
        pm.Potential(f"{response.name} likelihood", graph_replace(density, own, strict=False))
    return copy


def _held_out(response: OwnResponse, posterior: Any, held: Ints) -> tuple[Floats, Floats]:
    """The prediction and the log predictive density of some rows."""
    density, draws = response.compiled(response.log_density[held]), response.draws(posterior)
    predicted = sum(replicate[held] / len(draws) for replicate in response.replicates(posterior))
    total = np.logaddexp.reduce([density(*draw) for draw in draws])
    return np.asarray(predicted), total - np.log(len(draws))
