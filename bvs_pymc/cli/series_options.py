"""The flags of a counterfactual's model."""

from dataclasses import dataclass
from typing import Any

from cyclopts import Parameter

from .options import NOISES, Names, SelectionOptions
from .specifications import parse_specification

COMPONENTS = (
    "LocalLevel",
    "LocalLinearTrend",
    "DampedTrend",
    "Seasonal",
    "TrigonometricSeasonal",
    "Autoregressive",
)
SLABS = ("AdaptiveGPrior", "ShrunkGPrior", "GPrior", "NormalSlab")


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class SeriesOptions(SelectionOptions):
    """The options that ``causal_impact`` and its kin pass on to their model.

    Parameters
    ----------
    state
        A component, as in Python: "LocalLevel", "LocalLinearTrend", "DampedTrend", "Seasonal(7)",
        "TrigonometricSeasonal(365.25, 3)" or "Autoregressive(2)". Repeat the flag for more. By
        default, a damped trend, an autoregression and the calendar's season.
    slab
        The prior on the coefficients: "AdaptiveGPrior", the default, "ShrunkGPrior(1, 0.5)",
        "GPrior" or "NormalSlab(1)".
    noise
        The prior on the noise, such as "InverseGammaNoise(0.8, 50)" or "HalfNormalNoise(1)".
    holidays
        A country or a region, such as US or GB-ENG, whose public holidays to model.
    counts
        Whether to model counts. By default, whole numbers from 0 up whose mean is under 25 are.
    outliers
        Whether to set aside spikes and outages before the intervention.
    """

    state: Names = ()
    slab: str | None = None
    noise: str | None = None
    holidays: str | None = None
    counts: bool | None = None
    outliers: bool = True

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of ``causal_impact``."""
        state = [parse_specification("--state", text, COMPONENTS) for text in self.state]
        return {
            **super().arguments(),
            "state": state or None,
            "slab": parse_specification("--slab", self.slab, SLABS),
            "noise": parse_specification("--noise", self.noise, NOISES),
        }
