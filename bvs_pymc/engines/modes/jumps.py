"""Sets of terms to flip together, between peaks that have a valley between them.

They are fixed before sampling, so a poor choice costs mixing and never correctness.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from bvs_pymc.engines.modes.climbing import Peak
from bvs_pymc.support.arrays import Flags, Ints

MOST_PEAKS = 8

_VALLEY = 5.0
"""Single flips soon cross a valley that is shallower than this."""

_MOST_JUMPS = 32


class Jumps(NamedTuple):
    """Set i is terms[starts[i]:starts[i + 1]].

    The first `lasting` join modes of like weight. The others lead out of poor modes, and are tried
    only during warm-up. After it, a pass tries a jump with the given `chance`.
    """

    starts: Ints
    terms: Ints
    lasting: int
    chance: float

    @property
    def sets(self) -> list[Ints]:
        """The sets, as a list."""
        return np.split(self.terms, self.starts[1:])[:-1]


NO_JUMPS = Jumps(np.zeros(1, np.int64), np.zeros(0, np.int64), 0, 0.0)


def jumps_between(high: list[Peak], low: list[Peak], swappable: Flags) -> Jumps:
    """Jumps among the high peaks, and from each low one to the first."""
    links = [(*pair, True) for pair in combinations(high, 2)]
    sets: dict[tuple[int, ...], bool] = {}
    deepest = 0.0
    for upper, lower, lasting in [*links, *((high[0], peak, False) for peak in low)]:
        differ = upper.model != lower.model
        is_swap = differ.sum() == 2 and upper.model[differ].sum() == 1 and swappable[differ].all()
        # Single flips must take about half of the steps before the other peak pulls them over.
        valley = max(
            -np.sort(peak.gains[differ])[::-1][: (differ.sum() + 1) // 2].sum()
            for peak in (lower, upper)[: 1 + lasting]
        )
        if valley > _VALLEY and not is_swap:
            sets.setdefault(tuple(np.flatnonzero(differ)), lasting)
            deepest = max(deepest, valley if lasting else 0.0)
    chosen = list(sets)[:_MOST_JUMPS]
    return Jumps(
        np.cumsum([0, *map(len, chosen)]),
        np.array([term for terms in chosen for term in terms], dtype=np.int64),
        sum(sets[terms] for terms in chosen),
        1.0 if deepest > 2 * _VALLEY else 0.2,  # a jump costs as much as the rest of a pass
    )
