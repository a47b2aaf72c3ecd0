"""Where the chains of a user's model start, and which terms they should flip together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bvs_pymc.arrays import Flags
from bvs_pymc.compound.sampling import Declaration
from bvs_pymc.modes.approximation import Approximation, Gram
from bvs_pymc.modes.search import Modes, ModeSearch
from bvs_pymc.own_model.approximation import Expansion
from bvs_pymc.own_model.block import Block
from bvs_pymc.priors.resolved import GaussianSlab
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.work import Tick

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


def find_modes(blocks: Sequence[Block], expansion: Expansion, tick: Tick) -> Modes:
    """The modes under the Gaussian approximation, which is a regression with known noise."""
    space, unit = joint_space(blocks), np.sqrt(np.diag(expansion.precision))
    if len(space.free) < 2 or not unit.any():
        return Modes.unsearched(space)
    unit = np.maximum(unit, 1e-6 * np.sqrt(expansion.slab_precision))
    values, vectors = np.linalg.eigh(expansion.precision / np.outer(unit, unit))
    roots = np.sqrt(np.maximum(values, 1e-9))
    X, y = np.asfortranarray((vectors * roots).T * unit), expansion.shift / unit @ vectors / roots
    widths = np.concatenate([b.terms.widths[b.terms.candidates.live] for b in blocks])
    starts = np.r_[0, np.cumsum(widths)]
    slab = GaussianSlab(0.0, expansion.slab_precision.copy(), np.zeros(len(unit)), True)
    y[values < 1e-8] = 0.0
    # One more row stands for the residuals of many, which tell the search that the noise is 1.
    rows = 10 * len(X)
    gram, y = Gram(np.r_[X, np.zeros_like(X[:1])]), np.r_[y, np.sqrt(rows - len(X))]
    approximation = Approximation(gram, y, lambda residual, _: -residual / 2, slab)
    return ModeSearch(gram, y, rows, starts, space, lambda _: approximation).run(tick)


def needs_trades(block: Block) -> bool:
    """Whether a term may be unable to enter until another leaves."""
    space = block.terms.candidates.space
    return (block.checks_rank and block.terms.dependent) or space.largest < len(space.free)


def dispersed_starts(
    blocks: Sequence[Block],
    declaration: Declaration,
    modes: Modes,
    count: int,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Points of the private model that differ in their terms, and that all have some density."""
    ends = np.cumsum([len(block.terms.candidates.space.forced) for block in blocks])[:-1]
    return [_start(blocks, np.split(m, ends), declaration, rng) for m in modes.starts(count, rng)]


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
