"""From a study to its model: the columns, the priors, and the times that are set aside."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.formula import Factor, Formula
from bvs_pymc.engines.outputs import Variables
from bvs_pymc.families.series.builder import BSTS
from bvs_pymc.families.series.data import Series
from bvs_pymc.families.series.derived import with_roots
from bvs_pymc.families.series.gibbs import rough_draws
from bvs_pymc.families.series.priors import AdaptiveNormalSlab, LogNormalSd, rounded
from bvs_pymc.families.series.regression import LONG_ROWS
from bvs_pymc.families.series.seasons import state_and_timeline
from bvs_pymc.families.series.states import States
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.impact.outliers import Outliers, find_outliers
from bvs_pymc.impact.pooling.estimate import PooledModel, pooled_model
from bvs_pymc.impact.pooling.peers import Peers, align, distinct
from bvs_pymc.impact.pooling.priors import Shared, shared_regression, state_priors
from bvs_pymc.impact.pooling.volatility import Volatility
from bvs_pymc.impact.slips import slips
from bvs_pymc.impact.study import Study
from bvs_pymc.priors.inclusion import ExpectedSize
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.parallel import Run, Tick

FEWEST_PEERS = 3
MEAN = "the controls' mean"

_POOLED_ROWS = 300, 200
"""The most rows, before and after the intervention, from which the controls' model is learned."""

_CONTROL_SD, _EXPECTED_CONTROLS, _SLAB_SPREAD = 0.2, 2, 0.5
"""The prior on controls that have a weight of their own, beyond their share in the mean."""

ROUGH_FORECASTS = 1500
_ROUGH_WORK, _ROUGH_DRAWS = 100_000, (100, 500)


