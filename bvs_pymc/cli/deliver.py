"""Send a report where the user asked for it: the terminal or JSON, a saved file and a folder."""

import json
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.support.printable import printable

from .folder import write_folder
from .options import OutputOptions
from .report import Report
from .terminal import as_text


def deliver(report: Report, output: OutputOptions, result: Any = None) -> None:
    """Print the report, save the result, and write the folder, as far as each was asked for.

    A failure of one does not stop the others, so that it loses no result. The first is raised last.
    """
    steps = [lambda: _print(_as_json(report) if output.json else as_text(report))]
    if (path := output.save) is not None and result is not None:
        steps.append(lambda: _save(result, path))
    if (folder := output.out) is not None:
        steps.append(lambda: _write_report(report, folder))
    failures = []
    for step in steps:
        try:
            step()
        except (OSError, ValueError) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    if output.out is not None:
        print(f"\nThe report is {printable(output.out / 'report.html')}", file=sys.stderr)


def _print(text: str) -> None:
    # A name that the terminal's encoding lacks should not cost the user their result.
    encoding = sys.stdout.encoding
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python would try the rest of the text again on its way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has seen enough.
            raise


def _save(result: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    result.save(path)


def _write_report(report: Report, folder: Path) -> None:
    from .page import as_files

    write_folder(folder, as_files(report))


def _as_json(report: Report) -> str:
    content = {
        **report.record,
        "settings": report.settings,
        "findings": report.findings,
        "diagnostics": report.diagnostics,
        "tables": {name: table.frame for name, table in report.tables.items()},
    }
    return json.dumps(_plain(content), allow_nan=False)


def _plain(value: Any) -> Any:
    """Reduce a value to JSON's types. A table becomes a list of rows, and NaN becomes null."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case np.generic() | np.ndarray():
            return _plain(value.tolist())
        case pd.DataFrame():
            return _plain(value.reset_index().to_dict("records"))
        case pd.Series() | Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case _:
            return None if value is pd.NA else str(value)
