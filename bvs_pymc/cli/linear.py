"""``bvs linear``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bvs_pymc.models.linear import Linear
from bvs_pymc.results.compare import compare

from .deliver import deliver
from .fit_report import fit_report
from .folder import check_folder
from .options import NOISES, FitOptions, ModelOptions, OutputOptions, Switch
from .reader import FileOptions, read_table
from .report import Table
from .specifications import parse_specification

SLABS = (
    "GPrior",
    "ShrunkGPrior",
    "NormalSlab",
    "SSVS",
    "HyperG",
    "HyperGN",
    "ZellnerSiow",
    "BIC",
    "EmpiricalBayes",
)


def linear(
    file: Path,
    formula: str,
    /,
    *,
    slab: Annotated[str | None, Parameter(group="Model")] = None,
    noise: Annotated[str | None, Parameter(group="Model")] = None,
    weights: Annotated[str | None, Parameter(group="Model")] = None,
    model: ModelOptions = ModelOptions(),
    fitting: FitOptions = FitOptions(),
    check: Annotated[Switch, Parameter(group="Fitting")] = False,
    output: OutputOptions = OutputOptions(),
    predict: Annotated[Path | None, Parameter(group="Output")] = None,
    save: Annotated[Path | None, Parameter(group="Output")] = None,
    reading: FileOptions = FileOptions(),
) -> None:
    """Select the predictors of a continuous response.

    Parameters
    ----------
    file
        A CSV, Parquet, Excel or Stata file.
    formula
        Such as "y ~ ." or "log(y) ~ age + sex * region".
    slab
        The prior on the coefficients that are in, as in Python: "GPrior(25)", "ShrunkGPrior",
        "NormalSlab(1)", "SSVS(0.05, 1)", "HyperG(3)", "HyperGN(3)", "ZellnerSiow", "BIC" or
        "EmpiricalBayes". By default, the g-prior with g = n.
    noise
        The prior on the noise, such as "InverseGammaNoise(0.5, 1)" or "HalfNormalNoise(1)".
    weights
        The column of precision weights.
    check
        Enumerate every model too, and compare the sampler with that exact answer.
    predict
        A file of new rows to predict.
    save
        A netCDF file to save the fit in, for bvs_pymc.load and ArviZ.
    """
    builder = Linear(
        formula,
        read_table(file, reading),
        slab=parse_specification("--slab", slab, SLABS),
        noise=parse_specification("--noise", noise, NOISES),
        weights=weights,
        context={},
        **model.arguments(),
    )
    # Whatever may be refused comes before the sampling, which is the long part.
    new = None if predict is None else builder.design.new_rows(read_table(predict, reading))
    if save is not None:
        check_folder("--save", save.parent)
        if save.suffix != ".nc":  # so that a slip cannot overwrite the data
            raise ValueError(f"--save needs a name that ends in .nc, not {save}.")
    arguments = fitting.arguments()
    sampled = fitting.method != "exact"
    exact = builder.fit(**{**arguments, "method": "exact"}) if check and sampled else None
    fit = builder.fit(**arguments)

    comparison = None if exact is None or fit.check else compare({"exact": exact, fit.method: fit})
    report = fit_report(fit, f"Linear model: {formula}", file, output.ci_prob, comparison)
    if fitting.seed is not None:
        report.settings["seed"] = fitting.seed
    if new is not None:
        predictions = fit.predict(new, output.ci_prob).rename_axis("row")
        note = f"Each interval is for a new observation. Rows are numbered as in {predict}."
        report.tables["predictions"] = Table("Predictions", predictions, note)
    if save is not None:
        save.parent.mkdir(parents=True, exist_ok=True)
        fit.save(save)
    deliver(report, output)
