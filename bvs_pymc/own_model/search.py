"""The search for modes in a user's model, by way of its Gaussian approximation."""

from collections.abc import Sequence

import numpy as np

from bvs_pymc.engines.compound.block import Block
from bvs_pymc.engines.modes.search import Modes, gaussian_search
from bvs_pymc.own_model.approximation import Approximated
from bvs_pymc.priors.space import ModelSpace
from bvs_pymc.support.arrays import Flags
from bvs_pymc.support.parallel import Tick


def joint_space(blocks: Sequence[Block]) -> ModelSpace:
    """The live terms of all the blocks. Of several blocks, it keeps no prior on their sizes."""
    spaces = [block.selection.space for block in blocks]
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


def find_modes(
    blocks: Sequence[Block], found: Approximated, seen: Sequence[Flags], tick: Tick
) -> Modes:
    """The modes, given any models in which chains have ended."""
    space, H, h = joint_space(blocks), found.expansion.precision, found.expansion.shift
    if len(space.free) < 2 or not H.any():
        return Modes.unsearched(space)
    starts = np.r_[0, np.cumsum(np.concatenate([block.selection.widths for block in blocks]))]
    return gaussian_search(H, h, found.slab_precision, starts, space).run(tick, seen)
