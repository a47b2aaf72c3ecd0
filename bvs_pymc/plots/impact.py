"""The three panels of a causal impact."""

from matplotlib.figure import Figure

from bvs_pymc.impact.result import CausalImpact

from . import bands, frame

_PANELS = {"predicted": None, "effect": "effect", "cumulative_effect": "cumulative effect"}


def plot_impact(impact: CausalImpact) -> Figure:
    """Plot the response beside its counterfactual, their difference, and its running sum.

    Dashed lines mark the end of the pre-period and, after a gap, the start of the post-period.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table, study = impact.series, impact.study
    figure, panels = frame.new_figure(3, height=6.5, sharex=True)
    x = bands.positions(table.index)
    for panel, (column, name) in zip(panels, _PANELS.items(), strict=True):
        parts = (table[f"{column}{end}"] for end in ("", "_lower", "_upper"))
        bands.band(panel, *parts, label="counterfactual")
        panel.set_ylabel(name or frame.label(study.actual.name, 28))
        for row in {study.pre_rows, study.post_start}:
            boundary = x[row - 1] + (x[row] - x[row - 1]) / 2
            panel.axvline(boundary, color=frame.GREY, linestyle="--", linewidth=0.9)
        if name:
            panel.axhline(0, color=frame.GREY, linewidth=0.8)
    bands.observed(panels[0], table["actual"])
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    panels[0].set_title(f"{100 * impact.ci_prob:g}% intervals", loc="left", fontsize="medium")
    bands.label_times(panels[-1], table.index)
    return figure
