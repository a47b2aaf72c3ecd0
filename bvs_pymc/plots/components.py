"""A series, split into the parts that add up to it."""

from matplotlib.figure import Figure

from bvs_pymc.families.series.results import SeriesFit

from . import bands, frame


def plot_components(fit: SeriesFit, *, ci_prob: float = 0.95) -> Figure:
    """Plot the response, and below it each component with its interval, on a scale of its own.

    Returns
    -------
    matplotlib.figure.Figure
    """
    series, table = bands.series_of(fit), fit.components(ci_prob)
    names = table.columns.unique(level=0)
    figure, panels = frame.new_figure(1 + len(names), height=1.9 + 1.3 * len(names), sharex=True)
    bands.observed(panels[0], series.on_timeline(series.response))
    panels[0].set_title(frame.label(series.design.formula.response.name), loc="left", size="medium")
    for panel, name in zip(panels[1:], names, strict=True):
        bands.band(panel, *(table[name, column] for column in ("mean", "lower", "upper")))
        panel.set_title(name, loc="left", size="medium")
    bands.label_times(panels[-1], table.index)
    return figure
