"""`panel_impact`: a counterfactual for each treated unit, and their joint effect."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.matrix import DataWarning
from bvs_pymc.impact.spend import check_total, sum_of, uncounted_note
from bvs_pymc.panel.arguments import make_panel, refuse_total
from bvs_pymc.panel.forecasts import fit_units, joint_draws
from bvs_pymc.panel.result import PanelImpact
from bvs_pymc.panel.starts import flagged_starts, known_units, stated_starts
from bvs_pymc.panel.study import Panel
from bvs_pymc.panel.table import wide_table
from bvs_pymc.results.diagnostics import ConvergenceWarning
from bvs_pymc.support.arguments import check_number, listed
from bvs_pymc.support.parallel import Run, one_blas_thread


def panel_impact(
    data: Any,
    response: str,
    unit: str,
    time: str,
    *,
    starts: Mapping[Any, Any] | pd.Series | None = None,
    treated: str | None = None,
    controls: Sequence[Any] | None = None,
    transform: str | None = None,
    ci_prob: float = 0.95,
    spend: Any = None,
    calibrate: bool = True,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> PanelImpact:
    """Estimate what a treatment did to several units, each from its own start.

    Each treated unit gets the model of `causal_impact`, with the units that are never treated as
    its controls. The intervals of their sums allow for the controls and the shocks that they share.

    Parameters
    ----------
    data : DataFrame
        A row for each unit and time. Some may be absent.
    response, unit, time : str
        Its columns.
    starts : mapping or Series, optional
        The first treated time of each treated unit.
    treated : str, optional
        In place of `starts`, a column that is 0 before a unit's start and 1 from then on.
    controls : list, optional
        The units that the treatment did not touch. By default, all that are never treated.
    spend : float, mapping, Series or str, optional
        What the treatment cost, for `PanelImpact.returns`: a total, a total for each treated unit,
        or a column, of which the treated cells are summed.
    transform, ci_prob, calibrate, **options
        As in `causal_impact`. ``always`` names controls.
    draws, tune, chains, random_seed, progressbar, cores, executor
        As in ``BSTS.fit``, for each unit. An executor fits the units side by side.

    Returns
    -------
    PanelImpact
    """
    if (starts is None) == (treated is None):
        raise ValueError("Say which units are treated with one of starts= and treated=.")
    check_number("ci_prob", ci_prob, below=1)
    run = Run(draws, tune, chains, random_seed, progressbar, cores, executor)
    table, notes = wide_table(data, response, unit, time), []
    if controls is None:
        refuse_total(table)
    if treated is None:
        rows, between = stated_starts(starts, table)
    else:
        rows, between = flagged_starts(wide_table(data, treated, unit, time), table, treated), []
    for name in between:
        table.iloc[rows[name] - 1, table.columns.get_loc(name)] = np.nan
    if between:
        notes.append(
            f"The start of {listed(between)} lies between two times of the data. The earlier one "
            "may be partly treated, so it is neither fitted nor counted."
        )
    panel = make_panel(
        table, rows, controls, options, transform, ci_prob=ci_prob, calibrate=calibrate
    )
    notes += [*panel.notes, *_uncounted(panel)]
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    if isinstance(spend, str):
        spend, others = _spend_by_cell(wide_table(data, spend, unit, time), panel)
        notes += [uncounted_note(others)] * (others > 0)
    elif spend is not None:
        spend = _stated_spend(spend, panel, table)

    fitting, coupling, later = run.generators(3)
    forecasts, fits = fit_units(panel, replace(run, random_seed=fitting))
    for name, fit in zip(panel.treated.columns, fits, strict=True):
        for problem in fit.alarms:
            warnings.warn(f"{listed([name])}: {problem}", ConvergenceWarning, stacklevel=2)
    with one_blas_thread():
        joint = joint_draws(panel, forecasts, coupling)
    # The user may have shut their executor down by the time that they ask for the backtest.
    run = replace(run, random_seed=int(later.integers(2**63)), executor=None)
    panel = replace(panel, notes=tuple(notes))
    return PanelImpact._of(panel, str(response), fits, joint, spend, run)


def _counted(panel: Panel) -> pd.DataFrame:
    """By time and treated unit, the cells that the effect is summed over."""
    counted = np.zeros(panel.treated.shape, dtype=bool)
    for index, (study, rows) in enumerate(zip(panel.studies, panel.spans, strict=True)):
        counted[rows, index] = study.counted
    return pd.DataFrame(counted, panel.treated.index, panel.treated.columns)


def _uncounted(panel: Panel) -> list[str]:
    """Notes on the treated cells that the effect leaves out."""
    counted = _counted(panel).sum()
    if (counted == 0).any():
        raise ValueError(
            f"All the treated times of {listed(counted.index[counted == 0])} lie on or near "
            "holidays that it never had before. Start the data earlier, or leave out holidays=."
        )
    lacking = panel.steps[-1] + 1 - panel.steps[panel.starts] - counted
    if not lacking.any():
        return []
    unseen = " or on holidays that never came before" * ("holidays" in panel.options)
    return [
        f"The effect leaves out {lacking.sum():,} treated cells that are missing{unseen}, in "
        f"{listed(lacking.index[lacking > 0])}."
    ]


def _spend_by_cell(amounts: pd.DataFrame, panel: Panel) -> tuple[float, float]:
    """What was spent on the cells that the effect counts, and on the others."""
    counted = _counted(panel).unstack()
    total = sum_of(amounts.unstack()[counted.index[counted]])
    return total, float(amounts.unstack().drop(counted.index[counted]).sum())


def _stated_spend(spend: Any, panel: Panel, table: pd.DataFrame) -> float:
    if isinstance(spend, Real):
        return check_total(spend)
    if not isinstance(spend, Mapping | pd.Series):
        raise ValueError(
            "spend must be a total, a mapping from each treated unit to its total, or the name of "
            f"a column, not a {type(spend).__name__}."
        )
    amounts = pd.Series(spend)
    amounts = amounts.set_axis(known_units("spend", list(amounts.index), table))
    if amounts.index.has_duplicates:
        raise ValueError("spend has more than one amount for a unit. Sum them first.")
    others = amounts.drop(panel.treated.columns, errors="ignore").dropna()
    if (others != 0).any():
        raise ValueError(f"spend names {listed(others.index[others != 0])}, which is not treated.")
    return sum_of(amounts.reindex(panel.treated.columns))
