"""A formula on a time series: its rows on the time axis, its priors, and its units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.basis import centre_columns
from bvs_pymc.design.formula import Factor, Formula, parse_formula
from bvs_pymc.design.matrix import Design
from bvs_pymc.engines.outputs import Variables
from bvs_pymc.families.series import counts as counting
from bvs_pymc.families.series.components import Component
from bvs_pymc.families.series.derived import Derived
from bvs_pymc.families.series.priors import (
    AdaptiveGPrior,
    AdaptiveNormalSlab,
    HalfNormalSd,
    InverseGammaSd,
    LogNormalSd,
    Parameter,
    is_sd,
)
from bvs_pymc.families.series.regression import SeriesRegression
from bvs_pymc.families.series.seasons import state_and_timeline
from bvs_pymc.families.series.space import StateSpace
from bvs_pymc.families.series.time.dated import by_time, is_blank
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.families.series.time.holidays import holiday_labels
from bvs_pymc.priors.noise import HalfNormalNoise, InverseGammaNoise, Noise
from bvs_pymc.priors.resolved import Columns, ResolvedSlab
from bvs_pymc.priors.slabs import Slab, resolve_slab
from bvs_pymc.support.arguments import check_choice, check_count, listed
from bvs_pymc.support.arrays import Floats, Ints


class Rows(NamedTuple):
    """Rows to predict: their labels, their steps from the first time, and their centred columns."""

    index: pd.Index
    steps: Ints
    X: Floats


class Series:
    """The data of a structural time series. It takes the arguments of `bvs_pymc.BSTS`.

    The design, and so the scaling and the slab, is built from the rows that have a response.

    Parameters
    ----------
    calendar : Index, optional
        The times that settle the calendar, if they run on past the data's.
    length : int, optional
        The number of steps that a saved fit took over these rows, which settles its time axis.
    roots, shared : optional
        As `Derived` takes them.

    Attributes
    ----------
    table : DataFrame
        The columns that the formula reads, by time, with the rows that lack a response.
    timeline : Timeline
        The axis along which the state moves.
    derived : Derived
    design : Design
    observed, response : (row,) float
        The response as it was given, and on the model's scale. They differ for counts alone.
    steps : (row,) int
        Where the design's rows stand on the time axis.
    shift, scale : float
        The response is shift + scale × the working response.
    regression : SeriesRegression
    priors : dict
        The state, the slab and the noise prior, with their defaults filled in.
    """

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        *,
        state: Component | Sequence[Component] | None = None,
        slab: Slab | None = None,
        noise: Noise | LogNormalSd | None = None,
        time: str | None = None,
        standardize: bool = True,
        missing: str | None = "raise",
        always: Any = (),
        holidays: str | None = None,
        counts: bool = False,
        roots: Sequence[str] = (),
        shared: Mapping[str, Any] | None = None,
        calendar: pd.Index | None = None,
        length: int | None = None,
        **options: Any,
    ) -> None:
        # A parsed formula comes with rows that are already indexed by time.
        used = data.columns if isinstance(formula, Formula) else ()
        table = by_time(data, time, "data", used).sort_index()
        if not isinstance(formula, Formula):
            formula = parse_formula(formula, list(table.columns))
        if not formula.intercept:
            raise ValueError("The level is the intercept. Remove '0 +' or '- 1' from the formula.")
        check_choice("counts", counts, (True, False))
        axes = timelines(table.index if calendar is None else calendar)
        if length is not None:
            axes = [next((axis for axis in axes if len(axis) == length), axes[0])]
        self._open, self.counts = axes[-1], counts
        state, self.timeline = state_and_timeline(state, axes, len(table))
        formula, rows = self._derive(formula, table, holidays, roots, shared)
        if missing != "drop":
            advice = 'Fill it in, or pass missing="drop" to treat such rows as gaps.'
            tables.incomplete_rows(rows[formula.predictors(rows)], advice)
        if days := self.derived.days:
            given = [always] if isinstance(always, str) else always or ()
            always = [*dict.fromkeys([*given, *(day for day in days if day in formula.names)])]
        self.design = design = Design(
            formula, rows, standardize=standardize, missing=missing, always=always, **options
        )
        self.steps = self.timeline.positions(design.rows.index)
        times = int(self.timeline.positions(table.index)[-1]) + 1
        space = StateSpace(state, times)
        y = self._scaled_response(standardize, space.initial_mean)
        noise = noise or HalfNormalNoise(1.0)
        slab, resolved, slab_scale = _resolve_slab(slab or AdaptiveGPrior(), design)
        self.priors = {"state": list(space.components), "slab": slab, "noise": noise}
        self.regression = SeriesRegression(
            _on_grid(design.X, self.steps, times),
            design.starts,
            design.space,
            resolved,
            _on_grid(y, self.steps, times),
            _on_grid(np.ones(len(y), dtype=bool), self.steps, times),
            space,
            _sigma(noise),
            slab_scale,
            self._latent_bounds(times) if counts else None,
        )
        self.regression.check_forced(slab, np.array(design.terms)[design.live])

    def _derive(
        self, formula: Formula, table: pd.DataFrame, holidays: str | None, *others: Any
    ) -> tuple[Formula, pd.DataFrame]:
        """The formula with its holidays, and the rows that have a response, with every column."""
        sources, lags = formula.response.columns(table), formula.lags
        if own := [lag.name for lag in lags if lag.column in sources]:
            raise ValueError(
                f"{listed(own)} is a lag of the response, which a forecast would not know. Put "
                "Autoregressive() in the state."
            )
        fitted = ~tables.select(table, sources, "The formula").apply(is_blank).any(axis=1)
        if lags:  # The first rows have nothing to look back on, and serve the later ones alone.
            reach, steps = [lag.steps for lag in lags], self._open.find(table.index)
            fitted &= (steps >= max(reach)) & (steps <= steps[-1] + min(reach))
        days: list[str] = []
        if holidays is not None:
            labels = holiday_labels(holidays, table.index[fitted], self._open)
            days = [day for day in dict.fromkeys(labels) if day]
        self.derived = Derived(self._open, lags, holidays, days, *others)
        if taken := [name for name in self.derived.names if name in table]:
            raise ValueError(f"The model makes its own column {listed(taken)}. Rename yours.")
        rows = self.derived(table, table)
        read = [*formula.predictors(rows), *self.derived.sources]
        read = [name for name in read if name not in self.derived.names]
        self.table = tables.select(table, [*dict.fromkeys([*sources, *read])], "The formula")
        added = [(Factor(day),) for day in days if day not in formula.names]
        return replace(formula, terms=(*formula.terms, *added)), rows[fitted]

    def _latent_bounds(self, times: int) -> Floats:
        bounds = (counting.latent_bounds(self.observed) - self.shift) / self.scale
        return _on_grid(bounds, self.steps, times)

    def _scaled_response(self, standardize: bool, initial_mean: float) -> Floats:
        name = self.design.formula.response.name
        self.observed = tables.as_numbers(self.design.response, f"The response {name!r}")
        self.response = self.observed
        if self.counts:
            counting.check_counts(self.observed, name, self.design.rows.index)
            self.response = counting.root(self.observed)
        [mean], [sd] = centre_columns(self.response[:, None].copy(), None)
        if sd == 0:
            raise ValueError(f"The response {name!r} is constant.")
        centre, self.scale = (float(mean), float(sd)) if standardize else (0.0, 1.0)
        self.shift = centre + self.scale * initial_mean
        return (self.response - self.shift) / self.scale

    @property
    def units(self) -> Mapping[str, float]:
        """For each free parameter, what one working unit is in the data's units."""
        free = (self.regression.parameters[position].name for position in self.regression.free)
        return {name: self.scale if is_sd(name) else 1.0 for name in free}

    def in_data_units(self, working: Variables) -> Variables:
        """β and the free parameters, from a route's draws."""
        beta = self.scale * self.design.basis.to_data(working["beta"])
        return {"beta": beta, **self.other_variables(working)}

    def other_variables(self, working: Variables) -> Variables:
        """The free parameters and, for counts, the latent response, from a route's draws."""
        others = {name: working[name] * unit for name, unit in self.units.items()}
        if "latent" in working:
            others["latent"] = self.shift + self.scale * working["latent"]
        return others

    def working_values(self, variables: Variables) -> Floats:
        """(draw, parameter) values on the working scale, from draws in the data's units."""
        working = {name: variables[name] / unit for name, unit in self.units.items()}
        return self.regression.values(working)

    def on_timeline(self, values: Floats) -> pd.Series:
        """A value for each fitted row, at every time, with NaN in the gaps."""
        times = self.timeline.labels(len(self.regression.y))
        return pd.Series(values, index=times[self.steps]).reindex(times)

    def _encoded(self, table: pd.DataFrame | None) -> Rows:
        """Rows that have every column, or else the fitted ones, about the origin of those."""
        rows = self.design.new_rows(table)
        X = self.design.encoder(rows) - self.design.basis.centre
        return Rows(rows.index, self.timeline.positions(rows.index), X)

    def at(self, table: pd.DataFrame) -> Rows:
        """Rows to predict, from a table that is indexed by time."""
        tables.select(table, self.derived.sources, "The formula")
        return self._encoded(self.derived(table, self.table))

    def rows(self, new: Any, ahead: bool = False) -> Rows:
        """Rows to predict: a table, an array, a number of steps, or None for the fitted rows.

        With `ahead`, rows that are numbered from 0 are the next ones, whatever they hold.
        """
        if new is None:
            return self._encoded(None)
        response = self.design.formula.response.columns(self.table)
        predictors = [name for name in self.table if name not in response]
        if isinstance(new, Integral):
            check_count("The number of steps", new, least=1)
            if predictors:
                raise ValueError(f"A forecast needs a table of {listed(predictors)}.")
            new, ahead = pd.DataFrame(index=range(int(new))), True
        if isinstance(new, np.ndarray | list):
            if self.derived.names or self.derived.roots:
                raise ValueError(f"new must be a table of {listed(predictors)}.")
            new = self.design.new_rows(new)
        table = tables.as_table(new, "new")
        name, dated = self.timeline.name, self.table.index.dtype.kind not in "iuf"
        time = name if name in table and name not in self.table else None
        timed = by_time(table, time, "new", used=(self.table if dated else table).columns)
        if not self._continues(timed, ahead):
            return self.at(timed)
        # The next rows are the next times that are open, whether or not the state skips the others.
        times = self._open.at(len(self._open) + np.arange(len(timed)))
        return self.at(timed.set_axis(times))

    def _continues(self, new: pd.DataFrame, ahead: bool) -> bool:
        """Whether rows have no times of their own, and so are the next ones after the series."""
        fitted = self.table
        if new.index.dtype.kind != "i":
            return False
        if fitted.index.dtype.kind not in "iuf":
            return True
        if new.index.name is not None:
            return False
        renumbered = new.index.equals(pd.RangeIndex(len(new)))
        if fitted.index.name is not None:  # the times had a name, and these labels lack it
            if renumbered or new.index.equals(pd.RangeIndex(len(new)) + len(fitted)):
                return True
            raise ValueError(f"new needs its times, as the column {fitted.index.name!r}.")
        if not renumbered or ahead:
            return renumbered
        if self._repeats_fitted_rows(new):
            return False
        if len(new) == len(fitted):
            raise ValueError(
                "new is numbered like the fitted rows, but holds other values. Use forecast for "
                "the times after the series, or name its index to mean the fitted times."
            )
        return True

    def _repeats_fitted_rows(self, new: pd.DataFrame) -> bool:
        """Whether all columns, or one that varies, have the values that they had at these times."""
        shared = new.columns.intersection(self.table.columns)
        overlap = self.table.index.intersection(new.index)
        before, now = self.table.loc[overlap, shared], new.loc[overlap, shared]
        same = (before.eq(now) | before.isna()).all()
        return not before.empty and (same.all() or (same & (before.nunique() > 2)).any())


