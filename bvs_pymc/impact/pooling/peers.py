"""Putting a response and its controls on one scale, on which their mean has a meaning."""

from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.dependence import DEPENDENT

_CLEAR_SCORE = 2.5
_NEARLY, _FEWEST_STEPS = 0.01, 12
"""A series is a copy if the others leave only this share of what they leave of a usual one."""

_STRANGE = 4.0
_CLEAR_GAIN = 0.5
"""Matching sds fits a number to each series, and so must lower the log variances by this much."""

_SHRINKAGE, _LEAST_SPREAD = 1.0, 1e-6


class Peers(NamedTuple):
    """Control series, in the response's units and about their means.

    Attributes
    ----------
    values : (row, control) float
    factors : (control,) float
        What each control was multiplied by.
    spreads : (control,) float
        Roughly how far each strays from the others in one step.
    """

    values: Floats
    factors: Floats
    spreads: Floats

    @property
    def weights(self) -> Floats:
        """Each control's share in their mean, in which a noisy one counts for less."""
        return self.spreads**-2 / np.sum(self.spreads**-2)

    @property
    def move_together(self) -> bool:
        """Whether the controls' changes are correlated, beyond what chance allows."""
        return any(self._score(lag) > _CLEAR_SCORE for lag in (1, 4) if len(self.values) > 3 * lag)

    @property
    def strangers(self) -> Flags:
        """The controls of another kind, such as a price or a time trend among regions' sales.

        Their steps hardly follow the rest, and their gaps to the rest last far longer than usual.
        """
        centre = np.median(self.values, axis=1, keepdims=True)
        gaps, floor = self.values - centre, _LEAST_SPREAD * self.values.var(axis=0)
        lasting = gaps.var(axis=0) / (np.diff(gaps, axis=0).var(axis=0) + floor)
        steps = np.diff(self.values, axis=0)
        steps -= steps.mean(axis=0)
        unit = steps / np.sqrt(np.sum(steps**2, axis=0) + floor)
        following = unit.sum(axis=1) @ unit - np.sum(unit**2, axis=0)
        return (lasting > _STRANGE * np.median(lasting)) & (following < np.median(following) / 2)

    def _score(self, lag: int) -> float:
        """The mean correlation of changes over some steps, in its sds if there were none."""
        changes = self.values[lag:] - self.values[:-lag]
        unit = changes / np.maximum(np.linalg.norm(changes, axis=0), 1e-300)
        rows, count = unit.shape
        pairs = count * (count - 1) / 2
        correlation = (np.sum(unit.sum(axis=1) ** 2) - count) / 2 / pairs
        # Changes that overlap are correlated in time: those of noise, or else of a random walk.
        return float(correlation / np.sqrt(max(1.5, 0.7 * lag) / pairs / rows))


def distinct(controls: Floats) -> Flags:
    """Which of some (row, control) series are no copy of an earlier one, and no total of others.

    Such a series would seem to be forecast without error, and teach that of the response too.
    """
    steps = np.diff(controls, axis=0)
    unit, count = steps / np.linalg.norm(steps, axis=0), steps.shape[1]
    # The share of each that its likest earlier series leaves, and that all of them together leave.
    nearest = 1 - np.max(np.triu(unit.T @ unit, 1) ** 2, axis=0)
    kept = nearest > max(DEPENDENT, _NEARLY * np.median(nearest) * (len(steps) >= _FEWEST_STEPS))
    if len(steps) >= 2 * count:
        left = np.diag(np.linalg.qr(unit[:, kept], mode="r")) ** 2
        kept[kept] = left > max(DEPENDENT, _NEARLY * np.median(left))
    return kept


def align(
    response: Floats, controls: Floats, fitted: Flags, logs: bool, one_kind: bool = False
) -> Peers:
    """Scale (row, control) values in the way that leaves each series nearest the others' mean.

    Logs and rates move by equal amounts, sales in proportion to their level, and series in
    unrelated units in proportion to their sds, unless all are known to be of `one_kind`. `response`
    is given for the `fitted` rows alone.
    """
    seen = np.c_[response, controls[fitted]]
    sizes = [(np.ones(seen.shape[1]), 0.0)]
    if not logs:
        sizes += [(seen.std(axis=0), _CLEAR_GAIN)] * (not one_kind)
        sizes += [(seen.mean(axis=0), 0.0)] * bool((seen >= 0).all())
    size, _ = min(sizes, key=lambda pair: _misfit(seen, pair[0]) + pair[1])
    factors = size[0] / size[1:]
    values = (controls - controls[fitted].mean(axis=0)) * factors
    steps = np.diff(values, axis=0)
    variances = np.mean((steps - np.median(steps, axis=1, keepdims=True)) ** 2, axis=0)
    # The median follows one control or two, which would else seem to have no noise of their own.
    variances += _SHRINKAGE * np.median(variances) + _LEAST_SPREAD * steps.var()
    return Peers(values, factors, np.sqrt(variances))


def _central(series: Floats) -> Floats:
    """At each time, the mean of the series without the highest and the lowest."""
    return np.sort(series, axis=1)[:, 1:-1].mean(axis=1, keepdims=True)


def _misfit(series: Floats, size: Floats) -> float:
    """The mean log variance of the series' gaps to the others, and of the steps in those gaps."""
    scaled = (series - series.mean(axis=0)) / size
    gaps = size * (scaled - _central(scaled))
    floor = _LEAST_SPREAD * series.var(axis=0)
    variances = np.array([gaps.var(axis=0), np.diff(gaps, axis=0).var(axis=0)])
    return float(np.log(variances + floor).mean())
