"""A time series' response to its regressors, with the state at its average."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.families.series.results import bands
from bvs_pymc.results.response import Observed, Response
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.parallel import Run

_NORMAL_WIDTH = 2 * 1.959964


class SeriesResponse(Response):
    """Rows depend on each other, so its residuals and scores come from forecasts."""

    is_linear = in_time_order = True

    @staticmethod
    def on_rows(model: Any, kept: Flags) -> tuple[Any, Any, dict[str, Any]]:
        """A shorter series keeps the whole one's state, but settles its own axis and holidays."""
        formula, days = model.design.formula, model.series.derived.days
        terms = tuple(
            t for t, name in zip(formula.terms, formula.names, strict=True) if name not in days
        )
        arguments = {n: v for n, v in model._arguments.items() if n not in ("length", "calendar")}
        always = [term for term in model.design.always if term not in days]
        rows = model._rows.loc[: model.design.rows.index[kept][-1]]
        arguments |= {"state": model.priors["state"], "always": always}
        return replace(formula, terms=terms), rows, arguments

    def check_mean(self) -> None:
        if self.fit.model.series.counts:
            raise ValueError(
                "With counts=True, an effect depends on the state at each time. Compare "
                "fit.predict on two tables."
            )

    @property
    def origin(self) -> tuple[Floats, Any]:
        return self.design.means, self.fit.model.series.response.mean()

    def residuals(self) -> pd.DataFrame:
        errors = self.fit.one_step_errors()
        return errors[["predicted", "standardized"]].rename(columns={"standardized": "residual"})

    def fitted_log_densities(self) -> Floats:
        """Each is given the other rows, with the state integrated out."""
        if self.fit.model.series.counts:
            raise ValueError(
                "With counts=True a row has no density for loo. Use bvs.cross_validate."
            )
        return self.fit.states().leave_one_out().T

    def held_out(self, whole: Any, held: Ints) -> tuple[Floats, Floats]:
        """The density is that of a normal with the forecast's mean and 95% interval."""
        observed, times = Observed.of(whole).take(held), whole.design.rows.index[held]
        mean, sd = normal_forecast(self.fit, whole._rows, times)
        return mean, -(((observed.y - mean) / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)


def normal_forecast(fit: Any, table: pd.DataFrame, times: pd.Index) -> tuple[Floats, Floats]:
    """The mean and the sd of new observations at some times of a table, in which lags look back."""
    series = fit.model.series
    rows = series._encoded(series.derived(table, table).loc[times])
    draws = fit.states().predictions(rows, Run(random_seed=0))
    mean, lower, upper = bands(draws, times, 0.95).to_numpy().T
    # An interval of counts may hold a single one.
    return mean, np.where(upper > lower, upper - lower, 1.0) / _NORMAL_WIDTH


response_type = SeriesResponse
