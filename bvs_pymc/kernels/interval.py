"""The probability that a standard normal lies in an interval, in log space.

Each tail is Q(x) = φ(x) R(x), for the Mills ratio R. The density at the interval's point nearest to
0 is taken out as a logarithm, so nothing underflows however far out the interval lies. There is no
branch and no call, so loops over rows vectorise.
"""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from bvs_pymc.arrays import Floats
from bvs_pymc.compiled import exp, inlined, kernel, lean, log

FAR = 1e100
"""The end of an open interval. Unlike infinity, it can be multiplied by a density of 0."""

_ROOT_TWO_PI = float(np.sqrt(2 * np.pi))
_NARROW = 1e-5
_PIVOT = 4.0


def _stretched_mills(t: Floats) -> Floats:
    """(x + pivot) R(x) at t = (x - pivot)/(x + pivot). It is smooth on all of -1 ≤ t ≤ 1."""
    x = _PIVOT * (1 + t) / (1 - t)
    return (x + _PIVOT) * erfcx(x / np.sqrt(2)) * _ROOT_TWO_PI / 2


_POWERS = Chebyshev.interpolate(_stretched_mills, 19).convert(kind=Polynomial).coef


@inlined
def _mills(x: float) -> float:
    """R(x) for x ≥ 0, to 13 digits."""
    inverse = 1 / (x + _PIVOT)
    t = (x - _PIVOT) * inverse
    square = t * t
    return (_ten_terms(t, square, 0) + square**5 * _ten_terms(t, square, 10)) * inverse


@inlined
def _ten_terms(t: float, square: float, first: int) -> float:
    """Ten terms of the polynomial, in pairs, which the processor can work on side by side."""
    value = _POWERS[first + 8] + t * _POWERS[first + 9]
    value = _POWERS[first + 6] + t * _POWERS[first + 7] + square * value
    value = _POWERS[first + 4] + t * _POWERS[first + 5] + square * value
    value = _POWERS[first + 2] + t * _POWERS[first + 3] + square * value
    return _POWERS[first] + t * _POWERS[first + 1] + square * value


@inlined
def log_interval(lower: float, upper: float) -> tuple[float, float, float]:
    """log P(lower < Z ≤ upper), and its derivatives by `lower` and by `upper`."""
    mirrored = lower + upper < 0
    near = max(-upper if mirrored else lower, -FAR)
    far = min(-lower if mirrored else upper, FAR)
    nearest = max(near, 0.0)
    near_height = exp((nearest - near) * (nearest + near) / 2)
    far_height = exp((nearest - far) * (nearest + far) / 2)
    tail = near_height * _mills(abs(near))
    mass = (tail if near > 0 else _ROOT_TWO_PI - tail) - far_height * _mills(far)
    if (far - near) * (1 + far) < _NARROW:  # the tails cancel, and a trapezium is exact enough
        mass = (far - near) * (near_height + far_height) / 2
    value = log(mass / _ROOT_TWO_PI) - nearest * nearest / 2 if lower < upper else -np.inf
    inverse = 1 / mass
    return (
        value,
        -inverse * (far_height if mirrored else near_height),
        inverse * (near_height if mirrored else far_height),
    )


@kernel
def log_intervals(lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
    """`log_interval` for vectors."""
    value, by_lower, by_upper = np.empty(len(lower)), np.empty(len(lower)), np.empty(len(lower))
    _fill(np.ascontiguousarray(lower), np.ascontiguousarray(upper), value, by_lower, by_upper)
    return value, by_lower, by_upper


@lean
def _fill(lower: Floats, upper: Floats, value: Floats, by_lower: Floats, by_upper: Floats) -> None:
    for row in range(len(lower)):
        value[row], by_lower[row], by_upper[row] = log_interval(lower[row], upper[row])
