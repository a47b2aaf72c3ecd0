"""Halving a Newton step that overshoots."""

import math
from collections.abc import Callable
from typing import NamedTuple

_MOST_HALVINGS = 80


class Step[T](NamedTuple):
    """A share of the whole step, the height that it reaches, and whatever was computed there."""

    share: float
    height: float
    found: T


def backtrack[T](reach: Callable[[float], tuple[float, T]], floor: float) -> Step[T] | None:
    """The longest of a step's halves whose height is finite and at least `floor`, if any is.

    `reach` takes a share of the step. It returns the height there, and anything worth keeping.
    """
    for halvings in range(_MOST_HALVINGS):
        height, found = reach(share := 0.5**halvings)
        if floor <= height < math.inf:
            return Step(share, height, found)
    return None
