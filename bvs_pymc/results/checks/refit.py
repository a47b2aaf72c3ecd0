"""A quick fit of one model, which the checks repeat without some rows, or with more columns.

It is by iteratively reweighted least squares. Any other parameters of the likelihood, such as
cutpoints or varying intercepts, stay at their posterior means.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from bvs_pymc.design.matrix import Design
from bvs_pymc.support.arrays import Flags, Floats, Ints
from bvs_pymc.support.dependence import DEPENDENT
from bvs_pymc.support.line_search import backtrack

_PLAUSIBLE, _MOST_DOUBTFUL_COLUMNS = 0.05, 20
_RIDGE = 0.1
"""A weak prior on standardised columns, which keeps a separating one's coefficient finite."""

_MOST_STEPS, _CLOSE_ENOUGH = 25, 0.01


class Expansion(NamedTuple):
    """For one observation in each row: its deviance, and the log density's slope and curvature."""

    deviance: Floats
    score: Floats
    information: Floats


type Likelihood = Callable[[Floats, Any], Expansion]
"""From linear predictors, by (..., row), and the rows that they belong to."""


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The likelihood of a normal response, up to a variance that each fit estimates."""

    y: Floats
    precision: Floats

    def __call__(self, eta: Floats, rows: Any) -> Expansion:
        residual, precision = self.y[rows] - eta, self.precision[rows]
        return Expansion(precision * residual**2, precision * residual, precision)


class Solution(NamedTuple):
    """A fitted model. Its rows' deviances, scores and information allow for `Refit.precision`.

    Attributes
    ----------
    eta : (row,) float
    directions : (row, direction) float
        The model's columns, made orthonormal under the information.
    spread : (row,) float
        The variance of η, over that of the noise.
    rows : Expansion
    deviance, dof, variance : float
        The variance is 1, unless the likelihood is `Gaussian`.
    """

    eta: Floats
    directions: Floats
    spread: Floats
    rows: Expansion
    deviance: float
    dof: float
    variance: float


@dataclass(frozen=True, eq=False)
class Refit:
    """One model of a design's rows.

    Attributes
    ----------
    design : Design
    likelihood : Likelihood
    model : (live term,) bool
    counts : (row,) float
        The frequencies, with 0 for a row that is left out.
    precision : float or (row,) float
        The factor on each row's information that allows for uneven noise or overdispersion.
    curves : tuple of (row,) float
        Further columns.
    """

    design: Design
    likelihood: Likelihood
    model: Flags
    counts: Floats
    precision: Any = 1.0
    curves: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, design: Design, likelihood: Likelihood, inclusion: Floats) -> Self:
        """The model of the likely terms, and of as many plausible ones as the rows can bear."""
        inclusion, counts = inclusion[design.live], frequencies(design)
        model = inclusion >= 0.5
        order = np.argsort(-inclusion, kind="stable")[model.sum() : (inclusion > _PLAUSIBLE).sum()]
        widths = np.diff(design.starts)
        room = min(counts.sum() / 5 - widths[model].sum(), _MOST_DOUBTFUL_COLUMNS)
        model[order[np.cumsum(widths[order]) <= room]] = True
        return cls(design, likelihood, model, counts)

    @property
    def is_gaussian(self) -> bool:
        """Whether the noise has a variance to estimate."""
        return isinstance(self.likelihood, Gaussian)

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are mere rounding error."""
        eta = self.solution.eta[self.counts > 0]
        return self.is_gaussian and bool(self.solution.variance <= 1e-16 * eta.var())

    @cached_property
    def weights(self) -> Floats:
        """The information in each row, with all of its observations."""
        return self.counts * self.solution.rows.information

    @cached_property
    def leverage(self) -> Floats:
        """That of one observation in each row."""
        return self.solution.rows.information * self.solution.spread

    def columns_of(self, model: Flags) -> Ints:
        """The working columns of some live terms."""
        return np.flatnonzero(np.repeat(model, np.diff(self.design.starts)))

    @cached_property
    def solution(self) -> Solution:
        """The fit."""
        ones = np.ones(len(self.counts))
        X = np.vstack([ones, self.design.X.T[self.columns_of(self.model)], *self.curves]).T
        standardise(X[:, 1:], self.counts)
        ridge = 0.0 if self.is_gaussian else _RIDGE

        def reach(start: Floats, step: Floats, share: float) -> tuple[float, Any]:
            rows, deviance = self._expand(eta := X @ (beta := start + share * step))
            return -deviance - ridge * float(beta @ beta), (beta, eta, rows, deviance)

        zeros = np.zeros(X.shape[1])
        height, (beta, eta, rows, deviance) = reach(zeros, zeros, 0.0)
        for _ in range(_MOST_STEPS):
            weighted = X * np.sqrt(self.counts * rows.information)[:, None]
            values, vectors = np.linalg.eigh(weighted.T @ weighted + ridge * np.eye(len(beta)))
            independent = values > DEPENDENT * values[-1]
            root = vectors[:, independent] / np.sqrt(values[independent])
            pull = ((self.counts * rows.score) @ X - ridge * beta) @ root
            along = partial(reach, beta, root @ pull)
            if self.is_gaussian:  # One whole step reaches the least squares fit.
                _, (beta, eta, rows, deviance) = along(1.0)
                break
            if pull @ pull < _CLOSE_ENOUGH or not (step := backtrack(along, height)):
                break
            _, height, (beta, eta, rows, deviance) = step
        directions, dof = X @ root, self.counts.sum() - root.shape[1]
        spread = np.einsum("ij,ij->i", directions, directions)
        variance = deviance / max(dof, 1) if self.is_gaussian else 1.0
        return Solution(eta, directions, spread, rows, deviance, dof, variance)

    def _expand(self, eta: Floats) -> tuple[Expansion, float]:
        rows = self.likelihood(eta, slice(None))
        rows = Expansion(*(part * self.precision for part in rows))
        return rows, float(self.counts @ rows.deviance)


def frequencies(design: Design) -> Floats:
    """The number of observations in each row. The tests pass over any survey weights."""
    return design.per_row.get("frequencies", np.ones(len(design.rows)))


def standardise(X: Floats, weights: Floats) -> Floats:
    """Centre and scale columns in place. One that the weighted rows hold constant becomes 0."""
    share = weights / weights.sum()
    X -= (mean := share @ X)
    sd = np.sqrt(np.einsum("i,ij,ij->j", share, X, X))
    X /= np.where(sd > 1e-12 * np.abs(mean), sd, np.inf)
    return X


def likeliest(design: Design, inclusion: Floats, most_columns: int) -> Flags:
    """The likeliest live terms, up to a number of columns."""
    order = np.argsort(-inclusion[design.live], kind="stable")
    chosen = np.zeros(len(order), dtype=bool)
    chosen[order[np.cumsum(np.diff(design.starts)[order]) <= most_columns]] = True
    return chosen


def live_name(design: Design, term: int | np.integer) -> str:
    """The name of a live term."""
    return design.terms[np.flatnonzero(design.live)[term]]


def known_part(fit: Any) -> Floats:
    """What the offsets and the varying intercepts add to each fitted row's linear predictor."""
    design = fit.model.design
    if design.groups is None:
        return design.offset
    return design.offset + fit.draws("group_effect").mean(axis=0)[design.groups.codes]
