"""From another route's draws of β, those of u, without which PyMC would redraw β."""

from typing import Any

import numpy as np

from bvs_pymc.arrays import Floats
from bvs_pymc.compound.whitening import coordinates
from bvs_pymc.design.basis import Basis


def working_coefficients(basis: Basis, beta: Floats) -> Floats:
    """The (..., working column) coefficients that `basis` turns into those of the data."""
    transform = basis.to_data(np.eye(basis.widths.sum()))
    # Each column in its own unit first, so that tiny and huge ones are inverted equally well.
    unit = np.linalg.norm(transform, axis=0)
    unit[unit == 0] = 1.0
    return (beta / unit) @ np.linalg.pinv(transform / unit)


def slab_coordinates(
    beta: Floats,
    mask: Any,
    H: Floats,
    h: Floats,
    omega: Floats,
    mean: Any,
    scale: Any,
    rng: np.random.Generator,
    factor: Any = 1.0,
) -> Floats:
    """The u from which `slab_coefficients` gives each draw of β.

    Parameters
    ----------
    beta, mask : (chain, draw, column) array
        The working coefficients, and 1 for the columns that are in.
    H, h : arrays
        The approximation.
    omega : (column, column) or (column,) float
        The slab's precision, or its diagonal.
    mean : float or (column,) float
    scale : float or (chain, draw) float
    rng : Generator
        For the excluded places, which are standard normal in the posterior too.
    factor : float or array
        What multiplies `omega` in each draw. It broadcasts to (chain, draw, 1), or for a diagonal
        `omega` to (chain, draw, column).
    """
    u, draws = rng.standard_normal(beta.shape), beta.shape[:2]
    H, h, omega = (np.array(a, dtype=float, order="C") for a in (H, h, np.atleast_2d(omega)))
    mask, beta = np.array(mask, dtype=float, order="C"), np.array(beta, order="C")
    mean, scale = np.zeros(len(h)) + mean, np.zeros(draws) + scale
    varies, factor = np.any(factor != 1.0), np.zeros((*draws, 1)) + factor
    for draw in np.ndindex(draws):
        precision = omega * factor[draw] if varies else omega
        u[draw] = coordinates(mask[draw], H, h, precision, mean, scale[draw], beta[draw], u[draw])
    return u
