"""The result of `causal_impact`."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bvs_pymc.families.series.results import SeriesFit
from bvs_pymc.impact import effects, report
from bvs_pymc.impact.backtest import last_stretch
from bvs_pymc.impact.saved import describe_study, restore_study
from bvs_pymc.impact.spend import check_total, describe_returns, returns
from bvs_pymc.impact.study import Study
from bvs_pymc.results.diagnostics import Diagnostics
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run
from bvs_pymc.support.printable import printable

if TYPE_CHECKING:
    import xarray as xr


class CausalImpact(Printed):
    """What a series did after an intervention, beside what it would have done.

    Attributes
    ----------
    fit : SeriesFit
        The model of the pre-period. Under ``transform="log"`` it is of the logs.
    study : Study
    forecasts : (draw, row) float
        Draws of the response without the intervention, for the rows after the pre-period. They
        have noise, and are in the data's units.
    widening : float
        How much larger the post-period's surprises are than the model expects, as the controls
        tell it. It is below 1 if they are calmer.
    spend : float or None
        The total that was spent at the times that the effect counts.
    p_value : float
        Two-sided. It is below 1 - ci_prob exactly when the effect's interval leaves out 0.
    """

    def __init__(
        self,
        fit: SeriesFit,
        study: Study,
        forecasts: Floats,
        widening: float,
        seed: int = 0,
        spend: float | None = None,
    ) -> None:
        """The `seed` is for what is drawn only on request."""
        self.fit, self.study, self.forecasts, self.widening = fit, study, forecasts, widening
        self.spend = spend
        self._later = Run(random_seed=seed, progressbar=False)
        self._totals = forecasts.sum(axis=1, where=study.counted[study.pre_rows :])
        self._actual = float(study.actual[study.counted].sum())
        self.p_value = effects.p_value(self._actual - self._totals)

    @property
    def ci_prob(self) -> float:
        """The probability that each interval holds."""
        return self.study.ci_prob

    @property
    def significant(self) -> bool:
        """Whether the effect's interval leaves out 0."""
        return self.p_value < 1 - self.ci_prob

    @property
    def notes(self) -> tuple[str, ...]:
        """What you must know about the data or the run."""
        crossing = effects.crosses_zero(self._totals)
        return (*self.fit.notes, *self.study.notes, *[report.WITHHELD] * crossing)

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether the chains can be trusted, and what to do if not."""
        return self.fit.diagnostics

    @property
    def inclusion(self) -> pd.Series:
        """The posterior probability that each control has a weight of its own."""
        inclusion = self.fit.inclusion
        return inclusion.reindex(self.study.table.columns[1:], fill_value=0.0).rename_axis(
            inclusion.index.name
        )

    @property
    def outliers(self) -> pd.Series:
        """The response at each time of the pre-period that the model set aside."""
        actual, series = self.study.actual.iloc[: self.study.pre_rows], self.fit.model.series
        return actual[actual.notna() & ~actual.index.isin(series.design.rows.index)]

    @cached_property
    def counterfactual(self) -> Floats:
        """(draw, row) draws for every row. Those of the pre-period are given the whole of it."""
        study, states = self.study, self.fit.states()
        before = states.predictions(
            states.series.at(study.modelled.iloc[: study.pre_rows]), self._later
        )
        return np.hstack([study.in_data_units(before), self.forecasts])

    @cached_property
    def backtest(self) -> pd.Series | None:
        """The same analysis of the pre-period's last stretch, from the rows before that alone.

        It is named by its first time, and has the entries of a `Placebos` table. The stretch is as
        long as the post-period, but at most half of the pre-period. It is None if the earlier rows
        are too few, or lack a level of a factor.
        """
        return last_stretch(self.study, self._later)

    def summary(self, ci_prob: float | None = None) -> pd.DataFrame:
        """The ``average`` and the ``cumulative`` effect over the post-period.

        The columns are ``actual``, ``predicted``, ``effect`` and ``relative_effect``, and the last
        three with ``_lower`` and ``_upper``. The relative effect is the effect over the size of the
        prediction. It is NaN if the prediction could have either sign.
        """
        length = int(self.study.counted.sum())
        level = self.ci_prob if ci_prob is None else ci_prob
        return effects.summarise(self._actual, self._totals, length, level)

    def returns(self, ci_prob: float | None = None) -> pd.DataFrame:
        """The ``return_on_spend`` and the ``cost_per_unit``, if ``spend=`` was given.

        The first is the cumulative effect over the spend, and the second is its inverse. The
        columns are ``estimate``, ``lower`` and ``upper``. The cost is NaN if the effect's interval
        holds 0, and after a fall both are negative.
        """
        return returns(self.summary(ci_prob), self.spend)

    @cached_property
    def series(self) -> pd.DataFrame:
        """By time: ``actual``, ``predicted``, ``effect`` and ``cumulative_effect``.

        The last three have ``_lower`` and ``_upper`` too. Before the intervention, a prediction is
        given the whole pre-period. Between the periods there is no effect.
        """
        study = self.study
        fitted = np.arange(len(study.table)) < study.pre_rows
        return effects.by_time(
            study.actual, self.counterfactual, fitted, study.counted, self.ci_prob
        )

    @cached_property
    def idata(self) -> xr.DataTree:
        """The fit's draws, with ``counterfactual`` by time in ``posterior_predictive``."""
        import xarray as xr

        tree = self.fit.idata.copy(deep=False)
        chain, draw = tree["posterior"]["chain"], tree["posterior"]["draw"]
        draws = self.counterfactual.reshape(len(chain), len(draw), -1)
        coords = {"chain": chain, "draw": draw, "time": self.study.table.index.rename("time")}
        variables = {"counterfactual": (("chain", "draw", "time"), draws)}
        tree["posterior_predictive"] = xr.DataTree(xr.Dataset(variables, coords))
        return tree

    @property
    def findings(self) -> list[str]:
        """The paragraphs of the report, without the diagnostics."""
        summary, name = self.summary(), str(self.study.actual.name)
        return [
            *report.describe_effect(self.study, summary, self.p_value),
            *([describe_returns(summary, self.spend, name, self.ci_prob)] if self.spend else []),
            report.describe_controls(self.inclusion, self.fit.model.series, self.widening),
            report.describe_model(self.fit.model.series, self.outliers),
            report.describe_backtest(self.study, self.backtest),
            *self.notes,
        ]

    def report(self) -> str:
        """The findings and the diagnostics, in prose."""
        paragraphs = [*self.findings, " ".join(self.diagnostics.messages)]
        return "\n\n".join(printable(paragraph) for paragraph in paragraphs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file that `bvs_pymc.load` and ArviZ open. It holds the data."""
        from bvs_pymc.results.saving import save

        save(self.fit, path, analysis=self)

    def _describe(self) -> dict[str, Any]:
        """Its section of a saved file."""
        results = {"counterfactual": self.counterfactual, "widening": self.widening}
        results |= {"backtest": self.backtest, "spend": self.spend}
        return {**describe_study(self.study), **results}

    @classmethod
    def _restore(cls, fit: SeriesFit, section: dict[str, Any]) -> Self:
        study, draws = restore_study(section), section["counterfactual"]
        impact = cls(fit, study, draws[:, study.pre_rows :], section["widening"])
        impact.counterfactual = draws
        if section.get("spend") is not None:
            impact.spend = check_total(section["spend"])
        if "backtest" in section:  # Format 1 had none, so it is worked out on request.
            impact.backtest = section["backtest"]
        return impact

    def _sections(self) -> list[Section]:
        tables = [self.summary().T, *([self.returns()] if self.spend else [])]
        return [*tables, *self.findings, *self.diagnostics.messages]
