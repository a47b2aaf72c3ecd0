"""The result of every route, for every model."""

import inspect
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_pymc.results import selection, tables
from bvs_pymc.results.compare import Comparison
from bvs_pymc.results.diagnostics import Diagnostics, diagnose
from bvs_pymc.results.display import Printed, Section, leading_rows
from bvs_pymc.results.posterior import Layout, Posterior, Record
from bvs_pymc.support.arguments import check_choice, check_count, check_known, check_share, listed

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
    def idata(self) -> "xr.DataTree":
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
            *self.notes,
            *([self.check.verdict] if self.check and self.method != "exact" else []),
            *self.diagnostics.messages,
        ]
