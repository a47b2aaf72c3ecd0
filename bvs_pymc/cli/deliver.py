"""Send a report where the user asked for it: the terminal or JSON, and a folder."""

import json
import math
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.printable import printable

from .folder import write_folder
from .options import OutputOptions
from .report import Report
from .terminal import as_text


def deliver(report: Report, output: OutputOptions) -> None:
    """Print the report, and then write its files, so that a failed write loses no result."""
    try:
        _print(_as_json(report) if output.json else as_text(report))
    except BrokenPipeError:  # a reader such as `head` has seen enough; the files are still wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if output.out is not None:
        from .page import as_files

        write_folder(output.out, as_files(report))
        print(f"\nThe report is {printable(output.out / 'report.html')}", file=sys.stderr)


def _print(text: str) -> None:
    # A name that the terminal's encoding lacks should not cost the user their result.
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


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
