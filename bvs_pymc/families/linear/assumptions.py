"""Checking a linear model's assumptions."""

from functools import partial

import numpy as np

from bvs_pymc.families.linear.results import LinearFit
from bvs_pymc.results.assumptions import Assumptions, Fault, found_none
from bvs_pymc.results.checks.examination import Examination
from bvs_pymc.results.checks.patterns import uneven_noise
from bvs_pymc.results.checks.refit import Gaussian, known_part
from bvs_pymc.results.response import Observed

_LONG_TAILS = 'If the values are right, use bvs.GLM(..., family="student_t").'
_UNEVEN = "Pass weights= of 1/variance, or model the log of the response."
_YES_OR_NO = (
    "The response takes only two values, which normal noise cannot describe. Use "
    'bvs.GLM(..., family="bernoulli"), or in a shell bvs glm.'
)


def examine(fit: LinearFit) -> Assumptions:
    """Look for outliers, influential rows, curvature and uneven noise."""
    model, design = fit.model, fit.model.design
    observed = Observed.of(model).y
    if len(observed) > 2 and ((observed == observed.min()) | (observed == observed.max())).all():
        return Assumptions((Fault("two values", _YES_OR_NO),), "")
    y = (observed - model._level.shift - known_part(fit)) / model._level.scale
    weights = np.ones(len(y)) if design.weights is None else design.weights / design.weights.mean()
    spread = partial(uneven_noise, remedy=_UNEVEN)
    examination = Examination(fit, Gaussian(y, weights), spread, _LONG_TAILS)
    return examination.run(found_none("outlying or influential row", "curvature", "uneven noise"))
