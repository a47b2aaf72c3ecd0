"""Inclusion probabilities of several fits, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Protocol

import numpy as np
import pandas as pd

from bvs_pymc.results.display import Printed, Section, leading_rows
from bvs_pymc.support.arguments import listed

_ERRORS = 4.0
_UNRESOLVED = 0.005
"""A chain that never saw a rare state reports no error, so this much is always allowed."""


class HasInclusion(Protocol):
    """What a comparison reads from a fit."""

    @property
    def inclusion(self) -> pd.Series: ...

    @property
    def inclusion_error(self) -> pd.Series: ...


@dataclass(frozen=True, repr=False)
class Comparison(Printed):
    """Several fits' inclusion.

    Attributes
    ----------
    inclusion, error : DataFrame
        By term, with a column for each fit.
    """

    inclusion: pd.DataFrame
    error: pd.DataFrame

    @property
    def largest_difference(self) -> float:
        """The widest gap between any two fits, on any term."""
        return float(np.ptp(self.inclusion.to_numpy(), axis=1).max(initial=0))

    @property
    def disagreements(self) -> list[str]:
        """The terms on which two fits are more than four Monte Carlo errors, and 0.005, apart."""
        apart = np.zeros(len(self.inclusion), dtype=bool)
        for first, second in combinations(self.inclusion, 2):
            allowed = _ERRORS * np.hypot(self.error[first], self.error[second]) + _UNRESOLVED
            apart |= ((self.inclusion[first] - self.inclusion[second]).abs() > allowed).to_numpy()
        return self.inclusion.index[apart].tolist()

    @property
    def agree(self) -> bool:
        """Whether Monte Carlo error explains every difference."""
        return not self.disagreements

    @property
    def verdict(self) -> str:
        """The outcome, in a sentence."""
        names = " and ".join(self.inclusion.columns)
        gap = f"the largest difference in inclusion is {self.largest_difference:.3f}"
        if self.agree:
            return f"The {names} results agree within Monte Carlo error: {gap}."
        return (
            f"The {names} results disagree on {listed(self.disagreements)}, by more than Monte "
            f"Carlo error: {gap}. If the priors are the same, a sampler has not converged."
        )

    @property
    def table(self) -> pd.DataFrame:
        """Each fit's inclusion, followed by its error if it has any."""
        columns = {}
        for name in self.inclusion:
            columns[name] = self.inclusion[name]
            if self.error[name].any():
                columns[f"{name}_error"] = self.error[name]
        return pd.DataFrame(columns)

    def _sections(self) -> list[Section]:
        table = self.table
        table.attrs["probabilities"] = True
        return [*leading_rows(table, self.inclusion.max(axis=1)), self.verdict]


def compare(fits: Mapping[str, HasInclusion] | None = None, /, **named: HasInclusion) -> Comparison:
    """Put the inclusion probabilities of fits side by side, and say whether they agree.

    Parameters
    ----------
    fits : mapping, optional
    **named : Fit
        Two or more fits of the same terms, such as ``exact=exact, compound=fit``.
    """
    results = {**(fits or {}), **named}
    if len(results) < 2 or not all(hasattr(fit, "inclusion_error") for fit in results.values()):
        raise ValueError("compare needs two or more fits, as in compare(exact=exact, gibbs=fit).")
    terms = next(iter(results.values())).inclusion.index
    for name, fit in results.items():
        if len(odd := terms.symmetric_difference(fit.inclusion.index)):
            raise ValueError(f"The fit {name!r} differs from the first in the terms {listed(odd)}.")
    return Comparison(
        pd.DataFrame({name: fit.inclusion for name, fit in results.items()}, index=terms),
        pd.DataFrame({name: fit.inclusion_error for name, fit in results.items()}, index=terms),
    )
