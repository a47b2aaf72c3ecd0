"""The ordered probit as a PyMC model."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.compound.coordinates import Approximation, SlabPrior, slab_coefficients
from bvs_pymc.compound.indicators import column_mask, indicators
from bvs_pymc.compound.labels import data_coefficients, design_coords, frozen
from bvs_pymc.compound.ordinal_coordinates import find_coordinates
from bvs_pymc.compound.ordinal_likelihood import OrdinalProbit, ordered_normal, ordered_normal_logp
from bvs_pymc.compound.variables import derived_variable
from bvs_pymc.design.matrix import Design
from bvs_pymc.design.ordinal import OrdinalRegression


def declare_ordinal(design: Design, regression: OrdinalRegression, cuts: list[str]) -> Any:
    """The model, with the data's columns as ``X``, the codes as ``response``, and ``y`` observed.

    The approximation and the scaling are frozen, so new data never change β or the cutpoints.
    """
    found = find_coordinates(regression)
    precision, shift, origin, follow, factor = map(frozen, found._fields, found)
    approximation = Approximation(precision, shift)
    slab = SlabPrior(frozen("ridge", regression.slab.ridge))
    with pm.Model(coords={**design_coords(design), "cut": cuts}, model=None) as model:
        gamma = indicators("gamma", design.space, design.live)
        mask = column_mask(gamma, design.basis.widths)
        working = slab_coefficients("u", mask, approximation, slab)
        beta = data_coefficients(design, working)
        centred = _cutpoints(regression, origin + follow @ working, factor)
        centred = pm.Deterministic("centred_cutpoints", centred, dims="cut")
        centre = frozen("centre", design.basis.centre)
        pm.Deterministic("cutpoints", centred + pt.sum(centre * beta), dims="cut")
        X = pm.Data("X", design.encoder(design.rows), dims=("row", "column"))
        response = pm.Data("response", regression.codes, dims="row")
        eta = (X - centre) @ beta
        OrdinalProbit("y", eta, centred, observed=response, shape=X.shape[0], dims="row")
    return model


def _cutpoints(regression: OrdinalRegression, expected: Tensor, factor: Tensor) -> Tensor:
    """Declare ``cut_score``, with the density under which the cutpoints follow their prior."""
    prior = regression.cuts, regression.cutpoint_mean, regression.cutpoint_sd
    # Frozen like the rest, so that data with another central cutpoint need no new compilation.
    steps = frozen("from_gaps", regression.from_gaps)
    score = derived_variable(
        "cut_score",
        [expected, factor, steps],
        logp=partial(_score_log_density, prior),
        draw=partial(_prior_score, prior),
        start=np.zeros(regression.cuts),
    )
    return _in_order(expected + factor @ score, steps)


def _in_order(free: Tensor, steps: Tensor) -> Tensor:
    return steps @ pt.concatenate([free[:1], pt.exp(free[1:])])


def _score_log_density(
    prior: tuple[int, float, float], score: Tensor, expected: Tensor, factor: Tensor, steps: Tensor
) -> Tensor:
    free = expected + factor @ score
    jacobian = free[1:].sum() + pt.log(pt.diag(factor)).sum()
    return ordered_normal_logp(_in_order(free, steps), *prior) + jacobian


def _prior_score(
    prior: tuple[int, float, float], expected: Tensor, factor: Tensor, steps: Tensor
) -> Tensor:
    gaps = pt.linalg.solve(steps, ordered_normal(*prior))
    return pt.linalg.solve(factor, pt.concatenate([gaps[:1], pt.log(gaps[1:])]) - expected)
