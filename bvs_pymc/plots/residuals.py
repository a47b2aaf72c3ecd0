"""A fit's residuals, which look like standard normal draws if its model suits the data."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from bvs_pymc.design.contrasts import categories
from bvs_pymc.families.ordinal.results import OrdinalFit
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.response import evenly
from bvs_pymc.support.arguments import check_known
from bvs_pymc.support.arrays import Floats

from . import frame
from .choice import check_fit

_MOST_POINTS, _MOST_LABELS = 4000, 5
_CURVE_POINTS, _BANDWIDTH, _NEIGHBOURS = 60, 0.08, 15


def plot_residuals(fit: Fit, predictor: str | None = None) -> Figure:
    """Plot the residuals against the prediction, and against the quantiles of a normal.

    The rows that ``fit.assumptions`` names are marked. The quantiles and the local means follow any
    frequencies or survey weights.

    Parameters
    ----------
    fit : Fit
    predictor : str, optional
        A column of the data, to take the prediction's place.

    Returns
    -------
    matplotlib.figure.Figure
    """
    check_fit(fit)
    table, levels = fit.residuals(), None
    x, residual = table.to_numpy().T
    if predictor is not None:
        design = fit.model.design
        check_known("predictor", [predictor], design.encoder.predictors, "predictor")
        levels, values = categories(design, predictor), design.rows[predictor]
        x = np.array([levels.index(v) for v in values] if levels else values, dtype=float)
    named = table.index.isin([row for fault in fit.assumptions.faults for row in fault.rows])
    named &= ~table.index.duplicated(keep=False)  # A repeated label points to no one row.
    order, quantile = np.argsort(residual), np.empty(len(x))
    weight = None if fit._model is None else fit.model.design.row_weights
    weight = np.ones(len(x)) if weight is None else weight
    quantile[order] = ndtri((np.cumsum(weight[order]) - weight[order] / 2) / weight.sum())
    shown = np.unique(np.r_[order[evenly(len(x), _MOST_POINTS)], order[:50], order[-50:]])
    labelled = np.flatnonzero(named)[np.argsort(-np.abs(residual[named]))[:_MOST_LABELS]]

    figure, (scatter, normal) = frame.new_figure(1, 2, height=3.8, sharey=True, width_ratios=[3, 2])
    alpha = float(np.clip(8 / np.sqrt(len(shown)), 0.15, 0.8))
    spread = x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x)) if levels else x
    for panel, along in ((scatter, spread), (normal, quantile)):
        dots = panel.scatter(along[shown], residual[shown], 10, frame.BLUE, alpha=alpha, lw=0)
        marks = panel.scatter(along[named], residual[named], 22, frame.ORANGE, marker="D")
    for row in labelled:
        text = frame.label(table.index[[row]].to_flat_index().astype(str)[0], 20)
        scatter.annotate(
            text, (spread[row], residual[row]), (5, 0), textcoords="offset points", size=8
        )
    scatter.axhline(0, color=frame.GREY, linewidth=0.8)
    normal.axline((0, 0), slope=1, color=frame.GREY, linewidth=0.8)
    usual = np.flatnonzero(~named)
    if levels:
        scatter.set_xticks(range(len(levels)), [frame.label(level, 12) for level in levels])
    places = np.unique(x[usual]) if levels else None
    means = _local_means(x[usual], residual[usual], weight[usual], places)
    [trend] = scatter.plot(*means, color="black", linewidth=1.2)
    is_ordinal = isinstance(fit, OrdinalFit)
    prediction = "Predicted level, counted from 0" if is_ordinal else "Prediction"
    scatter.set(xlabel=frame.label(predictor) if predictor else prediction, ylabel="Residual")
    normal.set(xlabel="Quantile of a normal")
    figure.suptitle("Residuals, on the scale of a standard normal")
    entries = [
        ("row", dots),
        ("local mean", trend),
        *[("named by the checks", marks)] * int(named.any()),
    ]
    frame.legend_below(figure, entries)
    return figure


def _local_means(
    x: Floats, residual: Floats, weight: Floats, levels: Floats | None
) -> tuple[Floats, Floats]:
    """The mean at each level, or else a kernel average, in which tied rows count alike.

    The kernel widens where the rows are sparse, so that no one row decides the curve.
    """
    if levels is not None:
        return levels, np.array([np.average(residual, weights=weight * (x == v)) for v in levels])
    low, high = np.quantile(x, [0.01, 0.99])
    places, means = np.linspace(low, high, _CURVE_POINTS), []
    least, nearest = _BANDWIDTH * (high - low) + 1e-300, min(_NEIGHBOURS, len(x) - 1)
    for place in places:
        distance = np.abs(x - place)
        width = np.hypot(least, np.partition(distance, nearest)[nearest] / 2)
        kernel = np.exp(-((distance / width).clip(max=30) ** 2) / 2)
        means.append(np.average(residual, weights=weight * kernel))
    return places, np.array(means)
