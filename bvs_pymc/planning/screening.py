"""How well any set of units would be forecast from the others, in closed form.

The model is the one that `impact.pooling` fits to a panel's controls. Its Kalman filter whitens
every unit's history, to W. Let K be the inverse of I + ridge × W'W, with a further penalty on
weights that do not add up to 1. The errors of a set S, in a ridge regression on all of the units
outside it, are then (W K)_S (K_SS)⁻¹. So one inverse serves every set, and a set pays for the
controls that it uses up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from bvs_pymc.families.series.seasons import state_and_timeline
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.impact.pooling.estimate import PooledModel, pooled_model
from bvs_pymc.impact.pooling.likelihood import ROUNDING
from bvs_pymc.impact.pooling.peers import align
from bvs_pymc.panel.controls import completed
from bvs_pymc.support.arrays import Floats, Ints

_LASTING = 0.3
"""The weight of a unit's errors over whole stretches, against that of its one-step errors.

The former show a level that wanders more than the others' do, but there are few of them.
"""


class Screen(NamedTuple):
    """The forecast errors of a panel's units, over an experiment of one length.

    Attributes
    ----------
    precision : (unit, unit) float
        K.
    covariance : (unit, unit) float
        That of the sum of W K over the experiment, up to a constant.
    scales : (unit,) float
        What turns each unit's error into the data's units.
    levels : (unit,) float
        What each unit adds to the denominator of a relative effect.
    """

    precision: Floats
    covariance: Floats
    scales: Floats
    levels: Floats

    def scores(self, sets: Ints, treated: int | None = None) -> Floats:
        """The sd of the relative error of each of some (set, member) sets, up to a constant.

        If only the first few members are `treated`, the others are merely lost as controls.
        """
        block, scales = (sets[:, :, None], sets[:, None, :]), self.scales[sets]
        scales[:, sets.shape[1] if treated is None else treated :] = 0
        weights = np.linalg.solve(self.precision[block], scales[..., None])
        variances = np.sum(weights * (self.covariance[block] @ weights), axis=(1, 2))
        return np.sqrt(variances) / self.levels[sets[:, :treated]].sum(axis=1)


def screens(
    history: pd.DataFrame, lengths: Sequence[int], logs: bool, relative: bool, state: Any
) -> list[Screen]:
    """A screen for each length, from a table by time with a column for each unit."""
    filled, seen = completed(history, logs)[0].to_numpy(), history.notna().mean().to_numpy()
    values = np.log(filled) if logs else filled
    peers = align(
        values.mean(axis=1), values, np.ones(len(values), dtype=bool), logs, one_kind=True
    )
    state, axis = state_and_timeline(state, timelines(history.index), len(history))
    model = pooled_model(peers, axis.steps, state if isinstance(state, list | tuple) else [state])
    white = model.whiten(peers.values / peers.spreads)[1:]  # The first row only sets the level.
    precision = _precision(white, peers.spreads, model)
    errors = white @ precision

    def screen(length: int) -> Screen:
        variances = (1 - _LASTING) * np.mean(errors**2, axis=0)
        variances += _LASTING * np.mean(_over_stretches(errors, length, model) ** 2, axis=0)
        # A filled value has no error, and a missing one adds nothing to an experiment.
        variances /= seen**2
        # The correlations are the model's. A search would mostly find the luck in observed ones.
        sds = np.sqrt(variances / precision.diagonal())
        levels = np.abs(filled[-max(length, len(filled) // 4) :]).mean(axis=0)
        levels = np.maximum(levels, ROUNDING * levels.max())
        scales = peers.spreads / peers.factors * (levels if logs else 1)
        denominators = levels if relative else np.ones(len(levels))
        return Screen(precision, precision * np.outer(sds, sds), scales, denominators)

    return [screen(length) for length in lengths]


def _precision(white: Floats, spreads: Floats, model: PooledModel) -> Floats:
    loading, loading_sd, ridge_sd = model.regression
    ridge = ridge_sd**2 * len(model.peers.spreads) / len(spreads)
    gram, common = white.T @ white, 1 / spreads
    penalty = np.outer(common, common) / np.mean(common**2) / (loading_sd**2 + (1 - loading) ** 2)
    return np.linalg.inv(np.diag(1 + ROUNDING * ridge * gram.diagonal()) + ridge * (gram + penalty))


def _over_stretches(errors: Floats, length: int, model: PooledModel) -> Floats:
    """The standardised error of the sum over each run of rows, from (row, unit) one-step errors."""
    mix = model.error_mix(np.ones(min(length, len(errors)), dtype=bool))
    return sliding_window_view(errors, len(mix), axis=0) @ mix
