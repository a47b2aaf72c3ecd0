"""The ordered probit with spike-and-slab selection."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_pymc.arguments import check_number, listed
from bvs_pymc.arrays import Flags
from bvs_pymc.design.formula import Formula
from bvs_pymc.design.levels import read_scale, without_text_order
from bvs_pymc.design.matrix import Design
from bvs_pymc.design.ordinal import OrdinalRegression
from bvs_pymc.exact.ordinal import route as exact
from bvs_pymc.models.builder import MOST_COMPOUND_COLUMNS, Builder
from bvs_pymc.models.cutpoint_prior import USUAL_SD, data_share, fitted_prior
from bvs_pymc.outputs import Chains, Enumeration, Variables
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.resolved import GaussianSlab, resolve_slab
from bvs_pymc.priors.slabs import NormalSlab
from bvs_pymc.results.ordinal import OrdinalFit
from bvs_pymc.results.posterior import Layout
from bvs_pymc.work import Run

if TYPE_CHECKING:
    from bvs_pymc.compound.sampling import Declaration
    from bvs_pymc.modes.search import Modes, ModeSearch

AUTO_COMPOUND_PARAMETERS, AUTO_COMPOUND_CELLS = 30, 50_000
"""``method="auto"`` is compound up to this many columns and cutpoints, and rows times as many."""


class OrderedProbit(Builder):
    """y is level j when c_(j-1) < z ≤ c_j, with z ~ N(X_γ β_γ, 1) and an indicator for each term.

    There is no intercept: the cutpoints c take its place. With two levels this is a binary probit.

    Parameters
    ----------
    formula : str
        Such as ``"rating ~ ."``.
    data : DataFrame
    levels : sequence, optional
        The scale, from lowest to highest. By default, the order of an ordered categorical, or that
        of the numbers. Text with no declared order is refused.
    slab : NormalSlab, optional
        By default, ``NormalSlab(1.0)``. Its sd may be given by term.
    inclusion : Bernoulli, ExpectedSize or BetaBinomial, optional
        By default, each of p free terms is in with probability min(1/2, 5/p), and an interaction
        needs its margins.
    cutpoint_mean, cutpoint_sd : float, optional
        The cutpoints are independent normals with this mean and sd, held in order. By default, 0
        and 3. On a long scale that would stretch the coefficients, so unless the sd is stated, they
        move towards the mean and sd of the cutpoints that the data suggest.
    always : collection of str
        Terms that are in every model.
    standardize : bool
        State the priors for centred columns of sd 1. Otherwise they are in the data's units.
    missing : {"raise", "drop"}
        What to do with a row that has a missing value in a used column, or an answer that is not
        among `levels`.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.

    Attributes
    ----------
    scale : Scale
        The ``levels`` in order, their ``counts``, and the rows' ``codes``, from 0.
    """

    fit_type = OrdinalFit

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        levels: Collection[Any] | None = None,
        slab: NormalSlab | None = None,
        inclusion: Inclusion | None = None,
        *,
        cutpoint_mean: float | None = None,
        cutpoint_sd: float | None = None,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        context: Mapping[str, Any] | None = None,
    ) -> None:
        slab = NormalSlab(1.0) if slab is None else slab
        if not isinstance(slab, NormalSlab):
            raise ValueError(f"The ordered probit's slab must be a NormalSlab, not {slab!r}.")
        if cutpoint_mean is not None:
            check_number("cutpoint_mean", cutpoint_mean, above=-np.inf)
        if cutpoint_sd is not None:
            check_number("cutpoint_sd", cutpoint_sd)
        shared: dict[str, Any] = {"inclusion": inclusion, "standardize": standardize}
        options = {"always": always, "missing": missing, "context": context, **shared}
        design = Design(formula, data, **options)
        response = design.response
        if levels is None and design.formula.centre_numbers:
            response = without_text_order(response)
        self.scale = read_scale(response, levels, drop_others=missing == "drop")
        if (others := self.scale.codes < 0).any():
            dropped = f"Dropped {others.sum():,} rows whose answer is not among the levels: "
            notes = [*design.notes, f"{dropped}{listed(design.response[others].unique())}."]
            design = Design(design.formula, design.rows[~others], **options)
            design.notes[:] = dict.fromkeys(notes + design.notes)
            self.scale = read_scale(design.response, self.scale.levels, drop_others=False)

        squares = np.einsum("ij,ij->j", design.X, design.X)
        _, resolved = resolve_slab(slab, design.terms, design.basis.widths, squares, len(design.X))
        assert isinstance(resolved, GaussianSlab)
        self._regression = OrdinalRegression(
            design.X,
            self.scale.codes,
            len(self.scale.cuts),
            design.starts,
            design.space,
            resolved,
            float(cutpoint_mean or 0),
            float(cutpoint_sd or USUAL_SD),
        )
        # A fitted prior is about centred columns. Stated again, it would be about those as given.
        is_fitted = cutpoint_sd is None and data_share(self._regression) > 0
        self._is_recentred = is_fitted and not standardize
        if self._is_recentred:
            design.centre()
        if is_fitted:
            mean, sd = fitted_prior(self._regression, cutpoint_mean)
            self._regression = replace(self._regression, cutpoint_mean=mean, cutpoint_sd=sd)
        cutpoints = {"cutpoint_mean": cutpoint_mean, "cutpoint_sd": cutpoint_sd}
        filled = {name: getattr(self._regression, name) for name in cutpoints}
        priors = {"slab": slab} if self._is_recentred else {"slab": slab, **filled}
        shared |= {"levels": None if levels is None else self.scale.levels, "slab": slab}
        super().__init__(design, {**shared, **cutpoints, "always": design.always}, priors)

    @cached_property
    def _layout(self) -> Layout:
        dims = dict.fromkeys(("cutpoints", "centred_cutpoints"), ("cut",))
        return self._make_layout(("cutpoints",), dims=dims, coords={"cut": self.scale.cuts})

    def _settings(self) -> dict[str, str]:
        mean, sd = self._regression.cutpoint_mean, self._regression.cutpoint_sd
        settings = {"levels": str(self.scale), **super()._settings()}
        settings = {name: text for name, text in settings.items() if "cutpoint" not in name}
        centred = ", for centred columns" * self._is_recentred
        settings["cutpoints"] = f"N({mean:g}, {sd:g}²), in order{centred}"
        return settings

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", self.scale.codes)}

    def _suits_compound(self) -> bool:
        rows, columns = self.design.X.shape
        size = columns + self._regression.cuts
        return size <= AUTO_COMPOUND_PARAMETERS and rows * size <= AUTO_COMPOUND_CELLS

    def _declare(self) -> "Declaration":
        from bvs_pymc.compound.ordinal import declare_ordinal

        model = declare_ordinal(self.design, self._regression, self.scale.cuts)
        return self._declaration_of(model)

    def _search(self) -> "ModeSearch":
        from bvs_pymc.compound.ordinal_coordinates import ordinal_search

        return ordinal_search(self._regression)

    def _iteration_seconds(self) -> float:
        rows, columns = self.design.X.shape
        return 2e-10 * rows * (columns + 100)

    def _start(self, model: Flags, rng: np.random.Generator) -> dict[str, Any]:
        return {"cut_score": rng.uniform(-1, 1, self._regression.cuts)}

    def _gibbs(self, modes: "Modes", run: Run) -> Chains:
        from bvs_pymc.gibbs.ordinal import sample_ordinal

        return sample_ordinal(self._regression, modes, run)

    def _enumerate(self, run: Run) -> Enumeration:
        return exact.enumerate_ordinal(self._regression, run)

    def _enumeration_seconds(self) -> float:
        return exact.estimated_seconds(self._regression)

    def _in_data_units(self, working: Variables, rng: np.random.Generator) -> Variables:
        variables, centred = super()._in_data_units(working, rng), working["cutpoints"]
        at_centre = variables["beta"] @ self.design.basis.centre
        return {
            **variables,
            "cutpoints": centred + at_centre[..., None],
            "centred_cutpoints": centred,
        }

    def _free_variables(self, draws: Variables) -> Variables:
        from bvs_pymc.compound.ordinal_coordinates import free_variables

        if not 1 <= self.design.X.shape[1] <= MOST_COMPOUND_COLUMNS:
            return {}
        return free_variables(draws, self.design.basis, self._regression)

    def _predict(self, fit: Any, new: Any, ci_prob: float, **unknown: Any) -> pd.DataFrame:
        if unknown:
            raise TypeError(f"predict takes no argument {listed(unknown)}.")
        return fit._mean_probabilities(new)
