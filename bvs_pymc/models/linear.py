"""The linear model with spike-and-slab selection."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_pymc.arguments import check_choice, check_number, listed
from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.design.basis import centre_columns
from bvs_pymc.design.formula import Formula
from bvs_pymc.design.matrix import Design, read_weights
from bvs_pymc.design.table import as_numbers
from bvs_pymc.exact.linear import route as exact
from bvs_pymc.models.builder import MOST_COMPOUND_COLUMNS, Builder
from bvs_pymc.models.linear_refusals import refuse_undefined
from bvs_pymc.outputs import Chains, Enumeration, Variables
from bvs_pymc.priors import slabs
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.noise import HalfNormalNoise, InverseGammaNoise, Noise
from bvs_pymc.priors.resolved import GaussianSlab, GMixture, needs_full_rank, resolve_slab
from bvs_pymc.regression import Level, Regression, compress
from bvs_pymc.results.posterior import Layout, Scorer
from bvs_pymc.work import Run

if TYPE_CHECKING:
    from bvs_pymc.compound.sampling import Declaration
    from bvs_pymc.modes.search import Modes, ModeSearch

AUTO_COMPOUND_COLUMNS, AUTO_COMPOUND_CELLS = 25, 50_000
"""``method="auto"`` is compound up to this many columns, and this many rows times columns."""


class Linear(Builder):
    """y = α + X_γ β_γ + ε, with ε ~ N(0, σ²) and one indicator γ_j for each term.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."`` or ``"log(y) ~ age + bs(dose, df=4) + sex * region"``.
    data : DataFrame
    slab : slab, optional
        By default, ``GPrior(n)``.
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
    intercept_sd : float, optional
        Give the intercept at the columns' means the prior N(0, (intercept_sd σ)²). By default it
        is flat.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.
    """

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        slab: slabs.Slab | None = None,
        inclusion: Inclusion | None = None,
        noise: Noise | None = None,
        *,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        weights: Any = None,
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
            context=context,
            **shared,
        )
        if not design.formula.intercept:
            raise ValueError("The intercept is always in. Remove '0 +' or '- 1' from the formula.")
        if intercept_sd is not None:
            check_number("intercept_sd", intercept_sd)
        shared |= {"slab": slab, "noise": noise, "always": design.always}
        shared |= {"weights": design.weights, "intercept_sd": intercept_sd}
        slab, noise = self._set_up(design, slab or slabs.GPrior(), noise, standardize, intercept_sd)
        super().__init__(design, shared, {"slab": slab, "noise": noise})
        if intercept_sd is not None and not self._has_prior:
            raise ValueError(f"{slab!r} takes no intercept_sd.")
        refuse_undefined(self._regression, slab, np.array(design.terms)[design.live])

    def _set_up(
        self,
        design: Design,
        slab: slabs.Slab,
        noise: Noise | None,
        standardize: bool,
        intercept_sd: float | None,
    ) -> tuple[slabs.Slab, Noise | None]:
        """Make the `Regression` and the `Level`. Returns the priors as resolved."""
        name, rows, weights = (
            design.formula.response.name,
            len(design.rows),
            design.relative_weights,
        )
        y = as_numbers(design.response, f"The response {name!r}")[:, None].copy()
        [mean], [sd] = centre_columns(y, weights)
        if sd == 0:
            raise ValueError(f"The response {name!r} is constant.")
        shift, scale = (mean, sd) if standardize else (0.0, 1.0)
        centre = design.basis.to_working(design.means)
        X, y = compress(design.X, y[:, 0] / scale, centre, weights)
        squares = np.einsum("ij,ij->j", X, X)
        slab, resolved = resolve_slab(slab, design.terms, design.basis.widths, squares, rows)
        noise = _resolve_noise(noise, slab, (sd / scale) ** 2)

        dof, offset, noise_precision = rows - 1.0, 0.0, 0.0
        if isinstance(noise, InverseGammaNoise):
            dof, offset = dof + noise.df, noise.sum_of_squares
        elif isinstance(noise, HalfNormalNoise):
            dof, noise_precision = dof - 1, noise.scale**-2.0
        average, precision = (mean - shift) / scale, float(rows)
        if intercept_sd is not None:
            precision += intercept_sd**-2.0
            dof, offset = dof + 1, offset + average**2 / (intercept_sd**2 + 1 / rows)
        self._regression = Regression(
            X, y, rows, design.starts, design.space, resolved, dof, offset, noise_precision
        )
        average *= rows / precision
        self._level = Level(design.means, shift, scale, average, precision, intercept_sd)
        self._response_scale = scale
        return slab, noise

    @cached_property
    def _layout(self) -> Layout:
        return self._make_layout(("intercept", "sigma"))

    def _settings(self) -> dict[str, str]:
        settings, sd = super()._settings(), self._level.prior_sd
        if self.priors["noise"] is None:
            settings["noise"] = "p(σ²) ∝ 1/σ²"
        settings["intercept"] = "flat" if sd is None else f"N(0, ({sd:g} σ)²)"
        return settings

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", as_numbers(self.design.response, "The response"))}

    def _suits_compound(self) -> bool:
        rows, columns = self.design.X.shape
        small = columns <= AUTO_COMPOUND_COLUMNS and rows * columns <= AUTO_COMPOUND_CELLS
        return self._has_prior and small

    def _declare(self) -> "Declaration":
        from bvs_pymc.compound.linear import declare_linear

        regression = self._regression
        possible = regression.has_full_rank if self._has_impossible_models else None
        model = declare_linear(self.design, regression, self._level, self.priors["noise"], possible)
        return self._declaration_of(model)

    def _is_possible(self, model: Flags) -> bool:
        return not self._has_impossible_models or self._regression.has_full_rank(model)

    def _search(self) -> "ModeSearch":
        from bvs_pymc.models.linear_search import linear_search

        return linear_search(self._regression)

    def _iteration_seconds(self) -> float:
        return 0.0

    @cached_property
    def _has_impossible_models(self) -> bool:
        regression = self._regression
        everything = np.ones(len(regression.widths), dtype=bool)
        return needs_full_rank(regression.slab) and not regression.has_full_rank(everything)

    def _attainable(self, ranked: Sequence[int]) -> list[int]:
        """Without any term that depends on those before it, if the slab allows no such model."""
        regression, place = self._regression, np.cumsum(self.design.live) - 1
        if not needs_full_rank(regression.slab):
            return list(ranked)
        model = regression.space.forced.copy()
        for term in place[list(ranked)]:
            model[term] = True
            model[term] = regression.has_full_rank(model)
        return [term for term in ranked if model[place[term]]]

    def _start(self, model: Flags, rng: np.random.Generator) -> dict[str, Any]:
        from bvs_pymc.compound.linear_draws import noise_values

        regression = self._regression
        X = regression.X[:, regression.columns_of(model)]
        left = regression.y - X @ np.linalg.lstsq(X, regression.y)[0]
        squares = left @ left + regression.total / regression.rows
        sd = np.sqrt(squares / max(regression.rows - X.shape[1], 1))
        gamma = self._layout.spread(model).astype(np.int64)
        return {"gamma": gamma, **noise_values(self.priors["noise"], sd * rng.lognormal(0, 0.2))}

    def _gibbs(self, modes: "Modes", run: Run) -> Chains:
        from bvs_pymc.gibbs.linear import sample_linear

        return sample_linear(self._regression, modes, run)

    def _enumerate(self, run: Run) -> Enumeration:
        return exact.enumerate_linear(self._regression, run)

    def _enumeration_seconds(self) -> float:
        return exact.estimated_seconds(self._regression)

    @property
    def _scorer(self) -> Scorer:
        return self._score

    def _score(self, models: Flags) -> Floats:
        return exact.score_leading(self._regression, models[:, self.design.live])

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        level, sd = self._level, working["sigma"]
        noise = sd * rng.standard_normal(sd.shape) / np.sqrt(level.precision)
        at_centre = level.shift + level.scale * (level.mean + noise)
        intercept = at_centre - level.scale * (working["beta"] @ self._working_origin)
        g = {"g": working["g"]} if isinstance(self._regression.slab, GMixture) else {}
        return {"intercept": intercept, "sigma": level.scale * sd, "level": at_centre, **g}

    def _free_variables(self, draws: Variables) -> Variables:
        from bvs_pymc.compound.linear_draws import free_variables

        if not (self._has_prior and 1 <= self.design.X.shape[1] <= MOST_COMPOUND_COLUMNS):
            return {}
        noise = self.priors["noise"]
        return free_variables(draws, self.design, self._regression, self._level, noise)

    @property
    def _has_prior(self) -> bool:
        return isinstance(self._regression.slab, GaussianSlab | GMixture)

    @cached_property
    def _working_origin(self) -> Floats:
        """The working coefficients times this is β times the columns' means."""
        return replace(self.design.basis, centre=0 * self._level.centre).to_working(
            self._level.centre
        )

    def _exact_moments(self, result: Enumeration) -> dict[str, Floats]:
        level, origin, moments = self._level, self._working_origin, super()._exact_moments(result)
        mean = level.shift + level.scale * (level.mean - origin @ result.mean)
        variance = result.averages["noise_variance"] / level.precision
        variance += float(origin @ result.covariance @ origin)
        if isinstance(self.priors["slab"], slabs.SSVS):  # what is out is not 0, so draws must tell
            del moments["beta_if_included"]
        return {**moments, "intercept": np.array([mean, level.scale * np.sqrt(variance)])}

    def _predict(
        self,
        fit: Any,
        new: Any,
        ci_prob: float,
        interval: str = "observation",
        weights: Any = None,
        **unknown: Any,
    ) -> pd.DataFrame:
        from bvs_pymc.results.prediction import predict_linear

        if unknown:
            raise TypeError(f"predict takes no argument {listed(unknown)}.")
        check_choice("interval", interval, ("observation", "mean"))
        design, level = self.design, self._level
        rows = design.new_rows(new)
        relative = design.relative_weights if new is None else None
        if weights is not None:
            table = new if isinstance(new, pd.DataFrame) else rows
            average = 1.0 if design.weights is None else design.weights.mean()
            relative = read_weights(weights, table) / average
            if not (np.isfinite(relative) & (relative > 0)).all():
                raise ValueError("The weights of new rows must be positive and finite.")
        scale = np.ones(len(rows)) if relative is None else relative**-0.5
        centred = design.encoder(rows)
        centred -= level.centre
        mean = level.shift + level.scale * level.mean
        table = predict_linear(fit, centred, mean, scale * (interval != "mean"), ci_prob)
        return table.set_axis(rows.index)


def _resolve_noise(noise: Noise | None, slab: slabs.Slab, variance: float) -> Noise | None:
    if not isinstance(noise, InverseGammaNoise | HalfNormalNoise | None):
        raise ValueError(f"noise must be InverseGammaNoise or HalfNormalNoise, not {noise!r}.")
    if noise is None and isinstance(slab, slabs.NormalSlab | slabs.SSVS):
        return InverseGammaNoise(0.9, 0.1, float(variance))
    if noise is not None and isinstance(slab, slabs.BIC | slabs.EmpiricalBayes):
        raise ValueError(f"{slab!r} takes no noise prior.")
    if isinstance(noise, HalfNormalNoise) and isinstance(slab, slabs.HyperG | slabs.ZellnerSiow):
        raise ValueError(f"With {slab!r}, noise must be InverseGammaNoise or None.")
    return noise
