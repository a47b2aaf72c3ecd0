"""The result of `causal_impact`."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bvs_pymc.families.series.results import SeriesFit
from bvs_pymc.impact import effects, report
from bvs_pymc.impact.saved import describe_study, restore_study
from bvs_pymc.impact.study import Study
from bvs_pymc.results.diagnostics import Diagnostics
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.support.arrays import Floats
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
    counterfactual : (draw, row) float
        Draws of the response without the intervention, with noise, in the data's units.
    widening : float
        The factor by which the controls' own forecast errors have spread the forecast.
    p_value : float
        Two-sided. It is below 1 - ci_prob exactly when the effect's interval leaves out 0.
    """

    def __init__(
        self,
        fit: SeriesFit,
        study: Study,
        counterfactual: Floats,
        widening: float,
    ) -> None:
        self.fit, self.study, self.counterfactual = fit, study, counterfactual
        self.widening = widening
        self._totals = counterfactual[:, study.counted].sum(1)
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
        """The posterior probability that each control is in the model."""
        return self.fit.inclusion

    def summary(self, ci_prob: float | None = None) -> pd.DataFrame:
        """The ``average`` and the ``cumulative`` effect over the post-period.

        The columns are ``actual``, ``predicted``, ``effect`` and ``relative_effect``, and the last
        three with ``_lower`` and ``_upper``. The relative effect is the effect over the size of the
        prediction. It is NaN if the prediction could have either sign.
        """
        length = int(self.study.counted.sum())
        level = self.ci_prob if ci_prob is None else ci_prob
        return effects.summarise(self._actual, self._totals, length, level)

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
    def idata(self) -> "xr.DataTree":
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
        return [
            *report.describe_effect(self.study, self.summary(), self.p_value),
            report.describe_controls(self.inclusion, self.widening),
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
        return {**describe_study(self.study), **results}

    @classmethod
    def _restore(cls, fit: SeriesFit, section: dict[str, Any]) -> Self:
        return cls(fit, restore_study(section), section["counterfactual"], section["widening"])

    def _sections(self) -> list[Section]:
        return [self.summary().T, *self.findings, *self.diagnostics.messages]
