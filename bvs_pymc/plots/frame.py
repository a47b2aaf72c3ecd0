"""What the plots share: colours, a new figure, and labels that stay text."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bvs_pymc.support.printable import printable

# From Okabe and Ito's palette, whose colours people with colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6B6B6B"
PALE = "#E3E3E3"

WIDTH = 7.0
_ROW_HEIGHT = 0.27
_LONGEST_LABEL = 40


class Picture(Figure):
    """A figure that a notebook shows once, not both as a cell's value and as its side effect."""

    def _repr_html_(self) -> str | None:
        if "inline" in plt.get_backend():
            plt.close(self)
        return super()._repr_html_()


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float = 4.0, width: float = WIDTH, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels, row by row. `options` go to ``plt.subplots``."""
    figure, panels = plt.subplots(
        rows,
        columns,
        squeeze=False,
        figsize=(width, height),
        layout="constrained",
        FigureClass=Picture,
        **options,
    )
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_axisbelow(True)
    return figure, list(panels.flat)


def label(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Make a user's text fit for a plot: one short line, in which ``$`` starts no mathematics."""
    line = printable(text)
    if len(line) > longest:
        # Names that share a long beginning differ at their end.
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    return line.replace("$", r"\$")


def height_for(rows: int) -> float:
    """Return the height in inches of a plot that lists `rows` names."""
    return 1.3 + _ROW_HEIGHT * max(rows, 3)


def name_rows(panel: Axes, names: Iterable[object], longest: int = _LONGEST_LABEL) -> None:
    """Label the rows 0, 1, ... of a panel, from the top down."""
    labels = [label(name, longest) for name in names]
    panel.set_yticks(range(len(labels)), labels)
    panel.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0)


def probability_axis(panel: Axes, title: str = "Probability of inclusion") -> None:
    """Run a panel's x axis from 0 to 1, with room for a marker at either end."""
    panel.set(xlim=(-0.015, 1.015), xlabel=title)
    panel.grid(axis="x", color=PALE)
    panel.spines["left"].set_visible(False)


def legend_below(figure: Figure, entries: Iterable[tuple[str, Any]], columns: int = 4) -> None:
    """Put a legend where it can hide no data. Each entry is a `label` and its artist."""
    labels, handles = zip(*entries, strict=True)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
