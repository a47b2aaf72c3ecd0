"""The linear model with spike-and-slab selection."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from bvs_pymc.design.basis import centre_columns
from bvs_pymc.design.formula import Formula
from bvs_pymc.design.grouped_rows import GroupedRows
from bvs_pymc.design.groups import slab_widening, suits_nuts, with_groups
from bvs_pymc.design.least_squares import compress
from bvs_pymc.design.matrix import Design
from bvs_pymc.design.table import as_numbers
from bvs_pymc.engines.outputs import Enumeration, Variables
from bvs_pymc.families.builder import Builder
from bvs_pymc.families.linear.exact.route import score_leading
from bvs_pymc.families.linear.groups.ratio import pilot_ratio
from bvs_pymc.families.linear.refusals import refuse_undefined
from bvs_pymc.families.linear.regression import Level, Regression
from bvs_pymc.families.linear.results import LinearFit
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.noise import (
    HalfNormalNoise,
    InverseGammaNoise,
    Noise,
    noise_variables,
    resolve_noise,
)
from bvs_pymc.priors.resolved import Columns
from bvs_pymc.priors.slabs import GPrior, Slab, resolve_slab
from bvs_pymc.support.arguments import check_number
from bvs_pymc.support.arrays import Flags, Floats

AUTO_COMPOUND_COLUMNS, AUTO_COMPOUND_CELLS = 25, 50_000
"""``method="auto"`` is compound up to this many columns, and this many rows times columns."""

_GROUPED_PARTS = {"gibbs": "groups.gibbs", "exact.route": "groups.exact"}


class Linear(Builder):
    """y = α + X_γ β_γ + ε, with ε ~ N(0, σ²) and one indicator γ_j for each term.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."`` or ``"log(y) ~ age + bs(dose, df=4) + sex * region"``. It may add
        ``offset(x)``, and ``(1 | group)`` for intercepts of sd τ, with τ/σ ~ HalfNormal(1).
    data : DataFrame
    slab : slab, optional
        By default, ``GPrior(n)``, widened between any groups that clearly vary more than the noise.
    inclusion : Bernoulli, ExpectedSize or BetaBinomial, optional
        By default, each of p free terms is in with probability min(1/2, 5/p), and an interaction
        needs its margins.
    noise : InverseGammaNoise or HalfNormalNoise, optional
        By default p(σ²) ∝ 1/σ². With `NormalSlab` or `SSVS` that has no proper posterior, and the
        default is ``InverseGammaNoise(0.9, 0.1)``.
    always : collection of str
        Terms that are in every model.
    standardize : bool
        State the priors for columns and a response of sd 1. Otherwise they are in the data's units.
    missing : {"raise", "drop"}
        What to do with a row that has a missing or infinite value in a used column.
    weights : str or array, optional
        Precision weights, or their column: row i has variance σ²/w_i, with w scaled to mean 1.
    frequencies : str or array, optional
        How many times each row was observed, or the column that says so.
    survey_weights : str or array, optional
        Sampling weights, or their column. They weight the likelihood, and are scaled to Kish's
        effective sample size.
    intercept_sd : float, optional
        Give the intercept at the columns' means the prior N(0, (intercept_sd σ)²). By default it
        is flat.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.
    """

    fit_type = LinearFit
    _regression: Regression

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        slab: Slab | None = None,
        inclusion: Inclusion | None = None,
        noise: Noise | None = None,
        *,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        weights: Any = None,
        frequencies: Any = None,
        survey_weights: Any = None,
        intercept_sd: float | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        shared: dict[str, Any] = {"inclusion": inclusion, "standardize": standardize}
        design = Design(
            formula,
            data,
            always=always,
            missing=missing,
            weights=weights,
            frequencies=frequencies,
            survey_weights=survey_weights,
            allow_offset=True,
            allow_groups=True,
            context=context,
            **shared,
        )
        if not design.formula.intercept:
            raise ValueError("The intercept is always in. Remove '0 +' or '- 1' from the formula.")
        design.note_lone_rows()
        if intercept_sd is not None:
            check_number("intercept_sd", intercept_sd)
        shared |= {"slab": slab, "noise": noise, "always": design.always}
        shared |= {**design.per_row, "intercept_sd": intercept_sd}
        slab, noise = self._set_up(design, slab or GPrior(), noise, standardize, intercept_sd)
        self._widening = 1.0 if shared["slab"] or not design.groups else self._widen_slab()
        # No slab that could be stated is the widened one, so that stays a default.
        priors = {"slab": slab if self._widening == 1 else None, "noise": noise}
        super().__init__(design, shared, priors)
        if intercept_sd is not None and self._regression.slab.score:
            raise ValueError(f"{slab!r} takes no intercept_sd.")
        if design.groups is not None and self._regression.slab.score:
            raise ValueError(
                f"{slab!r} scores a least-squares fit, and takes no (1 | {design.groups.name}). "
                "Use a prior, such as GPrior() or HyperG()."
            )
        refuse_undefined(self._regression, slab, np.array(design.terms)[design.live])

    @staticmethod
    def from_summaries(
        correlation: Any, z: Any, rows: int, names: Collection[Any] | None = None, **options: Any
    ) -> Linear:
        """The model of data that are known only by their summaries, with standardised coefficients.

        Parameters
        ----------
        correlation : (column, column) array or DataFrame
            Of up to 5,000 columns. If rounding has made it slightly indefinite, it is repaired.
        z : (column,) array or Series
            Each column's t statistic, in the regression of the response on it alone.
        rows : int
            The number of rows that the summaries came from.
        names : sequence of str, optional
            By default, the labels of `correlation` or of `z`, or x0, x1 and so on.
        **options
            The priors and ``always``, as the class takes them.
        """
        summaries = import_module(f"{__package__}.summaries")  # It builds on this class.
        return summaries.from_summaries(correlation, z, rows, names, **options)

    def _set_up(
        self,
        design: Design,
        slab: Slab,
        noise: Noise | None,
        standardize: bool,
        intercept_sd: float | None,
    ) -> tuple[Slab, Noise | None]:
        """Make the `Regression` and the `Level`. Returns the priors as resolved."""
        name, size, weights = design.formula.response.name, design.size, design.relative_weights
        y = (as_numbers(design.response, f"The response {name!r}") - design.offset)[:, None]
        [mean], [sd] = centre_columns(y, weights)
        if sd == 0:
            raise ValueError(f"The response {name!r} is constant.")
        shift, scale = (mean, sd) if standardize else (0.0, 1.0)
        centre = design.basis.to_working(design.means)
        average, groups, y = (mean - shift) / scale, None, y[:, 0] / scale
        prior_precision = 0.0 if intercept_sd is None else intercept_sd**-2.0
        if design.groups is not None:
            prior = -average, prior_precision
            groups = GroupedRows.of(design.X - centre, y, weights, design.groups.codes, prior)
        X, y = compress(design.X, y, centre, weights)
        slab, resolved = resolve_slab(slab, Columns.of(X, design.terms, design.basis.widths, size))
        noise = resolve_noise(noise, slab, resolved, (sd / scale) ** 2)

        dof, offset, noise_precision = size - 1.0, 0.0, 0.0
        if isinstance(noise, InverseGammaNoise):
            dof, offset = dof + noise.df, noise.sum_of_squares
        elif isinstance(noise, HalfNormalNoise):
            dof, noise_precision = dof - 1, noise.scale**-2.0
        if intercept_sd is not None:
            dof += 1
            offset += average**2 / (intercept_sd**2 + 1 / size) if groups is None else 0.0
        rows = len(design.rows) if design.counts is None else int(design.counts.sum())
        noise_terms = dof, offset, noise_precision
        self._regression = Regression(
            X, design.starts, design.space, resolved, y, rows, size, *noise_terms, groups
        )
        precision = size + prior_precision
        average *= size / precision
        self._level = Level(design.means, shift, scale, average, precision, mean, intercept_sd)
        self._response_scale = scale
        return slab, noise

    def _widen_slab(self) -> float:
        """Build the default slab from columns whose groups' means count for less, if they must."""
        regression, groups = self._regression, self._regression.groups
        assert groups is not None
        widening = slab_widening(pilot_ratio(regression), len(groups.sizes))
        if widening > 1:
            given = regression.given_ratio(np.sqrt((widening - 1) / groups.sizes.mean()))
            self._regression = replace(regression, X=given.X, y=given.y)
        return widening

    def _part(self, name: str) -> ModuleType:
        return super()._part(_GROUPED_PARTS.get(name, name) if self.design.groups else name)

    @cached_property
    def _mean_weight(self) -> float:
        """The precision weight of a row whose noise has the sd σ."""
        weights, counted = self.design.weights, self.design.row_weights
        return 1.0 if weights is None else float(np.average(weights, weights=counted))

    def _labels(self) -> dict[str, Any]:
        return with_groups(self.design.groups, ("intercept", "sigma"))

    def _settings(self) -> dict[str, str]:
        settings, sd = super()._settings(), self._level.prior_sd
        if self.priors["noise"] is None:
            settings["noise"] = "p(σ²) ∝ 1/σ²"
        settings["intercept"] = "flat" if sd is None else f"N(0, ({sd:g} σ)²)"
        if self.design.groups is not None:
            settings["group sd"] = "HalfNormal(σ)"
        if self._widening > 1:
            settings["slab"] = (
                f"{GPrior(self.design.size)!r}, with {self._widening:g} times its variance "
                "between groups"
            )
        return settings

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", as_numbers(self.design.response, "The response"))}

    def _suits_compound(self) -> bool:
        rows, columns = self.design.X.shape
        small = columns <= AUTO_COMPOUND_COLUMNS and rows * columns <= AUTO_COMPOUND_CELLS
        small &= suits_nuts(self.design.groups)
        return small and not self._regression.slab.score

    def _scorer(self, models: Flags) -> Floats:
        if self.design.groups is not None:
            return super()._scorer(models)
        return score_leading(self._regression, models[:, self.design.live])

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        level, sd = self._level, working["sigma"]
        others = {"g": working["g"]} if self._regression.slab.mixture else {}
        if (groups := self._regression.groups) is None:
            noise = sd * rng.standard_normal(sd.shape) / np.sqrt(level.precision)
            at_centre = level.shift + level.scale * (level.mean + noise)
        else:
            ratio = working["group_ratio"]
            common, effects = groups.draw_intercepts(working["beta"], sd, ratio, rng)
            at_centre = level.average + level.scale * common
            effects *= level.scale
            others |= {"group_sd": level.scale * sd * ratio, "group_effect": effects}
        intercept = at_centre - level.scale * (working["beta"] @ self._working_origin)
        return {"intercept": intercept, "sigma": level.scale * sd, "level": at_centre, **others}

    def _free_variables(self, draws: Variables) -> Variables:
        level = self._level
        sd, centred = draws["sigma"] / level.scale, (draws["level"] - level.shift) / level.scale
        found = {"level_score": (centred - level.mean) * np.sqrt(level.precision) / sd}
        if self.design.groups is not None:
            found["group_ratio"] = draws["group_sd"] / draws["sigma"]
        return found | noise_variables(self.priors["noise"], sd)

    @cached_property
    def _working_origin(self) -> Floats:
        """The working coefficients times this is β times the columns' means."""
        return self.design.basis.working_weights(self._level.centre)

    def _exact_moments(self, result: Enumeration) -> dict[str, Floats]:
        if self.design.groups is not None:
            return {}
        level, origin = self._level, self._working_origin
        mean = level.shift + level.scale * (level.mean - origin @ result.mean)
        variance = result.averages["noise_variance"] / level.precision
        variance += float(origin @ result.covariance @ origin)
        return {"intercept": np.array([mean, level.scale * np.sqrt(variance)])}
