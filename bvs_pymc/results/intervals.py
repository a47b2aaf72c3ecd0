"""Equal-tailed intervals from draws."""

import numpy as np

from bvs_pymc.support.arguments import check_number
from bvs_pymc.support.arrays import Floats


def interval(draws: Floats, ci_prob: float) -> tuple[Floats, Floats]:
    """The lower and upper ends, from draws along the last axis.

    They equal `numpy.quantile`'s, but a vectorised sort is several times quicker than its search.
    """
    check_number("ci_prob", ci_prob, below=1)
    ordered, last = np.sort(draws, axis=-1), draws.shape[-1] - 1

    def quantile(share: float) -> Floats:
        below, part = int(share * last), share * last % 1
        low, high = ordered[..., below], ordered[..., min(below + 1, last)]
        return low + part * (high - low)

    return quantile((1 - ci_prob) / 2), quantile((1 + ci_prob) / 2)
