"""Shocks that the treated units share, which make the errors of their forecasts go together.

Each unit is forecast alone, and its one-step errors are white noise with a variance of 1. Part of
that noise is common to the units. They share the noise in their controls' mean, which for m
controls is 1 / (m + 1) of it. And they may have shocks of their own in common, as neighbours do.
That part is an autoregression, since a lasting shock that is small beside a unit's own noise stays
in its one-step errors for long.

Its size and its persistence have a posterior, from the errors before the starts. The units' draws
of their forecasts are then given such a common part, in a way that keeps the mean of each unit's
forecast, and its covariance too unless the common part alone exceeds that.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, special

from bvs_pymc.support.arrays import Floats, Ints

_PERSISTENCES = np.array([0.0, 0.5, 0.8, 0.95])
_SHARES = np.r_[0.0, 2.0 ** np.arange(-7, 4)]
"""The common part's share in the variance of a long sum of one unit's errors."""

_NONE = 0.5
"""The prior probability that the units share nothing but their controls."""

_UNFORESEEN = 0.25
"""The prior weight of a share over 1, which the units' own models would have overlooked."""

_ALIKE = 0.5
"""The share of a unit's coefficients, by their prior variance, that all treated units may have."""

_MOST_ROWS = 300


class Shocks(NamedTuple):
    """The common part of the treated units' one-step errors.

    Attributes
    ----------
    through_controls : float
        The share that comes from their controls.
    probability : (persistence, share) float
        The posterior of the rest.
    """

    through_controls: float
    probability: Floats

    @classmethod
    def given(cls, errors: Floats, weights: Floats, controls: int) -> Shocks:
        """From (row, unit) standardised errors, NaN where there is none, and the units' weights."""
        base, errors = 1 / (controls + 1), errors / np.sqrt(np.nanmean(errors**2, axis=0))
        errors = errors[np.sum(~np.isnan(errors), axis=1) > 1][-_MOST_ROWS:]
        present = weights * ~np.isnan(errors)
        present /= np.linalg.norm(present, axis=1, keepdims=True)
        # The variance of this mean is 1, plus the common part's for each of the other units.
        mean, others = np.nansum(present * errors, axis=1), present.sum(axis=1) ** 2 - 1
        sds = np.sqrt(1 + others * base)
        loadings, heights = np.sqrt((1 - base) * others.clip(min=0)) / sds, []
        for persistence in _PERSISTENCES:
            common = loadings[:, None] * _covariance(persistence, len(mean)) * loadings
            values, vectors = np.linalg.eigh(common)
            variances = 1 + _SHARES[:, None] * values
            heights.append(
                -np.sum(np.log(variances) + (mean / sds @ vectors) ** 2 / variances, 1) / 2
            )
        weights = special.softmax(heights) * _prior()
        return cls(base, weights / weights.sum())

    def couple(
        self, forecasts: Sequence[Floats], starts: Ints, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Each unit's (draw, row) forecasts from its start on, with the common part put in.

        The cosine transform makes an autoregression nearly independent, so there the common part
        simply takes its share of each frequency.
        """
        firsts, draws = starts - starts.min(), len(forecasts[0])
        rows = max(first + each.shape[1] for first, each in zip(firsts, forecasts, strict=True))
        spectra = [fft.dctn(_covariance(p, rows), norm="ortho").diagonal() for p in _PERSISTENCES]
        chances = self.probability
        which, size = np.unravel_index(
            rng.choice(chances.size, draws, p=chances.ravel()), chances.shape
        )
        own = _SHARES[size, None] * np.array(spectra)[which]
        shares = self.through_controls + (1 - self.through_controls) * own
        common = np.sqrt(shares) * rng.standard_normal(shares.shape)
        common, kept = common - common.mean(axis=0), np.sqrt((1 - shares).clip(min=0))
        for first, each in zip(firsts, forecasts, strict=True):
            mean, later = each.mean(axis=0), slice(first, first + each.shape[1])
            root = np.linalg.cholesky(np.atleast_2d(np.cov(each, rowvar=False)))
            errors = rng.standard_normal(shares.shape)
            errors[:, later] = linalg.solve_triangular(root, (each - mean).T, lower=True).T
            errors = fft.idct(kept * fft.dct(errors, norm="ortho") + common, norm="ortho")[:, later]
            yield mean + (errors - errors.mean(axis=0)) @ root.T


def unexplained(errors: Floats, columns: Floats, units: int) -> Floats:
    """One unit's errors, less a ridge regression on the controls with the evidence of many `units`.

    Treated units often follow the controls' factors alike, and each one's fit shrinks that away.
    What is left looks like a shared shock, but the controls have it too and show how it goes on.
    """
    seen, left = ~np.isnan(errors), errors.copy()
    X = columns[seen] * np.sqrt(_ALIKE * units)
    left[seen] -= X @ np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ errors[seen])
    return left


def _covariance(persistence: float, rows: int) -> Floats:
    """That of an autoregression whose long sums vary as those of white noise do."""
    return (1 - persistence) / (1 + persistence) * linalg.toeplitz(persistence ** np.arange(rows))


def _prior() -> Floats:
    """(persistence, share). No correlation between two units can pass 1."""
    possible = _SHARES * ((1 - _PERSISTENCES) / (1 + _PERSISTENCES))[:, None] <= 1
    weights = possible * np.where(_SHARES > 1, _UNFORESEEN, _SHARES > 0)
    weights *= (1 - _NONE) / weights.sum()
    weights[0, 0] = _NONE
    return weights
