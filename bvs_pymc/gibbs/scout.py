"""Finding the posterior's modes before the chains start, so that they can jump between them.

Single flips and swaps cannot leave a mode such as x1 + x2 for a distant one such as x3 + x4 + x5,
nor enter a pair of terms that matter only together. The scout climbs from many starts. Wherever it
finds two peaks with a valley between them, the terms in which they differ become a jump. The jumps
are fixed before sampling, so a poor search costs mixing and never correctness.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations

import numpy as np

from bvs_pymc.arrays import Flags, Floats, Ints
from bvs_pymc.compiled import kernel
from bvs_pymc.gibbs.evidence import Evidence
from bvs_pymc.gibbs.gram import gram_row
from bvs_pymc.gibbs.sweep import Jumps, scan, swap
from bvs_pymc.gibbs.walker import (
    FORBIDDEN,
    LARGEST_TEAM,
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

_TWINS = 0.95
_RIDGES, _RIDGE_OPERATIONS = (1e-8, 1e-2), 5e10
_CROWDED_STARTS = 8
_MOST_BANS = 30
_MOST_PEAKS = 8
_MOST_JUMPS = 32


def scout(walker: Walker, evidence: Evidence, pairs: Ints, rng: np.random.Generator) -> Jumps:
    """The jumps for a regression. `pairs` are the terms to try together, from `neighbours`."""
    greedy = evidence._replace(sharpness=1e3)
    walker.eagerness[:] = 1
    found: dict[frozenset[int], tuple[float, Flags, Floats]] = {}
    nobody, twins = np.empty(0, np.int64), cache(partial(_twins, walker))

    def climb_from(start: Flags, banned: Ints = nobody) -> None:
        score, exits = _climb(walker, greedy, start, banned, rng)
        # Peaks that differ only by twins are one: swaps join them.
        key = frozenset(twins(term)[0] for term in np.flatnonzero(walker.included))
        if key not in found or score > found[key][0]:
            found[key] = score, walker.included.copy(), exits

    def ranked() -> list[tuple[float, Flags, Floats]]:
        return sorted(found.values(), key=lambda peak: -peak[0])

    climb_from(walker.included.copy())
    for start in (*_crowded_starts(walker, rng), *_ridge_starts(walker)):
        climb_from(start)
    teams = _teams(pairs)
    for _ in range(_MOST_PEAKS):  # each team that joins the best model may reveal another
        best = ranked()[0][1]
        gains = _joint_gains(walker, evidence, best, teams)
        for team in np.argsort(-gains)[: min(_MOST_PEAKS, (gains > -_COMPARABLE).sum())]:
            climb_from(best | np.isin(np.arange(len(best)), teams[team]))
        if np.array_equal(best, ranked()[0][1]):
            break
    for term in rng.permutation(np.flatnonzero(best & walker.terms.free))[:_MOST_BANS]:
        climb_from(best, twins(term))
    return _jumps(ranked(), walker.terms.simple)


def _teams(pairs: Ints) -> Ints:
    """Terms to try together, padded with -1: each pair, and each term with its several partners."""
    partners: dict[int, list[int]] = {}
    for term, partner in np.r_[pairs, pairs[:, ::-1]].tolist():
        partners.setdefault(term, [term]).append(partner)
    teams = [*pairs.tolist(), *(team for team in partners.values() if len(team) > 2)]
    padded = [(team + [-1] * LARGEST_TEAM)[:LARGEST_TEAM] for team in teams]
    return np.array(padded, dtype=np.int64).reshape(-1, LARGEST_TEAM)


def _crowded_starts(walker: Walker, rng: np.random.Generator) -> Flags:
    """Models with as many terms as are affordable, from which the weak ones then drop out."""
    columns, rows = walker.posterior.gram.columns.shape
    room = min(columns if rows > columns else rows // 2, int(np.sqrt(2e7 / max(columns, 1))))
    count = _CROWDED_STARTS if 4 * room >= columns else 0
    shares = np.linspace(1, 0.5, count)[:, None] * room / max(columns, 1)
    return rng.random((count, len(walker.included))) < shares


def _ridge_starts(walker: Walker) -> Iterator[Flags]:
    """The terms that stand out in light ridge fits of all columns, where joint signals show."""
    columns, starts = walker.posterior.gram.columns, walker.terms.starts
    if min(columns.shape) ** 2 * max(columns.shape) > _RIDGE_OPERATIONS:
        return
    length = np.sqrt(walker.posterior.gram.diagonal[: len(columns)])
    unit, cross = columns / length[:, None], walker.response[: len(columns)] / length
    tall = len(unit) <= unit.shape[1]
    product = unit @ unit.T if tall else unit.T @ unit
    for ridge in _RIDGES if tall else _RIDGES[1:]:
        inverse = np.linalg.inv(product + ridge * np.eye(len(product)))
        if tall:
            mean, variance = inverse @ cross, np.diag(inverse)
        else:  # the same fit, through a matrix of rows by rows
            solved = unit @ inverse
            mean, variance = solved @ (cross @ solved), 1 - np.einsum("ij,ij->i", solved, unit)
        strength = np.maximum.reduceat(mean**2 / np.abs(variance), starts[:-1])
        for count in (10, 50):
            yield np.argsort(np.argsort(-strength)) < min(count, unit.shape[1] // 2)


def _twins(walker: Walker, term: int) -> Ints:
    """A term, with the simple terms that nearly duplicate it, in order."""
    gram, column = walker.posterior.gram, walker.terms.starts[term]
    if not walker.terms.simple[term]:
        return np.array([term])
    closeness = _gram_row(walker, column) ** 2 / (gram.diagonal * gram.diagonal[column])
    terms = walker.terms.swappable[closeness > _TWINS**2]
    return np.union1d(terms[terms >= 0], [term])


@kernel
def _gram_row(walker: Walker, column: int) -> Floats:
    return gram_row(walker.posterior.gram, column, walker.posterior.slot)


def _jumps(peaks: list[tuple[float, Flags, Floats]], simple: Flags) -> Jumps:
    """From peaks, best first, each with its score and the log ratio of every single flip."""
    best = peaks[0][0]
    high = [peak for peak in peaks[:_MOST_PEAKS] if peak[0] > best - _COMPARABLE]
    links = [*combinations(high, 2), *((peaks[0], low) for low in peaks[len(high) :])]
    sets: dict[tuple[int, ...], bool] = {}
    deepest = 0.0
    for (_, upper, upper_exits), (score, lower, lower_exits) in links:
        differ = upper != lower
        swap_suffices = differ.sum() == 2 and upper[differ].sum() == 1 and simple[differ].all()
        lasting = score > best - _COMPARABLE
        # Single flips must take about half of the steps before the other peak pulls them over.
        valley = max(
            -np.sort(exits[differ])[::-1][: (differ.sum() + 1) // 2].sum()
            for exits in (lower_exits, upper_exits)[: 1 + lasting]
        )
        if valley > _VALLEY and not swap_suffices:
            sets.setdefault(tuple(np.flatnonzero(differ)), lasting)
            deepest = max(deepest, valley * lasting)
    chosen = sorted(sets, key=lambda terms: not sets[terms])[:_MOST_JUMPS]
    return Jumps(
        np.cumsum([0, *map(len, chosen)]),
        np.array([term for terms in chosen for term in terms], dtype=np.int64),
        int(sum(sets[terms] for terms in chosen)),
        1.0 if deepest > 2 * _VALLEY else 0.2,  # a jump costs as much as the rest of a pass
    )


@kernel
def _climb(
    walker: Walker, greedy: Evidence, start: Flags, banned: Ints, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Climb to a peak, at first without the banned terms. Return its score and every flip's."""
    terms, exits = walker.terms, np.zeros(len(start))
    move_to(walker, start)
    log_odds = terms.log_odds.copy()
    for penalty in (FORBIDDEN, 0.0):
        for term in banned:
            terms.log_odds[terms.starts[term]] = log_odds[terms.starts[term]] - penalty
        for _ in range(20):
            before = log_posterior(walker, greedy)
            scan(walker, greedy, exits, rng)
            swap(walker, greedy, False, rng)
            if log_posterior(walker, greedy) < before + 1e-6:
                break
    for term in range(len(start)):
        exits[term] = flip_log_ratio(walker, greedy, term) if terms.free[term] else -np.inf
    return log_posterior(walker, greedy), exits


@kernel
def _joint_gains(walker: Walker, evidence: Evidence, model: Flags, teams: Ints) -> Floats:
    """The log posterior gained by adding each whole team, if that beats adding any one member."""
    move_to(walker, model)
    terms, size = walker.terms, walker.status[0].size
    gains = np.full(len(teams), -np.inf)
    for index in range(len(teams)):
        columns, gain, alone, count = terms.counting[:0], 0.0, -np.inf, 0
        for term in teams[index]:
            if term >= 0 and not walker.included[term]:
                columns, count = np.concatenate((columns, columns_of(walker, term))), count + 1
                gain += terms.log_odds[terms.starts[term]]
                alone = max(alone, flip_log_ratio(walker, evidence, term))
        if count > 1:
            gain += terms.size_weight[size + count] - terms.size_weight[size]
            gain += fit_change(walker, evidence, columns)
            gains[index] = gain if gain > alone else -np.inf
    return gains
