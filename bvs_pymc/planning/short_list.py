"""The plans that the earlier history picks, in batches that can share their fits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bvs_pymc.planning.history import History
from bvs_pymc.planning.screening import Screen, screens
from bvs_pymc.planning.search import Choice, Members, best_sets
from bvs_pymc.support.parallel import Tick

_MOST_LOSS = 0.03
"""The most that a set's error may grow, for lack of the controls that its batch treats."""

type Units = tuple[Any, ...]


class Plan(NamedTuple):
    """Some units to treat for some rows.

    Attributes
    ----------
    units : tuple
    length : int
    score : float
        What the screening expects of its error. Only those of one length can be compared.
    batch : int
        The plans of a batch have one length, and are judged against the same controls.
    """

    units: Units
    length: int
    score: float
    batch: int


def short_list(
    history: History,
    choices: Mapping[tuple[int, int], Choice],
    top: int,
    logs: bool,
    state: Any,
    tick: Tick,
) -> list[Plan]:
    """The `top` sets for each size and length, which are the keys of `choices`."""
    earlier, plans = history.choosing, list[Plan]()
    lengths = sorted({length for _, length in choices})
    every = screens(earlier, lengths, logs, history.has_one_sign, state)
    for length, screen in zip(lengths, every, strict=True):
        found: dict[Members, float] = {}
        for choice in (choice for key, choice in choices.items() if key[1] == length):
            found |= best_sets(screen.scores, choice, top, lambda done: tick(done / len(choices)))
        for batch in _batches(found, screen):
            number = len(plans)
            for members in batch:
                units = tuple(earlier.columns[list(members)].tolist())
                plans.append(Plan(units, length, found[members], number))
    return plans


def _batches(scores: Mapping[Members, float], screen: Screen) -> list[list[Members]]:
    """The best sets have many units in common, and those need fitting only once in a batch."""

    def is_harmless(batch: list[Members]) -> bool:
        treated = set().union(*batch)
        return 2 * len(treated) < len(screen.levels) and all(
            screen.scores(np.array([[*members, *(treated - set(members))]]), len(members))[0]
            <= (1 + _MOST_LOSS) * scores[members]
            for members in batch
        )

    batches: list[list[Members]] = []
    for members in scores:
        if batch := next((each for each in batches if is_harmless([*each, members])), None):
            batch.append(members)
        else:
            batches.append([members])
    return batches
