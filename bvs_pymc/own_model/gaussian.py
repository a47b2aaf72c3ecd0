"""A Gaussian stand-in for a density that is known only through its value and its gradient.

Newton's method finds the mode. Where there is none, or the density is far from Gaussian around it,
as with hierarchical scales or separated classes, a short NUTS run gives the centre instead, and the
curvature is averaged over its draws.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection

from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.line_search import backtrack
from bvs_pymc.support.parallel import Tick

type Density = Callable[[Floats], tuple[Any, Floats]]
"""From a point, the log density and its gradient."""

_NEWTON_STEPS = 40
_PROBE = 1e-4
"""The step of a finite difference, in sds."""

_SMALLEST_EIGENVALUE = 1e-10
_TRIAL_POINTS, _LARGEST_MISFIT = 40, 1.0
_PILOT_TUNE, _PILOT_DRAWS, _CURVATURE_POINTS = 300, 200, 20


class Gaussian(NamedTuple):
    """A centre, and a square root of the covariance of its leading entries given the others."""

    centre: Floats
    root: Floats


def find_mode(density: Density, start: Floats, tick: Tick) -> Gaussian | None:
    """The Laplace approximation, or None if Newton's method does not converge."""
    point, root = start, np.eye(len(start))
    for _ in range(_NEWTON_STEPS):
        tick(0.3 / _NEWTON_STEPS)
        curvature = _curvature(density, point, root)
        if not np.isfinite(curvature).all():
            return None
        root = root @ _inverse_root(curvature)
        value, gradient = density(point)
        step = gradient @ root
        # The last curvature was measured along the axes before it, so they must have settled too.
        if step @ step < 1e-4 and np.abs(np.diag(curvature) - 1).max() < 0.5:
            return Gaussian(point + root @ step, root)
        point = _climb(density, point, root @ step, value)
    return None


def fits(density: Density, gaussian: Gaussian, rng: np.random.Generator) -> bool:
    """Whether the log density is nearly the Gaussian's, at points drawn from the Gaussian."""
    scores = rng.standard_normal((_TRIAL_POINTS, len(gaussian.root)))
    misfit = [density(gaussian.centre + gaussian.root @ z)[0] + z @ z / 2 for z in scores]
    return bool(np.isfinite(misfit).all() and np.std(misfit) < _LARGEST_MISFIT)


def run_pilot(
    model: Any,
    density: Any,
    start: Floats,
    mode: Gaussian | None,
    leading: int,
    rng: np.random.Generator,
    tick: Tick,
) -> Gaussian:
    """The mean of a short run, and the average curvature in the leading entries.

    `model` has one flat vector, and `density` is its ``logp_dlogp_function``.
    """
    [variable] = model.value_vars
    point = {variable.name: start if mode is None else mode.centre}
    metric = {} if mode is None else {"scaling": _covariance(mode.root), "is_cov": True}
    options = {"max_treedepth": 7, "early_max_treedepth": 6, "rng": rng, **metric}
    step = pm.NUTS(model=model, logp_dlogp_func=density, initial_point=point, **options)
    draws = np.empty((_PILOT_TUNE + _PILOT_DRAWS, len(start)))
    for index in range(len(draws)):
        tick(0.6 / len(draws))
        if index == _PILOT_TUNE:
            step.stop_tuning()
        point, _ = step.step(point)
        draws[index] = DictToArrayBijection.map(point).data
    draws = draws[_PILOT_TUNE:]
    root = np.diag(np.maximum(draws.std(axis=0), 1e-8)[:leading])
    curvatures = []
    for draw in draws[:: _PILOT_DRAWS // _CURVATURE_POINTS]:
        tick(0.1 / _CURVATURE_POINTS)
        curvatures.append(_curvature(density, draw, root))
    finite = [curvature for curvature in curvatures if np.isfinite(curvature).all()]
    average = np.mean(finite or [np.eye(leading)], axis=0)
    # Along an axis with no curvature, such as a uniform's, the draws' own spread is the guide.
    average[np.diag_indices(leading)] = np.maximum(np.diag(average), 0.5)
    return Gaussian(draws.mean(axis=0), root @ _inverse_root(average))


def _covariance(root: Floats) -> Floats:
    covariance = root @ root.T
    return covariance + 1e-12 * np.diag(np.diag(covariance))


def _curvature(density: Density, point: Floats, axes: Floats) -> Floats:
    """A' C A, for the columns A of `axes` and minus the Hessian C in the leading entries."""
    count = len(axes)
    gradient, curvature = density(point)[1][:count].copy(), np.empty((count, count))
    for index, axis in enumerate(axes.T):
        step, moved = _PROBE, point.copy()
        for _ in range(12):  # the first axes know nothing of the columns' units
            moved[:count] = point[:count] + step * axis
            change = (gradient - density(moved)[1][:count]) @ axes
            if abs(change[index]) * step < 100 * _PROBE**2:
                break
            step /= 30
        curvature[index] = change / step
    return (curvature + curvature.T) / 2


def _inverse_root(curvature: Floats) -> Floats:
    """W with W' C W = I, after any negative curvature is turned around."""
    unit = np.sqrt(np.maximum(np.abs(np.diag(curvature)), 1e-16))
    values, vectors = np.linalg.eigh(curvature / np.outer(unit, unit))
    return vectors / np.sqrt(np.maximum(np.abs(values), _SMALLEST_EIGENVALUE)) / unit[:, None]


def _climb(density: Density, point: Floats, step: Floats, value: float) -> Floats:
    """Along a step, halved until it gains, or doubled while it goes on gaining."""
    floor = np.nextafter(value, np.inf)
    if not (taken := backtrack(lambda share: density(point + share * step), floor)):
        return point
    length, reached, _ = taken
    while (
        1 <= length < 16 and np.inf > (further := density(point + 2 * length * step)[0]) > reached
    ):
        length, reached = 2 * length, further
    return point + length * step
