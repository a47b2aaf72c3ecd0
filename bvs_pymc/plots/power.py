"""The power curves of an experiment's plans."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bvs_pymc.planning.result import CURVE_REACH, ExperimentPlans
from bvs_pymc.support.arguments import listed

from . import frame

_POINTS = 200
_LINES = ("solid", "dashed", "dashdot")
_MOST_CURVES = len(frame.PALETTE) * len(_LINES)


def plot_power(plans: ExperimentPlans, *, ranks: int | Sequence[int] | None = None) -> Figure:
    """Plot the probability that a plan detects an effect, against the effect's size.

    Parameters
    ----------
    plans : ExperimentPlans
    ranks : int or list of int, optional
        The plans to draw, up to 21. By default, the best of each size and length, or the best
        five if there is only one size and length.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(plans, ExperimentPlans):
        raise ValueError("plot_power takes what plan_experiment returns.")
    usual = plans.leading.index if len(plans.leading) > 1 else plans.table.index[:5]
    chosen = list(usual[:_MOST_CURVES]) if ranks is None else np.ravel(ranks).tolist()
    if not 0 < len(chosen) <= _MOST_CURVES or not set(chosen) <= set(plans.table.index):
        raise ValueError(
            f"ranks must be 1 to {_MOST_CURVES} numbers from 1 to {len(plans.table)}, not "
            f"{listed(chosen)}."
        )
    detectable = plans.detectable[chosen]
    curves = plans.power_curve(np.linspace(0, CURVE_REACH * detectable.max(), _POINTS))
    figure, [panel] = frame.new_figure(height=3.7 + 0.21 * len(chosen))
    panel.axhline(plans.power, color=frame.GREY, linewidth=0.8, linestyle="dotted")
    entries = []
    for place, rank in enumerate(chosen):
        line, colour = divmod(place, len(frame.PALETTE))
        [curve] = panel.plot(curves[rank], color=frame.PALETTE[colour], linestyle=_LINES[line])
        panel.plot(detectable[rank], plans.power, "o", color=curve.get_color(), markersize=4)
        units, length = plans.table.loc[rank, ["units", "length"]]
        names = frame.label(", ".join(map(str, units)), longest=70)
        entries.append((f"{rank}. {names}; length {length}", curve))
    if plans.relative:
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    kind = "relative" if plans.relative else "average"
    panel.set(xlim=(0, curves.index[-1]), ylim=(0, 1.01), ylabel="power")
    panel.set_xlabel(f"{kind} effect on {frame.label(plans.response)}")
    panel.grid(color=frame.PALE)
    frame.legend_below(figure, entries, columns=1)
    return figure