def resampled(series: Series, variables: Variables, count: int) -> States:
    """The states for exactly `count` draws, by thinning or repeating those of some chains."""
    flat = {
        name: v.reshape(1, v.shape[0] * v.shape[1], *v.shape[2:]) for name, v in variables.items()
    }
    chosen = np.arange(count) * flat["beta"].shape[1] // count
    return States(series, {name: values[:, chosen] for name, values in flat.items()})


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """The model of a study. It depends on no seed, and on no response after the intervention."""

    study: Study

    def learn(self, tick: Tick) -> None:
        """Do the work that comes before the fit, which a caller may want off the main thread."""
        _ = self.outliers
        tick(0.8)
        _ = self.volatility

    def builder(self) -> BSTS:
        """The model of the pre-period, in which outliers are gaps."""
        formula, table, options = self._arguments(self.outliers.rows)
        return BSTS._build(formula, table, **options)

    def forecasts(self, states: States, run: Run) -> Floats:
        """(draw, row) draws of the rows after the pre-period, on the scale that is Gaussian."""
        study, (own, filtering) = self.study, run.generators(2)
        rows = states.series.at(study.modelled)
        rows = rows._replace(**{k: v[study.pre_rows :] for k, v in rows._asdict().items()})
        draws = states.forecasts(rows, replace(run, random_seed=filtering))
        draws = self.volatility.applied(draws, study.counted[study.pre_rows :], own)
        draws += self.outliers.recurrences(study, len(draws), own)
        return draws + slips(study, states, draws, own)

    def rough_fit(self, rng: np.random.Generator) -> tuple[Series, Variables]:
        """The pre-period, and the draws of one short Gibbs chain on it."""
        # A long series has well-known parameters, and costs the most for each draw of them.
        draws = int(np.clip(_ROUGH_WORK / self.study.pre_rows, *_ROUGH_DRAWS))
        series = self._series(rows) if len(rows := self.outliers.rows) else self._whole
        return series, series.in_data_units(rough_draws(series.regression, draws, rng))

    def rough_forecasts(self, rng: np.random.Generator) -> Floats:
        """(draw, counted row) forecasts in the data's units, from the `rough_fit`."""
        study, states = self.study, resampled(*self.rough_fit(rng), ROUGH_FORECASTS)
        forecasts = self.forecasts(states, Run(random_seed=rng, progressbar=False, cores=1))
        return study.from_gaussian(forecasts[:, study.counted[study.pre_rows :]])

    @cached_property
    def outliers(self) -> Outliers:
        """The spikes and outages of the pre-period."""
        if not self.study.options.get("outliers", True):
            return Outliers()
        steps = self._calendar[1]
        return find_outliers(self._whole, steps[-1] - steps[self.study.pre_rows - 1])

    @cached_property
    def volatility(self) -> Volatility:
        """What the controls say of the time after the intervention."""
        if not self.study.calibrate or self._peers is None or not self._mix.any():
            return Volatility()
        scores = self._pooled.forecast_scores(self._mix)
        # The scores are those of the default model, fitted to the controls with their outliers.
        alike = self._is_pooled and "state" not in self._stated and not len(self.outliers.rows)
        return Volatility.given(*scores, may_narrow=alike)

    @property
    def prior_columns(self) -> Floats:
        """(pre-period's row, column): those of the pooled model, and 0 before its rows."""
        if not self._is_pooled:
            return np.zeros((self.study.pre_rows, 0))
        first = self._window.start
        return np.pad(self._pooled.prior_columns, ((first, 0), (0, 0)))[: self.study.pre_rows]

    @cached_property
    def _whole(self) -> Series:
        return self._series(np.empty(0, dtype=int))

    def _series(self, gaps: Ints) -> Series:
        formula, table, options = self._arguments(gaps)
        return Series(formula, table, calendar=self.study.table.index, **options)

    @cached_property
    def _stated(self) -> dict[str, Any]:
        """The arguments of `BSTS` that the user gave."""
        options = self.study.options.items()
        return {key: value for key, value in options if value is not None and key != "outliers"}

    def _arguments(self, gaps: Ints) -> tuple[Formula, pd.DataFrame, dict[str, Any]]:
        study, options = self.study, {**self._stated, "roots": self.study.rooted}
        table = study.modelled.iloc[: study.pre_rows].copy(deep=False)
        response = table.iloc[:, 0].mask(np.isin(np.arange(len(table)), gaps))
        table.isetitem(0, response)
        if not self._is_pooled:
            return study.formula, table, options
        assert self._peers is not None
        y = np.full(len(study.table), np.nan)
        y[: len(table)] = study.on_model_scale(response)
        peers = self._peers._replace(values=self._peers.values[self._window])
        shared = shared_regression(self._pooled, peers, y[self._window], self._mix, study.one_kind)
        learned = self._regression(shared, y)
        # A long response shows its own sds better than the pooled rows of the controls can.
        if "state" not in options and self._fitted.sum() <= LONG_ROWS:
            unit = np.nanstd(y, ddof=1)
            learned["state"], learned["noise"] = state_priors(shared, unit, self._state, len(table))
        added = list(learned["shared"]["weights"].columns)
        formula = replace(
            study.formula, terms=(*study.formula.terms, *((Factor(c),) for c in added))
        )
        return formula, table, {**learned, **options, "always": [*options["always"], *added]}

    def _regression(self, shared: Shared, y: Floats) -> dict[str, Any]:
        """The columns that the controls share, and the slab, which is stated for an sd of 1."""
        assert self._peers is not None
        peers, names, seen = self._peers, self._panel.columns.tolist(), ~np.isnan(y)
        added = [MEAN, *(f"the controls' factor {k}" for k in range(1, len(shared.sds)))]
        columns, loading = peers.values @ shared.weights, shared.means[0]
        gaps = peers.values - loading * columns[:, :1]
        units = np.c_[columns, gaps][seen].std(axis=0) / y[seen].std()
        # A control's own weight may be larger where the response is much the noisier.
        own = _CONTROL_SD * np.maximum(1, shared.scale / self._pooled.typical_scale)
        sds = np.maximum(units * np.r_[shared.sds, own * shared.likeness], 1e-9)
        slab = AdaptiveNormalSlab(
            dict(zip([*added, *names], map(rounded, sds), strict=True)),
            {MEAN: loading * units[0]},
            LogNormalSd(1.0, _SLAB_SPREAD),
        )
        recipe = {
            "weights": pd.DataFrame(peers.factors[:, None] * shared.weights, names, added),
            "loadings": pd.Series(loading / peers.factors, names),
        }
        inclusion = ExpectedSize(min(_EXPECTED_CONTROLS, len(names) / 2))
        return {"shared": recipe, "slab": slab, "inclusion": inclusion}

    @cached_property
    def _is_pooled(self) -> bool:
        """Whether the controls are a panel, and the user has left the regression's prior to us."""
        stated = "slab" in self._stated or not self._stated.get("standardize", True)
        if stated or self._peers is None:
            return False
        return self.study.one_kind or self._peers.move_together

    @cached_property
    def _panel(self) -> pd.DataFrame:
        """The controls that are series of one kind, and each its own, in the table's order."""
        study, chosen = self.study, set(self.study.peers)
        table = with_roots(study.modelled, study.rooted)
        table = table[[name for name in study.controls if name in chosen]].astype(float)
        if table.shape[1] < FEWEST_PEERS or study.actual[self._fitted].nunique() < 2:
            return table[[]]
        table = table.loc[:, distinct(table.to_numpy())]
        if table.shape[1] <= FEWEST_PEERS or study.one_kind:
            return table
        return table.loc[:, ~self._aligned(table).strangers]

    @cached_property
    def _peers(self) -> Peers | None:
        return self._aligned(self._panel) if self._panel.shape[1] >= FEWEST_PEERS else None

    def _aligned(self, controls: pd.DataFrame) -> Peers:
        study, fitted = self.study, self._fitted
        response = study.on_model_scale(study.modelled.iloc[:, 0][fitted])
        return align(response, controls.to_numpy(), fitted, bool(study.transform), study.one_kind)

    @cached_property
    def _fitted(self) -> Flags:
        study = self.study
        return (np.arange(len(study.table)) < study.pre_rows) & study.actual.notna().to_numpy()

    @cached_property
    def _window(self) -> slice:
        first = np.flatnonzero(self._fitted)[-_POOLED_ROWS[0] :][0]
        return slice(first, self.study.pre_rows + _POOLED_ROWS[1])

    @cached_property
    def _mix(self) -> Floats:
        return self._pooled.error_mix(self.study.counted[self.study.pre_rows : self._window.stop])

    @cached_property
    def _calendar(self) -> tuple[Any, Ints]:
        axes = timelines(self.study.table.index)
        state, axis = state_and_timeline(self._stated.get("state"), axes, self.study.pre_rows)
        return state, axis.steps

    @property
    def _state(self) -> list[Any]:
        state = self._calendar[0]
        return list(state) if isinstance(state, list | tuple) else [state]

    @cached_property
    def _pooled(self) -> PooledModel:
        assert self._peers is not None
        peers = self._peers._replace(values=self._peers.values[self._window])
        return pooled_model(peers, self._calendar[1][self._window], self._state)
