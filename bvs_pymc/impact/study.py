"""The question that a causal impact answers: which series, which periods, which model."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.dates import show
from bvs_pymc.design.formula import Factor, Formula
from bvs_pymc.design.matrix import FEWEST_ROWS
from bvs_pymc.families.builder import DataWarning
from bvs_pymc.families.series.time.dated import is_blank, table_and_times
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.impact.periods import Period, rows_of
from bvs_pymc.priors.by_term import for_terms
from bvs_pymc.support.arguments import check_choice, check_known, check_number, listed
from bvs_pymc.support.arrays import Flags, Floats

MODEL_OPTIONS = ("state", "slab", "inclusion", "noise", "always", "standardize")

_MOSTLY = 0.7
_FEWEST_VALUES = 4
"""A control with fewer distinct values is an indicator of events, and no series to forecast."""


@dataclass(frozen=True, eq=False)
class Study:
    """A response and its controls, from the start of the pre-period to the end of the post-period.

    Attributes
    ----------
    table : DataFrame
        By time, in the data's units. The response is the first column.
    pre_rows, post_start : int
        The number of rows to fit, and the first row of the post-period.
    options : mapping
        Arguments of `BSTS`.
    notes : tuple of str
        What the user must know about the data.
    """

    table: pd.DataFrame
    pre_rows: int
    post_start: int
    transform: str | None = None
    ci_prob: float = 0.95
    calibrate: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("transform", self.transform, (None, "log"))
        check_choice("calibrate", self.calibrate, (True, False))
        check_number("ci_prob", self.ci_prob, below=1)

    @property
    def actual(self) -> pd.Series:
        """The response."""
        return self.table.iloc[:, 0]

    @property
    def controls(self) -> list[str]:
        """The other columns."""
        return list(self.table.columns[1:])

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
    def _fitted(self) -> pd.DataFrame:
        pre = self.table.iloc[: self.pre_rows]
        return pre[pre.iloc[:, 0].notna()]

    @cached_property
    def constant(self) -> list[str]:
        """The controls that do not vary over the fitted rows."""
        controls = self._fitted.iloc[:, 1:]
        return list(controls.columns[controls.eq(controls.iloc[0]).all()])

    @cached_property
    def logged(self) -> list[str]:
        """The columns whose log is modelled: the response, and the controls that are positive."""
        if self.transform is None:
            return []
        numbers = self.table.loc[:, tables.numeric_columns(self.table)]
        return list(numbers.columns[~(numbers.astype(float) <= 0).any()])

    @cached_property
    def modelled(self) -> pd.DataFrame:
        """The table as the model sees it. A control that was constant is held so."""
        changes = {name: self._fitted[name].iloc[0] for name in self.constant}
        table = self.table.assign(**changes) if changes else self.table
        if not self.logged:
            return table
        logs = np.log(table[self.logged].astype(float))
        return pd.concat([logs, table.drop(columns=self.logged)], axis=1)[table.columns]

    def in_data_units(self, modelled: Floats) -> Floats:
        """Values of the response, from the model's scale."""
        return np.exp(modelled) if self.transform else modelled

    @cached_property
    def peers(self) -> list[str]:
        """The controls that can stand in for the response, those most like it first."""
        numbers = self._fitted[self.usable_controls].drop(columns=self.forced)
        numbers = numbers.loc[:, tables.numeric_columns(numbers)].astype(float)
        usable = numbers.nunique() >= _FEWEST_VALUES
        if self.transform:
            usable &= numbers.columns.isin(self.logged)
        likeness = numbers.loc[:, usable].corrwith(self._fitted.iloc[:, 0]).abs()
        return list(likeness.sort_values(ascending=False, kind="stable").index)

    def of_control(self, name: str, others: Collection[str]) -> "Study":
        """The same study with a control as the response. The real response takes no part."""
        controls = dict.fromkeys([*self.forced, *(other for other in others if other != name)])
        table = self.table[[name, *controls]].astype({name: float})
        study = replace(self, table=table, options=self._options_for(controls))
        if self.options.get("standardize", True):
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

    def _options_for(self, controls: Collection[str]) -> dict[str, Any]:
        """The user's options, less what they say of any control but these."""
        options = {key: for_terms(value, controls) for key, value in self.options.items()}
        return {**options, "always": [name for name in self.forced if name in controls]}

    def earlier(self, pre_rows: int, lead: int, length: int) -> "Study":
        """The same study as if the intervention had come `lead` rows after the first `pre_rows`."""
        table = self.table.iloc[: pre_rows + lead + length]
        study = replace(self, table=table, pre_rows=pre_rows, post_start=pre_rows + lead)
        unseen = set(study.constant) & set(self.forced)
        if not unseen:
            return study
        # An event that has not yet happened by then is simply not modelled.
        return replace(study, options=self._options_for(set(self.controls) - unseen))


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


