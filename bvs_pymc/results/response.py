"""A fit's response as a function of the predictors, for every draw.

Marginal effects, residuals, leave-one-out and cross-validation all rest on it. Each family's folder
has a ``response.py`` with its own `Response`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bvs_pymc.design.formula import Formula
from bvs_pymc.design.groups import with_new_group
from bvs_pymc.results.unseen import tolerant_columns
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.parallel import Run, Tick, run_tasks

_BLOCK_CELLS, _BLOCKS_PER_TASK = 200_000, 16
_RESIDUAL_DRAWS = 400


class Rows(NamedTuple):
    """Encoded rows.

    Attributes
    ----------
    X : (row, column) float
    offset : (row,) float
    group : (row,) int
        The place of the row's varying intercept, which is -1 for a new group, or without any.
    weight : (row,) float
        How much each row counts in an average.
    """

    X: Floats
    offset: Floats
    group: Ints
    weight: Floats

    @classmethod
    def of(
        cls, design: Any, table: pd.DataFrame, weight: Floats | None = None, X: Floats | None = None
    ) -> Self:
        """From rows that `Design.new_rows` has checked, with their columns if those are known."""
        group = np.full(len(table), -1) if design.groups is None else design.groups.codes_of(table)
        weight = np.ones(len(table)) if weight is None else weight
        return cls(
            design.encoder(table) if X is None else X, design.offset_of(table), group, weight
        )

    def take(self, rows: Any) -> Rows:
        """Some of the rows."""
        return Rows(*(part[rows] for part in self))


class Observed(NamedTuple):
    """Some rows' responses, as the PyMC model has them, and their weights and trials by name."""

    y: np.ndarray
    per_row: Mapping[str, Floats]

    @classmethod
    def of(cls, model: Any) -> Self:
        """Those of a builder's own rows."""
        return cls(np.asarray(model._observed()["y"][1]), model.design.per_row)

    def take(self, rows: Any) -> Observed:
        """Some of the rows."""
        return Observed(self.y[rows], {name: part[rows] for name, part in self.per_row.items()})


