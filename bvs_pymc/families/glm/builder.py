"""Generalised linear models with spike-and-slab selection."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.design.basis import centre_columns
from bvs_pymc.design.formula import Formula
from bvs_pymc.design.groups import group_means, slab_widening, suits_nuts, with_groups
from bvs_pymc.design.least_squares import compress
from bvs_pymc.design.matrix import Design
from bvs_pymc.design.table import as_numbers
from bvs_pymc.engines.outputs import Variables
from bvs_pymc.families.builder import Builder
from bvs_pymc.families.glm import reading
from bvs_pymc.families.glm.laplace import find_mode
from bvs_pymc.families.glm.likelihoods import FAMILIES, LEAST_NU
from bvs_pymc.families.glm.refusals import check_options, refuse_undefined
from bvs_pymc.families.glm.regression import SPREAD, WIDTH, GLMRegression, NoisePrior
from bvs_pymc.families.glm.results import GLMFit
from bvs_pymc.families.refusals import refuse_precision_weights
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.noise import (
    HalfNormalNoise,
    InverseGammaNoise,
    Noise,
    noise_variables,
    resolve_noise,
)
from bvs_pymc.priors.resolved import Columns, ResolvedSlab
from bvs_pymc.priors.slabs import GPrior, Slab, resolve_slab
from bvs_pymc.support.arrays import Floats, Ints

AUTO_COMPOUND_COLUMNS, AUTO_COMPOUND_CELLS = 25, 20_000
"""``method="auto"`` is compound up to this many columns, and this many rows times columns."""

USUAL_INTERCEPT_SD = 10.0
_MOST_PILOT_COLUMNS = 200


class GLM(Builder):
    """A response whose linear predictor is η = α + X_γ β_γ, with one indicator γ_j for each term.

    Parameters
    ----------
    formula : str
        Such as ``"low ~ ."``. It may hold ``offset(log(exposure))``, and one varying intercept,
        ``(1 | clinic)``.
    data : DataFrame
    family : {"bernoulli", "binomial", "poisson", "negative_binomial", "student_t"}
        The first two have the logit link, the next two the log link, and the last none.
    slab : slab, optional
        By default, ``GPrior(n)``. It is built from X'WX, where W is each row's Fisher information
        in the fit with only an intercept, and widened between any groups that clearly vary more
        than one row's noise. `EmpiricalBayes` is for linear models only.
    inclusion : Bernoulli, ExpectedSize or BetaBinomial, optional
        By default, each of p free terms is in with probability min(1/2, 5/p), and an interaction
        needs its margins.
    trials : str or array, optional
        For the binomial, whose response is the number of successes: each row's trials, or their
        column.
    event : optional
        For the Bernoulli, the one of the response's two values whose probability is modelled. By
        default it is True, the larger number, or the later label.
    noise : InverseGammaNoise or HalfNormalNoise, optional
        For Student's t, the prior on σ, as in `Linear`.
    always : collection of str
        Terms that are in every model.
    standardize : bool
        State the priors for columns of sd 1. Otherwise they are in the data's units.
    missing : {"raise", "drop"}
        What to do with a row that has a missing or infinite value in a used column.
    weights : None
        Refused, with the arguments that do take weights.
    frequencies : str or array, optional
        The number of identical rows that each row stands for, or their column.
    survey_weights : str or array, optional
        Sampling weights, or their column. They weigh the log likelihood, scaled to sum to Kish's
        effective size.
    intercept_sd : float, optional
        The intercept at the columns' means is N(0, intercept_sd²), by default with an sd of 10.
        For Student's t it is as in `Linear`.
    context : mapping, optional
        Functions and constants for the formula. By default, those of the calling code.

    Attributes
    ----------
    family : str
    likelihood : Likelihood
    event
        The Bernoulli's event, and otherwise None.
    y, trials : (row,) float
        The response as numbers, and each row's trials, which are 1 outside the binomial.
    """

    fit_type = GLMFit
    _regression: GLMRegression

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        family: str = "bernoulli",
        slab: Slab | None = None,
        inclusion: Inclusion | None = None,
        *,
        trials: Any = None,
        event: Any = None,
        noise: Noise | None = None,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = "raise",
        weights: None = None,
        frequencies: Any = None,
        survey_weights: Any = None,
        intercept_sd: float | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        refuse_precision_weights(weights)
        check_options(family, trials, event, noise, intercept_sd)
        shared: dict[str, Any] = {"inclusion": inclusion, "standardize": standardize}
        self.design = design = Design(
            formula,
            data,
            always=always,
            missing=missing,
            trials=trials,
            frequencies=frequencies,
            survey_weights=survey_weights,
            context=context,
            allow_offset=True,
            allow_groups=True,
            **shared,
        )
        if not design.formula.intercept:
            raise ValueError("The intercept is always in. Remove '0 +' or '- 1' from the formula.")
        if not standardize:
            design.centre()
        self.family, self.likelihood, self.event = family, FAMILIES[family], None
        self.trials = design.per_row.get("trials", np.ones(len(design.rows)))
        if family == "bernoulli":
            self._outcomes = reading.two_outcomes(design.response, event)
            self.event = self._outcomes[1]
        self.y = self._read_response()
        shared |= {"family": family, "event": self.event, "slab": slab, "noise": noise}
        shared |= {"always": design.always, "intercept_sd": intercept_sd, **design.per_row}
        priors = self._set_up(GPrior() if slab is None else slab, noise, standardize, intercept_sd)
        refuse_undefined(self._regression, priors["slab"], np.array(design.terms)[design.live])
        self._widening = 1.0
        if slab is None and design.groups is not None:
            self._widening = self._widen_slab(design.groups.codes)
        # No slab that could be stated is the widened one, so that stays a default.
        super().__init__(design, shared, priors | ({"slab": None} if self._widening > 1 else {}))

    def _read_response(self) -> Floats:
        values = self.design.response
        if self.family == "bernoulli":
            return (values.astype(object) == self.event).to_numpy(dtype=float)
        if self.family == "student_t":
            return as_numbers(values, f"The response {values.name!r}")
        return reading.read_counts(values, self.trials if self.family == "binomial" else None)

    def _set_up(
        self, slab: Slab, noise: Noise | None, standardize: bool, intercept_sd: float | None
    ) -> dict[str, Any]:
        """Make the `GLMRegression`. Returns the priors as resolved."""
        design, regression = self.design, self._without_priors(standardize)
        information = _information(regression)
        centre = information @ design.X / information.sum()
        X = compress(design.X, np.zeros(len(information)), centre, information)[0]
        columns = Columns.of(X, design.terms, design.basis.widths, design.size)
        slab, resolved = resolve_slab(slab, columns)
        if resolved.score and intercept_sd is not None:
            raise ValueError(f"{slab!r} takes no intercept_sd.")
        priors: dict[str, Any] = {"slab": slab}
        if regression.has_noise:
            [sd] = centre_columns(regression.y[:, None].copy(), design.relative_weights)[1]
            priors["noise"] = noise = resolve_noise(noise, slab, resolved, sd**2)
        elif intercept_sd is None and not resolved.score:
            intercept_sd = USUAL_INTERCEPT_SD
        self._intercept_sd = intercept_sd
        self._regression = replace(
            regression,
            X=X,
            information=information,
            predictors=np.asfortranarray(design.X),
            slab=resolved,
            groups=None if design.groups is None else design.groups.codes,
            level_precision=0.0 if intercept_sd is None else intercept_sd**-2.0,
            noise=_noise_prior(noise),
        )
        return priors

    def _widen_slab(self, codes: Ints) -> float:
        """As in the linear model, let the groups' means count for less in the default slab."""
        regression = self._regression
        (rows, columns), predictors = regression.predictors.shape, regression.predictors
        is_small = columns <= min(rows / 4, _MOST_PILOT_COLUMNS)
        pilot = regression.columns_of(regression.space.forced | is_small)
        spread = np.exp(find_mode(regression, np.flatnonzero(pilot)).scales[SPREAD])
        # On the link's scale, one observation is as good as a normal one with this sd.
        weights = regression.information
        noise = np.sqrt(regression.size / weights.sum())
        if (widening := slab_widening(spread / noise, regression.group_count, noise)) > 1:
            narrowed = (
                predictors - (1 - widening**-0.5) * group_means(predictors, weights, codes)[codes]
            )
            X = compress(narrowed, np.zeros(rows), weights @ narrowed / weights.sum(), weights)[0]
            self._regression = replace(regression, X=X)
        return widening

    def _without_priors(self, standardize: bool) -> GLMRegression:
        """The model with only an intercept, whose mode is the maximum likelihood fit."""
        design, y, offset = self.design, self.y, self.design.offset
        name, none = design.formula.response.name, design.X[:, :0]
        weights = np.ones(len(y)) if design.row_weights is None else design.row_weights
        self._shift = 0.0
        if self.family == "student_t":
            reading.check_spread(name, y - offset, weights)
            y, offset = y - offset, 0 * offset
            if standardize:
                centred = y[:, None].copy()
                [self._shift], [self._response_scale] = centre_columns(
                    centred, design.relative_weights
                )
                if not self._response_scale:
                    raise ValueError(f"The response {name!r} is constant.")
                y = centred[:, 0] / self._response_scale
        else:
            reading.check_informative(name, y, self.trials if self.family == "binomial" else None)
        slab = ResolvedSlab(0.0, np.empty(0), np.empty(0), score="bic")
        rows = y, self.trials, weights, offset, weights, None, self.likelihood, float(design.size)
        return GLMRegression(
            none, design.starts, design.space, slab, none, *rows, 0.0, NoisePrior()
        )

    @property
    def _title(self) -> str:
        name = self.family.replace("_t", "-t").replace("_", " ").capitalize()
        return f"{name} {super()._title}"

    def _labels(self) -> dict[str, Any]:
        # α has no posterior mean where the counts may be Poisson, so 1/√α stands beside it.
        derived = ("overdispersion",) if self.family == "negative_binomial" else ()
        parameters = ("intercept", *self.likelihood.dispersions, *derived)
        return with_groups(self.design.groups, parameters)

    def _settings(self) -> dict[str, str]:
        settings = {"family": f"{self.family}, with the {self.likelihood.link} link"}
        if self.family == "bernoulli":
            weights = self.design.per_row.get("frequencies", self.trials)
            settings["event"] = (
                f"{self.design.formula.response.name} is {self.event!r}, in "
                f"{weights @ self.y:,.0f} of {weights.sum():,.0f} rows, and not "
                f"{self._outcomes[0]!r}"
            )
        settings |= super()._settings()
        if self._widening > 1:
            slab, factor = GPrior(self.design.size), self._widening
            settings["slab"] = f"{slab!r}, with {factor:g} times its variance between groups"
        sd, has_noise = self._intercept_sd, self._regression.has_noise
        if has_noise and self.priors["noise"] is None:
            settings["noise"] = "p(σ²) ∝ 1/σ²"
        spread = f"({sd:g} σ)" if sd and has_noise else f"{sd or 0:g}"
        settings["intercept"] = "flat" if sd is None else f"N(0, {spread}²)"
        return settings

    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        return {"y": ("row", self.y if self._regression.has_noise else self.y.astype(np.int64))}

    def _suits_compound(self) -> bool:
        (rows, columns), regression = self.design.X.shape, self._regression
        small = columns <= AUTO_COMPOUND_COLUMNS and rows * columns <= AUTO_COMPOUND_CELLS
        return small and not regression.slab.score and suits_nuts(self.design.groups)

    def _iteration_seconds(self) -> float:
        return 2e-8 * len(self.y)

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        regression, scales, unit = self._regression, working["scales"], self._response_scale
        level = self._shift + unit * working["level"]
        origin = self.design.basis.working_weights(self.design.means)
        found = {"intercept": level - unit * (working["beta"] @ origin), "level": level}
        found |= {name: values[..., 0] for name, values in regression.dispersions(scales).items()}
        if regression.has_noise:
            found["sigma"] = unit * found["sigma"]
        if "alpha" in found:
            found["overdispersion"] = found["alpha"] ** -0.5
        if regression.slab.mixture:
            found["g"] = np.exp(2 * scales[..., WIDTH])
        if regression.group_count:
            found["group_sd"] = unit * np.exp(scales[..., SPREAD] + regression.log_noise(scales))
            found["group_effect"] = unit * working["effects"]
        return found

    def _free_variables(self, draws: Variables) -> Variables:
        unit = self._response_scale
        found = {"working_level": (draws["level"][..., None] - self._shift) / unit}
        if "sigma" in draws:
            found |= noise_variables(self.priors["noise"], draws["sigma"] / unit)
            found["nu_excess"] = draws["nu"] - LEAST_NU
        if "group_sd" in draws:
            found["group_ratio"] = draws["group_sd"] / draws.get("sigma", 1.0)
        return found


def _information(empty: GLMRegression) -> Floats:
    """The W of the slab's X'WX: each row's information in the empty model's fit.

    This follows Sabanés Bové and Held (2011). Student's t has the linear model's slab.
    """
    if empty.has_noise:
        return empty.weights
    mode = find_mode(empty, np.empty(0, np.int64), tolerance=1e-9)
    eta, dispersions = mode.eta + empty.offset, empty.dispersions(mode.scales)
    return empty.weights * empty.likelihood.information(eta, empty.trials, **dispersions)


def _noise_prior(noise: Noise | None) -> NoisePrior:
    if isinstance(noise, InverseGammaNoise):
        return NoisePrior(float(noise.df), float(noise.sum_of_squares))
    if isinstance(noise, HalfNormalNoise):
        return NoisePrior(-1.0, 0.0, noise.scale**-2.0)
    return NoisePrior()
