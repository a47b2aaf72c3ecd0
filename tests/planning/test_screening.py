"""The closed form equals a regression for each set, and the search equals brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from bvs_pymc.planning.screening import Screen, screens
from bvs_pymc.planning.search import Choice, best_sets
from bvs_pymc.planning.short_list import _batches
from bvs_pymc.support.parallel import ignore_progress


def history(sds, rows=120):
    rng = np.random.default_rng(0)
    shared = 3 * rng.normal(size=(rows, 1)).cumsum(axis=0)
    return pd.DataFrame(500 + shared + sds * rng.normal(size=(rows, len(sds))))


def screen_of(table, length=7):
    return screens(table, [length], logs=False, relative=True, state=None)[0]


@pytest.mark.parametrize("treated", [1, 3])
def test_a_score_is_the_error_of_a_ridge_regression_on_the_other_units(treated):
    rng, members = np.random.default_rng(1), np.array([4, 0, 2])
    white, scales, levels = rng.normal(size=(20, 7)), rng.uniform(1, 2, 7), rng.uniform(1, 2, 7)
    precision = np.linalg.inv(np.eye(7) + 0.3 * white.T @ white)
    screen = Screen(precision, precision @ white.T @ white @ precision, scales, levels)
    X, chosen = np.delete(white, members, axis=1), members[:treated]
    y = white[:, chosen] @ scales[chosen]
    errors = y - X @ np.linalg.solve(X.T @ X + np.eye(4) / 0.3, X.T @ y)
    expected = np.linalg.norm(errors) / levels[chosen].sum()
    np.testing.assert_allclose(screen.scores(members[None], treated), expected)


def test_scores_follow_each_unit_s_noise_and_its_wandering():
    table = history(np.array([1.0, 2, 4, 1, 1, 1, 1, 1, 1, 1]))
    table[3] += 0.6 * np.random.default_rng(1).normal(size=len(table)).cumsum()
    quiet, louder, loudest, wandering = screen_of(table, 14).scores(np.arange(4)[:, None])
    assert quiet < louder < loudest and wandering > 1.5 * quiet


def test_twins_are_good_apart_and_poor_together():
    table, rng = history(np.ones(16)), np.random.default_rng(1)
    for pair in range(8):
        table[[2 * pair, 2 * pair + 1]] += 5 * rng.normal(size=(len(table), 1))
    screen = screen_of(table)
    together, apart = screen.scores(np.array([[0, 1], [0, 2]]))
    assert together > 2 * apart
    # A batch loses all of its units as controls, so it must not hold twins either.
    scores = {(unit,): screen.scores(np.array([[unit]]))[0] for unit in (0, 1, 2)}
    assert not any({(0,), (1,)} <= set(batch) for batch in _batches(scores, screen))


def test_missing_values_do_not_flatter_a_unit():
    table = history(np.ones(10))
    whole = screen_of(table).scores(np.array([[0]]))
    table.iloc[:35, 0] = np.nan
    assert whole < screen_of(table).scores(np.array([[0]])) < 1.6 * whole


@pytest.mark.parametrize("budget", [np.inf, 3.2])
@pytest.mark.parametrize("required", [[], [5]])
def test_the_search_finds_what_brute_force_does(required, budget):
    rng = np.random.default_rng(2)
    sds = rng.lognormal(0, 0.3, 24)
    screen, free = screen_of(history(sds)), np.setdiff1d(np.arange(1, 24), required)
    choice = Choice(np.array(required, dtype=int), free, 4, 1 / sds**2, budget)
    sets = np.sort([[*required, *rest] for rest in combinations(free, 4 - len(required))])
    sets = sets[choice.costs[sets].sum(axis=1) <= budget]
    expected = sets[np.argsort(screen.scores(sets))[:3]]
    found = best_sets(screen.scores, choice, 3, ignore_progress)
    assert list(found) == [tuple(members) for members in expected]
