"""The one-step errors of a time series, and the two checks on them."""

from statistics import NormalDist

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bvs_pymc.families.series.results import SeriesFit

from . import bands, frame

_MOST_LAGS = 30
_LIMIT = NormalDist().inv_cdf(0.975)


def plot_one_step_errors(fit: SeriesFit) -> Figure:
    """Plot the standardised errors over time, their autocorrelation, and their normal quantiles.

    If the model suits the data, about 95% of the points and of the bars are inside the grey bands.

    Returns
    -------
    matplotlib.figure.Figure
    """
    standard = bands.series_of(fit).on_timeline(fit.one_step_errors()["standardized"].to_numpy())
    figure, [over_time, unused, by_lag, quantiles] = frame.new_figure(2, 2, height=5.0)
    unused.remove()
    over_time.set_subplotspec(over_time.get_gridspec()[0, :])  # type: ignore[index]
    over_time.axhspan(-_LIMIT, _LIMIT, color=frame.PALE, linewidth=0)
    over_time.plot(bands.positions(standard.index), standard, ".", color=frame.BLUE, markersize=4)
    over_time.set_ylabel("one-step error, in sds")
    bands.label_times(over_time, standard.index)

    count, centred = standard.count(), (standard - standard.mean()).fillna(0).to_numpy()
    lags = np.arange(1, min(_MOST_LAGS, max(count // 3, 1)) + 1)
    correlations = [centred[lag:] @ centred[:-lag] / (centred @ centred) for lag in lags]
    by_lag.axhspan(-_LIMIT / count**0.5, _LIMIT / count**0.5, color=frame.PALE, linewidth=0)
    by_lag.bar(lags, correlations, width=0.5, color=frame.BLUE)
    by_lag.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_lag.set(xlabel="lag", ylabel="autocorrelation")

    expected = [NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)]
    quantiles.axline((0, 0), slope=1, color=frame.GREY, linewidth=0.8)
    quantiles.plot(expected, np.sort(standard.dropna()), ".", color=frame.BLUE, markersize=4)
    quantiles.set(xlabel="normal quantile", ylabel="error, in sds")
    return figure