def _on_grid(values: np.ndarray, steps: Ints, times: int) -> np.ndarray:
    grid = np.zeros((times, *values.shape[1:]), dtype=values.dtype)
    grid[steps] = values
    return grid


def _sigma(noise: Noise | LogNormalSd) -> Parameter:
    if isinstance(noise, HalfNormalNoise):
        return Parameter("sigma", HalfNormalSd(noise.scale))
    if isinstance(noise, InverseGammaNoise):
        return Parameter(
            "sigma", InverseGammaSd((noise.sum_of_squares / noise.df) ** 0.5, noise.df)
        )
    if isinstance(noise, LogNormalSd):
        return Parameter("sigma", noise)
    raise ValueError(
        f"noise must be InverseGammaNoise, HalfNormalNoise or LogNormalSd, not {noise!r}."
    )


def _resolve_slab(slab: Slab, design: Design) -> tuple[Slab, ResolvedSlab, Parameter]:
    """The slab with its defaults filled in, as numbers, and the parameter that may scale it."""
    columns = Columns.of(design.X, design.terms, design.basis.widths, len(design.X))
    slab, resolved = resolve_slab(slab, columns)
    if resolved.mixture or resolved.score or resolved.spike_sd:
        raise ValueError(
            "The slab of a time series must be AdaptiveGPrior, ShrunkGPrior, GPrior or "
            f"NormalSlab, not {slab!r}."
        )
    if not isinstance(slab, AdaptiveGPrior | AdaptiveNormalSlab):
        return slab, resolved, Parameter("slab_scale", 1.0)
    scale = Parameter("slab_scale", slab.scale if design.X.shape[1] else 1.0)
    return slab, replace(resolved, scales_with_noise=False), scale
