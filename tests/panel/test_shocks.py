"""The errors of treated units go together, and the joint intervals allow for it."""

import numpy as np
import pandas as pd
import pytest

from bvs_pymc.panel import backtest
from bvs_pymc.panel.arguments import make_panel
from bvs_pymc.panel.controls import completed
from bvs_pymc.panel.shocks import Shocks
from bvs_pymc.support.parallel import Run

DRAWS = 20_000


def correlation(shocks, starts=(0, 0)):
    """That of two units' coupled random walks, by pair of their rows."""
    rng = np.random.default_rng(0)
    walks = [5 + rng.normal(size=(DRAWS, 6 - start)).cumsum(axis=1) for start in starts]
    first, second = shocks.couple(walks, np.array(starts), rng)
    for own, coupled in zip(walks, (first, second), strict=True):
        np.testing.assert_allclose(coupled.mean(axis=0), own.mean(axis=0))
        np.testing.assert_allclose(np.cov(coupled.T), np.cov(own.T), rtol=0.06)
    return np.corrcoef(first.T, second.T)[:6, 6:]


@pytest.mark.parametrize("starts", [(0, 0), (0, 2)])
def test_coupling_equals_walks_whose_steps_are_correlated(starts):
    nothing_known = Shocks.given(np.ones((5, 1)), np.ones(1), controls=1)
    only_controls = nothing_known._replace(probability=0 * nothing_known.probability)
    only_controls.probability[0, 0] = 1
    first, second = np.arange(1, 7)[:, None], np.arange(1, 7 - starts[1])
    shared_steps = np.minimum(first - starts[1], second).clip(min=0)
    expected = 0.5 * shared_steps / np.sqrt(first * second)
    np.testing.assert_allclose(correlation(only_controls, starts), expected, atol=4 / DRAWS**0.5)


@pytest.mark.parametrize("share", [0, 0.25, 0.5])
def test_the_common_share_is_learned(share):
    rng = np.random.default_rng(1)
    errors = (1 - share) ** 0.5 * rng.normal(size=(300, 10)) + share**0.5 * rng.normal(
        size=(300, 1)
    )
    errors[rng.random(errors.shape) < 0.2] = np.nan
    learned = correlation(Shocks.given(errors, np.ones(10), controls=1000))[0, 0]
    assert learned == pytest.approx(share, abs=0.05)


def test_holes_follow_the_other_controls():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(1, 10, 15)
    values = pd.DataFrame(
        sizes * (50 + 3 * rng.normal(size=(60, 1)).cumsum(0) + rng.normal(size=(60, 15)))
    )
    holes = rng.random(values.shape) < 0.2
    holes[:15, 0] = holes[-10:, 1] = True
    for logs in (False, True):
        filled, _ = completed(values.mask(holes), logs)
        errors = ((filled - values) / sizes).to_numpy()
        assert not errors[~holes].any()
        # A value's own noise cannot be known, and its neighbours bring theirs.
        assert np.sqrt(np.mean(errors[holes] ** 2)) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(("controls", "shock"), [(3, 0.0), (15, 0.7)])
def test_intervals_hold_with_few_controls_or_a_shock_to_the_treated(controls, shock):
    panels = []
    for rng in np.random.default_rng(0).spawn(30):
        values = rng.normal(size=(40, 1)).cumsum(axis=0) + rng.normal(size=(40, 8 + controls))
        values[:, :8] += shock * rng.normal(size=(40, 1))
        panels.append(make_panel(pd.DataFrame(values), dict.fromkeys(range(8), 32)))
    table = backtest.outcomes(panels, Run(random_seed=1, progressbar=False))
    # For independent units the scores would have an sd near 1.7. Here its standard error is 0.13.
    assert 0.6 < np.sqrt(np.mean(table["score"] ** 2)) < 1.3
