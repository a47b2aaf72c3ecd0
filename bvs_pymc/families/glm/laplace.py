"""The mode of one model, and the Gaussian regression that approximates the likelihood there.

That regression is the one of iteratively reweighted least squares, with the level and any varying
intercepts integrated out. It guides the search and both samplers, which correct for its error.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bvs_pymc.families.glm.regression import DISPERSION, SPREAD, WIDTH, GLMRegression
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.line_search import backtrack

_MOST_STEPS = 200
_FARTHEST_RESPONSE = 1e6
"""A working response lies at most this far from η, so that sums of squares keep their digits."""

_SCALE_REACH, _LEAST_LOG_DISPERSION, _MOST_LOG_DISPERSION = 3.0, -12.0, 12.0
_LOG_SPREADS = np.linspace(-9, 3, 121)


class WorkingRegression:
    """The weighted regression of the working response, about a linear predictor.

    Without varying intercepts all rows are one group, whose effect has an sd of 0.

    Attributes
    ----------
    slope, weights, response : (row,) float
    information : (group,) float
        The sum of each group's weights.
    shrinkage : (group,) float
        The share of a group's mean residual that its effect takes up.
    between : (group,) float
        The precision of that mean about the level.
    """

    def __init__(self, regression: GLMRegression, eta: Floats, scales: Floats) -> None:
        likelihood, noise = regression.likelihood, np.exp(regression.log_noise(scales))
        rows = regression.y, eta + regression.offset, regression.trials
        given = regression.dispersions(scales)
        self.slope = regression.weights * likelihood.derivatives(*rows, **given)[0]
        weights = regression.weights * likelihood.working_weights(*rows, **given)
        least = np.maximum(np.abs(self.slope) / _FARTHEST_RESPONSE, 1e-100)
        self.weights = np.maximum(weights, least)
        self.response, self._groups = eta + self.slope / self.weights, regression.groups
        self.effect_sd = noise * np.exp(scales[SPREAD]) * (self._groups is not None)
        self.level_precision = regression.level_precision / noise**2
        self.information = self._sums(np.ones(len(eta)))
        self.between = self.information / (1 + self.information * self.effect_sd**2)
        self.shrinkage = self.between * self.effect_sd**2

    def _sums(self, values: Floats) -> Floats:
        if self._groups is None:
            return (self.weights @ values)[None]
        from scipy.sparse import csr_array

        return csr_array((self.weights, (self._groups, np.arange(len(values))))) @ values

    def means(self, values: Floats) -> tuple[Floats, Any]:
        """Of (row, ...) values, each group's mean less the level that they imply, and that."""
        means = (self._sums(values).T / self.information).T
        level = self.between @ means / (self.between.sum() + self.level_precision)
        return means - level, level

    def whitened(self, values: Floats) -> Floats:
        """Rows whose inner products are those of some values, with the intercepts integrated out.

        They are the departures within groups, then the groups' means, and last the level's prior.
        """
        (departures, level), count = self.means(values), len(values)
        rows = np.empty((count + len(departures) + 1, *values.shape[1:]), order="F")
        own = (departures + level)[0 if self._groups is None else self._groups]
        np.subtract(values, own, out=rows[:count])
        rows[count:-1], rows[-1] = departures, level
        rows.T[...] *= np.sqrt(np.r_[self.weights, self.between, self.level_precision])
        return rows

    def intercepts(self, residual: Floats) -> Floats:
        """The level and the effects that best fit what the predictors leave of the response."""
        departures, level = self.means(residual)
        return np.r_[level, () if self._groups is None else self.shrinkage * departures]


