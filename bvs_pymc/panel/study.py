"""The question that a panel's analysis answers: which units, from when, against which others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.impact.arguments import is_for_counts, without_unseen_holidays
from bvs_pymc.impact.study import Study
from bvs_pymc.support.arrays import Ints


@dataclass(frozen=True, eq=False)
class Panel:
    """Treated units and their controls, over the same times.

    Attributes
    ----------
    treated : DataFrame
        By time, a column for each treated unit. A time that it lacks is NaN.
    controls : DataFrame
        By time, a complete column for each unit that is never treated.
    starts : (treated unit,) int
        The row at which each is first treated.
    transform, ci_prob, calibrate, options, notes
        As in a `Study`.
    """

    treated: pd.DataFrame
    controls: pd.DataFrame
    starts: Ints
    transform: str | None = None
    ci_prob: float = 0.95
    calibrate: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def steps(self) -> Ints:
        """Where each row stands on the time axis."""
        return timelines(self.treated.index)[-1].steps

    @cached_property
    def spans(self) -> list[slice]:
        """For each treated unit, the rows from its first value to its last."""
        seen = (np.flatnonzero(column.notna()) for _, column in self.treated.items())
        return [slice(int(rows[0]), int(rows[-1]) + 1) for rows in seen]

    @property
    def lengths(self) -> Ints:
        """For each treated unit, the rows from its start to its last value."""
        return np.array([rows.stop for rows in self.spans]) - self.starts

    @cached_property
    def studies(self) -> list[Study]:
        """The study of each treated unit, over its span. No other treated unit is in it."""
        studies = []
        for (_, actual), rows, start in zip(
            self.treated.items(), self.spans, self.starts, strict=True
        ):
            table = pd.concat([actual, self.controls], axis=1).iloc[rows].rename(columns=str)
            before = int(start) - rows.start
            settings = self.transform, self.ci_prob, self.calibrate, self.options
            study = Study(table, before, before, *settings, one_kind=True)
            study = without_unseen_holidays(study)[0]
            options = {**study.options_for(study.controls), "counts": is_for_counts(study)}
            studies.append(replace(study, options=options))
        return studies

    def earlier(self, leads: Ints, lengths: Ints) -> Panel:
        """As if each unit had been treated `leads` rows sooner, for up to `lengths` rows.

        No row from a real start on takes part.
        """
        starts, rows = self.starts - leads, np.arange(len(self.treated))[:, None]
        treated = self.treated.where(rows < starts + np.minimum(lengths, leads))
        return replace(self, treated=treated, starts=starts)

    def only(self, units: Ints) -> Panel:
        """The panel with some of its treated units, by position."""
        return replace(self, treated=self.treated.iloc[:, units], starts=self.starts[units])
