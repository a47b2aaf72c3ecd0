"""The result of `panel_impact`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bvs_pymc.impact import checks, effects
from bvs_pymc.impact.report import WITHHELD, describe_verdict
from bvs_pymc.impact.spend import describe_returns, returns
from bvs_pymc.panel import backtest, report, saved, series, sums
from bvs_pymc.panel.forecasts import Fitted
from bvs_pymc.panel.starts import known_units
from bvs_pymc.panel.study import Panel
from bvs_pymc.results.diagnostics import Diagnostics
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run
from bvs_pymc.support.printable import printable

if TYPE_CHECKING:
    import xarray as xr


@dataclass(eq=False, repr=False)
class PanelImpact(Printed):
    """What some units did once they were treated, beside what they would have done.

    Attributes
    ----------
    response : str
    inclusion : DataFrame
        By treated unit, the posterior probability that each control has a weight of its own.
    outliers : Series
        By unit and time, the values before a start that the model set aside.
    diagnostics : Diagnostics
        Whether the chains of every unit can be trusted. Its tables are by unit first.
    spend : float or None
        The total that was spent on the cells that the effect counts.
    """

    response: str
    inclusion: pd.DataFrame
    outliers: pd.Series
    diagnostics: Diagnostics
    spend: float | None
    _panel: Panel
    _by_unit: sums.Sums
    _by_time: sums.Sums
    _series: list[pd.DataFrame]
    _models: list[str]
    _later: Run

    @classmethod
    def _of(
        cls,
        panel: Panel,
        response: str,
        fits: Sequence[Fitted],
        draws: Sequence[Floats],
        spend: float | None,
        later: Run,
    ) -> Self:
        """From each unit's fit and its joint draws, of which only the sums are kept.

        The backtest is run on request, as `later` says.
        """
        units = panel.treated.columns
        inclusion = pd.DataFrame([fit.inclusion for fit in fits], units, panel.controls.columns)
        return cls(
            response,
            inclusion.rename_axis(columns=None),
            pd.concat([fit.outliers for fit in fits], keys=units).rename(response),
            _joined(units, [fit.diagnostics for fit in fits]),
            spend,
            panel,
            sums.by_unit(panel, draws),
            sums.by_time(panel, draws, panel.steps[panel.starts]),
            series.tables(panel, [fit.before for fit in fits], draws),
            report.for_units(units, ([fit.model, *fit.notes] for fit in fits)),
            later,
        )

    @property
    def starts(self) -> pd.Series:
        """The first treated time of each treated unit."""
        treated = self._panel.treated
        return pd.Series(treated.index[self._panel.starts], treated.columns, name="start")

    @property
    def ci_prob(self) -> float:
        """The probability that each interval holds."""
        return self._panel.ci_prob

    @property
    def p_value(self) -> float:
        """Two-sided. It is below 1 - ci_prob exactly when the effect's interval leaves out 0."""
        actual, totals, _ = self._by_unit.total
        return effects.p_value(actual - totals)

    @property
    def significant(self) -> bool:
        """Whether the interval of the effect over all treated cells leaves out 0."""
        return self.p_value < 1 - self.ci_prob

    @property
    def notes(self) -> tuple[str, ...]:
        """What you must know about the data."""
        return (*self._panel.notes, *[WITHHELD] * effects.crosses_zero(self._by_unit.total[1]))

    def summary(self, ci_prob: float | None = None) -> pd.DataFrame:
        """The ``average`` and the ``cumulative`` effect over all treated cells.

        The columns are those of `CausalImpact.summary`. A large unit counts for more than a small
        one, and so does one that is treated for longer.
        """
        return effects.summarise(*self._by_unit.total, self._level(ci_prob))

    def by_unit(self, ci_prob: float | None = None) -> pd.DataFrame:
        """For each treated unit, the average over its treated times, with the same columns."""
        return self._by_unit.averages(self._level(ci_prob))

    def by_time_since_start(self, ci_prob: float | None = None, *, before: int = 0) -> pd.DataFrame:
        """For each step of time since the start, the average over the units that have it.

        The first treated time is 0. Up to `before` earlier times are added, from the backtest:
        they are forecast without being seen, so that they can show a drift or an anticipation.
        """
        tables = [each.averages(self._level(ci_prob)) for each in self._times(before)]
        return pd.concat(tables)

    def units_by_time(self, *, before: int = 0) -> pd.Series:
        """The number of units behind each row of `by_time_since_start`."""
        counts = [pd.Series(each.cells, each.actual.index) for each in self._times(before)]
        return pd.concat(counts).rename("units")

    def _times(self, before: int) -> list[sums.Sums]:
        check_count("before", before, least=0)
        if not before or (earlier := self._backtest) is None:
            return [self._by_time]
        shown = np.flatnonzero(earlier.actual.index >= -before)
        return [*[earlier.take(shown)] * bool(len(shown)), self._by_time]

    def _level(self, ci_prob: float | None) -> float:
        return self.ci_prob if ci_prob is None else ci_prob

    def series(self, unit: Any = None) -> pd.DataFrame:
        """One treated unit by time, or else their total, with the columns of `CausalImpact.series`.

        The total is over the units that have each time. From the first start on, a unit that is not
        yet treated is its own counterfactual.
        """
        if unit is None:
            return self._series[-1].copy()
        treated = self._panel.treated
        [label] = known_units("unit", [unit], treated, "treated unit")
        return self._series[treated.columns.get_loc(label)].copy()

    def returns(self, ci_prob: float | None = None) -> pd.DataFrame:
        """The ``return_on_spend`` and the ``cost_per_unit``, as in `CausalImpact.returns`."""
        return returns(self.summary(ci_prob), self.spend)

    @cached_property
    def _backtest(self) -> sums.Sums | None:
        return backtest.last_stretch(self._panel, self.outliers.index, self._later)

    @property
    def backtest(self) -> pd.Series | None:
        """The same analysis of the last times before the starts, from the earlier ones alone.

        It has the entries of a `Placebos` table. The stretch is as long as the longest treatment,
        but at most half of a unit's history. It is None if every history is too short.
        """
        return self._backtest and pd.Series(self._backtest.outcome(self.ci_prob))

    @cached_property
    def idata(self) -> xr.DataTree:
        """Joint draws of the counterfactual's sums, by unit and by time since the start."""
        import xarray as xr

        both = {"unit": self._by_unit, "time_since_start": self._by_time}
        variables = {
            f"counterfactual_by_{name}": (("chain", "draw", name), each.predicted[None])
            for name, each in both.items()
        }
        coords = {
            "chain": [0],
            "draw": np.arange(len(self._by_unit.predicted)),
            "unit": [str(unit) for unit in self._by_unit.actual.index],
            "time_since_start": self._by_time.actual.index,
        }
        return xr.DataTree.from_dict({"posterior_predictive": xr.Dataset(variables, coords)})

    @property
    def findings(self) -> list[str]:
        """The paragraphs of the report, without the diagnostics."""
        summary, level, spend = self.summary(), self.ci_prob, self.spend
        return [
            report.describe_effect(self._panel, self.response, summary, self._by_unit.total[2]),
            describe_verdict(summary.loc["average"], self.p_value, level),
            *([describe_returns(summary, spend, self.response, level)] if spend else []),
            *report.describe_units(self.by_unit(), level),
            *report.describe_times(self._by_time, level),
            report.describe_controls(self.inclusion, self._by_unit),
            *self._models,
            *report.describe_outliers(self.outliers),
            report.describe_backtest(self._backtest, level),
            *self.notes,
        ]

    def report(self) -> str:
        """The findings and the diagnostics, in prose."""
        paragraphs = [*self.findings, " ".join(self.diagnostics.messages)]
        return "\n\n".join(printable(paragraph) for paragraph in paragraphs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file that `bvs_pymc.load` and ArviZ open. It holds the data."""
        from bvs_pymc.results.saving import save

        save(None, path, analysis=self)

    def _describe(self) -> dict[str, Any]:
        """Its section of a saved file."""
        return saved.describe(self)

    @classmethod
    def _restore(cls, idata: xr.DataTree, section: dict[str, Any]) -> Self:
        fields, earlier = saved.restore(idata, section)
        impact = cls(**fields)
        impact.idata, impact._backtest = idata, earlier
        return impact

    def _sections(self) -> list[Section]:
        tables = [self.summary().T, *([self.returns()] if self.spend else [])]
        return [*tables, *self.findings, *self.diagnostics.messages]


def _joined(units: pd.Index, each: Sequence[Diagnostics]) -> Diagnostics:
    """The diagnostics of the units' fits, as one."""
    problems = report.for_units(list(units), (own.problems for own in each))
    terms = pd.concat([own.terms for own in each], keys=units)
    parameters = pd.concat([own.parameters for own in each], keys=units)
    bound = np.ceil(max(terms["error"].max(), 1e-3) * 1000) / 1000
    finding = f"The chains of every unit agree. Inclusion is good to about ±{bound:.3f}."
    return Diagnostics(tuple(problems), (finding,) * (not problems), terms, parameters)


@checks.in_time.register
def _in_time(impact: PanelImpact, count: int, length: int | None, run: Run) -> checks.Placebos:
    return _beside(backtest.in_time(impact._panel, count, length, run), impact)


@checks.on_controls.register
def _on_controls(impact: PanelImpact, count: int | None, run: Run) -> checks.Placebos:
    return _beside(backtest.on_controls(impact._panel, count, run), impact)


def _beside(table: pd.DataFrame, impact: PanelImpact) -> checks.Placebos:
    real = pd.Series(impact._by_unit.outcome(impact.ci_prob), name=impact.response)
    return checks.Placebos(table, real, impact.ci_prob)
