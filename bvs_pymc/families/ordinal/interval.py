"""The probability that a standard normal lies in an interval, in log space.

Each tail is Q(x) = φ(x) R(x), for the Mills ratio R. The density at the interval's point nearest to
0 is taken out as a logarithm, so nothing underflows however far out the interval lies. There is no
branch and no call, so loops over rows vectorise.
"""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.compiled import exp, inlined, kernel, log, nonallocating, total

FAR = 1e100
"""The end of an open interval. Unlike infinity, it can be multiplied by a density of 0."""

_ROOT_TWO_PI = float(np.sqrt(2 * np.pi))
_LOG_ROOT_TWO_PI = float(np.log(_ROOT_TWO_PI))
_NARROW = 1e-5
_TINY = 1e-300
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
    tenth = square * (square**2) ** 2  # Of the powers, only a square compiles to no loop.
    return (_ten_terms(t, square, 0) + tenth * _ten_terms(t, square, 10)) * inverse


@inlined
def _ten_terms(t: float, square: float, first: int) -> float:
    """Ten terms of the polynomial, in pairs, which the processor can work on side by side."""
    value = _POWERS[first + 8] + t * _POWERS[first + 9]
    value = _POWERS[first + 6] + t * _POWERS[first + 7] + square * value
    value = _POWERS[first + 4] + t * _POWERS[first + 5] + square * value
    value = _POWERS[first + 2] + t * _POWERS[first + 3] + square * value
    return _POWERS[first] + t * _POWERS[first + 1] + square * value


@inlined
def _fold(lower: float, upper: float) -> tuple[bool, float, float]:
    """Mirror an interval that lies mostly below 0. Returns whether it was, and the new ends."""
    mirrored = lower + upper < 0
    near, far = (-upper, -lower) if mirrored else (lower, upper)
    return mirrored, max(near, -FAR), min(far, FAR)


@inlined
def _end(x: float, nearest: float) -> tuple[float, float]:
    """The density at x and the lesser tail beyond it, both over the density at `nearest`."""
    height = exp((nearest - x) * (nearest + x) / 2)
    return height, height * _mills(abs(x))


@inlined
def log_interval(lower: float, upper: float) -> tuple[float, float, float]:
    """log P(lower < Z ≤ upper), and its derivatives by `lower` and by `upper`."""
    mirrored, near, far = _fold(lower, upper)
    nearest = max(near, 0.0)
    (near_height, near_tail), (far_height, far_tail) = _end(near, nearest), _end(far, nearest)
    mass = (near_tail if near > 0 else _ROOT_TWO_PI - near_tail) - far_tail
    if (far - near) * (1 + far) < _NARROW:  # the tails cancel, and a trapezium is exact enough
        mass = (far - near) * (near_height + far_height) / 2
    value = log(mass) - _LOG_ROOT_TWO_PI - nearest * nearest / 2 if lower < upper else -np.inf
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


@nonallocating
def _fill(lower: Floats, upper: Floats, value: Floats, by_lower: Floats, by_upper: Floats) -> None:
    for row in range(len(lower)):
        value[row], by_lower[row], by_upper[row] = log_interval(lower[row], upper[row])


@nonallocating
def total_log_interval(lower: Floats, upper: Floats, scratch: Floats) -> float:
    """The sum of the intervals' log probabilities."""
    for row in range(len(lower)):
        scratch[row] = log_interval(lower[row], upper[row])[0]
    return total(scratch)


@nonallocating
def truncate(lower: Floats, upper: Floats, values: Floats) -> None:
    """Turn uniform numbers, in place, into standard normal draws from within the intervals."""
    # Short loops let the processor overlap more rows than one long one would.
    for row in range(len(values)):
        values[row] = _signed_log_tail(lower[row], upper[row], values[row])
    for row in range(len(values)):
        values[row] = np.copysign(_tail_quantile(-abs(values[row])), values[row])
    for row in range(len(values)):
        values[row] = min(max(values[row], lower[row]), upper[row])


@inlined
def _signed_log_tail(lower: float, upper: float, uniform: float) -> float:
    """-log Q(|x|), with the sign of x, for the x that splits an interval in the given share."""
    mirrored, near, far = _fold(lower, upper)
    nearest = max(near, 0.0)
    near_tail, far_tail = _end(near, nearest)[1], _end(far, nearest)[1]
    mass = (near_tail if near > 0 else _ROOT_TWO_PI - near_tail) - far_tail
    above, below = far_tail + uniform * mass, near_tail + (1 - uniform) * mass
    negative = (near <= 0) & (below < above)
    depth = nearest * nearest / 2 + _LOG_ROOT_TWO_PI - log(below if negative else above)
    return -depth if negative != mirrored else depth


@inlined
def _tail_quantile(log_tail: float) -> float:
    """The x ≥ 0 with log Q(x) as given: Hastings's rational guess, and one step of Halley's."""
    root = np.sqrt(-2 * log_tail)
    x = max(root - (2.30753 + 0.27061 * root) / (1 + root * (0.99229 + 0.04481 * root)), 0.0)
    mills = _mills(x)
    excess = log(mills) - x * x / 2 - _LOG_ROOT_TWO_PI - log_tail
    return x + excess * mills / (1 + excess * (1 - x * mills) / 2)


@kernel
def level_probabilities(eta: Floats, cutpoints: Floats) -> Floats:
    """(row, level, draw) probabilities, from (row, draw) predictors and (cut, draw) cutpoints."""
    rows, draws = eta.shape
    result, tail = np.empty((rows, len(cutpoints) + 1, draws)), np.empty(draws)
    open_end = np.full(draws, FAR)
    for row in range(rows):
        tail[:] = 0.0
        for cut in range(len(cutpoints)):
            _next_level(eta[row], cutpoints[cut], tail, result[row, cut])
        _next_level(eta[row], open_end, tail, result[row, -1])
    return result


@nonallocating
def _next_level(eta: Floats, cutpoint: Floats, tail: Floats, probability: Floats) -> None:
    """`tail` carries the last cutpoint's lesser tail, with a minus sign if it is the upper one."""
    for draw in range(len(eta)):
        end = cutpoint[draw] - eta[draw]
        lesser = _end(end, 0.0)[1] * (1 / _ROOT_TWO_PI) + _TINY
        signed = -lesser if end > 0 else lesser
        crosses = (end > 0) & (tail[draw] >= 0)
        probability[draw] = max(signed - tail[draw] + (1.0 if crosses else 0.0), 0.0)
        tail[draw] = signed
