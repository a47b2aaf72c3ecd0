"""The tables, plots and diagnostics that a report of any fit has."""

from pathlib import Path

import pandas as pd

from bvs_pymc.results.compare import Comparison
from bvs_pymc.results.fit import Fit

from .display import MOST_ROWS
from .report import Plot, Report, Table

_TOP_MODELS = 100
_TOP_MODELS_SHOWN = 5


def fit_report(
    fit: Fit, title: str, file: Path, ci_prob: float, check: Comparison | None = None
) -> Report:
    """Describe `fit`. `check` compares it with the exact answer, if the fit itself has not."""
    check = check or fit.check
    models = fit.top_models(_TOP_MODELS).rename(index=lambda place: place + 1).rename_axis("rank")
    models.attrs["probabilities"] = True
    report = Report(
        title,
        settings={
            "file": str(file),
            "model": fit.record.title,
            "method": fit.method,
            **fit.record.settings,
        },
        findings=[_headline(fit), *fit.assumptions.alarms, *fit._hidden_sets(), *fit.notes],
        tables={"summary": _summary(fit, ci_prob)},
        diagnostics=[
            *fit.diagnostics.messages,
            *(text for text in fit.assumptions.paragraphs if text not in fit.assumptions.alarms),
        ],
        record={
            "method": fit.method,
            "inclusion": fit.inclusion,
            "inclusion_error": fit.inclusion_error,
            "expected_size": fit.expected_size,
            "model_size": fit.model_size[fit.model_size > 0],
            "converged": fit.diagnostics.ok,
            "assumptions_ok": fit.assumptions.ok,
            "faults": [vars(fault) for fault in fit.assumptions.faults],
        },
    )
    parameters = fit.parameters(ci_prob).drop(index="intercept", errors="ignore")
    if len(parameters):
        report.tables["parameters"] = Table("Other parameters", parameters)
    report.tables["top_models"] = Table("Best models", models, shown=models.head(_TOP_MODELS_SHOWN))
    sets = fit.credible_sets().rename(index=lambda place: place + 1).rename_axis("set")
    if has_sets := any(len(terms) > 1 for terms in sets["terms"]):
        note = "Each set holds at least one term that is in, with that probability."
        report.tables["credible_sets"] = Table(
            "Credible sets", sets.assign(terms=sets["terms"].map(" or ".join)), note
        )
    if len(fit.inclusion):
        report.plots |= _plots(fit, check, has_sets)
    if check is not None:
        table = check.table
        table.attrs["probabilities"] = True
        shown = _likeliest(table, check.inclusion.max(axis="columns"))
        report.tables["comparison"] = Table("Check by enumeration", table, shown=shown)
        report.diagnostics.insert(0, check.verdict)
        report.record["agrees_with_exact"] = check.agree
    return report


def _headline(fit: Fit) -> str:
    likely = fit.inclusion[fit.layout.free & (fit.inclusion > 0.5)].sort_values(ascending=False)
    named = [f"{term} ({probability:.2f})" for term, probability in likely.head(10).items()]
    rest = f" and {len(likely) - len(named):,} more" if len(likely) > len(named) else ""
    verdict = f"More likely in than out: {', '.join(named)}{rest}."
    if likely.empty:
        verdict = "No candidate is more likely in than out."
    return f"{verdict} The expected number of terms is {fit.expected_size:.1f}."


def _summary(fit: Fit, ci_prob: float) -> Table:
    summary = fit.summary(ci_prob)
    hidden = ["exact_inclusion", "sd_if_included"]
    if not fit.inclusion_error.any():
        hidden.append("inclusion_error")
    shown = _likeliest(summary.drop(columns=hidden, errors="ignore"), summary["inclusion"])
    note = (
        f"The mean, the sd and the {100 * ci_prob:g}% interval are over all models, "
        "in the data's units."
    )
    return Table("Inclusion and coefficients", summary, note, shown)


def _likeliest(table: pd.DataFrame, inclusion: pd.Series) -> pd.DataFrame:
    if len(table) <= MOST_ROWS:
        return table
    return table.iloc[inclusion.reset_index(drop=True).nlargest(MOST_ROWS).index]


def _plots(fit: Fit, check: Comparison | None, has_sets: bool) -> dict[str, Plot]:
    captions = {
        "inclusion": "The probability that each term belongs in the model.",
        "comparison": check and "The sampler's inclusion probabilities beside the exact ones.",
        "credible_sets": has_sets and "Correlated terms, of which at least one is in.",
        "forest": "Each coefficient, with its 95% interval over all models.",
        "coefficients": "Each spike is the probability that the term is out. Each curve is the "
        "coefficient's density when it is in.",
        "top_models": "The most probable models, and the terms in each.",
        "model_image": "Each column is a model, as wide as it is probable. Rows that interlock "
        "are terms that stand in for each other.",
        "model_size": "The number of terms, before and after the data.",
        "residuals": "If the model suits the data, these look like standard normal draws.",
        "trace": fit.method != "exact" and "Chains that have converged cover the same ground.",
    }
    return {
        name: Plot.named(name, caption, check if name == "comparison" else fit)
        for name, caption in captions.items()
        if caption
    }
