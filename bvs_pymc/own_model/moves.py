"""Where the chains of a user's model start, and which terms they should flip together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bvs_pymc.arrays import Flags, Ints
from bvs_pymc.compound.sampling import Declaration
from bvs_pymc.design.neighbours import neighbours
from bvs_pymc.gibbs.linear import prepare
from bvs_pymc.own_model.approximation import Expansion
from bvs_pymc.own_model.block import Block
from bvs_pymc.priors.resolved import GaussianSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.regression import Regression
from bvs_pymc.work import ignore_progress

_CORRELATED, _ALIKE = 0.5, 0.95
_KNOWN_NOISE = 1e7
"""A noise prior worth this many rows holds σ at 1."""

_ATTEMPTS = 50


def joint_space(blocks: Sequence[Block]) -> ModelSpace:
    """The live terms of all the blocks. Of several blocks, it keeps no prior on their sizes."""
    spaces = [block.terms.candidates.space for block in blocks]
    if len(spaces) == 1:
        return spaces[0]
    forced = np.concatenate([space.forced for space in spaces])
    firsts = np.cumsum([0, *(len(space.forced) for space in spaces[:-1])])
    return ModelSpace(
        forced,
        np.concatenate([space.log_odds for space in spaces]),
        np.zeros((~forced).sum() + 1),
        np.concatenate([space.rules + first for space, first in zip(spaces, firsts, strict=True)]),
    )


def sets_to_flip_together(blocks: Sequence[Block], expansion: Expansion) -> list[Ints]:
    """Near-duplicates, and the differences between distant modes, as indices of live terms.

    The Gaussian approximation is a regression with known noise, so the gibbs route's scout applies.
    """
    space, unit = joint_space(blocks), np.sqrt(np.diag(expansion.precision))
    if len(space.free) < 2 or not unit.any():
        return []
    unit = np.maximum(unit, 1e-6 * np.sqrt(expansion.slab_precision))
    values, vectors = np.linalg.eigh(expansion.precision / np.outer(unit, unit))
    roots = np.sqrt(np.maximum(values, 1e-9))
    X, y = np.asfortranarray((vectors * roots).T * unit), expansion.shift / unit @ vectors / roots
    widths = np.concatenate([b.terms.widths[b.terms.candidates.live] for b in blocks])
    starts = np.r_[0, np.cumsum(widths)]
    slab = GaussianSlab(0.0, expansion.slab_precision.copy(), np.zeros(len(unit)), True)
    y[values < 1e-8] = 0.0
    stand_in = Regression(X, y, len(X) + 2, starts, space, slab, _KNOWN_NOISE, _KNOWN_NOISE, 0.0)

    def pairs(least: float = _CORRELATED) -> Ints:
        found = neighbours(X, starts, least)
        return found[~space.forced[found].any(axis=1)]

    jumps = prepare(stand_in, pairs, ignore_progress).jumps
    return [*pairs(_ALIKE), *np.split(jumps.terms, jumps.starts[1:])[:-1]]


def needs_trades(block: Block) -> bool:
    """Whether a term may be unable to enter until another leaves."""
    space = block.terms.candidates.space
    return (block.checks_rank and block.terms.dependent) or space.largest < len(space.free)


def dispersed_starts(
    blocks: Sequence[Block],
    declaration: Declaration,
    count: int,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Points of the private model that differ in their terms, and that all have some density."""
    models = [block.terms.candidates.space.dispersed(count, rng) for block in blocks]
    return [_start(blocks, chain, declaration, rng) for chain in zip(*models, strict=True)]


def _start(
    blocks: Sequence[Block],
    models: Sequence[Flags],
    declaration: Declaration,
    rng: np.random.Generator,
) -> dict[str, Any]:
    spaces = [block.terms.candidates.space for block in blocks]
    live = np.concatenate([block.terms.candidates.live for block in blocks])
    for attempt in range(_ATTEMPTS):
        point = {**declaration.initial_point, "gamma": np.zeros(len(live), dtype=np.int64)}
        point["gamma"][live] = np.concatenate(models)
        if "v" in point:
            point["v"] = rng.uniform(-1, 1, len(point["v"])) * 0.7**attempt
        if np.isfinite(declaration.logp(point)):
            return point
        # Dependent columns call for fewer terms, and a likelihood with a boundary for more.
        share = (rng.random() ** 3, 1 - rng.random() ** 3)[attempt % 2]
        models = [space.repair(rng.random(len(space.forced)) < share, rng) for space in spaces]
    raise ValueError(
        f"None of {_ATTEMPTS} starting points had a finite log density. Check that the model "
        "allows coefficients of 0."
    )
