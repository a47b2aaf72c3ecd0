"""Groups of flags that the subcommands share. A command takes each as one keyword argument."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from bvs_pymc.support.arguments import check_number

from .folder import check_folder
from .specifications import parse_specification

type Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
type Names = Annotated[tuple[str, ...], Parameter(show_default=False)]

STUDY = Group("Study", sort_key=0)
"""The flags that ask the question, which the help lists first."""

INCLUSIONS = ("Bernoulli", "ExpectedSize", "BetaBinomial")
NOISES = ("InverseGammaNoise", "HalfNormalNoise")


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    """What every model takes.

    Parameters
    ----------
    inclusion
        The prior on which terms are in, as in Python: "Bernoulli(0.2)", "ExpectedSize(3)" or
        "BetaBinomial(1, 1)". By default each of p terms has the probability min(1/2, 5/p).
    always
        A term that is never out. Repeat the flag for more.
    standardize
        Whether the priors are stated for standardised columns.
    """

    inclusion: str | None = None
    always: Names = ()
    standardize: bool = True

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of a builder."""
        inclusion = parse_specification("--inclusion", self.inclusion, INCLUSIONS)
        return {**vars(self), "inclusion": inclusion, "always": list(self.always)}


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions(SelectionOptions):
    """What every regression takes.

    Parameters
    ----------
    missing
        Whether to refuse rows with a missing value, or to drop them.
    """

    missing: Literal["raise", "drop"] = "raise"


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class WeightOptions:
    """How much each row counts, in any regression.

    Parameters
    ----------
    frequencies
        The column that says how many times each row was observed.
    survey_weights
        The column of sampling weights. They are scaled to the effective sample size.
    """

    frequencies: str | None = None
    survey_weights: str | None = None

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of a builder."""
        return dict(vars(self))


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What anything that draws takes.

    Parameters
    ----------
    seed
        The same seed gives the same result.
    cores
        The most cores to use. By default, all.
    quiet
        Show no progress bar.
    """

    seed: Annotated[int | None, Parameter(alias="--random-seed")] = None
    cores: int | None = None
    quiet: Switch = False

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of ``fit``, leaving out those that were not given."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        given["random_seed"] = given.pop("seed", None)
        given["progressbar"] = not given.pop("quiet")
        return given


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True, kw_only=True)
class ChainOptions(RunOptions):
    """What a sampler takes.

    Parameters
    ----------
    draws
        Draws to keep from each chain. By default the route chooses.
    tune
        Iterations to discard from each chain. By default the route chooses.
    chains
        The number of chains.
    """

    draws: int | None = None
    tune: int | None = None
    chains: int | None = None


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True, kw_only=True)
class FitOptions(ChainOptions):
    """What ``fit`` takes.

    Parameters
    ----------
    method
        The route to the posterior.
    """

    method: Literal["auto", "exact", "gibbs", "compound"] = "auto"


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Where the result goes.

    Parameters
    ----------
    json
        Print one JSON object instead of tables.
    out
        A folder for an HTML report, the tables as CSV and the plots as PNG.
    save
        A netCDF file to save the result in, for bvs_pymc.load and ArviZ.
    ci_prob
        The probability that each interval holds.
    """

    json: Switch = False
    out: Path | None = None
    save: Path | None = None
    ci_prob: float = 0.95

    def __post_init__(self) -> None:
        check_number("--ci-prob", self.ci_prob, below=1)
        if self.out is not None:
            check_folder("--out", self.out)
        if self.save is not None:
            check_folder("--save", self.save.parent)
            if self.save.suffix != ".nc":  # so that a slip cannot overwrite the data
                raise ValueError(f"--save needs a name that ends in .nc, not {self.save}.")
