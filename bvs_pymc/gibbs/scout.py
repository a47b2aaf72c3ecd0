"""Finding the posterior's modes before the chains start, so that they can jump between them.

Single flips and swaps cannot leave a mode such as x1 + x2 for a distant one such as x3 + x4 + x5,
nor enter a pair of terms that matter only together. The scout climbs from many starts. Wherever it
finds two peaks with a valley between them, the terms in which they differ become a jump. The jumps
are fixed before sampling, so a poor search costs mixing and never correctness.
"""

from itertools import combinations

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.compiled import kernel
from bvs_pymc.gibbs.evidence import Evidence
from bvs_pymc.gibbs.sweep import Jumps, scan, swap
from bvs_pymc.gibbs.walker import (
    FORBIDDEN,
    Walker,
    columns_of,
    fit_change,
    flip_log_ratio,
    log_posterior,
    move_to,
)

_COMPARABLE = 10.0
"""Modes within this log posterior of the best may hold a real share of it."""

_VALLEY = 5.0
"""Single flips soon cross a valley that is shallower than this."""

_CROWDED_STARTS = 8
_MOST_BANS = 30
_MOST_PEAKS = 8
_MOST_JUMPS = 32


def scout(walker: Walker, evidence: Evidence, pairs: Ints, rng: np.random.Generator) -> Jumps:
    """The jumps for a regression. `pairs` are the terms to try together, from `neighbours`."""
    greedy = evidence._replace(sharpness=1e3)
    found: dict[bytes, tuple[float, Flags, Floats]] = {}

    def climb_from(start: Flags, banned: int = -1) -> None:
        score, exits = _climb(walker, greedy, start, banned, rng)
        found[walker.included.tobytes()] = score, walker.included.copy(), exits

    def ranked() -> list[tuple[float, Flags, Floats]]:
        return sorted(found.values(), key=lambda peak: -peak[0])

    climb_from(walker.included.copy())
    for start in _crowded_starts(walker, rng):
        climb_from(start)
    for _ in range(_MOST_PEAKS):  # each pair that joins the best model may reveal another
        best = ranked()[0][1]
        gains = _pair_gains(walker, evidence, best, pairs)
        for pair in np.argsort(-gains)[: min(_MOST_PEAKS, (gains > -_COMPARABLE).sum())]:
            climb_from(best | np.isin(np.arange(len(best)), pairs[pair]))
        if np.array_equal(best, ranked()[0][1]):
            break
    for term in rng.permutation(np.flatnonzero(best & walker.terms.free))[:_MOST_BANS]:
        climb_from(best, term)
    return _jumps(ranked(), walker.terms.simple)


def _crowded_starts(walker: Walker, rng: np.random.Generator) -> Flags:
    """Models with as many terms as are affordable, from which the weak ones then drop out."""
    columns, rows = walker.posterior.gram.columns.shape
    room = min(columns if rows > columns else rows // 2, int(np.sqrt(2e7 / max(columns, 1))))
    count = _CROWDED_STARTS if 4 * room >= columns else 0
    shares = np.linspace(1, 0.5, count)[:, None] * room / max(columns, 1)
    return rng.random((count, len(walker.included))) < shares


def _jumps(peaks: list[tuple[float, Flags, Floats]], simple: Flags) -> Jumps:
    """From peaks, best first, each with its score and the log ratio of every single flip."""
    best = peaks[0][0]
    high = [peak for peak in peaks[:_MOST_PEAKS] if peak[0] > best - _COMPARABLE]
    links = [*combinations(high, 2), *((peaks[0], low) for low in peaks[len(high) :])]
    sets: dict[tuple[int, ...], bool] = {}
    for (_, upper, upper_exits), (score, lower, lower_exits) in links:
        differ = upper != lower
        swap_suffices = differ.sum() == 2 and upper[differ].sum() == 1 and simple[differ].all()
        valley = -lower_exits[differ].max()
        if score > best - _COMPARABLE:
            valley = max(valley, -upper_exits[differ].max())
        if valley > _VALLEY and not swap_suffices:
            sets.setdefault(tuple(np.flatnonzero(differ)), score > best - _COMPARABLE)
    chosen = sorted(sets, key=lambda terms: not sets[terms])[:_MOST_JUMPS]
    return Jumps(
        np.cumsum([0, *map(len, chosen)]),
        np.array([term for terms in chosen for term in terms], dtype=np.int64),
        sum(sets[terms] for terms in chosen),
    )


@kernel
def _climb(
    walker: Walker, greedy: Evidence, start: Flags, banned: int, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Climb to a peak, at first without a banned term. Return its score and every flip's."""
    terms, exits = walker.terms, np.zeros(len(start))
    move_to(walker, start)
    column = terms.starts[max(banned, 0)]
    log_odds = terms.log_odds[column]
    for penalty in (FORBIDDEN if banned >= 0 else 0.0, 0.0):
        terms.log_odds[column] = log_odds - penalty
        for _ in range(20):
            before = log_posterior(walker, greedy)
            scan(walker, greedy, exits, rng)
            swap(walker, greedy, rng)
            if log_posterior(walker, greedy) < before + 1e-6:
                break
    for term in range(len(start)):
        exits[term] = flip_log_ratio(walker, greedy, term) if terms.free[term] else -np.inf
    return log_posterior(walker, greedy), exits


@kernel
def _pair_gains(walker: Walker, evidence: Evidence, model: Flags, pairs: Ints) -> Floats:
    """The log posterior gained by adding both terms of each pair, if that beats adding either."""
    move_to(walker, model)
    terms, size = walker.terms, walker.status[0].size
    gains = np.full(len(pairs), -np.inf)
    for index in range(len(pairs)):
        first, second = pairs[index, 0], pairs[index, 1]
        if walker.included[first] or walker.included[second]:
            continue
        columns = np.concatenate((columns_of(walker, first), columns_of(walker, second)))
        gain = fit_change(walker, evidence, columns)
        gain += terms.size_weight[size + 2] - terms.size_weight[size]
        gain += terms.log_odds[terms.starts[first]] + terms.log_odds[terms.starts[second]]
        alone = flip_log_ratio(walker, evidence, first), flip_log_ratio(walker, evidence, second)
        gains[index] = gain if gain > max(alone) else -np.inf
    return gains
