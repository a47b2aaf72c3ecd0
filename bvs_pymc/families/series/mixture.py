"""Mixtures of multivariate t distributions, fitted to draws, to serve as proposals.

A poor fit costs a sampler its mixing, or an integral its precision, but biases neither.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Floats

DEGREES = 8.0
"""The degrees of freedom of every component."""

_ROUNDS = 15
_WIDE_SHARE, _WIDE_SPREAD = 0.08, 1.6


class Mixture(NamedTuple):
    """A draw is means[k] + factors[k] @ (a standard t vector), with probability shares[k].

    Attributes
    ----------
    shares : (component,) float
    means : (component, dimension) float
    factors, inverses : (component, dimension, dimension) float
        Lower triangular.
    log_heights : (component,) float
        The log of each share over its factor's determinant.
    """

    shares: Floats
    means: Floats
    factors: Floats
    inverses: Floats
    log_heights: Floats


def make_mixture(shares: Floats, means: Floats, covariances: Floats) -> Mixture:
    """The mixture with these scale matrices."""
    factors = np.linalg.cholesky(covariances)
    log_heights = np.log(shares) - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(1)
    return Mixture(shares, means, factors, np.linalg.inv(factors), log_heights)


def squared_distances(mixture: Mixture, points: Floats) -> Floats:
    """(component, point): the squared Mahalanobis distances."""
    standard = (points - mixture.means[:, None]) @ mixture.inverses.mT
    return np.einsum("kij,kij->ki", standard, standard)


def fit_mixture(points: Floats, weights: Floats, components: int, worth: float) -> Mixture:
    """Fit by EM for normal components, and add a wide one to guard the tails.

    Parameters
    ----------
    points : (point, dimension) float
    weights : (point,) float
        They sum to 1.
    components : int
    worth : float
        The number of independent points that these are worth. The fewer, the more each component
        is shrunk toward the covariance of the whole.
    """
    size = points.shape[1]
    centre = weights @ points
    whole = (weights * (points - centre).T) @ (points - centre)
    whole += np.diag(np.diag(whole) * size / worth + 1e-12)
    pull = size / worth / 2
    standard = (points - centre) / np.sqrt(np.diag(whole))
    side = standard @ np.linalg.eigh((weights * standard.T) @ standard).eigenvectors[:, -1]
    order = np.argsort(side)
    belongs = np.zeros((components, len(points)))
    belongs[(np.cumsum(weights[order]) * components * (1 - 1e-9)).astype(int), order] = 1
    for _ in range(_ROUNDS if components > 1 else 1):
        mass = belongs * weights
        shares = mass.sum(1) + 1e-9
        means = (mass @ points + 1e-9 * centre) / shares[:, None]
        centred = points - means[:, None]
        scatter = (centred * mass[:, :, None]).mT @ centred
        covariances = (scatter + pull * whole) / (shares + pull)[:, None, None]
        mixture = make_mixture(shares, means, covariances)
        score = mixture.log_heights[:, None] - squared_distances(mixture, points) / 2
        belongs = np.exp(score - score.max(0))
        belongs /= belongs.sum(0)
    return make_mixture(
        np.r_[shares / shares.sum() * (1 - _WIDE_SHARE), _WIDE_SHARE],
        np.vstack([means, centre]),
        np.concatenate([covariances * 0.85, [whole * _WIDE_SPREAD**2]]),
    )
