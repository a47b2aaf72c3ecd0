"""The free variables of a time series' PyMC model, as arrays. PyMC is not needed for these."""

import numpy as np

from bvs_pymc.arrays import Floats
from bvs_pymc.compound.draws import slab_coordinates, working_coefficients
from bvs_pymc.kernels import kalman
from bvs_pymc.outputs import Variables
from bvs_pymc.state.priors import BetaCorrelation, HalfNormalSd, InverseGammaSd, LogNormalSd
from bvs_pymc.state.regression import SeriesRegression
from bvs_pymc.state.series import Series


def raw_values(regression: SeriesRegression, values: Floats) -> Variables:
    """The variables that put the parameters at some (..., parameter) values."""
    raw = {}
    for position, parameter in enumerate(regression.parameters):
        name, value = f"{parameter.name}_raw", values[..., position]
        match parameter.prior:
            case HalfNormalSd(typical) | LogNormalSd(typical):
                raw[name] = value / typical
            case InverseGammaSd(guess):
                raw[name] = (value / guess) ** 2
            case BetaCorrelation(lower=lower):
                raw[name] = (value - lower) / (1 - lower)
    return raw


def approximation(regression: SeriesRegression, typical: Floats) -> tuple[Floats, Floats]:
    """X'Σ⁻¹X and X'Σ⁻¹y, averaged over some (draw, parameter) values."""
    system = kalman.make_system(regression.state, len(regression.y), regression.least_noise)
    data, count = kalman.with_padding(np.c_[regression.X, regression.y]), regression.X.shape[1]
    gains, whitened = kalman.make_gains(system), np.empty_like(data)
    gram = np.zeros((data.shape[1], data.shape[1]))
    for values in typical:
        kalman.set_parameters(system, values)
        kalman.find_gains(system, regression.present, gains)
        kalman.whiten(system, gains, data, whitened)
        gram += whitened.T @ whitened / len(typical)
    return gram[:count, :count], gram[:count, count]


def free_variables(draws: Variables, series: Series, typical: Floats) -> Variables:
    """What `declare_series` samples, from draws in the data's units."""
    regression, basis, shape = series.regression, series.design.basis, draws["sigma"].shape
    values = series.working_values(draws).reshape(*shape, -1)
    u = slab_coordinates(
        working_coefficients(basis, draws["beta"]) / series.scale,
        np.repeat(draws["gamma"], basis.widths, axis=-1),
        *approximation(regression, typical),
        regression.slab_precision,
        regression.slab.mean,
        np.ones(shape),
        np.random.default_rng(0),
        values[..., regression.scale_position, None] ** -2,
    )
    return {**raw_values(regression, values), "u": u}
