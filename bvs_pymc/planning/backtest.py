"""Running `panel_impact`'s analysis for the short list, on the history that did not choose it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.panel import sums
from bvs_pymc.panel.arguments import make_panel
from bvs_pymc.panel.forecasts import joint_draws, rough_count, rough_forecast
from bvs_pymc.planning.history import History
from bvs_pymc.planning.short_list import Plan, Units
from bvs_pymc.support.parallel import Run, Tick, one_blas_thread, run_tasks


def backtests(
    history: History, plans: Sequence[Plan], settings: Mapping[str, Any], run: Run
) -> pd.DataFrame:
    """By each plan's position and each stretch's first time, the rows of a `Placebos` table.

    `settings` are arguments of `make_panel`. A stretch in which a member has no value is left out.
    """
    batches: dict[tuple[int, int], dict[int, Units]] = defaultdict(dict)
    for position, plan in enumerate(plans):
        for origin in history.origins(plan.length):
            batches[plan.batch, origin][position] = plan.units
    tasks, streams = [], run.generators(len(batches))
    for ((_, origin), sets), rng in zip(batches.items(), streams, strict=True):
        table = history.table.iloc[: origin + plans[min(sets)].length]
        tasks.append(partial(_analyse, table, origin, sets, settings, rng))
    with one_blas_thread():
        found = list(run_tasks(tasks, "Judging the short list", run))
    rows = {
        (position, history.table.index[origin]): outcome
        for (_, origin), outcomes in zip(batches, found, strict=True)
        for position, outcome in outcomes.items()
    }
    if not rows:
        raise ValueError(
            "No stretch of the later history can be analysed: each lacks a treated unit's values, "
            "or lies on holidays that never came before. Pass a greater length."
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["rank", "start"])


def _analyse(
    table: pd.DataFrame,
    origin: int,
    sets: Mapping[int, Units],
    settings: Mapping[str, Any],
    rng: np.random.Generator,
    tick: Tick,
) -> dict[int, dict[str, Any]]:
    """The outcome of each set in one stretch. A unit is fitted once, however many sets it is in."""
    present = table.columns[table.iloc[origin:].notna().any()]
    starts = {unit: origin for units in sets.values() for unit in units if unit in present}
    if not 0 < len(starts) < len(present):
        return {}
    # Each task makes its own panel, since those of a whole short list might not fit in memory.
    panel, forecasts = make_panel(table, starts, **settings), {}
    for unit, study in zip(panel.treated.columns, panel.studies, strict=True):
        if study.counted.any():
            forecasts[unit] = rough_forecast(study, rough_count(panel), rng, tick)
        tick(1 / len(starts))
    outcomes = {}
    for position, units in sets.items():
        if forecasts.keys() >= set(units):
            part = panel.only(panel.treated.columns.get_indexer(list(units)))
            draws = joint_draws(part, [forecasts[unit] for unit in units], rng)
            outcomes[position] = sums.by_unit(part, draws).outcome(panel.ci_prob)
    return outcomes
