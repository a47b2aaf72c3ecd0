"""``bvs impact``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from cyclopts import Parameter

from bvs_pymc.design.dates import show
from bvs_pymc.design.table import as_numbers
from bvs_pymc.families.series.assumptions import examine
from bvs_pymc.impact.analysis import causal_impact
from bvs_pymc.impact.outliers import FEWEST_ROWS
from bvs_pymc.impact.result import CausalImpact

from .deliver import deliver
from .effect_report import add_placebos, effect_record, effect_tables
from .fit_report import fit_report
from .options import STUDY, FitOptions, Names, OutputOptions, Switch
from .reader import LAYOUT, FileOptions, Long, LongOptions, read_dated, read_long
from .report import Plot, Report, Table
from .series_options import SeriesOptions
from .specifications import parse_spend


@dataclass(frozen=True, kw_only=True)
class ImpactFitOptions(FitOptions):
    """What ``fit`` takes, with the default route of ``causal_impact``."""

    method: Literal["auto", "exact", "gibbs", "compound"] = "gibbs"


_MODEL, _FITTING = SeriesOptions(), ImpactFitOptions()


def impact(
    file: Path,
    /,
    *,
    response: Annotated[Names, Parameter(group=STUDY)],
    pre: Annotated[tuple[str, str], Parameter(group=STUDY)],
    post: Annotated[tuple[str, str], Parameter(group=STUDY)],
    control: Annotated[Names, Parameter(group=STUDY)] = (),
    log: Annotated[Switch, Parameter(group=STUDY)] = False,
    spend: Annotated[str | None, Parameter(group=STUDY)] = None,
    placebos: Annotated[Switch, Parameter(group=STUDY)] = False,
    date: Annotated[str | None, Parameter(group=LAYOUT)] = None,
    date_format: Annotated[str | None, Parameter(group=LAYOUT)] = None,
    unit: Annotated[str | None, Parameter(group=LAYOUT)] = None,
    value: Annotated[str | None, Parameter(group=LAYOUT)] = None,
    missing: Annotated[Literal["raise", "drop"] | None, Parameter(group="Model")] = None,
    calibrate: Annotated[bool, Parameter(group="Model")] = True,
    model: SeriesOptions = _MODEL,
    fitting: ImpactFitOptions = _FITTING,
    output: OutputOptions = OutputOptions(),
    file_options: FileOptions = FileOptions(),
) -> None:
    """Estimate what an intervention did to a time series.

    Parameters
    ----------
    file
        A CSV, Parquet, Excel or Stata file, with a column of dates and a column for each series.
        For one row per date and region, see --unit.
    response
        The treated series. Repeat the flag to sum several.
    pre
        The first and the last time before the intervention, such as 2020-01-01 2020-06-30.
    post
        The first and the last time after it.
    control
        A series that the intervention did not touch. Repeat the flag for more. By default, all.
        "lag(x, 7)" is the column x as it was 7 steps earlier.
    log
        Model logs. Effects stay in the data's units.
    spend
        What the intervention cost: a total, or the column of amounts, which is then no control.
    placebos
        Also run placebos in time and on the controls.
    date
        The column of dates. By default it is found by its name.
    date_format
        How the dates are spelled, such as %d/%m/%Y, or "excel" or "number".
    unit
        For a file in long format, the column that names the series, such as the region.
    value
        With --unit, the column of values. It is needed only if there are several.
    missing
        By default a control's few short holes are filled, and a control with more is left out.
        "raise" refuses it instead. "drop" also skips the rows that a forced control lacks.
    calibrate
        Whether to learn from the controls how much rougher the post-period is than expected.
    """
    if unit is not None:
        layout = LongOptions(unit=unit, response=value, date=date, date_format=date_format)
        long = read_long(file, layout, file_options, [spend], response_flag="--value")
        data, cost = long.wide(long.response), parse_spend(spend, long.data)
        response = tuple(map(str, long.units("--response", response)))
        if isinstance(cost, str):
            cost = _spend_by_time(long, cost, response)
    elif value is not None:
        raise ValueError("--value needs --unit, the column that names the series.")
    else:
        data = _read_wide(file, file_options, date, date_format)
        cost = parse_spend(spend, data)
    result = causal_impact(
        data,
        response,
        pre,
        post,
        controls=control or None,
        transform="log" if log else None,
        ci_prob=output.ci_prob,
        spend=cost,
        calibrate=calibrate,
        missing=missing,
        **model.arguments(),
        **fitting.arguments(),
    )
    report = _report(result, file)
    if placebos:
        add_placebos(report, result, fitting)
    deliver(report, output, result)


def _read_wide(
    file: Path, options: FileOptions, date: str | None, date_format: str | None
) -> pd.DataFrame:
    data = read_dated(file, options, date, date_format)
    if data.index.has_duplicates:
        raise ValueError(
            f"{file} has more than one row for {show(data.index[data.index.duplicated()][0])}. If "
            "it is in long format, name the column of regions with --unit."
        )
    return data


def _spend_by_time(long: Long, column: str, response: Names) -> pd.Series:
    """What was spent on the treated units. It is missing at a time when any of theirs is."""
    amounts = as_numbers(long.data[column], f"Column {column!r}")
    wide = long._replace(data=long.data.assign(**{column: amounts})).wide(column)
    return wide.rename(columns=str)[list(dict.fromkeys(response))].sum(axis="columns", skipna=False)


def _report(result: CausalImpact, file: Path) -> Report:
    fit, study, series = result.fit, result.study, result.series
    if study.options.get("outliers", True) and len(fit.model.series.steps) >= FEWEST_ROWS:
        fit.assumptions = examine(fit, seek_outliers=False)  # The analysis has set them aside.
    report = fit_report(fit, f"Causal impact on {study.actual.name}", file, result.ci_prob)
    report.findings = [*result.findings, *fit.assumptions.alarms]
    report.settings["scale"] = "logs" if study.transform else "the data's own"
    report.tables = {
        **effect_tables(result),
        "controls": report.tables.pop("summary")._replace(title="Controls"),
        **report.tables,
        "series": Table(
            "By time",
            series.rename(index=show),
            shown=series.iloc[study.post_start :, :5].rename(index=show),
        ),
    }
    captions = {
        "components": "The pre-period, split into its parts.",
        "one_step_errors": "If the model suits the data, these errors are independent and near "
        "normal.",
    }
    caption = "The response and its counterfactual, their difference, and its running sum."
    plots = {"impact": Plot.named("impact", caption, result, leads=True)}
    plots |= {name: Plot.named(name, caption, fit) for name, caption in captions.items()}
    if study.controls:
        caption = "The probability that each control has a weight of its own."
        plots["inclusion"] = Plot.named("inclusion", caption, result)
    report.plots = plots | {name: plot for name, plot in report.plots.items() if name == "trace"}
    report.record |= {
        **effect_record(result),
        "widening": result.widening,
        "outliers": [show(time) for time in result.outliers.index],
    }
    return report
