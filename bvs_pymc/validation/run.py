"""`cross_validate`, for a builder or for a user's own model."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bvs_pymc.families.builder import Builder
from bvs_pymc.support.arguments import check_choice
from bvs_pymc.support.parallel import Run, run_tasks
from bvs_pymc.validation.builders import builder_cases, score_fold
from bvs_pymc.validation.folds import make_folds
from bvs_pymc.validation.scores import CrossValidation, collected


def cross_validate(
    model: Any,
    folds: Any = 10,
    *,
    groups: Any = None,
    time: Any = None,
    method: str | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    executor: Executor | None = None,
) -> CrossValidation:
    """Score a model on held-out rows, beside no selection and the intercept alone.

    Each fold builds the model afresh, so its scaling, its knots, its default priors and its choice
    of terms never see the rows that it predicts.

    Parameters
    ----------
    model : Linear, GLM, OrderedProbit, BSTS or pm.Model
        A model of your own has `SpikeSlab` coefficients and one observed vector. It cannot be
        built afresh, so a fold leaves its rows out of the likelihood.
    folds : int, or a label for each row
        At most 1,000.
    groups : Series, array or str, optional
        Keep each group's rows in one fold. A name is that of a column which the formula reads, or
        of a level of the index.
    time : Series, array or str, optional
        Predict each stretch of the later half from all earlier times. A `BSTS` always does.
    method : {"exact", "gibbs", "compound"}, optional
        By default, "exact" where that is quick, and otherwise "gibbs".
    random_seed, progressbar, executor
        As in ``fit``. An executor runs the folds side by side, or a ``pm.Model``'s chains.

    Returns
    -------
    CrossValidation
    """
    check_choice("method", method, (None, "exact", "gibbs", "compound"))
    run = Run(random_seed=random_seed, progressbar=progressbar, executor=executor)
    if isinstance(model, Builder):
        cases, score = builder_cases(model), partial(score_fold, model, method)
    elif hasattr(model, "free_RVs"):
        from bvs_pymc.validation.own_model import own_cases, score_own_fold  # It imports PyMC.

        check_choice("For a pm.Model, method", method, (None, "compound"))
        # A pm.Model cannot be pickled, but its chains can.
        each, run = replace(run, progressbar=False), replace(run, executor=None)
        cases, score = own_cases(model.root), partial(score_own_fold, model.root, each)
    else:
        raise ValueError(
            f"model must be a builder such as Linear, or a pm.Model, not {type(model).__name__}. "
            "A builder's fit has it as fit.model."
        )
    dealing, fitting = run.generators(2)
    parts, clusters = make_folds(cases, folds, groups, time, dealing)
    streams = zip(parts, fitting.spawn(len(parts)), strict=True)
    tasks = [partial(score, fold, rng) for fold, rng in streams]
    # Each fit uses the cores itself, and catching a builder's warnings is safe on one thread only.
    outcomes = list(run_tasks(tasks, "Cross-validating", replace(run, cores=1)))
    return collected(cases, parts, clusters, outcomes)
