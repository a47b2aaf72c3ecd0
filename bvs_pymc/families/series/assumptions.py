"""Checking a time series' assumptions, by its one-step errors.

Those are independent standard normal draws if the model suits the data, so the tests of a linear
regression hold for them. An outlier, though, also disturbs the state after it, so it is judged by a
short fit in which its time is a gap.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bvs_pymc.families.series.response import normal_forecast
from bvs_pymc.results.assumptions import Assumptions, Fault, found_none
from bvs_pymc.results.checks import outliers
from bvs_pymc.results.checks.examination import Examination, curve_fault
from bvs_pymc.results.checks.patterns import PREDICTION, uneven_noise
from bvs_pymc.results.checks.refit import Gaussian, Refit
from bvs_pymc.results.checks.reselection import changes
from bvs_pymc.results.checks.significance import is_significant
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run

_DRAWS, _LONGEST_LAG, _LEAST_CORRELATION = 8, 60, 0.1
_SHORT_RUN = Run(draws=100, tune=50, chains=2, random_seed=0, progressbar=False)
_REAL_OUTLIERS = "A blank response is a gap. For a real event, add a column of 0 and 1 to always=."


def examine(fit: Any, seek_outliers: bool = True) -> Assumptions:
    """Look for outliers, curvature, uneven noise, and autocorrelation that the state misses.

    A causal impact has settled its outliers by a search of its own, and needs no second one.
    """
    checks, usable = _errors(fit)
    if unchecked := checks.unchecked:
        return unchecked
    faults = []
    with np.errstate(all="ignore"):
        if seek_outliers and (found := _outliers(fit, checks, usable)):
            faults.append(found[0])
            checks, usable = _errors(found[1])
        curves, spread, _ = checks.patterns(usable)
    faults += [curve_fault(fit, curves, None)] if curves else []
    if spread:
        faults.append(Fault(spread.kind, f"{spread.finding} {spread.remedy}", terms=spread.terms))
    scope = found_none(*["outlier"] * seek_outliers, "curvature", "uneven noise", "autocorrelation")
    return Assumptions((*faults, *_autocorrelation(usable, checks.fit.model.series.steps)), scope)


def _errors(fit: Any) -> tuple[Examination, Refit]:
    """The checks on the errors, and their regression without those that only start the state."""
    errors, variances = (part.mean(axis=0) for part in fit.states(_DRAWS).errors())
    series = fit.model.series
    others = {"time": series.steps.astype(float), PREDICTION: series.response - errors}
    remedy = "Model the log of the response, or fit a shorter stretch of time."
    spread = partial(uneven_noise, remedy=remedy, others=others)
    checks = Examination(fit, Gaussian(errors / np.sqrt(variances), np.ones(len(errors))), spread)
    settled = variances < 4 * np.median(variances)
    return checks, replace(checks.first, counts=checks.first.counts * settled)


def _outliers(fit: Any, checks: Examination, refit: Refit) -> tuple[Fault, Any] | None:
    """The fault, if any suspects are confirmed, and the fit without them."""
    far = outliers.at_most_a_tenth(checks.remoteness)
    suspects = far | outliers.outlying(replace(refit, model=refit.model & False))
    if not suspects.any():
        return None
    model, design = fit.model, fit.model.design
    labels, table = design.rows.index[suspects], model._rows
    sources = design.formula.response.columns(table.columns)
    blanked = table.astype(dict.fromkeys(sources, float))
    blanked.loc[labels, sources] = np.nan
    try:
        without = model._rebuilt(design.formula, model._arguments, blanked)
    except ValueError:  # The suspects are all that a forced term or the response has to show.
        return None
    other = without._routes.fit("gibbs", _SHORT_RUN)
    mean, sd = normal_forecast(other, table, labels)
    deviates = (model._observed()["y"][1][suspects] - mean) / sd
    if not (confirmed := is_significant(deviates, 1 / len(suspects))).any():
        return None
    before = fit.posterior.inclusion[design.live]
    after = other.inclusion.reindex(design.terms, fill_value=0.0).to_numpy()[design.live]
    moved = changes(refit, before, before, after)
    return outliers.row_fault("outliers", labels[confirmed], moved, _REAL_OUTLIERS), other


def _autocorrelation(refit: Refit, steps: Any) -> list[Fault]:
    assert isinstance(refit.likelihood, Gaussian)
    y, counts = refit.likelihood.y, refit.counts
    errors, present = np.zeros((2, steps[-1] + 1))
    errors[steps], present[steps] = (y - np.average(y, weights=counts)) * counts, counts
    lags = np.arange(1, min(int(counts.sum()) // 4, _LONGEST_LAG) + 1)

    def products(values: Floats) -> Floats:
        return np.array([values[lag:] @ values[:-lag] for lag in lags])

    # Each lag's own variance keeps uneven noise from passing for autocorrelation.
    deviates = np.abs(products(errors)) / np.sqrt(products(errors**2).clip(1e-300))
    if not len(lags) or not is_significant(deviates.max(), 1 / len(lags)):
        return []
    best = (deviates > 0.7 * deviates.max()).argmax()  # A season also shows at its multiples.
    correlation = (products(errors) / products(present).clip(1))[best] / errors[present > 0].var()
    if abs(correlation) < _LEAST_CORRELATION:
        return []
    component = f"Seasonal({lags[best]})" if lags[best] > 2 else f"Autoregressive({lags[best]})"
    message = (
        f"The one-step errors have an autocorrelation of {correlation:.2f} at lag {lags[best]}, so "
        f"the state misses a pattern. Add bvs.{component} to state=."
    )
    return [Fault("autocorrelation", message)]
