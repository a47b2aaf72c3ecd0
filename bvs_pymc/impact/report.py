"""A causal impact, told in prose."""

import math
import re

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.families.series.data import Series
from bvs_pymc.families.series.seasons import describe_cycles
from bvs_pymc.impact.study import Study

WITHHELD = (
    "The relative effect is withheld: draws of the counterfactual cross zero, so a ratio to it has "
    "no meaning."
)

_MOST_NAMED = 6
_NOTABLE_WIDENING = 1.05


def format_number(value: float, precision: float) -> str:
    """A number, to two figures of its uncertainty, and never rounded to 0."""
    finest = min(abs(value) or precision, precision) or 1.0
    return f"{value:,.{int(min(max(1 - math.floor(math.log10(finest)), 0), 12))}f}"


def format_estimate(row: pd.Series, name: str, ci_prob: float, unit: str = "") -> str:
    """The entry `name` of a row, with the interval from its ``_lower`` to its ``_upper``."""
    factor = 100 if unit == "%" else 1
    value, lower, upper = (factor * row[f"{name}{end}"] for end in ("", "_lower", "_upper"))
    middle, low, high = (format_number(x, upper - lower) + unit for x in (value, lower, upper))
    return f"{middle} ({100 * ci_prob:g}% interval {low} to {high})"


def describe_effect(study: Study, summary: pd.DataFrame, p_value: float) -> list[str]:
    """Paragraphs on what happened, what was expected, and whether they differ."""
    average, total, level = summary.loc["average"], summary.loc["cumulative"], study.ci_prob
    times = study.table.index
    width = average["predicted_upper"] - average["predicted_lower"]
    actual = format_number(average["actual"], width)
    sizes = (
        f"From {show(times[study.post_start])} to {show(times[-1])}, {study.actual.name} averaged "
        f"{actual}. Without the intervention, the model expects "
        f"{format_estimate(average, 'predicted', level)}. The effect is "
        f"{format_estimate(average, 'effect', level)} on average, and "
        f"{format_estimate(total, 'effect', level)} over the {study.counted.sum():,} observations."
    )
    if not math.isnan(average["relative_effect"]):
        sizes += f" That is a change of {format_estimate(average, 'relative_effect', level, '%')}."
    return [sizes, describe_verdict(average, p_value, level)]


def describe_verdict(average: pd.Series, p_value: float, ci_prob: float) -> str:
    """A paragraph on whether the effect in a summary's row is significant."""
    shown = f"two-sided p = {_p_value(p_value, 1 - ci_prob)}"
    if p_value < 1 - ci_prob:
        return (
            f"The {'rise' if average['effect_lower'] > 0 else 'fall'} is statistically significant "
            f"({shown}). It is the intervention's doing only if the controls were untouched, and "
            "nothing else changed their relation to the response at the same time."
        )
    return (
        f"The effect is not statistically significant ({shown}): the data are consistent with no "
        "effect, and with any other in the interval."
    )


def _p_value(p_value: float, threshold: float) -> str:
    """With enough figures to show which side of the threshold it is on."""
    figures = next(
        count
        for count in range(2, 18)
        if (float(f"{p_value:.{count}g}") - round(threshold, 12)) * (p_value - threshold) > 0
        or count == 17
    )
    return f"{p_value:.{figures}g}"


def describe_controls(inclusion: pd.Series, series: Series, widening: float) -> str:
    """A paragraph on which controls the forecast rests on."""
    if inclusion.empty:
        return "There are no controls, so the forecast rests on the series' own past alone."
    likely = inclusion[inclusion > 0.5].sort_values(ascending=False, kind="stable")
    named = [
        f"{name} ({probability:.2f})" for name, probability in likely.head(_MOST_NAMED).items()
    ]
    rest = f" and {len(likely) - len(named):,} more" if len(likely) > len(named) else ""
    text, uses = "", "uses"
    if (shared := series.derived.shared) is not None:
        peers, columns = shared["weights"].shape
        factors = f" and {columns - 1} of their common factors" if columns > 1 else ""
        text = (
            f"{peers:,} controls move together, so the forecast starts from their mean{factors}. "
        )
        uses = "gives a weight of its own to"
    text += (
        f"Of {len(inclusion):,} candidate controls, the model {uses} {inclusion.sum():.1f} on "
        "average"
    )
    if named:
        text += f". Those more likely in than out are {', '.join(named)}{rest}."
    else:
        text += ", and none is more likely in than out."
    if widening >= _NOTABLE_WIDENING:
        text += (
            " The controls were themselves harder to forecast in the post-period than the model "
            f"expects, so its errors are widened by a factor of {widening:.2f}."
        )
    return text


def describe_model(series: Series, outliers: pd.Series) -> str:
    """A paragraph on the cycles, the holidays and the outliers."""
    cycles, unseen = describe_cycles(series.regression.state.components, series.timeline)
    text = f"The model has {_and(cycles)}." if cycles else "The model has no seasonal cycle."
    if unseen:
        text += f" It lacks {_and(unseen)}, so only a control can bring that."
    if days := series.derived.days:
        holidays = dict.fromkeys(re.sub(r" [+-]\d$", "", day) for day in days)
        text += f" It has these holidays, with the days around each: {'; '.join(holidays)}."
    if series.counts:
        text += " The response is modelled as counts."
    if len(outliers):
        rows = series.table.index.get_indexer(outliers.index)
        runs = np.split(outliers.index, np.flatnonzero(np.diff(rows) > 1) + 1)
        spans = [" to ".join(dict.fromkeys(map(show, run[[0, -1]]))) for run in runs]
        text += f" It sets aside as outliers: {', '.join(spans)}."
    return text


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def describe_backtest(study: Study, backtest: pd.Series | None) -> str:
    """A paragraph on how well the model forecast the end of the pre-period."""
    if backtest is None:
        return "There is no backtest: the pre-period's earlier rows cannot forecast its last ones."
    actual = format_number(
        backtest["actual"], backtest["predicted_upper"] - backtest["predicted_lower"]
    )
    verdict = "That is inside the interval."
    if backtest["significant"]:
        verdict = (
            f"That is outside the interval, as it should be {1 - study.ci_prob:.0%} of the time. "
            "Run placebo_in_time to see whether the model misses more often."
        )
    return (
        f"As a backtest, the model forecast {show(backtest.name)} to "
        f"{show(study.table.index[study.pre_rows - 1])} without having seen it. It expected "
        f"{format_estimate(backtest, 'predicted', study.ci_prob)} on average, and got {actual}. "
        f"{verdict}"
    )