def make_study(
    data: Any,
    response: Any,
    pre: Any,
    post: Any,
    controls: Sequence[Any] | None,
    time: str | None,
    missing: str | None,
    options: Mapping[str, Any],
    **settings: Any,
) -> Study:
    """Check a user's arguments, and cut the data to the study. `post` may be None, to plan one."""
    check_choice("missing", missing, (None, "raise", "drop"))
    check_known("The call", options, MODEL_OPTIONS, "known argument")
    table, times = table_and_times(data, time, "data")
    pre, post = (_as_times(period, table.index, times) for period in (pre, post))
    table = table.set_axis(times).sort_index()
    before, after = _periods(table.index, pre, post)
    always = [] if options.get("always") is None else _names(options["always"])
    table = _within(table, slice(before.start, after.stop))
    table = _columns(table, _names(response), controls, always)
    rows = np.arange(before.start, after.stop)
    between = (rows >= before.stop) & (rows < after.start)
    table, kept, dropped = _usable_rows(table, between, missing, settings["transform"] == "log")
    pre_rows, post_start = (
        int(kept[: end - before.start].sum()) for end in (before.stop, after.start)
    )
    options = {**options, "always": always}
    study = Study(table[kept], pre_rows, post_start, options=options, **settings)
    _check(study, needs_post=post is not None)
    losses = []
    if dropped:
        losses.append(f"Dropped {dropped:,} of {len(kept):,} rows, which lack a control.")
    if (absent := after.length - study.counted.sum()) > 0:
        losses.append(
            f"The response is missing at {absent:,} of the post-period's {after.length:,} times. "
            "They are left out of both the actual and the predicted sum."
        )
    for loss in losses:
        warnings.warn(loss, DataWarning, stacklevel=3)
    if study.transform and (plain := [c for c in study.controls if c not in study.logged]):
        losses.append(f"Not positive throughout, so used without a log: {listed(plain)}.")
    return replace(study, notes=tuple(losses))


def _within(table: pd.DataFrame, rows: slice) -> pd.DataFrame:
    """Some rows, with numbers as numbers where only blank cells had made their column text."""
    part = table.iloc[rows].copy(deep=False)
    for position in np.flatnonzero([pd.api.types.is_string_dtype(d) for d in table.dtypes]):
        cells = part.iloc[:, position]
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if is_blank(table.iloc[:, position]).any() and (numbers.notna() | is_blank(cells)).all():
            part.isetitem(position, numbers)
    return part


def _usable_rows(
    table: pd.DataFrame, between: Flags, missing: str | None, log: bool
) -> tuple[pd.DataFrame, Flags, int]:
    """The table less values that cannot be modelled, the rows to keep, and how many are a loss.

    A row between the periods, or one without a response, is neither fitted nor counted. So nothing
    in it is refused.
    """
    response = table.iloc[:, 0]
    unusable = between & (np.isinf(response) | ((response <= 0) & log))
    table = table.assign(**{str(response.name): response.mask(unusable)})
    used = ~between & response.notna().to_numpy()
    if log:
        table = _without_stray_zeros(table, refused=used & (missing != "drop"))
    if missing != "drop":
        advice = 'Fill it in, or pass missing="drop" to skip such rows.'
        tables.incomplete_rows(table.iloc[used, 1:], advice)
    incomplete = tables.incomplete_rows(table.iloc[:, 1:], None)
    return table, ~incomplete, int((incomplete & used).sum())


