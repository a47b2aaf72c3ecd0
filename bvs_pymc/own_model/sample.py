"""Fitting a user's own PyMC model that has `SpikeSlab` coefficients."""

import warnings
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bvs_pymc.engines.compound import MOST_COLUMNS
from bvs_pymc.engines.compound.sampling import CompoundSampler
from bvs_pymc.own_model.approximation import expand
from bvs_pymc.own_model.graph import ModelGraph
from bvs_pymc.own_model.result import column_factor, make_fit
from bvs_pymc.own_model.search import find_modes
from bvs_pymc.results.assumptions import AssumptionWarning
from bvs_pymc.results.diagnostics import ConvergenceWarning, alarms
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.stopping import sample_until_precise
from bvs_pymc.support.arguments import check_number
from bvs_pymc.support.parallel import Run, run_task


def sample(
    draws: int | None = None,
    *,
    tune: int | None = None,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
    target_accept: float | None = None,
    model: Any = None,
) -> Fit:
    """Fit a PyMC model that has `SpikeSlab` coefficients, in place of ``pm.sample``.

    It approximates the likelihood by a Gaussian, and runs BinaryGibbsMetropolis and NUTS on a copy
    of the model in coordinates that suit both. A poor approximation slows the mixing, and does not
    change the posterior. The model itself is left as it is.

    Parameters
    ----------
    draws, tune : int, optional
        The draws kept from each chain, and those discarded first. Without `draws`, the run goes on
        until its diagnostics pass and inclusion is precise, as in a builder's ``fit``.
    chains : int
        Each starts from different terms.
    random_seed : int or Generator, optional
        A seed gives the same result on any number of cores.
    progressbar : bool
    cores : int, optional
        By default, all of them.
    executor : concurrent.futures.Executor, optional
        Where to run the chains.
    target_accept : float, optional
        For NUTS. By default 0.8 where the posterior is nearly Gaussian, and otherwise 0.9.
    model : pm.Model, optional
        By default, that of the ``with`` block.

    Returns
    -------
    Fit
        Its ``idata`` holds every variable of the model, ready for PyMC and ArviZ.
    """
    run = Run(draws, tune, chains, random_seed, progressbar, cores, executor)
    if target_accept is not None:
        check_number("target_accept", target_accept, below=1)
    fit = fit_model(_whole_model(model), run, target_accept)
    for problem in alarms(fit.posterior, fit.layout, "own"):
        warnings.warn(problem, ConvergenceWarning, stacklevel=2)
    for message in fit.assumptions.alarms:
        warnings.warn(message, AssumptionWarning, stacklevel=2)
    return fit


def fit_model(model: Any, run: Run, target_accept: float | None = None) -> Fit:
    """The fit of `sample`, without its warnings."""
    graph = ModelGraph(model)
    if graph.columns > MOST_COLUMNS:
        raise ValueError(
            f"sample takes up to {MOST_COLUMNS} coefficients in all, and this model has "
            f"{graph.columns:,}."
        )
    found = run_task(partial(expand, graph), "Approximating", run)
    recorded = [variable.name for variable in graph.model.unobserved_RVs]
    target_accept = target_accept or (0.8 if found.gaussian else 0.9)
    sampler = CompoundSampler(graph.model, found.expansion, recorded, target_accept)
    fit = sample_until_precise(
        partial(sampler.sample, run=run),
        lambda seen: run_task(partial(find_modes, graph.blocks, found, seen), "Finding modes", run),
        partial(make_fit, graph),
        run,
    )
    fit._factor = column_factor(graph.blocks, found.expansion)
    return fit


def _whole_model(model: Any) -> Any:
    model = pm.Model.get_context(error_if_none=False) if model is None else model
    if not hasattr(model, "free_RVs"):
        raise ValueError("Call sample inside `with pm.Model():`, or pass a pm.Model as model=.")
    return model.root
