"""Running the checks on a regression, so that one fault is not also reported as the others.

Outliers bend and widen the residuals, and a curve or uneven noise makes rows look like outliers.
So the patterns are looked for without the outliers, which are then judged again under the patterns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bvs_pymc.results.assumptions import Assumptions, Fault, consequence
from bvs_pymc.results.checks import outliers, patterns
from bvs_pymc.results.checks.patterns import Curve, Spread
from bvs_pymc.results.checks.refit import Gaussian, Likelihood, Refit, likeliest
from bvs_pymc.results.checks.reselection import changes, has_newcomer, reselect
from bvs_pymc.support.arguments import listed
from bvs_pymc.support.arrays import Flags, Floats

_FEWEST_DOF, _MOST_ROUNDS, _MOST_CURVES = 5, 3, 3
_FAR_APART = 9.0
_ABSURD = 100.0
"""A row this remote is named whatever it changes, since it is nearly always a mistake."""

_TESTED_CELLS, _TESTED_COLUMNS = 100_000, (15, 100)


@dataclass(eq=False)
class Examination:
    """The checks on one fit.

    Attributes
    ----------
    fit : Fit
    likelihood : Likelihood
    spread : callable, optional
        The family's test of its noise, given a `Refit` and the terms to look along.
    real_outliers : str
        What to do if the outliers are no mistake.
    """

    fit: Any
    likelihood: Likelihood
    spread: Callable[[Refit, Flags], Spread | None] | None = None
    real_outliers: str = ""

    def run(self, scope: str, further: Callable[[Refit], list[Fault]] | None = None) -> Assumptions:
        """Every fault. `further` finds the family's own, in a fit that lacks the outliers."""
        if unchecked := self.unchecked:
            return unchecked
        with np.errstate(all="ignore"):  # A dependent column's pivot is 0, and is then ruled out.
            clean = self._without_outliers()
            curves, spread, mended = self.patterns(clean)
            for _ in range(_MOST_ROUNDS if curves or spread else 0):
                # Overdispersed counts have a longer tail than their variance alone would give.
                lenient = replace(mended, precision=mended.precision / 3) if spread else mended
                excused = (clean.counts == 0) & ~outliers.outlying(lenient)
                if not excused.any():
                    break
                clean = replace(clean, counts=np.where(excused, self.first.counts, clean.counts))
                curves, spread, mended = self.patterns(clean)
            faults = self._row_faults(clean) + self._pattern_faults(clean, curves, spread)
            return Assumptions((*faults, *(further(clean) if further else ())), scope)

    @cached_property
    def first(self) -> Refit:
        """The likely terms, on all of the rows."""
        return Refit.of(self.fit.model.design, self.likelihood, self.fit.posterior.inclusion)

    @property
    def unchecked(self) -> Assumptions | None:
        """The result, if the residuals are too few or too small to check."""
        if self.first.solution.dof < _FEWEST_DOF:
            return Assumptions((), "There are too few rows to check the model.")
        if self.first.is_perfect and not self.remoteness.any():  # One huge row dwarfs the rest.
            return Assumptions((), "The fit is perfect, so there are no residuals to check.")
        return None

    def patterns(self, refit: Refit) -> tuple[list[Curve], Spread | None, Refit]:
        """The curves and the spread, and the fit that allows for them."""
        most = int(np.clip(_TESTED_CELLS // len(refit.counts), *_TESTED_COLUMNS))
        terms = likeliest(refit.design, self.fit.posterior.inclusion, most)
        curves: list[Curve] = []
        if refit.solution.dof < _FEWEST_DOF + _MOST_CURVES or refit.is_perfect:
            return [], None, refit
        while len(curves) < _MOST_CURVES and (curve := patterns.strongest_curve(refit, terms)):
            curves.append(curve)
            model = refit.model | (self._live_names == curve.term)
            refit = replace(refit, model=model, curves=(*refit.curves, curve.square))
        if not (spread := self.spread and self.spread(refit, terms)):
            return curves, None, refit
        # A few noisy rows can feign a curve.
        even = replace(refit, precision=spread.precision, curves=())
        curves = [c for c in curves if patterns.is_needed(even, c, 1 / (terms.sum() + 1))]
        return curves, spread, replace(even, curves=tuple(curve.square for curve in curves))

    @cached_property
    def _live_names(self) -> Any:
        return np.array(self.fit.layout.terms, dtype=object)[self.fit.layout.live]

    @cached_property
    def remoteness(self) -> Floats:
        """How far out each row lies among the predictors."""
        return outliers.remoteness(self.first.design.X, self.first.design.basis.widths)

    def _without_outliers(self) -> Refit:
        first, far = self.first, self.remoteness
        if isinstance(self.likelihood, Gaussian):
            far = np.maximum(far, outliers.remoteness(self.likelihood.y[:, None]))
        suspects, refit = outliers.at_most_a_tenth(far) | outliers.outlying(first), first
        for _ in range(_MOST_ROUNDS):
            if np.array_equal(suspects, refit.counts == 0):
                return refit
            if first.solution.dof - first.counts[suspects].sum() < _FEWEST_DOF - 1:
                return refit
            refit = replace(refit, counts=first.counts * ~suspects)
            # The suspects may have hidden a term, without which they would seem ordinary.
            if has_newcomer(refit) and ((chosen := self._chosen(refit) > 0.5) & ~refit.model).any():
                refit = replace(refit, model=refit.model | chosen)
            if not (suspects := outliers.outlying(refit)).any():
                return first
        return replace(refit, counts=first.counts * ~suspects)

    def _row_faults(self, clean: Refit) -> list[Fault]:
        faults, labels = [], clean.design.rows.index
        if (left_out := clean.counts == 0).any():
            moved = self._changes(self.first, clean)
            faults.append(
                outliers.row_fault("outliers", labels[left_out], moved, self.real_outliers)
            )
        extreme = (self.remoteness > outliers.EXTREME) & ~left_out
        if 0 < extreme.sum() <= outliers.MOST_INFLUENTIAL:
            without = replace(clean, counts=clean.counts * ~extreme)
            moved, is_absurd = (
                self._changes(clean, without),
                self.remoteness[extreme].max() > _ABSURD,
            )
            if moved or is_absurd or _distance(clean, without) > _FAR_APART:
                remedy = "If the values are right, take the log of the long-tailed column."
                faults.append(outliers.row_fault("influence", labels[extreme], moved, remedy))
        return faults

    def _pattern_faults(
        self, clean: Refit, curves: list[Curve], spread: Spread | None
    ) -> list[Fault]:
        faults, bent = [], clean
        if curves:
            bent = replace(clean, curves=tuple(curve.square for curve in curves))
            faults.append(curve_fault(self.fit, curves, self._changes(clean, bent)))
        if spread:
            moved = self._changes(bent, replace(bent, precision=spread.precision))
            message = f"{spread.finding} {consequence('Allowing for that', moved)} {spread.remedy}"
            faults.append(Fault(spread.kind, message, terms=spread.terms, changes=tuple(moved)))
        return faults

    @cached_property
    def _selections(self) -> dict[Refit, Floats]:
        return {}

    def _chosen(self, refit: Refit) -> Floats:
        if refit not in self._selections:
            self._selections[refit] = reselect(refit, self.fit.model._regression.slab.g)
        return self._selections[refit]

    def _changes(self, before: Refit, after: Refit) -> dict[str, bool]:
        fitted = self.fit.posterior.inclusion[self.fit.layout.live]
        if not changes(before, fitted, fitted, chosen := self._chosen(after)):
            return {}  # The selection before could only take terms off this list.
        return changes(before, fitted, self._chosen(before), chosen)


def _distance(whole: Refit, part: Refit) -> float:
    """How much deviance some rows cost the others. For one sound row it is at most a χ² of 1."""
    cost = part.counts @ whole.solution.rows.deviance - part.solution.deviance
    return float(cost / part.solution.variance)


def curve_fault(fit: Any, curves: list[Curve], moved: dict[str, bool] | None) -> Fault:
    """The fault of some curves. `moved` is None if the other terms' changes are unknown."""
    terms = tuple(dict.fromkeys(curve.term for curve in curves if curve.term is not None))
    # A term that bends matters, whatever becomes of its straight line.
    hidden = {term: True for term in terms if fit.inclusion[term] < 0.5}
    changed = {name: side for name, side in (moved or {}).items() if name not in terms} | hidden
    parts = [f"The residuals curve along {listed(terms) if terms else patterns.PREDICTION}."]
    if changed or moved is not None:
        parts.append(consequence("Allowing for that", changed))
    formula = fit.model.design.formula
    factors = formula.terms[formula.names.index(terms[0])] if terms else []
    if len(factors) == 1 and factors[0].is_column:
        name = factors[0]
        parts.append(f"Write poly({name}, 2) or bs({name}, df=4) in place of {name}.")
    else:
        parts.append("Try a spline such as bs(x, df=4), an interaction, or a transform.")
    return Fault("curvature", " ".join(parts), terms=terms, changes=tuple(changed))
