"""What the reports of ``bvs impact`` and ``bvs panel`` share: the effect, and its placebos."""

from typing import Any

import bvs_pymc
from bvs_pymc.design.dates import show

from .options import RunOptions
from .report import Plot, Report, Table


def effect_tables(result: Any) -> dict[str, Table]:
    """The summary of a causal impact or a panel, and its returns if it has a spend."""
    summary = result.summary()
    tables = {"effect": Table("Effect", summary, shown=summary.T.rename_axis("quantity"))}
    if result.spend is not None:
        note = "" if result.significant else "The cost is withheld, since the effect may be zero."
        tables["returns"] = Table("Returns", result.returns().rename_axis("ratio"), note)
    return tables


def effect_record(result: Any) -> dict[str, Any]:
    """Their entries in the JSON object."""
    return {name: getattr(result, name) for name in ("p_value", "significant", "spend", "backtest")}


def add_placebos(report: Report, result: Any, run: RunOptions) -> None:
    """Run both kinds of placebo, and add their tables, plots and verdicts."""
    checks: dict[str, Any] = {
        "placebos_in_time": bvs_pymc.placebo_in_time,
        "placebos_on_controls": bvs_pymc.placebo_controls,
    }
    for name, check in checks.items():
        title = name.replace("_", " ").capitalize()
        try:
            found = check(result, random_seed=run.seed, progressbar=not run.quiet, cores=run.cores)
        except ValueError as error:  # too short a history, or no controls: the result still stands
            report.diagnostics.append(f"{title} were not run. {error}")
            continue
        table = found.table.rename(index=show)
        report.tables[name] = Table(title, table, shown=table[list(found.SHOWN)])
        report.plots[name] = Plot.named("placebos", f"{title}.", found)
        report.diagnostics.append(f"{title}: {found.verdict}")
