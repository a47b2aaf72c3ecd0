"""The question that a causal impact answers: which series, which periods, which model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.formula import Factor, Formula
from bvs_pymc.families.series import counts
from bvs_pymc.impact.controls import FEWEST_VALUES
from bvs_pymc.priors.by_term import for_terms
from bvs_pymc.support.arguments import check_choice, check_number
from bvs_pymc.support.arrays import Flags, Floats

MODEL_OPTIONS = (
    *("state", "slab", "inclusion", "noise", "always", "standardize"),
    *("holidays", "counts", "outliers"),
)


@dataclass(frozen=True, eq=False)
class Study:
    """A response and its controls, from the start of the pre-period to the end of the post-period.

    Attributes
    ----------
    table : DataFrame
        By time, in the data's units. The response is the first column. A control that has missing
        values is left out.
    pre_rows, post_start : int
        The number of rows to fit, and the first row of the post-period.
    options : mapping
        Arguments of `BSTS`, and ``outliers``.
    notes : tuple of str
        What the user must know about the data.
    one_kind : bool
        Whether the controls are known to be the response's own measure, taken of other units.
    """

    table: pd.DataFrame
    pre_rows: int
    post_start: int
    transform: str | None = None
    ci_prob: float = 0.95
    calibrate: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    one_kind: bool = False

    def __post_init__(self) -> None:
        check_choice("transform", self.transform, (None, "log"))
        check_choice("calibrate", self.calibrate, (True, False))
        check_number("ci_prob", self.ci_prob, below=1)

    @property
    def actual(self) -> pd.Series:
        """The response."""
        return self.table.iloc[:, 0]

    @cached_property
    def controls(self) -> list[str]:
        """The other columns that are complete."""
        return list(self.table.columns[1:][self.table.iloc[:, 1:].notna().all()])

    @property
    def counts(self) -> bool:
        """Whether the response is modelled as counts."""
        return bool(self.options.get("counts"))

    @property
    def formula(self) -> Formula:
        """The response on every control."""
        return Formula(Factor(str(self.actual.name)), tuple((Factor(c),) for c in self.controls))

    @property
    def counted(self) -> Flags:
        """The rows that the effect is summed over."""
        return (np.arange(len(self.table)) >= self.post_start) & self.actual.notna().to_numpy()

    @property
    def forced(self) -> list[str]:
        """The controls that the user has put in every model."""
        return list(dict.fromkeys([*self.options.get("always", ()), *self._with_probability(1)]))

    @property
    def usable_controls(self) -> list[str]:
        """The controls that the user has not forced out."""
        barred = set(self._with_probability(0))
        return [name for name in self.controls if name not in barred]

    def _with_probability(self, probability: float) -> list[str]:
        stated = getattr(self.options.get("inclusion"), "probability", None)
        if not isinstance(stated, dict):
            return []
        return [name for name, value in stated.items() if value == probability]

    @cached_property
    def _used(self) -> pd.DataFrame:
        return self.table[[self.actual.name, *self.controls]]

    @cached_property
    def _fitted(self) -> pd.DataFrame:
        pre = self.table.iloc[: self.pre_rows]
        return pre[pre.iloc[:, 0].notna()]

    @cached_property
    def constant(self) -> list[str]:
        """The controls that do not vary over the fitted rows."""
        controls = self._fitted[self.controls]
        return list(controls.columns[controls.eq(controls.iloc[0]).all()])

    @cached_property
    def logged(self) -> list[str]:
        """The columns whose log is modelled: the response, and the controls that are positive."""
        if self.transform is None:
            return []
        numbers = self._used.loc[:, tables.numeric_columns(self._used)]
        return list(numbers.columns[~(numbers.astype(float) <= 0).any()])

    @cached_property
    def modelled(self) -> pd.DataFrame:
        """The table as the model is given it. A control that was constant is held so."""
        changes = {name: self._fitted[name].iloc[0] for name in self.constant}
        table = self._used.assign(**changes) if changes else self._used
        if not self.logged:
            return table
        logs = np.log(table[self.logged].astype(float))
        return pd.concat([logs, table.drop(columns=self.logged)], axis=1)[table.columns]

    @cached_property
    def rooted(self) -> list[str]:
        """The controls whose roots are taken, since counts are modelled on that scale."""
        controls = self.table[self.controls if self.counts else []]
        numbers = controls.loc[:, tables.numeric_columns(controls)].astype(float)
        return list(numbers.columns[(numbers >= 0).all()])

    def on_model_scale(self, response: pd.Series) -> Floats:
        """The response of the `modelled` table, on the scale on which it is Gaussian."""
        return counts.root(response.to_numpy()) if self.counts else response.to_numpy()

    def in_data_units(self, modelled: Floats) -> Floats:
        """Values of the response, from the model's scale."""
        return np.exp(modelled) if self.transform else modelled

    def from_gaussian(self, draws: Floats) -> Floats:
        """Values of the response, from the scale on which it is Gaussian."""
        return self.in_data_units(counts.rounded(draws) if self.counts else draws)

    @cached_property
    def peers(self) -> list[str]:
        """The controls that can stand in for the response, those most like it first."""
        numbers = self._fitted[self.usable_controls].drop(columns=self.forced)
        numbers = numbers.loc[:, tables.numeric_columns(numbers)].astype(float)
        # A sort and a product serve every control at once, where pandas would take them in turn.
        values, y = numbers.to_numpy(), self._fitted.iloc[:, 0].to_numpy(float)
        usable = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) + 1 >= FEWEST_VALUES
        if self.transform:
            usable &= numbers.columns.isin(self.logged)
        centred = values[:, usable] - values[:, usable].mean(axis=0)
        likeness = np.abs((y - y.mean()) @ centred) / np.linalg.norm(centred, axis=0)
        return numbers.columns[usable][np.argsort(-likeness, kind="stable")].tolist()

    def of_control(self, name: str, others: Collection[str]) -> Study:
        """The same study with a control as the response. The real response takes no part."""
        controls = dict.fromkeys([*self.forced, *(other for other in others if other != name)])
        table = self.table[[name, *controls]].astype({name: float})
        options = self.options_for(controls)
        options["counts"] = self.counts and bool(counts.are_counts(table[name].to_numpy()).all())
        study = replace(self, table=table, options=options)
        if self.options.get("standardize", True) or study.counts:
            return study
        return _Rescaled(**study._fields, like=self._moments)

    @property
    def _fields(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Study)}

    @property
    def _moments(self) -> tuple[float, float]:
        """The mean and the sd of the response that the model is fitted to."""
        response = self.modelled.iloc[: self.pre_rows, 0]
        return response.mean(), response.std()

    def options_for(self, controls: Collection[str]) -> dict[str, Any]:
        """The user's options, less what they say of any control but these."""
        options = {key: for_terms(value, controls) for key, value in self.options.items()}
        return {**options, "always": [name for name in self.forced if name in controls]}

    def earlier(self, pre_rows: int, lead: int, length: int) -> Study:
        """The same study as if the intervention had come `lead` rows after the first `pre_rows`."""
        table = self._used.iloc[: pre_rows + lead + length]
        study = replace(self, table=table, pre_rows=pre_rows, post_start=pre_rows + lead)
        unseen = set(study.constant) & set(self.forced)
        if not unseen:
            return study
        # An event that has not yet happened by then is simply not modelled.
        return replace(study, options=self.options_for(set(self.controls) - unseen))


@dataclass(frozen=True, eq=False)
class _Rescaled(Study):
    """A study of a control, under priors that were stated in the units of the real response.

    The control is modelled in those units: it is given the mean and the sd in `like`.
    """

    like: tuple[float, float] = (0.0, 1.0)

    @cached_property
    def _unscaled(self) -> Study:
        return Study(**self._fields)

    @cached_property
    def modelled(self) -> pd.DataFrame:
        table, (mean, sd) = self._unscaled.modelled, self._unscaled._moments
        standard = (table.iloc[:, 0] - mean) / sd
        return table.assign(**{table.columns[0]: self.like[0] + self.like[1] * standard})

    def in_data_units(self, modelled: Floats) -> Floats:
        mean, sd = self._unscaled._moments
        return super().in_data_units(mean + sd * (modelled - self.like[0]) / self.like[1])
