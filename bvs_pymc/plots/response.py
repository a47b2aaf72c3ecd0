"""The response's mean along one predictor, through its splines and interactions."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvs_pymc.design.contrasts import categories
from bvs_pymc.families.ordinal.results import OrdinalFit
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.response import evenly
from bvs_pymc.support.arguments import check_known

from . import frame
from .choice import check_fit, choose_predictor
from .levels import legend_columns, plot_levels

_MOST_TICKS = 300


def plot_response(
    fit: Fit,
    predictor: str | None = None,
    *,
    by: str | None = None,
    ci_prob: float = 0.95,
    over: Any = None,
) -> Figure:
    """Plot the response's mean, averaged over models and rows, along a predictor.

    For an ordered probit this is `plot_levels`.

    Parameters
    ----------
    fit : Fit
    predictor : str, optional
        A column of the data. By default, one from the likeliest term.
    by : str, optional
        Another predictor, which shows an interaction: it gets a curve for each of up to seven
        levels, or for each of its quartiles.
    ci_prob : float
    over : DataFrame, optional
        The rows to average over. By default, the fitted ones.

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_fit(fit)
    if isinstance(fit, OrdinalFit):
        if by is not None:
            raise ValueError(
                "An ordered probit has a curve for each level. Use over= in place of by=."
            )
        return plot_levels(fit, predictor, ci_prob=ci_prob, over=over)
    design, predictor = fit.model.design, choose_predictor(fit, predictor)
    curves = _curves(fit, predictor, by, ci_prob, over)
    discrete = categories(design, predictor) is not None
    figure, [panel] = frame.new_figure()
    entries = []
    for place, ((name, table), colour) in enumerate(zip(curves.items(), cycle(frame.PALETTE))):
        if discrete:
            x = np.arange(len(table)) + 0.4 * ((place + 0.5) / len(curves) - 0.5)
            panel.vlines(x, table["lower"], table["upper"], color=colour)
            [line] = panel.plot(x, table["mean"], "o", color=colour)
            panel.set_xticks(range(len(table)), [frame.label(value, 16) for value in table.index])
            panel.set_xlim(-0.5, len(table) - 0.5)
        else:
            panel.fill_between(table.index, table["lower"], table["upper"], fc=(colour, 0.2))
            [line] = panel.plot(table["mean"], color=colour)
        entries.append((frame.label(name, 30), line))
    if not discrete:
        seen = np.sort(design.rows[predictor].to_numpy(dtype=float))
        seen, bottom = seen[evenly(len(seen), _MOST_TICKS)], panel.get_xaxis_transform()
        panel.vlines(seen, 0, 0.025, transform=bottom, color=frame.GREY, linewidth=0.6)
    mean = frame.label(fit._mean_label, 45)
    panel.set(xlabel=frame.label(predictor), ylabel=mean[0].upper() + mean[1:])
    panel.set_title(f"Averaged over models and rows, with {100 * ci_prob:g}% intervals")
    panel.grid(axis="y", color=frame.PALE)
    if by is not None:
        frame.legend_below(figure, entries, legend_columns(entries))
    return figure


def _curves(
    fit: Fit, predictor: str, by: str | None, ci_prob: float, over: Any
) -> dict[str, pd.DataFrame]:
    if by is None:
        return {"": fit.response_along(predictor, ci_prob=ci_prob, over=over)}
    design = fit.model.design
    check_known("by", [by], set(design.encoder.predictors) - {predictor}, "second predictor")
    if (values := categories(design, by)) is None:
        values = design.rows[by].quantile([0.25, 0.5, 0.75], interpolation="nearest").unique()
    if len(values) > len(frame.PALETTE):
        raise ValueError(
            f"by takes up to {len(frame.PALETTE)} levels, and {by!r} has {len(values)}."
        )
    curves = {}
    for value in values:
        name = f"{by} = {value:.4g}" if isinstance(value, float) else f"{by} = {value}"
        curves[name] = fit.response_along(predictor, ci_prob=ci_prob, over=over, at={by: value})
    return curves
