"""``bvs panel``."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from cyclopts import Parameter

from bvs_pymc.design.dates import show
from bvs_pymc.panel.analysis import panel_impact
from bvs_pymc.panel.result import PanelImpact
from bvs_pymc.support.arguments import check_known

from .deliver import deliver
from .effect_report import add_placebos, effect_record, effect_tables
from .options import STUDY, ChainOptions, Names, OutputOptions, Switch
from .reader import FileOptions, Long, LongOptions, read_long
from .report import Plot, Report, Table
from .series_options import SeriesOptions
from .unit_values import amounts, by_unit

_SHOWN = ["actual", "predicted", "effect", "effect_lower", "effect_upper", "relative_effect"]
_CONTROLS_SHOWN, _TIMES_SHOWN = 10, 14
_LEADING = ("impact", "event_study")

_MODEL, _FITTING = SeriesOptions(), ChainOptions()


def panel(
    file: Path,
    /,
    *,
    layout: LongOptions,
    treated: Annotated[str | None, Parameter(group=STUDY)] = None,
    start: Annotated[Names, Parameter(group=STUDY)] = (),
    control: Annotated[Names, Parameter(group=STUDY)] = (),
    log: Annotated[Switch, Parameter(group=STUDY)] = False,
    spend: Annotated[Names, Parameter(group=STUDY)] = (),
    placebos: Annotated[Switch, Parameter(group=STUDY)] = False,
    calibrate: Annotated[bool, Parameter(group="Model")] = True,
    model: SeriesOptions = _MODEL,
    fitting: ChainOptions = _FITTING,
    output: OutputOptions = OutputOptions(),
    file_options: FileOptions = FileOptions(),
) -> None:
    """Estimate what a treatment did to several units, each from its own start.

    Parameters
    ----------
    file
        A CSV, Parquet, Excel or Stata file, with a row for each unit and time.
    treated
        A column that is 1 in the treated rows, and 0 in the others.
    start
        Or else a treated unit and its first treated time, such as Austin=2006-01. Repeat the flag
        for more.
    control
        A unit that the treatment did not touch. Repeat the flag for more. By default, all that are
        never treated.
    log
        Model logs. Effects stay in the data's units.
    spend
        What the treatment cost: a total, the column of amounts, or for each unit such as
        Austin=5000.
    placebos
        Also run placebos in time and on the controls.
    calibrate
        Whether to learn from the controls how much rougher the treated times are than expected.
    """
    if (treated is None) == (not start):
        raise ValueError(
            "Say who was treated, and from when, in one way: with --treated COLUMN, or with "
            "--start UNIT=TIME for each unit."
        )
    long = read_long(file, layout, file_options, [treated, *spend])
    if treated is not None:
        check_known("--treated", [treated], list(long.data.columns), "column")
    result = panel_impact(
        long.data,
        long.response,
        long.unit,
        long.time,
        starts=by_unit(long, "--start", start) or None,
        treated=treated,
        controls=long.units("--control", control) or None,
        transform="log" if log else None,
        ci_prob=output.ci_prob,
        spend=amounts(long, "--spend", spend),
        calibrate=calibrate,
        **model.arguments(),
        **fitting.arguments(),
    )
    report = _report(result, file, long, log)
    if placebos:
        add_placebos(report, result, fitting)
    deliver(report, output, result)


def _report(result: PanelImpact, file: Path, long: Long, log: bool) -> Report:
    starts, inclusion = result.starts.map(show), result.inclusion
    times = long.data[long.time]
    settings = {
        "file": str(file),
        "units": f"{len(starts):,} treated and {inclusion.shape[1]:,} controls, by {long.unit}",
        "times": f"{show(times.min())} to {show(times.max())}, by {long.time}",
        "scale": "logs" if log else "the data's own",
    }
    record = {
        **effect_record(result),
        "starts": starts,
        "converged": result.diagnostics.ok,
        "outliers": [[unit, show(time)] for unit, time in result.outliers.index],
    }
    tables, messages = _tables(result, times.nunique()), list(result.diagnostics.messages)
    title = f"Effect on {result.response} in a panel"
    return Report(title, settings, result.findings, tables, _plots(result), messages, record)


def _tables(result: PanelImpact, longest: int) -> dict[str, Table]:
    # A unit's or a time's column may be named like one of ours, so the tables use fixed names.
    by_unit = result.by_unit().assign(start=result.starts.map(show)).rename_axis("unit")
    by_time = result.by_time_since_start(before=longest)
    by_time = by_time.assign(units=result.units_by_time(before=longest))
    after, before = by_time[by_time.index >= 0], by_time[by_time.index < 0]
    each = {unit: result.series(unit).rename(index=show) for unit in by_unit.index}
    series = pd.concat(each, names=["unit", "time"])
    inclusion = (
        result.inclusion.rename_axis(index="unit", columns="control").stack().to_frame("inclusion")
    )
    tables = {
        **effect_tables(result),
        "by_unit": Table(
            "By unit",
            by_unit,
            "Averages over each unit's treated times.",
            by_unit[["start", *_SHOWN]],
        ),
        "by_time_since_start": Table(
            "By time since the start",
            after,
            "Averages over the units that have each time.",
            after[["units", *_SHOWN]].head(2 * _TIMES_SHOWN),
        ),
        "before_the_start": Table(
            "Before the start",
            before,
            "These times were forecast without being seen, so their intervals should hold 0.",
            before[["units", *_SHOWN]].tail(_TIMES_SHOWN),
        ),
        "controls": Table(
            "Controls",
            inclusion,
            "The probability that a control has a weight of its own for a unit.",
            inclusion.nlargest(_CONTROLS_SHOWN, "inclusion"),
        ),
        "series": Table("By unit and time", series, shown=series.iloc[:0]),
    }
    return {name: table for name, table in tables.items() if len(table.frame)}


def _plots(result: PanelImpact) -> dict[str, Plot]:
    captions = {
        "impact": "The treated units' total and its counterfactual, their difference, and its "
        "running sum.",
        "event_study": "The average effect by the time since a unit's start.",
        "unit_effects": "The average effect on each unit.",
        "units": "Each treated unit and its counterfactual.",
    }
    return {
        name: Plot.named(name, caption, result, name in _LEADING)
        for name, caption in captions.items()
    }
