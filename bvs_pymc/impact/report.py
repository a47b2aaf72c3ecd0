"""A causal impact, told in prose."""

import math

import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.impact.study import Study

WITHHELD = (
    "The relative effect is withheld: draws of the counterfactual cross zero, so a ratio to it has "
    "no meaning."
)

_MOST_NAMED = 6
_NOTABLE_WIDENING = 1.05


def _format(value: float, precision: float) -> str:
    """A number, to two figures of its uncertainty, and never rounded to 0."""
    finest = min(abs(value) or precision, precision) or 1.0
    return f"{value:,.{int(min(max(1 - math.floor(math.log10(finest)), 0), 12))}f}"


def _estimate(row: pd.Series, name: str, ci_prob: float, unit: str = "") -> str:
    factor = 100 if unit == "%" else 1
    value, lower, upper = (factor * row[f"{name}{end}"] for end in ("", "_lower", "_upper"))
    middle, low, high = (_format(x, upper - lower) + unit for x in (value, lower, upper))
    return f"{middle} ({100 * ci_prob:g}% interval {low} to {high})"


def describe_effect(study: Study, summary: pd.DataFrame, p_value: float) -> list[str]:
    """Paragraphs on what happened, what was expected, and whether they differ."""
    average, total, level = summary.loc["average"], summary.loc["cumulative"], study.ci_prob
    times = study.table.index
    actual = _format(average["actual"], average["predicted_upper"] - average["predicted_lower"])
    sizes = (
        f"From {show(times[study.post_start])} to {show(times[-1])}, {study.actual.name} averaged "
        f"{actual}. Without the intervention, the model expects "
        f"{_estimate(average, 'predicted', level)}. The effect is "
        f"{_estimate(average, 'effect', level)} on average, and "
        f"{_estimate(total, 'effect', level)} over the {study.counted.sum():,} observations."
    )
    if not math.isnan(average["relative_effect"]):
        sizes += f" That is a change of {_estimate(average, 'relative_effect', level, '%')}."
    shown = f"two-sided p = {_p_value(p_value, 1 - level)}"
    if p_value < 1 - level:
        verdict = (
            f"The {'rise' if average['effect_lower'] > 0 else 'fall'} is statistically significant "
            f"({shown}). It is the intervention's doing only if the controls were untouched, and "
            "nothing else changed their relation to the response at the same time."
        )
    else:
        verdict = (
            f"The effect is not statistically significant ({shown}): the data are consistent with "
            "no effect, and with any other in the interval."
        )
    return [sizes, verdict]


def _p_value(p_value: float, threshold: float) -> str:
    """With enough figures to show which side of the threshold it is on."""
    figures = next(
        count
        for count in range(2, 18)
        if (float(f"{p_value:.{count}g}") - round(threshold, 12)) * (p_value - threshold) > 0
        or count == 17
    )
    return f"{p_value:.{figures}g}"


def describe_controls(inclusion: pd.Series, widening: float) -> str:
    """A paragraph on which controls the forecast rests on."""
    if inclusion.empty:
        return "There are no controls, so the forecast rests on the series' own past alone."
    likely = inclusion[inclusion > 0.5].sort_values(ascending=False, kind="stable")
    named = [
        f"{name} ({probability:.2f})" for name, probability in likely.head(_MOST_NAMED).items()
    ]
    rest = f" and {len(likely) - len(named):,} more" if len(likely) > len(named) else ""
    text = (
        f"Of {len(inclusion):,} candidate controls, the model uses {inclusion.sum():.1f} on average"
    )
    if named:
        text += f". Those more likely in than out are {', '.join(named)}{rest}."
    else:
        text += ", and none is more likely in than out."
    if widening >= _NOTABLE_WIDENING:
        text += (
            " The controls were themselves harder to forecast in the post-period than the model "
            f"expects, so the intervals are widened by a factor of {widening:.2f}."
        )
    return text
