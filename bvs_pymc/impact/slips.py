"""Sharp peaks of a yearly season in weekly data, which may come a week early or late.

A year is no whole number of weeks, so a date such as Christmas falls in another week every few
years. The model's season keeps strict time, and would pass such a slip off as the effect. So some
draws of the forecast follow an earlier year, or that year a week off, wherever it differs sharply.
"""

import numpy as np
import pandas as pd

from bvs_pymc.families.series.seasons import period_of
from bvs_pymc.families.series.states import States
from bvs_pymc.impact.study import Study
from bvs_pymc.support.arrays import Floats

_WEEKS_A_YEAR = 365.25 / 7
_YEARS, _FOLLOWING = 3, 0.6
"""This share of the draws follow one of the last years."""

_SLIPS = {-1: 0.25, 0: 0.5, 1: 0.25}
_SHARP, _NEIGHBOURS = 2.0, 7
"""A difference is sharp if it lies so many sds from the median of its neighbours."""


def slips(study: Study, states: States, draws: Floats, rng: np.random.Generator) -> Floats | float:
    """What to add to some (draw, later row) forecasts, on the scale that is Gaussian."""
    series = states.series
    periods = map(period_of, series.regression.state.components)
    if not any(abs(period - _WEEKS_A_YEAR) < 0.1 for period in periods):
        return 0.0
    rows, before = series.at(study.modelled), study.modelled.iloc[: study.pre_rows, 0]
    # This is what the controls leave of the response, with its outliers, and then of the forecast.
    left = np.r_[study.on_model_scale(before), draws.mean(axis=0)] - rows.X @ states.beta.mean(0)
    weekly = pd.Series(left, rows.steps).reindex(range(rows.steps[0], rows.steps[-1] + 1))
    later = rows.steps[study.pre_rows :]
    seen, paths, chances = weekly.where(weekly.index < later[0]), [], []
    for years in range(1, _YEARS + 1):
        for slip, chance in _SLIPS.items():
            gaps = seen.shift(round(years * _WEEKS_A_YEAR) + slip) - weekly
            if gaps[later].notna().any():
                paths.append(gaps - gaps.rolling(_NEIGHBOURS, center=True, min_periods=1).median())
                chances.append(chance)
    if not paths:
        return 0.0
    # A year's difference has the noise of two weeks, as one week's step has.
    sharp, sd = np.array([path[later] for path in paths]), seen.diff().abs().median() / 0.6745
    sharp = np.where(np.abs(sharp) > _SHARP * sd, sharp, 0.0)
    chosen = rng.choice(sharp, len(draws), p=np.array(chances) / sum(chances))
    return chosen * (rng.random((len(draws), 1)) < _FOLLOWING)