class Response(ABC):
    """The draws of a fit, or the `chosen` ones. In every array here, the draw is the last axis.

    Attributes
    ----------
    levels : Index or None
        If the response's mean is a probability for each of some levels, those.
    is_linear : bool
        Whether the mean is the linear predictor η itself.
    in_time_order : bool
        Whether rows depend on earlier ones, so that only the future can be held out.
    centred, uncentred : mapping
        The variables that place η at the columns' centre, and at their zero, each with its sign.
    """

    levels: pd.Index | None = None
    is_linear = in_time_order = False
    centred: ClassVar[Mapping[str, int]] = {"level": 1}
    uncentred: ClassVar[Mapping[str, int]] = {"intercept": 1}

    def __init__(self, fit: Any, chosen: Any = slice(None)) -> None:
        self.fit, self.design, self._chosen = fit, fit.model.design, chosen
        beta = self.draws("beta")
        self.used = np.flatnonzero(beta.any(axis=0))
        self.beta = np.ascontiguousarray(beta[:, self.used].T)

    @staticmethod
    def on_rows(model: Any, kept: Flags) -> tuple[Formula, pd.DataFrame, dict[str, Any]]:
        """The formula, the table and the arguments that make a builder of some of its rows."""
        per_row = {name: values[kept] for name, values in model.design.per_row.items()}
        return model.design.formula, model.design.rows[kept], model._arguments | per_row

    def check_mean(self) -> None:
        """Refuse, if `mean` is not on the response's scale."""
        return

    def draws(self, name: str) -> Floats:
        """One variable's, with the draw first."""
        return self.fit.draws(name)[self._chosen]

    def subset(self, chosen: Any) -> Self:
        """Only some of the draws."""
        return type(self)(self.fit, np.arange(len(self.fit.draws("gamma")))[self._chosen][chosen])

    def thinned(self, most: int) -> Self:
        """At most this many draws."""
        return self.subset(evenly(self.beta.shape[1], most))

    @property
    @abstractmethod
    def origin(self) -> tuple[Floats, Any]:
        """A point among the columns, and η there. Data that lie far from 0 keep their digits so."""

    def predictor(self, rows: Rows) -> Floats:
        """η, by (row, draw)."""
        centre, level = self.origin
        eta = (rows.X[:, self.used] - centre[self.used]) @ self.beta + level
        if self.design.formula.offsets:
            eta += rows.offset[:, None]
        return eta if self.design.groups is None else eta + self._group_effects[rows.group]

    @cached_property
    def _group_effects(self) -> Floats:
        return with_new_group(self.draws("group_effect"), self.draws("group_sd"))

    def mean(self, eta: Floats) -> Floats:
        """The response's mean, by (row, level, draw). Without `levels` there is one."""
        return eta[:, None]

    def rate(self, eta: Floats) -> Floats:
        """The derivative of `mean` by η."""
        return np.ones_like(eta)[:, None]

    def expected(self, eta: Floats, observed: Observed) -> Floats:
        """The (row, draw) mean of the observed variable, such as a count of successes."""
        return self.mean(eta)[:, 0]

    def log_density(self, eta: Floats, observed: Observed) -> Floats:
        """That of one observation in each row, by (row, draw)."""
        raise NotImplementedError

    def fitted_log_densities(self) -> Floats:
        """Those of the fitted rows, each given the others, by (row, draw)."""
        observed, rows = Observed.of(self.fit.model), Rows.of(self.design, self.design.rows)
        return self.by_row(rows, lambda eta, part: self.log_density(eta, observed.take(part)))

    def tails(self, eta: Floats, observed: Observed) -> tuple[Floats, Floats]:
        """The (row, draw) probabilities of a response below the observed one, and above it."""
        raise NotImplementedError

    def residuals(self) -> pd.DataFrame:
        """Randomised quantile residuals (Dunn and Smyth 1996), the same at every call."""
        from scipy.special import ndtri

        some, design = self.thinned(_RESIDUAL_DRAWS), self.design
        observed = Observed.of(self.fit.model)

        def compute(eta: Floats, part: slice) -> Floats:
            own = observed.take(part)
            return np.mean([some.expected(eta, own), *some.tails(eta, own)], axis=2).T

        predicted, below, above = some.by_row(Rows.of(design, design.rows), compute).T
        # A discrete response stands anywhere within its own probability.
        own = np.where(below + above < 1 - 1e-12, 1 - below - above, 0.0)
        share = np.random.default_rng(0).random(len(own))
        below, above = below + share * own, above + (1 - share) * own
        size = -ndtri(np.minimum(below, above).clip(1e-300))
        columns = {"predicted": predicted, "residual": np.where(below < above, -size, size)}
        return pd.DataFrame(columns, design.rows.index)

    def held_out(self, whole: Any, held: Ints) -> tuple[Floats, Floats]:
        """The prediction and the log density of some rows of a builder that has more of them."""
        from scipy.special import logsumexp

        table, observed = whole.design.rows.iloc[held], Observed.of(whole).take(held)

        def compute(eta: Floats, part: slice) -> Floats:
            own = observed.take(part)
            density = logsumexp(self.log_density(eta, own), axis=1) - np.log(eta.shape[1])
            return np.c_[self.expected(eta, own).mean(axis=1), density]

        rows = Rows.of(self.design, table, X=tolerant_columns(self.design, table))
        predicted, density = self.by_row(rows, compute).T
        return predicted + self.sampling_error(rows), density

    def sampling_error(self, rows: Rows) -> Any:
        """What the draws' mean prediction lacks of the exact one, where that is known."""
        return 0.0

    def by_row(self, rows: Rows, compute: Callable[[Floats, slice], Floats]) -> Floats:
        """A result for each row, from each block's η and its place among the rows."""
        return np.concatenate(list(self._blocks(rows, compute, np.concatenate)))

    def total(self, rows: Rows, compute: Callable[[Floats, slice], Floats]) -> Floats:
        """The sum of the blocks' results."""
        return sum(self._blocks(rows, compute, np.add.reduce), np.zeros(()))

    def average(self, rows: Rows) -> Floats:
        """The (level, draw) mean of the response over some rows."""
        share = rows.weight / rows.weight.sum()
        return self.total(rows, lambda eta, part: np.tensordot(share[part], self.mean(eta), 1))

    def _blocks(
        self, rows: Rows, compute: Callable[[Floats, slice], Floats], join: Callable[..., Floats]
    ) -> Iterator[Floats]:
        """Work through the rows on all cores, and yield the results, joined a few at a time."""
        each = self.beta.shape[1] * (1 if self.levels is None else len(self.levels))
        step, count = max(1, _BLOCK_CELLS // each), max(len(rows.X), 1)
        stride = step * _BLOCKS_PER_TASK

        def task(start: int, tick: Tick) -> Floats:
            parts = (slice(i, i + step) for i in range(start, min(start + stride, count), step))
            return join([compute(self.predictor(rows.take(part)), part) for part in parts])

        tasks = [partial(task, start) for start in range(0, count, stride)]
        return run_tasks(tasks, "Predicting", Run())


def evenly(count: int, most: int) -> Ints:
    """The middle places of at most `most` equal parts of a sequence."""
    parts = min(count, most)
    return (2 * np.arange(parts) + 1) * count // (2 * parts)
