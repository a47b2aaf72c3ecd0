"""The Gibbs sampler for a local level with controls, beside bsts-causalimpact.

Ours is measured by the worst effective sample size among the level's sd, the noise sd and the real
controls' coefficients. The peer is measured by its level's sd alone. Its call also forecasts and
summarises, so ours is timed both as a fit and as a whole `causal_impact`.
"""

from statistics import median

import numpy as np
import pandas as pd

import bvs_pymc as bvs

from .measure import check_close, print_table, ratio_and_range, timed, worst_ess
from .peers import run_peer
from .simulated import controls

SIZES = ((1000, 5), (500, 50))
SEEDS = (101, 102, 103)
FITTED_SHARE = 0.8
COEFFICIENTS = [1.2, 0.6, -0.4]
OUR_DRAWS = 2500
PEER_CHAINS, PEER_DRAWS = 2, 2500


def _fit(data: pd.DataFrame, fitted: int, seed: int) -> bvs.SeriesFit:
    model = bvs.BSTS("y ~ .", data[:fitted], state=[bvs.LocalLevel()])
    return model.fit("gibbs", draws=OUR_DRAWS, random_seed=seed, progressbar=False)


def _whole_impact(data: pd.DataFrame, fitted: int, seed: int) -> bvs.SeriesFit:
    impact = bvs.causal_impact(
        data,
        "y",
        (0, fitted - 1),
        (fitted, len(data) - 1),
        state=[bvs.LocalLevel()],
        draws=OUR_DRAWS,
        random_seed=seed,
        progressbar=False,
    )
    impact.summary()
    return impact.fit


def _checked_ess(fit: bvs.SeriesFit) -> float:
    draws = fit.posterior.draws.value
    real = fit.coefficients.iloc[:3]
    check_close("the real controls' inclusion", fit.inclusion.iloc[:3], 1, 0.05)
    check_close("a coefficient, in sds", (real["mean"] - COEFFICIENTS) / real["sd"], 0, 4)
    return worst_ess(np.dstack([draws["level_sd"], draws["sigma"], draws["beta"][:, :, :3]]))


def _peer_speed(data: pd.DataFrame, fitted: int, seed: int) -> float:
    run = run_peer("bsts_causalimpact.py", data, fitted, PEER_CHAINS, PEER_DRAWS, seed)
    draws = run["level_sd"].to_numpy().reshape(PEER_CHAINS, PEER_DRAWS, 1)
    return worst_ess(draws) / run["seconds"][0]


def main() -> None:
    """Print the effective draws a second of each side."""
    first = timed(_whole_impact, controls(100, 5, seed=0).data, 80, seed=0)
    rows = []
    for times, count in SIZES:
        fitted, speeds = int(FITTED_SHARE * times), []
        for seed in SEEDS:
            data = controls(times, count, seed).data
            runs = [timed(work, data, fitted, seed) for work in (_fit, _whole_impact)]
            ours = [_checked_ess(run.value) / run.seconds for run in runs]
            speeds.append([*ours, _peer_speed(data, fitted, seed)])
        fit, whole, peer = np.array(speeds).T
        rows.append(
            {
                "data": f"{times:,} times, {count} controls",
                "fit": median(fit),
                "whole impact": median(whole),
                "bsts-causalimpact": median(peer),
                "ratio, fit": ratio_and_range(fit, peer),
                "ratio, whole impact": ratio_and_range(whole, peer),
            }
        )
    print_table("Time series, gibbs: effective draws a second", rows)
    print(f"\nThe first run, which loads or compiles the kernels, took {first.seconds:.1f} s.")


if __name__ == "__main__":
    main()
