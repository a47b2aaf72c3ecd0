"""Fitting a user's own PyMC model that has `SpikeSlab` coefficients."""

import warnings
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bvs_pymc.arguments import check_number
from bvs_pymc.compound.sampling import Declaration, sample_compound
from bvs_pymc.models.builder import MOST_COMPOUND_COLUMNS
from bvs_pymc.modes.search import Modes
from bvs_pymc.own_model.approximation import expand
from bvs_pymc.own_model.graph import ModelGraph
from bvs_pymc.own_model.moves import (
    dispersed_starts,
    find_modes,
    joint_space,
    needs_trades,
)
from bvs_pymc.own_model.private import RECORDED, declare_private
from bvs_pymc.own_model.result import make_fit
from bvs_pymc.results.diagnostics import ConvergenceWarning, alarms
from bvs_pymc.results.fit import Fit
from bvs_pymc.work import Run, Tick, run_task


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
        The draws kept from each chain, 2,500 by default, and those discarded first.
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
    graph = ModelGraph(_whole_model(model))
    if graph.columns > MOST_COMPOUND_COLUMNS:
        raise ValueError(
            f"sample takes up to {MOST_COMPOUND_COLUMNS} coefficients in all, and this model has "
            f"{graph.columns:,}."
        )
    declaration, modes = run_task(partial(_declare, graph, target_accept), "Approximating", run)
    starts = partial(dispersed_starts, graph.blocks, declaration, modes)
    variables, stats = sample_compound(declaration, starts, run)
    own = {n.removeprefix(RECORDED): v for n, v in variables.items() if n.startswith(RECORDED)}
    fit = make_fit(graph, own, stats, run)
    for problem in alarms(fit.posterior, fit.layout, "own"):
        warnings.warn(problem, ConvergenceWarning, stacklevel=2)
    return fit


def _whole_model(model: Any) -> Any:
    model = pm.Model.get_context(error_if_none=False) if model is None else model
    if not hasattr(model, "free_RVs"):
        raise ValueError("Call sample inside `with pm.Model():`, or pass a pm.Model as model=.")
    return model.root


def _declare(
    graph: ModelGraph, target_accept: float | None, tick: Tick
) -> tuple[Declaration, Modes]:
    expansion = expand(graph, tick)
    live = np.flatnonzero(np.concatenate([block.terms.candidates.live for block in graph.blocks]))
    modes = find_modes(graph.blocks, expansion, tick)
    sets = [live[terms] for terms in (*modes.twins, *modes.jumps.sets)]
    declaration = Declaration(
        declare_private(graph, expansion),
        {"gamma": live[joint_space(graph.blocks).free]},
        {"gamma": sets} if sets or any(map(needs_trades, graph.blocks)) else {},
        {"target_accept": target_accept or (0.8 if expansion.gaussian else 0.9)},
    )
    return declaration, modes
