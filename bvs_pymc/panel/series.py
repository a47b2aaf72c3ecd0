"""The treated units by calendar time: each alone, and their total."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvs_pymc.impact import effects
from bvs_pymc.panel.study import Panel
from bvs_pymc.support.arrays import Flags, Floats


def tables(panel: Panel, fitted: Sequence[Floats], draws: Sequence[Floats]) -> list[pd.DataFrame]:
    """A table for each unit and then one for their total, from draws before and after the starts.

    The total at a time is over the units that have it. Once any unit is treated, those that are not
    yet are their own counterfactual, so the effects add up to that of the summary.
    """
    first, actual = panel.starts.min(), panel.treated.to_numpy(copy=True)
    before = np.zeros((len(fitted[0]), first))
    after = np.zeros((len(draws[0]), len(actual) - first))
    each, is_treated = [], np.arange(len(actual))[:, None] >= panel.starts
    for index, (study, rows) in enumerate(zip(panel.studies, panel.spans, strict=True)):
        start, counted = panel.starts[index], study.counted[study.pre_rows :]
        each.append(_table(study.actual, fitted[index], draws[index], counted, panel.ci_prob))
        actual[rows, index] = study.actual
        seen = ~np.isnan(actual[rows.start : first, index])
        before[:, rows.start : first] += fitted[index][:, : len(seen)] * seen
        after[:, start - first : rows.stop - first] += draws[index] * counted
    after += np.nansum(actual * ~is_treated, axis=1)[first:]
    total = pd.DataFrame(actual, panel.treated.index).sum(axis=1, min_count=1)
    counted = np.any(is_treated & ~np.isnan(actual), axis=1)[first:]
    table = _table(total, before, after, counted, panel.ci_prob)
    table.loc[total.isna(), ["predicted", "predicted_lower", "predicted_upper"]] = np.nan
    return [*each, table.loc[total.first_valid_index() : total.last_valid_index()]]


def _table(
    actual: pd.Series, before: Floats, after: Floats, counted: Flags, ci_prob: float
) -> pd.DataFrame:
    fitted = np.ones(before.shape[1], dtype=bool)
    early = effects.by_time(actual.iloc[: len(fitted)], before, fitted, ~fitted, ci_prob)
    late = effects.by_time(actual.iloc[len(fitted) :], after, counted, counted, ci_prob)
    return pd.concat([early, late])
