"""The controls of an unbalanced panel, made complete from each other."""

import numpy as np
import pandas as pd

from bvs_pymc.support.arguments import listed
from bvs_pymc.support.arrays import Flags, Floats, Ints

MOST_MISSING = 0.3
_ROUNDS = 20


def sparse_controls(controls: pd.DataFrame, needed: Flags, starts: Ints) -> pd.Index:
    """The controls that lack too many `needed` times before a start, or of those after one.

    Where most controls do, the more complete half stays.
    """
    missing, rows = controls[needed].isna(), np.flatnonzero(needed)
    shares = np.maximum(missing[rows < starts.max()].mean(), missing[rows >= starts.min()].mean())
    return controls.columns[(shares > max(MOST_MISSING, shares.median())) | (shares == 1)]


def completed(controls: pd.DataFrame, logs: bool) -> tuple[pd.DataFrame, list[str]]:
    """The controls with their holes filled, and a note on that. Every row needs some value."""
    holes = controls.isna()
    if not holes.any(axis=None):
        return controls, []
    values = controls.to_numpy()
    guesses = np.exp(_guesses(np.log(values))) if logs else _guesses(values)
    guesses = np.where((controls.min() >= 0).to_numpy(), guesses.clip(min=0), guesses)
    note = (
        f"{holes.sum(axis=None):,} of the controls' {holes.size:,} values are missing, and were "
        f"filled in from their neighbours and the other controls, in "
        f"{listed(controls.columns[holes.any()])}."
    )
    return controls.mask(holes, guesses), [note]


def _guesses(values: Floats) -> Floats:
    """Each column's regression on the panel's mean, and straight lines across what that leaves."""
    seen, rows = ~np.isnan(values), np.arange(len(values))
    spread = np.nanstd(values, axis=0)
    unit = np.where(spread > 0, spread, 1.0)
    guesses = np.tile(np.nanmean(values, axis=0), (len(values), 1))
    for _ in range(_ROUNDS):
        # The mean of what was seen says where the panel stands, whichever controls are present.
        surprise = np.nanmean((values - guesses) / unit, axis=1)
        common = np.mean(guesses / unit, axis=1) + surprise
        centred = common[:, None] - common @ seen / seen.sum(axis=0)
        squares = np.sum(seen * centred**2, axis=0)
        slopes = np.nansum(centred * values, axis=0) / np.where(squares > 0, squares, 1.0)
        guesses = np.nanmean(values, axis=0) + slopes * centred
    gaps = [
        np.interp(rows, rows[k], gap[k])
        for gap, k in zip((values - guesses).T, seen.T, strict=True)
    ]
    return guesses + np.transpose(gaps)
