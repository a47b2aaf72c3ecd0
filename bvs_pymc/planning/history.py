"""Parting a panel's history into the rows that choose the sets, and those that judge them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.design.matrix import FEWEST_ROWS
from bvs_pymc.support.arguments import listed

_STRETCHES = 4
_FEWEST_CHOOSING, _MOST_CHOOSING = 8, 300
_LEAST_SEEN, _RECENT = 2 / 3, 3


class History(NamedTuple):
    """A panel by time, with a column for each unit.

    Attributes
    ----------
    table : DataFrame
    first, split : int
        The rows from `first` choose the sets, and those from `split` are held out.
    unfit : dict
        For each unit that cannot be judged, the reason.
    """

    table: pd.DataFrame
    first: int
    split: int
    unfit: dict[Any, str]

    @property
    def choosing(self) -> pd.DataFrame:
        """The earlier rows of the units that are fit to be treated."""
        rows = self.table.iloc[self.first : self.split]
        return rows.loc[:, [name not in self.unfit for name in rows]].dropna(how="all")

    @property
    def has_one_sign(self) -> bool:
        """Whether the response stays clear enough of zero for a relative effect to have meaning."""
        values = self.table.to_numpy()
        return min(np.sum(values > 0), np.sum(values < 0)) <= 0.05 * np.isfinite(values).sum()

    @property
    def notes(self) -> list[str]:
        """A sentence for each reason for which some units cannot be judged."""
        reasons = pd.Series(self.unfit, dtype=object)
        return [
            f"Passed over, for {reason}: {listed(reasons.index[reasons == reason])}."
            for reason in reasons.unique()
        ]

    def origins(self, length: int) -> list[int]:
        """The first rows of some stretches, spread evenly over the rows that are held out."""
        spread = np.linspace(self.split, len(self.table) - length, _STRETCHES)
        return np.unique(spread.round().astype(int)).tolist()


def split_history(table: pd.DataFrame, longest: int, required: list[Any]) -> History:
    """Hold out the last third, but at least one experiment's length and at most four."""
    table = table.dropna(how="all")
    starts = pd.Series(table.notna().to_numpy().argmax(axis=0), table.columns)
    begun = int(max([starts.median(), *starts[required]]))
    rows = len(table) - begun
    if rows < (needed := _FEWEST_CHOOSING + longest):
        late = [name for name in required if starts[name] == begun > starts.median()]
        raise ValueError(
            f"The history{f' of {listed(late)}' if late else ''} has {rows:,} times, and a length "
            f"of {longest:,} needs {needed:,}: {_FEWEST_CHOOSING} to choose the units, and one "
            "experiment's worth to judge them. Pass a smaller length, or more history."
        )
    held_out = min(max(longest, rows // 3), _STRETCHES * longest, rows - _FEWEST_CHOOSING)
    split = len(table) - held_out
    first = max(begun, split - _MOST_CHOOSING)
    unfit = _unfit(table.iloc[first:split], table.iloc[split:], longest)
    if refused := [name for name in required if name in unfit]:
        raise ValueError(
            f"include names {listed(refused[:1])}, which cannot be judged, for {unfit[refused[0]]}."
        )
    return History(table, first, split, unfit)


def _unfit(earlier: pd.DataFrame, later: pd.DataFrame, longest: int) -> dict[Any, str]:
    """A unit gets the last of these reasons that holds for it."""
    seen = np.minimum(earlier.notna().mean(), later.notna().mean())
    # Where most units have many holes, the more complete half stays.
    sparse = (seen < min(_LEAST_SEEN, seen.median())) | (earlier.count() < FEWEST_ROWS)
    flags = {
        "being constant in the earlier history": earlier.nunique() < 2,
        "having too many missing values": sparse,
        "having no recent values": later.iloc[-max(_RECENT, longest // 2) :].isna().all(),
    }
    return {name: reason for reason, marks in flags.items() for name in marks.index[marks]}
