"""The result of every route, for every model."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_pymc.results import credible_sets, publication, selection, tables
from bvs_pymc.results.assumptions import Assumptions
from bvs_pymc.results.compare import Comparison
from bvs_pymc.results.diagnostics import Diagnostics, diagnose
from bvs_pymc.results.display import Printed, Section, leading_rows
from bvs_pymc.results.effects import Effects, likeliest_predictors
from bvs_pymc.results.leave_one_out import leave_one_out
from bvs_pymc.results.posterior import Layout, Posterior, Record
from bvs_pymc.results.response import Response
from bvs_pymc.support.arguments import check_choice, check_count, check_known, check_share, listed
from bvs_pymc.support.arrays import Floats, Ints

if TYPE_CHECKING:
    import xarray as xr


class Fit(Printed):
    """A posterior over models and their coefficients, in the data's units.

    Attributes
    ----------
    check : Comparison or None
        The sampler beside the exact answer, if ``method="auto"`` ran both.
    """

    def __init__(
        self,
        posterior: Posterior,
        layout: Layout,
        record: Record,
        model: Any = None,
        check: Comparison | None = None,
    ) -> None:
        self.posterior, self.layout, self.record = posterior, layout, record
        self._model, self.check = model, check
        self._saved_recipe: Any = None
        self._factor: credible_sets.ColumnFactor | None = None

    @property
    def method(self) -> str:
        """The route that ran: "compound", "gibbs" or "exact"."""
        return self.record.method

    @property
    def notes(self) -> tuple[str, ...]:
        """What you must know about the data or the run, such as rows that were dropped."""
        return self.record.notes

    @property
    def model(self) -> Any:
        """The builder that made this fit."""
        if self._model is None:
            raise ValueError(self.record.no_model)
        return self._model

    @property
    def inclusion(self) -> pd.Series:
        """The posterior probability that each term is in, in the formula's order."""
        return self._by_term(self.posterior.inclusion, "inclusion")

    @property
    def inclusion_error(self) -> pd.Series:
        """One standard error of `inclusion`, from the chains or from numerical integration."""
        return self._by_term(self.posterior.error, "inclusion_error")

    @property
    def prior_inclusion(self) -> pd.Series:
        """The prior probability that each term is in."""
        return self._by_term(self.layout.margins[0], "prior_inclusion")

    @property
    def model_size(self) -> pd.Series:
        """The posterior probability of each number of terms, counting forced ones."""
        return pd.Series(self.posterior.size, name="probability").rename_axis("size")

    @property
    def prior_model_size(self) -> pd.Series:
        """The prior probability of each number of terms."""
        size = self.layout.margins[1]
        return pd.Series(size, name="prior_probability").rename_axis("size")

    @property
    def expected_size(self) -> float:
        """The posterior mean of the number of terms."""
        return float(self.posterior.inclusion.sum())

    @property
    def coefficients(self) -> pd.DataFrame:
        """By column: ``mean`` and ``sd`` over all models, and the same ``_if_included``."""
        return self._coefficients.copy()

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        return tables.coefficient_table(self.posterior, self.layout)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """One unrounded table: inclusion, its error, and each coefficient with its interval.

        ``lower`` and ``upper`` bound an equal-tailed interval over all models, so either is often
        exactly 0. If the fit has an exact `check`, ``exact_inclusion`` shows it.
        """
        table = tables.summary_table(self.posterior, self.layout, self._coefficients, ci_prob)
        if self.check is not None and self.method != "exact":
            exact = self.check.inclusion["exact"].to_numpy()[self.layout.term_of_column]
            table.insert(2, "exact_inclusion", np.r_[np.ones(len(table) - len(exact)), exact])
        return table

    def parameters(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The mean, sd and interval of the other parameters, such as σ."""
        return tables.parameter_table(self.posterior, self.layout, ci_prob)

    def group_effects(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """For ``(1 | group)``, how far each group's intercept is from the common one."""
        if "group" not in self.layout.coords or "group_effect" not in self.layout.dims:
            raise ValueError("This fit has no groups. Add + (1 | column) to its formula.")
        effects = replace(self.layout, parameters=("group_effect",))
        table = tables.parameter_table(self.posterior, effects, ci_prob)
        return table.set_axis(pd.Index(self.layout.coords["group"], name="group"))

    def top_models(self, count: int = 5) -> pd.DataFrame:
        """The most probable models, of up to 1,000: their ``terms`` and their ``probability``.

        The probabilities sum to the share of the posterior that the listed models hold, which is
        also in the column ``cumulative``. For a sampled fit, that share is an estimate.
        """
        check_count("count", count, least=1)
        members, probability = (part[:count] for part in self.posterior.models.value)
        terms = [tuple(self.layout.terms[j] for j in np.flatnonzero(row)) for row in members]
        columns = {"terms": terms, "probability": probability, "cumulative": probability.cumsum()}
        return pd.DataFrame(columns)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Whether the chains can be trusted, and what to do if not."""
        own_model = self._model is None and self._saved_recipe is None
        return diagnose(self.posterior, self.layout, "own" if own_model else self.method)

    @cached_property
    def assumptions(self) -> Assumptions:
        """Whether the model suits the data, and what to do if not."""
        if self._model is None:
            return Assumptions((), "The model's assumptions were not checked.")
        return self._model._part("assumptions").examine(self)

    def residuals(self) -> pd.DataFrame:
        """By fitted row, its ``predicted`` response and its ``residual``.

        If the model suits the data, the residuals look like standard normal draws, in any family.
        With survey weights they do so only once weighted. An ordered response is predicted as its
        level's place on the scale, counted from 0.
        """
        self._refuse_pooled("residuals")
        return self._response.residuals()

    def loo(self, **options: Any) -> Any:
        """Leave-one-out cross-validation by ``arviz.loo``, which takes the `options`."""
        self._refuse_pooled("loo")
        return leave_one_out(self._response, **options)

    def credible_sets(
        self, probability: float = 0.95, min_correlation: float = 0.5
    ) -> pd.DataFrame:
        """Small sets of correlated terms, each of which holds at least one that is in.

        Parameters
        ----------
        probability : float
            The least posterior probability of that, for each set.
        min_correlation : float
            The least absolute correlation between any two members.

        Returns
        -------
        DataFrame
            A row for each set: its ``terms``, likeliest first, and its own ``probability`` and
            ``min_correlation``. No term is in two sets, and a forced term is in none.
        """
        return credible_sets.credible_sets(
            self.posterior, self.layout, self._centred_columns, probability, min_correlation
        )

    @property
    def likeliest_predictors(self) -> list[str]:
        """The columns of the data that the formula reads, by the likeliest term of each."""
        return likeliest_predictors(self.model.design, self.posterior.inclusion)

    def marginal_effects(
        self,
        predictors: Sequence[str] | str | None = None,
        ci_prob: float = 0.95,
        *,
        over: Any = None,
    ) -> pd.DataFrame:
        """The average marginal effect of predictors on the response's mean, over all models.

        A number's effect is the derivative, through every term that it is part of. A factor's is
        the change from its first value to each other one, and so is that of a number that takes
        only two. One that enters in steps, as in ``I(age > 65)``, goes from its least to its most.

        Parameters
        ----------
        predictors : sequence of str, optional
            Columns of the data. By default, all that the formula reads.
        ci_prob : float
        over : DataFrame, optional
            The rows to average over. By default, the fitted ones, with any weights of theirs.

        Returns
        -------
        DataFrame
            By predictor and change: ``mean``, ``sd``, ``lower`` and ``upper``. An ordered response
            has those for the probability of each level.
        """
        return Effects(self._response, over, ci_prob).marginal(predictors)

    def response_along(
        self,
        predictor: str,
        values: Any = None,
        ci_prob: float = 0.95,
        *,
        over: Any = None,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """The response's mean if every row had each of some values of a predictor.

        The `values` are by default a factor's own, or a grid over a number's range. The rows
        `over` are by default the fitted ones, and keep their other values, but for any that `at`
        gives by predictor. At most 2,000 draws are used, and 2,000 rows, at even quantiles of their
        linear predictor.
        """
        return Effects(self._response, over, ci_prob, at).along(predictor, values)

    def table(self, ci_prob: float = 0.95, **options: Any) -> pd.DataFrame:
        """The summary, rounded and labelled for a paper. `bvs_pymc.table` has the `options`."""
        return publication.table(self, ci_prob, **options)

    def bayes_factors(self) -> pd.Series:
        """For each term, the posterior odds of inclusion over the prior odds."""
        return selection.bayes_factors(self.inclusion, self.prior_inclusion)

    def signs(self) -> pd.DataFrame:
        """By column, the probability of being ``negative``, ``out`` and ``positive``."""
        return selection.sign_table(self.posterior, self.layout)

    def pairs(self, count: int = 10) -> pd.DataFrame:
        """The pairs of terms that most go together, or most stand in for each other.

        The columns give the probability of ``both`` and of ``either``, and the ``correlation`` of
        their indicators, all estimated from the draws.
        """
        return selection.pair_table(self.posterior, self.layout, count)

    def select(self, fdr: float = 0.05) -> pd.DataFrame:
        """The longest list of free terms whose expected false discovery rate is at most `fdr`."""
        rate = selection.discoveries(self.posterior.inclusion, self.layout.free, fdr)
        return self.inclusion.iloc[rate.index].to_frame().assign(fdr=rate.to_numpy())

    def pruned(self, threshold: float = 0.5) -> Any:
        """A builder with only the terms whose inclusion reaches `threshold`, all forced in."""
        check_share("threshold", threshold)
        self._refuse_pooled("pruned")
        return self.model.restricted(self._terms_from(threshold))

    def predict(
        self, new: Any = None, ci_prob: float = 0.95, *, using: str = "average", **options: Any
    ) -> pd.DataFrame:
        """Predict each new row: its ``mean``, and an interval from ``lower`` to ``upper``.

        Parameters
        ----------
        new : DataFrame or array, optional
            By default, the fitted rows.
        ci_prob : float
        using : {"average", "best", "median"}
            The average over all models, the most probable model, or the model of the terms with
            inclusion of at least 1/2.
        **options
            For a linear model: ``interval="mean"`` bounds the mean instead of a new observation,
            and ``weights`` gives the new rows' precision weights.
        """
        check_choice("using", using, ("average", "best", "median"))
        fit = self
        if using != "average":
            self._refuse_pooled(f"using={using!r}")
            terms = self.top_models(1)["terms"][0] if using == "best" else self._terms_from(0.5)
            fit = self.model._fit_one_model(terms)
        known = inspect.signature(fit._predict).parameters
        if unknown := [name for name in options if name not in known]:
            raise TypeError(f"predict takes no argument {listed(unknown)}.")
        check_choice("interval", options.get("interval", "mean"), ("observation", "mean"))
        return fit._predict(new, ci_prob, **options)

    def _predict(self, new: Any, ci_prob: float) -> pd.DataFrame:
        """Each family has its own, with any options of its own as further arguments."""
        raise ValueError(self.record.no_model)

    def draws(self, name: str) -> np.ndarray:
        """One variable's draws as an array, with the chains end to end."""
        check_known("draws", [name], list(self.posterior.draws.value), "variable")
        return tables.flat_draws(self.posterior, name)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws for ArviZ. Those of an exact fit are independent, and form one chain."""
        from bvs_pymc.results.labelled import as_datatree

        draws, stats = self.posterior.draws.value, self.posterior.stats
        if self._model is None:
            return as_datatree(draws, stats, {}, self.layout)
        draws = {**draws, **self._model._missing_variables(draws)}
        return as_datatree(draws, stats, self._model._observed(), self.layout)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file that `bvs_pymc.load` and ArviZ open. It holds the fitted rows."""
        from bvs_pymc.results.saving import save

        save(self, path)

    @property
    def _mean_label(self) -> str:
        """What effects are effects on, for a plot's axis."""
        return f"mean of {self.model.design.formula.response.name}"

    @cached_property
    def _response(self) -> Response:
        return self.model._part("response").response_type(self)

    def _centred_columns(self, terms: Ints) -> tuple[Floats, Ints]:
        if self._factor is not None:
            return self._factor.of(terms)
        return credible_sets.centred_columns(self.model.design, terms)

    def _hidden_sets(self) -> list[str]:
        if self._model is None and self._factor is None:
            return []
        return credible_sets.hidden_sets(self.credible_sets(), self.inclusion)

    @property
    def _is_pooled(self) -> bool:
        return "pooled" in self.record.settings

    def _refuse_pooled(self, what: str) -> None:
        if self._is_pooled:
            raise ValueError(f"{what} needs one set of rows. Use it on each fit before pooling.")

    def _by_term(self, values: Any, name: str) -> pd.Series:
        return pd.Series(
            values, index=pd.Index(self.layout.terms, name="term", dtype=str), name=name
        )

    def _terms_from(self, threshold: float) -> list[str]:
        inclusion = self.posterior.inclusion.round(9)  # duplicates at 1/2 differ by rounding
        chosen = np.flatnonzero(self.layout.live & (inclusion >= threshold))
        ranked = chosen[np.argsort(-inclusion[chosen], kind="stable")].tolist()
        return [self.layout.terms[term] for term in sorted(self.model._attainable(ranked))]

    def _sections(self) -> list[Section]:
        table = self.summary().drop(columns=["mean_if_included", "sd_if_included"])
        if not self.posterior.error.any():
            table = table.drop(columns="inclusion_error")
        others = self.parameters().drop(index="intercept", errors="ignore")
        # If the table must be cut, one wide factor should not crowd out the other terms.
        owner = np.r_[[-1] * (len(table) - len(self.layout.columns)), self.layout.term_of_column]
        priority = table["inclusion"].where(table.groupby(owner).cumcount() < 2, -1)
        return [
            {"model": self.record.title, "method": self.method, **self.record.settings},
            *leading_rows(table, priority),
            *([others] if len(others) else []),
            f"Intervals hold 95%. The expected number of terms is {self.expected_size:.1f}.",
            *self._hidden_sets(),
            *self.notes,
            *([self.check.verdict] if self.check and self.method != "exact" else []),
            *self.diagnostics.messages,
            *self.assumptions.paragraphs,
        ]
