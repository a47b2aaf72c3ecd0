"""The ordered probit as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.engines.compound.coordinates import Expansion
from bvs_pymc.engines.compound.operations import dot
from bvs_pymc.engines.compound.sampling import CompoundSampler
from bvs_pymc.engines.compound.spike_slab import coefficients, labelled_model
from bvs_pymc.engines.compound.variables import frozen
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.families.ordinal.builder import OrderedProbit
from bvs_pymc.families.ordinal.distributions import Cutpoints, OrdinalProbit
from bvs_pymc.families.ordinal.regression import OrdinalRegression
from bvs_pymc.families.ordinal.search import peak
from bvs_pymc.support.parallel import Run


def declare(probit: OrderedProbit) -> Any:
    """The model, with the data's columns as ``X``, the codes as ``response``, and ``y`` seen."""
    design, regression = probit.design, probit._regression
    centre, prior = frozen(design.basis.centre), (regression.cutpoint_mean, regression.cutpoint_sd)
    with labelled_model(design, cut=probit.scale.cuts) as model:
        X = pm.Data("X", design.encoder(design.rows), dims=("row", "column"))
        response = pm.Data("response", regression.codes, dims="row")

        beta = coefficients(design, regression)
        options = {"dims": "cut", "default_transform": _LogGaps(regression)}
        centred = Cutpoints("centred_cutpoints", regression.cuts, *prior, **options)
        pm.Deterministic("cutpoints", centred + pt.sum(centre * beta), dims="cut")

        eta = dot(X - centre, beta)
        OrdinalProbit("y", eta, centred, observed=response, shape=X.shape[0], dims="row")
    return model


def compound_sampler(probit: OrderedProbit, modes: Modes, run: Run) -> CompoundSampler:
    """Expand the posterior at its mode with every term in, and take the slab out again."""
    regression, columns = probit._regression, probit.design.X.shape[1]
    mode, curvature, _, _ = peak(regression)
    own, shared = curvature[columns:, columns:], curvature[columns:, :columns]
    slope = -np.linalg.solve(own, shared)
    precision = curvature[:columns, :columns] + shared.T @ slope
    expansion = Expansion(
        precision - np.diag(regression.slab.ridge),
        precision @ mode[:columns],
        others={},
        followers={"centred_cutpoints": (regression.cuts,)},
        centre=mode[columns:] - slope @ mode[:columns],
        slope=slope,
        spread=np.linalg.inv(np.linalg.cholesky(own).T),
    )
    return CompoundSampler(declare(probit), expansion)


class _LogGaps(Transform):
    """`OrdinalRegression.unconstrained`, for PyMC."""

    name, ndim_supp = "gaps", 1

    def __init__(self, regression: OrdinalRegression) -> None:
        self.central, self.from_gaps = regression.central_cut, frozen(regression.from_gaps)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.concatenate([value[self.central, None], pt.log(pt.diff(value))])

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        cutpoints = dot(self.from_gaps, pt.concatenate([value[:1], pt.exp(value[1:])]))
        return pt.specify_shape(cutpoints, value.type.shape)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return value[1:].sum()
