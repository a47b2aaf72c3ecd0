"""`plan_experiment`: choose sets of units on the earlier history, and judge them on the later."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.matrix import DataWarning
from bvs_pymc.impact.study import MODEL_OPTIONS
from bvs_pymc.panel.arguments import check_values, refuse_total
from bvs_pymc.panel.table import wide_table
from bvs_pymc.planning import arguments
from bvs_pymc.planning.backtest import backtests
from bvs_pymc.planning.history import History, split_history
from bvs_pymc.planning.margins import detectable, stated_margins
from bvs_pymc.planning.result import ExperimentPlans
from bvs_pymc.planning.search import Choice
from bvs_pymc.planning.short_list import Plan, short_list
from bvs_pymc.support.arguments import check_count, check_known, check_number
from bvs_pymc.support.parallel import Run, one_blas_thread, run_task

MOST_SIZE, MOST_FITS = 50, 5_000

_NOT_RELATIVE = (
    "The response takes both signs, so a relative effect has no meaning and is withheld. The plans "
    "are ranked by the average effect in the data's units."
)


def plan_experiment(
    data: Any,
    response: str,
    unit: str,
    time: str,
    length: int | Sequence[int],
    size: int | Sequence[int],
    *,
    include: Any = None,
    exclude: Any = None,
    costs: float | str | Mapping[Any, float] | pd.Series | None = None,
    budget: float | None = None,
    top: int = 5,
    power: float = 0.8,
    transform: str | None = None,
    ci_prob: float = 0.95,
    calibrate: bool = True,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> ExperimentPlans:
    """Rank sets of units to treat, by the smallest effect that `panel_impact` would detect.

    The earlier history chooses a short list. The best of many sets looks better there than it is,
    so the stated effects come from running the analysis on the later history, which is held out.

    Parameters
    ----------
    data : DataFrame
        The history, with a row for each unit and time. Rows may be missing.
    response, unit, time : str
        Its columns of values, of units and of times.
    length : int or list of int
        The time steps that the experiment would last.
    size : int or list of int
        The number of units to treat, up to 50.
    include : list, optional
        Units that must be treated. They count toward `size`.
    exclude : list, optional
        Units that must not be treated. They remain controls.
    costs : float, mapping, Series or str, optional
        The cost of treating a unit for one time step: one number, one for each unit, or a column,
        of which each unit's mean is taken. A plan costs its length times the sum over its units.
    budget : float, optional
        The most that a plan may cost.
    top : int
        The number of sets to keep for each size and length.
    power : float
        The wanted probability of a significant result.
    transform, ci_prob, calibrate, **options
        As in `panel_impact`. Pass the same ones as the analysis will have.
    random_seed, progressbar, cores, executor
        As in ``BSTS.fit``. An executor runs the backtests side by side.

    Returns
    -------
    ExperimentPlans
    """
    lengths, sizes = arguments.counts("length", length), arguments.counts("size", size)
    check_count("top", top, least=1)
    check_number("ci_prob", ci_prob, below=1)
    check_number("power", power, above=1 - ci_prob, below=1)
    check_known("The call", options, MODEL_OPTIONS, "known argument")
    if budget is not None:
        check_number("budget", budget)
        if costs is None:
            raise ValueError("A budget needs costs, the cost of treating a unit for one time step.")
    run = Run(random_seed=random_seed, progressbar=progressbar, cores=cores, executor=executor)

    table = wide_table(data, response, unit, time)
    check_values(table, transform)
    refuse_total(table)
    required = arguments.units_named("include", include, table)
    barred = arguments.units_named("exclude", exclude, table)
    barred += arguments.units_named("always", options.get("always"), table)
    prices = None if costs is None else arguments.unit_costs(costs, table, data, unit, time)
    history = split_history(table, lengths[-1], required)
    choices, unaffordable = arguments.choices(
        history, required, barred, sizes, lengths, prices, budget
    )
    _check_work(history, choices, top)
    notes = [*history.notes, *unaffordable, *[_NOT_RELATIVE] * (not history.has_one_sign)]
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)

    search = partial(short_list, history, choices, top, bool(transform), options.get("state"))
    with one_blas_thread():
        plans = run_task(search, "Screening the sets", run)
    settings = {"transform": transform, "ci_prob": ci_prob, "calibrate": calibrate}
    tests = backtests(history, plans, {**settings, "options": options}, run)
    margins = stated_margins(plans, tests, power, relative=history.has_one_sign)
    ranks = pd.RangeIndex(1, len(margins) + 1, name="rank")
    ordered = [plans[position] for position in margins.index]
    tests = tests.rename(index=dict(zip(margins.index, ranks, strict=True)), level="rank")
    margins, times = margins.set_axis(ranks), history.table.index
    return ExperimentPlans(
        _as_table(history, ordered, detectable(margins, power), tests, prices),
        tests.sort_index(),
        margins,
        str(response),
        power,
        ci_prob,
        chosen_on=(times[history.first], times[history.split - 1]),
        judged_on=(times[history.split], times[-1]),
        candidates=len(required) + len(next(iter(choices.values())).free),
        notes=tuple(notes),
    )


def _check_work(history: History, choices: Mapping[tuple[int, int], Choice], top: int) -> None:
    if (largest := max(size for size, _ in choices)) > MOST_SIZE:
        raise ValueError(f"size is {largest:,}, and the limit is {MOST_SIZE}.")
    fits = top * sum(size * len(history.origins(length)) for size, length in choices)
    if fits > MOST_FITS:
        raise ValueError(
            f"Judging these plans takes up to {fits:,} fits, one for each unit of each plan in "
            f"each stretch, and the limit is {MOST_FITS:,}. Lower top, or pass fewer sizes or "
            "lengths."
        )


def _as_table(
    history: History,
    plans: Sequence[Plan],
    effects: pd.Series,
    tests: pd.DataFrame,
    prices: pd.Series | None,
) -> pd.DataFrame:
    """The table of an `ExperimentPlans`, whose totals are at the held-out history's levels."""
    levels, relative = history.table.iloc[history.split :].mean().abs(), history.has_one_sign

    def summed(values: pd.Series) -> pd.Series:
        return pd.Series([values.loc[list(plan.units)].sum() for plan in plans], effects.index)

    rows = [(plan.units, len(plan.units), plan.length) for plan in plans]
    table = pd.DataFrame(rows, effects.index, ["units", "size", "length"])
    table["detectable_effect"] = effects if relative else np.nan
    base = summed(levels) if relative else table["size"]
    table["cumulative_effect"] = effects * base * table["length"]
    table["share"] = summed(levels) / levels.sum() if relative else np.nan
    if prices is not None:
        table["cost"] = summed(prices) * table["length"]
    table["false_alarms"] = tests["significant"].groupby("rank").mean()
    return table
