"""The fit of a structural time series."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_pymc.results.fit import Fit
from bvs_pymc.results.intervals import interval
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run

if TYPE_CHECKING:
    from bvs_pymc.families.series.states import States

_THINNED = 1000


class SeriesFit(Fit):
    """A `Fit` that can also forecast, and split its series into components."""

    def forecast(self, new: Any, ci_prob: float = 0.95, **options: Any) -> pd.DataFrame:
        """Forecast new observations: their ``mean``, ``lower`` and ``upper``, by time.

        Parameters
        ----------
        new : DataFrame or int
            The controls at the times to forecast. Rows without times are the next ones after the
            series. A model with no controls takes a number of steps.
        ci_prob : float
        **options
            As in `predict`. ``interval="mean"`` leaves out the observation noise.
        """
        return self.predict(new, ci_prob, ahead=True, **options)

    def _predict(
        self, new: Any, ci_prob: float, interval: str = "observation", ahead: bool = False
    ) -> pd.DataFrame:
        rows = self.model.series.rows(new, ahead)
        draws = self.states().predictions(rows, Run(random_seed=0), noise=interval != "mean")
        return bands(draws, rows.index, ci_prob)

    def components(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The parts that the series is the sum of, by time, given all of the data.

        The columns are pairs: a component, and ``mean``, ``lower`` or ``upper``. The trend holds
        the series' level, and ``regression`` is the controls' part, about their means.
        """
        series, states = self.model.series, self.states(_THINNED)
        draws = states.components(Run(random_seed=0))
        times = series.timeline.labels(draws.shape[-1])
        parts = {
            block.name: bands(draws[:, index], times, ci_prob)
            for index, block in enumerate(series.regression.state.blocks)
        }
        if series.design.X.shape[1]:
            rows = series.rows(None)
            parts["regression"] = bands(states.beta @ rows.X.T, times[rows.steps], ci_prob)
        return pd.concat({name: part.reindex(times) for name, part in parts.items()}, axis=1)

    def one_step_errors(self) -> pd.DataFrame:
        """How each observation differs from its forecast one step earlier.

        The parameters are those of the whole fit. If the model suits the data, the ``standardized``
        errors look like independent standard normal draws.

        Returns
        -------
        DataFrame
            By fitted row: ``actual``, ``predicted``, ``error``, ``sd`` and ``standardized``.
        """
        series = self.model.series
        errors, variances = self.states(_THINNED).errors()
        error, sd = errors.mean(0), np.sqrt(variances.mean(0))
        columns = {"actual": series.response, "predicted": series.response - error}
        columns |= {"error": error, "sd": sd, "standardized": error / sd}
        return pd.DataFrame(columns, index=series.design.rows.index)

    def states(self, most: int | None = None) -> States:
        """The arrays under these tables, for up to `most` of the draws."""
        from bvs_pymc.families.series.states import States

        return States(self.model.series, self.posterior.draws.value, most)


def bands(draws: Floats, index: pd.Index, ci_prob: float) -> pd.DataFrame:
    """The mean and an interval, from (draw, row) draws."""
    lower, upper = interval(np.ascontiguousarray(draws.T), ci_prob)
    return pd.DataFrame({"mean": draws.mean(0), "lower": lower, "upper": upper}, index=index)
