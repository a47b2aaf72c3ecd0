"""Columns that are worked out from a table's dates, its earlier rows or its controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.formula import Lag
from bvs_pymc.families.series import counts
from bvs_pymc.families.series.time.holidays import holiday_labels
from bvs_pymc.families.series.time.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Derived:
    """What adds those columns to the fitted rows, and in the same way to new ones.

    Attributes
    ----------
    timeline : Timeline
    lags : sequence of Lag
    holidays : str or None
        The calendar, of which the `days` get a column each.
    days : sequence of str
    roots : sequence of str
        Columns that are replaced by their roots, to match a response of counts.
    shared : mapping or None
        ``weights`` is a table, by control, of what makes their mean and each of their factors.
        ``loadings`` says how much of that mean to take out of each control.
    """

    timeline: Timeline
    lags: Sequence[Lag]
    holidays: str | None
    days: Sequence[str]
    roots: Sequence[str]
    shared: Mapping[str, Any] | None

    @cached_property
    def names(self) -> list[str]:
        """The columns that are added."""
        shared = [] if self.shared is None else self.shared["weights"].columns
        return [*(lag.name for lag in self.lags), *self.days, *shared]

    @cached_property
    def sources(self) -> list[str]:
        """The columns that they are made from."""
        shared = [] if self.shared is None else self.shared["weights"].index
        return [*dict.fromkeys([*(lag.column for lag in self.lags), *self.roots, *shared])]

    def __call__(self, table: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
        """The table with its derived columns. A lag may reach back into the `history`."""
        table = with_roots(table, self.roots)
        if not self.names:
            return table
        added = {lag.name: lagged(lag, table, history, self.timeline) for lag in self.lags}
        if self.days:
            labels = holiday_labels(self.holidays, table.index, self.timeline)
            added |= {day: (labels == day).astype(float) for day in self.days}
        parts = [pd.DataFrame(added, index=table.index)] if added else []
        if self.shared is not None:
            weights, loadings = self.shared["weights"], self.shared["loadings"]
            controls = table[weights.index].to_numpy(float, na_value=np.nan)
            factors = controls @ weights.to_numpy()
            gaps = controls - factors[:, :1] * loadings.to_numpy()
            names = weights.index.append(weights.columns)
            parts.append(pd.DataFrame(np.c_[gaps, factors], table.index, names))
        replaced = [name for part in parts for name in part.columns.tolist()]
        return pd.concat([table.drop(columns=replaced, errors="ignore"), *parts], axis=1)


def with_roots(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The table with some columns on the scale on which counts are modelled."""
    if not len(names):
        return table
    roots = counts.root(table[list(names)].to_numpy(float, na_value=np.nan))
    changed = pd.DataFrame(roots, table.index, names)
    return pd.concat([table.drop(columns=names), changed], axis=1)[table.columns]


def lagged(lag: Lag, table: pd.DataFrame, history: pd.DataFrame, timeline: Timeline) -> pd.Series:
    """A column as it was some steps before each row, by date. It is missing where that is."""
    values = pd.concat([history[lag.column], table[lag.column]], ignore_index=True)
    steps = timeline.find(table.index)
    values.index = np.r_[timeline.find(history.index), steps]
    known = values[~values.index.duplicated(keep="last") & (values.index >= 0)]
    return known.reindex(steps - lag.steps).set_axis(table.index)
