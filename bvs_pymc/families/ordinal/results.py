"""An ordered probit's result, with the tables in which its readers think: probabilities."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import contrasts
from bvs_pymc.families.ordinal import probabilities
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.intervals import interval
from bvs_pymc.support.arguments import check_known
from bvs_pymc.support.arrays import Floats, Ints

_CURVE_POINTS, _CURVE_DRAWS, _CURVE_ROWS = 21, 2000, 2000
_MOST_GROUPS = 6
_SUMMARY = ["mean", "sd", "lower", "upper"]


class OrdinalFit(Fit):
    """A `Fit` of an `OrderedProbit`.

    Its ``predict`` gives the probability of every level, one column a level. Every probability and
    effect here is averaged over models, so a term that is probably out has an effect near 0.
    """

    @property
    def levels(self) -> pd.Index:
        """The levels, from lowest to highest."""
        return pd.Index(self.model.scale.levels, name="level")

    @property
    def cutpoints(self) -> pd.DataFrame:
        """Each cutpoint's mean, sd and 95% interval, for the columns as they are in the data."""
        return self.parameters().set_axis(pd.Index(self.layout.coords["cut"], name="cut"))

    @property
    def likeliest_predictors(self) -> list[str]:
        """The columns of the data that the formula reads, by the likeliest term of each."""
        terms = contrasts.readers(self.model.design)
        return sorted(terms, key=lambda name: -self.posterior.inclusion[terms[name]].max())

    def level_probabilities(self, new: Any = None, ci_prob: float = 0.95) -> pd.DataFrame:
        """What ``predict`` gives, with an sd and an interval, by row and level."""
        rows = self.model.design.new_rows(new)
        values = probabilities.by_row(
            self._draws, self.model.design.encoder(rows), lambda p: _summarise(p, ci_prob)
        )
        labels = [rows.index.to_flat_index().rename(rows.index.name or "row"), self.levels]
        return pd.DataFrame(values.reshape(-1, 4), pd.MultiIndex.from_product(labels), _SUMMARY)

    def marginal_effects(
        self,
        predictors: Sequence[str] | str | None = None,
        ci_prob: float = 0.95,
        *,
        over: Any = None,
    ) -> pd.DataFrame:
        """The average marginal effect of predictors on the probability of each level.

        A number's effect is the derivative, through every term that it is part of. A factor's is
        the change from its first value to each other one, and so is that of a number that takes
        only two. One that enters in steps, as in ``I(age > 65)``, goes from its least to its most.

        Parameters
        ----------
        predictors : sequence of str, optional
            Columns of the data. By default, all that the formula reads.
        ci_prob : float
        over : DataFrame, optional
            The rows to average over. By default, the fitted ones.

        Returns
        -------
        DataFrame
            By predictor, change and level: ``mean``, ``sd``, ``lower`` and ``upper``.
        """
        design, rows = self.model.design, self._rows(over)
        terms = contrasts.readers(design)
        names = [predictors] if isinstance(predictors, str) else predictors
        names = list(terms if names is None else dict.fromkeys(map(str, names)))
        check_known("predictors", names, terms, "predictor")
        slopes, effects = {}, {}
        for name in names:
            values = contrasts.categories(design, name)
            if values is None and (slope := contrasts.slope(design, rows, name, terms[name])):
                slopes[name], effects[name, "per unit"] = slope, np.empty(0)
                continue
            first, *others = values or design.rows[name].agg(["min", "max"]).tolist()
            for value in others:
                change = self._difference(rows, name, first, value)
                effects[name, f"{first} → {value}"] = _summarise(change, ci_prob)
        rates = probabilities.derivatives(self._draws, design.encoder(rows), list(slopes.values()))
        for name, rate in zip(slopes, rates, strict=True):
            effects[name, "per unit"] = _summarise(rate, ci_prob)
        labels = [(*effect, level) for effect in effects for level in self.levels]
        index = pd.MultiIndex.from_tuples(labels, names=["predictor", "change", "level"])
        return pd.DataFrame(np.reshape(list(effects.values()), (-1, 4)), index, _SUMMARY)

    def first_differences(
        self, predictor: str, start: Any, end: Any, ci_prob: float = 0.95, *, over: Any = None
    ) -> pd.DataFrame:
        """The change in each level's probability when a predictor goes from `start` to `end`.

        It is averaged over the rows `over`, by default the fitted ones, which keep their other
        values. Pass one row for the change at a given profile.
        """
        change = self._difference(self._rows(over), predictor, start, end)
        return pd.DataFrame(_summarise(change, ci_prob), self.levels, _SUMMARY)

    def probabilities_along(
        self, predictor: str, values: Any = None, ci_prob: float = 0.95, *, over: Any = None
    ) -> pd.DataFrame:
        """Each level's probability if every row had each of some values of a predictor.

        The `values` are by default a factor's own, or a grid over a number's range. The rows
        `over` are by default the fitted ones, and keep their other values. At most 2,000 draws
        are used, and 2,000 rows, at even quantiles of their predicted latent response.
        """
        design, rows = self.model.design, self._rows(over)
        check_known("predictor", [predictor], design.encoder.predictors, "predictor")
        if values is None and (values := contrasts.categories(design, predictor)) is None:
            seen = np.unique(design.rows[predictor].to_numpy(dtype=float))
            few = len(seen) <= _CURVE_POINTS
            values = seen if few else np.linspace(seen[0], seen[-1], _CURVE_POINTS)
        count = self._draws.cutpoints.shape[1]
        draws = self._draws.subset(_evenly(count, _CURVE_DRAWS))
        if len(rows) > _CURVE_ROWS:
            others = contrasts.with_value(design, rows, predictor, rows[predictor].iloc[0])
            order = np.argsort(others[:, draws.used] @ draws.beta.mean(axis=1))
            rows = rows.iloc[order[_evenly(len(rows), _CURVE_ROWS)]]
        settings = (contrasts.with_value(design, rows, predictor, value) for value in values)
        parts = [_summarise(probabilities.average(draws, X), ci_prob) for X in settings]
        index = pd.MultiIndex.from_product([pd.Index(values, name=predictor), self.levels])
        return pd.DataFrame(np.reshape(parts, (-1, 4)), index, _SUMMARY)

    def level_counts(self, ci_prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """A posterior predictive check: each level's ``observed`` count beside replicated ones.

        The cutpoints alone can match the overall counts, so a check `by` a predictor is sharper.
        A number with many values is cut at its quartiles.
        """
        design, codes = self.model.design, self.model.scale.codes
        X = design.encoder(design.rows)

        def check(rows: Any) -> pd.DataFrame:
            counts = probabilities.replicated_counts(self._draws, X[rows])
            table = pd.DataFrame(_summarise(counts, ci_prob), self.levels, _SUMMARY)
            table.insert(0, "observed", np.bincount(codes[rows], minlength=len(table)))
            return table

        if by is None:
            return check(slice(None))
        check_known("by", [by], design.encoder.predictors, "predictor")
        groups = design.rows[by].reset_index(drop=True)
        if contrasts.categories(design, by) is None and groups.nunique() > _MOST_GROUPS:
            groups = _quartile_ranges(groups.astype(float))
        members = groups.groupby(groups).groups
        return pd.concat({group: check(rows) for group, rows in members.items()}, names=[by])

    def _predict(self, new: Any, ci_prob: float) -> pd.DataFrame:
        design = self.model.design
        rows = design.new_rows(new)
        means = probabilities.by_row(self._draws, design.encoder(rows), lambda p: p.mean(axis=2))
        return pd.DataFrame(means, rows.index, self.levels)

    def _rows(self, over: Any) -> pd.DataFrame:
        if not len(rows := self.model.design.new_rows(over)):
            raise ValueError("over has no rows to average over.")
        return rows

    def _difference(self, rows: pd.DataFrame, predictor: str, start: Any, end: Any) -> Floats:
        ends = (contrasts.with_value(self.model.design, rows, predictor, v) for v in (start, end))
        return probabilities.difference(self._draws, *ends)

    @cached_property
    def _draws(self) -> probabilities.Draws:
        beta, cutpoints = self.draws("beta"), self.draws("centred_cutpoints")
        used = np.flatnonzero(beta.any(axis=0))
        centre = self.model.design.basis.centre[used]
        return probabilities.Draws(used, centre, beta.T[used], np.ascontiguousarray(cutpoints.T))


def _evenly(count: int, most: int) -> Ints:
    """The middle places of at most `most` equal parts of a sequence."""
    parts = min(count, most)
    return (2 * np.arange(parts) + 1) * count // (2 * parts)


def _quartile_ranges(values: pd.Series) -> pd.Series:
    """Each value's quartile, as the closed interval from its least value to its greatest."""
    quartile = values.groupby(np.searchsorted(values.quantile([0.25, 0.5, 0.75]), values))
    ends = quartile.transform("min"), quartile.transform("max")
    return pd.Series(pd.arrays.IntervalArray.from_arrays(*ends, closed="both"))


def _summarise(draws: Floats, ci_prob: float) -> Floats:
    """Replace the last axis by the mean, the sd and the ends of the interval."""
    return np.stack([draws.mean(-1), draws.std(-1, ddof=1), *interval(draws, ci_prob)], axis=-1)


def check_ordinal(fit: object) -> None:
    """Refuse anything but a fit of an ordered probit."""
    if not isinstance(fit, OrdinalFit):
        raise ValueError(f"fit must be a fit of an OrderedProbit, not a {type(fit).__name__}.")
