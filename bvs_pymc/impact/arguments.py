"""From a user's table and arguments to a study."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.dates import show
from bvs_pymc.design.matrix import FEWEST_ROWS
from bvs_pymc.families.builder import DataWarning
from bvs_pymc.families.series.counts import are_counts
from bvs_pymc.families.series.time.dated import is_blank, table_and_times
from bvs_pymc.families.series.time.frequency import timelines
from bvs_pymc.families.series.time.holidays import holiday_labels
from bvs_pymc.families.series.time.timeline import Timeline
from bvs_pymc.impact.controls import mended, with_lags, without_stray_zeros
from bvs_pymc.impact.periods import Period, rows_of
from bvs_pymc.impact.study import MODEL_OPTIONS, Study
from bvs_pymc.support.arguments import check_choice, check_known, listed
from bvs_pymc.support.arrays import Flags, Ints

SMALL_COUNT = 25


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
    timeline, treated = timelines(table.index)[-1], _names(response)
    before, after = _periods(timeline, pre, post)
    if not treated:
        raise ValueError("response names no column.")
    always = [] if options.get("always") is None else _names(options["always"])
    names = None if controls is None else _names(controls)
    others = [name for name in table.columns if name not in treated] if names is None else names
    table, reach = with_lags(table, treated, [*others, *always], timeline)
    # The first rows have nothing for a lag to look back on, and serve the later ones alone.
    rows = np.arange(max(before.start, int(np.searchsorted(timeline.steps, reach))), after.stop)
    table = _columns(_within(table, rows), treated, _names([*others, *always]))
    periods = rows < before.stop, rows >= after.start
    study = Study(table, 0, 0, options={**options, "always": always}, **settings)
    study, losses = _usable(study, periods, missing, timeline)
    _check(study, needs_post=post is not None)
    if (absent := after.length - study.counted.sum()) > 0:
        losses.append(
            f"The response is missing at {absent:,} of the post-period's {after.length:,} times. "
            "They are left out of both the actual and the predicted sum."
        )
    study, unseen = without_unseen_holidays(study)
    if unseen:
        if not study.counted.any():
            raise ValueError(
                f"All of post lies on or near holidays that pre never had: {listed(unseen)}. Start "
                "pre earlier, or leave out holidays=."
            )
        losses.append(
            "The effect leaves out the days that the pre-period cannot speak for, since it never "
            f"had {listed(unseen)}."
        )
    for loss in losses:
        warnings.warn(loss, DataWarning, stacklevel=3)
    if study.transform and (plain := [c for c in study.controls if c not in study.logged]):
        losses.append(f"Not positive throughout, so used without a log: {listed(plain)}.")
    options = {**study.options_for(study.controls), "counts": is_for_counts(study)}
    return replace(study, options=options, notes=tuple(losses))


def without_unseen_holidays(study: Study) -> tuple[Study, list[str]]:
    """Count no time of a holiday that was never fitted, since it would pass for the effect."""
    if (calendar := study.options.get("holidays")) is None:
        return study, []
    labels = holiday_labels(calendar, study.table.index, timelines(study.table.index)[-1])
    seen = labels[: study.pre_rows][study.actual.iloc[: study.pre_rows].notna()]
    unseen = study.counted & ~np.isin(labels, ["", *seen])
    table = study.table.assign(**{str(study.actual.name): study.actual.mask(unseen)})
    return replace(study, table=table), list(dict.fromkeys(labels[unseen]))


def is_for_counts(study: Study) -> bool:
    """Whether to model counts. Only the pre-period decides, so that the effect cannot."""
    check_choice("outliers", study.options.get("outliers", True), (True, False))
    if (stated := study.options.get("counts")) is not None:
        check_choice("counts", stated, (True, False))
        if stated and study.transform:
            raise ValueError("counts=True has a scale of its own. Leave out transform.")
        return stated
    before = study.actual.iloc[: study.pre_rows].dropna().to_numpy()
    return bool(not study.transform and are_counts(before).all() and before.mean() < SMALL_COUNT)


def _within(table: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """Some rows, with numbers as numbers where only blank cells had made their column text."""
    part = table.iloc[rows].copy(deep=False)
    for position in np.flatnonzero([pd.api.types.is_string_dtype(d) for d in table.dtypes]):
        cells = part.iloc[:, position]
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if is_blank(table.iloc[:, position]).any() and (numbers.notna() | is_blank(cells)).all():
            part.isetitem(position, numbers)
    return part


def _usable(
    study: Study, periods: tuple[Flags, Flags], missing: str | None, timeline: Timeline
) -> tuple[Study, list[str]]:
    """The study with its periods, less what cannot be modelled, and notes on what that cost.

    A row between the periods, or one without a response, is neither fitted nor counted. So nothing
    in it is refused.
    """
    response, log = study.actual, study.transform == "log"
    between = ~(periods[0] | periods[1])
    unusable = between & (np.isinf(response) | ((response <= 0) & log))
    table = study.table.assign(**{str(response.name): response.mask(unusable)})
    used = ~between & response.notna().to_numpy()
    if log:
        table = without_stray_zeros(table, refused=used & (missing != "drop"))
    if missing == "raise":
        advice = 'Fill it in, or leave out missing="raise".'
        tables.incomplete_rows(table.iloc[used, 1:], advice)
    table, left_out, notes = mended(
        table, [rows & used for rows in periods], study.forced, timeline
    )
    controls = table.iloc[:, 1:].drop(columns=left_out)
    if missing != "drop":
        advice = 'It is forced in, so fill it in, or pass missing="drop" to skip such rows.'
        tables.incomplete_rows(controls[used], advice)
    kept = ~tables.incomplete_rows(controls, None)
    if dropped := int((~kept & used).sum()):
        notes.append(f"Dropped {dropped:,} of {len(kept):,} rows, which lack a forced control.")
    table = table.assign(**dict.fromkeys(left_out, np.nan))[kept]
    pre_rows, post_start = int(periods[0][kept].sum()), int((~periods[1][kept]).sum())
    return replace(study, table=table, pre_rows=pre_rows, post_start=post_start), notes


def _names(names: Any) -> list[str]:
    several = isinstance(names, Collection) and not isinstance(names, str)
    return list(dict.fromkeys(str(name) for name in (names if several else [names])))


def _periods(timeline: Timeline, pre: Any, post: Any) -> tuple[Period, Period]:
    times = timeline.times
    whole = Period(0, len(times), len(times))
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


def _columns(table: pd.DataFrame, treated: list[str], chosen: list[str]) -> pd.DataFrame:
    """The sum of the treated series, and then the chosen controls."""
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