@dataclass(eq=False)
class Mode:
    """A point in one model, which `find_mode` moves to the posterior's mode.

    Attributes
    ----------
    regression : GLMRegression
    columns : (member,) int
    beta : (member,) float
    intercepts : (1 + group,) float
    scales : (scale,) float
    """

    regression: GLMRegression
    columns: Ints
    beta: Floats
    intercepts: Floats
    scales: Floats

    @cached_property
    def predictors(self) -> Floats:
        """The model's own."""
        return self.regression.predictors[:, self.columns]

    @cached_property
    def omega(self) -> Floats:
        """The slab's precision before its scale, or next to none for a score."""
        weight = 1e-12 if self.regression.slab.score else 1.0
        return weight * self.regression.slab_precision(self.columns)

    @property
    def slab_weight(self) -> float:
        """The factor on `omega` at these scales."""
        return float(np.exp(-2 * self.regression.log_slab_scale(self.scales)))

    @property
    def eta(self) -> Floats:
        """The linear predictor, without the offset."""
        return self.predictors @ self.beta + by_row(self.regression, self.intercepts)

    def working(self) -> WorkingRegression:
        """The approximation here."""
        return WorkingRegression(self.regression, self.eta, self.scales)

    def height(self, eta: Floats, scales: Floats) -> float:
        """The log density of the data and the scales, with the exponents of the other priors."""
        regression, level, effects = self.regression, self.intercepts[0], self.intercepts[1:]
        away = self.beta - regression.slab.mean[self.columns]
        misfit = regression.level_precision * level**2
        misfit += effects @ effects * np.exp(-2 * scales[SPREAD])
        misfit *= np.exp(-2 * regression.log_noise(scales))
        misfit += away @ self.omega @ away * np.exp(-2 * regression.log_slab_scale(scales))
        fit = regression.log_likelihood(eta, scales) + regression.log_scale_prior(scales)
        return float(fit - misfit / 2)

    def precision(self, working: WorkingRegression) -> Floats:
        """That of β in the posterior."""
        rows = working.whitened(self.predictors)
        return rows.T @ rows + self.slab_weight * self.omega

    def log_evidence(self, working: WorkingRegression) -> float:
        """By Laplace's approximation, up to a constant; or the score that takes its place."""
        regression, height = self.regression, self.height(self.eta, self.scales)
        if regression.slab.score:
            return height - len(self.columns) * np.log(regression.size) / 2
        volume = np.linalg.slogdet(self.slab_weight * self.omega).logabsdet
        volume -= np.linalg.slogdet(self.precision(working)).logabsdet
        volume += np.log(working.between / working.information).sum()
        volume -= np.log(working.between.sum() + working.level_precision)
        volume += np.log(working.level_precision or 1.0)
        return height + volume / 2


def by_row(regression: GLMRegression, intercepts: Floats) -> Any:
    """Each row's intercept, from the level and the effects."""
    groups = regression.groups
    return intercepts[0] + (0.0 if groups is None else intercepts[1:][groups])


def find_mode(regression: GLMRegression, columns: Ints, tolerance: float = 0.01) -> Mode:
    """By Newton steps in the linear parameters, in turn with searches along each scale.

    It stops when a round gains less than `tolerance` in log density and the scales have settled.
    """
    mode = Mode(regression, columns, np.zeros(len(columns)), *_start(regression))
    with np.errstate(all="ignore"):  # A step that overflows is halved like any other that falls.
        for _ in range(_MOST_STEPS):
            working, before = mode.working(), mode.scales.copy()
            gain = _newton_step(mode, working)
            # Far from the mode, the working regression says nothing of the slab or the groups.
            gain += _fit_dispersions(mode, tolerance)
            if gain < 10:
                _fit_prior_scales(mode, working)
            if gain < tolerance and np.abs(mode.scales - before)[WIDTH:].max() < 0.15:
                break
    return mode