def _without_stray_zeros(table: pd.DataFrame, refused: Flags) -> pd.DataFrame:
    """Refuse, or make missing, a value of 0 or less in a control that is mostly positive.

    Such a control cannot go without its log: the response's would then be forecast from a straight
    line in it, which is exponential in the data's units.
    """
    controls = table.iloc[:, 1:]
    numbers = controls.loc[:, tables.numeric_columns(controls)].astype(float)
    positive = ((numbers > 0).mean() >= _MOSTLY) & (numbers.nunique() >= _FEWEST_VALUES)
    stray = numbers.loc[:, positive] <= 0
    if len(names := stray.columns[stray[refused].any()]):
        rows = tables.describe_rows(table.index.map(show), stray[names[0]].to_numpy() & refused)
        raise ValueError(
            f'The control {names[0]!r} must be above 0 for transform="log", but is not in {rows}. '
            'Leave it out, or pass missing="drop" to skip such rows.'
        )
    names = stray.columns[stray.any()]
    return table.assign(**{name: numbers[name].mask(stray[name]) for name in names})


def _names(names: Any) -> list[str]:
    several = isinstance(names, Collection) and not isinstance(names, str)
    return list(dict.fromkeys(str(name) for name in (names if several else [names])))


def _periods(times: pd.Index, pre: Any, post: Any) -> tuple[Period, Period]:
    whole, timeline = Period(0, len(times), len(times)), timelines(times)[-1]
    before = whole if pre is None else rows_of("pre", pre, timeline)
    if post is None:
        return before, Period(before.stop, before.stop, 0)
    after = rows_of("post", post, timeline)
    if after.start < before.stop:
        raise ValueError(
            f"pre runs to {show(times[before.stop - 1])} and post starts at "
            f"{show(times[after.start])}. They must not overlap, and post must come second."
        )
    return before, after


def _as_times(period: Any, labels: pd.Index, times: pd.Index) -> Any:
    """A period given by the labels of rows, when the times are a column of dates."""
    if times.dtype.kind in "iuf" or labels.dtype.kind != "i" or not labels.is_unique:
        return period
    if not isinstance(period, tuple | list):
        return period
    by_row = [isinstance(end, Integral) and end in labels for end in period]
    return [times[labels.get_loc(end)] for end in period] if all(by_row) else period


def _columns(
    table: pd.DataFrame, treated: list[str], controls: Sequence[Any] | None, always: list[str]
) -> pd.DataFrame:
    """The sum of the treated series, and then the controls."""
    if not treated:
        raise ValueError("response names no column.")
    others = [name for name in table.columns if name not in treated]
    chosen = _names([*(others if controls is None else _names(controls)), *always])
    if both := [name for name in chosen if name in treated]:
        raise ValueError(f"A treated series cannot be a control: {listed(both)}.")
    parts = tables.select(table, treated, "response")
    numbers = [tables.as_numbers(parts[name], f"The response {name!r}") for name in treated]
    name = " + ".join(treated)
    if name in chosen:
        raise ValueError(f"The control {name!r} has the name of the response's sum. Rename it.")
    response = pd.Series(np.sum(numbers, axis=0), index=table.index, name=name)
    return pd.concat([response, tables.select(table, chosen, "controls or always")[chosen]], axis=1)


def _check(study: Study, needs_post: bool) -> None:
    actual = study.actual
    for wrong, problem in (
        (np.isinf(actual), "is infinite"),
        ((actual <= 0) & bool(study.transform), 'must be above 0 for transform="log", but is not'),
    ):
        if wrong.any():
            rows = tables.describe_rows(actual.index.map(show), wrong.to_numpy())
            raise ValueError(f"The response {actual.name!r} {problem} in {rows}.")
    if (count := actual.iloc[: study.pre_rows].count()) < FEWEST_ROWS:
        raise ValueError(f"pre needs {FEWEST_ROWS} rows with a response, and has {count}.")
    if needs_post and not study.counted.any():
        raise ValueError(f"The response {actual.name!r} is missing throughout post.")
    if unseen := [name for name in study.constant if name in study.forced]:
        raise ValueError(
            f"{listed(unseen)} is forced in, but is constant before the intervention. Its effect "
            "cannot be learned, and would be credited to the intervention. Start pre earlier, or "
            "set the response to NaN on the rows that it touches and leave it out."
        )
