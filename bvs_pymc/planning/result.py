"""The plans for an experiment: their table, their power curves and their report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bvs_pymc.design.dates import show
from bvs_pymc.planning.margins import detectable
from bvs_pymc.results.display import MOST_ROWS, Printed, Section
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.printable import printable

_MOST_STEPS, CURVE_REACH = 50, 1.6


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentPlans(Printed):
    """Sets of units to treat, by the smallest effect that `panel_impact` would detect.

    Attributes
    ----------
    table : DataFrame
        By ``rank``, from 1 for the best. A plan is its ``units``, their number ``size`` and its
        ``length``. Its ``detectable_effect`` is relative, and ``cumulative_effect`` is the same in
        the data's units, summed over the units and the times. ``share`` is the units' part of the
        response, and ``false_alarms`` is the share of the backtests that found an effect. With
        costs, there is also the ``cost``.
    backtests : DataFrame
        By rank and first time, the analyses of the held-out history, as in a `Placebos` table.
    margins : DataFrame
        By rank, the ``threshold`` that an estimate must pass, and the ``sd`` of its error.
    response : str
    power, ci_prob : float
    chosen_on, judged_on : (first, last)
        The times that chose the sets, and those that were held out.
    candidates : int
        The number of units that could be treated.
    notes : tuple of str
        What you must know about the data or the search.
    """

    table: pd.DataFrame
    backtests: pd.DataFrame
    margins: pd.DataFrame
    response: str
    power: float
    ci_prob: float
    chosen_on: tuple[Any, Any]
    judged_on: tuple[Any, Any]
    candidates: int
    notes: tuple[str, ...]

    @property
    def relative(self) -> bool:
        """Whether effects are relative. If not, they are averages in the data's units."""
        return bool(self.table["detectable_effect"].notna().all())

    @property
    def leading(self) -> pd.DataFrame:
        """The rows of the best plan of each size and length."""
        return self.table.drop_duplicates(["size", "length"])

    def power_curve(self, effects: Any = None) -> pd.DataFrame:
        """The probability of a significant result in the effect's direction.

        Parameters
        ----------
        effects : float or list of float, optional
            Relative effects, such as 0.05 for 5%. By default, from 0 to well past the detectable
            effects of the `leading` plans.

        Returns
        -------
        DataFrame
            By effect, with a column for each plan's rank.
        """
        if effects is None:
            reach = CURVE_REACH * self.detectable[self.leading.index].max()
            effects = _round_steps(reach)
        sizes = _as_effects(effects)
        threshold, sd = self.margins[["threshold", "sd"]].to_numpy().T
        powers = special.ndtr((np.abs(sizes)[:, None] - threshold) / sd)
        return pd.DataFrame(powers, pd.Index(sizes, name="effect"), self.table.index)

    @property
    def detectable(self) -> pd.Series:
        """By rank, the effect at which the power curve reaches `power`."""
        return detectable(self.margins, self.power)

    @property
    def findings(self) -> list[str]:
        """The paragraphs of the report."""
        return [
            self._describe_best(),
            *self._describe_others(),
            self._describe_method(),
            *self.notes,
        ]

    def report(self) -> str:
        """The findings, in prose."""
        return "\n\n".join(map(printable, self.findings))

    def _describe_best(self) -> str:
        best = self.table.iloc[0]
        text = (
            f"The best plan treats {_named(best['units'])} for {_times(best['length'])}. With "
            f"{100 * self.power:g}% power and a {100 * self.ci_prob:g}% interval, it detects a "
            f"change in {self.response} of {self._effect(1)}, which is "
            f"{_rounded(best['cumulative_effect'])} in all."
        )
        if self.relative:
            text += f" It treats {_rounded(100 * best['share'])}% of the panel's total."
        return text + (f" It costs {_rounded(best['cost'])}." if "cost" in best else "")

    def _describe_others(self) -> list[str]:
        others = self.leading.iloc[1:].sort_values(["size", "length"])
        clauses = [
            f"{self._effect(rank)} with {size} unit{'s' * (size > 1)} for {_times(length)}"
            for rank, size, length in others[["size", "length"]].itertuples()
        ]
        text = f"At other sizes or lengths, the best plans detect {'; '.join(clauses)}."
        return [text] * bool(clauses)

    def _describe_method(self) -> str:
        chosen, judged = (
            " to ".join(dict.fromkeys(map(show, ends))) for ends in (self.chosen_on, self.judged_on)
        )
        alarms, count = self.backtests["significant"].sum(), len(self.backtests)
        return (
            f"The sets were chosen among {self.candidates:,} units on {chosen}. Their figures come "
            f"from analyses of {judged}, which the search did not see. Nothing was done then, "
            f"and {alarms} of those {count} analyses found an effect. The figures hold if the "
            "experiment's times are like those, and the treatment leaves the other units untouched."
        )

    def _effect(self, rank: int) -> str:
        effect = self.detectable[rank]
        return f"{_rounded(100 * effect)}%" if self.relative else f"{_rounded(effect)} on average"

    def _sections(self) -> list[Section]:
        shown = self.table if len(self.table) <= MOST_ROWS else self.leading
        cut = [f"These are the best of each size and length, of {len(self.table):,} plans."]
        return [
            self._describe_best(),
            shown.assign(units=[", ".join(map(str, units)) for units in shown["units"]]),
            *cut * (len(shown) < len(self.table)),
            *self.notes,
        ]


def _named(units: tuple[Any, ...]) -> str:
    """Some units, as a sentence lists them."""
    *others, last = map(str, units)
    return f"{', '.join(others)} and {last}" if others else last


def _times(length: int) -> str:
    return f"{length:,} time step{'s' * (int(length) > 1)}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _round_steps(reach: float) -> Floats:
    """From 0 to `reach`, in steps of 1, 2.5 or 5 times a power of ten."""
    digits = int(np.floor(np.log10(reach / _MOST_STEPS)))
    steps = np.array([1, 2.5, 5, 10]) * 10.0**digits
    step = steps[np.searchsorted(steps, reach / _MOST_STEPS)]
    return np.arange(0, reach + step, step).round(1 - digits)


def _as_effects(effects: Any) -> Floats:
    values = np.ravel(effects)
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ValueError(f"effects must be finite numbers, such as 0.05, not {effects!r:.60}.")
    return values.astype(float)
