"""Fitting one structural model to all of the controls, before the intervention and after it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, optimize, special

from bvs_pymc.families.series.components import Autoregressive, Component, DampedTrend
from bvs_pymc.families.series.kalman.filter import whitened, with_padding
from bvs_pymc.families.series.kalman.system import make_system
from bvs_pymc.families.series.priors import BetaCorrelation, is_sd
from bvs_pymc.families.series.seasons import period_of
from bvs_pymc.families.series.space import StateSpace
from bvs_pymc.impact.pooling.likelihood import (
    Regression,
    log_likelihoods,
    misfits,
    squared_scales,
)
from bvs_pymc.impact.pooling.peers import Peers
from bvs_pymc.support.arrays import Flags, Floats, Ints

_POOLED_CELLS, _POOLED_CONTROLS = 6000, (50, 120)
"""The model is learned from enough controls to give so many values, within these bounds."""

_DIFFUSE = 1e3
_FIRST_SDS = {"sigma": 0.4, "level_sd": 0.2, "slope_sd": 0.05, "ar_sd": 0.3}
_SD_SHAPE, _SD_SCALE = 0.5, 3.0


class PooledModel:
    """The sds and correlations that the controls share, at their posterior mode.

    Parameters
    ----------
    peers : Peers
    steps : (row,) int
        Where each row stands on the time axis, from 0.
    seasons : sequence of Component

    Attributes
    ----------
    values : dict
        By parameter, for a series whose spread is 1.
    regression : Regression
    """

    def __init__(self, peers: Peers, steps: Ints, seasons: Sequence[Component]) -> None:
        self.peers, self._steps = peers, steps
        lasting = Autoregressive(correlation=BetaCorrelation(2, 2, lower=0))
        space = StateSpace([DampedTrend(initial_sd=_DIFFUSE), lasting, *seasons], steps[-1] + 1)
        self._system = make_system(space, steps[-1] + 1)
        self._present = np.isin(np.arange(steps[-1] + 1), steps)
        self._controls = self._on_grid(peers.values / peers.spreads)
        names = ["sigma", *(parameter.name for parameter in space.parameters)]
        self._is_sd = np.array([is_sd(name) for name in names])
        sds = [_FIRST_SDS.get(name, 0.3 if "initial" in name else 0.02) for name in names]
        first = np.where(self._is_sd, np.log(sds), 0.5)
        ridge_sd = 0.5 / np.sqrt(len(peers.spreads))
        found = optimize.minimize(
            self._loss,
            [*first, 0.8, np.log(0.3), np.log(ridge_sd)],
            method="L-BFGS-B",
            bounds=[(-9, 4)] * (len(names) + 3),
            options={"ftol": 1e-5, "maxiter": 60, "eps": 1e-4},
        )
        values, self.regression = self._at(found.x)
        self.values = dict(zip(names, values, strict=True))

    def _on_grid(self, columns: Floats) -> Floats:
        grid = np.zeros((len(self._present), columns.shape[1]))
        grid[self._steps] = columns
        return with_padding(grid)

    def _at(self, point: Floats) -> tuple[Floats, Regression]:
        values = np.where(self._is_sd, np.exp(point[:-3]), special.expit(point[:-3]))
        return values, Regression(point[-3], *np.exp(point[-2:]))

    def _heights(self, values: Floats, regression: Regression) -> Floats:
        white, height = whitened(self._system, self._present, values, self._controls)
        white = white[:, : len(self.peers.spreads)]
        parts = misfits(white.T @ white, self.peers.spreads, regression)
        return log_likelihoods(*parts, len(self._steps) - 1) + height

    def log_likelihoods(self, values: Mapping[str, float]) -> Floats:
        """Each control's, up to a constant, at other sds and correlations."""
        return self._heights(np.array(list(values.values())), self.regression)

    def _loss(self, point: Floats) -> float:
        values, regression = self._at(point)
        fit = self._heights(values, regression).sum()
        # These weak priors keep each correlation inside its range, and stop each sd short of 0, at
        # about the least that the controls could have shown.
        sds, correlations = np.r_[values[self._is_sd], regression[1:]], values[~self._is_sd]
        prior = np.sum(_SD_SHAPE * np.log(sds) - (sds / _SD_SCALE) ** 2 / 2)
        prior += 2 * np.log(correlations * (1 - correlations)).sum()
        # Noise in the others' mean pulls the loading under 1, which suits one step ahead but not a
        # trend. Among m controls, a loading of 1 costs at most 1/m of the variance.
        prior -= ((regression.loading - 1) * len(self.peers.spreads)) ** 2 / 2
        return -(fit + prior) / len(self.peers.spreads)

    def whiten(self, columns: Floats) -> Floats:
        """The standardised one-step errors of (row, column) values."""
        return self.whiten_with(columns, np.ones(len(columns), dtype=bool), self.values)[0]

    def whiten_with(
        self, columns: Floats, seen: Flags, values: Mapping[str, float]
    ) -> tuple[Floats, float]:
        """The same for the rows that are `seen`, at other values, and the filter's `log_height`."""
        present, given = self._present.copy(), np.array(list(values.values()))
        present[self._steps] = seen
        white, height = whitened(self._system, present, given, self._on_grid(columns))
        return white[self._steps[seen], : columns.shape[1]], height

    @cached_property
    def white(self) -> Floats:
        """The whitened controls, each in units of its spread."""
        return self.whiten(self.peers.values / self.peers.spreads)

    def scales(self, rows: slice = slice(None)) -> Floats:
        """Each control's own scale, from all of the rows or from some first ones."""
        white = self.white[rows]
        forms, _ = misfits(white.T @ white, self.peers.spreads, self.regression)
        return np.sqrt(squared_scales(forms, len(white) - 1))

    @cached_property
    def _log_scales(self) -> Floats:
        return np.log(self.scales() * self.peers.spreads)

    @property
    def typical_scale(self) -> float:
        """The controls' usual scale, in the response's units."""
        return float(np.exp(np.median(self._log_scales)))

    @property
    def scale_spread(self) -> float:
        """The sd of the logs of their scales."""
        return float(self._log_scales.std(ddof=1))

    @property
    def prior_columns(self) -> Floats:
        """The whitened mean and gaps to it, each times the prior sd of its coefficient."""
        peers, (_, loading_sd, ridge_sd) = self.peers, self.regression
        mean = self.white @ (peers.spreads * peers.weights)
        gaps = self.white - mean[:, None] / peers.spreads
        return np.c_[mean * loading_sd / self.typical_scale, gaps * ridge_sd]

    def error_mix(self, counted: Flags) -> Floats:
        """Of the last rows' one-step errors, the mix that is the error of their `counted` sum.

        It has length 1, or 0 if no row is counted.
        """
        rows, later = len(self._steps), len(counted)
        if not counted.any():
            return np.zeros(later)
        inverse = self.whiten(np.eye(rows, later, later - rows))[-later:]
        mix = linalg.solve_triangular(inverse.T, counted.astype(float))
        return mix / np.linalg.norm(mix)

    def forecast_scores(self, mix: Floats) -> tuple[Floats, Floats]:
        """How far each control's forecast of the last rows is off, in its sds.

        The first is for the sum that has this `error_mix`, and the second is typical of the rest.
        """
        before = slice(-len(mix))
        error = mix @ self.white[-len(mix) :]
        gram = self.white[before].T @ self.white[before]
        grams = gram, gram + np.outer(error, error), self.white.T @ self.white
        forms = [misfits(each, self.peers.spreads, self.regression)[0] for each in grams]
        sums, rests = np.sqrt(np.diff(forms, axis=0).clip(min=0)) / self.scales(before)
        return sums, rests / np.sqrt(max(len(mix) - 1, 1))


def pooled_model(peers: Peers, steps: Ints, state: Sequence[Component]) -> PooledModel:
    """The model of enough of some series, with each season of `state` that has run twice."""
    most = np.clip(_POOLED_CELLS // len(steps), *_POOLED_CONTROLS)
    chosen = np.unique(np.linspace(0, len(peers.spreads) - 1, most).round().astype(int))
    some = Peers(peers.values[:, chosen], peers.factors[chosen], peers.spreads[chosen])
    seasons = [each for each in state if period_of(each) <= len(steps) / 2]
    return PooledModel(some, steps - steps[0], seasons)
