"""The ordered probit with spike-and-slab selection."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from types import ModuleType
from typing import Any

import numpy as np

from bvs_pymc.design.formula import Formula
from bvs_pymc.design.groups import suits_nuts, with_groups
from bvs_pymc.design.matrix import Design
from bvs_pymc.engines.outputs import Variables
from bvs_pymc.families.builder import Builder
from bvs_pymc.families.ordinal.cutpoint_prior import USUAL_SD, data_share, fitted_prior
from bvs_pymc.families.ordinal.levels import read_scale, without_text_order
from bvs_pymc.families.ordinal.regression import OrdinalRegression
from bvs_pymc.families.ordinal.results import OrdinalFit
from bvs_pymc.families.refusals import refuse_precision_weights
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.resolved import Columns
from bvs_pymc.priors.slabs import NormalSlab, Slab, resolve_slab
from bvs_pymc.support.arguments import check_number, listed

AUTO_COMPOUND_PARAMETERS, AUTO_COMPOUND_CELLS = 30, 50_000
"""``method="auto"`` is compound up to this many columns and cutpoints, and rows times as many."""


class OrderedProbit(Builder):
    """y is level j when c_(j-1) < z ≤ c_j, with z ~ N(X_γ β_γ, 1) and an indicator for each term.

    There is no intercept: the cutpoints c take its place. With two levels this is a binary probit.

    Parameters
    ----------
    formula : str
        Such as ``"rating ~ ."``. It may add ``(1 | group)``, for intercepts of sd HalfNormal(1).
    data : DataFrame
    levels : sequence, optional
        The scale, from lowest to highest. By default, the order of an ordered categorical, or that
        of the numbers. Text with no declared order is refused.
    slab : NormalSlab, optional
        By default, ``NormalSlab(1.0)``. Its sd may be given by term. The default is wider for
        terms that differ between groups, if those clearly vary more than z does within them.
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
    weights : None
        Refused, with the arguments that do take weights.
    frequencies : str or array, optional
        How many times each row was observed, or the column that says so.
    survey_weights : str or array, optional
        Sampling weights, or their column. They weight the likelihood, and are scaled to Kish's
        effective sample size.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.

    Attributes
    ----------
    scale : Scale
        The ``levels`` in order, their ``counts``, and the rows' ``codes``, from 0.
    """

    fit_type = OrdinalFit
    _regression: OrdinalRegression

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        levels: Collection[Any] | None = None,
        slab: Slab | None = None,
        inclusion: Inclusion | None = None,
        *,
        cutpoint_mean: float | None = None,
        cutpoint_sd: float | None = None,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        weights: None = None,
        frequencies: Any = None,
        survey_weights: Any = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        refuse_precision_weights(weights)
        if cutpoint_mean is not None:
            check_number("cutpoint_mean", cutpoint_mean, above=-np.inf)
        if cutpoint_sd is not None:
            check_number("cutpoint_sd", cutpoint_sd)
        shared: dict[str, Any] = {"inclusion": inclusion, "standardize": standardize}
        options = {"always": always, "missing": missing, "context": context, **shared}
        options["allow_groups"] = True
        weighting = {"frequencies": frequencies, "survey_weights": survey_weights}
        design = Design(formula, data, **weighting, **options)
        response = design.response
        if levels is None and not design.formula.as_in_format_1:
            response = without_text_order(response)
        self.scale = read_scale(response, levels, missing == "drop", design.counts)
        if (others := self.scale.codes < 0).any():
            dropped = f"Dropped {others.sum():,} rows whose answer is not among the levels: "
            notes = [*design.notes, f"{dropped}{listed(design.response[others].unique())}."]
            weighting = {name: values[~others] for name, values in design.per_row.items()}
            design = Design(design.formula, design.rows[~others], **weighting, **options)
            design.notes[:] = dict.fromkeys(notes + design.notes)
            self.scale = read_scale(design.response, self.scale.levels, False, design.counts)

        design.note_lone_rows()
        columns = Columns.of(design.X, design.terms, design.basis.widths, design.size)
        stated_slab = slab
        slab, resolved = resolve_slab(NormalSlab(1.0) if slab is None else slab, columns)
        if resolved.gram_weight or resolved.spike_sd or resolved.scales_with_noise:
            raise ValueError(f"The ordered probit's slab must be a NormalSlab, not {slab!r}.")
        self._regression = OrdinalRegression(
            design.X,
            design.starts,
            design.space,
            resolved,
            self.scale.codes,
            len(self.scale.cuts),
            float(cutpoint_mean or 0),
            float(cutpoint_sd or USUAL_SD),
            design.row_weights,
            None if design.groups is None else design.groups.codes,
        )
        if design.groups is not None and stated_slab is None:
            terms = list(compress(design.terms, design.live))
            slab = super()._part("grouped_slab").default_slab(self._regression, terms)
            self._regression = replace(self._regression, slab=slab.resolve(columns))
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
        shared |= {"levels": None if levels is None else self.scale.levels, "slab": stated_slab}
        shared |= {**cutpoints, **design.per_row, "always": design.always}
        super().__init__(design, shared, priors)

    def _part(self, name: str) -> ModuleType:
        is_plain = self.design.row_weights is None and self.design.groups is None
        return super()._part("marginal.gibbs" if name == "gibbs" and not is_plain else name)

    def _labels(self) -> dict[str, Any]:
        dims = dict.fromkeys(("cutpoints", "centred_cutpoints"), ("cut",))
        coords = {"cut": self.scale.cuts}
        return with_groups(self.design.groups, ("cutpoints",), dims=dims, coords=coords)

    def _settings(self) -> dict[str, str]:
        mean, sd = self._regression.cutpoint_mean, self._regression.cutpoint_sd
        settings = {"levels": str(self.scale), **super()._settings()}
        settings = {name: text for name, text in settings.items() if "cutpoint" not in name}
        centred = ", for centred columns" * self._is_recentred
        settings["cutpoints"] = f"N({mean:g}, {sd:g}²), in order{centred}"
        if self.design.groups is not None:
            settings["group sd"] = "HalfNormal(1)"
        return settings

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", self.scale.codes)}

    def _suits_compound(self) -> bool:
        rows, columns = self.design.X.shape
        size = columns + self._regression.cuts
        small = size <= AUTO_COMPOUND_PARAMETERS and rows * size <= AUTO_COMPOUND_CELLS
        return small and suits_nuts(self.design.groups)

    def _iteration_seconds(self) -> float:
        rows, columns = self.design.X.shape
        return 2e-10 * rows * (columns + 100)

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        basis, centred = self.design.basis, working["cutpoints"]
        at_centre = working["beta"] @ basis.working_weights(basis.centre)
        found = {"cutpoints": centred + at_centre[..., None], "centred_cutpoints": centred}
        names = () if self.design.groups is None else ("group_sd", "group_effect")
        return found | {name: working[name] for name in names}

    def _free_variables(self, draws: Variables) -> Variables:
        if self.design.groups is not None:
            return {}
        free = self._regression.unconstrained(draws["centred_cutpoints"])
        return {"centred_cutpoints_unconstrained": free}
