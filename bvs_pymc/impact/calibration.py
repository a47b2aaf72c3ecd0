"""Widening a forecast by how badly the same model forecasts the controls.

A model learns its variances before the intervention, and the time after it may be rougher: a
recession, new timetables, growth that brings larger swings. The response cannot show this, since
its surprises are the effect. The controls can, since nothing was done to them. So each is forecast
from the others, and if their errors are larger than the model says, the response's forecast is
spread out by the same factor. It is never narrowed.
"""

from functools import partial

import numpy as np

from bvs_pymc.families.series.data import Series
from bvs_pymc.families.series.gibbs import rough_draws
from bvs_pymc.families.series.states import States
from bvs_pymc.impact.study import Study
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run, Tick, run_tasks

FEWEST_PEERS, MOST_PEERS = 5, 20

_PRIOR_PEERS = 5
"""The model's own claim, a factor of 1, is worth this many controls."""

_LARGEST_SCORE = 4.0
_SCORING_DRAWS = 60
_FORECASTS_PER_DRAW = 3


def rough_forecast(study: Study, draws: int, rng: np.random.Generator) -> Floats:
    """(draw, counted row) forecasts on the model's scale, from one short Gibbs chain."""
    fitted = study.modelled.iloc[: study.pre_rows]
    series = Series(study.formula, fitted, calendar=study.table.index, **study.options)
    variables = series.in_data_units(rough_draws(series.regression, draws, rng))
    repeated = {name: np.repeat(v, _FORECASTS_PER_DRAW, axis=1) for name, v in variables.items()}
    rows = series.at(study.modelled[study.counted])
    run = Run(random_seed=rng, progressbar=False, cores=1)
    return States(series, repeated).predictions(rows, run)


def score(study: Study, forecasts: Floats) -> float:
    """The error of the forecast sum, in units of its sd."""
    totals = forecasts.sum(1)
    actual = study.modelled.iloc[:, 0].to_numpy()[study.counted].sum()
    return float((actual - totals.mean()) / totals.std(ddof=1))


def widening_from(scores: Floats) -> float:
    """The factor on the forecast's spread: the root mean square of the controls' scores, shrunk."""
    if len(scores) < FEWEST_PEERS:
        return 1.0
    # One control with a mishap of its own says nothing about the times.
    ceiling = min(_LARGEST_SCORE, np.sort(np.abs(scores))[-2])
    squares = np.minimum(np.abs(scores), ceiling) ** 2
    return max(1.0, float(np.sqrt((squares.sum() + _PRIOR_PEERS) / (len(scores) + _PRIOR_PEERS))))


def widening(study: Study, run: Run) -> float:
    """The factor for a study, from the controls that are most like its response."""
    peers = study.peers[:MOST_PEERS] if study.calibrate else []
    if len(peers) < FEWEST_PEERS:
        return 1.0
    tasks = [
        partial(_score_of, study.of_control(name, peers), rng)
        for name, rng in zip(peers, run.generators(len(peers)), strict=True)
    ]
    return widening_from(np.array(list(run_tasks(tasks, "Calibrating on the controls", run))))


def _score_of(study: Study, rng: np.random.Generator, tick: Tick) -> float:
    return score(study, rough_forecast(study, _SCORING_DRAWS, rng))


def widened(forecasts: Floats, factor: float) -> Floats:
    """(draw, row) forecasts, spread about their mean."""
    mean = forecasts.mean(0)
    return mean + factor * (forecasts - mean)
