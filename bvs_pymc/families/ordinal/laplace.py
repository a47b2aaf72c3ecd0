"""The mode of an ordered probit's posterior, and the Gaussian approximations made there."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.design.grouped_rows import GroupedRows
from bvs_pymc.design.groups import group_means
from bvs_pymc.families.ordinal.interval import FAR, log_intervals
from bvs_pymc.families.ordinal.regression import OrdinalRegression
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.line_search import backtrack

_MOST_STEPS = 100
_LOG_SDS = -5.0, 2.0


class Peak(NamedTuple):
    """The mode in one model, given the sd of any varying intercepts.

    Attributes
    ----------
    beta, cutpoints, effects : float arrays
        Without groups there are no effects, and `group_sd` is 0.
    group_sd : float
    curvature : (parameter, parameter) float
        Minus the Hessian by β and the `unconstrained` cutpoints, with the effects integrated out.
    cutpoint_curvature : (cut, cut) float
        Its block for the cutpoints, if the effects are held still instead.
    log_evidence : float
        Laplace's approximation, with the prior of log `group_sd`.
    information, response : (row,) float
        The weights and the response of the regression that has the likelihood's slope and
        curvature in each row's linear predictor.
    """

    beta: Floats
    cutpoints: Floats
    effects: Floats
    group_sd: float
    curvature: Floats
    cutpoint_curvature: Floats
    log_evidence: float
    information: Floats
    response: Floats

    def grouped_rows(self, regression: OrdinalRegression) -> GroupedRows:
        """That regression, on all columns. Its intercept is a common fall of the cutpoints."""
        codes = 0 * regression.codes if regression.groups is None else regression.groups
        excess = self.cutpoints.mean() - regression.cutpoint_mean
        prior = excess, regression.cuts / regression.cutpoint_sd**2
        return GroupedRows.of(regression.X, self.response, self.information, codes, prior)


class _Expansion(NamedTuple):
    """The log density about a point, over θ (β and the cutpoints) and the groups' effects."""

    height: float
    slope: Floats
    curvature: Floats
    effect_slope: Floats
    effect_curvature: Floats
    cross: Floats
    information: Floats
    response: Floats

    @property
    def marginal_curvature(self) -> Floats:
        return self.curvature - self.cross.T / self.effect_curvature @ self.cross

    def newton_step(self) -> Floats:
        """That of θ, and then of the effects."""
        alone = self.effect_slope / self.effect_curvature
        step = np.linalg.solve(self.marginal_curvature, self.slope - alone @ self.cross)
        return np.r_[step, alone - self.cross @ step / self.effect_curvature]


def peak(regression: OrdinalRegression, columns: Ints | None = None) -> Peak:
    """The mode in the model of some columns, by default all, at the likeliest sd of its groups."""
    if columns is not None:
        slab = replace(regression.slab, ridge=regression.slab.ridge[columns])
        regression = replace(regression, X=regression.X[:, columns], slab=slab)
    effects = np.zeros(regression.group_count)
    start = np.r_[np.zeros(regression.X.shape[1]), regression.plain_cutpoints, effects]
    if regression.groups is None:
        return _climb(regression, start, 0.0)
    from scipy.optimize import minimize_scalar  # It is slow to import, and few fits need it.

    found: list[Peak] = []

    def misfit(log_sd: float) -> float:
        point = np.concatenate(found[-1][:3]) if found else start
        found.append(_climb(regression, point, np.exp(log_sd)))
        return -found[-1].log_evidence

    minimize_scalar(misfit, bounds=_LOG_SDS, options={"xatol": 0.1})
    return max(found, key=lambda each: each.log_evidence)


