"""Running the analysis on stretches of the pre-period, where nothing happened.

Each run learns its priors as the real one does, and takes a single short Gibbs chain.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.impact import effects
from bvs_pymc.impact.arguments import without_unseen_holidays
from bvs_pymc.impact.model import Counterfactual
from bvs_pymc.impact.study import Study
from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.arrays import Floats
from bvs_pymc.support.parallel import Run, Tick, run_tasks

_FEWEST_FITTED = 8


def backtests(
    study: Study, lead: int, length: int, count: int, run: Run, earliest: float = 1 / 3
) -> pd.DataFrame:
    """A row for each of some false post-periods, the last of which ends with the pre-period."""
    check_count("count", count, least=1)
    check_count("length", length, least=1)
    observed = np.flatnonzero(study.actual.iloc[: study.pre_rows].notna())
    least = observed[min(_FEWEST_FITTED, len(observed)) - 1] + 1
    last = study.pre_rows - lead - length
    if last < least:
        raise ValueError(
            f"The history has {study.pre_rows:,} rows, which is too few to fit {least} of them and "
            f"then forecast {lead + length:,}. Pass a smaller length."
        )
    first = min(max(least, int(earliest * study.pre_rows)), last)
    origins = np.unique(np.linspace(last, first, count).round().astype(int))
    studies = [without_unseen_holidays(study.earlier(int(at), lead, length))[0] for at in origins]
    # A stretch with no response, or with a constant one before it, cannot be analysed.
    studies = [s for s in studies if s.counted.any() and s.actual.iloc[: s.pre_rows].nunique() > 1]
    if not studies:
        raise ValueError("The response is missing or constant in every stretch that was tried.")
    starts = study.table.index[[each.post_start for each in studies]]
    return pd.DataFrame(rough_analyses(studies, run), index=starts.rename("start"))


def margins(table: pd.DataFrame) -> tuple[float, float]:
    """From some backtests, what an estimate must pass to be significant, and the sd of its error.

    That sd is the model's, or the one seen in the backtests if that is larger.
    """
    variance = max(((table["effect"] / table["score"]) ** 2).mean(), (table["effect"] ** 2).mean())
    return (table["predicted_upper"] - table["predicted_lower"]).mean() / 2, np.sqrt(variance)


def last_stretch(study: Study, run: Run) -> pd.Series | None:
    """The forecast of the pre-period's end: as long as the post-period, or else half of it."""
    length = min(len(study.table) - study.post_start, study.pre_rows // 2)
    length = min(length, study.pre_rows - _FEWEST_FITTED)
    try:
        return backtests(study, 0, max(length, 1), 1, run).iloc[0]
    except ValueError:  # The earlier rows may be too few, or lack a level of a factor.
        return None


def rough_analyses(studies: list[Study], run: Run) -> list[dict[str, Any]]:
    """The `outcome` of each study."""
    streams = zip(studies, run.generators(len(studies)), strict=True)
    return list(run_tasks([partial(_analyse, *each) for each in streams], "Placebos", run))


def _analyse(study: Study, rng: np.random.Generator, tick: Tick) -> dict[str, Any]:
    return outcome(study, Counterfactual(study).rough_forecasts(rng))


def outcome(study: Study, forecasts: Floats) -> dict[str, Any]:
    """One analysis, from (draw, counted row) forecasts in the data's units."""
    actual = float(study.actual[study.counted].sum())
    return effects.outcome(actual, forecasts.sum(1), forecasts.shape[1], study.ci_prob)