def _start(regression: GLMRegression) -> tuple[Floats, Floats]:
    """Intercepts and scales near those of the empty model."""
    y, weights, offset = regression.y, regression.weights, regression.offset
    link = regression.likelihood.link
    scales = np.zeros(4)
    scales[WIDTH] = np.log(regression.size) / 2 * bool(regression.slab.mixture)
    if link == "identity":
        level: Any = np.median(y)
        scales[DISPERSION] = np.log(np.average(np.abs(y - level), weights=weights))
    elif link == "log":
        level = np.log(weights @ y / (weights @ np.exp(offset - offset.max()))) - offset.max()
    else:
        level = np.log(weights @ y / (weights @ (regression.trials - y))) - offset.mean()
    return np.r_[level, np.zeros(regression.group_count)], scales


def _newton_step(mode: Mode, working: WorkingRegression) -> float:
    """Step toward the working regression's fit, as far as the density rises. Returns the gain."""
    rows, prior = working.whitened(mode.predictors), mode.slab_weight * mode.omega
    pull = working.whitened(working.response) @ rows
    pull += prior @ mode.regression.slab.mean[mode.columns]
    precision = rows.T @ rows + prior
    precision.flat[:: len(pull) + 1] *= 1 + 1e-13  # The columns may be dependent.
    beta = np.linalg.solve(precision, pull)
    intercepts = working.intercepts(working.response - mode.predictors @ beta)
    start, before = (mode.beta, mode.intercepts), mode.height(mode.eta, mode.scales)

    def move(share: float) -> tuple[float, None]:
        mode.beta = start[0] + share * (beta - start[0])
        mode.intercepts = start[1] + share * (intercepts - start[1])
        return mode.height(mode.eta, mode.scales), None

    if step := backtrack(move, before - 1e-13 * abs(before)):
        return step.height - before
    mode.beta, mode.intercepts = start
    return 0.0


def _fit_dispersions(mode: Mode, tolerance: float) -> float:
    """Move each dispersion to its best value nearby. Returns the gain."""
    if not (count := len(mode.regression.likelihood.dispersions)):
        return 0.0
    from scipy.optimize import minimize_scalar

    eta, gain = mode.eta, 0.0
    for index in range(count):

        def depth(value: float, index: int = index) -> float:
            return -mode.height(eta, np.where(np.arange(4) == index, value, mode.scales))

        now = mode.scales[index]
        low, high = now - _SCALE_REACH, now + _SCALE_REACH
        if not (index == DISPERSION and mode.regression.has_noise):
            low, high = max(low, _LEAST_LOG_DISPERSION), min(high, _MOST_LOG_DISPERSION)
        accuracy = np.sqrt(tolerance / mode.regression.size)
        best = minimize_scalar(depth, bounds=(low, high), options={"xatol": accuracy})
        if (rise := depth(now) - best.fun) > 0:
            mode.scales[index], gain = best.x, gain + rise
    return gain


def _fit_prior_scales(mode: Mode, working: WorkingRegression) -> None:
    """Move g and τ to their modes with the coefficients and the effects integrated out.

    Their modes given those would be at 0.
    """
    regression, noise = mode.regression, np.exp(mode.regression.log_noise(mode.scales))
    if prior := regression.slab.mixture:
        log_g = np.linspace(0, np.log(1e4 * regression.size), 100)
        unshrunk = mode.beta * (1 + np.exp(-2 * mode.scales[WIDTH])) / noise
        misfit = unshrunk @ mode.omega @ unshrunk / (1 + np.exp(log_g))
        misfit += len(unshrunk) * np.logaddexp(0, log_g)
        mode.scales[WIDTH] = log_g[np.argmax(prior.log_density(log_g) - misfit / 2)] / 2
    if regression.group_count:
        departures = working.means(working.response - mode.predictors @ mode.beta)[0]
        variance = (noise * np.exp(_LOG_SPREADS[:, None])) ** 2 + 1 / working.information
        misfit = (np.log(variance) + departures**2 / variance).sum(axis=1)
        density = _LOG_SPREADS - (np.exp(2 * _LOG_SPREADS) + misfit) / 2
        mode.scales[SPREAD] = _LOG_SPREADS[density.argmax()]
