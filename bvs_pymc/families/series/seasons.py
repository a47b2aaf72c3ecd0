"""Keeping a model's seasons in step with the calendar."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from bvs_pymc.families.series.components import (
    Autoregressive,
    Component,
    DampedTrend,
    Seasonal,
    TrigonometricSeasonal,
)
from bvs_pymc.families.series.priors import BetaCorrelation
from bvs_pymc.families.series.time.timeline import Timeline

_FEWEST_CYCLES = 2
_MOST_SEASONS = 12
_HARMONICS = 4


def default_state(cycles: Sequence[float], times: int) -> list[Component]:
    """A damped trend, lasting departures from it, and each cycle of the calendar that repeats.

    Every sd may be near 0, so the data decide which of these matter.
    """
    state = [DampedTrend(), Autoregressive(correlation=BetaCorrelation(2, 2, lower=0))]
    for shorter, steps in pairwise([1, *cycles]):
        if times < _FEWEST_CYCLES * round(steps):
            break
        if steps <= _MOST_SEASONS:
            state.append(Seasonal(int(steps)))
        else:  # It takes six waves to tell the seven days of a week apart.
            days = round(steps / shorter)
            state.append(TrigonometricSeasonal(steps, days - 1 if days <= 7 else _HARMONICS))
    return state


def timeline_for(state: Any, timelines: Sequence[Timeline]) -> Timeline:
    """The axis on which a state's seasons are cycles of the calendar, or else the first.

    A shop that is closed on Sundays has a week of 6 steps on one axis, and of 7 on another.
    """
    chosen = list(timelines)
    others: list[Component] = []
    for season in state if isinstance(state, list | tuple) else [state]:
        if not (suited := [axis for axis in timelines if _is_cycle(season, axis)]):
            continue
        if not (both := [axis for axis in chosen if axis in suited]):
            raise ValueError(
                f"{others[-1]!r} and {season!r} count time differently, since only one counts the "
                "times that are closed. Without those, the calendar's cycles have "
                f"{' and '.join(f'{steps:g}' for steps in timelines[-1].cycles)} steps."
            )
        chosen, others = both, [*others, season]
    # The later of two axes with the same cycles follows the local clock through its changes.
    return chosen[-1] if others else chosen[0]


def _is_cycle(season: Any, timeline: Timeline) -> bool:
    if isinstance(season, Seasonal):
        period: float = season.seasons * season.duration
    elif isinstance(season, TrigonometricSeasonal):
        period = season.period
    else:
        return False
    return any(abs(period / steps - 1) < 0.005 for steps in timeline.cycles)
