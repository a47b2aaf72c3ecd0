"""Slice sampling of one number (Neal 2003), for conditionals that have no standard form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bvs_pymc.support.compiled import macro


@macro
def slice_step(
    log_density: Callable[[float, Any], float],
    given: Any,
    current: float,
    width: float,
    rng: np.random.Generator,
) -> float:
    """Update `current` under ``log_density(x, given)``.

    The interval only shrinks, by about half at each try, so a generous width costs little.
    """
    level = log_density(current, given) - rng.standard_exponential()
    low = current - width * rng.random()
    high = low + width
    result = current
    for _ in range(200):  # by then the interval is one point, as it is if the density is NaN
        proposal = low + (high - low) * rng.random()
        if log_density(proposal, given) >= level:
            result = proposal
            break
        if proposal < current:
            low = proposal
        else:
            high = proposal
    return result
