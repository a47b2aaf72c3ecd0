"""A report as files: one self-contained page, each table as CSV, and each plot as PNG."""

import base64
import io
import warnings
from importlib.metadata import version
from importlib.resources import files

import jinja2
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib import font_manager

from bvs_pymc.results.publication import inert
from bvs_pymc.support.printable import printable

from .display import as_cells, cell_text
from .report import Plot, Report

_DOTS_PER_INCH = 160

#: matplotlib's own font lacks Chinese, Japanese and Korean. Most systems have one of these.
_WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


def as_files(report: Report) -> dict[str, bytes]:
    """Return the content of each file, by its name."""
    images = {name: _as_png(plot) for name, plot in report.plots.items()}
    return {
        **{f"{name}.csv": _as_csv(table.frame) for name, table in report.tables.items()},
        **{f"{name}.png": image for name, image in images.items()},
        "report.html": _as_html(report, images).encode(),
    }


def _as_png(plot: Plot) -> bytes:
    plt.switch_backend("agg")
    installed = set(font_manager.get_font_names())
    fonts = ["sans-serif", *(font for font in _WIDE_FONTS if font in installed)]
    image = io.BytesIO()
    with plt.rc_context({"font.family": fonts}), warnings.catch_warnings():
        # Otherwise there is a warning for each character, in each plot, that no font has.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot.draw()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    plt.close(figure)
    return image.getvalue()


def _as_csv(frame: pd.DataFrame) -> bytes:
    frame = frame.reset_index().rename(columns=_inert)
    for name in frame.select_dtypes(["object", "string", "category"]):
        frame[name] = frame[name].map(_inert, na_action="ignore")
    # Without a byte-order mark, Excel reads UTF-8 as the local encoding.
    return frame.to_csv(index=False).encode("utf-8-sig")


def _inert(cell: object) -> object:
    return cell if isinstance(cell, int | float) else inert(cell_text(cell))


def _as_html(report: Report, images: dict[str, bytes]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    return template.render(
        report=report,
        cells={name: as_cells(table) for name, table in report.shown_tables.items()},
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        version=version("bvs_pymc"),
    )
