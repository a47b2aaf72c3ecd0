"""``bvs plan``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bvs_pymc.design.dates import show
from bvs_pymc.impact.checks import Placebos
from bvs_pymc.planning.analysis import plan_experiment
from bvs_pymc.planning.result import ExperimentPlans

from .deliver import deliver
from .options import STUDY, Names, OutputOptions, RunOptions, Switch
from .reader import FileOptions, LongOptions, read_long
from .report import Plot, Report, Table
from .series_options import SeriesOptions
from .unit_values import amounts

_MOST_CURVES = 8

type Counts = Annotated[tuple[int, ...], Parameter(group=STUDY)]


@dataclass(frozen=True, kw_only=True)
class PlanOutputOptions(OutputOptions):
    """Where the plans go. They hold no draws to save."""

    save: Annotated[None, Parameter(parse=False)] = None


_MODEL, _FITTING, _OUTPUT = SeriesOptions(), RunOptions(), PlanOutputOptions()


def plan(
    file: Path,
    /,
    *,
    layout: LongOptions,
    length: Counts,
    size: Counts,
    include: Annotated[Names, Parameter(group=STUDY)] = (),
    exclude: Annotated[Names, Parameter(group=STUDY)] = (),
    costs: Annotated[Names, Parameter(group=STUDY)] = (),
    budget: Annotated[float | None, Parameter(group=STUDY)] = None,
    top: Annotated[int, Parameter(group=STUDY)] = 5,
    power: Annotated[float, Parameter(group=STUDY)] = 0.8,
    log: Annotated[Switch, Parameter(group=STUDY)] = False,
    model: SeriesOptions = _MODEL,
    fitting: RunOptions = _FITTING,
    output: PlanOutputOptions = _OUTPUT,
    file_options: FileOptions = FileOptions(),
) -> None:
    """Rank sets of units to treat, by the smallest effect that an experiment would detect.

    Parameters
    ----------
    file
        A CSV, Parquet, Excel or Stata file of the history, with a row for each unit and time.
    length
        The time steps that the experiment would last. Repeat the flag for more.
    size
        The number of units to treat. Repeat the flag for more.
    include
        A unit that must be treated. Repeat the flag for more.
    exclude
        A unit that must not be treated, and remains a control. Repeat the flag for more.
    costs
        The cost of treating a unit for one time step: one number, the column of costs, or for
        each unit such as Austin=500.
    budget
        The most that a plan may cost.
    top
        The number of sets to keep for each size and length.
    power
        The wanted probability of a significant result.
    log
        Model logs, as the analysis will.
    """
    long = read_long(file, layout, file_options, costs)
    plans = plan_experiment(
        long.data,
        long.response,
        long.unit,
        long.time,
        length,
        size,
        include=long.units("--include", include),
        exclude=long.units("--exclude", exclude),
        costs=amounts(long, "--costs", costs),
        budget=budget,
        top=top,
        power=power,
        transform="log" if log else None,
        ci_prob=output.ci_prob,
        **model.arguments(),
        **fitting.arguments(),
    )
    deliver(_report(plans, file, log), output)


def _report(plans: ExperimentPlans, file: Path, log: bool) -> Report:
    table = plans.table.assign(units=[tuple(map(str, units)) for units in plans.table["units"]])
    backtests = plans.backtests.rename(index=show, level="start")
    curves, leading = plans.power_curve(), plans.leading.index[:_MOST_CURVES]
    chosen, judged = ([show(time) for time in ends] for ends in (plans.chosen_on, plans.judged_on))
    tables = {
        "plans": Table("Plans", table, "An effect of 0.05 is one of 5%." * plans.relative),
        "power": Table(
            "Power",
            curves.rename(columns="rank {}".format),
            shown=curves[leading].iloc[::4].round(3).rename(columns="rank {}".format),
        ),
        "backtests": Table(
            "Backtests",
            backtests,
            "Nothing happened in these stretches, so each effect is an error.",
            shown=backtests.loc[[1], list(Placebos.SHOWN)],
        ),
    }
    caption = "The probability that each plan detects an effect. A dot marks its detectable effect."
    return Report(
        f"Plans for an experiment on {plans.response}",
        {"file": str(file), "scale": "logs" if log else "the data's own"},
        plans.findings,
        tables,
        {"power": Plot.named("power", caption, plans, leads=True)},
        record={
            "power": plans.power,
            "ci_prob": plans.ci_prob,
            "chosen_on": chosen,
            "judged_on": judged,
        },
    )
