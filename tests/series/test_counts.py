"""Small counts: the model's calibration, and when a causal impact uses it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bvs_pymc as bvs
from bvs_pymc.families.series.data import Series
from bvs_pymc.families.series.gibbs import rough_draws
from bvs_pymc.families.series.states import States
from bvs_pymc.support.parallel import Run

pytestmark = pytest.mark.slow

QUICK = {"random_seed": 1, "progressbar": False, "draws": 250}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"y": rng.poisson(1.0, 100), "x": rng.poisson(3, 100)})


def analyse(data, **options):
    return bvs.causal_impact(data, "y", (0, 69), (70, 99), **QUICK, **options)


def test_simulation_based_calibration():
    rng, rows, ranks = np.random.default_rng(0), 30, []
    level = bvs.LocalLevel(bvs.HalfNormalSd(0.1), initial_mean=1.2, initial_sd=0.3)
    priors = {"state": level, "slab": bvs.NormalSlab(0.4), "noise": bvs.LogNormalSd(0.5, 0.3)}
    x = rng.normal(size=rows + 1)
    for _ in range(300):
        sigma, level_sd = 0.5 * rng.lognormal(0, 0.3), abs(rng.normal(0, 0.1))
        beta = rng.normal(0, 0.4) * (rng.random() < 0.5)
        walk = rng.normal(1.2, 0.3) + np.r_[0, rng.normal(0, level_sd, rows).cumsum()]
        latent = walk + beta * x + sigma * rng.normal(size=rows + 1)
        table = pd.DataFrame({"y": np.floor(latent.clip(0) ** 2), "x": x})
        if table["y"][:rows].nunique() == 1:
            continue
        series = Series("y ~ x", table[:rows], counts=True, standardize=False, **priors)
        draws = series.in_data_units(rough_draws(series.regression, 400, rng))
        draws = {name: values[:, 19::20] for name, values in draws.items()}
        run = Run(random_seed=rng, progressbar=False)
        forecasts = States(series, draws).forecasts(series.at(table[rows:]), run)
        pairs = [(draws["sigma"], sigma), (draws["level_sd"], level_sd), (draws["beta"], beta)]
        pairs += [(draws["latent"][..., 5], latent[5]), (forecasts, latent[-1])]
        ranks.append([(d < true).sum() + rng.integers((d == true).sum() + 1) for d, true in pairs])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 3, minlength=7)).pvalue > 0.001


def test_small_counts_get_whole_forecasts_from_0_up(data, tmp_path):
    data.loc[70:, "y"] += 3
    impact = analyse(data)
    assert impact.counterfactual.min() == 0 and (impact.counterfactual % 1 == 0).all()
    row = impact.summary().loc["average"]
    assert 0 < row["effect_lower"] < 3 < row["effect_upper"]
    assert impact.series["predicted"][:70].mean() == pytest.approx(data["y"][:70].mean(), abs=0.1)
    assert "modelled as counts" in impact.report() and impact.outliers.empty
    impact.save(tmp_path / "counts.nc")
    loaded = bvs.load(tmp_path / "counts.nc").fit
    pd.testing.assert_frame_equal(loaded.forecast(data[70:]), impact.fit.forecast(data[70:]))
    expected = loaded.forecast(data[70:], interval="mean")["mean"].mean()
    assert expected == pytest.approx(row["predicted"], abs=0.1)
    assert len(bvs.placebo_controls(impact, progressbar=False).table) == 1


@pytest.mark.parametrize(
    ("shift", "options"),
    [(25, {}), (0.5, {}), (-1, {}), (1, {"transform": "log"}), (0, {"counts": False})],
)
def test_other_responses_stay_gaussian(data, shift, options):
    assert not analyse(data + np.array([shift, 1]), **options).study.counts


@pytest.mark.parametrize("method", ["exact", "compound"])
def test_the_other_routes_say_what_to_use(data, method):
    with pytest.raises(ValueError, match=r'method="gibbs".*counts=False'):
        analyse(data, method=method)


def test_counts_follow_controls_that_move_together():
    rng = np.random.default_rng(0)
    rate = np.exp(np.sin(np.arange(100) / 8))
    data = pd.DataFrame(rng.poisson(np.outer(rate, [4, 50, 200, 30, 90]))).rename(columns={0: "y"})
    impact = analyse(data)
    assert "4 controls move together" in impact.report()
    np.testing.assert_allclose(impact.series["predicted"][70:], 4 * rate[70:], rtol=0.25, atol=0.4)


def test_what_is_no_count_is_refused(data):
    with pytest.raises(ValueError, match=r"whole number.*row 3"):
        bvs.BSTS("y ~ x", data.assign(y=data["y"] + 0.5 * (data.index == 3)), counts=True)
    with pytest.raises(ValueError, match="Leave out transform"):
        analyse(data + 1, counts=True, transform="log")
