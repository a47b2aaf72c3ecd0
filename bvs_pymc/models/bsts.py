"""Bayesian structural time series, with selection among the regressors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bvs_pymc.arguments import check_choice, listed
from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.design.formula import Formula
from bvs_pymc.models.builder import MOST_COMPOUND_COLUMNS, Builder
from bvs_pymc.outputs import Chains, Enumeration, Variables
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.noise import Noise
from bvs_pymc.priors.slabs import Slab
from bvs_pymc.results.posterior import Layout
from bvs_pymc.results.series import SeriesFit, bands
from bvs_pymc.state.components import Component
from bvs_pymc.state.series import Series
from bvs_pymc.work import Run

if TYPE_CHECKING:
    from bvs_pymc.compound.sampling import Declaration
    from bvs_pymc.modes.search import Modes, ModeSearch

AUTO_COMPOUND_COLUMNS, AUTO_COMPOUND_ROWS = 10, 1000
"""``method="auto"`` is compound for a local level up to this many columns and rows."""

_TYPICAL_DRAWS, _THINNING = 20, 10


class BSTS(Builder):
    """y_t = state_t + x_t'β + ε_t, with one indicator for each term (Brodersen et al. 2015).

    Parameters
    ----------
    formula : str
        Such as ``"sales ~ ."``, or ``"sales ~ 1"`` for no regressors.
    data : DataFrame
        Indexed by evenly spaced dates, periods or numbers, in any order. An absent time, or a
        missing response, is a gap through which the state runs on.
    state : list of components, optional
        They add up. The default is a `DampedTrend` and an `Autoregressive`, with the calendar's
        season if the data are hourly, daily, monthly or quarterly and span three cycles. Without
        a level or a trend, the model gets a constant level.
    slab : AdaptiveGPrior, ShrunkGPrior, GPrior or NormalSlab, optional
        By default, ``AdaptiveGPrior()``.
    inclusion : Bernoulli, ExpectedSize or BetaBinomial, optional
        By default, each of p free terms is in with probability min(1/2, 5/p), and an interaction
        needs its margins.
    noise : HalfNormalNoise or InverseGammaNoise, optional
        By default, ``HalfNormalNoise(1.0)``.
    always : collection of str
        Terms that are in every model, such as holidays.
    standardize : bool
        State the priors for centred columns and a centred response, each of sd 1. Otherwise they
        are in the data's units.
    missing : {"raise", "drop"}
        What to do with a row that lacks a regressor. "drop" makes it a gap.
    time : str, optional
        The column of times. By default the index, or the only column of dates if the index merely
        numbers the rows.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.

    Attributes
    ----------
    series : Series
    """

    fit_type = SeriesFit

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        state: Component | Sequence[Component] | None = None,
        slab: Slab | None = None,
        inclusion: Inclusion | None = None,
        noise: Noise | None = None,
        *,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        time: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        arguments: dict[str, Any] = {"state": state, "slab": slab, "inclusion": inclusion}
        arguments |= {"noise": noise, "standardize": standardize, "missing": missing}
        self._set_up(formula, data, always=always, time=time, context=context, **arguments)

    def _set_up(self, formula: str | Formula, data: Any, **arguments: Any) -> None:
        """Take the arguments of `Series`, which a saved file may hold more of than a call."""
        self.series = Series(formula, data, **arguments)
        arguments = {key: arguments[key] for key in arguments if key not in ("time", "context")}
        self._regression, self._response_scale = self.series.regression, self.series.scale
        design = self.series.design
        super().__init__(design, {**arguments, "always": design.always}, self.series.priors)

    @property
    def _rows(self) -> pd.DataFrame:
        return self.series.table

    @cached_property
    def _layout(self) -> Layout:
        return self._make_layout(list(self.series.units))

    def _settings(self) -> dict[str, str]:
        regression, settings = self._regression, super()._settings()
        del settings["state"]
        names = (block.name for block in regression.state.blocks)
        state = dict(zip(names, map(repr, regression.state.components), strict=True))
        if gaps := int((~regression.present).sum()):
            settings["gaps"] = f"{gaps:,} of {len(regression.y):,} times have no response"
        return {**state, **settings}

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", self.series.response)}

    def _suits_compound(self) -> bool:
        times, columns = self._regression.X.shape
        small = columns <= AUTO_COMPOUND_COLUMNS and times <= AUTO_COMPOUND_ROWS
        return small and self._regression.state.size == 1

    @cached_property
    def _typical_values(self) -> Floats:
        """A few draws of the parameters. They depend on the problem alone, and not on the seed."""
        from bvs_pymc.gibbs.series import rough_draws

        rng, modes = np.random.default_rng(0), self._modes(Run())
        draws = rough_draws(self._regression, _TYPICAL_DRAWS * _THINNING, rng, modes)
        return self._regression.values(draws)[_THINNING - 1 :: _THINNING]

    def _is_possible(self, model: Flags) -> bool:
        return self._regression.is_possible(model)

    def _search(self) -> "ModeSearch":
        from bvs_pymc.gibbs.series import series_search

        return series_search(self._regression)

    def _iteration_seconds(self) -> float:
        times, columns = self._regression.X.shape
        return 2e-9 * times * (self._regression.state.size**2 + columns**2)

    def _declare(self) -> "Declaration":
        from bvs_pymc.compound.series import declare_series, nuts_options

        all_possible = self._is_possible(np.ones(self.design.live.sum(), dtype=bool))
        possible = None if all_possible else self._is_possible
        model = declare_series(self.series, self._typical_values, possible)
        declaration = self._declaration_of(model)
        return replace(
            declaration, nuts=nuts_options(model, self._regression, self._typical_values)
        )

    def _start(self, model: Flags, rng: np.random.Generator) -> dict[str, Any]:
        from bvs_pymc.compound.series_draws import raw_values

        values = raw_values(self._regression, self._typical_values[rng.integers(_TYPICAL_DRAWS)])
        return {"gamma": self._layout.spread(model).astype(np.int64), **values}

    def _gibbs(self, modes: "Modes", run: Run) -> Chains:
        from bvs_pymc.gibbs.series import sample_series

        return sample_series(self._regression, modes, run)

    def _enumerate(self, run: Run) -> Enumeration:
        from bvs_pymc.exact.series.route import enumerate_series

        return enumerate_series(self._regression, run)

    def _check_enumerable(self) -> None:
        """The route states its own limits."""

    def _enumeration_seconds(self) -> float:
        from bvs_pymc.exact.series.route import estimated_seconds

        return estimated_seconds(self._regression)

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        return {name: working[name] * unit for name, unit in self.series.units.items()}

    def _free_variables(self, draws: Variables) -> Variables:
        from bvs_pymc.compound.series_draws import free_variables

        if not 1 <= self.design.X.shape[1] <= MOST_COMPOUND_COLUMNS:
            return {}
        return free_variables(draws, self.series, self._typical_values)

    def _recipe(self) -> tuple[dict[str, Any], pd.DataFrame]:
        # Saved draws of u keep their meaning only with the values that fixed the coordinates.
        recipe, rows = super()._recipe()
        return {**recipe, "typical": self._typical_values}, rows

    @classmethod
    def _build(cls, formula: Formula, rows: pd.DataFrame, **arguments: Any) -> Self:
        typical = arguments.pop("typical", None)
        model = cls.__new__(cls)
        model._set_up(formula, rows, **arguments)
        if typical is not None:
            model._typical_values = typical
        return model

    def _predict(
        self,
        fit: Any,
        new: Any,
        ci_prob: float,
        interval: str = "observation",
        ahead: bool = False,
        **unknown: Any,
    ) -> pd.DataFrame:
        if unknown:
            raise TypeError(f"predict takes no argument {listed(unknown)}.")
        check_choice("interval", interval, ("observation", "mean"))
        rows = self.series.rows(new, ahead)
        draws = fit.states().predictions(rows, Run(random_seed=0), noise=interval != "mean")
        return bands(draws, rows.index, ci_prob)
