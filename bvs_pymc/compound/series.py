"""A structural time series as a PyMC model, with the state integrated out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.compound.coordinates import Approximation, SlabPrior, slab_coefficients
from bvs_pymc.compound.indicators import column_mask, indicators
from bvs_pymc.compound.kalman import Coloured, OneStepDensities
from bvs_pymc.compound.labels import data_coefficients, design_coords, frozen
from bvs_pymc.compound.series_draws import approximation, raw_values
from bvs_pymc.kernels import kalman
from bvs_pymc.priors.resolved import needs_full_rank
from bvs_pymc.state.priors import (
    BetaCorrelation,
    HalfNormalSd,
    InverseGammaSd,
    LogNormalSd,
    Parameter,
)
from bvs_pymc.state.regression import SeriesRegression
from bvs_pymc.state.series import Series

_TARGET_ACCEPT = 0.9


class _Unsigned(Transform):
    """NUTS moves a signed sd. The likelihood sees only its square, so it is smooth through 0.

    In logs, an sd that may be 0 has a long tail on one side and a wall on the other, and two sds
    that share a variance have a corner. Here they have a circle.
    """

    name = "signed"

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.abs(value)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.zeros_like(value)


def declare_series(
    series: Series, typical: Floats, possible: Callable[[Flags], bool] | None
) -> Any:
    """The model, with the data as ``X``, ``step`` and ``response``, and ``y`` observed.

    `typical` holds a few (draw, parameter) values from the posterior, at which the change of
    coordinates is frozen.
    """
    design, regression, slab = series.design, series.regression, series.regression.slab
    arrays = kalman.structure(regression.state)
    with pm.Model(coords=design_coords(design), model=None) as model:
        gamma = indicators("gamma", design.space, design.live, possible=possible)
        values = [_declare(parameter) for parameter in regression.parameters]
        for position, (name, unit) in zip(regression.free, series.units.items(), strict=True):
            pm.Deterministic(name, values[position] * frozen(f"{name}_unit", np.array(unit)))
        gram, cross = approximation(regression, typical)
        fixed = Approximation(frozen("gram", gram), frozen("cross", cross))
        precision = frozen("slab_precision", regression.slab_precision)
        prior = SlabPrior(
            precision / values[regression.scale_position] ** 2,
            slab.mean,
            checks_rank=needs_full_rank(slab),
        )
        mask = column_mask(gamma, design.basis.widths)
        scale = frozen("scale", np.array(series.scale))
        beta = data_coefficients(design, scale * slab_coefficients("u", mask, fixed, prior))
        X = pm.Data("X", design.encoder(design.rows), dims=("row", "column"))
        centred = X - frozen("centre", design.basis.centre)
        pm.CustomDist(
            "y",
            frozen("shift", np.array(series.shift)) + centred @ beta,
            pm.Data("step", series.steps, dims="row"),
            scale,
            frozen("least_noise", np.array(regression.least_noise)),
            *values[:-1],
            logp=partial(_log_densities, arrays),
            dist=partial(_draw, arrays),
            observed=pm.Data("response", series.response, dims="row"),
            shape=X.shape[0],
            dims="row",
        )
    return model


def nuts_options(model: Any, regression: SeriesRegression, typical: Floats) -> dict[str, Any]:
    """Arguments for NUTS, with a first mass matrix, since the sds and u differ in scale."""
    raw, means, variances = raw_values(regression, typical), [], []
    for value in model.continuous_value_vars:
        variable = model.values_to_rvs[value]
        if variable.name not in raw:
            means += [0.0] * regression.X.shape[1]
            variances += [1.0] * regression.X.shape[1]
        elif isinstance(model.rvs_to_transforms[variable], _Unsigned):
            means.append(raw[variable.name].mean())
            variances.append(raw[variable.name].var() + (means[-1] / 50) ** 2)
        else:
            draws = np.log(raw[variable.name])
            if isinstance(variable.owner.op, pm.Beta):
                draws -= np.log1p(-raw[variable.name])
            means.append(draws.mean())
            variances.append(draws.var() + 1e-6)
    potential = QuadPotentialDiagAdapt(
        len(means), np.array(means), np.array(variances), len(typical)
    )
    return {"potential": potential, "target_accept": _TARGET_ACCEPT}


def _declare(parameter: Parameter) -> Tensor:
    """A parameter on the working scale. `raw_values` goes the other way."""
    name = f"{parameter.name}_raw"
    match parameter.prior:
        case HalfNormalSd(scale):
            return scale * pm.HalfNormal(name, default_transform=_Unsigned())
        case InverseGammaSd(guess, df):
            return guess * pt.sqrt(pm.InverseGamma(name, df / 2, df / 2))
        case LogNormalSd(median, spread):
            return median * pm.LogNormal(name, 0, spread)
        case BetaCorrelation(a, b, lower):
            return lower + (1 - lower) * pm.Beta(name, a, b)
    return pt.as_tensor(np.float64(parameter.prior))


def _log_densities(
    arrays: tuple[np.ndarray, ...], y: Tensor, mean: Tensor, steps: Tensor, *scalars: Tensor
) -> Tensor:
    scale, least_noise, *values = map(pt.squeeze, scalars)
    inputs = pt.stack(values), (y - mean) / scale, steps.astype("int64"), least_noise
    return OneStepDensities()(*inputs, *arrays) - pt.log(scale)


def _draw(arrays: tuple[np.ndarray, ...], mean: Tensor, steps: Tensor, *rest: Tensor) -> Tensor:
    """A whole new series, with a state of its own from the prior. The last argument is a size."""
    scale, least_noise, *values = map(pt.squeeze, rest[:-1])
    inputs = pt.stack(values), pm.Normal.dist(size=rest[-1]), steps.astype("int64"), least_noise
    return mean + scale * Coloured()(*inputs, *arrays)
