"""`causal_impact`: fit before the intervention, and forecast after it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.impact.arguments import make_study
from bvs_pymc.impact.model import Counterfactual
from bvs_pymc.impact.result import CausalImpact
from bvs_pymc.impact.spend import counted_spend, set_aside
from bvs_pymc.support.parallel import Run, run_task


def causal_impact(
    data: Any,
    response: Any,
    pre: Any,
    post: Any,
    *,
    controls: Sequence[Any] | None = None,
    transform: str | None = None,
    ci_prob: float = 0.95,
    spend: Any = None,
    calibrate: bool = True,
    time: str | None = None,
    missing: str | None = None,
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
    they were observed. The effect is what happened, less that forecast. Where the controls move
    together, they also set the model's priors, and their mean is the forecast's starting point.

    Parameters
    ----------
    data : DataFrame, Series or array
        A row for each time and a column for each series. An array's are numbered from 0.
    response : str or list of str
        The treated series. Several are summed, and none of them is a control.
    pre, post : (first, last)
        Times, with both ends included. Rows between the two periods count toward neither.
    controls : list of str, optional
        Series that the intervention did not touch. By default, every other column. A name such as
        "lag(x, 7)" is a column as it was some steps earlier.
    transform : {None, "log"}
        Model the log of the response, and of each control that is positive throughout. Effects are
        in the data's units either way.
    ci_prob : float
        The probability that each interval holds.
    spend : float, str, list of str or Series, optional
        What the intervention cost, for `CausalImpact.returns`: a total, or amounts by time in a
        column, several columns or a Series. Of those, the times that the effect counts are summed.
        A column of spend is never a control.
    calibrate : bool
        With three or more control series, learn from their own forecasts how much rougher the
        post-period is than the model expects.
    time : str, optional
        As in `BSTS`.
    missing : {None, "raise", "drop"}
        By default a control's few short holes are filled, and a control with more is left out.
        "raise" refuses it instead. "drop" also skips the rows that a forced control lacks.
    method, draws, tune, chains, random_seed, progressbar, cores, executor
        As in ``BSTS.fit``, but the default method is "gibbs".
    **options
        ``state``, ``slab``, ``inclusion``, ``noise``, ``always``, ``standardize``, ``holidays`` and
        ``counts``, as in `BSTS`. By default, whole numbers from 0 up are counts if their mean is
        under 25. With ``outliers=False``, spikes and outages in the pre-period are fitted too.

    Returns
    -------
    CausalImpact
    """
    if post is None or pre is None:
        raise ValueError("pre and post must each be a pair of times, (first, last).")
    settings: dict[str, Any] = {"transform": transform, "ci_prob": ci_prob, "calibrate": calibrate}
    roles = {"response": response, "controls": controls, "always": options.get("always")}
    data, spend = set_aside(data, spend, time, roles)
    study = make_study(data, response, pre, post, controls, time, missing, options, **settings)
    spend, uncounted = counted_spend(spend, study)
    run = Run(draws, tune, chains, random_seed, progressbar, cores, executor)
    fitting, forecasting, later = run.generators(3)
    model = Counterfactual(study)
    run_task(model.learn, "Learning from the controls", run)
    fit = model.builder()._fit(method, replace(run, random_seed=fitting))
    forecasts = model.forecasts(fit.states(), replace(run, random_seed=forecasting))
    study = replace(study, notes=(*study.notes, *model.outliers.notes(study), *uncounted))
    seed = int(later.integers(2**63))
    forecasts = study.from_gaussian(forecasts)
    return CausalImpact(fit, study, forecasts, model.volatility.scale, seed, spend)
