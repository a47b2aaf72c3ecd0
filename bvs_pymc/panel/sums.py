"""The treated cells, added up by unit and by the time since the start."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.impact import effects
from bvs_pymc.panel.study import Panel
from bvs_pymc.support.arrays import Floats, Ints


class Sums(NamedTuple):
    """Groups of treated cells.

    Attributes
    ----------
    actual : Series
        The sum of each group.
    cells : (group,) int
    predicted : (draw, group) float
        The sums without the treatment.
    """

    actual: pd.Series
    cells: Ints
    predicted: Floats

    @property
    def total(self) -> tuple[float, Floats, int]:
        """The actual sum over all the groups, draws of the predicted one, and the cells in it."""
        return float(self.actual.sum()), self.predicted.sum(axis=1), int(self.cells.sum())

    @property
    def widening(self) -> float:
        """The spread of the total, over what it would be if the groups' draws were unrelated."""
        apart = np.random.default_rng(0).permuted(self.predicted, axis=0)
        joint, unrelated = (
            np.subtract(*np.quantile(each.sum(axis=1), [0.975, 0.025]))
            for each in (self.predicted, apart)
        )
        return float(joint / unrelated) if unrelated else 1.0

    def take(self, groups: Any) -> Sums:
        """Some of the groups, by position."""
        return Sums(self.actual.iloc[groups], self.cells[groups], self.predicted[:, groups])

    def outcome(self, ci_prob: float) -> dict[str, Any]:
        """A row of a `Placebos` table, for the total."""
        return effects.outcome(*self.total, ci_prob)

    def averages(self, ci_prob: float) -> pd.DataFrame:
        """For each group, the average that a summary has."""
        groups = zip(self.actual, self.predicted.T, self.cells, strict=True)
        rows = [effects.summarise(*group, ci_prob).loc["average"] for group in groups]
        return pd.DataFrame(rows, index=self.actual.index)


def by_unit(panel: Panel, draws: Sequence[Floats]) -> Sums:
    """From the `joint_draws` of a panel."""
    studies = panel.studies
    actual = [study.actual[study.counted].sum() for study in studies]
    predicted = [
        each.sum(axis=1, where=study.counted[study.pre_rows :])
        for study, each in zip(studies, draws, strict=True)
    ]
    cells = np.array([study.counted.sum() for study in studies])
    return Sums(pd.Series(actual, panel.treated.columns), cells, np.column_stack(predicted))


def by_time(panel: Panel, draws: Sequence[Floats], origins: Ints) -> Sums:
    """The same by the steps of time since each unit's origin, which is a step of the time axis."""
    times = [
        panel.steps[rows][study.counted] - origin
        for study, rows, origin in zip(panel.studies, panel.spans, origins, strict=True)
    ]
    labels, cells = np.unique(np.concatenate(times), return_counts=True)
    actual, predicted = np.zeros(len(labels)), np.zeros((len(draws[0]), len(labels)))
    for study, each, own in zip(panel.studies, draws, times, strict=True):
        places = np.searchsorted(labels, own)
        actual[places] += study.actual[study.counted]
        predicted[:, places] += each[:, study.counted[study.pre_rows :]]
    return Sums(pd.Series(actual, pd.Index(labels, name="time_since_start")), cells, predicted)
