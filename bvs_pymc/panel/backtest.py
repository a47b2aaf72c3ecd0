"""Running a panel's analysis where nothing happened: earlier, or on the controls.

Each unit's model learns its priors as the real one does, and takes a single short Gibbs chain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from bvs_pymc.design.matrix import FEWEST_ROWS
from bvs_pymc.panel import sums
from bvs_pymc.panel.forecasts import joint_draws, rough_count, rough_forecast
from bvs_pymc.panel.study import Panel
from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.parallel import Run, one_blas_thread, run_tasks

_PLACEBO_SETS = 20


def outcomes(panels: Sequence[Panel], run: Run, label: str = "Placebos") -> pd.DataFrame:
    """For each panel, the effect over all its treated cells as a row of a `Placebos` table."""
    both = zip(panels, _rough_draws(panels, run, label), strict=True)
    return pd.DataFrame(
        [sums.by_unit(panel, draws).outcome(panel.ci_prob) for panel, draws in both]
    )


def _rough_draws(panels: Sequence[Panel], run: Run, label: str) -> Iterator[list[Floats]]:
    """The `joint_draws` of each panel. All of their units run side by side."""
    streams = run.generators(len(panels))
    tasks = [
        partial(rough_forecast, study, rough_count(panel), rng)
        for panel, stream in zip(panels, streams, strict=True)
        for study, rng in zip(panel.studies, stream.spawn(len(panel.starts)), strict=True)
    ]
    with one_blas_thread():
        forecasts = run_tasks(tasks, label, run)
        for panel, stream in zip(panels, streams, strict=True):
            yield joint_draws(panel, list(islice(forecasts, len(panel.starts))), stream)


def _room(panel: Panel) -> Ints:
    """For each unit, the rows by which its start can come sooner and leave enough to fit."""
    needed = (panel.treated.notna().cumsum() < FEWEST_ROWS).sum().to_numpy() + 1
    return panel.starts - needed


def _testable(panel: Panel) -> Ints:
    """The units that vary before their start, and have a value to count after it."""
    is_before = np.arange(len(panel.treated))[:, None] < panel.starts
    before, after = panel.treated.where(is_before), panel.treated.mask(is_before)
    fits = (before.count() >= FEWEST_ROWS) & (before.nunique() > 1)
    units = np.flatnonzero(fits & (after.count() > 0))
    return units[[study.counted.any() for study in panel.only(units).studies]]


def last_stretch(panel: Panel, outliers: pd.Index, run: Run) -> sums.Sums | None:
    """The last times before the starts, forecast from the earlier ones alone.

    They are as many as the longest treatment lasts, but at most half of a unit's history. The
    `outliers`, by unit and time, are left out: they would pass for a drift before the start.
    """
    halves = (panel.starts - np.array([rows.start for rows in panel.spans])) // 2
    leads = np.minimum(np.minimum(halves, _room(panel)), panel.lengths.max())
    treated = panel.treated.copy()
    for unit, time in outliers:
        treated.loc[time, unit] = np.nan
    earlier = replace(panel, treated=treated).earlier(leads, leads)
    if not len(units := _testable(earlier)):
        return None
    earlier = earlier.only(units)
    [draws] = _rough_draws([earlier], run, "Backtest")
    return sums.by_time(earlier, draws, panel.steps[panel.starts[units]])


def in_time(panel: Panel, count: int, length: int | None, run: Run) -> pd.DataFrame:
    """Placebos in which every start comes sooner by the same rows, by the first of those starts."""
    check_count("count", count, least=1)
    if length is not None:
        check_count("length", length, least=1)
    # By default the placebos last as long as the treatment, if the history has room for that.
    room = int(np.median(_room(panel)))
    length = max(1, min(int(panel.lengths.max()), room // 2)) if length is None else length
    furthest = max(length, min(room, 2 * int(np.median(panel.starts)) // 3))
    panels = []
    for lead in np.unique(np.linspace(length, furthest, count).round().astype(int))[::-1]:
        earlier = panel.earlier(np.full(len(panel.starts), lead), np.minimum(panel.lengths, length))
        if len(units := _testable(earlier)):
            panels.append(earlier.only(units))
    if not panels:
        raise ValueError(
            f"No treated unit has enough history to fit {FEWEST_ROWS} rows and then forecast "
            f"{length:,}. Pass a smaller length, or try placebo_controls."
        )
    starts = panel.treated.index[[each.starts.min() for each in panels]]
    return outcomes(panels, run).set_axis(starts.rename("start"))


def on_controls(panel: Panel, count: int | None, run: Run) -> pd.DataFrame:
    """Placebos in which random controls take the real starts, with the rest as their controls."""
    count = _PLACEBO_SETS if count is None else count
    check_count("count", count, least=1)
    rng, fitting = run.generators(2)
    controls, always = panel.controls, list(panel.options["always"])
    free = controls.columns[~controls.columns.map(str).isin(always)]
    size = min(len(panel.starts), len(free), controls.shape[1] // 2)
    panels: dict[str, Panel] = {}
    for _ in range(10 * count * bool(size)):
        names = free[np.sort(rng.choice(len(free), size, replace=False))]
        like = rng.choice(len(panel.starts), size, replace=False)
        treated = controls[names].where(panel.treated.notna().to_numpy()[:, like])
        placebo = replace(
            panel, treated=treated, controls=controls.drop(columns=names), starts=panel.starts[like]
        )
        if (label := ", ".join(map(str, names))) not in panels and len(_testable(placebo)) == size:
            panels[label] = placebo
        if len(panels) == count:
            break
    if not panels:
        raise ValueError("There are too few controls to use as placebos. Try placebo_in_time.")
    table = outcomes(list(panels.values()), replace(run, random_seed=fitting))
    return table.set_axis(pd.Index(panels, name="control"))
