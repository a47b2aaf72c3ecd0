"""The number of terms in the model, before and after the data."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bvs_pymc.results.fit import Fit

from . import frame

_TAIL = 0.001
_MOST_MARKERS = 50
_WIDEST_STRETCH = 3


def plot_model_size(fit: Fit) -> Figure:
    """Plot the posterior of the number of terms, with its prior.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    matplotlib.figure.Figure
    """
    posterior, prior = fit.model_size.to_numpy(), fit.prior_model_size.to_numpy()
    # A prior that is flat over thousands of sizes must not squeeze the posterior out of sight.
    end = _last_size(posterior)
    end = max(end, min(_last_size(prior), _WIDEST_STRETCH * end + 10))
    sizes = np.arange(min(end + 2, len(posterior)))
    figure, [panel] = frame.new_figure(height=3.8)

    seen = sizes[posterior[sizes] > 0]
    bars = panel.bar(seen, posterior[seen], width=0.8, color=frame.BLUE)
    marker = "D" if len(sizes) <= _MOST_MARKERS else ""
    [line] = panel.plot(
        sizes,
        prior[sizes],
        color=frame.ORANGE,
        marker=marker,
        markersize=4,
        zorder=3,
        clip_on=False,
    )
    panel.set(title="Model size", xlabel="Number of terms", ylabel="Probability", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    entries = [
        (f"posterior, mean {fit.expected_size:,.1f}", bars),
        (f"prior, mean {fit.prior_inclusion.sum():,.1f}", line),
    ]
    frame.legend_below(figure, entries)
    return figure


def _last_size(probability: np.ndarray) -> int:
    return int(np.searchsorted(probability.cumsum(), 1 - _TAIL))
