"""``bvs glm``."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bvs_pymc.families.glm.builder import GLM
from bvs_pymc.families.glm.results import GLMFit

from .deliver import deliver
from .display import MOST_ROWS
from .options import NOISES, FitOptions, ModelOptions, OutputOptions, Switch, WeightOptions
from .reader import FileOptions, read_table
from .report import Report, Table
from .selection import Extras, fit_and_report
from .specifications import parse_specification

SLABS = ("GPrior", "ShrunkGPrior", "NormalSlab", "SSVS", "HyperG", "HyperGN", "ZellnerSiow", "BIC")
_PREDICTIONS = {
    "bernoulli": "Each mean is the probability of the event, and each interval is for that.",
    "binomial": "Each mean is the probability of a success, and each interval is for that.",
}

type FamilyName = Literal["bernoulli", "binomial", "poisson", "negative_binomial", "student_t"]


def glm(
    file: Path,
    formula: str,
    /,
    *,
    family: Annotated[FamilyName, Parameter(group="Model")] = "bernoulli",
    event: Annotated[str | None, Parameter(group="Model", allow_leading_hyphen=True)] = None,
    trials: Annotated[str | None, Parameter(group="Model")] = None,
    slab: Annotated[str | None, Parameter(group="Model")] = None,
    noise: Annotated[str | None, Parameter(group="Model")] = None,
    intercept_sd: Annotated[float | None, Parameter(group="Model")] = None,
    weighting: WeightOptions = WeightOptions(),
    model: ModelOptions = ModelOptions(),
    fitting: FitOptions = FitOptions(),
    check: Annotated[Switch, Parameter(group="Fitting")] = False,
    output: OutputOptions = OutputOptions(),
    predict: Annotated[Path | None, Parameter(group="Output")] = None,
    file_options: FileOptions = FileOptions(),
) -> None:
    """Select the predictors of a yes or no, a count, or a response with outliers.

    Parameters
    ----------
    file
        A CSV, Parquet, Excel or Stata file.
    formula
        Such as "low ~ ." or "claims ~ age + offset(log(holders))". Add "+ (1 | clinic)" for an
        intercept that varies by clinic.
    family
        The response's distribution: yes or no, successes among trials, a count, an overdispersed
        count, or a number with heavy tails.
    event
        Of a yes or no, the value whose probability is modelled. By default, the larger number or
        the later label.
    trials
        For the binomial, the column with each row's number of trials.
    slab
        The prior on the coefficients that are in, as in Python: "GPrior(25)", "ShrunkGPrior",
        "NormalSlab(1)", "SSVS(0.05, 1)", "HyperG(3)", "HyperGN(3)", "ZellnerSiow" or "BIC". By
        default, the g-prior with g = n.
    noise
        For student_t, the prior on its scale, such as "HalfNormalNoise(1)".
    intercept_sd
        The sd of the intercept's normal prior. By default 10, or flat for student_t.
    check
        Enumerate every model too, and compare the sampler with that exact answer.
    predict
        A file of new rows to predict.
    """
    builder = GLM(
        formula,
        read_table(file, file_options),
        family,
        parse_specification("--slab", slab, SLABS),
        trials=trials,
        event=event,
        noise=parse_specification("--noise", noise, NOISES),
        intercept_sd=intercept_sd,
        context={},
        **weighting.arguments(),
        **model.arguments(),
    )
    title, extras = f"Generalised linear model: {formula}", Extras(check, predict)
    note = _PREDICTIONS.get(family, "Each interval is for a new observation.")
    fit, report = fit_and_report(builder, title, file, fitting, extras, file_options, output, note)
    report.record |= {"family": family, "event": builder.event}
    if family != "student_t" and fit.layout.columns:
        _add_ratios(report, fit, output.ci_prob)
    deliver(report, output, fit)


def _add_ratios(report: Report, fit: GLMFit, ci_prob: float) -> None:
    """Put the table of ratios right after that of the coefficients."""
    ratios, link = fit.ratios(ci_prob), fit.model.likelihood.link
    shown = ratios.nlargest(MOST_ROWS, "inclusion") if len(ratios) > MOST_ROWS else ratios
    note = (
        f"Each is the posterior median for one unit of its column, with a {100 * ci_prob:g}% "
        "interval: over all models, and then if its term is in."
    )
    table = Table(f"{ratios.attrs['kind']}s", ratios, note, shown)
    summary = report.tables["summary"]
    summary = summary._replace(note=f"{summary.note} They are on the {link} scale.")
    report.tables = {"summary": summary, "ratios": table} | report.tables | {"summary": summary}
