"""The chains, draw by draw, on ArviZ's trace plot."""

import math
from itertools import islice

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bvs_pymc.results.fit import Fit
from bvs_pymc.results.tables import scalar_draws

from . import frame
from .choice import Terms, choose_columns

_ACROSS = 2
_MOST_PARAMETERS = 7
_MOST_DRAWS = 1000


def plot_trace(fit: Fit, *, terms: Terms = None, count: int = 5) -> Figure:
    """Plot each chain's model size, other parameters and coefficients, with any divergences.

    A coefficient at exactly 0 is out of the model. Long chains are thinned to 1,000 draws.

    Parameters
    ----------
    fit : Fit
    terms, count
        As in `plot_coefficients`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    draws = fit.posterior.draws.value
    step = math.ceil(draws["gamma"].shape[1] / _MOST_DRAWS)
    traces = [
        ("number of terms", draws["gamma"].sum(axis=2)),
        *islice(scalar_draws(fit.posterior, fit.layout), _MOST_PARAMETERS),
        *(
            (fit.layout.columns[column], draws["beta"][:, :, column])
            for column in choose_columns(fit, terms, count)
        ),
    ]
    plot = arviz_plots.plot_trace(
        _thinned_tree([values for _, values in traces], fit.posterior.stats.get("diverging"), step),
        backend="matplotlib",
        col_wrap=_ACROSS,
        color=list(frame.PALETTE),
        visuals={"trace": {"width": 0.6, "alpha": 0.7}, "title": False, "xlabel": False},
        figure_kwargs={
            "figsize": (frame.WIDTH, 0.7 + 1.4 * math.ceil(len(traces) / _ACROSS)),
            "layout": "constrained",
            "FigureClass": frame.Picture,
        },
    )
    figure = plot.viz["figure"].item()
    for panel, (name, _) in zip(figure.axes, traces, strict=False):
        panel.set_title(frame.label(name), fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize="small")
    figure.suptitle("Independent draws" if fit.method == "exact" else "Traces, a colour a chain")
    figure.supxlabel("Draw", fontsize="medium")
    return figure


def _thinned_tree(traces: list[np.ndarray], diverging: np.ndarray | None, step: int) -> xr.DataTree:
    """Variables are named by position, since a user's names need not be valid in a DataTree."""
    chains, length = traces[0].shape
    dims, coords = ("chain", "draw"), {"chain": range(chains), "draw": range(0, length, step)}
    thinned = {str(place): (dims, values[:, ::step]) for place, values in enumerate(traces)}
    groups = {"posterior": xr.Dataset(thinned, coords)}
    if diverging is not None:
        any_in_step = np.logical_or.reduceat(diverging, coords["draw"], axis=1)
        groups["sample_stats"] = xr.Dataset({"diverging": (dims, any_in_step)}, coords)
    return xr.DataTree.from_dict(groups)
