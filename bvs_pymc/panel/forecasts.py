"""Each treated unit's counterfactual, and their joint draws."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.families.series.states import States
from bvs_pymc.impact import effects, report
from bvs_pymc.impact.model import ROUGH_FORECASTS, Counterfactual, resampled
from bvs_pymc.impact.study import Study
from bvs_pymc.panel.shocks import Shocks, unexplained
from bvs_pymc.panel.study import Panel
from bvs_pymc.results.diagnostics import Diagnostics, alarms
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run, Tick, one_blas_thread, run_tasks

MOST_VALUES = 150_000_000
"""The most forecasts that are held: their draws times the treated cells."""

_FORECASTS, _FORECASTS_A_ROW = 4000, 5
"""Coupling needs the covariance of a unit's forecasts, and so more draws than there are rows."""

_ERROR_DRAWS, _FITTED_DRAWS_A_TAIL = 40, 10
_VAGUE = 4.0
"""A one-step error with this many times the usual variance is one from which the filter starts."""


class Forecast(NamedTuple):
    """One unit's own.

    Attributes
    ----------
    draws : (draw, row) float
        From its start on, on the scale that is Gaussian.
    errors : (row,) float
        Its standardised one-step errors before its start, NaN where it has none.
    columns : (row, column) float
        The `prior_columns` of its model, over the same rows.
    """

    draws: Floats
    errors: Floats
    columns: Floats


class Fitted(NamedTuple):
    """What is kept of one unit's fit. `before` has (draw, row) predictions up to its start."""

    before: Floats
    inclusion: Floats
    diagnostics: Diagnostics
    alarms: list[str]
    outliers: pd.Series
    model: str
    notes: tuple[str, ...]


def fit_units(panel: Panel, run: Run) -> tuple[list[Forecast], list[Fitted]]:
    """Fit the treated units side by side, each with chains of its own."""
    count, alone = _draws(panel, _FORECASTS), replace(run, progressbar=False, executor=None)
    alone = replace(alone, cores=max(1, run.workers // len(panel.starts)))
    tasks = [
        partial(_fit_unit, study, count, replace(alone, random_seed=rng))
        for study, rng in zip(panel.studies, run.generators(len(panel.starts)), strict=True)
    ]
    with one_blas_thread():
        forecasts, fits = zip(*run_tasks(tasks, "Fitting the treated units", run), strict=True)
    return list(forecasts), list(fits)


def rough_forecast(study: Study, count: int, rng: np.random.Generator, tick: Tick) -> Forecast:
    """A unit's forecast from one short chain."""
    model = Counterfactual(study)
    draws, run = model.rough_fit(rng), Run(random_seed=rng, progressbar=False, cores=1)
    errors = _errors(study, resampled(*draws, _ERROR_DRAWS))
    return Forecast(model.forecasts(resampled(*draws, count), run), errors, model.prior_columns)


def rough_count(panel: Panel) -> int:
    """The number of draws for each `rough_forecast` of a panel."""
    return _draws(panel, ROUGH_FORECASTS)


def _draws(panel: Panel, least: int) -> int:
    lengths = panel.lengths
    tails = _FITTED_DRAWS_A_TAIL * 2 / (1 - panel.ci_prob)
    count = max(least, int(tails), _FORECASTS_A_ROW * int(lengths.max()))
    if count * lengths.sum() > MOST_VALUES:
        raise ValueError(
            f"{count:,} draws of {lengths.sum():,} treated cells pass the limit of "
            f"{MOST_VALUES:,} values. Use coarser times, or add up units that start together."
        )
    return count


def _fit_unit(study: Study, count: int, run: Run, tick: Tick) -> tuple[Forecast, Fitted]:
    model, streams = Counterfactual(study), run.generators(3)
    fitting, forecasting, smoothing = (replace(run, random_seed=rng) for rng in streams)
    builder = model.builder()
    tick(0.3)
    fit = builder._routes.fit("gibbs", fitting)
    tick(0.5)
    series, variables = builder.series, fit.posterior.draws.value
    draws = model.forecasts(resampled(series, variables, count), forecasting)
    errors = _errors(study, resampled(series, variables, _ERROR_DRAWS))

    actual = study.actual.iloc[: study.pre_rows]
    states = resampled(series, variables, int(_FITTED_DRAWS_A_TAIL * 2 / (1 - study.ci_prob)))
    fitted = states.predictions(series.at(study.modelled.iloc[: study.pre_rows]), smoothing)
    return Forecast(draws, errors, model.prior_columns), Fitted(
        study.in_data_units(fitted),
        fit.inclusion.reindex(study.controls, fill_value=0.0).to_numpy(),
        fit.diagnostics,
        alarms(fit.posterior, fit.layout, fit.method),
        actual.iloc[model.outliers.rows],
        report.describe_model(series, actual.iloc[:0]),
        (*fit.notes, *model.outliers.notes(study)),
    )


def _errors(study: Study, states: States) -> Floats:
    errors, variances = (values.mean(axis=0) for values in states.errors())
    scores = np.where(
        variances < _VAGUE * np.median(variances), errors / np.sqrt(variances), np.nan
    )
    by_time = pd.Series(scores, states.series.design.rows.index)
    return by_time.reindex(study.table.index[: study.pre_rows]).to_numpy()


def joint_draws(
    panel: Panel, forecasts: Sequence[Forecast], rng: np.random.Generator
) -> list[Floats]:
    """For each unit, (draw, row) forecasts in the data's units. Draws of one number go together."""
    studies, draws = panel.studies, [each.draws for each in forecasts]
    if len(forecasts) == 1:
        return [studies[0].from_gaussian(draws[0])]
    errors, weights = np.full(panel.treated.shape, np.nan), []
    for index, (study, rows, forecast) in enumerate(
        zip(studies, panel.spans, forecasts, strict=True)
    ):
        errors[rows.start : panel.starts[index], index] = unexplained(
            forecast.errors, forecast.columns, len(forecasts)
        )
        # A unit counts for as much as it adds to the doubt about the total.
        totals = study.from_gaussian(forecast.draws).sum(axis=1)
        weights.append(effects.centre_and_spread(totals)[1] or 1.0)
    shocks = Shocks.given(errors, np.array(weights), panel.controls.shape[1])
    coupled = shocks.couple(draws, panel.starts, rng)
    return [study.from_gaussian(each) for study, each in zip(studies, coupled, strict=True)]
