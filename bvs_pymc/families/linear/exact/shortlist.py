"""The few models that are kept from a stream: the best ones, and a weighted sample of all.

The sample is a priority sample (Duffield, Lund and Thorup 2007): the models with the largest weight
divided by a uniform number. Each then stands for max(its weight, the first priority left out). Both
lists are the largest keys of a fixed set, so neither depends on how the work was divided.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.families.linear.exact.factor import DEAD
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.compiled import inlined, nonallocating


class Shortlist(NamedTuple):
    """A min-heap of models by key. A model's code has bit j set if term j is in."""

    keys: Floats
    scores: Floats
    codes: Ints

    @property
    def floor(self) -> float:
        """The key that a model must beat."""
        return float(self.keys.min())


def empty_shortlist(length: int, floor: float = DEAD / 2) -> Shortlist:
    """A list of blanks, which have the code -1, that takes only keys above the floor."""
    return Shortlist(np.full(length, floor), np.full(length, DEAD), np.full(length, -1))


def combine(first: Shortlist, second: Shortlist) -> Shortlist:
    """The best of two lists, best first. The result is no heap."""
    real = second.codes >= 0
    keys, scores, codes = (np.r_[a, b[real]] for a, b in zip(first, second, strict=True))
    best = np.lexsort((codes, -keys))[: len(first.keys)]
    return Shortlist(keys[best], scores[best], codes[best])


@inlined
def offer(shortlist: Shortlist, keys: Floats, scores: Floats, codes: Ints, suffix: int) -> None:
    """Offer one model from each lane, whose code is the lane's with the given suffix."""
    floor, better = shortlist.keys[0], False
    for lane in range(len(codes)):
        better |= keys[lane] > floor
    if better:
        for lane in range(len(codes)):
            if keys[lane] > shortlist.keys[0]:
                _replace_least(shortlist, keys[lane], scores[lane], codes[lane] | suffix)


@nonallocating
def _replace_least(shortlist: Shortlist, key: float, score: float, code: int) -> None:
    keys, scores, codes = shortlist
    place = 0
    while 2 * place + 1 < len(keys):
        child = 2 * place + 1
        if child + 1 < len(keys) and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        keys[place], scores[place], codes[place] = keys[child], scores[child], codes[child]
        place = child
    keys[place], scores[place], codes[place] = key, score, code
