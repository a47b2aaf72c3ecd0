"""`causal_impact`: fit before the intervention, and forecast after it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.families.series.builder import BSTS
from bvs_pymc.impact import calibration
from bvs_pymc.impact.result import CausalImpact
from bvs_pymc.impact.study import make_study
from bvs_pymc.support.parallel import Run


def causal_impact(
    data: Any,
    response: Any,
    pre: Any,
    post: Any,
    *,
    controls: Sequence[Any] | None = None,
    transform: str | None = None,
    ci_prob: float = 0.95,
    calibrate: bool = True,
    time: str | None = None,
    missing: str | None = "raise",
    method: str = "gibbs",
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> CausalImpact:
    """Estimate what an intervention did to a series (Brodersen et al. 2015).

    A `BSTS` model is fitted to the pre-period, and forecasts the post-period from the controls as
    they were observed. The effect is what happened, less that forecast.

    Parameters
    ----------
    data : DataFrame, Series or array
        A row for each time and a column for each series. An array's are numbered from 0.
    response : str or list of str
        The treated series. Several are summed, and none of them is a control.
    pre, post : (first, last)
        Times, with both ends included. Rows between the two periods count toward neither.
    controls : list of str, optional
        Series that the intervention did not touch. By default, every other column.
    transform : {None, "log"}
        Model the log of the response, and of each control that is positive throughout. Effects are
        in the data's units either way.
    ci_prob : float
        The probability that each interval holds.
    calibrate : bool
        With five or more control series, forecast each from the others, and widen the intervals if
        those forecasts miss by more than the model allows for.
    time, missing
        As in `BSTS`.
    method, draws, tune, chains, random_seed, progressbar, cores, executor
        As in ``BSTS.fit``, but the default method is "gibbs".
    **options
        ``state``, ``slab``, ``inclusion``, ``noise``, ``always`` and ``standardize``, as in `BSTS`.

    Returns
    -------
    CausalImpact
    """
    if post is None or pre is None:
        raise ValueError("pre and post must each be a pair of times, (first, last).")
    settings: dict[str, Any] = {"transform": transform, "ci_prob": ci_prob, "calibrate": calibrate}
    study = make_study(data, response, pre, post, controls, time, missing, options, **settings)
    run = Run(draws, tune, chains, random_seed, progressbar, cores, executor)
    fitting, forecasting, calibrating = (replace(run, random_seed=rng) for rng in run.generators(3))
    model = BSTS(study.formula, study.modelled.iloc[: study.pre_rows], **study.options)
    rows = model.series.at(study.modelled)
    fit = model.fit(method, **vars(fitting))
    predicted = fit.states().predictions(rows, forecasting)
    factor = calibration.widening(study, calibrating)
    predicted[:, study.pre_rows :] = calibration.widened(predicted[:, study.pre_rows :], factor)
    return CausalImpact(fit, study, study.in_data_units(predicted), factor)
