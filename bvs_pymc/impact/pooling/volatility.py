"""How much rougher, or calmer, the time after the intervention is than the model expects.

The response cannot show this, since its surprises are the effect. The controls can, since nothing
was done to them. So the error of the forecast is multiplied by one more parameter, whose posterior
comes from how far the controls' own forecasts are off. The sum over the post-period has one, and
the ups and downs about it another: a calm trend does not make single times less noisy.
"""

from typing import NamedTuple

import numpy as np

from bvs_pymc.support.arrays import Flags, Floats

_PRIOR_CONTROLS = 10
"""The model's own claim, a volatility of 1, is worth this many controls."""

_LARGEST_SCORE = 4.0


class Volatility(NamedTuple):
    """Its square is scale² × degrees / χ²(degrees) for the sum. Other errors have `rest`."""

    scale: float = 1.0
    rest: float = 1.0
    degrees: float = np.inf

    @classmethod
    def given(cls, sums: Floats, rests: Floats, may_narrow: bool) -> Volatility:
        """The posterior, from the size of each control's errors in sds of its forecast."""
        least = 0.0 if may_narrow else 1.0
        scale, rest = (max(_scale(scores), least) for scores in (sums, rests))
        return cls(scale, rest, len(sums) + _PRIOR_CONTROLS)

    def applied(self, forecasts: Floats, counted: Flags, rng: np.random.Generator) -> Floats:
        """Some (draw, row) forecasts with this volatility, whose sum is over the `counted` rows."""
        if self.degrees == np.inf:
            return forecasts
        mean = forecasts.mean(axis=0)
        errors = forecasts - mean
        sums = errors @ counted.astype(float)
        with_sum = sums @ errors / (sums @ sums)
        errors *= self.rest
        errors += np.outer(sums, (self.scale - self.rest) * with_sum)
        errors *= np.sqrt(self.degrees / rng.chisquare(self.degrees, (len(errors), 1)))
        return errors + mean


def _scale(scores: Floats) -> float:
    # One control with a mishap of its own says nothing about the times.
    squares = np.minimum(scores, min(_LARGEST_SCORE, np.sort(scores)[-2])) ** 2
    return float(np.sqrt((squares.sum() + _PRIOR_CONTROLS) / (len(scores) + _PRIOR_CONTROLS)))