def _climb(regression: OrdinalRegression, point: Floats, group_sd: float) -> Peak:
    """Newton's method, from β, the cutpoints and the effects, end to end."""
    columns = regression.X.shape[1]
    cuts, here = slice(columns, columns + regression.cuts), _expand(regression, point, group_sd)

    def reach(start: Floats, step: Floats, share: float) -> tuple[float, Any]:
        if (np.diff((moved := start + share * step)[cuts]) <= 0).any():
            return -np.inf, None
        return (there := _expand(regression, moved, group_sd)).height, (moved, there)

    for _ in range(_MOST_STEPS):
        step = here.newton_step()
        if step @ np.r_[here.slope, here.effect_slope] < 1e-6:
            break
        if not (taken := backtrack(partial(reach, point, step), here.height)):
            break
        point, here = taken.found
    jacobian = np.eye(cuts.stop)
    jacobian[cuts, cuts] = regression.from_gaps * np.r_[1, np.diff(point[cuts])]
    curvature = jacobian.T @ here.marginal_curvature @ jacobian
    log_det = np.linalg.slogdet(curvature).logabsdet - np.log(regression.slab.ridge).sum()
    if group_sd:
        log_det += np.log(group_sd**2 * here.effect_curvature).sum()
        log_det += group_sd**2 - 2 * np.log(group_sd)
    return Peak(
        point[:columns],
        point[cuts],
        point[cuts.stop :],
        group_sd,
        curvature,
        jacobian[cuts, cuts].T @ here.curvature[cuts, cuts] @ jacobian[cuts, cuts],
        here.height - log_det / 2,
        here.information,
        here.response,
    )


def _expand(regression: OrdinalRegression, point: Floats, group_sd: float) -> _Expansion:
    """With the gaps' Jacobian it is still concave, and its mode is that over their logs."""
    X, codes, cuts, weights = (
        regression.X,
        regression.codes,
        regression.cuts,
        regression.row_weights,
    )
    beta, cutpoints, effects = np.split(point, [X.shape[1], X.shape[1] + cuts])
    edges, picks = np.r_[-FAR, cutpoints, FAR], np.eye(cuts + 2)[:, 1:-1]
    eta = X @ beta + (0 if (groups := regression.groups) is None else effects[groups])
    lower, upper = edges[codes] - eta, edges[codes + 1] - eta
    density, by_lower, by_upper = log_intervals(lower, upper)
    to_lower, to_upper = np.c_[-X, picks[codes]], np.c_[-X, picks[codes + 1]]
    scores = by_lower[:, None] * to_lower + by_upper[:, None] * to_upper
    at_lower, at_upper, by_eta = lower * by_lower, upper * by_upper, -(by_lower + by_upper)
    curvature = (scores.T * weights) @ scores + (to_lower.T * (weights * at_lower)) @ to_lower
    curvature += (to_upper.T * (weights * at_upper)) @ to_upper
    bend = np.maximum(by_eta**2 + at_lower + at_upper, 1e-10)

    precision = np.r_[regression.slab.ridge, np.full(cuts, regression.cutpoint_sd**-2.0)]
    away, gaps = np.r_[beta, cutpoints - regression.cutpoint_mean], np.diff(cutpoints)
    to_log_gaps = np.diff(np.eye(len(away))[len(beta) :], axis=0) / gaps[:, None]
    height = weights @ density + np.log(gaps).sum() - precision @ away**2 / 2
    effect_slope, effect_curvature, cross = effects, effects, scores[:0]
    if groups is not None:
        height -= effects @ effects / (2 * group_sd**2)
        effect_slope = np.bincount(groups, weights * by_eta) - effects / group_sd**2
        effect_curvature = np.bincount(groups, weights * bend) + group_sd**-2
        shared = scores.T * by_eta - to_lower.T * at_lower - to_upper.T * at_upper
        cross = group_means(shared.T, weights, groups) * np.bincount(groups, weights)[:, None]
    return _Expansion(
        height,
        weights @ scores + to_log_gaps.sum(axis=0) - precision * away,
        curvature + to_log_gaps.T @ to_log_gaps + np.diag(precision),
        effect_slope,
        effect_curvature,
        cross,
        weights * bend,
        eta + by_eta / bend,
    )
