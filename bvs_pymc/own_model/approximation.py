"""The Gaussian approximation of a user's likelihood, with every term in."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from bvs_pymc.engines.compound.coordinates import Expansion
from bvs_pymc.own_model.gaussian import Gaussian, find_mode, fits, run_pilot
from bvs_pymc.own_model.graph import ModelGraph
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Tick

_RIDGE = 1e-3
"""The share of its diagonal added to a g-prior's precision, as the columns may be dependent."""


class Approximated(NamedTuple):
    """An `Expansion`, the slab's diagonal precision there, and whether it is nearly exact."""

    expansion: Expansion
    slab_precision: Floats
    gaussian: bool


class _AllIn:
    """The posterior of β and of what bears on the likelihood, under a slab that is held fixed.

    Left free, a slab's own sd would pull the joint mode to 0.
    """

    def __init__(self, graph: ModelGraph) -> None:
        variables = [*graph.slabs, *graph.coupled, *graph.large]
        self.start, self.columns = graph.flat_initial(variables), graph.columns
        fixed = {variable: graph.initial(variable) for variable in graph.apart + graph.discrete}
        for gamma, block in zip(graph.gammas, graph.blocks, strict=True):
            fixed[gamma] = block.live.astype(gamma.dtype)
        point = pt.vector(shape=self.start.shape)
        slab = graph.slab(fixed | graph.split(point, variables))
        self._slab = pytensor.function([point], slab, mode="FAST_COMPILE", on_unused_input="ignore")
        self.precision = pytensor.shared(np.eye(self.columns))
        self.mean = pytensor.shared(np.zeros(self.columns))
        with pm.Model(model=None, check_bounds=graph.model.check_bounds) as self.model:
            point = pm.Flat("point", shape=self.start.shape)
            offset = point[: self.columns] - self.mean
            likelihood = graph.log_likelihood(fixed | graph.split(point, variables))
            pm.Potential("density", likelihood - offset @ (self.precision @ offset) / 2)
        self.density = self.model.logp_dlogp_function(
            ravel_inputs=True, initial_point={"point": self.start}
        )
        self.hold_slab_at(self.start)

    def hold_slab_at(self, point: Floats) -> bool:
        """Take the slab's parameters from a point, and say whether that changed them much."""
        precision, mean = self._slab(point)
        diagonal = precision if precision.ndim == 1 else np.diag(precision)
        if not (np.isfinite(precision).all() and (diagonal > 0).all()):
            raise ValueError("A slab's sd or scale is 0 or not finite. Give it a positive prior.")
        ratio = diagonal / np.diag(self.precision.get_value())
        dense = np.diag(diagonal) if precision.ndim == 1 else precision + _RIDGE * np.diag(diagonal)
        self.precision.set_value(dense)
        self.mean.set_value(np.array(mean))
        return bool(np.abs(np.log(ratio)).max() > 1)


def expand(graph: ModelGraph, tick: Tick) -> Approximated:
    """Find the approximation. It depends on the model alone, and not on any seed."""
    target, rng = _AllIn(graph), np.random.default_rng(0)
    leading = target.columns + len(graph.flat_initial(graph.coupled))
    with np.errstate(all="ignore"):  # the search tries points at which a density overflows
        _check_start(graph, target)
        mode = None if graph.large else _mode(target, tick)
        gaussian = mode is not None and fits(target.density, mode, rng)
        if mode is None or not gaussian:
            mode = run_pilot(target.model, target.density, target.start, mode, leading, rng, tick)
    return Approximated(
        _eliminate(graph, target, mode), np.diag(target.precision.get_value()), gaussian
    )


def _check_start(graph: ModelGraph, target: _AllIn) -> None:
    value, gradient = target.density(target.start)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        terms: dict[str, Any] = graph.model.point_logps()
        wrong = ", ".join(repr(name) for name, term in terms.items() if not np.isfinite(term))
        raise ValueError(
            f"The log density of {wrong or 'the model'}, or its gradient, is not finite at the "
            "initial point. Look for missing or impossible values in the data, or set initval=."
        )


def _mode(target: _AllIn, tick: Tick) -> Gaussian | None:
    """A slab that scales with σ starts from a guess of it, and is then set at the σ found."""
    mode = find_mode(target.density, target.start, tick)
    if mode is not None and target.hold_slab_at(mode.centre):
        return find_mode(target.density, mode.centre, tick)
    return mode


def _eliminate(graph: ModelGraph, target: _AllIn, found: Gaussian) -> Expansion:
    """Integrate the followers out of the joint Gaussian, and take the slab out of what is left."""
    columns, slab = target.columns, target.precision.get_value()
    inverse = np.linalg.inv(found.root)
    of_beta, of_others = inverse[:, :columns], inverse[:, columns:]
    moves = [np.full(graph.initial(v).size, v in graph.followers) for v in graph.coupled]
    moving = np.concatenate([np.empty(0, dtype=bool), *moves])
    unit, of_followers = np.linalg.norm(of_others, axis=0), of_others[:, moving]
    slope = -np.linalg.lstsq(of_followers / unit[moving], of_beta)[0] / unit[moving, None]
    left = of_beta + of_followers @ slope
    precision = _without_negative_part(left.T @ left - slab, np.linalg.norm(left, axis=0))
    beta = found.centre[:columns]
    shift = precision @ beta + slab @ (beta - target.mean.get_value())
    centre = np.r_[found.centre[columns:], graph.flat_initial(graph.apart)]
    sds = np.r_[1 / unit, np.ones(len(centre) - len(unit))]
    others, first = {v.name: (graph.initial(v), 0.0) for v in graph.discrete}, 0
    for variable in graph.coupled + graph.large + graph.apart:
        like = graph.initial(variable)
        part, first = slice(first, first + like.size), first + like.size
        others[variable.name] = centre[part].reshape(like.shape), sds[part].reshape(like.shape)
    followers = {variable.name: graph.initial(variable).shape for variable in graph.followers}
    origin = centre[: len(moving)][moving] - slope @ beta
    spread = np.linalg.inv(np.linalg.qr(of_followers, mode="r"))
    return Expansion(precision, shift, others, followers, origin, slope, spread)


def _without_negative_part(matrix: Floats, unit: Floats) -> Floats:
    """A likelihood such as Student's t may curve the wrong way, which H must not."""
    units = np.outer(unit, unit)
    values, vectors = np.linalg.eigh(matrix / units)
    return (vectors * np.maximum(values, 0)) @ vectors.T * units
