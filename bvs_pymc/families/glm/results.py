"""A generalised linear model's result: predictions on either scale, and ratios."""

from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.weighting import read_weights
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.intervals import interval as equal_tailed
from bvs_pymc.results.response import Rows
from bvs_pymc.results.tables import column_blocks
from bvs_pymc.support.arguments import check_choice, check_number
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import one_blas_thread


class GLMFit(Fit):
    """A `Fit` of a `GLM`. Its coefficients are on the link's scale.

    Its ``predict`` takes three options. ``scale="link"`` gives the linear predictor, in place of
    the ``"response"``: the probability of the event or of a success, or else the mean.
    ``interval`` is ``"mean"`` or ``"observation"``, by default the first for a probability and on
    the link's scale, and the second otherwise. ``trials`` are those of a binomial's new rows, which
    an observation's interval needs. It is then for the share of successes.
    """

    @property
    def dispersions(self) -> dict[str, Floats]:
        """The draws of ``alpha``, or of ``sigma`` and ``nu``, if the family has them."""
        names = ("alpha", "sigma", "nu")
        return {name: self.draws(name) for name in names if name in self.layout.parameters}

    def ratios(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """By column, exp(β): an odds ratio under the logit link, and a rate ratio under the log.

        Returns
        -------
        DataFrame
            The term's ``inclusion``; the posterior median ``ratio`` over all models, in which a
            term that is out has the ratio 1, with an interval from ``lower`` to ``upper``; and the
            same three ``_if_included``.
        """
        if "sigma" in self.layout.parameters:
            raise ValueError("family='student_t' has no ratios. Its coefficients are differences.")
        check_number("ci_prob", ci_prob, below=1)
        shares, layout = [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2], self.layout
        averaged, given = (
            np.zeros((len(layout.columns), 3)),
            np.full((len(layout.columns), 3), np.nan),
        )
        gamma = self.draws("gamma")
        for columns, beta in column_blocks(self.posterior):
            averaged[columns] = np.quantile(beta, shares, axis=1).T
            for column, values in zip(columns, beta, strict=True):
                if len(included := values[gamma[:, layout.term_of_column[column]] > 0]) > 1:
                    given[column] = np.quantile(included, shares)
        names = ["ratio", "lower", "upper"]
        with np.errstate(over="ignore"):  # A unit of a tiny column may have a ratio past any float.
            ratios = np.exp(np.c_[averaged, given])
        table = pd.DataFrame(
            ratios,
            pd.Index(layout.columns, name="column", dtype=str),
            [*names, *(f"{name}_if_included" for name in names)],
        )
        table.insert(0, "inclusion", self.posterior.inclusion[layout.term_of_column])
        table.attrs["kind"] = "Rate ratio" if self.model.likelihood.link == "log" else "Odds ratio"
        return table

    @property
    def _mean_label(self) -> str:
        model, name = self.model, self.model.design.formula.response.name
        if model.family == "bernoulli":
            return f"probability that {name} is {model.event}"
        return "probability of a success" if model.family == "binomial" else super()._mean_label

    def _predict(
        self,
        new: Any,
        ci_prob: float,
        scale: str = "response",
        interval: str | None = None,
        trials: Any = None,
    ) -> pd.DataFrame:
        check_choice("scale", scale, ("response", "link"))
        check_number("ci_prob", ci_prob, below=1)
        likelihood, rows = self.model.likelihood, self.model.design.new_rows(new)
        if scale == "link" and interval == "observation":
            raise ValueError("An observation is on the response's scale. Use interval='mean'.")
        is_mean = scale == "link" or (likelihood.link == "logit" and interval is None)
        is_mean |= interval == "mean"
        counts = self._trials_of(new, rows, trials, needed=not is_mean)[:, None]
        dispersions = self.dispersions

        def summarise(eta: Floats, part: slice) -> Floats:
            values = eta if scale == "link" else likelihood.mean(eta)
            if is_mean:
                return np.c_[values.mean(axis=1), *equal_tailed(values, ci_prob)]
            rng = np.random.default_rng(part.start)  # Every call then gives the same interval.
            drawn = likelihood.draw(rng, eta, counts[part], **dispersions) / counts[part]
            return np.c_[values.mean(axis=1), _observed_ends(drawn, ci_prob)]

        with one_blas_thread():
            table = self._response.by_row(Rows.of(self.model.design, rows), summarise)
        return pd.DataFrame(table, rows.index, ["mean", "lower", "upper"])

    def _trials_of(self, new: Any, rows: pd.DataFrame, trials: Any, needed: bool) -> Floats:
        family = self.model.family
        if trials is None:
            if needed and family == "binomial" and new is not None:
                raise ValueError("An interval for new observations needs their trials.")
            return self.model.trials if new is None else np.ones(len(rows))
        if family != "binomial":
            raise ValueError(f"trials is for family='binomial', and not for family={family!r}.")
        values = read_weights(trials, new if isinstance(new, pd.DataFrame) else rows, "trials")
        if not (np.isfinite(values) & (values > 0)).all():
            raise ValueError("The trials of new rows must be positive and finite.")
        return values


def _observed_ends(drawn: Floats, ci_prob: float) -> Floats:
    """The ends of an interval, each a value that was drawn, so that those of a count are whole."""
    place = int((1 - ci_prob) / 2 * drawn.shape[1])
    return np.sort(drawn, axis=1)[:, [place, -1 - place]]
