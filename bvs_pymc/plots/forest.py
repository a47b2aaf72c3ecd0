"""The coefficients of one fit or of several, with their intervals and their inclusion."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bvs_pymc.design.basis import centre_columns
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.publication import named_fits, ratios_of

from . import frame
from .choice import Terms, choose_terms, counted


def plot_forest(
    fits: Any,
    *,
    terms: Terms = None,
    count: int = 20,
    ci_prob: float = 0.95,
    standardize: bool = False,
    ratios: bool = False,
    labels: Mapping[str, str] | None = None,
) -> Figure:
    """Plot each coefficient's mean and interval over all models, beside its inclusion.

    Parameters
    ----------
    fits : Fit, or a list or mapping of them
    terms : sequence of str, optional
        The terms to show, each with a row for each of its columns. By default, the likeliest.
    count : int
        How many rows to give to the likeliest terms.
    ci_prob : float
    standardize : bool
        Show the change for one sd of each column, so that columns in different units compare.
    ratios : bool
        For a `GLM`, show the median odds or rate ratios, on a logarithmic axis.
    labels : mapping, optional
        New names for rows, as in `bvs_pymc.table`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    named = named_fits(fits)
    tables = {name: _coefficients(fit, ci_prob, standardize, ratios) for name, fit in named.items()}
    kind = " or ".join(dict.fromkeys(t.attrs.get("kind", "Coefficient") for t in tables.values()))
    inclusion = pd.concat([fit.inclusion for fit in named.values()], axis=1).max(axis=1)
    owners = pd.concat([table["term"] for table in tables.values()])
    owners = owners[~owners.index.duplicated()]
    chosen = inclusion.index[choose_terms(inclusion, terms, count)]
    columns = [column for term in chosen for column in owners.index[owners == term]]
    columns = columns[:count] if terms is None else columns
    rows, crowding = np.arange(len(columns)), max(1, len(tables) / 1.7)

    height = frame.height_for(round(len(rows) * crowding)) + 0.3 * (len(tables) > 1)
    figure, (panel, side) = frame.new_figure(1, 2, height=height, sharey=True, width_ratios=[4, 1])
    panel.axvline(int(ratios), color=frame.GREY, linewidth=0.8)
    entries = []
    for place, ((name, table), colour) in enumerate(zip(tables.items(), cycle(frame.PALETTE))):
        table, y = table.reindex(columns), rows + 0.7 * ((place + 0.5) / len(tables) - 0.5)
        panel.hlines(y, table["lower"], table["upper"], color=colour)
        [dots] = panel.plot(table["centre"], y, "o", color=colour, markersize=5)
        side.barh(y, table["inclusion"], height=0.6 / len(tables), color=colour)
        entries.append((frame.label(name, 24), dots))
    frame.name_rows(panel, [(labels or {}).get(column, column) for column in columns])
    if ratios:
        _logarithmic(panel)
    unit = " for one sd" * standardize
    panel.set_xlabel(f"{kind}{unit}, with its {100 * ci_prob:g}% interval over all models")
    panel.set_title(counted(f"{kind}s", len(columns), len(owners), "columns"))
    frame.probability_axis(side, "Inclusion")
    side.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    side.tick_params(axis="y", length=0)
    if len(entries) > 1:
        frame.legend_below(figure, entries)
    return figure


def _logarithmic(panel: Axes) -> None:
    """Ticks are plain numbers, as a journal prints ratios."""
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    decades = LogLocator(subs=(1, 2, 5) if high < 1e3 * low else (1,))
    panel.xaxis.set_major_locator(decades if high > 6 * low else MaxNLocator(6))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter("{x:g}")


def _coefficients(fit: Fit, ci_prob: float, standardize: bool, ratios: bool) -> pd.DataFrame:
    layout, ends = fit.layout, ["centre", "lower", "upper"]
    table = ratios_of(fit, ci_prob) if ratios else fit.summary(ci_prob).loc[list(layout.columns)]
    table = table.rename(columns={"ratio": "centre", "mean": "centre"})
    if standardize:
        design = fit.model.design
        X, weights = design.encoder(design.rows), design.relative_weights
        sd = centre_columns(X, weights)[1][:, None]
        table[ends] = table[ends] ** sd if ratios else table[ends] * sd
    return table.assign(term=[layout.terms[term] for term in layout.term_of_column])
